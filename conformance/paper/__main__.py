"""The command line: `python -m paper --help`."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from orsf_ref.utils.text import format_table
from paper import importance_tables, prediction_tables
from paper.importance import CORRELATIONS, SIZES, open_importance_store, run_importance
from paper.inference import estimate_differences
from paper.learners import LEARNERS
from paper.learners.learner import RunLimits
from paper.prediction import open_prediction_store, run_prediction
from paper.protocol import N_SPLITS
from paper.public_tasks import BUILDERS, build_task
from paper.summaries import select_common_splits
from paper.tasks import Task, read_tasks
from paper.techniques import N_REPLICATIONS, TECHNIQUES

QUICK_LIMITS = RunLimits(max_splits=2, max_rows=700, max_columns=100)
FILE = click.Path(dir_okay=False, path_type=Path)
DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
LEARNER, TECHNIQUE = click.Choice(LEARNERS), click.Choice(TECHNIQUES)
FILTER_HELP = "Run only this one. May be repeated."


class CommandGroup(click.Group):
    """Commands that report invalid input, or a missing library, in one line."""

    def invoke(self, ctx: click.Context) -> object:
        """Run the command."""
        try:
            return super().invoke(ctx)
        except ImportError as error:
            raise click.ClickException(f"{error}. Install the extra `paper`.") from error
        except (ValueError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=CommandGroup)
def main() -> None:
    """Reproduce the benchmarks of Jaeger and Pajewski's talk, on one core."""
    threadpool_limits(1)


@main.command()
@click.option("--output", type=FILE, default="prediction.csv", show_default=True)
@click.option("--data", type=DIRECTORY, help="Add each CSV file, with columns time and status.")
@click.option("--task", "task_names", multiple=True, help=FILTER_HELP)
@click.option("--learner", "learner_names", type=LEARNER, multiple=True, help=FILTER_HELP)
@click.option("--splits", "n_splits", type=COUNT, default=N_SPLITS, show_default=True)
@click.option("--unlimited", is_flag=True, help="Run slow learners on every task and split too.")
@click.option("--quick", is_flag=True, help="Run two splits of the small tasks.")
def prediction(
    output: Path,
    data: Path | None,
    task_names: tuple[str, ...],
    learner_names: tuple[str, ...],
    n_splits: int,
    unlimited: bool,
    quick: bool,
) -> None:
    """Run the prediction study, skipping the results that the output file already has."""
    learners = _select_by_name(LEARNERS, learner_names)
    if unlimited:
        learners = {name: replace(learners[name], limits=RunLimits(n_splits)) for name in learners}
    tasks = _load_tasks(data, task_names)
    if quick:
        tasks = [task for task in tasks if QUICK_LIMITS.includes(task, run=1)]
        n_splits = min(n_splits, QUICK_LIMITS.max_splits)
    store = open_prediction_store(output)
    run_prediction(tasks, learners, n_splits, store)

    results = store.read_results()
    results = results[results["data"].isin([task.compute_fingerprint() for task in tasks])]
    rows = select_common_splits(results[results["learner"].isin(learners)])
    click.echo(prediction_tables.format_coverage(results))
    click.echo(f"\nCommon to these learners: {prediction_tables.describe_extent(rows)}.\n")
    click.echo(prediction_tables.format_means(rows))


@main.command()
@click.option("--output", type=FILE, default="importance.csv", show_default=True)
@click.option("--technique", "technique_names", type=TECHNIQUE, multiple=True, help=FILTER_HELP)
@click.option("--rows", type=COUNT, multiple=True, help="Simulate this many rows. May be repeated.")
@click.option("--correlation", type=click.FloatRange(0, 1), multiple=True, help=FILTER_HELP)
@click.option("--replications", type=COUNT, default=N_REPLICATIONS, show_default=True)
@click.option("--unlimited", is_flag=True, help="Run every replication of slow techniques too.")
@click.option("--quick", is_flag=True, help="Run one replication of the smaller size.")
def importance(
    output: Path,
    technique_names: tuple[str, ...],
    rows: tuple[int, ...],
    correlation: tuple[float, ...],
    replications: int,
    unlimited: bool,
    quick: bool,
) -> None:
    """Run the importance study, skipping the results that the output file already has."""
    techniques = {
        name: replace(technique, max_replications=replications) if unlimited else technique
        for name, technique in _select_by_name(TECHNIQUES, technique_names).items()
    }
    sizes = rows or (SIZES[:1] if quick else SIZES)
    settings = list(product(sizes, correlation or CORRELATIONS))
    store = open_importance_store(output)
    run_importance(settings, techniques, 1 if quick else replications, store)
    click.echo(f"{importance_tables.format_classes(store.read_results())}\n")
    click.echo(importance_tables.format_differences(store.read_results()))


@main.command()
@click.argument("results", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--output", type=FILE, default="posterior.csv", show_default=True)
def infer(results: Path, output: Path) -> None:
    """Fit the Bayesian mixed model to the RESULTS of the prediction study."""
    posterior = estimate_differences(open_prediction_store(results).read_results())
    posterior.to_csv(output, index=False, float_format="%.5g", lineterminator="\n")
    cells = posterior.map(lambda value: f"{value:.3f}" if isinstance(value, float) else str(value))
    click.echo(format_table([list(cells), *cells.to_numpy()], "<<<".ljust(cells.shape[1], ">")))


@main.command()
def report() -> None:
    """Write docs/reproduction.md and its figures from the files in conformance/paper/results."""
    from paper.report import write_report

    write_report()


def _select_by_name[T](choices: Mapping[str, T], names: tuple[str, ...]) -> dict[str, T]:
    return {name: choice for name, choice in choices.items() if name in names or not names}


def _load_tasks(directory: Path | None, names: tuple[str, ...]) -> list[Task]:
    """Return the named tasks, or all. A CSV file overrides a public task of the same name."""
    file_tasks = {task.name: task for task in read_tasks(directory)} if directory else {}
    available = sorted({*BUILDERS, *file_tasks})
    if unknown := set(names) - set(available):
        raise ValueError(f"There is no task {min(unknown)}. The tasks are {', '.join(available)}.")
    return [file_tasks.get(name) or build_task(name) for name in sorted(set(names)) or available]


if __name__ == "__main__":
    main()
