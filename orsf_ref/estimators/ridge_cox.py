"""Fit one Cox model to a cohort, with a ridge penalty where the data cannot do without one."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from orsf_ref.core import Cohort, CoxModel, Nodes, Outcome, Ties
from orsf_ref.core.arrays import Floats, divide_or_zero
from orsf_ref.core.cox import Derivatives, NewtonStep
from orsf_ref.core.risk_sets import create_risk_sets
from orsf_ref.utils.errors import InputError

MIN_EVENTS_PER_COLUMN = 10
MAX_STEPS, TOLERANCE, SEARCH_TOLERANCE = 50, 1e-12, 1e-4
MAX_REMAINING_STEP = 1e-5
"""A standardised coefficient diverges if the next Newton step would change it by more."""
PENALTY_BOUNDS = 1e-2, 1e4
"""The range of an automatic penalty, divided by the number of columns."""
MAX_LINEAR_PREDICTOR = 300.0


@dataclass(frozen=True)
class RidgeCoxModel(CoxModel):
    """The model of one node whose log-likelihood is reduced by penalty / 2 * sum(beta^2)."""

    penalty: float = 0.0

    def derivatives(self, beta: Floats | None = None) -> Derivatives:
        """Evaluate the penalised model at `beta`, which is 0 if None."""
        at, beta = super().derivatives(beta), np.zeros_like(self.scale) if beta is None else beta
        return Derivatives(
            lambda: at.log_likelihood - self.penalty / 2 * np.vecdot(beta, beta),
            at.score - self.penalty * beta,
            at.information + self.penalty * np.eye(beta.size),
        )

    def newton_step(self, at: Derivatives) -> NewtonStep:
        """Solve by LAPACK, since no column is dependent and there may be thousands."""
        covariance = np.linalg.inv(at.information)
        return NewtonStep(np.matvec(covariance, at.score), np.linalg.diagonal(covariance))

    def compute_log_evidence(self) -> float:
        """Return Laplace's approximation of the log marginal likelihood of the penalty.

        The penalty is the prior beta ~ N(0, I / penalty). At the maximum, that gives

            penalised log-likelihood - log det(penalised information / penalty) / 2
        """
        at = self.derivatives(self.maximize(MAX_STEPS, SEARCH_TOLERANCE)[0])
        log_determinant = np.linalg.slogdet(at.information[0] / self.penalty).logabsdet
        return float(at.log_likelihood[0] - log_determinant / 2)


@dataclass(frozen=True, eq=False)
class CoxFit:
    """The Cox model of one cause."""

    beta: Floats
    """The coefficients of the encoded columns."""
    baseline_hazard: Floats
    """The hazard at each of the cohort's event times, where the encoded columns are 0."""
    penalty: float = 0.0
    reason: str = ""
    """Why the penalty was chosen; empty unless that was automatic."""

    def compute_hazard_ratios(self, x: Floats) -> Floats:
        """Return exp(x' beta) for each row of `x`."""
        return _exponentiate(x @ self.beta)


def fit_cox(cohort: Cohort, cause: int, ties: Ties, penalty: float | None) -> CoxFit:
    """Fit the cause with the number `cause`, or any event if it is 0. None chooses the penalty."""
    outcome = cohort.outcome.select_cause(cause) if cause else cohort.outcome
    beta, varies = np.zeros(cohort.x.shape[1]), np.ptp(cohort.x, axis=0) > 0
    if not outcome.event.any():
        return CoxFit(beta, np.zeros(len(cohort.event_times)))
    weight, order = _scale_weights(outcome, cohort.weight), outcome.sort_rows()
    x, outcome, weight = cohort.x[order], outcome[order], weight[order]

    def create_model(columns: Floats) -> CoxModel:
        nodes = Nodes.single(columns, outcome.time, outcome.event, weight, entry=outcome.entry)
        return CoxModel.of(nodes, ties)

    reason, n_events = "", round(weight[outcome.event].sum(), 6)
    if penalty is None and n_events < MIN_EVENTS_PER_COLUMN * varies.sum():
        reason = f"under {MIN_EVENTS_PER_COLUMN} events per column"
    elif not penalty and varies.any():
        if (estimate := _fit_unpenalized(create_model(x[:, varies]))) is not None:
            beta[varies] = estimate
        elif penalty is None:
            reason = "separation"
        else:
            raise InputError(
                "is 0, but the predictors separate the events, so a coefficient is infinite. Pass "
                "'auto' or a positive number.",
                parameter="penalty",
            )
    if (penalty or reason) and varies.any():
        # The estimate is in the span of the rows, so a wide table needs only that many columns.
        _, _, basis = np.linalg.svd(x[:, varies], full_matrices=False)
        estimate, penalty = _fit_ridge(create_model(x[:, varies] @ basis.T), len(basis.T), penalty)
        beta[varies] = estimate @ basis

    # Breslow's estimate; under Efron's rule, with each tied event's own risk set, as in R.
    risk_sets = create_risk_sets(outcome[None, :])
    at_risk = risk_sets.sum_per_event((weight * _exponentiate(x @ beta))[None], ties)
    hazard = divide_or_zero(risk_sets.average_tied_events(weight[None]), at_risk)[0, outcome.event]
    tick = cohort.tick[order][outcome.event]
    return CoxFit(beta, np.bincount(tick, hazard, len(cohort.event_times)), penalty or 0.0, reason)


def _scale_weights(outcome: Outcome, weight: Floats) -> Floats:
    """Scale `weight` so that the events sum to Kish's effective number of subjects with one.

    The likelihood then overstates the evidence of neither unequal weights nor repeated rows.
    """
    total = weight[outcome.event]
    if outcome.subject is not None:
        total = np.bincount(outcome.subject[outcome.event], total)
    return np.asarray(weight * total.sum() / (total @ total))


def _fit_unpenalized(model: CoxModel) -> Floats | None:
    """Return the coefficients, with 0 for a dependent column; None if one is infinite."""
    initial_variance = model.newton_step(model.derivatives()).variance
    beta, variance = model.maximize(MAX_STEPS, TOLERANCE)
    change = model.newton_step(model.derivatives(beta)).change
    # A column whose information vanishes counts as dependent, and gets the variance 0.
    is_finite = (variance > 0) & (np.abs(change) < MAX_REMAINING_STEP)
    if not is_finite[initial_variance > 0].all():
        return None
    return np.asarray(model.directions(beta, variance).coefficients[0])


def _fit_ridge(model: CoxModel, n_columns: int, penalty: float | None) -> tuple[Floats, float]:
    """Return the coefficients and the penalty, which for None maximises the marginal likelihood."""
    ridge = RidgeCoxModel(**{**vars(model), "scale": np.ones_like(model.scale)})
    if penalty is None:
        result = scipy.optimize.minimize_scalar(
            lambda value: -replace(ridge, penalty=np.exp(value)).compute_log_evidence(),
            bounds=tuple(np.log(np.multiply(PENALTY_BOUNDS, n_columns))),
            options={"xatol": 0.1},
        )
        penalty = float(np.exp(result.x))
    return replace(ridge, penalty=penalty).maximize(MAX_STEPS, TOLERANCE)[0][0], penalty


def _exponentiate(eta: Floats) -> Floats:
    return np.asarray(np.exp(eta.clip(-MAX_LINEAR_PREDICTOR, MAX_LINEAR_PREDICTOR)))
