"""Format lists and tables for messages and terminals."""

from collections.abc import Iterable, Sequence


def format_list(items: Sequence[object], max_count: int = 12) -> str:
    """Quote the first `max_count` items, and count the rest.

    >>> format_list(["a", "b", 3, 4], max_count=3)
    "'a', 'b', 3 and 1 more"
    """
    shown = ", ".join(f"{item!r:.80}" for item in items[:max_count])
    return shown if len(items) <= max_count else f"{shown} and {len(items) - max_count:,} more"


def format_table(rows: Iterable[Sequence[str]], alignment: str = "", indent: str = "  ") -> str:
    """Align rows of text in columns. `alignment` has "<" or ">" for each; the default is "<".

    >>> print(format_table([["age", "61.5"], ["stage", "3"]], "<>", indent=""))
    age    61.5
    stage     3
    """
    table = [list(map(escape_control_characters, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    formats = list(map("{}{}".format, alignment.ljust(len(widths), "<"), widths, strict=False))
    return "\n".join(
        (indent + "  ".join(map(format, row, formats, strict=False))).rstrip() for row in table
    )


def escape_control_characters(text: str) -> str:
    r"""Escape the characters that a terminal would interpret.

    >>> print(escape_control_characters("red\x1b[31m"))
    red\x1b[31m
    """
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
