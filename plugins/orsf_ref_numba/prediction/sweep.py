"""The core's `sweep`: partition the rows down a tree, each with an interval of the grid.

A row whose interval is split goes to both children. The left part is processed first, and the right
part is kept on a stack until the left subtree is complete.
"""

from typing import Any, NamedTuple

import numpy as np

from orsf_ref.core import TreeArrays
from orsf_ref.core.arrays import Floats
from orsf_ref.core.sweep import Grid
from orsf_ref.core.trees import MaskedTrees
from orsf_ref_numba.prediction.rows import Rows, list_rows, partition_rows, project
from orsf_ref_numba.simd import f64x8
from orsf_ref_numba.simd.compiler import entry_point, inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import WIDTH
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, add_offset, to_pointers


class Request(NamedTuple):
    """The grid, the leaf values to sum, and the output array."""

    column: int
    points: FloatPtr
    n_points: int
    values: FloatPtr
    width: int
    change: FloatPtr


class Scratch(NamedTuple):
    """The state of a descent."""

    indices: IntPtr
    """The rows of the current node."""
    start: IntPtr
    stop: IntPtr
    """Each row's interval in the current node."""
    n_right: FloatPtr
    """For eight rows, how many points of the whole grid go right."""
    right_rows: IntPtr
    """A stack of the rows of right children."""
    right_start: IntPtr
    right_stop: IntPtr
    """Their intervals, if the parent had the column."""
    right_nodes: IntPtr
    """A stack of (right child, its size, whether the parent had the column)."""


def sweep(part: MaskedTrees, values: Floats, x: Floats, grid: Grid, change: Floats) -> None:
    """Add to `change` each row's leaf values, as differences between adjacent points of `grid`."""
    n_points, padding = len(grid.points), 3 * WIDTH
    # No row and point are in two intervals, which bounds the stacks. Zeros are valid rows.
    capacity = len(x) * n_points + padding
    arrays: Any = (
        *np.zeros((3, len(x) + padding), np.int64),
        np.zeros(WIDTH),
        *np.zeros((3, capacity), np.int64),
        np.empty(3 * min(capacity, len(part.trees.threshold) + 1), np.int64),
    )
    points = np.array(grid.points, np.float64)
    fields: Any = int(grid.column), points, n_points, values, values.shape[1], change
    rows = Rows.from_arrays(x, part.trees, part.use)
    _sweep(part.trees, rows, Request(*fields), Scratch(*arrays))


@entry_point
def _sweep(arrays: TreeArrays, inputs: Rows, request_arrays: Request, buffers: Scratch) -> None:
    trees, rows = to_pointers(arrays), to_pointers(inputs)
    request, scratch = to_pointers(request_arrays), to_pointers(buffers)
    for tree in range(len(arrays.root)):
        size = list_rows(rows, tree, 0, rows.n_rows, scratch.indices)
        for i in range(size):
            scratch.start[scratch.indices[i]] = 0
            scratch.stop[scratch.indices[i]] = request.n_points
        _descend(trees, int(trees.root[tree]), rows, size, request, scratch)


@jit_function
def _descend(
    trees: TreeArrays, node: int, rows: Rows, size: int, request: Request, scratch: Scratch
) -> None:
    indices, top, depth = scratch.indices, 0, 0
    while size > 0:
        if node >= 0:
            slope = _get_coefficient(trees, node, request.column)
            if slope == 0:
                right = add_offset(scratch.right_rows, top)
                n_left = partition_rows(trees, node, rows, indices, size, scratch.indices, right)
                n_right = size - n_left
            else:
                n_left, n_right = _split_intervals(
                    trees, node, slope, rows, indices, size, request, scratch, top
                )
            entry = add_offset(scratch.right_nodes, 3 * depth)
            entry[0], entry[1], entry[2] = trees.children[2 * node + 1], n_right, slope != 0
            top, depth = top + n_right, depth + (n_right > 0)
            node, indices, size = int(trees.children[2 * node]), scratch.indices, n_left
            if size > 0:
                continue
        else:
            _add_leaf_values(~node, indices, size, request, scratch)
        if depth == 0:
            break
        depth -= 1
        node, size = scratch.right_nodes[3 * depth], scratch.right_nodes[3 * depth + 1]
        top -= size
        indices = add_offset(scratch.right_rows, top)
        for i in range(size if scratch.right_nodes[3 * depth + 2] else 0):
            scratch.start[indices[i]] = scratch.right_start[top + i]
            scratch.stop[indices[i]] = scratch.right_stop[top + i]


@inline_llvm
def _get_coefficient(trees: TreeArrays, split: int, column: int) -> float:
    """Return the coefficient of `column` in `split`, or 0."""
    slope = 0.0
    for term in range(trees.first_term[split], trees.first_term[split + 1]):
        slope = trees.coefficient[term] if trees.column[term] == column else slope
    return slope


@inline_llvm
def _split_intervals(
    trees: TreeArrays,
    split: int,
    slope: float,
    rows: Rows,
    indices: IntPtr,
    size: int,
    request: Request,
    scratch: Scratch,
    top: int,
) -> tuple[int, int]:
    """Divide each row's interval at `split`. Return how many rows go left, and how many right."""
    left, right = 0, top
    for i in range(0, size, WIDTH):
        margin = trees.threshold[split] - project(trees, split, rows, add_offset(indices, i))
        count = f64x8.splat(0.0)
        for point in range(request.n_points):
            count += f64x8.where(margin < slope * request.points[point], 1.0, 0.0)
        f64x8.store(scratch.n_right, 0, count)
        for lane in range(min(size - i, WIDTH)):
            row, n_right = indices[i + lane], int(scratch.n_right[lane])
            start, stop = scratch.start[row], scratch.stop[row]
            if slope > 0:
                cut = min(max(request.n_points - n_right, start), stop)
                left_part, right_part = (start, cut), (cut, stop)
            else:
                cut = min(max(n_right, start), stop)
                left_part, right_part = (cut, stop), (start, cut)
            scratch.indices[left], scratch.right_rows[right] = row, row
            scratch.start[row], scratch.stop[row] = left_part
            scratch.right_start[right], scratch.right_stop[right] = right_part
            left += left_part[0] < left_part[1]
            right += right_part[0] < right_part[1]
    return left, right - top


@inline_llvm
def _add_leaf_values(
    leaf: int, indices: IntPtr, size: int, request: Request, scratch: Scratch
) -> None:
    width = request.width
    for i in range(size):
        row = indices[i]
        change = add_offset(request.change, row * (request.n_points + 1) * width)
        for j in range(width):
            value = request.values[leaf * width + j]
            change[scratch.start[row] * width + j] += value
            change[scratch.stop[row] * width + j] -= value
