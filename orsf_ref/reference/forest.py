"""Section 7: prediction, and blocks of trees.

`x` has the shape (rows, columns). `use` is a (trees, rows) mask of the pairs that count, such as
those out of bag, or None for all. A tick is the index of the last event time up to a time, or -1.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.cohort import Cohort
from orsf_ref.core.forest import WALD_CRITICAL, Block
from orsf_ref.core.outcome import OUTCOME_KINDS
from orsf_ref.core.settings import Settings
from orsf_ref.core.solver import Solver
from orsf_ref.core.trees import CURVE_START, Curve, MaskedTrees, TreeArrays
from orsf_ref.reference import draws
from orsf_ref.reference.rows import Node, draw_tree_sample
from orsf_ref.reference.split import project
from orsf_ref.reference.survival import estimate_incidence
from orsf_ref.reference.tree import (
    Leaf,
    Split,
    flatten_leaf_rows,
    flatten_trees,
    get_split,
    grow_tree,
)


def goes_left(split: Split, x: Floats, rows: Ints) -> Bools:
    """7.1: Return whether the projection of each of `rows` is at most the threshold."""
    return project(x[rows[:, None], split.columns], split.coefficients) <= split.threshold


def find_leaves(trees: TreeArrays, x: Floats, use: Bools | None = None) -> Ints:
    """7.1: Return the leaf of each row in each tree, as (trees, rows); -1 where not in `use`."""
    leaves = np.full((len(trees.root), len(x)), -1, np.int32)
    for tree, root in enumerate(trees.root):
        stack = [(root, np.arange(len(x)) if use is None else np.flatnonzero(use[tree]))]
        while stack:
            reference, rows = stack.pop()
            if reference < 0:
                leaves[tree, rows] = ~reference
            elif len(rows):
                left = goes_left(get_split(trees, reference), x, rows)
                stack += zip(trees.children[reference], (rows[left], rows[~left]), strict=True)
    return leaves


def evaluate_curve(trees: TreeArrays, curve: Curve, leaf: int, ticks: Ints) -> Floats:
    """7.2: Return the value of a leaf's last step at or before each tick, or the initial value."""
    steps = slice(trees.first_step[leaf], trees.first_step[leaf + 1])
    values = np.append(CURVE_START[curve], getattr(trees, curve)[steps])
    return values[trees.tick[steps].searchsorted(ticks, "right")]


def sum_curves(parts: Iterable[MaskedTrees], curve: Curve, x: Floats, ticks: Ints) -> Floats:
    """7.3: Sum the curves of each row's leaves, tree after tree, as (rows, ticks)."""
    total = np.zeros((len(x), len(ticks)))
    for trees, use in parts:
        for leaves in find_leaves(trees, x, use):
            for leaf in np.unique(leaves[leaves >= 0]):
                total[leaves == leaf] += evaluate_curve(trees, curve, leaf, ticks)
    return total


def predict_curve(
    trees: TreeArrays,
    curve: Curve,
    x: Floats,
    ticks: Ints,
    use: Bools | None = None,
    leaf_weight: Floats | None = None,
) -> Floats:
    """7.3: Return the mean of the curves of each row's leaves, weighted by `leaf_weight`."""
    total, total_weight = np.zeros((len(x), len(ticks))), np.zeros((len(x), 1))
    for leaves in find_leaves(trees, x, use):
        for leaf in np.unique(leaves[leaves >= 0]):
            weight = 1.0 if leaf_weight is None else leaf_weight[leaf]
            total[leaves == leaf] += weight * evaluate_curve(trees, curve, leaf, ticks)
            total_weight[leaves == leaf] += weight
    return total / total_weight


def predict_mortality(
    trees: TreeArrays,
    x: Floats,
    n_event_times: int,
    leaf_weight: Floats | None = None,
    use: Bools | None = None,
) -> Floats:
    """7.4: Return each row's cumulative hazard, summed over the cohort's event times."""
    hazard = predict_curve(
        trees, "cumulative_hazard", x, np.arange(n_event_times), use, leaf_weight
    )
    return hazard.sum(axis=1)


def predict_incidence(block: Block, x: Floats, ticks: Ints, use: Bools | None = None) -> Floats:
    """7.6: Return the weighted mean of the leaves' incidences, as (rows, causes, ticks)."""
    means = [
        predict_curve(trees, "cumulative_hazard", x, ticks, use, block.leaf_weight)
        for trees in (
            block.arrays._replace(cumulative_hazard=f) for f in np.asarray(block.incidence)
        )
    ]
    return np.stack(means, axis=1)


def grow_block(
    cohort: Cohort, settings: Settings, solver: Solver, seed: int, trees: range
) -> Block:
    """7.5: Grow the trees with the numbers `trees`, each from its own key and its own sample."""
    n_rows, n_columns = cohort.x.shape
    all_rows = Node(cohort.x, np.arange(n_rows), cohort.outcome, np.ones(n_rows), cohort.weight)
    grown = []
    for number in trees:
        key = draws.derive_tree_key(seed, number)
        root = all_rows.select_rows(draw_tree_sample(cohort.outcome, seed, number, settings))
        grown.append(grow_tree(root, key, settings, solver))
    n_significant = np.zeros(n_columns, int)  # Clause 4.5.
    for split in (node for tree in grown for node in tree):
        if isinstance(split, Split) and split.wald is not None:
            n_significant[split.columns] += split.wald > WALD_CRITICAL
    leaves = [node for tree in grown for node in tree if isinstance(node, Leaf)]
    block = Block(settings, seed, trees, flatten_trees(grown, cohort.event_times), n_significant)
    if cohort.outcome.cause is not None:
        incidence = np.hstack([estimate_incidence(leaf.node) for leaf in leaves])
        block = replace(block, incidence=incidence)
    if cohort.entry is not None:
        return replace(block, leaf_rows=flatten_leaf_rows([leaf.node for leaf in leaves]))
    leaf_weight = np.array([leaf.weight for leaf in leaves]) if cohort.weighted else None
    return replace(block, leaf_weight=leaf_weight)


class ReferenceBackend:
    """The functions of this package as a backend. It is slow, and supports every solver."""

    name = "reference"
    unavailable = None
    releases_gil = False
    samples_subjects = True
    supports_paired_samples = True
    outcome_kinds = OUTCOME_KINDS
    grow = staticmethod(grow_block)
    find_leaves = staticmethod(find_leaves)
    sum_curves = staticmethod(sum_curves)

    def supports(self, solver: Solver) -> bool:
        """Return True."""
        return True

    def block_size(self, cohort: Cohort, settings: Settings, solver: Solver) -> int:
        """Return a number of trees that take about a second to grow."""
        return max(10_000 // len(cohort.x), 1)
