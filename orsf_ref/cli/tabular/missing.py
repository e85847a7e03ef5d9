"""The tokens that files use for a missing value, and the options that add to them."""

from collections.abc import Collection, Iterable
from string import ascii_lowercase

_REASONS = (
    *("not available", "not applicable", "not evaluated", "not reported", "not recorded"),
    *("not done", "not assessed", "not known", "not specified", "unk"),
)
_BRACKETED = {
    f"{left}{reason}{right}"
    for reason in (*_REASONS, "unknown", "missing", "discrepancy", "pending", "na", "n/a", "null")
    for left, right in ("[]", "()", "<>")
}
_STATA_AND_SAS = {f".{letter}" for letter in ascii_lowercase + "_"}

MISSING_BY_DEFAULT = frozenset(
    {"", ".", "?", "nan", "null", "n/a", "n.a.", "#n/a", "#na", "#null!", "<na>", "<null>", "\\n"}
    | {"na", "'--"}
    | _BRACKETED
    | _STATA_AND_SAS
)
CATEGORY_BY_DEFAULT = frozenset(
    ("none", "nil", "unknown", "missing", "-", "--", "\u2013", "\u2014")
)
AMBIGUOUS_TOKENS = CATEGORY_BY_DEFAULT | {"na"}
"""In a categorical column, these can have either meaning: NA is also North America."""
MISSING_TOKENS = MISSING_BY_DEFAULT | CATEGORY_BY_DEFAULT | set(_REASONS)
"""In a numeric column, all of these are missing values. Case is ignored."""


def check_column_names(options: Iterable[str], columns: Collection[str]) -> None:
    """Reject a COLUMN=VALUE whose COLUMN is not in `columns`."""
    for text in options:
        if "=" in text and (name := text.rpartition("=")[0]) not in columns:
            raise ValueError(f"{text!r} names no column: none is called exactly {name!r}.")
