"""The Numba backend grows the NumPy backend's trees from the same seed, and predicts the same."""

from dataclasses import replace

import numpy as np
import pytest

from orsf_ref import ObliqueSurvivalForest, datasets
from orsf_ref.core import Cohort, NumpyBackend, Settings
from orsf_ref.core.trees import MaskedTrees
from orsf_ref_numba import NumbaBackend
from orsf_ref_numba.batching.queue import MAX_LANE_ROWS
from orsf_ref_numba.batching.scratch import Layout
from orsf_ref_numba.growth import block
from orsf_ref_numba.growth.distinct_cuts import MAX_PAIRWISE_ROWS
from orsf_ref_numba.growth.workspace import SHARED_BUFFERS, Step, Workspace
from orsf_ref_numba.simd.memory import allocate_aligned
from orsf_ref_solvers import CphSolver, FastSolver, NetSolver, RandomSolver
from tests.cohorts import simulate

SOLVERS = [FastSolver(), FastSolver("breslow"), CphSolver(), CphSolver("breslow"), RandomSolver()]


def make_problem(seed, sizes=(2, 9, 16, 33, 130, 400)):
    """Return a random cohort and settings, with sizes on both sides of the vector width."""
    rng = np.random.default_rng(seed)
    n, p = rng.choice(sizes), rng.choice([1, 3, 8, 9, 17, 70])
    x, y = simulate(n, p, seed, n_times=rng.choice([0, 3, 40]))
    x = np.where(rng.random(p) < rng.choice([0, 0.5, 1]), np.round(x * 0.6), x)
    x[:, -1] = x[:, rng.integers(p)]
    weight = rng.lognormal(size=n) if rng.random() < 0.5 else np.ones(n)
    rule, min_statistic = [("logrank", 3.841), ("logrank", 0.0), ("concordance", 0.5)][
        rng.integers(3)
    ]
    settings = Settings(
        max_features=int(min(p, rng.choice([1, 4, 8, 9, 20]))),
        max_samples=int(np.ceil(n * rng.choice([0.6, 1]))),
        bootstrap=bool(rng.random() < 0.6),
        min_samples_split=int(rng.choice([2, 10])),
        min_events_split=int(rng.choice([1, 5])),
        min_samples_leaf=int(rng.choice([1, 5, 5, 30])),
        min_events_leaf=int(rng.choice([0, 1, 1, 9])),
        n_cuts=int(rng.choice([1, 5, 8, 21])),
        split_rule=rule,
        min_split_statistic=min_statistic,
    )
    return Cohort.of(x, y["time"], y["event"] | (np.arange(n) == 0), weight), settings


def make_subject_problem(seed, sizes=(9, 33, 130, 400, 1100)):
    """Return a random problem whose subjects have very different numbers of rows."""
    cohort, settings = make_problem(seed, sizes)
    rng = np.random.default_rng(seed)
    subject = rng.geometric(rng.choice([0.9, 0.3, 0.02]), len(cohort.x))
    cohort = Cohort.of(cohort.x, cohort.time, cohort.event, cohort.weight, subject)
    max_samples = int(np.ceil(cohort.outcome.n_subjects * rng.choice([0.01, 0.6, 1])))
    return cohort, replace(settings, max_samples=max_samples)


@pytest.mark.parametrize("seed", range(50))
def test_grow_unequal_subjects_matches_numpy(seed):
    assert_same_arrays(*make_subject_problem(seed), SOLVERS[seed % len(SOLVERS)], seed, range(3))


@pytest.mark.parametrize("seed", range(150))
def test_grow_random_problem_matches_numpy(seed):
    assert_same_arrays(*make_problem(seed), SOLVERS[seed % len(SOLVERS)], 2**63 + seed, range(3, 7))


@pytest.mark.parametrize("seed", range(25))
def test_grow_large_node_in_all_lanes_matches_numpy(seed):
    arguments = make_problem(seed, sizes=(MAX_LANE_ROWS + 1, 2 * MAX_LANE_ROWS, 1500))
    assert_same_arrays(*arguments, SOLVERS[seed % len(SOLVERS)], seed, range(1))


@pytest.mark.parametrize("n_rows", [MAX_PAIRWISE_ROWS, MAX_PAIRWISE_ROWS + 1, MAX_LANE_ROWS + 1])
@pytest.mark.parametrize("n_values", [3, 64, 10**6])
@pytest.mark.parametrize("n_cuts", [4, 60, 600])
def test_grow_repeated_projections_draws_cuts_of_numpy(n_rows, n_values, n_cuts):
    """Equally spaced values test the hash, and many cuts the indices that are swapped twice."""
    rng = np.random.default_rng(n_rows + n_values)
    x, ones = rng.integers(n_values, size=(n_rows, 1)).astype(float), np.ones(n_rows)
    cohort = Cohort.of(x, rng.exponential(size=n_rows), ones > 0, ones)
    settings = Settings(1, n_rows, bootstrap=False, n_cuts=n_cuts, min_split_statistic=0.0)
    assert_same_arrays(cohort, settings, RandomSolver(), 0, range(9))


def test_grow_sample_above_32_bit_limit_raises(monkeypatch):
    monkeypatch.setattr(block, "MAX_SAMPLE_SIZE", 129)
    cohort, settings = make_problem(0, sizes=[130])
    with pytest.raises(ValueError, match="samples of up to 129 rows, with repeats; got 130"):
        NumbaBackend().grow(cohort, replace(settings, max_samples=130), FastSolver(), 0, range(1))


@pytest.mark.parametrize("seed", range(150, 210))
def test_grow_single_node_with_empty_lanes_matches_numpy(seed, monkeypatch):
    monkeypatch.setattr(block, "MAX_LANE_ROWS", 0)
    assert_same_arrays(*make_problem(seed), SOLVERS[seed % len(SOLVERS)], seed, range(2))


@pytest.mark.parametrize("seed", range(40))
def test_grow_larger_block_keeps_first_tree_identical(seed):
    arguments = *make_problem(seed, sizes=(33, 130, 900)), SOLVERS[seed % len(SOLVERS)], seed
    single, multiple = (NumbaBackend().grow(*arguments, range(n)).arrays for n in (1, 12))
    for actual, expected in zip(multiple, single, strict=True):
        np.testing.assert_array_equal(actual[: len(expected)], expected)


def assert_same_arrays(*arguments):
    compiled, core = NumbaBackend().grow(*arguments), NumpyBackend().grow(*arguments)
    for name, actual in compiled.arrays._asdict().items():
        expected = getattr(core.arrays, name)
        if name in ("coefficient", "threshold"):  # A separated node's information is about 1e-7.
            np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6, err_msg=name)
        else:
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12, err_msg=name)
    np.testing.assert_array_equal(compiled.significant, core.significant)
    np.testing.assert_equal(compiled.leaf_rows, core.leaf_rows)
    for name, rtol, atol in ("leaf_weight", 1e-12, 0), ("incidence", 0, 1e-12):
        actual, expected = getattr(compiled, name), getattr(core, name)
        if expected is None:
            assert actual is None
        else:
            np.testing.assert_allclose(actual, expected, rtol, atol, strict=True, err_msg=name)


@pytest.mark.parametrize("name", ["pbc", "veteran", "gbsg"])
def test_apply_real_cohort_matches_numpy(name):
    X, y = getattr(datasets, f"load_{name}")()
    core, compiled = (
        ObliqueSurvivalForest(100, backend=backend, random_state=1).fit(X, y).apply(X)
        for backend in ("numpy", "numba")
    )
    np.testing.assert_array_equal(compiled, core)


@pytest.mark.parametrize("n_rows", [1, 8, 77])
@pytest.mark.parametrize("n_times", [1, 8, 9, 32, 33, 100])
@pytest.mark.parametrize("masked", [False, True])
def test_prediction_any_shape_is_identical_to_numpy(n_rows, n_times, masked):
    x, y = simulate(300, 5)
    cohort = Cohort.of(x, y["time"], y["event"], np.ones(300))
    trees = NumbaBackend().grow(cohort, Settings(3, 300), FastSolver(), 0, range(6)).arrays
    rng = np.random.default_rng(n_times)
    new, use = rng.normal(size=(n_rows, 5)), rng.random((6, n_rows)) < 0.4 if masked else None
    ticks = np.sort(rng.choice(len(cohort.event_times) + 1, n_times, replace=False)) - 1
    compiled, core = NumbaBackend(), NumpyBackend()
    np.testing.assert_array_equal(
        compiled.find_leaves(trees, new, use), core.find_leaves(trees, new, use)
    )
    for curve in "survival", "cumulative_hazard":
        arguments = [MaskedTrees(trees, use)] * 2, curve, new, ticks
        np.testing.assert_array_equal(compiled.sum_curves(*arguments), core.sum_curves(*arguments))


@pytest.mark.parametrize("fill_value", [-1, 0x7FF8 << 48, 0x7FF0 << 48], ids=["ones", "nan", "inf"])
def test_grow_dirty_arena_keeps_trees_and_guard_words(fill_value, monkeypatch):
    sizes = 2, 9, 16, 33, 130, 400, 1100
    problems = [(*make_problem(seed, sizes), SOLVERS[seed % 5], 0, range(2)) for seed in range(60)]
    problems += [(*make_subject_problem(seed), FastSolver(), 0, range(4)) for seed in range(40)]
    assert_dirty_arena_is_harmless(problems, fill_value, monkeypatch)


def assert_dirty_arena_is_harmless(problems, fill_value, monkeypatch):
    clean = [NumbaBackend().grow(*arguments) for arguments in problems]
    guards = []

    def allocate_dirty(size, dtype):
        memory = allocate_aligned(size + 64, dtype)
        memory[:] = fill_value
        guards.append(memory[-64:])
        return memory[:-64]

    monkeypatch.setattr(block, "allocate_aligned", allocate_dirty)
    for arguments, expected in zip(problems, clean, strict=True):
        actual = NumbaBackend().grow(*arguments)
        for name in "arrays", "incidence", "leaf_rows":
            np.testing.assert_equal(getattr(actual, name), getattr(expected, name))
    assert (np.array(guards) == fill_value).all()


def test_grow_without_shared_buffers_gives_identical_trees(monkeypatch):
    """An array that is used outside its declared lifetime makes the results differ."""
    sizes, solvers = (9, 33, 130, 1100), [*SOLVERS, NetSolver(), NetSolver("cv")]
    problems = [(*make_problem(seed, sizes), solvers[seed % 7], 0, range(2)) for seed in range(42)]
    expected = [NumbaBackend().grow(*arguments).arrays for arguments in problems]
    monkeypatch.setattr(block, "LAYOUT", Layout(Workspace, []))
    for arguments, arrays in zip(problems, expected, strict=True):
        np.testing.assert_equal(NumbaBackend().grow(*arguments).arrays, arrays)


@pytest.mark.parametrize(
    ("first", "last"), [(Step.SOLVE, Step.PROJECT), (Step.LOAD_BATCH, Step.APPLY_SPLITS)]
)
def test_layout_overlapping_lifetimes_raises(first, last):
    buffer = {"cox.risk": (Step.SOLVE, Step.SOLVE), "cuts.projection": (first, last)}
    with pytest.raises(ValueError, match=r"share a buffer, but both are live in <Step\.SOLVE"):
        Layout(Workspace, [buffer])


@pytest.mark.parametrize("path", ["cuts.misspelled", "cuts.projection"])
def test_layout_unknown_or_repeated_array_raises(path):
    with pytest.raises(ValueError, match=f"{path}.* in no other buffer"):
        Layout(Workspace, [*SHARED_BUFFERS, {path: (Step.SOLVE, Step.SOLVE)}])


def test_fit_solver_subclass_uses_numpy_backend():
    class CustomSolver(FastSolver):
        pass

    x, y = simulate()
    assert ObliqueSurvivalForest(1, solver=CustomSolver()).fit(x, y).backend_ == "numpy"
    with pytest.raises(ValueError, match="'numba' cannot run the solver"):
        ObliqueSurvivalForest(1, solver=CustomSolver(), backend="numba").fit(x, y)
