"""Vectors of eight floats, as a Numba type.

Most nodes have a dozen rows and a few columns: too few for the compiler to vectorise a loop by
itself. So the kernels use explicit vectors, whose lanes hold eight nodes or eight rows. LLVM maps
a vector to the registers of the processor.
"""

import operator
from typing import Any, Protocol

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from orsf_ref_numba.simd import masks, reductions, vectors
from orsf_ref_numba.simd.compiler import primitive
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, Pointer
from orsf_ref_numba.simd.vectors import (
    FLOAT64X8,
    MASK,
    ROUNDING_OFFSET,
    V8F64,
    V8I64,
    broadcast,
    get_address,
)
from orsf_ref_numba.simd.vectors import WIDTH as WIDTH


class Mask(Protocol):
    """Eight booleans."""

    def __and__(self, other: Mask) -> Mask: ...
    def __or__(self, other: Mask) -> Mask: ...
    def __invert__(self) -> Mask: ...


class Float64x8(Protocol):
    """Eight floats. Operators work lane by lane, and broadcast a scalar operand."""

    def __add__(self, other: Operand) -> Float64x8: ...
    def __sub__(self, other: Operand) -> Float64x8: ...
    def __mul__(self, other: Operand) -> Float64x8: ...
    def __truediv__(self, other: Operand) -> Float64x8: ...
    def __radd__(self, other: float) -> Float64x8: ...
    def __rsub__(self, other: float) -> Float64x8: ...
    def __rmul__(self, other: float) -> Float64x8: ...
    def __rtruediv__(self, other: float) -> Float64x8: ...
    def __lt__(self, other: Operand) -> Mask: ...
    def __le__(self, other: Operand) -> Mask: ...
    def __gt__(self, other: Operand) -> Mask: ...
    def __ge__(self, other: Operand) -> Mask: ...
    def __eq__(self, other: Operand) -> Mask: ...  # type: ignore[override]


type Operand = Float64x8 | float


@primitive(types.CPointer(FLOAT64X8))
def allocate_accumulators(builder: Any) -> Pointer[Float64x8]:
    """Return eight zero vectors, which stay in registers if loops over them have fixed bounds."""
    return vectors.allocate_vectors(builder, V8F64)


@primitive(FLOAT64X8)
def splat(builder: Any, value: float) -> Float64x8:
    """Broadcast `value` to every lane."""
    return _to_vector(builder, value)


@primitive(MASK)
def mask_first(builder: Any, count: int) -> Mask:
    """Return a mask that is true in the first `count` lanes."""
    lanes = V8I64(list(range(WIDTH)))
    return masks.from_booleans(builder, builder.icmp_signed("<", lanes, broadcast(builder, count)))


@primitive(FLOAT64X8)
def load(builder: Any, pointer: FloatPtr, index: int) -> Float64x8:
    """Return pointer[index : index + 8]."""
    return builder.load(get_address(builder, pointer, index, V8F64), align=8)


@primitive(types.none)
def store(builder: Any, pointer: FloatPtr, index: int, value: Operand) -> None:
    """Set pointer[index : index + 8]."""
    builder.store(_to_vector(builder, value), get_address(builder, pointer, index, V8F64), align=8)


@primitive(types.UniTuple(types.int64, WIDTH))
def load_indices(builder: Any, pointer: IntPtr, stride: int) -> tuple[int, ...]:
    """Return pointer[:8] * stride, for `gather`."""
    indices = vectors.load_scalars(builder, pointer)
    return cgutils.pack_array(builder, [builder.mul(index, stride) for index in indices])


@primitive(FLOAT64X8)
def gather(builder: Any, pointer: FloatPtr, indices: tuple[int, ...]) -> Float64x8:
    """Return pointer[indices[i]] in lane i."""
    return vectors.gather_indices(builder, pointer, cgutils.unpack_tuple(builder, indices), V8F64)


@primitive(FLOAT64X8)
def where(builder: Any, mask: Mask, if_true: Operand, if_false: Operand) -> Float64x8:
    """Select by `mask`, lane by lane."""
    return masks.emit_select(
        builder, mask, _to_vector(builder, if_true), _to_vector(builder, if_false)
    )


@primitive(FLOAT64X8)
def minimum(builder: Any, a: Operand, b: Operand) -> Float64x8:
    """Return the smaller, lane by lane."""
    return vectors.select_extreme(builder, "<", _to_vector(builder, a), _to_vector(builder, b))


@primitive(FLOAT64X8)
def maximum(builder: Any, a: Operand, b: Operand) -> Float64x8:
    """Return the larger, lane by lane."""
    return vectors.select_extreme(builder, ">", _to_vector(builder, a), _to_vector(builder, b))


@primitive(FLOAT64X8)
def absolute(builder: Any, value: Float64x8) -> Float64x8:
    """Return the absolute value."""
    return vectors.call_intrinsic(builder, f"llvm.fabs.v{WIDTH}f64", V8F64, value)


@primitive(FLOAT64X8)
def exp2(builder: Any, n: Float64x8) -> Float64x8:
    """Return 2^n, for integer values from -1022 to 1023."""
    biased = builder.bitcast(builder.fadd(n, V8F64(ROUNDING_OFFSET + 1023)), V8I64)
    return builder.bitcast(builder.shl(biased, V8I64(52)), V8F64)


@primitive(FLOAT64X8)
def get_exponent(builder: Any, value: Float64x8) -> Float64x8:
    """Return floor(log2(value)), for positive normal numbers."""
    biased = builder.lshr(builder.bitcast(value, V8I64), V8I64(52))
    return vectors.convert_to_floats(builder, builder.sub(biased, V8I64(1023)))


@primitive(types.int64)
def count_true(builder: Any, mask: Mask) -> int:
    """Count the true lanes of `mask`."""
    return vectors.emit_popcount(builder, masks.to_booleans(builder, mask))


@primitive(types.float64)
def reduce_sum(builder: Any, value: Float64x8) -> float:
    """Return the sum of the lanes."""
    return reductions.emit_sum(builder, value)


@primitive(types.float64)
def reduce_min(builder: Any, value: Float64x8) -> float:
    """Return the smallest lane."""
    return reductions.emit_extreme(builder, "<", value)


@primitive(types.float64)
def reduce_max(builder: Any, value: Float64x8) -> float:
    """Return the largest lane."""
    return reductions.emit_extreme(builder, ">", value)


@primitive(types.float64)
def get_lane(builder: Any, value: Float64x8, index: int) -> float:
    """Return lane `index` of `value`."""
    return builder.extract_element(value, index)


def _to_vector(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.IntType):
        value = builder.sitofp(value, ir.DoubleType())
    return broadcast(builder, value)


_define = vectors.make_operator_definer(FLOAT64X8, types.float64, MASK, masks.from_booleans)
_define([operator.add, operator.iadd], "fadd")
_define([operator.sub, operator.isub], "fsub")
_define([operator.mul, operator.imul], "fmul")
_define([operator.truediv], "fdiv")
_define([operator.lt], "fcmp_ordered", "<")
_define([operator.le], "fcmp_ordered", "<=")
_define([operator.gt], "fcmp_ordered", ">")
_define([operator.ge], "fcmp_ordered", ">=")
_define([operator.eq], "fcmp_ordered", "==")
_define = vectors.make_operator_definer(MASK, types.boolean)
_define([operator.and_, operator.iand], "and_")
_define([operator.or_, operator.ior], "or_")
type_callable(operator.invert)(lambda _: lambda mask: MASK if mask == MASK else None)
lower_builtin(operator.invert, MASK)(lambda _, builder, __, a: builder.not_(a[0]))
