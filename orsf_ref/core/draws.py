"""Counter-based random numbers: each is a pure function of a key and a counter (section 1).

The keys form a tree that mirrors the forest, so no draw depends on the order of the work::

    tree key     = draw(seed, tree)                   also the root's node key
    sample key   = draw(tree key, SAMPLE)
    child's key  = draw(node key, LEFT or RIGHT)
    attempt key  = draw(node key, ATTEMPT + attempt)
    and from that: draw(attempt key, COLUMNS, SOLVER or CUTS + candidate)
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats, Ints, Keys

LEFT, RIGHT, SAMPLE, ATTEMPT = range(4)
COLUMNS, SOLVER, CUTS = range(3)
CAUSE = 2**32
"""The counter with which an attempt's key draws a cause."""

GAMMA = np.uint64(0x9E3779B97F4A7C15)
MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
MIX_2 = np.uint64(0x94D049BB133111EB)


def draw(key: ArrayLike, counter: ArrayLike) -> Keys:
    """Return output number `counter`, from 0, of the SplitMix64 generator seeded with `key`.

    The arguments broadcast, and arithmetic is modulo 2^64.

    >>> draw(1234567, [0, 1]).tolist()
    [6457827717110365317, 3203168211198807973]
    """
    z: Keys = np.asarray(key, np.uint64) + (np.array(counter, np.uint64, ndmin=1) + 1) * GAMMA
    z ^= z >> 30
    z *= MIX_1
    z ^= z >> 27
    z *= MIX_2
    z ^= z >> 31
    return z


def uniform(key: ArrayLike, counter: ArrayLike) -> Floats:
    """Return a draw from [0, 1): its top 53 bits, divided by 2^53."""
    return (draw(key, counter) >> 11).view(np.int64).astype(np.float64) * 2.0**-53


def sample_integer(bound: Ints | int, key: ArrayLike, counter: ArrayLike) -> Ints:
    """Return a draw from 0, 1, ..., bound - 1: floor(uniform * bound)."""
    return (uniform(key, counter) * bound).astype(np.int64)


class FisherYatesSampler:
    """Samples without replacement from one population per node (clause 1.2).

    Step j swaps element j with element j + sample_integer(size - j, key, j), and outputs the new
    element j. `elements` is the concatenated populations; `size` and `key` have one entry for each.

    >>> sampler = FisherYatesSampler(np.array([7, 8, 9, 4]), np.array([3, 1]), draw(0, [0, 1]))
    >>> sample = sampler.sample(3)
    >>> sorted(sample[:, 0].tolist()), sample[:, 1].tolist()
    ([7, 8, 9], [4, -1, -1])
    """

    def __init__(self, elements: Ints, size: Ints, key: Keys) -> None:
        # An exhausted population reads the sentinel at index -1.
        self._elements = np.concatenate([elements, [-1]], dtype=elements.dtype)
        self._start, self._size, self._key = size.cumsum() - size, size, key
        self.step = 0

    @classmethod
    def from_range(cls, size: int, key: Keys) -> Self:
        """Create the population 0, 1, ..., size - 1 for each key."""
        elements = np.arange(size, dtype=np.min_scalar_type(-size))[None].repeat(len(key), axis=0)
        return cls(elements.ravel(), np.full(len(key), size), key)

    def sample(self, n_steps: int) -> Ints:
        """Return the next elements as (n_steps, nodes), with -1 once a population is exhausted."""
        step = self.step + np.arange(n_steps)[:, None]
        self.step += n_steps
        n_remaining, current = self._size - step, self._start + step
        selected = current + sample_integer(n_remaining, self._key, step)
        if n_remaining[-1].min() <= 0:
            current, selected = np.where(n_remaining > 0, [current, selected], -1)
        elements = self._elements
        sample = np.empty(current.shape, dtype=elements.dtype)
        for j in range(n_steps):  # Element j is never read again, so it is not written.
            sample[j], elements[selected[j]] = elements[selected[j]], elements[current[j]]
        return sample
