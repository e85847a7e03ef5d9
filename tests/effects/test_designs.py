"""Effects for competing risks, entry times and intervals, against predictions for edited rows."""

from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from orsf_ref import effects, importance, metrics
from tests.perturbation.examples import DESIGN_OUTPUTS, get_design

TIMES = [2.5, 3.0]


@pytest.mark.parametrize(("out_of_bag", "is_weighted"), [(False, False), (True, True)])
@pytest.mark.parametrize(("design", "start"), DESIGN_OUTPUTS)
def test_individual_curves_each_design_matches_edited_rows(design, start, out_of_bag, is_weighted):
    example, expected = get_design(design, is_weighted), []
    for value in 1.0, -0.5:
        edited = np.column_stack([np.full(len(example.X), value), example.X[:, 1:]])
        predictions = example.predict_edited(edited, out_of_bag)
        if out_of_bag:
            predictions = replace(predictions, out_of_bag=copy(predictions.out_of_bag))
            predictions.out_of_bag.baselines = None
        expected.append(example.predict_outputs(predictions, TIMES, start))
    arguments = example.forest, example.X, {0: [1.0, -0.5]}, TIMES
    options = {"y": example.y, "sample_weight": example.weight, "out_of_bag": out_of_bag}
    curves = effects.individual_curves(*arguments, given_survival_to=start, **options)
    np.testing.assert_allclose(curves, np.hstack(expected)[example.weight > 0], atol=1e-11)
    table = effects.partial_dependence(*arguments, given_survival_to=start, **options)
    np.testing.assert_allclose(table["mean"], np.average(np.hstack(expected), 0, example.weight))
    if "competing" in design:
        assert table.index.names == ["x0", "cause", "time"]
        one = effects.partial_dependence(*arguments, cause=2, given_survival_to=start, **options)
        pd.testing.assert_frame_equal(one, table.xs(2, level="cause"), atol=1e-11)


@pytest.mark.parametrize("design", ["competing", "competing_intervals"])
def test_partial_dependence_mortality_matches_predict_for_each_cause(design):
    example = get_design(design, True)
    edited = np.column_stack([np.ones(len(example.X)), example.X[:, 1:]])
    table = effects.partial_dependence(example.forest, example.X, {0: 1})
    assert list(table.index) == [(1, 1), (1, 2), (1, 3)]
    np.testing.assert_allclose(table["mean"], example.forest.predict(edited).mean(axis=0))


def test_partial_dependence_time_lost_and_restricted_mean_sum_to_horizon():
    example = get_design("competing", False)
    lost, mean = (
        effects.partial_dependence(example.forest, example.X, {0: 1}, 2, kind=kind)["mean"]
        for kind in ("time_lost", "restricted_mean")
    )
    assert (len(lost), len(mean)) == (3, 1)
    assert lost.sum() + mean.sum() == pytest.approx(2)


def test_partial_dependence_curve_before_first_entry_names_given_survival_to():
    example = get_design("entry", False)
    y = example.y.copy()
    y["entry"] += 1
    y["time"] += 1
    with pytest.raises(ValueError, match="given_survival_to must be at least 1"):
        effects.partial_dependence(copy(example.forest).fit(example.X, y), example.X, 0, 3)


def test_summary_and_interactions_all_causes_equal_each_cause_alone():
    example = get_design("competing_intervals", False)
    forest, X, y = example.forest, example.X, example.y
    options = {"given_survival_to": 1, "n_variables": 2, "importance": importance.anova(forest)}
    table, one = (effects.summary(forest, X, y, 3, cause=c, **options) for c in (None, 2))
    assert table.index.names == ["variable", "value", "cause", "time"]
    np.testing.assert_allclose(one, table.xs(2, level="cause"))
    table, one = (effects.interactions(forest, X, [0, 1, 4], cause=c) for c in (None, 2))
    pd.testing.assert_frame_equal(one, table.xs(2, level="cause"))


@pytest.mark.parametrize("cause", [None, 2])
@pytest.mark.parametrize("design", ["competing", "competing_intervals"])
def test_concordance_by_trees_and_selection_start_from_out_of_bag_score(design, cause):
    example = get_design(design, True)
    forest, data = example.forest, (example.X, example.y, example.weight)
    predictions = forest.out_of_bag(*data)
    expected = np.mean([
        metrics.concordance_index(
            example.y, predictions.predict(cause=label), sample_weight=example.weight, cause=label
        )
        for label in ([cause] if cause else forest.causes_)
    ])  # fmt: skip
    scores = effects.concordance_by_trees(forest, *data, cause=cause)
    steps = effects.backward_selection(forest, *data, cause=cause, min_variables=4)
    assert [scores.iloc[-1], steps["concordance"].iloc[0]] == pytest.approx([expected] * 2)
    assert steps["dropped"].iloc[0] == [importance.combined(forest, *data, cause=cause).idxmin()]
