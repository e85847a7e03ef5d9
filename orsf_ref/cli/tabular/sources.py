"""Open a data file of any supported format as a header and chunks of rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from orsf_ref.cli.tabular.chunks import Chunk, ColumnMetadata, get_chunk_size
from orsf_ref.cli.tabular.header import Header, HeaderKeys
from orsf_ref.cli.tabular.limits import check_expansion
from orsf_ref.cli.tabular.numbers import NumberReader
from orsf_ref.cli.tabular.rows import EmptyRowPolicy, read_chunks
from orsf_ref.cli.tabular.schema import FileFormat
from orsf_ref.cli.tabular.statistical_files import STATISTICAL_FORMATS, read_statistical_file
from orsf_ref.cli.tabular.text_files import DECOMPRESSORS, SEPARATORS, open_text
from orsf_ref.cli.tabular.workbooks import read_workbook
from orsf_ref.inputs.cells import normalize_label

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
UNSUPPORTED_SUFFIXES = (
    *(".numbers", ".por", ".sas7bcat", ".rds", ".rda", ".rdata", ".feather", ".pkl"),
    *(".zip", ".tar", ".orsf"),
)
BINARY_SUFFIXES = (
    *WORKBOOK_SUFFIXES,
    *PARQUET_SUFFIXES,
    *STATISTICAL_FORMATS,
    *UNSUPPORTED_SUFFIXES,
)


@dataclass(frozen=True)
class Source:
    """An open table. Its rows can be read once."""

    header: Header
    description: str
    numbers: NumberReader
    reader: Callable[[EmptyRowPolicy, Collection[object]], Iterator[Chunk]]

    def read(self, empty_rows: EmptyRowPolicy, categories: Collection[object]) -> Iterator[Chunk]:
        """Yield the rows in chunks of bounded size. See `rows.read_chunks` for the arguments."""
        chunk = None
        for chunk in self.reader(empty_rows, categories):
            yield chunk
        if chunk is None:
            raise ValueError("The file has a header, but no rows of data.")

    def read_all(self, categories: Collection[object] = ()) -> Chunk:
        """Return all rows as one chunk, without copying their cells."""
        chunks = list(self.read("skip", categories))
        if len(chunks) == 1:
            return chunks[0]
        arrays = list(map(pa.chunked_array, zip(*(chunk.arrays for chunk in chunks), strict=True)))
        line_numbers = np.concatenate([chunk.line_numbers for chunk in chunks])
        return Chunk(self.header.names, arrays, line_numbers, chunks[0].unit, chunks[0].metadata)


def open_source(
    path: Path, required_names: Sequence[str], file_format: FileFormat, streaming: bool = False
) -> AbstractContextManager[Source]:
    """Open a file by its extension. The header is the row with the most `required_names`.

    `streaming` says that the caller keeps one chunk at a time, which raises the limits on size.
    """
    suffix, keys = path.suffix.lower(), set(map(normalize_label, required_names))
    if suffix in UNSUPPORTED_SUFFIXES:
        raise ValueError(
            f"Files of type {path.suffix} are not supported as data. Save the table as CSV, .xlsx "
            "or Parquet."
        )
    if suffix in DECOMPRESSORS and Path(path.stem).suffix.lower() in BINARY_SUFFIXES:
        raise ValueError(f"Only text is read compressed. Decompress {path.name} first.")
    if suffix in PARQUET_SUFFIXES:
        return _open_parquet(path, file_format, streaming)
    if suffix in STATISTICAL_FORMATS:
        return nullcontext(_open_statistical_file(path, file_format))
    if suffix in WORKBOOK_SUFFIXES:
        return nullcontext(_open_workbook(path, keys, file_format))
    return _open_text(path, keys, file_format, streaming)


@contextmanager
def _open_text(
    path: Path, keys: HeaderKeys, file_format: FileFormat, streaming: bool
) -> Iterator[Source]:
    with open_text(path, keys, file_format, streaming) as (rows, separator):
        line, names = next(rows)
        header = Header(names)
        separator_name = SEPARATORS.get(separator, repr(separator))
        description = f"separated by {separator_name}, with the header in line {line}"
        numbers = NumberReader(file_format.decimal, defaults_to_point=separator == ",")
        yield Source(header, description, numbers, partial(read_chunks, rows, header, "line"))


def _open_workbook(path: Path, keys: HeaderKeys, file_format: FileFormat) -> Source:
    def read(empty_rows: EmptyRowPolicy, categories: Collection[object]) -> Iterator[Chunk]:
        for chunk in read_chunks(rows, header, "row", empty_rows, categories):
            yield replace(chunk, metadata=metadata)

    rows, sheet, errors = read_workbook(path, keys, file_format)
    line, names = next(rows)
    header = Header(names)
    metadata = {j: ColumnMetadata(error=error) for j, error in errors.items()}
    description = f"sheet {sheet!r}, with the header in row {line}"
    return Source(header, description, NumberReader(file_format.decimal), read)


def _open_statistical_file(path: Path, file_format: FileFormat) -> Source:
    def read(empty_rows: EmptyRowPolicy, categories: Collection[object]) -> Iterator[Chunk]:
        return replace(table, names=header.names).split(get_chunk_size(len(header.names)))

    table, description = read_statistical_file(path, file_format.encoding)
    header = Header(table.names)
    return Source(header, description, NumberReader(file_format.decimal), read)


@contextmanager
def _open_parquet(path: Path, file_format: FileFormat, streaming: bool) -> Iterator[Source]:
    from pyarrow.parquet import ParquetFile

    def read(empty_rows: EmptyRowPolicy, categories: Collection[object]) -> Iterator[Chunk]:
        n_read = 0
        metadata = dict.fromkeys(_find_lost_orders(parquet), ColumnMetadata(has_lost_order=True))
        for batch in parquet.iter_batches(get_chunk_size(len(header.names))):
            line_numbers = n_read + 1 + np.arange(len(batch))
            yield Chunk(header.names, batch.columns, line_numbers, "row", metadata)
            n_read += len(batch)

    try:
        with path.open("rb") as file:
            parquet = ParquetFile(file, buffer_size=2**16, pre_buffer=False)
            header = Header(parquet.schema_arrow.names)
            row_count = parquet.metadata.num_rows
            check_expansion(path, streaming, rows=row_count, cells=row_count * len(header.names))
            yield Source(header, "Parquet", NumberReader(file_format.decimal), read)
    except pa.ArrowException as error:
        raise ValueError(f"{path.name} cannot be read as Parquet: {error}") from None


def _find_lost_orders(parquet: Any) -> list[int]:
    """Return the ordered columns that lack a dictionary page, the only record of their order."""
    fields, metadata = parquet.schema_arrow, parquet.metadata
    ordered = {f.name: j for j, f in enumerate(fields) if getattr(f.type, "ordered", False)}
    groups = map(metadata.row_group, range(metadata.num_row_groups if ordered else 0))
    columns = (group.column(k) for group in groups for k in range(group.num_columns))
    plain = {c.path_in_schema for c in columns if c.num_values and not c.has_dictionary_page}
    return [j for name, j in ordered.items() if name in plain]
