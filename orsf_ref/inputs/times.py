"""Validate the times at which curves are evaluated."""

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats
from orsf_ref.utils.errors import Hint, InputError


def check_times(times: ArrayLike, limit: float, parameter: str = "times") -> Floats:
    """Return `times` as a 1-d array. Raise `InputError` for a time outside 0 to `limit`.

    An infinite time is valid if `limit` is infinite.
    """
    array = np.atleast_1d(np.asarray(times))
    if array.ndim != 1 or array.dtype.kind not in "iuf":
        raise InputError(
            "must be a number or a list of numbers, in the unit of the training times; "
            f"got an array of shape {array.shape} and type {array.dtype}.",
            parameter=parameter,
        )
    checked = array.astype(np.float64)
    if (invalid := checked[np.isnan(checked) | (checked < 0)]).size:
        raise InputError(f"must not be NaN or negative; got {invalid[0]:g}.", parameter=parameter)
    if (late := checked[checked > limit]).size:
        raise InputError(
            f"The time {late[0]:.15g} is after the longest training follow-up, {limit:.15g}, where "
            "the curves end.",
            hint=Hint.EXTRAPOLATE,
        )
    return checked


def check_start_times(start: ArrayLike, n_rows: int, limit: float) -> Floats:
    """Return `given_survival_to`, which is one time or one for each row, as (rows,)."""
    times = check_times(start, limit, "given_survival_to")
    if np.isinf(times).any() or len(times) not in (1, n_rows):
        raise InputError(
            f"must be one finite time, or one for each of the {n_rows:,} rows; got {len(times):,} "
            f"up to {times.max(initial=0):g}.",
            parameter="given_survival_to",
        )
    return np.broadcast_to(times, n_rows)
