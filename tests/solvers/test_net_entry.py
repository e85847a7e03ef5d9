"""The `net` solver with entry times."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from orsf_ref.core import Nodes, each_node
from orsf_ref.reference import compute_cox_derivatives, create_cohort
from orsf_ref.reference.solvers import compute_path_distance
from orsf_ref_solvers import NetSolver
from orsf_ref_solvers.net_cv import compute_deviance
from tests.outcome_kinds import simulate_rows

X, OUTCOME = simulate_rows("intervals", 80)
WEIGHT = np.random.default_rng(0).uniform(0.5, 2, len(X))
COHORT = create_cohort(X, OUTCOME, WEIGHT)
NODES = Nodes.single(X, OUTCOME.time, OUTCOME.event, WEIGHT / WEIGHT.mean(), entry=OUTCOME.entry)


@pytest.mark.parametrize("selection", ["size", "cv"])
def test_net_with_entry_times_returns_minima_of_the_reference_likelihood(selection):
    pytest.importorskip("glmnet")
    candidates = NetSolver(selection, tolerance=1e-12).solve(NODES).coefficients[:, 0]
    assert candidates[-1].any()
    for beta in candidates:
        assert compute_path_distance(COHORT, X[COHORT.rows], beta, mixing=0.5) < 30 * 1e-6


def test_deviance_with_entry_times_changes_as_the_reference_likelihood():
    beta = np.random.default_rng(1).normal(size=(3, X.shape[1]))
    derivatives = [compute_cox_derivatives(COHORT, X[COHORT.rows], b, "breslow") for b in beta]
    expected = -2 * np.diff([each.log_likelihood for each in derivatives])
    assert_allclose(np.diff(compute_deviance(next(each_node(NODES)), beta)), expected, 1e-10)
