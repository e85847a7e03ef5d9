"""Average a curve at many times, by adding the steps of the rows' leaves.

A leaf has a few steps, so this is faster than reading its curve at hundreds of times.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from orsf_ref.core import Forest, TreeArrays
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.pooling import sum_leaf_rows
from orsf_ref.core.trees import CURVE_START, Curve

MIN_SURVIVAL = 1e-12
"""A survival below this is the rounding error of a sum of steps or of incidences."""


class CurveSteps(NamedTuple):
    """The steps of a curve in all leaves of a forest, up to some time."""

    changes: Any
    """A sparse matrix of (leaves, times): the change since the time before, times `leaf_weight`."""
    leaf_weight: Floats | None
    """Each leaf's weight, followed by 0 for the leaf -1; None if all are 1."""
    start: float

    @classmethod
    def tabulate(cls, forest: Forest, curve: Curve, ticks: Ints) -> Self:
        """Return the steps of `curve` up to the last of the ascending `ticks`."""
        changes = scipy.sparse.vstack(
            [_tabulate_changes(block.arrays, curve, ticks) for block in forest.blocks], "csr"
        )
        weight = np.concatenate([*forest.leaf_weights, [0.0]]) if forest.leaf_weights else None
        if weight is not None:
            changes.data *= weight[:-1].repeat(np.diff(changes.indptr))
        return cls(changes, weight, CURVE_START[curve])

    def average(self, leaves: Ints, n_times: int) -> Floats:
        """Return the mean curve of the (trees, rows) `leaves` but -1, as (rows, `n_times`)."""
        weight = leaves >= 0 if self.leaf_weight is None else self.leaf_weight[leaves]
        curves: Floats = sum_leaf_rows(self.changes, leaves)[:, :n_times].cumsum(axis=1)
        curves /= np.where((total := weight.sum(axis=0)) > 0, total, np.nan)[:, None]
        curves += self.start
        return remove_rounding_error(curves) if self.start else curves


def remove_rounding_error(survival: Floats) -> Floats:
    """Set `survival` to 0 in place where it is below `MIN_SURVIVAL`."""
    survival[survival < MIN_SURVIVAL] = 0.0
    return survival


def _tabulate_changes(trees: TreeArrays, curve: Curve, ticks: Ints) -> Any:
    """Return a block's unweighted `CurveSteps.changes`."""
    step, values = np.flatnonzero(trees.tick <= ticks[-1]), getattr(trees, curve)
    offsets = step.searchsorted(trees.first_step)
    previous = values[step - 1]
    previous[offsets[:-1][np.diff(offsets) > 0]] = CURVE_START[curve]
    arrays = values[step] - previous, ticks.searchsorted(trees.tick[step]), offsets
    changes = scipy.sparse.csr_array(arrays, (len(offsets) - 1, len(ticks)))
    changes.eliminate_zeros()  # The events of other causes.
    return changes
