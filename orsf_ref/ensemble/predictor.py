"""Average the values of the leaves that rows reach, over all trees or out of bag."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches

from orsf_ref.core import Backend, Block, Forest
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.backend import sum_curve_sets, sum_leaf_values
from orsf_ref.core.trees import Curve, MaskedTrees
from orsf_ref.ensemble.auto_backend import AutoBackend
from orsf_ref.ensemble.baseline import (
    Baselines,
    join_curves,
    read_curves_at_times,
    rescale_to_baseline,
)
from orsf_ref.ensemble.fitted_forest import has_splits
from orsf_ref.ensemble.out_of_bag import OutOfBagMasks
from orsf_ref.ensemble.prediction_spec import PredictionSpec
from orsf_ref.ensemble.weighted_leaves import (
    average_weighted_curves,
    get_leaf_weight,
    has_leaf_weights,
    weight_leaf_values,
)
from orsf_ref.inputs.encoded_rows import EncodedRows
from orsf_ref.utils import parallel
from orsf_ref.utils.errors import PACKAGE_DIRECTORY
from orsf_ref.utils.text import format_list

MAX_OUTPUT = 2**31
"""The maximum number of values that one call returns: 16 GiB of them."""

CHUNK_ROWS, CHUNK_CELLS = 2**15, 2**21
"""The maximum number of rows in a chunk, and of values in its input or output."""

CACHED_CELLS = 2**17
"""The number of values of curves that are corrected at once, while they are in the cache."""

GROUP_LEAVES, MIN_GROUP_TIMES = 2**16, 32
"""Computed leaf values are tabulated for about `GROUP_LEAVES` leaves and at least
`MIN_GROUP_TIMES` times at once. Each table takes one pass of the rows through its trees."""

MIN_PAIRS_PER_THREAD = 2**17
"""The minimum number of (tree, row) pairs that justifies a thread."""


@dataclass(frozen=True)
class Predictor:
    """Predicts chunk by chunk, so that its memory is the output and a bounded workspace.

    Each row's trees are summed in order, so no result depends on `n_jobs` or on the other rows.
    """

    forest: Forest
    backend: Backend
    x: Floats | EncodedRows
    n_jobs: int | None = None
    out_of_bag: OutOfBagMasks | None = None

    def __post_init__(self) -> None:  # Compiled code does not check its indices.
        if not isinstance(self.x, EncodedRows):
            object.__setattr__(self, "x", np.ascontiguousarray(self.x, np.float64))
        n_rows = len(self.out_of_bag.n_trees if self.out_of_bag else self.x)
        if self.x.shape != (shape := (n_rows, len(self.forest.blocks[0].significant))):
            raise ValueError(f"The encoded rows must have the shape {shape}; got {self.x.shape}.")

    def average_with_correction(self, spec: PredictionSpec) -> Floats:
        """Return the mean of `spec` over each row's leaves, as (rows, width).

        Out of bag, the mean is corrected as `orsf_ref.ensemble.baseline` describes.
        """
        masks = self.out_of_bag
        if masks is None or masks.baselines is None or not spec.width:
            return self.average_leaves(spec)
        if not has_splits(self.forest):  # Each leaf is its tree's baseline, so they cancel exactly.
            mean = replace(self, out_of_bag=None).average_leaves(spec)
            mean[np.isnan(self.count_trees()[:, 0])] = np.nan
            return mean
        columns, early = masks.baselines.select_corrected(spec)
        if not len(columns):
            return self.average_leaves(spec)
        if spec.kind == "mortality":
            baselines = masks.baselines.compute_values(spec)
            row_baseline = self.average_tree_values(masks, baselines)
            return rescale_to_baseline(self.average_leaves(spec), spec, row_baseline, baselines)
        corrected = self.select_backend(width=1)._correct_curves(masks, masks.baselines, early)
        if early == spec:
            return corrected
        return join_curves(self.average_leaves(spec), corrected, columns, spec)

    def average_leaves(self, spec: PredictionSpec) -> Floats:
        """Return the mean of `spec` over each row's leaves, without the out-of-bag correction."""
        return self.average_causes(spec, [spec.cause])[:, 0]

    def average_causes(self, spec: PredictionSpec, causes: Sequence[int]) -> Floats:
        """Return `average_leaves` for each of `causes`, as (rows, causes, width), in one pass."""
        flat: Floats = self.allocate_result(len(causes) * spec.width)
        total = flat.reshape(len(flat), len(causes), spec.width)
        predictor = self.select_backend(flat.shape[1])
        if spec.stored_curve:
            predictor._average_curves(spec.stored_curve, causes, np.array(spec.times), total)
            return spec.convert_curve(total)
        weight_sum = self._allocate_weight_sum()
        for blocks, n_leaves in self._group_blocks(spec):
            max_width = CHUNK_CELLS // (n_leaves + len(self.forest.event_times))
            max_width = math.ceil(max(max_width, MIN_GROUP_TIMES) / len(causes))
            for columns, part in spec.split_times(max_width):
                tables = [part.tabulate_causes(self.forest, block, causes) for block in blocks]
                part_weight_sum = weight_sum if columns.start == 0 else None
                predictor._add_leaf_values(blocks, tables, total[:, :, columns], part_weight_sum)
                del tables  # Free them before the next tables are computed.
        self._divide_by_weight(flat, weight_sum)
        return total

    def average_tree_values(self, masks: OutOfBagMasks, values: Floats) -> Floats:
        """Return `masks.average_tree_values` for all rows."""
        mean: Floats = self.allocate_result(values.shape[1])

        def average_chunk(rows: slice) -> None:
            mean[rows] = masks.average_tree_values(values, rows)

        self.run_on_chunks(average_chunk, values.shape[1])
        return mean

    def mean_of_leaves(self, tables: Sequence[ArrayLike]) -> Floats:
        """Average a number over each row's leaves, given it for every leaf of each block.

        The mean uses the leaves' weights, and has no out-of-bag correction.
        """
        arrays = [np.asarray(table) for table in tables]
        expected = [(int(block.arrays.first_leaf[-1]),) for block in self.forest.blocks]
        if (actual := [array.shape for array in arrays]) != expected:
            raise ValueError(
                "tables must have one array for each block, with one number for each leaf: the "
                f"shapes {format_list(expected)}; got {format_list(actual)}."
            )
        if invalid := [array.dtype for array in arrays if array.dtype.kind not in "biuf"]:
            raise TypeError(f"tables must hold real numbers; got the type {invalid[0]}.")
        columns = [array.astype(np.float64, copy=False)[:, None] for array in arrays]
        total, weight_sum = self.allocate_result(1), self._allocate_weight_sum()
        self.select_backend(width=1)._add_leaf_values(self._all_blocks, columns, total, weight_sum)
        return self._divide_by_weight(total, weight_sum)[:, 0]

    def apply(self) -> Ints:
        """Return each row's leaf, counted from the left, as (rows, trees); -1 where in bag."""
        result: Ints = self.allocate_result(self.forest.n_trees, np.int32)
        predictor = self.select_backend(width=1)
        first_leaf = np.concatenate([block.arrays.first_leaf[:-1] for block in self.forest.blocks])

        def apply_to_chunk(rows: slice) -> None:
            leaves = np.concatenate(predictor.find_leaves(rows)) - first_leaf[:, None]
            result[rows] = np.maximum(leaves, -1).T

        self.run_on_chunks(apply_to_chunk, width=self.forest.n_trees // 8)
        return result

    def find_leaves(self, rows: slice) -> list[Ints]:
        """Return the (trees, rows) leaves of `rows` in each block; -1 where in bag."""
        x, parts = self.x[rows], self._mask_trees(self.forest.blocks, rows)
        return [self.backend.find_leaves(trees, x, use) for trees, use in parts]

    def find_forest_leaves(self, rows: slice) -> Ints:
        """Return the (trees, rows) leaves of `rows`, numbered across blocks; -1 where in bag."""
        leaves, first_leaf = self.find_leaves(rows), 0
        for index, block in enumerate(self.forest.blocks):
            leaves[index] = leaves[index] + (leaves[index] >= 0) * np.int32(first_leaf)
            first_leaf += block.arrays.first_leaf[-1]
        return np.concatenate(leaves, dtype=np.int32)

    def run_on_chunks(
        self,
        function: Callable[[slice], None],
        width: int,
        n_rows: int | None = None,
        row_cost: int | None = None,
    ) -> None:
        """Call `function` on threads, on slices that cover the rows, for `width` values per row.

        A row takes as long as averaging `row_cost` trees; by default, those of the forest.
        """
        n_rows, n_columns = n_rows or len(self.x), self.x.shape[1]
        n_threads = max(n_rows * (row_cost or self.forest.n_trees) // MIN_PAIRS_PER_THREAD, 1)
        if n_threads > 1:
            n_threads = min(n_threads, parallel.count_threads(self.n_jobs))
        width = max(width, n_columns, *(len(block.trees) for block in self.forest.blocks))
        max_size = max(min(CHUNK_ROWS, CHUNK_CELLS // width), 1)
        size = math.ceil(n_rows / (n_threads * math.ceil(n_rows / (n_threads * max_size))))
        chunks = [slice(start, start + size) for start in range(0, n_rows, size)]
        list(parallel.map_on_threads(function, chunks, n_threads))

    @property
    def _all_blocks(self) -> range:
        return range(len(self.forest.blocks))

    def select_backend(self, width: int) -> Self:
        """Return a predictor with one backend for a whole result of `width` values per row."""
        if not isinstance(self.backend, AutoBackend):
            return self
        pair_count = len(self.x) * self.forest.n_trees
        return replace(self, backend=self.backend.select_for_prediction(pair_count, width))

    def _average_curves(
        self, curve: Curve, causes: Sequence[int], times: Floats, mean: Floats
    ) -> None:
        """Write the mean of a stored curve, which is read only in the leaves that rows reach."""
        requested = self.forest.ticks(times)
        ticks = np.unique(requested)
        columns = slice(None) if np.array_equal(ticks, requested) else ticks.searchsorted(requested)
        forests, n_trees = list(map(self.forest.select_cause, causes)), self.count_trees()

        def average_chunk(rows: slice) -> None:
            parts, x = [self._mask_trees(forest.blocks, rows) for forest in forests], self.x[rows]
            if has_leaf_weights(self.forest):
                means = average_weighted_curves(self.backend, forests, parts, curve, x, ticks)
            else:
                totals = sum_curve_sets(self.backend, parts, curve, x, ticks)
                means = [
                    np.divide(t, n_trees[rows if self.out_of_bag else 0], out=t) for t in totals
                ]
            for k, values in enumerate(means):
                mean[rows, k] = values[:, columns]

        if len(ticks):
            self.run_on_chunks(average_chunk, width=len(times) * len(causes))

    def _correct_curves(
        self, masks: OutOfBagMasks, roots: Baselines, spec: PredictionSpec
    ) -> Floats:
        """Return `spec` from curves that are corrected at every event time up to its last time."""
        curve_spec = roots.create_curve_spec(spec)
        event_times, baselines = np.array(curve_spec.times), roots.compute_values(curve_spec)
        steps = roots.get_leaf_steps(curve_spec)
        result: Floats = self.allocate_result(spec.width)

        def correct_chunk(rows: slice) -> None:
            leaves = self.find_forest_leaves(rows)
            row_baseline = masks.average_tree_values(baselines, rows)
            for batch in gen_batches(len(row_baseline), CACHED_CELLS // steps.changes.shape[1]):
                curves = steps.average(leaves[:, batch], len(event_times))
                curves = rescale_to_baseline(curves, curve_spec, row_baseline[batch], baselines)
                result[rows][batch] = read_curves_at_times(curves, event_times, spec)

        self.run_on_chunks(
            correct_chunk, width=max(spec.width, len(event_times), self.forest.n_trees)
        )
        result[np.isnan(self.count_trees()[:, 0])] = np.nan
        return result

    def _add_leaf_values(
        self, blocks: range, tables: Sequence[Floats], total: Floats, weight_sum: Floats | None
    ) -> None:
        """Add to total[row] the weighted sum of tables[block][leaf] over the row's leaves.

        Add the sum of those leaves' weights to `weight_sum`, unless that is None.
        """
        width = total[0].size
        if has_leaf_weights(self.forest):
            weights = (get_leaf_weight(self.forest, block) for block in blocks)
            tables = list(map(weight_leaf_values, tables, weights, strict=True))

        def add_chunk(rows: slice) -> None:
            parts = self._mask_trees(self.forest.blocks[blocks.start : blocks.stop], rows)
            sums = sum_leaf_values(self.backend, parts, tables, self.x[rows])
            total[rows] += sums[:, :width].reshape(-1, *total.shape[1:])
            if weight_sum is not None:
                weight_sum[rows] += sums[:, -1:]

        self.run_on_chunks(add_chunk, width)

    def _divide_by_weight(self, total: Floats, weight_sum: Floats | None) -> Floats:
        """Turn the sums of `_add_leaf_values` into means, in place."""
        n_trees = self.count_trees()
        if weight_sum is not None:  # Weights that sum to 0 give 0, but a row without trees NaN.
            n_trees = np.where(weight_sum > 0, weight_sum, n_trees)
        return np.divide(total, n_trees, out=total)

    def _allocate_weight_sum(self) -> Floats | None:
        return np.zeros((len(self.x), 1)) if has_leaf_weights(self.forest) else None

    def _group_blocks(self, spec: PredictionSpec) -> Iterator[tuple[range, int]]:
        """Yield ranges of blocks that are tabulated together, and their numbers of leaves."""
        max_leaves = GROUP_LEAVES if spec.times else math.inf  # Mortality is tabulated already.
        start, n_leaves = 0, 0
        for index, block in enumerate(self.forest.blocks):
            size = int(block.arrays.first_leaf[-1])
            if n_leaves and n_leaves + size > max_leaves:
                yield range(start, index), n_leaves
                start, n_leaves = index, 0
            n_leaves += size
        yield self._all_blocks[start:], n_leaves

    def _mask_trees(self, blocks: Sequence[Block], rows: slice) -> Iterator[MaskedTrees]:
        for block in blocks:
            mask = self.out_of_bag.get_mask(block, rows) if self.out_of_bag else None
            yield MaskedTrees(block.arrays, mask)

    def allocate_result(self, width: int, dtype: type = np.float64) -> Any:
        """Return zeros of the shape (rows, `width`), unless that exceeds `MAX_OUTPUT`."""
        if len(self.x) * width > MAX_OUTPUT:
            raise ValueError(
                f"The result would hold {len(self.x):,} x {width:,} numbers; the limit is "
                f"{MAX_OUTPUT:,}. Ask for fewer times, or fewer rows at once."
            )
        return np.zeros((len(self.x), width), dtype)

    def count_trees(self) -> Floats:
        """Return the divisor of the mean: (rows, 1) out of bag, and otherwise (1, 1)."""
        if self.out_of_bag is None:
            return np.array([[float(self.forest.n_trees)]])
        n_trees = self.out_of_bag.n_trees
        if n_always_in_bag := np.count_nonzero(n_trees == 0):
            warnings.warn(
                f"{n_always_in_bag:,} rows are in every tree's sample, so their out-of-bag "
                "predictions are NaN. Grow more trees.",
                skip_file_prefixes=(PACKAGE_DIRECTORY,),
            )
        return np.where(n_trees > 0, n_trees, np.nan)[:, None]
