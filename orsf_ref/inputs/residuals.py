"""Martingale residuals of the model without predictors, which relate a column to the outcome."""

import numpy as np

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats, divide_or_zero
from orsf_ref.core.batching.intervals import TimeIntervals


def compute_martingale_residuals(outcome: Outcome, weight: Floats) -> Floats:
    """Return each row's event indicator minus its Nelson-Aalen cumulative hazard while at risk.

    The shape is (causes, rows), with one cause unless there are competing risks. The residual of
    any event is their sum, in which opposite effects on two causes would cancel.

    >>> outcome = Outcome(np.array([1.0, 2.0]), np.array([True, True]))
    >>> compute_martingale_residuals(outcome, np.ones(2))
    array([[ 0.5, -0.5]])
    """
    numbers = range(1, len(outcome.causes) + 1)
    events = [outcome.select_cause(number).event for number in numbers] or [outcome.event]
    _, index = np.unique(outcome.time, return_inverse=True)
    event_weights = [np.bincount(index, weight * event) for event in events]
    if outcome.entry is None:
        at_risk = np.bincount(index, weight)[::-1].cumsum()[::-1]
        expected = np.array([divide_or_zero(d, at_risk).cumsum()[index] for d in event_weights])
    else:
        order = index.argsort()[np.newaxis]  # A batch of one node.
        is_step = np.diff(index[order], prepend=-1) > 0
        intervals = TimeIntervals(outcome.entry[order], outcome.time[order], is_step)
        at_risk = intervals.sum_covering_rows(weight[order])
        expected = np.empty((len(events), len(outcome)))
        for row, d in zip(expected, event_weights, strict=True):
            row[order] = intervals.sum_covered_times(divide_or_zero(d[index[order]], at_risk))
    return np.asarray(np.array(events) - expected)
