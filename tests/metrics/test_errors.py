"""Invalid input and undefined scores raise errors that name the cause."""

import numpy as np
import pytest

from orsf_ref import metrics
from orsf_ref.inputs import survival_target

Y = survival_target([2, 3, 4, 5], [1, 0, 1, 0])
SURVIVAL = np.full((4, 2), 0.5)
SURVIVAL_METRICS = [
    metrics.brier_score,
    metrics.integrated_brier_score,
    metrics.index_of_prediction_accuracy,
    metrics.calibration_table,
]


@pytest.mark.parametrize("metric", [*SURVIVAL_METRICS, metrics.time_dependent_auc])
@pytest.mark.parametrize(
    ("values", "times", "message"),
    [
        (SURVIVAL.T, [2, 3], r"got shape \(2, 4\)"),
        (SURVIVAL, [2, 3, 4], r"got shape \(4, 2\)"),
        (SURVIVAL * [1, np.nan], [2, 3], r"NaN or infinity, first at position \[0, 1\]"),
        ([["a", "b"]] * 4, [2, 3], "must contain real numbers"),
        (SURVIVAL, [2, np.inf], "times must be finite .* got inf"),
        (SURVIVAL, [2, -1], "or negative; got -1"),
        (SURVIVAL, [], "non-empty"),
        (SURVIVAL, np.array([2, 3], dtype="timedelta64[D]"), "times must be .* timedelta64"),
        (SURVIVAL, [6.25, 3], "undefined at time 6.25: .*follow-up ends"),
    ],
)
def test_metric_with_invalid_predictions_or_times_raises(metric, values, times, message):
    with pytest.raises(ValueError, match=message):
        metric(Y, values, times)


@pytest.mark.parametrize("metric", SURVIVAL_METRICS)
@pytest.mark.parametrize("factor", [-1, 3])
def test_metric_with_survival_outside_unit_interval_raises(metric, factor):
    with pytest.raises(ValueError, match=r"probabilities in \[0, 1\]"):
        metric(Y, SURVIVAL * factor, [2, 3])


@pytest.mark.parametrize(
    ("metric", "times", "options", "message"),
    [
        (metrics.brier_score, [3, 5], {}, "time 5: follow-up ends in censoring"),
        (metrics.time_dependent_auc, [1, 1.5], {}, "time 1, 1.5: no row has had its event"),
        (metrics.time_dependent_auc, [3, 4], {"sample_weight": [1, 1, 1, 0]}, "time 4: no row"),
        (metrics.integrated_brier_score, [3, 3], {}, "two or more distinct times"),
        (metrics.index_of_prediction_accuracy, [1, 3], {}, "time 1: the null model makes no"),
        (metrics.index_of_prediction_accuracy, [2, 4], {"y_train": Y[:2]}, "time 4: the null"),
        (metrics.index_of_prediction_accuracy, [2, 4], {"train_weight": [1]}, "not given"),
        (metrics.calibration_table, [2, 3], {"n_groups": 2.5}, "n_groups must be a whole"),
    ],
)
def test_metric_when_undefined_raises_with_reason(metric, times, options, message):
    with pytest.raises(ValueError, match=message):
        metric(Y, SURVIVAL, times, **options)


def test_brier_score_after_last_event_is_defined():
    assert metrics.brier_score(Y[:3], SURVIVAL[:3], [4, 9]).tolist() == pytest.approx([0.25, 0.25])


@pytest.mark.parametrize(
    ("y", "risk", "message"),
    [
        (Y, [1, 2, 3], "each of the 4 rows"),
        (Y, [1, 2, np.nan, 4], "risk contains NaN"),
        (survival_target([1, 2], [0, 0]), [1, 2], "undefined"),
        (survival_target([1, 2, 2], [0, 1, 1]), [1, 2, 3], "undefined"),
    ],
)
def test_concordance_index_with_invalid_risk_or_no_pairs_raises(y, risk, message):
    with pytest.raises(ValueError, match=message):
        metrics.concordance_index(y, risk)


@pytest.mark.parametrize(("rows", "message"), [([1, 3], "no event"), ([0, 2], "2.5 and 3.5")])
def test_evaluation_times_without_eligible_event_raises(rows, message):
    with pytest.raises(ValueError, match=message):
        metrics.evaluation_times(Y[rows])
