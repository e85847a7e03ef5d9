"""The quantities derived from grown trees that a case can expect, besides the arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from orsf_ref.core import TreeArrays, descend
from orsf_ref.core.arrays import Floats


def get_root_columns(trees: TreeArrays) -> list[list[int]]:
    """Return the columns of each root in the order drawn; none if the root is a leaf."""
    first = trees.first_term
    return [trees.column[first[r] : first[r + 1]].tolist() if r >= 0 else [] for r in trees.root]


def count_left_rows(trees: TreeArrays, x: Floats) -> list[int]:
    """Return how many rows of `x` each root sends left; 0 if the root is a leaf."""

    def count_at_root(root: int) -> int:
        projection = descend.project(trees, x, np.arange(len(x)), np.full(len(x), root))
        return int((projection <= trees.threshold[root]).sum())

    return [count_at_root(root) if root >= 0 else 0 for root in trees.root]


@np.errstate(all="ignore")
def compute_cut_points(trees: TreeArrays) -> list[float]:
    """Return threshold / coefficient of each split, which must have one column."""
    return [float(cut) for cut in trees.threshold / trees.coefficient[trees.first_term[:-1]]]


VIEWS: dict[str, Callable[[TreeArrays, Floats], Any]] = {
    "n_leaves": lambda trees, x: np.diff(trees.first_leaf).tolist(),
    "root_columns": lambda trees, x: get_root_columns(trees),
    "root_column_set": lambda trees, x: list(map(sorted, get_root_columns(trees))),
    "root_n_columns": lambda trees, x: list(map(len, get_root_columns(trees))),
    "rows_left": count_left_rows,
    "cut_points": lambda trees, x: compute_cut_points(trees),
}
