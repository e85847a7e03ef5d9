"""Draw synthetic outcomes from a forest's curves, smoothed between a few knots."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats, Ints, divide_or_zero
from orsf_ref.predictions import Predictions
from orsf_ref.publishing.knots import Period

STEPS_PER_INTERVAL = 10
STEPS_WITH_ENTRY = 40
"""Curves with entry times are read over short windows, so their steps between knots are finer."""
EXPANSION = 1.15
"""A forest shrinks risks towards their mean, so a student of a forest would shrink them twice.
This empirical factor compensates for the second time."""
MIN_SURVIVAL = 1e-12
MIN_INITIAL_FRACTION = 0.05
"""At least this fraction of the synthetic rows enters in the first interval of a period."""


def predict_incidence(predictions: Predictions, period: Period, first_knot: int = 0) -> Floats:
    """Return the incidences from `first_knot` to each later knot, as (rows, causes, knots).

    Without competing risks there is one cause.
    """
    times, forest = period.knots[first_knot:].clip(*period.bounds), predictions.forest
    start = times[0] if forest.follow_up else None
    if forest.causes:
        return predictions.predict_cumulative_incidence(times[1:], given_survival_to=start)
    return predictions.predict_risk(times[1:], given_survival_to=start)[:, None]


def draw_outcomes(exact: Predictions, period: Period, rng: np.random.Generator) -> Outcome:
    """Draw an outcome for each row of `exact`. Each incidence is linear between the knots."""
    incidence = np.maximum.accumulate(_expand(predict_incidence(exact, period)).clip(0, 1), axis=2)
    increments = np.diff(incidence, prepend=0)
    time, cause = _invert(
        period.knots, increments, rng.random(len(exact.x)), STEPS_PER_INTERVAL, rng
    )
    return _create_outcome(time, cause, exact.forest.causes, rng)


def find_intervals(periods: list[Period], entry: Floats) -> Ints:
    """Return the interval between knots in or before which each `entry` is, over all periods."""
    ends = np.concatenate([period.knots[1:] for period in periods])
    return ends[:-1].searchsorted(entry, "right")


def draw_outcomes_with_entry(
    exact: Predictions, periods: list[Period], interval: Ints, rng: np.random.Generator
) -> Outcome:
    """Draw an entry in each row's `interval`, and follow the row to the end of that period.

    Each hazard is constant between the knots, so a curve does not depend on the time of entry.
    """
    starts = [(period, k) for period in periods for k in range(len(period.knots) - 1)]
    initial = rng.choice([index for index, (_, k) in enumerate(starts) if k == 0], len(interval))
    interval = np.where(rng.random(len(interval)) < MIN_INITIAL_FRACTION, initial, interval)
    entry, time, cause = *np.empty((2, len(interval))), np.empty(len(interval), np.int64)
    for index in np.unique(interval).tolist():
        (period, k), rows = starts[index], np.flatnonzero(interval == index)
        incidence = predict_incidence(replace(exact, x=exact.x[:][rows]), period, k)
        hazard, knots = _expand(_convert_to_hazards(incidence)).clip(min=0), period.knots[k:]
        # Half of the rows enter at the knot, and the others at a uniformly drawn step after it.
        step = rng.integers(-STEPS_WITH_ENTRY, STEPS_WITH_ENTRY, len(rows)).clip(min=0)
        fraction = step / STEPS_WITH_ENTRY
        entry[rows] = knots[0] + fraction * (knots[1] - knots[0])
        threshold = fraction * hazard[:, :, 0].sum(axis=1) + rng.exponential(size=len(rows))
        time[rows], cause[rows] = _invert(knots, hazard, threshold, STEPS_WITH_ENTRY, rng)
    return replace(_create_outcome(time, cause, exact.forest.causes, rng), entry=entry)


def _expand(values: Floats) -> Floats:
    """Multiply the deviations of the rows of `values` from their mean by `EXPANSION`."""
    mean: Floats = values.mean(axis=0)
    return mean + EXPANSION * (values - mean)


def _convert_to_hazards(incidence: Floats) -> Floats:
    """Return each cause's cumulative hazard within each interval between the knots."""
    increments = np.diff(incidence, prepend=0)
    survival = np.maximum(1 - incidence.sum(axis=1, keepdims=True), MIN_SURVIVAL)
    cause_fraction = divide_or_zero(increments, increments.sum(axis=1, keepdims=True))
    return cause_fraction * np.diff(-np.log(survival), prepend=0)


def _invert(
    knots: Floats, increments: Floats, threshold: Floats, n_steps: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Return when each row's piecewise linear curve reaches `threshold`, and a cause from 1.

    `increments` is (rows, causes, intervals), and the curve is their cumulative sum. A time is the
    midpoint of one of `n_steps` steps between two knots. A row whose curve stays below `threshold`
    has the last knot and the cause 0.
    """
    curve = np.cumulative_sum(increments.sum(axis=1), axis=1, include_initial=True)
    rows = np.flatnonzero(threshold < curve[:, -1])
    interval = np.count_nonzero(curve[rows, 1:] <= threshold[rows, None], axis=1)
    lower, upper = curve[rows, interval], curve[rows, interval + 1]
    step = np.floor(n_steps * (threshold[rows] - lower) / (upper - lower)).clip(max=n_steps - 1)
    time, cause = np.full(len(curve), knots[-1]), np.zeros(len(curve), np.int64)
    time[rows] = np.interp(interval + (step + 0.5) / n_steps, np.arange(len(knots)), knots)
    totals = increments[rows, :, interval].cumsum(axis=1)
    cause[rows] = 1 + (totals[:, :-1] <= rng.random((len(rows), 1)) * totals[:, -1:]).sum(axis=1)
    return time, cause


def _create_outcome(
    time: Floats, cause: Ints, causes: tuple[Hashable, ...], rng: np.random.Generator
) -> Outcome:
    """Give each cause that was not drawn to one row, so that `causes_` stays the same."""
    if not causes:
        return Outcome(time, cause > 0)
    absent = np.setdiff1d(np.arange(1, len(causes) + 1), cause)
    rows = np.flatnonzero(cause == np.bincount(cause).argmax())
    cause[rng.choice(rows, len(absent), replace=False)] = absent
    return Outcome(time, cause > 0, cause=cause, causes=causes)
