"""Imputed values and clipping limits, which keep an outlier from affecting the other rows."""

import numpy as np

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.inputs.moments import Moments, split_rows

MAX_OUTLIER_PERCENT = 2
MIN_SEPARATION = 20
"""Outliers lie beyond a gap of over this many times the range of the other values."""
N_SCREENED_ROWS = 128


def compute_fills(matrix: Floats, columns: Ints, weight: Floats, means: Floats) -> Floats:
    """Return each column's mean, or its weighted median if the mean is outside Tukey's fences.

    Each of `columns` must have a value that is not NaN, and no infinite one of positive weight.

    >>> matrix = np.array([[1, 2, 3, 4, 5, np.nan, 9], [1, 2, 3, 4, 5, np.nan, 99]]).T
    >>> compute_fills(matrix, np.arange(2), np.ones(7), np.nanmean(matrix, axis=0))
    array([4., 3.])
    """
    quartiles, weight = np.empty((3, len(columns))), weight / weight.max()
    is_weighted = weight.min() < 1
    for chunk in split_rows(len(columns), len(matrix)):
        values = np.fmin(matrix.T[columns[chunk]], np.inf, order="C")  # NaN slows a sort fivefold.
        sorted_weight = weight[values.argsort(axis=1)] if is_weighted else 1.0
        values.sort(axis=1)
        cumulative = np.where(values < np.inf, sorted_weight, 0).cumsum(axis=1)
        # The margin makes an exact split of the weight independent of rounding.
        targets = np.multiply.outer([0.25, 0.5, 0.75], cumulative[:, -1:] * (1 - 1e-10))
        quartiles[:, chunk] = values[np.arange(len(values)), (cumulative >= targets).argmax(axis=2)]
    lower, median, upper = quartiles
    margin = 1.5 * (upper - lower)
    is_extreme = (margin > 0) & ((means < lower - margin) | (means > upper + margin))
    return np.where(is_extreme, median, means)


def find_limits(
    matrix: Floats, columns: Ints, weight: Floats, moments: Moments
) -> dict[int, tuple[float, float]]:
    """Return (lower, upper) for each of `columns` whose standard deviation is due to outliers."""
    # Two cheap conditions spare nearly every column the sort: a value is over 4 standard
    # deviations from the mean, and one standard deviation is over 3 interquartile ranges.
    columns = columns[(moments.extent > 4 * moments.deviation)[columns]]
    if not len(columns):
        return {}
    rows = np.flatnonzero(weight)
    screened = rows[:: max(len(rows) // N_SCREENED_ROWS, 1)]
    sample = np.sort(matrix[screened].T[columns], axis=1)
    last, index = np.count_nonzero(~np.isnan(sample), axis=1) - 1, np.arange(len(columns))
    spread = sample[index, last - last // 4] - sample[index, last // 4]
    # A sparse column has no interquartile range. Its smallest step away from the mode replaces it.
    for chunk in split_rows(len(sparse := np.flatnonzero(spread == 0)), len(matrix)):
        j = sparse[chunk]
        step = np.abs(matrix.T[columns[j]] - sample[j, last[j] // 2][:, np.newaxis])
        spread[j] = step.min(axis=1, where=step > 0, initial=np.inf) / 3
    suspects = columns[moments.deviation[columns] > 3 * spread].tolist()
    limits = {j: _find_column_limits(matrix[rows, j]) for j in suspects}
    return {j: pair for j, pair in limits.items() if pair is not None}


def _find_column_limits(values: Floats) -> tuple[float, float] | None:
    """Return the range without the outliers, widened by its length on each side; or None.

    >>> _find_column_limits(np.array([1.0, 2, 3, 4, 1e5])), _find_column_limits(np.arange(5.0))
    ((-2.0, 7.0), None)
    """
    values = np.sort(values[~np.isnan(values)])
    n_tail = max(len(values) * MAX_OUTLIER_PERCENT // 100, 1)

    def find_last_inlier(ascending: Floats) -> float:
        tail = ascending[-n_tail - 1 :]
        is_separated = np.diff(tail) > MIN_SEPARATION * (tail[:-1] - ascending[n_tail])
        if tail[0] == ascending[n_tail]:  # Few values differ from the mode: most must be inliers.
            is_separated &= np.cumsum(tail[:-1] > tail[0]) >= 4 * np.arange(n_tail, 0, -1)
        return float(tail[np.append(is_separated, True).argmax()])

    low, high = -find_last_inlier(-values[::-1]), find_last_inlier(values)
    limits = low - (high - low), high + (high - low)
    has_outliers = values[0] < limits[0] or values[-1] > limits[1]
    return limits if has_outliers and low < high and np.isfinite(limits).all() else None
