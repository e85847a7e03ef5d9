"""One seed gives one forest on threads, processes and a cluster; an interrupted fit stops."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import uuid

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from orsf_ref import (
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    TunedObliqueSurvivalForest,
    metrics,
    registry,
    survival_target,
)
from orsf_ref.core import NumpyBackend
from orsf_ref.datasets import load_gbsg, load_veteran
from orsf_ref.ensemble import fitting
from orsf_ref.inputs import create_target
from orsf_ref.utils import blas, parallel
from tests.outcome_kinds import simulate_rows

X, Y = load_veteran()
TIMES = [30, 100, 400]


def create_small_block_backend(inner="numpy", before_growth=None):
    """Return a backend that delegates to `inner`, two trees at a time, to make many tasks.

    A local class is pickled by value, so workers need not import this file.
    """

    class SmallBlocks(NumpyBackend):
        releases_gil = registry.get_backend(inner).releases_gil

        def block_size(self, cohort, settings, solver):
            return 2

        def grow(self, cohort, settings, solver, seed, trees):
            if before_growth:
                before_growth(cohort, trees)
            return registry.get_backend(inner).grow(cohort, settings, solver, seed, trees)

    return SmallBlocks()


def create_recorder(directory, fatal_tree=-1):
    """Return a hook that creates a file named for its process and its copy of the data."""

    def record_task(cohort, trees):
        copy = vars(cohort).setdefault("copy", uuid.uuid4().hex)
        (directory / f"{os.getpid()} {copy}.seen").touch()
        if fatal_tree in trees and not (directory / "killed").exists():
            (directory / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    return record_task


def list_data_copies(directory):
    """Return the distinct (process, copy of the data) that grew trees."""
    return [path.stem.split() for path in directory.glob("*.seen")]


def fit_forest(backend, n_trees=12, **parameters):
    forest = ObliqueSurvivalForest(n_trees, backend=backend, random_state=5, **parameters)
    return forest.fit(X, Y)


def get_tree_bytes(forest):
    return [
        (block.trees, [array.tobytes() for array in (*block.arrays, block.significant)])
        for block in forest.forest_.blocks
    ]


@pytest.mark.parametrize("inner", ["numpy", "numba"])
def test_fit_with_any_worker_count_grows_same_forest(inner):
    backend = create_small_block_backend(inner)
    expected = get_tree_bytes(fit_forest(backend))
    assert get_tree_bytes(fit_forest(backend, n_jobs=2)) == expected
    with joblib.parallel_config("threading"):
        assert get_tree_bytes(fit_forest(backend, n_jobs=3)) == expected


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_fit_with_joblib_multiprocessing_grows_same_forest(backend, monkeypatch):
    monkeypatch.setattr(type(registry.get_backend(backend)), "block_size", lambda *_: 6)
    expected = get_tree_bytes(fit_forest(backend))
    with joblib.parallel_config("multiprocessing"):
        assert get_tree_bytes(fit_forest(backend, n_jobs=2)) == expected


def test_progress_bar_in_any_mode_leaves_start_method_unset():
    code = """
import multiprocessing
from orsf_ref.utils.progress import show_progress
for progress in False, None, True:
    with show_progress("Growing", 2, progress) as advance:
        advance(1)
multiprocessing.set_start_method("spawn")
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Growing" in result.stderr


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_predict_with_any_thread_count_gives_same_bits(backend, monkeypatch):
    monkeypatch.setattr("orsf_ref.ensemble.predictor.MIN_PAIRS_PER_THREAD", 1)
    X, y = load_gbsg()
    forest = ObliqueSurvivalForest(30, backend=backend, random_state=0).fit(X, y)

    def predict_all(n_jobs):
        forest.set_params(n_jobs=n_jobs)
        return [
            result.tobytes()
            for p in (forest.predictions(X), forest.out_of_bag(X, y))
            for result in (
                p.predict(),
                p.predict_risk(TIMES),
                p.predict_restricted_mean(TIMES),
                p.apply(),
            )
        ]

    assert predict_all(2) == predict_all(1) == predict_all(-1)


def get_worker_threads():
    barrier = threading.Barrier(2)

    def wait_for_other_thread(_):
        barrier.wait(60)
        return threading.current_thread()

    return set(parallel.map_on_threads(wait_for_other_thread, range(2), workers=2))


def test_thread_pool_for_each_caller_is_reused_and_separate():
    caller_threads = get_worker_threads()
    assert get_worker_threads() == caller_threads
    first, second = parallel.map_on_threads(lambda _: get_worker_threads(), range(2), workers=2)
    assert not (first | second) & caller_threads


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_thread_pool_after_fork_is_replaced():
    get_worker_threads()
    child = multiprocessing.get_context("fork").Process(target=get_worker_threads, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_count_threads_above_core_count_is_capped():
    assert parallel.count_threads(10**9) == joblib.cpu_count()


def test_count_workers_without_n_jobs_follows_joblib_config():
    assert parallel.count_workers(None) == 1
    with joblib.parallel_config(n_jobs=3):
        assert (parallel.count_workers(None), parallel.count_workers(2)) == (3, 2)


def test_count_workers_in_daemon_process_allows_threads(monkeypatch):
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    assert parallel.count_workers(2) == 2


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_fit_with_invalid_n_jobs_raises(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"):
        fit_forest("numpy", n_jobs=n_jobs)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_fit_interrupted_between_blocks_starts_no_more(n_jobs, monkeypatch):
    started, interrupted = [], threading.Event()

    def wait_for_interrupt(cohort, trees):
        started.append(threading.current_thread())
        if trees.start > 0:
            interrupted.wait(60)

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    forest = fit_forest("numpy", n_trees=2)
    previous_forest = forest.forest_
    monkeypatch.setattr("orsf_ref.utils.progress._ProgressBar.update", raise_interrupt)
    forest.set_params(
        n_estimators=200,
        backend=create_small_block_backend("numba", wait_for_interrupt),
        n_jobs=n_jobs,
        verbose=1,
    )
    with pytest.raises(
        KeyboardInterrupt
    ) as caught:  # As a notebook keeps a reference to the traceback.
        forest.fit(X, Y)
    interrupted.set()
    barrier = threading.Barrier(n_jobs)  # It is passed once all queued tasks are done.
    list(parallel.map_on_threads(barrier.wait, [60] * n_jobs, n_jobs))
    assert caught.traceback
    assert len(started) <= 1 + n_jobs
    assert forest.forest_ is previous_forest


def test_map_on_threads_interrupted_during_submission_cancels_tasks():
    started, release = [], threading.Event()

    class Interrupted(list):
        def __iter__(self):
            yield from range(50)
            raise KeyboardInterrupt

    def run_task(task):
        started.append(task)
        release.wait(10)

    pool = parallel._get_thread_pool(2)
    with pytest.raises(KeyboardInterrupt):
        list(parallel.map_on_threads(run_task, Interrupted(), 2))
    release.set()
    pool.shutdown()
    assert len(started) <= 2
    assert list(parallel.map_on_threads(abs, [-1, -2], 2)) == [1, 2]


def test_serial_blas_when_nested_keeps_limit_until_last_exit():
    def get_blas_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    serial = blas._SerialBlas()
    with threadpool_limits(2):
        before = get_blas_thread_counts()
        with serial:
            with serial:
                pass
            assert get_blas_thread_counts() <= {1}
        assert get_blas_thread_counts() == before


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("inner", ["numpy", "numba"])
def test_fit_on_cluster_grows_same_forest_from_one_copy_per_worker(client, inner, tmp_path):
    expected = get_tree_bytes(fit_forest(create_small_block_backend(inner), n_trees=40))
    with joblib.parallel_config("dask"):
        forest = fit_forest(
            create_small_block_backend(inner, create_recorder(tmp_path)), n_trees=40
        )
    assert get_tree_bytes(forest) == expected
    processes = [int(process) for process, _ in list_data_copies(tmp_path)]
    assert len(processes) == len(set(processes)) >= 1
    assert set(processes) <= set(client.run(os.getpid).values())


def test_fit_on_cluster_with_causes_and_intervals_predicts_as_local_fit(client):
    x, outcome = simulate_rows("competing_intervals", 100)
    backend = create_small_block_backend()
    forest = ObliqueCompetingRisksForest(12, backend=backend, random_state=0)

    def fit_and_predict():
        forest.fit(x, create_target(outcome), groups=outcome.subject)
        return forest.predict_cumulative_incidence(x, [2, 3], given_survival_to=1).tobytes()

    with joblib.parallel_config("dask"):
        on_cluster = fit_and_predict()
    assert len(forest.forest_.blocks) > 1
    assert on_cluster == fit_and_predict()


def test_tuning_on_cluster_sends_data_once(client, tmp_path):
    backend = create_small_block_backend(before_growth=create_recorder(tmp_path))
    with joblib.parallel_config("dask"):
        TunedObliqueSurvivalForest(
            24, candidates=[{}, {"n_cuts": 1}], backend=backend, random_state=0
        ).fit(X, Y)
    processes = [process for process, _ in list_data_copies(tmp_path)]
    assert len(processes) == len(set(processes)) >= 1
    assert not parallel._dask_futures


@pytest.mark.parametrize("fatal_tree", [0, 20])
def test_fit_on_cluster_with_killed_worker_grows_same_forest(client, fatal_tree, tmp_path):
    client.wait_for_workers(2)
    with joblib.parallel_config("dask"):
        forest = fit_forest(
            create_small_block_backend(before_growth=create_recorder(tmp_path, fatal_tree)),
            n_trees=40,
        )
    assert (tmp_path / "killed").exists()
    assert get_tree_bytes(forest) == get_tree_bytes(
        fit_forest(create_small_block_backend(), n_trees=40)
    )


def test_fit_with_fingerprint_on_second_thread_matches_one_thread(monkeypatch):
    monkeypatch.setattr(fitting, "MIN_THREADED_CELLS", 1)
    serial, threaded = (
        ObliqueSurvivalForest(2, backend="numpy", n_jobs=n_jobs).fit(X, Y) for n_jobs in (1, 2)
    )
    assert threaded.training_ == serial.training_
    with pytest.raises(ValueError, match="copy of the follow-up time"):
        threaded.fit(X.assign(days=Y["time"]), Y)


def test_evaluate_models_with_any_blas_threads_returns_same_bits():
    rng = np.random.default_rng(0)
    y = survival_target(rng.random(30_000), rng.random(30_000) < 0.5)
    risks, tables = {"model": rng.random(30_000)}, []
    for n_threads in 1, 2:
        with threadpool_limits(n_threads):
            tables.append(metrics.evaluate_models(y, risks, 0.5, metrics=["auc", "brier"]).scores)
    assert tables[0].equals(tables[1])


@pytest.mark.parametrize(
    ("backend", "n_trees", "expected"),
    [
        ("numba", 2, [2]),
        ("numba", 7, [3, 4]),
        ("numba", 20, [5, 5, 5, 5]),
        ("numpy", 7, [7]),
        ("numpy", 20, [6, 7, 7]),
    ],
)
def test_fit_on_threads_grows_even_number_of_blocks(backend, n_trees, expected, monkeypatch):
    monkeypatch.setattr(type(registry.get_backend(backend)), "block_size", lambda *_: 8)
    forest = fit_forest(backend, n_trees=n_trees)
    assert [len(block.trees) for block in forest.forest_.blocks] == expected
