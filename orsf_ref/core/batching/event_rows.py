"""Sums over events, which need no entry for the censored rows."""

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints, find_true_cells
from orsf_ref.core.batching.sums import compute_suffix_sums, round_up_length

MAX_EVENT_FRACTION = 0.2
"""With more events than this in a node of the batch, compacting costs more than it saves."""


class EventRows:
    """Compacts arrays from (nodes, rows) to (nodes, events), if `event` marks few rows.

    Each node's events are preceded by padding. If events are common, nothing is compacted, and the
    censored rows are the padding.

    >>> rows = EventRows(np.arange(20)[None] % 10 == 2)
    >>> rows.select(np.arange(20.0)[None]), rows.compute_suffix_sums(np.ones((1, 20)))[:, 1:]
    (array([[ 0.,  2., 12.]]), array([[18.,  8.]]))
    """

    def __init__(self, event: Bools) -> None:
        self._index: Ints | None = None
        if np.count_nonzero(event) > MAX_EVENT_FRACTION * event.size:
            return
        cells, offsets = find_true_cells(event)
        n_events = np.diff(offsets)[:, None]
        width = round_up_length(int(n_events.max()) + 1)
        if width <= MAX_EVENT_FRACTION * event.shape[1]:
            self._is_event = np.arange(width) >= width - n_events
            # Padding indexes its node's first row, which ends the previous node's last segment.
            self._index = np.arange(0, event.size, event.shape[1])[:, None].repeat(width, axis=1)
            self._index[self._is_event] = cells

    def select(self, values: Floats, padding: float = 0.0) -> Floats:
        """Return the events' entries of (nodes, rows) `values`; new padding is `padding`."""
        if self._index is None:
            return values
        return np.where(self._is_event, values.take(self._index), padding)

    def compute_suffix_sums(self, terms: Floats) -> Floats:
        """Sum (..., nodes, rows) `terms`, which may be overwritten, from each event onwards."""
        if self._index is not None:
            shape = terms.shape[:-2]
            segments = np.add.reduceat(terms.reshape(*shape, -1), self._index.ravel(), axis=-1)
            terms = segments.reshape(*shape, *self._index.shape)
        return compute_suffix_sums(terms)
