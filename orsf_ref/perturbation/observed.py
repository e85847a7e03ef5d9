"""Read variables and row labels from the user's table, in the user's units."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from orsf_ref.core.arrays import Floats
from orsf_ref.inputs import Encoding
from orsf_ref.inputs.cells import parse_numbers
from orsf_ref.inputs.matrix import read_levels
from orsf_ref.inputs.tables import open_table
from orsf_ref.perturbation.rows import ScoredRows


def read_columns(encoding: Encoding, X: Any, variables: Iterable[int]) -> Iterator[Floats]:
    """Yield each variable's numbers or category indices, NaN where missing or unknown."""
    table = open_table(X)
    positions = encoding.locate_columns(table)
    for variable in variables:
        column, position = encoding.columns[variable], int(positions[variable])
        if column.kind != "numeric":
            levels = read_levels(column, table.read_cells(position, column.name))
            yield np.where(levels < 0, np.nan, levels)
        elif column.fill is None:  # The column was entirely missing in training.
            yield np.full(table.shape[0], np.nan)
        elif table.is_numeric[position]:
            with np.errstate(invalid="ignore"):  # Multiplying makes a signalling NaN quiet.
                numbers = table.read_numbers(slice(None), np.array([position]))[:, 0]
                numbers = np.multiply(numbers, 1.0, dtype=np.float64)
            yield numbers
        else:  # Zero weights skip the check for non-numeric values, which the encoder has made.
            cells = table.read_cells(position, column.name)
            yield parse_numbers(column.name, cells, np.zeros(table.shape[0]))


def read_variables(rows: ScoredRows, variables: Sequence[int]) -> Iterator[Floats]:
    """Yield `read_columns` for the scored rows, with the categories imputed."""
    encoding = rows.forest.encoding_
    for j, values in zip(variables, read_columns(encoding, rows.data.X, variables), strict=True):
        column = encoding.columns[j]
        fill = column.labels.index(column.fill) if column.labels else np.nan
        yield np.where(np.isnan(values), fill, values)[rows.indices]


def get_row_labels(X: Any, n_rows: int) -> pd.Index[Any]:
    """Return a pandas frame's index, or the row numbers of any other table."""
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(n_rows)
