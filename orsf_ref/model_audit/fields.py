"""Compare a stored field with its recomputed value."""

import math
from collections.abc import Iterator

import numpy as np

from orsf_ref.auditing import Violation

RELATIVE_TOLERANCE = 1e-9

type Findings = Iterator[Violation | str]
"""Violations, and descriptions of what cannot be checked."""


def report_field(field: str, reason: str) -> Violation:
    """Return the violation for an incorrect field, which is named as in the model file."""
    return Violation("model", reason, field=field)


def compare_field(field: str, actual: object, expected: object, tolerance: float = 0.0) -> Findings:
    """Report a field whose value is not `expected`. Floats may differ by the absolute `tolerance`.

    >>> print(*compare_field("limits", (0.0, 2.5), (1e-12, 2.0), tolerance=1e-9))
    The model's limits[1] is incorrect: it is 2.5, not 2.0.
    """
    actual, expected = (v.item() if isinstance(v, np.generic) else v for v in (actual, expected))
    if isinstance(actual, list | tuple) and isinstance(expected, list | tuple):
        if len(actual) == len(expected):
            for index, pair in enumerate(zip(actual, expected, strict=True)):
                yield from compare_field(f"{field}[{index}]", *pair, tolerance)
            return
    elif isinstance(actual, float) and isinstance(expected, float):
        are_missing = math.isnan(actual) and math.isnan(expected)
        if are_missing or math.isclose(
            actual, expected, rel_tol=RELATIVE_TOLERANCE, abs_tol=tolerance
        ):
            return
    if actual != expected:
        yield report_field(field, f"it is {actual!r:.200}, not {expected!r:.200}")
