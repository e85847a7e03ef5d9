"""Sums over intervals of event times that subtract nothing, by a disjoint sparse table.

A suffix sum less the rows that have not yet entered would cancel: with linear predictors 40 apart,
it gives 0 for 2. Instead, each node's event times are numbered, and level l divides them into
blocks of 2^(l + 1). An interval belongs to the lowest level at which it lies within one block. It
then consists of a suffix of the block's left half and a prefix of its right half, so running sums
within the halves serve all intervals of a level.
"""

from collections.abc import Iterator

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints


class TimeIntervals:
    """The event times t with entry < t <= time, for each row of a batch.

    The arguments are (nodes, rows), in time order. `is_step` marks one row for each event time.
    """

    def __init__(self, entry: Floats, time: Floats, is_step: Bools) -> None:
        stop = is_step.cumsum(axis=1)  # Tied rows follow the row that marks their time.
        n_levels = max(int(stop.max() - 1).bit_length(), 1)
        width = 1 << n_levels
        offset = np.arange(0, len(time) * width, width)[:, None]
        self._size = len(time) * width
        self._steps = np.flatnonzero(is_step)
        self._last_time = np.maximum(stop - 1, 0) + offset

        event_times = np.full(self._size, np.inf)
        event_times[self._last_time.take(self._steps)] = time.take(self._steps)
        first = np.broadcast_to(offset, time.shape).copy()
        for level in reversed(range(n_levels)):  # A binary search for the first time after entry.
            first += (event_times.take(first + (1 << level) - 1) <= entry) << level
        self.is_nonempty: Bools = (stop > 0) & (event_times.take(self._last_time) > entry)
        """(nodes, rows): whether the row's interval holds an event time."""

        self._rows = np.flatnonzero(self.is_nonempty)
        first, last = first.take(self._rows), self._last_time.take(self._rows)
        row_level = np.frexp(first ^ last)[1].astype(np.int8) - 1  # -1 for a single time.
        order = row_level.argsort(stable=True)
        self._rows, self._ends = self._rows[order], np.array([first[order], last[order]])
        self._bounds = row_level[order].searchsorted(np.arange(-1, n_levels + 1))

    def sum_covering_rows(self, values: Floats) -> Floats:
        """Sum (..., nodes, rows) `values` over the rows whose interval holds each event time.

        The result has the same shape: each row gets the sum at the last event time up to its own.
        """
        flat = values.reshape(-1, self.is_nonempty.size).take(self._rows, axis=1)
        offsets = np.arange(len(flat))[:, None] * self._size
        sums = np.zeros(len(flat) * self._size)
        for level, rows, ends in self._iterate_levels():
            terms = flat[:, rows].ravel()
            table = sum(np.bincount((end + offsets).ravel(), terms, len(sums)) for end in ends)
            sums += _accumulate_in_blocks(np.asarray(table), level, is_outward=False)
        return sums.reshape(-1, self._size).take(self._last_time, axis=1).reshape(values.shape)

    def sum_covered_times(self, values: Floats) -> Floats:
        """Sum the (nodes, rows) `values` of the rows in `is_step` over each row's interval."""
        by_time, sums = np.zeros(self._size), np.zeros(values.size)
        by_time[self._last_time.take(self._steps)] = values.take(self._steps)
        for level, rows, ends in self._iterate_levels():
            table = _accumulate_in_blocks(by_time.copy(), level, is_outward=True)
            sums[self._rows[rows]] = table.take(ends).sum(axis=0)
        return sums.reshape(values.shape)

    def _iterate_levels(self) -> Iterator[tuple[int, slice, Ints]]:
        """Yield each level that has intervals, their range in `_rows`, and their distinct ends."""
        for level in np.flatnonzero(np.diff(self._bounds)) - 1:
            rows = slice(self._bounds[level + 1], self._bounds[level + 2])
            yield int(level), rows, self._ends[: 1 if level < 0 else 2, rows]


def _accumulate_in_blocks(table: Floats, level: int, is_outward: bool) -> Floats:
    """Overwrite `table` with running sums in each block's halves, from or to its middle."""
    if level > 0:
        blocks, step = table.reshape(-1, 2, 1 << level), -1 if is_outward else 1
        for half in blocks[:, 0, ::step], blocks[:, 1, ::-step]:
            np.cumsum(half, axis=1, out=half)
    return table
