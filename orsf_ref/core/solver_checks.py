"""Call a solver, and validate its result against the contract of clause 4.6."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.solver import Directions, Nodes, Solver

MAX_MAGNITUDE = 1e200
"""The largest magnitude that a solver may return, so that no projection overflows."""


class SolverError(RuntimeError):
    """A solver raised an exception, or returned a result that violates the contract."""


class NodeError(SolverError):
    """A solver's error at one node, which is identified by its index in the batch."""

    def __init__(self, node_index: int, reason: str) -> None:
        super().__init__(node_index, reason)
        self.node_index, self.reason = node_index, reason


def create_solver_error(
    solver: Solver, tree: int, path: str, n_rows: int, reason: str
) -> SolverError:
    """Return the error for a failure at the node that `path`, such as "LR", reaches in `tree`."""
    node = f"{f'node {path}' if path else 'the root'} of tree {tree} ({n_rows} rows)"
    return SolverError(f"Solver {solver.name!r} failed at {node}: {reason}")


@dataclass(frozen=True)
class Candidates:
    """A solver's validated `Directions`, with the defaults filled in and 0 in padding columns."""

    coefficients: Floats
    """(candidates, nodes, columns)"""
    multipliers: Floats
    """(candidates, nodes)"""
    wald: Floats
    """(nodes, columns)"""

    @classmethod
    def create_zeros(cls, n_candidates: int, nodes: Nodes) -> Self:
        """Return zero directions for `nodes`, with the multiplier 1."""
        shape = (n_candidates, *nodes.columns.shape)
        return cls(np.zeros(shape), np.ones(shape[:2]), np.zeros(shape[1:]))


def solve_and_validate(solver: Solver, nodes: Nodes) -> Candidates:
    """Run `solver` on the nodes that have a column. Raise `NodeError` if it fails."""
    index = np.flatnonzero(nodes.columns[:, 0] >= 0)
    if len(index) == len(nodes.key):
        return _solve_batch(solver, nodes, index)
    if len(index) == 0:
        return Candidates.create_zeros(1, nodes)
    result = _solve_batch(solver, nodes.select(index), index)
    candidates = Candidates.create_zeros(len(result.multipliers), nodes)
    candidates.coefficients[:, index] = result.coefficients
    candidates.multipliers[:, index] = result.multipliers
    candidates.wald[index] = result.wald
    return candidates


def _solve_batch(solver: Solver, nodes: Nodes, index: Ints) -> Candidates:
    """Solve a batch. On an error, solve each node separately to find the `index` of its cause."""
    try:
        return _validate_result(solver.solve(nodes), nodes, solver.gives_p_values)
    except (ImportError, MemoryError) as error:  # These do not depend on the node.
        error.add_note(f"Raised by the solver {solver.name!r}.")
        raise
    except Exception as error:
        reason = str(error) if isinstance(error, SolverError) else f"it raised {error!r}"
        if len(index) > 1:
            for node in np.arange(len(index))[:, None]:
                _solve_batch(solver, nodes.select(node), index[node])
            reason += f" (in a batch of {len(index)} nodes, each of which succeeds separately)"
        raise NodeError(int(index[0]), reason) from error


def _validate_result(result: object, nodes: Nodes, gives_p_values: bool) -> Candidates:
    if not isinstance(result, Directions):
        raise SolverError(f"it returned {type(result).__name__}; expected Directions")
    is_column = nodes.columns >= 0
    valid = validate_directions(result, is_column.shape, gives_p_values)
    return Candidates(valid.coefficients * is_column, valid.multipliers, valid.wald * is_column)


def validate_directions(
    result: Directions, shape: tuple[int, ...], gives_p_values: bool
) -> Candidates:
    """Validate the result for a batch, of `shape` (nodes, columns), or a node, of (columns,)."""
    has_candidate_axis = np.ndim(result.coefficients) == len(shape) + 1
    n_candidates = max(len(result.coefficients), 1) if has_candidate_axis else 1
    expected_shape = (n_candidates, *shape) if has_candidate_axis else shape
    coefficients = _validate_array("coefficients", result.coefficients, expected_shape)
    multipliers, wald = np.ones((n_candidates, *shape[:-1])), np.zeros(shape)
    if result.multipliers is not None:
        multipliers = _validate_array("multipliers", result.multipliers, multipliers.shape, 0.0)
    if (result.wald is not None) != gives_p_values:
        actual = "no Wald statistics" if result.wald is None else "Wald statistics"
        raise SolverError(f"it returned {actual}, but gives_p_values={gives_p_values}")
    if result.wald is not None:
        wald = _validate_array("wald", result.wald, shape, 0.0)
    return Candidates(coefficients.reshape(n_candidates, *shape), multipliers, wald)


def _validate_array(
    name: str, values: Floats, shape: tuple[int, ...], minimum: float = -MAX_MAGNITUDE
) -> Floats:
    values = np.asarray(values)
    if values.dtype.kind not in "biuf":
        raise SolverError(f"{name} has dtype {values.dtype}; expected real numbers")
    if values.shape != shape:
        raise SolverError(f"{name} has shape {values.shape}; expected {shape}")
    values = values.astype(np.float64, copy=False)
    is_valid = (minimum <= values) & (values <= MAX_MAGNITUDE)
    if not is_valid.all():
        bounds = f"from {minimum:g} to {MAX_MAGNITUDE:g}"
        raise SolverError(f"{name} contains {values[~is_valid][0]}; expected numbers {bounds}")
    return values
