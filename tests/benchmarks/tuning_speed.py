"""The time of a tuned fit relative to an untuned fit and a default aorsf fit, on one thread.

    python tests/benchmarks/tuning_speed.py [DIRECTORY] [--half] [--only NAME ...]

DIRECTORY contains CSV files with the columns time and status; the default is the bundled cohorts.
"""

import argparse
from functools import partial

import workloads
from timing import (
    AorsfSession,
    format_duration,
    format_ratio,
    measure_seconds,
    print_header,
    print_row,
)

from orsf_ref import ObliqueSurvivalForest, TunedObliqueSurvivalForest, datasets
from paper.protocol import make_split
from paper.tasks import Task

BUDGET = 0.3


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", nargs="?")
    parser.add_argument("--half", action="store_true", help="fit the paper's first training half")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    arguments = parser.parse_args()

    aorsf = AorsfSession()
    TunedObliqueSurvivalForest(backend="numba").fit(
        *datasets.load_veteran()
    )  # Load the compiled code.
    print_header("Task", "Untuned", "Tuned", "Default aorsf", "Tuned / untuned", "aorsf / tuned")
    for workload in workloads.load_real_workloads(arguments.directory):
        if arguments.only and workload.name not in arguments.only:
            continue
        if arguments.half:
            split = make_split(Task(workload.name, workload.X, workload.y), run=1)
            workload = workloads.Workload(workload.name, split.X_train, split.y_train, split.X_test)
        untuned, tuned = (
            measure_seconds(
                partial(estimator(backend="numba", random_state=0).fit, workload.X, workload.y),
                BUDGET,
            )
            for estimator in (ObliqueSurvivalForest, TunedObliqueSurvivalForest)
        )
        aorsf.load(workload)
        aorsf_time = aorsf.measure_seconds(
            aorsf.format_fit(500, options="importance = 'anova'"), BUDGET
        )
        times = map(format_duration, (untuned, tuned, aorsf_time))
        print_row(
            workload.name, *times, format_ratio(tuned / untuned), format_ratio(aorsf_time / tuned)
        )


if __name__ == "__main__":
    main()
