"""Score and compare the predicted risks of several models, with confidence intervals."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats
from orsf_ref.core.options import require_choice
from orsf_ref.metrics.checks import (
    check_horizons,
    check_probabilities,
    check_risk,
    require_cases_and_controls,
)
from orsf_ref.metrics.cohort import SortedCohort, prepare_cohort
from orsf_ref.metrics.estimates import METRICS, HorizonRisk
from orsf_ref.metrics.influence import HorizonCohort, create_undefined_estimate, sum_by_subject
from orsf_ref.metrics.intervals import Evaluation, EvaluationBuilder
from orsf_ref.metrics.pairs import ComparablePairs
from orsf_ref.utils.blas import SERIAL_BLAS
from orsf_ref.utils.errors import PACKAGE_DIRECTORY, InputError

type Models = Mapping[Any, ArrayLike]

METRIC_NAMES = tuple(METRICS)

MIN_REVERSAL_CASES, REVERSAL_Z = 10, 4.0
"""The cases that a warning of a reversed ranking needs, and its AUC's standard errors below 0.5."""


@SERIAL_BLAS
def evaluate_models(
    y: ArrayLike,
    risks: Models,
    times: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
    subgroups: ArrayLike | None = None,
    metrics: str | Sequence[str] = METRIC_NAMES,
    level: float = 0.95,
) -> Evaluation:
    """Return each model's scores at each horizon, and their paired differences, with intervals.

    Parameters
    ----------
    y
        The outcomes, which the models were not fitted to.
    risks
        For each model's name, its probabilities of the event by each horizon, (rows, times).
    times
        The horizons, in any order.
    sample_weight
        Sampling weights, (rows,).
    cause, given_survival_to
        As in `brier_score`.
    groups
        The subject of each row. Standard errors are robust to dependence within a subject.
    subgroups
        A label for each row. Each subgroup is scored alone, and named in a column `subgroup`.
    metrics
        Some of `METRIC_NAMES`. "harrell_c" covers the whole follow-up, so it is computed once,
        from the risks at the latest horizon.
    level
        The confidence level of the intervals.

    Examples
    --------
    >>> from orsf_ref.inputs import survival_target
    >>> y = survival_target([1, 2, 3, 4], [1, 1, 1, 0])
    >>> result = evaluate_models(y, {"model": [0.9, 0.2, 0.1, 0.3]}, 2, metrics="auc")
    >>> result.scores.round(2).to_numpy().tolist()
    [['model', 'auc', 2.0, 0.75, 0.29, 0.18, 1.0]]
    """
    names = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    for name in names or [""]:
        require_choice("metrics", name, METRIC_NAMES)
    builder = EvaluationBuilder(level)
    columns: dict[str, Any] = name_risks(risks) | {"subgroups": subgroups}
    cohort = prepare_cohort(y, sample_weight, cause, given_survival_to, groups, **columns)
    horizons, tables = check_model_risks(risks, times, cohort)

    for keys, subgroup in _split_cohort(cohort, subgroups):
        for k, time in enumerate(horizons):
            horizon = HorizonCohort(subgroup, time)
            models = {m: HorizonRisk(horizon, t[subgroup.rows, k]) for m, t in tables.items()}
            is_defined = horizon.is_case.any() and not horizon.has_ended.all()
            for name in names:
                if name == "harrell_c" and time < horizons.max():
                    continue
                estimate, rule = METRICS[name]
                estimates = {
                    model: estimate(risk) if is_defined else create_undefined_estimate(subgroup)
                    for model, risk in models.items()
                }
                builder.add_estimates(estimates, subgroup, rule, **keys, metric=name, time=time)
    return builder.build()


@SERIAL_BLAS
def evaluate_concordance(
    y: ArrayLike,
    risks: Models,
    *,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
    level: float = 0.95,
) -> Evaluation:
    """Return each model's `concordance_index` and their paired differences, with intervals.

    `risks` has a vector of scores on any scale for each model, and entry times need no landmark.
    The column `time` is NaN. The other arguments are those of `evaluate_models`.
    """
    builder, columns = EvaluationBuilder(level), name_risks(risks)
    cohort = prepare_cohort(
        y, sample_weight, cause, given_survival_to, groups, accepts_entry=True, **columns
    )
    pairs, estimates = ComparablePairs.create_harrell(cohort), {}
    for model, (name, risk) in zip(risks, columns.items(), strict=True):
        if (scores := check_risk(risk, cohort)).size != len(scores):
            raise InputError(f"must be a vector; got shape {scores.shape}.", parameter=name)
        rank = np.unique_inverse(scores.ravel()[cohort.rows]).inverse_indices
        estimates[model] = pairs.estimate_concordance(rank)
    builder.add_estimates(
        estimates, cohort, METRICS["harrell_c"][1], metric="harrell_c", time=np.nan
    )
    return builder.build()


def name_risks(risks: Models) -> dict[str, Any]:
    """Return each model's predictions under their name in error messages."""
    if not isinstance(risks, Mapping) or not risks:
        raise InputError(
            "must map the name of each model to its predictions, as {'forest': risk} does; "
            f"got {'no model' if isinstance(risks, Mapping) else type(risks).__name__}.",
            parameter="risks",
        )
    return {f"risks[{model!r}]": risk for model, risk in risks.items()}


def check_model_risks(
    risks: Models, times: ArrayLike, cohort: SortedCohort
) -> tuple[Floats, dict[Hashable, Floats]]:
    """Return the horizons, and each model's risks as (rows, horizons) in the caller's order."""
    horizons, tables = check_horizons(times, cohort.landmark), {}
    require_cases_and_controls(cohort, horizons, "The evaluation")
    for model, (name, risk) in zip(risks, name_risks(risks).items(), strict=True):
        tables[model] = table = check_probabilities(risk, name, cohort, horizons, "risk")
        if np.ptp(horizons) == 0:  # No trend over time tells risk from survival.
            horizon = HorizonCohort(cohort, horizons[0])
            _warn_if_reversed(name, HorizonRisk(horizon, table[cohort.rows, 0]))
    return horizons, tables


def _warn_if_reversed(name: str, scored: HorizonRisk) -> None:
    """Warn if the AUC is below one half by more than chance explains."""
    auc, influence = scored.estimate_auc()
    error = np.linalg.norm(sum_by_subject(influence, scored.horizon.cohort))
    if scored.horizon.is_case.sum() >= MIN_REVERSAL_CASES and auc + REVERSAL_Z * error < 0.499:
        warnings.warn(
            f"{name} is lower for the cases than for the controls, with an AUC of {auc:.3f}. "
            "If it holds survival probabilities, pass predict_risk(X, times) or 1 - survival.",
            skip_file_prefixes=(PACKAGE_DIRECTORY,),
        )


def _split_cohort(
    cohort: SortedCohort, subgroups: ArrayLike | None
) -> Iterator[tuple[dict[str, Any], SortedCohort]]:
    """Yield the key column and the rows of each subgroup, in the order of the labels."""
    if subgroups is None:
        yield {}, cohort
        return
    if np.shape(subgroups) != (cohort.input_row_count,):
        raise InputError(
            f"must have one label for each of the {cohort.input_row_count} rows of y; "
            f"got shape {np.shape(subgroups)}.",
            parameter="subgroups",
        )
    labels = pd.Series(subgroups).iloc[cohort.rows].reset_index(drop=True)
    if labels.isna().any():
        raise InputError(
            f"is missing in {labels.isna().sum():,} row(s). Give those rows a label of their own.",
            parameter="subgroups",
        )
    for label, members in labels.groupby(labels):
        yield {"subgroup": label}, cohort[members.index.to_numpy()]
