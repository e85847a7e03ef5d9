"""Sum the values of the leaves that rows reach. Lanes hold output columns, such as times.

A leaf's values are its curve at the requested ticks, or its row of the caller's table. The values
of a few trees are copied to an aligned table, and each row then sums its entries in registers.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from orsf_ref.core import TreeArrays
from orsf_ref.core.arrays import Bools, Floats, Ints, make_read_only
from orsf_ref.core.trees import CURVE_START, Curve, MaskedTrees
from orsf_ref_numba.prediction.descend import allocate_descent, descend
from orsf_ref_numba.simd.compiler import entry_point, inline_llvm
from orsf_ref_numba.simd.f64x8 import WIDTH, Float64x8, load, splat, store, where
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, add_offset, allocate_aligned, to_pointers

SPAN = 4 * WIDTH
"""The number of output columns per pass, unless one vector holds them all."""

TABLE_CELLS = 2**15
"""The size of the table, unless one tree needs more."""

MAX_TABLE_TREES = 16
"""The maximum number of trees in the table. A row's leaf in each is in another cache line."""

SKIP_STEPS = 16
"""The stride of the search for the step at a span's first tick."""

type Span = tuple[Float64x8, Float64x8, Float64x8, Float64x8]


class LeafValues(NamedTuple):
    """The values of the leaves of some trees, and the leaves that the rows reach."""

    first_leaf: IntPtr
    first_step: IntPtr
    tick: IntPtr
    values: FloatPtr
    """One value per step of the curves, or `n_columns` values per leaf if that is not 0."""
    n_columns: int
    start: float
    """A curve's value before its first step."""
    leaves: IntPtr
    """(trees, rows); -1 where the tree is not used."""
    n_trees: int
    n_rows: int


class Sums(NamedTuple):
    """The output, and the scratch."""

    ticks: FloatPtr
    """Ascending, and padded to `width` with the last tick."""
    width: int
    """One vector, or whole spans."""
    total: FloatPtr
    """(rows, width)"""
    table: FloatPtr
    """A span of zeros, then one span per leaf."""


def find_leaves(trees: TreeArrays, x: Floats, use: Bools | None) -> Ints:
    """Return the leaf of each row in each tree, as (trees, rows); -1 where not in `use`."""
    return descend(trees, x, use, allocate_descent(*x.shape))


def sum_curve_sets(
    parts: Iterable[Sequence[MaskedTrees]], n_sets: int, curve: Curve, x: Floats, ticks: Ints
) -> list[Floats]:
    """Sum each row's curves at the ascending `ticks`, tree after tree, as (rows, ticks) per set."""
    sources = ([(part, getattr(part.trees, curve)) for part in each] for each in parts)
    return _sum_parts(sources, n_sets, x, ticks, n_columns=0, start=CURVE_START[curve])


def sum_leaf_values(parts: Iterable[MaskedTrees], tables: Sequence[Floats], x: Floats) -> Floats:
    """Sum tables[part][leaf] over each row's leaves, tree after tree, as (rows, width)."""
    n_columns, padding = tables[0].shape[1], np.zeros(SPAN)  # A span overruns the last leaf's row.
    values = (make_read_only(np.append(table, padding)) for table in tables)
    sources = ([pair] for pair in zip(parts, values, strict=True))
    return _sum_parts(sources, 1, x, np.arange(n_columns), n_columns, start=0.0)[0]


def _sum_parts(
    sources: Iterable[Sequence[tuple[MaskedTrees, Any]]],
    n_sets: int,
    x: Floats,
    ticks: Ints,
    n_columns: int,
    start: float,
) -> list[Floats]:
    """Sum over `sources`, which have the trees and their `LeafValues.values` for each set."""
    span = WIDTH if len(ticks) <= WIDTH else SPAN
    width = -(-len(ticks) // span) * span
    padded, n_cells = np.full(width + SPAN, float(ticks[-1])), n_sets * len(x) * width
    padded[: len(ticks)] = ticks
    floats: Any = allocate_aligned(n_cells + span + max(TABLE_CELLS, len(x) * span))
    floats[: n_cells + span] = 0.0
    totals, table = floats[:n_cells].reshape(n_sets, len(x), width), floats[n_cells:]
    scratch = allocate_descent(*x.shape)
    set_sums = [Sums._make((padded, width, total, table)) for total in totals]
    for sets in sources:
        (trees, use), _ = sets[0]
        leaves = descend(trees, x, use, scratch)
        for ((trees, _), values), sums in zip(sets, set_sums, strict=True):
            steps = trees.first_leaf, trees.first_step, trees.tick
            source = LeafValues._make((*steps, values, n_columns, start, leaves, *leaves.shape))
            _sum_curves(source, sums)
    return list(totals[:, :, : len(ticks)])


@entry_point
def _sum_curves(source_arrays: LeafValues, sum_arrays: Sums) -> None:
    source, sums = to_pointers(source_arrays), to_pointers(sum_arrays)
    if sums.width == WIDTH:  # A constant span lets the compiler drop the unused vectors.
        _sum_trees(source, sums, 0, WIDTH)
    else:
        for column in range(0, sums.width, SPAN):
            _sum_trees(source, sums, column, SPAN)


@inline_llvm
def _sum_trees(source: LeafValues, sums: Sums, column: int, span: int) -> None:
    """Add the leaf values of all trees to `span` columns of `sums.total`, from `column` on."""
    total, tree = add_offset(sums.total, column), 0
    while tree < source.n_trees:
        first, end = source.first_leaf[tree], tree + 1
        leaves = add_offset(source.leaves, tree * source.n_rows)
        if source.first_leaf[end] - first > source.n_rows:  # Most leaves have no row.
            for row in range(source.n_rows):
                if leaves[row] >= 0:
                    row_total = add_offset(total, row * sums.width)
                    values = _read_leaf(source, leaves[row], sums.ticks, column, span)
                    _store_span(row_total, _add_span(values, row_total, span), span)
        else:
            max_end = min(source.n_trees, tree + MAX_TABLE_TREES)
            while end < max_end and (source.first_leaf[end + 1] - first) * span <= TABLE_CELLS:
                end += 1
            for leaf in range(first, source.first_leaf[end]):
                entry = add_offset(sums.table, (leaf - first + 1) * span)
                _store_span(entry, _read_leaf(source, leaf, sums.ticks, column, span), span)
            for row in range(source.n_rows):
                row_total, k = add_offset(total, row * sums.width), 0
                running = _load_span(row_total, span)
                while k < end - tree:
                    index = max(leaves[k * source.n_rows + row] - first + 1, 0)
                    running = _add_span(running, add_offset(sums.table, index * span), span)
                    k += 1
                _store_span(row_total, running, span)
        tree = end


@inline_llvm
def _read_leaf(source: LeafValues, leaf: int, ticks: FloatPtr, column: int, span: int) -> Span:
    """Return the values of `leaf` in `span` output columns, from `column` on."""
    if source.n_columns:
        return _load_span(add_offset(source.values, leaf * source.n_columns + column), span)
    ticks = add_offset(ticks, column)
    step, end = int(source.first_step[leaf]), source.first_step[leaf + 1]
    while step + SKIP_STEPS < end and source.tick[step + SKIP_STEPS] <= ticks[0]:
        step += SKIP_STEPS
    a = b = c = d = splat(source.start)
    while step < end and source.tick[step] <= ticks[span - 1]:
        for _ in range(4):  # Repeating the last step changes nothing, and avoids a branch.
            last = min(step, end - 1)
            tick, value = float(source.tick[last]), source.values[last]
            a = where(load(ticks, 0) >= tick, value, a)
            b = where(load(ticks, WIDTH) >= tick, value, b)
            c = where(load(ticks, 2 * WIDTH) >= tick, value, c)
            d = where(load(ticks, 3 * WIDTH) >= tick, value, d)
            step += 1
    return a, b, c, d


@inline_llvm
def _load_span(source: FloatPtr, span: int) -> Span:
    a = load(source, 0)
    if span == WIDTH:
        return a, a, a, a
    return a, load(source, WIDTH), load(source, 2 * WIDTH), load(source, 3 * WIDTH)


@inline_llvm
def _add_span(values: Span, source: FloatPtr, span: int) -> Span:
    a, b, c, d = _load_span(source, span)
    return values[0] + a, values[1] + b, values[2] + c, values[3] + d


@inline_llvm
def _store_span(target: FloatPtr, values: Span, span: int) -> None:
    store(target, 0, values[0])
    if span > WIDTH:
        store(target, WIDTH, values[1])
        store(target, 2 * WIDTH, values[2])
        store(target, 3 * WIDTH, values[3])
