"""`orsf plugins`: the installed solvers and backends, their capabilities, and load failures."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from orsf_ref.utils.text import format_table

if TYPE_CHECKING:
    from orsf_ref.core import Backend, Solver
    from orsf_ref.registry import Catalogue


@click.command()
def plugins() -> None:
    """List the solvers and backends, and any plugin that failed to load."""
    from orsf_ref.registry import get_registry

    registry = get_registry()
    solvers = [entries[0].item for entries in registry.solvers.entries.values()]
    catalogues = registry.solvers, registry.backends
    problems = [
        *(f"The {failure}" for failure in registry.failures),
        *(c.describe_name_conflict(name) for c in catalogues for name in c.entries),
    ]
    sections = {
        "Solvers": _format_catalogue(registry.solvers, _describe_solver),
        "Backends": _format_catalogue(registry.backends, lambda b: _describe_backend(b, solvers)),
        "Problems": "\n".join(f"  {problem}" for problem in problems if problem),
    }
    click.echo("\n\n".join(f"{title}\n{text}" for title, text in sections.items() if text))


def _format_catalogue(catalogue: Catalogue[Any], describe: Callable[[Any], Iterator[str]]) -> str:
    """Return a table of each entry's name, owner and capabilities."""
    rows = []
    for entry in chain(*catalogue.entries.values()):
        try:
            capabilities = "; ".join(describe(entry.item))
        except Exception as error:  # `describe` runs the plugin's code.
            capabilities = f"broken: it raised {error!r}"
        rows.append([entry.item.name, str(entry.owner), capabilities])
    return format_table(rows)


def _describe_solver(solver: Solver) -> Iterator[str]:
    from orsf_ref.registry.solver_options import get_solver_options

    yield "p-values" if solver.gives_p_values else "no p-values"
    if solver.events_per_column:
        yield f"{solver.events_per_column} events per column"
    if options := get_solver_options(solver):
        yield "options " + ", ".join(f"{name}={value!r}" for name, value in options.items())


def _describe_backend(backend: Backend, solvers: list[Solver]) -> Iterator[str]:
    if backend.unavailable:
        yield f"unavailable: it {backend.unavailable}"
        return
    names = [solver.name for solver in solvers if backend.supports(solver)]
    yield f"grows with {', '.join(names)}" if names else "only predicts"
    yield f"parallel on {'threads' if backend.releases_gil else 'processes'}"
