"""With entry times, the score and the information of the Cox model (clause 3.1).

With x centred, and m_e its mean over the risk set of the event row e, weighted by relative risk:

    U = sum_i residual_i x_i        I = sum_i expected_i x_i x_i' - sum_e d_e m_e m_e'
"""

from orsf_ref_numba.batching.design import Design
from orsf_ref_numba.batching.lanes import UNROLL, count_nodes, sum_by_node, sum_products
from orsf_ref_numba.batching.scratch import VectorPtr
from orsf_ref_numba.simd import f64x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function, specialize
from orsf_ref_numba.simd.f64x8 import (
    WIDTH,
    Float64x8,
    allocate_accumulators,
    mask_first,
    maximum,
    splat,
    where,
)
from orsf_ref_numba.simd.i64x8 import Int64x8
from orsf_ref_numba.simd.memory import add_offset, as_floats
from orsf_ref_numba.survival import cox as model
from orsf_ref_numba.survival import interval_sums, intervals
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.cox import DEVIATION_STRIDE, CoxScratch
from orsf_ref_numba.survival.interval_sums import get_cell, sum_later
from orsf_ref_numba.survival.interval_terms import IntervalTerms
from orsf_ref_numba.survival.newton import locate_row
from orsf_ref_numba.survival.risk_sets import MIN_DIVISOR


@specialize("intervals", default=model.compute_derivatives)
def compute_derivatives(
    batch: Batch, design: Design, risk: VectorPtr, cox: CoxScratch, at_zero: bool
) -> None:
    """Write the information and the score to `cox.matrix`.

    `cox.terms` must be those of `risk`. `at_zero`, where beta is 0, this also sets `cox.variance`.
    """
    k, scratch, terms = design.n_columns, batch.intervals, IntervalTerms(*cox.terms)
    for entry in range(locate_row(k + 1)):
        cox.matrix[entry] = splat(0.0)
    center, score = cox.later_mean, add_offset(cox.matrix, locate_row(k))
    _compute_moments(batch, design, risk, terms.residual, cox, score, at_zero)
    _add_scatter(design, batch.length, center, terms.expected, cox)

    length, negative_weight = _count_event_vectors(batch), scratch.row_values
    means = Design(scratch.means, length, k)
    for i in range(length):
        negative_weight[i] = splat(0.0)
    for i in range(length * k):
        means.x[i] = splat(0.0)
    for first_column in range(0, k, WIDTH):
        _compute_means(batch, design, first_column, risk, terms, means)
    _add_scatter(means, length, center, negative_weight, cox)
    for entry in range(locate_row(k + 1) * batch.shared):
        cox.matrix[entry] = sum_by_node(batch.shared, cox.matrix[entry])


@jit_function
def _add_scatter(
    design: Design, length: int, center: VectorPtr, weight: VectorPtr, cox: CoxScratch
) -> None:
    """Add weight_i (x_i - center) (x_i - center)' to `cox.matrix`, for each i below `length`."""
    for start in range(0, length, UNROLL):
        for j in range(design.n_columns):
            x = add_offset(design.x, j * design.stride + start)
            for i in range(UNROLL):
                cox.deviation[j * DEVIATION_STRIDE + i] = x[i] - center[j]
        weights = add_offset(weight, start)
        model.add_outer_products(design.n_columns, cox.deviation, weights, cox.matrix)


@inline_llvm
def _count_event_vectors(batch: Batch) -> int:
    """Return how many vectors hold each node's events in its lanes, as a multiple of `UNROLL`."""
    n_events = splat(0.0)
    for i in range(batch.length):
        n_events += where(batch.rows.event[i], 1.0, 0.0)
    return int(f64x8.reduce_max(n_events)) + UNROLL - 1 & -UNROLL


@inline_llvm
def _compute_moments(
    batch: Batch,
    design: Design,
    risk: VectorPtr,
    residual: VectorPtr,
    cox: CoxScratch,
    score: VectorPtr,
    at_zero: bool,
) -> None:
    """Write each column's lanes' scores, and its moments over the rows that are ever at risk.

    The mean goes to `cox.later_mean`. Only `at_zero` does the variance go to `cox.variance`.
    """
    weight, total = batch.intervals.row_values, splat(0.0)
    for i in range(batch.length):
        weight[i] = where(batch.rows.at_risk[i], risk[i], 0.0)
        total += weight[i]
    inverse = 1.0 / maximum(sum_by_node(batch.shared, total), MIN_DIVISOR)
    for j in range(design.n_columns):
        x = add_offset(design.x, j * design.stride)
        scatter = products = splat(0.0)
        center = cox.later_mean[j] = (
            sum_by_node(batch.shared, sum_products(batch.length, weight, x)) * inverse
        )
        for i in range(0, batch.length, 2):
            a, b = x[i] - center, x[i + 1] - center
            scatter += weight[i] * a * a + weight[i + 1] * b * b
            products += residual[i] * a + residual[i + 1] * b
        score[j] = products
        if at_zero:
            cox.variance[j] = sum_by_node(batch.shared, scatter) * inverse


@inline_llvm
def _compute_means(
    batch: Batch,
    design: Design,
    first_column: int,
    risk: VectorPtr,
    terms: IntervalTerms,
    means: Design,
) -> None:
    """Write m_e to `means`, for eight columns from `first_column`, and -d_e to `row_values`."""
    scratch, n_columns = batch.intervals, min(design.n_columns - first_column, WIDTH)
    x, table = add_offset(design.x, first_column * design.stride), scratch.table
    columns, values = allocate_accumulators(), allocate_accumulators()
    interval_sums.clear_table(scratch, table, splat(0.0))
    for i in range(batch.length):
        for j in range(WIDTH):
            columns[j] = x[min(j, n_columns - 1) * design.stride + i] * risk[i]
        i64x8.transpose(columns, values)
        interval_sums.add_rows(scratch, i, values, table)

    offsets = i64x8.where(mask_first(n_columns), i64x8.arange(0), 0) * (design.stride * WIDTH)
    source, mean = (x, offsets, risk), allocate_accumulators()
    out = as_floats(add_offset(means.x, first_column * means.stride))
    for node in range(count_nodes(batch.shared)):
        sets, index = intervals.get_risk_sets(scratch, node), node
        later = sum_later(sets, scratch, _compute_weighted_row, source, table, splat(0.0))
        for t in range(sets.n_times):
            events = interval_sums.sum_events(sets, t, _compute_weighted_row, source)
            for i in range(sets.first_event[t], sets.first_censored[t]):
                cell = sets.cell[i]
                total = events * get_cell(terms.tie_factor, cell) + later[t]
                mean[0] = total * get_cell(terms.inverse_risk_set, cell)
                for j in range(n_columns):
                    out[j * means.stride * WIDTH + index] = as_floats(mean)[j]
                as_floats(scratch.row_values)[index] = -get_cell(terms.term_weight, cell)
                index += count_nodes(batch.shared)


@inline_llvm
def _compute_weighted_row(source: tuple[VectorPtr, Int64x8, VectorPtr], cell: int) -> Float64x8:
    """Return the columns of the row in `cell`, which are at `offsets`, times its relative risk."""
    x, offsets, risk = source
    return i64x8.gather_floats(add_offset(as_floats(x), cell), offsets) * get_cell(risk, cell)
