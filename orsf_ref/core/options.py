"""Validation of the options of a forest or a solver. Each error names the option."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np

from orsf_ref.utils.errors import InputError

MAX_INTEGER = 2**30 - 1


def require_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Raise `InputError` unless `value` is one of `choices`."""
    if not np.isscalar(value) or value not in choices:
        raise InputError(
            f"must be one of {', '.join(map(repr, choices))}; got {value!r}.", parameter=name
        )


def require_integer(name: str, value: object, low: int, high: int = MAX_INTEGER) -> int:
    """Return `value` if it is an integer from `low` to `high`, or raise `InputError`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(
            f"must be a whole number from {low} to {high:,}; got {value!r}.", parameter=name
        )
    return int(value)


def require_number(name: str, value: object, low: float, high: float = math.inf) -> float:
    """Return `value` if it is a finite number from `low` to `high`, or raise `InputError`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and low <= number <= high):
        bounds = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
        raise InputError(f"must be a number {bounds}; got {value!r}.", parameter=name)
    return number
