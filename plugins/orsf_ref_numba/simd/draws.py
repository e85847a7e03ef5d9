"""The counter-based random numbers of clauses 1.1 and 1.2, eight at a time."""

from orsf_ref.core.draws import GAMMA, MIX_1, MIX_2
from orsf_ref_numba.simd import i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import Float64x8
from orsf_ref_numba.simd.i64x8 import Int64x8

_GAMMA, _MIX_1, _MIX_2 = (int(constant.view("int64")) for constant in (GAMMA, MIX_1, MIX_2))


@inline_llvm
def draw(key: Int64x8, counter: Int64x8) -> Int64x8:
    """Return output number `counter` of the SplitMix64 generator seeded with `key`."""
    z = key + (counter + 1) * _GAMMA
    z = (z ^ z >> 30) * _MIX_1
    z = (z ^ z >> 27) * _MIX_2
    return z ^ z >> 31


@inline_llvm
def sample_uniform(key: Int64x8, counter: Int64x8) -> Float64x8:
    """Return a uniform float in [0, 1)."""
    bits = draw(key, counter)
    return (
        i64x8.to_floats(bits >> 32) * 2.0**-32 + i64x8.to_floats(bits >> 11 & 2**21 - 1) * 2.0**-53
    )


@inline_llvm
def sample_integer(n: Int64x8, key: Int64x8, counter: Int64x8) -> Int64x8:
    """Return a uniform integer in [0, `n`).

    Step j of a Fisher-Yates sample swaps element j with element j + sample_integer(n - j, key, j).
    """
    return i64x8.truncate(sample_uniform(key, counter) * i64x8.to_floats(n))
