"""Resolve the parameters `solver` and `backend` to objects."""

from collections.abc import Set
from typing import Any

from orsf_ref.core import Backend, NumpyBackend, Solver
from orsf_ref.core.backend import DEFAULT_BACKEND_KINDS
from orsf_ref.core.outcome import OutcomeKind
from orsf_ref.core.solver import DEFAULT_SOLVER_KINDS
from orsf_ref.registry.discovery import get_registry, require_protocol
from orsf_ref.registry.solver_options import SolverRecord, replace_solver_options
from orsf_ref.utils.errors import Hint, InputError


class PluginSolver:
    """A placeholder for a plugin's solver: in a pickle, and while the plugin is not installed."""

    def __init__(self, record: SolverRecord) -> None:
        self.record, self.name = record, record.name

    def __repr__(self) -> str:
        return f"<solver {self.record}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_solver, (self.record,)


def get_picklable_solver(solver: Any) -> object:
    """Return what to pickle for `solver`, so that the pickle loads without its plugin."""
    for first, *others in get_registry().solvers.entries.values():
        if not first.owner.is_built_in and not others and type(solver) is type(first.item):
            record = SolverRecord.of(solver)
            if _restore_solver(record) == solver:  # Its name and options determine it.
                return PluginSolver(record)
    return solver


def _restore_solver(record: SolverRecord) -> Solver | PluginSolver:
    try:
        return get_solver(PluginSolver(record))
    except ValueError:  # `fit` raises this error again; prediction needs no solver.
        return PluginSolver(record)


def get_solver(solver: str | Solver | PluginSolver) -> Solver:
    """Return the solver that a name or a placeholder refers to, or the validated object."""
    if isinstance(solver, str):
        return get_registry().solvers[solver]
    if isinstance(solver, PluginSolver):
        return replace_solver_options(get_registry().solvers[solver.name], solver.record.options)
    return require_protocol(solver, Solver)  # type: ignore[no-any-return]


def get_backend(
    backend: str | Backend, solver: Solver | None = None, kinds: Set[OutcomeKind] = frozenset()
) -> Backend:
    """Return a backend that can grow trees with `solver`, or only predict if that is None.

    Both must accept the outcome `kinds`.

    For "auto" this is the fastest candidate: Numba if it is installed and supports `solver`, and
    otherwise NumPy. `orsf_ref.ensemble.auto_backend` decides whether a job justifies compiling it.
    """
    if missing := kinds - set(getattr(solver, "outcome_kinds", DEFAULT_SOLVER_KINDS)):
        raise InputError(
            f"The solver {getattr(solver, 'name', None)!r} does not declare the outcome_kinds "
            f"{sorted(missing)}, which y needs. The built-in solvers accept every kind."
        )
    backends = get_registry().backends
    if backend == "auto":
        numba = backends.get_built_in("numba")
        return (
            numba if numba and not _find_incompatibility(numba, solver, kinds) else NumpyBackend()
        )
    resolved: Backend = (
        backends[backend] if isinstance(backend, str) else require_protocol(backend, Backend)
    )
    if error := _find_incompatibility(resolved, solver, kinds):
        raise error
    return resolved


def _find_incompatibility(
    backend: Backend, solver: Solver | None, kinds: Set[OutcomeKind]
) -> Exception | None:
    if backend.unavailable:
        return ImportError(f"The backend {backend.name!r} {backend.unavailable}.")
    if solver is not None and not backend.supports(solver):
        return InputError(
            f"The backend {backend.name!r} cannot run the solver {solver.name!r}.",
            hint=Hint.USE_AUTO_BACKEND,
        )
    if missing := kinds - set(getattr(backend, "outcome_kinds", DEFAULT_BACKEND_KINDS)):
        return InputError(
            f"The backend {backend.name!r} does not declare the outcome_kinds {sorted(missing)}.",
            hint=Hint.USE_AUTO_BACKEND,
        )
    return None
