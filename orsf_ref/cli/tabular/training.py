"""Read a training file: its outcome, and every other column as a typed predictor."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from orsf_ref.cli.tabular.categorical import apply_order, read_categorical
from orsf_ref.cli.tabular.chunks import Chunk, FileColumn
from orsf_ref.cli.tabular.entry_times import reject_entry_predictors, reject_ungrouped_intervals
from orsf_ref.cli.tabular.missing import MISSING_BY_DEFAULT, check_column_names
from orsf_ref.cli.tabular.missing_codes import find_missing_codes
from orsf_ref.cli.tabular.numbers import find_missing_numbers
from orsf_ref.cli.tabular.outcomes import SurvivalTable, read_outcomes, select_rows_with_outcome
from orsf_ref.cli.tabular.schema import ColumnOptions, FileFormat, InputSchema
from orsf_ref.cli.tabular.sources import Source, open_source
from orsf_ref.cli.tabular.stored_format import get_dialect
from orsf_ref.cli.tabular.subjects import (
    Subjects,
    detect_subjects,
    read_interval_subjects,
    read_subjects,
)
from orsf_ref.core.arrays import Floats
from orsf_ref.inputs import inference, screening
from orsf_ref.inputs.cells import Label
from orsf_ref.inputs.decimal_marks import ANY_NUMBER
from orsf_ref.inputs.file_codes import is_listed, select_values
from orsf_ref.inputs.free_text import is_free_text
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.utils.text import format_list

_NUMBER_HINT = (
    "Write it without a unit or a symbol, or leave it empty. If it means a missing value, pass it "
    "to --missing; if the column is categorical, pass that to --categorical."
)


@dataclass(frozen=True)
class TrainingFile:
    """The contents of a training file, and how they were read."""

    data: SurvivalTable
    schema: InputSchema
    description: str
    excluded: dict[str, str]
    """The reason for each column that was excluded without --drop."""
    subjects: Subjects | None

    def get_groups(self) -> NDArray[Any] | None:
        """Return the `groups` of `fit`."""
        if (subjects := self.subjects) is None:
            return None
        return read_interval_subjects(subjects.column) if self.schema.entry else subjects.groups


def read_training_file(
    path: Path, schema: InputSchema, options: ColumnOptions, file_format: FileFormat
) -> TrainingFile:
    """Read the columns that `schema` names, and all others as predictors."""
    with open_source(path, schema.get_outcome_names(), file_format) as source:
        header, reader = source.header, _TrainingReader(source, schema.missing, options)
        roles = *schema.get_outcome_names(), schema.weights, schema.identifier
        non_predictors = set(header.find_all([name for name in roles if name is not None]))
        dropped: list[int] = []
        for name in header.split_names(options.drop):
            dropped += header.find_matches(name) or [header.find(name)]
        non_predictors.update(dropped)
        if schema.entry and (j := header.find(schema.entry)) in reader.numeric:
            non_predictors.discard(j)
        names = [name for j, name in enumerate(header.names) if j not in non_predictors]
        candidates = header.find_all(names)  # This rejects repeated names.
        check_column_names([*schema.missing, *options.labels], header.names)
        table = source.read_all()

    table, n_dropped = select_rows_with_outcome(table, source, schema)
    is_time_declared = schema.time is not None and header.find(schema.time) in reader.numeric
    y, weight, status = read_outcomes(
        table,
        source,
        schema,
        file_format.date_order,
        infer_censoring=True,
        max_known_time=np.inf if is_time_declared else 0,
    )
    subjects = None
    if options.group_rows:
        dropped = list(filter(table.is_readable, dropped))
        undeclared = [j for j in [*candidates, *dropped] if j not in reader.declared]
        detected = {j: match for j in undeclared if (match := detect_subjects(table[j], y))}
        reader.excluded |= {header.names[j]: "an identifier" for j in detected if j in candidates}
        candidates = [j for j in candidates if j not in detected]
        if schema.identifier is not None:
            subjects = read_subjects(table[header.find(schema.identifier)])
        subjects = subjects or min(detected.values(), key=lambda s: s.n_subjects, default=None)
        if schema.entry and subjects:
            schema = replace(schema, identifier=subjects.column.name)
        elif schema.entry and schema.identifier is None:
            reject_ungrouped_intervals(table, sorted([*candidates, *dropped]), y)
    data = SurvivalTable(reader.read(table, candidates), y, weight, status, n_dropped=n_dropped)
    source.numbers.check_decimal_mark()
    if schema.time and not schema.entry:
        declared = [header.names[j] for j in reader.declared]
        reject_entry_predictors(
            data.X.drop(columns=declared, errors="ignore"), schema.time, y["time"]
        )

    if schema.competing_risks:
        schema = replace(schema, event_values=())
    if schema.event_values or schema.competing_risks:
        censored = {*schema.censored_values, *data.count_status_values(False)}
        schema = replace(schema, censored_values=tuple(sorted(censored)))
    schema = replace(
        schema,
        labels=tuple(options.labels),
        no_groups=bool(schema.entry) and not options.group_rows,
        date_order=file_format.date_order,
        encoding=file_format.encoding,
        separator=file_format.separator,
        sheet=file_format.sheet,
        decimal=file_format.decimal,
        dialect=file_format.decimal and get_dialect(source),
    )
    has_comma = file_format.decimal == "comma" or "comma" in source.numbers.first_cell_by_mark
    description = source.description + (", and decimal commas" if has_comma else "")
    return TrainingFile(data, schema, description, reader.excluded, subjects)


class _TrainingReader:
    """Reads the numeric columns first, since they show how the file writes a missing value."""

    def __init__(self, source: Source, missing: tuple[str, ...], options: ColumnOptions) -> None:
        header = source.header
        self.header, self.numbers = header, source.numbers
        self.missing, self.labels = missing, options.labels
        numeric, categorical = map(header.split_names, (options.numeric, options.categorical))
        self.declared = set(header.find_all([*numeric, *categorical, *options.ordered]))
        """The columns whose type an option declares. They are never identifiers."""
        self.numeric = set(header.find_all(numeric))
        self.orders = {header.find(name): order for name, order in options.ordered.items()}
        self.numeric_missing: set[str] = set()
        self.excluded: dict[str, str] = {}

    def read(self, table: Chunk, candidates: list[int]) -> pd.DataFrame:
        values: dict[int, Any] = {}
        categorical = []
        for j in candidates:
            column, is_inferred = table[j], j not in self.declared
            missing = select_values(column.name, self.missing)
            if is_inferred and (reason := self._find_exclusion_reason(j, column)):
                self.excluded[column.name] = reason
            elif j in self.numeric or (is_inferred and _is_numeric(column, missing)):
                values[j] = self._read_numeric(column, missing)
                if is_inferred and _is_row_number(column.name, values[j]):
                    self.excluded[column.name] = "row numbers"
                    del values[j]
            elif is_inferred and _is_free_text(column, column.add_value_labels(missing)):
                self.excluded[column.name] = "free text"
            else:
                categorical.append(j)
        for j, code in find_missing_codes({j: values[j] for j in values.keys() - self.declared}):
            name = self.header.names[j]
            table[j].reject_rows(
                values[j] == code,
                "the column's other values are a few consecutive codes, so it may mean a missing "
                f"value. If so, pass --missing {f'{name}={code}'!r}; otherwise pass --numeric "
                f"{name!r} or --categorical {name!r}.",
            )
        values |= {j: self._read_categorical(j, table[j]) for j in categorical}
        if not values:
            raise ValueError(
                "No column is left to be a predictor. To use an excluded column or the entry time, "
                "pass it to --numeric."
            )
        return pd.DataFrame({self.header.names[j]: values[j] for j in sorted(values)}, copy=False)

    def _find_exclusion_reason(self, j: int, column: FileColumn) -> str | None:
        n_rows = len(column.line_numbers)
        is_blank = not column.has_numeric_type and column.match_pattern("").all()
        if is_blank or column.array.null_count == n_rows:
            return "empty"
        if j in self.header.unnamed and j > 0:
            cause = f"its column has no name. Give it one, or pass --drop {column.name!r}."
            column.reject_rows(~column.match_pattern(""), cause)
        if j in self.header.unnamed or screening.is_identifier_name(column.name):
            if 2 * len(column.text.unique()) > n_rows:  # Fewer may identify groups, such as sites.
                return "an identifier"
            warn_about_input(
                f"Column {column.name!r} is a predictor. If it is an identifier, --drop it."
            )
        return None

    def _read_numeric(self, column: FileColumn, missing: set[str]) -> Floats:
        values = self.numbers.read(column, missing, _NUMBER_HINT)
        if column.has_numeric_type or (is_missing := np.isnan(values)).all():
            return values
        tokens = set(column.text.filter(is_missing).unique().to_pylist())
        self.numeric_missing |= tokens
        ambiguous = sorted(
            text for text in tokens - missing if text.lower() not in MISSING_BY_DEFAULT
        )
        if ambiguous and len(np.unique(values[~is_missing])) <= inference.MAX_CODES:
            warn_about_input(
                f"In column {column.name!r}, {format_list(ambiguous)} is read as missing. If it is "
                f"one of the column's categories, pass --categorical {column.name!r}."
            )
        return values

    def _read_categorical(self, j: int, column: FileColumn) -> pd.Categorical:
        missing = column.add_value_labels(select_values(column.name, self.missing))
        labels = select_values(column.name, self.labels)
        values = read_categorical(column, missing, labels, self.numeric_missing)
        if j in self.orders:
            return apply_order(column, values, self.orders[j])
        if j not in self.declared and getattr(column.array.type, "ordered", False):
            return apply_order(column, values, column.get_order())
        return values


def _is_numeric(column: FileColumn, missing: set[str]) -> bool:
    """Return whether to parse `column` as numbers, by its Arrow type or its text. Reject dates."""
    date_cause = (
        f"the column holds dates or times. Exclude it with --drop {column.name!r}, or convert it "
        "to a number, such as the age at entry or the days since a fixed date. If it is the date "
        "of a delayed entry, after --start-date, pass it to --entry."
    )
    if pa.types.is_temporal(column.array.type):
        column.reject_row(0, date_cause)
    if column.metadata.labels:
        return not column.has_category_labels()
    if pa.types.is_dictionary(column.array.type) or pa.types.is_floating(column.array.type):
        return bool(pa.types.is_floating(column.array.type))
    is_observed = ~find_missing_numbers(column, missing)
    is_number = column.match_pattern(ANY_NUMBER)
    if is_number[is_observed].all():  # The common case runs in Arrow, with no loop in Python.
        if column.match_pattern(inference.COMPACT_DATE.pattern)[is_observed].all():
            column.reject_rows(is_observed, f"{date_cause} If these are not dates, use --numeric.")
        if not column.match_pattern(inference.ZERO_PADDED.pattern).any():
            return True
        distinct = column.text.filter(is_observed).unique().to_pylist()
        return not inference.are_zero_padded_codes(distinct)
    texts, codes = column.dictionary
    row_counts = Counter[Label](texts[code] for code in codes[is_observed & ~is_number].tolist())
    number_codes = codes[is_observed & is_number].tolist()
    row_counts.update(_normalize_number(texts[code]) for code in number_codes)
    column_type = inference.infer_type(row_counts, detect_units=True)
    if column_type == "date":
        column.reject_rows(is_observed, date_cause)
    return column_type == "numeric"


def _is_free_text(column: FileColumn, missing: set[str]) -> bool:
    texts, codes = column.dictionary
    row_counts: dict[Label, int] = {
        text: count
        for text, count in zip(texts, np.bincount(codes).tolist(), strict=True)
        if text.lower() not in MISSING_BY_DEFAULT and not is_listed(text, missing)
    }
    return is_free_text(column.name, row_counts, len(codes))


def _normalize_number(text: str) -> str:
    """Map a number in any locale to one that `parse_number` accepts. Only its digits are kept."""
    return text if text.isdigit() else "0." + re.sub(r"\D", "", text)


def _is_row_number(name: str, values: Floats) -> bool:
    """Return whether `values` are consecutive integers. Warn of other distinct integers."""
    if not screening.are_distinct_integers(values):
        return False
    if np.ptp(values) == len(values) - 1:
        return True
    warn_about_input(
        f"Column {name!r} has a different integer in each row, and is a predictor. "
        "If it is an identifier, --drop it."
    )
    return False
