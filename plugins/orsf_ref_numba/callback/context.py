"""The memory through which the grower, the batch loop and a solver's wrapper communicate."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import datamodel, types

from orsf_ref.core.arrays import Ints
from orsf_ref_numba.simd.compiler import primitive
from orsf_ref_numba.simd.memory import BytePtr, FloatPtr, IntPtr
from orsf_ref_numba.simd.vectors import I64


class Context(NamedTuple):
    """Python holds arrays in the pointer fields, and passes the address of `pack_context`."""

    solve_batch: int
    call_function: int
    next_uint64: int
    next_uint32: int
    next_double: int
    """This and the fields above are the addresses of compiled functions."""

    cohort_x: FloatPtr
    cohort_columns: int
    cohort_time: FloatPtr
    cohort_entry: FloatPtr
    """Empty unless `has_entry`."""
    has_entry: int

    lane_size: IntPtr
    lane_columns: IntPtr
    lane_node_key: IntPtr
    lane_solver_key: IntPtr

    x: FloatPtr
    time: FloatPtr
    event: BytePtr
    weight: FloatPtr
    entry: FloatPtr
    generator: IntPtr
    """This and the five fields above are the function's arguments, for one node."""

    max_candidates: int
    coefficients: FloatPtr
    multipliers: FloatPtr
    wald: FloatPtr
    failure: IntPtr
    """The fields of a `Failure`. All are 0 until a call fails, after which no call is made."""


class Failure(NamedTuple):
    """The node at which growth stopped. The context still holds the function's arguments."""

    n_rows: int
    n_columns: int
    node_key: int
    solver_key: int
    n_candidates: int
    """0 if the function raised an exception or returned a wrong shape."""


_FIELD_TYPES = {
    int: types.int64,
    FloatPtr: types.CPointer(types.float64),
    IntPtr: types.CPointer(types.int64),
    BytePtr: types.CPointer(types.uint8),
}
_CONTEXT = types.NamedTuple([*map(_FIELD_TYPES.get, Context.__annotations__.values())], Context)


def pack_context(context: Context) -> Ints:
    """Return one word for each field of `context`. It is valid while `context` is alive."""
    fields: Any = context
    return np.array([f.ctypes.data if isinstance(f, np.ndarray) else f for f in fields], np.int64)


@primitive(_CONTEXT)
def load_context(builder: Any, address: int) -> Context:
    """Return the context whose packed words are at `address`."""
    llvm_type = datamodel.default_manager[_CONTEXT].get_value_type()
    return builder.load(builder.inttoptr(address, llvm_type.as_pointer()))


@primitive(types.int64)
def call_address(builder: Any, address: int, *arguments: Any) -> int:
    """Call the C function at `address`, which returns a 64-bit integer."""
    function_type = ir.FunctionType(I64, [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, function_type.as_pointer()), arguments)
