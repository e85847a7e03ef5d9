"""Negation and permutation importance: the drop in the whole forest's score."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.importance.groups import Groups, batch_groups, create_series, resolve_groups
from orsf_ref.importance.perturbed_predictions import Method, Negation, Permutation, PerturbedForest
from orsf_ref.importance.scoring import (
    ScoreFunction,
    Scoring,
    is_plain_concordance,
    resolve_scoring,
    score_variants,
)
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.perturbation.traversal import Traversal
from orsf_ref.perturbation.variables import Model
from orsf_ref.utils.progress import show_progress

MAX_BATCH_CELLS = 2**24
"""The maximum number of predictions in memory, unless a single variable needs more."""


def negation(
    forest: Model,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    *,
    out_of_bag: bool = True,
    scoring: Scoring = "concordance_index",
    cause: Hashable = None,
    given_survival_to: float | None = None,
    subjects: ArrayLike | None = None,
    groups: Groups | None = None,
    progress: bool | None = None,
) -> pd.Series:
    """Return the drop in the forest's score when a variable's coefficients change sign.

    The thresholds are unchanged. Columns are centred, so this mirrors the variable's effect about
    its mean, whichever category is the reference.

    Parameters
    ----------
    forest
        A fitted forest, or a pipeline or search that ends in one. The variables are the columns
        that the forest receives.
    X, y, sample_weight
        The arguments of `fit`; or with `out_of_bag=False`, held-out data.
    out_of_bag
        Whether each row is predicted only by the trees for which it is out of bag.
    scoring
        One of `metrics.SCORER_NAMES`, a `metrics.scorer(name, times)`, or a function
        `f(model, X, y, sample_weight)` that scores the model's predictions for that `X`, higher
        being better. The default is Harrell's C of the mortality.
    cause, given_survival_to
        The cause and the landmark that are scored, as in `metrics.scorer`. With competing risks,
        the default is the mean of the causes' scores.
    subjects
        With `out_of_bag=False`, each row's subject, if a subject has several rows.
    groups
        Named sets of columns that are perturbed together, such as `{"liver": ["bili", "ast"]}`.
        They may overlap. By default each column of `X` is a group, also a categorical one.
    progress
        Whether to show a progress bar. None shows it for a long job in a terminal or notebook.

    Returns
    -------
    Series
        In the order of the training columns, or of the groups.

    Examples
    --------
    >>> from orsf_ref import ObliqueSurvivalForest, datasets
    >>> X, y = datasets.load_veteran()
    >>> forest = ObliqueSurvivalForest(50, random_state=0).fit(X, y)
    >>> negation(forest, X, y).idxmax()
    'karno'
    """
    score = resolve_scoring(scoring, cause, given_survival_to)
    rows = ScoredRows.encode(forest, X, y, sample_weight, out_of_bag, subjects)
    return compute_score_drops(rows, [Negation()], score, groups, progress)[0]


def permutation(
    forest: Model,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    *,
    out_of_bag: bool = True,
    scoring: Scoring = "concordance_index",
    cause: Hashable = None,
    given_survival_to: float | None = None,
    subjects: ArrayLike | None = None,
    groups: Groups | None = None,
    random_state: int = 0,
    progress: bool | None = None,
) -> pd.Series:
    """Return the drop in the forest's score when a variable is permuted among each tree's rows.

    Each tree has its own permutation, determined by the forest's seed and the integer
    `random_state`. The other arguments and the result are those of `negation`.
    """
    method, score = Permutation(random_state), resolve_scoring(scoring, cause, given_survival_to)
    rows = ScoredRows.encode(forest, X, y, sample_weight, out_of_bag, subjects)
    return compute_score_drops(rows, [method], score, groups, progress)[0]


def compute_score_drops(
    rows: ScoredRows,
    methods: Sequence[Method],
    score: ScoreFunction,
    groups: Groups | None,
    progress: bool | None,
) -> list[pd.Series]:
    """Return the drop in the score of `rows` when each method perturbs each variable or group."""
    group_columns = resolve_groups(rows.forest.encoding_, rows.names, groups)
    traversal, (n_rows, n_columns) = Traversal(rows), rows.x.shape
    sizes = [n_rows * max(len(traversal.forest.causes), 1)]
    if not is_plain_concordance(score):  # A dry run shows which predictions the scorer requests.
        unperturbed = PerturbedForest(traversal, Negation(), np.full(n_columns, -1))
        score_variants(unperturbed, score)
        sizes = unperturbed.sizes or sizes
    max_groups = max(MAX_BATCH_CELLS // sum(sizes), 1)

    results, batches = [], list(batch_groups(group_columns.values(), n_columns, max_groups))
    for method in methods:
        drops = []
        with show_progress(method.name.title(), len(batches) * len(sizes), progress) as advance:
            for batch in batches:
                scores = score_variants(PerturbedForest(traversal, method, batch, advance), score)
                drops.append(scores[-1] - scores[:-1])
        results.append(create_series(np.concatenate(drops), group_columns, method.name))
    return results
