"""Detect, from the outcomes alone, rows that are consecutive intervals of one subject."""

import math

import numpy as np
import scipy

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats

CHANCE_PROBABILITY = 1e-6
"""Entry times that match exit times are a coincidence, unless they are less probable."""

BALANCE_PROBABILITY = 0.75
"""The probability that entries equal exits at a time, if the rows are consecutive intervals."""


def has_consecutive_intervals(outcome: Outcome) -> bool:
    """Return whether rows enter when others end far more often than rounded times explain."""
    entry, time = outcome.entry, outcome.time
    if entry is None:
        return False
    exit_times = time[~outcome.event], time  # A table of recurrent events continues after events.
    return _has_adjacent_successors(entry, time) or any(
        _has_balanced_entries(entry, exit_time) for exit_time in exit_times
    )


def _has_balanced_entries(entry: Floats, exit_time: Floats) -> bool:
    """Return whether too many times have equally many entries and exits.

    Among independent rows, each of a time's n entries and exits is an entry with some probability
    p. Equal counts are most likely at p = 1/2, which bounds their chance at any time resolution.
    """
    _, index, total = np.unique(np.r_[entry, exit_time], return_inverse=True, return_counts=True)
    is_balanced = 2 * np.bincount(index[: len(entry)], minlength=len(total)) == total
    n, is_balanced = total[total % 2 == 0], is_balanced[total % 2 == 0]
    gammaln = scipy.special.gammaln
    chance = np.exp(gammaln(n + 1) - 2 * gammaln(n / 2 + 1) - n * math.log(2))
    ratio = np.where(
        is_balanced, BALANCE_PROBABILITY / chance, (1 - BALANCE_PROBABILITY) / (1 - chance)
    )
    return bool(np.log(ratio).sum() > -math.log(CHANCE_PROBABILITY))


def _has_adjacent_successors(entry: Floats, time: Floats) -> bool:
    """Return whether a row enters at the exit of the row before it more often than at any other."""
    sorted_time = np.sort(time)
    pair_count = np.sum(sorted_time.searchsorted(entry, "right") - sorted_time.searchsorted(entry))
    actual, expected = np.count_nonzero(time[:-1] == entry[1:]), pair_count / len(time)
    return bool(
        actual > 2 * expected and scipy.special.pdtrc(actual - 1, expected) < CHANCE_PROBABILITY
    )
