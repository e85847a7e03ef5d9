"""`orsf predict`: a row of predictions for each row of a file, or for each subject's path."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import click

from orsf_ref.cli import options

KINDS = ["risk", "survival", "cumulative-hazard", "restricted-mean", "time-lost", "mortality"]
"""A copy of `prediction_spec.KINDS`, which imports NumPy. A test keeps the two equal."""


def _parse_start(text: str) -> float | str:
    """Parse a time; any other text is the name of a column."""
    try:
        return float(text)
    except ValueError:
        return text


def check_kind_and_times(kind: str | None, times: list[float], start: float | str | None) -> None:
    """Reject a --kind or a --given-survival-to that does not agree with --times."""
    if kind is not None and (kind == "mortality") == bool(times):
        raise click.UsageError(f"--kind {kind} {'takes no' if times else 'needs'} --times.")
    if not times and start is not None:
        raise click.UsageError("--given-survival-to needs --times.")


@click.command()
@options.times("When to predict, in the unit of the training times.")
@click.option(
    "--kind",
    type=click.Choice(KINDS),
    help="[default: risk; without --times, mortality, a score for which higher is worse]",
)
@options.cause("The competing risk to predict. [default: each]")
@click.option(
    "--interval",
    "level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="LEVEL",
    help="Add confidence limits at this level, such as 0.95. Needs fit --confidence-intervals.",
)
@click.option(
    "--given-survival-to",
    type=_parse_start,
    metavar="T|COLUMN",
    help="Condition on no event up to this time, or up to each row's time in this column.",
)
@click.option(
    "--paths",
    is_flag=True,
    help="Write one row per --id, along its rows: each holds from its --entry until the next.",
)
@click.option("--entry", metavar="COLUMN", help="The entry times of --paths. [default: as in fit]")
@click.option("--id", "id_name", metavar="COLUMN", help="A column to copy. [default: as in fit]")
@click.option("--extrapolate", is_flag=True, help="Allow times after the training follow-up.")
@click.option(
    "--empty-rows",
    type=click.Choice(["skip", "keep"]),
    help="Whether a row of empty cells is skipped, or gets an empty row of output.",
)
@options.csv_output
@options.force
@options.model_inputs
def predict(
    inputs: options.ModelInputs,
    times: list[float],
    kind: str | None,
    cause: str | None,
    level: float | None,
    given_survival_to: float | str | None,
    paths: bool,
    entry: str | None,
    id_name: str | None,
    extrapolate: bool,
    empty_rows: Literal["skip", "keep"] | None,
    output: Path | None,
    force: bool,
) -> None:
    """Write predictions as CSV, for each row of a file in order.

    With competing risks, the risk (the cumulative incidence), the time lost and the mortality have
    columns for each cause.
    """
    from orsf_ref.cli.loading import find_cause, load_model, print_missing_counts
    from orsf_ref.cli.output import check_output, open_output
    from orsf_ref.cli.output_kinds import PREDICTIONS
    from orsf_ref.cli.prediction_request import PredictionRequest
    from orsf_ref.cli.streaming import open_file_predictor

    check_kind_and_times(kind, times, given_survival_to)
    if paths and not times:
        raise click.UsageError("--paths needs --times.")
    if level is not None and (paths or given_survival_to is not None):
        raise click.UsageError("--interval cannot be combined with --paths or --given-survival-to.")
    if entry and not paths:
        raise click.UsageError(
            "--entry needs --paths. To condition each row on its entry, use --given-survival-to."
        )
    check_output(output, inputs.model, inputs.file, kind=PREDICTIONS, force=force)
    forest, schema = load_model(inputs)
    forest.extrapolate |= extrapolate
    request = PredictionRequest.parse(forest, kind, times, find_cause(forest, cause), level)
    schema = replace(schema, entry=entry or schema.entry, identifier=id_name or schema.identifier)
    if paths and forest.forest_.follow_up is None:
        raise click.UsageError("--paths needs a model that was fitted with --entry.")
    if paths and not (schema.entry and schema.identifier):
        raise click.UsageError(f"--paths needs {'--id' if schema.entry else '--entry'}.")

    id_name = schema.identifier if paths else id_name
    with open_file_predictor(
        inputs, forest, schema, request, id_name, given_survival_to, streaming=not paths
    ) as predictor:
        if paths:
            lines = predictor.stream_paths(predictor.source.read_all(predictor.reader.categories))
        else:
            lines = predictor.stream_file(empty_rows)
        with open_output(output, PREDICTIONS) as file:
            file.writelines(lines)
    print_missing_counts(predictor.reader.missing_counts)
