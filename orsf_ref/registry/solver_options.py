"""Read and replace a solver's options, and record a solver as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

from orsf_ref.core import Solver


@dataclass(frozen=True)
class SolverRecord:
    """The solver that grew a forest. The forest predicts without the solver itself."""

    name: str
    options: dict[str, Any]
    gives_p_values: bool

    @classmethod
    def of(cls, solver: Solver) -> Self:
        """Describe a solver."""
        return cls(solver.name, get_solver_options(solver), solver.gives_p_values)

    def __str__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return f"{self.name} ({options})" if options else self.name


def get_solver_options(solver: object) -> dict[str, Any]:
    """Return a solver's options: the fields of its dataclass."""
    if not is_dataclass(solver) or isinstance(solver, type):
        return {}
    return {field.name: getattr(solver, field.name) for field in fields(solver) if field.init}


def replace_solver_options(solver: Solver, options: dict[str, Any]) -> Solver:
    """Return a copy of `solver` with the given `options`."""
    current = get_solver_options(solver)
    if unknown := [name for name in options if name not in current]:
        raise ValueError(
            f"The solver {solver.name!r} has no option {unknown[0]!r}. "
            f"Its options are: {', '.join(current) or 'none'}."
        )
    return replace(solver, **options) if options else solver  # type: ignore[type-var]


def split_solver_options(parameters: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options that `parameters` has as `solver__<name>`, and its other items.

    >>> split_solver_options({"solver__ties": "efron", "n_cuts": 2})
    ({'ties': 'efron'}, {'n_cuts': 2})
    """
    nested = {name for name in parameters if str(name).startswith("solver__")}
    options = {name.removeprefix("solver__"): parameters[name] for name in sorted(nested)}
    return options, {name: value for name, value in parameters.items() if name not in nested}
