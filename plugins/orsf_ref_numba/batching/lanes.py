"""Reductions over the lanes of each node.

A batch is eight small nodes with one lane each, or one large node whose rows are divided among all
eight lanes, in which case `shared` is true. Each step loops over the rows in the same way for both,
and then combines the lanes with these functions, which do nothing unless `shared`. Padding adds
exact zeros, so a node's result does not depend on the other nodes of its batch.
"""

from orsf_ref_numba.batching.scratch import VectorPtr
from orsf_ref_numba.simd import f64x8, i64x8, reductions
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import WIDTH, Float64x8, Mask, splat
from orsf_ref_numba.simd.i64x8 import Int64x8

UNROLL = 4
"""A batch's length is a multiple of this, so that a loop can process this many rows at once."""


@inline_llvm
def round_to_width(size: int) -> int:
    """Round `size` up to a multiple of the vector width."""
    return (size + WIDTH - 1) & -WIDTH


@inline_llvm
def count_rows(size: Int64x8) -> int:
    """Count the rows of all lanes, where each lane has `size` rows."""
    return i64x8.reduce_sum(size)


@inline_llvm
def count_nodes(shared: bool) -> int:
    """Count a batch's nodes, including those that only fill unused lanes."""
    return 1 if shared else WIDTH


@inline_llvm
def mask_node(shared: bool, node: int) -> Mask:
    """Return the lanes of a batch's node number `node`."""
    return f64x8.mask_first(WIDTH) if shared else i64x8.arange(0) == node


@inline_llvm
def compute_lane_offsets(size: Int64x8) -> Int64x8:
    """Return where each lane starts when lanes of `size` rows are concatenated."""
    return reductions.compute_prefix_sums(size)


@inline_llvm
def sum_by_node[V](shared: bool, value: V) -> V:
    """Return in each lane the sum of `value` over its node's lanes."""
    return reductions.broadcast_sum(value) if shared else value


@inline_llvm
def min_by_node[V](shared: bool, value: V) -> V:
    """Return in each lane the minimum of `value` over its node's lanes."""
    return reductions.broadcast_min(value) if shared else value


@inline_llvm
def max_by_node[V](shared: bool, value: V) -> V:
    """Return in each lane the maximum of `value` over its node's lanes."""
    return reductions.broadcast_max(value) if shared else value


@inline_llvm
def any_by_node(shared: bool, mask: Mask) -> Mask:
    """Return in each lane whether `mask` is true in any of its node's lanes."""
    return f64x8.mask_first(WIDTH * f64x8.count_true(mask)) if shared else mask


@inline_llvm
def sum_earlier_lanes[V](shared: bool, value: V) -> V:
    """Return in each lane the sum of `value` over its node's earlier lanes."""
    return reductions.compute_prefix_sums(value) if shared else reductions.create_zeros(value)


@inline_llvm
def sum_later_lanes(shared: bool, value: Float64x8) -> Float64x8:
    """Return in each lane the sum of `value` over its node's later lanes."""
    return reductions.compute_suffix_sums(value) if shared else splat(0.0)


@inline_llvm
def sum_later_rows(shared: bool, length: int, values: VectorPtr) -> Float64x8:
    """Return in each lane the sum of values[:length] over its node's later lanes."""
    a = b = splat(0.0)
    for i in range(0, length * shared, 2):
        a, b = a + values[i], b + values[i + 1]
    return sum_later_lanes(shared, a + b)


@inline_llvm
def sum_products(length: int, x: VectorPtr, y: VectorPtr) -> Float64x8:
    """Return in each lane the sum of x[i] y[i], for i below a batch's `length`."""
    a = b = splat(0.0)
    for i in range(0, length, 2):
        a, b = a + x[i] * y[i], b + x[i + 1] * y[i + 1]
    return a + b
