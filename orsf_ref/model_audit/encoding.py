"""Learn the encoding from the training table again, and compare the stored one with it."""

import unicodedata
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.inputs import Column, Encoding
from orsf_ref.inputs.cells import Cells, Label, convert_to_labels, parse_number, parse_numbers
from orsf_ref.inputs.learning import learn_columns
from orsf_ref.inputs.matching import match_labels
from orsf_ref.inputs.matrix import get_first_fill
from orsf_ref.inputs.moments import compute_moments
from orsf_ref.inputs.policy import InputPolicy
from orsf_ref.inputs.tables import open_table
from orsf_ref.model_audit.fields import RELATIVE_TOLERANCE, Findings, compare_field
from orsf_ref.utils.text import format_list

LENIENT_POLICY = InputPolicy("impute", "missing", check_ranges=False)
"""The estimator's own policy may have changed since the fit, and its ranges are being audited."""


class TypedTable:
    """The predictors of a stored encoding in a table, each with its stored type.

    The user declares whether a column is categorical, and in which order, so values cannot refute
    that. But if `use_dtypes`, a categorical dtype takes precedence over the stored type.
    """

    def __init__(self, X: Any, stored: Encoding, weight: Floats, use_dtypes: bool) -> None:
        self.stored, self.weight, self._use_dtypes = stored, weight, use_dtypes
        self._table = open_table(X)
        self._indices = stored.locate_columns(self._table)
        self.shape: tuple[int, ...] = (len(weight), len(stored.columns))
        self.names = stored.names if stored.has_names else None
        self.is_frame = self._table.is_frame
        is_numeric = [column.kind == "numeric" for column in stored.columns]
        self.is_numeric = self._table.is_numeric[self._indices] & is_numeric
        self.undeclared: set[int] = set()
        """The categorical columns that were read with their stored type."""

    @property
    def has_names(self) -> bool:
        """Whether the table has names of its own."""
        return self._table.names is not None

    def read_numbers(self, rows: slice, columns: Ints) -> NDArray[Any]:
        """Return a block of numeric columns."""
        return self._table.read_numbers(rows, self._indices[columns])

    def read_cells(self, column: int, name: str) -> Cells:
        """Return a column whose values make `learn_columns` infer the intended type."""
        stored = self.stored.columns[column]
        cells = self._table.read_cells(int(self._indices[column]), name)
        if self._use_dtypes and cells.declared_kind:
            return cells
        if stored.kind == "numeric":
            return Cells(
                parse_numbers(name, cells, self.weight).tolist(), np.arange(len(cells.codes))
            )
        if stored.kind != "boolean":
            self.undeclared.add(column)
        labels, codes = _merge_labels(stored.labels, convert_to_labels(name, cells))
        return Cells(
            labels, codes[cells.codes], "ordered" if stored.kind == "ordered" else "unordered"
        )


def learn_encoding(table: TypedTable, outcome: Outcome) -> Encoding:
    """Return the encoding that a fit learns; for a version 1 model, a fit of orsf-ref 0.1.0."""
    stored, is_version_1 = table.stored, table.stored.is_version_1
    with np.errstate(over="ignore", invalid="ignore"):
        learned = learn_columns(
            table, table.weight, None if is_version_1 else outcome, LENIENT_POLICY
        )
    columns, centre, deviation, ranges, matrix = list(learned.columns), *learned[1:]
    for j in table.undeclared:
        columns[j] = columns[j]._replace(unused_labels=stored.columns[j].unused_labels)
    if is_version_1:
        columns, centre, deviation = _impute_means(columns, matrix, table.weight)
    varies = deviation > 0
    arrays = centre, np.where(varies, deviation, 1.0), varies
    return Encoding(tuple(columns), stored.has_names, *arrays, None if is_version_1 else ranges)


def compare_encodings(table: TypedTable, expected: Encoding) -> Findings:
    """Compare every field of the stored encoding with that of `expected`."""
    stored = table.stored
    tolerances = (RELATIVE_TOLERANCE * expected.scale).tolist()
    for j, (column, learned) in enumerate(zip(stored.columns, expected.columns, strict=True)):
        tolerance = tolerances[expected.span(j).start]
        for name, actual, value in zip(Column._fields, column, learned, strict=True):
            yield from compare_field(f"{name} of column {learned.name!r}", actual, value, tolerance)
    arrays = [_get_arrays(encoding) for encoding in (stored, expected)]
    for name, values in arrays[1].items():
        for k in np.flatnonzero(arrays[0][name] != values).tolist():
            field = f"{name} of column {expected.encoded_names[k]!r}"
            yield from compare_field(field, arrays[0][name][k], values[k], tolerances[k])
    if stored.has_names and not table.has_names:
        yield "the names of the columns, which X lacks"
    if unused := [
        stored.names[j] for j in sorted(table.undeclared) if stored.columns[j].unused_labels
    ]:
        yield f"the unused categories of {format_list(unused)}, which the data do not declare"


def _get_arrays(encoding: Encoding) -> dict[str, NDArray[Any]]:
    ranges = asdict(encoding.ranges) if encoding.ranges else {}
    arrays = {"centre": encoding.centre, "scale": encoding.scale, "varies": encoding.varies}
    return arrays | {f"range_{name}": array for name, array in ranges.items()}


def _merge_labels(
    stored: tuple[Label, ...], observed: list[Label | None]
) -> tuple[list[Label], Ints]:
    """Return `stored` in the spelling of `observed`, followed by the observed labels that it lacks.

    Also return each observed label's index in that list, and a final -1 for missing values.

    >>> _merge_labels(("low", "HIGH"), ["high", None, "other", "low"])
    (['low', 'high', 'other'], array([ 1, -1,  2,  0, -1]))
    """

    def normalize(text: str) -> str:  # As the command line reads text.
        return " ".join(unicodedata.normalize("NFC", text).split())

    labels, codes = list(stored), match_labels(stored, observed)
    spellings = {normalize(label) for label in observed if isinstance(label, str)}
    for i, label in enumerate(observed):
        if label is not None and codes[i] < 0:
            codes[i] = len(labels)
            labels.append(label)
        elif isinstance(label, str) and parse_number(label) is None:
            text = stored[codes[i]]
            if isinstance(text, str) and normalize(text) not in spellings:
                labels[codes[i]] = label
    return labels, np.array([*codes, -1])


def _impute_means(
    columns: list[Column], matrix: Floats, weight: Floats
) -> tuple[list[Column], Floats, Floats]:
    """Return the columns and moments of orsf-ref 0.1.0, which clips nothing and imputes means."""
    starts = np.cumsum([0, *(column.width for column in columns[:-1])])
    for column, start in zip(columns, starts, strict=True):
        if column.labels:
            matrix[:, start] = np.nan_to_num(matrix[:, start], nan=get_first_fill(column))
    centre, deviation, *_ = compute_moments(matrix, weight)
    plain = [
        Column(c.name, c.kind, c.labels, c.fill if c.labels or c.fill is None else mean, c.n_filled)
        for c, mean in zip(columns, centre[starts].tolist(), strict=True)
    ]
    return plain, centre, deviation
