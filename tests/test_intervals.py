"""Confidence intervals for predictions, from trees on matched halves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from orsf_ref import (
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    audit,
    effects,
    load,
    survival_target,
)
from orsf_ref.core import NumpyBackend
from orsf_ref.inputs import create_target
from tests.outcome_kinds import simulate_rows

X, OUTCOME = simulate_rows("competing", 101)
Y = survival_target(OUTCOME.time, OUTCOME.event)


def create_forest(n_estimators=20, estimator=ObliqueSurvivalForest, **options):
    options = {"backend": "numpy", "random_state": 0, **options}
    return estimator(n_estimators, confidence_intervals=True, **options)


@pytest.mark.parametrize("backend", ["numpy", "numba", "reference"])
@pytest.mark.parametrize("groups", [None, np.arange(101) // 2], ids=["rows", "subjects"])
def test_paired_samples_put_each_subject_in_one_tree_of_each_pair(backend, groups):
    forest = create_forest(backend=backend).fit(X, Y, groups=groups)
    is_in_bag = forest.out_of_bag(X, Y).apply() < 0
    assert_array_equal(is_in_bag[:, 0::2], ~is_in_bag[:, 1::2])
    assert groups is None or np.array_equal(is_in_bag[0:100:2], is_in_bag[1:100:2])
    assert audit(forest, X, Y).passed


@pytest.mark.filterwarnings("ignore:No tree has a split")
@pytest.mark.parametrize("is_weighted", [False, True])
def test_interval_without_splits_is_that_of_a_proportion(is_weighted):
    time, weight = np.arange(1.0, 401), 1 + is_weighted * 4.0 * (np.arange(400) % 2)
    forest = create_forest(4000).fit(np.zeros((400, 1)), survival_target(time, time > 0), weight)
    lower, upper = forest.predict_risk_interval([[0]], 100)
    standard_error = np.sqrt(0.25 * 0.75 * (weight @ weight)) / weight.sum()
    assert np.sqrt(lower / (1 - lower) * upper / (1 - upper)) == pytest.approx(1 / 3, abs=2e-3)
    assert (upper - lower) / 2 == pytest.approx(1.96 * standard_error, rel=0.05)


def test_interval_covers_the_forests_expectation():
    new_rows, results = np.random.default_rng(0).normal(size=(40, 2)), []
    for seed in range(1, 31):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(150, 2))
        y = survival_target(rng.exponential(np.exp(-x[:, 0])), np.ones(150, bool))
        forest = create_forest(100, random_state=seed).fit(x, y)
        results.append(
            [forest.predict_risk(new_rows, 1), *forest.predict_risk_interval(new_rows, 1)]
        )
    risk, lower, upper = np.swapaxes(results, 0, 1)
    assert ((lower <= risk.mean(axis=0)) & (risk.mean(axis=0) <= upper)).mean() >= 0.92


def test_incidence_interval_contains_incidence_after_loading(tmp_path):
    forest = create_forest(estimator=ObliqueCompetingRisksForest).fit(X, create_target(OUTCOME))
    forest.save(tmp_path / "model.orsf")
    lower, upper = load(tmp_path / "model.orsf").predict_cumulative_incidence_interval(X, [1, 2])
    incidence = forest.predict_cumulative_incidence(X, [1, 2])
    assert ((lower <= incidence) & (incidence <= upper)).all()
    assert_allclose(upper[:, 1], forest.predict_risk_interval(X, [1, 2], cause=2)[1])


@pytest.mark.parametrize("weight", [None, 1 + np.arange(101) % 3])
def test_dependence_interval_over_copies_of_one_row_is_that_rows_interval(weight):
    forest = create_forest(estimator=ObliqueCompetingRisksForest)
    forest.fit(X, create_target(OUTCOME), weight)
    table = effects.partial_dependence(forest, X[[3, 3, 3]], {0: [X[3, 0]]}, [1, 2], level=0.9)
    expected = forest.predict_cumulative_incidence_interval(X[[3]], [1, 2], level=0.9)
    assert_allclose(table[["confidence_lower", "confidence_upper"]].T, np.reshape(expected, (2, 6)))


class BackendWithoutPairs(NumpyBackend):
    supports_paired_samples = False


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_estimators": 21}, "they come in pairs"),
        ({"max_samples": 0.3}, "with max_samples"),
        ({"backend": BackendWithoutPairs()}, "does not grow trees on matched halves"),
    ],
)
def test_fit_with_conflicting_option_raises(options, message):
    with pytest.raises(ValueError, match=message):
        create_forest(**options).fit(X, Y)


def test_interval_without_paired_samples_or_with_percentage_raises():
    with pytest.raises(ValueError, match="confidence_intervals must be True"):
        ObliqueSurvivalForest(2).fit(X, Y).predict_risk_interval(X, 1)
    with pytest.raises(ValueError, match="level"):
        create_forest().fit(X, Y).predict_risk_interval(X, 1, level=95)
