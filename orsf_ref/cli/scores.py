"""Score a model's predictions with 95% intervals: for each competing risk, and at a landmark."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from orsf_ref import metrics
from orsf_ref.base import BaseForest
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.metrics.averages import evaluate_averages
from orsf_ref.metrics.cohort import UndefinedMetricError, prepare_cohort
from orsf_ref.metrics.horizons import select_default_times
from orsf_ref.metrics.landmark import select_default_landmark
from orsf_ref.predictions import Predictions

ADDITIONAL_METRICS = "uno_c", "observed_expected", "calibration_slope", "ici"
MIN_INTERVAL_EVENTS = 5
"""With fewer events, a standard error omits most of their variance, so there is no interval."""


@dataclass(frozen=True)
class PredictionScorer:
    """The `predictions` of `forest` for the rows of `y`. A row of `weight` 0 is not scored.

    Each table has the columns of `Evaluation.scores`, with `cause` and `landmark`.
    """

    forest: BaseForest
    predictions: Predictions
    y: NDArray[np.void]
    weight: Floats
    subject: Ints | None

    def compute_concordance(self) -> pd.DataFrame:
        """Return Harrell's C of each cause for which it is defined."""
        return self._score_causes(None, lambda cause: self._score_mortality(cause, None))

    def compute_scores(
        self, times: Sequence[float], cause: Hashable, landmark: float | None, all_metrics: bool
    ) -> pd.DataFrame:
        """Return Harrell's C, then the scores at each time, or averaged over the default times.

        They are of `cause`; by default, of each cause for which they are defined.
        """
        start = landmark
        if start is None:
            start = select_default_landmark(self.y, sample_weight=self.weight, times=times or None)
        requested: Sequence[float | None] = times or [None]

        def score_cause(label: Hashable) -> pd.DataFrame:
            tables = [self._score_mortality(label, landmark)]
            tables += [self._score_risks(time, label, start, all_metrics) for time in requested]
            return pd.concat(tables)

        return self._score_causes(cause, score_cause)

    def _score_causes(
        self, cause: Hashable, score_cause: Callable[[Hashable], pd.DataFrame]
    ) -> pd.DataFrame:
        tables, errors = [], {}
        labels: Sequence[Any] = self.forest.forest_.causes if cause is None else [cause]
        for label in labels or [None]:
            try:
                tables.append(score_cause(label).assign(cause=label))
            except UndefinedMetricError as error:
                errors[label] = error
        if not tables:
            raise next(iter(errors.values()))
        for label, reason in errors.items():
            warn_about_input(f"The cause {label!r} is not scored. {reason}")
        return pd.concat(tables)

    def _score_mortality(self, cause: Hashable, landmark: float | None) -> pd.DataFrame:
        y, mortality = self.y, np.nan_to_num(self.predictions.predict(cause=cause))
        if cause is not None and cause not in y["cause"][y["event"]]:
            raise UndefinedMetricError(f"The file has no event of the cause {cause!r}.")
        options = self._get_options(cause, landmark)
        value = metrics.concordance_index(y, mortality, **options)
        table = metrics.evaluate_concordance(y, {"model": mortality}, **options).scores
        table = table.assign(metric="concordance_index", estimate=value, landmark=landmark)
        return self._mask_intervals(table, np.inf, options)

    def _score_risks(
        self, time: float | None, cause: Hashable, landmark: float | None, all_metrics: bool
    ) -> pd.DataFrame:
        y, options = self.y, self._get_options(cause, landmark)
        horizons = select_default_times(self.forest, y, **options) if time is None else [time]
        survival = np.nan_to_num(self._predict_survival(horizons, cause, landmark))
        risk, mean = 1 - survival, "mean_" if time is None else ""
        # These name the reason if a score is undefined, and match the library's to the last digit.
        values = {
            f"{mean}auc": metrics.time_dependent_auc(y, risk, horizons, **options).mean(),
            f"{mean}brier_score": metrics.brier_score(y, survival, horizons, **options).mean(),
            "index_of_prediction_accuracy": metrics.index_of_prediction_accuracy(
                y, survival, horizons, **options
            ),
        }
        table = evaluate_averages(y, risk, horizons, **options)
        table = table.assign(metric=list(values), estimate=list(values.values()))
        if all_metrics:
            evaluation = metrics.evaluate_models(
                y, {"model": risk}, horizons, metrics=ADDITIONAL_METRICS, **options
            )
            table = pd.concat([table, evaluation.scores])
        table = table.assign(time=np.nan if time is None else time, landmark=landmark)
        return self._mask_intervals(table, max(horizons), options)

    def _mask_intervals(
        self, table: pd.DataFrame, horizon: float, options: dict[str, Any]
    ) -> pd.DataFrame:
        cohort = prepare_cohort(self.y, accepts_entry=True, **options)
        if np.count_nonzero(cohort.outcome.time[cohort.is_case] <= horizon) >= MIN_INTERVAL_EVENTS:
            return table
        return table.assign(standard_error=np.nan, lower=np.nan, upper=np.nan)

    def _get_options(self, cause: Hashable, landmark: float | None) -> dict[str, Any]:
        return {
            "sample_weight": self.weight,
            "cause": cause,
            "given_survival_to": landmark,
            "groups": self.subject,
        }

    def _predict_survival(self, times: ArrayLike, cause: Hashable, start: float | None) -> Floats:
        """Return the probability of no event of `cause`, which is what the metrics take."""
        if cause is None:
            return self.predictions.predict_survival(times, given_survival_to=start)
        return 1 - self.predictions.predict_risk(times, cause=cause, given_survival_to=start)


def format_interval(estimate: float, lower: float, upper: float, spec: str = "z.3f") -> str:
    """Format an estimate and its confidence limits with the format `spec`.

    >>> format_interval(0.6712, 0.64, 0.7), format_interval(0.5, np.nan, np.nan)
    ('0.671 (0.640 to 0.700)', '0.500 (no interval)')
    """
    if np.isnan(estimate):
        return "undefined"
    limits = "no interval" if np.isnan(lower + upper) else f"{lower:{spec}} to {upper:{spec}}"
    return f"{estimate:{spec}} ({limits})"
