"""Validate tree arrays from a file or another program. Compiled loops do not check bounds.

Each function returns a description of the first error, or None. Each check assumes that the checks
before it have passed.
"""

import numpy as np

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.leaf_summaries import get_values_before_steps
from orsf_ref.core.trees import TreeArrays

CURVE_ROUNDING = 1e-9
"""How far a curve may lie outside its mathematical range."""


def find_layout_error(
    trees: TreeArrays, n_columns: int, n_event_times: int, *, allow_subset: bool = False
) -> str | None:
    """Check that the arrays follow clause 6.3, so that every index in them is in bounds.

    If `allow_subset`, `first_leaf` and `root` may be slices that select consecutive trees.
    """
    n_trees, n_splits = trees.root.size, trees.threshold.size
    n_leaves, n_terms, n_steps = n_splits + n_trees, trees.column.size, trees.tick.size
    n_leaves = max(n_leaves, trees.first_step.size - 1) if allow_subset else n_leaves
    offsets = [("first_term", n_splits, n_terms, 1), ("first_step", n_leaves, n_steps, 0)]
    if not allow_subset:  # A slice of `first_leaf` is checked against the leaves of its roots.
        offsets.insert(0, ("first_leaf", n_trees, n_leaves, 1))
    for name, n_owners, total, min_size in offsets:
        first = getattr(trees, name).astype(np.int64)
        spans_total = first.shape == (n_owners + 1,) and first[0] == 0 and first[-1] == total
        if not spans_total or (np.diff(first) < min_size).any():
            steps = f"{n_owners:,} steps of at least {min_size}"
            return f"{name} does not rise from 0 to {total:,} in {steps}"
    for name, shape in [
        ("children", (n_splits, 2)),
        ("threshold", (n_splits,)),
        ("coefficient", (n_terms,)),
        ("survival", (n_steps,)),
        ("cumulative_hazard", (n_steps,)),
    ]:
        if (values := getattr(trees, name)).shape != shape:
            return f"{name} has the shape {values.shape}, not {shape}"
        if not np.isfinite(values).all():
            return f"a {name.replace('_', ' ')} is not finite"
    if not is_within(trees.column, 0, n_columns - 1):
        return "a split reads a column that does not exist"
    if not is_within(trees.tick, 0, n_event_times - 1):
        return "a curve steps at a time that does not exist"
    return find_reference_error(trees, n_leaves)


def find_reference_error(trees: TreeArrays, n_leaves: int | None = None) -> str | None:
    """Check for binary trees, with splits in preorder and leaves from left to right.

    If every child comes after its parent, there is no cycle. If, at every split, the right
    child's leaves begin where the left child's end, then by induction a subtree holds a range of
    leaves, each of them once. Its m leaves need m - 1 splits, which fixes each split's number.

    `n_leaves` counts the leaves of all trees, and is needed if `trees.root` has only some of them.
    """
    n_splits = len(trees.threshold)
    n_leaves = n_splits + len(trees.root) if n_leaves is None else n_leaves
    if not all(is_within(array, -n_leaves, n_splits - 1) for array in (trees.root, trees.children)):
        return "a node that does not exist is used"

    # One numbering for all nodes: first the splits, then the leaves.
    splits, leaves = np.arange(n_splits), n_splits + np.arange(n_leaves)
    root, left, right = (
        np.where(reference >= 0, reference, n_splits + (~reference).astype(np.int64))
        for reference in (trees.root, *trees.children.T)
    )
    if ((left <= splits) | (right <= splits)).any():
        return "a split leads back to an earlier one"
    leftmost = _find_fixed_points(np.concatenate([left, leaves])) - n_splits
    rightmost = _find_fixed_points(np.concatenate([right, leaves])) - n_splits
    starts, ends = trees.first_leaf[:-1], trees.first_leaf[1:]
    if not (
        (rightmost[left] + 1 == leftmost[right]).all()
        and (leftmost[root] == starts).all()
        and (rightmost[root] + 1 == ends).all()
    ):
        return "the trees do not hold each leaf once, from left to right"
    is_whole = n_leaves == n_splits + len(root)  # A subset's first root may be any split.
    for actual, expected in [
        (root, starts - np.arange(len(root)) if is_whole else root),
        (left, splits + 1),
        (right, splits + leftmost[right] - leftmost[left]),
    ]:
        if ((actual != expected) & (actual < n_splits)).any():
            return "the splits are not in preorder"
    return None


def find_tick_error(trees: TreeArrays) -> str | None:
    """Check that each leaf of arrays with a valid layout has its steps in time order."""
    is_repeated = trees.tick <= get_values_before_steps(trees, trees.tick.astype(float), -1)
    return "a leaf's ticks do not ascend" if is_repeated.any() else None


def find_curve_error(trees: TreeArrays, n_event_times: int) -> str | None:
    """Check that the leaves of arrays with a valid layout hold possible curves."""
    survival, hazard = trees.survival, trees.cumulative_hazard
    low, high = -CURVE_ROUNDING, 1 + CURVE_ROUNDING
    if error := find_tick_error(trees):
        return error
    if not is_within(survival, low, high) or not is_within(
        get_values_before_steps(trees, survival, 1.0) - survival, low, high
    ):
        return "a survival curve does not fall from 1 towards 0"
    if not is_within(hazard, low, n_event_times + 1) or not is_within(
        hazard - get_values_before_steps(trees, hazard, 0.0), low, high
    ):
        return "a cumulative hazard does not rise from 0 by at most 1 a step"
    return None


def is_within(values: Floats | Ints, low: float, high: float) -> bool:
    """Return whether all `values` lie in [low, high]. NaN does not."""
    return values.size == 0 or bool(low <= values.min() and values.max() <= high)


def _find_fixed_points(successor: Ints) -> Ints:
    """Follow each chain to the node that is its own successor, by pointer jumping.

    >>> _find_fixed_points(np.array([1, 3, 2, 3]))
    array([3, 3, 2, 3])
    """
    while not np.array_equal(jumped := successor[successor], successor):
        successor = jumped
    return successor
