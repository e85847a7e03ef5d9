"""Weighted means and standard deviations that neither overflow nor copy the matrix."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orsf_ref.core.arrays import Floats, Ints

CACHE_CELLS = 2**16

MIN_WIDE_COLUMNS = 64
"""From this many columns, a reduction over the rows is faster in row-major order."""


class Moments(NamedTuple):
    """The statistics of each column, over the rows of positive weight."""

    mean: Floats
    """The mean of the values that are not NaN; 0 if there are none."""
    deviation: Floats
    """The standard deviation after mean imputation; exactly 0 for a constant column."""
    n_missing: Ints
    extent: Floats
    """The largest distance of a value from the mean."""


def split_rows(n_rows: int, n_columns: int, n_cells: int = CACHE_CELLS) -> list[slice]:
    """Split the rows into blocks of about `n_cells` cells.

    >>> split_rows(5, 10, n_cells=30)
    [slice(0, 3, None), slice(3, 6, None)]
    """
    step = max(n_cells // n_columns, 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def arrange_for_reduction(block: Floats) -> Floats:
    """Return `block` in the memory order in which NumPy reduces its columns fastest."""
    return np.asarray(block, order="F" if block.shape[1] < MIN_WIDE_COLUMNS else "C")


def compute_moments(matrix: Floats, weight: Floats) -> Moments:
    """Return m = sum(w x) / sum(w) and sqrt(sum(w (x - m)^2) / sum(w)) for each column.

    Rows of weight 0 are excluded before any sum, so they do not affect its rounding.
    An infinite cell gives its column a deviation that is not finite.

    >>> compute_moments(np.array([[1.0], [np.nan], [5.0], [99.0]]), np.array([1.0, 6.0, 1.0, 0.0]))
    Moments(mean=array([3.]), deviation=array([1.]), n_missing=array([1]), extent=array([2.]))
    """
    n_rows, n_columns = matrix.shape
    included = np.flatnonzero(weight)
    # Dividing by powers of two is exact; with weights that sum to under 1, no sum overflows.
    exponent = np.frexp(weight.max())[1] + len(included).bit_length()
    scaled_weight = np.ldexp(weight[included], -exponent)

    def iterate_blocks() -> Iterator[tuple[Floats, Floats]]:
        for rows in split_rows(len(included), n_columns):
            yield scaled_weight[rows], matrix[rows if len(included) == n_rows else included[rows]]

    minimum, maximum = np.full((2, n_columns), np.nan)
    total, observed_weight = np.zeros((2, n_columns))
    n_missing = np.zeros(n_columns, dtype=np.intp)
    for w, x in iterate_blocks():
        stored = arrange_for_reduction(x)
        minimum = np.fmin(minimum, np.fmin.reduce(stored))
        maximum = np.fmax(maximum, np.fmax.reduce(stored))
        is_missing = np.isnan(x)
        if is_missing.any():
            n_missing += np.isnan(stored).sum(axis=0)
            observed_weight += np.einsum("i,ij->j", w, ~is_missing)
            total += np.einsum("i,ij->j", w, np.where(is_missing, 0.0, x))
        else:
            observed_weight += w.sum()
            total += np.einsum("i,ij->j", w, x)
    mean = np.clip(total / np.where(observed_weight > 0, observed_weight, 1), minimum, maximum)
    mean = np.where(observed_weight > 0, mean, 0.0)

    # Squares are taken in units of the range, so that 1e200 and 1e-200 can both be squared.
    value_range = np.where(maximum > minimum, maximum - minimum, 1.0)
    squares = np.zeros(n_columns)
    has_missing = n_missing.any()
    for w, x in iterate_blocks():
        z = x - mean
        z /= value_range
        z *= z
        squares += np.einsum("i,ij->j", w, np.fmax(z, 0.0, out=z) if has_missing else z)
    deviation = value_range * np.sqrt(squares / scaled_weight.sum())
    return Moments(mean, deviation, n_missing, np.maximum(maximum - mean, mean - minimum))
