"""Predict the rows of a file chunk by chunk, in constant memory; or its subjects' paths."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from orsf_ref.base import BaseForest
from orsf_ref.cli.loading import choose_file_format
from orsf_ref.cli.options import ModelInputs
from orsf_ref.cli.output import format_csv
from orsf_ref.cli.prediction_request import PredictionRequest
from orsf_ref.cli.tabular.chunks import CHUNK_CELLS, Chunk, FileColumn
from orsf_ref.cli.tabular.dates import compute_follow_up
from orsf_ref.cli.tabular.outcomes import read_entry_times, read_non_negative
from orsf_ref.cli.tabular.prediction import PredictorReader
from orsf_ref.cli.tabular.schema import InputSchema
from orsf_ref.cli.tabular.sources import Source, open_source
from orsf_ref.cli.tabular.subjects import read_interval_subjects
from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.utils.progress import show_progress


@dataclass
class FilePredictor:
    """Yields the predictions for a file as CSV."""

    forest: BaseForest
    request: PredictionRequest
    source: Source
    schema: InputSchema
    """Its `identifier`, if it has one, is copied to the output."""
    reader: PredictorReader
    given_survival_to: float | str | None
    """A time, or the name of a column of times."""
    date_order: str | None
    n_empty: int = 0
    first_empty: str = ""

    def stream_file(self, empty_rows: Literal["skip", "keep"] | None = None) -> Iterator[bytes]:
        """Yield `stream_rows` for the whole file. `empty_rows` is the option of that name."""
        # If the file has other columns too, a record would have a value in one of them.
        has_others = len(self.source.header.names) > len(self.forest.encoding_.names)
        return self.stream_rows(
            self.source.read(
                empty_rows or ("skip" if has_others else "error"), self.reader.categories
            )
        )

    def stream_rows(self, chunks: Iterable[Chunk]) -> Iterator[bytes]:
        """Yield the header, and then one row for each row of the file."""
        yield self._format_header()
        width = max(len(self.request.get_column_names()), len(self.forest.encoding_.source) // 8)
        size = max(CHUNK_CELLS // width, 1)
        with show_progress("Predicting", total=None, progress=None) as advance:
            for chunk in (part for file_chunk in chunks for part in file_chunk.split(size)):
                X, is_empty, start = self._read_rows(chunk)
                values = self.request.evaluate(self.forest.predictions(X), start)
                values[is_empty] = np.nan
                yield self._format_rows(chunk, np.arange(len(X)), values)
                advance(len(X))
        self._check_file()

    def stream_paths(self, table: Chunk) -> Iterator[bytes]:
        """Yield the header, and then one row for each subject, in order of first appearance."""
        schema, find = self.schema, self.source.header.find
        column = table[find(str(schema.entry))]
        X, is_empty, start = self._read_rows(
            table, [] if schema.start_date else [find(column.name)]
        )
        entry = self._read_entry_times(table, column)
        subject, _ = pd.factorize(read_interval_subjects(table[find(str(schema.identifier))]))
        first_rows = np.unique(subject, return_index=True)[1]
        column.reject_rows(
            pd.MultiIndex.from_arrays([subject, entry]).duplicated(),
            "an earlier row of its subject has the same entry.",
        )
        if isinstance(start, np.ndarray):
            table[find(str(self.given_survival_to))].reject_rows(
                start != start[first_rows][subject],
                "--given-survival-to must be equal in all the rows of a path.",
            )
            start = start[first_rows]
        values = self.request.evaluate(self.forest.path_predictions(X, entry, subject), start)
        values[subject[is_empty]] = np.nan
        self._check_file()
        yield self._format_header()
        yield self._format_rows(table, first_rows, values)

    def _read_rows(
        self, chunk: Chunk, numeric_indices: Sequence[int] = ()
    ) -> tuple[pd.DataFrame, Bools, float | Floats | None]:
        """Return the predictors, the mask of the rows without any, and `given_survival_to`."""
        start: Any = self.given_survival_to
        indices = [self.source.header.find(start)] if isinstance(start, str) else []
        self.reader.apply_stored_decimal_mark(chunk, [*numeric_indices, *indices])
        if indices and indices == self.source.header.find_matches(self.schema.entry or ""):
            start = self._read_entry_times(chunk, chunk[indices[0]])
        elif indices:
            role = "a time for --given-survival-to"
            start = read_non_negative(
                chunk[indices[0]], self.source.numbers, self.schema.missing, role
            )
        X = self.reader.read(chunk)
        if (is_empty := X.isna().to_numpy().all(axis=1)).any():
            self.n_empty += int(is_empty.sum())
            self.first_empty = self.first_empty or f"{chunk.unit} {chunk.line_numbers[is_empty][0]}"
        return X, is_empty, start

    def _read_entry_times(self, chunk: Chunk, column: FileColumn) -> Floats:
        if self.schema.start_date is None:
            return read_entry_times(column, self.source.numbers, self.schema)
        dates = chunk[self.source.header.find(self.schema.start_date)], column
        return compute_follow_up(dates, self.date_order, self.schema.date_order)[0]

    def _format_header(self) -> bytes:
        return format_csv(
            [[*filter(None, [self.schema.identifier]), *self.request.get_column_names()]]
        )

    def _format_rows(self, chunk: Chunk, rows: Any, values: Floats) -> bytes:
        columns: list[Any] = values.T.tolist()
        if self.schema.identifier:
            identifiers = chunk[self.source.header.find(self.schema.identifier)].text
            columns.insert(0, identifiers.take(rows).to_pylist())
        return format_csv(zip(*columns, strict=True))

    def _check_file(self) -> None:
        self.reader.check_file()
        if self.n_empty:
            warn_about_input(
                f"{self.n_empty:,} row(s) have no value of any predictor, and so no prediction; "
                f"the first is {self.first_empty}."
            )


@contextmanager
def open_file_predictor(
    inputs: ModelInputs,
    forest: BaseForest,
    schema: InputSchema,
    request: PredictionRequest,
    id_name: str | None,
    start: float | str | None = None,
    streaming: bool = True,
) -> Iterator[FilePredictor]:
    """Open the file of `inputs`. Without `id_name`, copy the stored identifier if it is there."""
    names = forest.encoding_.names
    file_format = choose_file_format(inputs, names, schema)
    with open_source(inputs.file, names, file_format, streaming=streaming) as source:
        reader = PredictorReader(forest.encoding_, source, schema, forest.unknown_categories)
        if id_name or not source.header.find_matches(schema.identifier or ""):
            schema = replace(schema, identifier=id_name)
        yield FilePredictor(forest, request, source, schema, reader, start, file_format.date_order)
