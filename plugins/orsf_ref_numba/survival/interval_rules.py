"""With entry times, the functions of `split_rules` that depend on the risk sets."""

import math

from orsf_ref.core.tolerances import VARIANCE
from orsf_ref_numba.batching.lanes import count_nodes, mask_node, sum_by_node
from orsf_ref_numba.batching.scratch import NarrowVectorPtr, VectorPtr
from orsf_ref_numba.simd.compiler import inline_llvm, specialize
from orsf_ref_numba.simd.f64x8 import (
    WIDTH,
    Float64x8,
    allocate_accumulators,
    get_lane,
    mask_first,
    splat,
    where,
)
from orsf_ref_numba.simd.i32x8 import to_floats
from orsf_ref_numba.simd.i64x8 import transpose
from orsf_ref_numba.simd.memory import add_offset, as_floats, as_narrow_integers
from orsf_ref_numba.survival import interval_sums, intervals, split_rules
from orsf_ref_numba.survival.batch import Batch, Rows
from orsf_ref_numba.survival.interval_batch import check_cancellation
from orsf_ref_numba.survival.interval_sums import get_cell
from orsf_ref_numba.survival.intervals import RiskSets
from orsf_ref_numba.survival.split_rules import CUTS_PER_PASS, RuleTerms

WEIGHT_LANE, COUNT_LANE = WIDTH - 2, WIDTH - 1
"""The lanes in which `logrank` sums v and b over all rows. The first lanes sum v left of a cut."""


@specialize("intervals", default=split_rules.prepare_logrank)
def prepare_logrank(batch: Batch, weighted: bool, rule: RuleTerms) -> Float64x8:
    """Return the fraction of sum f_t up to which a variance is 0."""
    check_cancellation(batch, batch.rows.weight)
    return splat(VARIANCE)


@specialize("intervals", default=split_rules.logrank)
def logrank(
    batch: Batch,
    y: NarrowVectorPtr,
    cuts: NarrowVectorPtr,
    floor: Float64x8,
    rule: RuleTerms,
    out: VectorPtr,
) -> None:
    """Write U^2 / V, or 0 if V <= `floor` sum f_t, for `cuts` in the quantized projections `y`."""
    scratch, lane_cuts = batch.intervals, allocate_accumulators()
    for c in range(WIDTH):
        lane_cuts[c] = to_floats(cuts[c]) if c < CUTS_PER_PASS else splat(math.inf)
    transpose(lane_cuts, lane_cuts)
    terms, values = allocate_accumulators(), allocate_accumulators()
    interval_sums.clear_table(scratch, scratch.table, splat(0.0))
    for i in range(batch.length):
        for c in range(CUTS_PER_PASS):
            terms[c] = where(to_floats(y[i]) <= to_floats(cuts[c]), batch.rows.weight[i], 0.0)
        terms[WEIGHT_LANE], terms[COUNT_LANE] = batch.rows.weight[i], batch.rows.count_weight[i]
        transpose(terms, values)
        interval_sums.add_rows(scratch, i, values, scratch.table)
    for node in range(count_nodes(batch.shared)):
        sets = intervals.get_risk_sets(scratch, node)
        statistics = _compute_logrank(batch, sets, y, lane_cuts[node], floor)
        for c in range(CUTS_PER_PASS):
            out[c] = where(mask_node(batch.shared, node), get_lane(statistics, c), out[c])


@inline_llvm
def _select_left(source: tuple[Rows, NarrowVectorPtr, Float64x8], cell: int) -> Float64x8:
    """Return what the row in `cell` adds to the sums of `logrank`."""
    rows, y, cuts = source
    weight, count = get_cell(rows.weight, cell), get_cell(rows.count_weight, cell)
    return where(
        cuts >= as_narrow_integers(y)[cell], where(mask_first(COUNT_LANE), weight, count), 0.0
    )


@inline_llvm
def _compute_logrank(
    batch: Batch, sets: RiskSets, y: NarrowVectorPtr, cuts: Float64x8, floor: Float64x8
) -> Float64x8:
    """Return one node's statistic for the cut in each of the first lanes of `cuts`."""
    scratch, source = batch.intervals, (batch.rows, y, cuts)
    later = interval_sums.sum_later(sets, scratch, _select_left, source, scratch.table, splat(0.0))
    u, v, factor_sum = splat(0.0), splat(0.0), 0.0
    for t in range(sets.n_times):
        events = interval_sums.sum_events(sets, t, _select_left, source)
        at_risk = later[t] + events
        n, k = get_lane(at_risk, COUNT_LANE), get_lane(events, COUNT_LANE)
        p, f = at_risk / get_lane(at_risk, WEIGHT_LANE), k * (n - k) / max(n - 1.0, 1.0)
        u += events - p * get_lane(events, WEIGHT_LANE)
        v, factor_sum = v + (p - p * p) * f, factor_sum + f
    return where(v > floor * factor_sum, u * u / v, 0.0)


@specialize("intervals", default=split_rules.prepare_concordance)
def prepare_concordance(batch: Batch, score: VectorPtr) -> Float64x8:
    """Do what `split_rules.prepare_concordance` does."""
    scratch, weight, partners = batch.intervals, batch.rows.weight, as_floats(score)
    pairs = total = splat(0.0)
    check_cancellation(batch, weight)
    for i in range(batch.length):
        score[i] = splat(0.0)
    table = interval_sums.sum_later_weights(batch, weight)
    for node in range(count_nodes(batch.shared)):
        sets, node_pairs = intervals.get_risk_sets(scratch, node), 0.0
        later = add_offset(table, sets.first_slot)
        for t in range(sets.n_times):
            for i in range(sets.first_event[t], sets.first_censored[t]):
                partners[sets.cell[i]] = -later[t]
            events = interval_sums.sum_events(sets, t, get_cell, weight)
            node_pairs, later[t] = node_pairs + events * later[t], events
        pairs = where(mask_node(batch.shared, node), node_pairs, pairs)
    interval_sums.add_while_at_risk(batch, table, score)
    for i in range(batch.length):  # `score` is the weight of earlier partners minus that of later.
        score[i], total = 0.0 - weight[i] * score[i], total + weight[i]
    return split_rules.invert_pair_weight(batch, pairs, sum_by_node(batch.shared, total))
