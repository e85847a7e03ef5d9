"""Forests of competing risks, against closed forms, the reference and known truths."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

from orsf_ref import (
    CoxRegression,
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    TunedObliqueCompetingRisksForest,
    competing_risks_target,
    metrics,
    survival_target,
)
from orsf_ref.ensemble import baseline
from orsf_ref.inputs import create_target
from orsf_ref.model_selection import cross_val_predict_risk
from orsf_ref.reference.forest import predict_incidence
from tests.outcome_kinds import simulate_rows

X, OUTCOME = simulate_rows("competing", 300)
Y, TIMES = create_target(OUTCOME), np.array([0.0, 0.5, 1.25, 3.0])
WEIGHT = np.random.default_rng(0).uniform(0.5, 2, len(X))


def fit(y=Y, weight=None, n_estimators=30, **options):
    forest = ObliqueCompetingRisksForest(n_estimators, backend="numpy", random_state=0, **options)
    return forest.fit(X, y, weight)


@pytest.mark.filterwarnings("ignore:No tree has a split")
def test_incidence_of_one_leaf_equals_aalen_johansen_fractions():
    y = competing_risks_target([0, 2, 2, 2, 3, 5, 5, 7, 8, 9], [1, 1, 2, 0, 2, 1, 0, 2, 1, 0])
    x = np.zeros((10, 1))
    forest = ObliqueCompetingRisksForest(1, bootstrap=False, backend="numpy").fit(x, y)
    expected = [[0.1, 0.1, 0.2, 19 / 60, 17 / 36], [0, 0, 13 / 60, 13 / 60, 67 / 180]]
    assert_allclose(
        forest.predict_cumulative_incidence(x[:1], [0, 1, 4, 6, 9])[0], expected, 0, 1e-14
    )
    # Up to time 4, cause 1 takes 0.1 from time 0 and 0.1 from 2; cause 2 takes 0.1 and 7 / 60.
    assert_allclose(forest.predict_time_lost(x[:1], 4)[0, :, 0], [0.6, 0.2 + 7 / 60])


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["unweighted", "weighted"])
def test_incidence_and_mortality_equal_reference(weight):
    forest = fit(weight=weight, n_estimators=5)
    (block,), x = forest.forest_.blocks, forest.predictions(X[:9]).x
    expected = predict_incidence(block, x, np.arange(len(forest.unique_times_)))
    assert_allclose(
        forest.predict_cumulative_incidence(X[:9], forest.unique_times_), expected, 0, 1e-14
    )
    assert_allclose(forest.predict(X[:9]), expected.sum(axis=2), 1e-12)
    assert_array_equal(forest.predict(X[:9], cause=2), forest.predict(X[:9])[:, 1])


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("is_out_of_bag", [False, True])
@pytest.mark.parametrize("start", [None, 0.5, np.linspace(0, 1, len(X))])
def test_incidences_and_survival_sum_to_one(weight, is_out_of_bag, start):
    forest, condition = fit(weight=weight), {"given_survival_to": start}
    predictions = forest.out_of_bag(X, Y, weight) if is_out_of_bag else forest.predictions(X)
    incidence = predictions.predict_cumulative_incidence(TIMES, **condition)
    assert_allclose(incidence.sum(axis=1) + predictions.predict_survival(TIMES, **condition), 1)
    assert_allclose(
        incidence[:, 2], predictions.predict_risk(TIMES, cause=3, **condition), 0, 1e-14
    )
    assert incidence.min() >= 0
    time_lost = predictions.predict_time_lost(TIMES, **condition).sum(axis=1)
    elapsed = np.maximum(TIMES - np.broadcast_to(0 if start is None else start, len(X))[:, None], 0)
    assert_allclose(
        time_lost + predictions.predict_restricted_mean(TIMES, **condition), elapsed, 0, 1e-12
    )


def test_conditional_curves_equal_ratios_and_their_areas():
    forest, grid = fit(), np.arange(5, 31) / 10  # Every time is a multiple of 0.1.
    survival, incidence = (
        forest.predict_survival(X, grid),
        forest.predict_cumulative_incidence(X, grid),
    )
    expected = (incidence - incidence[:, :, :1]) / survival[:, None, :1]
    actual = forest.predict_cumulative_incidence(X, grid, given_survival_to=0.5)
    assert_allclose(actual, expected, 0, 1e-13)
    time_lost = forest.predict_time_lost(X, 3.0, given_survival_to=0.5)[:, :, 0]
    assert_allclose(time_lost, 0.1 * expected[:, :, :-1].sum(axis=2), 0, 1e-12)
    hazard = forest.predict_cumulative_hazard(X, [0.5, 2])
    conditional = forest.predict_cumulative_hazard(X, [0.1, 2], given_survival_to=0.5)
    assert_allclose(conditional, hazard - hazard[:, :1])


@pytest.mark.parametrize("is_out_of_bag", [False, True])
def test_curves_with_start_for_each_row_equal_those_with_one_start(is_out_of_bag, monkeypatch):
    monkeypatch.setattr("orsf_ref.ensemble.evaluator.MAX_DISTINCT_TIMES", 2)
    monkeypatch.setattr("orsf_ref.ensemble.evaluator.CHUNK_CELLS", 50 * X.shape[1])
    forest, start = fit(), np.arange(len(X)) * 3 % 5 / 4
    predictions = forest.out_of_bag(X, Y) if is_out_of_bag else forest.predictions(X)
    for predict in predictions.predict_risk, predictions.predict_time_lost:
        actual = predict(TIMES, given_survival_to=start)
        for time in np.unique(start):
            expected = predict(TIMES, given_survival_to=time)
            assert_allclose(actual[start == time], expected[start == time], 0, 1e-13)


@pytest.mark.filterwarnings("ignore:.*in every tree's sample")
def test_out_of_bag_late_incidence_is_independent_of_other_times(monkeypatch):
    monkeypatch.setattr(baseline, "MAX_EVENT_TIMES", 3)
    forest = fit(n_estimators=8)
    predict, times = (
        forest.out_of_bag(X, Y).predict_cumulative_incidence,
        forest.forest_.event_times,
    )
    together = predict(times)
    for index, time in enumerate(times[:12]):
        assert_allclose(predict([time])[:, :, 0], together[:, :, index], 0, 1e-15)


def test_out_of_bag_auc_of_rare_cause_on_noise_is_one_half():
    aucs = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x, time = rng.normal(size=(400, 3)), rng.exponential(size=400)
        y = competing_risks_target(time, np.where(np.arange(400) < 8, 2, 1))
        forest = ObliqueCompetingRisksForest(60, backend="numpy", random_state=seed).fit(x, y)
        risk = forest.out_of_bag(x, y).predict_risk([2.0], cause=2)
        aucs.append(metrics.time_dependent_auc(y, risk, [2.0], cause=2))
    assert np.mean(aucs) == pytest.approx(0.5, abs=3 * np.std(aucs) / np.sqrt(len(aucs)))


def test_forest_with_labels_sorts_causes_and_survives_pickling():
    labels = np.array(["none", "relapse", "death", "transplant"])[OUTCOME.cause]
    forest = fit(competing_risks_target(OUTCOME.time, labels, censored="none"), oob_score=True)
    assert forest.causes_.tolist() == ["death", "relapse", "transplant"]
    assert forest.oob_score_ > 0.65
    assert_array_equal(pickle.loads(pickle.dumps(forest)).predict(X), forest.predict(X))


def test_cross_validation_and_tuning_score_the_causes():
    forest = ObliqueCompetingRisksForest(10, backend="numpy", random_state=0)
    assert cross_val_score(forest, X, Y, cv=2).min() > 0.6
    candidates = [{"min_samples_leaf": 140}, {}]
    tuned = TunedObliqueCompetingRisksForest(
        10, candidates=candidates, n_kept=1, backend="numpy", random_state=0
    )
    assert tuned.fit(X, Y).trials_["kept"].tolist() == [False, True]
    assert tuned.predict_cumulative_incidence(X, TIMES).shape == (len(X), 3, len(TIMES))


def test_estimator_with_other_outcome_kind_raises():
    with pytest.raises(ValueError, match="Fit an ObliqueCompetingRisksForest"):
        ObliqueSurvivalForest(1).fit(X, Y)
    with pytest.raises(ValueError, match="competing_risks_target"):
        fit(survival_target(OUTCOME.time, OUTCOME.event))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cause": 4}, r"cause must be one of \[1, 2, 3\]"),
        ({"given_survival_to": [1, 2]}, "given_survival_to must be one finite time"),
        ({"given_survival_to": -1}, "given_survival_to must not be NaN or negative"),
    ],
)
def test_predict_risk_with_invalid_argument_raises(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(n_estimators=1).predict_risk(X, TIMES, **arguments)


def test_predict_with_start_times_in_another_order_raises():
    frame = pd.DataFrame(X)
    with pytest.raises(ValueError, match="X and given_survival_to have the same index labels"):
        fit(n_estimators=1).predict_time_lost(frame, 1, given_survival_to=frame[0].abs()[::-1])


def test_score_with_cause_of_one_event_averages_the_other_causes():
    cause = np.minimum(OUTCOME.cause, 2)
    cause[np.flatnonzero(OUTCOME.event)[0]] = 3
    y = competing_risks_target(OUTCOME.time, cause)
    forest = fit(y, n_estimators=5)
    scores = [metrics.concordance_index(y, forest.predict(X, cause=c), cause=c) for c in (1, 2)]
    assert forest.score(X, y) == pytest.approx(np.mean(scores))


def test_cox_and_cross_validation_with_start_times_in_another_order_raise():
    frame, message = pd.DataFrame(X), "X and given_survival_to have the same index labels"
    start = frame[0].abs()[::-1]
    with pytest.raises(ValueError, match=message):
        CoxRegression().fit(frame, Y).predict_risk(frame, 1, given_survival_to=start)
    with pytest.raises(ValueError, match=message):
        cross_val_predict_risk(CoxRegression(), frame, Y, 1, given_survival_to=start)
