"""The coverage and the width of 95% intervals for a risk, in simulations with a known truth.

    python tests/benchmarks/interval_coverage.py [--replications 100] [--dependence] [DESIGN ...]

Each design fits one forest to each of many training sets, and predicts the same 200 new patients.
The forest's expectation is the mean of those predictions, and the ideal width is 3.92 times their
standard deviation. The IPA is on 2,000 new patients, beside that of the default bootstrap.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from timing import print_header, print_row

from orsf_ref import (
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    competing_risks_target,
    effects,
    metrics,
    survival_target,
)


@dataclass(frozen=True)
class Design:
    """Exponential times, censored uniformly on (0, 3). The risk is predicted at time 1."""

    n_subjects: int = 500
    n_columns: int = 5
    rate: float = 0.5
    effect: float = 0.7
    curvature: float = 0.0
    competing_rate: float = 0.0
    noncase_fraction: float = 1.0
    rows_per_subject: int = 1
    n_trees: int = 500

    def simulate(self, n_subjects, rng):
        """Return X, y and the true risk."""
        X = rng.normal(size=(n_subjects, self.n_columns))
        predictor = self.effect * (X[:, 0] - 0.7 * X[:, 1]) + self.curvature * (X[:, 2] ** 2 - 1)
        rate = self.rate * np.exp(predictor)
        total = rate + self.competing_rate * np.exp(-0.5 * X[:, 0])
        time, end = rng.exponential(1 / total), rng.uniform(0, 3, n_subjects)
        cause = (time <= end) * np.where(rng.random(n_subjects) < rate / total, 1, 2)
        target = competing_risks_target if self.competing_rate else survival_target
        return X, target(np.minimum(time, end), cause), rate / total * -np.expm1(-total)

    def fit(self, seed, confidence_intervals):
        rng = np.random.default_rng(seed)
        X, y, _ = self.simulate(self.n_subjects, rng)
        probability = np.where(y["event"], 1.0, self.noncase_fraction)
        rows = np.flatnonzero(rng.random(len(y)) < probability).repeat(self.rows_per_subject)
        estimator = ObliqueCompetingRisksForest if self.competing_rate else ObliqueSurvivalForest
        forest = estimator(confidence_intervals=confidence_intervals, random_state=seed)
        forest.set_params(n_estimators=self.n_trees, backend="numba", check_leaks=False)
        return forest.fit(X[rows], y[rows], 1 / probability[rows], groups=rows)


DESIGNS = {
    "linear": Design(),
    "noise": Design(effect=0.0),
    "small": Design(n_subjects=150),
    "large": Design(n_subjects=2000),
    "wide": Design(n_columns=50),
    "wide_1500_trees": Design(n_columns=50, n_trees=1500),
    "high_risk": Design(n_subjects=150, n_columns=3, effect=1.0, rate=3.0),
    "curved": Design(curvature=0.5),
    "few_events": Design(n_subjects=1000, rate=0.03),
    "competing": Design(competing_rate=0.4),
    "case_cohort": Design(n_subjects=2000, rate=0.05, noncase_fraction=0.2),
    "repeated_rows": Design(n_subjects=300, rows_per_subject=3),
}


def measure_design(design, n_replications):
    """Return the table's cells for one design."""
    X, y, true_risk = design.simulate(2000, np.random.default_rng(2**32))
    cause, results, ipa = 1 if design.competing_rate else None, [], []
    for seed in range(n_replications):
        forest = design.fit(seed, confidence_intervals=True)
        limits = forest.predict_risk_interval(X[:200], 1, cause=cause)
        results.append([forest.predict_risk(X[:200], 1, cause=cause), *limits])
        if seed < 20:
            risks = [f.predict_risk(X, 1, cause=cause) for f in (forest, design.fit(seed, False))]
            ipa.append(
                [metrics.index_of_prediction_accuracy(y, 1 - r, 1, cause=cause) for r in risks]
            )
    risk, lower, upper = np.array(results)[..., 0].swapaxes(0, 1)
    coverages = [((lower <= t) & (t <= upper)).mean() for t in (risk.mean(axis=0), true_risk[:200])]
    width = (upper - lower).mean() / (3.92 * risk.std(axis=0, ddof=1).mean())
    return *(f"{c:.3f}" for c in coverages), f"{width:.2f}", *(f"{v:.3f}" for v in np.mean(ipa, 0))


def measure_dependence(design, n_replications):
    """Return the coverage and the width for the partial dependence on an effect and on noise."""
    X = design.simulate(100, np.random.default_rng(2**32))[0]
    points = {0: [-1, 0, 1], design.n_columns - 1: [-1, 1]}
    options = {"level": 0.95, "cause": 1 if design.competing_rate else None}
    tables = [
        effects.partial_dependence(design.fit(seed, True), X, points, 1, **options)
        for seed in range(n_replications)
    ]
    mean, lower, upper = np.array(
        [t[["mean", "confidence_lower", "confidence_upper"]] for t in tables]
    ).transpose(2, 0, 1)
    coverage = ((lower <= mean.mean(axis=0)) & (mean.mean(axis=0) <= upper)).mean()
    width = (upper - lower).mean() / (3.92 * mean.std(axis=0, ddof=1).mean())
    return f"{coverage:.3f}", f"{width:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("designs", nargs="*", choices=list(DESIGNS))
    parser.add_argument("--replications", type=int, default=100)
    parser.add_argument("--dependence", action="store_true", help="measure partial dependence")
    arguments = parser.parse_args()
    columns = ["Covers true risk", "Width", "IPA", "Default IPA"]
    print_header("Design", "Covers expectation", *(["Width"] if arguments.dependence else columns))
    measure = measure_dependence if arguments.dependence else measure_design
    for name in arguments.designs or DESIGNS:
        print_row(name, *measure(DESIGNS[name], arguments.replications))


if __name__ == "__main__":
    main()
