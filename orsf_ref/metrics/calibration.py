"""Predicted against observed risk, in groups of rows with similar predictions."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.options import require_integer
from orsf_ref.metrics.checks import check_horizons, check_survival, reject_horizons
from orsf_ref.metrics.cohort import SortedCohort, prepare_cohort
from orsf_ref.metrics.influence import HorizonCohort, sum_by_subject
from orsf_ref.utils.blas import SERIAL_BLAS

BOUNDARY_TOLERANCE = 1e-9
"""A row within this distance of a group boundary is in the upper group, despite rounding."""


@SERIAL_BLAS
def calibration_table(
    y: ArrayLike,
    survival: ArrayLike,
    times: ArrayLike,
    *,
    n_groups: int = 10,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
) -> pd.DataFrame:
    """Compare the predicted risk 1 - S(t) with the observed risk, in quantile groups.

    At each horizon the rows are divided into `n_groups` groups of about equal weight, by predicted
    risk. Equal predictions are in one group, so there may be fewer groups. The other arguments are
    those of `brier_score`.

    Returns
    -------
    DataFrame
        Indexed by `time` and `group` (1 has the lowest risk). `rows` and `events` (up to the
        horizon) are unweighted; `predicted` is the weighted mean risk; `observed` is the
        Kaplan-Meier or Aalen-Johansen risk, with its `standard_error`. The last two are NaN for a
        group whose follow-up ends in censoring before the horizon.

    Examples
    --------
    >>> from orsf_ref.inputs import survival_target
    >>> y = survival_target([1, 2, 3, 4], [1, 1, 1, 0])
    >>> table = calibration_table(y, [0.1, 0.2, 0.6, 0.7], 3, n_groups=2)
    >>> table.loc[3].round(2).to_dict("list")["observed"]
    [0.5, 1.0]
    """
    require_integer("n_groups", n_groups, 1)
    cohort = prepare_cohort(y, sample_weight, cause, given_survival_to, groups, survival=survival)
    horizons = check_horizons(times, cohort.landmark)
    curves = check_survival(survival, cohort, horizons).T
    risks = (1 - np.ascontiguousarray(curve)[cohort.rows] for curve in curves)
    reason = f"follow-up ends in censoring at {cohort.max_time:g}"
    reject_horizons(cohort.is_unobserved(horizons), horizons, "Calibration", reason)

    records = [
        {"time": horizon, "group": k, **_summarize_group(cohort[rows], risk[rows], horizon)}
        for horizon, risk in zip(horizons, risks, strict=True)
        for k, rows in enumerate(_split_into_quantile_groups(risk, cohort.weight, n_groups), 1)
    ]
    return pd.DataFrame(records).set_index(["time", "group"])


def _split_into_quantile_groups(risk: Floats, weight: Floats, n_groups: int) -> list[Ints]:
    """Return each group's rows. The midpoint of a risk value's weight selects its group."""
    rank = np.unique_inverse(risk).inverse_indices
    fraction = np.bincount(rank, weights=weight) / weight.sum()
    midpoint = np.cumsum(fraction) - fraction / 2
    group = np.minimum(np.floor(n_groups * midpoint + BOUNDARY_TOLERANCE), n_groups - 1)
    group = group.astype(np.min_scalar_type(n_groups))[rank]  # Small types use radix sort.
    order = np.argsort(group, kind="stable")
    return list(np.split(order, np.flatnonzero(np.diff(group[order])) + 1))


def _summarize_group(group: SortedCohort, risk: Floats, horizon: float) -> dict[str, float]:
    """Return one row of the calibration table."""
    at_horizon = HorizonCohort(group, horizon)
    observed, influence = at_horizon.incidence
    error = 0.0 if observed in (0, 1) else np.linalg.norm(sum_by_subject(influence, group))
    return {
        "rows": len(risk),
        "events": int(np.count_nonzero(at_horizon.is_case)),
        "predicted": float(risk @ group.weight / group.weight.sum()),
        "observed": observed,
        "standard_error": float(error),
    }
