"""Predictions from hazard increments, such as those of a forest with entry times (clause 7.7)."""

import numpy as np

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.pooling import Integrals
from orsf_ref.ensemble.prediction_spec import PredictionSpec
from orsf_ref.utils.errors import InputError


def select_integrals(spec: PredictionSpec, index: Ints) -> Integrals:
    """Return the integrals that `spec` needs, for results that include `index` event times."""
    n_moments = 2 if spec.kind in ("restricted_mean", "time_lost") else int(spec.cause > 0)
    return Integrals(spec.kind == "cumulative_hazard", n_moments, index)


def convert_integrals(values: Floats, start: Floats, spec: PredictionSpec) -> Floats:
    """Return `spec` from the `values` of `select_integrals`, given survival to each `start`.

    The result is (rows, causes, times) if `spec` has a cause, and otherwise (rows, 1, times).
    """
    if values.shape[1] == 1:
        return spec.convert_curve(values)
    if spec.kind == "risk":
        return np.minimum(values[:, 1:], 1.0)
    times, (incidence, time_sum) = np.array(spec.times), np.split(values[:, 1:], 2, axis=1)
    time_lost: Floats = np.maximum(times * np.minimum(incidence, 1.0) - time_sum, 0.0)
    if spec.cause:
        return time_lost
    area: Floats = times - start[:, None, None] - time_lost.sum(axis=1, keepdims=True)
    return np.maximum(area, 0.0)


def reject_uncovered_periods(periods: Floats, start: Floats, end: float) -> None:
    """Raise `InputError` if a curve from some `start` to `end` would span one of `periods`."""
    first_start = start.min()
    is_spanned = (first_start < periods[:, 1]) & (np.maximum(periods[:, 0], first_start) < end)
    if is_spanned.any():
        low, high = periods[is_spanned][-1]
        raise InputError(
            f"must be at least {high:.15g} for a curve up to time {end:g}; the curve starts at "
            f"{first_start:g}. Nobody in the training cohort was at risk from {low:g} to "
            f"{high:g}, so survival through that time is unknown.",
            parameter="given_survival_to",
        )
