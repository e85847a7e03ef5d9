"""Stratified folds, and risks from pipelines, searches and cross-validation."""

import math
from collections.abc import Hashable, Iterator
from typing import Any, ClassVar

import numpy as np
import sklearn
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils import _safe_indexing  # Public, despite its name.
from sklearn.utils.parallel import Parallel, delayed

from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.options import require_integer
from orsf_ref.ensemble.copies import reject_copies
from orsf_ref.inputs import check_outcomes, create_target, number_subjects, read_outcome
from orsf_ref.inputs.alignment import require_same_order
from orsf_ref.inputs.containers import convert_table
from orsf_ref.inputs.times import check_start_times, check_times
from orsf_ref.predictions import Start
from orsf_ref.utils.errors import InputError
from orsf_ref.utils.unwrap import unwrap_model

__all__ = ["StratifiedEventKFold", "cross_val_predict_risk", "predict_risk"]


class StratifiedEventKFold(BaseCrossValidator):  # type: ignore[misc]
    """Random folds that share each cause's events equally, and keep the rows of a group together.

    Parameters
    ----------
    n_splits : int
        The number of folds.
    random_state : int or None
        The seed. By default every call gives the same folds, so that models can be compared.

    Examples
    --------
    >>> from orsf_ref import survival_target
    >>> y = survival_target(np.arange(9), np.arange(9) < 3)
    >>> [int(y["event"][test].sum()) for _, test in StratifiedEventKFold(3).split(y["time"], y)]
    [1, 1, 1]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int = 5, *, random_state: int | None = 0) -> None:
        self.n_splits = require_integer("n_splits", n_splits, 2)
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds."""
        return self.n_splits

    def _iter_test_masks(self, X: Any, y: Any, groups: ArrayLike | None) -> Iterator[Bools]:
        outcome = read_outcome(y)
        subject = (
            np.arange(len(outcome))
            if groups is None
            else number_subjects(groups, outcome.time[:, None])
        )
        if (n_subjects := subject.max() + 1) < self.n_splits:
            raise InputError(
                f"must be at most the number of subjects, {n_subjects}; got {self.n_splits}.",
                parameter="n_splits",
            )
        cause = outcome.event if outcome.cause is None else outcome.cause
        numbers = range(1, max(len(outcome.causes), 1) + 1)
        n_events = [np.bincount(subject, cause == number) for number in numbers]
        # Subjects are sorted by their events, of the rarest cause first, and assigned in rotation.
        tie_breaker = np.random.default_rng(self.random_state).random(n_subjects)
        order = np.lexsort([tie_breaker, *sorted(n_events, key=np.sum, reverse=True)])
        fold = order.argsort()[subject] % self.n_splits
        return (fold == index for index in range(self.n_splits))


def predict_risk(
    estimator: Any,
    X: Any,
    times: ArrayLike,
    *,
    cause: Hashable = None,
    given_survival_to: Start = None,
) -> Floats:
    """Return `predict_risk` of a fitted model, or of the one in a `Pipeline` or a search."""
    model, X = _unwrap_risk_model(estimator, X)
    risk: Floats = model.predict_risk(X, times, cause=cause, given_survival_to=given_survival_to)
    return risk


def cross_val_predict_risk(
    estimator: Any,
    X: Any,
    y: Any,
    times: ArrayLike,
    *,
    cause: Hashable = None,
    given_survival_to: Start = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    cv: Any = 5,
    n_jobs: int | None = None,
) -> Floats:
    """Return each row's risk from a copy of `estimator` that was fitted without its fold.

    Parameters
    ----------
    estimator
        A forest or a `CoxRegression`, which may be in a `Pipeline` or a search.
    X, y, sample_weight, groups
        As for `fit`. The weights and groups reach every step that takes them.
    times, cause, given_survival_to
        As for `predict_risk`. The times must be within the follow-up of `y`; a fold whose own
        follow-up is shorter holds its last risk, and one that lacks `cause` predicts 0.
    cv
        The number of folds of `StratifiedEventKFold`, a splitter, or a list of (train, test)
        indices. Each row must be tested once, and no group may be split.
    n_jobs
        The number of folds to fit at once.

    Returns
    -------
    The risks as (rows, times), in the order of `X`.
    """
    X = convert_table(X, "X")
    outcome, weight = check_outcomes(X, y, sample_weight, groups)
    subject, y = outcome.subject, create_target(outcome)
    horizons, max_time = check_times(times, math.inf), outcome.time[weight > 0].max()
    require_same_order(X=X, given_survival_to=given_survival_to)
    start = given_survival_to
    starts = None if start is None else check_start_times(start, len(y), math.inf)
    splitter = StratifiedEventKFold(int(cv)) if isinstance(cv, int | np.integer) else check_cv(cv)
    folds = list(splitter.split(X, y, subject))
    _check_folds(folds, np.arange(len(y)) if subject is None else subject)
    metadata = {"sample_weight": None if sample_weight is None else weight, "groups": subject}

    def predict_fold(train: Ints, test: Ints, checks_copies: bool) -> Floats:
        fitted = _fit_clone(estimator, X, y, metadata, train)
        model, X_test = _unwrap_risk_model(fitted, _safe_indexing(X, test))
        check_times(horizons, max(max_time, model.time_limit_))
        # The rows are of one cohort, so a value that the training folds lack is no coding error.
        model.set_params(extrapolate=True, check_ranges=False)
        if model.unknown_categories == "auto":
            model.set_params(unknown_categories="missing")
        if checks_copies and subject is None:
            policy, table = model.input_policy, unwrap_model(fitted, X)[1]
            reject_copies(model.encoding_.transform(table, weight, policy), outcome, weight)
        if cause in outcome.causes and cause not in model.causes_.tolist():
            return np.zeros((len(test), len(horizons)))
        start = None if starts is None else starts[test]
        return predict_risk(model, X_test, horizons, cause=cause, given_survival_to=start)

    calls = (delayed(predict_fold)(*fold, index == 0) for index, fold in enumerate(folds))
    risk = np.empty((len(y), len(horizons)))
    for (_, test), values in zip(folds, Parallel(n_jobs)(calls), strict=True):
        risk[test] = values
    return risk


def _unwrap_risk_model(estimator: Any, X: Any) -> tuple[Any, Any]:
    model, X = unwrap_model(estimator, X)
    if not hasattr(model, "predict_risk"):
        raise TypeError(
            "estimator must be a forest or a CoxRegression, or hold one as a Pipeline or as a "
            f"search that is fitted with refit; got {type(model).__name__}."
        )
    return model, X


def _check_folds(folds: list[tuple[Ints, Ints]], subject: Ints) -> None:
    tested = np.sort(np.concatenate([test for _, test in folds]))
    if not np.array_equal(tested, np.arange(len(subject))):
        raise InputError("must put each row in exactly one test fold.", parameter="cv")
    if any(np.isin(subject[test], subject[train]).any() for train, test in folds):
        raise InputError(
            "puts rows of one subject in both training and test. Use StratifiedEventKFold.",
            parameter="cv",
        )


def _fit_clone(estimator: Any, X: Any, y: Any, metadata: dict[str, Any], rows: Ints) -> Any:
    """Fit a copy of `estimator` to `rows`, and route the `metadata` that is not None."""
    model, X = clone(estimator), _safe_indexing(X, rows)
    parameters = {name: values[rows] for name, values in metadata.items() if values is not None}
    if not parameters:
        return model.fit(X, y[rows])
    with sklearn.config_context(enable_metadata_routing=True):
        for part in model, *model.get_params().values():
            for method in "fit", "score":
                if set_request := getattr(part, f"set_{method}_request", None):
                    request = getattr(part.get_metadata_routing(), method, None)
                    if request and request.requests.get("sample_weight", False) is None:
                        set_request(sample_weight=True)
        return model.fit(X, y[rows], **parameters)
