"""The metrics against the values that expected.R computed with riskRegression and survival."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from orsf_ref import metrics
from orsf_ref.inputs import survival_target

CASES = json.loads(Path(__file__).with_name("expected.json").read_text())["cases"]
assert_close = partial(np.testing.assert_allclose, rtol=0, atol=1e-9)

pytestmark = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@pytest.mark.parametrize(("key", "weights"), [("unweighted", None), ("counted", "counts")])
def test_scores_with_count_weights_match_risk_regression(case, key, weights):
    y, times = survival_target(case["time"], case["event"]), case["times"]
    risk, expected = np.array(case["risk"]), case[key]
    weighted = {"sample_weight": case.get(weights)}
    ipa = partial(metrics.index_of_prediction_accuracy, y, **weighted)

    assert_close(metrics.time_dependent_auc(y, risk, times, **weighted), expected["auc"])
    assert_close(metrics.brier_score(y, 1 - risk, times, **weighted), expected["brier"])
    assert_close(metrics.integrated_brier_score(y, 1 - risk, times, **weighted), expected["ibs"])
    assert_close(ipa(1 - risk, times), expected["ipa"])
    assert_close([ipa(1 - r, t) for r, t in zip(risk.T, times, strict=True)], expected["ipa_at"])


@pytest.mark.parametrize(("key", "weights"), [("unweighted", None), ("weighted", "weight")])
def test_concordance_and_observed_risk_match_survival_package(case, key, weights):
    y, expected = survival_target(case["time"], case["event"]), case[key]
    weighted = {"sample_weight": case.get(weights)}
    survival = 1 - np.array(case["risk"])
    table = metrics.calibration_table(y, survival, case["times"], n_groups=1, **weighted)

    assert_close(metrics.concordance_index(y, case["score"], **weighted), expected["concordance"])
    assert_close(1 - table["observed"], expected["survival"])
    assert_close(table["standard_error"], expected["standard_error"])
