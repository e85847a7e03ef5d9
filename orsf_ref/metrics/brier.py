"""The Brier score, its integral over time, and the index of prediction accuracy."""

from collections.abc import Hashable
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats
from orsf_ref.metrics.checks import check_horizons, check_survival, reject_horizons
from orsf_ref.metrics.cohort import (
    SortedCohort,
    UndefinedMetricError,
    prepare_cohort,
    sum_remaining_rows,
)

CHUNK_SIZE = 2**15
"""The approximate number of predictions that are scored at once, so that they stay in cache."""


def brier_score(
    y: ArrayLike,
    survival: ArrayLike,
    times: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
) -> pd.Series:
    """Return the mean squared error of predicted survival at each horizon; lower is better.

    At horizon t a case has had its event by t and a control is followed beyond t. With G the
    Kaplan-Meier curve of censoring in `y`::

        BS(t) = (sum_cases w S(t)^2 / G(T-) + sum_controls w (1 - S(t))^2 / G(t)) / sum w

    A row with a competing event by t adds w (1 - S(t))^2 / G(T-).

    Parameters
    ----------
    y
        The outcomes, as `survival_target` returns them.
    survival
        Predicted probabilities S of surviving each horizon, (rows, times).
    times
        The horizons, in any order. They are the index of the result.
    sample_weight
        Case weights w, (rows,).
    cause
        With competing risks, the label of the scored cause, for which `survival` is one minus the
        cumulative incidence; or `ANY_EVENT`.
    given_survival_to
        A landmark s, which entry times require. Only the rows with entry <= s < time are scored,
        and their predictions must be conditional on survival to s.
    groups
        The subject of each row. A subject's later intervals give its outcome; a gap censors.

    Examples
    --------
    >>> from orsf_ref.inputs import survival_target
    >>> y = survival_target([1, 3], [1, 0])
    >>> brier_score(y, [[0.5], [1.0]], [2]).to_dict()
    {2.0: 0.125}
    """
    cohort = prepare_cohort(y, sample_weight, cause, given_survival_to, groups, survival=survival)
    horizons = check_horizons(times, cohort.landmark)
    predicted = check_survival(survival, cohort, horizons)
    scores = _BrierScorer(cohort, horizons).score_rows(predicted)
    return pd.Series(scores, index=pd.Index(horizons, name="time"), name="brier_score")


def integrated_brier_score(
    y: ArrayLike,
    survival: ArrayLike,
    times: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
) -> float:
    """Return the Brier score's mean from time 0 to the last horizon, as in riskRegression.

    The score is a step function that is 0 before the first horizon. With sorted horizons::

        IBS = sum_{k < K} BS(t_k) (t_{k+1} - t_k) / t_K

    The arguments are those of `brier_score`. With a landmark s, the divisor is t_K - s.

    Examples
    --------
    >>> from orsf_ref.inputs import survival_target
    >>> y = survival_target([1, 5], [1, 0])
    >>> integrated_brier_score(y, [[0.5, 0.5], [1.0, 1.0]], [2, 4])
    0.0625
    """
    horizons = check_horizons(times)
    if np.ptp(horizons) == 0:
        raise UndefinedMetricError(
            "The integrated Brier score needs two or more distinct times; "
            f"got only {horizons[0]:g}. Use brier_score for one."
        )
    scores = brier_score(
        y,
        survival,
        horizons,
        sample_weight=sample_weight,
        cause=cause,
        given_survival_to=given_survival_to,
        groups=groups,
    ).to_numpy()
    return float(
        scores @ compute_step_widths(horizons) / (horizons.max() - (given_survival_to or 0))
    )


def index_of_prediction_accuracy(
    y: ArrayLike,
    survival: ArrayLike,
    times: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
    y_train: ArrayLike | None = None,
    train_weight: ArrayLike | None = None,
    train_groups: ArrayLike | None = None,
) -> float:
    """Return IPA = 1 - IBS(model) / IBS(null): 1 is perfect, and 0 no better than the null model.

    With a single horizon it is 1 - BS(model) / BS(null) there. The null model gives every row the
    Kaplan-Meier or Aalen-Johansen curve of `y`, or, if `y_train` is given, that of `y_train` with
    `train_weight` and `train_groups`. The other arguments are those of `brier_score`.

    Examples
    --------
    >>> from orsf_ref.inputs import survival_target
    >>> y = survival_target([1, 3], [1, 0])
    >>> index_of_prediction_accuracy(y, [[0.5], [1.0]], [2])
    0.5
    """
    if y_train is None and (train_weight is not None or train_groups is not None):
        raise ValueError("train_weight and train_groups require y_train, which was not given.")
    name = "The index of prediction accuracy"
    cohort = prepare_cohort(y, sample_weight, cause, given_survival_to, groups, survival=survival)
    horizons = check_horizons(times, cohort.landmark)
    predicted = check_survival(survival, cohort, horizons)
    brier = _BrierScorer(cohort, horizons)

    null_cohort = cohort
    if y_train is not None:
        null_cohort = prepare_cohort(y_train, train_weight, cause, given_survival_to, train_groups)
    reason = f"the null model's follow-up ends in censoring at {null_cohort.max_time:g}"
    reject_horizons(null_cohort.is_unobserved(horizons), horizons, name, reason)
    null_survival = null_cohort.estimate_survival(horizons)
    model, null = brier.score_rows(predicted), brier.score_curve(null_survival)

    width = compute_step_widths(horizons) if np.ptp(horizons) > 0 else np.ones(len(horizons))
    if null @ width == 0:
        reason = "the null model makes no error, because no row or every row has had its event"
        reject_horizons(width > 0, horizons, name, reason)
    return float(1 - (model @ width) / (null @ width))


class _BrierScorer:
    """The Brier score for one cohort and one list of horizons."""

    def __init__(self, cohort: SortedCohort, horizons: Floats) -> None:
        self.uncensored, event_weight = cohort.estimate_censoring(horizons), cohort.event_weight
        reason = f"follow-up ends in censoring at {cohort.max_time:g}, so choose earlier times"
        reject_horizons(self.uncensored == 0, horizons, "The Brier score", reason)
        self.rows, self.ended_counts = cohort.rows, cohort.count_ended_rows(horizons)
        total_weight = cohort.weight.sum()
        self.weight, self.event_weight = cohort.weight / total_weight, event_weight / total_weight
        self.is_competing = cohort.is_competing

    def score_rows(self, survival: Floats) -> Floats:
        """Score predictions of shape (rows, horizons), in the caller's row order.

        No horizon falls inside a chunk, so at each horizon all or none of its rows are controls.
        """
        row_count, scores = len(self.rows), np.zeros(len(self.ended_counts))
        starts = np.arange(0, row_count, max(CHUNK_SIZE // len(scores), 1))
        for start, stop in pairwise(np.union1d(starts, [*self.ended_counts, row_count]).tolist()):
            is_control = self.ended_counts <= start
            error = survival.take(self.rows[start:stop], axis=0)
            is_competing = self.is_competing[start:stop, np.newaxis]
            error -= is_control | is_competing if is_competing.any() else is_control
            error *= error
            control_error = self.weight[start:stop] @ error / self.uncensored
            scores += np.where(is_control, control_error, self.event_weight[start:stop] @ error)
        return scores

    def score_curve(self, survival: Floats) -> Floats:
        """Score one curve, of shape (horizons,), that is predicted for every row."""
        cases, competing = (
            np.cumulative_sum(self.event_weight * rows, include_initial=True)[self.ended_counts]
            for rows in (~self.is_competing, self.is_competing)
        )
        controls = sum_remaining_rows(self.weight)[self.ended_counts] / self.uncensored
        return cases * survival**2 + (controls + competing) * (1 - survival) ** 2


def compute_step_widths(horizons: Floats) -> Floats:
    """Return the time from each horizon to the next; 0 for the last.

    >>> compute_step_widths(np.array([5.0, 1.0, 2.0]))
    array([0., 1., 3.])
    """
    order = np.argsort(horizons)
    width = np.zeros(len(horizons))
    width[order[:-1]] = np.diff(horizons[order])
    return width
