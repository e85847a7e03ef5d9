"""Target encoding: one score per category and cause, for a column with many categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats, Ints, divide_or_zero
from orsf_ref.inputs.columns import Column
from orsf_ref.inputs.residuals import compute_martingale_residuals

MAX_DUMMY_CATEGORIES = 30
MAX_SPARSE_CATEGORIES = 10
"""The maximum for dummies, if the mean number of rows per category is below `MIN_MEAN_ROWS`."""
MIN_MEAN_ROWS = 20
N_FOLDS = 5


def needs_scores(column: Column, n_rows: int) -> bool:
    """Return whether the column is unordered, with many or thinly filled categories."""
    is_sparse = n_rows - column.n_filled < MIN_MEAN_ROWS * len(column.labels)
    limit = MAX_SPARSE_CATEGORIES if is_sparse else MAX_DUMMY_CATEGORIES
    return column.kind == "unordered" and len(column.labels) > limit


@dataclass(frozen=True, eq=False)
class CategoryEffects:
    """A one-way random effects model of one cause's martingale residuals.

    A unit is the rows of one subject in one category, so repeated rows add no evidence.
    """

    level: Ints
    """Each unit's category."""
    subject: Ints
    """Each unit's subject, numbered from 0 in the order of the outcomes."""
    weight: Floats
    residual: Floats
    """Each unit's weighted mean residual; for intervals, their sum."""
    row_unit: Ints
    """Each row's unit; -1 for a row without a category or of weight 0."""

    def compute_scores(self, excluded_fold: int | None = None) -> Floats:
        """Return each category's mean residual, centred and shrunk towards 0 by its precision."""
        weight = self.weight * (self._fold != excluded_fold)
        _, effect, size = self._summarize(weight)
        between, within = self._variances
        if between <= 0:
            return np.zeros(len(effect))
        return effect * between * size / np.where(size > 0, between * size + within, 1)

    def cross_fit(self) -> tuple[Ints, Floats]:
        """Return the rows that have a unit, and their scores from the other folds."""
        scores = np.array([self.compute_scores(fold) for fold in range(N_FOLDS)])
        rows = np.flatnonzero(self.row_unit >= 0)
        return rows, scores[self._fold, self.level][self.row_unit[rows]]

    @cached_property
    def _fold(self) -> Ints:
        # Consecutive outcomes go to different folds, so the folds have similar outcomes.
        return self.subject % N_FOLDS

    def _summarize(self, weight: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the centred residuals, and each category's mean and Kish's effective size."""
        centred = self.residual - (weight * self.residual).sum() / (weight.sum() or 1)
        total, squares = np.bincount(self.level, weight), np.bincount(self.level, weight**2)
        mean = divide_or_zero(np.bincount(self.level, weight * centred), total)
        return centred, mean, divide_or_zero(total**2, squares)

    @cached_property
    def _variances(self) -> tuple[float, float]:
        """The ANOVA estimates of the variances between and within categories."""
        centred, mean, size = self._summarize(self.weight)
        n_effective, n_categories = size.sum(), len(size)
        if n_effective <= n_categories:
            return 0.0, 0.0
        squares = np.bincount(self.level, self.weight * (centred - mean[self.level]) ** 2)
        variance = squares / np.bincount(self.level, self.weight)
        within = (size * variance).sum() / (n_effective - n_categories)
        excess = (size * mean**2).sum() - (n_categories - 1) * within
        return excess / (n_effective - (size**2).sum() / n_effective), within


def fit_effects(levels: Ints, outcome: Outcome, weight: Floats) -> list[CategoryEffects]:
    """Return the model of each cause. `levels` has each row's category, or a negative number."""
    weight = weight / weight.max()
    rows = outcome.sort_rows(weight * (levels >= 0))
    if outcome.entry is not None:
        rows = rows[::-1]  # A subject's outcome is in the last interval.
    subject = outcome[rows].renumber_subjects().subject
    subject = np.arange(len(rows)) if subject is None else subject
    keys = subject * (levels.max() + 1) + levels[rows]
    _, first, unit = np.unique(keys, return_index=True, return_inverse=True)
    row_unit = np.full(len(levels), -1)
    row_unit[rows] = unit
    total = np.bincount(unit, weight[rows])
    if outcome.entry is not None:  # Intervals are parts of one observation, so residuals add.
        total /= np.bincount(unit)
    means = (
        np.bincount(unit, (weight * residual)[rows]) / total
        for residual in compute_martingale_residuals(outcome, weight)
    )
    level, subject = levels[rows][first], subject[first]
    return [CategoryEffects(level, subject, total, mean, row_unit) for mean in means]
