"""Each plot draws the numbers that it receives, and draws labels as plain text."""

import subprocess
import sys
from inspect import signature

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from orsf_ref import ObliqueSurvivalForest, effects, importance, metrics, plots
from tests.perturbation.examples import get_design, get_example, simulate_cohort

INVALID_MATHTEXT = r"_$\nope{$"


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_survival_curves_two_rows_draws_predictions_with_row_labels(ax):
    example = get_example()
    assert plots.survival_curves(example.forest, example.X[:2], ax=ax) is ax
    times, survival = ax.lines[1].get_data()
    assert (times[0], times[-1], ax.lines[1].get_drawstyle()) == (
        0,
        example.forest.max_time_,
        "steps-post",
    )
    np.testing.assert_array_equal(
        survival, example.forest.predict_survival(example.X[1:2], times)[0]
    )
    assert get_legend_labels(ax) == ["1000", "1001"]
    with pytest.raises(ValueError, match="2 rows, but there are 1 labels"):
        plots.survival_curves(example.forest, example.X[:2], labels=["a"])


def test_importance_on_new_figure_draws_largest_first():
    ax = plots.importance(pd.Series({"a": 0.1, "b": -0.2, "c": 0.3, "d": -0.5}), n_variables=3)
    plt.close(ax.figure)
    assert [bar.get_width() for bar in ax.patches] == [0.3, 0.1, -0.2]
    assert [text.get_text() for text in ax.get_yticklabels()] == ["c", "a", "b"]
    assert ax.yaxis_inverted()


def test_partial_dependence_two_variables_draws_line_per_time_and_second_value(ax):
    example = get_example()
    table = effects.partial_dependence(
        example.forest, example.X, {"age": [70, 50], "smoker": None}, [0.2, 1]
    )
    plots.partial_dependence(table, spread=True, ax=ax)
    assert get_legend_labels(ax) == ["False, 0.2", "False, 1", "True, 0.2", "True, 1"]
    mean = table["mean"].to_dict()
    assert ax.lines[2].get_xydata().tolist() == [[age, mean[age, True, 0.2]] for age in (50, 70)]
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.collections)) == ("age", "Risk", 4)


def test_partial_dependence_with_curves_draws_them_before_mean(ax):
    example = get_example()
    table = effects.partial_dependence(example.forest, example.X[:5], "grade", 0.5)
    curves = effects.individual_curves(example.forest, example.X[:5], "grade", 0.5)
    plots.partial_dependence(table, curves=curves, ax=ax)
    np.testing.assert_array_equal(
        [line.get_ydata() for line in ax.lines], [*curves.values, table["mean"]]
    )
    assert [text.get_text() for text in ax.get_xticklabels()] == ["lo", "mid", "hi"]
    assert ax.get_ylabel() == "Risk at time 0.5"
    with pytest.raises(ValueError, match="same grid and times"):
        plots.partial_dependence(table[:2], curves=curves)


def test_calibration_two_times_draws_line_per_time(ax):
    example = get_example()
    table = metrics.calibration_table(
        example.y, example.forest.predict_survival(example.X, [0.5, 0.2]), [0.5, 0.2]
    )
    plots.calibration(table, ax=ax)
    assert get_legend_labels(ax) == ["0.5", "0.2"]
    expected = table.xs(0.2)[["predicted", "observed"]]
    np.testing.assert_array_equal(ax.lines[-1].get_xydata(), expected)


def test_concordance_by_trees_out_of_bag_draws_scores(ax):
    example = get_example()
    scores = effects.concordance_by_trees(
        example.forest, example.X, example.y, example.weight, n_points=5
    )
    plots.concordance_by_trees(scores, ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), scores.reset_index())
    assert ax.get_ylabel() == "Out-of-bag C"


def test_plots_invalid_mathtext_and_long_labels_render_as_plain_text():
    """Invalid mathtext raises when drawn, and labels that leave no space for the axes warn."""
    X, y, _ = simulate_cohort()
    long_label = INVALID_MATHTEXT + "\n\0" + "w" * 500
    X = pd.DataFrame(
        {
            INVALID_MATHTEXT: INVALID_MATHTEXT + X["site"],
            long_label: np.where(X["smoker"], long_label, INVALID_MATHTEXT),
        }
    )
    forest = ObliqueSurvivalForest(3, random_state=0).fit(X, y)
    all_axes = [
        plots.survival_curves(forest, X[:2], labels=[INVALID_MATHTEXT, long_label]),
        plots.importance(
            pd.Series({INVALID_MATHTEXT: 1.0, long_label: 2.0}, name=INVALID_MATHTEXT)
        ),
        plots.partial_dependence(
            effects.partial_dependence(forest, X, [INVALID_MATHTEXT, long_label])
        ),
        plots.partial_dependence(
            effects.partial_dependence(forest, X, [long_label, INVALID_MATHTEXT])
        ),
    ]
    for ax in all_axes:
        ax.figure.draw_without_rendering()
        plt.close(ax.figure)
    assert get_legend_labels(all_axes[0])[0] == all_axes[2].get_xlabel() == INVALID_MATHTEXT


WITHOUT_MATPLOTLIB = """
import inspect, pydoc, sys, typing
sys.modules["matplotlib"] = None
import pandas as pd
from orsf_ref import plots

for name in plots.__all__:
    plot = getattr(plots, name)
    assert str(inspect.signature(plot)).endswith("-> Axes")
    assert "ax" in typing.get_type_hints(plot)
    assert "ax:" in pydoc.render_doc(plot)
print("imported")
plots.importance(pd.Series({"a": 1.0}))
"""


def test_plots_without_matplotlib_have_signatures_and_raise_on_use():
    command = [sys.executable, "-c", WITHOUT_MATPLOTLIB]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.stdout == "imported\n", result.stderr
    message = "ImportError: This needs matplotlib: install orsf-ref with its `plot`"
    assert message in result.stderr


@pytest.mark.parametrize("module", [importance, effects], ids=["importance", "effects"])
def test_signature_of_public_function_evaluates(module):
    for name in module.__all__:
        assert "forest" in signature(getattr(module, name)).parameters


@pytest.mark.parametrize(
    "plot",
    [plots.importance, plots.partial_dependence, plots.calibration, plots.concordance_by_trees],
)
def test_plots_forest_instead_of_result_raises_type_error(plot):
    with pytest.raises(TypeError, match="Expected a"):
        plot(get_example().forest)


@pytest.mark.parametrize(("design", "start"), [("competing", None), ("competing_intervals", 1.0)])
def test_incidence_curves_draw_each_cause_from_start(ax, design, start):
    example = get_design(design, False)
    plots.incidence_curves(example.forest, example.X[:2], given_survival_to=start, ax=ax)
    lines = [line for line in ax.lines if len(line.get_xdata())]
    times = lines[0].get_xdata()
    expected = example.forest.predict_cumulative_incidence(
        example.X[:2], times, given_survival_to=start
    )
    assert times[0] == (start or 0)
    np.testing.assert_array_equal(
        [line.get_ydata() for line in lines], np.vstack(expected.swapaxes(0, 1))
    )
    assert [line.get_linestyle() for line in lines[::2]] == ["-", "--", ":"]
    assert get_legend_labels(ax) == ["Cause: 1", "Cause: 2", "Cause: 3", "0", "1"]


def test_partial_dependence_with_causes_labels_lines_or_axis(ax):
    example = get_design("competing", False)
    plots.partial_dependence(effects.partial_dependence(example.forest, example.X, 0, 2), ax=ax)
    assert get_legend_labels(ax) == ["1", "2", "3"]
    table = effects.partial_dependence(
        example.forest, example.X, 0, 2, cause=3, given_survival_to=1
    )
    assert plots.partial_dependence(table, ax=ax).get_ylabel() == "Risk (3) at time 2, from 1"
