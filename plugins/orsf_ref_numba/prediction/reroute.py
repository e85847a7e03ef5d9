"""The core's `reroute`, row by row: find where each perturbed path diverges, then follow it."""

from typing import Any, NamedTuple

import numpy as np

from orsf_ref.core import TreeArrays
from orsf_ref.core.arrays import Floats, make_read_only
from orsf_ref.core.reroute import Perturbation
from orsf_ref_numba.simd.compiler import entry_point, inline_llvm
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, add_offset, to_pointers


class Row(NamedTuple):
    """A row in one tree."""

    values: FloatPtr
    source_row: FloatPtr
    sign: float
    slot: IntPtr
    """For each column, its variable's index in the scratch and in the totals."""


class Scratch(NamedTuple):
    """One entry per variable, and a last for the columns that belong to none."""

    shift: FloatPtr
    diverged: IntPtr
    variable: IntPtr
    """The variables whose perturbed path has diverged, in order."""
    child: IntPtr
    """The first node of each of those paths after it diverges."""


def reroute(
    trees: TreeArrays, values: Floats, x: Floats, perturbation: Perturbation, total: Floats
) -> None:
    """Add to `total` each row's leaf values, and their change when each variable is perturbed."""
    n_slots = total.shape[1]
    perturbation = Perturbation(
        np.where(perturbation.variable < 0, n_slots - 1, perturbation.variable).astype(np.int64),
        float(perturbation.sign),
        make_read_only(np.ascontiguousarray(perturbation.source_values)),
        np.array(perturbation.source_row, np.int64, order="C"),
    )
    arrays: Any = np.zeros(n_slots), *np.zeros((3, n_slots), np.int64)
    scratch = Scratch(*arrays)
    scratch.diverged[n_slots - 1] = 1  # Columns of no variable have no perturbed path.
    x = make_read_only(np.ascontiguousarray(x))
    _reroute(trees, make_read_only(values), x, perturbation, scratch, total)


@entry_point
def _reroute(
    arrays: TreeArrays, table: Any, x: Any, perturbation: Perturbation, buffers: Scratch, total: Any
) -> None:
    trees, values, scratch = to_pointers(arrays), to_pointers(table), to_pointers(buffers)
    (n_rows, n_slots, width), sources = total.shape, to_pointers(perturbation.source_values)
    for tree in range(len(arrays.root)):
        for i in range(n_rows):
            if perturbation.source_row[tree, i] < 0:
                continue
            original = add_offset(to_pointers(x), i * x.shape[1])
            source_row = add_offset(sources, perturbation.source_row[tree, i] * x.shape[1])
            row = Row(original, source_row, perturbation.sign, to_pointers(perturbation.variable))
            leaf, n_diverged = _find_divergences(trees, int(trees.root[tree]), row, scratch)
            sums = add_offset(to_pointers(total), i * n_slots * width)
            for j in range(width):
                sums[(n_slots - 1) * width + j] += values[leaf * width + j]
            for k in range(n_diverged):
                variable = scratch.variable[k]
                scratch.diverged[variable] = 0
                new = _follow_perturbed_path(trees, scratch.child[k], row, variable)
                for j in range(width):
                    sums[variable * width + j] += values[new * width + j] - values[leaf * width + j]


@inline_llvm
def _find_divergences(trees: TreeArrays, node: int, row: Row, scratch: Scratch) -> tuple[int, int]:
    """Return the row's leaf, and the number of variables whose perturbed path diverges."""
    n_diverged = 0
    while node >= 0:
        first, end, z = int(trees.first_term[node]), int(trees.first_term[node + 1]), 0.0
        for term in range(first, end):
            column, coefficient = trees.column[term], trees.coefficient[term]
            value, perturbed = row.values[column], row.sign * row.source_row[column]
            z += coefficient * value
            scratch.shift[row.slot[column]] += coefficient * (perturbed - value)
        threshold = trees.threshold[node]
        right = z > threshold
        for term in range(first, end):
            variable = row.slot[trees.column[term]]
            crosses = (z + scratch.shift[variable] > threshold) != right
            diverges = crosses & (scratch.diverged[variable] == 0)
            scratch.shift[variable] = 0.0
            scratch.diverged[variable] |= diverges
            scratch.variable[n_diverged] = variable
            scratch.child[n_diverged] = trees.children[2 * node + 1 - right]
            n_diverged += diverges
        node = int(trees.children[2 * node + right])
    return ~node, n_diverged


@inline_llvm
def _follow_perturbed_path(trees: TreeArrays, node: int, row: Row, variable: int) -> int:
    """Return the leaf that the row reaches from `node`, with `variable` perturbed."""
    while node >= 0:
        z = 0.0
        for term in range(trees.first_term[node], trees.first_term[node + 1]):
            column = trees.column[term]
            value, perturbed = row.values[column], row.sign * row.source_row[column]
            z += trees.coefficient[term] * (perturbed if row.slot[column] == variable else value)
        node = int(trees.children[2 * node + (z > trees.threshold[node])])
    return ~node
