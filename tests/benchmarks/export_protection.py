"""What an exported model loses in accuracy and gains in privacy, by the paper's protocol.

    PYTHONPATH=. python tests/benchmarks/export_protection.py DIRECTORY [--splits 3]

DIRECTORY contains CSV files with the columns time and status. The exit status is 1 if the mean loss
of IPA or the mean AUC of the membership test exceeds its limit.
"""

import argparse

import numpy as np
from timing import print_header, print_row

from orsf_ref import ObliqueSurvivalForest, export_model
from paper.protocol import make_split, score_risks
from paper.tasks import read_tasks
from tests.publishing.privacy_audit import compute_membership_auc

MAX_IPA_LOSS = 0.007
MAX_MEMBERSHIP_AUC = 0.62


def measure_split(split):
    """Return the exact IPA, the loss of IPA, and the exact and the exported membership AUC."""
    train, test = (split.X_train, split.y_train), (split.X_test, split.y_test)
    exact = ObliqueSurvivalForest(random_state=split.run, extrapolate=True, check_leaks=False)
    models = exact.fit(*train), export_model(exact, *train, seed=split.run).model
    ipa = [score_risks(split, m.predict_risk(split.X_test, split.times)).ipa for m in models]
    return ipa[0], ipa[0] - ipa[1], *(compute_membership_auc(m, train, test) for m in models)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    print_header("Task", "Exact IPA", "Loss of IPA", "Exact AUC", "Exported AUC")
    results = []
    for task in read_tasks(arguments.directory):
        splits = (make_split(task, run + 1) for run in range(arguments.splits))
        results.append(np.mean(list(map(measure_split, splits)), axis=0))
        print_row(task.name, *(f"{value:.4f}" for value in results[-1]))
    means = np.mean(results, axis=0)
    print_row("Mean", *(f"{value:.4f}" for value in means))
    raise SystemExit(int(means[1] > MAX_IPA_LOSS or means[3] > MAX_MEMBERSHIP_AUC))


if __name__ == "__main__":
    main()
