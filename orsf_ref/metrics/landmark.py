"""Reduce outcomes with entry times to those of the subjects at risk at one landmark."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.inputs import check_weights, read_outcome
from orsf_ref.inputs.consecutive import has_consecutive_intervals
from orsf_ref.utils.errors import Hint, InputError


def select_default_landmark(
    y: ArrayLike, *, sample_weight: ArrayLike | None = None, times: ArrayLike | None = None
) -> float | None:
    """Return the earliest time with the most rows at risk, or None if no row enters after time 0.

    Only times before the horizons `times` are considered, and rows of weight 0 are excluded.

    Examples
    --------
    >>> from orsf_ref.inputs import survival_target
    >>> y = survival_target([70, 65, 80], [1, 0, 1], entry=[50, 60, 68])
    >>> select_default_landmark(y), select_default_landmark(y, times=[55, 75])
    (60.0, 50.0)
    """
    outcome = read_outcome(y)
    if outcome.entry is None or not outcome.entry.any():
        return None
    is_included = check_weights(sample_weight, len(outcome)) > 0
    entry, time = np.sort(outcome.entry[is_included]), np.sort(outcome.time[is_included])
    at_risk = np.searchsorted(entry, entry, "right") - np.searchsorted(time, entry, "right")
    if times is not None:
        at_risk[entry >= np.asarray(times).min()] = 0
    return float(entry[at_risk.argmax()])


def follow_from_landmark(outcome: Outcome, landmark: float) -> tuple[Outcome, Bools]:
    """Return each row's final outcome, and mark the rows with entry <= `landmark` < time."""
    is_at_risk = outcome.time > landmark
    if outcome.entry is None:
        return outcome, is_at_risk
    if outcome.subject is not None:
        final = outcome[_find_last_intervals(outcome, outcome.entry, outcome.subject)]
    else:
        reject_consecutive_intervals(outcome, landmark)
        final = outcome
    return replace(final, entry=None), is_at_risk & (outcome.entry <= landmark)


def reject_consecutive_intervals(outcome: Outcome, landmark: float) -> None:
    """Ask for `groups` if rows after `landmark` evidently continue other rows."""
    if outcome.entry is not None and _are_consecutive_intervals(outcome, outcome.entry, landmark):
        raise InputError(
            "is required, because rows of y start where others are censored, as the intervals of "
            "one subject do.",
            parameter="groups",
            hint=Hint.PASS_SCORED_GROUPS,
        )


def _find_last_intervals(outcome: Outcome, entry: Floats, subject: Ints) -> Ints:
    """Return, for each row, the last of its subject's rows that follow it without a gap."""
    order = np.lexsort((entry, subject))
    earlier, later = order[:-1], order[1:]
    is_continued = (subject[earlier] == subject[later]) & (entry[later] == outcome.time[earlier])
    run_ends = np.flatnonzero(np.append(~is_continued, True))
    last = np.empty_like(order)
    last[order] = order[run_ends].repeat(np.diff(run_ends, prepend=-1))
    return last


def _are_consecutive_intervals(outcome: Outcome, entry: Floats, landmark: float) -> bool:
    """Return whether later rows continue censored ones, and joining them would matter."""
    time, event = outcome.time, outcome.event
    starts, start_counts = np.unique_counts(entry[entry > entry.min()])
    censored = np.sort(time[~event])
    end_counts = np.searchsorted(censored, starts, "right") - np.searchsorted(censored, starts)
    if not end_counts[starts > landmark].any():  # Joining rows would change no outcome.
        return False
    has_predecessors = bool(np.all(start_counts <= end_counts))
    return has_predecessors or has_consecutive_intervals(outcome)
