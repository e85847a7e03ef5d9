"""The summary that `orsf fit` prints of how it read a file."""

from orsf_ref.cli.tabular.training import TrainingFile
from orsf_ref.inputs import Column, Encoding
from orsf_ref.utils.text import format_list, format_table

MAX_LISTED_COLUMNS = 200
"""In a wider file, numeric columns without imputed or clipped values are counted and not listed."""


def format_import_summary(training: TrainingFile, encoding: Encoding) -> str:
    """Describe the file, its outcome and each of its columns."""
    schema, columns = training.schema, encoding.columns
    is_narrow = len(columns) <= MAX_LISTED_COLUMNS
    listed = [c for c in columns if is_narrow or c.labels or c.n_filled or c.limits]
    roles = {"follow-up time": schema.time, "weight": schema.weights, "id": schema.identifier}
    roles |= {"start of follow-up": schema.start_date, "end of follow-up, in days": schema.end_date}
    roles["entry date" if schema.time is None else "entry time"] = schema.entry
    rows = [["Column", "Imputed", "Read as"]]
    rows += ([name, "", role] for role, name in roles.items() if name is not None)
    rows.append([str(schema.event), "", training.data.describe_status()])
    for column in listed:
        rows.append([column.name, f"{column.n_filled:,}", _describe_column(column)])
    rows += ([name, "", f"excluded: {reason}"] for name, reason in training.excluded.items())
    if n_unlisted := len(columns) - len(listed):
        rows.append([f"{n_unlisted:,} more", "0", "numeric"])
    n_imputed = sum(column.n_filled for column in columns)
    summary = (
        f"Read {len(training.data.y):,} rows: {training.description}.\n\n{format_table(rows, '<>')}"
        f"\n\nImputed {n_imputed:,} missing value(s) with their column's mean, median or mode."
    )
    if schema.drop_missing_outcomes:
        summary += f"\n{training.data.describe_dropped_rows()}"
    if subjects := training.subjects:
        summary += (
            f"\nColumn {subjects.column.name!r} repeats, so the rows are grouped into "
            f"{subjects.n_subjects:,} subjects. Trees sample subjects, and out-of-bag scores leave "
            "out whole subjects; --no-groups samples rows."
        )
    return summary


def _describe_column(column: Column) -> str:
    parts: list[str] = [column.kind]
    if column.scores:
        parts.append(f"{len(column.labels):,} categories scored by their outcomes")
    if column.limits:
        parts.append("clipped to {:.4g} to {:.4g}".format(*column.limits))
    if column.has_indicator:
        parts.append("with a missing-value indicator")
    categories = f": {format_list(column.labels, max_count=8)}" if column.labels else ""
    return ", ".join(parts) + categories
