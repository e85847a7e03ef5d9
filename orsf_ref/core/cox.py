"""The Cox partial likelihood and its Newton step, for a batch of nodes (clauses 3.1 to 3.4)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from orsf_ref.core import tolerances
from orsf_ref.core.arrays import Bools, Floats, Ints, divide_or_zero
from orsf_ref.core.batching.sums import dot, sum_outer_products, sum_rows
from orsf_ref.core.risk_sets import RiskSets, Ties
from orsf_ref.core.solver import Directions, Nodes


@dataclass(frozen=True)
class Derivatives:
    """The log partial likelihood of each node at given coefficients, and its two derivatives."""

    compute_log_likelihood: Callable[[], Floats]
    score: Floats
    """(nodes, columns)"""
    information: Floats
    """(nodes, columns, columns)"""

    @cached_property
    def log_likelihood(self) -> Floats:
        """(nodes,). It is computed on demand, because a single Newton step does not need it."""
        return self.compute_log_likelihood()


@dataclass(frozen=True)
class NewtonStep:
    """A change of the coefficients, and their variances at its starting point."""

    change: Floats
    """(nodes, columns)"""
    variance: Floats
    """(nodes, columns)"""


@dataclass(frozen=True)
class CoxModel:
    """The Cox model of each node, on columns that are centred and scaled within the node.

    On any other scale, the information is a difference with severe cancellation. Rows that are
    censored before the node's first event are in no risk set, and do not affect the scale.

    >>> nodes = Nodes.single(x=np.array([[1.0], [1], [1], [0], [0], [0]]),
    ...                      time=np.array([1.0, 1, 6, 6, 8, 9]),
    ...                      event=np.array([1, 0, 1, 1, 0, 1], dtype=bool))
    >>> model = CoxModel.of(nodes, "breslow")
    >>> step = model.newton_step(model.derivatives())
    >>> model.directions(step.change, step.variance).coefficients
    array([[1.6]])
    """

    x: Floats
    """(columns, nodes, rows): centred."""
    scale: Floats
    """(nodes, columns): the standard deviations. The model is that of `x` divided by them."""
    weight: Floats
    """(nodes, rows)"""
    event_weight: Floats
    """(nodes, rows): at event rows, the mean weight of the events at that time, as in R's coxph."""
    risk_sets: RiskSets
    ties: Ties

    @classmethod
    def of(cls, nodes: Nodes, ties: Ties) -> Self:
        """Set up the model for a batch of nodes."""
        risk_sets = nodes.risk_sets
        weight = nodes.weight * risk_sets.ever_at_risk
        inverse_total = divide_or_zero(1, sum_rows(weight))
        x = nodes.x - (dot(nodes.x, weight) * inverse_total)[..., None]
        scale = np.sqrt(dot(x * x, weight) * inverse_total).T
        return cls(x, scale, weight, risk_sets.average_tied_events(weight), risk_sets, ties)

    def select(self, nodes: Ints) -> Self:
        """Return the model of the nodes with the indices `nodes`."""
        x, scale = self.x.take(nodes, axis=1), self.scale[nodes]
        weight, event_weight = self.weight[nodes], self.event_weight[nodes]
        return type(self)(x, scale, weight, event_weight, self.risk_sets.select(nodes), self.ties)

    def derivatives(self, beta: Floats | None = None) -> Derivatives:
        """Evaluate the model at the coefficients `beta`, which are 0 if None.

        Let eta_i = x_i' beta and r_i = v_i exp(eta_i). Event e has the weight d_e, and

            S_e = sum over its risk set of r_i        m_e = sum over its risk set of r_i x_i / S_e

        Row i's cumulative hazard H_i is the sum of d_e / S_e over its risk sets. Then

            log-likelihood = sum_i v_i delta_i eta_i - sum_e d_e log S_e
            score          = sum_i (v_i delta_i - r_i H_i) x_i
            information    = sum_i r_i H_i x_i x_i' - sum_e d_e m_e m_e'

        These are the sums over events of clause 3.1, regrouped by row so that each is a matrix
        product. The results are divided by `scale`, which is cheaper than dividing `x`. Where some
        S_e underflows, the log-likelihood is -inf.
        """
        x, d, risk_sets, ties = self.x, self.event_weight, self.risk_sets, self.ties
        observed, inverse_scale = self.weight * risk_sets.event, divide_or_zero(1, self.scale)
        r, observed_eta = self.weight, 0.0
        if beta is not None:
            eta = self._compute_linear_predictor(beta * inverse_scale)
            r, observed_eta = r * np.exp(eta), np.vecdot(observed, eta)

        S, underflows = self._sum_risks(r)
        H = risk_sets.accumulate_over_events(d / S, ties)
        expected = r * H

        d, S = risk_sets.event_rows.select(d), risk_sets.event_rows.select(S, padding=1.0)
        m = risk_sets.sum_per_event(r, ties, x, compact=True)
        m *= 1 / S

        score = dot(x, observed - expected).T
        information = sum_outer_products(x, expected) - sum_outer_products(m, d)
        return Derivatives(
            lambda: np.where(underflows, -np.inf, observed_eta - np.vecdot(d, np.log(S))),
            score * inverse_scale,
            information * inverse_scale[:, None, :] * inverse_scale[:, :, None],
        )

    def newton_step(self, at: Derivatives) -> NewtonStep:
        """Return information^-1 score, with 0 for a dependent column (clause 3.4)."""
        covariance = invert(at.information, tolerances.PIVOT * sum_rows(self.event_weight))
        return NewtonStep(
            change=np.einsum("nij,nj->ni", covariance, at.score),
            variance=np.einsum("nii->ni", covariance),
        )

    def maximize(self, max_steps: int, tolerance: float) -> tuple[Floats, Floats]:
        """Return `beta` and its variance, by Newton-Raphson with step halving (clause 4.2)."""
        model, start = self, self.derivatives()
        step = model.newton_step(start)
        beta, change, variance = np.zeros_like(step.change), step.change, step.variance.copy()
        likelihood, active = start.log_likelihood, np.arange(len(beta))
        for _ in range(max_steps):
            # Evaluate the proposed step.
            trial = model.derivatives(beta[active] + change)
            gain = trial.log_likelihood - likelihood
            converged = np.abs(gain) <= tolerance * np.abs(likelihood)
            accepted = converged | (gain > 0)

            # Accept it and propose the next, or else halve it.
            step = model.newton_step(trial)
            beta[active[accepted]] += change[accepted]
            variance[active[accepted]] = step.variance[accepted]
            likelihood = np.where(accepted, trial.log_likelihood, likelihood)
            change = np.where(accepted[:, None], step.change, change / 2)

            # Continue with the nodes that have not converged.
            if converged.all():
                break
            if converged.any():
                remaining = np.flatnonzero(~converged)
                active, likelihood, change = (
                    active[remaining],
                    likelihood[remaining],
                    change[remaining],
                )
                model = model.select(remaining)
        return beta, variance

    def directions(self, beta: Floats, variance: Floats) -> Directions:
        """Return coefficients on the scale of `nodes.x`, and their Wald statistics (clause 4.5)."""
        beta = np.where(np.abs(beta) < tolerances.COEFFICIENT, 0.0, beta)
        return Directions(divide_or_zero(beta, self.scale), wald=divide_or_zero(beta**2, variance))

    def _sum_risks(self, r: Floats) -> tuple[Floats, Bools]:
        """Return S_e, with 1 added at rows without an event; and the nodes where it underflows."""
        S = self.risk_sets.sum_per_event(r, self.ties) + ~self.risk_sets.event
        underflows = np.any(S < tolerances.RISK_FLOOR, axis=1)
        S[underflows] = 1.0
        return S, underflows

    def _compute_linear_predictor(self, beta: Floats) -> Floats:
        """Return x' beta minus its maximum, a shift that cancels and prevents overflow."""
        eta = np.einsum("knr,nk->nr", self.x, beta)
        maximum = np.where(self.weight > 0, eta, -np.inf).max(axis=1, keepdims=True)
        return np.asarray(np.minimum(eta - maximum, 0.0))


def invert(matrix: Floats, tolerance: Floats) -> Floats:
    """Invert symmetric matrices (nodes, k, k) by sweeping their columns in order (clause 3.4).

    A column whose pivot is at most the node's `tolerance` gets a row and a column of zeros.

    >>> invert(np.array([[[2.0, 4, 0], [4, 8, 0], [0, 0, 4]]]), np.array([1e-9])).round(2) + 0
    array([[[0.5 , 0.  , 0.  ],
            [0.  , 0.  , 0.  ],
            [0.  , 0.  , 0.25]]])
    """
    a = matrix.transpose(1, 2, 0).copy()  # So that a[i, j] is entry (i, j) of every node.
    for j in range(len(a)):
        reciprocal = 1 / np.where(a[j, j] > tolerance, a[j, j], np.inf)
        row = a[j] * reciprocal
        a -= a[j][:, None] * row
        a[j] = a[:, j] = row
        a[j, j] = -reciprocal
    return -a.transpose(2, 0, 1)
