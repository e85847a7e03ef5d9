"""Route many rows through many trees: in cache-sized tiles, and densely near the roots.

A level near the root has few splits, so every row is projected at every split in one sparse matrix
product. On deeper levels, `descend.descend` projects each row only at its own split.
"""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np
import scipy

from orsf_ref.core.arrays import Floats, Ints, compute_offsets, expand_offsets
from orsf_ref.core.trees import TreeArrays

MAX_PATHS = 2**15
"""The maximum number of (tree, row) pairs that are routed together."""

TILE_ROWS = 2**10
"""The rows of a tile. A tile has more if it has too few trees to reach `MAX_PATHS`."""

MAX_DENSE_SPLITS = 10
"""The maximum mean number of splits per tree in a level that is routed densely."""


def iterate_tiles(n_trees: int, n_rows: int) -> Iterator[tuple[slice, slice]]:
    """Yield the trees and the rows of each tile of a (trees, rows) matrix."""
    width = max(min(n_rows, max(TILE_ROWS, MAX_PATHS // n_trees)), 1)
    height = max(MAX_PATHS // width, 1)
    for row, tree in product(range(0, n_rows, width), range(0, n_trees, height)):
        yield slice(tree, tree + height), slice(row, row + width)


def count_top_levels(trees: TreeArrays) -> int:
    """Count the leading levels that have from 0.5 to `MAX_DENSE_SPLITS` splits per tree."""
    widths = (len(splits) / len(trees.root) for splits in _iterate_levels(trees, trees.root))
    return next(depth for depth, width in enumerate(widths) if not 0.5 <= width <= MAX_DENSE_SPLITS)


def descend_top_levels(trees: TreeArrays, x: Floats, roots: Ints, depth: int) -> Ints:
    """Return the node that each row reaches `depth` levels below each root, as (roots, rows)."""
    splits = np.concatenate([roots[:0], *islice(_iterate_levels(trees, roots), depth)])
    n_rows, n_columns = x.shape
    term, n_terms = expand_offsets(trees.first_term, splits)
    terms = trees.coefficient[term], trees.column[term], compute_offsets(n_terms)
    projection = np.asarray(scipy.sparse.csr_array(terms, (len(splits), n_columns)) @ x.T)
    goes_right = np.zeros((len(splits) + 1, n_rows), bool)  # The last entry is for the leaves.
    np.greater(projection, trees.threshold[splits, None], out=goes_right[:-1])

    # In level order, the children of the k-th split have the indices len(roots) + 2 k + (0, 1).
    # A leaf is its own left child.
    nodes = np.concatenate([roots, trees.children[splits].ravel()])
    split_index, k = np.flatnonzero(nodes >= 0)[: len(splits)], np.arange(len(splits))
    left_child, offset = np.arange(len(nodes)), np.full(len(nodes), len(splits) * n_rows)
    left_child[split_index], offset[split_index] = len(roots) + 2 * k, n_rows * k
    index, row = np.arange(len(roots))[:, None], np.arange(n_rows)
    for _ in range(depth):
        index = left_child.take(index) + goes_right.take(offset.take(index) + row)
    return np.broadcast_to(nodes.take(index), (len(roots), n_rows))


def _iterate_levels(trees: TreeArrays, nodes: Ints) -> Iterator[Ints]:
    """Yield the splits among `nodes`, then those among their children, and so on."""
    while True:
        yield (splits := nodes[nodes >= 0])
        nodes = trees.children[splits].ravel()
