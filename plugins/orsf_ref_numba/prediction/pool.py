"""Curves from the pooled rows of the leaves (clause 7.7). Lanes hold eight predicted rows.

Every operation is in the order of `orsf_ref.core.pooling`, so both give the same bits. Each hazard
is integrated as soon as it is computed, so the memory is that of eight rows' cells.
"""

from typing import Any, NamedTuple

import numpy as np

from orsf_ref.core.arrays import Floats, make_read_only
from orsf_ref.core.pooling import Integrals, PooledRows, PoolingTable
from orsf_ref_numba.simd.compiler import entry_point, inline_llvm, primitive
from orsf_ref_numba.simd.f64x8 import (
    WIDTH,
    Float64x8,
    count_true,
    get_lane,
    load,
    maximum,
    splat,
    where,
)
from orsf_ref_numba.simd.masks import make_opaque
from orsf_ref_numba.simd.memory import (
    FloatPtr,
    IntPtr,
    Pointer,
    add_offset,
    allocate_aligned,
    as_vectors,
    prefetch,
    to_pointers,
)
from orsf_ref_numba.simd.vectors import FLOAT64X8


class Job(NamedTuple):
    """The fields of a `PoolingTable`, `PooledRows` and `Integrals`, and their sizes."""

    first_term: IntPtr
    cell: IntPtr
    value: FloatPtr
    event_times: FloatPtr
    cohort_at_risk: FloatPtr
    cohort_events: FloatPtr
    leaves: IntPtr
    start: FloatPtr
    """Followed by a vector of padding, as are `stop` and `factor`."""
    stop: FloatPtr
    factor: FloatPtr
    n_included: IntPtr
    n_trees: int
    n_rows: int
    n_causes: int
    n_times: int
    n_results: int
    n_limbs: int
    n_moments: int
    is_cumulative_hazard: bool


def integrate_pooled_hazards(table: PoolingTable, rows: PooledRows, integrals: Integrals) -> Floats:
    """Compute what `orsf_ref.core.pooling.integrate_pooled_hazards` does."""
    cells, (n_causes, n_times), index = table.cells, table.cohort_events.shape, integrals.n_included
    padded = (np.append(array, np.zeros(WIDTH)) for array in (rows.start, rows.stop, rows.factor))
    arrays = cells.indptr, cells.indices, cells.data, *table[2:], rows.leaves, *padded, index
    fields: Any = (
        *(make_read_only(np.ascontiguousarray(array)) for array in arrays),
        *rows.leaves.shape,
        n_causes,
        n_times,
        len(index),
        table.n_limbs,
        integrals.n_moments,
        integrals.is_cumulative_hazard,
    )
    n_cells = (table.n_limbs + n_causes) * int(index[-1])
    scratch = allocate_aligned((table.n_limbs + 2 * n_causes + n_cells) * WIDTH)
    scratch[:] = 0.0
    result = np.empty((len(rows.start), 1 + integrals.n_moments * n_causes, len(index)))
    _integrate_rows(Job(*fields), scratch, result)
    return result


@entry_point
def _integrate_rows(arrays: Job, scratch: Any, result: Any) -> None:
    job, sums = to_pointers(arrays), as_vectors(to_pointers(scratch))
    n_sums = job.n_limbs + 2 * job.n_causes
    for first in range(0, job.n_rows, WIDTH):
        _add_leaves(job, first, add_offset(to_pointers(scratch), n_sums * WIDTH))
        for i in range(n_sums):
            sums[i] = splat(0.0)
        cells, out = add_offset(sums, n_sums), to_pointers(result)
        if job.n_limbs == 1 and job.n_causes == 1 and job.n_moments == 0:
            _integrate_cells(job, first, cells, sums, out, 1, 1, 0)  # Constants remove the loops.
        elif job.n_limbs == 1 and job.n_causes == 2 and job.n_moments == 1:
            _integrate_cells(job, first, cells, sums, out, 1, 2, 1)
        else:
            _integrate_cells(job, first, cells, sums, out, job.n_limbs, job.n_causes, job.n_moments)


@inline_llvm
def _add_leaves(job: Job, first: int, cells: FloatPtr) -> None:
    """Add the leaves of eight rows, from `first` on, to `cells`, up to the last requested time."""
    n_cells = job.n_included[job.n_results - 1] * (job.n_limbs + job.n_causes)
    for tree in range(job.n_trees):
        leaves = add_offset(job.leaves, tree * job.n_rows + first)
        next_leaves = add_offset(leaves, job.n_rows * (tree + 1 < job.n_trees))
        for lane in range(min(WIDTH, job.n_rows - first)):
            upcoming = job.first_term[max(next_leaves[lane], 0)]
            prefetch(job.cell, upcoming)
            prefetch(job.value, upcoming)
            if leaves[lane] >= 0:
                _add_leaf(job, leaves[lane], n_cells, add_offset(cells, lane))


@inline_llvm
def _add_leaf(job: Job, leaf: int, n_cells: int, lane: FloatPtr) -> None:
    """Add the terms of `leaf` in the first `n_cells` cells to one `lane` of the cells."""
    cell, value = job.cell, job.value
    term, end = int(job.first_term[leaf]), int(job.first_term[leaf + 1])
    while term + 4 <= end and cell[term + 3] < n_cells:  # Four loads precede their stores.
        a, b = cell[term] * WIDTH, cell[term + 1] * WIDTH
        c, d = cell[term + 2] * WIDTH, cell[term + 3] * WIDTH
        first_sums = lane[a] + value[term], lane[b] + value[term + 1]
        last_sums = lane[c] + value[term + 2], lane[d] + value[term + 3]
        (lane[a], lane[b]), (lane[c], lane[d]) = first_sums, last_sums
        term += 4
    while term < end and cell[term] < n_cells:
        lane[cell[term] * WIDTH] += value[term]
        term += 1


@inline_llvm
def _integrate_cells(
    job: Job,
    first: int,
    cells: Pointer[Float64x8],
    sums: Pointer[Float64x8],
    out: FloatPtr,
    n_limbs: int,
    n_causes: int,
    n_moments: int,
) -> None:
    """Write the results of eight rows, from `first` on, to `out`, and reset `cells` to zero.

    `sums` holds the running sums of the limbs but the first, and then the moments.
    """
    start, stop, moments = load(job.start, first), load(job.stop, first), add_offset(sums, n_limbs)
    t, first_limb, curve = 0, splat(0.0), splat(0.0 if job.is_cumulative_hazard else 1.0)
    for result in range(job.n_results):
        end = job.n_included[result]
        while t < end:
            hazard, time = add_offset(cells, n_limbs), job.event_times[t]
            at_risk = first_limb = first_limb + cells[0]
            for limb in range(1, n_limbs):
                sums[limb] += cells[limb]
                at_risk += sums[limb]
            total = _compute_hazards(job, first, t, at_risk, hazard, n_causes)
            is_included = (start < time) & (stop >= time)
            for cause in range(n_causes if n_moments else 0):
                increment = _multiply(where(is_included, hazard[cause], 0.0), curve)
                moments[cause] += increment
                if n_moments == 2:
                    moments[n_causes + cause] += _multiply(increment, splat(time))
            total = where(is_included, total, 0.0)
            curve = curve + total if job.is_cumulative_hazard else curve * maximum(1.0 - total, 0.0)
            for i in range(n_limbs + n_causes):
                cells[i] = splat(0.0)
            cells, t = add_offset(cells, n_limbs + n_causes), t + 1
        n_integrals = 1 + n_moments * n_causes
        for i in range(n_integrals):
            values = moments[i - 1] if i else curve
            for lane in range(min(WIDTH, job.n_rows - first)):
                index = ((first + lane) * n_integrals + i) * job.n_results + result
                out[index] = get_lane(values, lane)


@inline_llvm
def _compute_hazards(
    job: Job, first: int, t: int, at_risk: Float64x8, events: Pointer[Float64x8], n_causes: int
) -> Float64x8:
    """Replace each cause's `events` at event time `t` with its hazard, and return their sum."""
    divisor = maximum(at_risk, _sum_vectors(events, n_causes)) + job.cohort_at_risk[t]
    for cause in range(n_causes):
        weight = events[cause] + job.cohort_events[cause * job.n_times + t]
        events[cause] = weight * load(job.factor, cause * job.n_rows + first) / divisor
    total = _sum_vectors(events, n_causes)
    if count_true(total > 1.0):
        for cause in range(n_causes):
            events[cause] = events[cause] / maximum(total, 1.0)
        total = _sum_vectors(events, n_causes)
    return total


@inline_llvm
def _sum_vectors(values: Pointer[Float64x8], count: int) -> Float64x8:
    total = values[0]
    for i in range(1, count):
        total += values[i]
    return total


@primitive(FLOAT64X8)
def _multiply(builder: Any, a: Float64x8, b: Float64x8) -> Float64x8:
    """Return `a` * `b`, rounded as in NumPy: it is never fused with an addition."""
    product: Float64x8 = make_opaque(builder, builder.fmul(a, b))
    return product
