"""Compute the expected predictions of the files in version_1/, with `stdlib_reader` alone.

Run: python tests/model_file/make_version_1.py

The model files and the cohort were written once, by `write_model_files`. Never replace them: they
represent the files that users keep. tuned.orsf predates the release 0.1.0, and has `n_estimators`
trees for each kept candidate. That release itself wrote the release_*.orsf files, from the same
cohort, for tests/audit.
"""

import json
import random
from pathlib import Path

import stdlib_reader

VERSION_1_DIRECTORY = Path(__file__).with_name("version_1")
TIMES = [0, 20, 55.5, 120]


def simulate_cohort(n=80):
    rng = random.Random(1)

    def sample_values(*values):
        return [rng.choice(values) for _ in range(n)]

    X = {
        "age": [round(rng.gauss(60, 10), 1) if rng.random() < 0.9 else None for _ in range(n)],
        "smokes": sample_values(True, False, None),
        "région": sample_values("nord", "süd", "east", None),
        "stage": sample_values("early", "middle", "late"),
        "dose": sample_values(0.5, 2, 10),
        "constant": [1.5] * n,
        "empty": [None] * n,
    }
    rate = {"early": 0.005, "middle": 0.01, "late": 0.04}
    time = [round(rng.expovariate(rate[stage])) for stage in X["stage"]]
    return {
        "X": X,
        "time": time,
        "event": sample_values(1, 1, 1, 0),
        "weight": sample_values(0, 0.5, 1, 1, 1, 2),
    }


def write_model_files():
    import pandas as pd

    from orsf_ref import ObliqueSurvivalForest, TunedObliqueSurvivalForest, survival_target
    from orsf_ref_solvers import NetSolver

    cohort = simulate_cohort()
    stage = pd.CategoricalDtype(["early", "middle", "late"], ordered=True)
    X = pd.DataFrame(cohort["X"]).astype({"stage": stage, "dose": "category"})
    data = X, survival_target(cohort["time"], cohort["event"]), cohort["weight"]
    common = {"n_estimators": 12, "backend": "numba", "random_state": 2**63 + 1}
    untuned = ObliqueSurvivalForest(solver=NetSolver(mixing=0.75), oob_score=True, **common)
    candidates = [{"min_samples_leaf": 8}, {"bootstrap": False, "max_samples": 0.5}]
    tuned = TunedObliqueSurvivalForest(candidates=candidates, n_kept=2, **common)
    untuned.fit(*data).save(VERSION_1_DIRECTORY / "plain.orsf", notes={"unit": "days"})
    tuned.fit(*data).save(VERSION_1_DIRECTORY / "tuned.orsf")
    (VERSION_1_DIRECTORY / "cohort.json").write_text(json.dumps(cohort) + "\n")


def compute_splitmix64(key, counter):
    """Return an output of SplitMix64."""
    z = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def compute_in_bag_rows(cohort, block, tree):
    """Return the rows in a tree's sample."""
    rows = [row for row, weight in enumerate(cohort["weight"]) if weight > 0]
    rows.sort(key=lambda row: (cohort["time"][row], -cohort["event"][row]))
    key = compute_splitmix64(compute_splitmix64(int(block["seed"]), block["first_tree"] + tree), 2)
    size = block["settings"]["max_samples"]
    if block["settings"]["bootstrap"]:
        return {
            rows[int((compute_splitmix64(key, j) >> 11) / 2**53 * len(rows))] for j in range(size)
        }
    return {
        rows[i] for i in sorted(range(len(rows)), key=lambda i: compute_splitmix64(key, i))[:size]
    }


def compute_expected_rows(model, cohort, n_rows=12):
    def compute_curve(reached, name, times):
        return [stdlib_reader.compute_mean_curve(model, reached, name, time) for time in times]

    for row in range(n_rows):
        cells = {name: values[row] for name, values in cohort["X"].items()}
        reached = list(stdlib_reader.find_leaves(model, cells))
        out_of_bag = [item for item in reached if row not in compute_in_bag_rows(cohort, *item[:2])]
        yield {
            "leaves": [leaf - block["first_leaf"][tree] for block, tree, leaf in reached],
            "survival": compute_curve(reached, "survival", TIMES),
            "cumulative_hazard": compute_curve(reached, "cumulative_hazard", TIMES),
            "mortality": sum(compute_curve(reached, "cumulative_hazard", model["event_times"])),
            "out_of_bag_survival": compute_curve(out_of_bag, "survival", TIMES),
        }


if __name__ == "__main__":
    if not (VERSION_1_DIRECTORY / "cohort.json").exists():
        write_model_files()
    cohort, expected = (
        json.loads((VERSION_1_DIRECTORY / "cohort.json").read_text()),
        {"times": TIMES},
    )
    for name in "plain", "tuned":
        expected[name] = list(
            compute_expected_rows(
                stdlib_reader.read_model(VERSION_1_DIRECTORY / f"{name}.orsf"), cohort
            )
        )
    (VERSION_1_DIRECTORY / "expected.json").write_text(json.dumps(expected) + "\n")
