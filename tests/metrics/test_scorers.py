"""The scorers inside scikit-learn's model selection."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from orsf_ref import metrics
from orsf_ref.inputs import survival_target

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 2))
Y = survival_target(rng.exponential(np.exp(-X[:, 0])), rng.random(120) < 0.8)
WEIGHT = rng.lognormal(size=120)
TRAIN, TEST = np.arange(60), np.arange(60, 120)
SPLIT = [(TRAIN, TEST)]
TIMES = [0.8, 0.2, 0.5]


class ExponentialModel(BaseEstimator):
    """A constant hazard of exp(slope * first column)."""

    def __init__(self, slope=1.0):
        self.slope = slope

    def fit(self, X, y, sample_weight=None):
        self.max_time_ = y["time"].max()
        return self

    def predict(self, X):
        return np.exp(self.slope * X[:, 0])

    def predict_survival(self, X, times):
        assert max(times) <= self.max_time_
        return np.exp(-np.outer(self.predict(X), times))

    def predict_risk(self, X, times):
        return 1 - self.predict_survival(X, times)


def make_scorer(name):
    return metrics.scorer(name, None if name == "concordance_index" else TIMES)


def compute_expected_score(name, weight=None):
    y, hazard = Y[TEST], np.exp(X[TEST, 0])
    at_times = (y, np.exp(-np.outer(hazard, TIMES)), TIMES)
    w = {"sample_weight": None if weight is None else weight[TEST]}
    scores = {
        "concordance_index": metrics.concordance_index(y, hazard, **w),
        "time_dependent_auc": metrics.time_dependent_auc(y, hazard, TIMES, **w).mean(),
        "index_of_prediction_accuracy": metrics.index_of_prediction_accuracy(*at_times, **w),
        "neg_brier_score": -metrics.brier_score(*at_times, **w).mean(),
        "neg_integrated_brier_score": -metrics.integrated_brier_score(*at_times, **w),
    }
    return pytest.approx(scores[name])


@pytest.mark.parametrize("name", metrics.SCORER_NAMES)
@pytest.mark.parametrize(
    "model",
    [
        ExponentialModel(),
        make_pipeline(ExponentialModel()),
        make_pipeline(FunctionTransformer(np.negative), make_pipeline(ExponentialModel(-1))),
        GridSearchCV(
            ExponentialModel(), {"slope": [-1, 1]}, scoring=make_scorer("neg_brier_score"), cv=2
        ),
    ],
    ids=["estimator", "one step", "nested pipeline", "nested search"],
)
def test_scorer_in_cross_validation_matches_metric(name, model):
    scoring = pickle.loads(pickle.dumps(make_scorer(name)))
    assert cross_val_score(model, X, Y, scoring=scoring, cv=SPLIT)[0] == compute_expected_score(
        name
    )


@pytest.mark.parametrize("name", metrics.SCORER_NAMES)
def test_scorer_in_weighted_search_selects_true_slope(name):
    search = GridSearchCV(
        ExponentialModel(), {"slope": [-1, 0, 1]}, scoring=make_scorer(name), cv=SPLIT
    )
    search.fit(X, Y, sample_weight=WEIGHT)
    assert search.best_params_ == {"slope": 1}
    assert search.best_score_ == compute_expected_score(name, WEIGHT)


def test_scorers_with_metadata_routing_receive_weights():
    scoring = {name: make_scorer(name) for name in metrics.SCORER_NAMES}
    with sklearn.config_context(enable_metadata_routing=True):
        last = ExponentialModel(-1).set_fit_request(sample_weight=True)
        model = make_pipeline(FunctionTransformer(np.negative), last)
        params = {"sample_weight": WEIGHT}
        results = cross_validate(model, X, Y, scoring=scoring, cv=SPLIT, params=params)
    for name in scoring:
        assert results[f"test_{name}"][0] == compute_expected_score(name, WEIGHT)


def test_scorer_without_times_stays_within_follow_up():
    y = survival_target([1, 2, 3, 4, 4], [1, 1, 1, 1, 1])  # evaluation times 2, 3 and 4
    default = metrics.scorer("neg_brier_score")
    for trained, times in [(y, [2, 3]), (y[:2], [2])]:
        arguments = ExponentialModel().fit(X, trained), X[:5], y
        assert default(*arguments) == metrics.scorer("neg_brier_score", times)(*arguments)
    with pytest.raises(ValueError, match="horizon, 2, is too late"):
        default(ExponentialModel().fit(X, y[:1]), X[:5], y)


def test_scorer_with_invalid_name_or_times_raises():
    with pytest.raises(ValueError, match="Choose from: concordance_index"):
        metrics.scorer("brier")
    with pytest.raises(ValueError, match="takes no times"):
        metrics.scorer("concordance_index", [1])


def test_metrics_import_does_not_import_scikit_learn():
    program = "import sys, orsf_ref.metrics; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
