"""Negation and permutation against editing the coefficients or the data, then predicting."""

import tracemalloc
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare
from sklearn.exceptions import NotFittedError

from orsf_ref import ObliqueSurvivalForest, importance, metrics
from orsf_ref.core import NumpyBackend
from orsf_ref.ensemble.prediction_spec import MORTALITY
from orsf_ref.importance.perturbed_predictions import Permutation
from tests.cohorts import replace_fitted, simulate
from tests.perturbation.examples import BACKENDS, MinimalBackend, get_example, simulate_cohort

GROUPS = {"both": ["age", "site"], "overlapping": ["site", "dose", "smoker"], "one": "grade"}
METHODS = [importance.negation, importance.permutation]


def find_encoded_columns(forest, names):
    names = [names] if isinstance(names, str) else names
    return np.flatnonzero(np.isin(np.array(forest.encoding_.names)[forest.encoding_.source], names))


def negate_coefficients(forest, names):
    blocks = []
    for block in forest.forest_.blocks:
        sign = np.where(np.isin(block.arrays.column, find_encoded_columns(forest, names)), -1, 1)
        arrays = block.arrays._replace(coefficient=sign * block.arrays.coefficient)
        blocks.append(replace(block, arrays=arrays))
    edited = copy(forest)
    replace_fitted(edited, trees=replace(forest.forest_, blocks=tuple(blocks)))
    return edited


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("groups", [None, GROUPS])
def test_negation_out_of_bag_matches_negated_coefficients(backend, groups):
    example = get_example()

    def score(forest):
        mortality = forest.out_of_bag(example.X, example.y, example.weight).predict()
        return metrics.concordance_index(example.y, mortality, sample_weight=example.weight)

    members = groups or {name: name for name in example.X}
    expected = {
        key: score(example.forest) - score(negate_coefficients(example.forest, v))
        for key, v in members.items()
    }
    actual = importance.negation(
        example.with_backend(backend), example.X, example.y, example.weight, groups=groups
    )
    assert list(actual.index) == list(members)
    assert actual.to_dict() == pytest.approx(expected, abs=1e-12)
    assert actual.iloc[0] > 0.1


def score_restricted_mean(model, X, y, sample_weight):
    return np.average(model.predict_restricted_mean(X, [0.5])[:, 0] ** 2, weights=sample_weight)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "scoring",
    [
        *metrics.SCORER_NAMES,
        metrics.scorer("neg_brier_score", np.linspace(0.9, 0.1, 40)),
        score_restricted_mean,
    ],
)
def test_negation_held_out_with_each_scorer_matches_negated_coefficients(backend, scoring):
    example, (X, y, weight) = get_example(), simulate_cohort(90, seed=5)
    score = scoring if callable(scoring) else metrics.scorer(scoring)
    expected = [
        score(example.forest, X, y, weight)
        - score(negate_coefficients(example.forest, n), X, y, weight)
        for n in X
    ]
    actual = importance.negation(
        example.with_backend(backend), X, y, weight, out_of_bag=False, scoring=scoring
    )
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("out_of_bag", [True, False])
def test_permutation_with_groups_matches_data_permuted_per_tree(backend, out_of_bag):
    example = get_example()
    is_scored = example.weight > 0
    predictions = example.predict_edited(example.X, out_of_bag)
    x, masks = predictions.x[is_scored], iter(predictions.apply()[is_scored].T >= 0)
    trees = [
        (block, k, mortality, next(masks))
        for block, mortality in zip(
            example.forest.forest_.blocks, example.forest.forest_.leaf_mortality, strict=True
        )
        for k in range(len(block.trees))
    ]

    correction = (predictions.evaluate(MORTALITY) / predictions.average_leaves(MORTALITY))[
        is_scored, 0
    ]

    def score(columns):
        total, weight_sum = np.zeros((2, len(x)))
        for block, k, mortality, mask in trees:
            source_row = Permutation(7).select_source_rows(
                block.seed, block.trees[k : k + 1], mask[None]
            )[0]
            shuffled = x.copy()
            shuffled[:, columns] = x[source_row][:, columns]
            leaves = NumpyBackend.find_leaves(block.arrays, shuffled)[k]
            total += mask * block.leaf_weight[leaves] * mortality[leaves]
            weight_sum += mask * block.leaf_weight[leaves]
        return metrics.concordance_index(
            example.y[is_scored],
            total / weight_sum * correction,
            sample_weight=example.weight[is_scored],
        )

    expected = [
        score([]) - score(find_encoded_columns(example.forest, names)) for names in GROUPS.values()
    ]
    actual = importance.permutation(
        example.with_backend(backend),
        example.X,
        example.y,
        example.weight,
        out_of_bag=out_of_bag,
        groups=GROUPS,
        random_state=7,
    )
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)


def test_shuffle_with_mask_permutes_selected_rows_uniformly():
    mask = np.tile([True, False, True, True], (3000, 1))
    source_row = Permutation(0).select_source_rows(5, range(3000), mask)
    assert (np.sort(source_row, axis=1) == [-1, 0, 2, 3]).all()
    assert (source_row[:, 1] == -1).all()
    counts = np.unique(source_row, axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert chisquare(counts).pvalue > 0.001
    assert (Permutation(1).select_source_rows(5, range(3000), mask) != source_row).any()


@pytest.mark.parametrize("method", METHODS)
def test_importance_across_backends_threads_and_batches_is_identical(method, monkeypatch):
    example = get_example()

    def compute_importance(forest):
        return method(
            forest, example.X, example.y, example.weight, scoring="neg_brier_score"
        ).tolist()

    expected = compute_importance(example.with_backend("numpy"))
    assert (
        compute_importance(example.with_backend("numba"))
        == compute_importance(example.with_backend(MinimalBackend()))
        == expected
    )
    monkeypatch.setattr("orsf_ref.ensemble.predictor.MIN_PAIRS_PER_THREAD", 1)
    monkeypatch.setattr("orsf_ref.perturbation.traversal.BATCH_PAIRS", 800)
    monkeypatch.setattr("orsf_ref.importance.score_drop.MAX_BATCH_CELLS", 12_000)
    assert (
        compute_importance(example.with_backend("numba", n_jobs=2))
        == compute_importance(example.with_backend("numpy", n_jobs=2))
        == expected
    )


@pytest.mark.parametrize("method", METHODS)
def test_importance_zero_weight_rows_equal_omitted_rows(method):
    X, y, weight = simulate_cohort()
    actual = []
    for rows in slice(None), weight > 0:
        data = X[rows], y[rows], weight[rows]
        actual.append(method(ObliqueSurvivalForest(10, random_state=0).fit(*data), *data))
    pd.testing.assert_series_equal(*actual, rtol=0, atol=1e-12)
    assert actual[0]["flat"] == 0


def test_negation_with_other_reference_category_is_unchanged():
    X, y, _ = simulate_cohort()
    actual = []
    for labels in ("a", "b"), ("b", "a"):
        recoded = X.assign(smoker=np.where(X["smoker"], *labels))
        forest = ObliqueSurvivalForest(20, random_state=0).fit(recoded, y)
        actual.append(importance.negation(forest, recoded, y))
    pd.testing.assert_series_equal(*actual, rtol=0, atol=1e-12)
    assert actual[0]["smoker"] > 0.01


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("method", METHODS)
def test_importance_without_splits_and_with_always_in_bag_rows_is_zero(backend, method):
    x, y = simulate()
    unsplit_forest = ObliqueSurvivalForest(2, min_samples_split=1000, backend=backend).fit(x, y)
    assert method(unsplit_forest, x, y).to_dict() == {"x0": 0, "x1": 0, "x2": 0, "x3": 0}


def test_negation_with_many_groups_has_bounded_memory(monkeypatch):
    x, y = simulate(300, 1700)
    forest = ObliqueSurvivalForest(3, random_state=0).fit(x, y)
    scoring = metrics.scorer("neg_brier_score", np.linspace(0.1, 0.5, 30))
    groups = {str(j): [j] for j in range(600)}  # All at once, their predictions take 43 MB.
    importance.negation(forest, x, y, groups={"compile": 0})
    monkeypatch.setattr("orsf_ref.importance.score_drop.MAX_BATCH_CELLS", 2**18)
    tracemalloc.start()
    importance.negation(forest, x, y, scoring=scoring, groups=groups)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_negation_with_progress_true_shows_bar(capsys):
    example = get_example()
    importance.negation(example.forest, example.X, example.y, example.weight, progress=False)
    assert "Negation" not in capsys.readouterr().err
    importance.negation(
        example.forest, example.X, example.y, example.weight, groups=GROUPS, progress=True
    )
    assert "Negation: 100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sample_weight": None}, "not the forest's training data: it had a sample_weight"),
        ({"groups": {"g": ["age", "unknown"]}}, "no variable 'unknown'. It has 'age', 'site'"),
        ({"groups": {"g": []}}, "at least one variable"),
        ({"groups": ["age"]}, "groups must map names to columns"),
        ({"scoring": "accuracy"}, "There is no scorer 'accuracy'"),
        ({"scoring": metrics.scorer("neg_brier_score", 99)}, "after the longest training"),
        ({"random_state": -1}, "random_state must be a whole number"),
        ({"y": simulate_cohort(9)[1], "out_of_bag": False}, "X has 160 rows, but y has 9"),
    ],
)
def test_importance_invalid_argument_raises_specific_error(overrides, message):
    example = get_example()
    with pytest.raises(ValueError, match=message):
        importance.permutation(
            example.forest,
            example.X,
            **{"y": example.y, "sample_weight": example.weight, **overrides},
        )


def test_negation_without_fitted_forest_raises():
    x, y = simulate()
    with pytest.raises(NotFittedError):
        importance.negation(ObliqueSurvivalForest(), x, y)
    with pytest.raises(TypeError, match="Expected a fitted forest"):
        importance.negation(x, x, y)
