"""Measure how much a forest relies on each variable."""

from orsf_ref.importance.combined import combined
from orsf_ref.importance.ranking import rank_variables
from orsf_ref.importance.score_drop import negation, permutation
from orsf_ref.importance.shapley import shap_values
from orsf_ref.importance.wald import anova

__all__ = ["anova", "combined", "negation", "permutation", "rank_variables", "shap_values"]
