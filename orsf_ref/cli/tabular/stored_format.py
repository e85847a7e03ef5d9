"""Choose how to open a file, from its own options and those that the model stores."""

import warnings
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from orsf_ref.cli.tabular.schema import FileFormat, InputSchema
from orsf_ref.cli.tabular.sources import WORKBOOK_SUFFIXES, Source, open_source


def get_dialect(source: Source) -> str:
    """Return the kind of file, such as "separated by semicolons", without its header's line."""
    return source.description.partition(",")[0]


def choose_format(
    path: Path, names: Sequence[str], explicit: FileFormat, stored: InputSchema
) -> FileFormat:
    """Return `explicit`, with the stored options without which the columns `names` cannot be read.

    A pipe can be read only once, so it gets no stored encoding, separator or sheet.
    """
    if path.suffix.lower() in WORKBOOK_SUFFIXES and stored.decimal and not explicit.decimal:
        # A workbook's numbers are read under either mark, which affects only its cells of text.
        explicit = replace(explicit, decimal=stored.decimal)
    encodings = dict.fromkeys([explicit.encoding, stored.encoding or explicit.encoding])
    separators = dict.fromkeys([explicit.separator, explicit.separator or stored.separator])
    sheets = dict.fromkeys([explicit.sheet, explicit.sheet or stored.sheet])
    candidates = list(product(encodings, separators, sheets))
    chosen = explicit
    for encoding, separator, sheet in candidates if len(candidates) > 1 and path.is_file() else ():
        candidate = replace(explicit, encoding=encoding, separator=separator, sheet=sheet)
        with (
            suppress(ValueError),
            warnings.catch_warnings(action="ignore"),
            open_source(path, names, candidate, streaming=True) as source,
        ):
            source.header.find_all(names)
            chosen = candidate
            if len(encodings) > 1:  # The first byte that is not UTF-8 may be in the last row.
                deque(source.read("skip", ()), maxlen=0)
            break
    return chosen
