"""Evaluate the top splits of a subtree for all of its rows, whichever splits a row reaches.

That wastes most of the arithmetic, but reads whole vectors and takes no branch that depends on a
row. It is faster for splits that a large fraction of the rows reach.

Each row has a label, initially 0. Split k of the top subtree gives the label k to the rows that it
sends right. In the end, a label identifies a frontier node: a child just below the top subtree.
"""

from typing import NamedTuple

from orsf_ref.core import TreeArrays
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import WIDTH, load, splat
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, add_offset
from orsf_ref_numba.simd.tiles import TILE_ROWS, create_labels, relabel, store_labels

MAX_LABELS = 255
"""The maximum number of labels. The remaining byte value marks a tile's padding."""


class TopSubtree(NamedTuple):
    """Arrays with an entry for each label."""

    split: IntPtr
    """The split that gives the label."""
    parent: IntPtr
    """The label of the rows that reach that split."""
    frontier: IntPtr
    """The frontier node of the rows with the label."""
    n_splits: IntPtr
    """The number of splits in that node's subtree."""


@inline_llvm
def select_splits(
    trees: TreeArrays, node: int, n_splits: int, max_splits: int, top: TopSubtree
) -> int:
    """Extend `top` from `node` until no frontier node has over `max_splits`. Count the labels."""
    if max_splits == 0:
        return _select_whole_subtree(trees, node, n_splits, top)
    top.frontier[0], top.n_splits[0] = node, n_splits
    label, n_labels = 0, 1
    while label < n_labels < MAX_LABELS:
        split, size = top.frontier[label], top.n_splits[label]
        if size <= max_splits:
            label += 1
            continue
        left_splits = count_left_splits(trees, split, size)
        top.split[n_labels], top.parent[n_labels] = split, label
        top.frontier[label], top.n_splits[label] = trees.children[2 * split], left_splits
        top.frontier[n_labels] = trees.children[2 * split + 1]
        top.n_splits[n_labels] = size - 1 - left_splits
        n_labels += 1
    return n_labels


@inline_llvm
def _select_whole_subtree(trees: TreeArrays, node: int, n_splits: int, top: TopSubtree) -> int:
    """Select all splits under `node`, in preorder and without a branch. parent[0] is a dummy."""
    top.parent[1] = 0
    for label in range(1, n_splits + 1):
        split, parent = node + label - 1, top.parent[label]
        left, right = trees.children[2 * split], trees.children[2 * split + 1]
        top.split[label], top.frontier[parent], top.frontier[label] = split, left, right
        top.parent[(left - node + 1) * (left >= 0)] = parent
        top.parent[(right - node + 1) * (right >= 0)] = label
    return n_splits + 1


@inline_llvm
def count_left_splits(trees: TreeArrays, split: int, n_splits: int) -> int:
    """Count those of the `n_splits` from `split` on, in preorder, that are in its left subtree."""
    right = trees.children[2 * split + 1]
    return right - split - 1 if right >= 0 else n_splits - 1


@inline_llvm
def label_tile(
    trees: TreeArrays, top: TopSubtree, n_labels: int, tile: FloatPtr, target: IntPtr
) -> None:
    """Write to `target` the label of the frontier node that each row of `tile` reaches."""
    labels = create_labels()
    for label in range(1, n_labels):
        split = top.split[label]
        term, end = int(trees.first_term[split]), int(trees.first_term[split + 1])
        a = b = c = d = splat(0.0)
        while term < end:
            values = add_offset(tile, trees.column[term] * TILE_ROWS)
            coefficient = trees.coefficient[term]
            a += load(values, 0) * coefficient
            b += load(values, WIDTH) * coefficient
            c += load(values, 2 * WIDTH) * coefficient
            d += load(values, 3 * WIDTH) * coefficient
            term += 1
        limit, parent = trees.threshold[split], top.parent[label]
        labels = relabel(labels, parent, label, a > limit, b > limit, c > limit, d > limit)
    store_labels(target, labels)
