"""The scikit-learn estimator for competing risks."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orsf_ref.base import BaseForest
from orsf_ref.core.arrays import Floats
from orsf_ref.ensemble.variance import Interval
from orsf_ref.estimators.forest import ObliqueSurvivalForest
from orsf_ref.predictions import Start


class CompetingRisksMethods(BaseForest):
    """The methods that a forest of competing risks adds."""

    has_competing_risks = True

    def predict_cumulative_incidence(
        self, X: Any, times: ArrayLike, *, given_survival_to: Start = None
    ) -> Floats:
        """Return the probability of each cause up to each time, as (rows, causes, times).

        The incidences and `predict_survival` sum to 1.
        """
        predictions = self._encode_on_demand(X, given_survival_to)
        return predictions.predict_cumulative_incidence(times, given_survival_to=given_survival_to)

    def predict_time_lost(
        self, X: Any, times: ArrayLike, *, given_survival_to: Start = None
    ) -> Floats:
        """Return the time lost to each cause up to each time, as (rows, causes, times).

        It is the area under the incidence. With `predict_restricted_mean`, they sum to the time.
        """
        predictions = self._encode_on_demand(X, given_survival_to)
        return predictions.predict_time_lost(times, given_survival_to=given_survival_to)

    @property
    def causes_(self) -> NDArray[Any]:
        """The labels of the causes, sorted: the order of the causes in every prediction."""
        return np.array(self.forest_.causes)


class ObliqueCompetingRisksForest(CompetingRisksMethods, ObliqueSurvivalForest):
    """The oblique random forest for competing risks. `y` is from `competing_risks_target`.

    Each attempt to split a node draws one cause, and treats the others as censored. Each leaf holds
    the Aalen-Johansen curves of all causes.

    The parameters are those of `ObliqueSurvivalForest`. The limits on events apply to the cause
    that is drawn, and the default log-rank `min_split_statistic` is 10. `score` and `oob_score_`
    are the mean over the causes of the concordance of their mortality.
    """

    def predict_cumulative_incidence_interval(
        self, X: Any, times: ArrayLike, level: float = 0.95
    ) -> Interval:
        """Return `predict_risk_interval` for every cause, each limit as (rows, causes, times)."""
        predict = self.predictions(X).predict_risk_interval
        limits = [predict(times, level, cause=cause) for cause in self.forest_.causes]
        lower, upper = np.stack(limits, axis=2)
        return lower, upper
