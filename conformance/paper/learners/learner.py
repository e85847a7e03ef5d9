"""The interface of the prediction study's learners, and their timing."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats
from paper.protocol import N_SPLITS, Split
from paper.r_session import call_r
from paper.tasks import Task

N_TREES = 500


class Prediction(NamedTuple):
    """Risks of shape (test rows, horizons), their timings, and the library's name and version."""

    risk: Floats
    fit_seconds: float
    predict_seconds: float
    library: str


@dataclass(frozen=True)
class RunLimits:
    """The part of the study that a learner runs by default."""

    max_splits: int = N_SPLITS
    max_rows: float = np.inf
    max_columns: float = np.inf

    def includes(self, task: Task, run: int) -> bool:
        """Return whether split number `run` of `task` is within the limits."""
        n_rows, n_columns = task.X.shape
        return run <= self.max_splits and n_rows <= self.max_rows and n_columns <= self.max_columns


@dataclass(frozen=True)
class Learner:
    """A prediction method. `published_name` is None if it is not in the paper."""

    predict: Callable[[Split], Prediction]
    published_name: str | None
    limits: RunLimits = RunLimits()
    gives_probability: bool = True


def time_call[*Args, T](function: Callable[[*Args], T], *arguments: *Args) -> tuple[T, float]:
    """Return `function(*arguments)`, and its duration in seconds."""
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def time_learner[Model](
    library: ModuleType, fit: Callable[[], Model], predict: Callable[[Model], Floats]
) -> Prediction:
    """Time `fit`, and then `predict`, which returns the model's risks for the test rows."""
    model, fit_seconds = time_call(fit)
    risk, predict_seconds = time_call(predict, model)
    return Prediction(risk, fit_seconds, predict_seconds, describe_library(library))


def compute_risk(times: Floats, step_times: ArrayLike, survival: ArrayLike) -> Floats:
    """Return 1 - survival at `times`. Each row of `survival` is a step function that starts at 1.

    >>> compute_risk(np.array([0.5, 1, 9]), [1, 2], [[0.75, 0.5]])
    array([[0.  , 0.25, 0.5 ]])
    """
    curves: Floats = np.insert(np.asarray(survival, dtype=float), 0, 1.0, axis=1)
    return 1 - curves[:, np.searchsorted(np.asarray(step_times), times, side="right")]


def describe_library(library: ModuleType) -> str:
    """Return a library's name and version."""
    library_version = getattr(library, "__version__", None) or version(library.__name__)
    return f"{library.__name__} {library_version}"


def run_r_learner(name: str, split: Split) -> Prediction:
    """Run a learner of peers.R, which is timed inside R."""
    X, times = pd.concat([split.X_train, split.X_test]), split.times.tolist()
    response = call_r(name, X, split.y_train, mtry=split.max_features, times=times, seed=split.run)
    return Prediction(np.array(response.pop("values"), dtype=float), **response)
