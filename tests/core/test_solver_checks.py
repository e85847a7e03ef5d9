"""A solver's errors are reported with its name and the node."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

from orsf_ref import ObliqueSurvivalForest, node_solver, survival_target
from orsf_ref.core import Directions, SolverError

N = 40
X = np.random.default_rng(0).normal(size=(N, 2))
y = survival_target(np.arange(N), np.ones(N, bool))
ROOT_ERROR_PREFIX = r"^Solver 'bad' failed at the root of tree \d+ \(40 rows\): "


@dataclass(frozen=True)
class BatchedSolver:
    solve: Callable
    gives_p_values: bool = False

    name = "bad"
    events_per_column = 0


def create_solver(compute_result, **attributes):
    return node_solver(
        lambda x, time, event, weight, generator: compute_result(x), name="bad", **attributes
    )


def create_ones(nodes):
    return np.ones(nodes.columns.shape)


def fit(solver, n_estimators=3, X=X, **parameters):
    settings = {"bootstrap": False, "min_split_statistic": 0, "random_state": 0, **parameters}
    return ObliqueSurvivalForest(n_estimators, solver=solver, **settings).fit(X, y)


ERRORS = [
    (create_solver(lambda x: np.ones(3)), "coefficients has shape (3,); expected (2,)"),
    (create_solver(lambda x: np.ones((2, 1))), "coefficients has shape (2, 1); expected (2, 2)"),
    (create_solver(lambda x: np.ones((0, 2))), "coefficients has shape (0, 2); expected (1, 2)"),
    (create_solver(lambda x: 1.0), "coefficients has shape (); expected (2,)"),
    (create_solver(lambda x: [1, np.nan]), "coefficients contains nan"),
    (create_solver(lambda x: [1, -np.inf]), "coefficients contains -inf"),
    (create_solver(lambda x: [1, 1e300]), "coefficients contains 1e+300"),
    (create_solver(lambda x: [1, 1j]), "coefficients has dtype complex128"),
    (create_solver(lambda x: None), "it returned NoneType; expected an array"),
    (create_solver(lambda x: (x[0], x[0] ** 2)), "it returned tuple; expected an array"),
    (create_solver(lambda x: 1 / 0), "it raised ZeroDivisionError('division by zero')"),
    (
        create_solver(lambda x: x.fill(0)),
        "it raised ValueError('assignment destination is read-only')",
    ),
    (create_solver(lambda x: x[0], gives_p_values=True), "it returned no Wald statistics"),
    (create_solver(lambda x: Directions(x[0], wald=x[0] ** 2)), "it returned Wald statistics, but"),
    (create_solver(lambda x: Directions(x[:2], np.ones(3))), "multipliers has shape (3,)"),
    (create_solver(lambda x: Directions(x[:2], -np.ones(2))), "multipliers contains -1.0"),
    (BatchedSolver(create_ones), "it returned ndarray; expected Directions"),
    (BatchedSolver(lambda n: Directions(create_ones(n).T)), "coefficients has shape (2, 1)"),
    (BatchedSolver(lambda n: Directions(create_ones(n) * np.nan)), "coefficients contains nan"),
    (
        BatchedSolver(lambda n: Directions(create_ones(n), wald=-create_ones(n)), True),
        "wald contains -1.0",
    ),
]


@pytest.mark.parametrize(("solver", "message"), ERRORS, ids=[message for _, message in ERRORS])
def test_fit_with_invalid_solver_result_describes_error(solver, message):
    with pytest.raises(SolverError, match=ROOT_ERROR_PREFIX + re.escape(message)):
        fit(solver)


def test_fit_with_error_at_one_node_names_that_node():
    # The first column that varies in a node is cut. So the root splits the times at 20, and its
    # children split them at 10 and 30: the node "RL" holds the times 20 to 29.
    bits = np.column_stack([np.arange(N) // 20, np.arange(N) // 10 % 2, np.arange(N) % 2])

    def solve(nodes):
        first = np.where(nodes.columns < 0, 3, nodes.columns).min(axis=1, keepdims=True)
        is_invalid = (nodes.time[:, :1] == 20) & (first == 2)
        return Directions(np.where(is_invalid, np.nan, nodes.columns == first))

    with pytest.raises(SolverError, match=r"at node RL of tree 0 \(10 rows\): .* contains nan"):
        fit(BatchedSolver(solve), n_estimators=1, X=bits, max_features=None)


def test_solver_error_from_exception_has_it_as_cause():
    with pytest.raises(SolverError) as error_info:
        fit(create_solver(lambda x: {}["key"]))
    assert isinstance(error_info.value.__cause__, KeyError)


def test_fit_with_error_only_in_batches_reports_batch_size():
    solver = BatchedSolver(lambda nodes: Directions(np.ones((1, 2))))
    with pytest.raises(
        SolverError, match="in a batch of 3 nodes, each of which succeeds separately"
    ):
        fit(solver)


def test_fit_with_missing_package_raises_import_error():
    with pytest.raises(ImportError, match=r"(?s)absent_package.*by the solver 'bad'"):
        fit(create_solver(lambda x: __import__("absent_package")))


def test_fit_with_error_in_worker_process_reports_same_message():
    with pytest.raises(
        SolverError, match=ROOT_ERROR_PREFIX + "it raised ZeroDivisionError"
    ) as error_info:
        fit(create_solver(lambda x: 1 / 0), n_estimators=300, n_jobs=2)
    assert "in <lambda>" in str(error_info.value.__cause__)  # The worker's traceback, as text.


def test_batched_solver_input_arrays_are_read_only():
    writeable = {}

    def solve(nodes):
        for name, value in {**vars(nodes), **vars(nodes.outcome), **vars(nodes.risk_sets)}.items():
            if isinstance(value, np.ndarray) and not name.startswith("_"):
                writeable[name] = writeable.get(name, False) or value.flags.writeable
        return Directions(create_ones(nodes))

    fit(BatchedSolver(solve))
    assert {"x", "time", "event", "weight", "ever_at_risk"} <= writeable.keys()
    assert not any(writeable.values())
