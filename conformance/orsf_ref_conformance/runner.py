"""Select the cases for a backend, a solver or a command, and run them."""

import glob
import secrets
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from orsf_ref.core import Backend, Solver
from orsf_ref.core.options import require_integer, require_number
from orsf_ref_conformance.case import Case, load_stored_cases, read_cases, write_cases
from orsf_ref_conformance.client import Client, Program
from orsf_ref_conformance.command_line import join_command, parse_command
from orsf_ref_conformance.evaluation import evaluate_case
from orsf_ref_conformance.generated import SOLVERS, format_case_id, generate_case, shrink_case
from orsf_ref_conformance.messages import ProgramError
from orsf_ref_conformance.process import Process
from orsf_ref_conformance.report import Report, Result
from orsf_ref_conformance.schema import REQUIRED_SOLVERS
from orsf_ref_conformance.server import SERVER_FACTORIES

MAX_GENERATED_CASES = 100_000
DEFAULT_TIMEOUT = 120.0


def check(
    *,
    backend: str | Backend | None = None,
    solver: str | Solver | None = None,
    command: str | None = None,
    only: str | Sequence[str] = (),
    file: str | Path | None = None,
    generate: int = 0,
    seed: int | None = None,
    save: str | Path | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Report:
    """Run the suite on one backend, solver or command.

    A name or a command runs in a child process, which may crash or hang. An object runs in-process.

    Parameters
    ----------
    only : str or list of str
        Patterns for the ids or the clauses of the cases to run, such as "kernels/*" or "5.*".
    file : path or None
        A file of cases to run instead of the stored ones.
    generate : int
        The number of random cases to add.
    seed : int or None
        The seed of the random cases; None for a new seed.
    save : path or None
        The directory in which to save each generated case that fails, shrunk if possible.
    timeout : float
        The seconds to wait for each response of a child process.

    Examples
    --------
    >>> from orsf_ref.core import NumpyBackend
    >>> check(backend=NumpyBackend(), only="draws/*").passed
    True
    """
    targets = {"backend": backend, "solver": solver, "command": command}
    targets = {kind: target for kind, target in targets.items() if target is not None}
    if len(targets) != 1:
        raise ValueError("Pass exactly one of backend, solver and command.")
    ((kind, target),) = targets.items()
    require_integer("generate", generate, 0, MAX_GENERATED_CASES)
    require_number("timeout", timeout, 0.001, 86_400)
    seed = secrets.randbelow(10**9) if seed is None else require_integer("seed", seed, 0, 2**64)
    if generate and kind == "solver" and all(target != spec["name"] for spec in SOLVERS):
        raise ValueError("generate supports only the solver names 'fast', 'cph' and 'random'.")
    start_program = _create_launcher(kind, target, timeout)

    patterns = [only] if isinstance(only, str) else only
    id_patterns = [pattern if "/" in pattern else "*" for pattern in patterns or ["*"]]
    generated = (  # A large case takes time to generate, so its id is matched first.
        generate_case(seed, index)
        for index in range(generate)
        if any(fnmatchcase(format_case_id(seed, index), pattern) for pattern in id_patterns)
    )
    cases = [*(read_cases(Path(file)) if file else load_stored_cases()), *generated]
    cases = [case for case in cases if _is_selected(case, kind, target, patterns)]
    if not cases:
        raise ValueError(f"No case for a {kind} matches {', '.join(patterns) or file}.")

    def format_rerun(case: Case, saved_path: Path | None) -> str:
        options: dict[str, object] = {kind: target, "only": glob.escape(case.id)}
        if timeout != DEFAULT_TIMEOUT:
            options["timeout"] = timeout
        if saved_path or file:
            options["file"] = str(saved_path or file)
        elif case.id.startswith("generated/"):
            options |= {"generate": generate, "seed": seed}
        if not isinstance(target, str):
            return f"check({', '.join(f'{name}={value!r}' for name, value in options.items())})"
        arguments = (text for name, value in options.items() for text in (f"--{name}", str(value)))
        return join_command(["orsf", "conformance", *arguments])

    report = run_cases(start_program, cases, format_rerun, Path(save) if save else None)
    has_generated = generate and any(r.case.startswith("generated/") for r in report.results)
    certified = None if patterns or file else report.certified
    if certified and kind == "solver":
        certified = {**certified, "solvers": [report.subject]}
    return replace(report, seed=seed if has_generated else None, certified=certified)


def assert_conforms(*, allow_unsupported: bool = False, **options: Any) -> None:
    """Raise an AssertionError with the report, unless `check(**options)` passes.

    With `allow_unsupported`, it is enough that some cases pass and the rest are unsupported.
    """
    __tracebackhide__ = True
    report = check(**options)
    is_incomplete = report.exit_status == 3 and report.counts["pass"] > 0
    if not (report.passed or (allow_unsupported and is_incomplete)):
        raise AssertionError(f"\n{report}")


def run_cases(
    start_program: Callable[[], Program],
    cases: Sequence[Case],
    format_rerun: Callable[[Case, Path | None], str] = lambda case, saved_path: "",
    output_directory: Path | None = None,
) -> Report:
    """Run `cases` on a program, skipping those that need what it does not declare."""
    with closing(Client(start_program)) as client:
        try:
            client.connect()
        except ProgramError as error:
            rerun = format_rerun(cases[0], None)
            result = Result("handshake", "none", "error", detail=str(error), rerun=rerun)
            return Report("The program", None, (result,))
        results = []
        solvers = {*client.solvers, *REQUIRED_SOLVERS, None}
        applicable = [
            case
            for case in cases
            if client.features.issuperset(case.features) and _get_solver_name(case) in solvers
        ]
        for case in (case for case in applicable if client.keyed or not case.keyed):
            result, path = evaluate_case(case, client), None
            has_failed = result.outcome in ("fail", "error")
            if output_directory and has_failed and case.id.startswith("generated/"):
                case, result = shrink_case(case, result, client)
                output_directory.mkdir(parents=True, exist_ok=True)
                write_cases(path := output_directory / f"{Path(case.id).name}.json", [case])
            results.append(replace(result, rerun=format_rerun(case, path)))
    features = {feature for case in cases for feature in case.features}
    needed_solvers = set(filter(None, map(_get_solver_name, cases)))
    report = Report(
        client.name,
        client.keyed,
        tuple(results),
        left_out=len(applicable) - len(results),
        undeclared_features=tuple(sorted(features - client.features)),
        undeclared_solvers=tuple(sorted(needed_solvers - solvers)),
    )
    certified = {"solvers": needed_solvers & client.solvers, "features": features & client.features}
    names = {kind: sorted(values) for kind, values in certified.items()}
    return replace(report, certified=names) if report.passed else report


def _get_solver_name(case: Case) -> str | None:
    name: str | None = case.request.get("solver", {}).get("name")
    return name


def _create_launcher(kind: str, target: Any, timeout: float) -> Callable[[], Program]:
    if kind == "command":
        return partial(Process, parse_command(target), timeout)
    server = SERVER_FACTORIES[kind](target)  # This rejects an unknown name before any case runs.
    if not isinstance(target, str):
        return lambda: server
    return partial(Process, [sys.executable, "-m", "orsf_ref_conformance", kind, target], timeout)


def _is_selected(case: Case, kind: str, target: object, patterns: Sequence[str]) -> bool:
    """Select for a solver its contract and the cases that name it; for a backend, all the rest."""
    if not any(fnmatchcase(text, p) for text in (case.id, case.clause) for p in patterns or ["*"]):
        return False
    if case.request["op"] == "contract":
        return kind == "solver"
    return kind != "solver" or _get_solver_name(case) == target
