"""The results of `trace`, and their text and HTML formats."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

import pandas as pd

from orsf_ref.inspection.tree import format_node

type NodeResult = Literal["split", "too few rows", "too few events", "no cut"]

_TABLE_FORMAT: dict[str, Any] = {"max_rows": 12, "max_cols": 12, "float_format": "{:.5g}".format}


@dataclass(frozen=True, eq=False)
class AttemptTrace:
    """One attempt to split a node. Everything is labelled by column, and in the user's units."""

    columns: list[str]
    """The encoded columns that were drawn, in that order."""
    score: pd.Series
    """The first derivative of the Cox log partial likelihood at zero, whatever the solver."""
    information: pd.DataFrame
    """Minus its second derivative. The `fast` solver returns information^-1 score."""
    coefficients: pd.DataFrame
    """The solver's result: a row for each candidate direction."""
    projection: pd.DataFrame
    """The sum of coefficient * value for each of the node's rows, a column for each candidate."""
    cuts: pd.DataFrame
    """The cuts in the order drawn: `direction`, `threshold`, the `rows_left` and `events_left`
    by in-bag count, the `statistic`, and whether it `won`. With entry times, also the
    `subjects_left` and `subjects_right`, to which `min_samples_leaf` applies."""
    reason: str
    """Why it split the node, or did not."""
    cause: Hashable = None
    """With competing risks, the cause that was drawn. The other fields count only its events."""


@dataclass(frozen=True, eq=False, repr=False)
class NodeTrace:
    """The replayed growth of one node."""

    tree: int
    path: str
    rows: pd.DataFrame
    """The tree's sample in this node, in time order, indexed by position in `X`: `time`, `event`,
    the in-bag `count`, and the case `weight` after rescaling to mean 1. If the forest was fitted
    with `groups`, also the number of each row's `subject` (clause 2.1). With entry times, also
    `entry`; with competing risks, each event's `cause`."""
    attempts: list[AttemptTrace]
    outcome: NodeResult
    reason: str
    curves: pd.DataFrame | None
    """For a leaf, `survival` and `cumulative_hazard` by time; with competing risks, also a column
    such as `incidence(relapse)` for each cause."""
    matches_forest: bool
    """Whether the replay partitions the rows as the stored node does. `net` stops at a convergence
    threshold, so its replay can differ from a forest that another backend grew."""

    def __repr__(self) -> str:
        return "\n\n".join(
            part if isinstance(part, str) else part.to_string(**_TABLE_FORMAT)
            for part in self._generate_paragraphs()
        )

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(part)}</p>" if isinstance(part, str) else part.to_html(**_TABLE_FORMAT)
            for part in self._generate_paragraphs()
        )

    def _describe_rows(self) -> str:
        rows, count = self.rows, self.rows["count"]
        text = f"{count.sum():,} rows ({len(count):,} distinct)"
        text += f" with {count[rows['event']].sum():,} events"
        if "cause" in rows:
            by_cause = count.groupby(rows["cause"], observed=False).sum()
            text += f" ({', '.join(f'{n:,} of cause {c!r}' for c, n in by_cause.items())})"
        if "entry" in rows:
            size = count.groupby(rows.get("subject", rows.index)).first().sum()
            entries = f"{rows['entry'].min():g} to {rows['entry'].max():g}"
            text += f". They belong to {size:,} subjects, and enter at times from {entries}"
        return f"{text}."

    def _generate_paragraphs(self) -> Iterator[str | pd.DataFrame]:
        yield f"Tree {self.tree}, {format_node(self.path)}: {self._describe_rows()}"
        for number, attempt in enumerate(self.attempts, 1):
            cause = "" if attempt.cause is None else f"the cause {attempt.cause!r}, and "
            yield f"Attempt {number} draws {cause}{', '.join(attempt.columns) or 'nothing'}."
            if attempt.columns:
                directions = attempt.coefficients.T.add_prefix("direction ").rename_axis(
                    columns=None
                )
                if directions.shape[1] == 1:
                    directions.columns = ["coefficient"]
                yield pd.concat([attempt.score, directions], axis=1)
                yield attempt.information.rename_axis(columns="information")
            if len(attempt.cuts):
                yield attempt.cuts
            yield attempt.reason
        yield self.reason
        if self.curves is not None and len(self.curves):
            yield self.curves
        if not self.matches_forest:
            yield "The forest's own node differs from this replay."
