"""The distribution of the `random` solver's coefficients."""

import numpy as np
import pytest
from scipy import stats

from orsf_ref import ObliqueSurvivalForest, survival_target
from orsf_ref_solvers import RandomSolver

N_TREES, N_COLUMNS = 1000, 9


def fit_root_coefficients(solver, backend):
    """Return (trees, columns). Every root is split, whatever it draws, so none is selected."""
    x = np.random.default_rng(0).normal(size=(12, N_COLUMNS))
    forest = ObliqueSurvivalForest(
        N_TREES,
        solver=solver,
        backend=backend,
        bootstrap=False,
        max_features=None,
        min_split_statistic=0,
        random_state=0,
    ).fit(x, survival_target(np.arange(12), np.ones(12, bool)))
    terms = np.concatenate([block.arrays.coefficient for block in forest.forest_.blocks])
    return terms.reshape(N_TREES, N_COLUMNS)


@pytest.mark.parametrize(("solver", "low"), [(RandomSolver(), -1), (RandomSolver(True), 0)])
def test_random_solver_coefficients_are_independent_uniform_and_equal_across_backends(solver, low):
    beta = fit_root_coefficients(solver, "numpy")
    assert low <= beta.min() < beta.max() < 1
    assert stats.kstest(beta.ravel(), stats.uniform(low, 1 - low).cdf).pvalue > 0.001

    with_next_tree = np.hstack([beta[:-1], beta[1:]])
    correlation = np.corrcoef(with_next_tree.T)[np.triu_indices(2 * N_COLUMNS, 1)]
    assert np.abs(correlation).max() < 4.5 / np.sqrt(N_TREES)  # 153 pairs: p is about 0.001.

    np.testing.assert_array_equal(fit_root_coefficients(solver, "numba"), beta)
