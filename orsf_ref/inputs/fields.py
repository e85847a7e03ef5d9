"""Find the columns of a `y` in any container, and read its event column."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from orsf_ref.core.arrays import Bools
from orsf_ref.inputs.containers import convert_table
from orsf_ref.inputs.event_names import may_mark_censoring
from orsf_ref.inputs.vectors import describe_column, read_numbers, reject_rows
from orsf_ref.utils.text import format_list

_FIELD_NAMES = {"event", "time", "cause", "entry"}
_Y_HINT = "Build y with survival_target(time, event), or competing_risks_target(time, cause)."


def get_fields(y: Any) -> dict[Any, Any]:
    """Return the columns of `y` by name: any two, or "event", "time" and "cause" or "entry"."""
    if y is None:
        raise ValueError(f"This call requires y to be passed, but the target y is None. {_Y_HINT}")
    names: Any = ()
    y = convert_table(y, "y")
    if isinstance(y, np.ndarray) and y.ndim == 1:
        names = y.dtype.names or ()
    elif nw.dependencies.is_into_dataframe(y):
        names = y.column_names if nw.dependencies.is_pyarrow_table(y) else y.columns
    is_valid = len(names) == 2 or {"event", "time"} < set(names) <= _FIELD_NAMES
    if not is_valid or len(set(names)) < len(names):
        raise ValueError(
            "y must hold a time and an event for each row, as two named fields or columns; with "
            "more, their names must be 'event', 'time', and 'cause' or 'entry' or both. Got "
            f"{type(y).__name__} with {format_list(list(names)) or 'no names'}. {_Y_HINT}"
        )
    return {name: y[name] for name in names}


def identify_fields(fields: dict[Any, Any]) -> tuple[Any, Any]:
    """Return the names of the time and the event, by the first criterion that only one meets."""
    if len(fields) > 2:
        return "time", "event"
    first, second = fields
    values = {name: np.asarray(column) for name, column in fields.items()}

    def iterate_event_criteria(name: Any) -> Any:
        yield values[name].dtype == np.bool_
        yield str(name).lower() != "time"
        yield str(name).lower() in ("event", "status")
        # An event column with a missing or invalid code is identified too, so the error names it.
        codes = read_numbers(fields[name], describe_column("outcome", name))
        yield bool(np.all(np.isin(codes, (0, 1)) | np.isnan(codes)))
        yield bool(np.all(np.isin(codes, (0, 1, 2)) | np.isnan(codes)))

    for is_first, is_second in zip(*map(iterate_event_criteria, fields), strict=True):
        if is_first != is_second:
            return (second, first) if is_first else (first, second)
    raise ValueError(f"Cannot infer whether {first!r} or {second!r} is the event. {_Y_HINT}")


def read_indicator(column: Any, subject: str) -> Bools:
    """Return a column of booleans, or of 0 and 1, as a new boolean vector."""
    if type(column) is np.ndarray and column.dtype == np.bool_ and column.ndim == 1:
        return np.not_equal(column, False)
    values = read_numbers(column, subject, " Compare it with the value that means an event.")
    reject_rows(subject, values, missing=np.isnan(values))
    event: Bools = values == 1
    if np.all(event | (values == 0)):
        return event
    codes = [int(code) if code.is_integer() else code for code in np.unique(values).tolist()]
    raise ValueError(
        f"{subject} must be boolean or 0/1, but holds {format_list(codes)}. "
        "If 1 means censored and 2 the event, pass `event == 2`. If the codes are competing risks, "
        "build y with competing_risks_target(time, cause), and fit ObliqueCompetingRisksForest."
    )


def reject_censoring_name(name: object) -> None:
    """Raise an error if 1 may mark the censored rows in an event column called `name`."""
    if may_mark_censoring(name):
        raise ValueError(
            f"The column {name!r} seems to mark the censored rows, but True or 1 must mark an "
            f"event. If 0 marks the event, pass survival_target(time, table[{name!r}] == 0); if 1 "
            "does, compare the column with 1."
        )
