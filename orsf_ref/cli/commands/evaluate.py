"""`orsf evaluate`: how well a model predicts a file's outcomes."""

from pathlib import Path

import click

from orsf_ref.cli import options


@click.command()
@options.times("Horizons to score. [default: up to 30 between the quartiles of the event times]")
@options.cause("The competing risk to score. [default: each]")
@click.option(
    "--given-survival-to",
    type=float,
    metavar="T",
    help="A landmark: score those at risk then. [default with entry times: when most are]",
)
@click.option(
    "--all-metrics",
    is_flag=True,
    help="Add Uno's C and three measures of calibration at each of --times.",
)
@options.held_out
@options.csv_output
@options.force
@options.outcome(required=False)
@options.model_inputs
def evaluate(
    inputs: options.ModelInputs,
    times: list[float],
    cause: str | None,
    given_survival_to: float | None,
    all_metrics: bool,
    held_out: bool,
    output: Path | None,
    force: bool,
) -> None:
    """Score a model, with 95% confidence intervals.

    The scores are out of bag on its training file, and held out on any other.
    """
    from orsf_ref.cli.loading import find_cause, load_assessment
    from orsf_ref.cli.output import check_output, format_time, write_csv
    from orsf_ref.cli.output_kinds import EVALUATION

    if all_metrics and not times:
        raise click.UsageError("--all-metrics needs --times.")
    check_output(output, inputs.model, inputs.file, kind=EVALUATION, force=force)
    assessment = load_assessment(inputs, held_out)
    label = find_cause(assessment.forest, cause)
    scores = assessment.scorer.compute_scores(times, label, given_survival_to, all_metrics)
    scores = scores.rename(columns={"estimate": "value", "landmark": "given_survival_to"})

    columns = ["metric", "time", "value", "basis", "standard_error", "lower", "upper"]
    columns += [name for name in ("cause", "given_survival_to") if scores[name].notna().any()]
    for name in "time", "given_survival_to":
        scores[name] = scores[name].astype(float).map(format_time, na_action="ignore")
    rows = scores.assign(basis=assessment.basis)[columns].itertuples(index=False)
    write_csv(output, EVALUATION, [columns, *rows])
