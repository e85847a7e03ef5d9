"""Every backend samples subjects (clauses 2.1 to 2.3), and computes leaf weights (clause 3.9)."""

from dataclasses import replace

import numpy as np
import pytest

from orsf_ref import ObliqueSurvivalForest, audit, registry
from orsf_ref.auditing import audit_block
from orsf_ref.core import Cohort, Outcome, Settings
from orsf_ref.core.cohort import sample_counts
from orsf_ref.core.leaf_weights import fill_leaf_weight
from orsf_ref.inputs import EncodedData
from orsf_ref.inspection import node_table, trace
from orsf_ref.reference.forest import predict_curve, predict_mortality
from orsf_ref_solvers import FastSolver
from tests.cohorts import simulate

X, Y = simulate(120, 3)
WEIGHT = np.where(Y["event"], 1.0, 20.0) * (np.arange(120) % 17 > 0)
SUBJECT = np.random.default_rng(0).geometric(0.05, 120)

backends = pytest.mark.parametrize("backend", ["reference", "numpy", "numba"])
samplings = pytest.mark.parametrize("bootstrap", [True, False])


def create_data(weight=WEIGHT, subject=SUBJECT):
    return EncodedData(X, Outcome(Y["time"], Y["event"], subject), weight)


def grow_block(backend, data, bootstrap=True):
    settings = Settings(2, max_samples=30, bootstrap=bootstrap)
    return registry.get_backend(backend).grow(
        data.create_cohort(), settings, FastSolver(), 5, range(2, 6)
    )


@backends
@samplings
def test_grow_with_subjects_and_weights_passes_audit(backend, bootstrap):
    block = grow_block(backend, create_data(), bootstrap)
    assert registry.get_backend(backend).samples_subjects
    assert len(block.leaf_weight) == block.n_leaves.sum() > 8
    assert audit_block(block, create_data(), FastSolver()).passed
    assert not audit_block(block, create_data(subject=None), FastSolver()).passed


@backends
@samplings
def test_grow_with_distinct_subjects_equals_grow_without_subjects(backend, bootstrap):
    actual = grow_block(backend, create_data(subject=np.arange(120)[::-1]), bootstrap)
    expected = grow_block(backend, create_data(subject=None), bootstrap)
    np.testing.assert_equal(actual.arrays, expected.arrays)
    np.testing.assert_array_equal(actual.leaf_weight, expected.leaf_weight)


@backends
def test_grow_with_one_subject_of_many_rows_keeps_every_row(backend):
    """A sample of one subject has 2,000 rows, and more leaves than `max_samples` would allow."""
    x, y = simulate(2000, 2)
    cohort = Cohort.of(x, y["time"], y["event"], np.ones(2000), np.zeros(2000, int))
    grow, settings = registry.get_backend(backend).grow, Settings(2, 1, min_samples_leaf=20)
    actual = grow(cohort, settings, FastSolver(), 0, range(2))
    all_rows = replace(cohort, outcome=replace(cohort.outcome, subject=None))
    settings = replace(settings, max_samples=2000, bootstrap=False)
    assert actual.n_leaves.min() > 5
    np.testing.assert_equal(
        actual.arrays, grow(all_rows, settings, FastSolver(), 0, range(2)).arrays
    )


@backends
def test_grow_with_equal_weights_has_no_leaf_weights(backend):
    data = create_data(weight=3.0 * (WEIGHT > 0))
    block = grow_block(backend, data)
    assert block.leaf_weight is None
    assert fill_leaf_weight(block, data.create_cohort()) is block


@samplings
def test_fill_leaf_weight_without_leaf_weights_restores_them(bootstrap):
    block = grow_block("reference", create_data(), bootstrap)
    filled = fill_leaf_weight(replace(block, leaf_weight=None), create_data().create_cohort())
    np.testing.assert_allclose(filled.leaf_weight, block.leaf_weight, rtol=1e-14)
    assert not filled.leaf_weight.flags.writeable


@pytest.mark.parametrize(
    ("change", "clauses"),
    [
        (lambda weight: None, []),
        (lambda weight: weight * (1 + 1e-8), ["3.9"]),
        (lambda weight: weight * np.nan, ["3.9"]),
        (lambda weight: weight[:-1], ["6.3"]),
    ],
    ids=["absent", "scaled", "nan", "short"],
)
def test_audit_block_with_changed_leaf_weights_reports_clause(change, clauses):
    block = grow_block("numpy", create_data())
    block = replace(block, leaf_weight=change(block.leaf_weight))
    report = audit_block(block, create_data(), FastSolver())
    assert [violation.clause for violation in report.faults] == clauses


def test_predict_with_weights_matches_weighted_mean_of_reference():
    forest = ObliqueSurvivalForest(5, backend="numpy", random_state=0).fit(X, Y, WEIGHT)
    (block,), x = forest.forest_.blocks, forest.encoding_.transform(X)
    times, weights = forest.forest_.event_times, block.leaf_weight
    survival = predict_curve(block.arrays, "survival", x, np.arange(len(times)), None, weights)
    np.testing.assert_allclose(forest.predict_survival(X, times), survival, atol=1e-12)
    mortality = predict_mortality(block.arrays, x, len(times), weights)
    np.testing.assert_allclose(forest.predict(X), mortality)
    leaves = node_table(forest)["node"].dropna(subset="leaf")
    np.testing.assert_array_equal(leaves["weight"], weights[: block.n_leaves[0]])


def test_trace_and_audit_with_groups_replay_the_sample_of_subjects():
    forest = ObliqueSurvivalForest(2, backend="numpy", random_state=0).fit(X, Y, groups=SUBJECT)
    assert audit(forest, X, Y).passed
    root, (block,) = trace(forest, X, Y), forest.forest_.blocks
    assert root.matches_forest
    subject = create_data(np.ones(120)).create_cohort().outcome.subject
    (counts,) = sample_counts(120, block.settings, block.seed, range(1), subject)
    np.testing.assert_array_equal(root.rows["count"], counts[counts > 0])
    np.testing.assert_array_equal(root.rows["subject"], subject[counts > 0])


def test_trace_without_groups_has_no_subject_column():
    forest = ObliqueSurvivalForest(1, backend="numpy").fit(X, Y)
    assert trace(forest, X, Y).rows.columns.tolist() == ["time", "event", "count", "weight"]
