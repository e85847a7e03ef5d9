"""With entry times, the risk sets of a batch's nodes (section 3).

A node's event times are numbered t = 0, 1, ..., and each row is at risk in a range of them. Each
has a slot in the table of `interval_sums`. A row's cell is its index in the elements of a batch's
vectors: 8 i + lane.
"""

from typing import Annotated, NamedTuple

from numba.cpython.unsafe.numbers import leading_zeros

from orsf_ref_numba.batching.scratch import NarrowVectorPtr, VectorPtr
from orsf_ref_numba.simd import i64x8
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import WIDTH
from orsf_ref_numba.simd.memory import IntPtr, add_offset
from orsf_ref_numba.survival import entries as packing
from orsf_ref_numba.survival.inputs import CohortData

type BatchInts = Annotated[IntPtr, lambda d: (d.batch_rows + WIDTH) * d.has_entry]
type CellInts = Annotated[IntPtr, lambda d: d.length * WIDTH * d.has_entry]
type LaneIntegers = Annotated[NarrowVectorPtr, lambda d: d.length * d.has_entry]
type LaneVectors = Annotated[VectorPtr, lambda d: d.length * d.has_entry]


class SubjectScratch(NamedTuple):
    """The scratch arrays of `subjects`. A node's subjects fill its lanes without gaps."""

    length: Annotated[IntPtr, lambda _: 1]
    """The number of subjects in every lane, with padding; or 0 if each row is a subject."""
    next_number: Annotated[IntPtr, lambda _: 1]
    number: Annotated[IntPtr, lambda d: d.n_rows * d.has_entry]
    """For each subject of the cohort, the number that it was given last. Numbers only increase."""
    cell: BatchInts
    """For each row, the cell of its subject."""
    in_bag_count: LaneIntegers
    minimum: LaneIntegers
    maximum: LaneIntegers


class IntervalScratch(NamedTuple):
    """The `RiskSets` of a batch's nodes, one after another, and the scratch arrays of the sums."""

    offset: Annotated[IntPtr, lambda _: WIDTH + 1]
    slot_offset: Annotated[IntPtr, lambda _: WIDTH + 1]
    """Where each node's slots start. It has one more slot than event times."""
    n_slots: Annotated[IntPtr, lambda _: 1]
    may_subtract: Annotated[IntPtr, lambda _: WIDTH]
    cell: BatchInts
    first_slot: CellInts
    stop_slot: CellInts
    """A cell's row is in R_t, and not in D_t, for the slots from `first_slot` up to this."""
    tick: BatchInts
    first_event: BatchInts
    first_censored: BatchInts
    follows_events: BatchInts
    """For each row of one node, whether it is the first after some D_t."""
    buckets: Annotated[IntPtr, lambda d: (2 * d.n_rows + 1) * d.has_entry]
    table: Annotated[VectorPtr, lambda d: (d.batch_rows + 2 * (d.n_rows + WIDTH)) * d.has_entry]
    """Eight slots for the rows whose range is empty, then the nodes' slots, then a segment tree."""
    row_values: LaneVectors
    """A temporary array, which no step keeps."""
    means: Annotated[VectorPtr, lambda d: (d.length + 1) * d.max_features * d.has_entry]
    """The mean of each column over each event's risk set, with no gaps between the events."""
    subjects: SubjectScratch


class RiskSets(NamedTuple):
    """One node's risk sets. D_t is the rows from first_event[t] up to first_censored[t]."""

    size: int
    n_times: int
    may_subtract: bool
    """Whether differences of sums of the current weights are accurate."""
    cell: IntPtr
    first_slot: int
    """The slot of t = 0."""
    tick: IntPtr
    first_event: IntPtr
    first_censored: IntPtr


@inline_llvm
def get_risk_sets(scratch: IntervalScratch, node: int) -> RiskSets:
    """Return the risk sets that `index_risk_sets` has stored for `node`."""
    row, slot = scratch.offset[node], scratch.slot_offset[node]
    return RiskSets(
        scratch.offset[node + 1] - row,
        scratch.slot_offset[node + 1] - slot - 1,
        scratch.may_subtract[node] > 0,
        add_offset(scratch.cell, row),
        slot,
        add_offset(scratch.tick, row + node),
        add_offset(scratch.first_event, row + node),
        add_offset(scratch.first_censored, row + node),
    )


@jit_function
def index_risk_sets(
    data: CohortData, entries: IntPtr, size: int, node: int, scratch: IntervalScratch
) -> RiskSets:
    """Store the risk sets of entries[:size] after those of earlier nodes. `cell` must be set."""
    scratch.offset[0], scratch.slot_offset[0] = 0, WIDTH
    scratch.offset[node + 1] = scratch.offset[node] + size
    sets, n_times, previous_entry, first = get_risk_sets(scratch, node), 0, 0, 0
    for e in range(packing.find_events(entries, size, sets.first_event)):
        i = sets.first_event[e]
        is_new = 1 - packing.are_tied_events(entries[i], previous_entry)
        n_times, first, previous_entry = n_times + is_new, max(first, i * is_new), entries[i]
        sets.first_event[n_times - 1], sets.first_censored[n_times - 1] = first, i + 1
        sets.tick[n_times - 1] = packing.unpack_tick(entries[i])
    sets.tick[n_times] = packing.MAX_ROWS
    scratch.n_slots[0] = scratch.slot_offset[node + 1] = sets.first_slot + n_times + 1
    sets, follows_events = get_risk_sets(scratch, node), scratch.follows_events

    for i in range(0, size + 1, WIDTH):
        i64x8.store(follows_events, i, 0)
    for t in range(n_times):
        follows_events[sets.first_censored[t]] = 1

    # Up to 2 `size` buckets divide the ticks. Each has the number of event times in earlier ones.
    last_tick, buckets = sets.tick[n_times - 1] if n_times else 0, scratch.buckets
    shift = max(leading_zeros(size) - leading_zeros(last_tick), 0)
    for bucket in range(0, (last_tick >> shift) + 2, WIDTH):
        i64x8.store(buckets, bucket, 0)
    for t in range(n_times):
        buckets[(sets.tick[t] >> shift) + 1] = t + 1
    t, stop = 0, sets.first_slot
    for bucket in range((last_tick >> shift) + 2):
        t = buckets[bucket] = max(t, buckets[bucket])
    for i in range(size):
        entry_tick = min(data.entry_tick[entries[i] & packing.ROW_MASK], last_tick)
        t = buckets[entry_tick + 1 >> shift]
        if shift:  # Otherwise, a bucket is a single tick.
            t += sets.tick[t] <= entry_tick  # The usual case takes no branch.
            while sets.tick[t] <= entry_tick:
                t += 1
        cell, stop = sets.cell[i], stop + follows_events[i]
        scratch.first_slot[cell], scratch.stop_slot[cell] = sets.first_slot + t, stop
    return sets
