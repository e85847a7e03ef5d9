"""Evaluate a model on a table: out of bag if it is the training data, and otherwise held out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from orsf_ref.base import BaseForest
from orsf_ref.cli.report.disclosure import Patients
from orsf_ref.cli.report.overlap import check_overlap
from orsf_ref.cli.scores import PredictionScorer
from orsf_ref.cli.tabular.outcomes import SurvivalTable
from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.ensemble.evaluation_data import EvaluationData
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.predictions import Predictions


@dataclass(frozen=True)
class Assessment:
    """A model with a table that is encoded once. No tree predicts a row that it was grown on."""

    forest: BaseForest
    data: SurvivalTable
    encoded: EvaluationData
    out_of_bag: bool

    @classmethod
    def create(cls, forest: BaseForest, data: SurvivalTable, held_out: bool) -> Self:
        """Encode `data`. Unless `held_out` is set, reject it if it may have training rows."""
        encoded = forest.encode_data(data.X, data.y, data.weight)
        is_training_data = encoded.is_training_data
        if is_training_data and held_out:
            raise ValueError("This file is the training data. Omit --held-out.")
        if not (is_training_data or held_out):
            check_overlap(forest, encoded.require_outcomes())
        return cls(forest, data, encoded, out_of_bag=is_training_data)

    @property
    def basis(self) -> str:
        """The basis of the scores, in a few words."""
        return "out of bag" if self.out_of_bag else "held out"

    @property
    def statement(self) -> str:
        """The basis of the scores, and what it assumes."""
        if not self.out_of_bag:
            return (
                "Held out: this file is not the training data, and it is assumed that none of its "
                "rows was in it. The test for shared rows cannot prove that."
            )
        tuned = " Tuning chose the settings by such scores, so they are a little optimistic."
        return (
            "Out of bag: this file is the training data, so each row is predicted by the trees "
            f"that did not see it.{tuned if hasattr(self.forest, 'trials_') else ''}"
        )

    @cached_property
    def predictions(self) -> Predictions:
        """The predictions for the rows of the data."""
        data = self.encoded
        if self.out_of_bag:
            return self.forest.predict_encoded(data.training_data.x, data.out_of_bag_masks)
        return self.forest.predict_encoded(data.x)

    @cached_property
    def scored_rows(self) -> ScoredRows:
        """The rows for importance and effects."""
        return ScoredRows(self.forest, self.encoded, self.out_of_bag, self.data.subject)

    @cached_property
    def weight(self) -> Floats:
        """The case weights, with 0 for a row that is in every tree's sample."""
        weight = self.encoded.weight
        masks = self.predictions.out_of_bag
        return weight if masks is None else weight * (masks.n_trees > 0)

    @cached_property
    def patients(self) -> Patients:
        """The patients of `scored_rows`."""
        indices, training_subject = self.scored_rows.indices, self.forest.fitted_forest_.subject
        subject = training_subject if self.out_of_bag else None
        if (subject := self.data.subject if subject is None else subject) is not None:
            return Patients(subject[indices])
        max_rows = 1 if training_subject is None else int(np.bincount(training_subject).max())
        return Patients(indices, rows_per_patient=max_rows)

    def mark_intervals(self, keep: Literal["first", "last"]) -> Bools:
        """Mark each patient's first or last interval in `scored_rows`; without entry, all rows."""
        entry = self.scored_rows.outcome.entry
        if entry is None:
            return np.ones(len(self.scored_rows.indices), bool)
        by_entry = pd.Series(self.patients.subject).iloc[entry.argsort()]
        return ~by_entry.duplicated(keep).sort_index().to_numpy()

    @cached_property
    def scorer(self) -> PredictionScorer:
        """The scorer of `predictions`."""
        subject = self.data.subject
        if subject is None and self.out_of_bag:
            stored = self.forest.fitted_forest_.subject
            subject = np.arange(len(self.weight)) if stored is None else stored
        return PredictionScorer(self.forest, self.predictions, self.data.y, self.weight, subject)
