"""`orsf report`: write the results of a validation study as one HTML page."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orsf_ref.cli import options
from orsf_ref.cli.group import format_error

if TYPE_CHECKING:
    from orsf_ref.cli.report.assessment import Assessment

MAX_TIMES = 5


def _load_study(inputs: options.ModelInputs, validation: Path, held_out: bool) -> list[Assessment]:
    """Load the training file and `validation`. --no-weights and `held_out` concern the latter."""
    from orsf_ref.cli.loading import load_data, load_model
    from orsf_ref.cli.report.assessment import Assessment

    forest, schema = load_model(replace(inputs, outcome=replace(inputs.outcome, no_weights=False)))
    data = load_data(inputs, forest, schema)
    encoded = forest.encode_data(data.X, data.y, data.weight)
    if not encoded.is_training_data:
        raise ValueError(
            f"With --validation, FILE must be the model's training data; {inputs.file.name} is not."
        )
    development = Assessment(forest, data, encoded, out_of_bag=True)
    click.echo(f"{inputs.file.name}: {development.statement}", err=True)

    schema = replace(schema, weights=None) if inputs.outcome.no_weights else schema
    try:
        data = load_data(replace(inputs, file=validation), forest, schema)
        assessment = Assessment.create(forest, data, held_out)
        if assessment.out_of_bag:
            raise ValueError("This file is the training data. Pass a file of other patients.")
    except ValueError as error:
        message = format_error(error, report)
        raise ValueError(f"--validation {validation.name}: {message}") from None
    click.echo(f"{validation.name}: {assessment.statement}", err=True)
    return [development, assessment]


@click.command()
@click.option("-o", "--output", type=options.OUTPUT, required=True, help="The HTML file to write.")
@options.force
@click.option(
    "--validation",
    type=options.INPUT,
    help="A file of other patients, to report beside FILE, which is then the training file.",
)
@options.times("Up to five horizons. [default: one near the median event time]")
@options.cause("The competing risk to report. [default: each that has enough patients]")
@click.option(
    "--given-survival-to",
    type=click.FloatRange(min=0),
    metavar="T",
    help="A landmark: score those at risk then. [default with entry times: when most are]",
)
@options.disable("--no-cox", "compare_with_cox", "Omit the comparison with a Cox model.")
@click.option(
    "--effects",
    type=click.IntRange(0, 50),
    default=6,
    show_default=True,
    help="How many of the most important predictors get a plot.",
)
@options.held_out
@options.outcome(required=False)
@options.model_inputs
def report(
    inputs: options.ModelInputs,
    output: Path,
    force: bool,
    validation: Path | None,
    times: list[float],
    cause: str | None,
    given_survival_to: float | None,
    compare_with_cox: bool,
    effects: int,
    held_out: bool,
) -> None:
    """Write one HTML page: data, accuracy, calibration, net benefit, importance and effects.

    It is out of bag on the training file, and held out on any other. Given the training file, it
    compares the forest with a Cox model.
    """
    from orsf_ref.cli.loading import find_cause, load_assessment
    from orsf_ref.cli.output import check_output, open_output
    from orsf_ref.cli.output_kinds import REPORT
    from orsf_ref.cli.report.page import ReportOptions, render_report
    from orsf_ref.utils.extras import import_extra

    if len(times) > MAX_TIMES:
        raise click.UsageError(f"A report shows at most {MAX_TIMES} times.")
    paths = [inputs.model, inputs.file, *filter(None, [validation])]
    check_output(output, *paths, kind=REPORT, force=force)
    import_extra("matplotlib", "plot")
    if validation is None:
        assessments = [load_assessment(inputs, held_out)]
    else:
        assessments = _load_study(inputs, validation, held_out)
    label = find_cause(assessments[0].forest, cause)
    settings = ReportOptions(times, label, given_survival_to, effects, compare_with_cox)
    page = render_report(assessments, [path.name for path in paths], settings)
    with open_output(output, REPORT) as file:
        file.write(page.encode(errors="replace"))
