"""Write a table's columns into the unscaled matrix, as numbers, scores, dummies and indicators."""

import numpy as np

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.inputs.cells import Cells, convert_to_labels
from orsf_ref.inputs.columns import Column
from orsf_ref.inputs.matching import CategoryMatcher
from orsf_ref.inputs.moments import split_rows
from orsf_ref.inputs.policy import UnknownCategories
from orsf_ref.inputs.tables import Table, convert_to_slice

MAX_COLUMNS = 1_000_000
MAX_CELLS = 2_000_000_000

UNKNOWN, MISSING = -1, -2
"""The levels of rows that have no training category."""

_CHUNK_CELLS = 2**21  # A frame is converted in chunks, to avoid a second full copy.


def compute_starts(n_columns: int, columns: dict[int, Column]) -> Ints:
    """Return the first encoded column of each column of `X`, followed by the matrix's width.

    A column that is not in `columns` has width 1.
    """
    widths = np.ones(n_columns + 1, dtype=np.intp)
    widths[0] = 0
    for j, column in columns.items():
        widths[j + 1] = column.width
    return widths.cumsum()


def check_size(n_rows: int, n_columns: int) -> None:
    """Raise an error if the encoded matrix exceeds the limits."""
    if n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS:
        raise ValueError(
            f"X encodes to at least {n_rows:,} rows and {n_columns:,} columns; the limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Drop columns, group categories, "
            "or pass fewer rows at a time."
        )


def allocate_matrix(n_rows: int, starts: Ints) -> Floats:
    """Allocate the encoded matrix. It is zeroed if there are dummies, which write only 1s."""
    shape = n_rows, int(starts[-1])
    check_size(*shape)
    return np.zeros(shape) if starts[-1] >= len(starts) else np.empty(shape)


def copy_numbers(matrix: Floats, targets: Ints, table: Table, columns: Ints) -> None:
    """Write the table's numeric `columns` into the matrix's columns `targets`."""
    width = max(_CHUNK_CELLS // len(matrix), 64)
    for first in range(0, len(columns), width):
        sources = columns[first : first + width]
        destination = convert_to_slice(targets[first : first + width])
        for rows in split_rows(len(matrix), len(sources), _CHUNK_CELLS):
            matrix[rows, destination] = table.read_numbers(rows, sources)


def read_levels(
    column: Column,
    cells: Cells,
    weight: Floats | None = None,
    policy: UnknownCategories = "missing",
) -> Ints:
    """Return each row's index in `column.labels`, or `UNKNOWN` or `MISSING`."""
    labels, matcher = convert_to_labels(column.name, cells), CategoryMatcher(column, policy=policy)
    levels = matcher.match(labels, cells.codes, weight)
    matcher.report_unknown()
    if np.count_nonzero(levels < 0):  # For one row, this is faster than any().
        levels[np.array([*(label is None for label in labels), True])[cells.codes]] = MISSING
    return levels


def copy_levels(matrix: Floats, start: int, column: Column, levels: Ints) -> None:
    """Write a categorical column into a new matrix, with NaN at `start` where it is missing."""
    is_imputed = levels < 0
    n_imputed = np.count_nonzero(is_imputed)
    filled = np.where(is_imputed, column.labels.index(column.fill), levels) if n_imputed else levels
    if column.scores:
        for k, scores in enumerate(np.reshape(column.scores, (column.n_scores, -1)), start):
            matrix[:, k] = np.append(scores, [0.0, 0.0])[levels]
    elif len(column.labels) > 2 and column.has_dummies:
        rows = np.flatnonzero(filled)  # The reference category has no dummy.
        matrix[rows, filled[rows] + (start - 1)] = 1
    else:  # An ordered score; for two categories, it equals their dummy.
        matrix[:, start] = filled
    if n_imputed:
        matrix[levels == MISSING, start] = np.nan
        if column.has_indicator:
            matrix[:, start + column.width - 1] = is_imputed


def get_first_fill(column: Column) -> float:
    """Return the value that replaces NaN in the first encoded column of a categorical column."""
    level = 0 if column.scores else column.labels.index(column.fill)
    return level == 1 if column.has_dummies else level
