"""Reject predictors that reveal the outcome, in any form that the outcome can take."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats, Ints, divide_or_zero, sort_by_keys
from orsf_ref.inputs.cells import Cells, convert_to_labels, has_only_numbers, parse_numbers
from orsf_ref.inputs.leak_detector import LeakDetector
from orsf_ref.inputs.leak_patterns import is_entry_proxy, mask_mode
from orsf_ref.inputs.tables import Table, get_column_name, open_table
from orsf_ref.utils.errors import Hint, InputError

_CHUNK_CELLS = 2**22


class _View(NamedTuple):
    """One form of the outcome, with one kind of event."""

    detector: LeakDetector
    qualifier: str
    """Continues the description of a leak."""
    last_row: Ints | None
    """If the view has one row per subject: for each row of positive weight, its subject's last."""


@np.errstate(invalid="ignore")
def reject_leaks(X: object, outcome: Outcome, weight: Floats) -> None:
    """Raise `InputError` if a column of `X` reveals the outcome.

    >>> days = np.arange(1.0, 41)
    >>> reject_leaks(np.c_[days % 7, -np.log(days)], Outcome(days, days % 2 == 0), np.ones(40))
    Traceback (most recent call last):
    orsf_ref.utils.errors.InputError: Column 'x1' is a copy of the follow-up time...
    """
    table, rows = open_table(X), np.flatnonzero(weight)
    for view in _iterate_views(outcome, rows):
        for j, values, finding in _find_leaks(table, view.detector):
            if view.last_row is not None and not np.array_equal(
                values[rows], values[view.last_row], equal_nan=True
            ):
                continue  # The value of a time-varying predictor at the last visit is no baseline.
            if not _follows_entry(values[rows], outcome[rows]):
                raise InputError(
                    f"Column {get_column_name(table, j)!r} {finding}{view.qualifier}, so it seems "
                    "to be part of the outcome.",
                    hint=Hint.ALLOW_LEAKS,
                )


def _iterate_views(outcome: Outcome, rows: Ints) -> Iterator[_View]:
    """Yield the views of `rows`: the intervals, and each subject's whole follow-up."""
    if outcome.entry is None:
        if outcome.subject is not None:  # A subject's other rows are no further evidence.
            rows = rows[np.unique(outcome.subject[rows], return_index=True)[1]]
        yield from _iterate_scales(outcome[rows], rows)
        return
    yield from _iterate_scales(outcome[rows], rows)
    if outcome.subject is not None:
        subject = np.unique_inverse(outcome.subject[rows]).inverse_indices
        order, stop = rows[sort_by_keys(subject, outcome.time[rows])], np.bincount(subject).cumsum()
        first, last = order[np.append(0, stop[:-1])], order[stop - 1]
        if len(last) < len(rows):
            whole = replace(outcome[last], entry=outcome.entry[first])
            yield from _iterate_scales(whole, last, last[subject])


def _iterate_scales(outcome: Outcome, rows: Ints, last_row: Ints | None = None) -> Iterator[_View]:
    """Yield a view for any event and for each cause, by time and by the time since entry."""
    scales = {"": outcome}
    if outcome.entry is not None and outcome.entry.any():
        duration = outcome.time - outcome.entry
        scales[" (with time counted from entry)"] = replace(outcome, time=duration, entry=None)
    for scale, scaled in scales.items():
        if scaled.event.any():
            yield _View(LeakDetector(rows, scaled, tests_groups=True), scale, last_row)
        for number, label in enumerate(outcome.causes, 1):
            if (selected := scaled.select_cause(number)).event.any():
                detector = LeakDetector(rows, selected, tests_groups=False)
                yield _View(detector, f" (for the cause {label!r}){scale}", last_row)


def _find_leaks(table: Table, detector: LeakDetector) -> Iterator[tuple[int, Floats | Ints, str]]:
    """Yield the index of each column that fails a test, its numbers or codes, and the finding."""
    numeric = np.flatnonzero(table.is_numeric)
    width = max(_CHUNK_CELLS // table.shape[0], 1)
    for start in range(0, len(numeric), width):
        columns = numeric[start : start + width]
        block = table.read_numbers(slice(None), columns)
        for k, finding in detector.describe_block(block):
            yield int(columns[k]), block[:, k].astype(float), finding
    for j in np.flatnonzero(~table.is_numeric).tolist():
        name = get_column_name(table, j)
        cells = table.read_cells(j, name)
        if is_numeric := has_only_numbers(cells):
            values = parse_numbers(name, cells, None)
            for _, finding in detector.describe_block(values[:, np.newaxis]):
                yield j, values, finding
        if cells.declared_kind or not is_numeric:
            codes = _merge_missing(name, cells)
            if category_finding := detector.describe_categories(codes):
                yield j, codes, category_finding


def _merge_missing(name: str, cells: Cells) -> Ints:
    """Return each row's category code, with 0 for every kind of missing value."""
    is_missing = np.array([*(label is None for label in convert_to_labels(name, cells)), True])
    return np.where(is_missing[cells.codes], 0, cells.codes + 1)


def _follows_entry(values: Floats | Ints, outcome: Outcome) -> bool:
    """Return whether a column is explained by the entry time, which is known in advance.

    Integer `values` are category codes, which are put in the order of their mean entry times.
    """
    if (entry := outcome.entry) is None:
        return False
    if values.dtype.kind == "i":
        codes = values.astype(np.intp)
        values = divide_or_zero(np.bincount(codes, entry), np.bincount(codes).astype(float))[codes]
    numbers = values.astype(float)
    forms = numbers, mask_mode(numbers[:, np.newaxis])[:, 0], np.isnan(numbers) * 1.0
    return any(is_entry_proxy(form, entry, outcome.time) for form in forms)
