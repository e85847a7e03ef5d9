"""Find a table's header row, and its columns by name."""

import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from orsf_ref.inputs.cells import normalize_label
from orsf_ref.inputs.encoding import MAX_COLUMNS
from orsf_ref.utils.text import format_list

type HeaderKeys = set[str | float]
"""The normalized names that a header must have."""

MAX_HEADER_LINES = 100
"""The number of lines that are searched for the header."""


def normalize_text(text: str) -> str:
    """Trim a name or a label, and convert it to Unicode normal form C."""
    return unicodedata.normalize("NFC", text.strip())


def score_header(cells: Sequence[str], required_keys: HeaderKeys) -> tuple[int, int]:
    """Score a row as a header: by its count of required names, then of non-empty cells.

    >>> score_header(["ID", "Days ", ""], {"days", "died"})
    (1, 2)
    """
    names = [cell.strip() for cell in cells if cell.strip()]
    return len(required_keys.intersection(map(normalize_label, names))), len(names)


class Header:
    """The names of a file's columns. An unnamed column is called "column 3", by its position.

    >>> header = Header(["", "Age ", "sex"])
    >>> header.names, header.find("AGE")
    (['column 1', 'Age', 'sex'], 1)
    """

    def __init__(self, cells: Sequence[str]) -> None:
        if len(cells) > MAX_COLUMNS:
            raise ValueError(f"The file has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}.")
        self.unnamed = {j for j, cell in enumerate(cells) if not cell.strip()}
        self.names = [normalize_text(cell) or f"column {j + 1}" for j, cell in enumerate(cells)]
        self._indices_by_key: dict[str | float, list[int]] = {}
        for j, name in enumerate(self.names):
            self._indices_by_key.setdefault(normalize_label(name), []).append(j)

    def find_matches(self, name: str) -> list[int]:
        """Return the columns called `name`, or else those that match up to case and spaces."""
        similar = self._indices_by_key.get(normalize_label(name), [])
        return [j for j in similar if self.names[j] == normalize_text(name)] or similar

    def split_names(self, lists: Iterable[str]) -> list[str]:
        """Split comma-separated lists of names, except a list that is itself a column's name."""
        parts = ([text] if self.find_matches(text) else text.split(",") for text in lists)
        return [name for names in parts for name in names]

    def find(self, name: str) -> int:
        """Return the index of the only column that matches `name`."""
        return self.find_all([name])[0]

    def find_all(self, names: Sequence[str], note: str = "") -> list[int]:
        """Return a different column for each name. `note` ends the error if a name is absent."""
        candidates = [self.find_matches(name) for name in names]
        if absent := [name for name, indices in zip(names, candidates, strict=True) if not indices]:
            close = get_close_matches(absent[0], self.names, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            if len(self.names) == 1:
                hint = " If it has another separator, pass that to --separator."
            raise ValueError(
                f"The file has no column {format_list(absent)}.{hint} "
                f"Its columns are {format_list(self.names, max_count=30)}.{note}"
            )
        assigned: dict[int, str] = {}
        for name, indices in zip(names, candidates, strict=True):
            if len(indices) > 1:
                numbers = format_list([j + 1 for j in indices])
                raise ValueError(
                    f"Columns {numbers} are all called {name!r}. Rename them; or, if fit does not "
                    "need them, --drop that name."
                )
            if indices[0] in assigned:
                raise ValueError(
                    f"Column {self.names[indices[0]]!r} cannot be both {assigned[indices[0]]!r} "
                    f"and {name!r}: each needs a separate column."
                )
            assigned[indices[0]] = name
        return list(assigned)
