"""An append-only CSV file of results, from which an interrupted study resumes."""

import csv
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from orsf_ref.utils.progress import show_progress

type Row = Mapping[str, object]


class MissingSoftwareError(Exception):
    """A program that a learner needs is not installed."""


@dataclass(frozen=True)
class ResultStore:
    """A row for each fit: its key, a `status` (ok, missing or failed), its values and a `note`."""

    path: Path
    key_columns: tuple[str, ...]
    value_columns: tuple[str, ...]

    @property
    def columns(self) -> list[str]:
        """The header of the file."""
        return [*self.key_columns, "status", *self.value_columns, "note"]

    def read_results(self) -> pd.DataFrame:
        """Return the latest row of each key."""
        if not self.path.exists():
            return pd.DataFrame(columns=self.columns)
        table = pd.read_csv(self.path, dtype={"task": str}, keep_default_na=False, na_values=[""])
        if list(table.columns) != self.columns:
            raise ValueError(f"{self.path} does not contain results of this study.")
        return table.drop_duplicates(list(self.key_columns), keep="last")

    def compute_missing(self, keys: Iterable[tuple[Any, ...]], compute: Callable[..., Row]) -> None:
        """Append `compute(*key)`, or its error, for each key that has no successful result."""
        successful = self.read_results().query("status == 'ok'")[list(self.key_columns)]
        completed = set(successful.itertuples(index=False, name=None))
        pending = [key for key in keys if key not in completed]
        with show_progress("Fits", len(pending), progress=bool(pending)) as advance:
            for key in pending:
                try:
                    result = {"status": "ok", **compute(*key)}
                except (ImportError, MissingSoftwareError) as error:
                    result = {"status": "missing", "note": str(error)}
                except Exception as error:  # One learner's failure must not end a study of hours.
                    result = {"status": "failed", "note": f"{type(error).__name__}: {error}"}
                self._append_row(dict(zip(self.key_columns, key, strict=True)), result)
                advance(1)

    def _append_row(self, key: Row, result: Row) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self.columns, lineterminator="\n")
            if file.tell() == 0:
                writer.writeheader()
            writer.writerow({**key, **{name: _format_cell(cell) for name, cell in result.items()}})


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.5g}"
    return " ".join(str(value).split())
