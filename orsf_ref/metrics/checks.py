"""Validate the horizons and the predictions that the metrics take."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.inputs.containers import convert_frame
from orsf_ref.inputs.times import check_times
from orsf_ref.metrics.cohort import SortedCohort, UndefinedMetricError
from orsf_ref.utils.errors import InputError

TREND_TOLERANCE = 1e-6
"""A smaller change in a probability may be a rounding error of single precision."""


def check_horizons(times: ArrayLike, landmark: float | None = None) -> Floats:
    """Return one or more horizons as a vector, in the caller's order."""
    horizons = check_times(times, limit=np.inf)
    if np.isinf(horizons).any():
        raise InputError("must be finite for a metric; got inf.", parameter="times")
    if horizons.size == 0:
        raise ValueError("times must be a number or a non-empty list; got an empty one.")
    if landmark is not None and horizons.min() < landmark:
        raise InputError(
            f"must not precede given_survival_to={landmark:g}; got {horizons.min():g}. Horizons "
            "are on the time scale of y, and do not count from the landmark.",
            parameter="times",
        )
    return horizons


def check_risk(risk: ArrayLike, cohort: SortedCohort) -> Floats:
    """Return risk scores of shape (rows,) or (rows, m), in the caller's order."""
    values, row_count = _convert_predictions(risk, "risk", cohort), cohort.input_row_count
    if values.ndim not in (1, 2) or len(values) != row_count or values.size == 0:
        raise ValueError(
            f"risk must have one row for each of the {row_count} rows of y, "
            f"and one or two dimensions; got shape {values.shape}."
        )
    return values


def check_survival(survival: ArrayLike, cohort: SortedCohort, horizons: Floats) -> Floats:
    """Return survival probabilities of shape (rows, horizons), in the caller's order."""
    return check_probabilities(survival, "survival", cohort, horizons, "survival")


def check_probabilities(
    probabilities: ArrayLike,
    name: str,
    cohort: SortedCohort,
    horizons: Floats,
    kind: Literal["survival", "risk"],
) -> Floats:
    """Return the argument `name` as (rows, horizons), unless it seems to be of the other `kind`."""
    values = _convert_predictions(probabilities, name, cohort)
    expected = (cohort.input_row_count, len(horizons))
    if values.shape != expected and (*values.shape, 1) != expected:
        advice = " Select one cause, as predict_risk(X, times, cause=...) does."
        raise ValueError(
            f"{name} must have shape {expected}: a row for each row of y and a column "
            f"for each time; got shape {values.shape}.{advice if values.ndim == 3 else ''}"
        )
    if values.min() < 0 or values.max() > 1:
        raise ValueError(
            f"{name} must contain probabilities in [0, 1]; "
            f"got values from {values.min()} to {values.max()}."
        )
    curves = np.ascontiguousarray(values.reshape(expected))
    wrong_trend, actual_change, expected_change, content, other_kind = {
        "survival": (1, "rises", "falls", "risks", "risk"),
        "risk": (-1, "falls", "rises", "survival probabilities", "survival"),
    }[kind]
    if compute_trend(curves, horizons) == wrong_trend:
        raise ValueError(
            f"{name} {actual_change} from time {horizons.min():g} to {horizons.max():g}, and "
            f"{expected_change} in no row, so it seems to hold {content}. Pass "
            f"predict_{kind}(X, times) or 1 - {other_kind}, with the columns in the order of times."
        )
    _reject_permuted_columns(curves, horizons, name, -wrong_trend)
    return curves


def _reject_permuted_columns(curves: Floats, horizons: Floats, name: str, trend: int) -> None:
    """Raise an error if all rows have the `trend` only after the columns are reordered."""
    means = trend * np.einsum("ij->j", curves) / len(curves)  # Three times as fast as `np.mean`.
    by_time = horizons.argsort(stable=True)
    is_reversed = (np.diff(means[by_time]) < -TREND_TOLERANCE) & (np.diff(horizons[by_time]) > 0)
    if is_reversed.any() and (trend * np.diff(curves[:, means.argsort()]) > -TREND_TOLERANCE).all():
        first, second = horizons[by_time][is_reversed.argmax() :][:2]
        raise ValueError(
            f"{name} must have its columns in the order of times, but those for {first:g} and "
            f"{second:g} are in reverse order in every row."
        )


def compute_trend(curves: Floats, horizons: Floats) -> int:
    """Return 1 if rows only rise from the earliest horizon to the latest, -1 if they only fall.

    The result is 0 if all rows are constant, or if some rise and others fall.

    >>> compute_trend(np.array([[0.2, 0.1], [0.0, 0.0]]), np.array([5.0, 3.0]))
    1
    """
    change = curves[:, horizons.argmax()] - curves[:, horizons.argmin()]
    return int(change.max() > TREND_TOLERANCE) - int(change.min() < -TREND_TOLERANCE)


def reject_horizons(is_undefined: Bools, horizons: Floats, metric_name: str, reason: str) -> None:
    """Raise an error if a metric is undefined at any horizon, and name those horizons."""
    if is_undefined.any():
        times = ", ".join(f"{horizon:.15g}" for horizon in horizons[is_undefined])
        raise UndefinedMetricError(f"{metric_name} is undefined at time {times}: {reason}.")


def require_cases_and_controls(cohort: SortedCohort, horizons: Floats, metric_name: str) -> None:
    """Raise an error unless each horizon has an event of the scored cause, and a later row."""
    has_no_case = horizons < cohort.outcome.time[cohort.is_case].min(initial=np.inf)
    reject_horizons(has_no_case, horizons, metric_name, "no row has had its event by then")
    reason = f"no row is followed for longer (follow-up ends at {cohort.max_time:g})"
    reject_horizons(horizons >= cohort.max_time, horizons, metric_name, reason)


def _convert_predictions(values: ArrayLike, name: str, cohort: SortedCohort) -> Floats:
    """Return finite floats. With a landmark, the rows that are not scored become 0."""
    array = np.asarray(convert_frame(values, name))
    if array.dtype.kind in "cmM":
        raise ValueError(f"{name} must contain real numbers; got {array.dtype}.")
    try:
        numbers = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must contain real numbers: {error}") from error
    if cohort.landmark is not None and numbers.shape[:1] == (cohort.input_row_count,):
        scored, numbers = numbers[cohort.rows], np.zeros(numbers.shape)
        numbers[cohort.rows] = scored
    is_finite = np.isfinite(numbers)
    if not is_finite.all():
        index = np.argwhere(~np.atleast_1d(is_finite))[0].tolist()
        raise ValueError(f"{name} contains NaN or infinity, first at position {index}.")
    return numbers
