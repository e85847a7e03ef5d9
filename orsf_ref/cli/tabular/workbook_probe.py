"""A script that loads a workbook under a memory limit: PATH MAX_BYTES [SHEET].

Calamine allocates the rectangle around a sheet's values, for .xls and .ods already on opening, and
aborts its process if that fails. So the trial runs in a child process, which imports nothing else.
"""

import sys
from contextlib import suppress

from python_calamine import CalamineWorkbook, SheetTypeEnum


def load_sheets(path: str, max_bytes: str, chosen: str | None = None) -> None:
    """Hold the chosen sheet, or all worksheets, in memory at once."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # A lower hard limit already applies.
            resource.setrlimit(resource.RLIMIT_DATA, (int(max_bytes), int(max_bytes)))
    with open(path, "rb") as file, CalamineWorkbook.from_filelike(file) as book:  # noqa: PTH123
        _ = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and chosen in (None, sheet.name)
        ]


if __name__ == "__main__":
    load_sheets(*sys.argv[1:])
