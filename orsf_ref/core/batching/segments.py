"""Nodes as segments of one array of rows, and batches of nodes as padded matrices.

The samples of a block's trees are concatenated in one array. A node is a segment of that array,
and a split reorders its segment so that the left child's rows come first. To form a batch, nodes
of similar size are padded to the same number of rows and stacked. `take` is faster with the mode
"clip".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from orsf_ref.core import draws
from orsf_ref.core.arrays import (
    Bools,
    Floats,
    Ints,
    Keys,
    concatenate_ranges,
    find_true_cells,
    make_read_only,
)
from orsf_ref.core.batching.sums import round_up_length
from orsf_ref.core.cohort import Cohort
from orsf_ref.core.outcome import Outcome
from orsf_ref.core.trees import LeafRows


@dataclass(frozen=True)
class Records:
    """A table whose fields are arrays of equal length."""

    def __getitem__(self, index: Ints | Bools | slice) -> Self:
        return type(self)(*[array[index] for array in vars(self).values()])

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        """Concatenate one or more tables."""
        columns = zip(*(vars(table).values() for table in tables), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Segments(Records):
    """One record per node: the range of its rows in the samples, and its key."""

    start: Ints
    stop: Ints
    key: Keys
    n_failed_attempts: Ints

    @property
    def size(self) -> Ints:
        """The number of distinct rows."""
        return self.stop - self.start


@dataclass(frozen=True)
class NodeCounts:
    """The counts that decide whether each node is splittable."""

    n_rows: Floats
    """The sum of the in-bag counts."""
    n_events: Floats
    """The sum of the events' in-bag counts."""
    n_event_rows: Floats
    """The number of distinct rows with an event."""


@dataclass(frozen=True)
class Batch:
    """The rows of several nodes, as (nodes, rows). Padding repeats the last row, with count 0."""

    cohort: Cohort
    row: Ints
    """The indices of the rows in the cohort."""
    count: Floats
    """The in-bag counts b."""
    weight: Floats
    """The weights v: in-bag count times case weight."""
    outcome: Outcome

    @classmethod
    def of(cls, cohort: Cohort, row: Ints, count: Floats) -> Self:
        """Look up the weights and outcomes of the rows `row` of `cohort`."""
        weight = count * cohort.weight.take(row) if cohort.weighted else count
        outcome = cohort.outcome.gather(row, is_row=count > 0)
        return cls(cohort, row, count, make_read_only(weight), outcome)

    def gather_columns(self, columns: Ints) -> Floats:
        """Return cohort.x[row, columns] as (columns, nodes, rows), with 0 for the column -1."""
        x, columns = self.cohort.x, columns.T.copy()
        values: Floats = x.take(self.row * x.shape[1] + columns[..., None], mode="clip")
        values[columns < 0] = 0.0
        return values


class TreeSamples:
    """The concatenated samples of a block's trees.

    `counts` is the (trees, rows) in-bag counts, and `is_event` marks the rows of `cohort` that
    `NodeCounts` counts as events.
    """

    def __init__(self, cohort: Cohort, is_event: Bools, counts: Ints, root_key: Keys) -> None:
        cell, offsets = find_true_cells(counts > 0)
        self.cohort, self._is_event = cohort, is_event.astype(np.float64)
        self.roots = _create_segments(offsets[:-1], offsets[1:], root_key)
        self._row = cell - np.arange(0, counts.size, counts.shape[1]).repeat(self.roots.size)
        self._count = counts.take(cell).astype(np.float64)
        self.root_counts = self._count_nodes(self._row, self._count, self.roots.start)

    def create_batch(self, start: Ints, stop: Ints) -> Batch:
        """Pad the segments from `start` to `stop` to one size, and stack them."""
        index = start[:, None] + np.arange(round_up_length(int((stop - start).max())))
        last = stop[:, None] - 1
        count = self._count.take(index, mode="clip") * (index <= last)
        return Batch.of(self.cohort, self._row.take(np.minimum(index, last), mode="clip"), count)

    def partition(self, nodes: Segments, left: Bools) -> tuple[Segments, NodeCounts]:
        """Move the rows that (nodes, rows) `left` marks to the front, and return the children.

        Each node's left child precedes its right child. A child's rows stay in time order.
        """
        width = left.shape[1]
        is_row = np.arange(width) < nodes.size[:, None]
        is_in_child = np.concatenate([left & is_row, ~left & is_row], axis=1).reshape(-1, width)
        cell, offsets = find_true_cells(is_in_child)
        size, start = np.diff(offsets), nodes.start.repeat(2)
        source = cell + (start - np.arange(0, is_in_child.size, width)).repeat(size)
        target = concatenate_ranges(nodes.start, nodes.size)
        self._row[target] = row = self._row.take(source, mode="clip")
        self._count[target] = count = self._count.take(source, mode="clip")
        start[1::2] += size[::2]
        key = draws.draw(nodes.key, [[draws.LEFT], [draws.RIGHT]]).T.ravel()
        children = _create_segments(start, start + size, key)
        return children, self._count_nodes(row, count, offsets[:-1])

    def average_weights(self, offsets: Ints) -> Floats:
        """Return the mean case weight of each segment that `offsets` delimits (clause 3.9)."""
        weight = self._count * self.cohort.weight.take(self._row)
        return np.add.reduceat(weight, offsets[:-1]) / np.add.reduceat(self._count, offsets[:-1])

    def get_leaf_rows(self, offsets: Ints) -> LeafRows:
        """Return the rows of the segments that `offsets` delimits, with their in-bag counts."""
        return LeafRows(offsets, self._row, self._count.astype(np.int32))

    def _count_nodes(self, row: Ints, count: Floats, start: Ints) -> NodeCounts:
        """Sum over the consecutive ranges of `row` and `count` that begin at `start`."""
        event = self._is_event.take(row, mode="clip")
        return NodeCounts(*[np.add.reduceat(term, start) for term in (count, count * event, event)])


def _create_segments(start: Ints, stop: Ints, key: Keys) -> Segments:
    return Segments(start, stop, key, n_failed_attempts=np.zeros_like(start))
