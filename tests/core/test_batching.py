"""The trees do not depend on which nodes share a batch."""

import numpy as np
import pytest

from orsf_ref.core import Cohort, NumpyBackend, Settings
from orsf_ref.core.arrays import MAX_MERGE_SORT_ROWS, sort_by_keys
from orsf_ref.core.batching import event_rows, scheduling
from orsf_ref_solvers import CphSolver, FastSolver
from tests.cohorts import simulate


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("MAX_BATCH_ROWS", 50),
        ("MAX_BATCH_CELLS", 1),
        ("MAX_BATCH_NODES", 3),
        ("MAX_PADDING_ROWS", 0),
    ],
)
def test_grow_with_smaller_batches_returns_same_trees(limit, value, monkeypatch):
    x, y = simulate(200, 6, n_times=40)
    cohort = Cohort.of(x, y["time"], y["event"], np.ones(200))
    arguments = cohort, Settings(3, 200), FastSolver(), 0, range(2, 6)
    expected_arrays = NumpyBackend().grow(*arguments).arrays
    monkeypatch.setattr(scheduling, limit, value)
    for actual, expected in zip(
        NumpyBackend().grow(*arguments).arrays, expected_arrays, strict=True
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("solver", [FastSolver(), CphSolver(ties="breslow")])
def test_grow_with_rare_tied_events_returns_same_trees_without_compaction(solver, monkeypatch):
    x, y = simulate(600, 6, n_times=20)
    weight = 1.0 + np.arange(600) % 3
    cohort = Cohort.of(x, y["time"], y["event"] & (np.arange(600) % 5 == 0), weight)
    arguments = cohort, Settings(3, 600), solver, 0, range(4)
    compacted = NumpyBackend().grow(*arguments).arrays
    monkeypatch.setattr(event_rows, "MAX_EVENT_FRACTION", 0)
    for actual, expected in zip(compacted, NumpyBackend().grow(*arguments).arrays, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("n_rows", [MAX_MERGE_SORT_ROWS, MAX_MERGE_SORT_ROWS + 1])
@pytest.mark.parametrize("values", [[0, 3, 2**31 - 1], [-1, 0, 2**40], [-0.0, 0.0, 0.5, np.inf]])
def test_sort_by_keys_with_ties_matches_sorted(n_rows, values):
    rng = np.random.default_rng(0)
    first, second = rng.choice(values, n_rows), rng.normal(size=n_rows).round(1)
    expected = sorted(range(n_rows), key=lambda row: (first[row], second[row]))
    assert sort_by_keys(first, second).tolist() == expected
