"""Build intervals of follow-up from a table of visits."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from orsf_ref.core.arrays import Bools, Ints
from orsf_ref.inputs.cells import convert_to_labels, factorize
from orsf_ref.inputs.containers import convert_table
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.inputs.subjects import number_subjects
from orsf_ref.inputs.target import (
    competing_risks_target,
    create_target,
    read_outcome,
    survival_target,
)
from orsf_ref.inputs.vectors import describe_column, read_labels, read_numbers, reject_rows
from orsf_ref.utils.errors import InputError
from orsf_ref.utils.text import format_list


def build_intervals(
    visits: Any,
    *,
    subject: str,
    visit_time: str,
    time: str,
    event: str | None = None,
    cause: str | None = None,
    censored: Any = 0,
) -> tuple[Any, NDArray[np.void], NDArray[Any]]:
    """Convert a table of visits to intervals, whose predictors are known when each one starts.

    An interval runs from one visit to the subject's next, or to the end of follow-up. A missing
    value is replaced with the subject's last observed one, and never with a later one. Visits at
    or after the end are dropped, and those before time 0 supply the values at 0. Rows with one
    subject and visit time are merged; where they disagree, the later row of the table counts.

    Parameters
    ----------
    visits
        A pandas or polars frame, or an Arrow table, with one row per visit, in any order. Every
        column that the other parameters do not name is a predictor.
    subject
        The column that identifies the subjects.
    visit_time
        The column with the time of each visit, on the scale of `time`.
    time
        The column with the end of the subject's follow-up, which is equal in all of their rows.
    event, cause
        Pass one of them: the column that says how the subject's follow-up ended, as for
        `survival_target` or `competing_risks_target`.
    censored
        With `cause`, the code or label of the censored subjects.

    Returns
    -------
    `X`, `y` and `groups` for `fit`. Subjects are in order of appearance, and their intervals in
    order of time. `X` is of the same library as `visits`.

    Examples
    --------
    >>> visits = {"id": [7, 7, 7], "day": [0, 30, 90], "end": [90] * 3, "died": [1] * 3}
    >>> visits |= {"dose": [5, None, 20]}
    >>> X, y, _ = build_intervals(visits, subject="id", visit_time="day", time="end", event="died")
    >>> X["dose"].tolist(), y[["entry", "time", "event"]].tolist()
    ([5.0, 5.0], [(0.0, 30.0, False), (30.0, 90.0, True)])
    """
    status = event if cause is None else cause
    if status is None or (event is not None and cause is not None):
        raise InputError(f"Pass either event or cause; got event={event!r} and cause={cause!r}.")
    frame = _open_frame(visits, [subject, visit_time, time, status])
    groups, starts, ends, codes = (
        frame.get_column(name).to_native() for name in (subject, visit_time, time, status)
    )
    if cause is None:
        final = survival_target(ends, codes)
    else:
        final = competing_risks_target(ends, codes, censored=censored)
    number, labels = number_subjects(groups, frame.to_native()), read_labels(groups)
    first_row = np.unique(number, return_index=True)[1]
    if (differs := final != final[first_row[number]]).any():
        raise InputError(
            f"Subject {labels[differs][0]!r:.80} has several values of {time!r} or {status!r}. "
            "They describe the end of follow-up, so they must be equal in all of a subject's rows."
        )
    description = describe_column("visit_time", visit_time)
    start = read_numbers(starts, description)
    reject_rows(description, start, missing=np.isnan(start), infinite=np.isinf(start))

    rows = np.lexsort((start, number))
    entry = np.maximum(start, 0)
    rows = rows[entry[rows] < final["time"][rows]]
    _report_dropped_subjects(np.delete(labels[first_row], number[rows]).tolist(), len(rows))
    is_first = np.diff(number[rows], prepend=-1) != 0
    is_last = np.roll(is_first, -1)
    is_kept = is_last | (entry[rows] != np.roll(entry[rows], -1))
    kept, is_last = rows[is_kept], is_last[is_kept]

    predictors, columns = frame.drop(subject, visit_time, time, status), []
    for column in predictors.iter_columns():
        source = _find_last_observed(_find_missing(column)[rows] & ~is_first)
        columns.append(nw.maybe_reset_index(column[rows[source[is_kept]]]))
    X = nw.maybe_reset_index(predictors[kept]).with_columns(columns).to_native()

    outcome = read_outcome(final[kept])
    intervals = replace(
        outcome,
        entry=entry[kept],
        time=np.where(is_last, outcome.time, np.roll(entry[kept], -1)),
        event=outcome.event & is_last,
        cause=None if outcome.cause is None else outcome.cause * is_last,
    )
    return X, create_target(intervals), frame.get_column(subject).to_numpy()[kept]


def _open_frame(visits: Any, names: list[str]) -> nw.DataFrame[Any]:
    """Return `visits` as a frame that has the distinct columns `names`, and a predictor."""
    frame = nw.from_native(convert_table(visits, "visits"), pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"visits must be a table with named columns; got {type(visits).__name__}.")
    if not all(isinstance(name, str) and name in frame.columns for name in names):
        raise InputError(
            "subject, visit_time, time and event or cause must be names of columns. Got "
            f"{format_list(names)}, but visits has {format_list(frame.columns)}."
        )
    if not len(set(names)) == len(names) < len(frame.columns):
        raise InputError(
            "visits must have a predictor, besides distinct columns for subject, visit_time, time "
            f"and event or cause; got {format_list(names)} of {format_list(frame.columns)}."
        )
    return frame


def _report_dropped_subjects(dropped: list[Any], n_visits: int) -> None:
    if not n_visits:
        raise InputError(
            "No visit is before the end of follow-up. visit_time and time must be on one scale."
        )
    if dropped:
        warn_about_input(
            f"{len(dropped):,} subject(s) have no visit before their end of follow-up, and are "
            f"dropped: {format_list(dropped, 5)}."
        )


def _find_missing(column: Any) -> Bools:
    """Return a mask of the cells of a narwhals series that a forest reads as missing."""
    if column.dtype.is_numeric():
        return np.isnan(read_numbers(column.to_numpy(), describe_column("predictor", column.name)))
    cells = factorize(column.name, column.to_list())._replace(declared_kind="unordered")
    return np.array([x is None for x in convert_to_labels(column.name, cells)])[cells.codes]


def _find_last_observed(is_missing: Bools) -> Ints:
    """Return, for each index, the last index up to it where `is_missing` is False."""
    return np.maximum.accumulate(np.where(is_missing, 0, np.arange(len(is_missing))))
