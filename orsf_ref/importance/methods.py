"""Compute the importance that a method's name selects."""

import pandas as pd

from orsf_ref.importance.combined import compute_combined_importance
from orsf_ref.importance.groups import Groups
from orsf_ref.importance.perturbed_predictions import Negation, Permutation
from orsf_ref.importance.score_drop import compute_score_drops
from orsf_ref.importance.scoring import CONCORDANCE, ScoreFunction
from orsf_ref.importance.wald import anova
from orsf_ref.perturbation.rows import ScoredRows


def compute_importance(
    rows: ScoredRows,
    method: str,
    score: ScoreFunction = CONCORDANCE,
    groups: Groups | None = None,
    random_state: int = 0,
    progress: bool | None = None,
) -> pd.Series:
    """Return the importance by `method`: "anova", "combined", "negation" or "permutation"."""
    if method == "anova":
        return anova(rows.forest, groups=groups)
    if method == "combined":
        return compute_combined_importance(rows, score, groups, random_state, progress)
    perturbation = Negation() if method == "negation" else Permutation(random_state)
    return compute_score_drops(rows, [perturbation], score, groups, progress)[0]
