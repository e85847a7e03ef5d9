"""`orsf demo`: a real cohort, fitted and predicted."""

from time import perf_counter

import click

from orsf_ref.cli import options
from orsf_ref.utils.text import format_table

DAYS_PER_YEAR = 365.25


@click.command()
@options.backend
def demo(backend: str) -> None:
    """Fit a forest to the Mayo Clinic's trial in primary biliary cholangitis."""
    from orsf_ref import ObliqueSurvivalForest
    from orsf_ref.datasets import load_pbc

    X, y = load_pbc()
    # A first fit keeps importing and compiling out of the reported time.
    ObliqueSurvivalForest(n_estimators=1, backend=backend).fit(X, y).predict(X)
    start = perf_counter()
    forest = ObliqueSurvivalForest(oob_score=True, backend=backend, random_state=0).fit(X, y)
    seconds = perf_counter() - start
    risk = forest.out_of_bag(X, y).predict_risk([DAYS_PER_YEAR, 5 * DAYS_PER_YEAR])

    click.echo(forest.summary())
    click.echo(f"\nFitted and scored in {seconds:.3f} s on the {forest.backend_} backend.")
    click.echo("\nRisk of death, from the trees that did not see the patient:\n")
    rows = [["Patient", "Age", "Bilirubin", "1 year", "5 years", "Outcome"]]
    for i in range(6):
        predictors = f"{X['age'].iloc[i]:.0f}", f"{X['bili'].iloc[i]:.1f}"
        status = "died" if y["event"][i] else "censored"
        outcome = f"{status} at {y['time'][i] / DAYS_PER_YEAR:.1f} years"
        rows.append([str(i + 1), *predictors, *(f"{value:.1%}" for value in risk[i]), outcome])
    click.echo(format_table(rows, alignment=">>>>>"))
