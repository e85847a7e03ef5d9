"""Time every public operation, on both backends, and aorsf's equivalent where there is one.

Run: python tests/benchmarks/operations.py BENCHMARK [--only NAME ...] [--scale FACTOR]

inputs      fit and predict on unusual inputs (1.5 minutes)
operations  each operation on a frame and on an array (2.5 minutes)
growth      time and peak memory at ten times the rows (2 minutes)
processes   importing, and each command, as a whole process (2.5 minutes)
"""

import argparse
import math
import tempfile
import tracemalloc
import warnings
from functools import cache, partial

import command_line
import numpy as np
from catalogue import BACKEND_OPERATIONS, OPERATIONS, OperationFactory
from timing import (
    AorsfSession,
    compute_geometric_mean,
    format_cell,
    format_milliseconds,
    format_ratio,
    measure_seconds,
    print_header,
    print_row,
)
from workloads import UNUSUAL_INPUTS, simulate_mixed, simulate_skewed

from orsf_ref import ObliqueSurvivalForest

BACKENDS, THREADS = ("numba", "numpy"), (1, 2)


def benchmark_inputs(select_names, scale, directory):
    print('Speed as a multiple of aorsf\'s. "a / b" is on one thread and on two.\n')
    titles = ["aorsf fit, ms", "Numba", "NumPy", "aorsf predict, ms", "Numba", "NumPy"]
    print_header("Input", "Trees", *titles)
    aorsf, speeds = AorsfSession(), []
    for name in select_names(UNUSUAL_INPUTS):
        make_workload, n_trees = UNUSUAL_INPUTS[name]
        workload, n_trees = make_workload(), math.ceil(n_trees * scale)
        aorsf.load(workload)
        times = np.array([_time_fit_and_predict(aorsf, workload, n_trees, t) for t in THREADS]).T
        aorsf_times = times[:, 0]  # (fit or predict, threads)
        speeds.append(aorsf_times[:, None] / times[:, 1:])
        _print_speeds([name, str(n_trees)], speeds[-1], aorsf_times)
    if speeds:
        _print_speeds(["Geometric mean", ""], compute_geometric_mean(speeds))
        _print_speeds(["Worst", ""], np.min(speeds, axis=0))


def _time_fit_and_predict(aorsf, workload, n_trees, threads):
    """Return the seconds of aorsf and each backend, to fit and to predict."""
    times = [
        [
            aorsf.measure_seconds(c, 0.2)
            for c in (aorsf.format_fit(n_trees, threads), aorsf.format_predict(threads))
        ]
    ]
    for backend in BACKENDS:
        forest = ObliqueSurvivalForest(n_trees, backend=backend, n_jobs=threads, random_state=0)
        fit = partial(forest.fit, workload.X, workload.y)
        predict = partial(forest.predict_survival, workload.new, workload.times)
        times.append([measure_seconds(fit, 0.2), measure_seconds(predict, 0.1)])
    return times


def _print_speeds(titles, speeds, aorsf_times=((), ())):
    cells = [
        [
            format_cell(format_milliseconds, time),
            *(format_cell(format_ratio, pair) for pair in pairs),
        ]
        for time, pairs in zip(aorsf_times, speeds, strict=True)
    ]
    print_row(*titles, *cells[0], *cells[1])


def benchmark_operations(select_names, scale, directory):
    cases = (simulate_mixed(700), 500), (simulate_skewed(3_000, 12).as_arrays(), 40)
    benchmarks = [_Benchmark(workload, math.ceil(n * scale), directory) for workload, n in cases]
    print(
        f"The frame is {benchmarks[0]}. The array is {benchmarks[1]}. Times are in ms, and "
        '"a / b" is on one thread and on two. The ratio is of Numba to aorsf, on one.\n'
    )
    titles = [(f"{x}: aorsf", "Numba", "NumPy", "Ratio") for x in ("Frame", "Array")]
    print_header("Operation", *titles[0], *titles[1])
    for name in select_names(OPERATIONS):
        _warm_up(name, directory)
        print_row(
            name, *(cell for benchmark in benchmarks for cell in benchmark.measure_cells(name))
        )


class _Benchmark:
    """One workload, loaded in R and prepared for each backend."""

    BUDGET = 0.08

    def __init__(self, workload, n_trees, directory):
        self.factories = [
            [OperationFactory(workload, n_trees, b, t, directory) for t in THREADS]
            for b in BACKENDS
        ]
        self.aorsf = AorsfSession()
        self.aorsf.load(workload)
        self.aorsf.run(self.factories[0][0].model_code)

    def __str__(self):
        return f"{self.factories[0][0].workload.name}, with {self.factories[0][0].n_trees} trees"

    def measure_cells(self, name):
        factories = self.factories if name in BACKEND_OPERATIONS else [self.factories[0][:1], []]
        numba, numpy = ([OPERATIONS[name](factory) for factory in row] for row in factories)
        aorsf_times = [
            self.aorsf.measure_seconds(operation.r_code, self.BUDGET)
            for operation in numba
            if operation.r_code
        ]
        python_times = [
            [measure_seconds(operation.call, self.BUDGET) for operation in operations]
            for operations in (numba, numpy)
        ]
        times = (format_cell(format_milliseconds, pair) for pair in (aorsf_times, *python_times))
        return *times, format_ratio(aorsf_times[0] / python_times[0][0]) if aorsf_times else ""


def _warm_up(name, directory):
    """Import and compile what an operation needs."""
    for backend in _select_backends(name):
        OPERATIONS[name](OperationFactory(simulate_mixed(180), 4, backend, 1, directory)).call()


def _select_backends(name):
    return BACKENDS if name in BACKEND_OPERATIONS else BACKENDS[:1]


GROWTH_TREES = {"numba": 12, "numpy": 3}
"""Enough that the trees, and not the reading of the table, take most of the time."""

SLOW_OPERATIONS = (
    "net",
    "tune",
    "interaction",
    "summary",
    "selection",
    "audit",
    "export",
    "standard errors",
)
"""An operation whose name contains one of these words runs on a tenth of the rows."""


def benchmark_growth(select_names, scale, directory):
    n_rows = math.ceil(3_000 * scale)
    print(
        f"{10 * n_rows:,} rows against {n_rows:,}, of a frame with categories and missing "
        f"values; for * a tenth of each. Numba grows {GROWTH_TREES['numba']} trees and NumPy "
        f"{GROWTH_TREES['numpy']}. A command's memory is its whole process's.\n"
    )
    print_header("Operation", "Numba time", "Numba memory", "NumPy time", "NumPy memory")

    @cache
    def get_factory(n, backend):
        return OperationFactory(simulate_mixed(n), GROWTH_TREES[backend], backend, 1, directory)

    @cache
    def get_runner(n):
        return command_line.CommandRunner(simulate_mixed(n), GROWTH_TREES["numba"], directory)

    def measure_cost(name, n, backend):
        if name in command_line.FILE_COMMANDS:
            return get_runner(n).measure_cost(name)
        return _measure_cost(OPERATIONS[name](get_factory(n, backend)).call)

    for name in select_names([*OPERATIONS, *command_line.GROWTH_COMMANDS]):
        if name in OPERATIONS:
            _warm_up(name, directory)
        is_slow = any(word in name for word in SLOW_OPERATIONS)
        small, cells = n_rows // 10 if is_slow else n_rows, []
        for backend in _select_backends(name):
            cells += map(
                format_ratio,
                np.divide(*(measure_cost(name, n, backend) for n in (10 * small, small))),
            )
        print_row(name + " *" * is_slow, *cells, *[""] * (4 - len(cells)))


def _measure_cost(call):
    """Return the seconds and the peak allocated bytes of a call."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return measure_seconds(call, budget=0.03), peak


def main(arguments=None):
    benchmarks = {
        "inputs": benchmark_inputs,
        "operations": benchmark_operations,
        "growth": benchmark_growth,
        "processes": command_line.benchmark_processes,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="NAME", help="only rows that contain a NAME"
    )
    parser.add_argument(
        "--scale", type=float, default=1.0, help="multiplies the trees; for growth, the rows"
    )
    options = parser.parse_args(arguments)

    def select_names(names):
        return [name for name in names if any(text in name for text in options.only)]

    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as directory:
        warnings.filterwarnings("ignore", ".*in every tree's sample")
        _warm_up("predict survival", directory)
        benchmarks[options.benchmark](select_names, options.scale, directory)


if __name__ == "__main__":
    main()
