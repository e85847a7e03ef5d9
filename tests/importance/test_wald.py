"""ANOVA importance against Wald tests that are computed independently of the forest."""

import numpy as np
import pytest
from sklearn.feature_selection import SelectFromModel

from orsf_ref import ObliqueSurvivalForest, importance
from tests.cohorts import simulate
from tests.perturbation.examples import get_example


def compute_score_statistic(x, y):
    """U^2 / I at 0, without ties: the Wald statistic of one Newton step."""
    at_risk = [x[y["time"] >= time] for time in y["time"][y["event"]]]
    score = x[y["event"]].sum() - sum(rows.mean() for rows in at_risk)
    return score**2 / sum(rows.var() for rows in at_risk)


def test_anova_single_split_counts_p_value_below_one_percent():
    statistics = []
    for seed in range(25):
        x, y = simulate(30, 1, seed)
        forest = ObliqueSurvivalForest(
            1, bootstrap=False, min_samples_split=30, min_split_statistic=0, random_state=0
        )
        statistics.append(compute_score_statistic(x[:, 0], y))
        assert importance.anova(forest.fit(x, y))["x0"] == (statistics[-1] > 2.5758293**2)
    assert max(statistics) > 7
    assert any(3.85 < statistic < 6.6 for statistic in statistics)


def test_anova_categorical_variable_pools_dummies_over_blocks():
    forest = get_example().forest
    blocks = forest.forest_.blocks
    significant = sum(block.significant[1:4].sum() for block in blocks)
    tested = sum(column in (1, 2, 3) for block in blocks for column in block.arrays.column)
    actual = importance.anova(forest)
    assert list(actual.index) == list(get_example().X)
    assert actual["site"] == significant / tested > 0
    assert actual["flat"] == 0
    assert importance.anova(forest, groups={"g": ["site", "flat"]})["g"] == actual["site"]
    assert forest.feature_importances_.tolist() == actual.tolist()


def test_anova_in_select_from_model_selects_informative_column():
    x, y = simulate(300)
    selector = SelectFromModel(ObliqueSurvivalForest(20, random_state=0)).fit(x, y)
    assert np.flatnonzero(selector.get_support()).tolist() == [0]


def test_anova_solver_without_p_values_raises():
    forest = ObliqueSurvivalForest(2, solver="random")
    assert not hasattr(forest, "feature_importances_")
    forest.fit(*simulate())
    with pytest.raises(ValueError, match="the solver 'random' gives none"):
        importance.anova(forest)
    with pytest.raises(AttributeError, match="the solver 'random' gives none"):
        _ = forest.feature_importances_
