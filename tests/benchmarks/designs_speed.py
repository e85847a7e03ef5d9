"""The speed of competing risks and of intervals relative to rftvc, on one thread each.

Run: python tests/benchmarks/designs_speed.py [--only NAME] [--budget SECONDS]
"""

import argparse
import math
import warnings
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from timing import format_duration, format_ratio, measure_seconds, print_header, print_row

from orsf_ref import (
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    competing_risks_target,
    datasets,
    survival_target,
)
from orsf_ref.inputs import Encoding
from orsf_ref.inputs.target import read_outcome

SHAPES = (500, 10, 500), (5_000, 30, 100), (50_000, 20, 20)
"""The approximate numbers of rows, and those of columns and of trees."""

DESIGNS = {
    "competing risks": (2, 1, False),
    "entry times": (1, 1, True),
    "intervals": (1, 8, True),
    "competing risks, intervals": (2, 8, True),
}
"""The number of causes, the maximum number of intervals, and whether there are entry times."""

N_PREDICTED_ROWS = 500


RFTVC_SIZES = {
    "min_samples_leaf": 15,
    "min_events_leaf": 3,
    "bootstrap": False,
    "max_samples": 0.632,
}
"""The parameters that give rftvc's default sizes of samples and of leaves."""


class Workload(NamedTuple):
    x: np.ndarray
    time: np.ndarray
    cause: np.ndarray
    entry: np.ndarray | None
    subject: np.ndarray | None

    @property
    def times(self):
        return np.quantile(self.time[self.cause > 0], np.linspace(0.1, 0.8, 10))


def simulate_design(n_rows, n_columns, n_causes, n_intervals, has_entry):
    """Follow subjects for 8 units of time, with predictors that drift between the intervals."""
    rng = np.random.default_rng(0)
    shape = n_rows // math.ceil(n_intervals * 0.6), n_intervals
    drift = rng.normal(0, 0.3, (*shape, n_columns)).cumsum(axis=1)
    x = rng.normal(size=(shape[0], 1, n_columns)) + drift
    effects = rng.normal(size=(n_columns, n_causes)) / math.sqrt(n_columns)
    delays = rng.exponential(12 * n_causes * np.exp(-x @ effects))
    length = rng.uniform(0.5, 1.5, shape) * 8 / n_intervals
    bounds = np.cumulative_sum(length, axis=1, include_initial=True)
    bounds += has_entry * np.maximum(rng.uniform(-1, 3, (shape[0], 1)), 0)
    event = delays.min(axis=2) < length
    time = np.where(event, bounds[:, :-1] + delays.min(axis=2), bounds[:, 1:])
    is_followed = event.cumsum(axis=1) == event
    return Workload(
        x[is_followed],
        time[is_followed],
        (event * (1 + delays.argmin(axis=2)))[is_followed],
        bounds[:, :-1][is_followed] if has_entry else None,
        is_followed.nonzero()[0] if n_intervals > 1 else None,
    )


def convert_dataset(X, y, groups=None):
    """Return a bundled cohort as a matrix of numbers, which both packages take."""
    outcome = read_outcome(y)
    cause = outcome.event.astype(int) if outcome.cause is None else outcome.cause
    return Workload(Encoding.fit_transform(X)[1], outcome.time, cause, outcome.entry, groups)


def iterate_workloads(names):
    """Yield the name, the workload and the number of trees of each table row in `names`."""
    for name in names:
        if name not in DESIGNS:
            yield name, convert_dataset(*getattr(datasets, f"load_{name}")()), 500
            continue
        for n_rows, n_columns, n_trees in SHAPES:
            yield name, simulate_design(n_rows, n_columns, *DESIGNS[name]), n_trees


def time_orsf_ref(data, n_trees, budget, **parameters):
    """Return the seconds to fit with `parameters`, and to predict curves."""
    options = {"backend": "numba", "n_jobs": 1, "random_state": 0, **parameters}
    if data.cause.max() > 1:
        forest = ObliqueCompetingRisksForest(1, **options)
        y = competing_risks_target(data.time, data.cause, entry=data.entry)
        predict = forest.predict_cumulative_incidence
    else:
        forest = ObliqueSurvivalForest(1, **options)
        y = survival_target(data.time, data.cause > 0, entry=data.entry)
        predict = forest.predict_survival
    forest.fit(data.x, y, groups=data.subject)
    predict(data.x[:1], data.times)  # Compile.
    forest.set_params(n_estimators=n_trees)
    return time_model(lambda: forest.fit(data.x, y, groups=data.subject), predict, data, budget)


def time_rftvc(data, n_trees, budget):
    """Return rftvc's seconds on a grid of 100 times, with its other defaults."""
    if not find_spec("rftvc"):
        return np.full(2, math.nan)
    import rftvc

    warnings.filterwarnings("ignore", "ntime coarsening")
    options = {"ntime": 100, "n_jobs": 1, "random_state": 0}
    if data.cause.max() > 1:
        forest = rftvc.CompetingRisksForestTV(n_trees, **options)
        y = rftvc.make_competing_risks_y(data.time, data.cause, data.entry)
        predict = forest.predict_cumulative_incidence
    else:
        forest = rftvc.SurvivalForestTV(n_trees, **options)
        y = rftvc.make_survival_y(data.time, data.cause > 0, data.entry)
        predict = forest.predict_survival_function
    return time_model(lambda: forest.fit(data.x, y, data.subject), predict, data, budget)


def time_model(fit, predict, data, budget):
    """Time `fit`, and then `predict` for `N_PREDICTED_ROWS` rows."""
    times = data.times
    calls = fit, lambda: predict(data.x[:N_PREDICTED_ROWS], times)
    return np.array([measure_seconds(call, budget) for call in calls])


def main(arguments=None):
    names = ["mgus2", "pbcseq", *DESIGNS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=names, help="only this design")
    parser.add_argument("--budget", type=float, default=0.1, help="seconds for each timing")
    options = parser.parse_args(arguments)
    fit_titles = "rftvc fit", "orsf_ref fit", "Ratio", "Ratio at rftvc's sizes"
    print_header(
        "Design", "Data", "Trees", *fit_titles, "rftvc predict", "orsf_ref predict", "Ratio"
    )
    for name, data, n_trees in iterate_workloads(options.only or names):
        peer, own = (timer(data, n_trees, options.budget) for timer in (time_rftvc, time_orsf_ref))
        matched = time_orsf_ref(data, n_trees, options.budget, **RFTVC_SIZES)
        fit, predict = (
            [format_duration(a), format_duration(b), format_ratio(a / b)]
            for a, b in zip(peer, own, strict=True)
        )
        shape = "{:,} x {}".format(*data.x.shape)
        print_row(name, shape, str(n_trees), *fit, format_ratio(peer[0] / matched[0]), *predict)


if __name__ == "__main__":
    main()
