"""Convert a training file's column of text to a `pd.Categorical`."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from orsf_ref.cli.tabular.chunks import FileColumn
from orsf_ref.cli.tabular.missing import AMBIGUOUS_TOKENS, MISSING_BY_DEFAULT
from orsf_ref.inputs.cells import parse_number
from orsf_ref.inputs.file_codes import is_listed
from orsf_ref.inputs.matching import match_labels
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.utils.text import format_list

_REGION_CODES = frozenset(("EU", "EMEA", "APAC", "LATAM", "ROW", "AF", "OC", "SA", "ZA"))
"""Beside one of these, NA may be North America or Namibia."""


def replace_decimal_comma(text: str) -> str:
    """Write a numeric code with a decimal point, so that 0,5 and 0.5 are one category.

    >>> replace_decimal_comma("0,5"), replace_decimal_comma("a,b")
    ('0.5', 'a,b')
    """
    return re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text)


def read_categorical(
    column: FileColumn, missing: set[str], labels: set[str], numeric_missing: Collection[str]
) -> pd.Categorical:
    """Read categories. `missing` and `labels` are the values of --missing and --label.

    `numeric_missing` holds the tokens that mean a missing value in the file's numeric columns.
    """
    texts, codes = column.dictionary
    observed = {
        code: text
        for code, text in enumerate(texts)
        if not is_listed(text, missing)
        and (is_listed(text, labels) or not _is_missing(column, code, numeric_missing))
    }
    converted = {code: replace_decimal_comma(text) for code, text in observed.items()}
    if None not in map(parse_number, converted.values()):
        observed = converted
    return pd.Categorical([observed.get(code) for code in range(len(texts))]).take(codes)


def apply_order(
    column: FileColumn, values: pd.Categorical, order: Sequence[str]
) -> pd.Categorical[Any]:
    """Order the categories as in `order`, or by numeric value if that is empty."""
    labels = values.categories.tolist()
    if not order:
        if None in map(parse_number, labels):
            raise ValueError(
                f"Column {column.name!r} holds {format_list(labels)}. Give their order, as in "
                f"--ordered {column.name + '=low,middle,high'!r}."
            )
        order = sorted(labels, key=float)
    codes = np.array([*match_labels(order, labels), -1])[values.codes]
    is_unknown = (codes < 0) & (values.codes >= 0)
    column.reject_rows(is_unknown, f"it is not in the order {format_list(order)}.")
    return pd.Categorical.from_codes(codes, dtype=pd.CategoricalDtype(list(order), ordered=True))


def _is_missing(column: FileColumn, code: int, numeric_missing: Collection[str]) -> bool:
    """Give a token such as NA or None its default meaning, if the numeric columns agree with it."""
    texts, codes = column.dictionary
    text, token = texts[code], texts[code].lower()
    is_missing = token in MISSING_BY_DEFAULT
    if token not in AMBIGUOUS_TOKENS:
        return is_missing
    # R writes every missing value as NA, so a file with complete numbers has it in factors alone.
    is_from_r = text == "NA" and not numeric_missing and _REGION_CODES.isdisjoint(texts)
    if is_missing != (text in numeric_missing) and not is_from_r:
        column.reject_rows(
            codes == code,
            f"it may be a missing value or a category. Pass --missing={text} or --label={text}; "
            f"or decide for one column, as in --label {column.name + '=' + text!r}.",
        )
    meaning, option = ("missing", "--label") if is_missing else ("a category", "--missing")
    warn_about_input(
        f"In categorical columns, {text!r} is read as {meaning}. Otherwise pass {option}={text}."
    )
    return is_missing
