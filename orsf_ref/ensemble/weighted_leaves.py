"""Weighted means of leaves (clause 7.3), computed with a backend's unweighted sums.

Each leaf's values are multiplied by its weight, and the weight is appended as a last column. One
traversal then gives both the numerator and the denominator.
"""

from collections.abc import Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from orsf_ref.core import Backend, Block, Forest, TreeArrays
from orsf_ref.core.arrays import Floats, Ints, make_read_only
from orsf_ref.core.backend import sum_curve_sets
from orsf_ref.core.trees import Curve, MaskedTrees

WEIGHT_TICK = 2**31 - 2
"""A tick after every event time, at which a weighted curve equals its leaf's weight."""

_weighted_curves: WeakKeyDictionary[Block, dict[Curve, TreeArrays]] = WeakKeyDictionary()


def has_leaf_weights(forest: Forest) -> bool:
    """Return whether the leaves of `forest` have unequal weights."""
    return forest.leaf_weights is not None


def get_leaf_weight(forest: Forest, block_index: int) -> Floats:
    """Return the weight of each leaf of a block."""
    n_leaves = forest.blocks[block_index].arrays.first_leaf[-1]
    return forest.leaf_weights[block_index] if forest.leaf_weights else np.ones(n_leaves)


def weight_leaf_values(values: Floats, weight: Floats) -> Floats:
    """Multiply the (leaves, width) `values` by `weight`, and append `weight` as a column.

    >>> weight_leaf_values(np.array([[2.0], [4.0]]), np.array([1.0, 0.25]))
    array([[2.  , 1.  ],
           [1.  , 0.25]])
    """
    return np.column_stack([values * weight[:, None], weight])


def average_weighted_curves(
    backend: Backend,
    forests: Sequence[Forest],
    part_sets: Sequence[Iterable[MaskedTrees]],
    curve: Curve,
    x: Floats,
    ticks: Ints,
) -> list[Floats]:
    """Return the weighted mean of `curve` at `ticks`, for the masked blocks of each cause."""

    def weight_parts(forest: Forest, parts: Iterable[MaskedTrees]) -> Iterator[MaskedTrees]:
        for index, (_, use) in enumerate(parts):
            yield MaskedTrees(get_weighted_curves(forest, index, curve), use)

    weighted = list(map(weight_parts, forests, part_sets, strict=True))
    ticks = np.append(ticks, np.int32(WEIGHT_TICK))
    totals = sum_curve_sets(backend, weighted, "cumulative_hazard", x, ticks)
    means = [total[:, :-1] / np.where(total[:, -1:] > 0, total[:, -1:], np.nan) for total in totals]
    return [np.subtract(1.0, mean, out=mean) for mean in means] if curve == "survival" else means


def get_weighted_curves(forest: Forest, block_index: int, curve: Curve) -> TreeArrays:
    """Return trees whose `cumulative_hazard` is each leaf's weight times its `curve`.

    Survival is replaced by risk, which starts at 0 whatever the weight. The result is cached for
    the lifetime of the block, so that predicting a few rows does not read every step.
    """
    block = forest.blocks[block_index]
    cache = _weighted_curves.setdefault(block, {})
    if curve not in cache:
        trees, weight = block.arrays, get_leaf_weight(forest, block_index)
        values = 1.0 - trees.survival if curve == "survival" else trees.cumulative_hazard
        values, stop = values * weight.repeat(np.diff(trees.first_step)), trees.first_step[1:]
        values = make_read_only(np.insert(values, stop, weight))
        first_step = trees.first_step + np.arange(len(weight) + 1)
        cache[curve] = trees._replace(
            first_step=make_read_only(first_step.astype(np.int32)),
            tick=make_read_only(np.insert(trees.tick, stop, WEIGHT_TICK)),
            survival=values,
            cumulative_hazard=values,
        )
    return cache[curve]
