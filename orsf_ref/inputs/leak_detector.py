"""Test columns for outcome leakage. docs/input-checks.md gives the rules' reasons.

A vectorized screen passes few numeric columns to the tests, which take one column at a time.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Floats, Ints, sort_by_keys
from orsf_ref.inputs.leak_patterns import (
    LOG_PATTERN_ODDS,
    MAX_HAZARD_RATIO,
    MAX_TIME_CORRELATION,
    MIN_DISTINCT_VALUES,
    correlates_with_time,
    count_at_risk,
    count_log_orders,
    find_direction,
    find_outside,
    find_suspects,
    is_near_copy,
    mask_mode,
    precedes_others,
    sum_hazard,
)

MIN_CORRELATED_ROWS = 15
MIN_EVENTS = 5

LOG_COPY_ODDS = math.log(1e6)
"""The odds against chance for a recoded event, and for the absence of censoring in a group."""
MIN_HAZARD_RATIO = 3

SCREEN_CELLS = 2**15
MIN_SCREEN_ROWS = 64

_EXACT_LEAK = "determines exactly which rows had the event"


class LeakDetector:
    """Tests columns against the `outcome` of some `rows` of a table, which has one kind of event.

    `tests_groups` is False for one of several causes, because a predictor with opposite effects on
    two causes leaves a group without the other cause.
    """

    def __init__(self, rows: Ints, outcome: Outcome, tests_groups: bool) -> None:
        order = sort_by_keys(outcome.time)
        order = order[np.argsort(~outcome.event[order], stable=True)]
        time, n_events = outcome.time[order], int(np.count_nonzero(outcome.event))
        self.rows = rows[order]
        """The events and then the censored rows, each in order of time."""
        self.time, self.n_events, self.tests_groups = time, n_events, tests_groups
        self.entry = np.full(len(rows), -np.inf) if outcome.entry is None else outcome.entry[order]
        self.n_censored = len(rows) - n_events
        self.event_time, self.censored_time = time[:n_events], time[n_events:]
        self.log_event_odds = count_log_orders([n_events, self.n_censored])
        """The odds against guessing exactly which rows had the event."""
        log_rate = math.log(len(rows) / n_events) if n_events and self.n_censored else 1e-9
        self.min_group_size = LOG_PATTERN_ODDS / log_rate
        """Fewer rows may all be events by chance."""

    def describe_block(self, block: Floats) -> Iterator[tuple[int, str]]:
        """Yield each column of the numeric `block` that reveals the outcome, and how it does."""
        for k in self._screen_columns(block):
            if finding := self._describe_numbers(block[self.rows, k].astype(float)):
                yield k, finding

    def _screen_columns(self, block: Floats) -> list[int]:
        """Return the suspect columns: first by a sample of the rows, and then by all of them."""
        events, censored = self.rows[: self.n_events], self.rows[self.n_events :]
        n_sampled = max(SCREEN_CELLS // block.shape[1], MIN_SCREEN_ROWS)
        samples = [rows[:: max(len(rows) // n_sampled, 1)] for rows in (events, censored)]
        columns = np.arange(block.shape[1])
        if sum(map(len, samples)) < len(self.rows):
            min_count = min(self.min_group_size / 3, len(samples[0]) / 6)
            columns = columns[find_suspects(block[samples[0]], block[samples[1]], min_count)]
            if not len(columns):
                return []
            block = block[:, columns]
        min_count = min(self.min_group_size, self.n_events)
        suspects: list[int] = columns[
            find_suspects(block[events], block[censored], min_count)
        ].tolist()
        return suspects

    def _describe_numbers(self, values: Floats) -> str | None:
        events, censored = values[: self.n_events], values[self.n_events :]
        if find_direction(censored, self.censored_time) and self._outlasts_censoring(values):
            return "is a copy of the follow-up time in the censored rows"
        levels, codes = np.unique(values, return_inverse=True)
        finding = self._describe_binary(codes) if len(levels) == 2 else self._describe_time(values)
        if finding or not self.n_censored:
            return finding
        is_event_only = find_outside(events, censored)
        if is_event_only.all() or find_outside(censored, events).all():
            is_code = min(len(np.unique(events)), len(np.unique(censored))) == 1
            is_code &= min(self.n_events, self.n_censored) > 1
            is_coarse = is_code and (len(np.unique(values)) <= 3 or np.isnan(values).any())
            if self.log_event_odds > (LOG_COPY_ODDS if is_coarse else LOG_PATTERN_ODDS):
                return _EXACT_LEAK
        n_censored_values = len(np.unique(censored))
        is_tail = (
            n_censored_values >= MIN_DISTINCT_VALUES and not np.isnan(events[is_event_only]).any()
        )
        return self._describe_group(is_event_only, is_tail)

    def _describe_time(self, values: Floats) -> str | None:
        events = values[: self.n_events]
        if self._copies_all_times(values) or find_direction(events, self.event_time):
            return "is a copy of the follow-up time, at least in the rows with an event"
        if correlates_with_time(events, self.event_time, MIN_CORRELATED_ROWS):
            return (
                f"has a rank correlation of over {MAX_TIME_CORRELATION} in magnitude with the "
                "follow-up time of the events"
            )
        values = mask_mode(values[:, np.newaxis])[:, 0]
        if self._copies_all_times(values) or correlates_with_time(
            values[: self.n_events], self.event_time, 2 * MIN_CORRELATED_ROWS
        ):
            return "is a copy of the follow-up time, except in the rows with its most common value"
        return None

    def _describe_binary(self, codes: Ints) -> str | None:
        """Test a column whose `codes` have two distinct values."""
        is_flagged = codes == codes[0]
        n_matches = np.count_nonzero(is_flagged == (np.arange(len(codes)) < self.n_events))
        for is_positive, count in (is_flagged, len(codes) - n_matches), (~is_flagged, n_matches):
            if is_near_copy(is_positive, int(count)):
                return f"determines which rows had the event, in all but {count:,} of them"
        if self._is_time_threshold(is_flagged):
            return "is a threshold on the follow-up time, at least in the rows with an event"
        return None

    def _is_time_threshold(self, is_early: Bools) -> bool:
        """Return whether the events in `is_early` precede the others, with no other explanation.

        An entry period orders the censored rows but not the events. A strong predictor can order
        the events, but not the censored rows. The partial likelihood must rule out both.
        """
        events, censored = is_early[: self.n_events], is_early[self.n_events :]
        # A group without events may not be at risk, so then all rows must be in order.
        n_tested = len(is_early) if events.all() else self.n_events
        if not precedes_others(is_early[:n_tested], self.time[:n_tested]):
            return False
        order = self.time.argsort(kind="stable")
        is_early, is_event = is_early[order], order < self.n_events
        entry, time = self.entry[order], self.time[order]
        n_early, n_late = (  # Tied rows leave one at a time.
            np.sort(entry[mask]).searchsorted(time) - (mask.cumsum() - mask)
            for mask in (is_early, ~is_early)
        )
        # Each row of `log_odds` has one hazard ratio, 1 at first, and each column one exit.
        # A low hazard explains a large group whose only events happen to be the earliest.
        ratios = np.geomspace(1, MAX_HAZARD_RATIO, 8)
        early_hazard = np.append(ratios, 1 / ratios[1:])[:, np.newaxis] * n_early
        log_odds = np.log((early_hazard + n_late) / np.where(is_early, early_hazard, n_late))
        event_odds = log_odds[:, is_event].sum(axis=1)
        is_ordered = precedes_others(censored, self.censored_time)
        predictor_odds = event_odds.min() + is_ordered * log_odds[0, ~is_event].sum()
        return bool(event_odds[0] > LOG_PATTERN_ODDS and predictor_odds > LOG_COPY_ODDS)

    def describe_categories(self, codes: Ints) -> str | None:
        """Return how a column with the category `codes`, from 0, reveals the outcome, or None."""
        codes = codes[self.rows]
        if np.count_nonzero(np.bincount(codes)) == 2 and (finding := self._describe_binary(codes)):
            return finding
        n_levels = int(codes.max()) + 1
        censored_counts = np.bincount(codes[self.n_events :], minlength=n_levels)
        codes = codes[: self.n_events]
        if not self.n_censored or censored_counts[codes].all():
            return None
        counts = np.bincount(codes, minlength=n_levels) * (censored_counts == 0)
        n_censored_levels = np.count_nonzero(censored_counts)
        if counts.sum() == self.n_events:
            # Many small categories, such as identifiers, separate any two sets of rows.
            n_used_levels = n_censored_levels + np.count_nonzero(counts)
            is_coarse = n_censored_levels == 1 or 10 * n_used_levels <= len(self.rows)
            if is_coarse and self.log_event_odds > LOG_COPY_ODDS:
                return _EXACT_LEAK
        min_count = 1 if n_censored_levels == 1 else self.min_group_size
        return self._describe_group(counts[codes] >= min_count, is_tail=False)

    def _describe_group(self, is_member: Bools, is_tail: bool) -> str | None:
        """Test the events in `is_member`, whose values no censored row has.

        A group with a high hazard can escape censoring, because its events are early. A group that
        entered early can too, but has an ordinary hazard. A leak has neither explanation.
        If `is_tail`, the values are the extreme ones of a continuous column.
        """
        time, other_time = self.event_time[is_member], self.event_time[~is_member]
        if not self.tests_groups or len(time) < self.min_group_size:
            return None
        is_other = np.append(~is_member, np.ones(self.n_censored, bool))
        entry, others = self.entry[~is_other], (self.entry[is_other], self.time[is_other])
        event_hazard, censoring_hazard = (
            partial(sum_hazard, exits, count_at_risk(*others, exits), entry)
            for exits in (other_time, self.censored_time)
        )
        hazard_ratio = len(time) / max(event_hazard(time).sum(), 1e-9)
        end = others[1].max()
        n_survivors = np.exp(-hazard_ratio * event_hazard(end))[entry < end].sum()
        # Without earlier events to compare with, a tail's hazard may have any size.
        has_hazard = (other_time < end).any() if is_tail else len(other_time) > 0
        n_expected_censored = max(censoring_hazard(time).sum(), n_survivors * has_hazard)
        if hazard_ratio < MIN_HAZARD_RATIO or n_expected_censored < LOG_COPY_ODDS:
            return None
        return (
            f"has values, or missing values, that occur in {len(time):,} rows with an event and in "
            f"no censored row, although about {n_expected_censored:,.0f} would be expected"
        )

    def _copies_all_times(self, values: Floats) -> bool:
        """Test all rows together, for a cohort with too few events to test them alone."""
        if len(np.unique(values)) < MIN_DISTINCT_VALUES:
            return False
        if self.n_events < MIN_EVENTS:
            return bool((values == self.time).all())
        order = self.time.argsort()
        has_events = np.count_nonzero(~np.isnan(values[: self.n_events])) >= MIN_EVENTS
        return bool(has_events and find_direction(values[order], self.time[order]))

    def _outlasts_censoring(self, values: Floats) -> bool:
        """Return whether events come after the censoring time that their values imply.

        An entry date determines the censoring time too, but then no event can come after it.
        """
        direction = find_direction(values[self.n_events :], self.censored_time)
        events, censored = np.split(direction * values, [self.n_events])
        is_observed = ~np.isnan(censored)
        limits = np.append(self.censored_time[is_observed], np.inf)
        is_late = self.event_time > limits[censored[is_observed].searchsorted(events, "right")]
        return bool(np.count_nonzero(is_late) >= max(MIN_EVENTS, self.n_events / 10))
