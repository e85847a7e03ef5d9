"""Numbers, tables and lists as Markdown."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd


def format_number(value: Any, digits: int = 3, sign: str = "") -> str:
    """Format a number, or a dash for a missing value."""
    return "-" if pd.isna(value) else f"{value:{sign}z.{digits}f}"


def format_signed(value: Any, digits: int = 3) -> str:
    """Format a difference with its sign."""
    return format_number(value, digits, "+")


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], n_left: int = 1) -> str:
    """Return a table whose first `n_left` columns are left-aligned, and the others right-aligned.

    >>> print(format_table(["Task", "C"], [["pbc", 0.9]]))
    | Task | C |
    | --- | --: |
    | pbc | 0.9 |
    """
    alignment = ["---" if j < n_left else "--:" for j in range(len(header))]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, alignment, *rows])


def format_bullets(items: Iterable[str]) -> str:
    """Return a bulleted list, with the item "None." if it is empty."""
    return "\n".join(f"- {item}" for item in items) or "- None."
