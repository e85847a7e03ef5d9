"""Importance with its standard error, and a rank for each variable that is not noise."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Bools, Floats, divide_or_zero
from orsf_ref.core.options import require_choice, require_integer
from orsf_ref.importance.groups import Groups
from orsf_ref.importance.methods import compute_importance
from orsf_ref.importance.scoring import CONCORDANCE, ScoreFunction, Scoring, resolve_scoring
from orsf_ref.metrics import UndefinedMetricError
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.perturbation.variables import Model
from orsf_ref.utils.progress import show_progress

N_RESAMPLES = 20

VARIANCE_FACTOR = 2.0
"""A half-sample varies the subjects that are scored, but not those that the trees grew on.

An importance is about the product of the effects in those two sets, so they add equal variances.
"""

FALSE_DISCOVERY_RATE = 0.05


def rank_variables(
    forest: Model,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    *,
    method: Literal["combined", "negation", "permutation"] = "combined",
    out_of_bag: bool = True,
    scoring: Scoring = "concordance_index",
    cause: Hashable = None,
    given_survival_to: float | None = None,
    subjects: ArrayLike | None = None,
    groups: Groups | None = None,
    n_resamples: int = N_RESAMPLES,
    random_state: int = 0,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Return the importance by `method` with its standard error, and rank what is not noise.

    The importance is computed again `n_resamples` times, for a random half of the subjects with a
    random half of the trees. The other arguments are those of `permutation`.

    Returns
    -------
    DataFrame
        A row for each variable or group, in descending order of `importance`, with its
        `standard_error` and `rank`. Those whose importance is positive at a false discovery rate of
        5% have the ranks 1, 2, ..., and the others none. The columns are named after `method`.

    Examples
    --------
    >>> from orsf_ref import ObliqueSurvivalForest, datasets
    >>> X, y = datasets.load_veteran()
    >>> forest = ObliqueSurvivalForest(random_state=0).fit(X, y)
    >>> rank_variables(forest, X, y)["rank"].dropna().to_dict()
    {'karno': 1, 'celltype': 2}
    """
    require_choice("method", method, ["combined", "negation", "permutation"])
    score = resolve_scoring(scoring, cause, given_survival_to)
    rows = ScoredRows.encode(forest, X, y, sample_weight, out_of_bag, subjects)
    return compute_ranking(rows, method, score, groups, n_resamples, random_state, progress)


def compute_ranking(
    rows: ScoredRows,
    method: str = "combined",
    score: ScoreFunction = CONCORDANCE,
    groups: Groups | None = None,
    n_resamples: int = N_RESAMPLES,
    random_state: int = 0,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Return the result of `rank_variables` for rows that are already encoded."""
    require_integer("n_resamples", n_resamples, 2)
    rng = np.random.default_rng(require_integer("random_state", random_state, 0, 2**63 - 1))
    compute = partial(
        compute_importance, method=method, score=score, groups=groups, random_state=random_state
    )
    table = compute(rows, progress=progress).to_frame("importance").rename_axis(columns=method)
    table["standard_error"] = _estimate_standard_error(
        rows, partial(compute, progress=False), n_resamples, rng, progress
    )
    is_ranked = _find_discoveries(
        table["importance"].to_numpy(), table["standard_error"].to_numpy(), n_resamples
    )
    rank = table["importance"].where(is_ranked).rank(method="first", ascending=False)
    table["rank"] = rank.astype("Int64")
    return table.sort_values("importance", ascending=False, kind="stable")


def _find_discoveries(importance: Floats, standard_error: Floats, n_resamples: int) -> Bools:
    """Apply a one-sided t test to each importance, with the correction of Benjamini and Hochberg.

    The variance of a variable without an effect does not need `VARIANCE_FACTOR`.
    """
    t = divide_or_zero(importance * VARIANCE_FACTOR**0.5, np.nan_to_num(standard_error))
    adjusted = scipy.stats.false_discovery_control(scipy.special.stdtr(n_resamples - 1, -t))
    return np.atleast_1d(adjusted <= FALSE_DISCOVERY_RATE)


def _estimate_standard_error(
    rows: ScoredRows,
    compute: Callable[[ScoredRows], pd.Series],
    n_resamples: int,
    rng: np.random.Generator,
    progress: bool | None,
) -> Floats | float:
    """Return the standard error of `compute(rows)`, or NaN if a half has too few events to score.

    Among halves that are drawn without replacement, a mean has the variance that it has among
    whole samples. That holds for the subjects and for the trees, and their variances add.
    """
    n_trees, estimates = rows.data.forest.trees.n_trees, []
    with show_progress("Standard errors", n_resamples, progress) as advance:
        for _ in range(n_resamples):
            tree_mask = rng.permutation(n_trees) < n_trees / 2
            half = replace(rows, row_mask=_sample_subjects(rows, rng), tree_mask=tree_mask)
            try:
                estimates.append(compute(half).to_numpy())
            except UndefinedMetricError:
                return math.nan
            advance(1)
    return np.asarray(np.sqrt(VARIANCE_FACTOR * np.var(estimates, axis=0, ddof=1)))


def _sample_subjects(rows: ScoredRows, rng: np.random.Generator) -> Bools:
    """Mark the rows of `rows.data` of a random half of the subjects, stratified by outcome."""
    outcome = rows.outcome.renumber_subjects()
    subject = np.arange(len(outcome)) if outcome.subject is None else outcome.subject
    status = np.zeros(outcome.n_subjects, int)
    np.maximum.at(status, subject, outcome.event if outcome.cause is None else outcome.cause)
    position = np.lexsort([rng.random(len(status)), status]).argsort()
    mask = np.zeros(len(rows.data.x), bool)
    mask[rows.indices] = position[subject] % 2 == rng.integers(min(len(status), 2))
    return mask
