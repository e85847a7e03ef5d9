"""Infer whether a column of text is numeric, categorical or a date, for frames and files alike."""

import re
from collections.abc import Collection, Mapping
from typing import Literal

from orsf_ref.inputs.cells import Label, parse_number

ZERO_PADDED = re.compile(r"0\d+")
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
"""YYYYMMDD, which is also a valid number."""

MAX_CODES = 10
"""A column with at most this many distinct numbers may hold category codes."""
MIN_FORMATTED_NUMBERS = 3
"""Two values are one encoded column, whether they are numbers or categories."""

_CODE = re.compile(r"-?\d+")
_NUMBER_WITH_COMMA = re.compile(r"[+-]?\d[\d.]*,[\d.,]+")
_NUMBER_WITH_UNIT = re.compile(r"([$€£]?) ?-?\d[\d.,]* ?([^\d\s+-]\D*)?")
_FORMATTED_NUMBER = re.compile(
    r"(?P<bound>[<>≤≥]=?)? ?(=\"|['(~])?[-+\u2212\u2013]?([A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF)? ?-?"
    r"(\d+([.,' \u00a0\u2019\u202f]\d{3})*([.,]\d+)?|\.\d+)\s?[%‰$€£¥₹*]?"
    r"(?P<unit>(?!(st|nd|rd|th|plus|more)\b)([gLlmyhdkK]|(?<=\s)[A-Z]|[^\s\d+<>=.,:;)\"-][^\s\d\")]\S*))?[\")]?"
)
_BRACKETED_TEXT = re.compile(r"\[[A-Za-z][A-Za-z /]+\]|\.[a-z]")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|[0-3]\d[-.][0-3]\d[-.]\d\d|(19|20)\d\d-(0\d|1[0-2])|\d\d?:\d\d:\d\d"
    rf"|\d\d?\.?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} (\d\d?,? )?\d{{4}})"
    r"([T :]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)


def infer_type(
    row_counts: Mapping[Label, int], detect_units: bool = False
) -> Literal["numeric", "categorical", "date"]:
    """Infer a column's type from the number of rows of each label.

    A few repeated integer codes are categories, with or without words among them. A numeric
    column may hold non-numeric values, which parsing then rejects. With `detect_units`, so does
    a column of over 10 distinct numbers that all have one unit, such as "12 mg".

    >>> infer_type({"1": 5, "2": 5, "3+": 5}), infer_type({"1.5": 9, "2.5": 9, "<1": 1})
    ('categorical', 'numeric')
    >>> infer_type({"Jan 5, 2020": 1, "31.12.19": 1, "unknown": 1})
    'date'
    """
    texts = {str(label): n for label, n in row_counts.items() if parse_number(label) is None}
    n_rows, n_text_rows = sum(row_counts.values()), sum(texts.values())
    if 2 * sum(n for text, n in texts.items() if _DATE.fullmatch(text)) > n_rows:
        return "date"
    if detect_units and len(texts) > 10:
        units = {match and match.groups() for match in map(_NUMBER_WITH_UNIT.fullmatch, texts)}
        if len(units) == 1 and None not in units:
            return "numeric"
    if texts and _are_formatted_numbers(texts, len(row_counts) - len(texts)):
        return "numeric"
    if are_zero_padded_codes(row_counts) or _has_few_codes(row_counts, texts):
        return "categorical"
    is_text_rare = (n_text_rows == 1 and n_rows > 2) or 20 * n_text_rows <= n_rows
    has_many_numbers = len(row_counts) - len(texts) > max(10, len(texts))
    is_numeric = is_text_rare or has_many_numbers or all(map(_NUMBER_WITH_COMMA.fullmatch, texts))
    return "numeric" if is_numeric else "categorical"


def _are_formatted_numbers(texts: Collection[str], n_numbers: int) -> bool:
    """Return whether `texts`, beside `n_numbers` distinct plain numbers, belong to numbers too.

    Ranges such as "<20" and "20-50", coded labels such as "1 never", and three doses do not.
    """
    texts = [text for text in texts if not _BRACKETED_TEXT.fullmatch(text)]
    matches = [match for match in map(_FORMATTED_NUMBER.fullmatch, texts) if match]
    if len(matches) > MAX_CODES and 2 * len(matches) > len(texts):
        texts = [match[0] for match in matches]
    units = {match["unit"].removesuffix("s") for match in matches if match["unit"]}
    n_exact = n_numbers + sum(not match["bound"] for match in matches)
    has_enough = n_exact >= MIN_FORMATTED_NUMBERS + bool(units) or len(matches) > MAX_CODES
    return len(matches) == len(texts) and has_enough and len(units) <= max(len(matches) // 3, 1)


def _has_few_codes(row_counts: Mapping[Label, int], texts: Collection[str]) -> bool:
    """Return whether the labels include text, and those that are numbers are repeated integers."""
    codes = {label: n for label, n in row_counts.items() if str(label) not in texts}
    return (
        0 < len(codes) <= min(MAX_CODES, sum(codes.values()) / 2)
        and any(isinstance(label, str) for label in row_counts)
        and all(_CODE.fullmatch(str(label)) for label in codes)
        and not any(map(_NUMBER_WITH_COMMA.fullmatch, texts))
    )


def are_zero_padded_codes(labels: Collection[Label]) -> bool:
    """Return whether the numeric labels are zero-padded to one width, as in 007 and 120."""
    padded = next(filter(ZERO_PADDED.fullmatch, map(str, labels)), None)
    return padded is not None and all(
        len(str(label)) == len(padded) for label in labels if parse_number(label) is not None
    )
