"""What growth needs from a survival outcome: event counts, a cut's statistic, a leaf's curves.

A cut is a mask `left` of shape (rows,), which is the g of the formulas. The statistics broadcast,
so a (cuts, rows) mask gives one for each cut.
"""

from typing import NamedTuple

import numpy as np

from orsf_ref.core import tolerances
from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.core.settings import SplitRule
from orsf_ref.reference.rows import Node


class Curves(NamedTuple):
    """A leaf's step functions: three arrays of shape (steps,)."""

    times: Floats
    survival: Floats
    cumulative_hazard: Floats


def count_events(node: Node) -> Floats:
    """Return b delta: the number of events that each row adds to the limits on events."""
    return node.count * node.outcome.event


def compute_statistic(node: Node, left: Bools, split_rule: SplitRule) -> Floats:
    """Return the statistic of a cut under `split_rule`."""
    return (compute_logrank if split_rule == "logrank" else compute_concordance)(node, left)


def compute_logrank(node: Node, left: Bools) -> Floats:
    """3.5: Return U^2 / (kappa V), or 0 if V is only rounding.

    With p_t the weighted mean of g over R_t, and n_t and k_t the sums of b over R_t and D_t::

        U = sum_t sum_{i in D_t} v_i (g_i - p_t)
        V = sum_t f_t p_t (1 - p_t),    f_t = k_t (n_t - k_t) / (n_t - 1)
    """
    sum_at_risk, sum_events = node.risk_sets.sum_at_risk, node.risk_sets.sum_events
    v, n, k = node.weight, sum_at_risk(node.count), sum_events(node.count)
    v_left = v * left
    p = sum_at_risk(v_left) / node.weight_at_risk
    f = k * (n - k) / np.maximum(n - 1, 1)
    score: Floats = (sum_events(v_left) - p * node.weight_of_events).sum(axis=-1)
    variance, kappa = (p * (1 - p)) @ f, compute_design_effect(node)
    is_defined = (variance > tolerances.VARIANCE * f.sum()) & (kappa * variance > 0)
    return score**2 / np.where(is_defined, kappa * variance, np.inf)


def compute_design_effect(node: Node) -> float:
    """3.6: Return kappa = sum b (w M)^2 / sum b N^2, or 0 if the denominator is 0.

    M is the martingale residual delta - H(T) under the weights v, and N the same under b. With
    entry times, w M and N are first summed over each subject's rows.
    """
    if not np.count_nonzero(node.case_weight != 1):
        return 1.0

    def compute_residuals(weight: Floats) -> Floats:
        hazard = node.risk_sets.sum_events(weight) / node.risk_sets.sum_at_risk(weight)
        return node.outcome.event - node.risk_sets.sum_while_at_risk(hazard)

    def sum_squares(residual: Floats) -> float:
        b = np.bincount(node.subject, node.count) / np.bincount(node.subject)
        return float(b @ np.bincount(node.subject, residual) ** 2)

    weighted = sum_squares(node.case_weight * compute_residuals(node.weight))
    unweighted = sum_squares(compute_residuals(node.count))
    return weighted / unweighted if unweighted > 0 else 0.0


def compute_concordance(node: Node, left: Bools) -> Floats:
    """3.7: Return 1/2 + abs(sum v_i v_j (g_i - g_j)) / (2 P), or 1/2 if P is only rounding.

    The sum is over the pairs of an i in D_t and a j in R_t but not in D_t. P is their weight.
    """
    sum_at_risk, sum_events = node.risk_sets.sum_at_risk, node.risk_sets.sum_events

    def sum_pairs(earlier: Floats, later: Floats) -> Floats:
        return np.asarray(np.vecdot(sum_events(earlier), sum_at_risk(later) - sum_events(later)))

    v = node.weight
    pair_weight = sum_pairs(v, v)
    is_defined = pair_weight > tolerances.VARIANCE * v.sum() * (v @ node.outcome.event)
    excess = sum_pairs(v * left, v * ~left) - sum_pairs(v * ~left, v * left)
    return 0.5 + abs(excess) / np.where(is_defined, 2 * pair_weight, np.inf)


def estimate_curves(node: Node) -> Curves:
    """3.8: Return the Kaplan-Meier estimate prod (1 - h_t) and the Nelson-Aalen estimate sum h_t.

    The hazard h_t is the sum of v over D_t, divided by that over R_t.
    """
    hazard = np.minimum(node.weight_of_events / node.weight_at_risk, 1.0)
    return Curves(node.risk_sets.times, (1 - hazard).cumprod(), hazard.cumsum())


def estimate_incidence(node: Node) -> Floats:
    """3.10: Return the Aalen-Johansen estimates F_c(t) = sum S(s-) h_cs, as (causes, steps).

    The hazard h_cs is the sum of v over the events of cause c at s, divided by that over R_s.
    """
    risk_sets, v = node.risk_sets, node.weight
    is_cause = node.outcome.cause == np.arange(1, len(node.outcome.causes) + 1)[:, None]
    hazard = risk_sets.sum_events(v * is_cause) / node.weight_at_risk
    survival_before = np.append(1.0, estimate_curves(node).survival)[:-1]
    return np.asarray((survival_before * hazard).cumsum(axis=1))
