"""Estimates and standard errors against the values that intervals.R computed."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from orsf_ref import metrics
from orsf_ref.inputs import competing_risks_target

EXPECTED = json.loads(Path(__file__).with_name("intervals.json").read_text())
TIMES = EXPECTED["times"]
assert_close = partial(np.testing.assert_allclose, rtol=0, atol=1e-9)

pytestmark = pytest.mark.parametrize("case", EXPECTED["cases"].values(), ids=EXPECTED["cases"])


def call_on_case(function, case, is_weighted=True, **options):
    y = competing_risks_target(case["time"], case["cause"])
    if is_weighted:
        options |= {"sample_weight": case["weight"], "groups": case["cluster"]}
    return function(y, case["risks"], TIMES, cause=1, **options)


def assert_rows_match(rows, expected, tolerance=1e-9):
    assert len(rows) == np.size(expected["estimate"])
    assert_close(rows["estimate"], expected["estimate"])
    assert_close(rows["standard_error"], expected["error"], atol=tolerance)


@pytest.mark.parametrize("metric", ["auc", "brier", "ipa"])
def test_evaluate_models_scores_match_risk_regression(case, metric):
    scores = call_on_case(metrics.evaluate_models, case, False, metrics=metric).scores
    assert_rows_match(scores.query("model == 'a'"), case["unweighted"]["scores"][metric])


@pytest.mark.parametrize("metric", ["auc", "brier"])
def test_evaluate_models_contrasts_match_risk_regression(case, metric):
    contrasts = call_on_case(metrics.evaluate_models, case, False, metrics=metric).contrasts
    assert_rows_match(contrasts, case["unweighted"]["contrasts"][metric])
    assert_close(contrasts["p_value"], case["unweighted"]["contrasts"][metric]["p"])


def test_evaluate_models_concordance_with_weights_and_clusters_matches_survival_package(case):
    for metric, expected in case["concordance"].items():
        scores = call_on_case(metrics.evaluate_models, case, metrics=metric).scores
        assert_rows_match(scores.query("model == 'a'"), expected)


@pytest.mark.parametrize("metric", ["observed_expected", "calibration_slope", "ici"])
def test_evaluate_models_calibration_matches_numerical_jackknife(case, metric):
    scores = call_on_case(metrics.evaluate_models, case, metrics=metric).scores
    assert_rows_match(scores.query("model == 'a'")[-1:], case["measures"][metric], 1e-6)


def test_decision_curve_matches_numerical_jackknife(case):
    scores = call_on_case(metrics.decision_curve, case, thresholds=0.4).scores
    assert_rows_match(scores.query("model == 'a'")[-1:], case["measures"]["net_benefit"], 1e-6)


def test_calibration_curve_matches_numerical_jackknife(case):
    curve = call_on_case(metrics.calibration_curve, case).query("model == 'a' and time == 5.5")
    assert_rows_match(curve[:1], case["measures"]["curve"], 1e-6)


def test_median_follow_up_matches_prodlim(case):
    y = competing_risks_target(case["time"], case["cause"])
    assert metrics.median_follow_up(y) == case["median_follow_up"]
