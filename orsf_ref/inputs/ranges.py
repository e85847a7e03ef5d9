"""Detect values that cannot be measurements of the training variable.

docs/input-checks.md gives the rules' reasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.inputs.moments import arrange_for_reduction, split_rows
from orsf_ref.inputs.screening import (
    CATEGORY_SENTINELS,
    MIN_ROWS,
    SENTINEL_RATIO,
    find_sentinel_outside,
)
from orsf_ref.utils.errors import Hint, InputError
from orsf_ref.utils.text import format_list

MIN_TRAINING_VALUES = 20
"""Fewer values do not show a column's range."""
MIN_VALUE_RATIO = 40
"""A value in another unit is at least this many times too large, or too small."""
MIN_MEDIAN_RATIO = 3
"""The same for the median of a column."""
MIN_RECODED_ROWS = 5
MIN_CODE_REPEATS = 3
MAX_NEGATIVE_CODES = 3
MISSING_SIGNIFICANCE_LEVEL = 1e-6


@dataclass(frozen=True, eq=False)
class ValueRanges:
    """What training showed about the values of each encoded column.

    Each array has the shape (encoded columns,), and is finite. All count the rows of positive
    weight equally. The bounds are rounded outwards, so that they are no patient's measurement.
    """

    lower: Floats
    """The minimum, rounded down to a multiple of the largest power of 10 in half the range."""
    upper: Floats
    """The maximum, rounded up likewise; at least `lower`. Both are 0 if no values differ."""
    mean: Floats
    """The mean of the observed values, from `lower` to `upper`."""
    is_binary: Bools
    """Whether the only values were two consecutive integers, `lower` and `upper`."""
    n_observed: Ints
    """The number of values that were not missing; at least 0."""
    n_missing: Ints
    """The number of missing values; at least 0."""

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def measure(cls, matrix: Floats, weight: Floats) -> Self:
        """Summarize the unscaled `matrix`, which has NaN for missing numbers."""
        n_columns, is_counted = matrix.shape[1], weight > 0
        minimum, maximum = np.full((2, n_columns), np.nan)
        total, n_missing = np.zeros(n_columns), np.zeros(n_columns, dtype=np.intp)
        is_integer = np.ones(n_columns, dtype=bool)
        for rows in split_rows(*matrix.shape):
            block = matrix[rows] if is_counted[rows].all() else matrix[rows][is_counted[rows]]
            block = arrange_for_reduction(block)
            minimum = np.fmin(minimum, np.fmin.reduce(block, initial=np.nan))
            maximum = np.fmax(maximum, np.fmax.reduce(block, initial=np.nan))
            sums = block.sum(axis=0)
            incomplete = np.flatnonzero(np.isnan(sums))
            sums[incomplete] = np.nansum(block[:, incomplete], axis=0)
            n_missing[incomplete] += np.isnan(block[:, incomplete]).sum(axis=0)
            total += sums
            is_integer &= ~(maximum - minimum > 1)  # Only possible binary columns are tracked.
            candidates = block[:, is_integer]
            is_integer[is_integer] = ~(candidates > np.floor(candidates)).any(axis=0)
        n_observed = np.count_nonzero(is_counted) - n_missing
        half_range = np.where(maximum > minimum, (maximum - minimum) / 2, np.nan)
        step = np.where(is_integer, 1.0, 10.0 ** np.floor(np.log10(half_range)))
        bounds = np.array([np.floor(minimum / step), np.ceil(maximum / step)]) * step
        lower, upper = np.where(np.isfinite(bounds + half_range).all(axis=0), bounds, 0.0)
        mean = np.clip(np.nan_to_num(total / np.maximum(n_observed, 1)), lower, upper)
        return cls(lower, upper, mean, is_integer & (upper > lower), n_observed, n_missing)

    def disable_checks(self, mask: Bools) -> Self:
        """Return a copy in which the columns of `mask` have no range, and accept any value."""
        lower, upper, mean = np.where(mask, 0.0, [self.lower, self.upper, self.mean])
        return replace(self, lower=lower, upper=upper, mean=mean, is_binary=self.is_binary & ~mask)

    def check(self, matrix: Floats, names: Sequence[str], weight: Floats | None) -> None:
        """Report each column of the unscaled `matrix` whose values training rules out.

        Raise `InputError` for another unit or coding, and warn where the cause is ambiguous.
        Rows whose `weight` is 0 are ignored.
        """
        if weight is not None and not weight.all():
            matrix = matrix[weight > 0]
        minimum, maximum = self.quiet_bounds
        is_suspect = (matrix < minimum) | (matrix > maximum)
        if is_suspect.any():
            for j in np.flatnonzero(is_suspect.any(axis=0)).tolist():
                if len(values := matrix[np.isfinite(matrix[:, j]), j]):
                    self._check_column(j, names[j], values)
        if len(matrix) >= MIN_ROWS:
            self._check_missing(matrix, names)

    @cached_property
    def _is_checked(self) -> Bools:
        return (self.n_observed >= MIN_TRAINING_VALUES) & (self.upper > self.lower)

    @cached_property
    @np.errstate(over="ignore")
    def quiet_bounds(self) -> Floats:
        """The two bounds of each column, between which no value is evidence for any rule."""
        lower, upper = self.lower, self.upper
        limit = min(SENTINEL_RATIO, MIN_MEDIAN_RATIO) * np.maximum(-lower, upper)
        bounds = np.array([np.where(lower >= 0, lower / MIN_MEDIAN_RATIO, -limit), limit])
        bounds = np.where(self.is_binary & (upper <= 2), [lower, upper], bounds)
        return np.where(self._is_checked, bounds, [[-np.inf], [np.inf]])

    def _check_column(self, j: int, name: str, values: Floats) -> None:
        lower, upper, mean = float(self.lower[j]), float(self.upper[j]), float(self.mean[j])
        magnitude = max(-lower, upper)
        # `skew` is 1 to 2 for a symmetric column, and grows with the length of its longer tail.
        nearer_side = min(mean - lower, upper - mean) / (upper - lower)
        skew = 1.0 if self.is_binary[j] else 1 / max(nearer_side, abs(mean) / magnitude, 1e-9)
        prefix = f"Column {name!r} was within {lower:g} to {upper:g} in training, but"

        code = find_sentinel_outside(values, lower, upper)
        if code is not None and _is_code(code, values, skew**2 * magnitude, lower):
            raise InputError(
                f"{prefix} holds {code}, which seems to be a code for a missing value.",
                hint=Hint.ALLOW_VALUES,
            )
        is_extreme = np.abs(values) > max(MIN_VALUE_RATIO, skew**3) * magnitude
        is_narrow = 0 < upper <= 10 * lower  # Otherwise, small values are ordinary.
        if is_narrow:
            is_extreme |= (values > 0) & (values < lower / MIN_VALUE_RATIO)
        median = float(np.median(values))
        is_rescaled = len(np.unique(values)) >= MIN_ROWS and (
            median > MIN_MEDIAN_RATIO * magnitude
            or (is_narrow and 0 < median < lower / MIN_MEDIAN_RATIO)
        )
        if is_rescaled or is_extreme.mean() > 0.5:
            raise InputError(
                f"{prefix} is about {median:.4g} here, so it seems to be in another unit.",
                hint=Hint.ALLOW_VALUES,
            )
        if is_extreme.any():
            warn_about_input(f"{prefix} holds {values[is_extreme][0]:.4g}. Check that value.")
        elif self.is_binary[j] and lower in (0, 1):
            self._check_coding(j, name, values)

    def _check_coding(self, j: int, name: str, values: Floats) -> None:
        """Report a 0/1 column that is coded 1/2, or the reverse; or that holds a code such as 9."""
        lower = int(self.lower[j])
        others = values[(values != lower) & (values != lower + 1)]
        if len(others) and np.isin(others, CATEGORY_SENTINELS).all():
            raise InputError(
                f"Column {name!r} was coded {lower}/{lower + 1} in training, but holds "
                f"{others[0]:g}, which seems to be a code for a missing value.",
                hint=Hint.ALLOW_VALUES,
            )
        new_code, old_code = (0, 2) if lower else (2, 0)
        n_recoded = np.count_nonzero(values == new_code)
        prefix = f"Column {name!r} was coded {lower}/{lower + 1} in training, but holds {new_code}"
        if n_recoded >= MIN_RECODED_ROWS and np.isin(values, (1, new_code)).all():
            raise InputError(
                f"{prefix} and no {old_code}, so it seems to be recoded.", hint=Hint.ALLOW_VALUES
            )
        # A Poisson count with as many 1s would have had this many 2s in training.
        n_expected = self.n_observed[j] * (self.mean[j] - old_code) ** 2 / 2
        if n_recoded and n_expected >= 2:
            warn_about_input(f"{prefix}. Check that it has the same coding.")

    def _check_missing(self, matrix: Floats, names: Sequence[str]) -> None:
        columns = np.flatnonzero(np.isnan(matrix[:MIN_ROWS]).all(axis=0) & self._is_checked)
        if not len(columns):
            return
        rate = (self.n_missing[columns] + 1) / (self.n_missing + self.n_observed + 2)[columns]
        is_unexpected = len(matrix) * np.log(rate) < np.log(MISSING_SIGNIFICANCE_LEVEL)
        if len(columns := columns[is_unexpected & np.isnan(matrix[:, columns]).all(axis=0)]):
            missing = list(dict.fromkeys(names[j] for j in columns))
            warn_about_input(
                f"Column(s) {format_list(missing)} are missing in every row, "
                "unlike in training. They are imputed; check that they were read correctly."
            )


def _is_code(code: int, values: Floats, tail_limit: float, lower: float) -> bool:
    """Return whether `code` is not explained by a long tail, or by other values of its sign."""
    if code < 0 <= lower:
        return len(np.unique(values[values < 0])) <= MAX_NEGATIVE_CODES
    return bool(abs(code) > tail_limit or np.count_nonzero(values == code) >= MIN_CODE_REPEATS)
