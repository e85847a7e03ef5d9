"""The importance study: how well each technique separates relevant variables from junk ones."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score

from orsf_ref.datasets.simulation import ROLES, Simulation, simulate_importance
from paper.learners.learner import time_call
from paper.result_store import ResultStore, Row
from paper.techniques import FitFunction, Technique

SIZES, CORRELATIONS = (1000, 2500), (0.0, 0.15, 0.3)
CLASSES = [role for role in ROLES if role != "junk"]
C_COLUMNS = [f"c_{name}" for name in ("overall", *CLASSES)]


def open_importance_store(path: Path) -> ResultStore:
    """Return the store at `path`."""
    key_columns = "n", "max_correlation", "replication", "technique"
    return ResultStore(path, key_columns, (*C_COLUMNS, "seconds", "library"))


def compute_discrimination(values: ArrayLike, truth: pd.Series[str]) -> dict[str, float]:
    """Return the probability that a relevant variable outranks a junk one, overall and by class."""
    scores, is_junk = np.asarray(values, dtype=float), (truth == "junk").to_numpy()
    class_masks = [~is_junk, *((truth == role).to_numpy() for role in CLASSES)]
    return {
        column: float(roc_auc_score(mask[mask | is_junk], scores[mask | is_junk]))
        for column, mask in zip(C_COLUMNS, class_masks, strict=True)
    }


def run_importance(
    settings: Sequence[tuple[int, float]],
    techniques: Mapping[str, Technique],
    n_replications: int,
    store: ResultStore,
) -> None:
    """Compute the missing results for each setting, which is (n, maximum correlation)."""
    keys = [
        (*setting, replication, name)
        for replication in range(1, n_replications + 1)
        for setting in settings
        for name, technique in techniques.items()
        if replication <= technique.max_replications
    ]

    def evaluate_technique(n: int, correlation: float, replication: int, name: str) -> Row:
        technique = techniques[name]
        _warm_up(technique)
        data, (model, library), fit_seconds = _fit_model(technique.fit, n, correlation, replication)
        values, seconds = time_call(technique.measure, model, data)
        scores = compute_discrimination(values, data.truth)
        return {**scores, "seconds": fit_seconds + seconds, "library": library}

    store.compute_missing(keys, evaluate_technique)


@lru_cache(1)  # Consecutive techniques share a model.
def _fit_model(
    fit: FitFunction, n: int, correlation: float, replication: int
) -> tuple[Simulation, tuple[Any, str], float]:
    """Simulate a replication's data, which is the same for all techniques, and time `fit` on it."""
    rng = np.random.default_rng([n, round(100 * correlation), replication])
    data = simulate_importance(n, correlation, rng)
    return data, *time_call(fit, data, replication)


@cache
def _warm_up(technique: Technique) -> None:
    """Load a technique's libraries and compiled code, so that no timing includes that."""
    data = simulate_importance(50, random_state=0)
    technique.measure(technique.fit(data, 1)[0], data)
