"""Consecutive rows of a file, as Arrow columns with the line number of each row."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from orsf_ref.cli.tabular.blocks import CellFunction, ColumnBlock
from orsf_ref.cli.tabular.header import normalize_text
from orsf_ref.core.arrays import Bools, Ints
from orsf_ref.inputs.file_codes import is_listed
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.utils.text import format_list

CHUNK_CELLS = 2**19
MIN_CHUNK_ROWS = 256
BLOCK_CELLS = 2**14
"""The size of a `ColumnBlock`, at which the fixed cost of an Arrow call is negligible."""


def get_chunk_size(width: int) -> int:
    """Return the number of rows of `width` cells to read at a time."""
    return max(CHUNK_CELLS // max(width, 1), MIN_CHUNK_ROWS)


@dataclass(frozen=True)
class ColumnMetadata:
    """What a file says about a column, apart from its cells."""

    labels: Mapping[Any, str] = field(default_factory=dict)
    """The value label of each code that occurs and has one."""
    has_lost_order: bool = False
    """Whether its type is an ordered category, although the file does not store the order."""
    error: str | None = None
    """Why its cells cannot be read. That matters only if the column is used."""


_NO_METADATA = ColumnMetadata()


@dataclass(frozen=True)
class FileColumn:
    """One column of a chunk. It is text, unless the file's format gives it another type.

    With value labels, `array` holds the codes and `text` their labels.
    """

    name: str
    array: Any
    line_numbers: Ints
    unit: str
    """The unit of `line_numbers`: "line" in a text file, and otherwise "row"."""
    metadata: ColumnMetadata = _NO_METADATA
    block: ColumnBlock | None = None
    block_index: int = 0

    @property
    def has_numeric_type(self) -> bool:
        """Whether the file stores the column as numbers, which need no parsing."""
        return bool(pa.types.is_floating(self.array.type) or pa.types.is_integer(self.array.type))

    @cached_property
    def text(self) -> Any:
        """The cells as trimmed Arrow strings; a null is the empty string."""
        if self.block is not None:
            return self.block.get_text(self.block_index)
        array = self.array
        if pa.types.is_floating(array.type):
            with suppress(pa.ArrowInvalid):  # So that a long identifier gets no exponent.
                array = array.cast(pa.int64())
        try:
            text = array.cast(pa.large_string())
        except pa.ArrowException:
            raise ValueError(
                f"Column {self.name!r} is of type {self.array.type}, not numbers or text."
            ) from None
        if labels := self.metadata.labels:
            indices = pc.index_in(self.array, pa.array(list(labels), self.array.type))
            text = pc.coalesce(pa.array(list(labels.values()), text.type).take(indices), text)
        return pc.utf8_trim_whitespace(text.fill_null(""))

    @cached_property
    def dictionary(self) -> tuple[list[str], Ints]:
        """The distinct texts, and each row's index among them."""
        encoded = self.text.dictionary_encode()
        return [
            normalize_text(text) for text in encoded.dictionary.to_pylist()
        ], encoded.indices.to_numpy()

    def match_pattern(self, pattern: str) -> Bools:
        """Return the mask of the rows whose full text matches the regular expression."""
        return self.map_text(match_text, pattern)

    def map_text(self, function: CellFunction, *arguments: Hashable) -> NDArray[Any]:
        """Return `function(self.text, *arguments)`. Short columns share one call."""
        if self.block is not None:
            return self.block.map_text(self.block_index, function, *arguments)
        return function(self.text, *arguments)

    def add_value_labels(self, values: set[str]) -> set[str]:
        """Return `values` and the value label of each code among them, to compare with `text`."""
        labels = self.metadata.labels
        return values | {
            normalize_text(label) for code, label in labels.items() if is_listed(str(code), values)
        }

    def has_category_labels(self) -> bool:
        """Return whether value labels make the column categorical. Warn if only some have one."""
        labels = self.metadata.labels
        codes = self.array.drop_null().unique().to_pylist()
        if not self.has_numeric_type or labels.keys() >= set(codes):
            return True
        examples = format_list([f"{code:.15g} = {label}" for code, label in labels.items()])
        warn_about_input(
            f"Column {self.name!r} is read as numbers, since only some have a label: {examples}. "
            f"If one means a missing value, use --missing; or pass --categorical {self.name!r}."
        )
        return False

    def get_order(self) -> list[str]:
        """Return the categories of an ordered Arrow dictionary, from the lowest."""
        if self.metadata.has_lost_order:
            raise ValueError(
                f"Column {self.name!r} is ordered, but the Parquet file has no dictionary page, "
                f"which stores the order. Pass --ordered {self.name + '=low,middle,high'!r}, or "
                "save the file with use_dictionary=True."
            )
        return [normalize_text(str(label)) for label in self.array.dictionary.to_pylist()]

    def describe_cell(self, row: int) -> str:
        """Return a cell's quoted text and its location, for a message."""
        text = self.text[row].as_py()
        quoted = f"{text!r:.80}" if text else "the empty cell"
        return f"{quoted} in {self.unit} {self.line_numbers[row]}, column {self.name!r}"

    def reject_rows(self, rows: Bools, cause: str) -> None:
        """Raise an error for the first row in the mask `rows`, if there is one."""
        if rows.any():
            self.reject_row(int(rows.argmax()), cause)

    def reject_row(self, row: int, cause: str) -> NoReturn:
        """Raise an error that gives the cell's text, its location and `cause`."""
        raise ValueError(f"Cannot read {self.describe_cell(row)}: {cause}")


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of all columns."""

    names: Sequence[str]
    arrays: list[Any]
    line_numbers: Ints
    unit: str
    metadata: Mapping[int, ColumnMetadata] = field(default_factory=dict)

    def __getitem__(self, column: int) -> FileColumn:
        name, array = self.names[column], self.arrays[column]
        metadata = self.metadata.get(column, _NO_METADATA)
        if metadata.error:
            raise ValueError(f"Cannot read column {name!r}: {metadata.error}")
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        block, index = self._blocks.get(column, (None, 0))
        return FileColumn(name, array, self.line_numbers, self.unit, metadata, block, index)

    def is_readable(self, column: int) -> bool:
        """Return whether indexing by `column` succeeds."""
        return not self.metadata.get(column, _NO_METADATA).error

    @cached_property
    def _blocks(self) -> dict[int, tuple[ColumnBlock, int]]:
        """For each short column of text or integers, its block and its index in it."""
        width = BLOCK_CELLS // max(len(self.line_numbers), 1)
        columns = [
            j
            for j, array in enumerate(self.arrays if width > 1 else ())
            if j not in self.metadata
            and (pa.types.is_large_string(array.type) or pa.types.is_integer(array.type))
        ]
        blocks = {}
        for members in batched(columns, max(width, 1), strict=False):
            block = ColumnBlock([self.arrays[j] for j in members])
            blocks.update({j: (block, index) for index, j in enumerate(members)})
        return blocks

    def split(self, size: int) -> Iterator[Chunk]:
        """Yield the rows, at most `size` at a time."""
        for start in range(0, len(self.line_numbers), size):
            arrays = [array.slice(start, size) for array in self.arrays]
            yield replace(self, arrays=arrays, line_numbers=self.line_numbers[start : start + size])


def match_text(text: Any, pattern: str) -> Bools:
    """Return the mask of the Arrow strings that match the regular expression in full."""
    return convert_to_mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def convert_to_mask(flags: Any) -> Bools:
    """Convert an Arrow boolean array to NumPy."""
    return np.array(flags.to_numpy(zero_copy_only=False), dtype=np.bool_)
