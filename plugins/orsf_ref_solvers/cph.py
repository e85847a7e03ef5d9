"""The `cph` solver: Newton-Raphson until convergence (clause 4.2)."""

from dataclasses import dataclass

from orsf_ref.core import CoxModel, Directions, Nodes, Ties
from orsf_ref.core.options import require_choice, require_integer, require_number
from orsf_ref.core.outcome import OUTCOME_KINDS


@dataclass(frozen=True)
class CphSolver:
    """The maximum of the Cox partial likelihood, by Newton-Raphson with step halving.

    A step that lowers the likelihood is halved and tried again, and that counts as a step.
    The result is the last point that was accepted.

    Parameters
    ----------
    ties : {"efron", "breslow"}
        How tied events enter the likelihood.
    max_steps : int
        The maximum number of steps.
    tolerance : float
        Stop after a step that changes the log-likelihood by at most this, relative to its size.
    """

    ties: Ties = "efron"
    max_steps: int = 15
    tolerance: float = 1e-9

    name = "cph"
    gives_p_values = True
    events_per_column = 3
    outcome_kinds = OUTCOME_KINDS

    def __post_init__(self) -> None:
        require_choice("ties", self.ties, ["efron", "breslow"])
        require_integer("max_steps", self.max_steps, 1)
        require_number("tolerance", self.tolerance, 0.0, 1.0)

    def solve(self, nodes: Nodes) -> Directions:
        """Return each node's estimate."""
        model = CoxModel.of(nodes, self.ties)
        return model.directions(*model.maximize(self.max_steps, self.tolerance))
