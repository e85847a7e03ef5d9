"""The values that `orsf fit` was given for a file: missing values, labels and event values."""

import re
from collections.abc import Collection, Iterable

from orsf_ref.inputs.cells import normalize_label

_SYNONYMS: dict[str | float, float] = {"yes": 1, "y": 1, "t": 1, "no": 0, "n": 0, "f": 0}


def select_values(column: str, options: Iterable[str]) -> set[str]:
    """Return the values that apply to `column`, of options in the form VALUE or COLUMN=VALUE.

    >>> sorted(select_values("chol", ["-99", "chol=999", "age=0"]))
    ['-99', '999']
    """
    values = (text.removeprefix(f"{column}=") for text in options)
    return {value for value in values if "=" not in value}


def is_listed(text: str, values: Collection[str]) -> bool:
    """Return whether `text` is in `values`, up to case, spaces and number format."""
    return bool(values) and normalize_label(text) in map(normalize_label, values)


def normalize_status(text: str) -> str | float:
    """Return a key that is equal for all spellings of an event column's value.

    >>> list(map(normalize_status, ["Yes", "TRUE", "1,0", "Dead"]))
    [1, 1.0, 1.0, 'dead']
    """
    key = normalize_cause(text)
    return _SYNONYMS.get(key, key)


def normalize_cause(label: object) -> str | float:
    """Return a key for the spellings of a cause. It has no synonyms: T may mean a transplant."""
    return normalize_label(re.sub(r",0+$", "", str(label)))
