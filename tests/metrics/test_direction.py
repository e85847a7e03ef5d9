"""Risk in place of survival, and the converse."""

import numpy as np
import pytest

from orsf_ref import metrics, survival_target

TIMES = np.array([2.0, 1.0, 3.0])
HAZARD = np.array([0.9, 0.7, 0.4, 0.3, 0.2, 0.0])
Y = survival_target([0.5, 1.5, 2.5, 4, 5, 6], [1, 1, 1, 0, 1, 0])
SURVIVAL = np.exp(-np.outer(HAZARD, TIMES))
SURVIVAL_METRICS = [
    metrics.brier_score,
    metrics.integrated_brier_score,
    metrics.index_of_prediction_accuracy,
    metrics.calibration_table,
]


@pytest.mark.parametrize("metric", SURVIVAL_METRICS)
def test_survival_metric_with_risk_raises(metric):
    with pytest.raises(ValueError, match=r"rises from time 1 to 3.*seems to hold risks"):
        metric(Y, 1 - SURVIVAL, TIMES)


@pytest.mark.parametrize("metric", SURVIVAL_METRICS)
@pytest.mark.parametrize(
    "survival",
    [
        SURVIVAL,
        np.full((6, 3), 0.5),
        np.full((6, 3), 0.5) + 1e-8 * TIMES,
        np.vstack([1 - SURVIVAL[:3], SURVIVAL[3:]]),
    ],
    ids=["falling", "constant", "rounding error", "a model for each horizon"],
)
def test_survival_metric_with_valid_curves_returns_result(metric, survival):
    assert np.size(metric(Y, survival, TIMES)) > 0


def test_time_dependent_auc_with_survival_raises():
    with pytest.raises(ValueError, match=r"mean AUC of 0\.000.*survival probabilities"):
        metrics.time_dependent_auc(Y, SURVIVAL, TIMES)


@pytest.mark.parametrize(
    ("risk", "expected"),
    [
        (1 - SURVIVAL, 1),
        (np.outer(HAZARD, 1 / TIMES), 1),
        (np.full((6, 3), 0.5), 0.5),
        (1 - SURVIVAL[::-1], 0),
        (-np.outer(HAZARD, TIMES), 0),
    ],
    ids=["risk", "falling hazard", "constant", "reversed ranking", "not probabilities"],
)
def test_time_dependent_auc_with_valid_scores_returns_area(risk, expected):
    assert metrics.time_dependent_auc(Y, risk, TIMES).tolist() == pytest.approx([expected] * 3)


@pytest.mark.parametrize("metric", SURVIVAL_METRICS)
def test_survival_metric_with_permuted_columns_raises(metric):
    with pytest.raises(ValueError, match="those for 1 and 2 are in reverse order"):
        metric(Y, np.exp(-np.outer(HAZARD, np.sort(TIMES))), TIMES)
