"""Match labels to the training categories, for frames and files alike."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.inputs.cells import Label, normalize_label
from orsf_ref.inputs.columns import Column, group_similar_labels
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.inputs.policy import UnknownCategories
from orsf_ref.utils.errors import Hint, InputError
from orsf_ref.utils.text import format_list

MAX_UNKNOWN_PERCENT = 10
MAX_EXAMPLES = 12
MIN_UNSCORED_ROWS = 20
"""A target-encoded column warns only if it has this many rows, and all are unknown."""


def match_labels(categories: Sequence[Label], labels: Sequence[Label | None]) -> list[int]:
    """Return each label's index in `categories`, or -1 if it is None or unknown.

    A label without an exact match takes the only category that equals it after normalization.

    >>> match_labels(["AA", "Aa", "other"], ["Aa", "OTHER", "aa", None])
    [1, 2, -1, -1]
    """
    exact: dict[Label | None, int] = {label: index for index, label in enumerate(categories)}
    indices = [exact.get(label, -1) for label in labels]
    if unmatched := [(i, x) for i, x in enumerate(labels) if x is not None and indices[i] < 0]:
        groups = group_similar_labels(dict.fromkeys(categories))
        for code, label in unmatched:
            if len(similar := groups.get(normalize_label(label), [])) == 1:
                indices[code] = exact[similar[0]]
    return indices


@dataclass
class CategoryMatcher:
    """Matches one column chunk by chunk, and reports its unknown categories over all the chunks."""

    column: Column
    missing_tokens: Collection[str] = ()
    """Lower-case labels that are missing, and not unknown, if they match no category."""
    policy: UnknownCategories = "auto"
    _n_rows: int = 0
    _n_unknown: int = 0
    _examples: dict[Label | None, str] = field(default_factory=dict)

    def match(
        self,
        labels: Sequence[Label | None],
        codes: Ints,
        weight: Floats | None = None,
        describe_row: Callable[[int], str] | None = None,
    ) -> Ints:
        """Return the category index of each row's `labels[code]`, or -1 if missing or unknown.

        Rows of weight 0 are not counted. `describe_row` formats a row's value for the report.
        """
        indices = match_labels(self.column.labels, labels)
        self._n_rows += len(codes) if weight is None else int(np.count_nonzero(weight))
        unknown_codes = [
            code
            for code, (label, index) in enumerate(zip(labels, indices, strict=True))
            if index < 0 and label is not None and str(label).lower() not in self.missing_tokens
        ]
        if unknown_codes and self.policy != "error":
            declared = match_labels(self.column.unused_labels, labels)
            unknown_codes = [code for code in unknown_codes if declared[code] < 0]
        if unknown_codes and (self.policy != "missing" or self.column.rejects_unknown):
            rows = np.flatnonzero(np.isin(codes, unknown_codes) & (weight is None or weight > 0))
            self._n_unknown += len(rows)
            for row in rows[np.unique(codes[rows], return_index=True)[1]].tolist():
                if len(self._examples) > MAX_EXAMPLES:
                    break
                label = labels[codes[row]]
                example = describe_row(row) if describe_row else f"{label!r:.80}"
                self._examples.setdefault(label, example)
        return np.array([*indices, -1])[codes]

    def report_unknown(self) -> None:
        """Warn of unknown categories, or raise, as the policy requires."""
        if not self._n_unknown:
            return
        examples = list(self._examples.values())
        problem = (
            f"Column {self.column.name!r} has categories not seen in training, in "
            f"{self._n_unknown:,} of {self._n_rows:,} row(s): {', '.join(examples[:MAX_EXAMPLES])}"
            f"{' and more' if len(examples) > MAX_EXAMPLES else ''}."
        )
        if self.column.rejects_unknown:
            raise InputError(
                f"{problem} The column is ordered, and an exported model omits rare categories. "
                "Recode each to the nearest listed category: "
                f"{format_list(self.column.labels, max_count=50)}."
            )
        is_frequent = 100 * self._n_unknown > MAX_UNKNOWN_PERCENT * self._n_rows
        if self.policy == "error" or (is_frequent and not self.column.scores):
            reason = f" That is over {MAX_UNKNOWN_PERCENT}% of the rows." * (self.policy == "auto")
            raise InputError(
                f"{problem}{reason} The training categories are "
                f"{format_list(self.column.labels, max_count=50)}.",
                hint=Hint.UNKNOWN_CATEGORIES,
            )
        if not self.column.scores:
            warn_about_input(
                f"{problem} They count as missing, and are imputed as {self.column.fill!r}."
            )
        elif self._n_unknown == self._n_rows >= MIN_UNSCORED_ROWS:
            warn_about_input(f"{problem} They get the average score.")
