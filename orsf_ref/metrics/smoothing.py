"""Calibration by logistic regression of the outcome at a horizon on the predicted log odds."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import entr, expit, logit

from orsf_ref.core.arrays import Floats
from orsf_ref.metrics.influence import (
    Estimate,
    HorizonCohort,
    create_undefined_estimate,
    estimate_mean,
    sum_by_subject,
)

KNOT_QUANTILES = 0.1, 0.5, 0.9
MAX_ITERATIONS = 25
STEP_TOLERANCE = 1e-7


class LogisticFit(NamedTuple):
    """A logistic regression with censoring weights. All values are NaN if there is no maximum."""

    coefficients: Floats
    inverse_information: Floats
    residual: Floats
    """Each row's weight times its outcome minus its fitted probability."""


class Calibration:
    """Regressions on x = logit(risk): a line, and a restricted cubic spline with three knots.

    Risks of exactly 0 or 1 count as the nearest other risk. If the knots are not distinct, the
    curve is the line; if all risks are equal, it is a constant.
    """

    def __init__(self, horizon: HorizonCohort, risk: Floats) -> None:
        self.horizon, self.risk, weight = horizon, risk, horizon.cohort.weight
        inner = risk[(risk > 0) & (risk < 1)]
        lower, upper = (inner.min(), inner.max()) if inner.size else (0.5, 0.5)
        if lower == upper:  # The limits must not merge distinct risks into one.
            lower, upper = lower / 2, (1 + upper) / 2
        self.limits, self.is_constant = (lower, upper), np.ptp(risk) == 0
        weights = weight if np.ptp(weight) > 0 else None
        quantiles = np.quantile(risk, KNOT_QUANTILES, weights=weights, method="inverted_cdf")
        self.knots = logit(np.clip(quantiles, *self.limits))
        self.x = self._expand_risk(risk)

    @cached_property
    def line(self) -> LogisticFit:
        """The regression on x, which starts from the predictions themselves."""
        return _fit_logistic(self.horizon, self.x[:2], np.array([self.knots[1], 1])[: len(self.x)])

    @cached_property
    def curve(self) -> LogisticFit:
        """The regression on the spline, which starts from the line."""
        if len(self.x) < 3:
            return self.line
        start = np.append(np.nan_to_num(self.line.coefficients), 0)
        return _fit_logistic(self.horizon, self.x, start)

    def estimate_slope(self) -> Estimate:
        """Return the coefficient of x in the line."""
        if self.is_constant:
            return create_undefined_estimate(self.horizon.cohort)
        influence = self._compute_influence(self.line, np.array([0.0, 1.0]))
        return Estimate(self.line.coefficients[1], influence)

    def estimate_index(self) -> Estimate:
        """Return the mean absolute difference between the curve and the risks."""
        observed, weight = expit(self.curve.coefficients @ self.x), self.horizon.cohort.weight
        index = estimate_mean(np.abs(observed - self.risk), weight)
        slope = np.sign(observed - self.risk) * observed * (1 - observed)
        influence = self._compute_influence(self.curve, self.x @ (weight * slope) / weight.sum())
        return Estimate(index.value, index.influence + influence)

    def estimate_log_odds(self, risk: Floats) -> tuple[Floats, Floats]:
        """Return the curve's log odds at each `risk`, and their standard errors."""
        x, cohort = self._expand_risk(risk), self.horizon.cohort
        influence = np.array(
            [sum_by_subject(self._compute_influence(self.curve, e), cohort) for e in np.eye(len(x))]
        )
        variance = np.sum(x * (influence @ influence.T @ x), axis=0)
        return self.curve.coefficients @ x, np.sqrt(np.maximum(variance, 0))

    def _compute_influence(self, fit: LogisticFit, gradient: Floats) -> Floats:
        """Return the influence on a function of the coefficients, given its `gradient`."""
        terms = gradient @ fit.inverse_information @ self.x[: len(gradient)] * fit.residual
        return self.horizon.add_censoring_influence(terms)

    def _expand_risk(self, risk: Floats) -> Floats:
        """Return 1, x and the spline's term, as (columns, rows). x is 0 at the middle knot."""
        x = logit(np.clip(risk, *self.limits)) - self.knots[1]
        first, _, last = self.knots - self.knots[1]
        columns = [np.ones(len(x))] if self.is_constant else [np.ones(len(x)), x]
        if first < 0 < last:
            a, b, c = (np.maximum(x - knot, 0) for knot in (first, 0, last))
            cubic = a * a * a - (b * b * b * (last - first) + c * c * c * first) / last
            columns.append(cubic / (last - first) ** 2)
        return np.array(columns)


def _fit_logistic(horizon: HorizonCohort, x: Floats, start: Floats) -> LogisticFit:
    """Regress being a case on `x`, (columns, rows), by Newton's method with step halving.

    The first step leads from the model with only an intercept to `start`.
    """
    weight, is_case, is_control = horizon.weight, horizon.is_case, ~horizon.is_case
    mean = weight @ is_case
    beta, step = start, start - logit(mean) * np.eye(len(x))[0]
    last_deviance = entr(mean) + entr(1 - mean)
    for _ in range(MAX_ITERATIONS):
        with np.errstate(over="ignore"):
            fitted = 1 / (1 + np.exp(-beta @ x))
        deviance = -(weight @ np.log(np.abs(is_control - fitted) + 1e-300))
        if deviance > last_deviance * (1 + 1e-9):
            # A start that is worse than the intercept is abandoned, since it may be far off.
            beta, step = (beta - step, step * 0) if beta is start else (beta - step / 2, step / 2)
            continue
        information = (x * (weight * fitted * (1 - fitted))) @ x.T
        if np.linalg.matrix_rank(information) < len(x):
            break
        inverse, residual = np.linalg.inv(information), weight * (is_case - fitted)
        step, last_deviance = inverse @ (x @ residual), deviance
        beta = beta + step
        if np.abs(step).max() < STEP_TOLERANCE * max(np.abs(beta).max(), 1):
            return LogisticFit(beta, inverse, residual)
    columns, rows = x.shape
    return LogisticFit(*(np.full(shape, np.nan) for shape in (columns, (columns, columns), rows)))
