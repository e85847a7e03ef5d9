"""Target encoding, text codes and the policy on unknown categories."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import f_oneway

from orsf_ref import ObliqueSurvivalForest, effects, importance, survival_target
from orsf_ref.core import Outcome
from orsf_ref.inputs import Encoding, InputWarning
from orsf_ref.inputs.policy import InputPolicy


def simulate_sites(n_sites=60, n_rows=600, deviation=1.0):
    rng = np.random.default_rng(0)
    site = np.arange(n_rows) % n_sites
    time = rng.exponential(np.exp(rng.normal(0, deviation, n_sites))[site])
    X = pd.DataFrame({"site": [f"s{k:03}" for k in site], "noise": rng.normal(size=n_rows)})
    return X, Outcome(time, rng.random(n_rows) < 0.8)


@pytest.mark.parametrize(
    ("n_sites", "n_rows", "width"), [(10, 50, 9), (11, 200, 1), (30, 600, 29), (31, 3000, 1)]
)
def test_categories_if_many_or_sparse_get_one_column(n_sites, n_rows, width):
    X, outcome = simulate_sites(n_sites, n_rows)
    assert Encoding.fit_transform(X, None, outcome)[0].columns[0].width == width
    assert Encoding.fit_transform(X)[0].columns[0].width == n_sites - 1


def test_scores_of_balanced_design_are_means_shrunk_by_f_statistic():
    X, outcome = simulate_sites()
    is_at_risk = outcome.time[:, None] >= outcome.time
    residual = outcome.event - is_at_risk @ (outcome.event / is_at_risk.sum(axis=0))
    by_site = residual.reshape(10, 60).T
    expected = by_site.mean(axis=1) * (1 - 1 / f_oneway(*by_site).statistic)
    for weight in (None, np.full(600, 1e200)):
        assert_allclose(Encoding.fit_transform(X, weight, outcome)[0].columns[0].scores, expected)


def test_scores_with_repeated_or_zero_weight_rows_equal_those_without():
    X, outcome = simulate_sites()
    encoding, x = Encoding.fit_transform(X, None, outcome)
    expected = encoding.cross_fit(x, X, outcome, np.ones(600))
    rows, weight = np.tile(np.arange(600), 3), np.repeat([1.0, 1, 0], 600)
    X, outcome = X.iloc[rows], Outcome(outcome.time[rows], outcome.event[rows], rows)
    encoding, repeated = Encoding.fit_transform(X, weight, outcome)
    actual = encoding.cross_fit(repeated, X, outcome, weight)
    assert_allclose(actual, np.vstack([expected, expected, x]), atol=1e-10)


def test_cross_fit_on_noise_removes_correlation_with_own_outcome():
    X, outcome = simulate_sites(300, 1500, deviation=0)
    correlations = []
    for seed in range(40):
        shuffled = outcome[np.random.default_rng(seed).permutation(1500)]
        encoding, x = Encoding.fit_transform(X, None, shuffled)
        if encoding.varies[0]:
            cross_fitted = encoding.cross_fit(x, X, shuffled, np.ones(1500))
            assert_array_equal(cross_fitted[:, 1], x[:, 1])
            correlations.append(np.corrcoef([shuffled.time, x[:, 0], cross_fitted[:, 0]])[0, 1:])
    plain, cross_fitted = np.mean(correlations, axis=0)
    assert plain < -0.3
    assert abs(cross_fitted) < 2 / np.sqrt(1500)


def test_forest_with_scores_explains_by_category():
    X, outcome = simulate_sites()
    y = survival_target(outcome.time, outcome.event)
    forest = ObliqueSurvivalForest(30, random_state=0, backend="numpy").fit(X, y)
    assert importance.negation(forest, X, y).idxmax() == "site"
    assert effects.partial_dependence(forest, X, "site").index.tolist() == X.site[:60].tolist()
    explanation = importance.shap_values(forest, X[:3], X[:20])
    assert explanation.display_data[:, 0].tolist() == X.site[:3].tolist()


def test_scores_of_unknown_or_missing_category_are_average():
    X, outcome = simulate_sites()
    encoding = Encoding.fit_transform(X, None, outcome)[0]
    assert encoding.transform(X[:2].assign(site=["new", None]))[:, 0].tolist() == [0, 0]
    with pytest.warns(InputWarning, match="average score"):
        encoding.transform(X.assign(site="new"))


@pytest.mark.parametrize("n_words", [0, 1, 5, 30, 300])
def test_text_codes_with_any_number_of_words_are_categories(n_words):
    cells = list("1234") * 50 + ["missing"] * n_words
    column = Encoding.fit_transform(pd.DataFrame({"grade": cells}))[0].columns[0]
    assert (column.kind, column.labels) == ("unordered", tuple(dict.fromkeys(cells)))


def test_unknown_categories_policy_decides_between_error_and_imputation():
    encoding = Encoding.fit_transform([["a"], ["b"], ["b"]])[0]
    with pytest.raises(ValueError, match="unknown_categories='missing'"):
        encoding.transform([["c"]])
    actual = encoding.transform([["c"]], policy=InputPolicy("error", "missing"))
    assert_array_equal(actual, encoding.transform([["b"]]))
    with pytest.raises(ValueError, match="in 1 of 100 row"):
        encoding.transform([["c"]] + [["a"]] * 99, policy=InputPolicy(unknown_categories="error"))
