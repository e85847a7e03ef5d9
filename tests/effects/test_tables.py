"""The summary, interactions, backward selection, and concordance by trees."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pytest

from orsf_ref import ObliqueSurvivalForest, effects, importance, metrics, survival_target
from orsf_ref.ensemble.evaluation_data import EvaluationData
from orsf_ref.ensemble.prediction_spec import PredictionSpec
from tests.cohorts import simulate
from tests.perturbation.examples import get_example, simulate_cohort


def test_summary_by_default_ranks_by_combined_and_uses_quartiles():
    example = get_example()
    table = effects.summary(
        example.forest,
        example.X,
        example.y,
        [0.3, 0.8],
        n_variables=4,
        sample_weight=example.weight,
    )
    top = importance.combined(example.forest, example.X, example.y, example.weight).sort_values(
        ascending=False
    )[:4]
    assert table["importance"].groupby("variable", sort=False).first().equals(top)
    assert table.loc["site"].index.unique("value").tolist() == ["a", "b", "c", "d"]
    ages = np.repeat(example.X["age"], (2 * example.weight).astype(int))
    quartiles = np.quantile(ages, [0.25, 0.5, 0.75], method="inverted_cdf")
    assert table.loc["age"].index.unique("value").tolist() == quartiles.tolist()
    for (name, value, time), mean in table["mean"].items():
        risk = example.predict_edited(
            example.X.assign(**{name: value}), out_of_bag=True
        ).average_leaves(PredictionSpec("risk", (time,)))
        assert mean == pytest.approx(np.average(risk[:, 0], weights=example.weight), abs=1e-12)


def test_summary_boolean_and_numeric_values_stay_distinct():
    X, y, _ = simulate_cohort()
    X["dose"] = np.arange(len(X)) % 2 * 1.0
    forest = ObliqueSurvivalForest(10, random_state=0).fit(X, y)
    table = effects.summary(forest, X, y, importance=pd.Series({"smoker": 2.0, "dose": 1.0}))
    assert [str(value) for _, value in table.index] == ["False", "True", "0.0", "1.0"]


def test_interactions_categorical_pair_matches_residual_of_additive_fit():
    example = get_example()
    cells = example.X.assign(weight=example.weight)
    fractions = [
        cells.groupby(name)["weight"].sum() / example.weight.sum() for name in ("site", "smoker")
    ]
    grid = pd.MultiIndex.from_product([s.index for s in fractions]).to_frame(index=False)
    mean = np.array(
        [
            np.average(example.forest.predict(example.X.assign(**point)), weights=example.weight)
            for point in grid.to_dict("records")
        ]
    )
    root_weight = np.sqrt(np.outer(*fractions).ravel())
    design = pd.get_dummies(grid.astype(str)).to_numpy(float) * root_weight[:, None]
    residual = mean * root_weight - design @ np.linalg.lstsq(design, mean * root_weight)[0]
    deviations = [pd.Series(mean).groupby(grid[name]).std().std() for name in grid]

    table = effects.interactions(example.forest, example.X, sample_weight=example.weight)
    assert len(table) == 15
    actual = table.to_dict("index")
    expected = {"score": np.linalg.norm(residual), "greenwell": np.mean(deviations)}
    assert actual["site", "smoker"] == pytest.approx(expected, rel=1e-9)
    assert actual["age", "flat"] == pytest.approx({"score": 0, "greenwell": 0}, abs=1e-12)


def test_interactions_product_term_in_hazard_ranks_first():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 4))
    time = rng.exponential(np.exp(-x[:, 0] - x[:, 1] * x[:, 3]))
    y = survival_target(time, np.ones(600))
    forest = ObliqueSurvivalForest(40, random_state=0).fit(x, y)
    assert effects.interactions(forest, x, y=y, out_of_bag=True).index[0] == ("x1", "x3")
    with pytest.raises(ValueError, match="among 2 to 200 variables; got 1"):
        effects.interactions(forest, x, ["x0"])


@pytest.mark.parametrize("method", ["combined", "negation", "permutation", "anova"])
def test_backward_selection_each_method_drops_least_important(method):
    X, y, weight = simulate_cohort()
    forest = ObliqueSurvivalForest(20, random_state=4)
    table = effects.backward_selection(forest, X, y, weight, method=method, step=2)
    assert not hasattr(forest, "forest_")
    assert table.index.tolist() == [6, 4, 2, 1]
    kept = list(X)
    for (score, variables, dropped), n in zip(table.to_numpy(), [2, 2, 1, 0], strict=True):
        data = X[kept], y, weight
        forest.set_params(oob_score=True).fit(*data)
        ranking = getattr(importance, method)(forest, *([] if method == "anova" else data))
        assert (score, variables) == (pytest.approx(forest.oob_score_, abs=1e-12), kept)
        assert dropped == list(ranking.sort_values(kind="stable").index[:n])
        kept = [name for name in kept if name not in dropped]
    assert kept == ["age"]


@pytest.mark.parametrize("container", [np.array, np.ndarray.tolist, pl.DataFrame])
def test_backward_selection_each_container_with_large_max_features_keeps_signal(container):
    x, y = simulate(300)
    forest = ObliqueSurvivalForest(20, max_features=4, random_state=0)
    table = effects.backward_selection(forest, container(x[:, ::-1]), y)
    assert table.loc[1, "variables"] in (["x3"], ["column_3"])


@pytest.mark.filterwarnings("ignore:.*in every tree's sample")
@pytest.mark.parametrize("pairs", [1, 1_000, 2**20])
@pytest.mark.parametrize("sizes", [(2, 5, 8), (10, 20, 30, 40)])
def test_concordance_by_trees_each_size_matches_smaller_forest(sizes, pairs, monkeypatch):
    monkeypatch.setattr("orsf_ref.perturbation.traversal.BATCH_PAIRS", pairs)
    X, y, weight = simulate_cohort()
    forests = {n: ObliqueSurvivalForest(n, random_state=0).fit(X, y, weight) for n in sizes}
    expected = {}
    for n, forest in forests.items():
        mortality = forest.out_of_bag(X, y, weight).predict()
        is_scored = ~np.isnan(mortality)
        expected[n] = metrics.concordance_index(
            y[is_scored], mortality[is_scored], sample_weight=weight[is_scored]
        )
    actual = effects.concordance_by_trees(forests[sizes[-1]], X, y, weight, n_points=len(sizes))
    assert actual.to_dict() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("function", "options", "n_tables"),
    [(effects.summary, {}, 1), (effects.backward_selection, {"step": 3}, 3)],
    ids=["summary", "backward_selection"],
)
def test_effects_out_of_bag_encode_each_table_once(function, options, n_tables, monkeypatch):
    example = get_example()
    encode = Mock(wraps=EvaluationData.encode)
    monkeypatch.setattr(EvaluationData, "encode", encode)
    function(example.forest, example.X, example.y, sample_weight=example.weight, **options)
    assert encode.call_count == n_tables


def test_backward_selection_with_groups_matches_grouped_fit():
    rng = np.random.default_rng(0)
    subject = rng.permutation(np.arange(240) // 3)
    x = rng.normal(size=(80, 3))[subject] + rng.normal(0, 0.05, (240, 3))
    y = survival_target(rng.exponential(size=80), np.ones(80))[subject]
    forest = ObliqueSurvivalForest(30, oob_score=True, missing="error", random_state=0)
    table = effects.backward_selection(forest, x, y, groups=subject)
    forest.fit(x, y, groups=subject)
    assert table.loc[3, "concordance"] == pytest.approx(forest.oob_score_, abs=1e-12)
    assert table["concordance"].max() < 0.65  # The outcome is independent of x.
    pd.testing.assert_frame_equal(effects.backward_selection(forest, x, y), table)
    for other_data in (x[::-1], y[::-1]), (x[:, :2], y):
        with pytest.raises(ValueError, match="forest was fitted with groups"):
            effects.backward_selection(forest, *other_data)
