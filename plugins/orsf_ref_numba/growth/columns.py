"""Draw an attempt's columns (clauses 5.2 and 5.3), and gather their values."""

from typing import Annotated, NamedTuple

from orsf_ref_numba.batching.design import Design
from orsf_ref_numba.batching.lanes import any_by_node
from orsf_ref_numba.batching.scratch import CohortInts, ColumnVectors, IntVectorPtr, VectorPtr
from orsf_ref_numba.simd import f64x8, i32x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.draws import sample_integer
from orsf_ref_numba.simd.f64x8 import WIDTH, Mask, count_true, mask_first
from orsf_ref_numba.simd.i64x8 import Int64x8, gather_floats, splat, where
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, add_offset, as_integers, locate_lanes
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.inputs import CohortData

BITMASK_COLUMNS = 62
"""Only columns below this index can have a bit in `row_bitmask`."""

GATHER_ROWS = 16
"""The number of rows that are gathered column by column, and stay in cache meanwhile."""


class ColumnScratch(NamedTuple):
    """The scratch arrays for drawing and gathering columns."""

    row_bitmask: CohortInts
    """For each binary column, whether the row's value differs from that of row 0."""
    differences: Annotated[IntVectorPtr, lambda d: d.length]
    """The bits in which the `row_bitmask` of a batch's row differs from that of `origin_row`."""
    second_value: Annotated[FloatPtr, lambda _: BITMASK_COLUMNS]
    population: Annotated[IntPtr, lambda d: d.n_columns * WIDTH]
    """Each lane's permutation of the columns, interleaved. It is the identity between attempts."""
    swaps: Annotated[IntVectorPtr, lambda d: d.n_columns]
    candidate: Annotated[IntPtr, lambda _: WIDTH]
    row_offsets: Annotated[IntVectorPtr, lambda _: GATHER_ROWS]
    drawn: Annotated[IntPtr, lambda d: (d.max_features + 1) * WIDTH]
    """Lane l's column j is drawn[8 j + l]."""
    x: Annotated[VectorPtr, lambda d: (d.length + 1) * d.max_features]
    origin: ColumnVectors
    """The drawn columns' values in the node's `origin_row`."""


@inline_llvm
def prepare_columns(data: CohortData, scratch: ColumnScratch) -> int:
    """Initialise `population` and `row_bitmask`. Return the bitmask of the binary columns.

    Showing that a column is constant in a node takes a pass over its rows, and binary columns are
    often constant. One pass over `row_bitmask` tests all of them.
    """
    n, p, x = data.n_rows, data.n_columns, data.x
    for column in range(p):
        i64x8.store(scratch.population, column * WIDTH, column)
    for column in range(min(p, BITMASK_COLUMNS)):
        row = 0
        while row < n - 1 and x[row * p + column] == x[column]:
            row += 1
        scratch.second_value[column] = x[row * p + column]
    binary_columns, row = (1 << min(p, BITMASK_COLUMNS)) - 1, 0
    while binary_columns and row < n:
        rows, bitmask = where(mask_first(n - row), i64x8.arange(row) * p, 0), splat(0)
        for column in range(min(p, BITMASK_COLUMNS)):
            if binary_columns >> column & 1:
                values = gather_floats(add_offset(x, column), rows)
                is_first, is_second = values == x[column], values == scratch.second_value[column]
                bitmask |= where(is_first, 0, 1 << column)
                binary_columns ^= (count_true(is_first | is_second) < WIDTH) << column
        i64x8.store(scratch.row_bitmask, row, bitmask)
        row += WIDTH
    return binary_columns


@inline_llvm
def draw_columns(
    data: CohortData,
    batch: Batch,
    max_columns: Int64x8,
    key: Int64x8,
    binary_columns: int,
    scratch: ColumnScratch,
) -> Int64x8:
    """Sample columns without replacement until `max_columns` vary. Return how many vary."""
    varying_bits, population = splat(0), scratch.population
    if binary_columns:
        origin = i64x8.gather(scratch.row_bitmask, batch.origin_row)
        for i in range(batch.length):
            rows = locate_lanes(batch.rows.row, i)
            difference = i64x8.gather_indirect(scratch.row_bitmask, rows) ^ origin
            scratch.differences[i] = difference
            varying_bits |= where(batch.rows.at_risk[i], difference, 0)
    for j in range(i64x8.reduce_max(max_columns)):
        i64x8.store(scratch.drawn, j * WIDTH, 0)
    lane, n_drawn, step = i64x8.arange(0), splat(0), 0
    while step < data.n_columns and count_true(n_drawn < max_columns):
        swap = sample_integer(splat(data.n_columns - step), key, splat(step)) + step
        index = scratch.swaps[step] = swap * WIDTH + lane
        column = i64x8.gather(population, index)
        i64x8.scatter(population, index, i64x8.load(population, step * WIDTH))
        bit = where(column < BITMASK_COLUMNS, splat(1) << (column & 63) & binary_columns, 0)
        varies = any_by_node(batch.shared, varying_bits & bit > 0)
        untested = (n_drawn < max_columns) & (bit == 0)
        if count_true(untested):
            i64x8.store(scratch.candidate, 0, column)
            varies |= _is_varying(data, batch, scratch.candidate, untested)
        i64x8.scatter(scratch.drawn, n_drawn * WIDTH + lane, column)
        n_drawn += where(varies & (n_drawn < max_columns), 1, 0)
        step += 1
    for i in range(step):  # Restore the identity permutation.
        i64x8.scatter(population, scratch.swaps[i], scratch.swaps[i] >> 3)
    return n_drawn


@inline_llvm
def _is_varying(data: CohortData, batch: Batch, column: IntPtr, untested: Mask) -> Mask:
    """Compare the rows at risk with `origin_row`, until `column` varies in all `untested` lanes."""
    origin = gather_floats(data.x, batch.origin_row * data.n_columns + i64x8.load(column, 0))
    varies, i = mask_first(0), batch.length >> 1
    for _ in range(batch.length):
        starts = f64x8.load_indices(locate_lanes(batch.rows.row, i), data.n_columns)
        values = i64x8.gather_cells(data.x, starts, column)
        varies |= any_by_node(batch.shared, ~(values == origin) & batch.rows.at_risk[i])
        if not count_true(untested & ~varies):
            break
        i = i - 1 if i else batch.length - 1
    return varies


@inline_llvm
def gather_design(
    data: CohortData, batch: Batch, k: Int64x8, binary_columns: int, scratch: ColumnScratch
) -> Design:
    """Copy the values of each node's `k` drawn columns."""
    p, max_k, stride = data.n_columns, i64x8.reduce_max(k), batch.length + 1
    for j in range(max_k):
        index = batch.origin_row * p + i64x8.load(scratch.drawn, j * WIDTH)
        scratch.origin[j] = f64x8.where(k > j, gather_floats(data.x, index), 0.0)
    x, offsets = scratch.x, scratch.row_offsets
    for start in range(0, batch.length, GATHER_ROWS):
        size = min(GATHER_ROWS, batch.length - start)
        for i in range(size):
            offsets[i] = i64x8.multiply_low(i32x8.widen(batch.rows.row[start + i]), p)
        for j in range(max_k):
            column, origin = scratch.drawn[j * WIDTH], scratch.origin[j]
            out = add_offset(x, j * stride + start)
            if batch.shared and binary_columns >> min(column, BITMASK_COLUMNS) & 1:
                other = f64x8.where(
                    origin == data.x[column], scratch.second_value[column], data.x[column]
                )
                for i in range(size):  # The bitmasks are in cache, and `data.x` may not be.
                    is_other = scratch.differences[start + i] & 1 << column > 0
                    out[i] = f64x8.where(is_other, other - origin, 0.0)
                continue
            columns = f64x8.load_indices(add_offset(scratch.drawn, j * WIDTH), 1)
            for i in range(size):
                values = i64x8.gather_cells(data.x, columns, as_integers(add_offset(offsets, i)))
                out[i] = f64x8.where(k > j, values - origin, 0.0)
    return Design(x, stride, max_k)
