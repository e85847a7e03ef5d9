"""Sample each node's distinct cuts without replacement (clauses 1.2 and 5.6).

The list of cuts is never stored or permuted. Each step's index is traced back through the earlier
swaps, and a pass over the rows finds the cut that has that index.
"""

from orsf_ref_numba.batching.lanes import max_by_node, sum_by_node, sum_earlier_lanes
from orsf_ref_numba.batching.scratch import NarrowVectorPtr
from orsf_ref_numba.growth.distinct_cuts import NO_CUT
from orsf_ref_numba.simd import i32x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.draws import sample_integer
from orsf_ref_numba.simd.i32x8 import Int32x8, splat, where
from orsf_ref_numba.simd.i64x8 import Int64x8
from orsf_ref_numba.simd.memory import add_offset
from orsf_ref_numba.simd.reductions import broadcast_max
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.split_rules import CUTS_PER_PASS


@inline_llvm
def draw_cuts(
    batch: Batch, values: NarrowVectorPtr, max_cuts: int, key: Int64x8, out: NarrowVectorPtr
) -> int:
    """Write up to `max_cuts` of each node's `values` that are not `NO_CUT`. Pad with `NO_CUT`.

    Return the largest number of cuts of a node.
    """
    lane_size = splat(0)
    for i in range(batch.length):
        lane_size += where(values[i] >= 0, 1, 0)
    size, first = sum_by_node(batch.shared, lane_size), sum_earlier_lanes(batch.shared, lane_size)
    n_cuts = min(max_cuts, i32x8.get_lane(broadcast_max(size), 0))
    _sample_indices(size, n_cuts, key, out)
    for i in range(0, n_cuts, CUTS_PER_PASS):
        _look_up_cuts(batch, values, first, add_offset(out, i))
    return n_cuts


@inline_llvm
def _sample_indices(size: Int32x8, n_steps: int, key: Int64x8, out: NarrowVectorPtr) -> None:
    """Write a Fisher-Yates sample of 0, ..., `size` - 1. Pad with -1."""
    for step in range(n_steps):
        n_remaining = i32x8.widen(i32x8.maximum(size - step, 0))
        offset = i32x8.narrow(sample_integer(n_remaining, key, i64x8.splat(step)))
        out[step] = where(size > step, offset + step, -1)
    for earlier in range(n_steps - 2, -1, -1):  # It moved its own element to the index `swap`.
        swap, source = out[earlier], where(size > earlier, earlier, -1)
        for step in range(earlier + 1, n_steps):
            out[step] = where(out[step] == swap, source, out[step])


@inline_llvm
def _look_up_cuts(
    batch: Batch, values: NarrowVectorPtr, index: Int32x8, group: NarrowVectorPtr
) -> None:
    """Replace each index in `group` with its cut. A lane's first cut has the given `index`."""
    cuts = i32x8.allocate_accumulators()
    for c in range(CUTS_PER_PASS):
        cuts[c] = splat(NO_CUT)
    for i in range(batch.length):
        for c in range(CUTS_PER_PASS):
            cuts[c] = where(index == group[c], values[i], cuts[c])
        index += where(values[i] >= 0, 1, 0)
    for c in range(CUTS_PER_PASS):
        group[c] = max_by_node(batch.shared, cuts[c])
