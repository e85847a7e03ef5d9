"""The checks of a solver's contract, and their messages."""

import threading
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import pytest

from orsf_ref.core import Directions, node_solver
from orsf_ref_conformance import assert_conforms, check


@node_solver
def solve_gaussian(x, time, event, weight, generator):
    return generator.normal(size=x.shape[1])


@node_solver
def solve_least_squares(x, time, event, weight, generator):
    return np.linalg.solve(x.T @ x, x.T @ time)


@node_solver
def solve_zero(x, time, event, weight, generator):
    return np.zeros(x.shape[1])


@node_solver
def solve_with_mutation(x, time, event, weight, generator):
    x -= x.mean(axis=0)
    return x[0]


@node_solver
def solve_unweighted(x, time, event, weight, generator):
    return (x[event].mean(axis=0) - x.mean(axis=0)) * weight.sum()


@node_solver
def solve_scaled_by_range(x, time, event, weight, generator):
    return generator.normal(size=x.shape[1]) / np.ptp(x, axis=0)


@node_solver
def solve_without_entry(x, time, event, weight, generator, entry=None):
    return (weight * event) @ (x - np.average(x, axis=0, weights=weight))


@dataclass(frozen=True)
class BatchedSolver:
    name = "batched"
    gives_p_values = False
    events_per_column = 0

    def solve(self, nodes):
        return Directions(np.ones(nodes.columns.shape))


class PaddingDependentSolver(BatchedSolver):
    def solve(self, nodes):
        return Directions(nodes.x.mean(axis=2).T)


class StatefulSolver(BatchedSolver):
    calls = count(1)

    def solve(self, nodes):
        return Directions(np.full(nodes.columns.shape, next(self.calls)))


@dataclass(frozen=True)
class UnpicklableSolver(BatchedSolver):
    lock: object = field(default_factory=threading.Lock)


class MissingWaldSolver(BatchedSolver):
    gives_p_values = True


@pytest.mark.parametrize(
    "solver",
    [solve_gaussian, solve_scaled_by_range, BatchedSolver()],
    ids=["function", "range", "class"],
)
def test_contract_with_valid_solver_passes(solver):
    assert_conforms(solver=solver)


@pytest.mark.parametrize(
    ("solver", "case", "message"),
    [
        (solve_least_squares, "answers-dependent", "Singular matrix"),
        (solve_unweighted, "uses-weights", "hold the bootstrap counts"),
        (solve_without_entry, "uses-entry", "does not depend on the entry times"),
        (solve_zero, "finds-directions", "every direction is 0"),
        (solve_with_mutation, "answers", "read-only"),
        (PaddingDependentSolver(), "stands-alone", "when padded in a batch"),
        (StatefulSolver(), "repeats", "gives different results"),
        (UnpicklableSolver(), "survives-copying", "sent to a worker"),
        (MissingWaldSolver(), "answers", "no Wald statistics"),
    ],
)
def test_contract_with_invalid_solver_fails_with_reason(solver, case, message):
    (result,) = check(solver=solver, only=f"solvers/contract-{case}").results
    assert (result.outcome, result.clause) == ("fail", "4.6")
    assert message in result.found


def test_contract_without_declared_entry_times_skips_their_cases():
    report = check(solver=BatchedSolver())
    assert report.undeclared_features == ("delayed_entry",)
    assert report.certified == {"solvers": ["batched"], "features": ["competing_risks"]}


def test_assert_conforms_with_invalid_solver_raises_with_report():
    with pytest.raises(
        AssertionError, match=r"FAIL solvers/contract-finds-directions \(clause 4.6"
    ):
        assert_conforms(solver=solve_zero)
