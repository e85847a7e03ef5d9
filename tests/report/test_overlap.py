from dataclasses import replace

import numpy as np
import pytest

from orsf_ref import ObliqueSurvivalForest, datasets, survival_target
from orsf_ref.cli.report.overlap import check_overlap, has_training_event_times, has_training_means

TIMES = {
    "exact": lambda rng, n: rng.exponential(1000, n),
    "days": lambda rng, n: np.ceil(rng.exponential(1000, n)),
    "months": lambda rng, n: np.ceil(rng.exponential(30, n)),
    "visits": lambda rng, n: np.ceil(rng.exponential(30, n)) * 30 + rng.poisson(0.3, n),
}


@pytest.mark.parametrize("resolution", TIMES)
@pytest.mark.parametrize(("n_training", "n"), [(100, 100), (3000, 50), (100, 3000), (9000, 3000)])
def test_event_time_test_on_independent_samples_finds_no_overlap(resolution, n_training, n):
    rng, sample_times = np.random.default_rng(0), TIMES[resolution]
    for _ in range(50):
        assert not has_training_event_times(
            sample_times(rng, n), np.unique(sample_times(rng, n_training)), n_training
        )


@pytest.mark.parametrize("resolution", ["exact", "days"])
def test_event_time_test_on_split_cohort_finds_only_shared_rows(resolution):
    all_times = TIMES[resolution](np.random.default_rng(0), 200)
    training = np.unique(all_times[:140])
    assert has_training_event_times(all_times, training, 140)
    assert has_training_event_times(all_times[:70], training, 140)
    assert not has_training_event_times(all_times[140:], training, 140)


@pytest.mark.parametrize("n_columns", [1, 5, 20, 300])
@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_means_test_on_correlated_columns_finds_only_training_rows(n_columns, correlation):
    rng, ones = np.random.default_rng(0), np.ones(200)
    for _ in range(30):
        shared, independent = rng.normal(size=(2, 200, 1)), rng.normal(size=(2, 200, n_columns))
        training, new = correlation**0.5 * shared + (1 - correlation) ** 0.5 * independent
        centre = training.mean(axis=0)
        assert not has_training_means(new - centre, ones, 200)
        assert has_training_means(training[::-1] - centre, ones, 200)


def fit_gbsg(days_per_unit, **settings):
    """Fit the first 400 of the shuffled rows. Return the forest, and a check of other rows."""
    X, y = datasets.load_gbsg()
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X.iloc[order], survival_target(np.ceil(y["time"] / days_per_unit), y["event"])[order]
    forest = ObliqueSurvivalForest(40, random_state=0, backend="numpy", **settings)
    forest.fit(X[:400], y[:400])

    def check_rows(rows):
        check_overlap(forest, forest.encode_data(X.iloc[rows], y[rows], None).require_outcomes())

    return forest, check_rows


@pytest.mark.parametrize("days_per_unit", [1, 30.4])
def test_check_overlap_in_days_or_months_rejects_only_shared_rows(days_per_unit):
    _, check_rows = fit_gbsg(days_per_unit)
    check_rows(slice(400, None))
    for rows in slice(200), slice(300, None):
        with pytest.raises(ValueError, match="in their own leaves"):
            check_rows(rows)


def test_check_overlap_with_small_samples_per_tree_accepts_no_shared_rows():
    _, check_rows = fit_gbsg(30.4, bootstrap=False, max_samples=0.4)
    for rows in slice(200), slice(300, None):
        with pytest.raises(ValueError, match="pass --held-out"):
            check_rows(rows)


@pytest.mark.parametrize(
    ("days_per_unit", "rows"),
    [(1, slice(400, 420)), (1, slice(400, 401)), (1000, slice(400, None))],
    ids=["few rows", "one row", "three distinct times"],
)
def test_check_overlap_without_power_requires_held_out_flag(days_per_unit, rows):
    with pytest.raises(ValueError, match=r"cannot be tested.*pass --held-out"):
        fit_gbsg(days_per_unit)[1](rows)


def test_check_overlap_with_exported_model_requires_held_out_flag():
    forest, check_rows = fit_gbsg(1)
    forest.fitted_forest_ = replace(forest.fitted_forest_, is_exported=True)
    with pytest.raises(ValueError, match=r"an exported model.*pass --held-out"):
        check_rows(slice(400, None))
