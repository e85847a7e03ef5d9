"""A table that a fitted forest is scored or explained on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from numpy.typing import ArrayLike

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats
from orsf_ref.ensemble.copies import reject_copies
from orsf_ref.ensemble.fitted_forest import FittedForest, TrainingRecord
from orsf_ref.ensemble.out_of_bag import OutOfBagMasks
from orsf_ref.inputs import EncodedData, check_outcomes, check_weights
from orsf_ref.inputs.alignment import require_same_order
from orsf_ref.inputs.policy import DEFAULT_POLICY, InputPolicy
from orsf_ref.utils.errors import Hint, InputError


@dataclass(frozen=True, eq=False)
class EvaluationData:
    """A table that is validated, encoded and fingerprinted once, with its out-of-bag masks."""

    forest: FittedForest
    X: Any
    """The user's table."""
    x: Floats
    """The encoded table, as it is predicted by all trees."""
    outcome: Outcome | None
    weight: Floats

    @classmethod
    def encode(
        cls,
        forest: FittedForest,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None,
        policy: InputPolicy = DEFAULT_POLICY,
    ) -> Self:
        """Validate and encode the user's arguments. `y` is None if there are no outcomes."""
        if y is None:
            require_same_order(X=X, sample_weight=sample_weight)
            x = forest.encoding.transform(X, sample_weight, policy)
            return cls(forest, X, x, None, check_weights(sample_weight, len(x)))
        outcome, weight = check_outcomes(X, y, sample_weight)
        return cls(forest, X, forest.encoding.transform(X, weight, policy), outcome, weight)

    @property
    def is_training_data(self) -> bool:
        """Whether the values, the weights and the order of rows are those of the fit."""
        return self._record == self.forest.training

    @cached_property
    def out_of_bag_masks(self) -> OutOfBagMasks:
        """The trees for which each row is out of bag. Only the training data has them."""
        data = self.training_data
        reject_copies(data.x, data.outcome, data.weight)
        is_corrected = not self.forest.is_version_1
        return OutOfBagMasks(self.forest.trees, data.outcome, data.weight, is_corrected)

    def require_outcomes(self) -> EncodedData:
        """Return the encoded rows with their outcomes. Raise `InputError` if there are none."""
        if self.outcome is None:
            raise InputError("This call needs the outcomes as well as X: pass y too.")
        return EncodedData(self.x, self.outcome, self.weight)

    @cached_property
    def training_data(self) -> EncodedData:
        """The cross-fitted matrix and the subjects of the fit. Other tables raise `InputError`."""
        if self.forest.is_exported:
            raise InputError(
                "This is an exported model, which was fitted to synthetic rows, so it has no "
                "training data for out-of-bag results, the audit or another export. Use the exact "
                "model for those, or use this one on held-out data."
            )
        actual, expected = self._record, self.forest.training
        if actual == expected:
            outcome = replace(self.require_outcomes().outcome, subject=self.forest.subject)
            x = self.forest.encoding.cross_fit(self.x, self.X, outcome, self.weight)
            return EncodedData(x, outcome, self.weight)
        if actual.n_rows != expected.n_rows:
            cause = f"it had {expected.n_rows:,} rows, and this has {actual.n_rows:,}"
        elif actual.weighted != expected.weighted:
            cause = f"it had {'a' if expected.weighted else 'no'} sample_weight"
        else:
            cause = "a value, or the order of the rows, differs"
        raise InputError(
            f"This is not the forest's training data: {cause}.", hint=Hint.PASS_TRAINING_DATA
        )

    @cached_property
    def _record(self) -> TrainingRecord:
        return TrainingRecord.of(self.require_outcomes())
