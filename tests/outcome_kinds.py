"""Small simulated cohorts of each outcome kind, with tied times."""

import numpy as np

from orsf_ref import ObliqueCompetingRisksForest, ObliqueSurvivalForest
from orsf_ref.core import Cohort, Outcome
from orsf_ref.inputs import create_target

DESIGNS = ["competing", "entry", "intervals", "competing_intervals"]


def simulate_rows(design, n_subjects, seed=0):
    """Return `x` and the outcome. Subjects with intervals have up to four, of length 1."""
    rng = np.random.default_rng(seed)
    has_intervals = "intervals" in design
    n_rows = n_subjects * (4 if has_intervals else 1)
    subject, visit = np.divmod(np.arange(n_rows), n_rows // n_subjects)
    x = np.column_stack([rng.normal(size=(n_rows, 4)), rng.integers(0, 2, n_rows)])
    delay = np.ceil(rng.exponential(3 * np.exp(-x[:, 0] + x[:, 4] - 0.5)) * 10) / 10
    end = np.ones(n_rows) if has_intervals else np.ceil(rng.uniform(0, 6, n_rows) * 10) / 10
    event = delay <= end
    entry = visit + rng.integers(0, 20, n_subjects)[subject] / 10
    outcome = Outcome(
        time=np.round(np.minimum(delay, end) + (design != "competing") * entry, 1),
        event=event,
        subject=subject if has_intervals else None,
        entry=None if design == "competing" else np.round(entry, 1),
    )
    if "competing" in design:
        cause = event * np.digitize(x[:, 1] + rng.normal(size=n_rows), [-np.inf, 0, 1.5])
        outcome = Outcome(outcome.time, event, outcome.subject, outcome.entry, cause, (1, 2, 3))
    n_earlier_events = event.reshape(n_subjects, -1).cumsum(axis=1).ravel() - event
    return x[n_earlier_events == 0], outcome[n_earlier_events == 0]


def simulate_cohort(design, n_subjects, is_weighted=False, seed=0):
    """Return the rows of `simulate_rows` as backends take them."""
    x, outcome = simulate_rows(design, n_subjects, seed)
    weight = np.random.default_rng(seed).uniform(0.5, 3, len(x)) if is_weighted else np.ones(len(x))
    return Cohort.from_outcome(x, outcome, weight)


def fit_design(design, is_weighted=False, **parameters):
    """Fit a few trees to 120 subjects. Return the forest, `x`, `y` and the weights."""
    x, outcome = simulate_rows(design, 120)
    y = create_target(outcome)
    weight = np.random.default_rng(0).uniform(0.5, 3, len(x)) if is_weighted else None
    estimator = ObliqueCompetingRisksForest if outcome.causes else ObliqueSurvivalForest
    defaults = {
        "n_estimators": 3,
        "min_split_statistic": 3.0,
        "backend": "numpy",
        "random_state": 0,
    }
    return estimator(**defaults | parameters).fit(x, y, weight, outcome.subject), x, y, weight
