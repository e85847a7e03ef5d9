"""The forests that are written in Python: ours, and scikit-survival's."""

from typing import Any

import numpy as np
from sklearn.base import clone

import orsf_ref
from orsf_ref import ObliqueSurvivalForest
from orsf_ref.core import Solver
from orsf_ref.core.arrays import Floats
from orsf_ref.datasets import load_veteran
from paper.learners.learner import N_TREES, Prediction, compute_risk, time_learner
from paper.protocol import Split


def run_paper_forest(solver: Solver, split: Split, **overrides: Any) -> Prediction:
    """Run our forest with the settings that the paper used for aorsf."""
    settings: dict[str, Any] = {
        "max_features": split.max_features,
        "min_events_split": int(np.clip(round(split.y_train["event"].sum() / 5), 1, 5)),
        "n_attempts": 4,
    }
    return run_forest(ObliqueSurvivalForest(N_TREES, solver=solver, **settings | overrides), split)


def run_forest(estimator: Any, split: Split) -> Prediction:
    """Run a clone of one of our estimators on the Numba backend."""
    X, y = load_veteran()  # Load the compiled code first, so that no timing includes that.
    warm_up = ObliqueSurvivalForest(1, solver=estimator.solver, backend="numba", random_state=0)
    warm_up.fit(X, y).predict_risk(X, [30])
    forest = clone(estimator).set_params(backend="numba", random_state=split.run, extrapolate=True)
    forest.set_params(check_leaks=False)  # The tasks are the paper's, and time_to_million leaks.
    return time_learner(
        orsf_ref,
        lambda: forest.fit(split.X_train, split.y_train),
        lambda fitted: fitted.predict_risk(split.X_test, split.times),
    )


def run_scikit_survival(split: Split) -> Prediction:
    """Run scikit-survival's forest with the settings of rsf-standard."""
    import sksurv
    from sksurv.ensemble import RandomSurvivalForest

    train, test = split.encode_predictors()
    forest = RandomSurvivalForest(
        N_TREES, max_features=split.max_features, min_samples_leaf=10, random_state=split.run
    )

    def predict(fitted: Any) -> Floats:
        survival = fitted.predict_survival_function(test, return_array=True)
        return compute_risk(split.times, fitted.unique_times_, survival)

    return time_learner(sksurv, lambda: forest.fit(train, split.y_train), predict)
