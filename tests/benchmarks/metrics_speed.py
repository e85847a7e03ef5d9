"""Time the metrics, each also as a multiple of the time that sorting its predictions takes."""

import timeit
from functools import partial

import numpy as np

from orsf_ref import metrics
from orsf_ref.inputs import competing_risks_target, survival_target
from orsf_ref.utils.text import format_table


def measure_seconds(call, n_rows):
    return min(timeit.repeat(call, number=1, repeat=1 if n_rows > 100_000 else 7))


def measure_metrics(n_rows, n_vectors, n_times, rng):
    y = survival_target(rng.random(n_rows), rng.random(n_rows) < 0.55)
    risk, survival = rng.random((n_rows, n_vectors)), rng.random((n_rows, n_times))
    times, weight = metrics.evaluation_times(y, max_times=n_times), rng.random(n_rows)
    causes = competing_risks_target(y["time"], y["event"] * rng.integers(1, 3, n_rows))
    intervals = survival_target(y["time"], y["event"], entry=y["time"] * rng.random(n_rows))
    calls = {
        "C": (metrics.concordance_index, risk),
        "C, tied risks": (metrics.concordance_index, risk.round(2)),
        "C, weighted": (partial(metrics.concordance_index, sample_weight=weight), risk),
        "C, competing risks": (lambda _, r: metrics.concordance_index(causes, r, cause=1), risk),
        "C, entry times": (lambda _, r: metrics.concordance_index(intervals, r), risk),
        "IPA": (partial(metrics.index_of_prediction_accuracy, times=times), survival),
        "AUC": (partial(metrics.time_dependent_auc, times=times), survival),
    }
    for name, (metric, values) in calls.items():
        elapsed = measure_seconds(partial(metric, y, values), n_rows)
        sort_time = measure_seconds(partial(np.argsort, values.T.copy()), n_rows)
        yield name, str(values.shape), f"{1000 * elapsed:.1f}", f"{elapsed / sort_time:.1f}"


def measure_evaluation(n_rows, rng):
    """Print the time of `evaluate_models` for one model at 10 horizons."""
    hazard, times = rng.lognormal(size=n_rows), np.arange(1, 11) / 10
    failure, censoring = rng.exponential(1 / hazard), rng.exponential(2, n_rows)
    y = survival_target(np.minimum(failure, censoring), failure <= censoring)
    risks = {"model": -np.expm1(-np.outer(hazard, times))}
    for names in metrics.METRIC_NAMES, ["auc", "brier", "ipa"]:
        call = partial(metrics.evaluate_models, y, risks, times, metrics=names)
        print(f"evaluate_models, {len(names)} metrics: {measure_seconds(call, n_rows):.2f} s")


if __name__ == "__main__":
    rows = [("Metric", "Shape", "Time, ms", "Ratio to sorting")]
    for shape in [(1_000, 105, 30), (10_000, 40, 30), (1_000_000, 1, 30)]:
        rows += measure_metrics(*shape, np.random.default_rng(0))
    print(format_table(rows, "<<>>", indent=""))
    measure_evaluation(100_000, np.random.default_rng(0))
