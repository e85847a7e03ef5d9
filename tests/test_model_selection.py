import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from orsf_ref import (
    CoxRegression,
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    TunedObliqueSurvivalForest,
    metrics,
    survival_target,
)
from orsf_ref.inputs import create_target
from orsf_ref.model_selection import StratifiedEventKFold, cross_val_predict_risk, predict_risk
from tests.cohorts import simulate
from tests.outcome_kinds import DESIGNS, simulate_rows

FOREST = {"n_estimators": 5, "random_state": 0, "backend": "numpy"}


@pytest.mark.parametrize("design", DESIGNS)
def test_folds_balance_each_cause_and_keep_groups(design):
    x, outcome = simulate_rows(design, 203)
    subject = np.arange(len(x)) if outcome.subject is None else outcome.subject
    cause = outcome.event if outcome.cause is None else outcome.cause
    groups = [f"patient {number}" for number in subject]
    tests = [test for _, test in StratifiedEventKFold().split(x, create_target(outcome), groups)]
    assert sorted(np.concatenate(tests)) == list(range(len(x)))
    assert sorted(len(set(subject[test])) for test in tests) == [40, 40, 41, 41, 41]
    assert np.ptp([np.bincount(cause[test])[1:] for test in tests], axis=0).max() <= 1


def test_folds_depend_only_on_seed_and_work_in_scikit_learn():
    x, y = simulate(100)
    first, repeated, other = (
        next(StratifiedEventKFold(random_state=seed).split(x, y))[1].tolist() for seed in (0, 0, 1)
    )
    assert first == repeated != other
    frame = pd.DataFrame({"days": y["time"], "status": y["event"]})
    scores = cross_val_score(CoxRegression(), x, frame, groups=x[:, 1], cv=StratifiedEventKFold(3))
    assert scores.mean() > 0.6
    with pytest.raises(ValueError, match="at most the number of subjects, 2"):
        next(StratifiedEventKFold(3).split(x, y, np.arange(100) % 2))


@pytest.mark.parametrize("wrapper", ["none", "pipeline", "search", "search_in_pipeline"])
@pytest.mark.parametrize(
    "model", [CoxRegression(1), ObliqueCompetingRisksForest(**FOREST)], ids=str
)
def test_cross_val_predict_risk_equals_loop_with_weights_and_groups(model, wrapper):
    x, outcome = simulate_rows("competing_intervals", 150)
    y, groups, rng = create_target(outcome), outcome.subject, np.random.default_rng(0)
    weight, start = rng.uniform(1, 3, 150)[groups], rng.uniform(0.5, 1, len(x))
    cv, pipeline = StratifiedEventKFold(3), make_pipeline(StandardScaler(), model)
    estimator = {
        "none": model,
        "pipeline": pipeline,
        "search": GridSearchCV(pipeline, {"standardscaler__copy": [True]}, cv=cv),
        "search_in_pipeline": make_pipeline(StandardScaler(), GridSearchCV(model, {}, cv=cv)),
    }[wrapper]
    options = {"cause": 2, "sample_weight": weight, "groups": groups, "cv": 3}
    actual = cross_val_predict_risk(estimator, x, y, [2, 3], given_survival_to=start, **options)
    for train, test in cv.split(x, y, groups):
        fitted = clone(model).fit(x[train], y[train], weight[train], groups[train])
        expected = fitted.predict_risk(x[test], [2, 3], cause=2, given_survival_to=start[test])
        assert_allclose(actual[test], expected, atol=1e-9)


def test_cross_val_predict_risk_repeated_noise_needs_groups_and_scores_chance():
    rng, groups = np.random.default_rng(0), np.arange(300).repeat(3)
    x, y = rng.normal(size=(300, 5)), survival_target(rng.exponential(size=300), np.ones(300))
    forest, x, y = ObliqueSurvivalForest(**FOREST), x[groups], y[groups]
    risk = cross_val_predict_risk(forest, x, y, [0.7], groups=groups)
    assert metrics.concordance_index(y, risk[:, 0]) == pytest.approx(0.5, abs=0.05)
    with pytest.raises(ValueError, match="copies"):
        cross_val_predict_risk(forest, x, y, [0.7])
    with pytest.raises(ValueError, match="rows of one subject"):
        cross_val_predict_risk(forest, x, y, [0.7], groups=groups, cv=list(KFold(7).split(x)))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_cross_val_predict_risk_accepts_values_and_times_that_one_fold_has(frame):
    x, y = simulate(100)
    X = frame({"x": x[:, 0], "site": ["rare", *"ABC" * 33], "count": [9, *[0, 1, 1] * 33]})
    model, end = CoxRegression(), y["time"].max()
    assert np.isfinite(cross_val_predict_risk(model, X, y, [end])).all()
    with pytest.raises(ValueError, match="longest training follow-up"):
        cross_val_predict_risk(model, X, y, [end + 1])
    with pytest.raises(ValueError, match="exactly one test fold"):
        cross_val_predict_risk(model, X, y, [end], cv=ShuffleSplit(random_state=0))


def test_cross_val_predict_risk_tuned_forest_is_independent_of_n_jobs():
    x, y = simulate(100)
    model = TunedObliqueSurvivalForest(**FOREST, candidates=[{}, {"n_cuts": 1}], n_trial_trees=30)
    expected = cross_val_predict_risk(model, x, y, [0.5], cv=2)
    with joblib.parallel_config("threading"):
        assert (cross_val_predict_risk(model, x, y, [0.5], cv=2, n_jobs=2) == expected).all()


def test_predict_risk_search_over_pipeline_uses_transformed_rows():
    x, y = simulate(100)
    pipeline = make_pipeline(StandardScaler(), CoxRegression())
    search = GridSearchCV(pipeline, {"coxregression__penalty": [1.0]}, cv=2)
    with pytest.raises(TypeError, match="fitted with refit"):
        predict_risk(search, x, [0.5])
    expected = CoxRegression(1.0).fit(x, y).predict_risk(x, [0.5], given_survival_to=0.1)
    actual = predict_risk(search.fit(10 * x, y), 10 * x, [0.5], given_survival_to=0.1)
    assert_allclose(actual, expected)
