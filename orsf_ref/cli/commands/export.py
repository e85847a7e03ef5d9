"""`orsf export`: write a model that can be published."""

from pathlib import Path

import click

from orsf_ref.cli import options

_NOTICE = (
    "The exported model was fitted to synthetic rows. That is measured protection, not\n"
    "differential privacy. Do not publish the seed."
)


@click.command()
@click.option("-o", "--output", type=options.OUTPUT, required=True, help="The model to write.")
@options.force
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    help="The seed of the synthetic rows. It is not stored; keep it secret. [default: random]",
)
@click.option("--trees", "n_estimators", default=100, show_default=True, help="Trees to grow.")
@options.outcome(required=False)
@options.model_inputs
def export(
    inputs: options.ModelInputs, output: Path, force: bool, seed: int | None, n_estimators: int
) -> None:
    """Write a model that can be published, given its training file.

    It is fitted to synthetic rows, so it has no patient's times and no rare category.
    """
    from orsf_ref.cli.loading import load_model_and_data
    from orsf_ref.cli.output import check_output
    from orsf_ref.cli.output_kinds import EXPORTED_MODEL
    from orsf_ref.publishing import export_model

    check_output(output, inputs.model, inputs.file, kind=EXPORTED_MODEL, force=force)
    forest, data = load_model_and_data(inputs)
    model, fidelity = export_model(
        forest, data.X, data.y, data.weight, seed=seed, n_estimators=n_estimators
    )
    model.save(output, overwrite=force)
    click.echo(f"{model.summary()}\n\n{_NOTICE}\n", err=True)
    click.echo(fidelity)
