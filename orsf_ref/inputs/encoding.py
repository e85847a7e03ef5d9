"""Encode a table as the centred and scaled matrix that trees are grown on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.inputs.cells import normalize_label, parse_numbers
from orsf_ref.inputs.columns import Column
from orsf_ref.inputs.learning import learn_columns, reject_infinite, reject_missing
from orsf_ref.inputs.matrix import MAX_COLUMNS as MAX_COLUMNS
from orsf_ref.inputs.matrix import (
    allocate_matrix,
    check_size,
    compute_starts,
    copy_levels,
    copy_numbers,
    get_first_fill,
    read_levels,
)
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.inputs.moments import split_rows
from orsf_ref.inputs.policy import DEFAULT_POLICY, InputPolicy
from orsf_ref.inputs.ranges import ValueRanges
from orsf_ref.inputs.scores import fit_effects
from orsf_ref.inputs.tables import Table, create_default_headers, open_table
from orsf_ref.inputs.weights import check_weights
from orsf_ref.utils.errors import Hint, InputError
from orsf_ref.utils.text import format_list


@dataclass(frozen=True, eq=False)
class Encoding:
    """The encoding of the predictors that was learned in training.

    Unordered categories become reference dummies or, if there are many, one target-encoded column.
    Ordered ones become 0, 1, 2, ... Missing values are imputed, and marked by an indicator if they
    were informative in training. Each encoded column x then becomes (x - centre) / scale.

    >>> encoding, matrix = Encoding.fit_transform([[50, "f"], [70, "m"]])
    >>> encoding.encoded_names, encoding.centre, encoding.scale
    (('x0', 'x1=m'), array([60. ,  0.5]), array([10. ,  0.5]))
    >>> encoding.transform([[None, "M"], [90, "f"]])
    array([[ 0.,  1.],
           [ 3., -1.]])
    """

    columns: tuple[Column, ...]
    has_names: bool
    """Whether the training columns had names. If not, they are called x0, x1, ..."""
    centre: Floats
    """The weighted mean; but `fill` for a numeric column, and 0 for a target-encoded one."""
    scale: Floats
    """Always positive; 1 for an encoded column that does not vary."""
    varies: Bools
    """False for an encoded column that was constant in training. It always encodes to 0."""
    ranges: ValueRanges | None = None
    """The training values of each encoded column, unscaled. If None, values are not checked."""

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def fit_transform(
        cls,
        X: object,
        weight: ArrayLike | None = None,
        outcome: Outcome | None = None,
        policy: InputPolicy = DEFAULT_POLICY,
    ) -> tuple[Encoding, Floats]:
        """Learn the encoding from the rows of positive weight, and encode all rows.

        Indicators and target encoding need the `outcome`; without it there are none.
        """
        table = open_table(X)
        check_size(*table.shape)
        weight = check_weights(weight, table.shape[0])
        columns, centre, deviation, ranges, matrix = learn_columns(table, weight, outcome, policy)
        varies = deviation > 0
        scale = np.where(varies, deviation, 1.0)
        encoding = cls(columns, table.names is not None, centre, scale, varies, ranges)
        return encoding, encoding._standardise(matrix)

    @np.errstate(over="ignore", invalid="ignore")
    def transform(
        self, X: object, weight: ArrayLike | None = None, policy: InputPolicy = DEFAULT_POLICY
    ) -> Floats:
        """Return a new C-ordered matrix of shape (rows, encoded columns).

        In rows whose `weight` is 0, unknown categories and non-numeric values count as missing, and
        are not reported. Pass the training weights to encode the training table again.
        """
        if type(X) is np.ndarray and self._needs_only_scaling(X):
            check_size(*X.shape)
            checked = None if weight is None else check_weights(weight, len(X))
            matrix = np.multiply(X, 1.0, dtype=np.float64, order="C")  # A quiet copy of any NaN.
        else:
            table = open_table(X)
            checked = None if weight is None else check_weights(weight, table.shape[0])
            matrix = self._encode_unscaled(table, checked, policy)
            self.check_names(table)
        if policy.missing == "error":
            reject_missing(matrix, self._starts, self.names, checked)
        if policy.check_ranges:
            self._check_values(matrix, checked)
        return self._standardise(matrix)

    def cross_fit(self, x: Floats, X: object, outcome: Outcome, weight: Floats) -> Floats:
        """Return the matrix that trees grow on, given the training table `X` and its encoding `x`.

        A row's own outcome is in its category's score, so trees would overrate a target-encoded
        column. In the result, each row has the score from the other folds instead.
        """
        scored = {j: column for j, column in self._categories.items() if column.scores}
        if not scored:
            return x
        table, x = open_table(X), x.copy()
        indices = self.locate_columns(table)
        for j, column in scored.items():
            levels = read_levels(column, table.read_cells(int(indices[j]), column.name))
            for k, effects in enumerate(fit_effects(levels, outcome, weight), self._starts[j]):
                if self.varies[k]:
                    rows, scores = effects.cross_fit()
                    x[rows, k] = (scores - self.centre[k]) / self.scale[k]
        return x

    @np.errstate(over="ignore", invalid="ignore")
    def transform_slice(self, X: object, first_row: int, policy: InputPolicy) -> Floats:
        """Encode a slice of a table whose names, categories and ranges have been checked."""
        table = open_table(X)
        matrix = self._encode_unscaled(table, np.zeros(table.shape[0]), policy)
        if policy.missing == "error":
            reject_missing(matrix, self._starts, self.names, None, first_row)
        return self._standardise(matrix, first_row)

    @np.errstate(over="ignore", invalid="ignore")
    def check_ranges(self, X: object) -> None:
        """Check only the ranges of the values of `X`."""
        if self.ranges is not None:
            table = open_table(X)
            matrix = self._encode_unscaled(table, np.zeros(table.shape[0]), DEFAULT_POLICY)
            self._check_values(matrix, None)

    def _check_values(self, matrix: Floats, weight: Floats | None) -> None:
        if self.ranges is not None:
            self.ranges.check(matrix, self._source_names, weight)
        for encoded, (lower, upper) in self._limits.items():  # Their ranges include the outliers.
            if self.ranges and self.ranges.lower[encoded] == self.ranges.upper[encoded]:
                continue  # See `ValueRanges.disable_checks`.
            values = matrix[:, encoded] if weight is None else matrix[weight > 0, encoded]
            if (
                2 * np.count_nonzero((values < lower) | (values > upper))
                > np.isfinite(values).sum()
            ):
                raise InputError(
                    f"Most values of column {self._source_names[encoded]!r} are outside {lower:g} "
                    f"to {upper:g}, where training had only outliers.",
                    hint=Hint.ALLOW_VALUES,
                )

    def check_names(self, table: Table) -> None:
        """Warn if the training columns had names, and those of `table` match only by position."""
        if self.has_names and table.names is None:
            headers = create_default_headers(table.shape[1] if table.is_frame else 0)
            if not set(self.names) <= set(headers):
                warn_about_input(
                    "X does not have valid feature names, but ObliqueSurvivalForest was fitted "
                    f"with feature names. Its columns are taken as {format_list(self.names)}."
                )

    def find_cell_columns(self, table: Table) -> dict[int, Column]:
        """Return the columns that need `Table.read_cells`, by their indices in `table`."""
        indices = self.locate_columns(table)
        is_numeric = table.is_numeric[indices] & self._is_numeric
        columns = zip(indices.tolist(), self.columns, is_numeric.tolist(), strict=True)
        return {
            j: column for j, column, numeric in columns if not numeric and column.fill is not None
        }

    def encode_column(self, index: int, values: Iterable[object]) -> Floats:
        """Encode values of one column of `X`; the result belongs in `matrix[:, span(index)]`.

        >>> encoding, _ = Encoding.fit_transform([[50, "f"], [70, "m"]])
        >>> encoding.encode_column(1, ["m", "f"]).tolist(), encoding.span(1)
        ([[1.0], [-1.0]], slice(1, 2, None))
        """
        span = self.span(index)
        single_column = Encoding(
            (self.columns[index],), False, self.centre[span], self.scale[span], self.varies[span]
        )
        return single_column.transform(np.fromiter(values, dtype=object)[:, np.newaxis])

    @property
    def is_version_1(self) -> bool:
        """Whether orsf-ref 0.1.0 learned it. Only that release stored no `ranges`."""
        return self.ranges is None

    def span(self, index: int) -> slice:
        """Return the encoded columns of one column of `X`, which are always adjacent."""
        return slice(int(self._starts[:-1][index]), int(self._starts[1:][index]))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the columns of `X`."""
        return tuple(column.name for column in self.columns)

    @cached_property
    def encoded_names(self) -> tuple[str, ...]:
        """The names of the encoded columns."""
        return tuple(name for column in self.columns for name in column.encoded_names)

    @cached_property
    def source(self) -> Ints:
        """For each encoded column, the index of its column in `X`."""
        return np.repeat(np.arange(len(self.columns)), np.diff(self._starts))

    @cached_property
    def _categories(self) -> dict[int, Column]:
        return {j: column for j, column in enumerate(self.columns) if column.kind != "numeric"}

    @cached_property
    def _is_numeric(self) -> Bools:
        return np.array([column.kind == "numeric" for column in self.columns])

    @cached_property
    def _starts(self) -> Ints:
        return compute_starts(len(self.columns), self._categories | self._indicated)

    @cached_property
    def _indicated(self) -> dict[int, Column]:
        return {j: column for j, column in enumerate(self.columns) if column.has_indicator}

    @cached_property
    def _indicated_numbers(self) -> Ints:
        """The encoded numeric columns that are followed by an indicator."""
        return self._starts[[j for j in self._indicated if self._is_numeric[j]]]

    @cached_property
    def _limits(self) -> dict[int, tuple[float, float]]:
        return {self._starts[j]: c.limits for j, c in enumerate(self.columns) if c.limits}

    @cached_property
    def _scaled_fill(self) -> Floats:
        """The value that replaces NaN in each encoded column, after scaling."""
        fill = self.centre.copy()
        fill[self._starts[list(self._categories)]] = [
            *map(get_first_fill, self._categories.values())
        ]
        return (fill - self.centre) / self.scale

    @cached_property
    def _source_names(self) -> tuple[str, ...]:
        return tuple(self.names[j] for j in self.source.tolist())

    @cached_property
    def _constant(self) -> Ints:
        return np.flatnonzero(~self.varies)

    def _encode_unscaled(self, table: Table, weight: Floats | None, policy: InputPolicy) -> Floats:
        """Return the unscaled matrix. A missing value is NaN in its first encoded column."""
        indices = self.locate_columns(table)
        matrix = allocate_matrix(table.shape[0], self._starts)
        numeric = table.is_numeric[indices] & self._is_numeric
        copy_numbers(matrix, self._starts[:-1][numeric], table, indices[numeric])
        for j in np.flatnonzero(~numeric).tolist():
            column, start = self.columns[j], self._starts[j]
            if column.fill is None:  # Every training value was missing, so its type is unknown.
                matrix[:, start] = 0
                continue
            cells = table.read_cells(int(indices[j]), column.name)
            if column.kind == "numeric":
                matrix[:, start] = parse_numbers(column.name, cells, weight)
            else:
                levels = read_levels(column, cells, weight, policy.unknown_categories)
                copy_levels(matrix, start, column, levels)
        matrix *= 1.0  # This makes a signalling NaN, such as R's NA, quiet.
        if len(indicated := self._indicated_numbers):
            matrix[:, indicated + 1] = np.isnan(matrix[:, indicated])
        return matrix

    def _needs_only_scaling(self, X: NDArray[Any]) -> bool:
        has_valid_shape = X.shape[1:] == self.centre.shape and len(X) > 0
        is_plain = not (self._categories or self._indicated or self.has_names)
        return has_valid_shape and X.dtype.kind in "iuf" and is_plain

    def locate_columns(self, table: Table) -> Ints:
        """Return the index of each training column in `table`.

        The headers 0, 1, 2, ... count as names only if both tables have those numbers.
        """
        expected, actual = self.names if self.has_names else None, table.names
        if expected is None and actual is not None:
            numbers = create_default_headers(len(self.columns))
            expected = numbers if set(actual) == set(numbers) else None
        elif expected is not None and actual is None and table.is_frame:
            numbers = create_default_headers(table.shape[1])
            actual = numbers if set(expected) <= set(numbers) else None
        if expected is None or actual is None or expected == actual:
            if table.shape[1] != len(self.columns):
                raise ValueError(
                    f"X has {table.shape[1]} features, but ObliqueSurvivalForest is expecting "
                    f"{len(self.columns)} features as input."
                )
            return np.arange(len(self.columns))
        position = {name: j for j, name in enumerate(actual)}
        if missing := [name for name in expected if name not in position]:
            keys = set(map(normalize_label, missing))
            similar = [name for name in position if normalize_label(name) in keys]
            hint = f" It has {format_list(similar)}; names must match exactly." if similar else ""
            raise ValueError(f"X is missing the training column(s) {format_list(missing)}.{hint}")
        return np.array([position[name] for name in expected])

    def _standardise(self, matrix: Floats, first_row: int = 0) -> Floats:
        """Clip, centre, scale and impute, in place."""
        for encoded, limits in self._limits.items():
            values = matrix[:, encoded]
            np.clip(values, *limits, out=values, where=np.isfinite(values))
        for rows in split_rows(*matrix.shape):
            block = matrix[rows]
            block -= self.centre
            block /= self.scale
            if not np.isfinite(block).all():
                if np.isinf(block).any():
                    row, encoded = np.argwhere(np.isinf(block))[0].tolist()
                    reject_infinite(self._source_names[encoded], first_row + rows.start + row)
                np.copyto(block, self._scaled_fill, where=np.isnan(block))
            if len(self._constant):
                block[:, self._constant] = 0
        return matrix
