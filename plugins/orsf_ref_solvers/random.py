"""The `random` solver: Breiman's random linear combinations (clause 4.3)."""

from dataclasses import dataclass

import numpy as np

from orsf_ref.core import Directions, Nodes, draws
from orsf_ref.core.options import require_choice
from orsf_ref.core.outcome import OUTCOME_KINDS


@dataclass(frozen=True)
class RandomSolver:
    """Independent Uniform(-1, 1) coefficients, which ignore the outcome.

    Parameters
    ----------
    positive : bool
        Draw from Uniform(0, 1) instead, as aorsf does.
    """

    positive: bool = False

    name = "random"
    gives_p_values = False
    events_per_column = 0
    outcome_kinds = OUTCOME_KINDS

    def __post_init__(self) -> None:
        require_choice("positive", self.positive, [False, True])

    def solve(self, nodes: Nodes) -> Directions:
        """Return each node's random coefficients."""
        u = draws.uniform(nodes.key[:, None], np.arange(len(nodes.x)))
        return Directions(u if self.positive else 2 * u - 1)
