"""The description of a training column, and how a categorical column's is learned."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from orsf_ref.core.arrays import Floats
from orsf_ref.inputs.cells import (
    Cells,
    Label,
    convert_to_labels,
    has_only_numbers,
    normalize_label,
    parse_number,
    reject_dates,
)
from orsf_ref.inputs.free_text import is_free_text
from orsf_ref.inputs.inference import infer_type
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.utils.errors import Hint, InputError
from orsf_ref.utils.text import format_list

MAX_CATEGORIES = 5_000


class Column(NamedTuple):
    """How one column of `X` was read in training."""

    name: str
    kind: Literal["numeric", "boolean", "ordered", "unordered"]
    labels: tuple[Label, ...]
    """The categories in order; the first is the reference. Empty for a numeric column."""
    fill: Label | None
    """The imputed value: the weighted mean, median or mode. None if every value was missing."""
    n_filled: int
    """The number of training rows of positive weight whose value was imputed."""
    has_indicator: bool = False
    """Whether a last encoded column is 1 where the value is missing. If so, `fill` is not None."""
    scores: tuple[float, ...] = ()
    """Empty, or for an unordered column one finite number per label, which replaces the dummies.

    With competing risks, the scores of the first cause are followed by those of the second, etc.
    """
    limits: tuple[float, float] | None = None
    """None, or for a numeric column the finite (lower, upper) to clip to, with lower < upper."""
    unused_labels: tuple[Label, ...] = ()
    """The categories that the dtype declared but training lacked; empty for a numeric column.

    They are distinct, are not in `labels`, and number at most `MAX_CATEGORIES`.
    """
    rejects_unknown: bool = False
    """Whether an unknown category is always an error, as in an exported model's ordered column."""

    @property
    def width(self) -> int:
        """The number of encoded columns. A single category is encoded as one column of zeros."""
        n_columns = len(self.labels) - 1 if self.has_dummies else max(self.n_scores, 1)
        return n_columns + self.has_indicator

    @property
    def n_scores(self) -> int:
        """The number of scores per category: one for each cause, or 0 without target encoding."""
        return len(self.scores) // len(self.labels) if self.scores else 0

    @property
    def has_dummies(self) -> bool:
        """Whether each category but the first has an encoded column."""
        return self.kind == "unordered" and len(self.labels) > 1 and not self.scores

    @property
    def encoded_names(self) -> tuple[str, ...]:
        """The encoded columns' names: "name", "name=label", "score(name)" or "missing(name)".

        With competing risks, "score_1(name)" is the score for the first cause.
        """
        dummies = [f"{self.name}={label}" for label in self.labels[1:] if self.has_dummies]
        suffixes = [""] if self.n_scores == 1 else [f"_{k + 1}" for k in range(self.n_scores)]
        names = dummies or [f"score{suffix}({self.name})" for suffix in suffixes] or [self.name]
        return *names, *[f"missing({self.name})"] * self.has_indicator


def fit_categorical_column(name: str, cells: Cells, weight: Floats) -> Column | None:
    """Learn the categories from the rows of positive weight. Return None for a numeric column."""
    if cells.declared_kind is None and has_only_numbers(cells):
        return None
    bins, n_bins = cells.codes + 1, len(cells.values) + 1  # Bin 0 is for the code -1.
    counts = np.bincount(bins[weight > 0], minlength=n_bins)[1:].tolist()
    totals = np.bincount(bins, weight, minlength=n_bins)[1:].tolist()
    row_counts: dict[Label, int] = defaultdict(int)
    weights: dict[Label, float] = defaultdict(float)
    all_labels = convert_to_labels(name, cells)
    for label, count, total in zip(all_labels, counts, totals, strict=True):
        if label is not None and count:
            row_counts[label] += count
            weights[label] += total
    if not row_counts:
        return None
    n_observed = sum(row_counts.values())
    n_missing = int(np.count_nonzero(weight)) - n_observed

    if all(isinstance(label, bool) for label in row_counts):
        return Column(name, "boolean", (False, True), weights[True] > weights[False], n_missing)
    column_type = "categorical" if cells.declared_kind else infer_type(row_counts)
    if column_type == "numeric":
        return None
    if column_type == "date":
        reject_dates(name)
    kind = cells.declared_kind or "unordered"
    _check_category_count(name, len(row_counts), n_observed, kind == "ordered")
    if kind != "ordered" and is_free_text(name, row_counts, n_observed + n_missing):
        raise InputError(
            f"Column {name!r} looks like free text, which a model must not store.",
            hint=Hint.GROUP_CATEGORIES,
        )
    labels = tuple(row_counts if kind == "ordered" else sorted(row_counts, key=_get_sort_key))
    groups = group_similar_labels(labels).values()
    if similar := [label for group in groups if len(group) > 1 for label in group]:
        warn_about_input(
            f"Column {name!r} has categories that differ only in case, spaces or number format: "
            f"{format_list(similar)}. They are kept distinct; recode any that are equivalent."
        )
    declared = dict.fromkeys(all_labels if cells.declared_kind else ())
    unused = [label for label in declared if label is not None and label not in row_counts]
    mode = max(labels, key=weights.__getitem__)
    return Column(name, kind, labels, mode, n_missing, unused_labels=tuple(unused[:MAX_CATEGORIES]))


def group_similar_labels(labels: Iterable[Label]) -> dict[str | float, list[Label]]:
    """Group `labels` by `normalize_label`."""
    groups = defaultdict(list)
    for label in labels:
        groups[normalize_label(label)].append(label)
    return groups


def _check_category_count(name: str, n_categories: int, n_observed: int, is_ordered: bool) -> None:
    is_nearly_unique = n_categories >= 20 and n_categories > 0.9 * n_observed
    is_rarely_repeated = n_categories > 100 and n_categories >= 0.5 * n_observed
    if not is_ordered and (is_nearly_unique or is_rarely_repeated):
        raise InputError(
            f"Column {name!r} looks like an identifier or free text: it has {n_categories:,} "
            f"distinct values in {n_observed:,} cells.",
            hint=Hint.GROUP_CATEGORIES,
        )
    if n_categories > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {n_categories:,} categories; the limit is {MAX_CATEGORIES:,}.",
            hint=Hint.GROUP_CATEGORIES,
        )


def _get_sort_key(label: Label) -> tuple[bool, float, str]:
    """Sort numbers by value, even if they are stored as text, and then text by code point."""
    number = parse_number(label)
    return number is None, number or 0.0, str(label)
