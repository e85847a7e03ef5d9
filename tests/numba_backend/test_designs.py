"""The Numba backend grows the NumPy backend's trees for competing risks and entry times."""

from dataclasses import replace

import numpy as np
import pytest

from orsf_ref import ObliqueCompetingRisksForest, ObliqueSurvivalForest
from orsf_ref.core import Cohort, NumpyBackend, Outcome, Settings
from orsf_ref.core.pooling import Integrals, PooledRows
from orsf_ref.inputs.target import create_target
from orsf_ref_numba import NumbaBackend
from orsf_ref_numba.growth import block
from orsf_ref_solvers import CphSolver, FastSolver, NetSolver
from tests.numba_backend.test_agreement import (
    SOLVERS,
    assert_dirty_arena_is_harmless,
    assert_same_arrays,
    make_problem,
)
from tests.outcome_kinds import DESIGNS, simulate_cohort, simulate_rows


def make_design_problem(design, seed, sizes=(2, 9, 16, 33, 130, 400, 1100)):
    """Return a random cohort of `design`, and settings."""
    cohort, settings = make_problem(seed, sizes)
    rng = np.random.default_rng(seed)
    x, weight, outcome = cohort.x, cohort.weight, Outcome(cohort.time, cohort.event)
    if "competing" in design:
        n_causes = int(rng.choice([1, 2, 3, 12]))
        cause = np.minimum(rng.geometric(0.5, len(x)), n_causes) * outcome.event
        outcome = replace(outcome, cause=cause, causes=tuple(range(n_causes)))
    if design != "competing":  # Entries are tied with other rows' times, and may leave gaps.
        times, rank = np.unique(outcome.time, return_inverse=True)
        n_spanned = rng.geometric(min(rng.choice([0.5, 3, 10]) / len(times), 0.9), len(x))
        entry = np.append(0.0, times + 1)[np.maximum(rank + 1 - n_spanned, 0)]
        outcome = replace(outcome, time=outcome.time + 1, entry=entry)
    if "intervals" in design:
        n_subjects = int(np.ceil(len(x) / rng.choice([1.5, 4, 12])))
        outcome = replace(outcome, subject=rng.integers(n_subjects, size=len(x)))
    if seed % 3 == 0:  # A node with such a weight is summed without subtraction.
        weight = weight * np.where(~outcome.event & (rng.random(len(x)) < 0.3), 1e-5, 1.0)
    cohort = Cohort.from_outcome(x, outcome, weight)
    max_samples = min(settings.max_samples, cohort.outcome.n_subjects)
    return cohort, replace(settings, max_samples=max_samples)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("seed", range(50))
def test_grow_random_problem_matches_numpy(design, seed, monkeypatch):
    if seed >= 35:  # Every node is divided among the lanes.
        monkeypatch.setattr(block, "MAX_LANE_ROWS", 0)
    assert_same_arrays(*make_design_problem(design, seed), SOLVERS[seed % 5], seed, range(2))


@pytest.mark.parametrize("design", DESIGNS)
def test_grow_larger_block_keeps_first_tree_identical(design):
    for seed in range(10):
        arguments = *make_design_problem(design, seed, (130, 900)), SOLVERS[seed % 5], seed
        single, multiple = (NumbaBackend().grow(*arguments, range(n)).arrays for n in (1, 12))
        for actual, expected in zip(multiple, single, strict=True):
            np.testing.assert_array_equal(actual[: len(expected)], expected)


@pytest.mark.parametrize("fill_value", [-1, 1, 0x7FF8 << 48], ids=["ones", "one", "nan"])
def test_grow_dirty_arena_keeps_trees_and_guard_words(fill_value, monkeypatch):
    problems = [
        (*make_design_problem(design, seed), SOLVERS[seed % 5], 0, range(2))
        for design in DESIGNS
        for seed in range(20)
    ]
    assert_dirty_arena_is_harmless(problems, fill_value, monkeypatch)


def test_grow_with_deep_segment_tree_matches_numpy():
    """A tiny weight selects the segment tree, which has 13 levels for 5,000 event times."""
    rng = np.random.default_rng(0)
    x, entry = rng.normal(size=(5_000, 3)), rng.uniform(0, 3, 5_000)
    outcome = Outcome(entry + rng.exponential(np.exp(x[:, 0])), np.ones(5_000, bool), entry=entry)
    settings = Settings(3, 5_000, bootstrap=False, min_samples_leaf=300)
    cohort = Cohort.from_outcome(x, outcome, np.where(np.arange(5_000) % 100, 1.0, 1e-3))
    assert_same_arrays(cohort, settings, FastSolver(), 0, range(1))


@pytest.mark.parametrize("design", ["entry", "intervals"])
@pytest.mark.parametrize("min_samples_leaf", [6, 7, 15])
def test_grow_with_over_eight_columns_and_large_leaves_matches_numpy(design, min_samples_leaf):
    """The means take two vectors of columns, and a limit above 6 is bisected from the start."""
    x, outcome = simulate_rows(design, 600)
    x = np.column_stack([x, np.random.default_rng(0).normal(size=(len(x), 10))])
    cohort = Cohort.from_outcome(x, outcome, np.ones(len(x)))
    settings = Settings(11, cohort.outcome.n_subjects, min_samples_leaf=min_samples_leaf)
    assert_same_arrays(cohort, settings, FastSolver(), 0, range(3))


def fit_root(backend, cohort, solver):
    """Return the coefficients of a tree that splits all the rows once, on all the columns."""
    n, k = cohort.outcome.n_subjects, cohort.x.shape[1]
    settings = Settings(k, n, bootstrap=False, min_samples_split=n, min_split_statistic=0.0)
    tree = backend.grow(cohort, settings, solver, 0, range(1)).arrays
    terms = slice(tree.first_term[1])
    return np.bincount(tree.column[terms], tree.coefficient[terms], k)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("selection", ["size", "cv"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_grow_with_net_is_within_tolerance_of_numpy(design, selection, is_weighted):
    cohort, solver = (
        simulate_cohort(design, 120, is_weighted),
        NetSolver(selection, tolerance=1e-11),
    )
    actual, expected = (fit_root(b, cohort, solver) for b in (NumbaBackend(), NumpyBackend()))
    assert expected.any()
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)  # Clause 4.4.


def test_cph_with_distant_linear_predictors_equals_closed_form():
    """Each of two periods has three risk sets {a, a + 1}, and a + 1 has the event in two.

    So l = 2 beta - 3 log(1 + e^beta) in both, whatever a is, and beta = log 2. The second period's
    relative risks are 2^100 times the first's, so subtracting them would leave nothing.
    """
    pair, is_higher = np.divmod(np.arange(12), 2)
    x = (is_higher + 100.0 * (pair >= 3))[:, None]
    outcome = Outcome(pair + 1.0, is_higher == (pair % 3 > 0), entry=pair + 0.0)
    cohort = Cohort.from_outcome(x, outcome, np.ones(12))
    assert fit_root(NumbaBackend(), cohort, CphSolver()) == pytest.approx([np.log(2)], rel=1e-7)


@pytest.mark.parametrize("design", ["entry", "intervals", "competing_intervals"])
@pytest.mark.parametrize("sigma", [0.5, 12])
@pytest.mark.filterwarnings("ignore:.*weight")
def test_pooled_prediction_is_identical_to_numpy(design, sigma):
    x, outcome = simulate_rows(design, 150)
    y, weight = create_target(outcome), np.random.default_rng(0).lognormal(0, sigma, len(x))
    estimator = ObliqueCompetingRisksForest if outcome.causes else ObliqueSurvivalForest
    forest = estimator(300, backend="numba", random_state=0)
    forest.fit(x, y, sample_weight=weight, groups=outcome.subject)
    assert len(forest.forest_.blocks) > 2

    def predict_curves(backend):
        forest.set_params(backend=backend)
        paths = forest.path_predictions(x[:11], np.linspace(0.2, 1, 11), np.arange(11) % 4)
        out_of_bag = forest.out_of_bag(x, y, weight)
        kinds = [("survival", None), ("cumulative_hazard", None), ("restricted_mean", None)]
        kinds += [("risk", 2), ("time_lost", 1)] if outcome.causes else []
        return [
            each.predict_kind(kind, times, cause, np.linspace(1, 2, each.n_results))
            for each in (forest.predictions(x[:1]), forest.predictions(x[:19]), paths, out_of_bag)
            for times in ([0.0], [3.0, 1.5])
            for kind, cause in kinds
        ]

    np.testing.assert_equal(predict_curves("numba"), predict_curves("numpy"))


@pytest.mark.parametrize(
    ("leaf", "index", "message"),
    [(10**6, 0, "rows.leaves"), (-2, 0, "rows.leaves"), (0, 10**6, "integrals.n_included")],
)
def test_integrate_pooled_hazards_with_index_out_of_range_raises(leaf, index, message):
    x, outcome = simulate_rows("entry", 40)
    forest = ObliqueSurvivalForest(1, backend="numpy").fit(x, create_target(outcome)).forest_
    rows = PooledRows(np.full((1, 1), leaf, np.int32), np.zeros(1), np.ones(1), np.ones((1, 1)))
    integrals = Integrals(False, 0, np.array([index], np.int32))
    with pytest.raises(ValueError, match=f"{message} must have values from"):
        NumbaBackend().integrate_pooled_hazards(forest.pooling_table, rows, integrals)
