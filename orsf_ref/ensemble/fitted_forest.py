"""The result of a fit, as one immutable value."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from orsf_ref.core import Forest
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.inputs import EncodedData, Encoding
from orsf_ref.registry.solver_options import SolverRecord
from orsf_ref.utils.errors import Hint, InputError

if TYPE_CHECKING:
    import pandas as pd


def has_splits(forest: Forest) -> bool:
    """Return whether any tree has a split."""
    return any(len(block.arrays.threshold) for block in forest.blocks)


@dataclass(frozen=True)
class TrainingRecord:
    """The size of the training data, and a hash of it."""

    n_rows: int
    n_events: int
    weighted: bool
    fingerprint: str

    @classmethod
    def of(cls, data: EncodedData) -> Self:
        """Describe `data`."""
        n_events, weighted = int(data.outcome.event.sum()), bool((data.weight != 1).any())
        return cls(len(data.x), n_events, weighted, data.compute_fingerprint())


@dataclass(frozen=True, eq=False)
class FittedForest:
    """All that a fit produces, and all that a model file stores besides the parameters."""

    trees: Forest
    encoding: Encoding
    """How the columns of `X` become the matrix that the trees read."""
    training: TrainingRecord
    solver: SolverRecord
    backend_name: str
    """The backend that grew the trees."""
    oob_score: float | None = None
    """Harrell's C of the out-of-bag mortality, if it was requested."""
    trials: pd.DataFrame | None = None
    """The settings that tuning compared, if the forest was tuned."""
    notes: dict[str, Any] = field(default_factory=dict)
    """The user's JSON data."""
    subject: Ints | None = None
    """The number of each training row's subject, in the user's order; None without `groups`."""
    is_exported: bool = False
    """Whether `export_model` fitted the forest. If so, `training` describes synthetic rows."""

    @property
    def is_version_1(self) -> bool:
        """Whether orsf-ref 0.1.0 fitted it. Such a forest predicts as it did, also out of bag."""
        return self.encoding.is_version_1

    def compute_anova_importance(self, groups: Iterable[Ints | slice]) -> Floats:
        """Return the fraction of terms with p < 0.01, for each group of encoded columns."""
        if not self.solver.gives_p_values:
            raise InputError(
                f"ANOVA importance needs p-values, and the solver {self.solver.name!r} gives none.",
                hint=Hint.USE_OTHER_IMPORTANCE,
            )
        significant, tested = np.zeros((2, len(self.encoding.source)))
        for block in self.trees.blocks:
            significant += block.significant
            tested += np.bincount(block.arrays.column, minlength=len(tested))
        return np.array(
            [significant[group].sum() / max(tested[group].sum(), 1) for group in groups]
        )
