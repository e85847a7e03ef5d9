"""The forest inside scikit-survival's tools."""

import numpy as np
import pytest
from sklearn.base import clone
from sksurv import metrics
from sksurv.util import Surv

from orsf_ref import ObliqueSurvivalForest
from tests.cohorts import simulate


def test_scikit_survival_scorer_wrappers_match_their_metrics():
    x, outcome = simulate(200)
    y = Surv.from_arrays(outcome["event"], outcome["time"], name_event="died", name_time="days")
    times, test = np.linspace(0.2, 1, 5), np.flatnonzero(outcome["time"] < 2)
    forest = ObliqueSurvivalForest(20, random_state=0)
    risk, survival = forest.fit(x, y).predict(x[test]), forest.predict_survival(x[test], times)
    for wrapper, expected in [
        (
            metrics.as_concordance_index_ipcw_scorer(clone(forest), tau=1),
            metrics.concordance_index_ipcw(y, y[test], risk, tau=1)[0],
        ),
        (
            metrics.as_cumulative_dynamic_auc_scorer(clone(forest), times),
            metrics.cumulative_dynamic_auc(y, y[test], risk, times)[1],
        ),
        (
            metrics.as_integrated_brier_score_scorer(clone(forest), times),
            -metrics.integrated_brier_score(y, y[test], survival, times),
        ),
    ]:
        assert wrapper.fit(x, y).score(x[test], y[test]) == pytest.approx(expected)
