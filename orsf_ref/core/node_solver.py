"""Solvers that process one node at a time."""

import inspect
import sys
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, make_dataclass, replace
from functools import cache, partial
from pkgutil import resolve_name
from typing import Any, ClassVar, Self, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats, Ints, make_read_only
from orsf_ref.core.jitted import DirectionsTuple, call_jitted, is_jitted, prepare_jitted
from orsf_ref.core.outcome import OUTCOME_KINDS, HasOutcome, Outcome, OutcomeKind
from orsf_ref.core.solver import DEFAULT_SOLVER_KINDS, Directions, Nodes
from orsf_ref.core.solver_checks import Candidates, SolverError, validate_directions

type NodeFunction = Callable[..., ArrayLike | Directions]


@dataclass(frozen=True)
class Node(HasOutcome):
    """One node of a batch, without padding. Its arrays are read-only, and in time order."""

    x: Floats
    """(rows, columns)"""
    outcome: Outcome
    """(rows,); its arrays are also the properties `time`, `event` and `entry`."""
    weight: Floats
    """(rows,): all positive."""
    columns: Ints
    """(columns,): which encoded columns were drawn."""
    key: int
    """The key for the solver's own random draws."""

    def generator(self) -> np.random.Generator:
        """Return a new generator, seeded with the node's key."""
        return np.random.Generator(np.random.PCG64(self.key))


def each_node(nodes: Nodes) -> Iterator[Node]:
    """Yield the nodes of a batch, one by one.

    >>> batch = Nodes.single(np.eye(3)[:, :2], np.array([3.0, 1, 2]), np.ones(3, dtype=bool))
    >>> [(node.x.shape, node.time) for node in each_node(batch)]
    [((3, 2), array([1., 2., 3.]))]
    """
    for i, key in enumerate(nodes.key.tolist()):
        rows, is_column = nodes.weight[i] > 0, nodes.columns[i] >= 0
        yield Node(
            x=make_read_only(np.ascontiguousarray(nodes.x[is_column, i].T[rows])),
            outcome=nodes.outcome[i, rows].make_read_only(),
            weight=make_read_only(nodes.weight[i, rows]),
            columns=make_read_only(nodes.columns[i, is_column]),
            key=key,
        )


def solve_each(
    nodes: Nodes, solve: Callable[[Node], ArrayLike | Directions], gives_p_values: bool = False
) -> Directions:
    """Call `solve` on each node, validate its results, and pad them into the batch's result.

    A result is the coefficients, as (columns,) or (candidates, columns), or `Directions` without
    the axis of nodes. Nodes may have different numbers of candidates.
    """
    results = [
        validate_directions(_to_directions(solve(node)), node.columns.shape, gives_p_values)
        for node in each_node(nodes)
    ]
    padded = Candidates.create_zeros(max(len(result.multipliers) for result in results), nodes)
    for i, result in enumerate(results):
        n_candidates, n_columns = result.coefficients.shape
        padded.coefficients[:n_candidates, i, :n_columns] = result.coefficients
        padded.multipliers[:n_candidates, i] = result.multipliers
        padded.wald[i, :n_columns] = result.wald
    wald = padded.wald if gives_p_values else None
    return Directions(padded.coefficients, padded.multipliers, wald)


def _to_directions(result: ArrayLike | Directions) -> Directions:
    if isinstance(result, DirectionsTuple):
        return Directions(*result)
    # A pair such as (coefficients, wald) would be mistaken for two candidates.
    if result is None or isinstance(result, tuple):
        raise SolverError(f"it returned {type(result).__name__}; expected an array or Directions")
    return result if isinstance(result, Directions) else Directions(np.asarray(result))


@dataclass(frozen=True, repr=False)
class NodeSolver:
    """The result of `node_solver`. Each function has a subclass, whose fields are its options."""

    function: ClassVar[NodeFunction]
    name: ClassVar[str]
    gives_p_values: ClassVar[bool]
    events_per_column: ClassVar[int]
    outcome_kinds: ClassVar[tuple[OutcomeKind, ...]]
    batched: ClassVar[bool] = False
    """Selects small blocks of trees, which distribute evenly over processes."""

    @property
    def is_compiled(self) -> bool:
        """Whether the function is a result of `numba.njit`, which the Numba backend can call."""
        return is_jitted(type(self).function)

    @property
    def takes_entry(self) -> bool:
        """Whether the function has the parameter `entry`."""
        return "delayed_entry" in self.outcome_kinds

    def solve(self, nodes: Nodes) -> Directions:
        """Call the function on each node."""
        function = type(self).function
        if self.is_compiled:
            function = partial(call_jitted, function)
        function = partial(function, **get_options(self))

        def solve(node: Node) -> ArrayLike | Directions:
            arguments = node.x, node.time, node.event, node.weight, node.generator()
            if not self.takes_entry:
                return function(*arguments)
            no_entry = make_read_only(np.full(len(node.time), -np.inf))
            return function(*arguments, no_entry if node.entry is None else node.entry)

        return solve_each(nodes, solve, self.gives_p_values)

    def __call__(self, **options: Any) -> Self:
        """Return a copy of the solver with `options` changed."""
        return replace(self, **options)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in get_options(self).items())
        return f"{self.name}({options})"

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        # Pickle stores qualified names. After `solver = node_solver(f)`, f's name resolves to f.
        # After `@node_solver` it resolves to the solver, and `f.__class__` to its class, which
        # joblib sends to its workers by value if it comes from a script or a notebook.
        function, options = type(self).function, get_options(self)
        location = function.__module__, function.__qualname__
        resolved = _find_loaded_object(*location)
        if resolved is function:
            attributes = self.name, self.gives_p_values, self.events_per_column
            return _create_solver, (function, *attributes, *options.values())
        if type(resolved) is type(self) and int(protocol) < 4:  # These lack dotted names.
            return _import_solver, (*location, options)
        return type(self), tuple(options.values())


@overload
def node_solver(
    function: NodeFunction,
    *,
    name: str | None = None,
    gives_p_values: bool = False,
    events_per_column: int = 0,
) -> NodeSolver: ...
@overload
def node_solver(
    *, name: str | None = None, gives_p_values: bool = False, events_per_column: int = 0
) -> Callable[[NodeFunction], NodeSolver]: ...
def node_solver(
    function: NodeFunction | None = None,
    *,
    name: str | None = None,
    gives_p_values: bool = False,
    events_per_column: int = 0,
) -> NodeSolver | Callable[[NodeFunction], NodeSolver]:
    """Create a solver from a function of one node's (x, time, event, weight, generator).

    `x` is (rows, columns). The function returns the coefficients, as (columns,) or (candidates,
    columns), or `Directions` without the axis of nodes. Its keyword-only parameters are the
    solver's options.

    A function with a sixth parameter, named `entry`, accepts delayed entry: a row is at risk when
    entry < t <= time. For data without entry times, it receives -inf.

    A `numba.njit` function also runs on the Numba backend. It is compiled with bounds checks.

    Parameters
    ----------
    name : str or None
        The solver's name; None for the function's.
    gives_p_values : bool
        Whether the function returns `Directions` with Wald statistics.
    events_per_column : int
        A node gets at most one column for this many distinct event rows; 0 for no limit.

    Examples
    --------
    >>> @node_solver
    ... def gaussian(x, time, event, weight, generator, *, mean: float = 0.0):
    ...     return generator.normal(mean, size=x.shape[1])
    >>> gaussian, gaussian(mean=1.0)
    (gaussian(mean=0.0), gaussian(mean=1.0))
    """

    def wrap(function: NodeFunction) -> NodeSolver:
        if is_jitted(function):
            prepare_jitted(function)  # A direct call may then use `Directions` too.
        elif not inspect.isfunction(function):
            raise TypeError(f"node_solver requires a function; got {function!r}.")
        return _create_solver(
            function, name or function.__name__, gives_p_values, events_per_column
        )

    return wrap if function is None else wrap(function)


def _create_solver(
    function: NodeFunction, name: str, gives_p_values: bool, events_per_column: int, *options: Any
) -> NodeSolver:
    return _create_solver_class(function, name, gives_p_values, events_per_column)(*options)


@cache
def _create_solver_class(
    function: NodeFunction, name: str, gives_p_values: bool, events_per_column: int
) -> type[NodeSolver]:
    """Create a function's dataclass once, so that copies of a solver are equal."""
    source = function.py_func if is_jitted(function) else function  # type: ignore[attr-defined]
    try:
        get_annotations(source)
    except Exception:  # For example, an annotation's name is imported under TYPE_CHECKING.
        # inspect.signature and cloudpickle both evaluate a function's annotations. Strings are
        # stored rather than ForwardRef objects, which would pickle the module's globals.
        source.__annotations__ = get_annotations(source, format=Format.STRING)
    namespace = {
        "function": staticmethod(function),
        "name": name,
        "gives_p_values": gives_p_values,
        "events_per_column": events_per_column,
        "outcome_kinds": OUTCOME_KINDS if _takes_entry(source) else DEFAULT_SOLVER_KINDS,
        "__doc__": function.__doc__,
    }
    options = _create_option_fields(source, reserved_names=[*namespace, *dir(NodeSolver)])
    solver_class = make_dataclass(
        function.__name__,
        options,
        bases=(NodeSolver,),
        namespace=namespace,
        frozen=True,
        repr=False,
    )
    solver_class.__module__ = function.__module__
    solver_class.__qualname__ = f"{function.__qualname__}.__class__"
    return solver_class


def _takes_entry(function: NodeFunction) -> bool:
    sixth = list(inspect.signature(function).parameters.values())[5:6]
    return any(p.name == "entry" and p.kind is not p.KEYWORD_ONLY for p in sixth)


def _create_option_fields(
    function: NodeFunction, reserved_names: list[str]
) -> list[tuple[str, Any, Any]]:
    """Return the name, type and default of each option, or raise `TypeError`."""
    parameters = inspect.signature(function).parameters.values()
    options = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
    inputs = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(inputs) != 5 + _takes_entry(function) or len(inputs) + len(options) != len(parameters):
        raise TypeError(
            f"{function.__name__} must take (x, time, event, weight, generator), optionally entry, "
            "and then any options after a bare *, as in (..., generator, *, penalty=1.0)."
        )
    for option in options:
        subject = f"The option {option.name!r} of {function.__name__}"
        if option.name in reserved_names:
            raise TypeError(f"{subject} needs another name: every solver has that attribute.")
        if option.default is option.empty or type(option.default).__hash__ is None:
            raise TypeError(f"{subject} needs an immutable default, such as a number or a tuple.")
    return [(p.name, Any if p.annotation is p.empty else p.annotation, p.default) for p in options]


def get_options(solver: NodeSolver) -> dict[str, Any]:
    """Return the options of `solver`, in the order of its function's parameters."""
    return {field.name: getattr(solver, field.name) for field in fields(solver)}


def _find_loaded_object(module: str, qualified_name: str) -> Any:
    """Return the named object, or None, without importing `module`."""
    value: object = sys.modules.get(module)
    for name in qualified_name.split("."):
        value = getattr(value, name, None)
    return value


def _import_solver(module: str, qualified_name: str, options: dict[str, Any]) -> Any:
    return resolve_name(f"{module}:{qualified_name}")(**options)
