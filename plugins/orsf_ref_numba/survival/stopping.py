"""Whether a node is splittable (clause 5.1), and how many columns it may draw (clause 5.2)."""

from orsf_ref.core.tolerances import QUANTIZATION_STEPS
from orsf_ref_numba.batching.lanes import sum_by_node
from orsf_ref_numba.batching.scratch import NarrowVectorPtr
from orsf_ref_numba.simd import i32x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import Float64x8, minimum, where
from orsf_ref_numba.simd.i32x8 import Int32x8
from orsf_ref_numba.simd.i64x8 import Int64x8
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.inputs import KernelSettings


@inline_llvm
def compute_max_columns(
    rows: Float64x8, events: Float64x8, event_rows: Float64x8, settings: KernelSettings
) -> Int64x8:
    """Return how many columns each node may draw, which is 0 if it is not splittable."""
    limit = minimum(event_rows / settings.events_per_column, settings.max_features)
    is_splittable = (rows >= settings.min_rows_to_split) & (events >= settings.min_events_to_split)
    return i64x8.truncate(where(is_splittable, limit, 0.0))


@inline_llvm
def compute_child_max_columns(
    batch: Batch, quantized: NarrowVectorPtr, cut: Int32x8, settings: KernelSettings
) -> tuple[Int64x8, Int64x8]:
    """Return `compute_max_columns` of the left and of the right child of `cut`."""
    left = _count_left(batch, quantized, cut)
    total = _count_left(batch, quantized, i32x8.splat(QUANTIZATION_STEPS))
    return (
        compute_max_columns(left[0], left[1], left[2], settings),
        compute_max_columns(total[0] - left[0], total[1] - left[1], total[2] - left[2], settings),
    )


@inline_llvm
def _count_left(
    batch: Batch, quantized: NarrowVectorPtr, cut: Int32x8
) -> tuple[Float64x8, Float64x8, Float64x8]:
    """Return the sums of b, b delta and delta over each node's rows up to `cut`."""
    rows = events = event_rows = i32x8.splat(0)
    for i in range(batch.length):
        event_count = i32x8.where(quantized[i] <= cut, batch.rows.event_count[i], 0)
        rows += i32x8.where(quantized[i] <= cut, batch.rows.in_bag_count[i], 0)
        events, event_rows = events + event_count, event_rows + i32x8.minimum(event_count, 1)
    return (
        i32x8.to_floats(sum_by_node(batch.shared, rows)),
        i32x8.to_floats(sum_by_node(batch.shared, events)),
        i32x8.to_floats(sum_by_node(batch.shared, event_rows)),
    )
