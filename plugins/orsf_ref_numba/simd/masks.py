"""How eight booleans are represented in registers and in memory.

AVX-512 has registers for masks. Elsewhere a mask is a vector whose lanes have all bits set or none,
and LLVM must not know that: it would pack the lanes between operations, and unpack them again. In
memory a mask is one byte, with a bit for each lane.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import lower_builtin, models, register_model

from orsf_ref_numba.simd.vectors import (
    HAS_AVX512,
    I8,
    I64,
    MASK,
    V8F64,
    V8I1,
    V8I64,
    WIDTH,
    call_intrinsic,
    concatenate,
    load_from_table,
)

_HALF_MASKS = [
    ir.VectorType(I64, 4)([-(bits >> lane & 1) for lane in range(4)]) for bits in range(16)
]


def from_booleans(builder: Any, booleans: Any) -> Any:
    """Convert the result of one of LLVM's comparisons to a mask."""
    return booleans if HAS_AVX512 else make_opaque(builder, builder.sext(booleans, V8I64))


def to_booleans(builder: Any, mask: Any) -> Any:
    """Convert a mask to the type of LLVM's comparisons."""
    return mask if HAS_AVX512 else builder.icmp_signed("<", mask, V8I64(None))


def to_bits(builder: Any, mask: Any) -> Any:
    """Convert a mask to a byte."""
    return builder.bitcast(to_booleans(builder, mask), I8)


def from_bits(builder: Any, bits: Any) -> Any:
    """Convert a byte to a mask."""
    if HAS_AVX512:
        return builder.bitcast(bits, V8I1)
    halves = builder.and_(bits, I8(15)), builder.lshr(bits, I8(4))
    return concatenate(
        builder, [load_from_table(builder, "half_masks", _HALF_MASKS, half) for half in halves]
    )


def emit_select(builder: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Select by `mask`.

    Without AVX-512, an operand that is the constant 0 needs only a bitwise operation. Any other
    result is opaque, because LLVM could turn it into a masked store, which AMD runs slowly.
    """
    blended = builder.select(to_booleans(builder, mask), if_true, if_false)
    if HAS_AVX512:
        return blended
    a, b = (builder.bitcast(value, V8I64) for value in (if_true, if_false))
    combined = builder.or_(builder.and_(a, mask), builder.and_(b, builder.not_(mask)))
    has_zero = builder.or_(_is_constant_zero(builder, a), _is_constant_zero(builder, b))
    return builder.select(
        has_zero, builder.bitcast(combined, blended.type), make_opaque(builder, blended)
    )


def make_opaque(builder: Any, value: Any) -> Any:
    """Return `value`, without telling LLVM how it was computed. This emits no instruction."""
    name, floats = f"llvm.arithmetic.fence.v{WIDTH}f64", builder.bitcast(value, V8F64)
    return builder.bitcast(call_intrinsic(builder, name, V8F64, floats), value.type)


def _is_constant_zero(builder: Any, value: Any) -> Any:
    bits = call_intrinsic(builder, f"llvm.vector.reduce.or.v{WIDTH}i64", I64, value)
    is_constant = call_intrinsic(builder, "llvm.is.constant.i64", V8I1.element, bits)
    return builder.and_(is_constant, builder.icmp_signed("==", bits, I64(0)))


class _MaskPointer(types.CPointer):  # type: ignore[misc]
    pass


MASK_POINTER = _MaskPointer(MASK)
"""The Numba type of a pointer to masks."""

register_model(_MaskPointer)(
    lambda manager, pointer: models.PrimitiveModel(manager, pointer, I8.as_pointer())
)


@lower_builtin(operator.getitem, _MaskPointer, types.Integer)  # type: ignore[untyped-decorator]
def _load_mask(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
    pointer, index = arguments
    return from_bits(builder, builder.load(builder.gep(pointer, [index])))


@lower_builtin(operator.setitem, _MaskPointer, types.Integer, types.Any)  # type: ignore[untyped-decorator]
def _store_mask(_: Any, builder: Any, __: Any, arguments: Any) -> None:
    pointer, index, mask = arguments
    builder.store(to_bits(builder, mask), builder.gep(pointer, [index]))
