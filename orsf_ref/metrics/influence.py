"""Estimates with their influence values, and the weights that account for censoring.

The *influence* of row i on an estimate is w_i times the derivative with respect to w_i. The sum
of the squared influences, added up within each subject first, estimates the variance.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, divide_or_zero
from orsf_ref.metrics.cohort import SortedCohort, sum_remaining_rows


class Estimate(NamedTuple):
    """A value, and the influence of each row of a cohort on it."""

    value: float
    influence: Floats


def create_undefined_estimate(cohort: SortedCohort) -> Estimate:
    """Return an estimate whose value and standard error are NaN."""
    return Estimate(np.nan, np.full(len(cohort.rows), np.nan))


def estimate_mean(values: Floats | Bools, weight: Floats) -> Estimate:
    """Return the weighted mean of fully observed values."""
    fraction = weight / weight.sum()
    mean = float(fraction @ values)
    return Estimate(mean, fraction * (values - mean))


def sum_by_subject(influence: Floats, cohort: SortedCohort) -> Floats:
    """Return the influence of each subject of `cohort`; NaN if there is only one subject."""
    if (subject := cohort.outcome.subject) is not None:
        influence = np.bincount(subject, weights=influence)[np.bincount(subject) > 0].astype(float)
    return influence if len(influence) > 1 else np.full(1, np.nan)


@dataclass(frozen=True, eq=False)
class HorizonCohort:
    """A cohort at one horizon t, where each row is a case, a control or censored."""

    cohort: SortedCohort
    time: float

    @cached_property
    def has_ended(self) -> Bools:
        """Marks the rows with T <= t."""
        return self.cohort.outcome.time <= self.time

    @cached_property
    def is_case(self) -> Bools:
        """Marks the events of the scored cause up to t."""
        return self.cohort.is_case & self.has_ended

    @cached_property
    def is_censored(self) -> Bools:
        """Marks the rows that are censored up to t."""
        return ~self.cohort.outcome.event & self.has_ended

    @cached_property
    def weight(self) -> Floats:
        """W / G(T-) for an event up to t, w / G(t) for a later row, else 0; divided by sum w."""
        weight = self.cohort.weight
        uncensored = self.cohort.estimate_censoring(np.array([self.time]))
        later_weight = weight * divide_or_zero(1, uncensored)
        return np.where(self.has_ended, self.cohort.event_weight, later_weight) / float(
            weight.sum()
        )

    @cached_property
    def incidence(self) -> Estimate:
        """The Aalen-Johansen estimate F(t), which equals the sum of the cases' `weight`."""
        horizon, weight = np.array([self.time]), self.cohort.weight
        if self.cohort.is_unobserved(horizon)[0]:
            return create_undefined_estimate(self.cohort)
        total_weight = self.cohort.weight_at_risk[0]
        terms = self.cohort.event_weight * self.is_case / total_weight
        influence = self.add_censoring_influence(terms) - terms.sum() / total_weight * weight
        return Estimate(1 - float(self.cohort.estimate_survival(horizon)[0]), influence)

    def add_censoring_influence(self, terms: Floats) -> Floats:
        """Return the influence on the sum of `terms`, each of which is proportional to w / G.

        With R_j the weight of row j and all later rows, a censored row j adds
        log R_{j+1} - log R_j to log G of the later rows. This is the exact derivative.
        """
        weight, at_risk = self.cohort.weight, self.cohort.weight_at_risk
        later_terms = sum_remaining_rows(terms)[1:] * self.is_censored
        after = divide_or_zero(later_terms, at_risk[1:])
        return terms + weight * (after - (after - later_terms / at_risk[:-1]).cumsum())

    def add_censoring_martingale(self, terms: Floats) -> Floats:
        """Return `add_censoring_influence` in the large-sample form that riskRegression uses.

        Let A(s) be the sum of the terms with T > s, and Y(s) the weight with T >= s. Row i gains
        w_i times the integral of A(s) / Y(s), up to t, over its censoring martingale.
        """
        weight, (tie_start, tie_stop) = self.cohort.weight, self.cohort.tie_bounds
        at_risk = self.cohort.weight_at_risk[tie_start]
        jump = sum_remaining_rows(terms)[tie_stop] * self.is_censored / at_risk
        return terms + weight * (jump - np.cumsum(jump * weight / at_risk)[tie_stop - 1])
