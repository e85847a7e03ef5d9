"""A `node_solver` of a `numba.njit` function, on both backends."""

import pickle
import re

import numba
import numpy as np
import pytest

import orsf_ref
from orsf_ref import ObliqueSurvivalForest, node_solver
from orsf_ref.core import Cohort, Directions, NumpyBackend, Outcome, Settings, SolverError
from orsf_ref.datasets import load_veteran
from orsf_ref_conformance import assert_conforms
from orsf_ref_numba import NumbaBackend
from orsf_ref_numba.growth import block
from orsf_ref_solvers import FastSolver
from tests.numba_backend.test_agreement import (
    assert_dirty_arena_is_harmless,
    assert_same_arrays,
    make_problem,
)
from tests.numba_backend.test_designs import make_design_problem
from tests.outcome_kinds import DESIGNS

BACKENDS = pytest.mark.parametrize(
    "backend", [NumpyBackend(), NumbaBackend()], ids=lambda b: b.name
)
X, y = load_veteran()


@node_solver
@numba.njit
def cox_score(x, time, event, weight, generator, entry):
    u = np.zeros(x.shape[1])
    for e in range(len(x)):
        if event[e]:
            total, change = 0.0, np.zeros(len(u))
            for i in range(len(x)):
                if entry[i] < time[e] <= time[i]:
                    total += weight[i]
                    for j in range(len(u)):
                        change[j] += weight[i] * (x[e, j] - x[i, j])
            for j in range(len(u)):
                u[j] += weight[e] * change[j] / total
    return u


@node_solver(gives_p_values=True, events_per_column=2)
@numba.njit
def random_candidates(x, time, event, weight, generator, *, max_count=2, tolerance="none"):
    """Draw 32-bit, 64-bit and floating-point numbers. `tolerance` is also a built-in's option."""
    count, k = generator.integers(1, max_count + 1), x.shape[1]
    coefficients = generator.standard_normal((count, k)) * (tolerance == "none")
    coefficients[0, 0] += generator.integers(0, 2)
    return Directions(coefficients, generator.random(count) + 0.5, wald=8 * generator.random(k))


@node_solver
@numba.njit
def faulty(x, time, event, weight, generator, *, fault=0, size=0, value=1.0):
    """Return `value` for each column. At the nodes of `size` rows, make error number `fault`."""
    u = np.full(x.shape[1], value)
    if len(x) != size:
        return u
    if fault == 0:
        raise ValueError("no direction", len(x))
    if fault == 1:
        u[0] = x[len(x), 0]
    elif fault == 2:
        u[0] = 1 / (len(x) - size)
    elif fault == 3:
        u[1] = np.nan
    elif fault == 4:
        u[1] = -1e201
    elif fault == 5:
        return u[1:]
    elif fault == 6:
        return np.full(1000, value)
    else:
        return None
    return u


def grow_trees(backend, solver, trees=range(3, 5)):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 3))
    outcome = Outcome(rng.exponential(np.exp(x.sum(axis=1))), np.ones(150, bool))
    cohort = Cohort.from_outcome(x, outcome, np.ones(150))
    settings = Settings(max_features=3, max_samples=150, min_split_statistic=0.0)
    return backend.grow(cohort, settings, solver, 7, trees)


@pytest.mark.parametrize("design", ["right_censored", *DESIGNS])
def test_grow_compiled_solver_matches_numpy(design, monkeypatch):
    for seed in range(12):
        if seed == 9:  # Every node is divided among the lanes.
            monkeypatch.setattr(block, "MAX_LANE_ROWS", 0)
        sizes = 2, 9, 33, 130, 300
        if design == "right_censored":
            problem = make_problem(seed, sizes)
        else:
            problem = make_design_problem(design, seed, sizes)
        assert_same_arrays(*problem, cox_score, seed, range(2))


@pytest.mark.parametrize("max_count", [1, 3, 20])
def test_grow_random_candidates_match_numpy(max_count):
    for seed in range(8):
        sizes = 9, 130, 1100
        problem = make_design_problem("competing", seed, sizes) if seed % 2 else None
        problem = problem or make_problem(seed, sizes)
        assert_same_arrays(*problem, random_candidates(max_count=max_count), seed, range(3))


def test_grow_compiled_solver_in_dirty_arena_keeps_trees(monkeypatch):
    problems = [
        (*make_problem(seed), random_candidates(max_count=20), 0, range(2)) for seed in range(8)
    ]
    assert_dirty_arena_is_harmless(problems, 0x7FF8 << 48, monkeypatch)


@pytest.mark.parametrize("value", [0.0, 1e-300, 1e200])
def test_grow_extreme_coefficients_match_numpy(value):
    expected, actual = (grow_trees(b(), faulty(value=value)) for b in (NumpyBackend, NumbaBackend))
    np.testing.assert_array_equal(actual.arrays.children, expected.arrays.children)


def test_grow_new_solver_does_not_recompile_grower():
    grow_trees(NumbaBackend(), FastSolver())
    signatures = list(block._grow_trees.signatures)
    grow_trees(NumbaBackend(), faulty(value=2.0))
    assert block._grow_trees.signatures == signatures


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (0, "it raised ValueError('no direction', "),
        (1, "it raised IndexError('index is out of bounds')"),
        (2, "it raised ZeroDivisionError"),
        (3, "coefficients contains nan"),
        (4, "coefficients contains -1e+201"),
        (5, "coefficients has shape (2,); expected (3,)"),
        (6, "coefficients has shape (1000,); expected (3,)"),
        (7, "it returned NoneType"),
    ],
)
def test_grow_faulty_solver_names_same_node_on_both_backends(fault, reason):
    sizes = []

    @node_solver
    def record_size(x, time, event, weight, generator):
        sizes.append(len(x))
        return np.ones(3)

    grow_trees(NumpyBackend(), record_size)
    solver, messages = faulty(fault=fault, size=min(n for n in sizes if sizes.count(n) == 1)), []
    for backend in NumpyBackend(), NumbaBackend():
        with pytest.raises(SolverError, match=re.escape(reason)) as caught:
            grow_trees(backend, solver)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
    assert re.match(
        r"Solver 'faulty' failed at node [LR]{2,} of tree [34] \(\d+ rows\)", messages[1]
    )


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x, t, e, w, g: 1.0, "coefficients has shape ()"),
        (lambda x, t, e, w, g: (x[0], x[0]), "it returned tuple"),
        (lambda x, t, e, w, g: x[:0], "coefficients has shape (0, 3)"),
        (lambda x, t, e, w, g: Directions(x[:2], (1.0, -1.0)), "multipliers contains -1.0"),
        (lambda x, t, e, w, g: Directions(x[:2], w[:3]), "multipliers has shape (3,)"),
        (lambda x, t, e, w, g: Directions(x[0], wald=w[:3]), "but gives_p_values=False"),
    ],
)
def test_grow_invalid_result_raises_solver_error(function, reason):
    with pytest.raises(SolverError, match=rf"the root of tree 3 .*{re.escape(reason)}"):
        grow_trees(NumbaBackend(), node_solver(numba.njit(function)), range(3, 4))


@BACKENDS
def test_grow_unsupported_code_reports_numba_error(backend):
    @node_solver
    @numba.njit
    def unsupported(x, time, event, weight, generator):
        return x.missing

    with pytest.raises(SolverError, match=r"(?s)'unsupported'.*Numba cannot compile it.*'missing'"):
        grow_trees(backend, unsupported)


def test_fit_compiled_solver_pickles_saves_and_passes_audit(tmp_path):
    solver = random_candidates(max_count=3)
    forest = ObliqueSurvivalForest(4, solver=solver, random_state=0, n_jobs=2).fit(X, y)
    assert forest.backend_ == "numba"
    forest.save(tmp_path / "forest.orsf")
    for copy in orsf_ref.load(tmp_path / "forest.orsf"), pickle.loads(pickle.dumps(forest)):
        np.testing.assert_array_equal(copy.predict(X), forest.predict(X))
    assert copy.solver == solver
    assert orsf_ref.audit(forest, X, y).passed


def test_fit_local_compiled_solver_in_processes_matches_threads():
    solver = node_solver(numba.njit(lambda x, t, e, w, g: Directions(x[0])), name="first_row")
    expected, actual = (
        ObliqueSurvivalForest(60, solver=solver, backend=backend, random_state=0, n_jobs=2)
        for backend in ("numba", "numpy")
    )
    np.testing.assert_allclose(actual.fit(X, y).predict(X), expected.fit(X, y).predict(X))


def test_conformance_compiled_solver_passes():
    assert_conforms(solver=cox_score)
