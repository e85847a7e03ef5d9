"""Sum the leaves of all hybrids of a permutation, without building the hybrids.

Along a permutation, a split's projection changes only at the steps at which one of its own columns
joins. So the steps that reach a node form a few intervals, which are routed in place of the rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints, concatenate_ranges
from orsf_ref.core.trees import TreeArrays

CHUNK_TERMS = 2**15
"""The approximate number of terms of the roots that are routed together."""


class HybridSequences(NamedTuple):
    """Hybrid s of a sequence is its `background` row, with `x` in the columns of rank below s."""

    x: Floats
    """(columns,)"""
    background: Floats
    """(sequences, columns)"""
    rank: Ints
    """(sequences, columns)"""
    n_steps: int
    """The number of hybrids in each sequence."""


def sum_sequence_leaves(
    parts: Sequence[tuple[TreeArrays, Floats]], hybrids: HybridSequences
) -> Floats:
    """Sum the (leaves, width) values of each part's trees, as (sequences x steps, width)."""
    n_sequences, width = len(hybrids.rank), parts[0][1].shape[1]
    change = np.zeros((n_sequences, hybrids.n_steps + 1, width))
    for trees, values in parts:
        n_paths, n_terms = n_sequences * len(trees.root), np.diff(trees.first_term).max(initial=1)
        for first in range(0, n_paths, size := int(CHUNK_TERMS // n_terms + 1)):
            tree, sequence = np.divmod(np.arange(first, min(first + size, n_paths)), n_sequences)
            interval = np.zeros_like(tree), np.full_like(tree, hybrids.n_steps)
            paths = np.array([sequence, trees.root[tree], *interval])
            while paths.size:
                is_at_leaf = paths[1] < 0
                sequence, node, start, stop = paths.compress(is_at_leaf, axis=1)
                np.add.at(change, (sequence, start), values[~node])
                np.subtract.at(change, (sequence, stop), values[~node])
                paths = _split_intervals(trees, hybrids, paths.compress(~is_at_leaf, axis=1))
    return change[:, :-1].cumsum(axis=1).reshape(-1, width)


def _split_intervals(trees: TreeArrays, hybrids: HybridSequences, paths: Ints) -> Ints:
    """Divide each path (sequence, split, start, stop) at its crossings, among the children."""
    if not paths.size:
        return paths
    sequence, split, start, stop = paths
    pairs, pair = np.unique_inverse(split * len(hybrids.rank) + sequence)
    is_right, crossing = _find_crossings(trees, hybrids, *np.divmod(pairs, len(hybrids.rank)))
    origin = pair * hybrids.n_steps
    first = crossing.searchsorted(origin + start, "right")
    n_pieces = crossing.searchsorted(origin + stop) - first + 1
    index, path = concatenate_ranges(first, n_pieces), np.arange(len(pair)).repeat(n_pieces)
    bounds = np.concatenate([[0], crossing, [len(pairs) * hybrids.n_steps]])
    start = np.maximum(bounds[index] - origin[path], start[path])
    stop = np.minimum(bounds[index + 1] - origin[path], stop[path])
    n_earlier = index - crossing.searchsorted(np.arange(len(pairs)) * hybrids.n_steps)[pair[path]]
    child = trees.children[split[path], (is_right[pair[path]] + n_earlier) % 2]
    return np.array([sequence[path], child, start, stop]).compress(start < stop, axis=1)


def _find_crossings(
    trees: TreeArrays, hybrids: HybridSequences, split: Ints, sequence: Ints
) -> tuple[Bools, Ints]:
    """Return whether each pair's hybrid 0 goes right, and the steps at which the side changes.

    Step s of pair i has the number i * n_steps + s, and the numbers ascend.
    """
    first, stop = trees.first_term[split, None], trees.first_term[split + 1, None]
    term = first + np.arange((stop - first).max())
    coefficient = trees.coefficient.take(term, mode="clip") * (term < stop)
    column = trees.column.take(term, mode="clip")
    cell = column + sequence[:, None] * len(hybrids.x)
    keys = hybrids.rank.take(cell) << 32 | np.arange(term.size).reshape(term.shape)
    keys.sort()  # Faster than `np.argsort`.
    order = keys & 0xFFFFFFFF

    # Two running sums, since subtracting an extreme background value again would cancel.
    joined = (coefficient * hybrids.x.take(column)).take(order)
    remaining = (coefficient * hybrids.background.take(cell)).take(order)
    projection = np.cumulative_sum(joined, axis=1, include_initial=True)
    projection[:, :-1] += remaining[:, ::-1].cumsum(axis=1)[:, ::-1]
    is_right = projection > trees.threshold[split, None]
    index = np.flatnonzero(np.diff(is_right))
    return is_right[:, 0], index // term.shape[1] * hybrids.n_steps + (keys.take(index) >> 32) + 1
