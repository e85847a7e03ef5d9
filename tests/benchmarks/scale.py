"""Time, peak memory and file size as the cohort grows.

python tests/benchmarks/scale.py          100,000 and 1,000,000 rows x 20, with 100 trees
python tests/benchmarks/scale.py file     a model file at 3,000 x 40
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import format_duration, format_ratio, measure_seconds, print_header, print_row
from workloads import simulate_normal

from orsf_ref import ObliqueSurvivalForest, load, survival_target


def get_peak_bytes():
    """Return this process's peak resident memory."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def measure_fit(n_rows, n_trees):
    """Return the seconds of a fit on two cores, the peak memory, and the size of the trees."""
    workload = simulate_normal(n_rows, 20)
    X, y = workload.X, workload.y
    del workload
    forest = ObliqueSurvivalForest(2, backend="numba", n_jobs=2, random_state=0)
    forest.fit(X[:1000], y[:1000]).set_params(n_estimators=n_trees)  # Loads the compiled code.
    elapsed = measure_seconds(lambda: forest.fit(X, y), budget=0)
    size = sum(array.nbytes for block in forest.forest_.blocks for array in block.arrays)
    return elapsed, get_peak_bytes(), size


def benchmark_growth(rows, n_trees):
    """Fit each size in a new process, whose peak includes Python and the user's table."""
    print_header("Rows x 20", "Fit", "Ratio to the first", "Peak memory", "Of which trees")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        results = [pool.apply(measure_fit, (n_rows, n_trees)) for n_rows in rows]
    for n_rows, (elapsed, *sizes) in zip(rows, results, strict=True):
        memory = (f"{size / 1e9:.2f} GB" for size in sizes)
        print_row(
            f"{n_rows:,}", format_duration(elapsed), format_ratio(elapsed / results[0][0]), *memory
        )


def benchmark_model_file():
    """Measure with and without censoring, because a tree's size depends on its events."""
    workload = simulate_normal(3_000, 40)
    uncensored = survival_target(workload.y["time"], np.ones(3_000, dtype=bool))
    print_header("Events in 3,000 x 40", "KB per tree", "Save 500 trees", "Load")
    for y in workload.y, uncensored:
        forest = ObliqueSurvivalForest(500, backend="numba", random_state=0).fit(workload.X, y)
        print_row(f"{y['event'].mean():.0%}", *_measure_save_and_load(forest))


def _measure_save_and_load(forest):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.orsf")
        times = measure_seconds(lambda: forest.save(path)), measure_seconds(lambda: load(path))
        return f"{path.stat().st_size / 1e3 / forest.n_estimators:.1f}", *map(
            format_duration, times
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("benchmark", nargs="?", choices=["growth", "file"], default="growth")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--trees", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.benchmark == "file":
        benchmark_model_file()
    else:
        benchmark_growth(arguments.rows, arguments.trees)
