"""Scores and risks when a model and the scored rows have different causes."""

import numpy as np
import pytest

from orsf_ref import (
    ObliqueCompetingRisksForest,
    competing_risks_target,
    importance,
    metrics,
    survival_target,
)
from orsf_ref.model_selection import cross_val_predict_risk
from tests.outcome_kinds import fit_design

SCORE_FUNCTIONS = {
    "score": lambda forest, x, y: forest.score(x, y),
    "importance": lambda forest, x, y: importance.negation(forest, x, y, out_of_bag=False),
    "concordance": metrics.scorer("concordance_index"),
    "brier": metrics.scorer("neg_brier_score"),
}
each_score = pytest.mark.parametrize("score", SCORE_FUNCTIONS.values(), ids=SCORE_FUNCTIONS)


@each_score
def test_score_with_recoded_common_cause_raises(score):
    forest, x, y, _ = fit_design("competing")
    recoded = competing_risks_target(y["time"], np.where(y["cause"] == 1, 4, y["cause"]))
    with pytest.raises(ValueError, match=r"causes \[4\], but the model has the causes \[1, 2, 3\]"):
        score(forest, x, recoded)


@each_score
def test_score_with_outcome_without_causes_raises(score):
    forest, x, y, _ = fit_design("competing")
    with pytest.raises(ValueError, match="y holds no causes"):
        score(forest, x, survival_target(y["time"], y["cause"] == 1))


def test_score_with_rare_unknown_and_undefined_causes_averages_the_others():
    forest, x, _, _ = fit_design("competing")
    # Cause 4 is unknown, and nobody else is at risk at the event of cause 2.
    y = competing_risks_target([1, 2, 3, 4, 9], [1, 4, 1, 0, 2], entry=[0, 0, 0, 0, 5])
    expected = metrics.concordance_index(y, forest.predict(x[:5], cause=1), cause=1)
    assert forest.score(x[:5], y) == metrics.scorer("concordance_index")(forest, x[:5], y)
    assert forest.score(x[:5], y) == expected


def test_cross_val_predict_risk_with_fold_that_lacks_cause_predicts_zero():
    forest, x, y, _ = fit_design("competing")
    cause, row = y["cause"].copy(), y["time"].argmin()
    cause[row] = 4
    y = competing_risks_target(y["time"], cause)
    risk = cross_val_predict_risk(forest, x, y, [2], cause=4, cv=2)
    assert risk[row] == 0 < risk.max()


def test_out_of_bag_incidence_without_censoring_is_monotone_and_independent_of_other_times():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 2))
    time = np.ceil(4 * rng.exponential(np.exp(-x[:, 0]))).clip(max=8)
    y = competing_risks_target(time, rng.choice([1, 2, 3], 150, p=[0.6, 0.37, 0.03]))
    forest = ObliqueCompetingRisksForest(30, backend="numpy", random_state=0).fit(x, y)
    predictions, times = forest.out_of_bag(x, y), np.arange(1, 9)
    incidence = predictions.predict_cumulative_incidence(times)
    assert np.diff(incidence).min() >= 0
    assert incidence.sum(axis=1).max() <= 1 + 1e-12
    np.testing.assert_allclose(predictions.predict_cumulative_incidence([3]), incidence[..., [2]])
    time_lost = predictions.predict_time_lost([8])[..., 0]
    np.testing.assert_allclose(time_lost, incidence[..., :-1].sum(axis=2), atol=1e-9)
    assert not np.signbit(forest.predict_risk(x, [1], given_survival_to=2)).any()
