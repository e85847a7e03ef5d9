"""The data of one replication, and the steps that the simulators share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from orsf_ref import survival_target
from orsf_ref.core.arrays import Bools, Floats, Ints
from paper.tasks import SurvivalTarget

HORIZON = 1.0
N_TEST = 10_000


@dataclass(frozen=True)
class Cohort:
    """Predictors and observed outcomes, with what only a simulation knows.

    Attributes
    ----------
    true_risk
        Each row's probability of an event by the horizon, given everything that determines its
        hazard, including values that are missing from `X`. It is NaN where it is unknown.
    event_time
        Each row's event time before censoring. It is NaN where it is unknown.
    """

    X: pd.DataFrame
    y: SurvivalTarget
    true_risk: Floats
    event_time: Floats

    @classmethod
    def from_observed(cls, X: pd.DataFrame, y: SurvivalTarget) -> Cohort:
        """Return a cohort whose true risks are unknown."""
        return cls(X, y, np.full(len(y), np.nan), np.full(len(y), np.nan))

    def select_rows(self, rows: Ints | Bools | slice) -> Cohort:
        """Return the rows at the given indices, mask or slice."""
        X = self.X.iloc[rows].reset_index(drop=True)
        return Cohort(X, self.y[rows], self.true_risk[rows], self.event_time[rows])

    def assign_columns(self, **columns: Any) -> Cohort:
        """Return the cohort with predictors added or replaced."""
        return replace(self, X=self.X.assign(**columns))


@dataclass(frozen=True)
class Study:
    """What a user passes to `fit`, and a test set from the target population.

    Attributes
    ----------
    fit_arguments
        The keyword arguments of `fit`: `sample_weight` or `groups`.
    parameters
        Our forest's parameters that differ from the defaults. Other learners ignore them.
    times
        The horizons at which risks are predicted.
    subgroups
        Masks of the test rows whose bias is measured separately, by name.
    baseline
        The same rows without the feature under study, from which losses are measured.
    roles
        Each predictor's role in `datasets.simulate_importance`.
    cause
        With competing risks, the cause whose risk is predicted.
    competing_risks
        The test rows' true risks of each other cause.
    landmark
        With entry times, the time from which risks are predicted.
    """

    train: Cohort
    test: Cohort
    fit_arguments: Mapping[str, Any] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)
    times: Floats = field(default_factory=lambda: np.array([HORIZON]))
    subgroups: Mapping[str, Bools] = field(default_factory=dict)
    baseline: Study | None = None
    roles: pd.Series[str] | None = None
    cause: int | None = None
    competing_risks: Mapping[int, Floats] = field(default_factory=dict)
    landmark: float | None = None

    @property
    def is_right_censored(self) -> bool:
        """Whether the study has neither competing risks nor entry times."""
        return self.cause is None and self.landmark is None


type Simulator = Callable[[Generator], Study]


def draw_predictors(rng: Generator, n_rows: int, n_columns: int = 5) -> pd.DataFrame:
    """Draw independent standard normal columns, named x0, x1 and so on."""
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")


def draw_cohort(
    rng: Generator,
    X: pd.DataFrame,
    hazard: Any,
    censoring_time: Floats | float | None = None,
    shape: Floats | float = 1.0,
) -> Cohort:
    """Draw event times with the Weibull survival function S(t) = exp(-hazard * t ** shape).

    `hazard` is a number, or one number per row. By default, censoring is uniform on (0, 4).
    """
    rate = np.broadcast_to(np.asarray(hazard, dtype=float), len(X))
    event_time = (rng.exponential(size=len(X)) / rate) ** (1 / shape)
    if censoring_time is None:
        censoring_time = rng.uniform(0, 4, len(X))
    y = survival_target(np.minimum(event_time, censoring_time), event_time <= censoring_time)
    return Cohort(X, y, -np.expm1(-rate * HORIZON**shape), event_time)


def split_cohort(cohort: Cohort, n_test: int = N_TEST) -> Study:
    """Return the study that tests on the last `n_test` rows, and trains on the others."""
    return Study(cohort.select_rows(slice(-n_test)), cohort.select_rows(slice(-n_test, None)))
