"""Send the scored rows through all trees, in batches of bounded size, and sum their leaves."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from orsf_ref.core import Forest
from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.core.backend import get_rerouter
from orsf_ref.core.trees import TreeArrays
from orsf_ref.ensemble.exact_sums import round_for_exact_sums
from orsf_ref.ensemble.prediction_spec import PredictionSpec
from orsf_ref.ensemble.weighted_leaves import get_leaf_weight, has_leaf_weights, weight_leaf_values
from orsf_ref.perturbation.rows import ScoredRows

BATCH_PAIRS = 2**20
"""The approximate number of (tree, row) pairs in a batch."""

MAX_TABULATED_TIMES = 32
"""The maximum number of times in a leaf table, which then needs about the forest's own memory."""

type Task = Callable[[slice], None]
"""A function that processes a slice of the rows."""


class TreeBatch(NamedTuple):
    """Consecutive trees of one block."""

    block_index: int
    tree_numbers: range
    trees: TreeArrays
    mask: Bools
    """(trees, rows): True where the tree predicts the row."""


class Traversal:
    """Runs tasks on `rows` with the forest's backend and threads, one task per batch of trees."""

    def __init__(self, rows: ScoredRows) -> None:
        self.rows, self.forest = rows, rows.data.forest.trees
        self.predictor = rows.forest.predict_encoded(rows.x)
        self.rerouter = get_rerouter(self.predictor.backend)
        self.get_leaf_values = lru_cache(1)(partial(tabulate_leaf_values, self.forest))
        """Return the leaf tables of some specs. The last result is cached for the next variable."""

    def compute_means(self, total: Floats) -> Floats:
        """Turn sums of `get_leaf_values`, as (rows, variants, table columns), into means."""
        if has_leaf_weights(self.forest):
            return total[..., :-1] / total[..., -1:]
        return total / self.rows.n_trees[:, None, None]

    def iterate_batches(self) -> Iterator[TreeBatch]:
        """Yield batches that cover the trees in order."""
        batch_size = max(BATCH_PAIRS // len(self.rows.x), 1)
        for block_index, block in enumerate(self.forest.blocks):
            mask = self.rows.get_mask(block_index)
            for start in range(0, len(block.trees), batch_size):
                span = slice(start, start + batch_size)
                trees = slice_trees(block.arrays, start, span.stop)
                yield TreeBatch(block_index, block.trees[span], trees, mask[span])

    def run_tasks(self, create_task: Callable[[TreeBatch], Task], width: int) -> Iterator[float]:
        """Run each batch's task, for `width` results per row. Yield each completed fraction.

        Small batches are dispatched together, since every dispatch leaves a thread briefly idle.
        """
        tasks: list[Task] = []

        def run_pending(chunk: slice) -> None:
            for task in tasks:
                task(chunk)

        n_pending, n_remaining = 0, self.forest.n_trees
        for batch in self.iterate_batches():
            tasks.append(create_task(batch))
            n_pending += len(batch.tree_numbers)
            if n_pending == n_remaining or 2 * n_pending * len(self.rows.x) >= BATCH_PAIRS:
                self.predictor.run_on_chunks(run_pending, width)
                yield n_pending / self.forest.n_trees
                tasks.clear()
                n_pending, n_remaining = 0, n_remaining - n_pending


def slice_trees(trees: TreeArrays, start: int, stop: int) -> TreeArrays:
    """Return the trees from `start` up to `stop`. Their splits and leaves keep their numbers."""
    return trees._replace(
        root=trees.root[start:stop], first_leaf=trees.first_leaf[start : stop + 1]
    )


def split_times(
    specs: Sequence[PredictionSpec], max_times: int = MAX_TABULATED_TIMES
) -> Iterator[tuple[slice, tuple[PredictionSpec, ...]]]:
    """Yield spans of the times that `specs` share, each with the specs of those times."""
    for parts in zip(*(spec.split_times(max_times) for spec in specs), strict=True):
        yield parts[0][0], tuple(spec for _, spec in parts)


def tabulate_leaf_values(forest: Forest, specs: Sequence[PredictionSpec]) -> list[Floats]:
    """Return the rounded values of `specs` in each leaf, as (leaves, total width) for each block.

    If the leaves have weights, the tables are those of `weight_leaf_values`, with one more column.
    """
    tables = [
        np.hstack([spec.compute_leaf_values(forest, index) for spec in specs])
        for index in range(len(forest.blocks))
    ]
    if has_leaf_weights(forest):
        weights = [get_leaf_weight(forest, index) for index in range(len(tables))]
        bound = np.max([weight.max() for weight in weights]) * forest.n_trees
        for index, weight in enumerate(weights):  # No weight may round to 0.
            rounded = round_for_exact_sums(np.maximum(weight, bound * 2.0**-50), bound)
            tables[index] = weight_leaf_values(tables[index], rounded)
    maximum: Floats = np.array([table.max(axis=0) for table in tables]).max(axis=0)
    return [round_for_exact_sums(table, maximum * forest.n_trees) for table in tables]
