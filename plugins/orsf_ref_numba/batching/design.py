"""A batch's design matrix, and its product with a direction."""

from typing import NamedTuple

from orsf_ref_numba.batching.lanes import UNROLL
from orsf_ref_numba.batching.scratch import VectorPtr
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import Float64x8, maximum, minimum, splat
from orsf_ref_numba.simd.memory import add_offset


class Design(NamedTuple):
    """An attempt's columns, minus their values in the node's `origin_row`.

    Column j of row i is x[j * stride + i]. The surplus columns of a node that has fewer than
    `n_columns` are zero.
    """

    x: VectorPtr
    stride: int
    n_columns: int


@inline_llvm
def project(
    design: Design, length: int, beta: VectorPtr, projection: VectorPtr
) -> tuple[Float64x8, Float64x8]:
    """Set projection[:length] = x beta. Return each lane's range, extended to include 0."""
    low = high = splat(0.0)
    for i in range(0, length, UNROLL):
        a = b = c = d = splat(0.0)
        for j in range(design.n_columns):
            x, slope = add_offset(design.x, j * design.stride + i), beta[j]
            a, b, c, d = a + x[0] * slope, b + x[1] * slope, c + x[2] * slope, d + x[3] * slope
        projection[i], projection[i + 1], projection[i + 2], projection[i + 3] = a, b, c, d
        low = minimum(low, minimum(minimum(a, b), minimum(c, d)))
        high = maximum(high, maximum(maximum(a, b), maximum(c, d)))
    return low, high
