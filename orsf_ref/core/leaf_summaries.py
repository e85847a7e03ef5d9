"""One number for each leaf. A forest's summary is the mean of its leaves' summaries."""

import numpy as np
import scipy

from orsf_ref.core.arrays import Floats
from orsf_ref.core.trees import TreeArrays


def mortality(trees: TreeArrays, n_event_times: int) -> Floats:
    """Return each leaf's cumulative hazard, summed over the training event times (clause 7.4).

    An increment of the hazard at event time number j contributes to the n - j times from j onwards.
    """
    increment = trees.cumulative_hazard - get_values_before_steps(trees, trees.cumulative_hazard, 0)
    return _sum_steps(trees, increment, np.arange(n_event_times, 0.0, -1.0))


def restricted_mean(trees: TreeArrays, event_times: Floats, horizon: float | Floats) -> Floats:
    """Return the area under each leaf's survival curve, from 0 to one horizon or each of several.

    A decrement of the curve at time t reduces the area by decrement * (horizon - t).
    """
    decrement = get_values_before_steps(trees, trees.survival, 1.0) - trees.survival
    remaining = np.maximum(np.add.outer(-event_times, horizon), 0.0)
    return np.maximum(horizon - _sum_steps(trees, decrement, remaining), 0.0)


def get_values_before_steps(trees: TreeArrays, values: Floats, start: float) -> Floats:
    """Return the curve's value just before each step."""
    before = np.concatenate([[start], values])
    before[trees.first_step] = start
    return before[:-1]


def _sum_steps(trees: TreeArrays, change: Floats, weight: Floats) -> Floats:
    """Return the sum of change * weight[tick] over each leaf's steps."""
    shape = len(trees.first_step) - 1, len(weight)
    changes = scipy.sparse.csr_array((change, trees.tick, trees.first_step), shape)
    return np.asarray(changes @ weight)
