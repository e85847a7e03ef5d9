"""With entry times, pool the rows of a predicted row's leaves, and estimate curves (clause 7.7).

Each leaf's rows are summed once into cells. An event time has a cell for the change of the weight
at risk, and one for the weight of each cause's events. A predicted row adds its leaves' cells.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy

from orsf_ref.core import argument_checks as checks
from orsf_ref.core.arrays import Floats, Ints, compute_offsets, make_read_only
from orsf_ref.core.follow_up import FollowUp
from orsf_ref.core.options import require_integer

MAX_LIMB_RATIO = 2**8
"""Case weights that differ by more than this factor are split into limbs."""

BATCH_CELLS = 2**18
"""About how many cells NumPy processes at once: few enough to stay in the cache."""


class PoolingTable(NamedTuple):
    """What the leaves of a forest, and its whole cohort, contribute at each event time."""

    cells: Any
    """A sparse matrix of (leaves, event times x (limbs + causes)), with sorted indices."""
    n_limbs: int
    """The number of terms into which each change of the weight at risk is split."""
    event_times: Floats
    cohort_at_risk: Floats
    """(event times,): the cohort's weight at risk, divided by its number of subjects."""
    cohort_events: Floats
    """(causes, event times): the same for the weight of the events."""


class Integrals(NamedTuple):
    """Which running sums and products of hazard increments to return, and at which times.

    The first is the cumulative hazard or else the survival. Then follow, for each cause, the
    incidence F(t) if `n_moments` >= 1, and the sum of s dF(s) over s <= t if `n_moments` is 2.
    """

    is_cumulative_hazard: bool
    n_moments: int
    n_included: Ints
    """For each result, the number of event times that it includes."""


class PooledRows(NamedTuple):
    """The rows to predict. A row's hazard is 0 at a time t unless start < t <= stop."""

    leaves: Ints
    """(trees, rows): rows of `PoolingTable.cells`, or -1 for a tree that is not used."""
    start: Floats
    stop: Floats
    factor: Floats
    """(causes, rows): multiplies the hazards, whose sum is then limited to 1."""


def tabulate_leaves(
    follow_up: FollowUp, member_weights: Sequence[Any], event_times: Floats, n_trees: int
) -> PoolingTable:
    """Return the table of a forest, given `FollowUp.weight_members` for each of its blocks."""
    outcome, units = follow_up.outcome, _compute_limb_units(follow_up.weight, n_trees)
    n_limbs, n_causes, n_times = len(units) + 1, max(len(outcome.causes), 1), len(event_times)
    stride = n_limbs + n_causes

    def mark_cells(is_marked: Any, tick: Ints, offset: Ints | int) -> Any:
        rows = np.flatnonzero(is_marked & (tick < n_times)).astype(np.int32)
        entries = np.ones(len(rows)), (rows, (tick * stride + offset)[rows].astype(np.int32))
        return scipy.sparse.csc_array(entries, (len(outcome), n_times * stride))

    first = event_times.searchsorted(np.asarray(outcome.entry), "right")
    stop = event_times.searchsorted(outcome.time, "right")
    changes = [mark_cells(True, first, k) - mark_cells(True, stop, k) for k in range(n_limbs)]
    cause = 1 if outcome.cause is None else outcome.cause
    events = mark_cells(outcome.event, stop - 1, n_limbs + cause - 1)

    # A bytearray grows in place, where concatenating the blocks would double the peak memory.
    values, columns, sizes = bytearray(), bytearray(), []
    for weights in (matrix.tocsc() for matrix in member_weights):
        cells = (weights @ events).tocsr()  # The conversion sorts the indices.
        for limb, change in zip(_split_limbs(weights, units), changes, strict=True):
            cells += (limb @ change).tocsr()
        values += cells.data.data
        columns += cells.indices.astype(np.int32, copy=False).data
        sizes.append(np.diff(cells.indptr))
    offsets = compute_offsets(np.concatenate(sizes))
    offsets = offsets.astype(scipy.sparse.get_index_dtype(maxval=offsets[-1]))
    arrays = np.frombuffer(values), np.frombuffer(columns, np.int32), offsets
    cohort_events = (follow_up.weight @ events).reshape(n_times, stride).T[n_limbs:]
    return PoolingTable(
        scipy.sparse.csr_array(arrays, (len(offsets) - 1, n_times * stride)),
        n_limbs,
        np.asarray(event_times, np.float64),
        make_read_only(follow_up.weight_at_risk / outcome.n_subjects),
        make_read_only(np.ascontiguousarray(cohort_events) / outcome.n_subjects),
    )


def _compute_limb_units(weight: Floats, n_trees: int) -> list[float]:
    """Return descending powers of two, at which to split the weights of the leaves' rows.

    A running sum of changes subtracts, so a heavy row that leaves the risk set would leave a
    rounding error that exceeds a light row's weight. Each limb but the last is a multiple of its
    unit, and small enough that its sums are exact.
    """
    limits, min_weight = [float(weight.max())], max(weight.min(), np.finfo(np.float64).tiny)
    while limits[-1] > MAX_LIMB_RATIO * min_weight:
        limits.append(math.ldexp(1.0, math.frexp(limits[-1] * len(weight) * n_trees)[1] - 52))
    return limits[1:]


def _split_limbs(weights: Any, units: Sequence[float]) -> Iterator[Any]:
    """Yield len(`units`) + 1 nonnegative sparse matrices whose sum is exactly `weights`."""
    for unit in units:
        remainder = weights.copy()
        remainder.data %= unit
        yield weights - remainder
        weights = remainder
    yield weights


def validate_pooling(table: PoolingTable, rows: PooledRows, integrals: Integrals) -> None:
    """Validate the arguments of `integrate_pooled_hazards`, except the contents of `table`."""
    checks.require_array("table.cohort_events", table.cohort_events, np.float64, ("causes", "t"))
    checks.require_array("rows.leaves", rows.leaves, np.int32, ("trees", "rows"))
    (n_causes, n_times), n_rows = table.cohort_events.shape, rows.leaves.shape[1]
    for name, array, shape in [
        ("table.event_times", table.event_times, (n_times,)),
        ("table.cohort_at_risk", table.cohort_at_risk, (n_times,)),
        ("rows.start", rows.start, (n_rows,)),
        ("rows.stop", rows.stop, (n_rows,)),
        ("rows.factor", rows.factor, (require_integer("causes", n_causes, 1), n_rows)),
    ]:
        checks.require_array(name, array, np.float64, shape, any_order=True)
    n_cells = n_times * (require_integer("table.n_limbs", table.n_limbs, 1) + n_causes)
    require_integer("the number of columns of table.cells", table.cells.shape[1], n_cells, n_cells)
    checks.require_within("rows.leaves", rows.leaves, -1, table.cells.shape[0] - 1)
    checks.require_ascending("integrals.n_included", integrals.n_included, np.int32)
    checks.require_within("integrals.n_included", integrals.n_included, 0, n_times)
    require_integer("integrals.n_moments", integrals.n_moments, 0, 2)


def integrate_pooled_hazards(table: PoolingTable, rows: PooledRows, integrals: Integrals) -> Floats:
    """Return `accumulate_hazards` of the pooled hazards, for ascending `n_included`."""
    n_times, offsets = int(integrals.n_included[-1]), table.cells.indptr
    n_terms = (offsets[rows.leaves + 1] - offsets[rows.leaves]).sum(axis=0, where=rows.leaves >= 0)
    batch_size = BATCH_CELLS // (int(n_terms.max()) + table.cells.shape[1] + 1) + 1
    results = []
    for first in range(0, len(rows.start), batch_size):
        batch = PooledRows._make(array[..., first : first + batch_size] for array in rows)
        hazard = _compute_hazards(table, batch, n_times)
        results.append(accumulate_hazards(hazard, table.event_times[:n_times], integrals))
    return np.concatenate(results)


def sum_leaf_rows(matrix: Any, leaves: Ints) -> Floats:
    """Sum the rows of a sparse `matrix` over the (trees, rows) `leaves` that are not -1."""
    is_used = leaves.T >= 0
    terms = matrix[leaves.T[is_used]]
    arrays = terms.data, terms.indices, terms.indptr[compute_offsets(is_used.sum(axis=1))]
    # `toarray` adds the terms of an element in the order of the trees.
    return np.asarray(scipy.sparse.csr_array(arrays, (len(is_used), terms.shape[1])).toarray())


def _compute_hazards(table: PoolingTable, rows: PooledRows, n_times: int) -> Floats:
    """Return the hazard increments at the first `n_times` event times, as (rows, causes, times)."""
    cells = sum_leaf_rows(table.cells, rows.leaves)
    stride = table.n_limbs + len(table.cohort_events)
    cells = cells.reshape(len(cells), -1, stride)[:, :n_times].swapaxes(1, 2)
    changes, events = cells[:, : table.n_limbs], cells[:, table.n_limbs :]
    at_risk = _sum_in_order(changes.cumsum(axis=2))
    np.maximum(at_risk, _sum_in_order(events), out=at_risk)  # Rounding error can put it below.
    at_risk += table.cohort_at_risk[:n_times]
    hazard: Floats = np.add(events, table.cohort_events[:, :n_times], order="C")
    hazard *= rows.factor.T[:, :, None]
    hazard /= at_risk
    if (total := _sum_in_order(hazard)).max(initial=0.0) > 1:
        hazard /= np.maximum(total, 1.0)
    first, stop = table.event_times.searchsorted([rows.start, rows.stop], "right")
    for row in np.flatnonzero((first > 0) | (stop < n_times)):
        hazard[row, :, : first[row]] = hazard[row, :, stop[row] :] = 0.0
    return hazard


def accumulate_hazards(hazard: Floats, event_times: Floats, integrals: Integrals) -> Floats:
    """Return `integrals` of (rows, causes, event times) `hazard`, as (rows, integrals, results).

    >>> hazard, integrals = np.array([[[0.5, 0.25]]]), Integrals(False, 2, np.array([0, 1, 2]))
    >>> accumulate_hazards(hazard, np.array([1.0, 2.0]), integrals).tolist()
    [[[1.0, 0.5, 0.375], [0.0, 0.5, 0.625], [0.0, 0.5, 0.75]]]
    """

    def sum_up_to_index(values: Floats) -> Floats:
        return np.cumulative_sum(values, axis=2, include_initial=True)[:, :, integrals.n_included]

    total = _sum_in_order(hazard)
    if integrals.is_cumulative_hazard:
        return sum_up_to_index(total)
    survival = np.cumulative_prod(np.maximum(1 - total, 0.0), axis=2, include_initial=True)
    results, increment = [survival[:, :, integrals.n_included]], hazard
    for factor in (survival[:, :, :-1], event_times)[: integrals.n_moments]:
        increment = increment * factor
        results.append(sum_up_to_index(increment))
    return np.concatenate(results, axis=1)


def _sum_in_order(values: Floats) -> Floats:
    """Sum (rows, terms, times) `values` term by term, as (rows, 1, times). One term is a view."""
    return reduce(np.add, (values[:, k : k + 1] for k in range(values.shape[1])))
