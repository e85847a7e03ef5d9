"""How a file is to be read. The options import this module, so it imports nothing heavy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from orsf_ref.utils.notes import get_stored_schema


@dataclass(frozen=True)
class FileFormat:
    """The options that describe how a file was saved."""

    missing: tuple[str, ...] = ()
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class ColumnOptions:
    """The options of `orsf fit` that override what is inferred about the columns."""

    drop: Sequence[str] = ()
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()
    ordered: Mapping[str, Sequence[str]] = field(default_factory=dict)
    labels: Sequence[str] = ()
    """Tokens such as NA that are categories; each is a VALUE, or a COLUMN=VALUE."""
    group_rows: bool = True
    """Whether rows with the same identifier are one subject."""


@dataclass(frozen=True)
class InputSchema:
    """The columns that are not predictors, and the file's options. A model's notes store it."""

    time: str | None = None
    event: str | None = None
    weights: str | None = None
    identifier: str | None = None
    event_values: tuple[str, ...] = ()
    censored_values: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    """Each is a VALUE, or a COLUMN=VALUE."""
    labels: tuple[str, ...] = ()
    start_date: str | None = None
    end_date: str | None = None
    drop_missing_outcomes: bool = False
    date_order: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dialect: str | None = None
    """The kind of file for which `decimal` was given, such as "separated by semicolons"."""
    entry: str | None = None
    """The column of entry times; of dates, if follow-up is from `start_date` to `end_date`."""
    competing_risks: bool = False
    """Whether each event value is a separate cause. The forest stores their labels."""
    no_groups: bool = False
    """Whether rows with entry times are separate subjects, even if `identifier` repeats."""

    @classmethod
    def from_notes(cls, notes: Mapping[str, Any]) -> Self:
        """Read the valid fields in a model's notes. A model that was saved from Python has none."""
        stored = get_stored_schema(notes)
        values: dict[str, Any] = {}
        for member in fields(cls):
            value = stored.get(member.name)
            if member.default is None and isinstance(value, str):
                values[member.name] = value
            elif member.default == () and isinstance(value, list):
                values[member.name] = tuple(map(str, value))
            elif member.default is False:
                values[member.name] = value is True
        if values.get("decimal") not in ("point", "comma"):
            values["decimal"] = None
        return cls(**values)

    def get_outcome_names(self) -> list[str]:
        """Return the names of the columns of the time or both dates, any entry, and the event."""
        times = [self.start_date, self.end_date] if self.time is None else [self.time]
        if None in (*times, self.event):
            raise ValueError("The model does not name its outcome. Pass --time and --event.")
        return [name for name in (*times, self.entry, self.event) if name is not None]
