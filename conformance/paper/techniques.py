"""The seven techniques of the importance study. Several use the same fitted model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import orsf_ref
from orsf_ref import ObliqueSurvivalForest, importance
from orsf_ref.datasets.simulation import Simulation
from paper.learners import boosting
from paper.learners.learner import N_TREES, describe_library
from paper.r_session import call_r

N_REPLICATIONS = 100

type FitFunction = Callable[[Simulation, int], tuple[Any, str]]
"""Takes the data and a seed. Returns a model, and its library's name and version."""


@dataclass(frozen=True)
class Technique:
    """A measure of variable importance. A slow one runs a single replication by default."""

    fit: FitFunction
    measure: Callable[[Any, Simulation], ArrayLike]
    published_name: str | None
    max_replications: int = N_REPLICATIONS


def _fit_forest(data: Simulation, seed: int) -> tuple[Any, str]:
    forest = ObliqueSurvivalForest(N_TREES, n_attempts=4, backend="numba", random_state=seed)
    return forest.fit(data.X, data.y), describe_library(orsf_ref)


def _fit_booster(data: Simulation, seed: int) -> tuple[Any, str]:
    import xgboost

    matrix = boosting.create_cox_matrix(data.X.to_numpy(), data.y)
    settings = boosting.COX | {"eta": 0.05, "seed": seed}
    booster = boosting.train_booster(matrix, settings, max_rounds=500, n_folds=10)
    return booster, describe_library(xgboost)


def _fit_rfsrc(data: Simulation, seed: int) -> tuple[Any, str]:
    response = call_r("rfsrc-permutation", data.X, data.y, seed=seed)
    return response["values"], response["library"]


def _compute_forest_shap(forest: ObliqueSurvivalForest, data: Simulation) -> ArrayLike:
    """Return the mean absolute SHAP value of the mortality, estimated from few samples."""
    explanation = importance.shap_values(
        forest, data.X[:100], data.X, max_background=10, n_permutations=1, progress=False
    )
    return np.asarray(np.abs(explanation.values).mean(axis=0))


def _compute_booster_shap(booster: Any, data: Simulation) -> ArrayLike:
    matrix = boosting.create_cox_matrix(data.X.to_numpy(), data.y)
    terms = booster.predict(matrix, pred_contribs=True)
    return np.asarray(np.abs(terms[:, :-1]).mean(axis=0))  # The last term is the intercept.


def _compute_booster_gain(booster: Any, data: Simulation) -> ArrayLike:
    """Return the gain summed over splits, as in R's xgboost; 0 for a variable in no split."""
    gain = booster.get_score(importance_type="total_gain")
    return [gain.get(f"f{j}", 0.0) for j in range(data.X.shape[1])]


TECHNIQUES = {
    "negation": Technique(
        _fit_forest,
        lambda forest, data: importance.negation(forest, data.X, data.y, progress=False),
        "aorsf-negate",
    ),
    "permutation": Technique(
        _fit_forest,
        lambda forest, data: importance.permutation(forest, data.X, data.y, progress=False),
        "aorsf-permute",
    ),
    "anova": Technique(_fit_forest, lambda forest, _: importance.anova(forest), "aorsf-anova"),
    "shap": Technique(_fit_forest, _compute_forest_shap, None, 1),
    "rfsrc-permutation": Technique(_fit_rfsrc, lambda values, _: values, "rfsrc-permutation", 1),
    "xgboost-shap": Technique(_fit_booster, _compute_booster_shap, "xgboost-shap", 1),
    "xgboost-gain": Technique(_fit_booster, _compute_booster_gain, "xgboost-gain", 1),
}
