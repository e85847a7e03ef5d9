"""What tuning gains over the untuned forest on test halves, by the paper's protocol.

    python tests/benchmarks/tuning_gain.py [DIRECTORY] [--splits 25]

DIRECTORY contains CSV files with the columns time and status; the default is the bundled cohorts.
Scores are in points (hundredths), and standard errors are those of the mean over random splits.
"""

import argparse

import numpy as np
from timing import print_header, print_row

from orsf_ref import ObliqueSurvivalForest, TunedObliqueSurvivalForest, datasets
from paper.protocol import make_split, score_risks
from paper.tasks import Task, read_tasks


def compute_scores(estimator, split):
    """Return the IPA and C, in points."""
    forest = estimator(random_state=split.run, extrapolate=True).fit(split.X_train, split.y_train)
    return 100 * np.array(score_risks(split, forest.predict_risk(split.X_test, split.times)))


def print_gain(name, untuned, tuned):
    """Print a row for scores of shape (splits, 2)."""
    gain = tuned - untuned
    errors = gain.std(axis=0, ddof=1) / np.sqrt(len(gain))
    gains = (f"{mean:+.2f} ± {se:.2f}" for mean, se in zip(gain.mean(axis=0), errors, strict=True))
    print_row(name, *(f"{mean:.2f}" for mean in untuned.mean(axis=0)), *gains)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", nargs="?")
    parser.add_argument("--splits", type=int, default=25)
    arguments = parser.parse_args()
    if arguments.directory:
        tasks = read_tasks(arguments.directory)
    else:
        names = "veteran", "pbc", "gbsg"
        tasks = [Task(name, *getattr(datasets, f"load_{name}")()) for name in names]

    print_header("Task", "Untuned IPA", "Untuned C", "Gain in IPA", "Gain in C")
    untuned, tuned = np.empty((2, len(tasks), arguments.splits, 2))
    for i, task in enumerate(tasks):
        for j in range(arguments.splits):
            split = make_split(task, run=j + 1)
            untuned[i, j] = compute_scores(ObliqueSurvivalForest, split)
            tuned[i, j] = compute_scores(TunedObliqueSurvivalForest, split)
        print_gain(task.name, untuned[i], tuned[i])
    print_gain("Mean", untuned.mean(axis=0), tuned.mean(axis=0))

    by_task = (tuned - untuned).mean(axis=1)
    print()
    for name, gain in zip(["IPA", "C"], by_task.T, strict=True):
        print(
            f"{name}: better on {(gain > 0).sum()} of {len(tasks)} tasks; median gain "
            f"{np.median(gain):+.2f}; standard error of the mean between tasks "
            f"{gain.std(ddof=1) / np.sqrt(len(tasks)):.2f}."
        )


if __name__ == "__main__":
    main()
