"""Divide a node's rows between its children, keeping their order (clause 6.2)."""

from typing import Annotated, NamedTuple

from orsf_ref_numba.batching.scratch import CohortInts, NarrowVectorPtr, RowMasks
from orsf_ref_numba.simd import i32x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import WIDTH
from orsf_ref_numba.simd.i32x8 import Int32x8
from orsf_ref_numba.simd.i64x8 import Int64x8
from orsf_ref_numba.simd.memory import BytePtr, IntPtr, add_offset, as_bytes
from orsf_ref_numba.survival.batch import Batch


class PartitionScratch(NamedTuple):
    """The scratch arrays for partitioning a batch's nodes."""

    is_above_cut: RowMasks
    is_right: Annotated[BytePtr, lambda d: d.length * WIDTH]
    """The same values as bytes, lane after lane."""
    right_entries: CohortInts


@inline_llvm
def mark_right_rows(
    batch: Batch, y: NarrowVectorPtr, cut: Int32x8, first_row: Int64x8, scratch: PartitionScratch
) -> None:
    """Fill in `is_right` for the quantized projections `y`. Each lane starts at its `first_row`."""
    for i in range(batch.length):
        as_bytes(scratch.is_above_cut)[i] = i32x8.pack_mask(y[i] > cut)
    for i in range((batch.length - 1) & -WIDTH, -1, -WIDTH):  # So that rows overwrite padding.
        source = add_offset(scratch.is_above_cut, i)
        i64x8.deinterleave_masks(source, add_offset(scratch.is_right, i), first_row)


@inline_llvm
def partition_entries(entries: IntPtr, size: int, is_right: BytePtr, right: IntPtr) -> int:
    """Move the entries of the left child to the front, and count them."""
    following = i64x8.load(entries, size)  # Vector stores overrun the node.
    n_left, n_right, next_bits = 0, 0, i64x8.pack_flags(is_right, 0)
    for i in range(0, size, WIDTH):
        entry, right_bits = i64x8.load(entries, i), next_bits | -1 << min(size - i, WIDTH)
        next_bits = i64x8.pack_flags(is_right, i + WIDTH)
        n_left = i64x8.compress_by_bits(entries, n_left, ~right_bits, entry)
        n_right = i64x8.compress_by_bits(right, n_right, right_bits, entry)
    for i in range(0, size - n_left, WIDTH):
        i64x8.store(entries, n_left + i, i64x8.load(right, i))
    i64x8.store(entries, size, following)
    return n_left
