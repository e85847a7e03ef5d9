"""The audit of trees for competing risks and entry times, with and without their draws."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from orsf_ref.auditing import audit_block, audit_trees
from orsf_ref.auditing.nodes import NodeChecker
from orsf_ref.core import NumpyBackend, Outcome, Settings
from orsf_ref.core.cohort import sample_counts
from orsf_ref.inputs import EncodedData
from orsf_ref.reference import create_cohort
from orsf_ref.reference.tree import Split
from orsf_ref_solvers import CphSolver, FastSolver, NetSolver, RandomSolver
from tests.outcome_kinds import DESIGNS, simulate_rows

N_SUBJECTS = 90
SOLVERS = {"fast": FastSolver(), "cph": CphSolver(), "random": RandomSolver(), "net": NetSolver()}


@cache
def grow_block(design, solver="fast"):
    """Return unsorted, weighted rows and two trees."""
    x, outcome = simulate_rows(design, N_SUBJECTS)
    data = EncodedData(x, outcome, np.random.default_rng(0).uniform(0.5, 3, len(x)))
    settings = Settings(3, N_SUBJECTS, min_split_statistic=1.0)
    return data, NumpyBackend().grow(data.create_cohort(), settings, SOLVERS[solver], 3, range(2))


def audit_without_draws(block, data, solver):
    order, counts = data.outcome.sort_rows(), np.zeros((len(block.trees), len(data.x)), int)
    subject = data.create_cohort().outcome.subject
    counts[:, order] = sample_counts(len(order), block.settings, block.seed, block.trees, subject)
    leaves = {name: getattr(block, name) for name in ("leaf_weight", "incidence", "leaf_rows")}
    return audit_trees(block.arrays, counts, data, block.settings, solver, **leaves)


audits = pytest.mark.parametrize("run_audit", [audit_block, audit_without_draws])


@audits
@pytest.mark.parametrize(
    ("design", "solver"),
    [
        (design, name)
        for design in DESIGNS
        for name, solver in SOLVERS.items()
        if design == "competing" or "delayed_entry" in getattr(solver, "outcome_kinds", ())
    ],
)
def test_audit_grown_trees_passes(run_audit, design, solver):
    data, block = grow_block(design, solver)
    report = run_audit(block, data, SOLVERS[solver])
    assert report.passed, report
    assert report.n_splits == len(block.arrays.threshold) > 3


def change_rows(block, **changes):
    arrays = {name: change(getattr(block.leaf_rows, name)) for name, change in changes.items()}
    return {"leaf_rows": block.leaf_rows._replace(**arrays)}


@audits
@pytest.mark.parametrize(
    ("change", "clause", "reason"),
    [
        (lambda b: {"incidence": b.incidence[::-1]}, "3.10", "incidence of cause"),
        (lambda b: {"incidence": b.incidence * np.nan}, "3.10", "incidence of cause 1"),
        (lambda b: {"incidence": b.incidence[1:]}, "6.3", "incidence has the shape"),
        (lambda b: {"incidence": None}, "6.3", "no incidence"),
        (lambda b: {"leaf_rows": None}, "6.3", "no first_member"),
        (lambda b: change_rows(b, member_row=lambda row: row + 1), "6.3", "its member_row"),
        (lambda b: change_rows(b, member_count=lambda n: 2 * n), "6.3", "its member_count"),
        (lambda b: change_rows(b, member_count=lambda n: n[1:]), "6.3", "does not rise"),
        (lambda b: change_rows(b, first_member=lambda n: n[1:]), "6.3", "first_member has"),
        (
            lambda b: {"arrays": b.arrays._replace(coefficient=b.arrays.coefficient * 1.001)},
            "4.1",
            "for cause",
        ),
    ],
)
def test_audit_modified_array_reports_clause(run_audit, change, clause, reason):
    data, block = grow_block("competing_intervals")
    (violation,) = run_audit(replace(block, **change(block)), data, FastSolver()).faults
    assert violation.clause == clause, violation
    assert reason in violation.reason


@audits
@pytest.mark.parametrize("field", ["entry", "cause"])
def test_audit_trees_that_ignore_entry_or_cause_fails(run_audit, field):
    data, block = grow_block("competing_intervals")
    outcome = replace(data.outcome, **{field: np.minimum(getattr(data.outcome, field), 1)})
    cohort = EncodedData(data.x, outcome, data.weight).create_cohort()
    other = NumpyBackend().grow(cohort, block.settings, FastSolver(), 3, range(2))
    (violation,) = run_audit(other, data, FastSolver()).faults
    assert (violation.tree, violation.path) == (0, "")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"entry": np.zeros(12), "subject": np.arange(12) // 2}, "only 6 subjects and 12 events"),
        ({"cause": np.arange(12) % 3 + 1, "causes": (1, 2, 3)}, "12 rows and 4 events of one"),
    ],
)
def test_check_split_with_too_few_subjects_or_events_of_a_cause_violates_5_1(fields, reason):
    x = np.arange(12.0)[:, None]
    node = create_cohort(x, Outcome(x[:, 0] + 1, np.ones(12, bool), **fields))
    checker = NodeChecker(Settings(1, 12), FastSolver(), n_columns=1)
    (violation,) = checker.check_split(node, Split([0], np.ones(1), 5.5), x[:, 0], key=None)
    assert (violation.clause, reason in violation.reason) == ("5.1", True)


@pytest.mark.parametrize(("min_events_split", "clauses"), [(2, []), (3, ["6.1"])])
def test_check_leaf_without_draws_needs_a_cut_for_every_eligible_cause(min_events_split, clauses):
    """The column predicts the 6 events of cause 1. Each group has one event of cause 2."""
    x, cause = np.array([[1.0]] * 7 + [[0]] * 7), np.array([2] + [1] * 6 + [2] + [0] * 6)
    time = np.array([1.0] + [2] * 6 + [1] + [3] * 6)
    node = create_cohort(x, Outcome(time, cause > 0, cause=cause, causes=(1, 2)))
    checker = NodeChecker(Settings(1, 14, min_events_split=min_events_split), FastSolver(), 1)
    assert [violation.clause for violation in checker.check_leaf(node, key=None)] == clauses
