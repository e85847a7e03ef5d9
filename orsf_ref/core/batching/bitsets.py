"""Test which columns vary in a node, mostly from one bit per cell of `x`."""

from weakref import WeakKeyDictionary

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.cohort import Cohort


class ColumnBitset:
    """Which cells of `x` are above their column's split point, packed in 64-bit words.

    The split point of a column with at most two values is its minimum, and that of any other is
    its mean. A column varies among rows that lie on both sides of its split point. If it has at
    most two values, it varies among no other rows.
    """

    def __init__(self, x: Floats) -> None:
        minimum = x.min(axis=0)
        is_multivalued = ((x != minimum) & (x != x.max(axis=0))).any(axis=0, keepdims=True)
        self.is_above = _pack_bits(x > np.where(is_multivalued, x.mean(axis=0), minimum))
        """(rows, words)"""
        self.is_multivalued = _pack_bits(is_multivalued)
        """(1, words): the columns with more than two values."""


_BITSETS: WeakKeyDictionary[Cohort, ColumnBitset] = WeakKeyDictionary()
"""The bitset of each cohort, which is computed once for all blocks of trees."""


class VaryingColumns:
    """The columns that vary in each node, given the (nodes, rows) indices `row` into `cohort`.

    >>> x, ones = np.array([[0.0, 1], [0, 2], [1, 9]]), np.ones(3)
    >>> varying = VaryingColumns(Cohort.of(x, ones, ones > 0, ones), row=np.array([[0, 1], [1, 2]]))
    >>> varying.contains(np.array([[0, 0], [1, 1]]), is_needed=np.array([True, True])).T
    array([[False,  True],
           [ True,  True]])
    """

    def __init__(self, cohort: Cohort, row: Ints) -> None:
        if (bitset := _BITSETS.get(cohort)) is None:
            bitset = _BITSETS[cohort] = ColumnBitset(cohort.x)
        self._x, self._row = cohort.x, row
        is_above = bitset.is_above.take(row.T, axis=0)
        self._certain = np.bitwise_or.reduce(is_above) ^ np.bitwise_and.reduce(is_above)
        self._uncertain = bitset.is_multivalued & ~self._certain
        possible = (self._certain | self._uncertain).view(np.uint64)
        self.max_count: Ints = np.bitwise_count(possible).sum(axis=1, dtype=np.int64)
        """(nodes,): an upper bound on the number of varying columns."""

    def contains(self, column: Ints, is_needed: Bools) -> Bools:
        """Return whether each of (n, nodes) `column` varies, for the nodes that `is_needed` marks.

        The values of `x` are read only where the bits are inconclusive.
        """
        varies = _test_bits(self._certain, column)
        if (is_uncertain := _test_bits(self._uncertain, column) & is_needed).any():
            index, node = is_uncertain.nonzero()
            values = self._x.take(self._row[node] * self._x.shape[1] + column[index, node, None])
            varies[index, node] = (values != values[:, :1]).any(axis=1)
        return varies


def _pack_bits(mask: Bools) -> Ints:
    octets = np.packbits(mask, axis=1, bitorder="little")
    return np.ascontiguousarray(np.pad(octets, [(0, 0), (0, -octets.shape[1] % 8)])).view("<i8")


def _test_bits(words: Ints, bit: Ints) -> Bools:
    """Return the bits (n, nodes) `bit` of the (nodes, words) `words`."""
    word = words.take((bit >> 6) + np.arange(0, words.size, words.shape[1]))
    return np.asarray(word >> (bit & 63) & 1, dtype=bool)
