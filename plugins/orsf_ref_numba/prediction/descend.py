"""Find the leaves of rows, one top subtree at a time.

The rows are sorted by the frontier node that they reach, and each node's rows are copied into tiles
for the next top subtree. Where that copy costs more than it saves, the rows are partitioned split
by split, and the last few are routed one by one. All three methods add a split's terms in order,
so they round identically.
"""

from typing import Any, NamedTuple

import numpy as np

from orsf_ref.core import TreeArrays
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref_numba.prediction import top_subtree
from orsf_ref_numba.prediction.rows import Rows, list_rows, partition_rows
from orsf_ref_numba.simd.compiler import entry_point, inline_llvm, jit_function
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, add_offset, allocate_aligned, to_pointers
from orsf_ref_numba.simd.tiles import TILE_ROWS, count_label, fill_tiles

MAX_SCALAR_ROWS = 4
"""A node with at most this many rows routes them one by one."""

L2_CELLS = 2**16
"""The size of a row block, whose rows pass through all trees together, to stay in the L2 cache."""

MAX_SHARED_CELLS = 2**20
"""The size of the largest row block that is tiled once for all trees, to stay in the L3 cache."""

ROWS_PER_SPLIT = 16
"""The minimum number of rows in a row block per split of a tree, so that deep nodes fill tiles."""

COLUMNS_PER_TERM = 12
"""With more columns than this per term of a split, rows are not copied into tiles."""


class Scratch(NamedTuple):
    """The scratch arrays of `descend`."""

    shared: FloatPtr
    """The tiles of a row block, for the first top subtree of every tree."""
    tile: FloatPtr
    """A tile of rows of the current node."""
    labels: IntPtr
    order: IntPtr
    """A stack of the rows of the pending subtrees."""
    buffer: IntPtr
    stack: IntPtr
    """Those subtrees, each as its root, its number of splits and its number of rows."""
    next_index: IntPtr
    """For each label, the index of its next row in the counting sort."""
    top: top_subtree.TopSubtree


def allocate_descent(n_rows: int, n_columns: int) -> Scratch:
    """Allocate the scratch. Row lists are zeroed, so that a vector overrun reads valid rows."""
    padded, n_cells = -(-n_rows // TILE_ROWS) * TILE_ROWS, TILE_ROWS * n_columns
    floats = allocate_aligned(n_cells + min(padded * n_columns, MAX_SHARED_CELLS))
    n_fields = len(top_subtree.TopSubtree._fields)
    next_index, *top = np.empty((1 + n_fields, top_subtree.MAX_LABELS), np.int64)
    arrays: Any = (
        floats[n_cells:],
        floats[:n_cells],
        np.empty(padded, np.uint8),
        *np.zeros((2, padded + TILE_ROWS), np.int64),
        np.empty(3 * (n_rows + 1), np.int64),
        next_index,
        top_subtree.TopSubtree(*top),
    )
    return Scratch(*arrays)


def descend(trees: TreeArrays, x: Floats, use: Bools | None, scratch: Scratch) -> Ints:
    """Return the leaf of each row in each tree, as (trees, rows); -1 where not in `use`."""
    shape = len(trees.root), len(x)
    leaves = np.empty(shape, np.int32) if use is None else np.full(shape, -1, np.int32)
    if leaves.size:
        _find_leaves(trees, Rows.from_arrays(x, trees, use), scratch, leaves)
    return leaves


@entry_point
def _find_leaves(arrays: TreeArrays, inputs: Rows, buffers: Scratch, leaves: Any) -> None:
    trees, rows, scratch = to_pointers(arrays), to_pointers(inputs), to_pointers(buffers)
    n_trees = len(leaves)
    n_splits = (trees.first_leaf[n_trees] - trees.first_leaf[0]) // n_trees - 1
    block_rows = _compute_block_rows(rows, n_splits)
    shared = n_trees > 1 and rows.n_rows > MAX_SCALAR_ROWS and not rows.masked
    shared &= block_rows * rows.n_columns <= MAX_SHARED_CELLS
    for first in range(0, rows.n_rows, block_rows):
        end = min(first + block_rows, rows.n_rows)
        if shared:
            size = list_rows(rows, 0, first, end, scratch.order)
            fill_tiles(rows.x, rows.n_columns, scratch.order, size, scratch.shared)
        for tree in range(n_trees):
            size = list_rows(rows, tree, first, end, scratch.order)
            out = add_offset(to_pointers(leaves), tree * rows.n_rows)
            _descend(trees, tree, rows, size, shared, scratch, out)


@inline_llvm
def _compute_block_rows(rows: Rows, n_splits: int) -> int:
    """Return the number of rows in a row block: whole tiles, in blocks of about equal size."""
    max_rows = max(L2_CELLS // rows.n_columns, TILE_ROWS)
    if rows.masked or _get_frontier_limit(n_splits, rows.n_columns) > 0:
        max_rows = max(max_rows, ROWS_PER_SPLIT * n_splits)
    n_blocks = -(-rows.n_rows // max_rows)
    return -(-rows.n_rows // (n_blocks * TILE_ROWS)) * TILE_ROWS


@jit_function
def _descend(
    trees: TreeArrays, tree: int, rows: Rows, size: int, shared: bool, scratch: Scratch, out: IntPtr
) -> None:
    """Set out[row] for the first `size` rows of `order`. If `shared`, they are already tiled."""
    n_splits = trees.first_leaf[tree + 1] - trees.first_leaf[tree] - 1
    depth, top = _push_node(scratch, 0, trees.root[tree], n_splits, size), size
    while depth:
        depth -= 1
        entry = add_offset(scratch.stack, 3 * depth)
        node, n_splits, size = entry[0], entry[1], entry[2]
        indices = add_offset(scratch.order, top - size)
        if node < 0 or size <= MAX_SCALAR_ROWS:
            for i in range(size):
                row = add_offset(rows.x, indices[i] * rows.n_columns)
                out[indices[i]] = _find_leaf(trees, node, row)
            top -= size
        elif not shared and rows.n_columns > COLUMNS_PER_TERM * _count_terms(trees, node):
            n_left = partition_rows(trees, node, rows, indices, size, indices, scratch.buffer)
            _copy_rows(scratch.buffer, add_offset(indices, n_left), size - n_left)
            left_splits = top_subtree.count_left_splits(trees, node, n_splits)
            left, right = trees.children[2 * node], trees.children[2 * node + 1]
            depth = _push_node(scratch, depth, left, left_splits, n_left)
            depth = _push_node(scratch, depth, right, n_splits - 1 - left_splits, size - n_left)
        else:
            max_splits = _get_frontier_limit(n_splits, rows.n_columns)
            n_labels = top_subtree.select_splits(trees, node, n_splits, max_splits, scratch.top)
            _label_rows(trees, n_labels, rows, indices, size, shared, scratch)
            if n_labels > n_splits:
                for i in range(size):
                    out[indices[i]] = ~scratch.top.frontier[scratch.labels[i]]
                top -= size
            else:
                depth = _sort_by_label(indices, size, n_labels, scratch, depth)
        shared = False


@inline_llvm
def _get_frontier_limit(n_splits: int, n_columns: int) -> int:
    """Return the maximum number of splits below a frontier node, in a subtree of `n_splits`.

    The constants are measured. Wider rows cost more to copy, so their top subtrees are larger.
    """
    if n_splits <= min(36 + n_columns // 8, top_subtree.MAX_LABELS - 1):
        return 0
    return max(n_splits // 8, 16)


@inline_llvm
def _count_terms(trees: TreeArrays, split: int) -> int:
    return int(trees.first_term[split + 1] - trees.first_term[split])


@inline_llvm
def _label_rows(
    trees: TreeArrays,
    n_labels: int,
    rows: Rows,
    indices: IntPtr,
    size: int,
    shared: bool,
    scratch: Scratch,
) -> None:
    """Label indices[:size] by `scratch.top`, one tile at a time."""
    for i in range(0, size, TILE_ROWS):
        tile = add_offset(scratch.shared, i * rows.n_columns)
        if not shared:
            tile, n_rows = scratch.tile, min(TILE_ROWS, size - i)
            fill_tiles(rows.x, rows.n_columns, add_offset(indices, i), n_rows, tile)
        top_subtree.label_tile(trees, scratch.top, n_labels, tile, add_offset(scratch.labels, i))


@inline_llvm
def _sort_by_label(indices: IntPtr, size: int, n_labels: int, scratch: Scratch, depth: int) -> int:
    """Sort indices[:size] by label, and push their frontier nodes. Return the stack's depth."""
    start, top = 0, scratch.top
    for i in range(size, (size + TILE_ROWS - 1) & -TILE_ROWS):
        scratch.labels[i] = top_subtree.MAX_LABELS
    for label in range(n_labels):
        count = i = 0
        while i < size:
            count += count_label(add_offset(scratch.labels, i), label)
            i += TILE_ROWS
        depth = _push_node(scratch, depth, top.frontier[label], top.n_splits[label], count)
        scratch.next_index[label] = start
        start += count
    # In a single loop, each load of `next_index` would wait for the address of the last store.
    for i in range(size):
        label = scratch.labels[i]
        index = scratch.next_index[label]
        scratch.next_index[label] = index + 1
        scratch.buffer[i] = indices[i] << 32 | index
    for i in range(size):
        indices[scratch.buffer[i] & 0xFFFFFFFF] = scratch.buffer[i] >> 32
    return depth


@inline_llvm
def _push_node(scratch: Scratch, depth: int, node: int, n_splits: int, size: int) -> int:
    """Push a subtree on the stack if `size` > 0. Return the stack's depth."""
    entry = add_offset(scratch.stack, 3 * depth)
    entry[0], entry[1], entry[2] = node, n_splits, size
    return depth + (size > 0)


@inline_llvm
def _copy_rows(source: IntPtr, target: IntPtr, size: int) -> None:
    for i in range(size):
        target[i] = source[i]


@inline_llvm
def _find_leaf(trees: TreeArrays, node: int, row: FloatPtr) -> int:
    """Return the leaf that `row` reaches from `node`."""
    while node >= 0:
        z, term = 0.0, int(trees.first_term[node])
        while term < trees.first_term[node + 1]:
            z += row[trees.column[term]] * trees.coefficient[term]
            term += 1
        node = int(trees.children[2 * node + (z > trees.threshold[node])])
    return ~node
