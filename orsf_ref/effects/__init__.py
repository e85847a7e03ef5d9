"""Show how a forest's predictions depend on its variables, and on its number of trees."""

from orsf_ref.effects.convergence import concordance_by_trees
from orsf_ref.effects.dependence import individual_curves, partial_dependence, summary
from orsf_ref.effects.interaction_scores import interactions
from orsf_ref.effects.selection import backward_selection

__all__ = [
    "backward_selection",
    "concordance_by_trees",
    "individual_curves",
    "interactions",
    "partial_dependence",
    "summary",
]
