"""Find the column that says which rows of a training file belong to the same subject."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orsf_ref.cli.tabular.chunks import FileColumn
from orsf_ref.cli.tabular.missing import MISSING_TOKENS
from orsf_ref.cli.tabular.numbers import find_missing_numbers
from orsf_ref.core.arrays import Ints
from orsf_ref.inputs import screening
from orsf_ref.inputs.decimal_marks import ANY_NUMBER


@dataclass(frozen=True)
class Subjects:
    """An identifier that repeats."""

    column: FileColumn
    groups: Ints
    """Each row's subject, numbered from 0."""

    @property
    def n_subjects(self) -> int:
        """The number of subjects."""
        return int(self.groups.max()) + 1


def read_subjects(column: FileColumn) -> Subjects | None:
    """Return the subjects, or None if no identifier repeats. A row without one is a subject."""
    codes = column.dictionary[1].astype(np.intp)
    is_missing = find_missing_numbers(column, ())
    codes[is_missing] = -1 - np.flatnonzero(is_missing)
    distinct, groups = np.unique_inverse(codes)
    return Subjects(column, groups) if len(distinct) < len(groups) else None


def read_interval_subjects(column: FileColumn) -> NDArray[np.object_]:
    """Return each interval's identifier as text, so that an error can name the subject."""
    cause = "each interval of follow-up needs its subject's identifier."
    column.reject_rows(find_missing_numbers(column, ()), cause)
    texts, codes = column.dictionary
    return np.array(texts, dtype=object)[codes]


def detect_subjects(column: FileColumn, y: NDArray[np.void]) -> Subjects | None:
    """Return the subjects if the column's name, or its rows' equal outcomes, show that it has any.

    Equal outcomes are no evidence in a column of numbers, which may be a subject's measurement.
    """
    has_subject_name = screening.is_subject_name(column.name)
    has_identifier_name = has_subject_name or screening.is_identifier_name(column.name)
    if not has_identifier_name and (column.has_numeric_type or not _starts_with_text(column)):
        return None
    subjects = read_subjects(column)
    if subjects is None or len(column.dictionary[0]) < screening.MIN_IDENTIFIER_ROWS:
        return None
    outcomes = np.empty(subjects.n_subjects, y.dtype)
    outcomes[subjects.groups] = y
    has_evidence = len(y) - len(outcomes) >= screening.MIN_ROWS
    if has_subject_name or (has_evidence and (outcomes[subjects.groups] == y).all()):
        return subjects
    return None


def _starts_with_text(column: FileColumn) -> bool:
    first = column.text[0].as_py()
    return first.lower() not in MISSING_TOKENS and not re.fullmatch(ANY_NUMBER, first)
