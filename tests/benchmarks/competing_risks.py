"""The accuracy of the default forest of competing risks, beside its peers.

    python tests/benchmarks/competing_risks.py DIRECTORY [--splits 5] [COHORT ...]

It needs rftvc, and R with survival, riskRegression, randomForestSRC, timereg and jsonlite. The
peers' predictions are kept in DIRECTORY, and reused. A score is the IPA on the test half at the
quartiles of the event times, averaged over the causes and the splits.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np
from timing import print_header, print_row

from orsf_ref import ObliqueCompetingRisksForest, competing_risks_target, metrics

DEVELOPMENT = ["pbc", "mgus2", "rotterdam", "follic"]
"""The cohorts on which the defaults were chosen."""
HELD_OUT = ["wihs", "hd", "melanoma", "paquid", "transplant", "bmt"]
PEERS = ["rftvc", "randomForestSRC", "cox"]


def load_cohort(directory, name, n_splits):
    """Return X, y, the horizons and the splits, each with the peers' predictions."""
    path = Path(directory, f"{name}.json")
    if not path.exists():
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, directory, str(n_splits), name], check=True)
    cohort = json.loads(path.read_text())
    X, y = np.array(cohort["x"]), competing_risks_target(cohort["time"], cohort["cause"])
    for seed, split in enumerate(cohort["splits"]):
        if "rftvc" not in split:
            split["rftvc"] = predict_rftvc(X, y, np.array(split["is_train"]), cohort["times"], seed)
            path.write_text(json.dumps(cohort))
    return X, y, cohort["times"], cohort["splits"]


def predict_rftvc(X, y, is_train, times, seed):
    import rftvc

    target = rftvc.make_competing_risks_y(y["time"][is_train], y["cause"][is_train])
    forest = rftvc.CompetingRisksForestTV(random_state=seed, n_jobs=1).fit(X[is_train], target)
    return forest.predict_cumulative_incidence(X[~is_train], times).swapaxes(0, 1).tolist()


def score_incidence(y, incidence, times):
    """Return the mean IPA of (causes, rows, times) `incidence`, which is first cut to [0, 1]."""
    scores = []
    for cause, risk in enumerate(np.nan_to_num(np.array(incidence, float), nan=1).clip(0, 1), 1):
        for time, column in zip(times, risk.T, strict=True):
            if (y["time"][y["cause"] == cause] <= time).any():
                scores.append(
                    metrics.index_of_prediction_accuracy(y, 1 - column, time, cause=cause)
                )
    return np.mean(scores)


def score_cohort(X, y, times, splits, **parameters):
    """Return the (splits, learners) scores, with our forest first."""
    scores = []
    for seed, split in enumerate(splits):
        is_train = np.array(split["is_train"])
        forest = ObliqueCompetingRisksForest(random_state=seed, check_ranges=False, **parameters)
        ours = forest.fit(X[is_train], y[is_train]).predict_cumulative_incidence(
            X[~is_train], times
        )
        predictions = [ours.swapaxes(0, 1), *(split[peer] for peer in PEERS)]
        scores.append([score_incidence(y[~is_train], each, times) for each in predictions])
    return np.array(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory")
    parser.add_argument("cohorts", nargs="*", choices=DEVELOPMENT + HELD_OUT)
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    Path(arguments.directory).mkdir(exist_ok=True)
    print_header("Cohort", "orsf_ref", *PEERS)
    for names in [arguments.cohorts] if arguments.cohorts else [DEVELOPMENT, HELD_OUT]:
        means = []
        for name in names:
            cohort = load_cohort(arguments.directory, name, arguments.splits)
            means.append(score_cohort(*cohort).mean(axis=0))
            print_row(name, *(f"{mean:.3f}" for mean in means[-1]))
        print_row("Mean", *(f"{mean:.4f}" for mean in np.mean(means, axis=0)))


if __name__ == "__main__":
    main()
