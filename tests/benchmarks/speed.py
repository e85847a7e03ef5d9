"""The speed of `fit` and `predict_survival` relative to aorsf and rftvc, on one thread each.

Run: python tests/benchmarks/speed.py [--solver cph] [--data DIRECTORY] [--only NAME] [--rounds N]
"""

import argparse
import math
from importlib.util import find_spec

import numpy as np
from catalogue import AORSF_CONTROLS
from designs_speed import convert_dataset, time_rftvc
from timing import (
    NO_EXTRA_OUTPUT,
    AorsfSession,
    compute_geometric_mean,
    format_duration,
    format_ratio,
    measure_seconds,
    print_header,
    print_row,
)
from workloads import SHAPES, load_real_workloads, simulate_normal

from orsf_ref import ObliqueSurvivalForest


def time_orsf_ref(workload, n_trees, solver, budget, backend, n_jobs=1):
    """Return the seconds to fit and to predict."""
    if backend == "numba" and not find_spec("numba"):
        return np.full(2, math.nan)
    forest = ObliqueSurvivalForest(1, solver=solver, backend=backend, n_jobs=n_jobs, random_state=0)
    times = workload.times
    forest.fit(workload.X, workload.y).predict_survival(workload.X[:1], 0)  # Compile.
    forest.set_params(n_estimators=n_trees)
    calls = (
        lambda: forest.fit(workload.X, workload.y),
        lambda: forest.predict_survival(workload.new, times),
    )
    return np.array([measure_seconds(call, budget) for call in calls])


def time_aorsf(aorsf, workload, n_trees, solver, budget):
    """Return aorsf's seconds to fit and to predict, without importance or out-of-bag work."""
    aorsf.load(workload)
    options = f"control = {AORSF_CONTROLS[solver]}, {NO_EXTRA_OUTPUT}"
    calls = aorsf.format_fit(n_trees, options=options), aorsf.format_predict()
    return np.array([aorsf.measure_seconds(call, budget) for call in calls])


def time_scikit_survival(workload, n_trees):
    """Return the seconds of scikit-survival's axis-based forest, scaled up from four trees.

    It stores a curve over all times in every node, which takes gigabytes on large cohorts.
    """
    if not find_spec("sksurv") or len(workload.X) > 3_000:
        return np.full(2, math.nan)
    from sksurv.ensemble import RandomSurvivalForest

    from orsf_ref.inputs import Encoding

    encoding, x = Encoding.fit_transform(workload.X)
    new = encoding.transform(workload.new)
    forest = RandomSurvivalForest(4, min_samples_split=10, min_samples_leaf=5, random_state=0)
    fit = measure_seconds(lambda: forest.fit(x, workload.y), budget=0.2)
    predict = measure_seconds(
        lambda: forest.predict_survival_function(new, return_array=True), budget=0.2
    )
    return np.array([fit, predict]) * n_trees / 4


def time_all(aorsf, workload, n_trees, solver, budget):
    """Return the seconds of aorsf, both backends, Numba on two threads, and the other forests."""
    arguments, others = (workload, n_trees, solver, budget), np.full((2, 2), math.nan)
    if solver == "fast":
        others = [
            time_rftvc(convert_dataset(workload.X, workload.y), n_trees, budget),
            time_scikit_survival(workload, n_trees),
        ]
    return [
        time_aorsf(aorsf, *arguments),
        time_orsf_ref(*arguments, "numba"),
        time_orsf_ref(*arguments, "numpy"),
        time_orsf_ref(*arguments, "numba", n_jobs=2),
        *others,
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solver", choices=AORSF_CONTROLS, default="fast")
    parser.add_argument("--data", help="a directory of CSV files with the columns time and status")
    parser.add_argument(
        "--only", action="append", help="only the workloads whose name contains this"
    )
    parser.add_argument(
        "--tree-fraction", type=float, default=1.0, help="grow this fraction of the trees"
    )
    parser.add_argument(
        "--rounds", type=int, default=1, help="repeat all timings, and keep each minimum"
    )
    parser.add_argument("--budget", type=float, default=0.5, help="seconds for each timing")
    options = parser.parse_args()

    aorsf, rows = AorsfSession(), []
    print(f"Solver {options.solver}; aorsf {aorsf.version or 'is not installed'}\n")
    titles = [
        f"{implementation} {operation}"
        for implementation in ("Numba", "NumPy", "scikit-survival")
        for operation in ("fit", "predict")
    ]
    print_header(
        "Data",
        "Trees",
        "aorsf fit time",
        "orsf_ref fit time",
        *titles,
        "Numba fit, against rftvc",
        "2 threads, fit",
        "2 threads, predict",
    )
    workloads = [
        (workload, math.ceil(workload.n_trees * options.tree_fraction))
        for workload in [
            *(simulate_normal(*shape) for shape in SHAPES),
            *load_real_workloads(options.data),
        ]
        if not options.only or any(text in workload.name for text in options.only)
    ]
    rounds = [
        [
            time_all(aorsf, workload, n_trees, options.solver, options.budget)
            for workload, n_trees in workloads
        ]
        for _ in range(options.rounds)
    ]
    for (workload, n_trees), best in zip(workloads, np.min(rounds, axis=0), strict=True):
        baseline, numba, numpy, threaded, rftvc, sksurv = best
        ratios = [*baseline / numba, *baseline / numpy, *baseline / sksurv]
        rows.append([*ratios, rftvc[0] / numba[0], *numba / threaded])
        times = format_duration(baseline[0]), format_duration(np.fmin(numba[0], numpy[0]))
        print_row(workload.name, str(n_trees), *times, *map(format_ratio, rows[-1]))
    measured = [
        [value for value in column if value > 0] or [math.nan] for column in np.transpose(rows)
    ]
    print_row(
        "Geometric mean",
        "",
        "",
        "",
        *(format_ratio(compute_geometric_mean(column)) for column in measured),
    )
    print_row("Worst", "", "", "", *(format_ratio(min(column)) for column in measured))


if __name__ == "__main__":
    main()
