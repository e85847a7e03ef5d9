"""The audit passes the forests that the backends grow, and locates a modified node."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from orsf_ref import ObliqueSurvivalForest, TunedObliqueSurvivalForest, audit, load, survival_target
from orsf_ref.auditing import audit_forest
from orsf_ref.auditing.nodes import NodeChecker
from orsf_ref.core import Directions, Outcome, Settings, node_solver, tolerances
from orsf_ref.datasets import load_veteran
from orsf_ref.reference import create_cohort
from orsf_ref_solvers import CphSolver, FastSolver, NetSolver
from tests.cohorts import replace_fitted, simulate

X, Y = simulate(120, 6, n_times=25)
WEIGHT = np.random.default_rng(0).lognormal(size=len(Y)) * (np.arange(len(Y)) % 10 > 0)


@node_solver
def two_random_candidates(x, time, event, weight, generator):
    return Directions(generator.normal(size=(2, x.shape[1])), multipliers=np.array([0.5, 2.0]))


def fit_forest(weight=None, **options):
    options = {"n_estimators": 4, "backend": "numpy", "random_state": 0, **options}
    return ObliqueSurvivalForest(**options).fit(X, Y, weight)


@pytest.fixture(scope="module")
def forest():
    return fit_forest()


def audit_trees_only(forest):
    """Audit the trees against their blocks' settings, whatever the estimator's parameters."""
    data = forest.training_table(X, Y)
    return audit_forest(forest.fitted_forest_, data, forest.fitted_solver(), forest.n_jobs)


def replace_block(forest, **changes):
    (block,), other = forest.forest_.blocks, copy.copy(forest)
    replace_fitted(other, trees=replace(forest.forest_, blocks=(replace(block, **changes),)))
    return other


def modify_array(forest, name, index, change):
    arrays = forest.forest_.blocks[0].arrays
    values = getattr(arrays, name).copy()
    values[index] = change(values[index])
    return replace_block(forest, arrays=arrays._replace(**{name: values}))


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": FastSolver("breslow"), "split_rule": "concordance"},
        {"solver": CphSolver(max_steps=4), "bootstrap": False, "max_samples": 0.7},
        {"solver": "random", "min_samples_leaf": 1, "min_events_leaf": 0, "n_cuts": 50},
        {"solver": "net"},
    ],
    ids=["fast", "concordance", "cph", "random", "net"],
)
def test_audit_fitted_forest_passes(backend, weight, options):
    fitted = fit_forest(weight, backend=backend, **options)
    report = audit(fitted, X, Y, weight)
    assert report.passed, report
    leaves = sum(block.n_leaves.sum() for block in fitted.forest_.blocks)
    assert (report.n_trees, report.n_splits + 4, report.n_leaves) == (4, leaves, leaves)


@pytest.mark.parametrize("solver", [two_random_candidates, NetSolver("cv")], ids=["plugin", "net"])
def test_audit_with_several_candidates_passes(solver):
    report = audit(fit_forest(solver=solver, n_estimators=2), X, Y)
    assert report.passed, report
    assert report.n_splits > 0


def test_audit_loaded_tuned_forest_passes(tmp_path):
    X, y = load_veteran()
    TunedObliqueSurvivalForest(40, random_state=0).fit(X, y).save(tmp_path / "forest")
    loaded = load(tmp_path / "forest")
    assert len({block.settings for block in loaded.forest_.blocks}) > 1
    report = audit(loaded, X, y)
    assert report.passed, report
    assert report.n_trees == loaded.forest_.n_trees


def test_audit_several_blocks_uses_each_seed_and_settings(forest):
    other, combined = fit_forest(random_state=1, n_cuts=1).forest_.blocks[0], copy.copy(forest)
    replace_fitted(combined, trees=replace(forest.forest_, blocks=(*forest.forest_.blocks, other)))
    assert audit_trees_only(combined).passed
    replace_fitted(
        combined,
        trees=replace(forest.forest_, blocks=(*forest.forest_.blocks, replace(other, seed=0))),
    )
    assert audit_trees_only(combined).faults[0].tree == 4


@pytest.mark.parametrize("invalid_block", [None, 1])
def test_audit_in_processes_matches_serial_report(forest, invalid_block, monkeypatch):
    monkeypatch.setattr("orsf_ref.auditing.forest.MIN_PARALLEL_SPLITS", 0)
    blocks = [
        replace(forest.forest_.blocks[0], seed=1 if number == invalid_block else 0)
        for number in range(12)
    ]
    multi_block = copy.copy(forest)
    replace_fitted(multi_block, trees=replace(forest.forest_, blocks=tuple(blocks)))
    report = audit_trees_only(multi_block)
    assert [violation.tree for violation in report.faults] == ([] if invalid_block is None else [4])
    assert report.n_trees == (48 if invalid_block is None else 5)
    assert audit_trees_only(multi_block.set_params(n_jobs=2)) == report


def test_audit_with_other_data_raises(forest):
    with pytest.raises(ValueError, match="not the forest's training data"):
        audit(forest, X, Y, WEIGHT)


def test_report_of_modified_threshold_names_tree_node_and_reason(forest):
    arrays = forest.forest_.blocks[0].arrays
    split = arrays.children[arrays.root[2], 1]
    assert split >= 0
    report = audit(modify_array(forest, "threshold", split, lambda t: t + 1e-10), X, Y)
    assert not report.passed
    assert "Node R of tree 2 breaks clause 5.8 of the specification: its threshold" in str(report)


@pytest.mark.parametrize(
    ("name", "index", "change", "clause"),
    [
        ("coefficient", slice(0, 3), lambda b: b * 1.0001, "4.1"),
        ("coefficient", 0, lambda b: np.nan, "6.3"),
        ("column", slice(0, 3), lambda c: c[[0, 0, 2]], "5.2"),
        ("column", slice(0, 3), lambda c: c[::-1], "5.3"),
        ("column", 0, lambda c: 6, "6.3"),
        ("threshold", 0, lambda t: 1e9, "5.5"),
        ("threshold", 0, lambda t: t + 0.1, "5.6"),
        ("children", 0, lambda pair: pair[::-1], "6.3"),
        ("children", (1, 0), lambda child: 0, "6.3"),
        ("first_leaf", 1, lambda first: first + 1, "6.3"),
        ("first_step", -1, lambda first: first + 1, "6.3"),
        ("tick", 0, lambda tick: tick + 1, "3.8"),
        ("survival", -1, lambda s: s + 1e-7, "3.8"),
        ("cumulative_hazard", 5, lambda h: h + 1e-7, "3.8"),
    ],
)
def test_audit_modified_array_reports_clause(forest, name, index, change, clause):
    (violation,) = audit(modify_array(forest, name, index, change), X, Y).faults
    assert violation.clause == clause, violation


@pytest.mark.parametrize(
    ("options", "recorded", "clause"),
    [
        ({}, {"min_samples_split": 30}, "5.1"),
        ({"min_samples_split": 30}, {"min_samples_split": 10}, "6.1"),
        ({"n_attempts": 1}, {"n_attempts": 3}, "6.1"),
        ({}, {"max_features": 4}, "5.2"),
        ({"n_cuts": 1, "n_attempts": 1}, {"n_cuts": 5}, "5.7"),
        ({}, {"min_split_statistic": 10.0}, "5.7"),
        ({}, {"split_rule": "concordance"}, "5.7"),
    ],
)
def test_audit_with_other_settings_reports_clause(options, recorded, clause):
    forest = fit_forest(**options)
    settings = replace(forest.forest_.blocks[0].settings, **recorded)
    (violation,) = audit_trees_only(replace_block(forest, settings=settings)).faults
    assert violation.clause == clause, violation


@pytest.mark.parametrize(
    ("solver", "options", "clause"),
    [
        ("fast", {"ties": "breslow"}, "4.1"),
        ("cph", {"max_steps": 1}, "4.2"),
        ("random", {"positive": True}, "4.3"),
        ("net", {"mixing": 1.0}, "4.4"),
    ],
)
def test_audit_with_other_solver_options_reports_clause(solver, options, clause):
    forest = fit_forest(solver=solver)
    replace_fitted(forest, solver=replace(forest.solver_, options=forest.solver_.options | options))
    (violation,) = audit_trees_only(forest).faults
    assert violation.clause == clause, violation


def test_audit_without_trees_fails(forest):
    other = copy.copy(forest)
    replace_fitted(other, trees=replace(forest.forest_, blocks=()))
    assert audit(other, X, Y).faults[0].reason == "it has no trees"


def test_audit_modified_wald_counts_or_event_times_reports_clause(forest):
    counts = forest.forest_.blocks[0].significant + np.eye(6, dtype=int)[3]
    assert audit(replace_block(forest, significant=counts), X, Y).faults[0].clause == "4.5"
    other = copy.copy(forest)
    replace_fitted(other, trees=replace(forest.forest_, event_times=forest.forest_.event_times + 1))
    assert audit(other, X, Y).faults[0].clause == "2.1"


@pytest.mark.parametrize("seed", [5, 7])
def test_audit_ill_conditioned_node_allows_rounding_but_not_modification(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(60, 2))
    x[:, 1] = x[:, 0] + 1e-4 * x[:, 1]
    y = survival_target(rng.exponential(size=60) * np.exp(-3 * x[:, 0]), np.ones(60, bool))
    weight = 10 ** rng.uniform(-5, 5, 60)
    limits = {"min_samples_leaf": 1, "min_samples_split": 2, "min_split_statistic": 0}
    forest = ObliqueSurvivalForest(
        4, solver="cph", max_features=None, backend="numpy", random_state=0, **limits
    ).fit(x, y, weight)
    assert audit(forest, x, y, weight).passed
    changed = modify_array(forest, "coefficient", 0, lambda beta: beta * 1.0001)
    assert audit(changed, x, y, weight).faults[0].clause == "4.2"


@pytest.mark.parametrize(("last", "clauses"), [(0.4, []), (0.41, ["6.1"])])
def test_check_leaf_with_direction_within_rounding_of_zero_passes(monkeypatch, last, clauses):
    """The score is 0 where the censored row is at the events' mean, up to rounding."""
    monkeypatch.setattr(tolerances, "COEFFICIENT", 0.0)  # As if the rounding were above it.
    x, event = np.array([[0.1], [0.2], [0.9], [last]]), np.arange(4) < 3
    node = create_cohort(x, Outcome(np.ones(4), event))
    limits = {"min_samples_split": 2, "min_events_split": 1, "min_samples_leaf": 1}
    settings = Settings(1, 4, min_split_statistic=0.0, **limits)
    checker = NodeChecker(settings, FastSolver(), n_columns=1)
    violations = checker.check_leaf(node, key=0)
    assert [violation.clause for violation in violations] == clauses
