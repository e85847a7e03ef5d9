"""Sort each node's rows by a 32-bit integer. Sorting packed pairs is faster than `np.argsort`."""

import numpy as np

from orsf_ref.core.arrays import Bools, Ints


def sort_within_nodes(values: Ints) -> tuple[Ints, Bools]:
    """Return the flat indices that sort each row of `values`, and where each run of equals ends.

    Equal values are in descending order of index, so a run ends with its value's first occurrence.

    >>> sort_within_nodes(np.array([[7, 2, 7]]))
    (array([[1, 2, 0]]), array([[ True, False,  True]]))
    """
    pairs = np.left_shift(values, 32, dtype=np.int64)
    pairs |= np.arange(values.size - 1, -1, -1).reshape(values.shape)
    pairs.sort()
    sorted_values = pairs.ravel() >> 32
    is_run_end = np.append(sorted_values[:-1] != sorted_values[1:], True).reshape(values.shape)
    is_run_end[:, -1] = True
    return values.size - 1 - (pairs & 0xFFFFFFFF), is_run_end
