"""Clauses 3.1 to 3.4: the Cox partial likelihood of one node. It has a term for each event row."""

from typing import Literal, NamedTuple

import numpy as np

from orsf_ref.core import tolerances
from orsf_ref.core.arrays import Floats
from orsf_ref.reference.rows import Node

type Ties = Literal["efron", "breslow"]


class CoxDerivatives(NamedTuple):
    """The log partial likelihood at some coefficients, and its derivatives."""

    log_likelihood: float
    score: Floats
    """U: the gradient, of shape (columns,)."""
    information: Floats
    """I: minus the Hessian, of shape (columns, columns)."""


def standardize_columns(node: Node, x: Floats) -> tuple[Floats, Floats]:
    """3.1: Return z = (x - mean) / s, of shape (rows, columns), and the standard deviations s.

    The moments are weighted by v, over the rows that are ever at risk. Other rows get z = 0.
    """
    rows = node.risk_sets.ever_at_risk
    fraction = node.weight[rows] / node.weight[rows].sum()
    centred = x[rows] - x[-1]  # Removes a large offset before it can round the mean.
    centred = centred - fraction @ centred
    scale = np.sqrt(fraction @ centred**2)
    z = np.zeros(x.shape, order="F")
    z[rows] = centred / scale
    return z, scale


def compute_cox_derivatives(
    node: Node, z: Floats, beta: Floats, ties: Ties = "efron"
) -> CoxDerivatives:
    """3.1: Return l, U and I at `beta`, for the columns `z` of shape (rows, columns).

    With r_i = v_i exp(z_i'beta), each event row e has the weight d_e, and over its risk set::

        S_e = sum r_i,    m_e = sum r_i z_i / S_e,    C_e = sum r_i z_i z_i' / S_e - m_e m_e'
        l = sum v_i delta_i z_i'beta - sum d_e log S_e
        U = sum v_i delta_i z_i - sum d_e m_e
        I = sum d_e C_e

    If some S_e underflows (clause 4.2), l is -inf, and the derivatives are NaN.
    """
    risk_sets, event = node.risk_sets, node.outcome.event
    t, _, _ = risk_sets.ties
    d, tie_fraction = compute_term_weights(node), compute_tie_fractions(node, ties)

    def sum_terms(values: Floats) -> Floats:
        at_risk, tied = risk_sets.sum_at_risk(values), risk_sets.sum_events(values)
        return at_risk.take(t, axis=-1) - tie_fraction * tied.take(t, axis=-1)

    eta = z @ beta
    eta -= eta.max()  # This cancels in l, U and I, and keeps exp from overflowing.
    r = node.weight * np.exp(eta)
    s = sum_terms(r)
    if s.min() < tolerances.RISK_FLOOR:
        if not beta.any():
            raise ValueError("The case weights are so far apart that a risk set's sum underflows.")
        return CoxDerivatives(-np.inf, beta * np.nan, np.outer(beta, beta) * np.nan)
    m = sum_terms(r * z.T) / s

    # In I, the order of summation is exchanged: row i enters once, with the sum of d_e r_i / S_e
    # over the terms that hold it. That is its expected number of events.
    hazard = risk_sets.sum_while_at_risk(np.bincount(t, d / s))
    hazard[event] -= np.bincount(t, tie_fraction * d / s)[t]
    observed, expected = node.weight * event, r * hazard
    return CoxDerivatives(
        log_likelihood=float(observed @ eta - d @ np.log(s)),
        score=observed @ z - m @ d,
        information=(expected * z.T) @ z - (d * m) @ m.T,
    )


def compute_tie_fractions(node: Node, ties: Ties) -> Floats:
    """3.2: Return j / k for the j-th of the k event rows at each time, as (event rows,).

    Efron's rule removes this fraction of D_t from that row's term. Breslow's removes nothing.
    """
    _, j, k = node.risk_sets.ties
    return j / k if ties == "efron" else np.zeros(len(j))


def compute_term_weights(node: Node) -> Floats:
    """3.3: Return d, the mean of v over D_t, for each event row.

    Under Breslow's rule the terms of one time are equal, so this gives the same sums as d = v.
    """
    t, _, k = node.risk_sets.ties
    return node.risk_sets.sum_events(node.weight)[t] / k


def invert_information(node: Node, information: Floats) -> Floats:
    """3.4: Return the inverse of I, with 0 for each column that depends on earlier ones.

    Each step removes from column j its regression on the earlier columns. The pivot is the
    information that remains.
    """
    min_pivot = tolerances.PIVOT * (node.weight @ node.outcome.event)
    inverse = np.zeros(information.shape)
    for j, column in enumerate(information):
        residual = -inverse @ column
        residual[j] = 1.0
        if (pivot := residual @ column) > min_pivot:
            inverse += residual[:, None] * (residual / pivot)
    return inverse
