"""Tables of estimates and of their paired differences, with confidence intervals."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import chndtr, chndtrinc, ndtr, ndtri

from orsf_ref.core.options import require_number
from orsf_ref.metrics.cohort import SortedCohort
from orsf_ref.metrics.influence import Estimate, sum_by_subject
from orsf_ref.utils.errors import InputError

INTERVAL_COLUMNS = ["estimate", "standard_error", "lower", "upper"]
NORM_DIMENSION = 3
"""The number of coefficients of the calibration curve, of which the ICI is a norm."""


@dataclass(frozen=True)
class IntervalRule:
    """How a metric's confidence interval is formed."""

    limits: tuple[float, float] = (0, 1)
    kind: Literal["wald", "log", "norm"] = "wald"
    ddof: int = 0
    """With n subjects, the variance is multiplied by n / (n - ddof)."""


UNBOUNDED = IntervalRule((-np.inf, np.inf))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Scores of several models on the same outcomes, with confidence intervals."""

    scores: pd.DataFrame
    """The columns `model`, `metric`, `time`, `estimate`, `standard_error`, `lower` and `upper`."""
    contrasts: pd.DataFrame
    """The score of each `model` minus that of each earlier `reference`, with a `p_value`."""


class EvaluationBuilder:
    """Collects the rows of an `Evaluation`, so that no influence values are kept."""

    def __init__(self, level: float) -> None:
        self.level, self.z = level, compute_critical_value(level)
        self.scores: list[dict[str, Any]] = []
        self.contrasts: list[dict[str, Any]] = []

    def add_estimates(
        self,
        estimates: Mapping[Hashable, Estimate],
        cohort: SortedCohort,
        rule: IntervalRule,
        **keys: Any,
    ) -> None:
        """Add each model's estimate of one quantity, which the columns `keys` identify."""
        influence = {name: sum_by_subject(e.influence, cohort) for name, e in estimates.items()}
        for name, estimate in estimates.items():
            interval = self._compute_interval(estimate.value, influence[name], rule)
            self.scores.append({"model": name, **keys, **interval})
        for reference, name in combinations(estimates, 2):
            difference = estimates[name].value - estimates[reference].value
            wald = IntervalRule(UNBOUNDED.limits, ddof=rule.ddof)
            row = self._compute_interval(difference, influence[name] - influence[reference], wald)
            error = row["standard_error"]
            p_value = 2 * ndtr(-abs(difference) / error) if error else float(difference == 0)
            self.contrasts.append(
                {"model": name, "reference": reference, **keys, **row, "p_value": p_value}
            )

    def build(self) -> Evaluation:
        """Return the tables, with the rows in the order in which they were added."""
        scores = pd.DataFrame(self.scores)
        columns = ["model", "reference", *scores.columns[1:], "p_value"]
        return Evaluation(scores, pd.DataFrame(self.contrasts, columns=columns))

    def _compute_interval(self, value: float, influence: Any, rule: IntervalRule) -> dict[str, Any]:
        count = max(len(influence), 2)
        error = np.linalg.norm(influence) * np.sqrt(count / (count - rule.ddof))
        margin = self.z * error * np.array([-1, 1])
        bounds = value * np.exp(margin / value) if rule.kind == "log" else value + margin
        if rule.kind == "norm" and error > 0:
            # Noise inflates a norm: (value / error)^2 is about non-central chi-squared.
            square, probability = (value / error) ** 2, (1 + self.level) / 2
            if chndtr(square, NORM_DIMENSION, 0) <= probability:
                bounds[0] = 0
            elif square < 1e4:  # Beyond that, the Wald limit is the same.
                bounds[0] = error * np.sqrt(chndtrinc(square, NORM_DIMENSION, probability))
        row = value, error, *np.clip(bounds, *rule.limits)
        return dict(zip(INTERVAL_COLUMNS, row, strict=True))


def compute_critical_value(level: float) -> float:
    """Return the normal quantile of a two-sided interval with the confidence `level`."""
    if require_number("level", level, 0, 1) in (0, 1):
        raise InputError(f"must be above 0 and below 1; got {level}.", parameter="level")
    return float(ndtri((1 + level) / 2))
