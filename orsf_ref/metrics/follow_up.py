"""The length of follow-up, by the reverse Kaplan-Meier method."""

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core import Outcome
from orsf_ref.inputs import create_target
from orsf_ref.metrics.cohort import ANY_EVENT, prepare_cohort
from orsf_ref.metrics.landmark import reject_consecutive_intervals

MEDIAN_TOLERANCE = 1e-9
"""A curve within this distance of one half equals it, despite rounding."""


def median_follow_up(
    y: ArrayLike, *, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
) -> float:
    """Return the median of the Kaplan-Meier curve of censoring; NaN if it stays above one half.

    It estimates how long subjects would have been followed had they had no event. With entry
    times, a subject's follow-up is the total length of its intervals, which `groups` identifies,
    and its weight is that of its last interval.

    Examples
    --------
    >>> from orsf_ref.inputs import survival_target
    >>> median_follow_up(survival_target([1, 2, 3, 7, 8, 9], [1, 1, 1, 0, 0, 0]))
    8.0
    """
    cohort = prepare_cohort(y, sample_weight, ANY_EVENT, None, groups, accepts_entry=True)
    outcome, subject = cohort.outcome, cohort.outcome.subject
    if outcome.entry is not None:
        if subject is None:
            reject_consecutive_intervals(outcome[cohort.rows.argsort()], outcome.entry.min())
            subject = cohort.rows
        last = len(subject) - 1 - np.unique(subject[::-1], return_index=True)[1]
        length = np.bincount(subject, weights=outcome.time - outcome.entry)[subject[last]]
        y = create_target(Outcome(length.astype(float), outcome.event[last]))
        cohort = prepare_cohort(y, cohort.weight[last])
    time, curve = cohort.outcome.time, cohort.censoring_curve[1:]
    # Where the curve equals one half, the median is the midpoint of that step.
    ends = [time[curve < 0.5 + shift] for shift in (MEDIAN_TOLERANCE, -MEDIAN_TOLERANCE)]
    if not ends[0].size:
        return np.nan
    return float(ends[0][0] + (ends[1][0] if ends[1].size else time[-1])) / 2
