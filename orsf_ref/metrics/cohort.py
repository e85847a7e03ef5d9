"""The outcomes that a metric scores, sorted by time, and their product-limit estimates."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.options import require_number
from orsf_ref.inputs import check_weights, read_outcome
from orsf_ref.inputs.alignment import require_same_order
from orsf_ref.metrics.landmark import follow_from_landmark
from orsf_ref.utils.errors import InputError
from orsf_ref.utils.text import format_list


class _AnyEvent(Enum):
    ANY_EVENT = "any event"

    def __repr__(self) -> str:
        return self.name


ANY_EVENT = _AnyEvent.ANY_EVENT
"""The value of `cause` that scores the events of all causes as one."""


class UndefinedMetricError(ValueError):
    """The outcomes do not define a metric: for example, there is no event before the horizon."""


@dataclass(frozen=True, eq=False)
class SortedCohort:
    """The scored rows, sorted by time, with events before tied censorings."""

    outcome: Outcome
    is_case: Bools
    """Marks the events of the scored cause."""
    weight: Floats
    rows: Ints
    """The index of each row in the caller's data."""
    input_row_count: int
    """The number of rows in the caller's data, including those that are not scored."""
    landmark: float | None

    def __getitem__(self, index: Ints | Bools) -> Self:
        return replace(
            self,
            outcome=self.outcome[index],
            is_case=self.is_case[index],
            weight=self.weight[index],
            rows=self.rows[index],
        )

    @property
    def max_time(self) -> float:
        """The end of follow-up."""
        return float(self.outcome.time[-1])

    @property
    def is_competing(self) -> Bools:
        """Marks the events of the other causes."""
        return self.outcome.event & ~self.is_case

    def count_ended_rows(self, horizons: Floats) -> Ints:
        """Return the number of rows whose time is at most each horizon."""
        return np.searchsorted(self.outcome.time, horizons, side="right")

    def is_unobserved(self, horizons: Floats) -> Bools:
        """Mark the horizons at which survival is unknown, because the last row was censored."""
        return (horizons > self.max_time) & (not self.outcome.event[-1])

    def estimate_survival(self, horizons: Floats) -> Floats:
        """Return one minus the Aalen-Johansen incidence: with one cause, Kaplan-Meier's S(t)."""
        return self._survival_curve[self.count_ended_rows(horizons)]

    def estimate_censoring(self, horizons: Floats) -> Floats:
        """Return G(t) at each horizon."""
        return self.censoring_curve[self.count_ended_rows(horizons)]

    @cached_property
    def censoring_curve(self) -> Floats:
        """G, the Kaplan-Meier curve of censoring, after 0, 1, ... rows."""
        return self._compute_product_limit(~self.outcome.event)

    @cached_property
    def event_weight(self) -> Floats:
        """Each row's w / G(T-), or 0 if it is censored. Events precede tied censorings."""
        return self.weight * self.outcome.event / self.censoring_curve[:-1]

    @cached_property
    def weight_at_risk(self) -> Floats:
        """The total weight of each row and all later rows, followed by 0."""
        return sum_remaining_rows(self.weight)

    @cached_property
    def tie_bounds(self) -> tuple[Ints, Ints]:
        """For each row, the index of the first row with its time, and of the first later row."""
        return find_run_bounds(np.diff(self.outcome.time, prepend=-1) > 0)

    @cached_property
    def _survival_curve(self) -> Floats:
        """The probability of no event plus that of a competing event, after 0, 1, ... rows."""
        curve = self._compute_product_limit(self.outcome.event)
        if self.outcome.cause is None:
            return curve
        hazard = self.weight * self.is_competing / self.weight_at_risk[:-1]
        curve[1:] += np.cumsum(curve[:-1] * hazard)
        return np.where(np.cumulative_sum(self.is_case, include_initial=True) > 0, curve, 1.0)

    def _compute_product_limit(self, is_failure: Bools) -> Floats:
        """Return the estimate after 0, 1, ... rows. Tied rows' factors multiply to 1 - d / n."""
        factor, at_risk = np.ones(len(is_failure) + 1), self.weight_at_risk
        factor[1:] = np.maximum(at_risk[1:] / at_risk[:-1], ~is_failure)  # 1 for the other rows.
        return np.multiply.accumulate(factor, out=factor)


def prepare_cohort(
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
    *,
    accepts_entry: bool = False,
    **predictions: ArrayLike,
) -> SortedCohort:
    """Validate `y`, and sort its rows of positive weight that are at risk at the landmark.

    `predictions` must have the row order of `y`. Entry times need a landmark, unless the metric
    `accepts_entry`.
    """
    require_same_order(y=y, sample_weight=sample_weight, groups=groups, **predictions)
    outcome = read_outcome(y, groups)
    cause_number = find_cause_number(outcome, cause)
    weight = check_weights(sample_weight, len(outcome))
    weight = weight / weight.max()  # Products of weights then cannot overflow.
    if outcome.entry is not None and not outcome.entry.any():
        outcome = replace(outcome, entry=None)

    if given_survival_to is not None:
        given_survival_to = require_number("given_survival_to", given_survival_to, 0)
        outcome, is_at_risk = follow_from_landmark(outcome, given_survival_to)
        weight *= is_at_risk
        if not weight.any():
            raise UndefinedMetricError(
                f"No row of y is at risk at given_survival_to={given_survival_to:g}: the landmark "
                "needs rows with entry <= given_survival_to < time."
            )
    elif outcome.entry is not None and not accepts_entry:
        raise InputError(
            "is required, because y has entry times. Pass a landmark s, with predictions given "
            "survival to s: the rows with entry <= s < time are scored.",
            parameter="given_survival_to",
        )
    rows = outcome.sort_rows(weight, stable=False)
    scored = outcome[rows]
    is_case = scored.event if cause_number is None else scored.select_cause(cause_number).event
    return SortedCohort(scored, is_case, weight[rows], rows, len(outcome), given_survival_to)


def find_cause_number(outcome: Outcome, cause: Hashable) -> int | None:
    """Return the number of the cause with the label `cause`, or None for any event."""
    if cause is ANY_EVENT or (cause is None and outcome.cause is None):
        return None
    if outcome.cause is None:
        raise InputError(
            f"is {cause!r}, but y has no causes. Build y with competing_risks_target.",
            parameter="cause",
        )
    if np.ndim(np.array(cause)) > 0 or cause not in outcome.causes:
        raise InputError(
            f"must be one of the causes in y ({format_list(outcome.causes)}), or "
            f"metrics.ANY_EVENT for the first event of any cause; got {cause!r}.",
            parameter="cause",
        )
    return outcome.causes.index(cause) + 1


def sum_remaining_rows(values: Floats) -> Floats:
    """Return the sum over each row and all later rows, followed by 0.

    >>> sum_remaining_rows(np.array([1.0, 2.0, 4.0]))
    array([7., 6., 4., 0.])
    """
    sums = np.zeros(len(values) + 1)
    np.add.accumulate(values[::-1], out=sums[-2::-1])
    return sums


def find_run_bounds(is_new: Bools) -> tuple[Ints, Ints]:
    """Return, for each element, the start and the stop of its run. `is_new` marks the starts.

    >>> find_run_bounds(np.array([True, False, True]))
    (array([0, 0, 2]), array([2, 2, 3]))
    """
    bounds = np.append(np.flatnonzero(is_new), len(is_new))
    return bounds[:-1].repeat(np.diff(bounds)), bounds[1:].repeat(np.diff(bounds))
