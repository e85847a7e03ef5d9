"""Vectors of eight 32-bit integers, as a Numba type. See `f64x8`.

On AVX2 such a vector is one register, where eight floats are two. So counts and quantized
projections take half of the instructions.
"""

import operator
from typing import Any, Protocol

from numba.core import types

from orsf_ref_numba.simd import masks, vectors
from orsf_ref_numba.simd.compiler import primitive
from orsf_ref_numba.simd.f64x8 import Float64x8, Mask
from orsf_ref_numba.simd.i64x8 import Int64x8
from orsf_ref_numba.simd.memory import IntPtr, Pointer
from orsf_ref_numba.simd.vectors import FLOAT64X8, INT32X8, MASK, NARROW_MASK, V8F64, V8I32


class NarrowMask(Protocol):
    """The eight booleans that result from comparing two `Int32x8`."""

    def __and__(self, other: NarrowMask) -> NarrowMask: ...
    def __or__(self, other: NarrowMask) -> NarrowMask: ...


class Int32x8(Protocol):
    """Eight signed integers. `>>` is logical."""

    def __add__(self, other: Operand) -> Int32x8: ...
    def __sub__(self, other: Operand) -> Int32x8: ...
    def __mul__(self, other: Operand) -> Int32x8: ...
    def __and__(self, other: Operand) -> Int32x8: ...
    def __or__(self, other: Operand) -> Int32x8: ...
    def __lshift__(self, other: Operand) -> Int32x8: ...
    def __rshift__(self, other: Operand) -> Int32x8: ...
    def __lt__(self, other: Operand) -> NarrowMask: ...
    def __le__(self, other: Operand) -> NarrowMask: ...
    def __gt__(self, other: Operand) -> NarrowMask: ...
    def __ge__(self, other: Operand) -> NarrowMask: ...
    def __eq__(self, other: Operand) -> NarrowMask: ...  # type: ignore[override]


type Operand = Int32x8 | int


@primitive(types.CPointer(INT32X8))
def allocate_accumulators(builder: Any) -> Pointer[Int32x8]:
    """Return eight zero vectors, as `f64x8.allocate_accumulators` does."""
    return vectors.allocate_vectors(builder, V8I32)


@primitive(INT32X8)
def splat(builder: Any, value: int) -> Int32x8:
    """Broadcast `value` to every lane."""
    return _to_vector(builder, value)


@primitive(INT32X8)
def truncate(builder: Any, value: Float64x8) -> Int32x8:
    """Round floats below 2^31 towards zero."""
    return builder.fptosi(value, V8I32)


@primitive(INT32X8)
def narrow(builder: Any, value: Int64x8) -> Int32x8:
    """Return the lower 32 bits of each lane."""
    return builder.trunc(value, V8I32)


@primitive(vectors.INT64X8)
def widen(builder: Any, value: Int32x8) -> Int64x8:
    """Convert integers that are not negative."""
    return builder.zext(value, vectors.V8I64)


@primitive(types.none)
def interleave(builder: Any, source: IntPtr, start: Int64x8, target: Pointer[Int32x8]) -> None:
    """Set lane j of target[:8] to the 32-bit halves of source[start[j] : start[j] + 4]."""
    addresses = (
        vectors.get_address(builder, source, i, V8I32) for i in vectors.unpack(builder, start)
    )
    slices = [builder.load(address, align=8) for address in addresses]
    for i, row in enumerate(vectors.transpose(builder, slices)):
        builder.store(row, builder.gep(target, [vectors.I64(i)]))


@primitive(FLOAT64X8)
def to_floats(builder: Any, value: Int32x8) -> Float64x8:
    """Convert to floats, which is exact."""
    return builder.sitofp(value, V8F64)


@primitive(INT32X8)
def where(builder: Any, mask: NarrowMask, if_true: Operand, if_false: Operand) -> Int32x8:
    """Select by `mask`, lane by lane."""
    return builder.select(mask, _to_vector(builder, if_true), _to_vector(builder, if_false))


@primitive(INT32X8)
def minimum(builder: Any, a: Operand, b: Operand) -> Int32x8:
    """Return the smaller, lane by lane."""
    return vectors.select_extreme(builder, "<", _to_vector(builder, a), _to_vector(builder, b))


@primitive(INT32X8)
def maximum(builder: Any, a: Operand, b: Operand) -> Int32x8:
    """Return the larger, lane by lane."""
    return vectors.select_extreme(builder, ">", _to_vector(builder, a), _to_vector(builder, b))


@primitive(types.int64)
def get_lane(builder: Any, value: Int32x8, index: int) -> int:
    """Return lane `index` of `value`."""
    return builder.sext(builder.extract_element(value, index), vectors.I64)


@primitive(types.int64)
def count_true(builder: Any, mask: NarrowMask) -> int:
    """Count the true lanes of `mask`."""
    return vectors.emit_popcount(builder, mask)


@primitive(MASK)
def widen_mask(builder: Any, mask: NarrowMask) -> Mask:
    """Convert `mask` to the type that selects floats."""
    return masks.from_booleans(builder, mask)


@primitive(NARROW_MASK)
def narrow_mask(builder: Any, mask: Mask) -> NarrowMask:
    """Convert `mask` to the type that selects an `Int32x8`."""
    return masks.to_booleans(builder, mask)


@primitive(types.uint8)
def pack_mask(builder: Any, mask: NarrowMask) -> int:
    """Convert `mask` to the byte that stores a `Mask`."""
    return builder.bitcast(mask, vectors.I8)


def _to_vector(builder: Any, value: Any) -> Any:
    is_scalar = value.type == vectors.I64
    return vectors.broadcast(builder, builder.trunc(value, vectors.I32) if is_scalar else value)


_define = vectors.make_operator_definer(INT32X8, types.int32)
_define([operator.add, operator.iadd], "add")
_define([operator.sub], "sub")
_define([operator.mul], "mul")
_define([operator.and_], "and_")
_define([operator.or_], "or_")
_define([operator.lshift], "shl")
_define([operator.rshift], "lshr")
_define([operator.lt], "icmp_signed", "<")
_define([operator.le], "icmp_signed", "<=")
_define([operator.gt], "icmp_signed", ">")
_define([operator.ge], "icmp_signed", ">=")
_define([operator.eq], "icmp_signed", "==")
_define = vectors.make_operator_definer(NARROW_MASK, types.boolean)
_define([operator.and_, operator.iand], "and_")
_define([operator.or_], "or_")
