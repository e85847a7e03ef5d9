"""The Cox model's score and information (clauses 3.1 to 3.3).

The columns are not scaled here: their variances enter the tolerances instead.
"""

from typing import Annotated, NamedTuple

from orsf_ref_numba.batching import lanes
from orsf_ref_numba.batching.design import Design
from orsf_ref_numba.batching.scratch import ColumnVectors, RowVectors, VectorPtr
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import WIDTH, Float64x8, count_true, maximum, splat, where
from orsf_ref_numba.simd.memory import IntPtr, add_offset
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.newton import locate_row
from orsf_ref_numba.survival.risk_sets import MIN_DIVISOR, RiskTerms

CHUNK_ROWS = 32
"""The number of rows whose deviations are stored at a time, so that they stay in cache."""

DEVIATION_STRIDE = CHUNK_ROWS + 1

type Pair = tuple[Float64x8, Float64x8]


class EventList(NamedTuple):
    """A batch's events, in as few vectors as possible."""

    cell: Annotated[IntPtr, lambda d: d.length * WIDTH]
    """The index of each event in the elements of the batch's vectors."""
    weight: RowVectors
    """The weight d of its term, or 0 in an unused lane."""
    size: Annotated[IntPtr, lambda _: 1]
    """The number of vectors."""
    buffer: RowVectors


class CoxScratch(NamedTuple):
    """The scratch arrays of the Cox solvers."""

    risk: RowVectors
    terms: RiskTerms
    events: EventList
    matrix: Annotated[VectorPtr, lambda d: locate_row(d.matrix_order)]
    """The information's lower triangle, row by row, with the score as one more row."""
    deviation: Annotated[VectorPtr, lambda d: d.max_features * DEVIATION_STRIDE]
    later_mean: ColumnVectors
    tie_shift: ColumnVectors
    """How far the rows of the current tie have moved `later_mean`."""
    variance: ColumnVectors
    """The columns' variances over the rows that are ever at risk."""
    pivot_column: Annotated[VectorPtr, lambda d: d.matrix_order]
    accepted_factors: Annotated[VectorPtr, lambda d: locate_row(d.matrix_order)]
    """In `cph`, the factors of the information at the last accepted coefficients."""
    step: ColumnVectors
    trial: ColumnVectors


@jit_function
def compute_derivatives(
    batch: Batch, design: Design, risk: VectorPtr, cox: CoxScratch, at_zero: bool
) -> None:
    """Write the information and the score to `cox.matrix`, by the formulas in `risk_sets`.

    `cox.terms` must be those of `risk`. `at_zero`, where beta is 0, this also sets `cox.variance`.
    """
    k, shared, terms, variance = design.n_columns, batch.shared, cox.terms, cox.variance
    score, last_tied = add_offset(cox.matrix, locate_row(k)), batch.rows.ties.size[0] - 1
    for entry in range(locate_row(k + 1)):
        cox.matrix[entry] = splat(0.0)
    inverse = 1.0 / maximum(terms.risk_set[batch.length], MIN_DIVISOR)
    for j in range(k):
        sums = lanes.sum_products(
            batch.length * shared, risk, add_offset(design.x, j * design.stride)
        )
        cox.later_mean[j] = lanes.sum_later_lanes(shared, sums) * inverse
        variance[j] = splat(0.0) if at_zero else variance[j]

    for start in range((batch.length - 1) & -CHUNK_ROWS, -1, -CHUNK_ROWS):
        stop, v = min(start + CHUNK_ROWS, batch.length), add_offset(cox.deviation, -start)
        for j in range(0, k, 2):  # Two columns at once hide the latency of the recurrence.
            m = min(j + 1, k - 1)
            a, b = (cox.later_mean[j], score[j]), (cox.later_mean[m], score[m])
            for i in range(stop - 1, start - 1, -1):
                row = terms.update_weight[i], terms.residual[i]
                a, v[j * DEVIATION_STRIDE + i] = _add_row(a, design.x[j * design.stride + i], row)
                b, v[m * DEVIATION_STRIDE + i] = _add_row(b, design.x[m * design.stride + i], row)
            cox.later_mean[j], score[j] = a
            cox.later_mean[m], score[m] = b
        for i in range(start, stop, lanes.UNROLL):
            add_outer_products(k, add_offset(v, i), add_offset(terms.curvature, i), cox.matrix)
            if at_zero:
                _add_squares(k, add_offset(v, i), add_offset(terms.scatter_weight, i), variance)
        while last_tied >= 0 and batch.rows.ties.row[last_tied] >= start:
            _add_tied_row(batch, last_tied, k, v, cox)
            last_tied -= 1

    for entry in range(locate_row(k + 1) * shared):
        cox.matrix[entry] = lanes.sum_by_node(shared, cox.matrix[entry])
    inverse = 1.0 / maximum(batch.at_risk_weight, MIN_DIVISOR)
    for j in range(k if at_zero else 0):
        variance[j] = lanes.sum_by_node(shared, variance[j]) * inverse


@inline_llvm
def _add_row(sums: Pair, x: Float64x8, row: Pair) -> tuple[Pair, Float64x8]:
    """Return a column's later mean and score, updated with a row's value `x`; and its deviation."""
    (mean, score), (update_weight, residual) = sums, row
    return (mean + update_weight * (x - mean), score + residual * x), x - mean


@inline_llvm
def _add_squares(k: int, v: VectorPtr, c: VectorPtr, sums: VectorPtr) -> None:
    """Add c_i v_i^2 for four rows i to each column's element of `sums`."""
    c0, c1, c2, c3 = c[0], c[1], c[2], c[3]
    for j in range(k):
        a = add_offset(v, j * DEVIATION_STRIDE)
        sums[j] += c0 * a[0] * a[0] + c1 * a[1] * a[1] + (c2 * a[2] * a[2] + c3 * a[3] * a[3])


@inline_llvm
def _add_tied_row(batch: Batch, element: int, k: int, v: VectorPtr, cox: CoxScratch) -> None:
    """Add an `element` of `ties.row` to `tie_shift`, and a complete tie to the information."""
    i, shift = batch.rows.ties.row[element], cox.tie_shift
    continues, weight = batch.rows.is_tied_with_previous[i + 1], cox.terms.mixture_weight[element]
    for j in range(k):
        move = cox.terms.update_weight[i] * v[j * DEVIATION_STRIDE + i]
        shift[j] = where(continues, shift[j], 0.0) + move
    for j in range(k if count_true(weight > 0.0) else 0):
        row, scaled = add_offset(cox.matrix, locate_row(j)), weight * shift[j]
        for m in range(j + 1):
            row[m] += scaled * shift[m]


@inline_llvm
def add_outer_products(k: int, v: VectorPtr, c: VectorPtr, matrix: VectorPtr) -> None:
    """Add c_i v_i v_i' for four rows i to the lower triangle `matrix`."""
    c0, c1, c2, c3 = c[0], c[1], c[2], c[3]
    for j in range(k):
        a, row = add_offset(v, j * DEVIATION_STRIDE), add_offset(matrix, locate_row(j))
        a0, a1, a2, a3 = a[0] * c0, a[1] * c1, a[2] * c2, a[3] * c3
        for m in range(j + 1):
            b = add_offset(v, m * DEVIATION_STRIDE)
            row[m] = row[m] + a0 * b[0] + a1 * b[1] + a2 * b[2] + a3 * b[3]
