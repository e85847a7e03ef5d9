"""The default ranking detects effects of any shape."""

import numpy as np
import pandas as pd
import pytest

from orsf_ref import ObliqueSurvivalForest, effects, importance, survival_target
from tests.perturbation.examples import get_example


@pytest.mark.parametrize("slope", [0.0, 0.7])
def test_default_rankings_with_u_shaped_effect_rank_it_first(slope):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 4))
    time = rng.exponential(np.exp(-(x[:, 2] ** 2) - slope * x[:, 1]))
    y = survival_target(np.minimum(time, 1), time <= 1)
    forest = ObliqueSurvivalForest(50, random_state=0).fit(x, y)
    assert abs(importance.negation(forest, x, y)["x2"]) < 0.03
    assert importance.combined(forest, x, y).idxmax() == "x2"
    assert effects.summary(forest, x, y).index[0][0] == "x2"
    assert effects.backward_selection(forest, x, y).loc[1, "variables"] == ["x2"]


@pytest.mark.parametrize(
    "options",
    [{}, {"out_of_bag": False, "scoring": "neg_brier_score", "groups": {"both": ["age", "site"]}}],
)
def test_combined_with_any_options_matches_formula(options):
    example = get_example()
    arguments = example.forest, example.X, example.y, example.weight
    negation = importance.negation(*arguments, **options)
    permutation = importance.permutation(*arguments, random_state=3, **options)
    expected = np.maximum(negation / 4, permutation + min(permutation.min(), 0))
    actual = importance.combined(*arguments, random_state=3, **options)
    pd.testing.assert_series_equal(actual, expected.rename("combined"))
