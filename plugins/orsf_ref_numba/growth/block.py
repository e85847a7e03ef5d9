"""Grow a block of trees: allocate in Python, then make one compiled call."""

from typing import Any

import numpy as np

from orsf_ref.core import Block, Cohort, Settings, Solver, TreeArrays
from orsf_ref.core.arrays import make_read_only
from orsf_ref.core.cohort import sample_counts
from orsf_ref.core.node_solver import NodeSolver
from orsf_ref.core.trees import LeafRows, find_ticks
from orsf_ref_numba.batching.lanes import round_to_width
from orsf_ref_numba.batching.queue import MAX_LANE_ROWS
from orsf_ref_numba.batching.scratch import Dimensions
from orsf_ref_numba.callback.solver import Callback
from orsf_ref_numba.growth.flatten import LeafArrays, flatten_trees
from orsf_ref_numba.growth.grow import BlockSpec, grow_nodes
from orsf_ref_numba.growth.workspace import LAYOUT, bind_workspace
from orsf_ref_numba.simd.compiler import entry_point
from orsf_ref_numba.simd.f64x8 import WIDTH
from orsf_ref_numba.simd.memory import allocate_aligned, to_pointers
from orsf_ref_numba.survival.entries import MAX_ROWS
from orsf_ref_numba.survival.inputs import (
    CALLBACK,
    CPH,
    FAST,
    NET,
    RANDOM,
    CohortData,
    KernelSettings,
)
from orsf_ref_numba.survival.net.scratch import NetScratch, make_net
from orsf_ref_numba.survival.solvers import MAX_CANDIDATES
from orsf_ref_solvers import CphSolver, FastSolver, NetSolver, RandomSolver

SOLVERS: dict[type, int] = {FastSolver: FAST, CphSolver: CPH, RandomSolver: RANDOM, NetSolver: NET}

SOLVER_LANE_ROWS = {CPH: 80, NET: 0}
"""Lower limits than `MAX_LANE_ROWS`. With `cph`, a batch iterates until its last node converges."""

MAX_SAMPLE_SIZE = 2**31 - 1
"""In-bag counts are summed in 32 bits."""

_NO_COUNTS = np.empty((0, 0), np.int64)


def grow_block(
    cohort: Cohort, settings: Settings, solver: Solver, seed: int, trees: range
) -> Block:
    """Grow the trees whose consecutive numbers are `trees`."""
    n_rows, n_columns = cohort.x.shape
    if n_rows > MAX_ROWS:
        raise ValueError(f"The Numba backend takes up to {MAX_ROWS:,} rows; got {n_rows:,}.")
    kernel_settings = _convert_settings(settings, solver, n_rows, n_columns)
    if not isinstance(solver, NodeSolver):
        return _run_grower(cohort, settings, kernel_settings, solver, seed, trees)
    max_candidates = MAX_CANDIDATES
    while True:  # A block is grown again if a node has more candidates than were allocated.
        callback = Callback(solver, cohort, kernel_settings.max_features, max_candidates)
        connected = kernel_settings._replace(
            callback=callback.address, max_candidates=max_candidates
        )
        block = _run_grower(cohort, settings, connected, solver, seed, trees)
        if (failure := callback.get_failure()) is None:
            return block
        if failure.n_candidates <= max_candidates:
            callback.raise_error(failure, block)
        max_candidates = 2 * failure.n_candidates


def _run_grower(
    cohort: Cohort,
    settings: Settings,
    kernel_settings: KernelSettings,
    solver: Solver,
    seed: int,
    trees: range,
) -> Block:
    data, (n_rows, n_columns) = _convert_cohort(cohort), cohort.x.shape
    subject = cohort.outcome.subject
    has_counts = subject is not None or not settings.bootstrap
    counts: Any = (
        sample_counts(n_rows, settings, seed, trees, subject) if has_counts else _NO_COUNTS
    )
    signed_seed = int(np.uint64(seed).view(np.int64))
    block = BlockSpec(signed_seed, trees.start, len(trees), has_counts, counts)

    # Subjects have different numbers of rows, so the samples of subjects differ in size.
    sample_size = kernel_settings.max_samples if subject is None else int(counts.sum(axis=1).max())
    if sample_size > MAX_SAMPLE_SIZE:
        raise ValueError(
            f"The Numba backend takes samples of up to {MAX_SAMPLE_SIZE:,} rows, with repeats; "
            f"got {sample_size:,}."
        )
    dimensions, net = _compute_dimensions(cohort, kernel_settings, len(trees), sample_size), None
    if isinstance(solver, NetSolver):
        net = make_net(solver, dimensions.length, dimensions.max_features)
    offsets, arena_size = LAYOUT.compute_offsets(dimensions)
    arena = allocate_aligned(arena_size, np.int64)
    out, significant = _allocate_trees(len(trees), dimensions), np.zeros(n_columns, np.int32)
    leaves = _allocate_leaves(cohort, dimensions)
    _grow_trees(data, kernel_settings, block, net, arena, offsets, out, significant, leaves)
    _shrink_trees(out)
    return Block(settings, seed, trees, out, significant, **_trim_leaves(cohort, leaves, out))


@entry_point
def _grow_trees(
    cohort: CohortData,
    settings: KernelSettings,
    block: BlockSpec,
    net: NetScratch | None,
    arena: Any,
    offsets: Any,
    out: TreeArrays,
    significant: Any,
    leaves: LeafArrays,
) -> None:
    """Fill in `out`, `significant` (clause 4.5) and `leaves`.

    This is compiled once for each combination of the fields of `cohort`, and `net`, that are None.
    """
    data, counts = to_pointers(cohort), to_pointers(significant)
    workspace = bind_workspace(to_pointers(arena), to_pointers(offsets))
    grow_nodes(data, settings, to_pointers(block), workspace, to_pointers(net), counts)
    flatten_trees(data, block.n_trees, workspace, to_pointers(out), to_pointers(leaves))


def _convert_cohort(cohort: Cohort) -> CohortData:
    """Return the arrays of `cohort`. The code for entry times always draws a cause."""
    outcome, n_rows = cohort.outcome, len(cohort.x)
    cause, entry_tick, subject = outcome.cause, None, None
    if outcome.entry is not None:
        cause = outcome.event.astype(np.int32) if cause is None else cause
        entry_tick = find_ticks(cohort.event_times, outcome.entry)
        subject = np.array(
            np.arange(n_rows) if outcome.subject is None else outcome.subject, np.int32
        )
    # Unpickling in a worker can make the arrays writable, which Numba would compile for again.
    arrays: dict[str, Any] = {
        "x": make_read_only(cohort.x),
        "event": make_read_only(cohort.event).view(np.uint8),
        "tick": make_read_only(cohort.tick),
        "weight": make_read_only(cohort.weight),
        "cause": None if cause is None else cause.astype(np.int64),
        "entry_tick": entry_tick,
        "subject": subject,
    }
    return CohortData(
        n_rows=n_rows,
        n_columns=cohort.x.shape[1],
        weighted=cohort.weighted,
        n_causes=_count_causes(cohort),
        has_subjects=outcome.subject is not None,
        **arrays,
    )


def _count_causes(cohort: Cohort) -> int:
    return max(len(cohort.outcome.causes), int(cohort.entry is not None))


def _convert_settings(
    settings: Settings, solver: Solver, n_rows: int, n_columns: int
) -> KernelSettings:
    solver_limit = n_rows // solver.events_per_column if solver.events_per_column else n_columns
    code = SOLVERS.get(type(solver), CALLBACK)
    options = None if code == CALLBACK else solver
    return KernelSettings(
        max_features=min(int(settings.max_features), n_columns, solver_limit),
        max_samples=int(settings.max_samples),
        min_rows_to_split=int(settings.min_rows_to_split),
        min_events_to_split=int(settings.min_events_to_split),
        min_samples_leaf=int(settings.min_samples_leaf),
        min_events_leaf=int(settings.min_events_leaf),
        n_cuts=int(settings.n_cuts),
        n_attempts=int(settings.n_attempts),
        logrank=settings.split_rule == "logrank",
        min_split_statistic=float(settings.min_split_statistic),
        solver=code,
        events_per_column=solver.events_per_column,
        efron=bool(getattr(options, "ties", None) == "efron"),
        max_steps=int(getattr(options, "max_steps", 0)),
        tolerance=float(getattr(options, "tolerance", 0.0)),
        positive=bool(getattr(options, "positive", False)),
        max_candidates=MAX_CANDIDATES,
        callback=0,
        max_lane_rows=min(MAX_LANE_ROWS, SOLVER_LANE_ROWS.get(code, MAX_LANE_ROWS)),
    )


def _compute_dimensions(
    cohort: Cohort, settings: KernelSettings, n_trees: int, sample_size: int
) -> Dimensions:
    """Bound a block's arrays, where no tree's in-bag counts sum to more than `sample_size`."""
    n_rows, n_columns = cohort.x.shape
    in_bag_rows = min(n_rows, sample_size)
    largest_tie = int(np.bincount(cohort.tick[cohort.event]).max(initial=0))
    lane_rows = min(max(settings.max_lane_rows, n_rows // WIDTH + 1 + largest_tie), n_rows)
    length = round_to_width(lane_rows) + WIDTH
    tree_leaves = max(min(in_bag_rows, sample_size // settings.min_samples_leaf), 1)
    return Dimensions(
        n_rows=n_rows,
        n_columns=n_columns,
        max_features=settings.max_features,
        matrix_order=0 if settings.solver in (RANDOM, CALLBACK) else settings.max_features + 1,
        max_candidates=settings.max_candidates,
        n_cuts=min(settings.n_cuts, n_rows),
        length=length,
        batch_rows=min(length * WIDTH, n_rows + WIDTH * settings.max_lane_rows),
        n_entries=n_trees * in_bag_rows,
        n_leaves=n_trees * tree_leaves,
        n_causes=_count_causes(cohort),
        has_entry=cohort.entry is not None,
    )


def _allocate_trees(n_trees: int, dimensions: Dimensions) -> TreeArrays:
    """Allocate for the largest trees possible. Pages that are never written cost nothing."""
    n_leaves, n_steps = dimensions.n_leaves, dimensions.n_entries
    n_terms = n_leaves * dimensions.max_features
    return TreeArrays(
        first_leaf=np.empty(n_trees + 1, np.int32),
        root=np.empty(n_trees, np.int32),
        children=np.empty((n_leaves, 2), np.int32),
        threshold=np.empty(n_leaves),
        first_term=np.empty(n_leaves + 1, np.int32),
        column=np.empty(n_terms, np.int32),
        coefficient=np.empty(n_terms),
        first_step=np.empty(n_leaves + 1, np.int32),
        tick=np.empty(n_steps, np.int32),
        survival=np.empty(n_steps),
        cumulative_hazard=np.empty(n_steps),
    )


def _allocate_leaves(cohort: Cohort, dimensions: Dimensions) -> Any:
    arrays: tuple[Any, ...] = (
        np.empty(dimensions.n_leaves if cohort.weighted else 0),
        np.empty((dimensions.n_entries, dimensions.n_causes)),
        np.empty((dimensions.n_leaves + 1) * dimensions.has_entry, np.int32),
        np.empty(dimensions.n_entries * dimensions.has_entry, np.int32),
        np.empty(dimensions.n_entries * dimensions.has_entry, np.int32),
    )
    return LeafArrays(*arrays)


def _trim_leaves(cohort: Cohort, leaves: Any, out: TreeArrays) -> dict[str, Any]:
    """Return the optional fields of `Block` that `cohort` needs, from `leaves`."""
    fields: dict[str, Any] = {}
    if cohort.entry is not None:
        first_member = leaves.first_member[: out.first_leaf[-1] + 1].copy()
        for members in leaves.member_row, leaves.member_count:
            members.resize(first_member[-1], refcheck=False)
        fields["leaf_rows"] = LeafRows(first_member, leaves.member_row, leaves.member_count)
    elif cohort.weighted:
        fields["leaf_weight"] = leaves.weight[: out.first_leaf[-1]].copy()
    if cohort.outcome.cause is not None:
        fields["incidence"] = leaves.incidence[: len(out.tick)].T.copy()
    return fields


def _shrink_trees(out: TreeArrays) -> None:
    """Release the unused end of each array, without a copy."""
    leaves = int(out.first_leaf[-1])
    splits = leaves - len(out.root)
    terms, steps = int(out.first_term[splits]), int(out.first_step[leaves])
    shapes: Any = (splits, 2), splits, splits + 1, terms, terms, leaves + 1, steps, steps, steps
    for array, shape in zip(out[2:], shapes, strict=True):
        array.resize(shape, refcheck=False)
