"""Compute follow-up from columns of dates, and reject dates that are given as follow-up."""

import calendar
import re
from collections.abc import Collection, Sequence
from datetime import date

import numpy as np
import pandas as pd

from orsf_ref.cli.tabular.chunks import FileColumn
from orsf_ref.cli.tabular.numbers import find_missing_numbers
from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.inputs.inference import COMPACT_DATE
from orsf_ref.inputs.screening import MIN_ROWS

DATES_HINT = "To compute follow-up from two dates, pass --start-date and --end-date."
MIN_SERIAL_DATE = 10_000
"""As days since 1900, 1960 or 1970, the dates of a study exceed this."""

_ORDERS = ("dmy", "mdy", "ymd")
_DATE = re.compile(
    r"(?:(\d{4})(\d\d)(\d\d)|(\d{1,4}|[a-z]+)[-/., ]*(\d\d?(?!\d)|[a-z]+)[-/., ]*(\d{1,4}))"
    r"(?:[T :]+(\d\d?:\d\d.*))?",
    re.IGNORECASE,
)
_MONTHS = {
    name.lower(): number
    for number in range(1, 13)
    for name in (calendar.month_name[number], calendar.month_abbr[number])
} | {"sept": 9}
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|dt|datum)(?![a-z])|date$)|[a-z]Date|DT$")
_DATE_RANGES = {
    "calendar years": (1950, 2050),
    "Excel's serial numbers of dates": (29_221, 54_789),  # 1980 to 2050
    "Unix timestamps": (6e8, 2.6e9),
}
_VALID_DAYS = date(1600, 1, 1).toordinal(), date(2500, 1, 1).toordinal()
_PLACEHOLDER_DAYS = [
    date.fromisoformat(text).toordinal()
    for text in ("1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "2099-12-31")
]
_MAX_DISTANCE_DAYS = 3652
"""One of `_PLACEHOLDER_DAYS` is a real date if another date of the file is this close to it."""


def find_missing_dates(column: FileColumn, missing: Collection[str]) -> Bools:
    """Return the mask of the missing dates. An unambiguous date in `missing` matches any format."""
    is_missing = find_missing_numbers(column, missing)
    if missing_days := [days for days in map(_parse_possible_days, missing) if len(days) == 1]:
        texts, codes = column.dictionary
        is_code = np.array([_parse_possible_days(text) in missing_days for text in texts])
        is_missing = is_missing | is_code[codes]
    return is_missing


def compute_follow_up(
    columns: Sequence[FileColumn], order: str | None, default_order: str | None
) -> list[Floats]:
    """Return the days from `columns[0]` to each other; whole days, unless all have times of day.

    `order` is --date-order. Without it, `default_order` settles only what is ambiguous.
    """
    days = {o: [_parse_days(c, o) for c in columns] for o in ([order] if order else _ORDERS)}
    n_invalid = {o: int(np.isnan(values).sum()) for o, values in days.items()}
    best = min(n_invalid, key=lambda o: (n_invalid[o], o != default_order))
    for column, values in zip(columns, days[best], strict=True):
        column.reject_rows(
            np.isnan(values),
            f"it is not a date in the order {best} of --date-order, nor one such as 2020-01-31. "
            "In a spreadsheet, format the cell as a date.",
        )
    for other in (o for o in days if not n_invalid[o] and best != default_order):
        for column, first, second in zip(columns, days[best], days[other], strict=True):
            column.reject_rows(
                first != second,
                f"the order of its day and month is ambiguous. Pass --date-order {best} or "
                f"--date-order {other}.",
            )
    _reject_placeholders(columns, np.array(days[best]))
    follow_up = np.array(days[best][1:]) - days[best][0]
    seconds = [values for values in map(_parse_seconds, columns) if values is not None]
    if len(seconds) == len(columns):
        follow_up += (np.array(seconds[1:]) - seconds[0]) / 86_400
    for column, values in zip(columns[1:], follow_up, strict=True):
        column.reject_rows(values < 0, f"it is before that row's {columns[0].name!r}.")
    return list(follow_up)


def reject_numeric_dates(column: FileColumn, values: Floats) -> None:
    """Raise an error if all the follow-up times in `values` look like dates."""
    lower, upper = values.min(), values.max()
    kinds = [
        kind
        for kind, (first, last) in _DATE_RANGES.items()
        if len(values) >= MIN_ROWS and first <= lower and upper <= last
    ]
    if lower >= MIN_SERIAL_DATE:
        if all(COMPACT_DATE.fullmatch(f"{value:.0f}") for value in np.unique(values)):
            kinds.append("dates in the form yyyymmdd")
        if _DATE_NAME.search(column.name):
            kinds.append("serial numbers of dates")
    if kinds:
        column.reject_row(
            0,
            f"the column seems to hold {kinds[0]}, not follow-up times. {DATES_HINT} If these are "
            f"follow-up times, fit with --numeric {column.name!r}.",
        )


def _reject_placeholders(columns: Sequence[FileColumn], days: Floats) -> None:
    """Reject a database's code for an unknown date. `days` has one row for each of `columns`."""
    is_placeholder = (days < _VALID_DAYS[0]) | (days > _VALID_DAYS[1])
    other_days = days[~np.isin(days, _PLACEHOLDER_DAYS)]
    for day in _PLACEHOLDER_DAYS:
        if not (np.abs(other_days - day) <= _MAX_DISTANCE_DAYS).any():
            is_placeholder |= days == day
    for column, values, rows in zip(columns, days, is_placeholder, strict=True):
        code = f"{column.name}={date.fromordinal(int(values[rows.argmax()]))}"
        column.reject_rows(
            rows,
            "it seems to be a placeholder for an unknown date. Enter the date, which for a "
            f"censored row ends at the last contact; or pass --missing {code!r} with "
            "--drop-missing-outcomes.",
        )


def _parse_possible_days(text: str) -> set[float]:
    """Return the day numbers that `text` may mean, in any order of day, month and year."""
    return {day for order in _ORDERS if not np.isnan(day := _parse_day(text, order))}


def _parse_days(column: FileColumn, order: str) -> Floats:
    """Return each row's day number, or NaN if it is not a date in that `order`."""
    texts, codes = column.dictionary
    return np.array([_parse_day(text, order) for text in texts], dtype=np.float64)[codes]


def _parse_day(text: str, order: str) -> float:
    if (match := _DATE.fullmatch(text)) is None:
        return np.nan
    parts: Sequence[str] = [part.lower() for part in match.groups()[:6] if part]
    if parts[0].isalpha():
        order = "mdy"
    elif len(parts[0]) == 4:
        order = "ymd"
    elif parts[1].isalpha() and (order == "mdy" or len(parts[2]) == 4):
        order = "dmy"
    day, month, year = (parts[order.index(field)] for field in "dmy")
    if len(year) not in (2, 4) or not year.isdecimal():
        return np.nan
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # As in POSIX's %y.
    try:
        return date(century + int(year), _MONTHS.get(month) or int(month), int(day)).toordinal()
    except ValueError:
        return np.nan


def _parse_seconds(column: FileColumn) -> Floats | None:
    """Return each row's seconds after midnight UTC, or None if no row has a time of day."""
    texts, codes = column.dictionary
    clocks = [match[7] or "00:00" for match in map(_DATE.fullmatch, texts) if match]
    if all(re.fullmatch(r"[0:.]+Z?", clock) for clock in clocks):
        return None
    stamps = [f"1970-01-01 {clock}" for clock in clocks]
    times = pd.to_datetime(stamps, format="mixed", utc=True, errors="coerce")
    seconds: Floats = (times - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()[codes]
    column.reject_rows(np.isnan(seconds), "its time of day is invalid.")
    return seconds
