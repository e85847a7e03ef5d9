"""Merge a Cox model's event times into periods, whose number does not grow with the cohort.

Let a row have the hazard ratios r_k, and let cause k have the baseline hazard h_k(t). Given
survival to the start of a period, the probability of cause k in it is

    sum over t of r_k h_k(t) S(t-)        S(t-) = product over s < t of (1 - sum_j r_j h_j(s))

This is a polynomial in r whose coefficients all rows share. If the row's hazards in the period sum
to at most H, the terms of S above the degree d sum to at most H^(d + 1) / (d + 1)!. The constants
below make that the rounding error. A period of one event time has no such terms.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from sklearn.utils import gen_batches

from orsf_ref.core.arrays import Floats, Ints, divide_or_zero

MAX_PERIOD_HAZARD, MAX_DEGREE = 1 / 8, 9

MONOMIALS_PER_TIME = 32
"""The number of a period's monomials that take a row as long as one unmerged event time."""

SEGMENT_CELLS = 2**22
"""About how many (monomial, event time) pairs are expanded at once, which bounds the memory."""

type Monomial = tuple[int, ...]
"""The ascending indices of the hazard ratios that are multiplied."""


class Periods:
    """The periods of a (causes, times) `baseline`, for `n_rows` rows with ratios of at most 1.

    A period starts at each index in `breaks`. Unless `is_product_limit`, there is one cause, and
    S = exp(-cumulative hazard). If merging would save no time, each event time is a period.
    """

    def __init__(
        self, baseline: Floats, times: Floats, breaks: Ints, n_rows: int, is_product_limit: bool
    ) -> None:
        n_monomials = math.comb(len(baseline) + MAX_DEGREE, MAX_DEGREE)
        segment_size = SEGMENT_CELLS // n_monomials + 1
        start = _find_periods(baseline, np.append(breaks, np.arange(0, len(times), segment_size)))
        merged_cost = len(start) * (1 + n_monomials / MONOMIALS_PER_TIME)
        self._is_product_limit = is_product_limit
        self._is_merged = n_rows > n_monomials and merged_cost < len(times)
        self.start = start if self._is_merged else np.arange(len(times))
        """The index of each period's first event time."""
        self.cells_per_row = len(self.start) + (n_monomials // 8 if self._is_merged else 1)
        self._times, self._baseline = times[self.start], np.add.reduceat(baseline, self.start, 1)
        if self._is_merged:
            tables = []
            for span in gen_batches(len(times), segment_size):
                segment = _Segment(start, span)
                table = segment.tabulate_coefficients(
                    baseline[:, span], times[span], is_product_limit
                )
                self._monomials = list(table)
                tables.append(np.array(list(table.values())))
            self._table = np.concatenate(tables, axis=-1)

    def compute_hazards(self, ratios: Floats, needs_times: bool) -> tuple[Floats, Floats]:
        """Return the (rows, causes, periods) probabilities of an event, given survival so far.

        If `needs_times`, the second result is those events' mean times.
        """
        hazard, times = self._baseline, self._times
        if self._is_merged:
            powers: dict[Monomial, Floats] = {(): np.ones(len(ratios))}
            for monomial in self._monomials[1:]:
                powers[monomial] = powers[monomial[:-1]] * ratios[:, monomial[-1]]
            table = self._table[:, : 1 + needs_times]
            sums = np.tensordot(np.array(list(powers.values())).T, table, 1)
            times = times + divide_or_zero(sums[:, 1], sums[:, 0]) if needs_times else times
            hazard = sums[:, 0] if self._is_product_limit else hazard
        hazard = ratios[:, :, None] * hazard
        if not self._is_product_limit:
            return -np.expm1(-hazard), times
        hazard /= np.maximum(hazard.sum(axis=1, keepdims=True), 1.0)  # At most the survival.
        return hazard, times


class _Segment:
    """The periods in a `span` of the event times, given the `start` of every period."""

    def __init__(self, start: Ints, span: slice) -> None:
        self.start: Ints = start[(span.start <= start) & (start < span.stop)] - span.start
        self._size = np.diff(self.start, append=span.stop - span.start)

    def tabulate_coefficients(
        self, baseline: Floats, times: Floats, is_product_limit: bool
    ) -> dict[Monomial, Floats]:
        """Return the (2, causes, periods) coefficients of the probabilities and their delays."""
        delay = times - times[self.start].repeat(self._size)
        expand = self._expand_product_limit if is_product_limit else self._expand_exponential
        return {
            monomial: np.array([self._sum_periods(terms), self._sum_periods(terms * delay)])
            for monomial, terms in expand(baseline)
        }

    def _expand_product_limit(self, baseline: Floats) -> Iterator[tuple[Monomial, Floats]]:
        """Yield the coefficients of h_k(t) S(t-), by S(t-) = 1 - sum_{s < t} r'h(s) S(s-)."""
        survival: dict[Monomial, Floats] = {(): np.ones(baseline.shape[1])}
        for _ in range(MAX_DEGREE + 1):
            steps: dict[Monomial, Floats] = defaultdict(lambda: np.zeros(baseline.shape[1]))
            for monomial, coefficient in survival.items():
                yield monomial, (terms := baseline * coefficient)
                for cause, term in enumerate(terms if len(monomial) < MAX_DEGREE else []):
                    steps[tuple(sorted([*monomial, cause]))] -= term
            survival = {monomial: self._sum_earlier(step) for monomial, step in steps.items()}

    def _expand_exponential(self, baseline: Floats) -> Iterator[tuple[Monomial, Floats]]:
        """Yield the coefficients of (S(t-) - S(t)) / r. They are used only for the mean times."""
        before = self._sum_earlier(baseline[0])
        after = before + np.minimum(baseline, MAX_PERIOD_HAZARD)
        term_before, term_after = before, after
        for degree in range(MAX_DEGREE + 1):
            yield (0,) * degree, term_after - term_before
            term_before = term_before * before / -(degree + 2)
            term_after = term_after * after / -(degree + 2)

    def _sum_periods(self, values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, self.start, axis=-1))

    def _sum_earlier(self, values: Floats) -> Floats:
        """Sum `values` over the earlier times in each time's period."""
        sums = np.roll(values, 1)
        sums[self.start] = 0.0  # This omits the large values, which are periods of their own.
        sums = sums.cumsum()
        return sums - sums[self.start].repeat(self._size)


def _find_periods(baseline: Floats, breaks: Ints) -> Ints:
    """Return the periods' starts. In a period of several times, `baseline` has a bounded sum.

    >>> _find_periods(np.array([[0.01, 0.01, 0.5, 0.01, 0.01, 0.01]]), np.array([5]))
    array([0, 2, 3, 5])
    """
    steps = np.minimum(baseline.sum(axis=0) / MAX_PERIOD_HAZARD, 1.5)
    cell = np.floor(np.cumulative_sum(steps, include_initial=True))
    is_start = np.ones(len(cell), dtype=bool)
    is_start[1:-1], is_start[breaks] = cell[:-2] != cell[2:], True
    return np.flatnonzero(is_start[:-1])
