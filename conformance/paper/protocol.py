"""How the prediction study splits a task, preprocesses its predictors and scores a prediction."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from orsf_ref import metrics
from orsf_ref.core.arrays import Floats
from paper.r_sample import sample_like_r
from paper.tasks import SurvivalTarget, Task

N_SPLITS = 25


@dataclass(frozen=True)
class Split:
    """A task's preprocessed training and test sets, and the horizons at which to score."""

    run: int
    X_train: pd.DataFrame
    y_train: SurvivalTarget
    X_test: pd.DataFrame
    y_test: SurvivalTarget
    times: Floats

    @property
    def max_features(self) -> int:
        """The number of columns per node: round(sqrt(p)), with p counted before dummy coding."""
        return round(math.sqrt(self.X_train.shape[1]))

    def encode_predictors(self) -> tuple[Floats, Floats]:
        """Return the training and test matrices, with a dummy for each category but the first."""
        train, test = (pd.get_dummies(X, drop_first=True) for X in (self.X_train, self.X_test))
        return train.to_numpy(dtype=float), test.to_numpy(dtype=float)


class Scores(NamedTuple):
    """The index of prediction accuracy, and the mean of the time-dependent AUC."""

    ipa: float
    cstat: float


def make_split(task: Task, run: int) -> Split:
    """Return the paper's split number `run`, counted from 1."""
    n_rows = len(task.y)
    is_test = np.isin(np.arange(n_rows), sample_like_r(n_rows, round(n_rows / 2), seed=run))
    X_train, X_test = preprocess_predictors(task.X[~is_test], task.X[is_test])
    times = metrics.evaluation_times(task.y[is_test], y_whole=task.y)
    return Split(run, X_train, task.y[~is_test], X_test, task.y[is_test], times)


def preprocess_predictors(train: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, ...]:
    """Impute, drop nearly constant predictors and scale to [0, 1], by the statistics of `train`.

    A category that is absent from `train` counts as missing. The paper rounds the imputed mean of
    a column of R's integer type, but no such column of the public tasks has a missing value.
    """
    train = train.dropna(axis="columns", how="all")
    pairs = {name: _impute_and_scale(train[name], test[name]) for name in train}
    names = [name for name in train if not is_nearly_constant(pairs[name][0])]
    return tuple(pd.DataFrame({name: pairs[name][part] for name in names}) for part in (0, 1))


def is_nearly_constant(column: pd.Series) -> bool:
    """Return whether `column` is constant, or has few values and a frequency ratio above 19.

    >>> is_nearly_constant(pd.Series([0] * 20 + [1])), is_nearly_constant(pd.Series([0] * 19 + [1]))
    (True, False)
    """
    counts = np.sort(np.unique(column.to_numpy(), return_counts=True)[1])
    has_few_values = len(counts) <= len(column) / 10
    return len(counts) == 1 or bool(has_few_values and counts[-1] > 19 * counts[-2])


def score_risks(split: Split, risk: Floats, is_probability: bool = True) -> Scores:
    """Score risks of shape (test rows, horizons). Risks that only rank the rows have no IPA."""
    cstat = float(metrics.time_dependent_auc(split.y_test, risk, split.times).mean())
    if not is_probability:
        return Scores(math.nan, cstat)
    return Scores(metrics.index_of_prediction_accuracy(split.y_test, 1 - risk, split.times), cstat)


def _impute_and_scale(train: pd.Series, test: pd.Series) -> tuple[pd.Series, pd.Series]:
    if isinstance(train.dtype, pd.CategoricalDtype):
        train = train.cat.remove_unused_categories()
        test = test.cat.set_categories(train.cat.categories)
        mode: Any = train.mode().iloc[0]
        return train.fillna(mode), test.fillna(mode)

    observed = train.dropna().to_numpy(dtype=float)
    mean, minimum, width = observed.mean(), observed.min(), np.ptp(observed) or 1.0

    def scale_column(column: pd.Series) -> pd.Series:
        imputed = np.nan_to_num(column.to_numpy(dtype=float), nan=mean)
        return pd.Series(np.clip((imputed - minimum) / width, 0, 1), index=column.index)

    return scale_column(train), scale_column(test)
