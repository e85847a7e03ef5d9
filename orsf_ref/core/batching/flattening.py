"""Convert the splits of a block, recorded batch by batch, to the tree arrays of clause 6.3."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from orsf_ref.core.arrays import Floats, Ints, compute_offsets, expand_offsets
from orsf_ref.core.batching.scheduling import group_by_size
from orsf_ref.core.batching.segments import Batch, Records, Segments, TreeSamples
from orsf_ref.core.trees import TreeArrays


@dataclass(frozen=True)
class Splits:
    """The splits of one batch. Each divides the segment from `start` to `stop` at `middle`."""

    start: Ints
    middle: Ints
    stop: Ints
    threshold: Floats
    columns: Ints
    """(splits, columns), padded with -1."""
    coefficients: Floats


@dataclass(frozen=True)
class LeafSteps(Records):
    """One record per step of a leaf's curves. The steps of each leaf are in time order."""

    leaf: Ints
    tick: Ints
    survival: Floats
    cumulative_hazard: Floats
    incidence: Floats
    """(steps, causes), with no column unless there are competing risks."""


def flatten_trees(
    samples: TreeSamples, splits: list[Splits], estimate_leaves: Callable[[Batch], LeafSteps]
) -> tuple[TreeArrays, Floats]:
    """Return the tree arrays and the (causes, steps) incidences, from `estimate_leaves`."""
    start = _concatenate((s.start for s in splits), np.int64)
    middle = _concatenate((s.middle for s in splits), np.int64)
    stop = _concatenate((s.stop for s in splits), np.int64)
    preorder = np.lexsort((-stop, start))

    leaf_offsets = find_leaf_offsets(samples, splits)
    first_leaf = np.searchsorted(leaf_offsets, compute_offsets(samples.roots.size))
    low, mid, high = np.searchsorted(leaf_offsets, np.array([start, middle, stop])[:, preorder])

    # A subtree with m leaves has m - 1 splits, and they are consecutive in preorder.
    split, tree = np.arange(len(preorder)), np.arange(len(first_leaf) - 1)
    left = _compute_references(low, mid, split + 1)
    right = _compute_references(mid, high, split + mid - low)

    n_terms = _concatenate(((s.columns >= 0).sum(axis=1) for s in splits), np.int64)
    term, n_terms = expand_offsets(compute_offsets(n_terms), preorder)
    coefficient = _concatenate((s.coefficients[s.columns >= 0] for s in splits), np.float64)
    steps = _collect_steps(samples, leaf_offsets, estimate_leaves)
    arrays = TreeArrays(
        first_leaf=first_leaf,
        root=_compute_references(first_leaf[:-1], first_leaf[1:], first_leaf[:-1] - tree),
        children=np.column_stack([left, right]),
        threshold=_concatenate((s.threshold for s in splits), np.float64)[preorder],
        first_term=compute_offsets(n_terms),
        column=_concatenate((s.columns[s.columns >= 0] for s in splits), np.int64)[term],
        coefficient=coefficient[term],
        first_step=compute_offsets(np.bincount(steps.leaf, minlength=len(leaf_offsets) - 1)),
        tick=steps.tick,
        survival=steps.survival,
        cumulative_hazard=steps.cumulative_hazard,
    )
    return arrays, steps.incidence.T


def find_leaf_offsets(samples: TreeSamples, splits: list[Splits]) -> Ints:
    """Return the offsets of the leaves' segments: the trees' offsets and the splits' middles."""
    tree_offsets = compute_offsets(samples.roots.size)
    return np.sort(np.concatenate([tree_offsets, *(s.middle for s in splits)]))


def locate_node(
    nodes: Segments, index: int, samples: TreeSamples, splits: list[Splits], trees: range
) -> tuple[int, str, int]:
    """Return the tree, the path from its root, and the size of node `index` of `nodes`."""
    start = nodes.start[index]
    middles = [middle for s in splits for middle in s.middle[(s.start <= start) & (start < s.stop)]]
    path = "".join("L" if start < middle else "R" for middle in middles)
    tree = trees[int(samples.roots.stop.searchsorted(start, side="right"))]
    return tree, path, int(nodes.size[index])


def _compute_references(first_leaf: Ints, end_leaf: Ints, split: Ints) -> Ints:
    """Return the reference to the subtree of each range of leaves: its only leaf, or `split`."""
    return np.where(end_leaf - first_leaf == 1, ~first_leaf, split)


def _collect_steps(
    samples: TreeSamples, leaf_offsets: Ints, estimate_leaves: Callable[[Batch], LeafSteps]
) -> LeafSteps:
    """Return the steps of all leaves, ordered by leaf."""
    tables = []
    for leaves in group_by_size(np.diff(leaf_offsets)):
        batch = samples.create_batch(leaf_offsets[leaves], leaf_offsets[leaves + 1])
        steps = estimate_leaves(batch)
        tables.append(replace(steps, leaf=leaves[steps.leaf]))
    steps = LeafSteps.concatenate(tables)
    return steps[np.argsort(steps.leaf, stable=True)]


def _concatenate[Scalar: np.generic](
    arrays: Iterable[NDArray[Scalar]], dtype: type[Scalar]
) -> NDArray[Scalar]:
    """Concatenate zero or more arrays."""
    return np.concatenate([np.empty(0, dtype), *arrays])
