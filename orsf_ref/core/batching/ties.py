"""Corrections for tied events, applied to the tied rows only."""

from functools import cached_property

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, make_read_only
from orsf_ref.core.outcome import Outcome


class TieGroups:
    """The groups of two or more events at one time in one node, for a (nodes, rows) `outcome`.

    The methods overwrite the tied events' entries in a C-ordered array. A `fraction` has one entry
    per tied event, and sums to 1 over each group.
    """

    def __init__(self, outcome: Outcome) -> None:
        time, event = outcome.time.ravel(), outcome.event
        is_tied_with_previous = event.flatten()
        is_tied_with_previous[1:] &= time[1:] == time[:-1]
        is_tied_with_previous[:: event.shape[1]] = False
        self.is_first: Bools = make_read_only(event & ~is_tied_with_previous.reshape(event.shape))
        """(nodes, rows): the first event at each time, whether tied or not."""

        is_tied = is_tied_with_previous.copy()
        is_tied[:-1] |= is_tied_with_previous[1:]
        self._index = is_tied.nonzero()[0]  # The flat indices of the tied events.
        starts_group = ~is_tied_with_previous.take(self._index)
        self._group, self._group_start = starts_group.cumsum() - 1, starts_group.nonzero()[0]

    @cached_property
    def equal_fractions(self) -> Floats:
        """1 / k for each event of a group of k."""
        return (1 / np.bincount(self._group)).take(self._group)

    @cached_property
    def last_event_fractions(self) -> Floats:
        """1 for the last event of each group, and 0 for the others."""
        fraction = np.zeros(len(self._index))
        fraction[self._group_start - 1] = 1.0
        return fraction

    def write_totals(self, values: Floats, out: Floats) -> Floats:
        """Write each group's sum of (nodes, rows) `values` to its first event's entry of `out`."""
        out.put(self._index.take(self._group_start), self._sum_groups(values.take(self._index)))
        return out

    def redistribute(self, values: Floats, fraction: Floats) -> Floats:
        """Give each event its `fraction` of its group's sum of (..., nodes, rows) `values`."""
        flat = values.reshape(-1, self.is_first.size)
        for row, totals in zip(flat, self._sum_groups(flat.take(self._index, 1)), strict=True):
            row[self._index] = totals.take(self._group) * fraction
        return values

    def average(self, values: Floats, fraction: Floats) -> Floats:
        """Give each event its group's mean of (nodes, rows) `values`, weighted by `fraction`."""
        means = self._sum_groups(values.take(self._index) * fraction)
        values.ravel()[self._index] = means.take(self._group)
        return values

    def subtract_efron_fractions(
        self, values: Floats, out: Floats, is_transposed: bool = False
    ) -> None:
        """Subtract j / k of its group's sum of `values` from the j-th of k events in `out`.

        The transpose subtracts the group's sum of j / k times `values` from each of its events.
        """
        rank = np.arange(len(self._index)) - self._group_start.take(self._group)
        fraction, size = rank * self.equal_fractions, self.is_first.size
        tied = values.reshape(-1, size).take(self._index, axis=1)
        sums = self._sum_groups(tied * fraction if is_transposed else tied).take(self._group, 1)
        out.reshape(-1, size)[:, self._index] -= sums if is_transposed else sums * fraction

    def _sum_groups(self, tied_values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(tied_values, self._group_start, axis=-1))
