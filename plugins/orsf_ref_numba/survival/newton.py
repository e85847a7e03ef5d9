"""The Newton step and its variances, from the factorization I = L D L' (clause 3.4).

`matrix` is a packed lower triangle: the information's k rows, then the score as one more row. A
column that depends on earlier ones gets 0 in L and in the inverse of D, which skips it.
"""

from orsf_ref.core.tolerances import PIVOT
from orsf_ref_numba.batching.scratch import VectorPtr
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import Float64x8, where
from orsf_ref_numba.simd.memory import add_offset


@inline_llvm
def locate_row(row: int) -> int:
    """Return the index at which `row` of a packed lower triangle starts."""
    return row * (row + 1) >> 1


@jit_function
def solve_newton_step(
    k: int, event_weight: Float64x8, variance: VectorPtr, matrix: VectorPtr, column: VectorPtr
) -> None:
    """Replace the information with L, its diagonal with 1 / D, and the score with the step."""
    for p in range(k):
        pivot = matrix[locate_row(p) + p]
        inverse = where(pivot > PIVOT * event_weight * variance[p], 1.0 / pivot, 0.0)
        matrix[locate_row(p) + p] = inverse
        for i in range(p + 1, k + 1):
            row = add_offset(matrix, locate_row(i))
            column[i] = row[p]
            factor = row[p] = row[p] * inverse
            for j in range(p + 1, i + 1):
                row[j] -= factor * column[j]
    step = add_offset(matrix, locate_row(k))
    for i in range(k - 1, 0, -1):
        row, known = add_offset(matrix, locate_row(i)), step[i]
        for j in range(i):
            step[j] -= row[j] * known


@jit_function
def compute_variances(k: int, factors: VectorPtr, out: VectorPtr, inverse_row: VectorPtr) -> None:
    """Write the diagonal of the information's inverse, from `solve_newton_step`'s `factors`."""
    for i in range(k):  # Solve for row i of the inverse of L, and add its squares over D_i.
        row = add_offset(factors, locate_row(i))
        out[i] = row[i]
        for j in range(i):
            inverse_row[j] = 0.0 - row[j]
        for m in range(i - 1, -1, -1):
            earlier, known = add_offset(factors, locate_row(m)), inverse_row[m]
            out[m] += known * known * row[i]
            for j in range(m):
                inverse_row[j] -= earlier[j] * known
