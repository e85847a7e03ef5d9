"""Grow a block of trees, one batch of nodes at a time (section 6)."""

from dataclasses import replace

import numpy as np

from orsf_ref.core import draws
from orsf_ref.core.argument_checks import mark_valid, validate_growth
from orsf_ref.core.arrays import Bools
from orsf_ref.core.attempt import Attempt, attempt_split, derive_attempt_key
from orsf_ref.core.batching.flattening import (
    Splits,
    find_leaf_offsets,
    flatten_trees,
    locate_node,
)
from orsf_ref.core.batching.scheduling import MAX_BATCH_CUTS, NodeQueue, raise_malloc_trim_threshold
from orsf_ref.core.batching.segments import NodeCounts, Segments, TreeSamples
from orsf_ref.core.cohort import Cohort, sample_counts
from orsf_ref.core.criterion import SurvivalCriterion, estimate_leaves
from orsf_ref.core.cuts import compute_threshold
from orsf_ref.core.forest import WALD_CRITICAL, Block
from orsf_ref.core.settings import Settings
from orsf_ref.core.solver import Solver
from orsf_ref.core.solver_checks import NodeError, create_solver_error


def grow_block(
    cohort: Cohort, settings: Settings, solver: Solver, seed: int, trees: range
) -> Block:
    """Grow the trees with the numbers `trees`.

    A splittable node makes up to `n_attempts` attempts. The first that succeeds splits it, and its
    children are grown in the same way. Every other node is a leaf (clauses 6.1 and 6.2).
    """
    validate_growth(cohort, settings, seed, trees)
    raise_malloc_trim_threshold()
    n_rows, n_columns = cohort.x.shape
    samples = TreeSamples(
        cohort,
        is_event=SurvivalCriterion.mark_events(cohort.outcome),
        counts=sample_counts(n_rows, settings, seed, trees, cohort.outcome.subject),
        root_key=draws.draw(seed, trees),
    )
    roots = samples.roots[is_splittable(samples.root_counts, settings, solver)]
    cells_per_row = max(settings.max_features, min(settings.n_cuts, MAX_BATCH_CUTS))
    queue = NodeQueue(roots, cells_per_row)
    splits: list[Splits] = []
    significant = np.zeros(n_columns, dtype=np.int64)
    while queue:
        nodes = queue.dequeue_batch()
        batch = samples.create_batch(nodes.start, nodes.stop)
        key = derive_attempt_key(nodes.key, nodes.n_failed_attempts)
        try:
            attempt = attempt_split(batch, key, settings, solver)
        except NodeError as error:
            node = locate_node(nodes, error.node_index, samples, splits, trees)
            raise create_solver_error(solver, *node, error.reason) from error.__cause__

        is_split = attempt.best_index >= 0
        is_significant = is_split[:, None] & (attempt.candidates.wald > WALD_CRITICAL)
        np.add.at(significant, attempt.nodes.columns[is_significant], 1)  # Clause 4.5.
        children, child_counts = _apply_splits(attempt, nodes, samples, splits)
        failed = replace(nodes, n_failed_attempts=nodes.n_failed_attempts + 1)
        failed = failed[attempt.is_splittable & ~is_split]
        queue.enqueue(
            children[is_splittable(child_counts, settings, solver)],
            failed[failed.n_failed_attempts < settings.n_attempts],
        )
    arrays, incidence = flatten_trees(samples, splits, estimate_leaves)
    block = Block(settings, seed, trees, arrays, significant)
    if cohort.outcome.cause is not None:
        block = replace(block, incidence=incidence)
    if cohort.entry is not None:
        block = replace(block, leaf_rows=samples.get_leaf_rows(find_leaf_offsets(samples, splits)))
    elif cohort.weighted:
        block = replace(
            block, leaf_weight=samples.average_weights(find_leaf_offsets(samples, splits))
        )
    mark_valid(block.arrays)
    return block


def is_splittable(counts: NodeCounts, settings: Settings, solver: Solver) -> Bools:
    """Return whether each node is splittable (clause 5.1) and may draw a column (clause 5.2).

    This counts rows and all events. An attempt checks the subjects and each cause's events.
    """
    return (
        (counts.n_rows >= settings.min_rows_to_split)
        & (counts.n_events >= settings.min_events_to_split)
        & (counts.n_event_rows >= solver.events_per_column)
    )


def _apply_splits(
    attempt: Attempt, nodes: Segments, samples: TreeSamples, splits: list[Splits]
) -> tuple[Segments, NodeCounts]:
    """Partition `samples` at the best cuts, append those to `splits`, and return the children."""
    node = np.flatnonzero(attempt.best_index >= 0)
    cut = attempt.best_index[node]
    candidate, left = attempt.cuts.direction[cut], attempt.cuts.compute_mask(cut, node)
    children, child_counts = samples.partition(nodes[node], attempt.restore_order(left, node))
    new_splits = Splits(
        start=children.start[::2],
        middle=children.stop[::2],
        stop=children.stop[1::2],
        threshold=compute_threshold(attempt.projection[candidate, node], left),
        columns=attempt.nodes.columns[node],
        coefficients=attempt.candidates.coefficients[candidate, node],
    )
    splits.append(new_splits)
    return children, child_counts
