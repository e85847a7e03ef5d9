"""The rule by which `backend="auto"` selects, with a simulated empty cache."""

from collections import defaultdict

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from orsf_ref import (
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    TunedObliqueSurvivalForest,
    effects,
    hooks,
    importance,
    load,
)
from orsf_ref.core import Settings
from orsf_ref.datasets import load_veteran
from orsf_ref.ensemble import auto_backend
from orsf_ref.inputs.target import create_target
from orsf_ref_numba import NumbaBackend
from orsf_ref_solvers import FastSolver, NetSolver
from tests.numba_backend.test_callback import cox_score
from tests.outcome_kinds import simulate_rows

X, y = load_veteran()


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    """The operations that "auto" has compiled. Growth is compiled at the fourth `fit_forest`."""
    operations = []
    seconds = {"grow": 0.08, "grow_net": 0.0, "predict": 3.0, "reroute": 1.5, "sweep": 2.0}
    seconds = auto_backend.COMPILE_SECONDS | seconds | {"pool": 1.0}
    monkeypatch.setattr(auto_backend, "COMPILE_SECONDS", seconds)
    monkeypatch.setattr(auto_backend, "_numpy_seconds", defaultdict(float))
    monkeypatch.setattr(auto_backend, "_numpy_fits", set())
    monkeypatch.setattr(hooks, "_logged_templates", set())
    monkeypatch.setattr(NumbaBackend, "load_operation", lambda _, name: name in operations)

    def compile_operation(self, name, notice=None):
        if notice:  # Only "auto" passes one.
            hooks.log_once(notice)
            operations.append(name)
        compile_real_operation(self, name)

    compile_real_operation = NumbaBackend.compile_operation
    monkeypatch.setattr(NumbaBackend, "compile_operation", compile_operation)
    return operations


def fit_forest(seed=0, **parameters):
    return ObliqueSurvivalForest(20, random_state=seed, **parameters).fit(X, y)


def get_tree_bytes(forest):
    return [array.tobytes() for block in forest.forest_.blocks for array in block.arrays]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_auto_after_enough_fits_switches_and_logs_once(n_jobs, compiled, caplog):
    backends = [fit_forest(seed, n_jobs=n_jobs).backend_ for seed in range(6)]
    assert backends == ["numpy"] * 3 + ["numba"] * 3
    assert compiled == ["grow"]
    assert caplog.text.count("switching to the Numba backend") == 1


def test_auto_in_grid_search_switches():
    search = GridSearchCV(ObliqueSurvivalForest(20, random_state=0), {"n_cuts": [1, 5]}, cv=3)
    assert search.fit(X, y).best_estimator_.backend_ == "numba"


@pytest.mark.parametrize(("candidate_count", "expected"), [(2, "numpy"), (4, "numba")])
def test_auto_in_tuning_selects_one_backend_for_all_trials(candidate_count, expected):
    candidates = [{"n_cuts": count + 1} for count in range(candidate_count)]
    forest = TunedObliqueSurvivalForest(20, candidates=candidates, n_trial_trees=30, random_state=0)
    assert forest.fit(X, y).backend_ == expected


@pytest.mark.parametrize(("n_rows", "expected"), [(5_000, "numpy"), (50_000, "numba")])
def test_auto_on_first_fit_compiles_only_if_numpy_is_slower(n_rows, expected):
    auto_backend.COMPILE_SECONDS["grow"] = 12.0
    requests = [(Settings(max_features=5, max_samples=n_rows), range(500))]
    assert auto_backend.select_growth_backend(FastSolver(), requests, 0).name == expected


@pytest.mark.parametrize(("n_rows", "expected"), [(300, "numpy"), (2_000, "numba")])
def test_auto_with_compiled_solver_counts_python_calls(n_rows, expected):
    auto_backend.COMPILE_SECONDS["grow"] = 12.0
    requests = [(Settings(max_features=5, max_samples=n_rows), range(500))]
    assert auto_backend.select_growth_backend(cox_score, requests, 0).name == expected


def test_auto_repeating_fit_after_switch_gives_same_bits():
    first = fit_forest(n_jobs=1)
    assert [fit_forest(seed).backend_ for seed in range(1, 5)][-1] == "numba"
    assert get_tree_bytes(fit_forest(n_jobs=2)) == get_tree_bytes(first)


def test_auto_with_empty_or_filled_cache_grows_same_partitions(compiled):
    empty = fit_forest(oob_score=True)
    compiled.append("grow")
    auto_backend._numpy_fits.clear()  # As in a new process.
    filled = fit_forest(oob_score=True)
    assert (empty.backend_, filled.backend_) == ("numpy", "numba")
    for forest in empty, filled:
        assert get_tree_bytes(forest) == get_tree_bytes(fit_forest(backend=forest.backend_))
    np.testing.assert_array_equal(empty.apply(X), filled.apply(X))
    np.testing.assert_array_equal(empty.predict_risk(X, [90]), filled.predict_risk(X, [90]))
    np.testing.assert_allclose(empty.predict(X), filled.predict(X), rtol=1e-14)


def test_auto_with_net_and_empty_cache_selects_numba(compiled):
    requests = [(Settings(max_features=2, max_samples=20), range(1))]
    assert auto_backend.select_growth_backend(NetSolver(), requests, 0).name == "numba"
    assert compiled == ["grow_net"]


@pytest.mark.parametrize(
    ("design", "operation"),
    [
        ("competing", "grow_competing"),
        ("entry", "grow_entry"),
        ("competing_intervals", "grow_entry"),
    ],
)
def test_auto_with_each_design_compiles_its_own_operation(design, operation, compiled):
    compiled.append("grow")
    x, outcome = simulate_rows(design, 60)
    estimator = ObliqueCompetingRisksForest if outcome.causes else ObliqueSurvivalForest

    def fit_design(seed):
        return estimator(5, random_state=seed).fit(
            x, create_target(outcome), groups=outcome.subject
        )

    auto_backend.COMPILE_SECONDS[operation] = 0.03
    assert [fit_design(seed).backend_ for seed in range(2)] == ["numpy", "numba"]
    assert compiled == ["grow", operation]


JOBS = {
    "mortality": ("predict", lambda forest: forest.predict(X)),
    "hazard": ("predict", lambda forest: forest.predict_cumulative_hazard(X, [30, 90])),
    "restricted mean": ("predict", lambda forest: forest.predict_restricted_mean(X, [90])),
    "leaves": ("predict", lambda forest: forest.apply(X)),
    "out of bag": ("predict", lambda forest: forest.out_of_bag(X, y).predict_risk([90])),
    "permutation": ("reroute", lambda forest: importance.permutation(forest, X, y)),
    "dependence": (
        "sweep",
        lambda forest: effects.partial_dependence(forest, X, X.columns[1]).select_dtypes("number"),
    ),
}


@pytest.mark.parametrize(("operation", "run_job"), JOBS.values(), ids=JOBS)
def test_auto_switching_for_loaded_forest_changes_no_bit(operation, run_job, compiled, tmp_path):
    forest = ObliqueSurvivalForest(30, random_state=0).fit(X, y)
    forest.save(tmp_path / "forest.orsf")
    expected = np.asarray(run_job(forest)).tobytes()
    assert not compiled
    auto_backend.COMPILE_SECONDS[operation] = 1.5 * auto_backend._numpy_seconds[operation]
    assert np.asarray(run_job(load(tmp_path / "forest.orsf"))).tobytes() == expected
    assert compiled == [operation]


def test_auto_predicting_in_chunks_selects_backend_once(compiled, monkeypatch):
    monkeypatch.setattr("orsf_ref.ensemble.predictor.CHUNK_ROWS", 10)
    forest = fit_forest()
    auto_backend.COMPILE_SECONDS["predict"] = 0.002
    forest.predict(X)
    assert not compiled
    forest.predict(X)
    assert compiled == ["predict"]
