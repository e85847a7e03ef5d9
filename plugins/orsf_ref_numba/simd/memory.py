"""Raw pointers and aligned memory.

Compiled code takes pointers where Python would take arrays: an array costs seven words per
argument and a test for negative indices per access, which is much of the time in a node of ten
rows. Pointers have no bounds checks.
"""

from typing import Any, Protocol

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from orsf_ref_numba.simd.compiler import inline_llvm, primitive
from orsf_ref_numba.simd.vectors import FLOAT64X8, I32, I64, V8F64, call_intrinsic

LINE_BYTES = 64
"""The size of a cache line, and of a vector."""


class Pointer[T](Protocol):
    """An address that is indexed like an array."""

    def __getitem__(self, index: int) -> T: ...
    def __setitem__(self, index: int, value: T) -> None: ...


type FloatPtr = Pointer[float]
type IntPtr = Pointer[int]
type BytePtr = Pointer[int]


@intrinsic  # type: ignore[untyped-decorator]
def to_pointers(_: Any, argument: Any) -> Any:
    """Convert a contiguous array, or each array of a named tuple, to a pointer."""

    def convert_type(source: Any) -> Any:
        if isinstance(source, types.BaseNamedTuple):
            return types.BaseTuple.from_types([*map(convert_type, source)], source.instance_class)
        return types.CPointer(source.dtype) if isinstance(source, types.Array) else source

    def emit(context: Any, builder: Any, source: Any, value: Any) -> Any:
        if isinstance(source, types.BaseNamedTuple):
            fields = [
                emit(context, builder, field, builder.extract_value(value, i))
                for i, field in enumerate(source)
            ]
            return context.make_tuple(builder, convert_type(source), fields)
        if isinstance(source, types.Array):
            return context.make_array(source)(context, builder, value).data
        return value

    signature = convert_type(argument)(argument)
    return signature, lambda context, builder, _, a: emit(context, builder, argument, a[0])


@primitive(lambda pointer, _: pointer)
def add_offset[T](builder: Any, pointer: Pointer[T], offset: int) -> Pointer[T]:
    """Return the address of `pointer[offset]`."""
    return builder.gep(pointer, [offset])


@primitive(types.CPointer(FLOAT64X8))
def as_vectors(builder: Any, pointer: FloatPtr) -> Pointer[Any]:
    """Cast an aligned pointer to floats to a pointer to vectors."""
    return builder.bitcast(pointer, V8F64.as_pointer())


@primitive(types.CPointer(types.float64))
def as_floats(builder: Any, pointer: Pointer[Any]) -> FloatPtr:
    """Cast a pointer to float vectors to a pointer to their elements."""
    return builder.bitcast(pointer, V8F64.element.as_pointer())


@primitive(types.CPointer(types.int64))
def as_integers(builder: Any, pointer: Pointer[Any]) -> IntPtr:
    """Cast a pointer to integer vectors to a pointer to their elements."""
    return builder.bitcast(pointer, I64.as_pointer())


@primitive(types.CPointer(types.int32))
def as_narrow_integers(builder: Any, pointer: Pointer[Any]) -> IntPtr:
    """Cast a pointer to `Int32x8` to a pointer to their elements."""
    return builder.bitcast(pointer, I32.as_pointer())


@inline_llvm
def locate_lanes(vectors: Pointer[Any], index: int) -> IntPtr:
    """Return a pointer to the elements of the `Int32x8` at vectors[index]."""
    return as_narrow_integers(add_offset(vectors, index))


@primitive(types.CPointer(types.uint8))
def as_bytes(builder: Any, pointer: Pointer[Any]) -> BytePtr:
    """Cast a pointer to masks to a pointer to the bytes that store them."""
    return pointer


@inline_llvm
def is_any_set(masks: Pointer[Any], index: int) -> bool:
    """Return whether any lane of masks[index] is true."""
    return as_bytes(masks)[index] != 0


@primitive(types.none)
def prefetch(builder: Any, pointer: Pointer[Any], index: int) -> None:
    """Start to load pointer[index] into the cache."""
    address = builder.bitcast(builder.gep(pointer, [index]), I64.as_pointer())
    is_write, locality, is_data = I32(0), I32(2), I32(1)
    call_intrinsic(builder, "llvm.prefetch.p0", ir.VoidType(), address, is_write, locality, is_data)


def allocate_aligned(size: int, dtype: type = np.float64) -> NDArray[Any]:
    """Return `size` uninitialised elements of a 64-bit `dtype` that start on a cache line."""
    memory: NDArray[Any] = np.empty(size + LINE_BYTES // 8, dtype)
    return memory[-memory.__array_interface__["data"][0] % LINE_BYTES // 8 :][:size]
