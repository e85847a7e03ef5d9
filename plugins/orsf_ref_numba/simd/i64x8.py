"""Vectors of eight 64-bit integers, as a Numba type. See `f64x8`."""

import operator
from typing import Any, Protocol

from llvmlite import ir
from numba.core import cgutils, types

from orsf_ref_numba.simd import masks, vectors
from orsf_ref_numba.simd.compiler import inline_llvm, primitive
from orsf_ref_numba.simd.f64x8 import WIDTH, Float64x8, Mask
from orsf_ref_numba.simd.memory import BytePtr, FloatPtr, IntPtr, Pointer
from orsf_ref_numba.simd.vectors import FLOAT64X8, INT64X8, V8F64, V8I32, V8I64, broadcast


class Int64x8(Protocol):
    """Eight integers. Arithmetic wraps around, `>>` is logical, and comparisons are signed."""

    def __add__(self, other: Operand) -> Int64x8: ...
    def __sub__(self, other: Operand) -> Int64x8: ...
    def __mul__(self, other: Operand) -> Int64x8: ...
    def __and__(self, other: Operand) -> Int64x8: ...
    def __or__(self, other: Operand) -> Int64x8: ...
    def __xor__(self, other: Operand) -> Int64x8: ...
    def __lshift__(self, other: Operand) -> Int64x8: ...
    def __rshift__(self, other: Operand) -> Int64x8: ...
    def __lt__(self, other: Operand) -> Mask: ...
    def __gt__(self, other: Operand) -> Mask: ...
    def __eq__(self, other: Operand) -> Mask: ...  # type: ignore[override]


type Operand = Int64x8 | int


@primitive(INT64X8)
def splat(builder: Any, value: int) -> Int64x8:
    """Broadcast `value` to every lane."""
    return broadcast(builder, value)


@primitive(INT64X8)
def arange(builder: Any, start: int) -> Int64x8:
    """Return start, start + 1, ..., start + 7."""
    return builder.add(broadcast(builder, start), V8I64(list(range(WIDTH))))


@primitive(INT64X8)
def truncate(builder: Any, value: Float64x8) -> Int64x8:
    """Round floats below 2^31 towards zero."""
    return builder.sext(builder.fptosi(value, V8I32), V8I64)


@primitive(INT64X8)
def multiply_low(builder: Any, a: Operand, b: Operand) -> Int64x8:
    """Return a * b for operands in [0, 2^32), which takes one instruction in AVX2."""
    return builder.mul(*(builder.and_(broadcast(builder, v), V8I64(2**32 - 1)) for v in (a, b)))


@primitive(FLOAT64X8)
def to_floats(builder: Any, value: Int64x8) -> Float64x8:
    """Convert integers of magnitude below 2^51 to floats."""
    return vectors.convert_to_floats(builder, value)


@primitive(INT64X8)
def where(builder: Any, mask: Mask, if_true: Operand, if_false: Operand) -> Int64x8:
    """Select by `mask`, lane by lane."""
    return masks.emit_select(builder, mask, *(broadcast(builder, v) for v in (if_true, if_false)))


@primitive(types.int64)
def get_lane(builder: Any, value: Int64x8, index: int) -> int:
    """Return lane `index` of `value`."""
    return builder.extract_element(value, index)


@primitive(types.int64)
def reduce_sum(builder: Any, value: Int64x8) -> int:
    """Return the sum of the lanes."""
    return vectors.call_intrinsic(
        builder, f"llvm.vector.reduce.add.v{WIDTH}i64", vectors.I64, value
    )


@primitive(types.int64)
def reduce_max(builder: Any, value: Int64x8) -> int:
    """Return the largest lane."""
    return vectors.call_intrinsic(
        builder, f"llvm.vector.reduce.smax.v{WIDTH}i64", vectors.I64, value
    )


@primitive(INT64X8)
def load(builder: Any, pointer: IntPtr, index: int) -> Int64x8:
    """Return pointer[index : index + 8]."""
    return builder.load(vectors.get_address(builder, pointer, index, V8I64), align=8)


@primitive(types.none)
def store(builder: Any, pointer: IntPtr, index: int, value: Operand) -> None:
    """Set pointer[index : index + 8]."""
    builder.store(
        broadcast(builder, value), vectors.get_address(builder, pointer, index, V8I64), align=8
    )


@inline_llvm
def compress_store(pointer: IntPtr, index: int, mask: Mask, value: Int64x8) -> int:
    """Store the lanes selected by `mask` from pointer[index] on, and return the index after them.

    Up to eight elements are overwritten, whatever `mask` is.
    """
    return compress_by_bits(pointer, index, pack_mask(mask), value)


@primitive(types.uint8)
def pack_mask(builder: Any, mask: Mask) -> int:
    """Return a byte with a bit for each lane of `mask`."""
    return masks.to_bits(builder, mask)


@primitive(types.uint8)
def pack_flags(builder: Any, flags: BytePtr, index: int) -> int:
    """Return a byte whose bits are the lowest bits of flags[index : index + 8]."""
    word = builder.load(vectors.get_address(builder, flags, index, vectors.I64), align=1)
    word = builder.and_(word, word.type(0x0101010101010101))
    gathered = builder.mul(word, word.type(0x0102040810204080))  # Bit 8 j moves to bit 56 + j.
    return builder.trunc(builder.lshr(gathered, word.type(56)), vectors.I8)


@primitive(types.int64)
def compress_by_bits(builder: Any, pointer: IntPtr, index: int, bits: int, value: Int64x8) -> int:
    """Do what `compress_store` does, for the mask in the lowest byte of `bits`."""
    if vectors.HAS_AVX2 and not vectors.HAS_AVX512:
        return _compress_by_permutation(builder, pointer, index, bits, value)
    mask = builder.bitcast(builder.trunc(bits, vectors.I8), vectors.V8I1)
    name = f"llvm.experimental.vector.compress.v{WIDTH}i64"
    packed = vectors.call_intrinsic(builder, name, V8I64, value, mask, V8I64(None))
    builder.store(packed, vectors.get_address(builder, pointer, index, V8I64), align=8)
    return builder.add(index, vectors.emit_popcount(builder, mask))


@primitive(INT64X8)
def gather(builder: Any, pointer: IntPtr, index: Int64x8) -> Int64x8:
    """Return pointer[index[i]] in lane i."""
    return vectors.gather_indices(builder, pointer, vectors.unpack(builder, index), V8I64)


@primitive(INT64X8)
def gather_indirect(builder: Any, pointer: IntPtr, index: IntPtr) -> Int64x8:
    """Return pointer[index[i]] in lane i. Faster than `gather` if `index` is in memory."""
    return vectors.gather_indices(builder, pointer, vectors.load_scalars(builder, index), V8I64)


@primitive(FLOAT64X8)
def gather_floats(builder: Any, pointer: FloatPtr, index: Int64x8) -> Float64x8:
    """Return pointer[index[i]] in lane i."""
    return vectors.gather_indices(builder, pointer, vectors.unpack(builder, index), V8F64)


@primitive(FLOAT64X8)
def gather_cells(
    builder: Any, matrix: FloatPtr, bases: tuple[int, ...], offsets: IntPtr
) -> Float64x8:
    """Return matrix[bases[i] + offsets[i]] in lane i. The bases come from `load_indices`."""
    indices = zip(
        cgutils.unpack_tuple(builder, bases), vectors.load_scalars(builder, offsets), strict=True
    )
    cells = (builder.gep(builder.gep(matrix, [base]), [offset]) for base, offset in indices)
    return vectors.gather_addresses(builder, cells, V8F64)


@primitive(types.none)
def scatter(builder: Any, pointer: IntPtr, index: Int64x8, value: Int64x8) -> None:
    """Set pointer[index[i]] to lane i."""
    for i, element in zip(
        vectors.unpack(builder, index), vectors.unpack(builder, value), strict=True
    ):
        builder.store(element, builder.gep(pointer, [i]))


@primitive(types.none)
def deinterleave_masks(
    builder: Any, source: Pointer[Mask], target: BytePtr, start: Int64x8
) -> None:
    """Set target[start[j] + i] to lane j of source[i], for i below 8 and ascending j."""
    bits = builder.load(builder.bitcast(source, vectors.I64.as_pointer()), align=1)
    for lane, index in enumerate(vectors.unpack(builder, start)):
        flags = builder.and_(builder.lshr(bits, bits.type(lane)), bits.type(0x0101010101010101))
        builder.store(flags, vectors.get_address(builder, target, index, bits.type), align=1)


@primitive(INT64X8)
def load_bytes(builder: Any, pointer: BytePtr, index: int) -> Int64x8:
    """Return pointer[index : index + 8]."""
    address = vectors.get_address(builder, pointer, index, ir.VectorType(vectors.I8, WIDTH))
    return builder.zext(builder.load(address, align=1), V8I64)


@primitive(types.none)
def transpose(builder: Any, source: Pointer[Float64x8], target: Pointer[Float64x8]) -> None:
    """Set lane j of target[i] to lane i of source[j], for i below 8."""
    rows = [builder.load(builder.gep(source, [vectors.I64(i)])) for i in range(WIDTH)]
    for i, row in enumerate(vectors.transpose(builder, rows)):
        builder.store(row, builder.gep(target, [vectors.I64(i)]))


def _compress_by_permutation(builder: Any, pointer: Any, index: Any, bits: Any, value: Any) -> Any:
    """Emit `compress_by_bits` for AVX2, for which LLVM would store each lane on the stack.

    Each half of `value` is permuted as eight 32-bit words, in an order that its mask looks up.
    """
    orders = [
        V8I32(sorted(range(WIDTH), key=lambda word: not bits >> word // 2 & 1))
        for bits in range(16)
    ]
    for first in 0, 4:
        lanes = vectors.shuffle(builder, value, value, range(first, first + 4))
        half_bits = builder.and_(builder.lshr(bits, bits.type(first)), bits.type(15))
        order = vectors.load_from_table(builder, "compress_orders", orders, half_bits)
        words = builder.bitcast(lanes, V8I32)
        packed = vectors.call_intrinsic(builder, "llvm.x86.avx2.permd", V8I32, words, order)
        builder.store(packed, vectors.get_address(builder, pointer, index, V8I32), align=8)
        index = builder.add(index, builder.ctpop(half_bits))
    return index


_define = vectors.make_operator_definer(INT64X8, types.int64, vectors.MASK, masks.from_booleans)
_define([operator.add, operator.iadd], "add")
_define([operator.sub], "sub")
_define([operator.mul], "mul")
_define([operator.and_], "and_")
_define([operator.or_, operator.ior], "or_")
_define([operator.xor], "xor")
_define([operator.lshift], "shl")
_define([operator.rshift], "lshr")
_define([operator.lt], "icmp_signed", "<")
_define([operator.gt], "icmp_signed", ">")
_define([operator.eq], "icmp_signed", "==")
