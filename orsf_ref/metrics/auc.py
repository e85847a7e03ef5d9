"""The cumulative/dynamic area under the ROC curve."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.metrics.checks import (
    check_horizons,
    check_risk,
    compute_trend,
    require_cases_and_controls,
)
from orsf_ref.metrics.cohort import prepare_cohort


def time_dependent_auc(
    y: ArrayLike,
    risk: ArrayLike,
    times: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
) -> pd.Series:
    """Return, at each horizon, the probability that a case has a higher risk than a control.

    At horizon t a case i has had its event by t, and a control j is followed beyond t. With
    v_i = w_i / G(T_i-), where G is the Kaplan-Meier curve of censoring in `y`::

        AUC(t) = sum_i sum_j v_i w_j (1[r_i > r_j] + 1[r_i = r_j] / 2) / (sum_i v_i sum_j w_j)

    A row with a competing event by t is a control too, with the weight w_j G(t) / G(T_j-).

    Parameters
    ----------
    y
        The outcomes, as `survival_target` returns them.
    risk
        Scores r, higher for an earlier event: (rows, times), or (rows,) for every horizon.
    times
        The horizons, in any order. They are the index of the result.
    sample_weight
        Case weights w, (rows,).
    cause, given_survival_to, groups
        As in `brier_score`.

    Examples
    --------
    >>> from orsf_ref.inputs import survival_target
    >>> y = survival_target([1, 2, 3, 4], [1, 1, 1, 0])
    >>> time_dependent_auc(y, [9, 2, 1, 3], [2, 1]).to_dict()
    {2.0: 0.75, 1.0: 1.0}
    """
    cohort = prepare_cohort(y, sample_weight, cause, given_survival_to, groups, risk=risk)
    horizons, scores = check_horizons(times, cohort.landmark), check_risk(risk, cohort)
    if scores.ndim == 2 and scores.shape[1] != len(horizons):
        raise ValueError(
            f"risk must be a vector or have a column for each of the {len(horizons)} times; "
            f"got shape {scores.shape}."
        )
    require_cases_and_controls(cohort, horizons, "The AUC")

    uncensored, event_weight = cohort.estimate_censoring(horizons), cohort.event_weight
    case_weight, competing = event_weight * cohort.is_case, np.flatnonzero(cohort.is_competing)
    columns, areas = scores.reshape(len(scores), -1).T, []
    for k, n in enumerate(cohort.count_ended_rows(horizons)):
        if k < len(columns):  # A single risk vector is ranked only once.
            rank = np.unique_inverse(columns[k][cohort.rows]).inverse_indices
        ended = competing[competing < n]
        control_rank = np.append(rank[ended], rank[n:])
        control_weight = np.append(event_weight[ended] * uncensored[k], cohort.weight[n:])
        fraction_lower = _compute_fraction_lower(control_rank, control_weight, rank[:n])
        areas.append(float(np.average(fraction_lower, weights=case_weight[:n])))
    # Valid scores may fall with time, as a hazard can, so the ranking must be reversed as well.
    is_probability_table = scores.ndim == 2 and 0 <= scores.min() <= scores.max() <= 1
    if np.mean(areas) < 0.5 and is_probability_table and compute_trend(scores, horizons) < 0:
        raise ValueError(
            f"risk falls from time {horizons.min():g} to {horizons.max():g}, rises in no row, and "
            f"has a mean AUC of {np.mean(areas):.3f}, so it seems to hold survival probabilities. "
            "Pass predict_risk(X, times) or 1 - survival. If the scores are right, pass one "
            "time in each call."
        )
    return pd.Series(areas, index=pd.Index(horizons, name="time"), name="auc")


def compute_placements(rank: Ints, cases: Floats, controls: Floats) -> tuple[Floats, Floats]:
    """Return each row's AUC as a case, and as a control, given the weights of those two groups."""
    as_case = _compute_fraction_lower(rank, controls, rank)
    return as_case, 1 - _compute_fraction_lower(rank, cases, rank)


def _compute_fraction_lower(rank: Ints, weight: Floats, at: Ints) -> Floats:
    """Return, for each rank in `at`, the fraction of `weight` below it plus half that tied."""
    tied = np.bincount(rank, weights=weight, minlength=at.max() + 1)
    lower_or_tied = np.cumsum(tied)
    fraction: Floats = (lower_or_tied - tied / 2)[at] / lower_or_tied[-1]
    return fraction
