"""Which training rows are out of bag for each tree."""

from collections.abc import Hashable
from copy import copy
from typing import Self

import numpy as np

from orsf_ref.core import Block, Forest, Outcome
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.cohort import count_cached_trees, sample_counts
from orsf_ref.ensemble.baseline import Baselines
from orsf_ref.utils.errors import Hint, InputError

PRODUCT_PAIRS = 2**19
"""About how many (tree, row) pairs are converted to floats for one matrix product."""


class OutOfBagMasks:
    """The trees' samples, regenerated from their seeds and stored at one bit per tree and row.

    A row of weight 0 is in no sample, so it is out of bag for every tree.
    """

    def __init__(
        self, forest: Forest, outcome: Outcome, weight: Floats, is_corrected: bool = True
    ) -> None:
        order, n_rows = outcome.sort_rows(weight), len(outcome)
        self.n_trees: Ints = np.zeros(n_rows, dtype=np.int64)
        """For each row, the number of trees for which it is out of bag."""
        self._blocks, self._bits = forest.blocks, {}
        cohort_index, is_absent = np.zeros(n_rows, int), weight == 0
        cohort_index[order] = np.arange(len(order))
        outcome = outcome[order].renumber_subjects()
        self.baselines = Baselines(forest, outcome, weight[order]) if is_corrected else None
        """What the correction of out-of-bag predictions needs, or None for no correction."""
        chunk_size = count_cached_trees(n_rows)
        for block in forest.blocks:
            bits = []
            for start in range(0, len(block.trees), chunk_size):
                trees = block.trees[start : start + chunk_size]
                counts = sample_counts(
                    len(order), block.settings, block.seed, trees, outcome.subject
                )
                if self.baselines:
                    self.baselines.add_samples(counts)
                is_out_of_bag = (counts == 0).take(cohort_index, axis=1) | is_absent
                self.n_trees += is_out_of_bag.sum(axis=0, dtype=np.int32)
                bits.append(np.packbits(is_out_of_bag, axis=1))
            self._bits[_identify_samples(block)] = np.concatenate(bits)
        if not self.n_trees.any():
            raise InputError(
                "No row is out of bag, because every tree saw every row.",
                hint=Hint.LEAVE_ROWS_OUT_OF_BAG,
            )

    def get_mask(self, block: Block, rows: slice) -> Bools:
        """Return the (trees, rows) mask that is True where the row is out of bag for the tree."""
        start, stop, _ = rows.indices(len(self.n_trees))
        bits = np.unpackbits(
            self._bits[_identify_samples(block)][:, start // 8 : (stop + 7) // 8], axis=1
        )
        return np.ascontiguousarray(bits[:, start % 8 :][:, : stop - start]).view(np.bool_)

    def select_rows(self, rows: Ints | slice) -> Self:
        """Return a copy that holds the masks of `rows` alone."""
        selected = copy(self)
        selected.n_trees = self.n_trees[rows]
        if len(selected.n_trees) < len(self.n_trees):
            index = np.arange(len(self.n_trees))[rows] if isinstance(rows, slice) else rows
            byte, bit = index >> 3, (128 >> (index & 7)).astype(np.uint8)
            selected._bits = {
                key: np.packbits(bits.take(byte, axis=1) & bit, axis=1)
                for key, bits in self._bits.items()
            }
        return selected

    def average_tree_values(self, values: Floats, rows: slice) -> Floats:
        """Return the mean of the (trees, width) `values` over each row's out-of-bag trees."""
        n_trees, (start, stop, _) = self.n_trees[rows], rows.indices(len(self.n_trees))
        total, size = np.empty((len(n_trees), values.shape[1])), PRODUCT_PAIRS // len(values) + 1
        for first in range(start, stop, size):
            chunk = slice(first, min(first + size, stop))
            mask = np.concatenate([self.get_mask(b, chunk) for b in self._blocks], dtype=np.float64)
            np.matmul(mask.T, values, out=total[first - start :][:size])
        total /= np.where(n_trees > 0, n_trees, np.nan)[:, None]
        return total


def _identify_samples(block: Block) -> Hashable:
    """Return what determines a block's samples, which its view of one cause shares."""
    return block.settings, block.seed, block.trees
