"""Convert an estimator's parameters to and from JSON data. Decoding needs no plugin."""

from dataclasses import replace
from typing import Any

import numpy as np

from orsf_ref import registry
from orsf_ref.inputs.policy import DEFAULT_POLICY, InputPolicy
from orsf_ref.model_file.errors import ModelFileError, require
from orsf_ref.model_file.json_values import (
    UnsavedValue,
    decode_value,
    encode_value,
    restore_unsaved_options,
)
from orsf_ref.registry.solver_options import (
    SolverRecord,
    get_solver_options,
    replace_solver_options,
)
from orsf_ref.utils.errors import InputError


def encode_parameters(parameters: dict[str, Any], seed: int) -> dict[str, Any]:
    """Return an estimator's parameters as JSON data. `seed` replaces a random generator."""
    values = dict(parameters)
    if isinstance(values["random_state"], np.random.Generator | np.random.RandomState):
        values["random_state"] = seed
    values["backend"] = getattr(values["backend"], "name", values["backend"])
    stored = {name: encode_value(value) for name, value in values.items()}
    if record := _get_solver_record(values["solver"]):
        stored["solver"] = {"solver": record.name, "options": encode_value(record.options)}
    return stored


def decode_parameters(stored: dict[str, Any], fitted_solver: SolverRecord) -> dict[str, Any]:
    """Return an estimator's parameters. `fit` validates those that prediction does not use."""
    values = {
        name: _decode_solver(data, fitted_solver) if name == "solver" else decode_value(data)
        for name, data in stored.items()
    }
    backend, n_jobs = values.get("backend", "auto"), values.get("n_jobs")
    require(isinstance(backend, str), "the parameter backend is not a name")
    require(n_jobs is None or (isinstance(n_jobs, int) and n_jobs != 0), "n_jobs is not valid")
    require(stored.get("extrapolate", False) in (False, True), "extrapolate is not true or false")
    try:
        InputPolicy(**{name: values[name] for name in vars(DEFAULT_POLICY) if name in values})
    except InputError as error:
        raise ModelFileError(f"the parameter {error!s:.200}".rstrip(".")) from None
    return {**values, "backend": _get_available_backend(backend)}


def _get_solver_record(solver: Any) -> SolverRecord | None:
    """Describe a solver object if its name and options reconstruct it, and else return None.

    Any other solver becomes an `UnsavedValue`, so that a refit cannot silently use a different
    solver with the same name.
    """
    if isinstance(solver, registry.PluginSolver):
        return solver.record
    try:
        record = SolverRecord.of(solver)
        return record if registry.get_solver(registry.PluginSolver(record)) == solver else None
    except AttributeError, ValueError:
        return None


def _decode_solver(data: Any, fitted_solver: SolverRecord) -> Any:
    match data:
        case {"solver": str(name), "options": {"dict": dict()} as stored}:
            options = decode_value(stored)
            try:
                solver = registry.get_solver(name)
                restored = restore_unsaved_options(options, get_solver_options(solver))
                return replace_solver_options(solver, restored)
            except TypeError, ValueError, OverflowError:
                # The plugin is missing or its options have changed, which only matters to a refit.
                return registry.PluginSolver(replace(fitted_solver, name=name, options=options))
    solver = decode_value(data)
    require(isinstance(solver, str | UnsavedValue), "the parameter solver is not a solver")
    return solver


def _get_available_backend(name: str) -> str:
    """Return `name`, or "auto" if that backend is missing. All backends read the same trees."""
    if name in ("auto", "numpy"):
        return name
    try:
        registry.get_backend(name)
    except ImportError, ValueError:
        return "auto"
    return name
