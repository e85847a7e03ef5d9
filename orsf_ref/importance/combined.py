"""The default ranking, which combines negation and permutation importance."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.importance.groups import Groups, create_series
from orsf_ref.importance.perturbed_predictions import Method, Negation, Permutation
from orsf_ref.importance.score_drop import compute_score_drops
from orsf_ref.importance.scoring import ScoreFunction, Scoring, resolve_scoring
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.perturbation.variables import Model

NEGATION_FACTOR = 4
"""The ratio of negation to permutation importance for a small linear effect.

Negation changes the prediction by twice the effect, permutation removes the effect, and the drop
in score is quadratic in a small change. The ratio falls to 2 for a lone variable.
"""


def combined(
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
    """Estimate the drop in the forest's score without a variable, from negation and permutation.

    Negation is the better at separating weak effects from noise, but it is 0 for an effect that is
    symmetric about the mean, such as a U shape. Permutation detects an effect of any shape::

        combined = max(negation / 4, permutation - noise)

    `noise` is the magnitude of the most negative permutation importance among the variables or
    groups, or 0 if none is negative. The arguments and the result are those of `permutation`.

    Examples
    --------
    >>> from orsf_ref import ObliqueSurvivalForest, datasets
    >>> X, y = datasets.load_veteran()
    >>> forest = ObliqueSurvivalForest(50, random_state=0).fit(X, y)
    >>> combined(forest, X, y).idxmax()
    'karno'
    """
    score = resolve_scoring(scoring, cause, given_survival_to)
    rows = ScoredRows.encode(forest, X, y, sample_weight, out_of_bag, subjects)
    return compute_combined_importance(rows, score, groups, random_state, progress)


def compute_combined_importance(
    rows: ScoredRows,
    score: ScoreFunction,
    groups: Groups | None,
    random_state: int,
    progress: bool | None,
) -> pd.Series:
    """Return the result of `combined` for rows that are already encoded."""
    methods: list[Method] = [Negation(), Permutation(random_state)]
    negation, permutation = compute_score_drops(rows, methods, score, groups, progress)
    noise = max(-permutation.min(), 0.0)
    values = np.maximum(negation.to_numpy() / NEGATION_FACTOR, permutation.to_numpy() - noise)
    return create_series(values, negation.index, "combined")
