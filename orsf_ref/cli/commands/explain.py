"""`orsf explain`: each row's prediction, with each predictor's Shapley value."""

from dataclasses import replace
from pathlib import Path

import click

from orsf_ref.cli import options
from orsf_ref.cli.commands.predict import KINDS, check_kind_and_times


@click.command()
@click.option(
    "--background",
    type=options.INPUT,
    help="A file of reference rows, such as the training file. [default: FILE]",
)
@options.times("The horizons to explain, in the unit of the training times.")
@click.option(
    "--kind", type=click.Choice(KINDS), help="[default: risk; without --times, mortality]"
)
@options.cause("The competing risk to explain. [default: each]")
@click.option("--given-survival-to", type=float, metavar="T", help="Assume no event up to T.")
@click.option("--id", "id_name", metavar="COLUMN", help="A column to copy. [default: as in fit]")
@click.option("--no-weights", is_flag=True, help="Do not weight the background as in fit.")
@click.option(
    "--permutations",
    "n_permutations",
    type=click.IntRange(min=1),
    metavar="N",
    help="The sample size; the error falls with its root. [default: 4; exact up to 8 predictors]",
)
@click.option("--seed", "random_state", type=int, default=0, show_default=True)
@options.csv_output
@options.force
@options.model_inputs
def explain(
    inputs: options.ModelInputs,
    background: Path | None,
    times: list[float],
    kind: str | None,
    cause: str | None,
    given_survival_to: float | None,
    id_name: str | None,
    no_weights: bool,
    n_permutations: int | None,
    random_state: int,
    output: Path | None,
    force: bool,
) -> None:
    """Write each row's prediction and its Shapley values as CSV.

    A prediction is the sum of a base value, which is the mean prediction for the background, and
    one value for each predictor.
    """
    from orsf_ref.cli.explanation import ExplanationRequest, read_background
    from orsf_ref.cli.loading import find_cause, load_model, print_missing_counts
    from orsf_ref.cli.output import check_output, open_output
    from orsf_ref.cli.output_kinds import EXPLANATIONS
    from orsf_ref.cli.prediction_request import PredictionRequest
    from orsf_ref.cli.streaming import open_file_predictor
    from orsf_ref.importance.explainer import Explainer
    from orsf_ref.perturbation.outputs import parse_output

    check_kind_and_times(kind, times, given_survival_to)
    files = inputs.model, inputs.file, background or inputs.file
    check_output(output, *files, kind=EXPLANATIONS, force=force)
    forest, schema = load_model(inputs)
    label = find_cause(forest, cause)
    request = PredictionRequest.parse(forest, kind, times, label)
    spec = parse_output(forest, request.spec.kind, times or None, label, given_survival_to)
    rows = read_background(
        inputs, background, forest, replace(schema, weights=None) if no_weights else schema
    )
    exact = None if n_permutations is None else False
    explainer = Explainer(rows, spec, None, exact, n_permutations or 4, random_state)
    request = ExplanationRequest(spec, request.causes, explainer, rows.names)
    with (
        open_file_predictor(inputs, forest, schema, request, id_name) as predictor,
        open_output(output, EXPLANATIONS) as file,
    ):
        file.writelines(predictor.stream_file())
    print_missing_counts(predictor.reader.missing_counts)
