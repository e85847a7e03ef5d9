"""Every number that inspection shows can be recomputed from the user's own table."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path
from sksurv.compare import compare_survival

from orsf_ref import ObliqueSurvivalForest, inspection, plots, survival_target
from orsf_ref.datasets import load_veteran
from tests.cohorts import simulate

X, y = load_veteran()


def encode_in_user_units(forest):
    """Return the encoded columns before any centring or scaling."""
    names = forest.encoding_.encoded_names
    dummies = pd.get_dummies(X, prefix_sep="=", dtype=float)
    return dummies.assign(**X.select_dtypes("bool").astype(float))[list(names)]


@pytest.fixture(scope="module", params=["numpy", "numba"])
def forest(request):
    return ObliqueSurvivalForest(50, backend=request.param, random_state=0).fit(X, y)


def test_trace_of_six_rows_matches_closed_form():
    y = survival_target([1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1])
    X = pd.DataFrame({"x": [1, 1, 1, 0, 0, 0]})
    limits = {"min_samples_split": 2, "min_events_split": 2, "min_samples_leaf": 1}
    forest = ObliqueSurvivalForest(1, bootstrap=False, **limits).fit(X, y)
    root = inspection.trace(forest, X, y)
    attempt = root.attempts[0]
    assert attempt.score["x"] == pytest.approx(13 / 12)
    assert attempt.information.loc["x", "x"] == pytest.approx(83 / 144)
    assert attempt.coefficients.loc[0, "x"] == pytest.approx(156 / 83)
    assert attempt.cuts.loc[0, "threshold"] == pytest.approx(78 / 83)
    assert attempt.cuts.loc[0, "statistic"] == pytest.approx(2)
    assert (root.outcome, len(root.attempts)) == ("no cut", 3)
    assert root.curves["survival"].tolist() == pytest.approx([5 / 6, 5 / 12, 0])
    assert "statistic, 2, is under 3.841" in repr(root)


@pytest.mark.parametrize("tree", [0, 47])
def test_node_table_and_trace_at_every_node_match_data_and_forest(forest, tree):
    values, table = encode_in_user_units(forest), inspection.node_table(forest, tree)
    row_masks = {"": np.ones(len(X), dtype=bool)}
    for path, node in table["node"].iterrows():
        traced = inspection.trace(forest, X, y, tree, path)
        assert traced.matches_forest
        assert row_masks[path][traced.rows.index].all()
        if traced.outcome != "split":
            np.testing.assert_array_equal(forest.apply(X)[:, tree] == node["leaf"], row_masks[path])
            continue
        beta = table["coefficient"].loc[path].dropna()
        projection = values[beta.index] @ beta
        left = (projection <= node["threshold"]).to_numpy()
        row_masks[path + "L"], row_masks[path + "R"] = (
            row_masks[path] & left,
            row_masks[path] & ~left,
        )

        attempt = traced.attempts[-1]
        best_cut = attempt.cuts[attempt.cuts["won"]].iloc[0]
        sample = np.repeat(traced.rows.index, traced.rows["count"])
        np.testing.assert_allclose(attempt.information @ beta[attempt.columns], attempt.score)
        expected = projection.iloc[traced.rows.index]
        np.testing.assert_allclose(attempt.projection[0], expected, rtol=1e-9, atol=1e-12)
        assert best_cut["threshold"] == pytest.approx(node["threshold"])
        assert best_cut["rows_left"] == left[sample].sum()
        assert best_cut["statistic"] == pytest.approx(compare_survival(y[sample], left[sample])[0])


def test_trace_with_weights_and_random_solver_matches_forest():
    weight = np.arange(len(X)) % 4
    forest = ObliqueSurvivalForest(2, solver="random", random_state=0).fit(X, y, weight)
    traced = inspection.trace(forest, X, y, 1, "R", weight)
    assert traced.matches_forest
    np.testing.assert_allclose(
        traced.rows["weight"], weight[traced.rows.index] / weight[weight > 0].mean()
    )


def test_trace_with_other_solver_options_reports_mismatch():
    forest = ObliqueSurvivalForest(1, solver="random", random_state=0).fit(X, y)
    forest.solver_.options["positive"] = True
    assert "differs" in repr(inspection.trace(forest, X, y))


def test_row_path_names_each_branch_and_leaf(forest):
    sentences = inspection.row_path(forest, X, tree=3, row=100)
    table = inspection.node_table(forest, 3)["node"]
    leaf = forest.apply(X)[100, 3]
    (path,) = table.index[table["leaf"].fillna(-1) == leaf]
    assert "".join(re.findall("goes (.)", " ".join(sentences))).upper() == path
    assert f"node {path}, which is leaf {leaf}." in sentences[-1]
    beta = inspection.node_table(forest, 3)["coefficient"].loc[""].dropna()
    assert f" is {encode_in_user_units(forest).iloc[100][beta.index] @ beta:.4g}. " in sentences[0]


def test_inspection_of_single_leaf_tree_describes_root():
    forest = ObliqueSurvivalForest(1, min_samples_leaf=100).fit(X, y)
    assert inspection.node_table(forest)["node"]["leaf"].tolist() == [0]
    assert inspection.trace(forest, X, y).reason.endswith("needs 200 rows, and it has 137.")
    assert inspection.row_path(forest, X)[0].startswith("It ends at the root")
    assert len(plots.tree(forest, ax=Figure().subplots()).child_axes) == 1


def test_column_name_with_markup_is_escaped_in_html_and_plot():
    x, y = simulate(n_columns=1)
    X = pd.DataFrame(x, columns=["<script>$\\bad$"])
    forest = ObliqueSurvivalForest(1, random_state=0).fit(X, y)
    html = inspection.trace(forest, X, y)._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    plots.tree(forest, ax=Figure().subplots()).figure.draw_without_rendering()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tree": 50}, "from 0 to 49"),
        ({"node": 3}, "path of L and R"),
        ({"node": "L" * 40}, "is a leaf"),
    ],
)
def test_trace_with_invalid_tree_or_node_raises(forest, arguments, message):
    with pytest.raises(ValueError, match=message):
        inspection.trace(forest, X, y, **arguments)


def test_tree_plot_with_depth_limit_draws_every_leaf(forest):
    ax = plots.tree(forest, 1, max_depth=2, ax=Figure().subplots())
    assert sum(len(inset.lines) for inset in ax.child_axes) == forest.apply(X)[:, 1].max() + 1


def test_partition_plot_polygons_match_predicted_mortality():
    x, y = simulate(n_columns=2)
    x = x * [10, 0.1] + [50, 2]
    forest = ObliqueSurvivalForest(1, random_state=0).fit(x, y)
    (shapes,) = plots.partition(forest, x, ax=Figure().subplots()).collections
    inside = np.array([Path.contains_points(polygon, x) for polygon in shapes.get_paths()])
    assert (inside.sum(axis=0) == 1).all()
    np.testing.assert_allclose(shapes.get_array()[inside.argmax(axis=0)], forest.predict(x))
    with pytest.raises(ValueError, match="two numeric predictors"):
        plots.partition(forest.fit(x[:, :1], y), x[:, :1])
