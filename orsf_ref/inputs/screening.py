"""Detect predictors that are valid but suspect: identifiers and sentinel values."""

import re

import numpy as np

from orsf_ref.core.arrays import Floats

SENTINELS = (-9999, -999, -99, -9, 99, 999, 9999, 99999)
CATEGORY_SENTINELS = (*SENTINELS, -8, -7, 7, 8, 9, 77, 88, 97, 98, 777, 888, 997, 998)
"""The conventional missing-value codes beside a few consecutive levels, such as 0 and 1."""
SENTINEL_RATIO = 3
"""A code is this many times the magnitude of its column's other values, or has another sign."""
MIN_ROWS = 10
"""A pattern in fewer rows may be chance."""
MIN_IDENTIFIER_ROWS = 20

_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|identifier|mrn|uuid)|id[\W_].*|(pat|patient|subj|subject|usubj|pt|p|s)id"
    r"|(patient|subject|participant|record|case|row|study)[\W_]?(id|no\.?|nr|num|number)"
    r"|index|rownames|unnamed: 0(\.\d+)?|\.\.\.1|__index_level_\d+__)|.*[a-z]I[Dd]"
)
_SUBJECT_NAME = re.compile(
    r"id|mrn|pid|(.*[\W_])?(pat|patient|subj|subject|usubj|participant|person|pt|case)"
    r"[\W_]?(id|identifier|no\.?|nr|num|number|barcode)|(id[\W_]?)?(patient|subject|participant)",
    re.IGNORECASE,
)


def is_subject_name(name: str) -> bool:
    """Return whether `name` is a conventional name of a column that identifies subjects.

    >>> [is_subject_name(name) for name in ("Patient ID", "subject", "site_id", "inpatient")]
    [True, True, False, False]
    """
    return bool(_SUBJECT_NAME.fullmatch(name))


def is_identifier_name(name: str) -> bool:
    """Return whether `name` is a conventional name of a column that identifies rows.

    >>> [is_identifier_name(name) for name in ("Patient ID", "subjectId", "lipid", "COVID")]
    [True, True, False, False]
    """
    return bool(_IDENTIFIER_NAME.fullmatch(name))


def are_distinct_integers(values: Floats) -> bool:
    """Return whether there are enough values to suggest an identifier, all distinct integers."""
    are_integers = len(values) >= MIN_IDENTIFIER_ROWS and (values == np.floor(values)).all()
    return bool(are_integers and len(np.unique(values)) == len(values))


def find_sentinel(values: Floats) -> int | None:
    """Return a conventional missing-value code that is far from all other values, or None.

    >>> find_sentinel(np.array([*range(40, 90), 999])), find_sentinel(np.arange(100))
    (999, None)
    """
    is_sentinel = np.isin(values, SENTINELS)
    if not is_sentinel.any() or len(others := values[~is_sentinel & ~np.isnan(values)]) < MIN_ROWS:
        return None
    return find_sentinel_outside(values, others.min(), others.max())


def find_sentinel_outside(values: Floats, lower: float, upper: float) -> int | None:
    """Return a conventional missing-value code that is far from the range given, or None."""
    codes = np.unique(values[np.isin(values, SENTINELS)])
    is_far = (np.abs(codes) > SENTINEL_RATIO * max(-lower, upper)) | ((codes < 0) & (lower >= 0))
    return int(codes[is_far][0]) if is_far.any() else None
