"""Designs with competing risks, delayed entry or a time-varying predictor.

Each has 1,000 training subjects. Unless stated, the hazard is proportional to exp(0.7 x0 + 0.5 x1).
With entry times, the test subjects enter at a landmark, and their risk is conditional on that.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from orsf_ref import build_intervals, competing_risks_target, survival_target
from orsf_ref.core.arrays import Floats
from validity.simulations.follow_up import N_ROWS, compute_hazard
from validity.study import HORIZON, N_TEST, Cohort, Study, draw_predictors, split_cohort

N_TRAIN = N_ROWS - N_TEST
N_LANDMARK_TEST = 500
"""The test rows with entry times, for which each prediction pools the training rows."""


def simulate_opposite_effects(rng: Generator) -> Study:
    """Two causes compete, with the hazards 0.3 exp(x0) and 0.3 exp(-x0)."""
    X = draw_predictors(rng, N_ROWS)
    x0 = X["x0"].to_numpy()
    study = _draw_competing_risks(rng, X, 0.3 * np.exp(x0), 0.3 * np.exp(-x0))
    return replace(study, subgroups={"x0 > 0": x0[N_TRAIN:] > 0, "x0 < 0": x0[N_TRAIN:] < 0})


def simulate_rare_cause(rng: Generator) -> Study:
    """Cause 1 has the hazard 0.03 exp(0.7 x2), and competes with one that is far more common."""
    X = draw_predictors(rng, N_ROWS)
    return _draw_competing_risks(rng, X, 0.03 * np.exp(0.7 * X["x2"].to_numpy()), compute_hazard(X))


def simulate_age_scale(rng: Generator) -> Study:
    """Follow people from ages 50 to 80 for up to 15 years, and predict from age 65 to 75.

    The hazard is 0.02 at age 65 for x = 0, and grows by the factor e in 10 years.
    """
    X = draw_predictors(rng, N_ROWS)
    scale = 0.4 * compute_hazard(X)
    return _draw_delayed_entry(
        rng,
        X,
        entry=rng.uniform(50, 80, N_TRAIN),
        duration=rng.uniform(0, 15, N_ROWS),
        cumulative_hazard=lambda age: scale * np.exp((age - 65) / 10),
        invert_hazard=lambda value: 65 + 10 * np.log(value / scale),
        window=(65, 75),
    )


def simulate_short_windows(rng: Generator) -> Study:
    """Entry is uniform on (0, 10), follow-up lasts 2, and the hazard is 0.1. Predict 2 to 8."""
    return _draw_delayed_entry(
        rng,
        draw_predictors(rng, N_ROWS),
        entry=rng.uniform(0, 10, N_TRAIN),
        duration=2.0,
        cumulative_hazard=lambda time: 0.1 * time,
        invert_hazard=lambda value: value / 0.1,
        window=(2, 8),
    )


def simulate_null_treatment(rng: Generator) -> Study:
    """Start a treatment without effect at a random time, and predict from 0.5 to 1.5."""
    X = draw_predictors(rng, N_ROWS)
    hazard = compute_hazard(X)
    study = _draw_delayed_entry(
        rng,
        X,
        entry=np.zeros(N_TRAIN),
        duration=rng.uniform(0, 4, N_ROWS),
        cumulative_hazard=lambda time: hazard * time,
        invert_hazard=lambda value: value / hazard,
        window=(0.5, 1.5),
    )
    start, y = rng.exponential(size=N_ROWS), study.train.y
    subjects = study.train.X.assign(id=np.arange(N_TRAIN), time=y["time"], event=y["event"])
    visits = pd.concat(
        [subjects.assign(visit=0.0, treated=0), subjects.assign(visit=start[:N_TRAIN], treated=1)]
    )
    X, y, groups = build_intervals(
        visits, subject="id", visit_time="visit", time="time", event="event"
    )
    is_treated = start[N_TRAIN:][:N_LANDMARK_TEST] <= 0.5
    return replace(
        study,
        train=Cohort.from_observed(X, y),
        test=study.test.assign_columns(treated=is_treated.astype(int)),
        fit_arguments={"groups": groups},
        subgroups={"treated": is_treated, "untreated": ~is_treated},
    )


def _draw_competing_risks(rng: Generator, X: pd.DataFrame, first: Floats, second: Floats) -> Study:
    """Draw two causes with constant hazards, and censoring that is uniform on (0, 4)."""
    total = first + second
    time, censoring_time = rng.exponential(1 / total), rng.uniform(0, 4, N_ROWS)
    is_first = rng.random(N_ROWS) < first / total
    cause = (time <= censoring_time) * (2 - is_first)
    y = competing_risks_target(np.minimum(time, censoring_time), cause)
    risk = -np.expm1(-total * HORIZON) / total * np.array([first, second])
    study = split_cohort(Cohort(X, y, risk[0], np.where(is_first, time, np.inf)))
    return replace(study, cause=1, competing_risks={2: risk[1, N_TRAIN:]})


def _draw_delayed_entry(
    rng: Generator,
    X: pd.DataFrame,
    *,
    entry: Floats,
    duration: Floats | float,
    cumulative_hazard: Callable[[Floats], Floats],
    invert_hazard: Callable[[Floats], Floats],
    window: tuple[float, float],
) -> Study:
    """Draw event times given survival to `entry`. `window` is the landmark and the horizon."""
    landmark, horizon = window
    entry = np.append(entry, np.full(N_TEST, landmark))
    time = invert_hazard(cumulative_hazard(entry) + rng.exponential(size=N_ROWS))
    y = survival_target(np.minimum(time, entry + duration), time <= entry + duration, entry)
    risk = -np.expm1(cumulative_hazard(entry) - cumulative_hazard(np.maximum(entry, horizon)))
    study = split_cohort(Cohort(X, y, risk, time))
    test = study.test.select_rows(slice(N_LANDMARK_TEST))
    return replace(study, test=test, times=np.array([float(horizon)]), landmark=landmark)
