"""The data that the benchmarks run on."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from orsf_ref import competing_risks_target, datasets, survival_target

SHAPES = [(300, 18), (1_000, 20), (3_000, 40), (10_000, 40), (100_000, 20), (600, 1_700)]


@dataclass(frozen=True)
class Workload:
    """A cohort to fit, and rows to predict."""

    name: str
    X: pd.DataFrame | np.ndarray
    y: np.ndarray
    new: pd.DataFrame | np.ndarray
    groups: np.ndarray | None = None

    @property
    def cause(self):
        """The cause to predict and score; None without competing risks."""
        return 1 if "cause" in self.y.dtype.names else None

    def as_arrays(self):
        """Return the same numbers as arrays, stored row by row."""
        return replace(self, X=np.ascontiguousarray(self.X), new=np.ascontiguousarray(self.new))

    def limit_new_rows(self, n_rows):
        """Return the same cohort, with fewer rows to predict."""
        return replace(self, new=self.new[:n_rows])

    @property
    def n_trees(self):
        """500, or fewer on large cohorts, so that aorsf takes seconds."""
        return int(np.clip(1_000_000 // len(self.X), 4, 500))

    @property
    def times(self):
        """30 times between the quartiles of the events."""
        return np.linspace(*np.quantile(self.y["time"][self.y["event"]], [0.25, 0.75]), 30)


def simulate_normal(n_rows, n_columns, seed=0):
    """Normal predictors, of which five have a hazard ratio of e^0.5; about half are censored."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2 * n_rows, n_columns))
    event_time = rng.exponential(size=n_rows) / np.exp(0.5 * x[:n_rows, :5].sum(axis=1))
    censoring = rng.exponential(size=n_rows)
    y = survival_target(np.minimum(event_time, censoring), event_time <= censoring)
    X, new = (pd.DataFrame(half).add_prefix("x") for half in (x[:n_rows], x[n_rows:]))
    return Workload(f"{n_rows:,} x {n_columns:,}", X, y, new)


def load_real_workloads(directory=None):
    """Yield each CSV file (with time and status) of `directory`, or the bundled cohorts."""
    if directory is None:
        for name in "veteran", "pbc", "gbsg":
            X, y = getattr(datasets, f"load_{name}")()
            yield Workload(name, X, y, X)
        return
    for path in sorted(Path(directory).glob("*.csv")):
        table = pd.read_csv(path).copy()
        X = table.drop(columns=["time", "status"])
        X = X.loc[:, X.nunique() > 1]  # aorsf rejects a constant column.
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        yield Workload(path.stem, X, survival_target(table["time"], table["status"]), X)


def _add_outcome(name, table, eta, rng, event_fraction=0.5, n_times=None):
    """Split a table equally into rows to fit and to predict, and draw outcomes for the first."""
    n_rows = len(table) // 2
    event_time = rng.weibull(1.5, n_rows) / np.exp(np.asarray(eta)[:n_rows])
    end = np.quantile(event_time, event_fraction) * rng.uniform(0.5, 1.5, n_rows)
    time = np.minimum(event_time, end)
    if n_times:
        time = np.ceil(time / time.max() * n_times)
    X, new = table[:n_rows], table[n_rows:].reset_index(drop=True)
    return Workload(name, X, survival_target(time, event_time <= end), new)


def simulate_skewed(n_rows, n_columns, binary=False, **outcome):
    """Skewed or binary predictors, of which three affect the hazard, two through their product."""
    rng = np.random.default_rng(n_rows + n_columns)
    x = rng.gamma(2.0, 0.7, (2 * n_rows, n_columns))
    if binary:
        x = (x > rng.uniform(1, 3.5, n_columns)).astype(float)
    eta = 0.6 * x[:, 0] - 0.4 * x[:, 1] * x[:, 2]
    name = f"{n_rows:,} x {n_columns:,}"
    return _add_outcome(name, pd.DataFrame(x).add_prefix("x"), eta, rng, **outcome)


def simulate_mixed(n_rows):
    """A frame of eight numeric and four categorical columns, with 5% of values missing."""
    rng = np.random.default_rng(n_rows)
    table = pd.DataFrame(rng.normal(size=(2 * n_rows, 8)).round(2)).add_prefix("x")
    for j, n_levels in enumerate([2, 2, 3, 6]):
        table[f"c{j}"] = pd.Categorical(rng.choice(list("abcdef"[:n_levels]), 2 * n_rows))
    eta = 0.5 * table["x0"] + 0.3 * table["x1"] ** 2 + 0.7 * (table["c3"] == "b")
    table = table.mask(rng.random(table.shape) < 0.05)
    return _add_outcome(f"{n_rows:,} x 12, categories and missing values", table, eta, rng)


def derive_design(workload, design):
    """Return `workload` with "competing risks", "entry times", or three "intervals" each."""
    rng, time, event = np.random.default_rng(0), workload.y["time"], workload.y["event"]
    if design == "competing risks":
        cause = event * rng.choice([1, 1, 2], len(time))
        return replace(workload, y=competing_risks_target(time, cause))
    if design == "entry times":
        entry = time * rng.uniform(-0.5, 0.8, len(time)).clip(0)
        return replace(workload, y=survival_target(time, event, entry))
    subject, visit = np.divmod(np.arange(len(time)), 3)
    end, is_last = time[np.minimum(3 * subject + 2, len(time) - 1)], visit == 2
    y = survival_target(end * (visit + 1) / 3, event & is_last, entry=end * visit / 3)
    return replace(workload, y=y, groups=subject)


UNUSUAL_INPUTS = {
    "100 x 3": (lambda: simulate_skewed(100, 3), 500),
    "900 x 25, arrays, one row to predict": (
        lambda: simulate_skewed(900, 25).as_arrays().limit_new_rows(1),
        500,
    ),
    "2,000 x 12, categories and missing values": (lambda: simulate_mixed(2_000), 250),
    "5,000 x 50, binary": (lambda: simulate_skewed(5_000, 50, binary=True), 100),
    "5,000 x 12, 12 times": (lambda: simulate_skewed(5_000, 12, n_times=12), 100),
    "20,000 x 15, 98% censored": (lambda: simulate_skewed(20_000, 15, event_fraction=0.02), 50),
    "250 x 4,000": (lambda: simulate_skewed(250, 4_000), 250),
    "50,000 x 3": (lambda: simulate_skewed(50_000, 3), 8),
    # aorsf's time grows with rows times events: here it is seconds a tree.
    "250,000 x 10, 90% censored": (
        lambda: simulate_skewed(250_000, 10, event_fraction=0.1).limit_new_rows(50_000),
        2,
    ),
}
"""Inputs unlike those of `simulate_normal`, each with few enough trees for aorsf."""
