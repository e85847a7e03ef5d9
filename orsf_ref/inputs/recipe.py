"""Apply the options of `orsf fit`, which a model's notes store, to tables in Python."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from orsf_ref.core.arrays import Ints
from orsf_ref.inputs.causes import label_causes
from orsf_ref.inputs.cells import Cells, parse_number
from orsf_ref.inputs.columns import Column
from orsf_ref.inputs.containers import convert_table
from orsf_ref.inputs.encoding import Encoding
from orsf_ref.inputs.file_codes import is_listed, normalize_cause, normalize_status, select_values
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.inputs.tables import open_table
from orsf_ref.utils.notes import get_stored_schema
from orsf_ref.utils.text import format_list


def recode_predictors(X: Any, encoding: Encoding, notes: Mapping[str, Any]) -> Any:
    """Apply --missing and --decimal. Return `X` itself if no value changes, or else a frame."""
    missing, labels, decimal = (_get_texts(notes, key) for key in ("missing", "labels", "decimal"))
    if not (missing or labels or decimal):
        return X
    X = convert_table(X, "X")
    table, recoded = open_table(X), {}
    for column, j in zip(encoding.columns, encoding.locate_columns(table).tolist(), strict=True):
        codes = select_values(column.name, missing)
        if not table.is_numeric[j] and column.fill is not None:
            cells = table.read_cells(j, column.name)
            _warn_of_lost_label(column, cells, select_values(column.name, labels))
            values = _replace_codes(cells.values, codes)
            if decimal and column.kind == "numeric":
                values = _replace_codes(_apply_decimal_mark(column.name, values, decimal[0]), codes)
            if any(new is not old for new, old in zip(values, cells.values, strict=True)):
                recoded[j] = np.array([*values, None], dtype=object)[cells.codes]
        elif table.is_numeric[j] and codes:
            numbers = table.read_numbers(slice(None), np.array([j]))[:, 0]
            is_code = np.isin(numbers, [n for n in map(parse_number, codes) if n is not None])
            if is_code.any():
                recoded[j] = np.where(is_code, np.nan, numbers)
    if not recoded:
        return X
    frame = _convert_to_pandas(X)
    for j, array in recoded.items():
        frame.isetitem(j, array)
    return frame


def recode_target(y: Any, notes: Mapping[str, Any], causes: Sequence[Hashable] = ()) -> Any:
    """Apply --event-value, --entry and a model's `causes`, if `y` has the file's event column."""
    events, names, entry = (_get_texts(notes, key) for key in ("event_values", "event", "entry"))
    if not (names and (events or entry or causes)):
        return y
    y = convert_table(y, "y")
    if isinstance(y, np.ndarray):
        # A boolean field, such as that of survival_target, already marks the events.
        fields = (y.dtype.names or ()) if y.ndim == 1 else ()
        if names[0] not in fields or any(y.dtype[name].kind == "b" for name in fields):
            return y
        return recode_target(_convert_to_pandas(y), notes, causes).to_records(index=False)
    if not nw.dependencies.is_into_dataframe(y) or names[0] not in (frame := _convert_to_pandas(y)):
        return y
    status, censored = frame.pop(names[0]), _get_texts(notes, "censored_values")
    if causes and "event" in frame:
        return y  # It has the fields of competing_risks_target.
    if causes:
        index = _match_status(status, causes, censored, normalize_cause)
        columns = {"event": index >= 0, "cause": label_causes(index + 1, tuple(causes))}
    elif events and status.dtype.kind == "b" and not {*map(str.lower, events)} & {"true", "false"}:
        return y  # The caller has compared the column with its event value.
    else:
        censored = censored if events else ["0", *censored]
        columns = {"event": _match_status(status, events or ["1"], censored, normalize_status) >= 0}
    roles = {name: role for role in ("time", "entry") for name in _get_texts(notes, role)}
    return frame.rename(columns=roles).assign(**columns)


def _match_status(
    status: Any, events: Sequence[Hashable], censored: list[str], normalize: Callable[[str], Any]
) -> Ints:
    """Return the index in `events` of each value in the series `status`, or -1 for censoring."""
    indices = dict.fromkeys(map(normalize, censored), -1)
    indices |= {normalize(str(value)): index for index, value in enumerate(events)}
    keys = [normalize(str(value).strip()) for value in status]
    if unknown := set(keys).difference(indices):
        raise ValueError(
            f"The column {status.name!r} of y holds {format_list(sorted(unknown, key=str))}, but "
            f"the model was fitted to {format_list([*events, *censored])}. Build y with "
            "survival_target or competing_risks_target."
        )
    return np.array([indices[key] for key in keys], dtype=np.intp)


def _get_texts(notes: Mapping[str, Any], key: str) -> list[str]:
    """Return a field of the stored schema as a list, which is empty if it is absent or invalid."""
    value = get_stored_schema(notes).get(key)
    if isinstance(value, str):
        return [value]
    return list(map(str, value)) if isinstance(value, list | tuple) else []


def _convert_to_pandas(table: Any) -> Any:
    """Return a new pandas frame, whose columns can be replaced without changing `table`."""
    import pandas as pd

    if nw.dependencies.is_into_dataframe(table):
        return nw.from_native(table, eager_only=True).to_pandas().copy(deep=False)
    return pd.DataFrame(table)


def _replace_codes(values: list[Any], codes: set[str]) -> list[Any]:
    return [None if is_listed(str(x).strip(), codes) else x for x in values]


def _apply_decimal_mark(name: str, values: list[Any], mark: str) -> list[Any]:
    """Parse the numbers that are stored as text, unless one of them has another decimal mark."""
    import pyarrow as pa

    from orsf_ref.inputs.decimal_marks import AMBIGUOUS_NUMBER, NUMBER_PATTERNS, convert_numbers

    texts = [x.strip() if isinstance(x, str) else "" for x in values]
    marked = [text for text in texts if re.search(r"[.,]\d", text)]
    if mark not in NUMBER_PATTERNS or not all(
        re.fullmatch(NUMBER_PATTERNS[mark], t) for t in marked
    ):
        return values
    is_ambiguous = all("." in text and re.fullmatch(AMBIGUOUS_NUMBER, text) for text in marked)
    if mark == "comma" and marked and is_ambiguous:
        raise ValueError(
            f"Column {name!r} holds the text {marked[0]!r}, and the model was fitted with "
            "--decimal comma, so its point may group thousands. Convert the column to numbers."
        )
    numbers = convert_numbers(pa.array(texts, pa.string()), mark).tolist()
    return [x if np.isnan(number) else number for x, number in zip(values, numbers, strict=True)]


def _warn_of_lost_label(column: Column, cells: Cells, labels: set[str]) -> None:
    """Warn if a column of text has missing values, and lacks a category that --label declared."""
    lost = [x for x in labels if x in column.labels and x not in map(str, cells.values)]
    if lost and cells.declared_kind is None and (cells.codes < 0).any():
        warn_about_input(
            f"Column {column.name!r} has missing values, and lacks the category {lost[0]!r}. "
            "pandas reads that text as missing, unless it is given keep_default_na=False."
        )
