"""Growth with competing risks and entry times, against the reference and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from orsf_ref.core import NumpyBackend, Settings
from orsf_ref.core.risk_sets import IntervalRiskSets
from orsf_ref.reference import ReferenceBackend
from orsf_ref_solvers import CphSolver, FastSolver, RandomSolver
from tests.outcome_kinds import DESIGNS, simulate_cohort


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("solver", "split_rule"),
    [
        (FastSolver(), "logrank"),
        (FastSolver(ties="breslow"), "concordance"),
        (CphSolver(max_steps=4), "logrank"),
        (RandomSolver(), "logrank"),
    ],
)
def test_grow_with_each_outcome_kind_matches_reference(design, is_weighted, solver, split_rule):
    cohort = simulate_cohort(design, n_subjects=150, is_weighted=is_weighted)
    minimum = 2.0 if split_rule == "logrank" else 0.5
    settings = Settings(3, 150, split_rule=split_rule, min_split_statistic=minimum)
    actual, expected = (
        backend.grow(cohort, settings, solver, 1, range(3))
        for backend in (NumpyBackend(), ReferenceBackend())
    )
    assert expected.n_leaves.min() > 2
    for actual_array, expected_array in zip(actual.arrays, expected.arrays, strict=True):
        assert_allclose(actual_array, expected_array, rtol=1e-7, atol=1e-9)
    if cohort.outcome.cause is not None:
        assert_allclose(actual.incidence, expected.incidence, atol=1e-12)
        assert_allclose(actual.incidence.sum(axis=0) + actual.arrays.survival, 1, atol=1e-12)
    if cohort.entry is not None:
        for actual_array, expected_array in zip(actual.leaf_rows, expected.leaf_rows, strict=True):
            assert_array_equal(actual_array, expected_array)


def test_grow_with_intervals_gives_each_leaf_enough_subjects():
    cohort = simulate_cohort("intervals", n_subjects=200)
    settings = Settings(3, 200, bootstrap=False, min_samples_leaf=9, min_split_statistic=0.0)
    rows = NumpyBackend().grow(cohort, settings, FastSolver(), 0, range(5)).leaf_rows
    leaves = np.split(cohort.outcome.subject[rows.member_row], rows.first_member[1:-1])
    assert min(len(set(subjects)) for subjects in leaves) == 9


def test_interval_risk_sets_with_distant_linear_predictors_do_not_cancel():
    time, event = np.array([[1.0, 2, 4]]), np.array([[True, False, True]])
    risk_sets = IntervalRiskSets(time, event, entry=np.array([[0.0, 0, 3]]))
    sums = risk_sets.sum_at_risk(np.exp(np.array([[0.0, 0, 400]])))
    assert sums[event].tolist() == [2, np.exp(400)]


def test_cohort_with_tied_causes_sorts_them_before_censoring():
    cohort = simulate_cohort("competing", n_subjects=150)
    keys = list(zip(cohort.time, ~cohort.event, cohort.outcome.cause, strict=True))
    assert keys == sorted(keys)
