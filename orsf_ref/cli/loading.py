"""Load the model and the data file that a command's options name."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import click
from click.core import ParameterSource

from orsf_ref.base import BaseForest
from orsf_ref.cli.options import ModelInputs, OutcomeOptions
from orsf_ref.cli.report.assessment import Assessment
from orsf_ref.cli.tabular.missing import check_column_names
from orsf_ref.cli.tabular.outcomes import SurvivalTable
from orsf_ref.cli.tabular.prediction import read_evaluation_file
from orsf_ref.cli.tabular.schema import FileFormat, InputSchema
from orsf_ref.cli.tabular.stored_format import choose_format
from orsf_ref.inputs.event_names import may_mark_censoring
from orsf_ref.inputs.file_codes import normalize_cause
from orsf_ref.loading import load
from orsf_ref.utils.text import escape_control_characters, format_list


def load_model(inputs: ModelInputs) -> tuple[BaseForest, InputSchema]:
    """Load the model and its input schema, and apply the options to both."""
    forest = load(inputs.model)
    forest.backend, forest.n_jobs = inputs.backend, inputs.n_jobs
    if inputs.unknown_categories:
        forest.set_params(unknown_categories=inputs.unknown_categories)
    if not inputs.check_ranges:
        forest.set_params(check_ranges=False)
    schema = _override_outcome(InputSchema.from_notes(forest.notes_), inputs.outcome)
    schema = replace(schema, competing_risks=bool(forest.forest_.causes))
    if schema.competing_risks and inputs.outcome.event_values:
        raise click.UsageError(
            f"The model has the causes {format_list(forest.forest_.causes)}. Omit --event-value."
        )
    roles = (
        schema.time,
        schema.start_date,
        schema.end_date,
        schema.entry,
        schema.event,
        schema.weights,
    )
    missing = inputs.file_format.missing
    check_column_names(missing, [*forest.encoding_.names, *filter(None, roles)])
    return forest, replace(schema, missing=schema.missing + missing)


def _override_outcome(schema: InputSchema, outcome: OutcomeOptions) -> InputSchema:
    """Return the stored `schema` with the options that were given in its place."""
    if outcome.time or outcome.start_date:
        schema = replace(
            schema, time=outcome.time, start_date=outcome.start_date, end_date=outcome.end_date
        )
    event = outcome.event or schema.event
    if outcome.event_values or (event != schema.event and may_mark_censoring(event)):
        schema = replace(schema, event_values=outcome.event_values, censored_values=())
    return replace(
        schema,
        event=event,
        entry=outcome.entry or schema.entry,
        identifier=outcome.identifier or schema.identifier,
        no_groups=schema.no_groups and outcome.identifier is None,
        censored_values=schema.censored_values + outcome.censored_values,
        weights=None if outcome.no_weights else outcome.weights or schema.weights,
        drop_missing_outcomes=schema.drop_missing_outcomes or outcome.drop_missing_outcomes,
    )


def choose_file_format(
    inputs: ModelInputs, names: Sequence[str], schema: InputSchema
) -> FileFormat:
    """Return the format in which to read the columns `names`, and print a stored --sheet."""
    if click.get_current_context().get_parameter_source("encoding") is not ParameterSource.DEFAULT:
        schema = replace(schema, encoding=None)
    file_format = choose_format(inputs.file, names, inputs.file_format, schema)
    if file_format.sheet != inputs.file_format.sheet:
        click.echo(f"Reading the sheet {file_format.sheet!r}, as in fit.", err=True)
    return file_format


def load_model_and_data(inputs: ModelInputs) -> tuple[BaseForest, SurvivalTable]:
    """Load the model, and read a file of predictors and outcomes."""
    forest, schema = load_model(inputs)
    return forest, load_data(inputs, forest, schema)


def load_data(inputs: ModelInputs, forest: BaseForest, schema: InputSchema) -> SurvivalTable:
    """Read a file of predictors and outcomes for a result of `load_model`."""
    names = [*forest.encoding_.names, *schema.get_outcome_names()]
    has_entry_times = forest.forest_.follow_up is not None
    if has_entry_times and schema.entry is None:
        raise ValueError("The model was fitted with entry times. Name their column with --entry.")
    has_intervals = has_entry_times and forest.fitted_forest_.subject is not None
    data, counts = read_evaluation_file(
        inputs.file,
        forest.encoding_,
        schema,
        choose_file_format(inputs, names, schema),
        forest.unknown_categories,
        infer_censoring=bool(inputs.outcome.event_values),
        max_known_time=forest.max_time_,
        causes=forest.forest_.causes,
        require_identifier=has_intervals or inputs.outcome.identifier is not None,
    )
    if data.n_dropped:
        click.echo(data.describe_dropped_rows(), err=True)
    if inputs.outcome.event_values:
        click.echo(escape_control_characters(f"Read as {data.describe_status()}."), err=True)
    print_missing_counts(counts)
    return data


def find_cause(forest: BaseForest, text: str | None) -> Hashable:
    """Return the label that --cause names. Other text is returned for the library to reject."""
    labels = {normalize_cause(label): label for label in forest.forest_.causes}
    return None if text is None else labels.get(normalize_cause(text), text)


def print_missing_counts(counts: Counter[str]) -> None:
    """Print how many values are imputed, and in which columns."""
    if counts := +counts:
        names = format_list([name for name, _ in counts.most_common()], max_count=5)
        click.echo(f"Imputed {counts.total():,} missing value(s), in {names}.", err=True)


def load_assessment(inputs: ModelInputs, held_out: bool) -> Assessment:
    """Load the model and the data, and print whether the data is out of bag or held out."""
    assessment = Assessment.create(*load_model_and_data(inputs), held_out)
    click.echo(assessment.statement, err=True)
    return assessment
