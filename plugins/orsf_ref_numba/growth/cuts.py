"""Quantize the projections, and find the admissible and the best cuts (clauses 5.4 to 5.7)."""

import math
from typing import Annotated, NamedTuple

from orsf_ref.core.tolerances import QUANTIZATION_STEPS, STATISTIC
from orsf_ref_numba.batching.lanes import max_by_node, min_by_node, sum_by_node
from orsf_ref_numba.batching.scratch import (
    Dimensions,
    NarrowVectorPtr,
    RowIntegers,
    RowVectors,
    VectorPtr,
)
from orsf_ref_numba.growth.distinct_cuts import NO_CUT
from orsf_ref_numba.simd import f64x8, i32x8
from orsf_ref_numba.simd.compiler import inline_llvm, specialize
from orsf_ref_numba.simd.f64x8 import Float64x8, Mask
from orsf_ref_numba.simd.i32x8 import Int32x8, count_true, maximum, minimum, splat, where
from orsf_ref_numba.simd.memory import IntPtr
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.inputs import KernelSettings
from orsf_ref_numba.survival.subjects import find_subject_ranges, get_subjects, has_subjects

LINEAR_PROBES = 6
"""How many consecutive values `_find_lower_bound` tests first, unless `min_rows` is larger."""

RESCALE_FACTOR = 2.0**500
"""Projections whose range is below its inverse are multiplied by it, so that no scale overflows."""

type Range = tuple[Int32x8, Int32x8]


def _count_cuts(dimensions: Dimensions) -> int:
    return dimensions.max_candidates * dimensions.n_cuts + f64x8.WIDTH


class CutScratch(NamedTuple):
    """The scratch arrays for drawing and scoring cuts."""

    projection: RowVectors
    quantized: RowIntegers
    cut: Annotated[NarrowVectorPtr, _count_cuts]
    score: Annotated[VectorPtr, _count_cuts]
    first_cut: Annotated[IntPtr, lambda d: d.max_candidates + 1]
    """The index at which each candidate's cuts start."""


@inline_llvm
def quantize_projections(
    batch: Batch, low: Float64x8, high: Float64x8, scratch: CutScratch
) -> Range:
    """Fill in `quantized`, given each lane's range of `projection`. Return the events' range."""
    low, high = min_by_node(batch.shared, low), max_by_node(batch.shared, high)
    factor = f64x8.where(high - low < 1 / RESCALE_FACTOR, RESCALE_FACTOR, 1.0)
    low, high = low * factor, high * factor
    scale = f64x8.where(low < high, QUANTIZATION_STEPS / (high - low), 0.0)
    min_event, max_event = splat(QUANTIZATION_STEPS), splat(0)
    for i in range(batch.length):
        distance = scratch.projection[i] * factor - low
        y = i32x8.truncate(f64x8.minimum(distance * scale + 0.5, QUANTIZATION_STEPS))
        scratch.quantized[i], is_event = y, batch.rows.event_count[i] > 0
        min_event = minimum(min_event, where(is_event, y, QUANTIZATION_STEPS))
        max_event = maximum(max_event, where(is_event, y, 0))
    return min_by_node(batch.shared, min_event), max_by_node(batch.shared, max_event)


@inline_llvm
def find_admissible_cuts(
    batch: Batch,
    y: NarrowVectorPtr,
    min_event: Int32x8,
    max_event: Int32x8,
    settings: KernelSettings,
) -> Range:
    """Return the interval [low, high) of the quantized projections `y` that are admissible."""
    min_rows = settings.min_samples_leaf
    min_events = where(min_event < max_event, settings.min_events_leaf, 0)
    low = where(min_events > 0, min_event, 0)
    high = where(min_events > 0, max_event, QUANTIZATION_STEPS)
    if has_subjects(batch) and settings.min_events_leaf <= 1:
        return low, high  # `restrict_to_subjects` implies the limit on rows.
    low = _find_lower_bound(batch, y, 1, low, min_rows, min_events)
    return low, _find_lower_bound(batch, y, -1, high * -1, min_rows, min_events) * -1


@inline_llvm
def _keep_range(
    batch: Batch, y: NarrowVectorPtr, low: Int32x8, high: Int32x8, min_size: int
) -> Range:
    return low, high


@specialize("intervals", default=_keep_range)
def restrict_to_subjects(
    batch: Batch, y: NarrowVectorPtr, low: Int32x8, high: Int32x8, min_size: int
) -> Range:
    """Return the part of [low, high) in which a cut has `min_size` subjects on each side."""
    if not has_subjects(batch):
        return low, high
    find_subject_ranges(batch, y)
    subjects, scratch, zero = get_subjects(batch), batch.intervals.subjects, splat(0)
    low = _find_lower_bound(subjects, scratch.minimum, 1, low, min_size, zero)
    return low, _find_lower_bound(subjects, scratch.maximum, -1, high * -1, min_size, zero) * -1


@inline_llvm
def _find_lower_bound(
    batch: Batch, y: NarrowVectorPtr, sign: int, low: Int32x8, min_rows: int, min_events: Int32x8
) -> Int32x8:
    """Return the smallest t >= `low` for which sign * y <= t has `min_rows` and `min_events`."""
    high, n_probes = splat(QUANTIZATION_STEPS if sign > 0 else 0), 0
    n_linear = LINEAR_PROBES if min_rows <= LINEAR_PROBES else 1
    while count_true(low < high):
        is_bisecting = n_probes >= n_linear
        probe = low + (maximum(high - low, 0) >> 1) if is_bisecting else low
        rows, events, below, above = splat(0), splat(0), low, high
        for i in range(batch.length):
            value = y[i] * sign
            rows += where(value <= probe, batch.rows.in_bag_count[i], 0)
            above = minimum(above, where(value <= probe, high, value))
            if is_bisecting:  # Moving the probe to a row's value ends the bisection sooner.
                below = maximum(below, where(value <= probe, value, low))
        probe = max_by_node(batch.shared, below) if is_bisecting else probe
        for i in range(batch.length if count_true(min_events > 1) else 0):
            events += where(y[i] * sign <= probe, batch.rows.event_count[i], 0)
        rows, above = sum_by_node(batch.shared, rows), min_by_node(batch.shared, above)
        has_events = (min_events <= 1) | (sum_by_node(batch.shared, events) >= min_events)
        is_valid = has_events & (rows >= min_rows)
        high = where(is_valid, probe, where(has_events & (rows == min_rows - 1), above, high))
        low, n_probes = where(is_valid, low, above), n_probes + 1
    return high


@inline_llvm
def select_best_cut(
    n_candidates: int, min_score: float, scratch: CutScratch
) -> tuple[Int32x8, Int32x8]:
    """Return each node's first best cut, or `NO_CUT` if its score is below `min_score`.

    The second result is the index of that cut's candidate.
    """
    best, cut, best_index = f64x8.splat(-1.0), splat(NO_CUT), splat(0)
    for i in range(scratch.first_cut[n_candidates]):
        is_drawn = i32x8.widen_mask(scratch.cut[i] >= 0)
        best = f64x8.maximum(f64x8.where(is_drawn, scratch.score[i], -1.0), best)
    for candidate in range(n_candidates - 1, -1, -1):
        for i in range(scratch.first_cut[candidate + 1] - 1, scratch.first_cut[candidate] - 1, -1):
            is_best = i32x8.narrow_mask(is_at_least_with_tolerance(scratch.score[i], best))
            is_best &= scratch.cut[i] >= 0
            cut = where(is_best, scratch.cut[i], cut)
            best_index = where(is_best, candidate, best_index)
    is_valid = (best < math.inf) & is_at_least_with_tolerance(best, f64x8.splat(min_score))
    return where(i32x8.narrow_mask(is_valid), cut, NO_CUT), best_index


@inline_llvm
def is_at_least_with_tolerance(score: Float64x8, target: Float64x8) -> Mask:
    """Return whether `score` >= `target`, up to rounding error."""
    return score >= target - STATISTIC * f64x8.maximum(target, 1.0)
