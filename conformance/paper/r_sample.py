"""The rows that R's `set.seed(seed, "L'Ecuyer-CMRG"); sample(n, size)` draws.

The paper gives its seeds but not its generator. This one, which R uses for parallel work,
reproduces each task's published standard deviation over the splits. R's default does not.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from orsf_ref.core.arrays import Ints

M1, M2 = 2**32 - 209, 2**32 - 22853


def sample_like_r(n: int, size: int, seed: int) -> Ints:
    """Draw `size` of 0..n-1 without replacement, as R has done since version 3.6."""
    uniforms, population, sample = _generate_uniforms(seed), list(range(n)), []
    for _ in range(size):
        j = _sample_integer(len(population), uniforms)
        sample.append(population[j])
        population[j] = population[-1]
        population.pop()
    return np.array(sample, dtype=np.int64)


def _generate_uniforms(seed: int) -> Iterator[float]:
    """Run L'Ecuyer's MRG32k3a from the state that R derives from a seed."""
    state_words = (word for word in islice(_scramble_seed(seed), 50, None) if word < M2)
    x0, x1, x2, y0, y1, y2 = islice(state_words, 6)
    while True:
        x0, x1, x2 = x1, x2, (1403580 * x1 - 810728 * x0) % M1
        y0, y1, y2 = y1, y2, (527612 * y2 - 1370589 * y0) % M2
        yield ((x2 - y2) % M1 or M1) / (M1 + 1)


def _scramble_seed(word: int) -> Iterator[int]:
    while True:
        word = (69069 * word + 1) % 2**32
        yield word


def _sample_integer(n: int, uniforms: Iterator[float]) -> int:
    """Draw from 0..n-1 by rejection, taking 16 bits from each uniform."""
    bits = (n - 1).bit_length()
    while True:
        value = 0
        for u in islice(uniforms, bits // 16 + 1):
            value = value << 16 | int(u * 65536)
        value %= 1 << bits
        if value < n:
            return value
