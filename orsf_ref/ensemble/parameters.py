"""Check an estimator's parameters, and resolve them to the core's settings."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from orsf_ref.core import Cohort, Settings
from orsf_ref.core.arrays import Floats
from orsf_ref.core.options import require_choice, require_integer, require_number
from orsf_ref.core.settings import DEFAULT_MIN_STATISTIC, PairedSettings
from orsf_ref.utils.errors import InputError

MAX_TREES = 1_000_000
MIN_INTERVAL_TREES = 20
MAX_CUTS = 10_000
MAX_ATTEMPTS = 1_000

MAX_STATISTIC_FACTOR = 3.0
"""The maximum factor by which unequal weights raise the default log-rank `min_split_statistic`."""

ENTRY_MIN_SAMPLES_LEAF = 15
"""The default with entry times, under which few of a leaf's subjects are at risk at once."""

COMPETING_RISKS_MIN_STATISTIC = 10.0
"""The default log-rank `min_split_statistic` with competing risks (docs/outcomes.md)."""


def resolve_settings(
    parameters: Mapping[str, Any], n_rows: int, n_columns: int, n_subjects: int | None = None
) -> Settings:
    """Return the settings for a cohort of the given size; columns are counted after encoding.

    By default, each row is a subject.
    """
    require_choice("bootstrap", parameters["bootstrap"], [True, False])
    require_choice("split_rule", parameters["split_rule"], list(DEFAULT_MIN_STATISTIC))
    statistic = parameters["min_split_statistic"]
    if statistic is None:
        statistic = DEFAULT_MIN_STATISTIC[parameters["split_rule"]]
    max_statistic = 1.0 if parameters["split_rule"] == "concordance" else math.inf
    n_subjects = n_subjects or n_rows
    max_samples = n_subjects if parameters["max_samples"] is None else parameters["max_samples"]
    return Settings(
        max_features=_resolve_max_features(parameters["max_features"], n_columns),
        max_samples=_resolve_size("max_samples", max_samples, n_subjects, is_capped=True),
        bootstrap=bool(parameters["bootstrap"]),
        min_samples_split=_resolve_size(
            "min_samples_split", parameters["min_samples_split"], n_rows
        ),
        min_events_split=require_integer("min_events_split", parameters["min_events_split"], 1),
        min_samples_leaf=_resolve_size("min_samples_leaf", parameters["min_samples_leaf"], n_rows),
        min_events_leaf=require_integer("min_events_leaf", parameters["min_events_leaf"], 0),
        n_cuts=require_integer("n_cuts", parameters["n_cuts"], 1, MAX_CUTS),
        n_attempts=require_integer("n_attempts", parameters["n_attempts"], 1, MAX_ATTEMPTS),
        split_rule=parameters["split_rule"],
        min_split_statistic=require_number("min_split_statistic", statistic, 0.0, max_statistic),
    )


def resolve_cohort_settings(parameters: Mapping[str, Any], cohort: Cohort) -> Settings:
    """Return the settings for `cohort`. Weights, causes and entry times raise some defaults."""
    if parameters["min_samples_leaf"] is None:
        leaf_size = Settings.min_samples_leaf if cohort.entry is None else ENTRY_MIN_SAMPLES_LEAF
        parameters = {**parameters, "min_samples_leaf": leaf_size}
    if parameters["min_split_statistic"] is None and parameters["split_rule"] == "logrank":
        statistic = DEFAULT_MIN_STATISTIC["logrank"] * compute_statistic_factor(cohort.weight)
        if cohort.outcome.causes:
            # A bootstrap's copies double the statistic of noise, and matched halves have none.
            divisor = 2 if parameters["confidence_intervals"] else 1
            statistic = max(statistic, COMPETING_RISKS_MIN_STATISTIC / divisor)
        parameters = {**parameters, "min_split_statistic": statistic}
    n_rows, n_columns = cohort.x.shape
    n_subjects = cohort.outcome.n_subjects
    size = n_rows if cohort.entry is None else n_subjects  # Clause 2.4.
    settings = resolve_settings(parameters, size, n_columns, n_subjects)
    require_choice("confidence_intervals", parameters["confidence_intervals"], [False, True])
    if not parameters["confidence_intervals"]:
        return settings
    if conflict := _find_interval_conflict(parameters, cohort):
        raise InputError(f"cannot be used {conflict}.", parameter="confidence_intervals")
    return PairedSettings(
        **{**vars(settings), "bootstrap": False, "max_samples": (n_subjects + 1) // 2}
    )


def _find_interval_conflict(parameters: Mapping[str, Any], cohort: Cohort) -> str | None:
    if parameters["max_samples"] is not None:
        return "with max_samples, because each tree takes half of the subjects"
    if (n_trees := parameters["n_estimators"]) % 2 or n_trees < MIN_INTERVAL_TREES:
        return f"with {n_trees} trees: they come in pairs, from {MIN_INTERVAL_TREES} up"
    if cohort.entry is not None:
        return "with entry times, under which a prediction is not a mean over the trees"
    return "with one subject" if cohort.outcome.n_subjects < 2 else None


def compute_statistic_factor(weight: Floats) -> float:
    """Return the square of Kish's design effect, up to `MAX_STATISTIC_FACTOR`.

    Unequal weights multiply the variance of a leaf's estimate by about the design effect, so a
    split on noise costs more accuracy. The square and the limit are empirical (docs/forest.md).

    >>> compute_statistic_factor(np.ones(4)), compute_statistic_factor(np.array([1.0, 3.0]))
    (1.0, 1.56)
    """
    design_effect = float(np.square(weight).mean() / weight.mean() ** 2)
    return min(round(design_effect**2, 2), MAX_STATISTIC_FACTOR)


def resolve_seed(random_state: object) -> int:
    """Return the forest's seed. A whole number is the seed itself."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**53))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**53, dtype=np.int64))
    return require_integer("random_state", random_state, 0, 2**64 - 1)


def _resolve_max_features(value: object, n_columns: int) -> int:
    if value is None:
        return n_columns
    if isinstance(value, str):
        require_choice("max_features", value, ["sqrt", "log2"])
        return max(math.ceil(math.sqrt(n_columns) if value == "sqrt" else math.log2(n_columns)), 1)
    # Not an error above n_columns: a fold may lack a category, and so have fewer columns.
    return min(_resolve_size("max_features", value, n_columns), n_columns)


def _resolve_size(name: str, value: object, total: int, is_capped: bool = False) -> int:
    """Resolve a count, or a fraction of `total`, which is rounded up."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        if not 0 < float(value) <= 1:
            raise InputError(
                f"must be a whole number, or a fraction in (0, 1]; got {value!r}.", parameter=name
            )
        return max(math.ceil(round(float(value) * total, 6)), 1)
    return require_integer(name, value, 1, total) if is_capped else require_integer(name, value, 1)
