"""Find each row's leaves when one variable is perturbed, for all variables in one traversal.

Perturbing a variable shifts a split's projection by that variable's terms only. So a row follows
its original path up to the first split at which the shift crosses the threshold, and has to be
routed again only from there.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from orsf_ref.core import argument_checks as checks
from orsf_ref.core.arrays import Floats, Ints, expand_offsets
from orsf_ref.core.options import require_number
from orsf_ref.core.trees import TreeArrays

MAX_PATHS = 2**12
"""The number of (tree, row) pairs that are routed together. Each has dozens of perturbed paths."""


class Perturbation(NamedTuple):
    """In each tree, a row's values of one variable become sign * source_values[source_row]."""

    variable: Ints
    """(columns,): the variable that each column belongs to, or -1."""
    sign: float
    source_values: Floats
    """(source rows, columns)"""
    source_row: Ints
    """(trees, rows); -1 where the tree is not used for the row."""


class _Paths(NamedTuple):
    """Rows to route, each from its own node."""

    row: Ints
    source_row: Ints
    node: Ints


def reroute(
    trees: TreeArrays, values: Floats, x: Floats, perturbation: Perturbation, total: Floats
) -> None:
    """Sum the (leaves, width) `values` of each row's leaves, and their change under perturbation.

    `total` is (rows, variables + 1, width). The value of the row's original leaf is added to
    total[row, -1], and the change in value when variable v is perturbed to total[row, v].
    """
    validate_reroute(trees, values, x, perturbation, total)
    pairs = np.flatnonzero(perturbation.source_row >= 0)
    for start in range(0, len(pairs), MAX_PATHS):
        tree, row = np.divmod(pairs[start : start + MAX_PATHS], len(x))
        source_row = perturbation.source_row[tree, row].astype(np.int64)
        original = _Paths(row, source_row, trees.root[tree])
        leaf, path, variable, node = _route_original_paths(trees, x, perturbation, original)
        perturbed = _Paths(row[path], source_row[path], node)
        perturbed_leaf = _route_perturbed_paths(trees, x, perturbation, perturbed, variable)
        np.add.at(total[:, -1], row, values[leaf])
        np.add.at(total, (row[path], variable), values[perturbed_leaf] - values[leaf[path]])


def validate_reroute(
    trees: TreeArrays, values: Floats, x: Floats, perturbation: Perturbation, total: Floats
) -> None:
    """Validate the arguments of `reroute`. The arrays of `perturbation` may be in any order."""
    checks.validate_routing(trees, x)
    checks.require_leaf_values(values, trees)
    checks.require_output("total", total, (len(x), "variables + 1", values.shape[1]))
    checks.require_instance("perturbation", perturbation, Perturbation)
    variable, sign, sources, source_row = perturbation
    (n_rows, n_columns), n_trees = x.shape, len(trees.root)
    require_array = partial(checks.require_array, any_order=True)
    require_array("variable", variable, np.signedinteger, (n_columns,))
    require_array("source_values", sources, np.float64, ("source rows", n_columns))
    require_array("source_row", source_row, np.signedinteger, (n_trees, n_rows))
    require_number("sign", sign, -math.inf)
    checks.require_within("source_row", source_row, -1, len(sources) - 1)
    if total.shape[1] < (min_size := int(variable.max(initial=-1)) + 2):
        raise ValueError(f"total must have at least {min_size} entries per row; got {total.shape}.")
    checks.require_within("variable", variable, -1, min_size - 2)


def _route_original_paths(
    trees: TreeArrays, x: Floats, perturbation: Perturbation, paths: _Paths
) -> tuple[Ints, Ints, Ints, Ints]:
    """Return each path's leaf; and the path, variable and child of each first divergence."""
    node = paths.node.astype(np.int64)
    divergences = [np.empty((3, 0), np.int64)]
    stride = perturbation.variable.max() + 2
    while (active := np.flatnonzero(node >= 0)).size:
        split = node[active]
        term, owner = _list_terms(trees, split)
        column, coefficient = trees.column[term], trees.coefficient[term]
        original, perturbed = _read_values(x, perturbation, paths, active[owner], column)
        y, threshold = np.bincount(owner, coefficient * original), trees.threshold[split]
        right = y > threshold
        node[active] = trees.children[split, right.astype(int)]

        # The shift of the projection, for each pair of an active path i and a variable.
        pairs, pair_index = np.unique_inverse(owner * stride + perturbation.variable[column] + 1)
        i, variable = pairs // stride, pairs % stride - 1
        shift = np.bincount(pair_index, coefficient * (perturbed - original))
        diverges = (variable >= 0) & ((y[i] + shift > threshold[i]) != right[i])
        i, variable = i[diverges], variable[diverges]
        divergences.append(np.array([active[i], variable, trees.children[split[i], 1 - right[i]]]))
    path, variable, child = np.hstack(divergences)
    _, first = np.unique(path * stride + variable, return_index=True)
    return ~node, path[first], variable[first], child[first]


def _route_perturbed_paths(
    trees: TreeArrays, x: Floats, perturbation: Perturbation, paths: _Paths, variable: Ints
) -> Ints:
    """Return the leaf that path i reaches when variable[i] is perturbed."""
    node = paths.node.copy()
    while (active := np.flatnonzero(node >= 0)).size:
        split = node[active]
        term, owner = _list_terms(trees, split)
        column, path = trees.column[term], active[owner]
        original, perturbed = _read_values(x, perturbation, paths, path, column)
        value = np.where(perturbation.variable[column] == variable[path], perturbed, original)
        right = np.bincount(owner, trees.coefficient[term] * value) > trees.threshold[split]
        node[active] = trees.children.take(2 * split + right)
    return ~node


def _list_terms(trees: TreeArrays, split: Ints) -> tuple[Ints, Ints]:
    """Return the concatenated terms of the splits, and each term's index into `split`."""
    term, n_terms = expand_offsets(trees.first_term, split)
    return term, np.repeat(np.arange(len(split)), n_terms)


def _read_values(
    x: Floats, perturbation: Perturbation, paths: _Paths, path: Ints, column: Ints
) -> tuple[Floats, Floats]:
    """Return the original and the perturbed value of column[i] on path[i]."""
    source = perturbation.source_values.take(paths.source_row[path] * x.shape[1] + column)
    return x.take(paths.row[path] * x.shape[1] + column), perturbation.sign * source
