"""Partial dependence and individual curves against editing the data, then predicting."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest

from orsf_ref import ObliqueSurvivalForest, effects
from orsf_ref.ensemble.prediction_spec import PredictionSpec
from tests.cohorts import simulate
from tests.perturbation.examples import BACKENDS, MinimalBackend, get_example

TIMES = [0.8, 0.0, 0.3]
AGES = [70, 35.5, 60, 61, 200, 55, 50, 45, 65, 80]
GRIDS = [
    {"age": AGES},
    {"site": ["d", "a", "c"]},
    {"smoker": [True, False]},
    {"flat": [0, 5]},
    {"age": AGES[:3], "dose": [3, 0, 1, 0.5]},
    {"grade": ["hi", "lo", "mid"], "site": ["b", "c"]},
    {"site": ["b", "c"], "age": [50]},
    {"site": ["b", "c"], "age": [50, 70], "smoker": [True], "dose": [2, 1]},
]


def predict_by_brute_force(grid, kind, times, out_of_bag):
    """Return (rows of positive weight, points x times)."""
    example, columns = get_example(), []
    for point in product(*grid.values()):
        predictions = example.predict_edited(
            example.X.assign(**dict(zip(grid, point, strict=True))), out_of_bag
        )
        columns.append(predictions.average_leaves(PredictionSpec(kind, tuple(times or ()))))
    return np.column_stack(columns)[example.weight > 0]


def compute_effect(forest, grid, times=None, function=effects.individual_curves, **options):
    example = get_example()
    return function(
        forest, example.X, grid, times, y=example.y, sample_weight=example.weight, **options
    )


@pytest.mark.parametrize("out_of_bag", [True, False])
@pytest.mark.parametrize("grid", GRIDS, ids="-".join)
def test_individual_curves_on_grid_match_predictions_on_edited_data(grid, out_of_bag):
    example, expected = get_example(), predict_by_brute_force(grid, "risk", TIMES, out_of_bag)
    for backend in BACKENDS:
        actual = compute_effect(example.with_backend(backend), grid, TIMES, out_of_bag=out_of_bag)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)
    assert actual.index.equals(example.X.index[example.weight > 0])
    assert actual.columns.names == [*grid, "time"]
    assert list(actual.columns) == list(product(*grid.values(), TIMES))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame])
def test_partial_dependence_table_of_points_keeps_order_and_duplicates(convert):
    points = {"age": [70, 50, 70, 55, 50], "site": list("abacd"), "dose": [1.0, 1, 1, 0.5, 2]}
    table = compute_effect(get_example().forest, convert(points), 0.5, effects.partial_dependence)
    keys, weight = list(zip(*points.values(), strict=True)), get_example().weight
    grids = [{name: [value] for name, value in zip(points, key, strict=True)} for key in keys]
    risk = np.hstack([predict_by_brute_force(grid, "risk", [0.5], False) for grid in grids])
    assert list(table.index) == [(*key, 0.5) for key in keys]
    np.testing.assert_allclose(table["mean"], np.average(risk, 0, weight[weight > 0]), rtol=1e-11)


@pytest.mark.parametrize("kind", ["mortality", "survival", "cumulative_hazard", "restricted_mean"])
def test_partial_dependence_each_kind_has_weighted_mean_and_quantiles(kind):
    example, times = get_example(), None if kind == "mortality" else TIMES
    weight = example.weight[example.weight > 0]
    predictions = predict_by_brute_force(GRIDS[4], kind, times, out_of_bag=True)
    table = compute_effect(
        example.forest, GRIDS[4], times, effects.partial_dependence, kind=kind, out_of_bag=True
    )
    assert table.columns.name == kind
    np.testing.assert_allclose(table["mean"], weight @ predictions / weight.sum(), rtol=1e-11)
    repeated = np.sort(np.repeat(predictions, (2 * weight).astype(int), axis=0), axis=0)
    for name, probability in ("lower", 0.025), ("median", 0.5), ("upper", 0.975):
        expected = repeated[int(np.ceil(probability * len(repeated))) - 1]
        np.testing.assert_allclose(table[name], expected, rtol=1e-11, atol=1e-12)


def test_individual_curves_across_backends_threads_and_chunks_are_identical(monkeypatch):
    example, grid, times = get_example(), {"age": AGES, "smoker": None}, [0.2, 0.5]
    expected = compute_effect(example.with_backend("numpy"), grid, times, out_of_bag=True)
    assert compute_effect(
        example.with_backend(MinimalBackend()), grid, times, out_of_bag=True
    ).equals(expected)
    monkeypatch.setattr("orsf_ref.ensemble.predictor.MIN_PAIRS_PER_THREAD", 1)
    monkeypatch.setattr("orsf_ref.perturbation.traversal.BATCH_PAIRS", 800)
    monkeypatch.setattr("orsf_ref.effects.grid.MAX_CHUNK_CELLS", 600)
    assert compute_effect(
        example.with_backend("numba", n_jobs=2), grid, times, out_of_bag=True
    ).equals(expected)


@pytest.mark.parametrize("n_rows", [1, 8, 9, 70])
def test_individual_curves_fine_grid_on_deep_trees_match_predict(n_rows):
    x, y = simulate(400, 1)
    forest = ObliqueSurvivalForest(5, min_split_statistic=0, random_state=0).fit(x, y)
    grid = np.linspace(-3, 3, 500)
    expected = np.tile(forest.predict(grid[:, None]), (n_rows, 1))
    for backend in BACKENDS:
        actual = effects.individual_curves(
            forest.set_params(backend=backend), x[:n_rows], {0: grid}
        )
        np.testing.assert_allclose(actual, expected, rtol=1e-11)


def test_partial_dependence_default_grid_has_observed_values_in_original_units():
    example = get_example()
    X = example.X[:22].assign(dose=[*range(1, 21), np.nan, np.nan])

    def get_grid(X, name, **options):
        return list(effects.partial_dependence(example.forest, X, name, **options).index)

    reordered = X[X.columns[::-1]]
    for table in X, reordered, X.astype(object), pl.from_pandas(X):
        assert get_grid(table, "dose") == list(range(1, 21))
    with pytest.warns(UserWarning, match="feature names"):
        assert get_grid(X.to_numpy(), "dose") == list(range(1, 21))
    assert get_grid(X[1:], "dose", n_points=3) == [2, 11, 20]
    assert get_grid(X, "dose", n_points=3, sample_weight=[1] * 19 + [1000, 1, 1]) == [20]
    assert get_grid(X, "grade") == ["lo", "mid", "hi"]
    assert get_grid(X[20:], "dose") == [pytest.approx(example.forest.encoding_.columns[4].fill)]


def test_partial_dependence_read_only_array_is_accepted():
    x, y = simulate()
    forest = ObliqueSurvivalForest(3).fit(x, y)
    x.flags.writeable = False
    assert isinstance(effects.partial_dependence(forest, x, [0, 1], n_points=2), pd.DataFrame)


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        ("Age", {}, "no variable 'Age'"),
        (["age", "age"], {}, "without duplicates"),
        ("age", {"cause": 1}, "cause must be None, as the forest has one event"),
        ("age", {"given_survival_to": 0.1}, "conditions a curve, so it needs times"),
        ("age", {"times": 1, "given_survival_to": [0.1, 0.2]}, "must be a single time"),
        (pd.DataFrame({"age": [50, np.nan]}), {}, "values of 'age' must be numbers"),
        ({"site": ["a", "z"]}, {}, "'site' has no category 'z'"),
        ({"age": [1, np.nan]}, {}, "values of 'age' must be numbers"),
        ({"age": ["old"]}, {}, "values of 'age' must be numbers"),
        ({"age": []}, {}, "must be a list of 1 to"),
        ({"age": range(400), "dose": range(400)}, {}, "160,000 points; the limit"),
        ("age", {"times": [99]}, "after the longest training follow-up"),
        ("age", {"kind": "risk"}, "needs at least one time"),
        ("age", {"kind": "mortality", "times": 1}, "takes no times"),
        ("age", {"kind": "odds"}, "kind must be one of"),
        ("age", {"out_of_bag": True}, "pass y too"),
        ("age", {"out_of_bag": True, "y": get_example().y}, "not the forest's training data"),
    ],
)
def test_partial_dependence_invalid_argument_raises_specific_error(variables, options, message):
    with pytest.raises(ValueError, match=message):
        effects.partial_dependence(get_example().forest, get_example().X, variables, **options)
