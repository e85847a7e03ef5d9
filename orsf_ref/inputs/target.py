"""Build the outcome `y`, and read it back as a validated `Outcome`."""

from collections.abc import Sized
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats
from orsf_ref.inputs.alignment import require_same_order
from orsf_ref.inputs.causes import CauseColumn, label_causes
from orsf_ref.inputs.fields import (
    get_fields,
    identify_fields,
    read_indicator,
    reject_censoring_name,
)
from orsf_ref.inputs.subjects import check_intervals, number_subjects
from orsf_ref.inputs.tables import count_rows
from orsf_ref.inputs.vectors import describe_column, read_non_negative
from orsf_ref.inputs.weights import check_weights
from orsf_ref.utils.errors import Hint, InputError


def survival_target(
    time: ArrayLike, event: ArrayLike, entry: ArrayLike | None = None
) -> NDArray[np.void]:
    """Join follow-up times and event indicators into the `y` that forests and metrics take.

    Parameters
    ----------
    time
        Time to the event or to censoring: finite and not negative.
    event
        True or 1 where the event was observed, False or 0 where the row is censored. If it is a
        series named like `censored` or `alive`, it must be boolean, as a comparison is.
    entry
        For delayed entry, or for an interval of follow-up: a row is at risk when entry < t <= time.
        The intervals are checked where `y` is used, so that an error can name the subject.

    Returns
    -------
    A structured array with the fields "event" and "time", as scikit-survival makes it; and
    "entry", if that is passed.

    Examples
    --------
    >>> survival_target([5, 8.5], [1, 0]).tolist()
    [(True, 5.0), (False, 8.5)]
    """
    times, entries = _read_times(time, entry, event=event)
    events = read_indicator(event, describe_column("event", getattr(event, "name", None)))
    if np.asarray(event).dtype != np.bool_:
        reject_censoring_name(getattr(event, "name", None))
    _require_length(times, event=events)
    return create_target(Outcome(times, events, entry=entries))


def competing_risks_target(
    time: ArrayLike, cause: ArrayLike, entry: ArrayLike | None = None, censored: Any = 0
) -> NDArray[np.void]:
    """Join follow-up times and the causes that end them into the `y` of competing risks.

    Parameters
    ----------
    time
        Time to the first event of any cause, or to censoring: finite and not negative.
    cause
        Integer codes or text labels of at most 20 causes, and `censored` for the censored rows.
    entry
        As in `survival_target`.
    censored
        The code or label of the censored rows, or None if no row is censored.

    Returns
    -------
    A structured array with the fields "event" (of any cause), "time" and "cause"; and "entry", if
    that is passed. A censored row's cause is "" among labels, and 0 among codes (or, if 0 is a
    cause, the lowest code minus 1).

    Examples
    --------
    >>> competing_risks_target([5, 8.5, 2], ["relapse", 0, "death"]).tolist()
    [(True, 5.0, 'relapse'), (False, 8.5, ''), (True, 2.0, 'death')]
    """
    times, entries = _read_times(time, entry, cause=cause)
    column = CauseColumn(cause, describe_column("cause", getattr(cause, "name", None)))
    _require_length(times, cause=column.codes)
    return create_target(column.create_outcome(times, column.find_events(censored), entries))


def create_target(outcome: Outcome) -> NDArray[np.void]:
    """Return `outcome` as a `y`: the inverse of `read_outcome`."""
    fields = {"event": outcome.event, "time": outcome.time}
    if outcome.cause is not None:
        fields["cause"] = label_causes(outcome.cause, outcome.causes)
    if outcome.entry is not None:
        fields["entry"] = outcome.entry
    y = np.empty(len(outcome), [(name, values.dtype) for name, values in fields.items()])
    for name, values in fields.items():
        y[name] = values
    return y


def read_outcome(y: Any, groups: ArrayLike | None = None) -> Outcome:
    """Return the checked outcome of any `y`, with the subjects that `groups` labels.

    >>> outcome = read_outcome(competing_risks_target([5, 8.5, 2], [7, 0, 3]))
    >>> outcome.cause, outcome.causes
    (array([2, 0, 1]), (3, 7))
    """
    outcome = _read_fields(y)
    if groups is not None:
        require_same_order(y=y, groups=groups)
        outcome = replace(outcome, subject=number_subjects(groups, outcome.time[:, np.newaxis]))
    check_intervals(outcome, groups)
    return outcome


def check_outcomes(
    X: Any, y: Any, sample_weight: ArrayLike | None, groups: ArrayLike | None = None
) -> tuple[Outcome, Floats]:
    """Return the checked outcomes, subjects and case weights that go with the rows of `X`."""
    outcome = read_outcome(y, groups)
    if (n_rows := count_rows(X)) != len(outcome):
        raise ValueError(f"X has {n_rows:,} rows, but y has {len(outcome):,}.")
    require_same_order(X=X, y=y, sample_weight=sample_weight, groups=groups)
    return outcome, check_weights(sample_weight, n_rows)


def require_event(y: object, weight: Floats | None = None) -> None:
    """Raise an error unless `y` has an event in a row of positive weight.

    It takes `y` and not its `Outcome`, because the message names the user's column.
    """
    fields = get_fields(y)
    _, name = identify_fields(fields)
    subject = describe_column("event", name)
    event = read_indicator(fields[name], subject)
    if not event.any():
        raise InputError(
            f"{subject} holds no event: all {len(event)} sample(s) are censored.",
            hint=Hint.MARK_EVENTS,
        )
    if weight is not None and not weight[event].any():
        raise ValueError(f"{subject} holds no event in a row whose weight is above zero.")


def _read_fields(y: Any) -> Outcome:
    fields = get_fields(y)
    time_name, event_name = identify_fields(fields)
    # scikit-survival's boolean field marks events under any name, such as "cens".
    if not (isinstance(y, np.ndarray) and fields[event_name].dtype == np.bool_):
        reject_censoring_name(event_name)
    time = read_non_negative(fields.pop(time_name), describe_column("time", time_name))
    event = read_indicator(fields.pop(event_name), describe_column("event", event_name))
    entry = _read_entry(fields.get("entry"))
    if "cause" not in fields:
        return Outcome(time, event, entry=entry)
    column = CauseColumn(fields["cause"], describe_column("cause", None))
    return column.create_outcome(time, event, entry)


def _read_times(time: Any, entry: Any, **status: Any) -> tuple[Floats, Floats | None]:
    require_same_order(time=time, **status, entry=entry)
    times = read_non_negative(time, describe_column("time", getattr(time, "name", None)))
    if (entries := _read_entry(entry)) is not None:
        _require_length(times, entry=entries)
    return times, entries


def _read_entry(entry: Any) -> Floats | None:
    if entry is None:
        return None
    return read_non_negative(entry, describe_column("entry", getattr(entry, "name", None)))


def _require_length(time: Floats, **columns: Sized) -> None:
    for name, column in columns.items():
        if len(column) != len(time):
            raise ValueError(f"time has {len(time):,} rows but {name} has {len(column):,}.")
