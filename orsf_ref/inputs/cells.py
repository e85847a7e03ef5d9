"""Normalize the cells of a column without a numeric dtype to labels, numbers or missing values."""

import datetime
import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple, NoReturn

import narwhals.stable.v2 as nw
import numpy as np

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.utils.errors import Hint, InputError

type Label = str | bool | int | float
"""A cell's value as a JSON scalar. The labels of a categorical column name its categories."""

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_MISSING_TEXTS = ("", "nan", "NaN")  # An array of strings stores NaN as text.
_DATE_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Cells(NamedTuple):
    """A dictionary-encoded column, so that Python code visits each distinct value only once."""

    values: list[Any]
    codes: Ints
    """Each row's index in `values`; -1 is a missing value."""
    declared_kind: Literal["ordered", "unordered"] | None = None
    """Set if the dtype is categorical. Then `values` is in the dtype's order."""


def factorize(name: str, cells: Sequence[Any]) -> Cells:
    """Dictionary-encode the column `name`.

    >>> factorize("sex", ["m", "f", "m"])
    Cells(values=['m', 'f'], codes=array([0, 1, 0]), declared_kind=None)
    """
    try:
        codes = {value: code for code, value in enumerate(dict.fromkeys(cells))}
    except TypeError as error:
        reject_object(name, str(error))
    return Cells(list(codes), np.fromiter(map(codes.__getitem__, cells), np.intp, len(cells)))


def convert_to_labels(name: str, cells: Cells) -> list[Label | None]:
    """Return the label of each distinct value, with None for every kind of missing value.

    >>> convert_to_labels("dose", factorize("dose", [1.0, 2.5, " high ", "", float("nan")]))
    [1, 2.5, 'high', None, None]
    """
    return [_convert_value(name, value, bool(cells.declared_kind)) for value in cells.values]


def _convert_value(name: str, value: Any, is_categorical: bool) -> Label | None:
    if isinstance(value, str | bytes):
        text = (value.decode() if isinstance(value, bytes) else value).strip()
        return None if text in _MISSING_TEXTS else text
    if isinstance(value, bool | np.bool_):
        return bool(value)
    pandas = nw.dependencies.get_pandas()
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    if isinstance(value, _DATE_TYPES) or (pandas and isinstance(value, pandas.Period)):
        return str(value) if is_categorical else reject_dates(name)
    if isinstance(value, Real | Decimal):
        if math.isinf(value):
            raise ValueError(f"Column {name!r} holds an infinite value. Correct it or make it NaN.")
        if math.isnan(value):
            return None
        integer = math.floor(value)
        return int(integer) if value == integer else float(value)
    if isinstance(value, complex):
        raise ValueError(f"Column {name!r} holds complex numbers. Complex data not supported.")
    return str(value) if is_categorical else reject_object(name, f"got {type(value).__name__}")


def parse_number(label: Label) -> float | None:
    """Return the numeric value of `label`, or None if it is non-numeric text.

    >>> parse_number("-1e3"), parse_number(True), parse_number("3+")
    (-1000.0, 1.0, None)
    """
    return None if isinstance(label, str) and not _NUMBER.fullmatch(label) else float(label)


def normalize_label(label: Label) -> str | float:
    """Return a key for comparing labels that ignores case, whitespace and number formatting.

    >>> normalize_label("Small Cell"), normalize_label("2.0"), normalize_label("TRUE")
    ('smallcell', 2.0, 1.0)
    """
    if (number := parse_number(label)) is not None:
        return number
    text = "".join(unicodedata.normalize("NFC", str(label)).split()).casefold()
    return {"false": 0.0, "true": 1.0}.get(text, text)


def has_only_numbers(cells: Cells) -> bool:
    """Return whether NumPy can convert all the values to floats in one call."""
    return set(map(type, cells.values)) <= {float, int, np.float64, type(None)}


def parse_numbers(name: str, cells: Cells, weight: Floats | None) -> Floats:
    """Return a numeric column, with NaN where missing. Reject text in rows of positive weight."""
    numbers = cells.values
    if not has_only_numbers(cells):
        labels = convert_to_labels(name, cells)
        numbers = [np.nan if label is None else parse_number(label) for label in labels]
        is_text = np.array([*(number is None for number in numbers), False])[cells.codes]
        if weight is not None:
            is_text &= weight > 0
        if is_text.any():
            row = is_text.argmax()
            raise ValueError(
                f"Column {name!r} is numeric but holds text in {is_text.sum():,} row(s), first "
                f"{labels[cells.codes[row]]!r:.80} at position {row}. Write a number there, with "
                "a decimal point, or leave the cell empty. If the column is categorical, give it "
                "a categorical dtype before fitting."
            )
    return np.array([*numbers, np.nan], dtype=np.float64)[cells.codes]


def reject_dates(name: str) -> NoReturn:
    """Raise the error for a predictor that holds dates."""
    raise InputError(f"Column {name!r} holds dates, times or durations.", hint=Hint.CONVERT_DATES)


def reject_object(name: str, detail: str) -> NoReturn:
    """Raise the error for a cell that is neither text nor a number."""
    raise TypeError(
        f"Column {name!r}: each cell of the X argument must be a string, a number, "
        f"a boolean or missing; {detail}."
    ) from None
