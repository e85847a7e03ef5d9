"""Convert between the labels of competing causes and their numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.inputs.cells import Cells, Label, convert_to_labels, factorize, normalize_label
from orsf_ref.inputs.vectors import read_labels, reject_rows
from orsf_ref.utils.errors import InputError
from orsf_ref.utils.text import format_list

MAX_CAUSES = 20
"""More distinct values suggest a time or a diagnosis code. Each leaf stores a curve per cause."""


class CauseColumn:
    """A dictionary-encoded column of causes. `subject` describes it in error messages."""

    def __init__(self, column: Any, subject: str) -> None:
        self.subject = subject
        values = column if type(column) is np.ndarray else read_labels(column)
        if values.ndim != 1:
            raise InputError(f"{subject} must have one value for each row; got {values.shape}.")
        if values.dtype.kind in "biuU":
            distinct = np.unique(values)
            cells = Cells(distinct.tolist(), distinct.searchsorted(values))
        else:
            cells = factorize("cause", values.tolist())
        self.labels = convert_to_labels("cause", cells._replace(declared_kind="unordered"))
        """The label of each code; None for a missing value."""
        self.codes: Ints = cells.codes

    def find_events(self, censored: Any) -> Bools:
        """Return a mask of the rows whose label is not `censored`. 0, 0.0 and "0" are equal."""
        self._reject_missing(np.ones(len(self.codes), bool))
        if censored is None:
            return np.ones(len(self.codes), bool)
        if np.ndim(censored) or (label := _convert_label(censored)) is None:
            raise InputError(f"must be one label, or None; got {censored!r}.", parameter="censored")
        key = normalize_label(label)
        is_event = np.array([x is None or normalize_label(x) != key for x in self.labels], bool)
        has_text = any(isinstance(x, str) for x in self.labels)
        if is_event.all() and (has_text or key != 0):
            self._reject_excess(self.labels)
            raise InputError(
                f"{self.subject} holds {format_list(self.labels)}, but not censored={label!r}. "
                "Set censored to the label of the censored rows, or to None if no row is censored."
            )
        return is_event[self.codes]

    def create_outcome(self, time: Floats, event: Bools, entry: Floats | None) -> Outcome:
        """Return the outcome whose causes are the labels of the rows with an `event`."""
        self._reject_missing(event)
        causes, others = self._list_labels(event), self._list_labels(~event)
        self._reject_excess(causes)
        self._check_labels(causes)
        if set(causes) & set(others) or len(set(map(normalize_label, others))) > 1:
            raise InputError(
                f"{self.subject} disagrees with the event column: the events have "
                f"{format_list(causes)}, and the censored rows have {format_list(others)}. "
                "Build y with competing_risks_target(time, cause)."
            )
        causes.sort()
        numbers = [causes.index(x) + 1 if x in causes else 0 for x in self.labels]
        cause = np.array(numbers, np.int64)[self.codes]
        return Outcome(time, event, entry=entry, cause=cause, causes=tuple(causes))

    def _list_labels(self, rows: Bools) -> list[Label]:
        labels = (self.labels[code] for code in np.flatnonzero(np.bincount(self.codes, rows)))
        return [label for label in dict.fromkeys(labels) if label is not None]

    def _reject_missing(self, rows: Bools) -> None:
        is_missing = np.array([label is None for label in self.labels], bool)[self.codes]
        reject_rows(self.subject, np.broadcast_to(np.nan, len(rows)), missing=is_missing & rows)

    def _reject_excess(self, causes: list[Any]) -> None:
        if len(causes) > MAX_CAUSES:
            raise InputError(
                f"{self.subject} holds {len(causes):,} distinct causes, but the limit is "
                f"{MAX_CAUSES}: {format_list(causes, 5)}. Check that it is the right column, or "
                "combine the rare causes."
            )

    def _check_labels(self, causes: list[Label]) -> None:
        if any(isinstance(label, float) for label in causes):
            problem = "must hold integer codes or text"
        elif len({isinstance(label, str) for label in causes}) > 1:
            problem = "must not mix numbers with text, except for the censored rows' label"
        elif len(set(map(normalize_label, causes))) < len(causes):
            problem = "must have one spelling of each cause"
        else:
            return
        raise InputError(f"{self.subject} {problem}, but its causes are {format_list(causes)}.")


def label_causes(cause: Ints, causes: tuple[Any, ...]) -> NDArray[Any]:
    """Return the label of each number in `cause`. Censored rows get a value that is no cause.

    >>> label_causes(np.array([2, 0]), ("a", "b")), label_causes(np.array([1, 0]), (0, 1))
    (array(['b', ''], dtype='<U1'), array([ 0, -1]))
    """
    if causes and isinstance(causes[0], str):
        return np.array(["", *causes])[cause]
    return np.array([causes[0] - 1 if 0 in causes else 0, *causes])[cause]


def _convert_label(value: object) -> Label | None:
    return convert_to_labels("censored", Cells([value], np.zeros(1, np.intp), "unordered"))[0]
