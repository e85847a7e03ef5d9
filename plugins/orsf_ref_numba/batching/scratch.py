"""Declare scratch arrays, and lay them out in one allocation, the arena.

A workspace is a named tuple of scratch arrays and of other such tuples. An array is declared as
`Annotated[pointer type, function from Dimensions to its length]`. Python computes the offsets once
per block of trees, and compiled code only adds them to the arena's address.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Any, NamedTuple, get_args

import numpy as np
from numba.core import cgutils, datamodel, types
from numpy.typing import NDArray

from orsf_ref_numba.simd.compiler import primitive
from orsf_ref_numba.simd.f64x8 import Float64x8, Mask
from orsf_ref_numba.simd.i32x8 import Int32x8
from orsf_ref_numba.simd.i64x8 import Int64x8
from orsf_ref_numba.simd.masks import MASK_POINTER
from orsf_ref_numba.simd.memory import LINE_BYTES, BytePtr, FloatPtr, IntPtr, Pointer
from orsf_ref_numba.simd.vectors import FLOAT64X8, I64, INT32X8, INT64X8, get_address

type VectorPtr = Pointer[Float64x8]
type IntVectorPtr = Pointer[Int64x8]
type NarrowVectorPtr = Pointer[Int32x8]
type MaskPtr = Pointer[Mask]
type Int32Ptr = Pointer[int]

type RowVectors = Annotated[VectorPtr, lambda d: d.length]
type RowIntegers = Annotated[NarrowVectorPtr, lambda d: d.length]
type RowMasks = Annotated[MaskPtr, lambda d: d.length]
type ColumnVectors = Annotated[VectorPtr, lambda d: d.max_features]
type CohortInts = Annotated[IntPtr, lambda d: d.n_rows]

_POINTERS = {
    FloatPtr: (types.CPointer(types.float64), 8),
    IntPtr: (types.CPointer(types.int64), 8),
    Int32Ptr: (types.CPointer(types.int32), 4),
    BytePtr: (types.CPointer(types.uint8), 1),
    VectorPtr: (types.CPointer(FLOAT64X8), LINE_BYTES),
    IntVectorPtr: (types.CPointer(INT64X8), LINE_BYTES),
    NarrowVectorPtr: (types.CPointer(INT32X8), LINE_BYTES // 2),
    MaskPtr: (MASK_POINTER, 1),
}
"""Each pointer's Numba type, and the size in bytes of its elements."""


class Dimensions(NamedTuple):
    """The upper bounds that determine the lengths of a block's scratch arrays."""

    n_rows: int
    n_columns: int
    max_features: int
    matrix_order: int
    """The order of the solver's symmetric matrix, or 0 if it has none."""
    max_candidates: int
    n_cuts: int
    length: int
    """The number of rows in one lane, with padding."""
    batch_rows: int
    n_entries: int
    """The number of in-bag rows, summed over the trees."""
    n_leaves: int
    n_causes: int
    """The number of causes, or 0 if attempts do not draw one."""
    has_entry: bool


class Layout:
    """The positions of a workspace's arrays in an arena.

    Each item of `shared_buffers` lists arrays that occupy the same memory. It maps an array's
    dotted path in `workspace` to its lifetime: the first and the last step in which it is live.
    Overlapping lifetimes raise `ValueError`. Any other array has its own memory.

    In compiled code, `bind(arena, offsets)` returns the workspace, as pointers into `arena`.
    """

    def __init__(
        self, workspace: type, shared_buffers: Sequence[Mapping[str, tuple[int, int]]]
    ) -> None:
        self._arrays: dict[str, tuple[Callable[[Dimensions], int], int]] = {}
        self._type = self._declare(workspace, "")
        self.bind = primitive(self._type)(self._emit_pointers)
        unassigned = {path: index for index, path in enumerate(self._arrays)}
        self._buffers = []
        for lifetimes in shared_buffers:
            for a, b in pairwise(sorted(lifetimes, key=lifetimes.__getitem__)):
                if (step := lifetimes[b][0]) <= lifetimes[a][1]:
                    raise ValueError(f"{a} and {b} share a buffer, but both are live in {step!r}.")
            if invalid := sorted(lifetimes.keys() - unassigned):
                raise ValueError(f"{invalid} must be scratch arrays that are in no other buffer.")
            self._buffers.append([unassigned.pop(path) for path in lifetimes])
        self._buffers += [[index] for index in unassigned.values()]
        self.compute_offsets = lru_cache(maxsize=16)(self._compute_offsets)

    def _compute_offsets(self, dimensions: Dimensions) -> tuple[NDArray[np.int64], int]:
        """Return each array's offset and the arena's size, in 64-bit words.

        A buffer has room for a vector to overrun it. Its number of cache lines is odd, so that
        buffers of equal size map to different cache sets.
        """
        sizes = [get_length(dimensions) * size for get_length, size in self._arrays.values()]
        offsets, end = [0] * len(sizes), 0
        for buffer in self._buffers:
            start = end
            for index in buffer:
                n_lines = (-(-sizes[index] // LINE_BYTES) + 1) | 1
                offsets[index], end = start, max(end, start + n_lines * LINE_BYTES // 8)
        return np.array(offsets, np.int64), end

    def _declare(self, annotation: Any, path: str) -> Any:
        """Record the arrays under `annotation`, depth first, and return its Numba type."""
        if isinstance(annotation, type):
            fields = annotation.__annotations__.items()
            members = [self._declare(hint, f"{path}.{name}".lstrip(".")) for name, hint in fields]
            return types.BaseTuple.from_types(members, annotation)
        pointer, get_length = get_args(getattr(annotation, "__value__", annotation))
        numba_type, element_size = _POINTERS[pointer]
        self._arrays[path] = get_length, element_size
        return numba_type

    def _emit_pointers(self, builder: Any, arena: IntPtr, offsets: IntPtr) -> Any:
        indices = iter(range(len(self._arrays)))

        def emit(numba_type: Any) -> Any:
            if isinstance(numba_type, types.CPointer):
                offset = builder.load(builder.gep(offsets, [I64(next(indices))]))
                element = datamodel.default_manager[numba_type].get_data_type().pointee
                return get_address(builder, arena, offset, element)
            is_array = isinstance(numba_type, types.NamedUniTuple)
            pack = cgutils.pack_array if is_array else cgutils.pack_struct
            return pack(builder, [emit(member) for member in numba_type])

        return emit(self._type)
