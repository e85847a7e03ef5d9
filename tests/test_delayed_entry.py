"""Forests with entry times, against closed forms and the reference."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from orsf_ref import (
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    TunedObliqueSurvivalForest,
    node_solver,
    survival_target,
)
from orsf_ref.inputs import create_target
from orsf_ref.reference import create_cohort
from orsf_ref.reference.pooling import predict_pooled_curves, predict_pooled_mortality
from tests.outcome_kinds import simulate_rows

pytestmark = pytest.mark.filterwarnings("ignore:No tree has a split")

X, OUTCOME = simulate_rows("intervals", 150)
Y = create_target(OUTCOME)


def fit_one_leaf(entry, time, event):
    forest = ObliqueSurvivalForest(1, bootstrap=False, backend="numpy")
    return forest.fit(np.zeros((len(time), 1)), survival_target(time, event, entry))


def fit(n_estimators=10, **options):
    forest = ObliqueSurvivalForest(n_estimators, backend="numpy", random_state=0, **options)
    return forest.fit(X, Y, groups=OUTCOME.subject)


def test_curves_of_one_leaf_with_entry_tied_to_event_equal_closed_form():
    forest = fit_one_leaf(
        [0, 0, 0, 0, 2, 2, 3, 5], [2, 3, 5, 6, 4, 7, 6, 8], [1, 1, 0, 1, 1, 0, 1, 1]
    )
    assert_allclose(forest.predict_survival([[0]], [2, 3, 4, 6]), [[0.75, 0.6, 0.48, 0.24]])
    assert_allclose(
        forest.predict_cumulative_hazard([[0]], [2, 3, 4, 6]), [[0.25, 0.45, 0.65, 1.15]]
    )
    assert_allclose(forest.predict_survival([[0]], [1, 4], given_survival_to=2), [[1, 0.64]])
    assert_allclose(forest.predict_restricted_mean([[0]], 5, given_survival_to=2), [[2.44]])
    assert_allclose(forest.predict([[0]]), [0.25 + 0.45 + 0.65 + 1.15 + 2.15])


def test_curve_across_time_without_anyone_at_risk_raises():
    forest = fit_one_leaf([1, 1, 5, 5], [2, 3, 6, 7], [1, 0, 1, 0])
    with pytest.raises(ValueError, match=r"given_survival_to must be at least 1 .* from 0 to 1"):
        forest.predict_survival([[0]], 2)
    with pytest.raises(ValueError, match=r"given_survival_to must be at least 5 .* from 3 to 5"):
        forest.predict_risk([[0]], 6, given_survival_to=1)
    assert forest.predict_survival([[0]], 3, given_survival_to=1).tolist() == [[0.5]]
    assert forest.predict_survival([[0]], 6, given_survival_to=5).tolist() == [[0.5]]


def test_conditional_curve_after_risk_set_of_one_fails_is_defined():
    forest = fit_one_leaf([0, 1, 1], [1, 2, 3], [1, 1, 0])
    assert_allclose(forest.predict_survival([[0], [0]], 2, given_survival_to=[0, 1]), [[0], [0.5]])


@pytest.mark.filterwarnings("ignore:.*weight")
@pytest.mark.parametrize("scale", [1e3, 1e12, 1e40, 1e90])
def test_curve_after_heavy_rows_leave_equals_closed_form(scale):
    """Three rows of weight 0.3 remain after time 4, so the hazards are 1/3 and 1/2."""
    y = survival_target([2, 3, 4, 5, 6, 7], [1, 1, 0, 1, 1, 0], [0, 1, 1.5, 0, 0, 0])
    weight = [0.7 * scale, 0.1 * scale, scale / 3, 0.3, 0.3, 0.3]
    forest = ObliqueSurvivalForest(7, bootstrap=False).fit(np.zeros((6, 1)), y, weight)
    assert_allclose(
        forest.predict_cumulative_hazard([[0]], [5, 6], given_survival_to=4),
        [[1 / 3, 5 / 6]],
        1e-13,
    )
    hazard = forest.predict_cumulative_hazard([[0]], [4, 6])
    assert_allclose(np.diff(hazard), [[5 / 6]], 1e-13)


@pytest.mark.parametrize("design", ["entry", "intervals", "competing_intervals"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_pooled_curves_and_mortality_equal_reference(design, is_weighted):
    x, outcome = simulate_rows(design, 150)
    y, weight = create_target(outcome), 1 + is_weighted * (np.arange(len(x)) % 3)
    estimator = ObliqueCompetingRisksForest if outcome.causes else ObliqueSurvivalForest
    forest = estimator(6, backend="numpy", random_state=0).fit(x, y, weight, outcome.subject)
    (block,), cohort = forest.forest_.blocks, create_cohort(x, outcome, weight)
    for row, leaves in enumerate(forest.apply(x[:4]) + block.arrays.first_leaf[:-1]):
        curves, incidence = predict_pooled_curves(cohort, block.leaf_rows, leaves, start=0.7)
        arguments, condition = (x[[row]], curves.times), {"given_survival_to": 0.7}
        assert_allclose(
            forest.predict_survival(*arguments, **condition)[0], curves.survival, 0, 1e-10
        )
        hazard = forest.predict_cumulative_hazard(*arguments, **condition)[0]
        assert_allclose(hazard, curves.cumulative_hazard, 1e-10)
        if outcome.causes:
            actual = forest.predict_cumulative_incidence(*arguments, **condition)[0]
            assert_allclose(actual, incidence, 0, 1e-10)
            time_lost = forest.predict_time_lost(*arguments, **condition)[0, :, -1]
            assert_allclose(time_lost, incidence[:, :-1] @ np.diff(curves.times), 0, 1e-10)
        cause = 2 if outcome.causes else None
        expected = predict_pooled_mortality(cohort, block.leaf_rows, leaves, cause)
        assert forest.predict(x[[row]], cause=cause)[0] == pytest.approx(expected, 1e-10)


def test_conditional_survival_equals_ratio_of_survival():
    forest = fit()
    survival = forest.predict_survival(X, [1, 2, 3])
    assert_allclose(
        forest.predict_survival(X, [1, 2, 3], given_survival_to=1), survival / survival[:, :1]
    )


def test_path_multiplies_the_survival_of_its_intervals():
    forest = fit()
    first = forest.predict_survival(X[[0]], 1.5, given_survival_to=0.5)[0, 0]
    second = forest.predict_survival(X[[2]], 3, given_survival_to=1.5)[0, 0]
    other = forest.predict_survival(X[[1]], [1.5, 3], given_survival_to=1)[0]
    paths = forest.path_predictions(X[[2, 1, 0]], entry=[1.5, 1, 0.5], groups=["b", "a", "b"])
    assert_allclose(paths.predict_survival([1.5, 3]), [[first, first * second], other])
    assert paths.predict_survival(3, given_survival_to=1.5)[0, 0] == pytest.approx(second)
    with pytest.raises(ValueError, match="given_survival_to must not precede"):
        paths.predict_survival(3, given_survival_to=0.7)
    with pytest.raises(ValueError, match="entry must differ"):
        forest.path_predictions(X[:2], entry=[1, 1])


def test_path_incidence_and_time_lost_equal_sums_over_its_intervals():
    x, outcome = simulate_rows("competing_intervals", 150)
    forest = ObliqueCompetingRisksForest(5, backend="numpy", random_state=0)
    forest.fit(x, create_target(outcome), groups=outcome.subject)
    bounds, expected, survival = [0.5, 1.0, 2.0, 3.0], 0.0, 1.0
    times = np.append(forest.unique_times_[forest.unique_times_ < 3], 3.0)
    for row, (start, stop) in enumerate(pairwise(bounds)):
        arguments, condition = (x[[row]], np.minimum(times, stop)), {"given_survival_to": start}
        expected += survival * forest.predict_cumulative_incidence(*arguments, **condition)[0]
        survival *= forest.predict_survival(*arguments, **condition)[0, -1]
    paths = forest.path_predictions(x[[5, 0, 1, 2]], [0.5, *bounds[:3]], groups=[0, 1, 1, 1])
    assert_allclose(paths.predict_cumulative_incidence(times)[1], expected, 0, 1e-14)
    assert_allclose(paths.predict_time_lost(3)[1, :, 0], expected[:, :-1] @ np.diff(times), 1e-12)


def test_out_of_bag_curves_use_only_trees_without_the_subject():
    forest = fit(40, oob_score=True)
    predictions = forest.out_of_bag(X, Y)
    risk = predictions.predict_risk(3, given_survival_to=2)[:, 0]
    in_bag = forest.predict_risk(X, 3, given_survival_to=2)[:, 0]
    has_event = OUTCOME.event & (OUTCOME.time > 2) & (OUTCOME.time <= 3)
    assert (in_bag - risk)[has_event].mean() > 0.02
    assert 0.65 < forest.oob_score_ < forest.score(X, Y)


def test_predictions_do_not_depend_on_other_rows_or_pickling():
    forest = fit()
    survival = forest.predict_survival(X, [1, 3])
    assert_array_equal(
        pickle.loads(pickle.dumps(forest)).predict_survival(X[5:9], [1, 3]), survival[5:9]
    )


def test_tuning_with_entry_times_prefers_trees_that_split():
    candidates = [{"min_samples_leaf": 140}, {}]
    tuned = TunedObliqueSurvivalForest(
        5, candidates=candidates, n_kept=1, backend="numpy", random_state=0
    )
    trials = tuned.fit(X, Y, groups=OUTCOME.subject).trials_
    assert -1e-3 < trials["oob_gain"][0] <= 0  # One rate for all, which 64 samples estimate.
    assert trials["kept"].tolist() == [False, True]


def test_solver_without_entry_parameter_is_rejected():
    @node_solver
    def ignores_entry(x, time, event, weight, generator):
        return np.ones(x.shape[1])

    with pytest.raises(ValueError, match=r"does not declare the outcome_kinds \['delayed_entry'\]"):
        fit(solver=ignores_entry)


def test_solver_with_entry_parameter_receives_entry_times():
    intervals = set()

    @node_solver
    def records_entry(x, time, event, weight, generator, entry):
        intervals.update(zip(entry, time, strict=True))
        return np.ones(x.shape[1])

    fit(1, solver=records_entry, bootstrap=False)
    assert intervals == set(zip(OUTCOME.entry, OUTCOME.time, strict=True))
    intervals.clear()
    ObliqueSurvivalForest(1, solver=records_entry).fit(X, survival_target(Y["time"], Y["event"]))
    assert {entry for entry, _ in intervals} == {-np.inf}
