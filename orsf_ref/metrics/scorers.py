"""The metrics as scikit-learn scorers, for which higher is always better."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.inputs import check_weights, read_outcome
from orsf_ref.inputs.alignment import require_same_order
from orsf_ref.metrics.auc import time_dependent_auc
from orsf_ref.metrics.brier import brier_score, index_of_prediction_accuracy, integrated_brier_score
from orsf_ref.metrics.causes import average_over_causes, select_scored_causes
from orsf_ref.metrics.checks import check_horizons
from orsf_ref.metrics.cohort import ANY_EVENT
from orsf_ref.metrics.concordance import concordance_index
from orsf_ref.metrics.horizons import select_default_times
from orsf_ref.metrics.landmark import select_default_landmark
from orsf_ref.utils.unwrap import split_model, unwrap_model

# For each name: the estimator's method, the metric of its result, and the sign of the score.
_HORIZON_METRICS: dict[str, tuple[str, Callable[..., Any], int]] = {
    "time_dependent_auc": ("predict_risk", time_dependent_auc, 1),
    "index_of_prediction_accuracy": ("predict_survival", index_of_prediction_accuracy, 1),
    "neg_brier_score": ("predict_survival", brier_score, -1),
    "neg_integrated_brier_score": ("predict_survival", integrated_brier_score, -1),
}
SCORER_NAMES = ("concordance_index", *_HORIZON_METRICS)


@dataclass(frozen=True)
class Scorer:
    """A value for `scoring=` in scikit-learn's model selection. `scorer` creates one."""

    name: str
    times: tuple[float, ...] | None
    cause: Hashable = None
    given_survival_to: float | None = None

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> float:
        """Score a fitted estimator on `X` and `y`. Several horizons or causes are averaged."""
        require_same_order(X=X, y=y, sample_weight=sample_weight, groups=groups)
        landmark = self.given_survival_to
        if landmark is None and self.name in _HORIZON_METRICS:
            landmark = select_default_landmark(y, sample_weight=sample_weight, times=self.times)
        options = {"sample_weight": sample_weight, "given_survival_to": landmark, "groups": groups}
        outcome, causes = read_outcome(y), [self.cause]
        if self.cause is None:
            model_causes = getattr(split_model(estimator)[1], "causes_", outcome.causes)
            weight = check_weights(sample_weight, len(outcome))
            causes = select_scored_causes(outcome, weight, np.asarray(model_causes).tolist())
        if causes != [None] or self.name in _HORIZON_METRICS:
            estimator, X = unwrap_model(estimator, X)

        def score_cause(cause: Hashable) -> float:
            return self._score_cause(estimator, X, y, options | {"cause": cause})

        return float(average_over_causes(score_cause, causes))

    def _score_cause(self, model: Any, X: Any, y: ArrayLike, options: dict[str, Any]) -> float:
        """Return one cause's score. `options` are the keyword arguments of the metric."""
        cause, landmark = options["cause"], options["given_survival_to"]
        keywords = {} if cause is None or cause is ANY_EVENT else {"cause": cause}
        if self.name == "concordance_index":
            risk = np.asarray(model.predict(X, **keywords))
            if cause is ANY_EVENT and risk.ndim == 2:
                risk = risk.sum(axis=1)
            return float(concordance_index(y, risk, **options))

        method, metric, sign = _HORIZON_METRICS[self.name]
        times = select_default_times(model, y, **options) if self.times is None else self.times
        if landmark is not None:
            keywords["given_survival_to"] = landmark
        if method == "predict_survival" and "cause" in keywords:
            predictions = 1 - model.predict_risk(X, times, **keywords)
        else:
            predictions = getattr(model, method)(X, times, **keywords)
        return sign * float(np.mean(metric(y, predictions, times, **options)))

    def get_metadata_routing(self) -> Any:
        """Request `sample_weight` and `groups` when scikit-learn's metadata routing is enabled."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=True)
        request.score.add_request(param="groups", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Return True. Without routing, scikit-learn calls this on each scorer in a dict."""
        return True


def scorer(
    name: str,
    times: ArrayLike | None = None,
    *,
    cause: Hashable = None,
    given_survival_to: float | None = None,
) -> Scorer:
    """Return a scorer for `GridSearchCV`, `cross_val_score` and similar functions.

    Parameters
    ----------
    name
        One of `SCORER_NAMES`.
    times
        The horizons. By default they are the `evaluation_times` of the scored rows, limited to
        the follow-up of both those rows and the model's training rows.
    cause
        With competing risks, the label of a cause, or `ANY_EVENT`. By default the score is the
        mean over the causes for which it is defined.
    given_survival_to
        The landmark. With entry times, the default for a metric with horizons is the
        `select_default_landmark` of the scored rows.

    Examples
    --------
    >>> scorer("neg_brier_score", times=365)
    Scorer(name='neg_brier_score', times=(365.0,), cause=None, given_survival_to=None)
    """
    if name not in SCORER_NAMES:
        raise ValueError(f"There is no scorer {name!r}. Choose from: {', '.join(SCORER_NAMES)}.")
    if times is None:
        return Scorer(name, None, cause, given_survival_to)
    if name not in _HORIZON_METRICS:
        raise ValueError(f"{name} takes no times; time_dependent_auc does.")
    horizons = tuple(check_horizons(times, given_survival_to).tolist())
    return Scorer(name, horizons, cause, given_survival_to)
