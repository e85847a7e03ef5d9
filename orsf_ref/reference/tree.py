"""Section 6: the growth of one tree, and the flat arrays that store trees."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.settings import Settings
from orsf_ref.core.solver import Solver
from orsf_ref.core.trees import LeafRows, TreeArrays
from orsf_ref.reference import draws
from orsf_ref.reference.rows import Node, compute_leaf_weight
from orsf_ref.reference.split import Attempt, attempt_split, compute_threshold, is_splittable
from orsf_ref.reference.survival import Curves, estimate_curves


class Split(NamedTuple):
    """A row goes left if its sum of coefficient * value over `columns` is at most `threshold`."""

    columns: list[int]
    coefficients: Floats
    threshold: float
    wald: Floats | None = None
    """(columns,): the solver's Wald statistics, which the flat arrays do not store."""


class Leaf(NamedTuple):
    """A leaf's estimates, its weight in the forest's mean, and its rows."""

    curves: Curves
    weight: float
    node: Node


type Tree = list[Split | Leaf]
"""The nodes in preorder: each split is followed by its left subtree, and then its right."""


def make_attempts(node: Node, key: int, settings: Settings, solver: Solver) -> list[Attempt]:
    """6.1: Return a node's attempts, up to the first that succeeds; none if it is too small."""
    attempts = []
    if is_splittable(node, settings):
        for attempt_key in draws.derive_attempt_keys(key, settings.n_attempts):
            attempts.append(attempt_split(node, attempt_key, settings, solver))
            if attempts[-1].best_cut:
                break
    return attempts


def grow_tree(root: Node, root_key: int, settings: Settings, solver: Solver) -> Tree:
    """6.2: Split `root`, and then each child in the same way. A stack allows any depth."""
    tree: Tree = []
    stack = [(root, root_key)]
    while stack:
        node, key = stack.pop()
        attempts = make_attempts(node, key, settings, solver)
        if attempts and (cut := attempts[-1].best_cut):
            columns, wald = attempts[-1].columns, attempts[-1].solution.wald
            threshold = compute_threshold(cut.projection, cut.left)
            tree.append(Split(columns, cut.coefficients, threshold, wald))
            stack.append((node.select_rows(~cut.left), draws.derive_child_key(key, draws.RIGHT)))
            stack.append((node.select_rows(cut.left), draws.derive_child_key(key, draws.LEFT)))
        else:
            tree.append(Leaf(estimate_curves(node), compute_leaf_weight(node), node))
    return tree


def flatten_trees(trees: list[Tree], event_times: Floats) -> TreeArrays:
    """6.3: Store trees in flat arrays. A reference is a split's number, or ~(a leaf's number)."""
    splits: list[Split] = []
    leaves: list[Curves] = []
    roots: list[int] = []
    children: list[list[int]] = []
    for tree in trees:
        parents = [roots]  # A stack of the lists that still lack a reference.
        for node in tree:
            if isinstance(node, Split):
                parents.pop().append(len(splits))
                splits.append(node)
                children.append([])
                parents += [children[-1], children[-1]]
            else:
                parents.pop().append(~len(leaves))
                leaves.append(node.curves)

    def compute_offsets(sizes: Iterable[int]) -> Ints:
        return np.cumsum([0, *sizes])

    return TreeArrays(
        first_leaf=compute_offsets(sum(isinstance(n, Leaf) for n in tree) for tree in trees),
        root=np.array(roots),
        children=np.array(children, int).reshape(-1, 2),
        threshold=np.array([split.threshold for split in splits]),
        first_term=compute_offsets(len(split.columns) for split in splits),
        column=np.array([column for split in splits for column in split.columns], int),
        coefficient=np.array([value for split in splits for value in split.coefficients]),
        first_step=compute_offsets(len(leaf.times) for leaf in leaves),
        tick=event_times.searchsorted(np.concatenate([leaf.times for leaf in leaves])),
        survival=np.concatenate([leaf.survival for leaf in leaves]),
        cumulative_hazard=np.concatenate([leaf.cumulative_hazard for leaf in leaves]),
    )


def flatten_leaf_rows(leaves: list[Node]) -> LeafRows:
    """6.3: Store the rows of each leaf, with their in-bag counts."""
    return LeafRows(
        first_member=np.cumsum([0, *(len(leaf.rows) for leaf in leaves)]),
        member_row=np.concatenate([leaf.rows for leaf in leaves]),
        member_count=np.concatenate([leaf.count for leaf in leaves]).astype(int),
    )


def get_split(trees: TreeArrays, number: int) -> Split:
    """6.3: Read a split from the flat arrays."""
    terms = slice(trees.first_term[number], trees.first_term[number + 1])
    threshold = float(trees.threshold[number])
    return Split(trees.column[terms].tolist(), trees.coefficient[terms], threshold)


def get_curves(trees: TreeArrays, number: int, event_times: Floats) -> Curves:
    """6.3: Read a leaf's curves from the flat arrays."""
    steps = slice(trees.first_step[number], trees.first_step[number + 1])
    times = event_times[trees.tick[steps]]
    return Curves(times, trees.survival[steps], trees.cumulative_hazard[steps])
