"""The risk sets of one node: the only definition of "at risk" in this package."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.outcome import Outcome

MAX_BLOCK_CELLS = 2**15


class RiskSets:
    """At each event time t, R_t is the rows with t <= time, and D_t the rows with an event at t.

    The rows are in time order, with events first among ties. So R_t is all rows from some index
    on, and its sum is a suffix sum, which needs no (event times, rows) matrix:

    >>> outcome = Outcome(np.array([1.0, 2, 2, 3]), np.array([False, True, False, True]))
    >>> risk_sets, values = RiskSets(outcome), np.array([1.0, 10, 100, 1000])
    >>> risk_sets.sum_at_risk(values), (risk_sets.times[:, None] <= outcome.time) @ values
    (array([1110., 1000.]), array([1110., 1000.]))
    """

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.times = np.array(sorted(set(outcome.time[outcome.event].tolist())))
        self.first_row = outcome.time.searchsorted(self.times)  # R_t is rows[first_row[t] :].
        self._last_reversed = -1 - self.first_row

    @cached_property
    def n_times_at_risk(self) -> Ints:
        """For each row, the number of event times at which it is at risk."""
        return self.times.searchsorted(self.outcome.time, "right")

    @cached_property
    def ties(self) -> tuple[Ints, Ints, Ints]:
        """For each event row: its time's index t, its index j in D_t, and the size k of D_t."""
        t = self.n_times_at_risk[self.outcome.event] - 1
        return t, np.arange(len(t)) - t.searchsorted(t), np.bincount(t)[t]

    @cached_property
    def ever_at_risk(self) -> slice | Ints:
        """The rows that are in some risk set."""
        return slice(self.first_row[0], None)

    def sum_at_risk(self, values: Floats) -> Floats:
        """Sum `values` over each R_t: (..., rows) -> (..., event times)."""
        return values[..., ::-1].cumsum(axis=-1).take(self._last_reversed, axis=-1)

    def sum_events(self, values: Floats) -> Floats:
        """Sum `values` over each D_t: (..., rows) -> (..., event times)."""
        return np.add.reduceat(values * self.outcome.event, self.first_row, axis=-1)

    def sum_while_at_risk(self, values: Floats) -> Floats:
        """Sum `values` over the times at which each row is at risk: (event times,) -> (rows,)."""
        sums = np.zeros(len(values) + 1)
        values.cumsum(out=sums[1:])
        return sums[self.n_times_at_risk]


class IntervalRiskSets(RiskSets):
    """With entry times, R_t is the rows with entry < t <= time.

    Each sum is a product with that (event times, rows) matrix. A large one is divided into blocks,
    most of which are all 0 or all 1, so that the cost is not quadratic.
    """

    @cached_property
    def ever_at_risk(self) -> Ints:
        """The rows that are in some risk set."""
        return np.flatnonzero(self.sum_while_at_risk(np.ones(len(self.times))))

    def sum_at_risk(self, values: Floats) -> Floats:
        """Sum `values` over each R_t: (..., rows) -> (..., event times)."""
        sums = np.zeros((*values.shape[:-1], len(self.times)))
        for times, rows, is_at_risk in self._blocks:
            sums[..., times] += values[..., rows] @ is_at_risk.T.astype(np.float64)
        return sums

    def sum_while_at_risk(self, values: Floats) -> Floats:
        """Sum `values` over the times at which each row is at risk: (event times,) -> (rows,)."""
        sums = np.zeros(len(self.outcome))
        for times, rows, is_at_risk in self._blocks:
            sums[rows] += values[times].reshape(len(is_at_risk), -1).sum(axis=1) @ is_at_risk
        return sums

    @cached_property
    def _blocks(self) -> list[tuple[slice, Ints, Bools]]:
        rows = np.arange(len(self.outcome))
        return list(self._iterate_blocks(0, len(self.times), rows)) if len(self.times) else []

    def _iterate_blocks(
        self, start: int, stop: int, rows: Ints
    ) -> Iterator[tuple[slice, Ints, Bools]]:
        """Yield (times, rows, matrix) within the times `start:stop`. A matrix of 1s has one row."""
        t = self.times[start:stop, None]
        entry, time = np.asarray(self.outcome.entry)[rows], self.outcome.time[rows]
        if len(t) * len(rows) <= MAX_BLOCK_CELLS or len(t) == 1:
            yield slice(start, stop), rows, (entry < t) & (t <= time)
            return
        spans_all = (entry < t[0]) & (t[-1] <= time)
        yield slice(start, stop), rows[spans_all], np.ones((1, spans_all.sum()), bool)
        rows = rows[~spans_all & (entry < t[-1]) & (t[0] <= time)]
        yield from self._iterate_blocks(start, (start + stop) // 2, rows)
        yield from self._iterate_blocks((start + stop) // 2, stop, rows)
