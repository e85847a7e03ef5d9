"""The command line: `python -m validity --help`."""

import sys

import click
from threadpoolctl import threadpool_limits

from validity.designs import DESIGNS
from validity.learners import LEARNERS
from validity.report import format_checks, format_design
from validity.runner import run_design

FILTER_HELP = "Run only this one. May be repeated."


@click.command()
@click.option("--design", "names", type=click.Choice(DESIGNS), multiple=True, help=FILTER_HELP)
@click.option("--learner", "learners", type=click.Choice(LEARNERS), multiple=True, help=FILTER_HELP)
@click.option("--replications", type=click.IntRange(min=1), help="Override each design's number.")
@click.option("--quick", is_flag=True, help="Run fewer designs and replications.")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
def main(
    names: tuple[str, ...],
    learners: tuple[str, ...],
    replications: int | None,
    quick: bool,
    markdown: bool,
) -> None:
    """Compare predictions with known truths. The exit status is 1 if a check fails.

    Bias and RMSE compare the predicted with the true risk of the test rows. Optimism is the
    out-of-bag C minus the test C. A loss is measured from a fit without the outlier, the skew or
    the category. Each figure is a mean over the replications.
    """
    default_names = [name for name in DESIGNS if DESIGNS[name].n_quick_replications or not quick]
    results = []
    with threadpool_limits(1):
        for name in names or default_names:
            design = DESIGNS[name]
            count = max(design.n_quick_replications, 1) if quick else design.n_replications
            results.append(run_design(design, learners or LEARNERS, replications or count))
            click.echo(format_design(results[-1], markdown) + "\n")
    click.echo(format_checks(results, markdown))
    statuses = {check.status for result in results for check in result.check_requirements()}
    sys.exit(int("FAIL" in statuses))


if __name__ == "__main__":
    main()
