"""The prediction methods that users call. Each evaluates one `PredictionSpec`."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import ArrayLike, NDArray

from orsf_ref.core.arrays import Floats
from orsf_ref.core.trees import Curve
from orsf_ref.ensemble.evaluator import Evaluator
from orsf_ref.ensemble.prediction_spec import Kind, PredictionSpec, find_cause_number
from orsf_ref.ensemble.step_function import create_step_functions
from orsf_ref.ensemble.variance import (
    Interval,
    compute_interval,
    predict_variance,
    require_intervals,
)
from orsf_ref.inputs.times import check_start_times

type Start = ArrayLike | None
"""The time that is known to be survived: one for all rows, or one for each."""


class PredictionMethods:
    """The methods of a model that predicts for the rows of `X`. A subclass defines `_predict`.

    Every curve can be conditioned on survival to the time `given_survival_to`, which is one number
    or one for each row. With competing risks, `cause` is one of the labels in `causes_`.
    """

    def predict(self, X: Any, *, cause: Hashable = None) -> Floats:
        """Return each row's mortality, a risk score for which higher is worse.

        It is the cumulative hazard, summed over the distinct times of the training events. With
        competing risks, it is the sum of the incidence instead, as (rows, causes) or for `cause`.
        """
        return self._predict(X, "mortality", None, cause, None)

    def predict_survival(
        self, X: Any, times: ArrayLike, *, given_survival_to: Start = None
    ) -> Floats:
        """Return the probability of no event up to each time, as (rows, times)."""
        return self._predict(X, "survival", times, None, given_survival_to)

    def predict_risk(
        self, X: Any, times: ArrayLike, *, cause: Hashable = None, given_survival_to: Start = None
    ) -> Floats:
        """Return the probability of an event, or of `cause`, up to each time, as (rows, times)."""
        return self._predict(X, "risk", times, cause, given_survival_to)

    def predict_cumulative_hazard(
        self, X: Any, times: ArrayLike, *, given_survival_to: Start = None
    ) -> Floats:
        """Return the cumulative hazard at each time, as (rows, times)."""
        return self._predict(X, "cumulative_hazard", times, None, given_survival_to)

    def predict_restricted_mean(
        self, X: Any, times: ArrayLike, *, given_survival_to: Start = None
    ) -> Floats:
        """Return the restricted mean survival time up to each time, as (rows, times).

        It is the area under the row's own survival curve, from 0 or from `given_survival_to`.
        """
        return self._predict(X, "restricted_mean", times, None, given_survival_to)

    def _predict(
        self, X: Any, kind: Kind, times: ArrayLike | None, cause: Hashable, start: Start
    ) -> Floats:
        """Return the result of `Predictions.predict_kind`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Predictions(Evaluator):
    """A forest's predictions for some rows, which it holds encoded.

    `forest.predictions(X)`, `forest.out_of_bag(X, y)` and `forest.path_predictions(X, entry)`
    return one of these. The methods are those of the forest, without `X`.
    """

    time_limit: float = math.inf

    def predict(self, *, cause: Hashable = None) -> Floats:
        """Return each row's mortality; with competing risks and no `cause`, as (rows, causes)."""
        return self.predict_kind("mortality", None, cause)

    def predict_survival(self, times: ArrayLike, *, given_survival_to: Start = None) -> Floats:
        """Return the probability of no event up to each time, as (rows, times)."""
        return self.predict_kind("survival", times, None, given_survival_to)

    def predict_risk(
        self, times: ArrayLike, *, cause: Hashable = None, given_survival_to: Start = None
    ) -> Floats:
        """Return the probability of an event, or of `cause`, up to each time, as (rows, times)."""
        return self.predict_kind("risk", times, cause, given_survival_to)

    def predict_risk_interval(
        self, times: ArrayLike, level: float = 0.95, *, cause: Hashable = None
    ) -> Interval:
        """Return the (lower, upper) confidence limits of `predict_risk`; not out of bag."""
        if self.out_of_bag:
            raise ValueError(
                "An interval needs both trees of each pair, so it has no out-of-bag form."
            )
        spec = PredictionSpec.at_times("risk", times, self.time_limit)
        spec = spec.select_cause(find_cause_number(cause, self.forest.causes))
        require_intervals(self.forest, level, spec)
        return compute_interval(self.evaluate(spec), predict_variance(self, spec), level, spec)

    def predict_cumulative_hazard(
        self, times: ArrayLike, *, given_survival_to: Start = None
    ) -> Floats:
        """Return the cumulative hazard at each time, as (rows, times)."""
        return self.predict_kind("cumulative_hazard", times, None, given_survival_to)

    def predict_restricted_mean(
        self, times: ArrayLike, *, given_survival_to: Start = None
    ) -> Floats:
        """Return the area under the survival curve up to each time, as (rows, times)."""
        return self.predict_kind("restricted_mean", times, None, given_survival_to)

    def predict_cumulative_incidence(
        self, times: ArrayLike, *, given_survival_to: Start = None
    ) -> Floats:
        """Return the probability of each cause up to each time, as (rows, causes, times)."""
        return self._predict_causes("risk", times, given_survival_to)

    def predict_time_lost(self, times: ArrayLike, *, given_survival_to: Start = None) -> Floats:
        """Return the area under each incidence up to each time, as (rows, causes, times)."""
        return self._predict_causes("time_lost", times, given_survival_to)

    def predict_survival_function(
        self, return_array: bool = False, *, given_survival_to: Start = None
    ) -> NDArray[Any]:
        """Return each row's survival curve as a function, or as an array over the event times."""
        return self._predict_function("survival", return_array, given_survival_to)

    def predict_cumulative_hazard_function(
        self, return_array: bool = False, *, given_survival_to: Start = None
    ) -> NDArray[Any]:
        """Return each row's cumulative hazard as a function, or an array over the event times."""
        return self._predict_function("cumulative_hazard", return_array, given_survival_to)

    def predict_kind(
        self,
        kind: Kind,
        times: ArrayLike | None,
        cause: Hashable = None,
        given_survival_to: Start = None,
    ) -> Floats:
        """Return the prediction of `kind` as (rows, times), or the result of `predict`."""
        if kind == "mortality" and cause is None and self.forest.causes:
            return self._predict_causes(kind, times, given_survival_to)[:, :, 0]
        spec = PredictionSpec.at_times(kind, times, self.time_limit)
        spec = spec.select_cause(find_cause_number(cause, self.forest.causes))
        values = self.evaluate(spec, self._check_start(given_survival_to))
        return values[:, 0] if kind == "mortality" else values

    def _predict_causes(self, kind: Kind, times: ArrayLike | None, start: Start) -> Floats:
        if not self.forest.causes:
            raise ValueError(
                "This forest has one kind of event. For competing risks, fit an "
                "ObliqueCompetingRisksForest to competing_risks_target(time, cause)."
            )
        spec = PredictionSpec.at_times(kind, times, self.time_limit)
        return self.evaluate_causes(replace(spec, cause=1), self._check_start(start))

    def _predict_function(self, curve: Curve, return_array: bool, start: Start) -> NDArray[Any]:
        times = self.forest.event_times
        values = self.predict_kind(curve, times, None, start)
        if return_array:
            return values
        return create_step_functions(curve, times, values, self.time_limit)

    def _check_start(self, start: Start) -> Floats | None:
        return None if start is None else check_start_times(start, self.n_results, self.time_limit)
