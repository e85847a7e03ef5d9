"""Measure the coverage of 95% intervals: python -m tests.metrics.interval_coverage.

A subject's risk p is uniform on (0, 1). It has the event by time 1 with probability p, at a
uniform time. Censoring is uniform on (0, 3). The true value of every metric follows from that.
"""

import numpy as np
import pandas as pd
from scipy.integrate import quad
from scipy.special import expit, logit

from orsf_ref import metrics
from orsf_ref.inputs import competing_risks_target

DESIGNS = {
    "single event": {},
    "competing risks": {"competing": 0.5},
    "weights": {"weighted": True},
    "groups": {"copies": 2},
    "12 distinct times": {"steps": 12},
    "4 distinct times": {"steps": 4},
}
THRESHOLD = 0.3


def shift_risk(p):
    return expit(logit(p) + 0.5)


def simulate_cohort(rng, size, competing=0.0, weighted=False, copies=1, steps=1000):
    """Return `y`, the true risks, and the keyword arguments of a metric."""
    p, outcome, delay, censoring, selection = rng.random((5, size))
    cause = np.where(outcome < p, 1, 2 * (outcome > 1 - competing * (1 - p)))
    delay, censoring = np.ceil(np.array([delay + 3 * (cause == 0), 3 * censoring]) * steps) / steps
    y = competing_risks_target(np.minimum(delay, censoring), cause * (delay <= censoring))
    weight = np.where(weighted & (y["cause"] != 1), 3, 1)  # A case-cohort sample.
    rows = np.flatnonzero(selection < 1 / weight).repeat(copies)
    return y[rows], p[rows], {"cause": 1, "sample_weight": weight[rows], "groups": rows}


def compute_true_values(competing=0.0, steps=1000, **_):
    """A case outranks a control with probability 5/6, and another case with probability 1/2."""
    k = np.arange(steps)
    uncensored = 1 - k / (3 * steps)

    def compute_concordance(G):
        cases = np.mean(G**2 * (steps - 1 - k) / steps)
        competing_controls = np.mean(G[:, np.newaxis] * np.maximum.outer(G, G))
        controls = (1 - competing) * np.mean(G**2) + competing * competing_controls
        return (cases / 2 + controls * 5 / 6) / (cases + controls)

    return {
        "auc": 5 / 6,
        "brier": 1 / 6,
        "ipa": 1 / 3,
        "harrell_c": compute_concordance(uncensored),
        "uno_c": compute_concordance(np.ones(steps)),
        "observed_expected": 1,
        "calibration_slope": 1,
        "ici": 0,
        "ici, miscalibrated": quad(lambda p: shift_risk(p) - p, 0, 1)[0],
        "brier, contrast": quad(lambda p: (shift_risk(p) - p) ** 2, 0, 1)[0],
        "net_benefit": (1 - THRESHOLD) / 2,
    }


def compute_intervals(y, p, options):
    """Return the rows of the quantities of `compute_true_values`, and one of the smooth curve."""
    result = metrics.evaluate_models(y, {"true": p}, 1, **options)
    risks = {"true": p, "shifted": shift_risk(p)}
    shifted = metrics.evaluate_models(y, risks, 1, metrics=["brier", "ici"], **options)
    benefit = metrics.decision_curve(y, {"true": p}, 1, thresholds=THRESHOLD, **options)
    curve = metrics.calibration_curve(y, {"true": p}, 1, n_points=5, **options)
    tables = (
        result.scores,
        shifted.scores[3:],
        shifted.contrasts[:1],
        benefit.scores[1:],
        curve[1:2],
    )
    limits = np.vstack([np.c_[table["lower"], table["upper"]] for table in tables])
    return limits, curve["predicted"][1]


def measure_coverage(design, size, repeats):
    """Return the fraction of intervals that contain the true value, by metric."""
    rng, truth, is_covered = np.random.default_rng(0), compute_true_values(**design), []
    for _ in range(repeats):
        limits, curve_value = compute_intervals(*simulate_cohort(rng, size, **design))
        values = [*truth.values(), curve_value]
        is_covered.append((limits[:, 0] <= values) & (values <= limits[:, 1]))
    return pd.Series(np.mean(is_covered, axis=0), index=[*truth, "calibration curve"])


if __name__ == "__main__":
    coverage = {name: measure_coverage(design, 600, 2000) for name, design in DESIGNS.items()}
    print((100 * pd.DataFrame(coverage)).round(1).to_string())
