"""The rows to predict, and their partition at one split. Lanes hold rows."""

from typing import Any, NamedTuple

import numpy as np

from orsf_ref.core import TreeArrays
from orsf_ref.core.arrays import Bools, Floats, make_read_only
from orsf_ref_numba.simd import f64x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import WIDTH
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, add_offset

_NO_MASK = np.empty((0, 0), np.uint8)


class Rows(NamedTuple):
    """The rows to predict."""

    x: FloatPtr
    n_rows: int
    n_columns: int
    use: IntPtr
    """Whether a tree is used for a row, as (trees, rows). Empty unless `masked`."""
    masked: bool

    @staticmethod
    def from_arrays(x: Floats, trees: TreeArrays, use: Bools | None) -> Rows:
        """Convert the arrays to the one combination of types that the kernels are compiled for."""
        matrix: Any = make_read_only(np.ascontiguousarray(x, np.float64))
        mask: Any = _NO_MASK
        if use is not None:
            mask = np.ascontiguousarray(use).reshape(len(trees.root), len(x)).view(np.uint8)
        return Rows(matrix, len(x), x.shape[1], make_read_only(mask), use is not None)


@inline_llvm
def list_rows(rows: Rows, tree: int, first: int, end: int, order: IntPtr) -> int:
    """Write the rows in [first, end) for which `tree` is used to `order`, and count them."""
    if not rows.masked:
        for row in range(first, end):
            order[row - first] = row
        return end - first
    size = 0
    for row in range(first, end):
        order[size] = row
        size += rows.use[tree * rows.n_rows + row] != 0
    return size


@inline_llvm
def partition_rows(
    trees: TreeArrays, node: int, rows: Rows, indices: IntPtr, n: int, left: IntPtr, right: IntPtr
) -> int:
    """Partition indices[:n] stably, and count the left. `left` or `right` may be `indices`."""
    threshold, n_left = trees.threshold[node], 0
    for i in range(0, n, WIDTH):
        z = project(trees, node, rows, add_offset(indices, i))
        is_left = ~(z > threshold) & f64x8.mask_first(n - i)
        vector = i64x8.load(indices, i)
        n_right = i - n_left
        n_left = i64x8.compress_store(left, n_left, is_left, vector)
        i64x8.compress_store(right, n_right, ~is_left, vector)
    return n_left


@inline_llvm
def project(trees: TreeArrays, split: int, rows: Rows, indices: IntPtr) -> f64x8.Float64x8:
    """Return the projections of the first eight `indices` at `split`."""
    starts, z = f64x8.load_indices(indices, rows.n_columns), f64x8.splat(0.0)
    term, end = int(trees.first_term[split]), int(trees.first_term[split + 1])
    while term < end:  # LLVM would unroll a `for` loop, which slows so short a one.
        z += f64x8.gather(add_offset(rows.x, trees.column[term]), starts) * trees.coefficient[term]
        term += 1
    return z
