"""Draw results with matplotlib, from the `plot` extra.

Each function draws on the axes `ax`, or on a new figure, and returns the axes.
"""

from orsf_ref.plots.accuracy import (
    calibration,
    calibration_curve,
    concordance_by_trees,
    decision_curve,
    scores_by_time,
)
from orsf_ref.plots.curves import incidence_curves, survival_curves
from orsf_ref.plots.dependence import partial_dependence
from orsf_ref.plots.ranking import importance
from orsf_ref.plots.trees import partition, tree

__all__ = [
    "calibration",
    "calibration_curve",
    "concordance_by_trees",
    "decision_curve",
    "importance",
    "incidence_curves",
    "partial_dependence",
    "partition",
    "scores_by_time",
    "survival_curves",
    "tree",
]
