"""Process many short columns in one Arrow call, since each call has a fixed cost."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type CellFunction = Callable[..., NDArray[Any]]
"""Maps an Arrow array of text to one value per cell. It never fails, and cells are independent."""


class ColumnBlock:
    """Columns of equal length, of text or integers, that are concatenated on first use."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self._arrays, self._row_count = arrays, len(arrays[0])
        self._results: dict[Hashable, NDArray[Any]] = {}

    @cached_property
    def _text(self) -> Any:
        text_type = pa.large_string()
        arrays = (a if a.type == text_type else a.cast(text_type) for a in self._arrays)
        parts = [part for array in arrays for part in getattr(array, "chunks", [array])]
        return pc.utf8_trim_whitespace(pa.concat_arrays(parts).fill_null(""))

    def get_text(self, index: int) -> Any:
        """Return the trimmed text of the column at `index`."""
        return self._text.slice(index * self._row_count, self._row_count)

    def map_text(self, index: int, function: CellFunction, *arguments: Hashable) -> NDArray[Any]:
        """Return `function(text, *arguments)` for one column, from a cached result for all."""
        key = function, arguments
        if key not in self._results:
            self._results[key] = function(self._text, *arguments).reshape(-1, self._row_count)
        values: NDArray[Any] = self._results[key][index].copy()
        return values
