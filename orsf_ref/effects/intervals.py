"""Confidence limits of a partial dependence, from trees on matched halves."""

from dataclasses import replace
from threading import Lock

import numpy as np

from orsf_ref.core.arrays import Floats
from orsf_ref.effects.axes import Points
from orsf_ref.effects.grid import edit_rows
from orsf_ref.ensemble.prediction_spec import PredictionSpec
from orsf_ref.ensemble.predictor import Predictor
from orsf_ref.ensemble.variance import estimate_variance, visit_deviations
from orsf_ref.perturbation.outputs import expand_causes
from orsf_ref.perturbation.traversal import Traversal


def estimate_dependence_variance(
    traversal: Traversal, points: Points, spec: PredictionSpec
) -> Floats:
    """Return the variance of the mean over the rows, as (points, causes, times).

    It is the variance over training sets, with the rows held fixed, from all trees.
    """
    rows, specs = traversal.rows, expand_causes(spec, traversal.forest)
    fraction = rows.weight / rows.weight.sum()
    predictors = (replace(traversal.predictor, x=x) for x in edit_rows(rows, points))
    return np.array(
        [
            [estimate_variance(_average_deviations(predictor, each, fraction)) for each in specs]
            for predictor in predictors
        ]
    )


def _average_deviations(predictor: Predictor, spec: PredictionSpec, fraction: Floats) -> Floats:
    """Return each tree's deviation, averaged over the rows with `fraction`, as (trees, times)."""
    mean, lock = np.zeros((predictor.forest.n_trees, spec.width)), Lock()

    def add_rows(rows: slice, columns: slice, deviation: Floats) -> None:
        with lock:
            mean[:, columns] += fraction[rows] @ deviation

    visit_deviations(predictor, spec, add_rows)
    return mean
