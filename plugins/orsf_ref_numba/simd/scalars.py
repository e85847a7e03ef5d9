"""Operations on single values that Python's operators cannot express."""

from typing import Any

from numba.core import types

from orsf_ref_numba.simd.compiler import primitive
from orsf_ref_numba.simd.vectors import call_intrinsic


@primitive(types.boolean)
def is_unlikely(builder: Any, condition: Any) -> bool:
    """Return `condition`, and tell LLVM that it is usually false."""
    return call_intrinsic(builder, "llvm.expect.i1", condition.type, condition, condition.type(0))
