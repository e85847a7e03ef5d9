"""Run independent tasks on threads, on processes, or wherever joblib is configured to."""

import os
import threading
import weakref
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from numbers import Integral
from typing import Any

import joblib
from joblib.parallel import ThreadingBackend, get_active_backend

_dask_futures: dict[tuple[str, int], Any] = {}
"""The Dask future of each live shared object, by the ids of the client and of the object."""

_thread_state = threading.local()


def count_workers(n_jobs: int | None, threads: bool = True) -> int:
    """Resolve `n_jobs` as scikit-learn does: None is 1 unless joblib is configured, -1 is all."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
    # Not joblib.effective_n_jobs: it counts processes, of which a worker process may start none.
    requested = get_active_backend()[1] if n_jobs is None else n_jobs
    return 1 if requested == 1 else int(_get_joblib_backend(threads).effective_n_jobs(requested))


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs` for this machine only. The value may have been set for a cluster."""
    workers = count_workers(n_jobs)
    return min(workers, _count_cores()) if workers > 1 else 1


def map_on_threads[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: int
) -> Generator[Result]:
    """Yield the results in order. An error or Ctrl-C cancels the tasks that have not started.

    joblib's own threads are polled every 10 ms, which is longer than many whole fits.
    """
    if workers == 1 or len(tasks) == 1:
        yield from map(function, tasks)
        return
    pool = _get_thread_pool(workers)
    try:
        results = pool.map(function, tasks)
    except BaseException:  # `map` itself cancels nothing until it has submitted every task.
        pool.shutdown(wait=False, cancel_futures=True)
        _thread_state.key = None
        raise
    yield from results


def call_concurrently[First, Second](
    first: Callable[[], First], second: Callable[[], Second], workers: int
) -> tuple[First, Second]:
    """Return both results. `second` runs on another thread, unless `workers` is 1."""
    get_second = second if workers == 1 else _get_thread_pool(workers).submit(second).result
    return first(), get_second()


def map_in_parallel[Result](
    function: Callable[..., Result],
    tasks: Sequence[Any],
    n_jobs: int | None,
    threads: bool,
    shared: Sequence[object] = (),
) -> Generator[Result]:
    """Yield `function(*shared, task)` in order, from joblib's backend if the user chose one.

    Otherwise the tasks run on threads if `threads` is True, and on processes if not. A Dask worker
    receives each of `shared` once, for as long as that object lives.
    """
    workers = count_workers(n_jobs, threads)
    if (
        workers == 1
        or len(tasks) == 1
        or isinstance(backend := _get_joblib_backend(threads), ThreadingBackend)
    ):
        return map_on_threads(partial(function, *shared), tasks, workers)
    if type(backend).__name__ == "DaskDistributedBackend":
        shared = [_send_to_cluster(backend.client, data) for data in shared]
    calls = (joblib.delayed(function)(*shared, task) for task in tasks)
    if not backend.supports_return_generator:  # As with joblib's "multiprocessing" backend.
        return (result for result in joblib.Parallel(workers)(calls))
    return joblib.Parallel(workers, return_as="generator")(calls)  # type: ignore[no-any-return]


def _get_thread_pool(workers: int) -> ThreadPoolExecutor:
    """Return the calling thread's pool, which is reused because starting one takes 0.3 ms.

    Each caller has a separate pool, so none waits for another. A forked process starts a new one.
    """
    if getattr(_thread_state, "key", None) != (key := (os.getpid(), workers)):
        _thread_state.key, _thread_state.pool = key, ThreadPoolExecutor(workers, "orsf_ref")
    return _thread_state.pool  # type: ignore[no-any-return]


@cache
def _count_cores() -> int:
    return int(joblib.cpu_count())  # It reads several files, which takes as long as a small call.


def _get_joblib_backend(threads: bool) -> Any:
    return get_active_backend(prefer="threads" if threads else "processes")[0]


def _send_to_cluster(client: Any, data: object) -> Any:
    """Put `data` on a Dask cluster, as the result of a task.

    joblib would scatter it to a worker, and it would be lost if that worker died.
    The scheduler keeps a task, and runs it again if its result is lost.
    """
    import dask

    key = client.id, id(data)
    if key not in _dask_futures:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            _dask_futures[key] = client.submit(_ConstantTask(data), pure=False)
        weakref.finalize(data, _dask_futures.pop, key)
    return _dask_futures[key]


class _ConstantTask:
    """A task that returns `data`. Dask would traverse an argument, searching it for futures."""

    def __init__(self, data: object) -> None:
        self.data = data

    def __call__(self) -> object:
        return self.data
