"""Fitting: edge cases, parameters, weights and seeds."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

from orsf_ref import ObliqueSurvivalForest, survival_target
from orsf_ref.datasets import load_pbc, load_veteran
from tests.cohorts import simulate

x, y = simulate()
time, event = y["time"], y["event"]


@pytest.fixture(params=["numpy", "numba"])
def make_forest(request):
    return partial(ObliqueSurvivalForest, n_estimators=20, backend=request.param, random_state=0)


EDGE_CASES = {
    "a time of 0": (x, survival_target(np.where(time < 0.1, 0, time), event)),
    "no censoring": (x, survival_target(time, np.ones_like(event))),
    "constant and empty columns": (np.c_[x, np.ones(150), np.full(150, np.nan)], y),
    "duplicate columns": (np.c_[x, x, x], y),
    "one predictor": (x[:, :1], y),
    "only categories": (np.where(x > 0, "high", "low"), y),
    "more columns than rows": (np.c_[np.tile(x[:, :1], 100), simulate(150, 200, 1)[0]], y),
    "heavy ties": simulate(n_times=3),
}


@pytest.mark.parametrize("name", EDGE_CASES)
def test_fit_on_edge_cases_recovers_risk(make_forest, name):
    X, y = EDGE_CASES[name]
    forest = make_forest().fit(X, y)
    survival = forest.predict_survival(X, np.linspace(0, forest.max_time_, 9))
    assert ((survival >= 0) & (survival <= 1)).all()
    assert (np.diff(survival) <= 0).all()
    assert np.corrcoef(forest.predict(X), x[:, 0])[0, 1] > 0.5


def test_fit_with_rescaled_columns_gives_same_leaves(make_forest):
    scaled = x * [1e-9, 1e12, 1, 1e-200]
    np.testing.assert_array_equal(
        make_forest().fit(scaled, y).apply(scaled), make_forest().fit(x, y).apply(x)
    )


def test_fit_on_sample_without_events_gives_leaf_without_steps(make_forest):
    y = survival_target([1, 2, 3, 4], [1, 0, 0, 0])
    forest = make_forest(n_estimators=2000).fit(x[:4], y)
    # The first row is Binomial(4, 1/4) of the four at risk, so its hazard has the mean 1/4.
    assert forest.predict_risk(x[:1], 4).item() == pytest.approx(0.25, abs=0.02)
    assert any((np.diff(block.arrays.first_step) == 0).any() for block in forest.forest_.blocks)


@pytest.mark.parametrize("options", [{"min_samples_leaf": 10**6}, {"min_split_statistic": 1e9}])
def test_fit_without_splits_predicts_cohort_curves(make_forest, options):
    y = survival_target([1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1])
    forest = make_forest(bootstrap=False, **options).fit(x[:6], y)
    times, row = [9, 0, 1, 5.9, 6, 1], x[:1]
    survival, hazard = [0, 1, 5 / 6, 5 / 6, 5 / 12, 5 / 6], [5 / 3, 0, 1 / 6, 1 / 6, 2 / 3, 1 / 6]
    assert forest.predict_survival(row, times)[0] == pytest.approx(survival)
    assert forest.predict_cumulative_hazard(row, times)[0] == pytest.approx(hazard)
    assert forest.predict(row) == pytest.approx(1 / 6 + 2 / 3 + 5 / 3)
    assert forest.predict_restricted_mean(row, 8) == pytest.approx(1 + 5 * 5 / 6 + 2 * 5 / 12)


@pytest.mark.parametrize("other_columns", ["none", "binary", "continuous"])
def test_fit_on_group_without_events_predicts_low_risk(make_forest, other_columns):
    rng = np.random.default_rng(0)
    exposed, noise = np.arange(600) % 2, rng.normal(size=(600, 3))
    X = np.c_[
        exposed, {"none": noise[:, :0], "binary": noise > 0, "continuous": noise}[other_columns]
    ]
    event_time = np.where(exposed, rng.exponential(size=600), np.inf)
    y = survival_target(np.minimum(event_time, 1), event_time < 1)
    risk = make_forest(n_estimators=50).fit(X, y).predict_risk(X, 1)
    assert risk[exposed == 0].mean() < 0.05
    assert risk[exposed == 1].mean() == pytest.approx(1 - np.exp(-1), abs=0.07)


def test_fit_on_weighted_case_cohort_sample_predicts_cohort_risk(make_forest):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 3))
    event_time = rng.exponential(100, size=len(x)) / np.exp(x[:, 0])
    y = survival_target(np.minimum(event_time, 1), event_time < 1)
    is_included = y["event"] | (rng.random(len(x)) < 0.02)
    forest = make_forest(min_split_statistic=3.841).fit(
        x[is_included], y[is_included], sample_weight=np.where(y["event"], 1, 50)[is_included]
    )
    assert forest.forest_.blocks[0].n_leaves.min() > 20
    assert forest.score(x, y) > 0.65
    assert np.median(forest.predict_risk(x, 1)) < 0.03  # 0.01 in truth; 0.4 without the weights.


def test_fit_ignores_zero_weight_rows_and_weight_scale(make_forest):
    weight = np.arange(150) % 3 * 1.0
    is_included = weight > 0
    with_zeros = make_forest().fit(x, y, sample_weight=weight)
    without_zeros = make_forest().fit(
        x[is_included], y[is_included], sample_weight=weight[is_included] * 1024
    )
    np.testing.assert_array_equal(with_zeros.predict(x), without_zeros.predict(x))
    assert with_zeros.max_time_ == time[is_included].max()


def test_tree_depends_only_on_seed_and_index(make_forest):
    leaves = make_forest(n_estimators=100).fit(x, y).apply(x)
    np.testing.assert_array_equal(make_forest(n_estimators=3).fit(x, y).apply(x), leaves[:, :3])
    assert (make_forest(random_state=1).fit(x, y).apply(x) != leaves[:, :20]).any(axis=0).all()


def test_fit_with_generator_or_none_records_new_seed():
    for state in None, np.random.default_rng(0), np.random.RandomState(0):
        forest = ObliqueSurvivalForest(2, random_state=state)
        first, second = forest.fit(x, y).predict(x), forest.fit(x, y).predict(x)
        refitted = ObliqueSurvivalForest(2, random_state=forest.forest_.blocks[0].seed).fit(x, y)
        assert (first != second).any()
        np.testing.assert_array_equal(refitted.predict(x), second)


def test_apply_to_value_at_threshold_goes_left(make_forest):
    X = np.repeat([0.1, 0.7], 10)[:, None]
    y = survival_target(np.arange(20), np.ones(20))
    assert (
        make_forest(bootstrap=False).fit(X, y).apply([[0.4], [0.1], [0.7]]).T.tolist()
        == [[0, 1, 0]] * 20
    )


def test_predict_on_frame_matches_columns_by_name_and_categories_by_label():
    X, y = load_veteran()
    X = X.astype(dict.fromkeys(X.select_dtypes("category"), str))
    forest = ObliqueSurvivalForest(20, random_state=0).fit(X, y)
    expected = forest.predict(X)
    np.testing.assert_array_equal(
        forest.predict(X[X.columns[::-1]].assign(id=1)[::-1]), expected[::-1]
    )
    np.testing.assert_array_equal(forest.predict(pl.from_pandas(X)), expected)
    np.testing.assert_array_equal(forest.fit(pl.from_pandas(X), y).predict(X), expected)
    assert list(forest.feature_names_in_) == list(X.columns)
    with pytest.raises(ValueError, match=r"missing.*'age'"):
        forest.predict(X.drop(columns="age"))


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 0},
        {"n_estimators": 2.5},
        {"n_estimators": 10**9},
        {"solver": "quick"},
        {"backend": "gpu"},
        {"max_features": "all"},
        {"max_features": 1.5},
        {"max_samples": 151},
        {"min_samples_leaf": 0},
        {"min_samples_leaf": True},
        {"min_events_leaf": -1},
        {"n_cuts": 0},
        {"n_attempts": "3"},
        {"split_rule": "gini"},
        {"min_split_statistic": np.nan},
        {"split_rule": "concordance", "min_split_statistic": 3.841},
        {"bootstrap": "no"},
        {"extrapolate": "no"},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
    ids=str,
)
def test_fit_with_invalid_parameter_names_it(parameters):
    with pytest.raises(ValueError, match=list(parameters)[-1]):
        ObliqueSurvivalForest(**parameters).fit(x, y)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, {"max_features": 4, "max_samples": 100, "min_split_statistic": 3.841}),
        ({"max_features": 0.3, "max_samples": 0.07}, {"max_features": 3, "max_samples": 7}),
        (
            {"max_features": 99, "min_samples_leaf": 0.101},
            {"max_features": 10, "min_samples_leaf": 11},
        ),
        ({"split_rule": "concordance"}, {"min_split_statistic": 0.5}),
    ],
)
def test_fit_resolves_parameters_to_settings(parameters, expected):
    forest = ObliqueSurvivalForest(1, **parameters).fit(*simulate(100, 10))
    assert vars(forest.forest_.blocks[0].settings).items() >= expected.items()


def test_fit_on_invalid_data_keeps_previous_forest():
    forest = ObliqueSurvivalForest(5)
    with pytest.raises(NotFittedError):
        forest.predict(x)
    before = forest.fit(x, y).predict(x)
    with pytest.raises(ValueError, match="no event"):
        forest.fit(x[:, :2], survival_target(time, np.zeros(150)))
    with pytest.raises(ValueError, match=r"149.*150|150.*149"):
        forest.fit(x[1:], y)
    np.testing.assert_array_equal(forest.predict(x), before)


def test_pickled_forest_contains_no_training_predictor():
    forest = ObliqueSurvivalForest(20, oob_score=True, random_state=0).fit(x, y)
    stored = pickle.dumps(forest)
    for values in x, forest.encoding_.transform(x):
        assert not any(value.tobytes() in stored for value in values.ravel())
    np.testing.assert_array_equal(pickle.loads(stored).predict(x), forest.predict(x))


def test_fit_shows_progress_only_when_verbose(capsys):
    ObliqueSurvivalForest(7, backend="numpy").fit(x, y)
    assert capsys.readouterr() == ("", "")
    ObliqueSurvivalForest(7, verbose=1).fit(x, y)
    assert "7/7" in capsys.readouterr().err


def test_summary_describes_data_and_forest():
    X, y = load_pbc()
    summary = ObliqueSurvivalForest(30, oob_score=True, random_state=0).fit(X, y).summary()
    entries = pd.Series(summary.splitlines()[1:]).str.strip().str.split("  +", regex=True).tolist()
    assert dict(entries).items() >= {"Rows": "418", "Events": "161", "Trees": "30"}.items()
    assert 0.8 < float(dict(entries)["Out-of-bag C"]) < 0.86  # Published values are about 0.83.
