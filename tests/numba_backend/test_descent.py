"""Both backends route by clause 7.1, with each method that the sizes can select."""

import numpy as np
import pytest

from orsf_ref.core import NumpyBackend, TreeArrays
from orsf_ref.core.arrays import compute_offsets, make_read_only
from orsf_ref.core.backend import sum_leaf_values
from orsf_ref.core.trees import MaskedTrees
from orsf_ref_numba import NumbaBackend

backends = pytest.mark.parametrize(
    "backend", [NumpyBackend(), NumbaBackend()], ids=lambda b: b.name
)

SHAPES = {
    "stumps and single leaves": (70, 1, [0, 1, 0, 2]),
    "few rows": (4, 7, [50, 0, 300]),
    "one top subtree": (33, 3, [36, 20]),
    "nested top subtrees": (1500, 13, [37, 900, 2]),
    "one tree": (97, 8, [200]),
    "many trees": (1100, 5, [9] * 70),
    "wide, in several row blocks": (100, 2001, [254, 255, 30]),
    "wide, with large trees": (300, 150, [700, 600]),
}
"""Rows, columns, and the splits of each tree."""


def make_random_trees(rng, x, sizes, chain=False):
    """Return trees that split the rows `x` at one row's own projection, and the leaves of `x`.

    All products and sums are exact if `x` holds whole numbers. A leaf has 0 to 59 steps.
    """
    children, thresholds, columns, coefficients, roots = [], [], [], [], []
    leaves, n_leaves = np.empty((len(sizes), len(x)), int), 0
    for tree, n_splits in enumerate(sizes):
        roots.append(None)
        stack = [(roots, tree, n_splits, np.arange(len(x)))]
        while stack:
            parent, side, size, rows = stack.pop()
            if size == 0:
                parent[side], leaves[tree, rows] = ~n_leaves, n_leaves
                n_leaves += 1
                continue
            parent[side] = len(children)
            children.append([None, None])
            columns.append(rng.permutation(x.shape[1])[: rng.choice([1, 2, 5, 20])])
            coefficients.append(rng.integers(-9, 10, len(columns[-1])) / 8)
            z = x[np.ix_(rows, columns[-1])] @ coefficients[-1]
            left_splits = 0 if chain else rng.integers(size)
            thresholds.append(np.sort(z)[len(z) * left_splits // size] if len(z) else 0.0)
            stack.append((children[-1], 1, size - 1 - left_splits, rows[z > thresholds[-1]]))
            stack.append((children[-1], 0, left_splits, rows[z <= thresholds[-1]]))
    ticks = [np.flatnonzero(rng.random(59) < fraction) for fraction in rng.random(n_leaves) ** 3]
    arrays = (
        compute_offsets(np.add(sizes, 1)),
        roots,
        np.reshape(children, (-1, 2)),
        thresholds,
        compute_offsets(np.array([len(column) for column in columns])),
        np.concatenate(columns),
        np.concatenate(coefficients),
        compute_offsets(np.array([len(tick) for tick in ticks])),
        np.concatenate(ticks),
        *rng.random((2, sum(map(len, ticks)))),
    )
    typed = (a.astype(np.int32 if a.dtype.kind == "i" else float) for a in map(np.array, arrays))
    return TreeArrays(*map(make_read_only, typed)), leaves


@backends
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("chain", [False, True], ids=["random", "chains"])
def test_find_leaves_constructed_trees_returns_known_leaves(backend, shape, chain):
    rng, (n_rows, n_columns, sizes) = np.random.default_rng(0), SHAPES[shape]
    x = rng.integers(-99, 100, (n_rows, n_columns)).astype(float)
    trees, leaves = make_random_trees(rng, x, sizes, chain)
    use = rng.random(leaves.shape) < np.linspace(0.9, 0, len(sizes))[:, None]
    np.testing.assert_array_equal(backend.find_leaves(trees, x), leaves)
    np.testing.assert_array_equal(backend.find_leaves(trees, x, use), np.where(use, leaves, -1))


@backends
@pytest.mark.parametrize("shape", ["nested top subtrees", "wide, with large trees"])
def test_find_leaves_row_at_threshold_is_independent_of_other_rows(backend, shape):
    rng, (n_rows, n_columns, sizes) = np.random.default_rng(1), SHAPES[shape]
    x = rng.normal(size=(n_rows, n_columns))
    trees, _ = make_random_trees(rng, x, sizes)
    expected = backend.find_leaves(trees, x)
    for size in 1, 7:
        chunks = [backend.find_leaves(trees, x[i : i + size]) for i in range(0, 70, size)]
        np.testing.assert_array_equal(np.hstack(chunks), expected[:, :70])


@backends
@pytest.mark.parametrize("shape", ["few rows", "nested top subtrees", "many trees"])
@pytest.mark.parametrize("ticks", [[40], range(-1, 60, 7), range(-1, 61)], ids=len)
def test_sum_curves_masked_parts_adds_in_tree_order(backend, shape, ticks):
    rng, (n_rows, n_columns, sizes) = np.random.default_rng(2), SHAPES[shape]
    x = rng.integers(-99, 100, (n_rows, n_columns)).astype(float)
    trees, leaves = make_random_trees(rng, x, sizes)
    use, ticks = rng.random(leaves.shape) < 0.4, np.array(ticks)
    table = np.ones((len(trees.first_step) - 1, len(ticks)))
    for leaf, curve in enumerate(table):
        for step in range(*trees.first_step[leaf : leaf + 2]):
            curve[ticks >= trees.tick[step]] = trees.survival[step]
    expected = sum([*table[leaves], *table[leaves] * use[..., None]])
    actual = backend.sum_curves([MaskedTrees(trees), MaskedTrees(trees, use)], "survival", x, ticks)
    np.testing.assert_array_equal(actual, expected)


@backends
@pytest.mark.parametrize("shape", ["few rows", "nested top subtrees", "many trees"])
@pytest.mark.parametrize("width", [1, 8, 9, 32, 70])
def test_sum_leaf_values_masked_parts_adds_in_tree_order(backend, shape, width):
    rng, (n_rows, n_columns, sizes) = np.random.default_rng(3), SHAPES[shape]
    x = rng.integers(-99, 100, (n_rows, n_columns)).astype(float)
    trees, leaves = make_random_trees(rng, x, sizes)
    use, tables = rng.random(leaves.shape) < 0.4, rng.normal(size=(2, trees.first_leaf[-1], width))
    expected = sum([*tables[0][leaves], *tables[1][leaves] * use[..., None]])
    actual = sum_leaf_values(backend, [MaskedTrees(trees), MaskedTrees(trees, use)], tables, x)
    np.testing.assert_array_equal(actual, expected)


@backends
def test_sum_curve_sets_equals_sum_curves_of_each_set(backend):
    rng = np.random.default_rng(0)
    x, ticks = rng.integers(-9, 10, (70, 5)).astype(float), np.arange(0, 60, 5)
    trees, _ = make_random_trees(rng, x, [9, 0, 90])
    other, use = trees._replace(survival=trees.cumulative_hazard), rng.random((3, 70)) < 0.5
    sets = [[MaskedTrees(each), MaskedTrees(each, use)] for each in (trees, other)]
    expected = [NumpyBackend().sum_curves(parts, "survival", x, ticks) for parts in sets]
    np.testing.assert_equal(backend.sum_curve_sets(sets, "survival", x, ticks), expected)
    smaller, _ = make_random_trees(rng, x, [9, 0, 5])
    with pytest.raises(ValueError, match="part_sets must have the same first_leaf"):
        backend.sum_curve_sets([[MaskedTrees(trees)], [MaskedTrees(smaller)]], "survival", x, ticks)
