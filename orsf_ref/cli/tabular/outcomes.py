"""Read follow-up times, entry times, events, causes and case weights from a file's columns."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from orsf_ref.cli.tabular.chunks import Chunk, FileColumn
from orsf_ref.cli.tabular.dates import (
    DATES_HINT,
    compute_follow_up,
    find_missing_dates,
    reject_numeric_dates,
)
from orsf_ref.cli.tabular.events import find_missing_events, read_causes, read_events
from orsf_ref.cli.tabular.numbers import NumberReader, find_missing_numbers
from orsf_ref.cli.tabular.schema import InputSchema
from orsf_ref.cli.tabular.sources import Source
from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.inputs import create_target
from orsf_ref.inputs.cells import parse_number
from orsf_ref.inputs.file_codes import select_values
from orsf_ref.inputs.messages import warn_about_input

_TIME_HINT = f"Follow-up is a number, such as days, and not a date. {DATES_HINT}"


@dataclass(frozen=True)
class SurvivalTable:
    """The arguments of `fit`, as read from a file. `y` has any causes and entry times."""

    X: pd.DataFrame
    y: NDArray[np.void]
    weight: Floats | None
    status: FileColumn
    """The event column, before its conversion to booleans."""
    subject: Ints | None = None
    """In a file for evaluation, each row's subject, if the file has the model's identifier."""
    n_dropped: int = 0
    """The number of the file's rows that were dropped because they have no outcome."""

    def count_status_values(self, event: bool) -> Counter[str]:
        """Count the texts in the event column that were read as `event`."""
        texts, codes = self.status.dictionary
        return Counter(texts[code] for code in codes[self.y["event"] == event].tolist())

    def describe_status(self) -> str:
        """List the texts that were read as an event, and those read as censoring."""
        events, censored = (
            ", ".join(f"{text!r} in {n:,} rows" for text, n in counts.most_common()) or "none"
            for counts in map(self.count_status_values, (True, False))
        )
        role = "causes" if "cause" in (self.y.dtype.names or ()) else "event"
        return f"{role}: {events}; censored: {censored}"

    def describe_dropped_rows(self) -> str:
        """Count the rows that --drop-missing-outcomes dropped."""
        return f"Dropped {self.n_dropped:,} row(s) without an outcome."


def select_rows_with_outcome(
    table: Chunk, source: Source, schema: InputSchema
) -> tuple[Chunk, int]:
    """Drop or reject the rows without a time or a status. Also return the count of dropped rows."""
    *times, status = (table[j] for j in source.header.find_all(schema.get_outcome_names()))
    if schema.time is None:
        masks = [find_missing_dates(c, select_values(c.name, schema.missing)) for c in times]
    else:
        masks = [
            find_missing_numbers(c, _select_column_codes(c.name, schema.missing)) for c in times
        ]
    masks.append(find_missing_events(status, schema))
    is_kept = ~np.any(masks, axis=0)
    if is_kept.all():
        return table, 0
    if not schema.drop_missing_outcomes:
        roles = ["a follow-up time"] * (len(times) - 1)
        roles += ["an entry time" if schema.entry else "a follow-up time", "an outcome"]
        for column, role, is_missing in zip([*times, status], roles, masks, strict=True):
            column.reject_rows(
                is_missing,
                f"it is a missing value, by default or by --missing, and each row needs {role}. "
                "Enter it, or pass --drop-missing-outcomes.",
            )
    if not is_kept.any():
        raise ValueError("No row has both a follow-up time and a status.")
    mask = pa.array(is_kept)
    arrays = [array.filter(mask) for array in table.arrays]
    kept = replace(table, arrays=arrays, line_numbers=table.line_numbers[is_kept])
    return kept, int(np.count_nonzero(~is_kept))


def read_outcomes(
    table: Chunk,
    source: Source,
    schema: InputSchema,
    date_order: str | None,
    *,
    infer_censoring: bool,
    max_known_time: float,
    causes: Sequence[Hashable] = (),
) -> tuple[NDArray[np.void], Floats | None, FileColumn]:
    """Return the `y`, `weight` and `status` of a `SurvivalTable`.

    Times that all exceed `max_known_time` are rejected if they look like dates. For
    `infer_censoring`, see `read_events`; for `causes`, `read_causes`.
    """
    header, numbers = source.header, source.numbers
    *times, status = (table[j] for j in header.find_all(schema.get_outcome_names()))
    if schema.time is None:
        time, *entries = compute_follow_up(times, date_order, schema.date_order)
    else:
        time = read_non_negative(times[0], numbers, schema.missing, "a follow-up time", _TIME_HINT)
        if time.min() > max_known_time:
            reject_numeric_dates(times[0], time)
        entries = [read_entry_times(column, numbers, schema) for column in times[1:]]
    if (entry := next(iter(entries), None)) is not None and (is_empty := entry >= time).any():
        row = int(is_empty.argmax())
        indices = header.find_matches(schema.identifier) if schema.identifier else []
        subject = f"subject {table[indices[0]].text[row].as_py()!r}" if indices else "the row"
        times[-1].reject_row(
            row,
            f"{subject} must enter before its {times[-2].name!r}, or it is never at risk. Correct "
            "the row, or delete it.",
        )
    if schema.competing_risks:
        cause, labels = read_causes(status, schema, causes)
        y = create_target(Outcome(time, cause > 0, entry=entry, cause=cause, causes=labels))
    else:
        y = create_target(Outcome(time, read_events(status, schema, infer_censoring), entry=entry))
    if schema.weights is None:
        return y, None, status
    note = " Name the weights with --weights, or pass --no-weights."
    weights = table[header.find_all([schema.weights], note)[0]]
    return y, read_non_negative(weights, numbers, schema.missing, "a weight"), status


def read_entry_times(column: FileColumn, numbers: NumberReader, schema: InputSchema) -> Floats:
    """Read a column of entry times that are numbers."""
    hint = "With --time it is a number; with --start-date and --end-date, a date."
    return read_non_negative(column, numbers, schema.missing, "an entry time", hint)


def _select_column_codes(name: str, missing: Sequence[str]) -> set[str]:
    """Return the values of --missing that name this column."""
    return select_values(name, [text for text in missing if "=" in text])


def read_non_negative(
    column: FileColumn, numbers: NumberReader, missing: Sequence[str], role: str, hint: str = ""
) -> Floats:
    """Read numbers that may not be missing. A --missing for all columns does not apply to them."""
    global_codes = [text for text in missing if "=" not in text]
    values = numbers.read(column, _select_column_codes(column.name, missing), hint)
    column.reject_rows(np.isnan(values), f"each row needs {role}. Enter it, or delete the row.")
    column.reject_rows(values < 0, f"{role} cannot be negative.")
    for code in global_codes:
        if (number := parse_number(code)) is not None and (is_code := values == number).any():
            warn_about_input(
                f"Although --missing lists it, {column.describe_cell(int(is_code.argmax()))} is "
                f"read as {role}. If the value is missing, delete the row."
            )
    return values + 0.0  # -0.0 becomes 0.0.
