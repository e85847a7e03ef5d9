"""The horizons at which Jaeger and Pajewski's benchmark scores predictions."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.core.options import require_integer
from orsf_ref.metrics.cohort import UndefinedMetricError, prepare_cohort


def evaluation_times(
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
    y_whole: ArrayLike | None = None,
    max_times: int = 30,
) -> Floats:
    """Return the distinct event times of `y` between the quartiles of the event times, inclusive.

    Of L > K = `max_times` such times, keep those at positions floor(j (L - 1) / (K - 1)), j < K.

    Parameters
    ----------
    y
        The outcomes to score.
    sample_weight
        Case weights of `y`. Rows of weight 0 are excluded; other weights have no effect.
    cause, given_survival_to, groups
        As in `brier_score`. The events are those of `cause`, among the rows scored at the landmark.
    y_whole
        The outcomes whose quartiles are taken, if not `y`. The benchmark takes the whole data set.
    max_times
        The maximum number of horizons, at least 2.

    Examples
    --------
    >>> from orsf_ref.inputs import survival_target
    >>> y = survival_target([1, 2, 3, 4, 5, 6], [1, 1, 1, 1, 1, 0])
    >>> evaluation_times(y)
    array([2., 3., 4.])
    """
    require_integer("max_times", max_times, 2)
    cohort = prepare_cohort(y, sample_weight, cause, given_survival_to, groups)
    event_times = whole_times = cohort.outcome.time[cohort.is_case]
    if y_whole is not None:
        whole = prepare_cohort(y_whole, None, cause, accepts_entry=True)
        whole_times = whole.outcome.time[whole.is_case]
        if given_survival_to is not None:
            whole_times = whole_times[whole_times > given_survival_to]
    if len(whole_times) == 0:
        raise UndefinedMetricError("Horizons are chosen among event times, but there is no event.")
    lower, upper = np.quantile(whole_times, [0.25, 0.75])
    times: Floats = np.unique(event_times[(event_times >= lower) & (event_times <= upper)])
    if len(times) == 0:
        raise UndefinedMetricError(
            f"No event time lies between the quartiles {lower:g} and {upper:g}: specify the times."
        )
    if len(times) <= max_times:
        return times
    return times[np.arange(max_times) * (len(times) - 1) // (max_times - 1)]


def select_default_times(
    model: Any,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
) -> Floats:
    """Return the `evaluation_times` that have a control, up to the `max_time_` of `model`.

    These are the horizons of a scorer without `times`.
    """
    times = evaluation_times(
        y,
        sample_weight=sample_weight,
        cause=cause,
        given_survival_to=given_survival_to,
        groups=groups,
    )
    training_end = getattr(model, "max_time_", np.inf)
    test_end = prepare_cohort(y, sample_weight, cause, given_survival_to, groups).max_time
    is_usable: Bools = (times <= training_end) & (times < test_end)
    if not is_usable.any():
        raise UndefinedMetricError(
            f"The first default horizon, {times[0]:g}, is too late: follow-up ends at "
            f"{training_end:g} in training and {test_end:g} here. Pass earlier times."
        )
    return times[is_usable]
