"""With entry times, add the risk sets and the subjects of each node to a batch."""

import math

from orsf_ref_numba.batching import lanes
from orsf_ref_numba.batching.scratch import VectorPtr
from orsf_ref_numba.simd import i64x8
from orsf_ref_numba.simd.compiler import inline_llvm, specialize
from orsf_ref_numba.simd.f64x8 import WIDTH, minimum, splat, where
from orsf_ref_numba.simd.i64x8 import Int64x8, get_lane, load
from orsf_ref_numba.simd.memory import IntPtr, add_offset
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.entries import ROW_MASK
from orsf_ref_numba.survival.inputs import CohortData
from orsf_ref_numba.survival.intervals import IntervalScratch, index_risk_sets
from orsf_ref_numba.survival.subjects import index_subjects

MIN_WEIGHT_FRACTION = 2.0**-18
"""If no row has less of its node's weight, a difference of sums keeps 35 of its 53 bits."""


@inline_llvm
def _keep_batch(
    data: CohortData, batch: Batch, entries: IntPtr, start: Int64x8, scratch: IntervalScratch
) -> Batch:
    return batch


@specialize("entry_tick", default=_keep_batch)
def add_intervals(
    data: CohortData, batch: Batch, entries: IntPtr, start: Int64x8, scratch: IntervalScratch
) -> Batch:
    """Return `batch` with `intervals`. Each lane was loaded from entries[start:]."""
    shared, rows, first = batch.shared, batch.rows, lanes.compute_lane_offsets(batch.size)
    for lane in range(WIDTH):
        for i in range(0, get_lane(batch.size, lane), WIDTH):
            i64x8.store(scratch.cell, get_lane(first, lane) + i, i64x8.arange(i) * WIDTH + lane)

    origin_row = batch.origin_row
    for node in range(lanes.count_nodes(shared)):
        node_entries = add_offset(entries, get_lane(start, node))
        size = lanes.count_rows(batch.size) if shared else get_lane(batch.size, node)
        sets = index_risk_sets(data, node_entries, size, node, scratch)
        event_row = node_entries[sets.first_event[sets.n_times - 1]] & ROW_MASK
        origin_row = i64x8.where(lanes.mask_node(shared, node), event_row, origin_row)
    if data.has_subjects:
        index_subjects(data, batch, entries, start, scratch)

    weight = splat(0.0)
    for i in range(batch.length):  # A row with an empty range gets its lane's spare slot.
        low, high = load(scratch.first_slot, i * WIDTH), load(scratch.stop_slot, i * WIDTH)
        has_slots = (low < high) & (batch.size > i)
        i64x8.store(scratch.first_slot, i * WIDTH, i64x8.where(has_slots, low, i64x8.arange(0)))
        i64x8.store(scratch.stop_slot, i * WIDTH, i64x8.where(has_slots, high, i64x8.arange(0)))
        rows.at_risk[i] = has_slots | rows.event[i]
        weight += where(rows.at_risk[i], rows.weight[i], 0.0)
    weight, length, size_by_lane = lanes.sum_by_node(shared, weight), batch.length, batch.size
    return Batch(
        shared, length, size_by_lane, origin_row, weight, batch.event_weight, scratch, rows
    )


@inline_llvm
def check_cancellation(batch: Batch, weight: VectorPtr) -> None:
    """Set `may_subtract` of each node, for sums whose terms are proportional to `weight`."""
    total, smallest = splat(0.0), splat(math.inf)
    for i in range(batch.length):
        total += where(batch.rows.at_risk[i], weight[i], 0.0)
        smallest = minimum(smallest, where(batch.rows.at_risk[i], weight[i], math.inf))
    bound = lanes.sum_by_node(batch.shared, total) * MIN_WEIGHT_FRACTION
    is_accurate = lanes.min_by_node(batch.shared, smallest) > bound
    i64x8.store(batch.intervals.may_subtract, 0, i64x8.where(is_accurate, 1, 0))
