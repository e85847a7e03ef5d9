"""The `net` solver: a point on the elastic-net Cox path (clause 4.4)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from orsf_ref.core import Directions, Node, Nodes, solve_each
from orsf_ref.core.options import require_choice, require_integer, require_number
from orsf_ref.core.outcome import OUTCOME_KINDS
from orsf_ref_solvers import net_cv
from orsf_ref_solvers.net_path import fit_path


@dataclass(frozen=True)
class NetSolver:
    """A penalised Cox model, with Breslow's rule for ties and glmnet's sequence of penalties.

    Parameters
    ----------
    selection : {"size", "cv"}
        "size" takes the first model on the path with `size` non-zero coefficients, or else the
        last, as aorsf does. "cv" gives three models by cross-validation, as obliqueRSF does.
    size : int or None
        By default two fewer than the node's columns, but at least 2. At most the node's columns.
    mixing : float
        The lasso's fraction of the penalty, from 0.001 to 1. The remainder is the ridge penalty.
    tolerance : float
        The convergence threshold: glmnet's `thresh`. The Numba backend stops at a Newton step
        whose squared length, by the information per unit of weight, is at most this.
    """

    selection: Literal["size", "cv"] = "size"
    size: int | None = None
    mixing: float = 0.5
    tolerance: float = 1e-7

    name = "net"
    gives_p_values = False
    events_per_column = 0
    outcome_kinds = OUTCOME_KINDS
    batched = False  # Small blocks of trees, which distribute evenly over processes.

    def __post_init__(self) -> None:
        require_choice("selection", self.selection, ["size", "cv"])
        if self.size is not None:
            require_integer("size", self.size, 1)
        require_number("mixing", self.mixing, 0.001, 1.0)
        require_number("tolerance", self.tolerance, 1e-14, 1e-3)

    def solve(self, nodes: Nodes) -> Directions:
        """Return each node's model, or its three candidates."""
        return solve_each(nodes, self._solve_node)

    def _solve_node(self, node: Node) -> Directions:
        if self.selection == "cv":
            return net_cv.select_candidates(node, self.mixing, self.tolerance)
        n_columns = len(node.columns)
        size = min(self.size or max(n_columns - 2, 2), n_columns)
        path = fit_path(node, self.mixing, self.tolerance, size).coefficients
        has_size = np.count_nonzero(path, axis=1) >= size
        return Directions(path[has_size.argmax() if has_size.any() else -1])
