"""`fast` and `cph` against R's coxph (see expected_cox.R), and against a closed-form case."""

import json
from pathlib import Path

import numpy as np
import pytest

from orsf_ref import ObliqueSurvivalForest, survival_target
from orsf_ref.core import Nodes
from orsf_ref.core.forest import WALD_CRITICAL
from orsf_ref_solvers import CphSolver, FastSolver

CASES = json.loads(Path(__file__).with_name("expected_cox.json").read_text())["cases"]
TOLERANCE = {"fast": 1e-9, "cph": 1e-6}

CLOSED_FORM_CASE = {
    "x": [[1], [1], [1], [0], [0], [0]],
    "time": [1, 1, 6, 6, 8, 9],
    "event": [1, 0, 1, 1, 0, 1],
    "weight": [1] * 6,
}

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
every_solver = pytest.mark.parametrize(
    "solver",
    [
        solver_class(ties)
        for solver_class in (FastSolver, CphSolver)
        for ties in ("efron", "breslow")
    ],
    ids=lambda solver: f"{solver.name}-{solver.ties}",
)
every_backend = pytest.mark.parametrize("backend", ["numpy", "numba"])


def get_arrays(case):
    x, time, weight = (np.array(case[name], float) for name in ("x", "time", "weight"))
    return x, time, np.array(case["event"], bool), weight


def fit_root_split(solver, backend, case):
    """Return the coefficients of a root that has every row and column, and its Wald counts."""
    x, time, event, weight = get_arrays(case)
    forest = ObliqueSurvivalForest(
        1,
        solver=solver,
        backend=backend,
        bootstrap=False,
        max_features=None,
        min_samples_split=len(x),
        min_events_split=1,
        min_samples_leaf=1,
        min_split_statistic=0,
        random_state=0,
    ).fit(x, survival_target(time, event), weight)
    (block,) = forest.forest_.blocks
    assert sorted(block.arrays.column) == list(range(x.shape[1]))
    beta = block.arrays.coefficient[np.argsort(block.arrays.column)]
    return beta / forest.encoding_.scale, block.significant


@every_case
@every_solver
def test_solve_single_node_matches_coxph(solver, case):
    result, expected = solver.solve(Nodes.single(*get_arrays(case))), case[solver.ties][solver.name]
    np.testing.assert_allclose(result.coefficients[0], expected["beta"], TOLERANCE[solver.name])
    np.testing.assert_allclose(result.wald[0], expected["wald"], TOLERANCE[solver.name])


@every_case
@every_solver
@every_backend
def test_fit_root_split_matches_coxph(backend, solver, case):
    beta, significant = fit_root_split(solver, backend, case)
    expected = case[solver.ties][solver.name]
    np.testing.assert_allclose(beta, expected["beta"], TOLERANCE[solver.name])
    wald = np.array(expected["wald"]) / np.mean(case["weight"])  # The forest's weights have mean 1.
    np.testing.assert_array_equal(significant, wald > WALD_CRITICAL)


# With r = exp(beta), Breslow's score is 0 where r^2 - 3r - 6 = 0, and Efron's where
# r^3 - 23r - 30 = 0.
@pytest.mark.parametrize(
    ("solver", "expected"),
    [
        (FastSolver("breslow"), 8 / 5),
        (FastSolver("efron"), 156 / 83),
        (CphSolver("breslow"), np.log((3 + np.sqrt(33)) / 2)),
        (CphSolver("efron"), np.log(np.roots([1, 0, -23, -30]).max())),
    ],
    ids=repr,
)
@every_backend
def test_fit_closed_form_case_matches_exact_coefficient(backend, solver, expected):
    beta, _ = fit_root_split(solver, backend, CLOSED_FORM_CASE)
    np.testing.assert_allclose(beta, [expected], TOLERANCE[solver.name])


@every_solver
def test_solve_dependent_column_gives_zero_coefficient(solver):
    case = CASES["ties_weighted"]
    x, *outcome = get_arrays(case)
    nodes = Nodes.single(np.column_stack([x, x[:, 0] - 3 * x[:, 2]]), *outcome)
    expected = [*case[solver.ties][solver.name]["beta"], 0]
    np.testing.assert_allclose(solver.solve(nodes).coefficients[0], expected, 1e-6)


@pytest.mark.parametrize(
    "options", [{"ties": "exact"}, {"max_steps": 0}, {"max_steps": 1.5}, {"tolerance": np.nan}]
)
def test_cph_solver_with_invalid_option_names_it(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must be"):
        CphSolver(**options)


@every_solver
def test_solve_column_of_adjacent_floats_matches_rescaled_column(solver):
    x, time, event, _ = get_arrays(CLOSED_FORM_CASE)
    spacing = np.spacing(0.3)
    original, narrow = (solver.solve(Nodes.single(z, time, event)) for z in (x, 0.3 + spacing * x))
    assert narrow.coefficients * spacing == pytest.approx(original.coefficients, rel=1e-9)
    assert narrow.wald == pytest.approx(original.wald, rel=1e-9)
