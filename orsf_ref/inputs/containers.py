"""Convert each kind of table to a frame that keeps its column names and can be read repeatedly."""

import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy
from narwhals import dependencies

from orsf_ref.inputs.alignment import require_same_order, unwrap_narwhals

_STREAM_CONTENTS: dict[int, Any] = {}
"""The table read from each live stream, by `id`, so that several calls can take one stream."""


def convert_table(value: Any, name: str) -> Any:
    """Return named rows or columns as an eager frame, and any other value unchanged.

    `name` is the parameter's, for error messages.

    >>> convert_table({"age": 50, "sex": "f"}, "X").shape, convert_table({"age": [5, 6]}, "X").shape
    ((1, 2), (2, 1))
    """
    value = unwrap_narwhals(value)
    if isinstance(value, Mapping) and scipy.sparse.issparse(value):  # A matrix in DOK format.
        return value
    if isinstance(value, Mapping) and any(map(_is_column, value.values())):
        return _join_columns(value, name)
    if _get_named_values(value) is not None:
        return _stack_rows([value], name)
    if isinstance(value, list | tuple) and value and _get_named_values(value[0]) is not None:
        return _stack_rows(value, name)
    return convert_frame(value, name)


def convert_frame(value: Any, name: str) -> Any:
    """Return a narwhals or Arrow table as an eager native frame, and any other value unchanged."""
    value = unwrap_narwhals(value)
    if isinstance(value, np.ndarray | list | tuple) or dependencies.is_pandas_dataframe(value):
        return value
    if dependencies.is_into_dataframe(value) or dependencies.is_into_series(value):
        return value
    if isinstance(nw.from_native(value, pass_through=True), nw.LazyFrame):
        raise TypeError(
            f"{name} is a lazy frame, whose rows may come in another order each time that it is "
            f"evaluated. Pass its result, such as {name}.collect() or {name}.compute()."
        )
    if hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__"):
        return _read_arrow(value, name)
    return value


def _read_arrow(source: Any, name: str) -> Any:
    """Return the Arrow table that `source` exports, or that it exported before it was exhausted."""
    import pyarrow as pa

    if isinstance(source, pa.RecordBatch):
        return pa.Table.from_batches([source])
    previous = _STREAM_CONTENTS.get(id(source))
    try:
        table = pa.table(source)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        if previous is not None:  # Some streams raise an error once they are exhausted.
            return previous
        raise ValueError(
            f"{name} cannot be read as an Arrow table: {error}. If it is a stream that can be read "
            f"only once, pass pyarrow.table({name})."
        ) from error
    if table.num_rows == 0:
        if previous is not None:
            return previous
        raise ValueError(
            f"{name} is an Arrow stream with 0 rows. If it can be read only once, pass "
            f"pyarrow.table({name}) before anything else reads it."
        )
    with suppress(TypeError):  # Without weak references, an entry would outlive its stream.
        if previous is None:
            weakref.finalize(source, _STREAM_CONTENTS.pop, id(source), None)
        _STREAM_CONTENTS[id(source)] = table
    return table


def _is_column(value: object) -> bool:
    return (
        hasattr(value, "__len__")
        and not isinstance(value, str | bytes)
        and getattr(value, "ndim", 1) > 0
    )


def _get_named_values(row: Any) -> list[tuple[Any, Any]] | None:
    """Return the (name, value) pairs of a dict, a named tuple or a Series with text labels."""
    if isinstance(row, Mapping):
        return list(row.items())
    if isinstance(row, tuple) and hasattr(row, "_fields"):
        return list(zip(row._fields, row, strict=True))
    if dependencies.is_pandas_series(row) and any(isinstance(key, str) for key in row.index):
        return list(row.items())
    return None


def _stack_rows(rows: Sequence[Any], name: str) -> Any:
    """Return a pandas frame of `rows`, whose values are matched by name."""
    import pandas as pd

    records: list[dict[Any, Any]] = []
    for index, row in enumerate(rows):
        pairs = _get_named_values(row) or []
        records.append(dict(pairs))
        if len(records[-1]) < len(pairs):
            raise ValueError(f"Row {index} of {name} has duplicate column names. Rename them.")
        if difference := records[-1].keys() ^ records[0].keys():
            raise ValueError(
                f"Rows 0 and {index} of {name} must have the same keys, but only one has "
                f"{min(difference, key=str)!r}. Use None for a missing value."
            )
    return pd.DataFrame(records)


def _join_columns(columns: Mapping[Any, Any], name: str) -> Any:
    """Return a pandas frame of `columns`, whose values are matched by position."""
    import pandas as pd

    first_key = next(key for key, column in columns.items() if _is_column(column))
    n_rows, arrays, reference = len(columns[first_key]), {}, dict[str, Any]()
    for key, column in columns.items():
        label = f"{name}[{key!r}]"
        is_vector = _is_column(column) and getattr(column, "ndim", 1) == 1
        if not is_vector or isinstance(column, Mapping | set) or len(column) != n_rows:
            raise ValueError(
                f"{label} must be a list or a 1-d array of {n_rows:,} value(s). A dict holds "
                "either one scalar for each key, or columns of equal length."
            )
        if isinstance(column, pd.Series):
            reference = reference or {label: column}
            require_same_order(**reference | {label: column})
        arrays[key] = pd.Series(
            column.to_pandas() if hasattr(column, "to_pandas") else column
        ).array
    return pd.DataFrame(arrays, copy=False)
