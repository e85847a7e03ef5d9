"""The `ridge` solver, for many correlated predictors or few events."""

from dataclasses import dataclass, replace

import numpy as np

from orsf_ref.core import CoxModel, Directions, Nodes, Solver
from orsf_ref.core.options import require_number
from orsf_ref.hooks import hookimpl


@dataclass(frozen=True)
class RidgeSolver:
    """One Newton step from zero on the Cox partial likelihood, with a ridge penalty.

    On columns of unit variance, in a node whose events have the total weight d,

        beta = (I(0) + penalty d 1)^-1 U(0)

    Correlated columns share a coefficient, and a node may have more columns than events.

    Parameters
    ----------
    penalty : float
        0 gives the step of `fast`. The larger it is, the nearer the direction is to the score.
    """

    penalty: float = 0.1

    name = "ridge"
    gives_p_values = False
    events_per_column = 0

    def __post_init__(self) -> None:
        require_number("penalty", self.penalty, 0.0, 1e6)

    def solve(self, nodes: Nodes) -> Directions:
        """Return each node's step."""
        model = CoxModel.of(nodes, "efron")
        at_zero, d = model.derivatives(), model.event_weight.sum(axis=1)
        ridge = self.penalty * d[:, None, None] * np.eye(len(nodes.x))
        step = model.newton_step(replace(at_zero, information=at_zero.information + ridge))
        return Directions(model.directions(step.change, step.variance).coefficients)


@hookimpl
def orsf_solvers() -> list[Solver]:
    """Register the solver with its default options."""
    return [RidgeSolver()]
