"""Inspection of forests for competing risks and entry times, recomputed from the user's rows."""

from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure

from orsf_ref import (
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    competing_risks_target,
    inspection,
    plots,
    survival_target,
)
from tests.outcome_kinds import DESIGNS, fit_design

get_fit = cache(fit_design)

# Six rows of one leaf. The hazards are 1/6 of death, 1/4 of each cause, and 1/2 of relapse.
TIME, CAUSE = [1, 2, 3, 3, 4, 5], ["death", "none", "death", "relapse", "relapse", "none"]
DEATH, RELAPSE = [1 / 6, 9 / 24, 9 / 24], [0, 5 / 24, 10 / 24]

pytestmark = pytest.mark.filterwarnings("ignore:No tree has a split")


def fit_six_rows(**parameters):
    x, y = np.arange(6.0)[:, None] % 3, competing_risks_target(TIME, CAUSE, censored="none")
    options = {"bootstrap": False, "backend": "numpy", "min_samples_leaf": 1, **parameters}
    return ObliqueCompetingRisksForest(1, min_samples_split=2, **options).fit(x, y), x, y


def test_leaf_of_competing_risks_shows_aalen_johansen_curves():
    forest, x, y = fit_six_rows()
    curves = inspection.trace(forest, x, y).curves
    np.testing.assert_allclose(
        curves[["incidence(death)", "incidence(relapse)"]].T, [DEATH, RELAPSE]
    )
    final = inspection.node_table(forest)["incidence"].loc[""].to_dict()
    assert final == pytest.approx({"death": DEATH[-1], "relapse": RELAPSE[-1]})
    assert (
        "0.375 for cause 'death', 0.417 for cause 'relapse'" in inspection.row_path(forest, x)[-1]
    )
    ax = plots.tree(forest, ax=Figure().subplots())
    heights = [line.get_ydata()[1:-1] for line in ax.child_axes[0].lines]
    np.testing.assert_allclose(heights, [DEATH, RELAPSE])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["death", "relapse"]


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"min_events_split": 3}, "needs 3 events of one cause, and it has 2"),
        (
            {"min_events_split": 2, "solver": "cph"},
            "distinct event rows of one cause, and it has 2",
        ),
    ],
)
def test_trace_with_too_few_events_of_each_cause_gives_that_reason(parameters, reason):
    node = inspection.trace(*fit_six_rows(**parameters))
    assert (node.outcome, node.attempts) == ("too few events", [])
    assert reason in node.reason
    assert "4 events (2 of cause 'death', 2 of cause 'relapse')" in repr(node)
    assert node.rows["cause"].dropna().to_dict() == {
        i: c for i, c in enumerate(CAUSE) if c != "none"
    }


def test_leaf_of_intervals_shows_subjects_and_entry_times():
    entry, subject = np.tile([2.0, 3], 8), np.arange(16) // 2
    x, y = np.arange(16.0)[:, None] % 5, survival_target(entry + 1, entry == 3, entry)
    forest = ObliqueSurvivalForest(1, bootstrap=False, backend="numpy").fit(x, y, groups=subject)
    node = inspection.trace(forest, x, y)
    assert node.reason == "It is a leaf: a split needs 30 subjects, and it has 8."
    assert "They belong to 8 subjects, and enter at times from 2 to 3." in repr(node)
    leaf = inspection.node_table(forest)["node"].loc[""]
    assert leaf[["subjects", "first_entry", "last_time"]].tolist() == [8, 2, 4]
    assert (
        "8 subjects, who were followed between times 2 and 4" in inspection.row_path(forest, x)[0]
    )
    (inset,) = plots.tree(forest, ax=Figure().subplots()).child_axes
    assert (inset.get_xlabel(), inset.get_xlim()) == ("leaf 0\n8 subjects", (0, 4))
    assert inset.lines[0].get_xdata()[0] == 2


@pytest.mark.parametrize("design", DESIGNS)
def test_trace_of_every_node_matches_forest_and_rows(design):
    forest, x, y, _ = get_fit(design)
    for path, leaf in inspection.node_table(forest)["node"]["leaf"].isna().items():
        node = inspection.trace(forest, x, y, node=path)
        assert node.matches_forest
        assert (node.outcome == "split") == leaf
        assert node.reason in repr(node)
        rows = node.rows
        for attempt in node.attempts:
            event = rows["event"] if attempt.cause is None else rows["cause"] == attempt.cause
            assert (attempt.cause in (1, 2, 3)) == ("competing" in design)
            for cut in attempt.cuts.itertuples():
                left = attempt.projection[0] <= cut.threshold
                assert cut.events_left == rows["count"][left & event].sum()
                if "intervals" in design:
                    sizes = [
                        rows[s].drop_duplicates("subject")["count"].sum() for s in (left, ~left)
                    ]
                    assert [cut.subjects_left, cut.subjects_right] == sizes
        if node.outcome == "split":
            attempt = node.attempts[-1]
            actual = attempt.information @ attempt.coefficients.loc[0]
            np.testing.assert_allclose(actual, attempt.score, atol=1e-8)


def test_node_table_and_tree_plot_with_training_data_show_cause_of_each_split():
    forest, x, y, _ = get_fit("competing")
    causes = inspection.node_table(forest, training_data=(x, y))["node"]["cause"].dropna()
    assert causes.nunique() > 1
    for path, cause in causes.items():
        assert cause == inspection.trace(forest, x, y, node=path).attempts[-1].cause
    ax = plots.tree(forest, training_data=(x, y), ax=Figure().subplots())
    assert ax.texts[0].get_text().startswith(f"cause {causes['']}\n")


def test_partition_with_cause_is_coloured_by_its_mortality():
    _, x, y, _ = get_fit("competing")
    forest = ObliqueCompetingRisksForest(1, backend="numpy", random_state=0).fit(x[:, :2], y)
    (shapes,) = plots.partition(forest, x[:, :2], cause=2, ax=Figure().subplots()).collections
    actual = np.asarray(shapes.get_array())[forest.apply(x[:, :2])[:, 0]]
    np.testing.assert_allclose(actual, forest.predict(x[:, :2], cause=2))
