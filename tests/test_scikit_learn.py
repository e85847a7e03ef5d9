"""The forest inside scikit-learn's tools."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from orsf_ref import ObliqueSurvivalForest, survival_target
from orsf_ref.datasets import load_veteran
from orsf_ref.metrics import scorer
from orsf_ref_solvers import CphSolver
from tests.cohorts import simulate


class NumericTargetForest(ObliqueSurvivalForest):
    """scikit-learn's checks pass a numeric y, which this class reads as event times."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, _convert_to_outcome(y), sample_weight)

    def score(self, X, y, sample_weight=None):
        return super().score(X, _convert_to_outcome(y), sample_weight)


def _convert_to_outcome(y):
    if y is None:
        return None
    time = np.abs(np.asarray(y).ravel()).astype(float)
    return survival_target(time, np.ones(len(time), dtype=bool))


EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A weight of 2 is not two rows: sampling and minimum node sizes count each row once."
    ),
}


@parametrize_with_checks(
    [NumericTargetForest(n_estimators=5)], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_forest_passes_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def test_cross_val_score_matches_fitting_each_fold():
    X, y = load_veteran()
    forest = ObliqueSurvivalForest(20, random_state=0)
    folds = KFold(3, shuffle=True, random_state=0)
    scores = [clone(forest).fit(X.iloc[a], y[a]).score(X.iloc[b], y[b]) for a, b in folds.split(X)]
    assert cross_val_score(forest, X, y, cv=folds).tolist() == scores


def test_grid_search_over_pipeline_selects_forest_with_splits():
    pipeline = make_pipeline(StandardScaler(), ObliqueSurvivalForest(20, random_state=0))
    grid = {"obliquesurvivalforest__min_samples_leaf": [1000, 5]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(*simulate())
    assert search.cv_results_["mean_test_score"][0] == 0.5
    assert search.best_index_ == 1


@pytest.mark.parametrize("solver", ["cph", CphSolver()], ids=str)
def test_grid_search_over_solver_options_sets_them(solver):
    grid = {"solver__max_steps": [2], "solver__ties": ["breslow"]}
    search = GridSearchCV(ObliqueSurvivalForest(5, solver=solver), grid, cv=2).fit(*simulate())
    assert search.best_estimator_.fitted_solver() == CphSolver("breslow", max_steps=2)
    with pytest.raises(ValueError, match=r"no option 'steps'.*max_steps"):
        search.best_estimator_.set_params(solver__steps=1)


def test_grid_search_with_scorer_dict_passes_weights():
    x, y = simulate()
    weight, train, test = 1.0 + np.arange(150) % 5, np.arange(100), np.arange(100, 150)
    forest = ObliqueSurvivalForest(10, random_state=0)
    scoring = {"c": scorer("concordance_index")}
    search = GridSearchCV(forest, {}, scoring=scoring, refit=False, cv=[(train, test)])
    expected = forest.fit(x[train], y[train], weight[train]).score(x[test], y[test], weight[test])
    assert search.fit(x, y, sample_weight=weight).cv_results_["mean_test_c"] == [expected]
