"""Parse numbers that have a decimal point or a decimal comma, and may have grouped thousands."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orsf_ref.core.arrays import Floats

_SIGN = "[-+\u2212]?"
_SPACE = "[ '\u00a0\u2009\u2019\u202f]"


def _build_pattern(decimal: str, thousands: str) -> str:
    integer = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)"
    return rf"{_SIGN}({integer}({decimal}\d*)?|{decimal}\d+)([eE][-+]?\d+)?"


NUMBER_PATTERNS = {
    None: _build_pattern("[.,]", _SPACE),
    "point": _build_pattern(r"\.", f"(,|{_SPACE})"),
    "comma": _build_pattern(",", rf"(\.|{_SPACE})"),
}
"""The regular expression of a number, for each decimal mark. None allows either mark."""
ANY_NUMBER = f"{NUMBER_PATTERNS['point']}|{NUMBER_PATTERNS['comma']}"
AMBIGUOUS_NUMBER = rf"{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}"


def convert_numbers(text: pa.Array, decimal: str | None) -> Floats:
    """Return the number in each cell, or NaN if it holds none with that decimal mark.

    >>> convert_numbers(pa.array(["1.234,5", "12.5"]), "comma").tolist()
    [1234.5, nan]
    """
    is_number = pc.match_substring_regex(text, f"^(?:{NUMBER_PATTERNS[decimal]})$")
    text = pc.if_else(is_number, text, None)
    if decimal is not None:
        text = pc.replace_substring(text, "," if decimal == "point" else ".", "")
    text = pc.replace_substring(text, ",", ".")
    try:
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:  # Spaces and U+2212 are too rare to search for in every column.
        text = pc.replace_substring(pc.replace_substring_regex(text, _SPACE, ""), "\u2212", "-")
        numbers = text.cast(pa.float64())
    return np.array(numbers.to_numpy(zero_copy_only=False), dtype=np.float64)
