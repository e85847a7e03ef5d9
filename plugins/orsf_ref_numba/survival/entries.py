"""A tree's sample: one 64-bit entry per in-bag row, which holds the row's index and its outcome.

From the lowest bit: the row (27 bits), its tick + 1 (27), its event indicator (1), and its in-bag
count (9). So a partition moves one word per row, and no outcome is looked up again.
"""

from orsf_ref_numba.simd import i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import WIDTH, Float64x8, mask_first, splat
from orsf_ref_numba.simd.i32x8 import Int32x8
from orsf_ref_numba.simd.memory import IntPtr
from orsf_ref_numba.survival.inputs import CohortData

TICK_SHIFT, EVENT_SHIFT, COUNT_SHIFT = 27, 54, 55
ROW_MASK, COUNT_MASK = (1 << TICK_SHIFT) - 1, 511
OUTCOME_MASK = 2 * ROW_MASK + 1  # The tick and the event indicator.
MAX_ROWS = ROW_MASK


@inline_llvm
def are_tied_events(a: int, b: int) -> int:
    """Return 1 if the entries `a` and `b` are events at the same time, and otherwise 0."""
    return ((a ^ b) >> TICK_SHIFT & OUTCOME_MASK == 0) & a >> EVENT_SHIFT


@inline_llvm
def unpack_count(entry: int) -> int:
    """Return the in-bag count of `entry`."""
    return entry >> COUNT_SHIFT & COUNT_MASK


@inline_llvm
def unpack_tick(entry: int) -> int:
    """Return the tick of `entry`."""
    return (entry >> TICK_SHIFT & ROW_MASK) - 1


@inline_llvm
def unpack_words(low: Int32x8, high: Int32x8) -> tuple[Int32x8, Int32x8, Int32x8]:
    """Return the row, the outcome and the in-bag count of entries, given their 32-bit words."""
    outcome = (low >> TICK_SHIFT | high << 32 - TICK_SHIFT) & OUTCOME_MASK
    return low & ROW_MASK, outcome, high >> COUNT_SHIFT - 32


@inline_llvm
def compute_weight(data: CohortData, entry: int) -> float:
    """Return the in-bag count of `entry` times its case weight."""
    return unpack_count(entry) * (data.weight[entry & ROW_MASK] if data.weighted else 1.0)


@inline_llvm
def sum_counts(entries: IntPtr, size: int) -> float:
    """Return the sum of the in-bag counts of entries[:size]."""
    total = i64x8.splat(0)
    for i in range(0, size, WIDTH):
        total += i64x8.where(mask_first(size - i), i64x8.load(entries, i) >> COUNT_SHIFT, 0)
    return float(i64x8.reduce_sum(total))


@inline_llvm
def find_events(entries: IntPtr, size: int, indices: IntPtr) -> int:
    """Write the indices of the events among entries[:size], and return their number."""
    n_events = 0
    for i in range(0, size, WIDTH):
        is_event = (i64x8.load(entries, i) & 1 << EVENT_SHIFT > 0) & mask_first(size - i)
        n_events = i64x8.compress_store(indices, n_events, is_event, i64x8.arange(i))
    return n_events


@inline_llvm
def pack_outcomes(data: CohortData, outcomes: IntPtr) -> None:
    """Write each row's entry to `outcomes`, with an in-bag count of 0."""
    for i in range(data.n_rows):
        outcomes[i] = i | (data.tick[i] + 1) << TICK_SHIFT | (data.event[i] & 1) << EVENT_SHIFT


@inline_llvm
def pack_sample(
    n_rows: int, outcomes: IntPtr, counts: IntPtr, entries: IntPtr
) -> tuple[int, Float64x8, Float64x8, Float64x8]:
    """Write the in-bag rows' entries. Return their number, and the sums of b, b delta and delta."""
    size = 0
    rows = events = event_rows = i64x8.splat(0)
    for row in range(0, n_rows, WIDTH):
        outcome = i64x8.load(outcomes, row)
        count = i64x8.where(mask_first(n_rows - row), i64x8.load(counts, row), 0)
        size = i64x8.compress_store(entries, size, count > 0, outcome | count << COUNT_SHIFT)
        event_count = i64x8.where(outcome >> EVENT_SHIFT > 0, count, 0)
        rows, events = rows + count, events + event_count
        event_rows += i64x8.where(event_count > 0, 1, 0)
    return (
        size,
        splat(i64x8.reduce_sum(rows)),
        splat(i64x8.reduce_sum(events)),
        splat(i64x8.reduce_sum(event_rows)),
    )
