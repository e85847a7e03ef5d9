"""The rows of a table that enter an importance or an effect."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orsf_ref.base import BaseForest
from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Floats, Ints, compute_offsets
from orsf_ref.ensemble.evaluation_data import EvaluationData
from orsf_ref.ensemble.out_of_bag import OutOfBagMasks
from orsf_ref.inputs import create_target
from orsf_ref.inputs.containers import convert_table
from orsf_ref.inputs.subjects import number_subjects
from orsf_ref.perturbation.pipelines import PipelineInput
from orsf_ref.perturbation.variables import Model, find_forest, get_variable_names
from orsf_ref.utils.errors import InputError
from orsf_ref.utils.unwrap import unwrap_model


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """A view of `data` without the rows of weight 0 and, if `out_of_bag`, those always in bag."""

    forest: BaseForest
    data: EvaluationData
    out_of_bag: bool
    held_out_subject: Ints | None = None
    """The subject of each row of `data`, unless that is scored out of bag."""
    pipeline: PipelineInput | None = None
    """The input of the transformers that gave `data`, if there are any."""
    transformed_names: tuple[str, ...] = ()
    """The names of the columns of `data`, which the forest lacks if it received an array."""
    row_mask: Bools | None = None
    """The rows of `data` in a subsample."""
    tree_mask: Bools | None = None
    """The trees in a subsample."""

    def __post_init__(self) -> None:
        if not len(self.indices):
            raise ValueError("No row of positive weight is out of bag. Grow more trees.")

    @classmethod
    def encode(
        cls,
        model: Model,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None,
        out_of_bag: bool,
        subjects: ArrayLike | None = None,
    ) -> Self:
        """Validate and encode the user's arguments."""
        forest, X = find_forest(model), convert_table(X, "X")
        transformed = unwrap_model(model, X)[1]
        if out_of_bag and subjects is not None:
            raise InputError(
                "needs out_of_bag=False. Out of bag, they are the groups of the fit.",
                parameter="subjects",
            )
        subject = None if subjects is None else number_subjects(subjects, X)
        pipeline = None if transformed is X else PipelineInput(model, X)
        data = forest.encode_data(transformed, y, sample_weight)
        return cls(forest, data, out_of_bag, subject, pipeline, get_variable_names(model))

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the columns that the forest receives."""
        return self.transformed_names or self.forest.encoding_.names

    @cached_property
    def indices(self) -> Ints:
        """The index of each row in `data`."""
        is_sampled = True if self.row_mask is None else self.row_mask
        return np.flatnonzero((self.data.weight > 0) & (self._tree_counts > 0) & is_sampled)

    @cached_property
    def x(self) -> Floats:
        """The encoded predictors; out of bag, the cross-fitted ones that the trees grew on."""
        return (self.data.training_data if self.out_of_bag else self.data).x[self._selection]

    @cached_property
    def outcome(self) -> Outcome:
        """The outcomes, with their subjects if those are known."""
        if self.out_of_bag:
            return self.data.training_data.outcome[self._selection]
        outcome = self.data.require_outcomes().outcome
        return replace(outcome, subject=self.held_out_subject)[self._selection]

    @cached_property
    def y(self) -> NDArray[np.void]:
        """The outcomes, as a scorer takes them."""
        return create_target(self.outcome)

    @cached_property
    def weight(self) -> Floats:
        """The case weights."""
        return self.data.weight[self._selection]

    @cached_property
    def n_trees(self) -> Ints:
        """The number of trees that predict each row."""
        return self._tree_counts[self._selection]

    @cached_property
    def masks(self) -> OutOfBagMasks | None:
        """The out-of-bag masks of these rows, for all trees; None for held-out rows."""
        return self.data.out_of_bag_masks.select_rows(self._selection) if self.out_of_bag else None

    def get_mask(self, block_index: int) -> Bools:
        """Return the (trees, rows) mask that is True where a tree of the block predicts the row."""
        return self._get_mask(block_index, self.masks, len(self.indices))

    def _get_mask(self, block_index: int, masks: OutOfBagMasks | None, n_rows: int) -> Bools:
        block = self.data.forest.trees.blocks[block_index]
        mask = masks.get_mask(block, slice(None)) if masks else np.True_
        if self.tree_mask is not None:
            mask = mask & self.tree_mask[slice(*self._first_tree[block_index:][:2]), None]
        return np.broadcast_to(mask, (len(block.trees), n_rows))

    @cached_property
    def _first_tree(self) -> Ints:
        return compute_offsets(np.array([len(b.trees) for b in self.data.forest.trees.blocks]))

    @cached_property
    def _tree_counts(self) -> Ints:
        """The number of trees that predict each row of `data`."""
        masks, n_rows = self.data.out_of_bag_masks if self.out_of_bag else None, len(self.data.x)
        if self.tree_mask is None:
            return masks.n_trees if masks else np.full(n_rows, self.data.forest.trees.n_trees)
        blocks = range(len(self._first_tree) - 1)
        return np.asarray(sum(self._get_mask(index, masks, n_rows).sum(axis=0) for index in blocks))

    @property
    def _selection(self) -> Ints | slice:
        """`indices`, or a slice if that is every row, so that no array is copied."""
        return self.indices if len(self.indices) < len(self.data.x) else slice(None)
