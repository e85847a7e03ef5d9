"""The statistics that score a cut (clauses 3.5 to 3.7).

Both take `left`, of shape (cuts, nodes, rows), which is 1 for the rows on the left and 0 for the
others; and the rows' in-bag counts b and weights v = b w, of shape (nodes, rows), where w is the
case weight. Both return (cuts, nodes), and are unchanged if the two sides are exchanged.
"""

from collections.abc import Callable

import numpy as np

from orsf_ref.core import tolerances
from orsf_ref.core.arrays import Floats, divide_or_zero
from orsf_ref.core.batching.subjects import Subjects
from orsf_ref.core.batching.sums import dot, sum_rows
from orsf_ref.core.risk_sets import RiskSets
from orsf_ref.core.settings import SplitRule

_TINY = np.finfo(np.float64).tiny
"""Added to the weight at risk, so that padding rows give 0 / _TINY = 0."""


def logrank(
    left: Floats, b: Floats, v: Floats, risk_sets: RiskSets, subjects: Subjects | None = None
) -> Floats:
    """Return the log-rank statistic U^2 / (kappa V) (clause 3.5).

    Let g = `left`, and p_t be its mean over the risk set at time t, weighted by v. With n_t and
    k_t the sums of b over that risk set and over the events at t:

        U = sum over events i of v_i (g_i - p_{T_i})
        V = sum_t f_t p_t (1 - p_t)        f_t = k_t (n_t - k_t) / (n_t - 1)

    kappa is the design effect of the case weights, which is 1 if they are equal.

    >>> risk_sets = RiskSets(np.array([[1.0, 2]]), np.array([[True, True]]))
    >>> logrank(np.array([[[1.0, 0]]]), np.ones((1, 2)), np.ones((1, 2)), risk_sets)
    array([[1.]])
    """
    n, k = risk_sets.sum_at_risk(b), risk_sets.sum_events(b)
    v_at_risk, v_events, kappa = n, k, np.ones(len(b))
    if (v != b).any():
        v_at_risk, v_events = risk_sets.sum_at_risk(v), risk_sets.sum_events(v)
        M = _compute_residuals(v_at_risk, v_events, risk_sets)
        kappa = compute_design_effect(b, v, M, _compute_residuals(n, k, risk_sets), subjects)

    select = risk_sets.event_rows.select
    p = risk_sets.sum_at_risk(v, left, compact=True)
    p *= 1 / (select(v_at_risk, padding=1.0) + _TINY)
    n, k = select(n), select(k)
    f = k * (n - k) / np.maximum(n - 1, 1)
    U = dot(left, v * risk_sets.event) - dot(p, select(v_events))
    p *= 1 - p
    V = dot(p, f)
    V[tolerances.VARIANCE * sum_rows(f) >= V] = 0.0
    return divide_or_zero(U**2, kappa * V)


def _compute_residuals(at_risk: Floats, events: Floats, risk_sets: RiskSets) -> Floats:
    """Return the martingale residuals delta_i - H(T_i), with H the Nelson-Aalen estimate."""
    return risk_sets.event - risk_sets.accumulate_over_times(events / (at_risk + _TINY))


def compute_design_effect(
    b: Floats, v: Floats, M: Floats, N: Floats, subjects: Subjects | None
) -> Floats:
    """Return the factor by which the case weights inflate the variance of U (clause 3.6).

    A row adds about w_i M_i (g_i - p) to U, where M_i is its martingale residual. So

        kappa = sum_i b_i (w_i M_i)^2 / sum_i b_i N_i^2

    with N the residuals that ignore w. Weighted counts in the usual variance would accept too many
    null cuts. A mean of w^2 over the risk set would accept no cut in a case-cohort sample, whose
    large weights are on the rows with the smallest residuals. If there are `subjects`, w M and N
    are summed over each subject's rows before they are squared.
    """

    def sum_squares(residual: Floats) -> Floats:
        total = subjects.sum_within(residual) if subjects else residual
        return np.asarray(np.vecdot(b, residual * total))

    return divide_or_zero(sum_squares(v / np.maximum(b, 1) * M), sum_squares(N))


def concordance(left: Floats, b: Floats, v: Floats, risk_sets: RiskSets) -> Floats:
    """Return the larger of Harrell's C and 1 - C, with the side as the predictor (clause 3.7).

    Rows i and j are a pair, of weight v_i v_j, if i has an event that j survives. With P the weight
    of all pairs,

        C = 1/2 + sum over pairs of v_i v_j (g_i - g_j) / (2 P)

    >>> risk_sets = RiskSets(np.array([[1.0, 2, 3]]), np.array([[True, True, False]]))
    >>> concordance(np.array([[[1.0, 0, 0]]]), np.ones((1, 3)), np.ones((1, 3)), risk_sets) * 6
    array([[5.]])
    """
    v_at_risk, v_events = risk_sets.sum_at_risk(v), risk_sets.sum_events(v)
    P = np.vecdot(v_events, v_at_risk - v_events)
    P[tolerances.VARIANCE * sum_rows(v) * sum_rows(v_events) >= P] = 0.0
    # These two count tied events as a pair in both orders, which cancels.
    v_later = risk_sets.sum_per_event(v) * risk_sets.event
    v_earlier = risk_sets.accumulate_over_times(v_events)
    return 0.5 + divide_or_zero(np.abs(dot(left, v * (v_later - v_earlier))), 2 * P)


SPLIT_RULES: dict[SplitRule, Callable[[Floats, Floats, Floats, RiskSets], Floats]] = {
    "logrank": logrank,
    "concordance": concordance,
}
