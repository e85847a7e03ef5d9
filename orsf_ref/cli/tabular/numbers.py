"""Parse numbers exactly, and reject a file in which 1,234 may be either 1.234 or 1234."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orsf_ref.cli.tabular.chunks import FileColumn, convert_to_mask
from orsf_ref.cli.tabular.missing import MISSING_TOKENS
from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.inputs.cells import parse_number
from orsf_ref.inputs.decimal_marks import (
    AMBIGUOUS_NUMBER,
    ANY_NUMBER,
    NUMBER_PATTERNS,
    convert_numbers,
)
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.inputs.screening import find_sentinel

_MARKS = {"point": ".", "comma": ","}
_DECIMAL_OPTIONS = "--decimal point or --decimal comma"


def find_missing_numbers(column: FileColumn, missing: Collection[str]) -> Bools:
    """Return the mask of the rows that hold one of `MISSING_TOKENS` or `missing`."""
    return column.map_text(_match_missing, frozenset(missing))


def _match_missing(text: pa.Array, missing: frozenset[str]) -> Bools:
    tokens = pa.array([*MISSING_TOKENS, *map(str.lower, missing)], pa.large_string())
    return convert_to_mask(pc.is_in(pc.utf8_lower(text), tokens))


@dataclass
class NumberReader:
    """Reads all numeric columns of one file, which must agree on the decimal mark.

    If `decimal` is None, a point or a comma is read as the decimal mark. Only an unambiguous cell
    confirms that, so call `check_decimal_mark` after the last column.
    """

    decimal: str | None
    defaults_to_point: bool = True
    """Whether the point in 1.234 is a decimal mark unless the file shows otherwise."""
    first_cell_by_mark: dict[str, str] = field(default_factory=dict)
    """The first cell that had a point, and the first that had a comma."""
    is_mark_known: bool = False

    def read(self, column: FileColumn, missing: Collection[str] = (), hint: str = "") -> Floats:
        """Return the column's numbers, with NaN where missing. `hint` ends an error message."""
        if pa.types.is_temporal(column.array.type):
            column.reject_row(0, f"it is a date or a duration, not a number. {hint}".strip())
        if column.has_numeric_type:
            values = np.array(column.array.to_numpy(zero_copy_only=False), dtype=np.float64)
        else:
            values = self._parse(column, missing, hint)
        column.reject_rows(np.isinf(values), "it is infinite. Correct it, or leave it empty.")
        if codes := [code for code in map(parse_number, missing) if code is not None]:
            values[np.isin(values, codes)] = np.nan
        if (code := find_sentinel(values)) is not None:
            warn_about_input(
                f"In column {column.name!r}, {code} is read as a number. If it means a missing "
                f"value, pass --missing {f'{column.name}={code}'!r}."
            )
        return values

    def apply_stored_mark(
        self, mark: str, columns: Iterable[FileColumn], is_same_dialect: bool
    ) -> None:
        """Adopt the training file's decimal `mark`, unless the numbers in `columns` contradict it.

        If they fit either mark, it is adopted only in the training file's dialect. In another,
        `check_decimal_mark` rejects a number whose default reading differs.
        """
        if self.decimal is not None or self.first_cell_by_mark:
            return
        other = "comma" if mark == "point" else "point"
        self.defaults_to_point &= mark == "point"
        is_adopted = False
        for column in columns:
            if column.has_numeric_type or pa.types.is_decimal(column.array.type):
                continue
            fits_mark, fits_other = (
                column.match_pattern(NUMBER_PATTERNS[m]) for m in (mark, other)
            )
            if (fits_other & ~fits_mark).any():
                return
            is_adopted |= bool((fits_mark & ~fits_other).any())
            is_adopted |= is_same_dialect and bool(column.match_pattern(AMBIGUOUS_NUMBER).any())
        if is_adopted:
            self.decimal = mark

    def check_decimal_mark(self) -> None:
        """Raise an error if every mark that was read could also be a thousands separator."""
        for mark, cell in self.first_cell_by_mark.items():
            if not (self.is_mark_known or (mark == "point" and self.defaults_to_point)):
                raise ValueError(
                    f"Cannot read {cell}: its {mark} may be a decimal mark, or group thousands. "
                    f"Name the decimal mark with {_DECIMAL_OPTIONS}."
                )

    def _parse(self, column: FileColumn, missing: Collection[str], hint: str) -> Floats:
        decimal = "point" if pa.types.is_decimal(column.array.type) else self.decimal
        values = column.map_text(convert_numbers, decimal)
        is_number = ~np.isnan(values)
        if not is_number.all():
            is_invalid = ~is_number & ~find_missing_numbers(column, missing)
            if is_invalid.any():
                self._reject_text(column, int(is_invalid.argmax()), hint)
        if decimal is None:
            self._record_marks(column, is_number)
        return values

    def _reject_text(self, column: FileColumn, row: int, hint: str) -> NoReturn:
        if not column.match_pattern(ANY_NUMBER)[row]:
            column.reject_row(row, f"it is not a number. {hint}".strip())
        if self.decimal is None:
            column.reject_row(row, f"its thousands are grouped. Pass {_DECIMAL_OPTIONS}.")
        column.reject_row(row, f"it is not a number with a decimal {self.decimal}. See --decimal.")

    def _record_marks(self, column: FileColumn, is_number: Bools) -> None:
        for mark, character in _MARKS.items():
            if self.is_mark_known and mark in self.first_cell_by_mark:
                continue
            marked = is_number & column.map_text(_contain_character, character)
            if marked.any():
                self.first_cell_by_mark.setdefault(mark, column.describe_cell(int(marked.argmax())))
                self.is_mark_known |= bool((marked & ~column.match_pattern(AMBIGUOUS_NUMBER)).any())
        if len(self.first_cell_by_mark) > 1:
            raise ValueError(
                f"Numbers have both a comma ({self.first_cell_by_mark['comma']}) and a point "
                f"({self.first_cell_by_mark['point']}). Correct the wrong one; or, if one mark "
                f"groups thousands, name the other with {_DECIMAL_OPTIONS}."
            )


def _contain_character(text: pa.Array, character: str) -> Bools:
    return convert_to_mask(pc.match_substring(text, character))
