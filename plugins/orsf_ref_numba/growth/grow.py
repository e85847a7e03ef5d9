"""The main loop: grow a block's trees together, one batch of nodes at a time (clause 6.2)."""

from typing import NamedTuple

from orsf_ref.core.draws import ATTEMPT, SAMPLE
from orsf_ref_numba.batching import queue
from orsf_ref_numba.growth.attempt import attempt_splits
from orsf_ref_numba.growth.columns import prepare_columns
from orsf_ref_numba.growth.schedule import schedule_attempt
from orsf_ref_numba.growth.split import apply_splits
from orsf_ref_numba.growth.workspace import Workspace
from orsf_ref_numba.simd import f64x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.draws import draw, sample_integer
from orsf_ref_numba.simd.i64x8 import Int64x8, gather, get_lane
from orsf_ref_numba.simd.memory import IntPtr, add_offset
from orsf_ref_numba.survival.batch import divide_node, load_batch
from orsf_ref_numba.survival.causes import select_entries
from orsf_ref_numba.survival.entries import pack_outcomes, pack_sample
from orsf_ref_numba.survival.inputs import CohortData, KernelSettings
from orsf_ref_numba.survival.interval_batch import add_intervals
from orsf_ref_numba.survival.net.scratch import NetScratch
from orsf_ref_numba.survival.stopping import compute_max_columns
from orsf_ref_numba.survival.subjects import clear_subjects


class BlockSpec(NamedTuple):
    """Which trees to grow, and how they are sampled."""

    seed: int
    first_tree: int
    n_trees: int
    has_counts: bool
    """Whether `counts` holds the samples. If not, each is a bootstrap sample of rows."""
    counts: IntPtr
    """The in-bag counts, as (trees, rows)."""


@inline_llvm
def grow_nodes(
    data: CohortData,
    settings: KernelSettings,
    block: BlockSpec,
    work: Workspace,
    net: NetScratch | None,
    significant: IntPtr,
) -> None:
    """Fill in `work.nodes`. A root is created only when no bucket of the queue is full."""
    nodes, binary_columns = work.nodes, _initialize_workspace(data, settings, work)
    n_roots, n_entries, used = 0, 0, (block.n_trees, 0)
    while True:
        bucket = queue.find_full_bucket(work.queue)
        if bucket < 0 and n_roots < block.n_trees:
            n_entries += create_root(n_roots, n_entries, data, settings, block, work)
            n_roots += 1
            continue
        n_nodes = queue.dequeue_batch(work.queue, bucket if bucket >= 0 else queue.LARGE_BUCKET - 1)
        if n_nodes == 0:
            return
        node, shared = i64x8.load(work.queue.batch_nodes, 0), bucket == queue.LARGE_BUCKET
        entries, start = select_entries(data, nodes, work.queue.batch_nodes, n_nodes, work.causes)
        size = gather(nodes.size, node)
        key, max_columns = gather(nodes.key, node), gather(nodes.max_columns, node)
        last = start + size - 1
        if shared:
            first, count = get_lane(start, 0), get_lane(size, 0)
            start, size = divide_node(entries, first, count, work.lane_bounds)
        loaded = load_batch(data, entries, start, size, last, shared, work.rows)
        batch = add_intervals(data, loaded, entries, start, work.intervals)
        attempt_key = draw(key, gather(nodes.n_failed_attempts, node) + ATTEMPT)
        splits = attempt_splits(
            data, batch, max_columns, attempt_key, binary_columns, settings, work, net
        )
        used = apply_splits(data, batch, n_nodes, key, splits, used, settings, work, significant)


@inline_llvm
def _initialize_workspace(data: CohortData, settings: KernelSettings, work: Workspace) -> int:
    """Set the arrays that are read before a step writes them. Return `prepare_columns`' bitmask."""
    for bucket in range(queue.N_BUCKETS):
        work.queue.size[bucket] = 0
    for j in range(settings.max_features):
        work.directions.wald[j] = f64x8.splat(0.0)
    for candidate in range(settings.max_candidates):
        work.directions.multiplier[candidate] = f64x8.splat(1.0)
    work.cuts.first_cut[0] = 0
    pack_outcomes(data, work.outcomes)
    clear_subjects(data, work.intervals.subjects)
    return prepare_columns(data, work.columns)


@inline_llvm
def create_root(
    tree: int,
    start: int,
    data: CohortData,
    settings: KernelSettings,
    block: BlockSpec,
    work: Workspace,
) -> int:
    """Draw the sample of `tree`, and create its root at entries[start]. Return the root's size."""
    key = draw(i64x8.splat(block.seed), i64x8.splat(block.first_tree + tree))
    counts, n_rows = work.in_bag_counts, data.n_rows
    if block.has_counts:
        for row in range(n_rows):
            counts[row] = block.counts[tree * n_rows + row]
    else:
        sample_key = draw(key, i64x8.splat(SAMPLE))
        _draw_bootstrap(n_rows, settings.max_samples, sample_key, work.sampled_rows, counts)
    entries = add_offset(work.nodes.entries, start)
    size, rows, events, event_rows = pack_sample(n_rows, work.outcomes, counts, entries)
    max_columns = compute_max_columns(rows, events, event_rows, settings)
    root = start, size, get_lane(key, 0), get_lane(max_columns, 0)
    queue.add_node(work.nodes, tree, root)
    subjects = work.intervals.subjects
    schedule_attempt(data, tree, settings, work.nodes, work.queue, work.causes, subjects)
    return size


@inline_llvm
def _draw_bootstrap(
    n_rows: int, n_samples: int, key: Int64x8, draws: IntPtr, counts: IntPtr
) -> None:
    """Count how often each row is among `n_samples` draws with replacement (clause 2.2)."""
    for row in range(n_rows):
        counts[row] = 0
    for j in range(0, n_samples, f64x8.WIDTH):
        i64x8.store(draws, j, sample_integer(i64x8.splat(n_rows), key, i64x8.arange(j)))
    i64x8.store(draws, n_samples, n_rows)  # The surplus draws of the last vector go to no row.
    for j in range(0, n_samples, f64x8.WIDTH):
        rows = f64x8.load_indices(add_offset(draws, j), 1)
        for lane in range(f64x8.WIDTH):
            counts[rows[lane]] += 1
