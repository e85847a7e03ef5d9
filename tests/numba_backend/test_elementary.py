"""The vector exponential and logarithm, against NumPy's."""

import numba
import numpy as np

from orsf_ref_numba.simd import elementary, f64x8
from orsf_ref_numba.simd.memory import to_pointers


@numba.njit
def evaluate_function(values, logarithm):
    memory = to_pointers(values)
    for i in range(0, len(values), f64x8.WIDTH):
        x = f64x8.load(memory, i)
        power, remainder = elementary.reduce_exp_argument(x)
        exponential = power * elementary.approximate_exp(remainder)
        f64x8.store(memory, i, elementary.log(x) if logarithm else exponential)
    return values


def test_exp_and_log_wide_range_match_numpy():
    near_zero = np.random.default_rng(0).normal(size=8000) * np.logspace(-12, 0, 8000)
    x = np.concatenate([np.linspace(-690, 690, 8000), near_zero, np.zeros(8)])
    np.testing.assert_allclose(evaluate_function(x.copy(), False), np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(evaluate_function(np.exp(x), True), np.log(np.exp(x)), rtol=1e-15)
