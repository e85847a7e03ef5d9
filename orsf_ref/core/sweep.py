"""Find each row's leaves as one column varies over a grid, for the whole grid in one traversal.

A projection is linear in the column's value. So a split divides a row's ascending grid in two, and
the grid points that reach any node form an interval.
"""

from typing import NamedTuple

import numpy as np

from orsf_ref.core import argument_checks as checks
from orsf_ref.core.arrays import Floats, Ints, divide_or_zero
from orsf_ref.core.batching.traversal import MAX_PATHS
from orsf_ref.core.descend import project
from orsf_ref.core.options import require_integer
from orsf_ref.core.trees import MaskedTrees, TreeArrays


class Grid(NamedTuple):
    """The values to add to one column of every row."""

    column: int
    points: Floats
    """Ascending."""


def sweep(part: MaskedTrees, values: Floats, x: Floats, grid: Grid, change: Floats) -> None:
    """Sum the (leaves, width) `values` of each row's leaves at each point of `grid`.

    `change` is (rows, points + 1, width), and holds the sums as first differences: a leaf's value
    is added at the first point that reaches the leaf, and subtracted after the last.
    """
    validate_sweep(part, values, x, grid, change)
    trees, use = part
    slopes = _get_slopes(trees, grid.column)
    pairs = np.arange(len(trees.root) * len(x)) if use is None else np.flatnonzero(use)
    for first in range(0, len(pairs), MAX_PATHS):
        tree, row = np.divmod(pairs[first : first + MAX_PATHS], len(x))
        interval = np.zeros_like(row), np.full_like(row, len(grid.points))
        paths = np.array([row, trees.root[tree], *interval])
        while paths.size:
            is_at_leaf = paths[1] < 0
            row, node, start, stop = paths[:, is_at_leaf]
            np.add.at(change, (row, start), values[~node])
            np.subtract.at(change, (row, stop), values[~node])
            paths = _split_paths(trees, slopes, x, grid.points, paths[:, ~is_at_leaf])


def validate_sweep(
    part: MaskedTrees, values: Floats, x: Floats, grid: Grid, change: Floats
) -> None:
    """Validate the arguments of `sweep`."""
    checks.require_instance("part", part, MaskedTrees)
    checks.validate_routing(part.trees, x, part.use)
    checks.require_leaf_values(values, part.trees)
    checks.require_instance("grid", grid, Grid)
    require_integer("grid.column", grid.column, 0, x.shape[1] - 1)
    checks.require_ascending("grid.points", grid.points, np.float64)
    checks.require_output("change", change, (len(x), len(grid.points) + 1, values.shape[1]))


def _get_slopes(trees: TreeArrays, column: int) -> Floats:
    """Return each split's coefficient of `column`."""
    term = np.flatnonzero(trees.column == column)
    slopes = np.zeros(len(trees.threshold))
    slopes[np.searchsorted(trees.first_term, term, side="right") - 1] = trees.coefficient[term]
    return slopes


def _split_paths(trees: TreeArrays, slopes: Floats, x: Floats, points: Floats, paths: Ints) -> Ints:
    """Advance each path (row, split, start, stop) to the one or two children that it reaches."""
    row, split, start, stop = paths
    margin, slope = trees.threshold[split] - project(trees, x, row, split), slopes[split]
    # A point v goes left if slope * v <= margin. The points below `cut` go to the child `low`.
    crossing = np.sign(slope) * divide_or_zero(margin, np.abs(slope))
    cut = np.searchsorted(points, np.where(slope > 0, np.nextafter(crossing, np.inf), crossing))
    cut = np.where(slope == 0, stop, cut.clip(start, stop))
    low = np.where(slope == 0, margin < 0, slope < 0).astype(int)
    below = np.array([row, trees.children[split, low], start, cut])
    above = np.array([row, trees.children[split, 1 - low], cut, stop])
    return np.hstack([below[:, start < cut], above[:, cut < stop]])
