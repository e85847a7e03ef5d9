"""`orsf fit`: fit a forest to a file, and save it."""

import csv
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orsf_ref.cli import options
from orsf_ref.cli.tabular.schema import ColumnOptions, FileFormat, InputSchema
from orsf_ref.utils.notes import INPUT_SCHEMA_KEY

if TYPE_CHECKING:
    from orsf_ref import ObliqueSurvivalForest, TunedObliqueSurvivalForest
    from orsf_ref.base import BaseForest
    from orsf_ref.cli.tabular.outcomes import SurvivalTable

type Scalar = int | float | str

_PRIVACY_NOTICE = (
    "The model file is patient-level data: patients' event times and predictors can be\n"
    "recovered from it. Store and share it only as you would the training file.\n"
    "To publish a model, use orsf export (docs/publishing.md)."
)


@dataclass(frozen=True)
class TreeOptions:
    """The estimator's parameters that --tune would choose. None is the estimator's default."""

    max_features: Scalar | None
    min_samples_split: Scalar | None
    min_events_split: int | None
    min_samples_leaf: Scalar | None
    min_events_leaf: int | None
    n_cuts: int | None
    n_attempts: int | None
    split_rule: str | None
    min_split_statistic: float | None
    max_samples: Scalar | None
    bootstrap: bool | None


@dataclass(frozen=True)
class ForestOptions:
    """The options that configure the estimator, under the names of its parameters."""

    n_estimators: int
    random_state: int | None
    solver: str
    solver_options: tuple[tuple[str, object], ...]
    tune: bool
    confidence_intervals: bool
    tree: TreeOptions
    impute: bool
    unknown_categories: Any
    check_leaks: bool
    backend: str
    n_jobs: int

    def create_estimator(
        self, competing_risks: bool
    ) -> ObliqueSurvivalForest | TunedObliqueSurvivalForest:
        """Return the unfitted estimator."""
        import orsf_ref

        settings = {name: value for name, value in asdict(self.tree).items() if value is not None}
        if self.tune and settings:
            raise click.UsageError("--tune chooses the settings of the trees itself. Omit them.")
        if self.confidence_intervals:
            if self.tune:
                raise click.UsageError("Pass --tune or --confidence-intervals, but not both.")
            settings["confidence_intervals"] = True
        untuned, tuned = (
            (orsf_ref.ObliqueCompetingRisksForest, orsf_ref.TunedObliqueCompetingRisksForest)
            if competing_risks
            else (orsf_ref.ObliqueSurvivalForest, orsf_ref.TunedObliqueSurvivalForest)
        )
        forest = (tuned if self.tune else untuned)(
            self.n_estimators,
            solver=self.solver,
            backend=self.backend,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
            missing="impute" if self.impute else "error",
            unknown_categories=self.unknown_categories or "auto",
            check_leaks=self.check_leaks,
            verbose=sys.stderr.isatty(),
            **settings,
        )
        return forest.set_params(**dict(self.solver_options))


def _format_accuracy(forest: BaseForest, data: SurvivalTable) -> str:
    """Return Harrell's C out of bag with its interval, or the reason why it is undefined."""
    from orsf_ref.cli.group import format_error
    from orsf_ref.cli.report.assessment import Assessment
    from orsf_ref.cli.scores import format_interval
    from orsf_ref.utils.text import escape_control_characters, format_table

    try:
        encoded = forest.encode_data(data.X, data.y, data.weight)
        scores = Assessment(forest, data, encoded, out_of_bag=True).scorer.compute_concordance()
    except (ValueError, MemoryError) as error:
        reason = escape_control_characters(format_error(error, fit))
        return f"The out-of-bag accuracy is undefined. {reason}"
    rows = [
        (
            "Harrell's C" if row["cause"] is None else f"Harrell's C for {row['cause']!r}",
            format_interval(row["estimate"], row["lower"], row["upper"]),
        )
        for row in scores.to_dict("records")
    ]
    caveat = "; a little optimistic after tuning" if hasattr(forest, "trials_") else ""
    return f"Out-of-bag accuracy (95% confidence interval{caveat})\n{format_table(rows)}"


def _parse_scalar(text: str) -> Scalar:
    """Parse a count, a fraction or a keyword, which the estimator then validates.

    >>> _parse_scalar("1"), _parse_scalar("1.0"), _parse_scalar("sqrt")
    (1, 1.0, 'sqrt')
    """
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text


def _parse_solver_option(text: str) -> tuple[str, object]:
    """Parse NAME=VALUE as a parameter of the estimator.

    >>> _parse_solver_option("ties=breslow"), _parse_solver_option("signed=false")
    (('solver__ties', 'breslow'), ('solver__signed', False))
    """
    name, has_value, value = text.partition("=")
    if not has_value:
        raise ValueError(f"expected NAME=VALUE; got {text!r}.")
    keywords = {"true": True, "false": False, "none": None}
    return f"solver__{name}", keywords.get(value.lower(), _parse_scalar(value))


def _parse_order(text: str) -> tuple[str, list[str]]:
    """Parse COLUMN=A,B,... A category with a comma is quoted, as in CSV.

    >>> _parse_order('dose=low, "high, split"'), _parse_order("stage")
    (('dose', ['low', 'high, split']), ('stage', []))
    """
    from orsf_ref.cli.tabular.header import normalize_text

    name, _, labels = text.partition("=")
    order = [normalize_text(label) for label in next(csv.reader([labels], skipinitialspace=True))]
    if "" in order or len(set(order)) < len(order):
        raise ValueError(f"{text!r} has an empty or a repeated category.")
    return name, order


_TREE_OPTIONS: list[tuple[str, Any, str, str]] = [
    ("--max-features", _parse_scalar, "N", "Columns per node: a count, a fraction, sqrt or log2."),
    ("--min-samples-split", _parse_scalar, "N", "Rows that a node needs to be split."),
    ("--min-events-split", int, "N", "Events that a node needs to be split."),
    ("--min-samples-leaf", _parse_scalar, "N", "Rows that each child needs."),
    ("--min-events-leaf", int, "N", "Events that each child needs."),
    ("--n-cuts", int, "N", "Cuts to sample along a direction."),
    ("--n-attempts", int, "N", "Samples of columns before a node becomes a leaf."),
    ("--split-rule", str, "NAME", "logrank or concordance."),
    ("--min-split-statistic", float, "X", "The statistic that the best cut must reach."),
    ("--max-samples", _parse_scalar, "N", "Rows that each tree samples: a count or a fraction."),
]
_COLUMNS: dict[str, Any] = {"multiple": True, "metavar": "COLUMN"}


@click.command()
@click.argument("file", type=options.INPUT)
@click.option("-o", "--output", type=options.OUTPUT, required=True, help="The model to write.")
@options.force
@options.outcome(required=True)
@options.group(
    "columns",
    ColumnOptions,
    click.option("--drop", help="Exclude a column. Repeatable.", **_COLUMNS),
    click.option("--numeric", help="Read a column as numbers. Repeatable.", **_COLUMNS),
    click.option("--categorical", help="Read a column as categories. Repeatable.", **_COLUMNS),
    click.option(
        "--ordered",
        multiple=True,
        type=_parse_order,
        callback=lambda ctx, param, pairs: dict(pairs),
        metavar="COLUMN=A,B,...",
        help="Read a column as categories in this order. Repeatable.",
    ),
    click.option(
        "--label",
        "labels",
        multiple=True,
        metavar="[COLUMN=]VALUE",
        help="A value such as NA that is a category, not a missing value. Repeatable.",
    ),
    options.disable(
        "--no-groups", "group_rows", "Treat rows with the same identifier as unrelated."
    ),
)
@options.file_format
@options.group(
    "forest_options",
    ForestOptions,
    click.option("--trees", "n_estimators", default=500, show_default=True, help="Trees to grow."),
    click.option("--seed", "random_state", type=int, help="The random seed. [default: random]"),
    click.option("--solver", default="fast", metavar="NAME", help="fast (default), cph, net, ..."),
    click.option(
        "--solver-option",
        "solver_options",
        multiple=True,
        type=_parse_solver_option,
        metavar="NAME=VALUE",
        help="See orsf plugins.",
    ),
    click.option(
        "--confidence-intervals",
        is_flag=True,
        help="Grow the trees in pairs on halves of the subjects, for predict --interval.",
    ),
    click.option("--tune", is_flag=True, help="Choose the settings below by out-of-bag accuracy."),
    options.group(
        "tree",
        TreeOptions,
        *(click.option(o, type=t, metavar=m, help=text) for o, t, m, text in _TREE_OPTIONS),
        click.option(
            "--no-bootstrap",
            "bootstrap",
            flag_value=False,
            default=None,
            help="Sample each tree's rows without replacement.",
        ),
    ),
    options.disable("--no-impute", "impute", "Reject missing predictors, also in prediction."),
    options.unknown_categories("auto"),
    options.disable("--no-check-leaks", "check_leaks", "Keep columns that reveal the outcome."),
    options.backend,
    options.jobs,
)
def fit(
    file: Path,
    output: Path,
    force: bool,
    outcome: options.OutcomeOptions,
    columns: ColumnOptions,
    file_format: FileFormat,
    forest_options: ForestOptions,
) -> None:
    """Fit a forest to a CSV, Parquet, Excel, Stata, SPSS or SAS file; - is standard input.

    Each column that has no other role is a predictor.
    """
    from orsf_ref.cli.import_summary import format_import_summary
    from orsf_ref.cli.output import check_output
    from orsf_ref.cli.output_kinds import MODEL
    from orsf_ref.cli.tabular.training import read_training_file

    if outcome.time is None and outcome.start_date is None:
        raise click.UsageError("Missing option '--time', or '--start-date' and '--end-date'.")
    check_output(output, file, kind=MODEL, force=force)
    forest = forest_options.create_estimator(outcome.competing_risks)
    roles = {name: value for name, value in asdict(outcome).items() if name != "no_weights"}
    schema = InputSchema(**roles, missing=file_format.missing)
    training = read_training_file(file, schema, columns, file_format)
    forest.fit(training.data.X, training.data.y, training.data.weight, training.get_groups())
    forest.save(output, notes={INPUT_SCHEMA_KEY: asdict(training.schema)}, overwrite=force)
    click.echo(
        f"{format_import_summary(training, forest.encoding_)}\n\n{forest.summary()}", err=True
    )
    click.echo(f"\n{_PRIVACY_NOTICE}", err=True)
    click.echo(f"\n{_format_accuracy(forest, training.data)}", err=True)
