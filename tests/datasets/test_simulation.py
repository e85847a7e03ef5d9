"""The simulation has the properties that its protocol states."""

import numpy as np
import pytest

from orsf_ref.datasets import simulate_importance


def test_simulate_importance_roles_match_associations_with_outcome():
    X, y, truth = simulate_importance(40_000, random_state=0)
    assert truth.value_counts(sort=False).tolist() == [15, 15, 15, 45, 5, 5, 5]
    assert truth.index.tolist() == X.columns.tolist()
    assert y["event"].mean() == pytest.approx(0.55, abs=0.015)
    assert (y["time"][~y["event"]] == 5).all()

    def compute_z_score(values):
        return np.abs(np.corrcoef(values, y["event"])[0, 1]) * np.sqrt(len(X))

    marginal = X.apply(compute_z_score).groupby(truth)
    assert marginal.min()[["main", "nonlinear", "combination"]].min() > 4
    assert marginal.max().drop(["main", "nonlinear", "combination"]).max() < 4
    for k in range(1, 6):
        assert compute_z_score(X[f"main_{k}"] * X[f"interaction_main_{k}"]) > 4
        assert compute_z_score(X[f"nonlinear_{k}"] * X[f"interaction_nonlinear_{k}"]) > 4
        assert compute_z_score(X[f"combination_{3 * k}"] * X[f"interaction_combination_{k}"]) > 4


@pytest.mark.parametrize(("correlation", "variance"), [(0, 1), (0.15, 1.05), (0.3, 1.34)])
def test_simulate_importance_with_correlation_has_expected_variance(correlation, variance):
    X = simulate_importance(4000, correlation, random_state=1).X
    assert X.var().mean() == pytest.approx(variance, abs=0.02)
    assert X.equals(simulate_importance(4000, correlation, random_state=1).X)


def test_simulate_importance_with_invalid_argument_names_it():
    with pytest.raises(ValueError, match="n_rows"):
        simulate_importance(0)
    with pytest.raises(ValueError, match="max_correlation"):
        simulate_importance(10, 1.5)
