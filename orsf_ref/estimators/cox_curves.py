"""Predict curves from one Cox model, or from one for each competing cause."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils import gen_batches

from orsf_ref.core import Cohort, Ties
from orsf_ref.core.arrays import Floats, Ints, divide_or_zero
from orsf_ref.core.follow_up import FollowUp
from orsf_ref.core.pooling import accumulate_hazards
from orsf_ref.ensemble.pooling import convert_integrals, reject_uncovered_periods, select_integrals
from orsf_ref.ensemble.prediction_spec import PredictionSpec
from orsf_ref.estimators.cox_periods import Periods
from orsf_ref.estimators.ridge_cox import CoxFit, fit_cox

CHUNK_CELLS = 2**16
"""The number of (row, period) pairs that are integrated at once, so that they stay in cache."""
MAX_GROUP_STARTS = 512
"""The number of distinct start times among rows that share `Periods`. Each adds a period."""
BEFORE_ZERO = -np.finfo(np.float64).tiny
"""The start of a curve without a condition, which includes the events at time 0."""


@dataclass(frozen=True, eq=False)
class CoxCurves:
    """The fitted models, in the order of `causes`; one if there are no causes."""

    fits: tuple[CoxFit, ...]
    causes: tuple[Hashable, ...]
    event_times: Floats
    max_time: float
    uncovered_periods: Floats | None
    """With entry times, the (periods, 2) times in which nobody was at risk."""

    @classmethod
    def fit(cls, cohort: Cohort, ties: Ties, penalty: float | None) -> Self:
        """Fit each cause, with the others censored. A `penalty` of None is chosen for each."""
        causes = cohort.outcome.causes
        fits = tuple(fit_cox(cohort, c, ties, penalty) for c in range(1, len(causes) + 1) or [0])
        uncovered_periods = (
            None
            if cohort.entry is None
            else FollowUp(cohort.outcome, cohort.weight).uncovered_periods
        )
        return cls(fits, causes, cohort.event_times, float(cohort.time[-1]), uncovered_periods)

    def evaluate(self, x: Floats, spec: PredictionSpec, start: Floats | None) -> Floats:
        """Return `spec` given survival to each row's `start`, shaped as by `convert_integrals`."""
        if self.uncovered_periods is not None:
            reject_uncovered_periods(
                self.uncovered_periods,
                np.zeros(1) if start is None else start,
                max([0, *spec.times]),
            )
        start = np.full(len(x), BEFORE_ZERO) if start is None else start
        if spec.kind != "cumulative_hazard" and (self.causes or spec.kind == "restricted_mean"):
            return self._integrate(x, spec, start, self.event_times)
        baseline = np.cumulative_sum(self._baseline_hazards, axis=1, include_initial=True)
        at_times, at_start = (
            baseline[:, self.event_times.searchsorted(t, "right")] for t in (spec.times, start)
        )
        change = np.maximum(at_times - at_start.T[:, :, None], 0.0)
        hazard: Floats = (self._compute_ratios(x)[:, :, None] * change).sum(axis=1, keepdims=True)
        return hazard if spec.kind == "cumulative_hazard" else spec.convert_curve(np.exp(-hazard))

    def compute_mortality(self, x: Floats) -> Floats:
        """Return (rows, causes) sums over the event times, as in a forest's `predict`.

        They are of the incidence for competing risks without entry times, and else of the hazard.
        """
        if not self.causes or self.uncovered_periods is not None:
            return self._compute_ratios(x) * self._baseline_hazards.cumsum(axis=1).sum(axis=1)
        ticks = np.arange(len(self.event_times), dtype=np.float64)  # The sum is an area over these.
        spec = PredictionSpec("time_lost", (float(len(ticks)),), cause=1)
        return self._integrate(x, spec, np.full(len(x), BEFORE_ZERO), ticks)[:, :, 0]

    @property
    def _baseline_hazards(self) -> Floats:
        return np.array([fit.baseline_hazard for fit in self.fits])

    def _compute_ratios(self, x: Floats) -> Floats:
        return np.column_stack([fit.compute_hazard_ratios(x) for fit in self.fits])

    def _integrate(self, x: Floats, spec: PredictionSpec, start: Floats, times: Floats) -> Floats:
        """Return `spec` if the baseline hazards are those of the event times `times`."""
        first, stop = times.searchsorted(start, "right"), times.searchsorted(spec.times, "right")
        span = slice(first.min(), stop.max(initial=0))
        times, baseline = times[span], self._baseline_hazards[:, span]
        first, stop = ((index - span.start).clip(0, len(times)) for index in (first, stop))
        total, ratios = baseline.sum(axis=1), self._compute_ratios(x)
        baseline, ratios = divide_or_zero(baseline, total[:, None]), ratios * total
        result = np.empty((len(x), len(self.fits) if spec.cause else 1, spec.width))
        for group, bound in _group_rows(ratios, first):
            breaks = np.append(first[group], stop)
            periods = Periods(baseline * bound, times, breaks, len(group), bool(self.causes))
            integrals = select_integrals(spec, periods.start.searchsorted(stop))
            for chunk in gen_batches(len(group), CHUNK_CELLS // periods.cells_per_row + 1):
                rows, needs_times = group[chunk], integrals.n_moments > 1
                hazard, mean_times = periods.compute_hazards(ratios[rows] / bound, needs_times)
                hazard *= periods.start >= first[rows, None, None]
                values = accumulate_hazards(hazard, mean_times, integrals)
                result[rows] = convert_integrals(values, start[rows], spec)
        return result


def _group_rows(ratios: Floats, first: Ints) -> Iterator[tuple[Ints, float]]:
    """Yield rows with similar `ratios` and few values of `first`, and a bound on their ratios."""
    exponent = np.frexp(ratios.max(axis=1))[1].clip(min=-1)
    for value in np.unique(exponent).tolist():
        rows = np.flatnonzero(exponent == value)
        part = np.unique_inverse(first[rows]).inverse_indices // MAX_GROUP_STARTS
        for index in range(part.max() + 1):
            yield rows[part == index], 2.0**value
