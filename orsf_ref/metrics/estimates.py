"""The metrics of `evaluate_models`, each as an estimate with its influence values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.metrics.auc import compute_placements
from orsf_ref.metrics.influence import Estimate, HorizonCohort, estimate_mean
from orsf_ref.metrics.intervals import UNBOUNDED, IntervalRule
from orsf_ref.metrics.pairs import ComparablePairs
from orsf_ref.metrics.smoothing import Calibration


@dataclass(frozen=True, eq=False)
class HorizonRisk:
    """One model's risks at one horizon, in the order of the cohort's rows."""

    horizon: HorizonCohort
    risk: Floats

    @cached_property
    def rank(self) -> Ints:
        """The number of distinct risks below each row's."""
        return np.unique_inverse(self.risk).inverse_indices

    @cached_property
    def calibration(self) -> Calibration:
        """The regressions of the outcome on the risks."""
        return Calibration(self.horizon, self.risk)

    @cached_property
    def brier(self) -> Estimate:
        """The Brier score."""
        return estimate_brier(self.horizon, self.risk)

    def estimate_auc(self) -> Estimate:
        """Return the AUC. A row's term is its weight times its own AUC minus the overall one."""
        weight, is_case = self.horizon.weight, self.horizon.is_case
        cases, controls = (weight * rows / (weight @ rows) for rows in (is_case, ~is_case))
        as_case, as_control = compute_placements(self.rank, cases, controls)
        auc = float(cases @ as_case)
        terms = cases * (as_case - auc) + controls * (as_control - auc)
        return Estimate(auc, self.horizon.add_censoring_martingale(terms))

    def estimate_ipa(self) -> Estimate:
        """Return 1 - BS / BS(null). The null risk minimises BS, so its error has no influence."""
        ratio = divide_estimates(
            self.brier, estimate_brier(self.horizon, self.horizon.incidence.value)
        )
        return Estimate(1 - ratio.value, -ratio.influence)

    def estimate_harrell_c(self) -> Estimate:
        """Return Harrell's C over the whole follow-up."""
        return ComparablePairs.create_harrell(self.horizon.cohort).estimate_concordance(self.rank)

    def estimate_uno_c(self) -> Estimate:
        """Return Uno's C up to the horizon."""
        return ComparablePairs.create_uno(self.horizon).estimate_concordance(self.rank)

    def estimate_observed_expected(self) -> Estimate:
        """Return the observed risk divided by the mean predicted risk."""
        return divide_estimates(
            self.horizon.incidence, estimate_mean(self.risk, self.horizon.cohort.weight)
        )


# For each name: its estimator and its interval. ddof is 1 in riskRegression, and 0 in survival.
METRICS: dict[str, tuple[Callable[[HorizonRisk], Estimate], IntervalRule]] = {
    "auc": (HorizonRisk.estimate_auc, IntervalRule(ddof=1)),
    "brier": (lambda scored: scored.brier, IntervalRule(ddof=1)),
    "ipa": (HorizonRisk.estimate_ipa, IntervalRule((-np.inf, 1), ddof=1)),
    "harrell_c": (HorizonRisk.estimate_harrell_c, IntervalRule()),
    "uno_c": (HorizonRisk.estimate_uno_c, IntervalRule()),
    "observed_expected": (HorizonRisk.estimate_observed_expected, IntervalRule((0, np.inf), "log")),
    "calibration_slope": (lambda scored: scored.calibration.estimate_slope(), UNBOUNDED),
    "ici": (lambda scored: scored.calibration.estimate_index(), IntervalRule(kind="norm")),
}


def estimate_brier(horizon: HorizonCohort, risk: Floats | float) -> Estimate:
    """Return the Brier score of each row's `risk`, or of one risk for all rows."""
    terms, weight = (
        horizon.weight * (horizon.is_case - np.asarray(risk)) ** 2,
        horizon.cohort.weight,
    )
    score = float(terms.sum())
    return Estimate(score, horizon.add_censoring_martingale(terms) - score * weight / weight.sum())


def divide_estimates(numerator: Estimate, denominator: Estimate) -> Estimate:
    """Return the ratio, by the delta method; NaN if the denominator is 0."""
    divisor = denominator.value or np.nan
    ratio = numerator.value / divisor
    return Estimate(ratio, (numerator.influence - ratio * denominator.influence) / divisor)
