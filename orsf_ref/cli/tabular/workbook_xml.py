"""Find what Calamine reads as an empty cell although it is not, in a workbook's XML."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from xml.etree import ElementTree

_UNSAVED = (
    "its formula has no saved value. Recalculate and save the workbook in Excel or LibreOffice."
)
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"


@dataclass
class SheetDefects:
    """Cells without a usable value. Rows and columns are numbered from 0."""

    header_row: int
    unreadable: dict[int, tuple[int, str]] = field(default_factory=dict)
    """For a column, the first such row in or below the header, and the cause."""
    merged: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)
    """The first and the last cell of each merged range of an .ods sheet."""

    def add_cell(self, row: int, column: int, cause: str) -> None:
        """Record an unreadable cell."""
        if row >= self.header_row:
            self.unreadable.setdefault(column, (row, cause))


def find_defects(path: Path, sheet: str, header_row: int) -> SheetDefects:
    """Scan a sheet of an .xlsx or .ods file. The binary formats store a value for each formula."""
    defects = SheetDefects(header_row)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                _scan_xlsx(archive, sheet, defects)
            elif "content.xml" in archive.namelist():
                _scan_ods(archive, sheet, defects)
    return defects


def _contains_pattern(archive: zipfile.ZipFile, member: str, pattern: bytes) -> bool:
    """Search a member for a short pattern, which is much faster than parsing it."""
    with archive.open(member) as file:
        pairs = pairwise(chain([b""], iter(partial(file.read, 2**20), b"")))
        return any(re.search(pattern, previous[-32:] + block) for previous, block in pairs)


def _iterate_elements(
    archive: zipfile.ZipFile, member: str, *names: str
) -> Iterator[ElementTree.Element]:
    """Yield each complete element with one of the local `names`, and then discard its content."""
    with archive.open(member) as file:
        for _, element in ElementTree.iterparse(file):
            if element.tag.rpartition("}")[2] in names:
                yield element
                element.clear()


def _scan_xlsx(archive: zipfile.ZipFile, sheet: str, defects: SheetDefects) -> None:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    entry = next(e for e in book.iterfind(".//{*}sheet") if e.get("name") == sheet)
    link_id = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
    member = "xl/" + target.removeprefix("/").removeprefix("xl/")
    if not _contains_pattern(archive, member, rb"f(?<=[<:]f)[\s/>]"):
        return
    # XlsxWriter stores 0 for each formula, and asks for a recalculation on loading.
    is_stale = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))
    first_zero: dict[int, int] = {}
    calculated: set[int] = set()
    row = -1
    for element in _iterate_elements(archive, member, "row"):
        row, column = int(element.get("r", row + 2)) - 1, -1
        namespace = element.tag.removesuffix("row")
        for cell in element:
            column = _parse_column(cell.attrib["r"]) if "r" in cell.attrib else column + 1
            if cell.find(namespace + "f") is None or row < defects.header_row:
                continue
            value = cell.findtext(namespace + "v")
            if value == "0" and is_stale:
                first_zero.setdefault(column, row)
            elif value or (value == "" and cell.get("t") == "str") or cell.get("t") == "inlineStr":
                calculated.add(column)
            else:
                defects.add_cell(row, column, _UNSAVED)
    for column in first_zero.keys() - calculated:
        defects.add_cell(first_zero[column], column, _UNSAVED)


def _parse_column(reference: str) -> int:
    """Return the index of a cell's column.

    >>> _parse_column("A7"), _parse_column("CQ1048576")
    (0, 94)
    """
    letters = reference.rstrip("0123456789").upper()
    return sum((ord(letter) - 64) * 26**k for k, letter in enumerate(reversed(letters))) - 1


def _scan_ods(archive: zipfile.ZipFile, sheet: str, defects: SheetDefects) -> None:
    if not _contains_pattern(archive, "content.xml", rb":formula=|rows-spanned="):
        return
    row = 0
    for element in _iterate_elements(archive, "content.xml", "table-row", "table"):
        if element.tag == _TABLE + "table":  # The rows since the previous table were its own.
            if element.get(_TABLE + "name") == sheet:
                return
            row, defects.unreadable, defects.merged = 0, {}, []
            continue
        column = 0
        for cell in element:
            if (span := int(cell.get(_TABLE + "number-rows-spanned", 1))) > 1:
                defects.merged.append(((row, column), (row + span - 1, column)))
            text = "".join(cell.itertext()).strip()
            if cell.get(_CALC + "value-type") == "error" and text != "#N/A":
                defects.add_cell(row, column, f"its formula gives the error {text!r:.20}.")
            elif cell.get(_TABLE + "formula") and not (
                cell.get(_OFFICE + "value-type") or len(cell)
            ):
                defects.add_cell(row, column, _UNSAVED)
            column += int(cell.get(_TABLE + "number-columns-repeated", 1))
        row += int(element.get(_TABLE + "number-rows-repeated", 1))
