"""Write each result atomically, and as CSV in which a spreadsheet evaluates no formula."""

import csv
import io
import math
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from orsf_ref.cli.output_kinds import OutputKind
from orsf_ref.cli.tabular.sources import BINARY_SUFFIXES
from orsf_ref.cli.tabular.text_files import DECOMPRESSORS, STANDARD_INPUT
from orsf_ref.inputs.cells import parse_number
from orsf_ref.utils.atomic import atomic_write, check_replaceable

_MAX_SPOOL_BYTES = 2**24
_FILE_TYPES = {".csv": "CSV", ".orsf": "a model", ".html": "HTML"}
_DATA_SUFFIXES = (*BINARY_SUFFIXES, *DECOMPRESSORS, ".tsv")
# A spreadsheet that is set to semicolons or tabs starts a new cell after each of them.
_FORMULA = re.compile(r"(^|[;\t\n])(?=[\s\"]*[-=+@\uff0b\uff0d\uff1d\uff20])")


def check_output(output: Path | None, *inputs: Path, kind: OutputKind, force: bool) -> None:
    """Reject an output path that cannot or must not be written, before any computation.

    `force` allows replacing a file of another kind, but never one of the `inputs`.
    """
    if output is None:
        return
    paths = (Path("/dev/stdin") if path == STANDARD_INPUT else path for path in inputs)
    if output.is_file() and any(map(output.samefile, filter(Path.exists, paths))):
        raise ValueError(f"The output {output} is also an input. Choose another name.")
    if not output.parent.is_dir():
        raise ValueError(f"The directory {output.parent} does not exist.")
    suffix = output.suffix.lower()
    if suffix in (*_FILE_TYPES, *_DATA_SUFFIXES) and _FILE_TYPES.get(suffix) != kind.file_type:
        raise ValueError(
            f"The output is {kind.file_type}, so it should not be called {output.name}."
        )
    if not force:
        check_replaceable(output, kind.description, kind.matches)


@contextmanager
def open_output(output: Path | None, kind: OutputKind) -> Iterator[IO[bytes]]:
    """Yield a file whose bytes reach `output`, or standard output, if the block succeeds."""
    if output is not None:
        with atomic_write(output, private=kind.is_private) as file:
            yield file
        return
    with tempfile.SpooledTemporaryFile(_MAX_SPOOL_BYTES) as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def write_csv(output: Path | None, kind: OutputKind, rows: Iterable[Sequence[object]]) -> None:
    """Write a small table."""
    with open_output(output, kind) as file:
        file.write(format_csv(rows))


def format_time(time: float) -> str:
    """Format a time exactly, and an integer time without a decimal point.

    >>> format_time(365.0), format_time(1826.25)
    ('365', '1826.25')
    """
    return repr(float(time)).removesuffix(".0")


def format_csv(rows: Iterable[Sequence[object]]) -> bytes:
    r"""Return rows as UTF-8 CSV. Numbers keep every digit, and NaN is an empty cell.

    Text that a spreadsheet would evaluate as a formula gets a leading apostrophe.

    >>> format_csv([["@id", "risk"], ["a,b", -0.1], ["-1.5", math.nan]])
    b'\'@id,risk\n"a,b",-0.1\n-1.5,\n'
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_format_cell, row) for row in rows)
    return text.getvalue().encode()


def _format_cell(value: object) -> object:
    if isinstance(value, str):
        # A lone carriage return gets a line feed, so that `_FORMULA` sees the line break.
        text = re.sub(r"\r(?!\n)", "\r\n", value) if "\r" in value else value
        is_formula = _FORMULA.search(text) and parse_number(text) is None
        return _FORMULA.sub(r"\1'", text) if is_formula else text
    return "" if isinstance(value, float) and math.isnan(value) else value
