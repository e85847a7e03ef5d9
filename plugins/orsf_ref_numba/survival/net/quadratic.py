"""Maximise the quadratic minus lasso * |beta|_1 + ridge * |beta|^2 / 2, by an active-set method.

At the maximum, with g the quadratic's gradient, the Karush-Kuhn-Tucker conditions hold:

    g_j = ridge beta_j + lasso sign(beta_j)   where beta_j != 0,        |g_j| <= lasso   elsewhere

Given the signs, the first is a linear system. So there is no slow convergence on correlated
columns, as there is with coordinate steps alone.
"""

import math

from orsf_ref.core.tolerances import PIVOT
from orsf_ref_numba.batching.lanes import round_to_width
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import WIDTH, load, store
from orsf_ref_numba.simd.memory import add_offset
from orsf_ref_numba.survival.net.scratch import Expansion

KKT_TOLERANCE = 1e-9
"""The violation that a condition tolerates, as a fraction of the lasso penalty."""

EXTRA_ITERATIONS = 20
"""The iterations allowed beyond one per column. Each changes a sign, and one or two are usual."""


@inline_llvm
def maximize_quadratic(n_columns: int, lasso: float, ridge: float, q: Expansion) -> None:
    """Move `q.beta` to the maximum."""
    for _ in range(n_columns + EXTRA_ITERATIONS):
        kept_signs = _solve_active(n_columns, lasso, ridge, q)
        if kept_signs and not _fix_violations(n_columns, lasso, ridge, q):
            break


@inline_llvm
def _solve_active(n_columns: int, lasso: float, ridge: float, q: Expansion) -> bool:
    """Move the non-zero coefficients to their solution. Return False if one reaches 0 first."""
    n_active = 0
    for j in range(n_columns):
        q.active[n_active] = j
        n_active += q.beta[j] != 0.0
    k, m, change = round_to_width(n_columns), round_to_width(n_active), q.change
    for a in range(n_active):
        j = q.active[a]
        store(q.system, a * m + m - WIDTH, 0.0)
        for b in range(a & -WIDTH, n_active):
            q.system[a * m + b] = q.information[j * k + q.active[b]]
        q.system[a * m + a] += ridge
        change[a] = q.gradient[j] - ridge * q.beta[j] - math.copysign(lasso, q.beta[j])
    _solve_system(n_active, k, ridge, q)

    length, blocking = 1.0, -1
    for a in range(n_active):
        beta = q.beta[q.active[a]]
        if beta * (beta + length * change[a]) < 0.0:
            length, blocking = -beta / change[a], a
    for a in range(n_active):
        j = q.active[a]
        _set_coefficient(k, j, 0.0 if a == blocking else q.beta[j] + length * change[a], q)
    return blocking < 0


@inline_llvm
def _solve_system(n: int, k: int, ridge: float, q: Expansion) -> None:
    """Solve the upper triangle of `system` for `change`, in place. A dependent column gets 0."""
    m = round_to_width(n)
    for a in range(n):
        row, start = add_offset(q.system, a * m), q.information[q.active[a] * (k + 1)] + ridge
        reciprocal = 1.0 / row[a] if row[a] > PIVOT * start else 0.0
        for b in range(a + 1, n):
            factor = row[b] * reciprocal
            q.change[b] -= factor * q.change[a]
            for j in range(b & -WIDTH, m, WIDTH):
                store(q.system, b * m + j, load(q.system, b * m + j) - load(row, j) * factor)
        row[a] = reciprocal
    for a in range(n - 1, -1, -1):
        remainder = q.change[a]
        for b in range(a + 1, n):
            remainder -= q.system[a * m + b] * q.change[b]
        q.change[a] = remainder * q.system[a * m + a]


@inline_llvm
def _fix_violations(n_columns: int, lasso: float, ridge: float, q: Expansion) -> bool:
    """Take a soft-thresholded step along each column that violates its condition, if any."""
    k, has_changed = round_to_width(n_columns), False
    for j in range(n_columns):
        beta, g = q.beta[j], q.gradient[j]
        violation = abs(g - ridge * beta - math.copysign(lasso, beta)) if beta else abs(g) - lasso
        if violation > KKT_TOLERANCE * lasso:
            curvature = q.information[j * k + j]
            unpenalized = g + curvature * beta
            shrunk = math.copysign(max(abs(unpenalized) - lasso, 0.0), unpenalized)
            _set_coefficient(k, j, shrunk / (curvature + ridge), q)
            has_changed = True
    return has_changed


@inline_llvm
def _set_coefficient(k: int, j: int, value: float, q: Expansion) -> None:
    """Set coefficient `j` to `value`, and update the gradient."""
    change, q.beta[j] = value - q.beta[j], value
    for i in range(0, k, WIDTH):
        store(q.gradient, i, load(q.gradient, i) - load(q.information, j * k + i) * change)
