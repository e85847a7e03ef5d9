"""SHAP values against Shapley's formula, on edited frames."""

from functools import partial
from itertools import combinations, product
from math import comb

import matplotlib.pyplot as plt
import numpy as np
import pytest

from orsf_ref import ObliqueSurvivalForest, importance
from tests.cohorts import simulate
from tests.perturbation.examples import DESIGN_OUTPUTS, get_design, get_example

shap = pytest.importorskip("shap")


def test_shap_values_exact_match_shapley_formula():
    example = get_example()
    names, background, weight = list(example.X), example.X[:14], example.weight[:14]
    row = example.X.iloc[20]
    coalitions = [c for size in range(7) for c in combinations(names, size)]
    value = {}
    for coalition in coalitions:
        mixed = background.assign(**{name: row[name] for name in coalition})
        risk = example.forest.predict_risk(mixed, 0.5)[:, 0]
        value[frozenset(coalition)] = np.average(risk, weights=weight)
    expected = [
        sum((value[c | {name}] - value[c]) / (6 * comb(5, len(c))) for c in value if name not in c)
        for name in names
    ]
    actual = importance.shap_values(
        example.forest, example.X[20:21], background, 0.5, sample_weight=weight
    )
    np.testing.assert_allclose(actual.values, [expected], rtol=0, atol=1e-12)
    assert actual.base_values == pytest.approx([value[frozenset()]], abs=1e-12)
    assert actual.feature_names == names
    assert actual.display_data[0, :4].tolist() == [row["age"], *map(str, row.iloc[1:4])]


def test_shap_values_sampled_are_additive_reproducible_and_preserve_global_random_state():
    example = get_example()
    np.random.seed(3)  # noqa: NPY002
    first, second = (
        importance.shap_values(
            example.with_backend(backend), example.X[:3], example.X, exact=False, max_background=20
        )
        for backend in ("numba", "numpy")
    )
    assert np.random.random() == np.random.RandomState(3).random()  # noqa: NPY002
    total = first.base_values + first.values.sum(axis=1)
    np.testing.assert_allclose(total, example.forest.predict(example.X[:3]), rtol=1e-11)
    np.testing.assert_array_equal(first.values, second.values)
    exact = importance.shap_values(
        example.forest, example.X[:3], example.X, max_background=20
    ).values
    assert np.abs(first.values - exact).max() < 0.1 * np.abs(exact).max()


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("design", "start"), DESIGN_OUTPUTS)
def test_shap_values_each_design_matches_formula_and_sample_converges(design, start, is_weighted):
    example, times = get_design(design, is_weighted), [2.5, 3.0]
    rows, background, weight = example.X[50:52], example.X[:6], np.arange(1.0, 7)

    def predict(X):
        return example.predict_outputs(example.forest.predictions(X), times, start)

    is_member = np.array(list(product([False, True], repeat=5)))
    hybrids = np.where(is_member[:, None], rows[0], background).reshape(-1, 5)
    value = np.average(predict(hybrids).reshape(32, 6, -1), axis=1, weights=weight)
    factor = [[1 / (5 * comb(4, min(size, 4)))] for size in is_member.sum(axis=1)]
    gains = (factor * (value[np.arange(32) | 16 >> j] - value) for j in range(5))
    options = {"given_survival_to": start, "sample_weight": weight}
    explain = partial(importance.shap_values, example.forest, rows, background, times, **options)
    exact, sampled = explain(), explain(exact=False, n_permutations=30)
    np.testing.assert_allclose(exact.values[0], [gain.sum(axis=0) for gain in gains], atol=1e-12)
    assert np.linalg.norm(sampled.values - exact.values) < 0.07 * np.linalg.norm(exact.values)
    for result in exact, sampled, explain(exact=False, n_permutations=1):
        np.testing.assert_allclose(result.base_values[0], value[0], atol=1e-12)
        total = result.base_values + result.values.sum(axis=1)
        np.testing.assert_allclose(total, predict(rows), atol=1e-12)


def test_shap_values_weighted_forest_in_batches_converges_to_exact_values(monkeypatch):
    monkeypatch.setattr("orsf_ref.importance.explainer.MIN_WEIGHTED_TREES", 1)
    x, y = simulate(120, 4)
    weight = np.random.default_rng(0).lognormal(0, 2, 120)
    forest = ObliqueSurvivalForest(16, backend="numpy", random_state=0).fit(x, y, weight)
    explain = partial(importance.shap_values, forest, x[:3], x[10:14])
    exact, sampled = explain().values, explain(exact=False, n_permutations=400).values
    assert np.linalg.norm(sampled - exact) < 0.02 * np.linalg.norm(exact)


def test_shap_values_one_row_cause_and_time_equal_slice_of_joint_result(monkeypatch):
    example = get_design("competing", False)
    explain = partial(importance.shap_values, background=example.X, exact=False)
    joint = explain(example.forest, example.X[:5], time=[1, 2])
    assert list(joint.output_names)[2:4] == ["risk of 2 at 1", "risk of 2 at 2"]
    monkeypatch.setattr("orsf_ref.importance.explainer.CHUNK_CELLS", 8)
    monkeypatch.setattr("orsf_ref.importance.coalitions.CHUNK_CELLS", 64)
    alone = explain(example.with_backend("numpy", n_jobs=2), example.X[3:5], time=2, cause=2)
    np.testing.assert_allclose(alone.values, joint[3:, :, "risk of 2 at 2"].values, atol=1e-14)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("has_categories", [False, True])
def test_shap_values_from_sequences_equal_those_from_rows(is_weighted, has_categories, monkeypatch):
    monkeypatch.setattr("orsf_ref.importance.explainer.MIN_WEIGHTED_TREES", 1)
    monkeypatch.setattr("orsf_ref.importance.hybrid_sequences.CHUNK_TERMS", 200)
    example = get_example()
    X, y = (example.X, example.y) if has_categories else simulate(150, 25)
    weight = np.linspace(1, 1 + is_weighted, len(X))
    forest = ObliqueSurvivalForest(20, backend="numpy", random_state=0).fit(X, y, weight)
    options = {"time": np.quantile(y["time"], [0.3, 0.6]), "exact": False, "n_permutations": 1}
    values = []
    for limit in 1, 100:
        monkeypatch.setattr("orsf_ref.importance.explainer.MIN_SEQUENCE_VARIABLES", (limit, limit))
        values.append(importance.shap_values(forest, X[:3], X, **options).values)
    assert np.abs(values[0]).max() > 0.01
    np.testing.assert_allclose(*values, rtol=0, atol=1e-14)


def test_shap_values_from_sequences_with_extreme_background_equal_those_from_rows(monkeypatch):
    x, y = simulate(150, 25)
    forest = ObliqueSurvivalForest(8, backend="numpy", check_ranges=False, random_state=0).fit(x, y)
    background, values = x[2:12].copy(), []
    background[:, 0] = 1e17
    for limit in 1, 100:
        monkeypatch.setattr("orsf_ref.importance.explainer.MIN_SEQUENCE_VARIABLES", (limit, limit))
        options = {"time": np.median(y["time"]), "exact": False, "n_permutations": 1}
        values.append(importance.shap_values(forest, x[:2], background, **options).values)
    np.testing.assert_allclose(*values, rtol=0, atol=1e-14)


def test_shap_values_sampled_with_unused_variable_give_it_zero():
    x, y = simulate(200, 9)
    x[:, 8] = 1.0
    forest = ObliqueSurvivalForest(20, random_state=0).fit(x, y)
    values = importance.shap_values(forest, x[:4] + np.eye(9)[8], x).values
    assert np.abs(values[:, 8]).max() < 1e-14 * np.abs(values).max()


def test_shap_values_in_shap_plots_show_variable_names():
    example = get_example()
    explanation = importance.shap_values(example.forest, example.X[:12], example.X[:10])
    for plot, plotted in [
        (shap.plots.bar, explanation),
        (shap.plots.beeswarm, explanation),
        (shap.plots.waterfall, explanation[0]),
    ]:
        plot(plotted, show=False)
        labels = [text.get_text() for text in plt.gcf().axes[0].get_yticklabels()]
        plt.close("all")
        assert any("site" in label for label in labels)


def test_shap_values_invalid_argument_raises_specific_error():
    x, y = simulate(40, 17)
    forest = ObliqueSurvivalForest(1).fit(x, y)
    with pytest.raises(ValueError, match="up to 16 variables; got 17"):
        importance.shap_values(forest, x, x, exact=True)
    with pytest.raises(ValueError, match="n_permutations must be a whole number"):
        importance.shap_values(forest, x, x, n_permutations=0)
