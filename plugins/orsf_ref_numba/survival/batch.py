"""Unpack the entries of a batch's nodes into vectors, in which element i of a lane is its row i."""

from typing import NamedTuple

from orsf_ref_numba.batching.lanes import UNROLL, sum_by_node, sum_earlier_lanes
from orsf_ref_numba.batching.scratch import (
    RowIntegers,
    RowMasks,
    RowVectors,
    VectorPtr,
)
from orsf_ref_numba.simd import f64x8, i32x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import WIDTH, Float64x8, mask_first, splat, where
from orsf_ref_numba.simd.i32x8 import Int32x8
from orsf_ref_numba.simd.i64x8 import Int64x8
from orsf_ref_numba.simd.memory import IntPtr, add_offset, as_bytes, locate_lanes
from orsf_ref_numba.survival import entries as packing
from orsf_ref_numba.survival.inputs import CohortData
from orsf_ref_numba.survival.intervals import IntervalScratch
from orsf_ref_numba.survival.ties import Ties, compute_efron_weights, index_ties


class Rows(NamedTuple):
    """A batch's rows. A lane's padding repeats its node's last row, with an in-bag count of 0."""

    row: RowIntegers
    event: RowMasks
    is_tied_with_previous: RowMasks
    """Whether the row and the one before it are events at the same time."""
    at_risk: RowMasks
    """Whether the row is in some risk set."""
    ties: Ties
    event_count: RowIntegers
    """The in-bag count of an event, and 0 for a censored row."""
    in_bag_count: RowIntegers
    count_weight: RowVectors
    """The in-bag count as a float."""
    weight: RowVectors
    """The in-bag count times the case weight."""


class Batch(NamedTuple):
    """Eight nodes with one lane each, or one node in all lanes if `shared`."""

    shared: bool
    length: int
    """The number of rows in every lane, with padding."""
    size: Int64x8
    """The number of rows in each lane, without padding."""
    origin_row: Int64x8
    """A row of the lane's node that is in some risk set: without entry times, the last."""
    at_risk_weight: Float64x8
    """The weight of the node's rows that are in some risk set."""
    event_weight: Float64x8
    """The weight of the node's events."""
    intervals: IntervalScratch
    """The risk sets and the subjects. It is None without entry times."""
    rows: Rows


@inline_llvm
def divide_node(entries: IntPtr, start: int, size: int, bounds: IntPtr) -> tuple[Int64x8, Int64x8]:
    """Divide a node into eight time intervals that separate no tie. Return starts and sizes."""
    bound = bounds[0] = start
    for lane in range(1, WIDTH + 1):
        bound = max(bound, start + (lane * size + WIDTH - 1) // WIDTH)
        while bound < start + size and packing.are_tied_events(entries[bound - 1], entries[bound]):
            bound += 1
        bounds[lane] = bound
    return i64x8.load(bounds, 0), i64x8.load(bounds, 1) - i64x8.load(bounds, 0)


@inline_llvm
def load_batch(
    data: CohortData,
    entries: IntPtr,
    start: Int64x8,
    size: Int64x8,
    last: Int64x8,
    shared: bool,
    rows: Rows,
) -> Batch:
    """Unpack each lane's entries[start : start + size]. Its node's last entry is entries[last]."""
    length = i64x8.reduce_max(size) + UNROLL - 1 & -UNROLL
    last_row = i64x8.gather(entries, last) & packing.ROW_MASK
    n_events = _unpack_entries(
        entries, start, i32x8.narrow(size), length, i32x8.narrow(last_row), rows
    )
    weight = rows.weight if data.weighted else rows.count_weight
    for i in range(length * data.weighted):
        case_weight = f64x8.gather(data.weight, f64x8.load_indices(locate_lanes(rows.row, i), 1))
        weight[i] = rows.count_weight[i] * case_weight
    at_risk = i32x8.widen_mask(sum_earlier_lanes(shared, n_events) > 0)
    risk_set = events = splat(0.0)
    for i in range(length):
        at_risk = rows.at_risk[i] = at_risk | rows.event[i]
        risk_set += where(at_risk, weight[i], 0.0)
        events += where(rows.event[i], weight[i], 0.0)
    risk_set, events = sum_by_node(shared, risk_set), sum_by_node(shared, events)
    index_ties(length, rows.event, rows.is_tied_with_previous, rows.ties)
    compute_efron_weights(rows.is_tied_with_previous, weight, rows.ties)
    loaded = Rows(*rows[:-1], weight)
    return Batch(shared, length, size, last_row, risk_set, events, None, loaded)  # type: ignore[arg-type]


@inline_llvm
def _unpack_entries(
    entries: IntPtr, start: Int64x8, size: Int32x8, length: int, last_row: Int32x8, rows: Rows
) -> Int32x8:
    """Fill in the arrays of `rows` that the entries alone determine. Count each lane's events."""
    words, previous, n_events = i32x8.allocate_accumulators(), i32x8.splat(0), i32x8.splat(0)
    for first in range(0, length, UNROLL):
        i32x8.interleave(add_offset(entries, first), start, words)
        for j in range(UNROLL):
            i = first + j
            low, high = (
                i32x8.where(size > i, words[2 * j], last_row),
                i32x8.where(size > i, words[2 * j + 1], 0),
            )
            rows.row[i], outcome, count = packing.unpack_words(low, high)
            is_event = outcome > packing.ROW_MASK
            as_bytes(rows.event)[i] = i32x8.pack_mask(is_event)
            as_bytes(rows.is_tied_with_previous)[i] = i32x8.pack_mask(
                is_event & (outcome == previous)
            )
            rows.in_bag_count[i], rows.count_weight[i] = count, i32x8.to_floats(count)
            event_count = rows.event_count[i] = i32x8.where(is_event, count, 0)
            previous, n_events = outcome, n_events + event_count
    rows.is_tied_with_previous[length] = mask_first(0)
    return n_events


@inline_llvm
def replace_weights(batch: Batch, weight: VectorPtr) -> Batch:
    """Return `batch` with `weight` in its rows. Its sums of weights are not updated."""
    return Batch(*batch[:-1], Rows(*batch.rows[:-1], weight))
