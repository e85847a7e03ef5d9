"""Route rows to their leaves, and evaluate the leaves' curves (clauses 7.1 to 7.3)."""

from collections.abc import Iterable, Sequence

import numpy as np

from orsf_ref.core.argument_checks import validate_curve_sets, validate_routing
from orsf_ref.core.arrays import Bools, Floats, Ints, expand_offsets
from orsf_ref.core.batching.leaf_tables import add_leaf_values, expand_steps, group_leaves
from orsf_ref.core.batching.traversal import count_top_levels, descend_top_levels, iterate_tiles
from orsf_ref.core.trees import CURVE_START, Curve, MaskedTrees, TreeArrays


def find_leaves(trees: TreeArrays, x: Floats, use: Bools | None = None) -> Ints:
    """Return the leaf of each row in each tree, as (trees, rows); -1 where `use` is False."""
    validate_routing(trees, x, use)
    leaves = np.empty((len(trees.root), len(x)), dtype=np.int32)
    depth = count_top_levels(trees)
    for tree, row in iterate_tiles(*leaves.shape):
        node = descend_top_levels(trees, x[row], trees.root[tree], depth)
        if use is not None:
            node = np.where(use[tree, row], node, -1)  # A leaf reference, which is not routed.
        leaves[tree, row] = descend(trees, x[row], node)
    return leaves if use is None else np.where(use, leaves, np.int32(-1))


def descend(trees: TreeArrays, x: Floats, start: Ints) -> Ints:
    """Return the leaf that each row reaches from the (trees, rows) node references `start`.

    A row goes left at a split if its projection is at most the threshold (clause 7.1).
    """
    node = start.astype(int).ravel()
    active = np.flatnonzero(node >= 0)
    split, row = node[active], active % len(x)
    while active.size:
        goes_right = project(trees, x, row, split) > trees.threshold[split]
        node[active] = child = trees.children.take(2 * split + goes_right)
        remaining = np.flatnonzero(child >= 0)
        active, split, row = active[remaining], child[remaining].astype(int), row[remaining]
    return ~node.reshape(start.shape)


def project(trees: TreeArrays, x: Floats, row: Ints, split: Ints) -> Floats:
    """Return the sum of coefficient * x[row[i], column] over the terms of split[i], in order."""
    first_term = trees.first_term.take(split).astype(int)
    n_terms, first_cell = trees.first_term.take(split + 1) - first_term, row * x.shape[1]
    projection = np.zeros(len(row))
    for j in range(n_terms.max(initial=0)):
        term = x.take(first_cell + trees.column[j:].take(first_term, mode="clip"), mode="clip")
        term *= trees.coefficient[j:].take(first_term, mode="clip")
        projection += term * (j < n_terms)
    return projection


def read_curves(trees: TreeArrays, curve: Curve, leaves: Ints, ticks: Ints) -> Floats:
    """Return the curves of `leaves` at the ascending `ticks`, as (leaves, ticks).

    A curve has the value of its last step at or before the tick (clause 7.2).
    """
    step, n_steps = expand_offsets(trees.first_step, leaves)
    first_tick, value = np.searchsorted(ticks, trees.tick[step]), getattr(trees, curve)[step]
    return expand_steps(first_tick, value, n_steps, CURVE_START[curve], len(ticks))


def sum_curves(parts: Iterable[MaskedTrees], curve: Curve, x: Floats, ticks: Ints) -> Floats:
    """Sum each row's curves at the ascending `ticks` in tree order, as (rows, ticks)."""
    return sum_curve_sets([parts], curve, x, ticks)[0]


def sum_curve_sets(
    part_sets: Sequence[Iterable[MaskedTrees]], curve: Curve, x: Floats, ticks: Ints
) -> list[Floats]:
    """Return `sum_curves` of each of `part_sets`, routing the rows through the first only."""
    valid_parts = validate_curve_sets(part_sets, curve, x, ticks)
    totals = [np.zeros((len(x), len(ticks))) for _ in part_sets]
    for parts in valid_parts:
        first, use = parts[0]
        for leaves, index in group_leaves(first, find_leaves(first, x, use), len(ticks)):
            for k, part in enumerate(parts):
                table = read_curves(part.trees, curve, np.maximum(leaves, 0), ticks)
                table[leaves < 0] = 0.0
                totals[k] = add_leaf_values(totals[k], table, index)
    return totals
