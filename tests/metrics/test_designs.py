"""Competing risks, entry times and landmarks. designs.R computed the expected values."""

import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator
from sklearn.model_selection import cross_val_score

from orsf_ref import metrics
from orsf_ref.inputs import competing_risks_target, survival_target

EXPECTED = json.loads(Path(__file__).with_name("designs.json").read_text())
assert_close = partial(np.testing.assert_allclose, rtol=0, atol=1e-9)
each_competing_case = pytest.mark.parametrize(
    "case", EXPECTED["competing"].values(), ids=EXPECTED["competing"]
)
each_horizon_metric = pytest.mark.parametrize(
    "metric",
    [
        metrics.time_dependent_auc,
        metrics.brier_score,
        metrics.index_of_prediction_accuracy,
        metrics.calibration_table,
    ],
)

# At the landmark 1: b has a gap, c enters later, e has left, and d and f have events.
SUBJECT = np.array(list("aabbcddeffg"))
ENTRY = np.array([2, 0, 0, 3, 2, 0, 1, 0, 1, 3, 0])
TIME = np.array([6, 2, 2.5, 4, 3, 1, 3, 1, 3, 4, 9])
CAUSE = np.array([1, 0, 0, 1, 1, 0, 1, 1, 0, 2, 0])
INTERVALS = competing_risks_target(TIME, CAUSE, entry=ENTRY)
LANDMARK_ROWS = [1, 2, 6, 8, 10]
LANDMARK_Y = competing_risks_target([6, 2.5, 3, 4, 9], [1, 0, 1, 2, 0])


@each_competing_case
@pytest.mark.parametrize("cause", [1, 2])
@pytest.mark.parametrize(("key", "weights"), [("unweighted", None), ("counted", "counts")])
def test_scores_with_competing_risks_match_risk_regression(case, cause, key, weights):
    y, times = competing_risks_target(case["time"], case["cause"]), case["times"]
    risk, expected = np.array(case["risk"]), case["by_cause"][cause - 1][key]
    options = {"sample_weight": case.get(weights), "cause": cause}
    ipa = partial(metrics.index_of_prediction_accuracy, y, **options)

    assert_close(metrics.time_dependent_auc(y, risk, times, **options), expected["auc"])
    assert_close(metrics.brier_score(y, 1 - risk, times, **options), expected["brier"])
    assert_close(metrics.integrated_brier_score(y, 1 - risk, times, **options), expected["ibs"])
    assert_close([ipa(1 - r, t) for r, t in zip(risk.T, times, strict=True)], expected["ipa"])


@each_competing_case
@pytest.mark.parametrize(("index", "label"), [(0, "relapse"), (1, "death")])
def test_concordance_and_incidence_with_labels_match_survival_package(case, index, label):
    labels = np.array(["none", "relapse", "death"])[case["cause"]]
    y = competing_risks_target(case["time"], labels, censored="none")
    risk, expected = np.array(case["risk"]), case["by_cause"][index]
    options = {"sample_weight": case["weight"], "cause": label}
    table = metrics.calibration_table(y, 1 - risk, case["times"], n_groups=1, **options)

    assert_close(metrics.concordance_index(y, risk, **options)[0], expected["concordance"])
    assert_close(table["observed"], expected["incidence"])
    assert_close(table["standard_error"], expected["standard_error"])


@pytest.mark.parametrize(("key", "cause"), [("any", metrics.ANY_EVENT), ("second", 2)])
def test_concordance_index_with_intervals_matches_survival_package(key, cause):
    case = EXPECTED["intervals"]
    y = competing_risks_target(case["time"], case["cause"], entry=case["entry"])
    risk, expected = np.outer(case["risk"], [1, -1, 0]), case["concordance"][key]
    actual = metrics.concordance_index(y, risk, sample_weight=case["weight"], cause=cause)
    assert_close(actual, [expected, 1 - expected, 0.5])


def test_concordance_index_with_disjoint_follow_up_raises():
    with pytest.raises(ValueError, match="no comparable pair"):
        metrics.concordance_index(survival_target([1, 2], [1, 1], entry=[0, 1]), [2, 1])


@each_horizon_metric
def test_metric_at_landmark_scores_final_outcomes_of_rows_at_risk(metric):
    values = np.full(len(INTERVALS), np.nan)
    values[LANDMARK_ROWS] = 0.7, 0.2, 0.4, 0.3, 0.9
    actual = metric(INTERVALS, values, 5, cause=1, given_survival_to=1, groups=SUBJECT)
    assert_close(actual, metric(LANDMARK_Y, values[LANDMARK_ROWS], 5, cause=1))


def test_integrated_brier_score_at_landmark_without_entry_equals_shifted_times():
    time, event = np.arange(1, 9), np.array([1, 1, 0, 1, 0, 1, 1, 0])
    survival = np.outer(time / 9, [1, 0.8, 0.7])
    y, shifted = survival_target(time, event), survival_target(time[2:] - 2, event[2:])
    actual = metrics.integrated_brier_score(y, survival, [4, 6, 7], given_survival_to=2)
    assert_close(actual, metrics.integrated_brier_score(shifted, survival[2:], [2, 4, 5]))


def test_evaluation_times_at_landmark_are_event_times_of_cause():
    options = {"given_survival_to": 1, "groups": SUBJECT}
    assert metrics.evaluation_times(INTERVALS, cause=2, **options).tolist() == [4]
    assert metrics.evaluation_times(INTERVALS, cause=metrics.ANY_EVENT, **options).tolist() == [4]


@each_horizon_metric
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cause": None}, r"cause must be one of .*1, 2.*ANY_EVENT.*got None"),
        ({"cause": "1"}, "cause must be one of .*got '1'"),
        ({"given_survival_to": None}, "given_survival_to is required"),
        ({"given_survival_to": 9}, "No row of y is at risk at given_survival_to=9"),
        ({"given_survival_to": 6}, "times must not precede given_survival_to=6"),
        ({"groups": np.full(11, "a")}, "Subject 'a' has overlapping"),
    ],
)
def test_metric_with_incomplete_design_raises(metric, options, message):
    options = {"cause": 1, "given_survival_to": 1, "groups": SUBJECT} | options
    with pytest.raises(ValueError, match=message):
        metric(INTERVALS, np.full(11, 0.5), 5, **options)


def test_brier_score_with_one_continued_interval_and_no_groups_raises():
    y = survival_target([2, 6, 3], [0, 1, 1], entry=[0, 2, 0])
    with pytest.raises(ValueError, match="groups is required"):
        metrics.brier_score(y, np.full(3, 0.5), 5, given_survival_to=0)


def test_concordance_index_with_cause_but_no_causes_raises():
    with pytest.raises(ValueError, match="cause is 1, but y has no causes"):
        metrics.concordance_index(survival_target([1, 2], [1, 1]), [2, 1], cause=1)


@pytest.mark.parametrize("digits", [0, 1, 9])
@pytest.mark.parametrize(("size", "landmark"), [(30, 4), (3000, 4), (3000, 9)])
def test_brier_score_with_rounded_delayed_entry_needs_no_groups(digits, size, landmark):
    rng = np.random.default_rng(digits)
    entry = rng.uniform(0, 10, size)
    time = entry + 1 + rng.exponential(4, size)
    y = survival_target(time.round(digits), rng.random(size) < 0.5, entry=entry.round(digits))
    assert_close(metrics.brier_score(y, np.full(size, 0.5), 10, given_survival_to=landmark), 0.25)


@pytest.mark.parametrize(("digits", "shuffle"), [(0, False), (9, False), (9, True)])
def test_brier_score_with_staggered_intervals_and_no_groups_raises(digits, shuffle):
    rng = np.random.default_rng(0)
    visits = rng.uniform(1, 9, (100, 3)).cumsum(axis=1).round(digits)
    event = np.c_[np.zeros(100), rng.random(100) < 0.5]
    y = survival_target(visits[:, 1:].ravel(), event.ravel(), entry=visits[:, :2].ravel())
    with pytest.raises(ValueError, match="groups is required"):
        metrics.brier_score(
            rng.permutation(y) if shuffle else y, np.full(200, 0.5), 9, given_survival_to=5
        )


class TwoCauseModel(BaseEstimator):
    """Constant hazards of causes 1 and 2, which are the columns of X."""

    def fit(self, X, y):
        return self

    def predict(self, X, cause=None):
        return X if cause is None else X[:, cause - 1]

    def predict_survival(self, X, times, given_survival_to=0):
        return np.exp(-np.outer(X.sum(axis=1), np.subtract(times, given_survival_to)))

    def predict_risk(self, X, times, cause=None, given_survival_to=0):
        fraction = 1 if cause is None else X[:, [cause - 1]] / X.sum(axis=1, keepdims=True)
        return fraction * (1 - self.predict_survival(X, times, given_survival_to))


HAZARDS = np.random.default_rng(0).uniform(0.01, 0.3, (11, 2))


@pytest.mark.parametrize(
    ("cause", "averaged"), [(None, [1, 2]), (2, [2]), (metrics.ANY_EVENT, [None])]
)
def test_scorer_with_routed_groups_matches_metrics_at_default_landmark(cause, averaged):
    model, rows = TwoCauseModel(), np.arange(11)
    brier, concordance = [], []
    for label in averaged:  # The most rows, six, are at risk at time 2.
        options = {"cause": label or metrics.ANY_EVENT, "groups": SUBJECT}
        survival = 1 - model.predict_risk(HAZARDS, [5], label, 2)
        brier += [metrics.brier_score(INTERVALS, survival, 5, given_survival_to=2, **options)]
        risk = HAZARDS.sum(axis=1) if label is None else HAZARDS[:, label - 1]
        concordance += [metrics.concordance_index(INTERVALS, risk, **options)]

    for name, times, expected in [
        ("neg_brier_score", 5, -np.mean(brier)),
        ("concordance_index", None, np.mean(concordance)),
    ]:
        scoring = pickle.loads(pickle.dumps(metrics.scorer(name, times, cause=cause)))
        with sklearn.config_context(enable_metadata_routing=True):
            options = {"scoring": scoring, "cv": [(rows, rows)], "params": {"groups": SUBJECT}}
            assert_close(cross_val_score(model, HAZARDS, INTERVALS, **options), expected)


def test_scorer_with_no_case_of_one_cause_averages_other_causes():
    arguments = TwoCauseModel(), HAZARDS[:5], LANDMARK_Y
    expected = metrics.scorer("time_dependent_auc", 3, cause=1)(*arguments)
    assert metrics.scorer("time_dependent_auc", 3)(*arguments) == expected
