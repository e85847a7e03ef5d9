"""The `net` solver on both backends, against R's glmnet and the conditions for an optimum.

Error bounds
------------
Scale the columns to unit variance, and take the log-likelihood per unit of weight. Let e be the
Karush-Kuhn-Tucker residuals of the coefficients b, and mu the smallest eigenvalue of the
information plus the ridge's penalty. The objective is mu-strongly convex near its optimum b*, so

    |b - b*|_2 <= |e|_2 / mu <= sqrt(k) max_j |e_j| / mu.

glmnet stops when a sweep's changes all have v_j d_j^2 < threshold, where v_j, the j-th diagonal
entry of its approximation V of the information, is at most v = max_j sum_i r_i H_i z_ij^2.
Condition j held exactly when coefficient j was set, and later changes have moved it by at most

    sum_l |V_jl d_l| <= sum_l sqrt(v_j v_l) |d_l| <= k sqrt(v threshold).

Its outer loop updates V, stops by the same test, and doubles the bound. So

    max_j |e_j| <= 2 k sqrt(v threshold).

The compiled solver stops at a Newton step d with d' I d <= threshold, and takes that step. The
residual is the quadratic's error, so max_j |e_j| <= threshold * (the largest range of a column).
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orsf_ref import ObliqueSurvivalForest, datasets
from orsf_ref.core import Cohort, Nodes, NumpyBackend, Settings, draws, each_node
from orsf_ref.core.attempt import derive_attempt_key
from orsf_ref_numba import NumbaBackend
from orsf_ref_numba.growth import block
from orsf_ref_solvers import FastSolver, NetSolver, net_cv, net_path
from tests.cohorts import simulate

EXPECTED = json.loads(Path(__file__).with_name("expected_net.json").read_text())
CASES = EXPECTED["cases"]
CV_CASES = [name for name, case in CASES.items() if "candidates" in case]
BACKENDS = {"numpy": NumpyBackend(), "numba": NumbaBackend()}
THRESHOLD = {"numpy": 1e-12, "numba": NetSolver().tolerance}
ROOT_KEY = int(draws.draw(derive_attempt_key(draws.draw(0, 0), 0), draws.SOLVER)[0])


class Problem:
    """One node, and its likelihood written out risk set by risk set."""

    def __init__(self, x, time, event, weight, mixing=0.5, size=None, **_):
        self.x, self.time, self.weight = (np.array(a, float) for a in (x, time, weight))
        self.event, self.mixing, self.size = np.array(event, bool), mixing, size
        self.fraction = self.weight / self.weight.sum()
        centred = self.x - self.fraction @ self.x
        self.scale = np.sqrt(self.fraction @ centred**2)
        self.z = centred / self.scale

    def create_solver(self, backend, selection="size"):
        return NetSolver(selection, self.size, self.mixing, THRESHOLD[backend])

    def create_nodes(self):
        return Nodes.single(self.x, self.time, self.event, self.weight, ROOT_KEY)

    def fit_root(self, backend, solver):
        """Return the coefficients of a tree that splits all the rows once, on all the columns."""
        n, k = self.x.shape
        settings = Settings(k, n, False, n, 1, 1, 0, n, 1, min_split_statistic=0.0)
        cohort = Cohort.of(self.x, self.time, self.event, self.weight)
        tree = BACKENDS[backend].grow(cohort, settings, solver, 0, range(1)).arrays
        return np.bincount(tree.column, tree.coefficient, k)

    def compute_derivatives(self, beta):
        """Return the score, the information, and v."""
        r = self.fraction * np.exp(self.z @ (beta * self.scale))
        risk = r * (self.time >= self.time[self.event, None])
        risk /= risk.sum(axis=1, keepdims=True)
        d, mean = self.fraction[self.event], risk @ self.z
        moment = self.z.T * (d @ risk) @ self.z
        return d @ (self.z[self.event] - mean), moment - mean.T * d @ mean, moment.diagonal().max()

    def compute_residual_bound(self, backend, threshold, beta):
        if backend == "numba":
            return threshold * np.ptp(self.z, axis=0).max()
        return 2 * len(beta) * np.sqrt(self.compute_derivatives(beta)[2] * threshold)

    def assert_equals(self, actual, point, backend):
        beta = np.array(point["beta"])
        active = np.flatnonzero(beta)
        np.testing.assert_array_equal(np.flatnonzero(actual), active)
        if len(active):
            information = self.compute_derivatives(beta)[1][np.ix_(active, active)]
            mu = np.linalg.eigvalsh(information)[0] + point["penalty"] * (1 - self.mixing)
            solver_bound = self.compute_residual_bound(backend, THRESHOLD[backend], beta)
            glmnet_bound = self.compute_residual_bound("numpy", EXPECTED["threshold"], beta)
            error = np.linalg.norm((actual - beta) * self.scale)
            assert error <= np.sqrt(len(beta)) * (solver_bound + glmnet_bound) / mu


def create_random_problem(seed, min_rows=8):
    """Small, and often correlated, skewed, tied or unevenly weighted."""
    rng = np.random.default_rng(seed)
    n, k = rng.choice([min_rows, 24, 65]), rng.choice([1, 2, 3, 5, 9])
    x = rng.normal(size=(n, k)) + rng.choice([0, 1]) * rng.normal(size=(n, 1))
    time = rng.exponential(size=n) / np.exp(rng.choice([0, 1]) * x[:, 0])
    time = time.argsort().argsort() // rng.choice([1, 3])
    event = (rng.random(n) < 0.7) | (time == 0)
    weight = rng.lognormal(sigma=rng.choice([0, 1.5]), size=n)
    return Problem(np.exp(1.5 * x) if seed % 2 else x, time, event, weight)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", CASES)
def test_net_size_selection_matches_glmnet(name, backend):
    problem = Problem(**CASES[name])
    actual = problem.fit_root(backend, problem.create_solver(backend))
    problem.assert_equals(actual, CASES[name]["chosen"], backend)


@pytest.mark.parametrize("name", CASES)
def test_net_default_tolerance_reproduces_glmnet_iterates(name):
    problem = Problem(**CASES[name])
    actual = (
        NetSolver(size=problem.size, mixing=problem.mixing)
        .solve(problem.create_nodes())
        .coefficients
    )
    np.testing.assert_allclose(actual[0, 0], CASES[name]["chosen_by_default"]["beta"], atol=1e-10)


@pytest.mark.parametrize("name", CV_CASES)
def test_net_cv_candidates_match_cv_glmnet(name):
    problem = Problem(**CASES[name])
    actual = problem.create_solver("numpy", "cv").solve(problem.create_nodes())
    assert actual.multipliers[:, 0].tolist() == [1 / (1 + 0.5 * u) for u in range(3)]
    for beta, point in zip(actual.coefficients[:, 0], CASES[name]["candidates"], strict=True):
        problem.assert_equals(beta, point, "numpy")


@pytest.mark.parametrize("name", CV_CASES)
def test_net_cv_on_numba_matches_cv_glmnet_losses_and_candidate(name, monkeypatch):
    case, problem = CASES[name], Problem(**CASES[name])
    solver = problem.create_solver("numba", "cv")
    scratch = block.make_net(solver, len(problem.x) + 16, problem.x.shape[1])
    monkeypatch.setattr(block, "make_net", lambda *_: scratch)
    actual = problem.fit_root("numba", solver)

    loss = scratch.loss.reshape(-1, net_cv.N_FOLDS)[: len(case["loss"])]
    # A held-out loss is first order in the coefficients, whose bounds here are about 1e-5.
    mean = np.average(loss, axis=1, weights=scratch.fold_weight)
    np.testing.assert_allclose(mean, case["loss"], rtol=1e-5)
    selected = problem.fit_root("numpy", problem.create_solver("numpy", "cv"))
    point = min(case["candidates"], key=lambda point: np.abs(point["beta"] - selected).max())
    problem.assert_equals(actual, point, "numba")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(60))
def test_net_random_problem_is_optimal_for_a_grid_penalty(seed, backend):
    problem = create_random_problem(seed)
    beta = problem.fit_root(backend, problem.create_solver(backend))
    n, k = problem.x.shape
    grid = np.geomspace(1, 1e-2 if n < k else 1e-4, 100)[:, None]
    lasso = ridge = np.abs(problem.compute_derivatives(np.zeros(k))[0]).max() * grid
    score, b = problem.compute_derivatives(beta)[0], beta * problem.scale
    residual = np.where(
        b == 0, np.abs(score) - lasso, np.abs(score - ridge * b - lasso * np.sign(b))
    )
    assert beta.any()
    assert residual.max(axis=1).min() <= problem.compute_residual_bound(
        backend, THRESHOLD[backend], beta
    )


@pytest.mark.parametrize(("selection", "n_nodes"), [("size", 300), ("cv", 25)])
def test_net_random_problem_selects_same_point_on_both_backends(selection, n_nodes):
    """Neighbouring points are a percent or more apart; a near tie may select either."""
    agree = []
    for seed in range(n_nodes):
        problem = create_random_problem(seed, min_rows=8 if selection == "size" else 40)
        solver = NetSolver(selection, tolerance=1e-11)
        numba_result, numpy_result = (
            problem.fit_root(name, solver) * problem.scale for name in ("numba", "numpy")
        )
        agree.append(
            np.linalg.norm(numba_result - numpy_result) <= 0.005 * np.linalg.norm(numpy_result)
        )
    assert np.mean(agree) >= 0.96


def test_net_on_numba_with_low_weight_outlier_continues_path():
    """The quadratic at 0 overstates the gain here, which must not trigger the stopping rule."""
    rng = np.random.default_rng(0)
    for _ in range(40):
        x, weight = rng.normal(size=(20, 3)), rng.lognormal(size=20)
        x[0, 0], weight[0] = 100, 0.1
        problem = Problem(x, np.arange(20), (rng.random(20) < 0.4) | (np.arange(20) == 0), weight)
        solver = NetSolver(tolerance=1e-11)
        numba_result, numpy_result = (
            problem.fit_root(name, solver) != 0 for name in ("numba", "numpy")
        )
        np.testing.assert_array_equal(numba_result, numpy_result)


@pytest.mark.parametrize(("selection", "n_trees"), [("size", 20), ("cv", 3)])
def test_net_forest_on_both_backends_nearly_agrees(selection, n_trees):
    """One row that changes sides changes a subtree, so this counts rows, not whole trees."""
    X, y = datasets.load_veteran()
    solver = NetSolver(selection, tolerance=1e-10)
    numba_result, numpy_result = (
        ObliqueSurvivalForest(n_trees, solver=solver, backend=name, random_state=0).fit(X, y)
        for name in ("numba", "numpy")
    )
    assert (numba_result.apply(X) == numpy_result.apply(X)).mean() >= 0.9
    assert np.corrcoef(numba_result.predict(X), numpy_result.predict(X))[0, 1] >= 0.99


@pytest.mark.parametrize("name", ["ties and weights", "more columns than rows"])
def test_fit_path_direct_call_matches_public_coxnet(name):
    from glmnet import CoxNet
    from glmnet.cox import CoxFamily

    node = next(each_node(Problem(**CASES[name]).create_nodes()))
    outcome = pd.DataFrame({"time": node.time, "status": node.event * 1, "weight": node.weight})
    family = CoxFamily(event_id="time", status_id="status", tie_breaking="breslow")
    centred = node.x - np.average(node.x, axis=0, weights=node.weight)
    public = CoxNet(family=family, alpha=0.5, weight_id="weight").fit(centred, outcome)
    path = net_path.fit_path(node, mixing=0.5, tolerance=1e-7)
    np.testing.assert_allclose(path.penalty, public.lambda_values_, rtol=1e-10)
    np.testing.assert_allclose(path.coefficients, public.coefs_, atol=1e-10)


@pytest.mark.parametrize("selection", ["size", "cv"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_net_with_zero_score_gives_no_split(backend, selection):
    problem = Problem(np.tile([[0.1], [0.7]], (6, 1)), np.arange(12) // 2, [1] * 12, [1] * 12)
    assert not problem.fit_root(backend, NetSolver(selection)).any()


def test_net_without_glmstar_fails_only_on_numpy(monkeypatch):
    monkeypatch.setitem(sys.modules, "glmnet._coxnet", None)
    net_path._load_coxnet.cache_clear()
    X, y = datasets.load_veteran()
    forest = ObliqueSurvivalForest(2, solver="net")
    assert forest.fit(X, y).backend_ == "numba"
    with pytest.raises(ImportError, match=r"needs glmstar.*`net` extra"):
        forest.set_params(backend="numpy").fit(X, y)


@pytest.mark.parametrize(
    "option", [{"selection": "aic"}, {"size": 0}, {"size": 2.5}, {"mixing": 0}, {"tolerance": 0}]
)
def test_net_solver_with_invalid_option_names_it(option):
    with pytest.raises(ValueError, match=f"^{next(iter(option))} must be"):
        replace(NetSolver(), **option)


def test_net_block_size_on_numpy_divides_forest_among_jobs():
    x, y = simulate(200)
    cohort, settings = Cohort.of(x, y["time"], y["event"], np.ones(200)), Settings(2, 200)
    assert NumpyBackend().block_size(cohort, settings, NetSolver()) <= 20
    assert NumpyBackend().block_size(cohort, settings, FastSolver()) >= 500
    forest = ObliqueSurvivalForest(40, solver="net", backend="numpy", min_samples_leaf=90, n_jobs=2)
    assert len(forest.fit(x, y).forest_.blocks) >= 2
