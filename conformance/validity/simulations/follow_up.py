"""Designs that differ in censoring, in how times are recorded, or in the hazard's shape.

Each has 1,000 training rows. Unless stated, the hazard is 0.5 exp(0.7 x0 + 0.5 x1).
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from orsf_ref import survival_target
from orsf_ref.core.arrays import Floats
from validity.study import N_TEST, Study, draw_cohort, draw_predictors, split_cohort

N_ROWS = 1000 + N_TEST


def simulate_proportional_hazards(rng: Generator) -> Study:
    """Simulate a Cox model with independent censoring."""
    X = draw_predictors(rng, N_ROWS)
    return split_cohort(draw_cohort(rng, X, compute_hazard(X)))


def simulate_heavy_censoring(rng: Generator) -> Study:
    """Censoring is independent, and 86% of the censoring times precede the horizon."""
    X = draw_predictors(rng, N_ROWS)
    return split_cohort(draw_cohort(rng, X, compute_hazard(X), rng.exponential(0.5, N_ROWS)))


def simulate_dependent_censoring(rng: Generator) -> Study:
    """Censor high-risk rows sooner: the hazard of censoring is 0.7 exp(0.7 x0)."""
    X = draw_predictors(rng, N_ROWS)
    censoring_time = rng.exponential(size=N_ROWS) / (0.7 * np.exp(0.7 * X["x0"].to_numpy()))
    return split_cohort(draw_cohort(rng, X, compute_hazard(X), censoring_time))


def simulate_staggered_entry(rng: Generator) -> Study:
    """Entry is uniform over 2 years, and follow-up ends at 2.2 years for all."""
    X = draw_predictors(rng, N_ROWS)
    return split_cohort(draw_cohort(rng, X, compute_hazard(X), 2.2 - rng.uniform(0, 2, N_ROWS)))


def simulate_entry_date_predictor(rng: Generator) -> Study:
    """Staggered entry, where the date of entry has no effect but is a predictor."""
    entry_date = rng.uniform(0, 2, N_ROWS)
    X = draw_predictors(rng, N_ROWS).assign(entry_date=entry_date)
    study = split_cohort(draw_cohort(rng, X, compute_hazard(X), 2.2 - entry_date))
    return replace(study, subgroups={"late entry": entry_date[-N_TEST:] > 1.5})


def simulate_heavy_ties(rng: Generator) -> Study:
    """Record events at the next of 4 half-yearly visits, and censoring at the last attended."""
    X = draw_predictors(rng, N_ROWS)
    cohort = draw_cohort(rng, X, compute_hazard(X), rng.integers(1, 5, N_ROWS) / 2)
    y = survival_target(np.ceil(2 * cohort.y["time"]) / 2, cohort.y["event"])
    return split_cohort(replace(cohort, y=y))


def simulate_crossing_hazards(rng: Generator) -> Study:
    """Half the rows have S(t) = exp(-h (t / 2)^0.5), and the others exp(-h (t / 2)^2)."""
    is_treated = rng.random(N_ROWS) < 0.5
    X = draw_predictors(rng, N_ROWS).assign(treated=is_treated.astype(float))
    shape = np.where(is_treated, 0.5, 2.0)
    study = split_cohort(draw_cohort(rng, X, 2 * compute_hazard(X) / 2**shape, shape=shape))
    is_treated = is_treated[-N_TEST:]
    return replace(study, subgroups={"treated": is_treated, "untreated": ~is_treated})


def compute_hazard(X: pd.DataFrame) -> Floats:
    """Return the default hazard of each row."""
    return np.asarray(0.5 * np.exp(0.7 * X["x0"] + 0.5 * X["x1"]))
