"""Summarize values so that no statistic rests on fewer than `MIN_PATIENTS` patients."""

import numpy as np

from orsf_ref.core.arrays import Floats
from orsf_ref.utils.privacy import MIN_PATIENTS


def trim_extremes(values: Floats) -> Floats:
    """Return `values` in ascending order, without the `MIN_PATIENTS - 1` at each end.

    >>> trim_extremes(np.arange(10.0))
    array([4., 5.])
    """
    return np.sort(values)[MIN_PATIENTS - 1 : 1 - MIN_PATIENTS]


def split_bins(values: Floats, max_bins: int) -> list[Floats]:
    """Split the sorted `values` into equal bins, for microaggregation.

    Each bin has at least `MIN_PATIENTS` values, so with fewer values the result is empty.

    >>> split_bins(np.arange(11), max_bins=10)
    [array([0, 1, 2, 3, 4, 5]), array([ 6,  7,  8,  9, 10])]
    """
    bin_count = min(max_bins, len(values) // MIN_PATIENTS)
    return np.array_split(np.sort(values), bin_count) if bin_count else []
