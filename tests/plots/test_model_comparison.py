"""The plots that overlay several models."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from orsf_ref import metrics, plots
from tests.metrics.test_evaluation import RISKS, TIMES, Y


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_scores_by_time_draws_sorted_estimates_of_each_model():
    result = metrics.evaluate_models(Y, RISKS, TIMES, cause=1)
    ax = plots.scores_by_time(result, "brier", ax=Figure().subplots())
    expected = metrics.brier_score(Y, 1 - RISKS["b"], TIMES, cause=1).sort_index()
    assert (get_legend_labels(ax), ax.get_ylabel()) == (["a", "b"], "Brier score")
    np.testing.assert_allclose(ax.lines[1].get_xydata(), expected.reset_index())
    with pytest.raises(ValueError, match=r"metric must be one of .*auc"):
        plots.scores_by_time(result, "AUC")


def test_scores_by_time_with_one_horizon_draws_labelled_row_for_each_subgroup():
    risks = {"a": RISKS["a"][:, 0]}
    result = metrics.evaluate_models(Y, risks, 1, cause=1, subgroups=["x", "y"] * 100)
    ax = plots.scores_by_time(result, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a, x", "a, y"]
    assert ax.get_xlabel() == "AUC at time 1"


def test_decision_curve_labels_models_and_default_strategies():
    curves = metrics.decision_curve(Y, RISKS, TIMES, cause=1, thresholds=[0.4, 0.2])
    ax = plots.decision_curve(curves.scores.query("time == 1"), ax=Figure().subplots())
    assert get_legend_labels(ax) == ["a", "b", "treat all", "treat none"]
    assert ax.lines[0].get_xdata().tolist() == [0.2, 0.4]
    with pytest.raises(ValueError, match="the plot shows one"):
        plots.decision_curve(curves)


def test_calibration_plots_with_two_models_label_each_model_and_horizon():
    tables = {m: metrics.calibration_table(Y, 1 - r, TIMES, cause=1) for m, r in RISKS.items()}
    curves = metrics.calibration_curve(Y, RISKS, TIMES, cause=1)
    for plot, data in [(plots.calibration, tables), (plots.calibration_curve, curves)]:
        labels = get_legend_labels(plot(data, ax=Figure().subplots()))
        assert sorted(labels) == ["a, 0.5", "a, 1", "b, 0.5", "b, 1"]
