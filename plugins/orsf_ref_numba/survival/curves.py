"""A leaf's curves (clause 3.8), its weight (clause 3.9) and its incidences (clause 3.10)."""

from typing import Annotated, NamedTuple

from orsf_ref.core import TreeArrays
from orsf_ref_numba.batching.scratch import CohortInts
from orsf_ref_numba.simd import i64x8
from orsf_ref_numba.simd.compiler import inline_llvm, specialize
from orsf_ref_numba.simd.f64x8 import WIDTH
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, add_offset, as_floats
from orsf_ref_numba.survival import entries as packing
from orsf_ref_numba.survival import interval_sums
from orsf_ref_numba.survival.inputs import CohortData
from orsf_ref_numba.survival.intervals import IntervalScratch, index_risk_sets


class CurveScratch(NamedTuple):
    """A leaf's steps, from the last to the first."""

    hazard: Annotated[FloatPtr, lambda d: d.n_rows]
    tick: CohortInts


@inline_llvm
def _compute_right_censored_hazards(
    data: CohortData, entries: IntPtr, size: int, scratch: CurveScratch, _: IntervalScratch
) -> int:
    at_risk = events = 0.0
    n_steps = next_entry = 0
    for i in range(size - 1, -1, -1):
        entry = entries[i]
        weight = packing.compute_weight(data, entry)
        tied = packing.are_tied_events(entry, next_entry)
        n_steps -= tied
        at_risk += weight
        events = events * tied + weight
        scratch.hazard[n_steps] = events / at_risk
        scratch.tick[n_steps] = packing.unpack_tick(entry)
        n_steps += entry >> packing.EVENT_SHIFT & 1
        next_entry = entry
    return n_steps


@specialize("entry_tick", default=_compute_right_censored_hazards)
def compute_hazards(
    data: CohortData, entries: IntPtr, size: int, scratch: CurveScratch, intervals: IntervalScratch
) -> int:
    """Write the steps of entries[:size] to `scratch`, and return their number."""
    intervals.may_subtract[0] = not data.weighted  # Sums of in-bag counts are exact.
    for i in range(0, size, WIDTH):
        i64x8.store(intervals.cell, i, i64x8.arange(i))
    sets, table = index_risk_sets(data, entries, size, 0, intervals), as_floats(intervals.table)
    interval_sums.clear_table(intervals, table, 0.0)
    leaf = data, entries
    for i in range(size):
        interval_sums.add_row(intervals, i, _compute_row_weight(leaf, i), table)
    later = interval_sums.sum_later(sets, intervals, _compute_row_weight, leaf, table, 0.0)
    for t in range(sets.n_times):
        events = interval_sums.sum_events(sets, t, _compute_row_weight, leaf)
        step = sets.n_times - 1 - t
        scratch.hazard[step], scratch.tick[step] = events / (events + later[t]), sets.tick[t]
    return sets.n_times


@inline_llvm
def _compute_row_weight(leaf: tuple[CohortData, IntPtr], i: int) -> float:
    data, entries = leaf
    return packing.compute_weight(data, entries[i])


@inline_llvm
def leaf_curves(n_steps: int, scratch: CurveScratch, out: TreeArrays, step: int) -> int:
    """Write the curves of the steps in `scratch` to `out` from `step` on. Return the next index."""
    survival, cumulative = 1.0, 0.0
    for i in range(n_steps - 1, -1, -1):
        survival *= 1.0 - scratch.hazard[i]
        cumulative += scratch.hazard[i]
        out.tick[step] = scratch.tick[i]
        out.survival[step], out.cumulative_hazard[step] = survival, cumulative
        step += 1
    return step


@specialize("cause")
def leaf_incidence(
    data: CohortData, entries: IntPtr, size: int, n_steps: int, hazard: FloatPtr, out: FloatPtr
) -> None:
    """Write the Aalen-Johansen curves of entries[:size] to `out`, as (steps, causes).

    `hazard` has the increments of all causes together, from the last step to the first. Each is
    divided among the causes in proportion to the weights of their events.
    """
    n_causes, step, previous_entry = data.n_causes, -1, 0
    for i in range(n_steps * n_causes):
        out[i] = 0.0
    for i in range(size):
        entry = entries[i]
        if entry >> packing.EVENT_SHIFT & 1:
            step += 1 - packing.are_tied_events(entry, previous_entry)
            cause, previous_entry = data.cause[entry & packing.ROW_MASK], entry
            out[step * n_causes + cause - 1] += packing.compute_weight(data, entry)
    survival = 1.0
    for step in range(n_steps):
        row, total, increment = add_offset(out, step * n_causes), 0.0, hazard[n_steps - 1 - step]
        for c in range(n_causes):
            total += row[c]
        for c in range(n_causes):
            row[c] = survival * increment * (row[c] / total) + (row[c - n_causes] if step else 0.0)
        survival *= 1.0 - increment


@inline_llvm
def compute_leaf_weight(data: CohortData, entries: IntPtr, size: int) -> float:
    """Return the mean case weight of entries[:size], sum(b w) / sum(b)."""
    total_weight, total_count = 0.0, 0
    for i in range(size):
        count = packing.unpack_count(entries[i])
        total_weight += count * data.weight[entries[i] & packing.ROW_MASK]
        total_count += count
    return total_weight / total_count
