"""Read the rows of delimited text, from a file that may be compressed or from standard input."""

import codecs
import csv
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from compression import bz2, gzip, zstd
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from orsf_ref.cli.tabular.header import MAX_HEADER_LINES, HeaderKeys, score_header
from orsf_ref.cli.tabular.limits import check_expansion
from orsf_ref.cli.tabular.rows import Row
from orsf_ref.cli.tabular.schema import FileFormat

STANDARD_INPUT = Path("-")
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zstd": zstd.open,
}
MAX_LINE_BYTES = 2**25
"""A compressed file is measured in blocks of this size, each of which must have a line break."""

_WIDE_ENCODINGS = {
    "utf-32": rb"\xff\xfe\0\0|\0\0\xfe\xff",
    "utf-16": rb"\xff\xfe|\xfe\xff",
    "utf-16-le": rb"([^\0]\0){2}",
    "utf-16-be": rb"(\0[^\0]){2}",
}
"""How a file in each encoding starts. This only words an error; it never selects the encoding."""


@contextmanager
def open_text(
    path: Path, keys: HeaderKeys, file_format: FileFormat, streaming: bool
) -> Iterator[tuple[Iterator[Row], str]]:
    """Yield the rows, starting with the header, and their separator."""
    name = "Standard input" if path == STANDARD_INPUT else path.name
    encoding = codecs.lookup(file_format.encoding).name
    decompressor = DECOMPRESSORS.get(path.suffix.lower())
    try:
        if decompressor and path.is_file():  # A pipe can be read only once.
            _check_decompressed_size(path, decompressor, streaming)
        with ExitStack() as stack:
            if path == STANDARD_INPUT:
                binary: Any = stack.enter_context(_open_standard_input())
            else:
                binary = stack.enter_context((decompressor or open)(path, "rb"))
            _reject_wide_encoding(name, binary.peek(4), encoding)
            codec = "utf-8-sig" if encoding == "utf-8" else encoding
            file = stack.enter_context(io.TextIOWrapper(binary, codec, newline=""))
            head = list(islice(file, MAX_HEADER_LINES))
            start, separator = _find_header(head, file_format.separator, keys)
            yield _read_rows(chain(head[start:], file), separator, start), separator
    except UnicodeError:
        note = " Pass a compressed or binary file by its name." if path == STANDARD_INPUT else ""
        raise ValueError(
            f"{name} is not {encoding.upper()} text. Name its encoding, such as --encoding cp1252 "
            f"for Excel's CSV on Windows.{note}"
        ) from None


def _open_standard_input() -> io.BufferedReader[Any]:
    if sys.stdin is None:
        raise ValueError("Standard input is closed.")
    stream: Any = sys.stdin.buffer
    return io.BufferedReader(stream)


def _check_decompressed_size(path: Path, decompressor: Any, streaming: bool) -> None:
    """Decompress the file without keeping it, to reject it before any row is parsed."""
    rows = cells = size = 0
    try:
        with decompressor(path, "rb") as file:
            for block in iter(partial(file.read, MAX_LINE_BYTES), b""):
                line_count = block.count(b"\n") or block.count(b"\r")
                if not line_count and len(block) == MAX_LINE_BYTES:
                    raise ValueError(f"{path.name} has a line of over {MAX_LINE_BYTES:,} bytes.")
                rows, size = rows + line_count, size + len(block)
                cells += line_count + max(block.count(mark.encode()) for mark in SEPARATORS)
                check_expansion(path, streaming, rows=rows, cells=cells, bytes=size)
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise ValueError(f"{path.name} cannot be decompressed: {error}.") from None


def _reject_wide_encoding(name: str, start: bytes, encoding: str) -> None:
    actual = next((key for key, mark in _WIDE_ENCODINGS.items() if re.match(mark, start)), None)
    # "utf-16" needs a byte-order mark, and "utf-16-le" is accepted with one.
    if actual and not encoding.startswith(actual) and not encoding.startswith("utf-32"):
        raise ValueError(f"{name} is {actual.upper()} text. Pass --encoding {actual}.")


def _find_header(head: list[str], chosen: str | None, keys: HeaderKeys) -> tuple[int, str]:
    """Return the index of the line, and the separator, with the highest `score_header`."""
    scores = {}
    for separator in chosen or SEPARATORS:
        for start in range(len(head)):
            reader = csv.reader(head[start:], delimiter=separator, skipinitialspace=True)
            try:
                scores[start, separator] = score = score_header(next(reader), keys)
            except csv.Error:  # With a wrong separator, a wide line exceeds the cell size limit.
                continue
            if score[0] == len(keys) and score[1] > 1:
                return start, separator
    if chosen != " ":
        _reject_space_separated(head, keys)
    if not any(n_nonempty for _, n_nonempty in scores.values()):
        raise ValueError("The file is empty.")
    return max(scores, key=scores.__getitem__)


def _reject_space_separated(head: list[str], keys: HeaderKeys) -> None:
    """Raise an error if the first two lines are a header and a row that spaces separate."""
    try:
        names, cells = csv.reader(head[:2], delimiter=" ", skipinitialspace=True)
    except csv.Error, ValueError:
        return
    is_quoted = re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', head[0])
    has_keys = len(names) > 1 and score_header(names, keys)[0] == len(keys)
    if is_quoted or (has_keys and len(cells) - len(names) in (0, 1)):
        has_row_names = len(cells) == len(names) + 1
        raise ValueError(
            "The file is separated by spaces, as from R's write.table"
            + (", and its rows start with names that have no header." if has_row_names else ".")
            + " Save it with write.csv(row.names = FALSE)"
            + ("." if has_row_names else ", or pass --separator ' '.")
        )


def _read_rows(lines: Iterable[str], separator: str, n_skipped: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = n_skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = n_skipped + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"The row that starts in line {line} has a quote that is not closed, or text after a "
            f"closing quote ({error})."
        ) from None
