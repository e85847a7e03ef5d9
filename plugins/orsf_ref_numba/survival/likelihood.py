"""The Cox model's log partial likelihood, l = sum_i w_i delta_i eta_i - sum_e d_e log S_e."""

import math

from orsf_ref.core.tolerances import RISK_FLOOR
from orsf_ref_numba.batching import lanes
from orsf_ref_numba.batching.design import Design, project
from orsf_ref_numba.batching.scratch import VectorPtr
from orsf_ref_numba.simd import elementary, f64x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import (
    WIDTH,
    Float64x8,
    mask_first,
    maximum,
    minimum,
    splat,
    where,
)
from orsf_ref_numba.simd.memory import add_offset, as_floats, is_any_set
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.cox import CoxScratch, EventList
from orsf_ref_numba.survival.interval_terms import fill_risk_terms
from orsf_ref_numba.survival.ties import fill_term_weights


@jit_function
def list_events(batch: Batch, efron: bool, events: EventList) -> None:
    """Fill in `events`, so that logarithms are taken of the events' risk sets alone."""
    rows, weight, size = batch.rows, events.buffer, 0
    fill_term_weights(batch.length, rows.event, rows.weight, rows.ties, efron, weight)
    for i in range(batch.length):  # Unless the lanes are one node's, a row must stay in its lane.
        is_listed = rows.event[i] if batch.shared else mask_first(WIDTH * is_any_set(rows.event, i))
        size = i64x8.compress_store(events.cell, size, is_listed, i64x8.arange(i * WIDTH))
    i64x8.store(events.cell, size, 0)
    events.size[0] = lanes.round_to_width(size) // WIDTH
    for e in range(events.size[0]):
        events.weight[e] = where(
            mask_first(size - e * WIDTH), _gather_events(weight, events, e), 0.0
        )


@jit_function
def compute_log_likelihood(
    batch: Batch, design: Design, cox: CoxScratch, efron: bool, at_zero: bool
) -> Float64x8:
    """Return l at `cox.trial`, which is 0 if `at_zero`, and fill in `cox.risk` and `cox.terms`.

    `cox.events` must be the list of `batch`.
    """
    for i in range(batch.length if at_zero else 0):
        cox.risk[i] = batch.rows.weight[i]
    numerator = splat(0.0) if at_zero else _compute_relative_risks(batch, design, cox)
    fill_risk_terms(batch, cox.risk, cox.terms, efron)
    return lanes.sum_by_node(batch.shared, numerator - _sum_logs(cox.terms.risk_set, cox.events))


@inline_llvm
def _compute_relative_risks(batch: Batch, design: Design, cox: CoxScratch) -> Float64x8:
    """Set `cox.risk` to w e^eta, with eta shifted to a maximum of 0. Return sum w delta eta."""
    rows, eta, max_predictor, numerator = batch.rows, cox.terms.residual, splat(0.0), splat(0.0)
    project(design, batch.length, cox.trial, eta)
    for i in range(batch.length):  # The linear predictor of `origin_row` is 0.
        max_predictor = maximum(max_predictor, where(rows.at_risk[i], eta[i], 0.0))
    max_predictor = lanes.max_by_node(batch.shared, max_predictor)
    for i in range(batch.length):
        shifted = minimum(eta[i] - max_predictor, 0.0)
        numerator += where(rows.event[i], rows.weight[i] * shifted, 0.0)
        power, eta[i] = elementary.reduce_exp_argument(shifted)
        cox.risk[i] = rows.weight[i] * power
    for i in range(batch.length):
        cox.risk[i] *= elementary.approximate_exp(eta[i])
    return numerator


@inline_llvm
def _sum_logs(risk_set: VectorPtr, events: EventList) -> Float64x8:
    """Return each lane's sum of d log S. It is infinite after an overshoot to S < `RISK_FLOOR`."""
    exponents, logs, smallest = splat(0.0), splat(0.0), splat(1.0)
    for e in range(events.size[0]):
        value = where(events.weight[e] > 0.0, _gather_events(risk_set, events, e), 1.0)
        exponent, events.buffer[e] = elementary.reduce_log_argument(value)
        exponents, smallest = exponents + events.weight[e] * exponent, minimum(smallest, value)
    for e in range(events.size[0]):
        logs += events.weight[e] * elementary.approximate_log(events.buffer[e])
    return where(smallest >= RISK_FLOOR, exponents * math.log(2.0) + logs, math.inf)


@inline_llvm
def _gather_events(values: VectorPtr, events: EventList, index: int) -> Float64x8:
    """Return the `values` of vector `index` of `events`."""
    cells = f64x8.load_indices(add_offset(events.cell, index * WIDTH), 1)
    return f64x8.gather(as_floats(values), cells)
