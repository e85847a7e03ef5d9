"""A cohort with every kind of column, and forests grown on it."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from orsf_ref import ObliqueCompetingRisksForest, ObliqueSurvivalForest, survival_target
from orsf_ref.core import NumpyBackend
from orsf_ref.inputs import create_target
from tests.cohorts import replace_fitted
from tests.outcome_kinds import simulate_rows


class MinimalBackend:
    """A third-party backend without the optional `reroute` and `sweep` methods."""

    name, unavailable, releases_gil = "minimal", None, False
    supports, block_size = NumpyBackend().supports, NumpyBackend().block_size
    grow = staticmethod(NumpyBackend.grow)
    find_leaves = staticmethod(NumpyBackend.find_leaves)
    sum_curves = staticmethod(NumpyBackend.sum_curves)


BACKENDS = ["numpy", "numba"]

DESIGN_OUTPUTS = [
    ("competing", None),
    ("competing", 0.5),
    ("entry", 1.0),
    ("competing_intervals", 1.0),
]
"""Designs of `get_design`, each with a value of `given_survival_to`."""


def simulate_cohort(n_rows=160, seed=0):
    """Return X, y and weights. Some weights are 0, and `dose` has missing values."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.normal(60, 10, n_rows),
            "site": rng.choice(["a", "b", "c", "d"], n_rows),
            "smoker": rng.random(n_rows) < 0.4,
            "grade": pd.Categorical.from_codes(rng.integers(3, size=n_rows), ["lo", "mid", "hi"]),
            "dose": np.where(rng.random(n_rows) < 0.2, np.nan, rng.exponential(size=n_rows)),
            "flat": 1.0,
        },
        index=np.arange(n_rows) + 1000,
    )
    X["grade"] = X["grade"].cat.as_ordered()
    hazard = np.exp((X["age"] - 60) / 8 + (X["site"] == "c") + X["smoker"]).to_numpy()
    time, censoring = rng.exponential(1 / hazard), rng.exponential(2, n_rows)
    y = survival_target(np.minimum(time, censoring).round(2), time <= censoring)
    return X, y, rng.choice([0, 0.5, 1, 3], n_rows, p=[0.1, 0.3, 0.3, 0.3])


@dataclass(frozen=True)
class Example:
    forest: ObliqueSurvivalForest
    X: pd.DataFrame
    y: np.ndarray
    weight: np.ndarray
    subject: np.ndarray | None = None

    def with_backend(self, backend, **params):
        """Return the same forest, predicting on another backend."""
        return copy(self.forest).set_params(backend=backend, **params)

    def predict_edited(self, X, out_of_bag):
        """Return ordinary predictions for `X`, an edited copy of the training rows."""
        forest = self.forest
        if not out_of_bag:
            return forest.predictions(X)
        return replace(
            forest.out_of_bag(self.X, self.y, self.weight), x=forest.encoding_.transform(X)
        )

    def predict_outputs(self, predictions, times, start):
        """Return the risk of each cause, or of the only event, as (rows, causes x times)."""
        has_causes = hasattr(self.forest, "causes_")
        predict = (
            predictions.predict_cumulative_incidence if has_causes else predictions.predict_risk
        )
        return predict(times, given_survival_to=start).reshape(len(predictions.x), -1)


@cache
def get_design(design, is_weighted):
    """A small forest for one of `outcome_kinds.DESIGNS`. Some weights are 0."""
    x, outcome = simulate_rows(design, 120)
    weight = np.ones(len(x))
    if is_weighted:
        subject = np.arange(len(x)) if outcome.subject is None else outcome.subject
        weight = np.array([0, 1, 1, 3, 0.5, 2, 1])[subject % 7]
    estimator = ObliqueCompetingRisksForest if outcome.causes else ObliqueSurvivalForest
    forest = estimator(30, min_split_statistic=2, backend="numpy", random_state=0)
    y = create_target(outcome)
    forest.fit(x, y, weight, groups=outcome.subject)
    return Example(forest, x, y, weight, outcome.subject)


@cache
def get_example():
    """A weighted forest of two blocks with different settings and seeds, like a tuned forest."""
    X, y, weight = simulate_cohort()
    forest = ObliqueSurvivalForest(17, random_state=1).fit(X, y, weight)
    other = ObliqueSurvivalForest(13, max_features=6, min_samples_leaf=3, random_state=2)
    blocks = forest.forest_.blocks + other.fit(X, y, weight).forest_.blocks
    replace_fitted(forest, trees=replace(forest.forest_, blocks=blocks))
    return Example(forest, X, y, weight)
