"""The speed of importance and partial dependence relative to aorsf, on one thread each.

Run: python tests/benchmarks/explain_speed.py [--only NAME] [--backend numpy] [--tree-fraction 0.5]

The fit is not timed. orsf_ref's times include validating the data and redrawing the samples.
"""

import argparse
import math
from functools import partial

import numpy as np
from timing import (
    AorsfSession,
    format_duration,
    format_ratio,
    measure_seconds,
    print_header,
    print_row,
)
from workloads import Workload, simulate_normal

from orsf_ref import ObliqueSurvivalForest, datasets, effects, importance


def generate_workloads():
    """Yield each cohort, with few enough trees that aorsf takes seconds."""
    X, y, _ = datasets.simulate_importance(1_000, random_state=0)
    yield Workload("1,000 x 105", X, y, X), 200
    yield simulate_normal(10_000, 40), 25


def generate_operations(forest, workload):
    """Yield each operation's name, its Python call and aorsf's code."""
    X, y = workload.X, workload.y
    yield "Negation", partial(importance.negation, forest, X, y), "orsf_vi_negate(fit)"
    yield "Permutation", partial(importance.permutation, forest, X, y), "orsf_vi_permute(fit)"

    name, time = importance.anova(forest).idxmax(), workload.times[15]
    for n_points, out_of_bag in (5, True), (20, True), (20, False):
        grid = np.quantile(X[name], np.linspace(0.05, 0.95, n_points))
        call = partial(
            effects.partial_dependence, forest, X, {name: grid}, time, y=y, out_of_bag=out_of_bag
        )
        start = "orsf_pd_oob(fit" if out_of_bag else "orsf_pd_new(fit, new_data = train"
        code = (
            f"{start}, pred_spec = list({name} = c({', '.join(map(str, grid))})), "
            f"pred_horizon = {time}, boundary_checks = FALSE, n_thread = 1)"
        )
        tree_set = "out of bag" if out_of_bag else "all trees"
        yield f"Partial dependence, {n_points} points, {tree_set}", call, code


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the workloads whose name contains this")
    parser.add_argument("--backend", default="numba")
    parser.add_argument(
        "--tree-fraction", type=float, default=1.0, help="grow this fraction of trees"
    )
    options = parser.parse_args()

    aorsf = AorsfSession()
    print(f"Backend {options.backend}; aorsf {aorsf.version or 'is not installed'}\n")
    print_header("Data", "Trees", "Operation", "aorsf", "orsf_ref", "Ratio")
    for workload, default_trees in generate_workloads():
        if options.only not in workload.name:
            continue
        n_trees = math.ceil(default_trees * options.tree_fraction)
        forest = ObliqueSurvivalForest(n_trees, backend=options.backend, random_state=0)
        forest.fit(workload.X, workload.y)
        aorsf.load(workload)
        aorsf.run(aorsf.format_fit(n_trees, options="importance = 'none'"))
        for operation, call, code in generate_operations(forest, workload):
            call()  # Compile.
            python_time, aorsf_time = (
                measure_seconds(call, budget=0.3),
                aorsf.measure_seconds(code, budget=0.5),
            )
            cells = (
                format_duration(aorsf_time),
                format_duration(python_time),
                format_ratio(aorsf_time / python_time),
            )
            print_row(workload.name, str(n_trees), operation, *cells)


if __name__ == "__main__":
    main()
