"""Sums over the rows of each subject in each node, for nodes whose sizes count subjects."""

import numpy as np

from orsf_ref.core.arrays import Floats, Ints


class Subjects:
    """The subjects of a batch, given its (nodes, rows) subject numbers and in-bag counts.

    >>> subjects = Subjects(np.array([[4, 7, 4]]), np.array([[2.0, 1, 2]]))
    >>> subjects.size, subjects.sum_within(np.array([[1.0, 10, 100]]))
    (array([3.]), array([[101.,  10., 101.]]))
    """

    def __init__(self, subject: Ints, count: Floats) -> None:
        n_numbers = int(subject.max()) + 1
        pairs, self._index = np.unique_inverse(
            subject + n_numbers * np.arange(len(subject))[:, None]
        )
        self._count, self._is_row = np.zeros(len(pairs)), count > 0
        np.maximum.at(self._count, self._index.ravel(), count.ravel())
        self.size: Floats = np.bincount(pairs // n_numbers, self._count).astype(np.float64)
        """(nodes,): the sum of the in-bag counts over each node's subjects."""

    def sum_within(self, values: Floats) -> Floats:
        """Return at each row the sum of (nodes, rows) `values` over its subject's rows."""
        sums = np.bincount(self._index.ravel(), (values * self._is_row).ravel())
        return sums.take(self._index).astype(np.float64, copy=False)

    def count_smaller_side(self, order: Ints) -> Floats:
        """Return the size of the smaller side of a cut after each row in the flat `order`.

        A subject counts on each side that holds one of its rows.
        """
        index, position = self._index.take(order).ravel(), np.arange(order.size)
        first, last = np.full(len(self._count), order.size), np.zeros(len(self._count), int)
        np.minimum.at(first, index, position)
        np.maximum.at(last, index, position)
        started, ended = (
            np.bincount(ends, self._count, order.size).reshape(order.shape).cumsum(axis=1)
            for ends in (first, last)
        )
        return np.asarray(np.minimum(started, self.size[:, None] - ended))
