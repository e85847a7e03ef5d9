"""`orsf importance`: rank a model's predictors."""

from pathlib import Path

import click

from orsf_ref.cli import options


@click.command()
@click.option(
    "--method",
    type=click.Choice(["combined", "negation", "permutation", "anova"]),
    default="combined",
    show_default=True,
)
@options.cause("The competing risk to score. [default: the mean over all]")
@click.option(
    "--given-survival-to", type=float, metavar="T", help="A landmark: score those at risk then."
)
@options.disable(
    "--no-standard-errors",
    "standard_errors",
    "Omit them and the ranks, which take most of the time.",
)
@options.held_out
@options.csv_output
@options.force
@options.outcome(required=False)
@options.model_inputs
def importance(
    inputs: options.ModelInputs,
    method: str,
    cause: str | None,
    given_survival_to: float | None,
    standard_errors: bool,
    held_out: bool,
    output: Path | None,
    force: bool,
) -> None:
    """Rank the predictors: out of bag on the training file, or on held-out data.

    Negation and permutation give the drop in Harrell's C, with its standard error. A predictor that
    cannot be distinguished from noise has no rank. Negation misses a U-shaped effect; the combined
    method uses both. ANOVA gives the fraction of a predictor's coefficients that had p < 0.01 in
    training, and does not read the file.
    """
    from orsf_ref.cli.loading import find_cause, load_assessment, load_model
    from orsf_ref.cli.output import check_output, write_csv
    from orsf_ref.cli.output_kinds import IMPORTANCE
    from orsf_ref.importance import anova
    from orsf_ref.importance.methods import compute_importance
    from orsf_ref.importance.ranking import compute_ranking
    from orsf_ref.importance.scoring import CONCORDANCE, resolve_scoring

    if method == "anova" and (cause is not None or given_survival_to is not None):
        raise click.UsageError("--method anova takes neither --cause nor --given-survival-to.")
    check_output(output, inputs.model, inputs.file, kind=IMPORTANCE, force=force)
    if method == "anova":
        table, basis = anova(load_model(inputs)[0]).to_frame(), "training"
        click.echo("ANOVA importance was computed in training; the file is not read.", err=True)
    else:
        assessment = load_assessment(inputs, held_out)
        rows, basis = assessment.scored_rows, assessment.basis
        score = resolve_scoring(CONCORDANCE, find_cause(rows.forest, cause), given_survival_to)
        if standard_errors:
            table = compute_ranking(rows, method, score).rename(columns={"importance": method})
            n_ranked = f"{table['rank'].count():,} of {len(table):,}"
            click.echo(f"{n_ranked} predictors can be distinguished from noise.", err=True)
        else:
            table = compute_importance(rows, method, score).to_frame()
    table = table.sort_values(method, ascending=False, kind="stable")
    table.insert(1, "basis", basis)
    cells = table.astype(object).where(table.notna(), "").itertuples()
    write_csv(output, IMPORTANCE, [["predictor", *table.columns], *cells])
