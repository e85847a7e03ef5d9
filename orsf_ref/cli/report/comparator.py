"""The Cox model that a report compares the forest with."""

import warnings
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from orsf_ref.cli.report.assessment import Assessment
from orsf_ref.core.arrays import Floats
from orsf_ref.estimators import CoxRegression
from orsf_ref.model_selection import cross_val_predict_risk

N_FOLDS = 10


class CoxPredictions(NamedTuple):
    """The Cox model's risks, none of which is from a fit to that row's subject."""

    risks: dict[Hashable, list[Floats]]
    """For each cause, the (rows, times) risks of each file."""
    is_penalized: bool


def predict_with_cox(
    assessments: Sequence[Assessment],
    times: Sequence[float],
    causes: Sequence[Hashable],
    landmark: float | None,
) -> CoxPredictions:
    """Cross-validate on the first file, which is the training data, and fit it for the others."""
    development, *others = assessments
    columns = development.forest.encoding_.columns
    # A file's reader does not mark the order of categories, which the encoding depends on.
    ordered = [column.name for column in columns if column.kind == "ordered"]
    X = development.data.X.copy(deep=False)
    for name in ordered:
        X[name] = X[name].cat.as_ordered()
    y, weight, groups = development.data.y, development.data.weight, development.scorer.subject
    cox = CoxRegression(unknown_categories="missing", check_leaks=False, check_ranges=False)
    cox.set_params(extrapolate=development.forest.extrapolate)
    risks = {}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # The forest gave them.
        cox.fit(X, y, weight, groups)
        for cause in causes:
            cross_validated = cross_val_predict_risk(
                cox,
                X,
                y,
                times,
                cause=cause,
                given_survival_to=landmark,
                sample_weight=weight,
                groups=groups,
                cv=N_FOLDS,
            )
            risks[cause] = [cross_validated] + [
                cox.predict_risk(other.data.X, times, cause=cause, given_survival_to=landmark)
                for other in others
            ]
    return CoxPredictions(risks, any(fit.penalty for fit in cox.curves_.fits))
