"""The kinds of file that the commands write, and how each is recognised by its content."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orsf_ref.ensemble.prediction_spec import KINDS
from orsf_ref.model_file.writing import EXACT_DESCRIPTION, EXPORTED_DESCRIPTION, is_model_file

_MAX_MATCHED_BYTES = 2**26
_MIN_COMPUTED_LENGTH = 15  # Characters of a number that was computed, and not typed or rounded.
_PREDICTION_COLUMN = re.compile(
    rf"(?:mortality|({'|'.join(KINDS)})_\d[\d.e+-]*)(?:_cause_.+|_lower|_upper)?", re.DOTALL
)
_EXPLANATION_COLUMN = re.compile(rf"(base_|shap_)?({'|'.join(KINDS)})")


@dataclass(frozen=True)
class OutputKind:
    """A kind of output. A new file of a private kind is readable by its owner alone."""

    description: str
    file_type: str
    is_private: bool
    matches: Callable[[Path], bool]


def _starts_with(pattern: bytes, path: Path) -> bool:
    with path.open("rb") as file:
        return re.match(pattern, file.read(_MAX_MATCHED_BYTES), re.DOTALL) is not None


def _is_predictions_file(path: Path) -> bool:
    """Return whether the header and every row are as `orsf predict` writes them.

    A cohort can have the columns `id,mortality` too, so some number must also have full precision.
    """
    try:
        with path.open(encoding="utf-8", newline="") as file:
            rows = csv.reader(file, strict=True)
            header = next(rows)
            start = 0 if header and _PREDICTION_COLUMN.fullmatch(header[0]) else 1
            kinds = {
                match and (match[1] or "mortality")
                for match in map(_PREDICTION_COLUMN.fullmatch, header[start:])
            }
            if len(kinds) != 1 or None in kinds:
                return False
            max_length = 0
            for row in rows:
                cells = [cell for cell in row[start:] if cell]
                if len(row) != len(header) or any(repr(float(cell)) != cell for cell in cells):
                    return False
                max_length = max([max_length, *map(len, cells)])
    except ValueError, csv.Error:
        return False
    return max_length >= _MIN_COMPUTED_LENGTH


def _is_explanations_file(path: Path) -> bool:
    """Return whether every column but an identifier is named as `orsf explain` names it."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            names = next(csv.reader(file), [])[1:]
    except ValueError, csv.Error:
        return False
    has_base = any(name.startswith("base_") for name in names)
    return has_base and all(map(_EXPLANATION_COLUMN.match, names))


MODEL = OutputKind(
    EXACT_DESCRIPTION, "a model", is_private=True, matches=partial(is_model_file, is_exported=False)
)
EXPORTED_MODEL = OutputKind(
    EXPORTED_DESCRIPTION,
    "a model",
    is_private=False,
    matches=partial(is_model_file, is_exported=True),
)
PREDICTIONS = OutputKind(
    "the output of orsf predict", "CSV", is_private=True, matches=_is_predictions_file
)
EXPLANATIONS = OutputKind(
    "the output of orsf explain", "CSV", is_private=True, matches=_is_explanations_file
)
EVALUATION = OutputKind(
    "the output of orsf evaluate",
    "CSV",
    is_private=False,
    matches=partial(
        _starts_with,
        rb"metric,time,value,basis(,standard_error,lower,upper)?(,cause)?(,given_survival_to)?\n",
    ),
)
IMPORTANCE = OutputKind(
    "the output of orsf importance",
    "CSV",
    is_private=False,
    matches=partial(_starts_with, rb"predictor,\w+,basis(,standard_error,rank)?\n"),
)
REPORT = OutputKind(
    "the output of orsf report",
    "HTML",
    is_private=False,
    matches=partial(_starts_with, rb"<!doctype html>.*<footer>\w+ by orsf-ref "),
)
