"""The curves that a leaf stores (clauses 3.8 and 3.10)."""

from dataclasses import dataclass

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, divide_or_zero
from orsf_ref.core.batching.sums import compute_prefix_sums
from orsf_ref.core.risk_sets import RiskSets


@dataclass(frozen=True)
class Curves:
    """Two step functions per node, as (nodes, rows): their values at each event row's time."""

    survival: Floats
    cumulative_hazard: Floats


def leaf_curves(weight: Floats, risk_sets: RiskSets) -> Curves:
    """Return the Kaplan-Meier and Nelson-Aalen estimates.

    With d_t the weight of the events at time t, and n_t the weight at risk:

        S(t) = product over s <= t of (1 - d_s / n_s)        H(t) = sum over s <= t of d_s / n_s

    >>> risk_sets = RiskSets(np.array([[1.0, 2, 3, 4]]), np.array([[True, False, True, False]]))
    >>> curves = leaf_curves(np.ones((1, 4)), risk_sets)
    >>> curves.survival[risk_sets.event], curves.cumulative_hazard[risk_sets.event]
    (array([0.75 , 0.375]), array([0.25, 0.75]))
    """
    hazard = divide_or_zero(risk_sets.sum_events(weight), risk_sets.sum_at_risk(weight))
    hazard = np.minimum(hazard, 1.0)  # Rounding error can put it above 1.
    survival = np.cumprod(1 - hazard, axis=1, dtype=np.float64)
    return Curves(survival, compute_prefix_sums(hazard))


def leaf_incidence(weight: Floats, is_cause: Bools, risk_sets: RiskSets, curves: Curves) -> Floats:
    """Return the Aalen-Johansen estimate of one cause, given the `curves` of all events.

    With d_t the weight of that cause's events at time t: F(t) = sum over s <= t of S(s-) d_s / n_s
    """
    hazard = divide_or_zero(risk_sets.sum_events(weight * is_cause), risk_sets.sum_at_risk(weight))
    hazard[:, 1:] *= curves.survival[:, :-1]
    return compute_prefix_sums(hazard)
