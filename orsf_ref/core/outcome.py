"""The outcome of each row, and the order of rows that the algorithm and the metrics rely on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints, make_read_only, sort_by_keys

type OutcomeKind = Literal["right_censored", "competing_risks", "delayed_entry"]

OUTCOME_KINDS: tuple[OutcomeKind, ...] = ("right_censored", "competing_risks", "delayed_entry")


@dataclass(frozen=True, eq=False)
class Outcome:
    """Censored outcomes, as arrays of one shape: (rows,), or (nodes, rows) for a batch."""

    time: Floats
    """The time of the event or of censoring; not negative."""
    event: Bools
    """True for an event of any cause, and False for censoring."""
    subject: Ints | None = None
    """The number of each row's subject, from 0; None if every row is its own subject."""
    entry: Floats | None = None
    """A row is at risk when entry < t <= time; None if every row is at risk from the start."""
    cause: Ints | None = None
    """With competing risks, the number of each event's cause, from 1, and 0 for censoring."""
    causes: tuple[Hashable, ...] = ()
    """The labels of the causes, sorted: cause c has the label causes[c - 1]."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, index: Ints | Bools | slice | tuple[Any, ...]) -> Self:
        return self._map_arrays(lambda array: array[index])

    @property
    def kinds(self) -> frozenset[OutcomeKind]:
        """The kinds that a solver and a backend must accept to be given this outcome."""
        is_present = True, self.cause is not None, self.entry is not None
        return frozenset(k for k, present in zip(OUTCOME_KINDS, is_present, strict=True) if present)

    @property
    def n_subjects(self) -> int:
        """The number of subjects, once they are renumbered."""
        return len(self) if self.subject is None else int(self.subject.max()) + 1

    def make_read_only(self) -> Self:
        """Return an outcome of read-only views of the arrays."""
        return self._map_arrays(make_read_only)

    def renumber_subjects(self) -> Self:
        """Renumber the subjects 0, 1, ... in the order of their first rows (clause 2.1).

        >>> outcome = Outcome(np.arange(3.0), np.ones(3, bool), np.array([7, 2, 7]))
        >>> outcome.renumber_subjects().subject
        array([0, 1, 0])
        """
        if self.subject is None:
            return self
        labels, index = np.unique_inverse(self.subject)
        first_row = np.full(len(labels), len(index))
        np.minimum.at(first_row, index, np.arange(len(index)))
        return replace(self, subject=first_row.argsort().argsort()[index])

    def select_cause(self, cause: int | Ints) -> Self:
        """Return the outcome with the events of the number `cause`, and all others censored.

        Its rows are not sorted again.
        """
        return replace(self, event=self.event & (self.cause == cause), cause=None, causes=())

    def gather(self, row: Ints, is_row: Bools) -> Self:
        """Return the read-only outcomes of `row`, with no event where `is_row` is False."""
        outcome = self._map_arrays(lambda array: array.take(row))
        return replace(outcome, event=outcome.event & is_row).make_read_only()

    def sort_rows(self, weight: Floats | None = None, stable: bool = True) -> Ints:
        """Return the indices of the rows of positive `weight`, in the order of clause 2.1.

        That is by time, with events first among ties, then by cause, and then by index. Without
        `stable`, rows with equal outcomes are in any order, which is faster.

        >>> outcome = Outcome(np.array([2.0, 2, 1, 0]), np.array([False, True, False, True]))
        >>> outcome.sort_rows(weight=np.array([1.0, 1, 1, 0]))
        array([2, 1, 0])
        """
        # Non-negative floats sort as their bits do, and one key is faster to sort than two.
        key = np.asarray(self.time, np.float64).view(np.uint64) << 1 | ~self.event
        if self.cause is not None:
            order = sort_by_keys(key, self.cause)
        else:
            order = sort_by_keys(key) if stable else key.argsort()
        return order if weight is None else order[weight[order] > 0]

    def _map_arrays(self, function: Callable[[Any], Any]) -> Self:
        subject, entry, cause = (
            None if array is None else function(array)
            for array in (self.subject, self.entry, self.cause)
        )
        time, event = function(self.time), function(self.event)
        return type(self)(time, event, subject, entry, cause, self.causes)


class HasOutcome:
    """A base class that exposes the arrays of the attribute `outcome` as properties."""

    outcome: Outcome

    @property
    def time(self) -> Floats:
        """The array `outcome.time`."""
        return self.outcome.time

    @property
    def event(self) -> Bools:
        """The array `outcome.event`."""
        return self.outcome.event

    @property
    def entry(self) -> Floats | None:
        """The array `outcome.entry`, or None without delayed entry."""
        return self.outcome.entry
