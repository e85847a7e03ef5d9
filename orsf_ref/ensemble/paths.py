"""The paths of predictors along which subjects are predicted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from orsf_ref.core.arrays import Floats, Ints, compute_offsets
from orsf_ref.core.pooling import Integrals
from orsf_ref.utils.errors import InputError


@dataclass(frozen=True)
class Paths:
    """Rows in the order of subject and time. A row's predictors hold for entry < t <= stop."""

    offsets: Ints
    """(subjects + 1,): the offsets of each subject's rows."""
    entry: Floats
    stop: Floats

    @classmethod
    def of(cls, entry: Floats, subject: Ints) -> tuple[Self, Ints]:
        """Return the paths of rows that each hold until the subject's next; and their order."""
        order = np.lexsort((entry, subject))
        entry, offsets = entry[order], compute_offsets(np.bincount(subject))
        stop = np.append(entry[1:], np.inf)
        stop[offsets[1:] - 1] = np.inf
        if len(tied := np.flatnonzero(entry == stop)):
            raise InputError(
                f"must differ between the rows of a path, but it is {entry[tied[0]]:g} in the rows "
                f"{order[tied[0]]} and {order[tied[0] + 1]}. For several subjects, pass groups.",
                parameter="entry",
            )
        return cls(offsets, entry, stop), order

    @property
    def first_entry(self) -> Floats:
        """The time at which each subject's path begins."""
        return self.entry[self.offsets[:-1]]

    def get_rows(self, subjects: slice) -> slice:
        """Return the rows of consecutive `subjects`."""
        start, stop, _ = subjects.indices(len(self.offsets) - 1)
        return slice(self.offsets[start], self.offsets[stop])

    def join_integrals(self, values: Floats, integrals: Integrals, subjects: slice) -> Floats:
        """Return the `integrals` of `subjects`, given the `values` of their rows' intervals.

        Hazards add, survival multiplies, and an interval's incidence counts for those who reach it.
        """
        first = self.offsets[:-1][subjects]
        first, n_rows = first - first[0], self.offsets[1:][subjects] - first
        if integrals.is_cumulative_hazard:
            return np.add.reduceat(values, first)
        joined: Floats = values[first]
        active = np.arange(len(first))
        for position in range(1, n_rows.max()):
            active = active[n_rows[active] > position]
            interval = joined[active, :1] * values[first[active] + position]
            joined[active, :1] = interval[:, :1]
            joined[active, 1:] += interval[:, 1:]
        return joined
