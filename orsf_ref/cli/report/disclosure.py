"""Decide which results rest on enough patients to be shown in a report."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.utils.privacy import MIN_PATIENTS as MIN_PATIENTS


@dataclass(frozen=True)
class Patients:
    """The patient of each row. Every method takes masks or values with one entry per row."""

    subject: Ints
    """Not negative."""
    rows_per_patient: int = 1
    """If the subjects are unknown, the number of rows that one patient is assumed to have."""

    def __getitem__(self, rows: Bools) -> Self:
        return type(self)(self.subject[rows], self.rows_per_patient)

    def are_enough(self, rows: Bools) -> bool:
        """Return whether `rows` belong to at least `MIN_PATIENTS` patients."""
        n_subjects = np.count_nonzero(np.bincount(self.subject[rows]))
        return math.ceil(n_subjects / self.rows_per_patient) >= MIN_PATIENTS

    def is_safe_count(self, rows: Bools) -> bool:
        """Return whether `rows` and the other rows each have no patient, or enough patients.

        >>> [Patients(np.arange(20)).is_safe_count(np.arange(20) < n) for n in (0, 4, 5, 16)]
        [True, False, True, False]
        """
        return all(self.are_enough(part) or not part.any() for part in (rows, ~rows))

    def is_safe_quantile(self, values: Floats, quantile: float) -> bool:
        """Return whether enough patients are on each side of `quantile`, counting ties on both."""
        return self.are_enough(values <= quantile) and self.are_enough(values >= quantile)

    def find_common_codes(self, codes: Ints) -> Ints:
        """Return the non-negative `codes` that enough patients have, in ascending order."""
        pairs = np.unique(np.column_stack([codes, self.subject])[codes >= 0], axis=0)
        n_patients = np.ceil(np.bincount(pairs[:, 0]) / self.rows_per_patient)
        return np.flatnonzero(n_patients >= MIN_PATIENTS)
