"""The array types of the core, and elementary operations on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.signedinteger[Any]]
type Bools = NDArray[np.bool_]
type Keys = NDArray[np.uint64]

MAX_MERGE_SORT_ROWS = 2_000
"""Up to this many rows, NumPy's stable sort is faster than the packed keys of `sort_by_keys`."""


def make_read_only[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return a read-only view of `array`."""
    view = array.view()
    view.setflags(write=False)
    return view


def divide_or_zero(numerator: Floats | float, denominator: Floats) -> Floats:
    """Divide, with the result 0 wherever `denominator` is not positive.

    >>> divide_or_zero(np.array([1.0, 1.0]), np.array([4.0, 0.0]))
    array([0.25, 0.  ])
    """
    return numerator / np.where(denominator > 0, denominator, np.inf)


def sort_by_keys(*keys: NDArray[Any]) -> Ints:
    """Return the indices that sort by the first of `keys`, then by the next, and then by index.

    NumPy vectorizes only its unstable sorts. So on long keys, which must not contain NaN, this
    sorts pairs of (rank, index), in half the time of `np.lexsort`.

    >>> sort_by_keys(np.array([1, 0, 1, 1]), np.array([0.5, 9.0, 0.2, 0.5]))
    array([1, 2, 0, 3])
    """
    if not MAX_MERGE_SORT_ROWS < len(keys[0]) < 2**31:
        return np.lexsort(keys[::-1])
    order = np.arange(len(keys[0]))
    for key in reversed(keys):
        key = key[order]
        if key.dtype.kind == "i" and 0 <= key.min() <= key.max() < 2**31:
            rank, index = key.astype(np.int64), np.arange(len(key))
        else:
            key = key[index := key.argsort()]
            rank = np.cumulative_sum(key[1:] != key[:-1], include_initial=True)
        order = order[np.sort(rank << 32 | index) & 0xFFFFFFFF]
    return order


def compute_offsets(sizes: Ints) -> Ints:
    """Return the start of each of several consecutive ranges, followed by the end of the last.

    >>> compute_offsets(np.array([2, 0, 3]))
    array([0, 2, 2, 5])
    """
    return np.concatenate([[0], sizes.cumsum(dtype=np.int64)])


def concatenate_ranges(start: Ints, size: Ints) -> Ints:
    """Return the concatenation of range(start[i], start[i] + size[i]) over i.

    >>> concatenate_ranges(np.array([5, 0]), np.array([2, 3]))
    array([5, 6, 0, 1, 2])
    """
    indices: Ints = (start - compute_offsets(size)[:-1]).repeat(size)
    indices += np.arange(len(indices))
    return indices


def expand_offsets(offsets: Ints, owners: Ints) -> tuple[Ints, Ints]:
    """Return the concatenated indices that `offsets` assigns to `owners`, and each owner's count.

    >>> expand_offsets(np.array([0, 2, 3, 6]), np.array([2, 0]))
    (array([3, 4, 5, 0, 1]), array([3, 2]))
    """
    start = offsets[owners]
    size = offsets[owners + 1] - start
    return concatenate_ranges(start, size), size


def find_true_cells(mask: Bools) -> tuple[Ints, Ints]:
    """Return the flat indices of a matrix's True cells, and the offsets of its rows among them.

    >>> find_true_cells(np.array([[True, True], [False, True]]))
    (array([0, 1, 3]), array([0, 2, 3]))
    """
    index = mask.ravel().nonzero()[0]
    return index, index.searchsorted(np.arange(0, mask.size + 1, mask.shape[1]))
