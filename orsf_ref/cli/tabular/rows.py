"""Validate the rows of a text file or a sheet, and transpose them into chunks of columns."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal

import numpy as np
import pyarrow as pa

from orsf_ref.cli.tabular.chunks import Chunk, get_chunk_size
from orsf_ref.cli.tabular.header import Header
from orsf_ref.inputs.cells import normalize_label
from orsf_ref.inputs.messages import warn_about_input

type Row = tuple[int, Sequence[str]]
"""The line on which a row starts, and its cells."""

type EmptyRowPolicy = Literal["skip", "keep", "error"]

MAX_CHUNK_CHARACTERS = 2**27
"""Bounds the memory of a chunk whose cells are long."""

_TOTAL = re.compile(
    r"((grand |sub)?tota(ls?|le|al)|sum|summe|somme|suma|gesamt|mean|average|median)"
    r"(:| \(.*\))?",
    re.IGNORECASE,
)


def read_chunks(
    rows: Iterable[Row],
    header: Header,
    unit: str,
    empty_rows: EmptyRowPolicy,
    categories: Collection[object],
) -> Iterator[Chunk]:
    """Yield the rows as chunks. A word among the normalized `categories` marks no total row."""
    width = len(header.names)
    size = get_chunk_size(width)
    batch: list[Row] = []
    rows = _filter_empty_rows(rows, width, unit, empty_rows)
    character_count = 0
    for line, cells in _check_row_widths(rows, width, unit):
        if len(batch) == size or character_count > MAX_CHUNK_CHARACTERS:
            yield _transpose_rows(batch, header, unit)
            batch, character_count = [], 0
        character_count += len("".join(cells))
        batch.append((line, tuple(cells)))  # The garbage collector soon ignores tuples of text.
    if batch:
        _reject_total_row(batch, unit, categories)
        yield _transpose_rows(batch, header, unit)


def _filter_empty_rows(
    rows: Iterable[Row], width: int, unit: str, policy: EmptyRowPolicy
) -> Iterator[Row]:
    """Drop blank lines, and apply `policy` to rows of empty cells, which may be records."""
    first_empty, has_inner_empty_row = 0, False
    for line, cells in rows:
        if any(map(str.strip, cells)):
            has_inner_empty_row = bool(first_empty)
            if has_inner_empty_row and policy == "error":
                raise ValueError(
                    f"{unit.title()} {first_empty} is empty, and the file has only predictors, so "
                    "it may be a blank row or a record whose values are all missing. Pass "
                    "--empty-rows skip, or --empty-rows keep for an empty row of output."
                )
            yield line, cells
        elif max(len(cells), 1) >= width and policy == "keep":
            yield line, [""] * max(len(cells), 1)
        elif max(len(cells), 1) >= width:
            first_empty = first_empty or line
    if has_inner_empty_row or (first_empty and policy == "error"):
        warn_about_input(f"Empty rows are skipped; the first is {unit} {first_empty}.")


def _check_row_widths(rows: Iterable[Row], width: int, unit: str) -> Iterator[Row]:
    """Reject ragged rows, whose cells may have shifted. All rows may have trailing separators."""
    expected_width = None
    for line, cells in rows:
        if expected_width is None and len(cells) == width + 1 and cells[-1].strip():
            raise ValueError(
                f"{unit.title()} {line}, the first row, has one cell more than the header. If the "
                "rows start with names, as from R's write.table, save with row.names = FALSE. "
                "Otherwise put quotes around the cell that holds the separator."
            )
        expected_width = expected_width or max(len(cells), width)
        if len(cells) == width == expected_width:
            yield line, cells
        elif len(cells) == expected_width and not any(map(str.strip, cells[width:])):
            yield line, cells[:width]
        else:
            first_cell = next(filter(None, cells), "")
            raise ValueError(
                f"{unit.title()} {line}, which starts with {first_cell!r:.40}, has {len(cells)} "
                f"cell(s), but the header has {width}. Delete it if it is a note. Otherwise give "
                "it one cell per column, with quotes around any that holds the separator."
            )


def _reject_total_row(batch: list[Row], unit: str, categories: Collection[object]) -> None:
    """Reject a summary among the last three rows, unless its keyword is also a category."""
    for line, cells in batch[1:][-3:]:
        j, text = next(((j, cell.strip()) for j, cell in enumerate(cells) if cell.strip()), (0, ""))
        if (
            _TOTAL.fullmatch(text)
            and normalize_label(text) not in categories
            and sum(other[j].strip() == text for _, other in batch) == 1
        ):
            raise ValueError(
                f"{unit.title()} {line} starts with {text!r}, so it looks like a row of totals "
                "and not a record. Delete it."
            )


def _transpose_rows(batch: list[Row], header: Header, unit: str) -> Chunk:
    lines, rows = zip(*batch, strict=True)
    cells = pa.array(list(chain.from_iterable(rows)), pa.large_string())
    cells = cells.take(np.arange(len(cells)).reshape(len(rows), -1).T.ravel())
    columns = [cells.slice(start, len(rows)) for start in range(0, len(cells), len(rows))]
    return Chunk(header.names, columns, np.array(lines), unit)
