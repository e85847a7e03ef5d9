"""With entry times, the terms of the Cox likelihood (clauses 3.1 to 3.3).

Rows leave the risk sets in both directions of time, so the recurrence of `risk_sets` does not
apply. Each event row has a term of weight d, whose risk set weighs S = g D + A. Here D is the sum
of the relative risks r over D_t, and A that over the rest of R_t.
"""

from typing import NamedTuple

from orsf_ref_numba.batching.lanes import count_nodes
from orsf_ref_numba.batching.scratch import VectorPtr
from orsf_ref_numba.simd.compiler import inline_llvm, specialize
from orsf_ref_numba.simd.f64x8 import splat, where
from orsf_ref_numba.simd.memory import add_offset, as_floats
from orsf_ref_numba.survival import interval_sums, intervals, risk_sets
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.interval_batch import check_cancellation
from orsf_ref_numba.survival.interval_sums import get_cell
from orsf_ref_numba.survival.intervals import RiskSets
from orsf_ref_numba.survival.risk_sets import MIN_DIVISOR, RiskTerms
from orsf_ref_numba.survival.ties import fill_term_weights


class IntervalTerms(NamedTuple):
    """What the arrays of `RiskTerms` hold with entry times."""

    tie_factor: VectorPtr
    """In an event row, g: 1 under Breslow's rule, and 1 - j / k under Efron's."""
    term_weight: VectorPtr
    """In an event row, d; 0 in the others."""
    expected: VectorPtr
    """The row's expected events: the sum of d r / S over the terms that hold it."""
    residual: VectorPtr
    """The row's observed minus its expected events."""
    inverse_risk_set: VectorPtr
    """In an event row, 1 / S."""
    risk_set: VectorPtr
    """In an event row, S."""


@specialize("intervals", default=risk_sets.fill_risk_terms)
def fill_risk_terms(batch: Batch, r: VectorPtr, out: RiskTerms, efron: bool) -> None:
    """Fill in `out` for the relative risks `r`."""
    terms, rows = IntervalTerms(*out), batch.rows
    hazard = terms.expected
    check_cancellation(batch, r)
    fill_term_weights(batch.length, rows.event, rows.weight, rows.ties, efron, terms.term_weight)
    for i in range(batch.length):
        hazard[i], terms.tie_factor[i] = splat(0.0), splat(1.0)
    for e in range(rows.ties.size[0] if efron else 0):
        terms.tie_factor[rows.ties.row[e]] = rows.ties.efron_factor[e]
    table = interval_sums.sum_later_weights(batch, r)
    for node in range(count_nodes(batch.shared)):
        sets = intervals.get_risk_sets(batch.intervals, node)
        _fill_node_terms(batch, sets, r, terms)
    interval_sums.add_while_at_risk(batch, table, hazard)
    for i in range(batch.length):
        terms.expected[i] = r[i] * hazard[i]
        terms.residual[i] = where(rows.event[i], rows.weight[i], 0.0) - terms.expected[i]


@inline_llvm
def _fill_node_terms(batch: Batch, sets: RiskSets, r: VectorPtr, terms: IntervalTerms) -> None:
    """Fill in the terms of one node, and replace its sums of `r` with the hazard's increments."""
    later = add_offset(as_floats(batch.intervals.table), sets.first_slot)
    increments, hazard = later, as_floats(terms.expected)
    for t in range(sets.n_times):
        first, stop = sets.first_event[t], sets.first_censored[t]
        events, outer, inner = interval_sums.sum_events(sets, t, get_cell, r), 0.0, 0.0
        for i in range(first, stop):
            cell = sets.cell[i]
            g, d = get_cell(terms.tie_factor, cell), get_cell(terms.term_weight, cell)
            risk_set = as_floats(terms.risk_set)[cell] = g * events + later[t]
            inverse = as_floats(terms.inverse_risk_set)[cell] = 1.0 / max(risk_set, MIN_DIVISOR)
            outer, inner = outer + d * inverse, inner + g * d * inverse
        increments[t] = outer  # The rows of D_t get `inner` instead.
        for i in range(first, stop):
            hazard[sets.cell[i]] = inner
