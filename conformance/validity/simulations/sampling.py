"""Designs whose training rows are not a simple random sample, or have few events."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from orsf_ref import survival_target
from orsf_ref.core.arrays import Floats
from validity.study import HORIZON, N_TEST, Study, draw_cohort, draw_predictors, split_cohort

N_POPULATION = 20_000
N_NOISE_TEST = 200  # Every prediction has C = 0.5 on noise, so a large test set adds nothing.


def simulate_case_cohort(rng: Generator) -> Study:
    """Sample all cases and 4% of the rest: 20,000 rows, hazard exp(0.7 x0) / 40, follow-up 1."""
    X = draw_predictors(rng, N_POPULATION + N_TEST)
    study = split_cohort(draw_cohort(rng, X, np.exp(0.7 * X["x0"]) / 40, HORIZON))
    return _draw_weighted_sample(rng, study, np.where(study.train.y["event"], 1, 0.04))


def simulate_survey(rng: Generator) -> Study:
    """Oversample 15-fold a stratum of 10% that has 6 times the hazard and is not a predictor."""
    X = draw_predictors(rng, N_POPULATION + N_TEST)
    in_stratum = rng.random(len(X)) < 0.1
    hazard = np.exp(0.7 * X["x0"]) * np.where(in_stratum, 0.3, 0.05)
    study = split_cohort(draw_cohort(rng, X, hazard))
    return _draw_weighted_sample(rng, study, np.where(in_stratum[:N_POPULATION], 0.45, 0.03))


def simulate_inverse_probability(rng: Generator) -> Study:
    """Include rows in the sample with log odds -3.2 + 0.5 x1 + 2.5 event."""
    X = draw_predictors(rng, N_POPULATION + N_TEST)
    study = split_cohort(draw_cohort(rng, X, np.exp(0.7 * X["x0"]) / 20, HORIZON))
    log_odds = -3.2 + 0.5 * study.train.X["x1"].to_numpy() + 2.5 * study.train.y["event"]
    return _draw_weighted_sample(rng, study, expit(log_odds))


def simulate_repeated_rows(rng: Generator) -> Study:
    """Simulate 300 patients with 4 rows each, which share an outcome. The predictors are noise."""
    n_patients = 300
    X = draw_predictors(rng, n_patients + N_NOISE_TEST, 10)
    study = split_cohort(draw_cohort(rng, X, 0.5), N_NOISE_TEST)
    groups = np.repeat(np.arange(n_patients), 4)
    train = study.train.select_rows(groups)
    train = replace(train, X=train.X + rng.normal(0, 0.1, train.X.shape))
    return replace(study, train=train, fit_arguments={"groups": groups})


def simulate_few_events(rng: Generator) -> Study:
    """Simulate 100 rows whose follow-up ends at the fifth event. The predictors are noise."""
    n_rows, n_events = 100, 5
    study = split_cohort(
        draw_cohort(rng, draw_predictors(rng, n_rows + N_NOISE_TEST), 0.05, 10 * HORIZON),
        N_NOISE_TEST,
    )
    event_time = study.train.event_time
    end_time = np.sort(event_time)[n_events - 1]
    y = survival_target(np.minimum(event_time, end_time), event_time <= end_time)
    return replace(study, train=replace(study.train, y=y))


def simulate_no_splits(rng: Generator) -> Study:
    """Simulate 28 rows of noise with `min_samples_leaf=15`, so that no tree splits."""
    X = draw_predictors(rng, 28 + N_NOISE_TEST, 2)
    study = split_cohort(draw_cohort(rng, X, 0.5), N_NOISE_TEST)
    return replace(study, parameters={"min_samples_leaf": 15})


def _draw_weighted_sample(rng: Generator, study: Study, probability: Floats) -> Study:
    """Include each training row with its `probability`, and weight it by the inverse."""
    is_included = rng.random(len(probability)) < probability
    train = study.train.select_rows(is_included)
    return Study(train, study.test, {"sample_weight": 1 / probability[is_included]})
