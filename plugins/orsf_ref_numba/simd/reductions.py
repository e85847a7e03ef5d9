"""Combine the lanes of a `Float64x8` or of an `Int32x8`, in a fixed order."""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir

from orsf_ref_numba.simd.compiler import primitive
from orsf_ref_numba.simd.vectors import I32, WIDTH, broadcast, select_extreme, shuffle


@primitive(lambda vector: vector)
def broadcast_sum[V](builder: Any, value: V) -> V:
    """Return the sum of the lanes in each lane."""
    return broadcast(builder, emit_sum(builder, value))


@primitive(lambda vector: vector)
def broadcast_min[V](builder: Any, value: V) -> V:
    """Return the smallest lane in each lane."""
    return broadcast(builder, emit_extreme(builder, "<", value))


@primitive(lambda vector: vector)
def broadcast_max[V](builder: Any, value: V) -> V:
    """Return the largest lane in each lane."""
    return broadcast(builder, emit_extreme(builder, ">", value))


@primitive(lambda vector: vector)
def compute_prefix_sums[V](builder: Any, value: V) -> V:
    """Return in each lane the sum of the preceding lanes."""
    return _scan(builder, value, -1)


@primitive(lambda vector: vector)
def compute_suffix_sums[V](builder: Any, value: V) -> V:
    """Return in each lane the sum of the following lanes."""
    return _scan(builder, value, 1)


@primitive(lambda vector: vector)
def create_zeros[V](builder: Any, value: V) -> V:
    """Return zeros of the type of `value`."""
    return value.type(None)  # type: ignore[attr-defined]


def emit_sum(builder: Any, value: Any) -> Any:
    """Return the sum of the lanes."""
    return _reduce(builder, value, partial(_add, builder))


def emit_extreme(builder: Any, comparison: str, value: Any) -> Any:
    """Return the smallest lane if `comparison` is "<", or the largest if it is ">"."""
    return _reduce(builder, value, partial(select_extreme, builder, comparison))


def _add(builder: Any, a: Any, b: Any) -> Any:
    return (builder.add if isinstance(a.type.element, ir.IntType) else builder.fadd)(a, b)


def _reduce(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for width in 4, 2, 1:
        value = combine(*(shuffle(builder, value, value, range(s, s + width)) for s in (0, width)))
    return builder.extract_element(value, I32(0))


def _scan(builder: Any, value: Any, direction: int) -> Any:
    def shift_lanes(value: Any, step: int) -> Any:
        sources = (i + direction * step for i in range(WIDTH))
        order = [i if 0 <= i < WIDTH else WIDTH for i in sources]
        return shuffle(builder, value, value.type(None), order)

    value = shift_lanes(value, 1)
    for step in 1, 2, 4:
        value = _add(builder, value, shift_lanes(value, step))
    return value
