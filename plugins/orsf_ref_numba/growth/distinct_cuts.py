"""Find each node's distinct admissible quantized projections (clause 5.6).

A small node compares all pairs of its rows. A large one keeps the values that it has seen in a hash
table with open addressing.
"""

import math
from typing import Annotated, NamedTuple

from orsf_ref_numba.batching.lanes import UNROLL, count_rows
from orsf_ref_numba.batching.scratch import NarrowVectorPtr, RowIntegers
from orsf_ref_numba.simd import i32x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import WIDTH
from orsf_ref_numba.simd.i32x8 import Int32x8, where
from orsf_ref_numba.simd.memory import IntPtr, add_offset, as_narrow_integers
from orsf_ref_numba.simd.scalars import is_unlikely
from orsf_ref_numba.survival.batch import Batch

NO_CUT = -1
"""What replaces a value that is not admissible, or that an earlier row has."""

MAX_PAIRWISE_ROWS = 192
"""The size of the largest node for which comparing all pairs is faster than hashing."""

HASH_MULTIPLIER = 0x2C9277B5

CACHED_SLOT_BITS = 15
"""A table has 4 to 8 slots for each row up to 2 ** this many slots, and otherwise at least 2."""


class DistinctScratch(NamedTuple):
    """The scratch arrays of `find_distinct_cuts`."""

    values: RowIntegers
    """The result: each row's quantized projection, or `NO_CUT`."""
    slots: RowIntegers
    table: Annotated[NarrowVectorPtr, lambda d: (1 << count_slot_bits(d.n_rows)) // WIDTH + 2]
    """An empty slot holds `NO_CUT`. So does the slot after the last, which is for that value."""


@inline_llvm
def count_slot_bits(n_rows: int) -> int:
    """Return the base 2 logarithm of the number of slots for a node of `n_rows`."""
    bits = math.frexp(float(n_rows))[1]
    return max(min(bits + 2, CACHED_SLOT_BITS), bits + 1)


@inline_llvm
def find_distinct_cuts(
    batch: Batch, y: NarrowVectorPtr, low: Int32x8, high: Int32x8, scratch: DistinctScratch
) -> None:
    """Fill in `values` with the first occurrence in each node of each `y` in [low, high)."""
    for i in range(batch.length):
        is_admissible = (y[i] >= low) & (y[i] < high) & (batch.rows.in_bag_count[i] > 0)
        scratch.values[i] = where(is_admissible, y[i], NO_CUT)
    if not batch.shared and batch.length <= MAX_PAIRWISE_ROWS:
        _compare_pairs(scratch.values, batch.length)
    else:
        _hash_values(batch, scratch)


@jit_function
def _compare_pairs(values: NarrowVectorPtr, length: int) -> None:
    """Replace each of `values` that equals an earlier one in its lane with `NO_CUT`."""
    for start in range(0, length, UNROLL):
        group, result = add_offset(values, start), i32x8.allocate_accumulators()
        for j in range(UNROLL):
            result[j] = group[j]
            for m in range(j):
                result[j] = where(group[j] == group[m], NO_CUT, result[j])
        for earlier in range(0, start, UNROLL):
            for m in range(UNROLL):
                for j in range(UNROLL):
                    result[j] = where(group[j] == values[earlier + m], NO_CUT, result[j])
        for j in range(UNROLL):
            group[j] = result[j]


@inline_llvm
def _hash_values(batch: Batch, scratch: DistinctScratch) -> None:
    """Replace each of `values` that equals an earlier one in its node with `NO_CUT`."""
    bits = count_slot_bits(count_rows(batch.size) if batch.shared else i64x8.reduce_max(batch.size))
    for i in range(batch.length):
        value = scratch.values[i]
        scratch.slots[i] = where(value >= 0, value * HASH_MULTIPLIER >> 32 - bits, 1 << bits)
    for lane in range(WIDTH):
        for i in range(0, (1 << bits) // WIDTH + 1 if lane == 0 or not batch.shared else 0, 2):
            scratch.table[i] = scratch.table[i + 1] = i32x8.splat(NO_CUT)
        values = add_offset(as_narrow_integers(scratch.values), lane)
        slots = add_offset(as_narrow_integers(scratch.slots), lane)
        _insert_lane(
            values, slots, batch.length, as_narrow_integers(scratch.table), (1 << bits) - 1
        )


@jit_function
def _insert_lane(values: IntPtr, slots: IntPtr, length: int, table: IntPtr, slot_mask: int) -> None:
    """Insert one lane's `values` into `table`, and replace those that it holds with `NO_CUT`.

    A group's slots are loaded first, since a load waits for the addresses of earlier stores.
    """
    for i in range(0, length * WIDTH, UNROLL * WIDTH):
        group = slots[i], slots[i + WIDTH], slots[i + 2 * WIDTH], slots[i + 3 * WIDTH]
        for j in range(UNROLL):
            value, slot = values[i + j * WIDTH], int(group[j])
            while is_unlikely(table[slot] ^ value > 0):  # The slot holds another value.
                slot = slot + (value | 1) & slot_mask
            previous, table[slot] = table[slot], value
            values[i + j * WIDTH] = NO_CUT if previous == value else value
