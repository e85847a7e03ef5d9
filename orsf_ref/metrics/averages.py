"""Confidence intervals for scores that are averaged over several horizons."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats
from orsf_ref.metrics.brier import compute_step_widths
from orsf_ref.metrics.cohort import prepare_cohort
from orsf_ref.metrics.estimates import METRICS, HorizonRisk, divide_estimates, estimate_brier
from orsf_ref.metrics.influence import Estimate, HorizonCohort
from orsf_ref.metrics.intervals import EvaluationBuilder
from orsf_ref.utils.blas import SERIAL_BLAS


@SERIAL_BLAS
def evaluate_averages(y: ArrayLike, risk: Floats, times: ArrayLike, **options: Any) -> pd.DataFrame:
    """Return the mean "auc", the mean "brier" and the integrated "ipa", with 95% intervals.

    `risk` is (rows, times), and `options` are those of `prepare_cohort`. The influence on a
    weighted sum of scores is the weighted sum of the influences.
    """
    cohort = prepare_cohort(y, **options)
    horizons = np.asarray(times, float)
    scored = [
        HorizonRisk(HorizonCohort(cohort, time), column)
        for time, column in zip(horizons, risk[cohort.rows].T, strict=True)
    ]
    uniform = np.full(len(horizons), 1 / len(horizons))
    widths = compute_step_widths(horizons) if len(horizons) > 1 else uniform
    null = (estimate_brier(s.horizon, s.horizon.incidence.value) for s in scored)
    ratio = divide_estimates(
        _sum_estimates((s.brier for s in scored), widths), _sum_estimates(null, widths)
    )
    estimates = {
        "auc": _sum_estimates((s.estimate_auc() for s in scored), uniform),
        "brier": _sum_estimates((s.brier for s in scored), uniform),
        "ipa": Estimate(1 - ratio.value, -ratio.influence),
    }
    builder = EvaluationBuilder(level=0.95)
    for name, estimate in estimates.items():
        builder.add_estimates({"model": estimate}, cohort, METRICS[name][1], metric=name)
    return builder.build().scores


def _sum_estimates(estimates: Iterable[Estimate], weights: Floats) -> Estimate:
    values, influences = zip(*estimates, strict=True)
    return Estimate(float(weights @ values), weights @ np.array(influences))
