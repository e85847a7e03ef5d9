"""A forest's predictions with one variable at a time negated or permuted."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orsf_ref.core import TreeArrays, draws
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.options import require_integer
from orsf_ref.core.reroute import Perturbation
from orsf_ref.ensemble.baseline import join_curves, read_curves_at_times, rescale_to_baseline
from orsf_ref.ensemble.prediction_spec import PredictionSpec
from orsf_ref.perturbation.outputs import expand_causes
from orsf_ref.perturbation.traversal import Task, Traversal, TreeBatch, slice_trees, split_times
from orsf_ref.utils.progress import ProgressCallback, ignore_progress

PERMUTATION_COUNTER = 2**32
"""The counter that derives the permutations' key from a tree's key. Growth uses only lower ones."""


class Negation:
    """Changes the sign of each row's value, which equals negating the coefficients."""

    name, sign = "negation", -1.0

    def select_source_rows(self, seed: int, trees: range, mask: Bools) -> Ints:
        """Return each row's own index, as (trees, rows); -1 where `mask` is False."""
        return np.where(mask, np.arange(mask.shape[1]), -1)


@dataclass(frozen=True)
class Permutation:
    """Permutes the rows that each tree predicts, with one permutation for all variables."""

    random_state: int

    name, sign = "permutation", 1.0

    def __post_init__(self) -> None:
        require_integer("random_state", self.random_state, 0, 2**63 - 1)

    def select_source_rows(self, seed: int, trees: range, mask: Bools) -> Ints:
        """Return the row whose value each row takes, as (trees, rows); -1 where `mask` is False.

        A tree's j-th row has the priority draw(key, j). Its source has the j-th lowest priority.
        """
        tree_keys = draws.draw(seed, trees)
        keys = draws.draw(draws.draw(tree_keys, PERMUTATION_COUNTER), self.random_state)
        tree, row = np.nonzero(mask)
        n_rows = mask.sum(axis=1)
        is_valid = np.arange(n_rows.max()) < n_rows[:, None]
        priority = draws.draw(keys[:, None], np.arange(n_rows.max()))
        priority[~is_valid] = np.iinfo(np.uint64).max
        source_row, offset = np.full(mask.shape, -1), np.cumsum(n_rows) - n_rows
        source_row[tree, row] = row[offset[tree] + priority.argsort(axis=1)[is_valid]]
        return source_row


type Method = Negation | Permutation


@dataclass(frozen=True, eq=False)
class PerturbedForest:
    """The variants of a forest: one for each group of columns that is perturbed, and lastly none.

    Each result is computed for all variants in one traversal, and kept.
    """

    traversal: Traversal
    method: Method
    group_index: Ints
    """Each encoded column's group, or -1."""
    advance: ProgressCallback = ignore_progress
    """Its amounts sum to 1 for each traversal."""
    results: dict[PredictionSpec | None, NDArray[Any]] = field(default_factory=dict)
    """The means of each spec, and the leaves under the key None."""
    sizes: list[int] = field(default_factory=list)
    """The number of values that each traversal has computed."""

    @property
    def n_variants(self) -> int:
        """The number of groups, plus 1."""
        return int(self.group_index.max()) + 2

    def average_leaves(self, spec: PredictionSpec) -> Floats:
        """Return the mean of `spec` over each row's leaves, as (rows, variants, width).

        Out of bag, it is corrected for the baseline risk of the row's trees.
        """
        key = replace(spec, cause=min(spec.cause, 1))  # All causes share one traversal.
        if key not in self.results:
            forest = self.traversal.forest
            specs = expand_causes(replace(spec, cause=0), forest) if spec.cause else (spec,)
            self.results[key] = self._average_specs(specs)
            for index, each in enumerate(specs):
                self._correct_baseline(each, self.results[key][:, :, index])
        return self.results[key][:, :, max(spec.cause - 1, 0)]

    def find_leaves(self, variant: int) -> list[Ints]:
        """Return the (trees, rows) leaves of a variant in each block; -1 where a tree is unused."""
        if None not in self.results:
            self.results[None] = self._find_all_leaves()
        sizes = [len(block.trees) for block in self.traversal.forest.blocks]
        return np.split(self.results[None][:, variant], np.cumsum(sizes)[:-1])

    def _average_specs(self, specs: tuple[PredictionSpec, ...]) -> Floats:
        traversal, x = self.traversal, self.traversal.rows.x

        def create_task(tables: list[Floats], total: Floats, batch: TreeBatch) -> Task:
            source_row, table = self._select_source_rows(batch), tables[batch.block_index]
            return lambda chunk: self._reroute(
                batch.trees, table, x[chunk], source_row[:, chunk], total[chunk]
            )

        result = np.empty((len(x), self.n_variants, len(specs), specs[0].width))
        for time_span, span_specs in split_times(specs):
            tables = traversal.get_leaf_values(span_specs)
            total = np.zeros((*result.shape[:2], tables[0].shape[1]))
            for fraction in traversal.run_tasks(partial(create_task, tables, total), width=1):
                self.advance(fraction * span_specs[0].width / specs[0].width)
            total[:, :-1] += total[:, -1:]  # A group's sum is its difference from the last sum.
            result[..., time_span] = traversal.compute_means(total).reshape(*result.shape[:3], -1)
        self.sizes.append(result.size)
        return result

    def _correct_baseline(self, spec: PredictionSpec, result: Floats) -> None:
        """Apply the out-of-bag correction in place, to the (rows, variants, width) `result`.

        Incidences are made monotone over the event times, as the forest's own are. Survival with
        one kind of event is only clipped, which needs no times but those of `spec`.
        """
        masks = self.traversal.rows.masks
        if masks is None or (roots := masks.baselines) is None:
            return
        columns, early = roots.select_corrected(spec)
        if not len(columns):
            return
        is_monotone = bool(self.traversal.forest.causes and spec.times)
        curve = roots.create_curve_spec(early) if is_monotone else early
        baselines = roots.compute_values(curve)
        row_baseline = self.traversal.predictor.average_tree_values(masks, baselines)
        if is_monotone:
            curves = self._average_specs((curve,))[:, :, 0]
            for variant in range(self.n_variants):
                corrected = rescale_to_baseline(curves[:, variant], curve, row_baseline, baselines)
                corrected = read_curves_at_times(corrected, np.array(curve.times), early)
                join_curves(result[:, variant], corrected, columns, spec)
            return
        maximum = 1 if spec.stored_curve == "survival" else None
        for index, column in enumerate(columns):
            values, part = result[..., column], slice(index, index + 1)
            single = replace(early, times=early.times[part])
            corrected = rescale_to_baseline(
                values, single, row_baseline[:, part], baselines[:, part]
            )
            corrected.clip(0, maximum, out=values)

    def _find_all_leaves(self) -> Ints:
        """Return the leaves as (trees, variants, rows), from each tree's sum of 1 + the leaf."""
        forest, x = self.traversal.forest, self.traversal.rows.x
        leaves = np.empty((forest.n_trees, self.n_variants, len(x)), np.int32)
        outputs = iter(leaves)
        for batch in self.traversal.iterate_batches():
            table = np.arange(1.0, len(batch.trees.first_step))[:, None]
            for index, source_row in enumerate(self._select_source_rows(batch)):
                total = np.zeros((len(x), self.n_variants, 1))
                tree = slice_trees(batch.trees, index, index + 1)
                self._reroute(tree, table, x, source_row[None], total)
                total[:, :-1] += total[:, -1:]
                next(outputs)[:] = total[..., 0].T - 1
            self.advance(len(batch.tree_numbers) / forest.n_trees)
        self.sizes.append(leaves.size)
        return leaves

    def _select_source_rows(self, batch: TreeBatch) -> Ints:
        seed = self.traversal.forest.blocks[batch.block_index].seed
        return self.method.select_source_rows(seed, batch.tree_numbers, batch.mask)

    def _reroute(
        self, trees: TreeArrays, table: Floats, x: Floats, source_row: Ints, total: Floats
    ) -> None:
        sources = self.traversal.rows.x
        perturbation = Perturbation(self.group_index, self.method.sign, sources, source_row)
        self.traversal.rerouter.reroute(trees, table, x, perturbation, total)
