"""The exponential and the logarithm of eight lanes at once.

LLVM would call the C library once per lane. Each function splits off a power of 2, and approximates
the function of the remainder to a few ulps. A loop is faster if it does only one of those steps,
because the processor can then overlap more iterations.
"""

import math

from orsf_ref_numba.simd import f64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import Float64x8
from orsf_ref_numba.simd.vectors import ROUNDING_OFFSET

LOG_2_HIGH = 0.693145751953125
LOG_2_LOW = 1.4286068203094172e-06
"""log 2 in two parts. The first has so few bits that its multiples are exact."""

SQRT_2 = math.sqrt(2)

PADE_SERIES = tuple(math.comb(6, i) / math.perm(12, i) for i in range(7))
"""The coefficients of the polynomial P for which P(r) / P(-r) approximates e^r."""

ATANH_SERIES = tuple(2 / (2 * i + 1) for i in range(10))
"""The coefficients of 2 atanh(s) / s, as a series in s^2."""


@inline_llvm
def reduce_exp_argument(x: Float64x8) -> tuple[Float64x8, Float64x8]:
    """Return 2^n and r, for which e^x = 2^n e^r. x is at most 700, and is clipped at -700."""
    x = f64x8.maximum(x, -700.0)
    n = (x * (1 / (LOG_2_HIGH + LOG_2_LOW)) + ROUNDING_OFFSET) - ROUNDING_OFFSET
    return f64x8.exp2(n), x - n * LOG_2_HIGH - n * LOG_2_LOW


@inline_llvm
def approximate_exp(r: Float64x8) -> Float64x8:
    """Return e^r, for r from `reduce_exp_argument`."""
    even, odd = _evaluate_series(PADE_SERIES, r)
    return (even + odd) / (even - odd)


@inline_llvm
def reduce_log_argument(x: Float64x8) -> tuple[Float64x8, Float64x8]:
    """Return n and s, for which x = 2^n (1 + s) / (1 - s). x is from 1e-300 to 1e300."""
    n = f64x8.get_exponent(x * SQRT_2)
    return n, (x - f64x8.exp2(n)) / (x + f64x8.exp2(n))


@inline_llvm
def approximate_log(s: Float64x8) -> Float64x8:
    """Return log((1 + s) / (1 - s)) = 2 atanh(s), for s from `reduce_log_argument`."""
    even, odd = _evaluate_series(ATANH_SERIES, s * s)
    return s * (even + odd)


@inline_llvm
def log(x: Float64x8) -> Float64x8:
    """Return log(x), for x from 1e-300 to 1e300."""
    n, s = reduce_log_argument(x)
    return n * LOG_2_HIGH + (n * LOG_2_LOW + approximate_log(s))


@inline_llvm
def _evaluate_series(coefficients: tuple[float, ...], x: Float64x8) -> tuple[Float64x8, Float64x8]:
    """Return the sums of a polynomial's even and odd terms. coefficients[i] multiplies x^i."""
    return _apply_horner(coefficients[::2], x * x), x * _apply_horner(coefficients[1::2], x * x)


@inline_llvm
def _apply_horner(coefficients: tuple[float, ...], x: Float64x8) -> Float64x8:
    value = f64x8.splat(coefficients[-1])
    for i in range(len(coefficients) - 2, -1, -1):
        value = value * x + coefficients[i]
    return value
