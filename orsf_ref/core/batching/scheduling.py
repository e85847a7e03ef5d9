"""Group nodes of similar size into batches."""

from collections.abc import Iterator

import numpy as np

from orsf_ref.core.arrays import Ints
from orsf_ref.core.batching.segments import Segments

MAX_BATCH_ROWS = 48_000
"""Enough rows to amortize NumPy's cost per call, and few enough to stay in the CPU cache."""

MAX_BATCH_CELLS = 600_000
"""The maximum size of an array that has one entry per row and per column or cut."""

MAX_BATCH_CUTS = 100
"""The number of cuts above which a batch does not shrink further, but is scored in chunks."""

MAX_BATCH_NODES = 8_000
"""The maximum number of nodes in a batch of `NodeQueue`."""

MAX_PADDING_ROWS = 6_000
"""The maximum padding in a batch, which costs about as much as one more batch."""


class NodeQueue:
    """The splittable nodes, which leave the queue in batches of similar size.

    The largest nodes leave first, so that the small ones accumulate until they fill a batch.
    """

    def __init__(self, nodes: Segments, cells_per_row: int) -> None:
        self._max_rows = min(MAX_BATCH_ROWS, MAX_BATCH_CELLS // cells_per_row)
        self._pending = nodes[:0]
        self.enqueue(nodes)

    def __len__(self) -> int:
        return len(self._pending.key)

    def enqueue(self, *nodes: Segments) -> None:
        """Add nodes to the queue."""
        pending = Segments.concatenate([self._pending, *nodes])
        priority = pending.start - (pending.size << 32)  # By descending size, and then by start.
        self._pending = pending[np.argsort(priority, stable=True)]

    def dequeue_batch(self) -> Segments:
        """Remove and return the largest nodes."""
        n_nodes = _count_batch_nodes(self._pending[:MAX_BATCH_NODES].size, self._max_rows)
        nodes, self._pending = self._pending[:n_nodes], self._pending[n_nodes:]
        return nodes


def group_by_size(size: Ints) -> Iterator[Ints]:
    """Yield the indices of the nodes of each batch, from the largest nodes to the smallest.

    >>> [group.tolist() for group in group_by_size(np.array([7_000, 9, 7_500, 10]))]
    [[2, 0], [3, 1]]
    """
    order = np.argsort(-size, stable=True)
    size = size[order]
    while len(order):
        n_nodes = _count_batch_nodes(size, MAX_BATCH_ROWS)
        yield order[:n_nodes]
        order, size = order[n_nodes:], size[n_nodes:]


def _count_batch_nodes(descending_size: Ints, max_rows: int) -> int:
    """Return how many of the first nodes fit in one batch."""
    size = descending_size[: max(max_rows // descending_size[0], 1)]
    return int((size[0] - size).cumsum().searchsorted(MAX_PADDING_ROWS, side="right"))


def raise_malloc_trim_threshold() -> None:
    """Stop glibc from returning each batch's memory to the system, which adds 15% to a fit.

    glibc retains free memory up to twice the largest block that has been freed. This array is
    freed without being written, so it uses no physical memory.
    """
    np.empty(16 << 20, dtype=np.uint8)
