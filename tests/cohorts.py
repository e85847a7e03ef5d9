"""Small simulated cohorts for tests."""

from dataclasses import replace

import numpy as np

from orsf_ref import survival_target


def simulate(n_rows=150, n_columns=4, seed=0, n_times=None):
    """Return normal predictors and outcomes. Column 0 has hazard ratio 2; a third are censored."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, n_columns))
    event_time = rng.exponential(size=n_rows) / 2 ** x[:, 0]
    censoring = rng.exponential(2, size=n_rows)
    time = np.minimum(event_time, censoring)
    if n_times:
        time = np.ceil((1 - np.exp(-time)) * n_times)
    return x, survival_target(time, event_time <= censoring)


def replace_fitted(estimator, **changes):
    """Replace fields of an estimator's `FittedForest`."""
    estimator.fitted_forest_ = replace(estimator.fitted_forest_, **changes)
