"""One interface to the containers of predictors: arrays, pandas frames and other frames."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from orsf_ref.core.arrays import Bools, Ints
from orsf_ref.inputs.cells import Cells, factorize, reject_dates, reject_object
from orsf_ref.inputs.containers import convert_table
from orsf_ref.utils.text import format_list


class Table(Protocol):
    """A two-dimensional container whose columns are read on demand."""

    shape: tuple[int, ...]
    names: tuple[str, ...] | None
    """None for an array, and for a frame with the default headers 0, 1, 2, ..."""
    is_frame: bool
    is_numeric: Bools
    """Whether each column has a numeric dtype. Such columns are read together, as a block."""

    def read_numbers(self, rows: slice, columns: Ints) -> NDArray[Any]:
        """Return a block of numeric columns, with NaN where missing. It may be a view of `X`."""

    def read_cells(self, column: int, name: str) -> Cells:
        """Return one column of any dtype. `name` is for error messages."""


class CachedTable:
    """A table for several readers, which is opened once and converts each column's cells once."""

    def __init__(self, X: Any) -> None:
        table = open_table(X)
        self.shape, self.names, self.is_frame = table.shape, table.names, table.is_frame
        self.is_numeric = table.is_numeric
        self.read_numbers, self.read_cells = table.read_numbers, cache(table.read_cells)


def open_table(X: Any) -> Table:
    """Wrap the predictors. Raise an error unless they are a table with rows and columns."""
    if isinstance(X, CachedTable):
        return X
    if issparse(X):
        raise TypeError("Sparse input is not supported: centring fills it. Pass X.toarray().")
    X = convert_table(X, "X")
    table: Table
    if nw.dependencies.is_pandas_dataframe(X):
        table = _PandasTable(X)
    elif not isinstance(X, np.ndarray | list | tuple) and nw.dependencies.is_into_dataframe(X):
        table = _NarwhalsTable(nw.from_native(X, eager_only=True))
    elif hasattr(X, "columns") or hasattr(X, "column_names"):
        raise TypeError(
            f"X is a {type(X).__name__}, whose column names cannot be read. Convert it to a "
            "pandas, polars or Arrow table."
        )
    else:
        table = _ArrayTable(X)
    if 0 in table.shape:
        axis = "sample" if table.shape[0] == 0 else "feature"
        raise ValueError(
            f"X has 0 {axis}(s) (shape={table.shape}) while a minimum of 1 is required."
        )
    return table


def count_rows(X: Any) -> int:
    """Return the row count. For a pandas frame, avoid `open_table`, which visits every column."""
    X = X if isinstance(X, CachedTable) else convert_table(X, "X")
    if nw.dependencies.is_pandas_dataframe(X) and 0 not in X.shape:
        return len(X)
    return open_table(X).shape[0]


def convert_to_slice(positions: Ints) -> slice | Ints:
    """Return consecutive positions as a slice, which indexes without a copy; others unchanged.

    >>> convert_to_slice(np.array([2, 3, 4])), convert_to_slice(np.array([2, 4, 3]))
    (slice(2, 5, None), array([2, 4, 3]))
    """
    start = int(positions[0])
    stop = start + len(positions)
    is_contiguous = positions[-1] == stop - 1 and (positions == np.arange(start, stop)).all()
    return slice(start, stop) if is_contiguous else positions


def create_default_headers(n_columns: int) -> tuple[str, ...]:
    """Return, as text, the headers that pandas gives to columns without names."""
    return tuple(map(str, range(n_columns)))


def get_column_name(table: Table, index: int) -> str:
    """Return a column's name. Columns without names are called x0, x1, ..."""
    return table.names[index] if table.names else f"x{index}"


def _selects_all(selection: slice, length: int) -> bool:
    return len(range(length)[selection]) == length


def _parse_headers(headers: Sequence[object]) -> tuple[str, ...] | None:
    """Return a frame's headers as text, or None if they only number the columns."""
    names = tuple(map(str, headers))
    has_duplicates = len(set(names)) < len(names)
    has_text = any(isinstance(header, str) for header in headers)
    if not has_text and (has_duplicates or names == create_default_headers(len(names))):
        return None
    if has_duplicates:
        duplicates = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has duplicate column names: {format_list(duplicates)}. Rename them.")
    return names


class _ArrayTable:
    is_frame = False

    def __init__(self, X: Any) -> None:
        array = np.asarray(X)
        if array.ndim != 2:
            raise ValueError(
                f"X must be a frame or a 2-d array; got {type(X).__name__} of shape {array.shape}. "
                "Reshape your data to (1, -1) if it is one row, or to (-1, 1) if it is one column."
            )
        if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
            array = np.array(X, dtype=object)  # Do not convert the list's numbers to text.
        if isinstance(X, np.ma.MaskedArray):
            array = np.where(X.mask, np.array(None), array)
        self.array = array
        self.shape = array.shape
        self.names: tuple[str, ...] | None = None
        self.is_numeric = np.full(array.shape[1], array.dtype.kind in "iuf")

    def read_numbers(self, rows: slice, columns: Ints) -> NDArray[Any]:
        return self.array[rows, convert_to_slice(columns)]

    def read_cells(self, column: int, name: str) -> Cells:
        if self.array.dtype.kind in "mM":
            reject_dates(name)
        return factorize(name, self.array[:, column].tolist())


class _PandasTable:
    """A pandas frame, read without narwhals, which would visit a wide frame column by column."""

    is_frame = True

    def __init__(self, frame: Any) -> None:
        self.frame, self.arrays = frame, _get_column_arrays(frame)
        self.dtypes = [a.dtype for a in self.arrays] if self.arrays else frame.dtypes.tolist()
        self.shape: tuple[int, ...] = frame.shape
        self.headers = frame.columns.tolist()
        self.names = _parse_headers(self.headers)
        self.is_numeric = np.array([dtype.kind in "iuf" for dtype in self.dtypes], dtype=np.bool_)

    def read_numbers(self, rows: slice, columns: Ints) -> NDArray[Any]:
        indices = columns.tolist()
        types = set(map(type, map(self.dtypes.__getitem__, indices)))
        nullable = not all(issubclass(type_, np.dtype) for type_ in types)
        if self.arrays and not nullable:
            return np.array([self.arrays[index][rows] for index in indices], dtype=np.float64).T
        # A selection takes time for every column, so skip those that select everything.
        block, selection = self.frame, convert_to_slice(columns)
        if isinstance(selection, slice) and not _selects_all(selection, self.shape[1]):
            block = block.iloc[:, selection]
        if not _selects_all(rows, self.shape[0]):
            block = block.iloc[rows]
        if not isinstance(selection, slice):
            block = block.take(selection, axis=1)  # This comes last, because it copies.
        conversion = {"na_value": np.nan} if nullable else {}
        return np.asarray(block.to_numpy(dtype=np.float64, **conversion))

    def read_cells(self, column: int, name: str) -> Cells:
        values = self.arrays[column] if self.arrays else None
        if values is None or isinstance(values, np.ndarray):
            frame, header = self.frame, self.headers[column]
            values = (frame[header] if frame.columns.is_unique else frame.iloc[:, column]).array
        dtype = values.dtype
        if dtype.name == "category":
            return _convert_categorical(values)
        if dtype.kind in "mM":
            reject_dates(name)
        if hasattr(getattr(dtype, "pyarrow_dtype", None), "ordered"):  # An Arrow dictionary.
            return _convert_categorical(values.__arrow_array__().to_pandas().array)
        try:
            codes, distinct = values.factorize()
        except (TypeError, NotImplementedError) as error:
            reject_object(name, str(error))
        return Cells(distinct.tolist(), codes)


def _get_column_arrays(frame: Any) -> list[Any]:
    """Return the arrays that store the columns, or an empty list if they would save no time.

    These attributes are private, and the public methods are the fallback. With pandas 3.1 they cut
    a one-row prediction on pbc (100 trees, Numba) from 0.96 to 0.43 ms, and a fit of 10 trees from
    2.5 to 2.0 ms. A frame with many columns in few blocks is faster to read block by block.
    """
    try:
        n_blocks = frame._mgr.nblocks
        is_faster = n_blocks > 1 and frame.shape[1] < 100 + 3 * n_blocks
        return list(frame._iter_column_arrays()) if is_faster else []
    except AttributeError:
        return []


def _convert_categorical(values: Any) -> Cells:
    codes = values.codes.astype(np.intp)
    return Cells(values.categories.tolist(), codes, "ordered" if values.ordered else "unordered")


class _NarwhalsTable:
    """A polars frame, an Arrow table, or any other frame that narwhals supports."""

    is_frame = True

    # Wider integers have no NumPy type in common with these, and are read as cells.
    _INTEGER_TYPES = nw.Int8, nw.Int16, nw.Int32, nw.Int64, nw.UInt8, nw.UInt16, nw.UInt32
    _NUMERIC_TYPES = frozenset((nw.Float32, nw.Float64, *_INTEGER_TYPES))

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self.frame = frame
        self.shape: tuple[int, ...] = frame.shape
        self.headers = frame.columns
        self.names = _parse_headers(self.headers)
        types = map(type, frame.schema.values())
        self.is_numeric = np.array(
            [type_ in self._NUMERIC_TYPES for type_ in types], dtype=np.bool_
        )

    def read_numbers(self, rows: slice, columns: Ints) -> NDArray[Any]:
        block = self.frame if _selects_all(rows, self.shape[0]) else self.frame[rows]
        selected = [self.headers[column] for column in columns.tolist()]
        return (block if selected == self.headers else block.select(selected)).to_numpy()

    def read_cells(self, column: int, name: str) -> Cells:
        series = self.frame.get_column(self.headers[column])
        dtype = series.dtype
        if dtype.is_temporal():
            reject_dates(name)
        if not isinstance(dtype, nw.Categorical | nw.Enum):
            return factorize(name, series.to_list())
        if not nw.is_ordered_categorical(series):
            return factorize(name, series.to_list())._replace(declared_kind="unordered")
        # Prepending the declared categories makes `factorize` return the values in their order.
        levels = dtype.categories if isinstance(dtype, nw.Enum) else series.cat.get_categories()
        values, codes, _ = factorize(name, [*levels, *series.to_list()])
        return Cells(values, codes[len(levels) :], "ordered")
