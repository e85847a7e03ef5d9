"""Prepare a `numba.njit` function as a node solver, through its dispatcher object alone."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from orsf_ref.core.solver import Directions
from orsf_ref.core.solver_checks import SolverError


class DirectionsTuple(NamedTuple):
    """What `Directions(...)` creates in compiled code, which does not support dataclasses."""

    coefficients: Any
    multipliers: Any
    wald: Any


def is_jitted(function: object) -> bool:
    """Return whether `function` is a result of `numba.njit`."""
    return hasattr(function, "typingctx") and inspect.isfunction(getattr(function, "py_func", None))


@cache
def prepare_jitted(function: Any) -> Callable[..., Any]:
    """Return the copy of the jitted `function` that every backend calls.

    It checks bounds, unless `function` sets boundscheck=False. It is not parallel, because trees
    are, and Numba's default threading layer aborts the process if two threads enter it.
    """
    dispatcher_class: Any = type(function)
    _register_directions(dispatcher_class, function.typingctx)
    options = function.targetoptions | {"parallel": False}
    options["boundscheck"] = options.get("boundscheck") is not False
    return dispatcher_class(function.py_func, function.locals, options)  # type: ignore[no-any-return]


def call_jitted(function: Any, /, *arguments: Any, **options: Any) -> Any:
    """Call the prepared copy of `function`. Raise `SolverError` if Numba cannot compile it."""
    try:
        return prepare_jitted(function)(*arguments, *options.values())
    except Exception as error:
        if type(error).__module__.startswith("numba."):
            raise SolverError(describe_compile_error(error)) from None
        raise


def describe_compile_error(error: Exception) -> str:
    """Return the reason to report if Numba raised `error` while compiling a solver."""
    return f"Numba cannot compile it. Correct it, or remove numba.njit. Numba reports:\n{error}"


@cache
def _register_directions(dispatcher_class: Any, typing_context: Any) -> object:
    """Make compiled code call `_create_directions` for `Directions`.

    The result is cached because Numba holds only a weak reference to it.
    """
    constructor = dispatcher_class(_create_directions, {}, {"nopython": True})
    typing_context.insert_global(Directions, constructor._numba_type_)
    return constructor


def _create_directions(coefficients: Any, multipliers: Any = None, wald: Any = None) -> Any:
    return DirectionsTuple(coefficients, multipliers, wald)
