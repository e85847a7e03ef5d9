"""Connect a `node_solver` to the grower, and turn a failed call into a `SolverError`."""

import pickle
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from orsf_ref.core import Block, Cohort, Nodes, SolverError, draws
from orsf_ref.core.jitted import describe_compile_error, prepare_jitted
from orsf_ref.core.node_solver import NodeSolver, get_options
from orsf_ref.core.solver_checks import NodeError, create_solver_error, solve_and_validate
from orsf_ref_numba.callback import generator
from orsf_ref_numba.callback.batch import solve_batch
from orsf_ref_numba.callback.context import Context, Failure, pack_context
from orsf_ref_numba.callback.function import compile_wrapper
from orsf_ref_numba.simd.compiler import get_c_address
from orsf_ref_numba.simd.f64x8 import WIDTH

_compile_lock = Lock()
_wrappers: dict[tuple[type, bytes], Any] = {}
"""The wrapper of each solver's class and pickled options, which need not be hashable."""


class Callback:
    """One block's connection to `solver`. The grower takes its `address`."""

    def __init__(self, solver: NodeSolver, cohort: Cohort, max_columns: int, max_candidates: int):
        n_rows, entry = len(cohort.x), cohort.entry
        fields: dict[str, Any] = {
            "cohort_x": cohort.x,
            "cohort_time": np.ascontiguousarray(cohort.time, np.float64),
            "cohort_entry": np.ascontiguousarray(() if entry is None else entry, np.float64),
            "x": np.empty(n_rows * max_columns),
            "time": np.empty(n_rows),
            "event": np.empty(n_rows, bool),
            "weight": np.empty(n_rows),
            "entry": np.full(n_rows * solver.takes_entry, -np.inf),
            "generator": np.empty(generator.STATE_SIZE, np.int64),
            "coefficients": np.empty(max_candidates * max_columns),
            "multipliers": np.empty(max_candidates),
            "wald": np.zeros(max_columns),
            "failure": np.zeros(len(Failure._fields), np.int64),
        }
        for name in "lane_size", "lane_columns", "lane_node_key", "lane_solver_key":
            fields[name] = np.empty(WIDTH, np.int64)
        self._solver = solver
        self._context: Any = Context(
            call_function=_get_wrapper(solver).address,
            cohort_columns=cohort.x.shape[1],
            has_entry=entry is not None and solver.takes_entry,
            max_candidates=max_candidates,
            **compile_shared_functions(),
            **fields,
        )
        self._words = pack_context(self._context)
        self.address = self._words.ctypes.data

    def get_failure(self) -> Failure | None:
        """Return the node at which growth stopped, if any."""
        failure = Failure(*self._context.failure.view(np.uint64).tolist())
        return failure if failure.n_rows else None

    def raise_error(self, failure: Failure, block: Block) -> None:
        """Repeat the failed call from Python, where its exception and its result can be read."""
        context, n_rows, k = self._context, failure.n_rows, failure.n_columns
        x = context.x[: n_rows * k].reshape(n_rows, k)
        arrays = context.time[:n_rows], context.event[:n_rows], context.weight[:n_rows]
        entry = context.entry[:n_rows] if context.has_entry else None
        reason, cause = "it failed in one of two calls with the same arguments", None
        try:
            solve_and_validate(self._solver, Nodes.single(x, *arrays, failure.solver_key, entry))
        except NodeError as error:
            reason, cause = error.reason, error.__cause__
        tree, path = _find_node(block, failure.node_key)
        raise create_solver_error(self._solver, tree, path, n_rows, reason) from cause


@cache
def compile_shared_functions() -> dict[str, Any]:
    """Load or compile the functions that all solvers share. Return their addresses by name."""
    functions = solve_batch, generator.next_uint64, generator.next_uint32, generator.next_double
    return {function.__name__: get_c_address(function) for function in functions}


def _get_wrapper(solver: NodeSolver) -> Any:
    options = [*get_options(solver).values()]
    with _compile_lock:
        try:
            key = type(solver), pickle.dumps(options)
            if key not in _wrappers:
                function = prepare_jitted(type(solver).function)
                _wrappers[key] = compile_wrapper(
                    function, solver.takes_entry, options, solver.gives_p_values
                )
        except Exception as error:
            reason = describe_compile_error(error)
            raise SolverError(f"Solver {solver.name!r} failed: {reason}") from None
        return _wrappers[key]


def _find_node(block: Block, key: int) -> tuple[int, str]:
    """Return the tree, and the path from its root, of the node of `block` that has `key`."""
    roots = zip(block.trees, block.arrays.root, draws.draw(block.seed, block.trees), strict=True)
    stack = [(*root, "") for root in roots]
    while True:
        tree, node, node_key, path = stack.pop()
        if int(node_key) == key:
            return tree, path
        if node >= 0:
            keys = draws.draw(node_key, [draws.LEFT, draws.RIGHT])
            children = zip(block.arrays.children[node], keys, "LR", strict=True)
            stack += [(tree, child, child_key, path + side) for child, child_key, side in children]
