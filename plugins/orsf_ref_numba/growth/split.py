"""Record an attempt's splits, partition their rows, and create their children."""

import math

from orsf_ref.core.draws import LEFT, RIGHT
from orsf_ref.core.forest import WALD_CRITICAL
from orsf_ref.core.tolerances import THRESHOLD_FRACTION
from orsf_ref_numba.batching.lanes import compute_lane_offsets, max_by_node, min_by_node
from orsf_ref_numba.batching.queue import add_node
from orsf_ref_numba.growth.attempt import Splits
from orsf_ref_numba.growth.cuts import CutScratch
from orsf_ref_numba.growth.partition import mark_right_rows, partition_entries
from orsf_ref_numba.growth.schedule import schedule_attempt
from orsf_ref_numba.growth.workspace import Workspace
from orsf_ref_numba.simd import f64x8, i32x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.draws import draw
from orsf_ref_numba.simd.f64x8 import WIDTH, Float64x8, splat, where
from orsf_ref_numba.simd.i32x8 import Int32x8
from orsf_ref_numba.simd.i64x8 import Int64x8, get_lane
from orsf_ref_numba.simd.memory import IntPtr, add_offset
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.causes import restore_order
from orsf_ref_numba.survival.inputs import CohortData, KernelSettings
from orsf_ref_numba.survival.stopping import compute_child_max_columns


@inline_llvm
def apply_splits(
    data: CohortData,
    batch: Batch,
    n_nodes: int,
    key: Int64x8,
    splits: Splits,
    used: tuple[int, int],
    settings: KernelSettings,
    work: Workspace,
    significant: IntPtr,
) -> tuple[int, int]:
    """Split the nodes whose attempt succeeded, and enqueue the others if they have attempts left.

    `used` and the result are the numbers of nodes and of terms in `work.nodes`, before and after.
    """
    nodes, queue, offset = work.nodes, work.queue, splat(0.0)
    for j in range(i64x8.reduce_max(splits.n_columns)):
        offset += splits.beta[j] * work.columns.origin[j]
    threshold = compute_threshold(batch, splits.cut, offset, work.cuts)
    max_columns = compute_child_max_columns(batch, work.cuts.quantized, splits.cut, settings)
    keys = draw(key, i64x8.splat(LEFT)), draw(key, i64x8.splat(RIGHT))
    first_row = compute_lane_offsets(batch.size)
    mark_right_rows(batch, work.cuts.quantized, splits.cut, first_row, work.partition)
    restore_order(data, work.partition.is_right, work.causes)

    (child, term), subjects = used, work.intervals.subjects
    for lane in range(n_nodes):
        node, k = queue.batch_nodes[lane], get_lane(splits.n_columns, lane)
        start, size = nodes.start[node], nodes.size[node]
        if i32x8.get_lane(splits.cut, lane) < 0:
            nodes.n_failed_attempts[node] += 1
            nodes.max_columns[node] *= k > 0  # Only another cause can make a column eligible.
            schedule_attempt(data, node, settings, nodes, queue, work.causes, subjects)
            continue
        nodes.left[node], nodes.threshold[node] = child, f64x8.get_lane(threshold, lane)
        nodes.first_term[node], nodes.n_terms[node] = term, k
        for j in range(k):
            column = nodes.column[term + j] = work.columns.drawn[j * WIDTH + lane]
            nodes.coefficient[term + j] = f64x8.get_lane(splits.beta[j], lane)
            significant[column] += f64x8.get_lane(work.directions.wald[j], lane) > WALD_CRITICAL
        is_right = add_offset(work.partition.is_right, get_lane(first_row, lane))
        entries = add_offset(nodes.entries, start)
        n_left = partition_entries(entries, size, is_right, work.partition.right_entries)
        left = start, n_left, get_lane(keys[0], lane), get_lane(max_columns[0], lane)
        n_right = size - n_left
        right = start + n_left, n_right, get_lane(keys[1], lane), get_lane(max_columns[1], lane)
        add_node(nodes, child, left)
        add_node(nodes, child + 1, right)
        schedule_attempt(data, child, settings, nodes, queue, work.causes, subjects)
        schedule_attempt(data, child + 1, settings, nodes, queue, work.causes, subjects)
        child, term = child + 2, term + k
    return child, term


@inline_llvm
def compute_threshold(
    batch: Batch, cut: Int32x8, offset: Float64x8, scratch: CutScratch
) -> Float64x8:
    """Return the threshold of clause 5.8. `offset` is the projection of `batch.origin_row`."""
    below, above = splat(-math.inf), splat(math.inf)
    for i in range(batch.length):
        left = i32x8.widen_mask(scratch.quantized[i] <= cut)
        below = f64x8.maximum(below, where(left, scratch.projection[i], -math.inf))
        above = f64x8.minimum(above, where(left, math.inf, scratch.projection[i]))
    below = max_by_node(batch.shared, below) + offset
    above = min_by_node(batch.shared, above) + offset
    midpoint = below + THRESHOLD_FRACTION * (above - below)
    return where(midpoint < above, midpoint, below)
