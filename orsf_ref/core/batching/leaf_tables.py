"""Tabulate values for the distinct leaves that rows reach, and sum them for each row."""

from collections.abc import Iterator

import numpy as np
import scipy

from orsf_ref.core.arrays import Floats, Ints, compute_offsets
from orsf_ref.core.trees import TreeArrays

MAX_TABLE_CELLS = 2**19
"""The approximate maximum size of a table of leaves' values."""


def group_leaves(trees: TreeArrays, leaves: Ints, width: int) -> Iterator[tuple[Ints, Ints]]:
    """Divide (trees, rows) `leaves` into groups of trees, for tables of `width` values per leaf.

    Yield each group's distinct leaves, and the (trees, rows) indices into them.
    """
    n_trees, n_rows = leaves.shape
    max_leaves = min(n_rows, np.diff(trees.first_leaf).max())
    group_size = max(MAX_TABLE_CELLS // (max_leaves * width + n_rows), 1)
    for start in range(0, n_trees, group_size):
        yield _find_distinct_leaves(leaves[start : start + group_size])


def expand_steps(column: Ints, value: Floats, n_steps: Ints, initial: float, width: int) -> Floats:
    """Return step functions as the rows of a matrix of `width` columns, by run-length decoding.

    Function i starts at `initial` and has the next `n_steps[i]` steps. Each step sets its `value`
    from its `column` onwards.

    >>> expand_steps(np.array([1, 2]), np.array([0.5, 0.25]), np.array([0, 2]), 1.0, width=3)
    array([[1.  , 1.  , 1.  ],
           [1.  , 0.5 , 0.25]])
    """
    row_start, first_step = np.arange(len(n_steps)) * width, compute_offsets(n_steps)[:-1]
    run_start = np.insert(row_start.repeat(n_steps) + column, first_step, row_start)
    run_length = np.diff(run_start, append=len(n_steps) * width)
    return np.insert(value, first_step, initial).repeat(run_length).reshape(len(n_steps), width)


def add_leaf_values(total: Floats, table: Floats, leaves: Ints) -> Floats:
    """Return total[row] plus table[leaves[tree, row]], in tree order. The leaf -1 adds nothing.

    A sparse matrix of ones selects each row's total and then its leaves, in that order.
    """
    if len(table) > 4 * leaves.size:  # Most leaves have no row, so avoid copying their values.
        distinct, leaves = _find_distinct_leaves(leaves)
        table = table[distinct] * (distinct >= 0)[:, None]
    stacked = np.vstack([total, np.zeros(total.shape[1]), table])
    index = np.column_stack([np.arange(len(total)), len(total) + 1 + leaves.T])
    ones = np.ones(index.size), index.ravel(), np.arange(len(total) + 1) * index.shape[1]
    return np.asarray(scipy.sparse.csr_array(ones, (len(total), len(stacked))) @ stacked)


def _find_distinct_leaves(leaves: Ints) -> tuple[Ints, Ints]:
    """Return `np.unique_inverse(leaves)`, without sorting if the leaves' numbers are dense."""
    shifted = leaves + 1
    if shifted.max() > 16 * shifted.size:
        return np.unique_inverse(leaves)
    is_present = np.bincount(shifted.ravel("K")) > 0
    return np.flatnonzero(is_present) - 1, (np.cumsum(is_present) - 1).take(shifted)
