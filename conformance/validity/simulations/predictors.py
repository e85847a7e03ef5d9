"""Designs with missing values, outliers, nonlinear effects or many categories."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from orsf_ref import datasets, metrics
from paper.protocol import N_SPLITS, make_split
from paper.public_tasks import build_task
from validity.study import N_TEST, Cohort, Study, draw_cohort, draw_predictors, split_cohort

N_SITES = 300


def simulate_informative_missingness(rng: Generator) -> Study:
    """x0 is missing in the sick 30%, whose risk is 0.89. The others' risk is 0.39."""
    X = draw_predictors(rng, 2000 + N_TEST, 3)
    is_sick = rng.random(len(X)) < 0.3
    X.loc[is_sick, "x0"] = np.nan
    study = split_cohort(draw_cohort(rng, X, np.where(is_sick, 2.2, 0.5)))
    # The value of x0 has no effect, so replacing it leaves a row's true risk unchanged.
    is_missing = is_sick[-N_TEST:]
    has_mean = ~is_missing & (rng.random(N_TEST) < 0.1)
    test = study.test.assign_columns(
        x0=study.test.X["x0"].mask(has_mean, study.train.X["x0"].mean())
    )
    return replace(study, test=test, subgroups={"mean value": has_mean, "missing": is_missing})


def simulate_outlier(rng: Generator) -> Study:
    """Set one training value of the strongest predictor, 20% missing at random, to 1e5."""
    X = draw_predictors(rng, 500 + N_TEST)
    cohort = draw_cohort(rng, X, 0.5 * np.exp(X["x0"] + 0.5 * X["x1"]))
    baseline = split_cohort(cohort.assign_columns(x0=X["x0"].mask(rng.random(len(X)) < 0.2)))
    x0 = baseline.train.X["x0"].copy()
    x0.loc[x0.dropna().index[0]] = 1e5
    return Study(baseline.train.assign_columns(x0=x0), baseline.test, baseline=baseline)


def simulate_skewed_predictor(rng: Generator) -> Study:
    """Record x0, in which the log hazard is linear, as exp(2 x0)."""
    X = draw_predictors(rng, 1000 + N_TEST)
    cohort = draw_cohort(rng, X, 0.5 * np.exp(0.7 * X["x0"] + 0.5 * X["x1"]))
    study = split_cohort(cohort.assign_columns(x0=np.exp(2 * X["x0"])))
    return replace(study, baseline=split_cohort(cohort))


def simulate_u_shape(rng: Generator) -> Study:
    """Simulate the log hazard x0^2 + 0.2 x1."""
    X = draw_predictors(rng, 1000 + N_TEST)
    return split_cohort(draw_cohort(rng, X, 0.2 * np.exp(X["x0"] ** 2 + 0.2 * X["x1"])))


def simulate_u_shape_and_slope(rng: Generator) -> Study:
    """Simulate the log hazard x0^2 + 0.7 x1, whose terms have variances 2 and 0.49."""
    X = draw_predictors(rng, 1000 + N_TEST)
    return split_cohort(draw_cohort(rng, X, 0.2 * np.exp(X["x0"] ** 2 + 0.7 * X["x1"])))


def simulate_importance(rng: Generator) -> Study:
    """Run the paper's importance simulation, with 1,000 rows and correlations up to 0.15."""
    data = datasets.simulate_importance(2000, 0.15, rng)
    study = split_cohort(Cohort.from_observed(data.X, data.y), 1000)
    return replace(study, times=metrics.evaluation_times(study.test.y), roles=data.truth)


def _draw_site_study(rng: Generator, site_deviation: float) -> Study:
    """Draw 1,500 rows from 300 sites, whose log hazard ratios have that standard deviation."""
    X = draw_predictors(rng, 1500 + N_TEST, 9)
    sites = _assign_sites(len(X))
    site_effect = rng.normal(0, site_deviation, N_SITES)[sites.codes]
    log_ratio = 0.6 * X["x0"] + 0.4 * X["x1"] + 0.3 * X["x2"] + site_effect
    cohort = draw_cohort(rng, X, 0.4 * np.exp(log_ratio))
    return replace(split_cohort(cohort.assign_columns(site=sites)), baseline=split_cohort(cohort))


def simulate_null_sites(rng: Generator) -> Study:
    """Simulate 1,500 rows with a category of 300 levels that has no effect."""
    return _draw_site_study(rng, 0.0)


def simulate_site_effect(rng: Generator) -> Study:
    """Simulate 1,500 rows from 300 sites, whose log hazard ratios have standard deviation 0.8."""
    return _draw_site_study(rng, 0.8)


def simulate_rotterdam_sites(rng: Generator) -> Study:
    """Add a random category of 300 levels to a half split of rotterdam (death)."""
    split = make_split(build_task("rotterdam_death"), int(rng.integers(N_SPLITS)) + 1)
    cohorts = (
        Cohort.from_observed(split.X_train, split.y_train),
        Cohort.from_observed(split.X_test, split.y_test),
    )
    train, test = (
        cohort.assign_columns(site=_assign_sites(len(cohort.y))[rng.permutation(len(cohort.y))])
        for cohort in cohorts
    )
    return Study(train, test, times=split.times, baseline=Study(*cohorts, times=split.times))


def _assign_sites(n_rows: int) -> pd.Categorical[str]:
    """Assign the rows to the sites in rotation, so that training has every site."""
    return pd.Categorical([f"site {row % N_SITES}" for row in range(n_rows)])
