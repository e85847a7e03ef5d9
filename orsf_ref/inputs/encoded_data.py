"""Encoded predictors with their outcomes and weights."""

import hashlib
from dataclasses import dataclass

import numpy as np

from orsf_ref.core import Cohort, Outcome
from orsf_ref.core.arrays import Floats
from orsf_ref.core.outcome import HasOutcome


@dataclass(frozen=True, eq=False)
class EncodedData(HasOutcome):
    """The input of the specification, in the user's order of rows."""

    x: Floats
    outcome: Outcome
    weight: Floats

    def __post_init__(self) -> None:
        if len(self.x) != len(self.outcome):
            raise ValueError(f"X has {len(self.x):,} rows, but y has {len(self.outcome):,}.")

    def create_cohort(self) -> Cohort:
        """Return the rows of positive weight in time order, as backends take them."""
        return Cohort.from_outcome(self.x, self.outcome, self.weight)

    def compute_fingerprint(self) -> str:
        """Return a SHA-256 hash that identifies these values in this order."""
        digest = hashlib.sha256()
        for array in self.x, self.time, self.event, self.weight, self.entry, self.outcome.cause:
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()
