"""Read the rows of the sheet that holds the table, in an Excel or OpenDocument workbook."""

import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from orsf_ref.cli.tabular import workbook_probe
from orsf_ref.cli.tabular.header import MAX_HEADER_LINES, HeaderKeys, score_header
from orsf_ref.cli.tabular.limits import check_expansion
from orsf_ref.cli.tabular.rows import Row
from orsf_ref.cli.tabular.schema import FileFormat
from orsf_ref.cli.tabular.workbook_xml import find_defects
from orsf_ref.utils.text import format_list

MAX_WORKBOOK_BYTES = 2 * 10**9
"""Uncompressed. A full sheet of 1,048,576 rows x 20 numbers takes about half of it."""
BASE_MEMORY_BYTES = 10**9
MEMORY_PER_FILE_BYTE = 100
"""Loading may take the base, and this much per stored byte. A filled sheet needs under half."""


def read_workbook(
    path: Path, keys: HeaderKeys, file_format: FileFormat
) -> tuple[Iterator[Row], str, dict[int, str]]:
    """Return the rows from the header on, the sheet's name, and each unreadable column's error."""
    is_ods = path.suffix.lower() == ".ods"
    try:
        _check_workbook_size(path, file_format.sheet)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            if (chosen := file_format.sheet) is not None and chosen not in names:
                raise ValueError(f"There is no sheet {chosen!r}, only {format_list(names)}.")
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=not is_ods)
                for name in names
                if chosen in (None, name)
            ]
        sheet, start = _find_sheet_header(sheets, keys)
        defects = find_defects(path, sheet.name, start)
    except (CalamineError, zipfile.BadZipFile, ParseError) as error:
        raise ValueError(
            f"{path.name} cannot be read as a workbook: {error}. Save the table alone as a new "
            ".xlsx without a password, or as CSV."
        ) from None
    for (top, left), (bottom, _) in defects.merged if is_ods else sheet.merged_cell_ranges:
        if start < top < bottom:
            raise ValueError(
                f"Rows {top + 1} to {bottom + 1} are merged in column {left + 1}, so only the "
                "first has a value. Unmerge them, and fill each cell."
            )
    errors = {}
    for column, (row, cause) in defects.unreadable.items():
        if row == start:
            raise ValueError(f"Cannot read the name in row {row + 1}, column {column + 1}: {cause}")
        errors[column] = f"in row {row + 1}, {cause}"
    rows = islice(_read_sheet_rows(sheet, file_format.decimal == "comma"), start, None)
    return rows, sheet.name, errors


def _check_workbook_size(path: Path, sheet: str | None) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_WORKBOOK_BYTES:
            raise ValueError(
                f"{path.name} unpacks to {size:,} bytes; the limit is {MAX_WORKBOOK_BYTES:,}. Save "
                "the table as CSV or Parquet."
            )
        check_expansion(path, streaming=False, bytes=size)
    max_bytes = BASE_MEMORY_BYTES + MEMORY_PER_FILE_BYTE * path.stat().st_size
    # Without -P, the script's directory would shadow the standard library's `numbers`.
    command = [sys.executable, "-P", workbook_probe.__file__, str(path), str(max_bytes)]
    probe = subprocess.run([*command, *filter(None, [sheet])], input=b"", capture_output=True)
    # Any other failure recurs in this process, as an exception with its cause.
    if probe.returncode < 0 or re.search(rb"MemoryError|memory allocation", probe.stderr):
        raise ValueError(
            f"{path.name} needs over {max_bytes / 1e9:.1f} GB to load, the limit for its size. A "
            "stray cell far from the table does that: find it with Ctrl+End and delete it, or "
            "save the table alone as CSV."
        )


def _find_sheet_header(sheets: list[Any], keys: HeaderKeys) -> tuple[Any, int]:
    """Return the only sheet that holds the table, and the index of its header row."""
    scores = {
        (k, line - 1): score_header(cells, keys)
        for k, sheet in enumerate(sheets)
        for line, cells in islice(_read_sheet_rows(sheet, decimal_comma=False), MAX_HEADER_LINES)
    }
    if not scores:
        raise ValueError("The workbook is empty.")
    complete = {sheets[k].name for (k, _), score in scores.items() if score[0] == len(keys)}
    if len(complete) > 1:
        raise ValueError(
            f"The sheets {format_list(sorted(complete))} all have the required columns. Choose one "
            "with --sheet."
        )
    k, start = max(scores, key=scores.__getitem__)
    return sheets[k], start


def _read_sheet_rows(sheet: Any, decimal_comma: bool) -> Iterator[Row]:
    """Yield the cells as the text that a CSV file with that decimal mark would hold."""

    def format_cell(cell: object) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", "," if decimal_comma else ".")
        return cell.value if isinstance(cell, CellError) else str(cell)

    margin = [""] * (sheet.start[1] if sheet.start else 0)  # iter_rows omits empty first columns.
    for line, cells in enumerate(sheet.iter_rows(preserve_errors=True), start=1):
        is_empty = cells.count("") == len(cells)  # A stray cell can follow a million empty rows.
        yield line, [*margin, *(cells if is_empty else map(format_cell, cells))]
