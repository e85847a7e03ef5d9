"""The `fast` solver: one Newton-Raphson step (clause 4.1)."""

from dataclasses import dataclass

from orsf_ref.core import CoxModel, Directions, Nodes, Ties
from orsf_ref.core.options import require_choice
from orsf_ref.core.outcome import OUTCOME_KINDS


@dataclass(frozen=True)
class FastSolver:
    """One Newton-Raphson step from zero on the Cox partial likelihood: beta = I(0)^-1 U(0).

    Parameters
    ----------
    ties : {"efron", "breslow"}
        How tied events enter the likelihood.
    """

    ties: Ties = "efron"

    name = "fast"
    gives_p_values = True
    events_per_column = 3
    outcome_kinds = OUTCOME_KINDS

    def __post_init__(self) -> None:
        require_choice("ties", self.ties, ["efron", "breslow"])

    def solve(self, nodes: Nodes) -> Directions:
        """Return each node's step."""
        model = CoxModel.of(nodes, self.ties)
        step = model.newton_step(model.derivatives())
        return model.directions(step.change, step.variance)
