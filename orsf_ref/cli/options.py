"""Arguments and options that several subcommands share."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from orsf_ref.cli.tabular.schema import FileFormat

type Decorator = Callable[[Callable[..., None]], Callable[..., None]]

INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
OUTPUT = click.Path(dir_okay=False, readable=False, writable=True, path_type=Path)

MAX_TIMES = 10_000


@dataclass(frozen=True)
class OutcomeOptions:
    """The options that name the outcome, the subjects and the weights."""

    time: str | None = None
    event: str | None = None
    event_values: tuple[str, ...] = ()
    weights: str | None = None
    no_weights: bool = False
    censored_values: tuple[str, ...] = ()
    start_date: str | None = None
    end_date: str | None = None
    drop_missing_outcomes: bool = False
    entry: str | None = None
    identifier: str | None = None
    competing_risks: bool = False

    def __post_init__(self) -> None:
        if (self.start_date is None) != (self.end_date is None):
            raise click.UsageError("Pass both --start-date and --end-date, or neither.")
        if self.time is not None and self.start_date is not None:
            raise click.UsageError("Pass --time, or --start-date and --end-date, but not both.")


@dataclass(frozen=True)
class ModelInputs:
    """A model, a file to apply it to, and the options for reading and running them."""

    model: Path
    file: Path
    file_format: FileFormat
    backend: str
    n_jobs: int
    unknown_categories: str | None
    check_ranges: bool
    outcome: OutcomeOptions = OutcomeOptions()


def group(name: str, group_type: type[Any], *decorators: Decorator) -> Decorator:
    """Add options to a command, which receives their values as one dataclass, called `name`.

    The options' destinations are the fields of `group_type`. Groups can be nested.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def collect(**values: Any) -> None:
            members = {f.name: values.pop(f.name) for f in fields(group_type) if f.name in values}
            command(**values, **{name: group_type(**members)})

        decorated: Callable[..., None] = collect
        for decorator in reversed(decorators):
            decorated = decorator(decorated)
        return decorated

    return decorate


def _check_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError(f"{name!r} is not a text encoding.") from None
    return name


def _parse_separator(text: str) -> str:
    if text in ("tab", r"\t"):
        return "\t"
    if len(text) != 1 or text in '"\r\n':
        raise ValueError("give one character, or the word tab.")
    return text


def _check_missing(text: str) -> str:
    if re.search(r"(^|,)[-+\d. ]*\d,|,[-+\d. ]*\d$", text.rpartition("=")[2]):
        raise ValueError(
            f"{text!r} would match no number. Repeat the option for each value, and write "
            "decimals with a point."
        )
    return text


def _parse_times(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[float]:
    parts = [part.strip() for text in texts for part in text.split(",")]
    try:
        times = [float(part) for part in parts]
    except ValueError:
        raise click.BadParameter("give comma-separated numbers, such as 365,1825.") from None
    if padded := [part for part in parts if part.isdigit() and part != "0" and part[0] == "0"]:
        raise click.BadParameter(f"commas separate times, so {padded[0]!r} would be one of them.")
    if len(times) > MAX_TIMES:
        raise click.BadParameter(f"the limit is {MAX_TIMES:,} times.")
    return list(dict.fromkeys(times))


def times(help: str) -> Decorator:
    """Add the option --times."""
    return click.option(
        "--times", multiple=True, callback=_parse_times, metavar="T,T,...", help=help
    )


def cause(help: str) -> Decorator:
    """Add the option --cause, whose text `loading.find_cause` converts to a model's label."""
    return click.option("--cause", metavar="LABEL", help=help)


def disable(flag: str, name: str, help: str) -> Decorator:
    """Add a `flag` that sets the parameter `name` to False."""
    return click.option(
        flag, name, is_flag=True, callback=lambda ctx, param, is_set: not is_set, help=help
    )


def unknown_categories(default: str) -> Decorator:
    """Add the option --unknown-categories. `default` describes what applies without it."""
    return click.option(
        "--unknown-categories",
        type=click.Choice(["auto", "missing", "error"]),
        help=f"What a category that training lacked is in prediction. [default: {default}]",
    )


def outcome(required: bool) -> Decorator:
    """Add `OutcomeOptions`. Unless they are `required`, the model has their defaults."""
    default = "" if required else " [default: as in fit]"
    column: dict[str, Any] = {"metavar": "COLUMN", "required": required}
    no_weights = click.option("--no-weights", is_flag=True, help="Ignore the model's --weights.")
    competing_risks = click.option(
        "--competing-risks",
        is_flag=True,
        help="Model each value of --event that does not mean censoring as a separate cause.",
    )
    return group(
        "outcome",
        OutcomeOptions,
        click.option("--time", metavar="COLUMN", help=f"The follow-up time.{default}"),
        click.option("--start-date", metavar="COLUMN", help="The date on which follow-up starts."),
        click.option(
            "--end-date",
            metavar="COLUMN",
            help="The date of the event or of censoring. The two replace --time, in days.",
        ),
        click.option(
            "--entry",
            metavar="COLUMN",
            help=f"The time, or with --start-date the date, after which a row is at risk.{default}",
        ),
        click.option("--event", help=f"Whether the event was observed.{default}", **column),
        *((competing_risks,) if required else ()),
        click.option(
            "--event-value",
            "event_values",
            multiple=True,
            metavar="VALUE",
            help="What means an event, if not 1, yes or true. Repeatable.",
        ),
        click.option(
            "--censored-value",
            "censored_values",
            multiple=True,
            metavar="VALUE",
            help="What means censoring, if the column has over two values. Repeatable.",
        ),
        click.option(
            "--drop-missing-outcomes",
            is_flag=True,
            help=f"Drop and count the rows without a time or a status.{default}",
        ),
        click.option(
            "--id",
            "identifier",
            metavar="COLUMN",
            help=f"The subject's identifier, which groups rows and which predict copies.{default}",
        ),
        click.option("--weights", metavar="COLUMN", help=f"Case weights.{default}"),
        *(() if required else (no_weights,)),
    )


file_format = group(
    "file_format",
    FileFormat,
    click.option(
        "--missing",
        multiple=True,
        type=_check_missing,
        metavar="[COLUMN=]VALUE",
        help="An additional value that means missing, such as -99. Repeatable.",
    ),
    click.option(
        "--encoding",
        default="utf-8",
        type=_check_encoding,
        metavar="NAME",
        help="Of a text file, if not UTF-8: cp1252, utf-16, ...",
    ),
    click.option("--separator", type=_parse_separator, metavar="CHAR", help="If not , ; tab or |"),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark. The other may then group thousands.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, if several match."),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy", "ymd"]),
        help="The order of day, month and year in --start-date, --end-date and --entry.",
    ),
)

backend = click.option(
    "--backend", default="auto", metavar="NAME", help="numpy, numba, ... [default: auto]"
)
jobs = click.option(
    "-j",
    "--jobs",
    "n_jobs",
    type=click.IntRange(min=1),
    callback=lambda ctx, param, count: count or -1,
    help="Cores to use. [default: all]",
)

model_inputs = group(
    "inputs",
    ModelInputs,
    click.argument("model", type=INPUT),
    click.argument("file", type=INPUT),
    file_format,
    unknown_categories("as in fit"),
    disable("--no-check-ranges", "check_ranges", "Accept values far from those of training."),
    backend,
    jobs,
)

csv_output = click.option(
    "-o",
    "--output",
    type=OUTPUT,
    callback=lambda ctx, param, path: None if path == Path("-") else path,
    help="The CSV file to write. [default: standard output]",
)

force = click.option(
    "--force", is_flag=True, help="Replace an existing file, even if it is not such an output."
)

held_out = click.option(
    "--held-out",
    is_flag=True,
    help="Confirm that no row was in the training data, if the file is similar or untestable.",
)
