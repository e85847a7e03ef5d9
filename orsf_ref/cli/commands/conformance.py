"""`orsf conformance`: check a backend, a solver or a program against the specification."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from orsf_ref.cli.group import format_error
from orsf_ref.cli.options import INPUT


@click.command()
@click.option("--backend", metavar="NAME", help="Check an installed backend.")
@click.option("--solver", metavar="NAME", help="Check an installed solver.")
@click.option("--command", metavar="TEXT", help="Check a program that speaks the JSON protocol.")
@click.option("--forest", type=INPUT, help="Audit another program's forest, given as JSON.")
@click.option(
    "--only", metavar="PATTERN", multiple=True, help="Run only these ids or clauses, such as '5.*'."
)
@click.option("--file", type=INPUT, help="Run the cases of this file, not the stored ones.")
@click.option("--generate", metavar="N", default=0, help="Add N generated cases.")
@click.option("--seed", type=int, help="Their seed. By default, a new one.")
@click.option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    default="conformance-failures",
    show_default=True,
    help="The directory for generated cases that fail.",
)
@click.option("--timeout", default=120.0, show_default=True, help="Seconds for each response.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def conformance(
    backend: str | None,
    solver: str | None,
    command: str | None,
    forest: Path | None,
    only: tuple[str, ...],
    file: Path | None,
    generate: int,
    seed: int | None,
    save: Path,
    timeout: float,
    as_json: bool,
) -> None:
    """Check a backend, a solver or a program against the specification.

    The exit status is 0 if it passes the required cases and those of all that it declares, 1 after
    a failure or an error, and 3 if the only cases that did not pass are unsupported.
    """
    from orsf_ref_conformance import audit_json, check

    if sum(subject is not None for subject in (forest, backend, solver, command)) != 1:
        raise click.UsageError("Give exactly one of --backend, --solver, --command and --forest.")
    if forest and (only or file or generate):
        raise click.UsageError("--forest runs no cases: omit --only, --file and --generate.")
    try:
        if forest:
            audit = audit_json(json.loads(forest.read_bytes()))
            text, data = str(audit), {"passed": audit.passed, **asdict(audit)}
            status = 0 if audit.passed else 1
        else:
            report = check(
                backend=backend,
                solver=solver,
                command=command,
                only=only,
                file=file,
                generate=generate,
                seed=seed,
                save=save,
                timeout=timeout,
            )
            text, data, status = str(report), report.to_json(), report.exit_status
    except (ImportError, OSError, ValueError) as error:  # Status 1 is for a subject that fails.
        raise click.UsageError(format_error(error, conformance)) from error
    click.echo(json.dumps(data, indent=2) if as_json else text)
    raise SystemExit(status)
