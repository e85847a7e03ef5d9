"""The statistics that score a cut (clauses 3.5 to 3.7).

A `prepare_` function computes, once per attempt, the terms that do not depend on the cut.
"""

from typing import NamedTuple

from orsf_ref.core.tolerances import VARIANCE
from orsf_ref_numba.batching import lanes
from orsf_ref_numba.batching.lanes import sum_by_node
from orsf_ref_numba.batching.scratch import NarrowVectorPtr, RowVectors, VectorPtr
from orsf_ref_numba.simd import f64x8
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import Float64x8, allocate_accumulators, maximum, splat, where
from orsf_ref_numba.simd.i32x8 import to_floats
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.risk_sets import MIN_DIVISOR

CUTS_PER_PASS = 5
"""The number of cuts that one call of `logrank` or `concordance` scores."""

CHUNK_ROWS = 32
"""The number of rows that `logrank` reads for one cut after another, while they are in cache."""


class RuleTerms(NamedTuple):
    """The terms of a split statistic that do not depend on the cut."""

    inverse_risk_set: RowVectors
    event_weight: RowVectors
    """The weight of the events at one time, in the first of their rows; 0 in the others."""
    variance_factor: RowVectors
    """f_t, in the same row."""
    observed: RowVectors
    """The weight of a row that is an event; 0 in the others."""
    pair_score: RowVectors
    """The numerator of the concordance is the sum of these over the left child."""


@inline_llvm
def prepare_logrank(batch: Batch, weighted: bool, rule: RuleTerms) -> Float64x8:
    """Fill in the log-rank terms of `rule`. Return the largest variance that counts as 0."""
    factor_sum = _fill_logrank_terms(batch, batch.rows.count_weight, rule, rule.variance_factor)
    if weighted:  # f_t depends on the in-bag counts alone.
        _fill_logrank_terms(batch, batch.rows.weight, rule, rule.pair_score)
    return VARIANCE * sum_by_node(batch.shared, factor_sum)


@jit_function
def _fill_logrank_terms(
    batch: Batch, weight: VectorPtr, rule: RuleTerms, factor: VectorPtr
) -> Float64x8:
    """Write the terms for `weight`, and return each lane's sum of f_t."""
    at_risk = lanes.sum_later_rows(batch.shared, batch.length, weight)
    later_in_tie = factor_sum = splat(0.0)
    for i in range(batch.length - 1, -1, -1):
        at_risk += weight[i]
        is_tied = batch.rows.is_tied_with_previous[i]
        observed = rule.observed[i] = where(batch.rows.event[i], weight[i], 0.0)
        events = later_in_tie + observed
        later_in_tie, events = where(is_tied, events, 0.0), where(is_tied, 0.0, events)
        others = maximum(at_risk - 1.0, 1.0)
        inverse_product = 1.0 / (maximum(at_risk, MIN_DIVISOR) * others)
        rule.event_weight[i], rule.inverse_risk_set[i] = events, inverse_product * others
        factor[i] = events * (at_risk - events) * (inverse_product * at_risk)
        factor_sum += factor[i]
    return factor_sum


@inline_llvm
def logrank(
    batch: Batch,
    y: NarrowVectorPtr,
    cuts: NarrowVectorPtr,
    floor: Float64x8,
    rule: RuleTerms,
    out: VectorPtr,
) -> None:
    """Write U^2 / V, or 0 if V <= `floor`, for `cuts` in the quantized projections `y`."""
    u, v, weight_left = allocate_accumulators(), allocate_accumulators(), allocate_accumulators()
    if batch.shared:
        _sum_left(batch.length, y, cuts, batch.rows.weight, weight_left)
        for c in range(CUTS_PER_PASS):
            weight_left[c] = lanes.sum_later_lanes(batch.shared, weight_left[c])
    for stop in range(batch.length, 0, -CHUNK_ROWS):
        for c in range(CUTS_PER_PASS):
            cut, excess, variance, at_risk_left = to_floats(cuts[c]), u[c], v[c], weight_left[c]
            for i in range(stop - 1, max(stop - CHUNK_ROWS, 0) - 1, -1):
                is_left = to_floats(y[i]) <= cut
                at_risk_left += where(is_left, batch.rows.weight[i], 0.0)
                p = at_risk_left * rule.inverse_risk_set[i]
                excess += where(is_left, rule.observed[i], 0.0) - p * rule.event_weight[i]
                variance += (p - p * p) * rule.variance_factor[i]
            u[c], v[c], weight_left[c] = excess, variance, at_risk_left
    for c in range(CUTS_PER_PASS):
        excess, variance = sum_by_node(batch.shared, u[c]), sum_by_node(batch.shared, v[c])
        out[c] = where(variance > floor, excess * excess / variance, 0.0)


@inline_llvm
def prepare_concordance(batch: Batch, score: VectorPtr) -> Float64x8:
    """Set `score` to the weight of a row's pairs as the earlier row, minus that as the later row.

    Return 1 / (2 P), with P the weight of all pairs, or 0 if P is only rounding error.
    """
    event, tied, weight = batch.rows.event, batch.rows.is_tied_with_previous, batch.rows.weight
    at_risk = later = lanes.sum_later_rows(batch.shared, batch.length, weight)
    pairs = events = total = splat(0.0)
    for i in range(batch.length - 1, -1, -1):
        event_weight = where(event[i], weight[i], 0.0)
        later = where(tied[i + 1], later, at_risk)
        score[i] = event_weight * later
        at_risk, total = at_risk + weight[i], total + weight[i]
        pairs, events = pairs + score[i], events + event_weight
    events = earlier = lanes.sum_earlier_lanes(batch.shared, events)
    for i in range(batch.length):
        earlier = where(tied[i], earlier, events)
        score[i] -= weight[i] * earlier
        events += where(event[i], weight[i], 0.0)
    pairs, total = sum_by_node(batch.shared, pairs), sum_by_node(batch.shared, total)
    return invert_pair_weight(batch, pairs, total)


@inline_llvm
def invert_pair_weight(batch: Batch, pairs: Float64x8, total: Float64x8) -> Float64x8:
    """Return 1 / (2 `pairs`), or 0 if `pairs` is rounding error in a node of weight `total`."""
    floor = maximum(VARIANCE * (total * batch.event_weight), MIN_DIVISOR)
    return where(pairs > floor, 0.5 / pairs, 0.0)


@inline_llvm
def concordance(
    batch: Batch,
    y: NarrowVectorPtr,
    cuts: NarrowVectorPtr,
    scale: Float64x8,
    rule: RuleTerms,
    out: VectorPtr,
) -> None:
    """Write the larger of Harrell's C and 1 - C, for `cuts` in the quantized projections `y`."""
    excess = allocate_accumulators()
    _sum_left(batch.length, y, cuts, rule.pair_score, excess)
    for c in range(CUTS_PER_PASS):
        out[c] = 0.5 + f64x8.absolute(sum_by_node(batch.shared, excess[c])) * scale


@inline_llvm
def _sum_left(
    n: int, y: NarrowVectorPtr, cuts: NarrowVectorPtr, values: VectorPtr, sums: VectorPtr
) -> None:
    bounds = allocate_accumulators()
    for c in range(CUTS_PER_PASS):
        bounds[c] = to_floats(cuts[c])
    for i in range(n):
        for c in range(CUTS_PER_PASS):
            sums[c] += where(to_floats(y[i]) <= bounds[c], values[i], 0.0)
