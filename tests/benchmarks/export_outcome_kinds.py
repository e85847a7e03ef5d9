"""The fidelity and the membership test of exported models, for competing risks and entry times.

PYTHONPATH=. python tests/benchmarks/export_outcome_kinds.py [--splits 3] [--design NAME]
"""

import argparse

import numpy as np
from timing import print_header, print_row

import orsf_ref
from orsf_ref import competing_risks_target, datasets, survival_target
from orsf_ref.model_selection import StratifiedEventKFold
from tests.publishing.privacy_audit import compute_membership_auc


def load_designs():
    """Return `X`, `y` and `groups` for each design."""
    (X, y), (visits, intervals, groups) = datasets.load_mgus2(), datasets.load_pbcseq()
    entry, on_age_scale = X["age"].to_numpy(), X.drop(columns="age")
    time, subjects = entry + y["time"] / 12, np.arange(len(y))
    cause = np.where(y["event"], y["cause"], "none")
    return {
        "causes": (X, y, subjects),
        "entry": (on_age_scale, survival_target(time, y["event"], entry), subjects),
        "both": (on_age_scale, competing_risks_target(time, cause, entry, "none"), subjects),
        "intervals": (visits, intervals, np.asarray(groups)),
    }


def measure_split(X, y, groups, seed):
    """Return the fidelity, and both models' held-out concordance and membership AUC."""
    train, test = next(StratifiedEventKFold(2, random_state=seed).split(X, y, groups))
    members, others = (X.iloc[train], y[train]), (X.iloc[test], y[test])
    kind = "CompetingRisks" if "cause" in y.dtype.names else "Survival"
    exact = getattr(orsf_ref, f"Oblique{kind}Forest")(random_state=seed, check_ranges=False)
    exact.fit(*members, groups=groups[train])
    exported, fidelity = orsf_ref.export_model(exact, *members, seed=seed)
    return (
        fidelity.mean_difference,
        fidelity.correlation,
        *(model.score(*others) for model in (exact, exported)),
        *(compute_membership_auc(model, members, others) for model in (exact, exported)),
    )


def main():
    designs = load_designs()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--design", choices=designs, action="append")
    arguments = parser.parse_args()
    titles = "Exact C", "Exported C", "Exact AUC", "Exported AUC"
    print_header("Design", "Mean difference", "Correlation", *titles)
    for name in arguments.design or designs:
        results = [measure_split(*designs[name], seed) for seed in range(arguments.splits)]
        print_row(name, *(f"{value:.3f}" for value in np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
