"""The risk sets of a batch of nodes. Every sum over a risk set is computed here (section 3)."""

from functools import cached_property
from typing import Literal, Self

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints, make_read_only
from orsf_ref.core.batching.event_rows import EventRows
from orsf_ref.core.batching.intervals import TimeIntervals
from orsf_ref.core.batching.sums import compute_prefix_sums, compute_suffix_sums
from orsf_ref.core.batching.ties import TieGroups
from orsf_ref.core.outcome import HasOutcome, Outcome

type Ties = Literal["efron", "breslow"]


class RiskSets(HasOutcome):
    """The risk sets of many nodes.

    `time` and `event` are (nodes, rows), in time order with events first among ties. The risk set
    R_t is the rows with T >= t, and D_t is the rows with an event at t. Sums have the shape
    (nodes, rows) too, and are of two kinds.

    `sum_at_risk`, `sum_events` and `accumulate_over_times` have one term per event time, at the
    row that `is_first_tied_event` marks.

    >>> risk_sets = RiskSets(np.array([[1.0, 1, 2, 3]]), np.array([[True, True, False, True]]))
    >>> ones, is_first = np.ones((1, 4)), risk_sets.is_first_tied_event
    >>> risk_sets.sum_at_risk(ones)[is_first], risk_sets.sum_events(ones)[is_first]
    (array([4., 1.]), array([2., 1.]))

    `sum_per_event` and `accumulate_over_events` have one term per event row, as the Cox likelihood
    does. Under Breslow's rule, the k events of D_t have the same risk set. Under Efron's rule, the
    j-th of them, from 0, has the rows of D_t at the weight 1 - j/k (clause 3.2).

    >>> [risk_sets.sum_per_event(ones, ties)[risk_sets.event] for ties in ("breslow", "efron")]
    [array([4., 4., 1.]), array([4., 3., 1.])]

    At other rows, `sum_at_risk` and `sum_per_event` are finite but meaningless. With `compact`,
    they have the layout of `event_rows.select` instead, which is smaller if events are rare.
    """

    def __init__(self, time: Floats, event: Bools) -> None:
        self.outcome = Outcome(time, event)
        self._tie_groups = TieGroups(self.outcome)
        self.is_first_tied_event: Bools = self._tie_groups.is_first
        """The first event row of each event time."""
        first_event = np.where(event.any(axis=1), event.argmax(axis=1), event.shape[1])
        self.ever_at_risk: Bools = make_read_only(np.arange(event.shape[1]) >= first_event[:, None])
        """The rows that are at risk at their node's first event."""

    @cached_property
    def event_rows(self) -> EventRows:
        """The layout of sums with `compact`."""
        return EventRows(self.event)

    def select(self, nodes: Ints) -> Self:
        """Return the risk sets of the nodes with the indices `nodes`."""
        return type(self)(self.time[nodes], make_read_only(self.event[nodes]))

    def sum_at_risk(
        self, weight: Floats, values: Floats | float = 1.0, compact: bool = False
    ) -> Floats:
        """Sum `weight` times `values`, of shape (..., nodes, rows), over each R_t."""
        return self._sum_suffixes(weight * values, compact)

    def sum_events(self, weight: Floats) -> Floats:
        """Sum `weight` over each D_t. The result is 0 at all but the first tied events."""
        return self._tie_groups.write_totals(weight, out=weight * self.is_first_tied_event)

    def accumulate_over_times(self, hazard: Floats) -> Floats:
        """Sum `hazard`, which is 0 at all but the first tied events, up to each row's time."""
        return compute_prefix_sums(hazard.copy())

    def sum_per_event(
        self,
        weight: Floats,
        ties: Ties = "breslow",
        values: Floats | float = 1.0,
        compact: bool = False,
    ) -> Floats:
        """Sum `weight` times `values`, of shape (..., nodes, rows), over each event's risk set.

        This is the sum from the event's row onwards, after the total of each D_t is redistributed:
        equally under Efron's rule, and entirely to its last row under Breslow's.
        """
        terms = np.ascontiguousarray(weight * values)
        terms = self._tie_groups.redistribute(terms, self._get_fractions(ties))
        return self._sum_suffixes(terms, compact)

    def accumulate_over_events(self, hazard: Floats, ties: Ties = "breslow") -> Floats:
        """Sum `hazard`, which is 0 at rows without an event, over the risk sets of each row.

        This is the transpose of `sum_per_event`:
        sum(h * sum_per_event(v)) = sum(v * accumulate_over_events(h)).
        """
        sums = compute_prefix_sums(hazard.copy())
        return self._tie_groups.average(sums, self._get_fractions(ties))

    def average_tied_events(self, weight: Floats) -> Floats:
        """Return the mean of `weight` over D_t at each event row, and 0 at other rows."""
        event_weight = np.ascontiguousarray(weight * self.event)
        return self._tie_groups.average(event_weight, self._tie_groups.equal_fractions)

    def _sum_suffixes(self, terms: Floats, compact: bool) -> Floats:
        return self.event_rows.compute_suffix_sums(terms) if compact else compute_suffix_sums(terms)

    def _get_fractions(self, ties: Ties) -> Floats:
        groups = self._tie_groups
        return {"efron": groups.equal_fractions, "breslow": groups.last_event_fractions}[ties]


class IntervalRiskSets(RiskSets):
    """With entry times, R_t is the rows with entry < t <= time. The sums are those of `RiskSets`.

    >>> time, event = np.array([[2.0, 3, 4]]), np.array([[True, False, True]])
    >>> risk_sets = IntervalRiskSets(time, event, entry=np.array([[0.0, 1, 2]]))
    >>> risk_sets.sum_at_risk(np.ones((1, 3)))[event]
    array([2., 1.])
    """

    def __init__(self, time: Floats, event: Bools, entry: Floats) -> None:
        super().__init__(time, event)
        self.outcome = Outcome(time, event, entry=entry)
        self._intervals = TimeIntervals(entry, time, self.is_first_tied_event)
        self.ever_at_risk = make_read_only(self._intervals.is_nonempty)
        self.event_rows = EventRows(np.ones_like(event))  # So `compact` has no effect.

    def select(self, nodes: Ints) -> Self:
        """Return the risk sets of the nodes with the indices `nodes`."""
        outcome = self.outcome[nodes].make_read_only()
        return type(self)(outcome.time, outcome.event, np.asarray(outcome.entry))

    def sum_at_risk(
        self, weight: Floats, values: Floats | float = 1.0, compact: bool = False
    ) -> Floats:
        """Sum `weight` times `values`, of shape (..., nodes, rows), over each R_t."""
        return self._intervals.sum_covering_rows(weight * values)

    def accumulate_over_times(self, hazard: Floats) -> Floats:
        """Sum `hazard`, which is 0 at all but the first tied events, while each row is at risk."""
        return self._intervals.sum_covered_times(hazard)

    def sum_per_event(
        self,
        weight: Floats,
        ties: Ties = "breslow",
        values: Floats | float = 1.0,
        compact: bool = False,
    ) -> Floats:
        """Sum `weight` times `values`, of shape (..., nodes, rows), over each event's risk set."""
        sums = self.sum_at_risk(weight, values)
        if ties == "efron":
            self._tie_groups.subtract_efron_fractions(weight * values, out=sums)
        return sums

    def accumulate_over_events(self, hazard: Floats, ties: Ties = "breslow") -> Floats:
        """Sum `hazard`, which is 0 at rows without an event, over the risk sets of each row."""
        sums = self.accumulate_over_times(self.sum_events(hazard))
        if ties == "efron":
            self._tie_groups.subtract_efron_fractions(hazard, out=sums, is_transposed=True)
        return sums


def create_risk_sets(outcome: Outcome) -> RiskSets:
    """Return the risk sets of a (nodes, rows) `outcome`."""
    if outcome.entry is None:
        return RiskSets(outcome.time, outcome.event)
    return IntervalRiskSets(outcome.time, outcome.event, outcome.entry)
