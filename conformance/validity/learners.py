"""Our forest and the forests that it is compared with."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from orsf_ref import ObliqueCompetingRisksForest, ObliqueSurvivalForest
from orsf_ref.core.arrays import Floats
from orsf_ref.datasets import load_veteran
from paper.learners.learner import compute_risk
from paper.r_session import call_r
from validity.study import Study

OUR_LEARNER = "orsf_ref"

type OurForest = ObliqueSurvivalForest | ObliqueCompetingRisksForest


@dataclass(frozen=True)
class FitResult:
    """A learner's predictions for the test rows. `risk` has shape (rows, horizons)."""

    risk: Floats
    mortality: Floats
    oob_score: float
    fit_seconds: float
    forest: OurForest | None = None
    warning_count: int = 0


type Learner = Callable[[Study, int], FitResult]
"""Takes a study and a seed."""


def run_our_forest(study: Study, seed: int) -> FitResult:
    """Run our forest with its default settings. `fit_seconds` is processor time."""
    _load_compiled_code()
    forest_class = ObliqueSurvivalForest if study.cause is None else ObliqueCompetingRisksForest
    forest = forest_class(
        backend="numba", oob_score=True, extrapolate=True, random_state=seed, **study.parameters
    )
    with warnings.catch_warnings(record=True, action="always") as fit_warnings:
        start = time.process_time()
        forest.fit(study.train.X, study.train.y, **study.fit_arguments)
        seconds = time.process_time() - start
    predictions = forest.predictions(study.test.X)
    risk = predictions.predict_risk(
        study.times, cause=study.cause, given_survival_to=study.landmark
    )
    mortality = predictions.predict(cause=study.cause)
    return FitResult(risk, mortality, forest.oob_score_, seconds, forest, len(fit_warnings))


def run_aorsf(study: Study, seed: int) -> FitResult:
    """Run aorsf with its default settings and mean imputation. It has no `groups`."""
    _require_right_censoring(study)
    X = pd.concat([study.train.X, study.test.X], ignore_index=True)
    weights = np.ones(len(X))
    weights[: len(study.train.y)] = study.fit_arguments.get("sample_weight", 1)
    X.insert(0, "sample_weight", weights)
    script = Path(__file__).with_name("aorsf.R")
    response = call_r(
        "aorsf", X, study.train.y, script=script, times=study.times.tolist(), seed=seed
    )
    values = response["values"]
    risk, mortality = (np.array(values[name], dtype=float) for name in ("risk", "mortality"))
    return FitResult(risk, mortality, values["oob_score"], response["fit_seconds"])


def run_scikit_survival(study: Study, seed: int) -> FitResult:
    """Run scikit-survival's forest of 100 trees, with leaves of 10 rows. It has no `groups`."""
    from sksurv.ensemble import RandomSurvivalForest

    _require_right_censoring(study)
    train, test = (pd.get_dummies(cohort.X) for cohort in (study.train, study.test))
    forest = RandomSurvivalForest(min_samples_leaf=10, oob_score=True, random_state=seed)
    start = time.process_time()
    forest.fit(train, study.train.y, study.fit_arguments.get("sample_weight"))
    seconds = time.process_time() - start
    survival = forest.predict_survival_function(test, return_array=True)
    risk = compute_risk(study.times, forest.unique_times_, survival)
    return FitResult(risk, forest.predict(test), forest.oob_score_, seconds)


def _require_right_censoring(study: Study) -> None:
    if not study.is_right_censored:
        raise NotImplementedError("It supports neither competing risks nor entry times.")


@cache
def _load_compiled_code() -> None:
    """Fit one small forest, so that no timing includes compilation."""
    ObliqueSurvivalForest(20, backend="numba", oob_score=True, random_state=0).fit(*load_veteran())


LEARNERS: dict[str, Learner] = {
    OUR_LEARNER: run_our_forest,
    "aorsf": run_aorsf,
    "scikit-survival": run_scikit_survival,
}
