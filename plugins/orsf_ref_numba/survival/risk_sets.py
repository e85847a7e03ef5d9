"""Each row's contribution to the score and the information of the Cox model (clauses 3.1 to 3.3).

Let r be the rows' relative risks, S_i their sum from row i on, and v_i the difference between x_i
and the weighted mean of the later rows. An event of weight d adds d / S_i to the cumulative hazard
H from its row on. Adding row i to the later rows moves their mean by update_weight_i v_i, and adds
scatter_weight_i v_i v_i' to their scatter matrix. So nothing cancels in the information:

    update_weight_i = r_i / S_i              scatter_weight_i = r_i S_{i+1} / S_i
    score       = sum_i residual_i x_i               residual_i  = w_i delta_i - r_i H_i
    information = sum_i curvature_i v_i v_i'         curvature_i = H_i scatter_weight_i

In a tie, a term's risk set is a mixture of two of those sets of rows: the rows from the tie on, of
weight T, and the rows after it, of weight A. It weighs S = g T + (1 - g) A, where g is 1 under
Breslow's rule and 1 - j / k under Efron's. So the term adds g d / S to H at the tie's first row,
and (1 - g) d / S after its last. By the law of total covariance, it also adds d p (1 - p) m m' to
the information, where p = g T / S, and m is the difference between the two sets' means.
"""

from typing import NamedTuple

from orsf_ref_numba.batching import lanes
from orsf_ref_numba.batching.scratch import RowVectors, VectorPtr
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import Float64x8, maximum, splat, where
from orsf_ref_numba.survival.batch import Batch

MIN_DIVISOR = 1e-300
"""The substitute for an empty risk set's weight, whose reciprocal would be infinite."""


class RiskTerms(NamedTuple):
    """The quantities above. `fill_risk_terms` also uses these arrays for intermediate values."""

    update_weight: RowVectors
    scatter_weight: RowVectors
    curvature: RowVectors
    residual: RowVectors
    mixture_weight: RowVectors
    """For each element of `ties.row`, the sum of d p (1 - p) in a tie's first row, or else 0."""
    risk_set: RowVectors
    """In an event row, the weight S of its term's risk set."""


@jit_function
def fill_risk_terms(batch: Batch, r: VectorPtr, out: RiskTerms, efron: bool) -> None:
    """Fill in `out` for the relative risks `r`."""
    rows, length, increment = batch.rows, batch.length, out.curvature
    later = out.risk_set[length] = lanes.sum_later_rows(batch.shared, length, r)
    total = increment[length] = splat(0.0)
    for i in range(length - 1, -1, -1):
        inverse = 1.0 / maximum(later + r[i], MIN_DIVISOR)
        update = out.update_weight[i] = r[i] * inverse
        out.scatter_weight[i] = where(rows.at_risk[i], update * later, 0.0)
        later = out.risk_set[i] = later + r[i]
        increment[i] = where(rows.ties.untied[i], rows.weight[i] * inverse, 0.0)
        total += increment[i]
    total += _add_tied_terms(batch, increment, out, efron)
    hazard = lanes.sum_earlier_lanes(batch.shared, total)
    for i in range(length):
        hazard += increment[i]
        out.residual[i] = where(rows.event[i], rows.weight[i], 0.0) - r[i] * hazard
        out.curvature[i] = hazard * out.scatter_weight[i]


@inline_llvm
def _add_tied_terms(batch: Batch, increment: VectorPtr, out: RiskTerms, efron: bool) -> Float64x8:
    """Add the ties' terms to the hazard's `increment`, and return their sum of d / S.

    One pass copies A to each row of a tie, one computes the terms, and one sums them by tie.
    """
    ties, is_tied, risk_set = batch.rows.ties, batch.rows.is_tied_with_previous, out.risk_set
    index, size, carried = ties.row, ties.size[0], out.residual
    after = start = inner = outer = mixture = total = splat(0.0)
    for e in range(size - 1, -1, -1):
        after = carried[e] = where(is_tied[index[e] + 1], after, risk_set[index[e] + 1])
    for e in range(size):
        i = index[e]
        start = where(is_tied[i], start, risk_set[i])
        g = ties.efron_factor[e] if efron else splat(1.0)
        d = ties.mean_weight[e] if efron else where(ties.mask[i], batch.rows.weight[i], 0.0)
        first, second = g * start, (1.0 - g) * carried[e]
        inverse = 1.0 / maximum(first + second, MIN_DIVISOR)
        hazard = d * inverse
        outer = where(is_tied[i], outer, 0.0) + (1.0 - g) * hazard
        increment[i + 1] += where(is_tied[i + 1], 0.0, outer)
        carried[e], total = g * hazard, total + hazard
        out.mixture_weight[e] = hazard * first * (second * inverse)
        risk_set[i] = where(ties.mask[i], first + second, risk_set[i])
    for e in range(size - 1, -1, -1):
        i = index[e]
        inner = where(is_tied[i + 1], inner, 0.0) + carried[e]
        mixture = where(is_tied[i + 1], mixture, 0.0) + out.mixture_weight[e]
        increment[i] += where(is_tied[i], 0.0, inner)
        out.mixture_weight[e] = where(is_tied[i], 0.0, mixture)
    return total
