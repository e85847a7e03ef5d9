"""Number the subjects, and validate their intervals of follow-up."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Ints, sort_by_keys
from orsf_ref.inputs.alignment import require_same_order
from orsf_ref.inputs.tables import count_rows
from orsf_ref.inputs.vectors import describe_column, read_labels, reject_rows
from orsf_ref.utils.errors import InputError

ROUNDING_TOLERANCE = 1e-13
"""A smaller relative gap between intervals is unintended, and would censor at a landmark."""


def number_subjects(groups: ArrayLike, X: Any) -> Ints:
    """Validate `groups` against the rows of `X`, and number its labels in order of appearance.

    >>> number_subjects(["b", "a", "b"], np.zeros((3, 1))).tolist()
    [0, 1, 0]
    """
    import pandas as pd

    require_same_order(X=X, groups=groups)
    subject = describe_column("groups", getattr(groups, "name", None))
    labels = np.asarray(groups) if _has_integer_dtype(groups) else read_labels(groups)
    if labels.ndim != 1:
        raise ValueError(
            f"{subject} must hold one subject label for each row, as in groups=table['id']; "
            f"got {type(groups).__name__} of shape {labels.shape}."
        )
    if len(labels) != (n_rows := count_rows(X)):
        raise ValueError(f"{subject} has {len(labels):,} values for {n_rows:,} rows.")
    try:
        codes, _ = pd.factorize(labels)
    except TypeError as error:
        raise TypeError(f"{subject} must hold hashable labels: {error}.") from None
    reject_rows(subject, np.full(n_rows, np.nan), missing=codes < 0)
    return codes


def _has_integer_dtype(groups: ArrayLike) -> bool:
    """Return whether `groups` has a NumPy integer dtype, and no mask that could hide a value."""
    dtype = getattr(groups, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "iu" and not np.ma.isMaskedArray(groups)


def check_intervals(outcome: Outcome, groups: ArrayLike | None = None) -> None:
    """Reject empty or overlapping intervals, and an event before a subject's last interval.

    `groups` holds the labels of `outcome.subject`, for the messages. Gaps between intervals are
    valid. Without entry times, the rows are not intervals, and nothing is checked.
    """
    entry, time, subject = outcome.entry, outcome.time, outcome.subject
    if entry is None:
        return

    def describe_owner(row: int) -> str:
        if groups is None:
            return f"The row at position {row}"
        return f"Subject {read_labels(groups)[row]!r:.80}"

    def format_interval(row: int) -> str:
        return f"({entry[row]:.15g}, {time[row]:.15g}]"

    def format_count(is_invalid: Bools) -> str:
        return f"This occurs in {is_invalid.sum():,} row(s)."

    if (is_empty := entry >= time).any():
        row = int(is_empty.argmax())
        raise InputError(
            f"{describe_owner(row)} has its entry at or after its exit: {format_interval(row)}. "
            f"{format_count(is_empty)} A row is at risk when entry < t <= time, so correct the "
            "times, or drop the rows without follow-up."
        )
    if subject is None:
        return
    order = sort_by_keys(subject, entry)
    is_same_subject = subject[order[1:]] == subject[order[:-1]]
    earlier, later = order[:-1][is_same_subject], order[1:][is_same_subject]
    distance = np.abs(entry[later] - time[earlier])
    for is_invalid, problem, remedy in (
        (
            (distance > 0) & (distance < ROUNDING_TOLERANCE * time[earlier]),
            "the intervals {} and {}, whose common end differs by a rounding error",
            "Round the entry and exit times, so that each entry equals the exit before it.",
        ),
        (
            entry[later] < time[earlier],
            "overlapping intervals, {} and {}",
            "With entry times, each label in groups must identify one subject, who is in at most "
            "one row at a time.",
        ),
        (
            outcome.event[earlier],
            "an event at the end of {}, before the interval {}",
            "Only a subject's last interval can end in an event: mark the others as censored, or "
            "drop the follow-up after the first event.",
        ),
    ):
        if is_invalid.any():
            first, second = earlier[is_invalid][0], later[is_invalid][0]
            details = problem.format(format_interval(first), format_interval(second))
            raise InputError(
                f"{describe_owner(first)} has {details}, at positions {first} and {second}. "
                f"{format_count(is_invalid)} {remedy}"
            )
