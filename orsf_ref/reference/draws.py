"""Section 1: counter-based random numbers, in Python's own integers."""

from collections.abc import Iterator

MODULUS = 2**64
GAMMA, MIX_1, MIX_2 = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB

LEFT, RIGHT, SAMPLE, ATTEMPT = range(4)
"""The counters that derive other keys from a node's key. Attempt a has ATTEMPT + a."""
COLUMNS, SOLVER, CUTS = range(3)
"""The counters that derive other keys from an attempt's key. Candidate u has CUTS + u."""
CAUSE = 2**32
"""The counter with which an attempt's key draws a cause."""


def draw(key: int, counter: int) -> int:
    """1.1: Return output number `counter` of SplitMix64, seeded with `key`.

    >>> draw(1234567, 0)
    6457827717110365317
    """
    z = (key + (counter + 1) * GAMMA) % MODULUS
    z = (z ^ z >> 30) * MIX_1 % MODULUS
    z = (z ^ z >> 27) * MIX_2 % MODULUS
    return z ^ z >> 31


def uniform(key: int, counter: int) -> float:
    """1.1: Return a number in [0, 1), from the top 53 bits of a draw."""
    return (draw(key, counter) >> 11) / 2**53


def sample_integer(bound: int, key: int, counter: int) -> int:
    """1.1: Return one of 0, 1, ..., bound - 1."""
    return int(uniform(key, counter) * bound)


def sample_without_replacement(size: int, key: int) -> Iterator[int]:
    """1.2: Yield 0, 1, ..., size - 1 in the order of a Fisher-Yates shuffle.

    Only the swapped elements are stored, so a small sample of a large population is cheap.

    >>> sorted(sample_without_replacement(4, key=7))
    [0, 1, 2, 3]
    """
    swapped: dict[int, int] = {}
    for step in range(size):
        index = step + sample_integer(size - step, key, step)
        yield swapped.get(index, index)
        swapped[index] = swapped.get(step, step)


def derive_tree_key(seed: int, tree_number: int) -> int:
    """1.3: Return a tree's key, which is its root's. Every other key is a draw from a key."""
    return draw(seed, tree_number)


def derive_child_key(node_key: int, side: int) -> int:
    """1.3: Return the key of a node's child on the `side` LEFT or RIGHT."""
    return draw(node_key, side)


def derive_attempt_keys(node_key: int, n_attempts: int) -> Iterator[int]:
    """1.3: Yield the key of each of a node's attempts."""
    return (draw(node_key, ATTEMPT + attempt) for attempt in range(n_attempts))
