"""Correct out-of-bag predictions for the baseline risk of the trees' samples (clause 7.3).

A sample that omits an event has a lower baseline risk. So a row with an event gets a lower
out-of-bag prediction than a row without, and C and the AUC fall below 0.5 on noise. The correction
multiplies a risk by the mean baseline of all trees, divided by that of the row's out-of-bag trees.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from orsf_ref.core import Forest, Outcome
from orsf_ref.core.arrays import Floats, Ints, divide_or_zero
from orsf_ref.core.trees import Curve
from orsf_ref.ensemble.curve_steps import CurveSteps
from orsf_ref.ensemble.exact_sums import round_for_exact_sums
from orsf_ref.ensemble.prediction_spec import PredictionSpec

MAX_EVENT_TIMES = 256
"""Curves are corrected up to this many distinct event times. The bias is inversely proportional to
the number of events so far, and keeping a corrected curve monotone requires every event time."""

MIN_ROWS_PER_TIME = 8
"""With more rows per event time, summing the rows between event times first is faster."""


class Baselines:
    """The estimates at each tree's root, from its whole sample: for all events, and each cause.

    With entry times only mortality has a baseline, which is the ratio of observed to expected
    events.
    """

    def __init__(self, forest: Forest, outcome: Outcome, weight: Floats) -> None:
        """Prepare for samples of the rows of `outcome`, which are in time order."""
        self._forest, self._weight = forest, weight / weight.max()
        self._first_row = np.searchsorted(outcome.time, forest.event_times)
        self._event_rows = np.flatnonzero(outcome.event)
        self._first_event = np.searchsorted(self._event_rows, self._first_row)
        causes = [outcome.select_cause(index + 1) for index in range(len(forest.causes))]
        self._is_cause = [each.event[self._event_rows] for each in [outcome, *causes]]
        ticks = forest.ticks(outcome.time[self._event_rows])
        self._ticks = [np.unique(ticks[mask])[: MAX_EVENT_TIMES + 1] for mask in self._is_cause]
        self._mortality: list[list[Floats]] = [[] for _ in self._is_cause]
        self._increments: list[list[Floats]] = [[] for _ in self._is_cause]
        """The steps of the cumulative hazard, and then those of each cause's incidence."""
        self._leaf_steps: dict[tuple[int, Curve], CurveSteps] = {}

    def add_samples(self, counts: Ints) -> None:
        """Record the baselines of the next trees, given their (trees, rows) in-bag counts."""
        weight = counts * self._weight
        events = weight.take(self._event_rows, axis=1)
        if follow_up := self._forest.follow_up:
            expected = np.vecdot(weight, follow_up.expected_events)
            for mortality, is_cause in zip(self._mortality, self._is_cause, strict=True):
                mortality.append(divide_or_zero(np.vecdot(events, is_cause), expected)[:, None])
            return
        at_risk = self._sum_at_risk(weight)
        steps = [divide_or_zero(self._sum_tied_events(events), at_risk)]
        if self._forest.causes:
            survival = np.cumulative_prod(1 - steps[0], axis=1, include_initial=True)[:, :-1]
            mass = divide_or_zero(survival, at_risk)
            steps += [mass * self._sum_tied_events(events * mask) for mask in self._is_cause[1:]]
        n_later_times = np.arange(at_risk.shape[1], 0.0, -1.0)
        for cause, step in enumerate(steps):
            self._mortality[cause].append((step * n_later_times).sum(axis=1, keepdims=True))
            self._increments[cause].append(step[:, self._ticks[cause][:MAX_EVENT_TIMES]])

    def select_corrected(self, spec: PredictionSpec) -> tuple[Ints, PredictionSpec]:
        """Return the columns of `spec` that are corrected, and the spec of those columns alone."""
        if spec.kind == "mortality":
            return np.arange(1), spec
        event_times = self._forest.event_times[self._ticks[spec.cause]]
        is_early = event_times.searchsorted(spec.times, "right") <= MAX_EVENT_TIMES
        columns = np.flatnonzero(is_early & (len(event_times) > 0) & (not self._forest.follow_up))
        return columns, replace(spec, times=tuple(spec.times[j] for j in columns))

    def create_curve_spec(self, spec: PredictionSpec) -> PredictionSpec:
        """Return the curve that `spec` is read from, at the event times up to its last time."""
        times = self.get_event_times(spec.cause)
        times = times[: max(int(times.searchsorted(max(spec.times), "right")), 1)]
        kind = "survival" if _is_survival(spec) else spec.kind
        return replace(spec, kind=kind, times=tuple(times))

    def compute_values(self, spec: PredictionSpec) -> Floats:
        """Return each tree's baseline, less its value without events, as (trees, width).

        The values are rounded for exact sums.
        """
        if spec.kind == "mortality":
            values = np.concatenate(self._mortality[spec.cause])
        else:
            steps = np.concatenate(self._increments[spec.cause])
            curves = steps.cumsum(axis=1)
            if _is_survival(spec):
                curves = 1 - curves if spec.cause else (1 - steps).cumprod(axis=1)
            values = read_curves_at_times(curves, self.get_event_times(spec.cause), spec)
            values -= _get_origin(spec)
        return round_for_exact_sums(values, np.abs(values).max(axis=0) * len(values))

    def get_leaf_steps(self, spec: PredictionSpec) -> CurveSteps:
        """Return the leaves' steps at all corrected times, for a result of `create_curve_spec`."""
        cause, curve = key = spec.cause, cast(Curve, spec.kind)
        if key not in self._leaf_steps:
            forest, ticks = self._forest.select_cause(cause), self._ticks[cause][:MAX_EVENT_TIMES]
            self._leaf_steps[key] = CurveSteps.tabulate(forest, curve, ticks)
        return self._leaf_steps[key]

    def get_event_times(self, cause: int) -> Floats:
        """Return the event times of `cause` at which its curves are corrected."""
        return self._forest.event_times[self._ticks[cause][:MAX_EVENT_TIMES]]

    def _sum_at_risk(self, weight: Floats) -> Floats:
        if 0 < len(self._first_row) * MIN_ROWS_PER_TIME < weight.shape[1]:
            weight = np.add.reduceat(weight, self._first_row, axis=1)
            return weight[:, ::-1].cumsum(axis=1)[:, ::-1]
        return weight[:, ::-1].cumsum(axis=1)[:, ::-1].take(self._first_row, axis=1)

    def _sum_tied_events(self, events: Floats) -> Floats:
        has_ties = len(self._first_event) < len(self._event_rows)
        return np.add.reduceat(events, self._first_event, axis=1) if has_ties else events


def rescale_to_baseline(
    values: Floats, spec: PredictionSpec, row_baseline: Floats, tree_baselines: Floats
) -> Floats:
    """Return `values` rescaled from the baseline of each row's trees to the mean of all trees'.

    The baselines are from `Baselines.compute_values`. If a row's trees have no event, it gets the
    mean baseline.

    >>> risk, spec = np.array([[0.3], [0.0]]), PredictionSpec("risk", (1.0,))
    >>> rescale_to_baseline(risk, spec, np.array([[0.1], [0.0]]), np.array([[0.1], [0.3]]))
    array([[0.6],
           [0.2]])
    """
    origin = _get_origin(spec)
    result = values - origin
    with np.errstate(divide="ignore", invalid="ignore"):
        result /= row_baseline
    np.copyto(result, 1.0, where=row_baseline == 0)
    result *= tree_baselines.sum(axis=0) / len(tree_baselines)
    result += origin
    return result


def join_curves(values: Floats, corrected: Floats, columns: Ints, spec: PredictionSpec) -> Floats:
    """Write `corrected` into `columns` of `values`, and keep the later columns monotone."""
    is_falling = spec.kind == "survival"
    bound = corrected.min(axis=1) if is_falling else corrected.max(axis=1)
    (np.minimum if is_falling else np.maximum)(values, bound[:, None], out=values)
    values[:, columns] = corrected
    return values


def read_curves_at_times(curves: Floats, event_times: Floats, spec: PredictionSpec) -> Floats:
    """Return `spec` from (rows, event times) `curves`, after making them monotone and in range."""
    times = np.array(spec.times)
    index = event_times.searchsorted(times, "right")
    if not _is_survival(spec):
        return _accumulate(np.maximum, curves, 0.0, index)
    if spec.stored_curve:
        return spec.convert_curve(_accumulate(np.minimum, curves, 1.0, index).clip(min=0.0))
    survival = np.minimum.accumulate(np.insert(curves, 0, 1.0, axis=1), axis=1).clip(min=0.0)
    start = np.insert(event_times, 0, 0.0)
    risk = 1 - survival
    time_lost = np.insert(np.cumsum(risk[:, :-1] * np.diff(start), axis=1), 0, 0.0, axis=1)
    area: Floats = times - time_lost[:, index] - risk[:, index] * (times - start[index])
    return spec.convert_area(area.clip(min=0.0))


def _accumulate(extreme: np.ufunc, curves: Floats, initial: float, index: Ints) -> Floats:
    """Return the `extreme` of `initial` and each row's first `index` values, as (rows, indices)."""
    bounds = np.union1d(index, 0)
    parts = np.full((len(curves), len(bounds)), initial)
    extreme.reduceat(curves[:, : bounds[-1]], bounds[:-1], axis=1, out=parts[:, 1:])
    return np.asarray(extreme.accumulate(parts, axis=1)[:, bounds.searchsorted(index)])


def _is_survival(spec: PredictionSpec) -> bool:
    return spec.kind != "cumulative_hazard"


def _get_origin(spec: PredictionSpec) -> Floats | float:
    """Return the value of `spec` if there are no events."""
    return (
        np.array(spec.times) if spec.kind == "restricted_mean" else float(spec.kind == "survival")
    )
