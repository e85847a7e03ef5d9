"""Smooth calibration curves and decision curves of several models, with confidence intervals."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from orsf_ref.core.arrays import Bools
from orsf_ref.core.options import require_integer
from orsf_ref.metrics.cohort import prepare_cohort
from orsf_ref.metrics.evaluation import Models, check_model_risks, name_risks
from orsf_ref.metrics.influence import Estimate, HorizonCohort, estimate_mean
from orsf_ref.metrics.intervals import (
    Evaluation,
    EvaluationBuilder,
    IntervalRule,
    compute_critical_value,
)
from orsf_ref.metrics.smoothing import Calibration
from orsf_ref.utils.blas import SERIAL_BLAS
from orsf_ref.utils.errors import InputError

TREAT_ALL = "treat all"
"""The name, in a decision curve, of the strategy that treats every subject."""


@SERIAL_BLAS
def calibration_curve(
    y: ArrayLike,
    risks: Models,
    times: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
    n_points: int = 50,
    level: float = 0.95,
) -> pd.DataFrame:
    """Return the observed risk as a smooth function of each model's predicted risk.

    The curve is a logistic regression, with censoring weights, on a restricted cubic spline of the
    predicted log odds. It is evaluated at `n_points` evenly spaced risks from the 1st to the 99th
    percentile. The other arguments are those of `evaluate_models`.

    Returns
    -------
    DataFrame
        With the columns `model`, `time`, `predicted`, `estimate`, `standard_error`, `lower` and
        `upper`. The intervals are pointwise.
    """
    require_integer("n_points", n_points, 2)
    z = compute_critical_value(level)
    cohort = prepare_cohort(y, sample_weight, cause, given_survival_to, groups, **name_risks(risks))
    horizons, tables = check_model_risks(risks, times, cohort)
    curves = []
    for k, time in enumerate(horizons):
        horizon = HorizonCohort(cohort, time)
        for model, table in tables.items():
            risk = table[cohort.rows, k]
            ends = np.quantile(risk, [0.01, 0.99], weights=cohort.weight, method="inverted_cdf")
            predicted = np.unique(np.linspace(ends[0], ends[1], n_points))
            log_odds, error = Calibration(horizon, risk).estimate_log_odds(predicted)
            columns = {
                "model": [model] * len(predicted),
                "time": time,
                "predicted": predicted,
                "estimate": expit(log_odds),
                "standard_error": error * expit(log_odds) * expit(-log_odds),
                "lower": expit(log_odds - z * error),
                "upper": expit(log_odds + z * error),
            }
            curves.append(pd.DataFrame(columns))
    return pd.concat(curves, ignore_index=True)


@SERIAL_BLAS
def decision_curve(
    y: ArrayLike,
    risks: Models,
    times: ArrayLike,
    *,
    thresholds: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
    level: float = 0.95,
) -> Evaluation:
    """Return the net benefit of treating the subjects whose risk is at least each threshold p.

    With q the fraction who are treated, and F their Kaplan-Meier or Aalen-Johansen risk::

        net benefit = q (F - (1 - F) p / (1 - p))

    The default `thresholds` are 0.01, 0.02, ..., 0.99. Both tables have the column `threshold`,
    and the model "treat all" comes first. The other arguments are those of `evaluate_models`.

    Examples
    --------
    >>> from orsf_ref.inputs import survival_target
    >>> y = survival_target([1, 2, 3, 4], [1, 1, 1, 0])
    >>> curve = decision_curve(y, {"model": [0.9, 0.8, 0.1, 0.3]}, 2, thresholds=0.5)
    >>> curve.scores[["model", "estimate"]].to_numpy().tolist()
    [['treat all', 0.0], ['model', 0.5]]
    """
    cuts = np.atleast_1d(np.arange(1, 100) / 100 if thresholds is None else thresholds)
    is_vector = cuts.ndim == 1 and cuts.size > 0 and cuts.dtype.kind in "iuf"
    if not (is_vector and np.all((cuts >= 0) & (cuts < 1))):
        raise InputError(
            f"must be one or more probabilities in [0, 1); got {cuts}.", parameter="thresholds"
        )
    builder, rule = EvaluationBuilder(level), IntervalRule((-np.inf, 1))
    cohort = prepare_cohort(y, sample_weight, cause, given_survival_to, groups, **name_risks(risks))
    horizons, tables = check_model_risks(risks, times, cohort)
    if TREAT_ALL in tables:
        raise InputError(f"must not have a model named {TREAT_ALL!r}.", parameter="risks")
    for k, time in enumerate(horizons):
        horizon = HorizonCohort(cohort, time)
        columns = {model: table[cohort.rows, k] for model, table in tables.items()}
        for p in cuts.tolist():
            estimates = {
                model: _estimate_net_benefit(horizon, risk >= p, p)
                for model, risk in {TREAT_ALL: np.ones(len(cohort.rows)), **columns}.items()
            }
            builder.add_estimates(
                estimates, cohort, rule, metric="net_benefit", time=time, threshold=p
            )
    return builder.build()


def _estimate_net_benefit(horizon: HorizonCohort, is_treated: Bools, p: float) -> Estimate:
    """Return q (F - p) / (1 - p); NaN if follow-up of the treated ends in censoring too early."""
    if not is_treated.any():
        return Estimate(0.0, np.zeros(len(is_treated)))
    treated = (
        horizon if is_treated.all() else HorizonCohort(horizon.cohort[is_treated], horizon.time)
    )
    q, risk = estimate_mean(is_treated, horizon.cohort.weight), treated.incidence
    influence = q.influence * (risk.value - p)
    influence[is_treated] += q.value * risk.influence
    return Estimate(q.value * (risk.value - p) / (1 - p), influence / (1 - p))
