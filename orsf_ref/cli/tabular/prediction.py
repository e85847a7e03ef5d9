"""Read a file for a fitted model, whose encoding gives the type of each column."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from orsf_ref.cli.tabular.categorical import replace_decimal_comma
from orsf_ref.cli.tabular.chunks import Chunk, FileColumn
from orsf_ref.cli.tabular.missing import MISSING_BY_DEFAULT
from orsf_ref.cli.tabular.outcomes import SurvivalTable, read_outcomes, select_rows_with_outcome
from orsf_ref.cli.tabular.schema import FileFormat, InputSchema
from orsf_ref.cli.tabular.sources import Source, open_source
from orsf_ref.cli.tabular.stored_format import get_dialect
from orsf_ref.cli.tabular.subjects import read_interval_subjects, read_subjects
from orsf_ref.core.arrays import Floats
from orsf_ref.inputs import Encoding, read_outcome
from orsf_ref.inputs.cells import normalize_label, parse_number
from orsf_ref.inputs.file_codes import is_listed, select_values
from orsf_ref.inputs.matching import CategoryMatcher
from orsf_ref.inputs.policy import UnknownCategories
from orsf_ref.utils.text import format_list

_NUMBER_HINT = "It was numeric in training. Correct it, leave it empty, or pass it to --missing."
_UNNAMED_NOTE = (
    " The model was fitted without column names, so the header must call its predictors x0, x1, "
    "... in their training order."
)


class PredictorReader:
    """Converts chunks to frames. Call `check_file` after the last chunk."""

    def __init__(
        self, encoding: Encoding, source: Source, schema: InputSchema, policy: UnknownCategories
    ) -> None:
        self._columns, self._numbers, self._missing = (
            encoding.columns,
            source.numbers,
            schema.missing,
        )
        self._decimal, self._is_same_dialect = schema.decimal, schema.dialect == get_dialect(source)
        note = "" if encoding.has_names else _UNNAMED_NOTE
        self._indices = source.header.find_all(encoding.names, note)
        categorical = [column for column in encoding.columns if column.labels]
        self._matchers = {
            c.name: CategoryMatcher(
                c,
                MISSING_BY_DEFAULT - select_values(c.name.lower(), map(str.lower, schema.labels)),
                policy,
            )
            for c in categorical
        }
        self.categories = {normalize_label(label) for c in categorical for label in c.labels}
        self.missing_counts: Counter[str] = Counter()

    def apply_stored_decimal_mark(self, chunk: Chunk, other_indices: Iterable[int] = ()) -> None:
        """Compare the model's --decimal with the numeric predictors and `other_indices`."""
        if self._decimal is not None:
            pairs = zip(self._columns, self._indices, strict=True)
            indices = [*other_indices, *(j for column, j in pairs if column.kind == "numeric")]
            columns = map(chunk.__getitem__, indices)
            self._numbers.apply_stored_mark(self._decimal, columns, self._is_same_dialect)

    def read(self, chunk: Chunk, weight: Floats | None = None) -> pd.DataFrame:
        """Return the predictors, with unknown categories as missing. Count no row of weight 0."""
        values: dict[str, Any] = {}
        for column, j in zip(self._columns, self._indices, strict=True):
            if column.fill is None:  # It was empty in training, so the forest ignores it.
                values[column.name] = np.full(len(chunk.line_numbers), np.nan)
            elif column.kind == "numeric":
                missing = select_values(column.name, self._missing)
                values[column.name] = self._numbers.read(chunk[j], missing, _NUMBER_HINT)
            else:
                matcher = self._matchers[column.name]
                file_column = chunk[j]
                missing = file_column.add_value_labels(select_values(column.name, self._missing))
                values[column.name] = _read_categories(matcher, file_column, missing, weight)
        if self._decimal is not None:  # Otherwise the range check would report another unit first.
            self._numbers.check_decimal_mark()
        X = pd.DataFrame(values, copy=False)
        is_missing = X.isna().to_numpy()[slice(None) if weight is None else weight > 0]
        self.missing_counts.update(dict(zip(values, is_missing.sum(axis=0).tolist(), strict=True)))
        return X

    def check_file(self) -> None:
        """Apply the rules on decimal marks and unknown categories to all the rows read."""
        self._numbers.check_decimal_mark()
        for matcher in self._matchers.values():
            matcher.report_unknown()


def _read_categories(
    matcher: CategoryMatcher, column: FileColumn, missing: set[str], weight: Floats | None
) -> pd.Categorical:
    def describe_row(row: int) -> str:
        return f"{texts[codes[row]]!r:.50} ({column.unit} {column.line_numbers[row]})"

    texts, codes = column.dictionary
    categories = matcher.column.labels
    convert = str if None in map(parse_number, categories) else replace_decimal_comma
    labels = [None if is_listed(text, missing) else convert(text) for text in texts]
    indices = matcher.match(labels, codes, weight, describe_row)
    return pd.Categorical.from_codes(indices, pd.Index(categories, dtype=object))


def read_evaluation_file(
    path: Path,
    encoding: Encoding,
    schema: InputSchema,
    file_format: FileFormat,
    policy: UnknownCategories,
    *,
    infer_censoring: bool,
    max_known_time: float,
    causes: Sequence[Hashable],
    require_identifier: bool,
) -> tuple[SurvivalTable, Counter[str]]:
    """Read a file of predictors and outcomes. Also return each predictor's missing count."""
    with open_source(path, [*encoding.names, *schema.get_outcome_names()], file_format) as source:
        reader = PredictorReader(encoding, source, schema, policy)
        table = source.read_all(reader.categories)
    table, n_dropped = select_rows_with_outcome(table, source, schema)
    numeric_names = filter(None, (schema.time, schema.time and schema.entry, schema.weights))
    reader.apply_stored_decimal_mark(
        table, [j for name in numeric_names for j in source.header.find_matches(name)]
    )
    y, weight, status = read_outcomes(
        table,
        source,
        schema,
        file_format.date_order,
        infer_censoring=infer_censoring,
        max_known_time=max_known_time,
        causes=causes,
    )
    X = reader.read(table, weight)
    reader.check_file()
    id_indices = source.header.find_matches(schema.identifier) if schema.identifier else []
    if require_identifier and not id_indices:
        raise ValueError(
            "Name the column that identifies the file's subjects with --id. Its columns are "
            f"{format_list(source.header.names, max_count=30)}."
        )
    groups = np.arange(len(y)) if schema.no_groups else None
    if id_indices and not schema.no_groups:
        subjects = read_subjects(table[id_indices[0]])
        groups = subjects.groups if subjects else np.arange(len(y))
        if subjects and schema.entry:
            read_outcome(y, read_interval_subjects(subjects.column))  # This validates intervals.
    return SurvivalTable(X, y, weight, status, groups, n_dropped), reader.missing_counts
