"""Importance, effects and curves for a forest inside a pipeline or a search."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from orsf_ref import ObliqueSurvivalForest, effects, importance, plots
from tests.perturbation.examples import simulate_cohort

X, Y, _ = simulate_cohort()
NAMES = ["site_a", "site_b", "site_c", "site_d", "age"]


@cache
def get_search():
    """A search over a pipeline that reorders, scales and encodes columns, and returns an array."""
    transformer = make_column_transformer(
        (OneHotEncoder(), ["site"]),
        (StandardScaler(), ["age"]),
        verbose_feature_names_out=False,
        sparse_threshold=0,
    )
    pipeline = make_pipeline(transformer, ObliqueSurvivalForest(20, random_state=0))
    return GridSearchCV(pipeline, {"obliquesurvivalforest__n_cuts": [3]}, cv=2).fit(X, Y)


def test_importance_of_search_equals_inner_forest_under_transformed_names():
    search = get_search()
    transformer, forest = search.best_estimator_
    x = transformer.transform(X)
    pairs = [
        (importance.combined(search, X, Y), importance.combined(forest, x, Y)),
        (importance.anova(search), importance.anova(forest)),
    ]
    for actual, expected in pairs:
        pd.testing.assert_series_equal(actual, expected.set_axis(pd.Index(NAMES, name="variable")))
    assert effects.summary(search, X, Y).index[0][0] == "age"
    assert effects.backward_selection(search, X, Y, step=4).loc[1, "variables"] == ["age"]
    expected = effects.concordance_by_trees(forest, x, Y)
    pd.testing.assert_series_equal(effects.concordance_by_trees(search, X, Y), expected)
    ax = plots.survival_curves(search, X[:1], ax=Figure().subplots())
    times, survival = ax.lines[0].get_data()
    np.testing.assert_array_equal(survival, forest.predict_survival(x[:1], times)[0])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_individual_curves_of_search_fix_columns_before_transformers(convert):
    search, rows = get_search(), X[X["site"] != "c"]
    curves = effects.individual_curves(search, convert(rows), {"age": [50, 70.5], "site": ["c"]})
    expected = [search.predict(rows.assign(age=age, site="c")) for age in (50, 70.5)]
    np.testing.assert_allclose(curves, np.transpose(expected))
    default = effects.partial_dependence(search, convert(X), "site", y=Y, out_of_bag=True)
    assert list(default.index) == list("abcd")
    assert default["mean"].idxmax() == "c"


def test_partial_dependence_of_array_pipeline_is_in_original_units():
    x = X[["age", "smoker"]].to_numpy(float)
    pipeline = make_pipeline(StandardScaler(), ObliqueSurvivalForest(10, random_state=0)).fit(x, Y)
    table = effects.partial_dependence(pipeline, x, 0, n_points=2)
    assert list(table.index) == list(np.quantile(x[:, 0], [0.05, 0.95], method="inverted_cdf"))
    edited = np.column_stack([np.full(len(x), table.index[1]), x[:, 1]])
    assert table["mean"].iloc[1] == pytest.approx(pipeline.predict(edited).mean())


def test_importance_of_unfitted_search_raises_not_fitted():
    with pytest.raises(NotFittedError):
        importance.combined(GridSearchCV(ObliqueSurvivalForest(), {}), X, Y)
