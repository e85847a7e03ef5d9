"""The contract that every solver must satisfy: clause 4.6.

The solver grows a few trees on a case's rows. Each check then calls it on the recorded batches.
"""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import cloudpickle
import numpy as np

from orsf_ref.core import Directions, Node, Nodes, NumpyBackend, Solver, SolverError, each_node
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.outcome import OUTCOME_KINDS
from orsf_ref.core.solver_checks import Candidates, solve_and_validate
from orsf_ref.registry.solver_options import get_solver_options, replace_solver_options
from orsf_ref_conformance import messages
from orsf_ref_conformance.schema import Json

BATCH_TOLERANCE = 1e-6
"""How much a node's result may depend on its batch, relative to its largest absolute value."""


@dataclass
class _RecordingSolver:
    solver: Solver
    name: str
    gives_p_values: bool
    events_per_column: int
    batches: list[Nodes] = field(default_factory=list)
    outcome_kinds = OUTCOME_KINDS

    def solve(self, nodes: Nodes) -> Directions:
        self.batches.append(nodes)
        return self.solver.solve(nodes)


def check_contract(solver: Solver, request: Json) -> Json:
    """Run the check that `request` names, and respond with the first violation or "none"."""
    spy = _RecordingSolver(solver, solver.name, solver.gives_p_values, solver.events_per_column)
    cohort = messages.read_table(request["data"]).create_cohort()
    settings, trees = messages.read_settings(request), messages.read_tree_numbers(request)
    try:
        NumpyBackend().grow(cohort, settings, spy, int(request["seed"]), trees)
        return {"fault": next(CHECKS[request["check"]](solver, spy.batches), "none")}
    except SolverError as error:
        return {"fault": str(error)}


def _check_nonzero(solver: Solver, batches: list[Nodes]) -> Iterator[str]:
    if not any(solve_and_validate(solver, nodes).coefficients.any() for nodes in batches):
        yield "every direction is 0, although the outcome depends strongly on the columns"


def _check_determinism(solver: Solver, batches: list[Nodes]) -> Iterator[str]:
    results = [(nodes, solve_and_validate(solver, nodes)) for nodes in batches]
    for nodes, expected in reversed(results):
        if not _is_close(expected, solve_and_validate(solver, nodes)):
            yield "the same batch gives different results; use only the node's key for randomness"


def _check_batch_independence(solver: Solver, batches: list[Nodes]) -> Iterator[str]:
    for nodes in batches:
        batched = solve_and_validate(solver, nodes)
        for i, node in enumerate(each_node(nodes)):
            single, (n_rows, n_columns) = _solve_node(solver, node), node.x.shape
            n_candidates = len(single.multipliers)
            actual = Candidates(
                batched.coefficients[:n_candidates, [i], :n_columns],
                batched.multipliers[:n_candidates, [i]],
                batched.wald[[i], :n_columns],
            )
            has_extra_candidates = batched.coefficients[n_candidates:, i].any()
            if has_extra_candidates or not _is_close(single, actual, BATCH_TOLERANCE):
                yield (
                    f"a node of {n_rows} rows gets {single.coefficients[:, 0].tolist()} alone, but "
                    f"{batched.coefficients[:, i].tolist()} when padded in a batch"
                )


def _check_weight_use(solver: Solver, batches: list[Nodes]) -> Iterator[str]:
    """Report a solver that ignores the weights, unless it ignores repeated rows too."""

    def get_counts(node: Node) -> Ints:
        return 1 + np.arange(len(node.weight)) % 3 * 2

    def multiply_weights(node: Node) -> Node:
        return replace(node, weight=node.weight * get_counts(node))

    def repeat_rows(node: Node) -> Node:
        rows = np.arange(len(node.weight)).repeat(get_counts(node))
        return replace(node, x=node.x[rows], outcome=node.outcome[rows], weight=node.weight[rows])

    if _responds_to(repeat_rows, solver, batches) > _responds_to(multiply_weights, solver, batches):
        yield (
            "the direction changes if rows are repeated, but not if their weights are multiplied; "
            "use the weights, which hold the bootstrap counts and the case weights"
        )


def _check_entry_use(solver: Solver, batches: list[Nodes]) -> Iterator[str]:
    """Report a solver that ignores the entry times, unless it ignores the events too."""

    def clear_entries(node: Node) -> Node:
        return replace(node, outcome=replace(node.outcome, entry=np.zeros(len(node.weight))))

    def add_events(node: Node) -> Node:
        return replace(node, outcome=replace(node.outcome, event=np.ones(len(node.weight), bool)))

    if _responds_to(add_events, solver, batches) > _responds_to(clear_entries, solver, batches):
        yield (
            "outcome_kinds lists 'delayed_entry', but the direction does not depend on the entry "
            "times; a row is at risk when entry < t <= time"
        )


def _responds_to(change: Callable[[Node], Node], solver: Solver, batches: list[Nodes]) -> bool:
    """Return whether `change` alters the direction of some node, and not only its length."""

    def compute_direction(node: Node) -> Floats:
        coefficients = _solve_node(solver, node).coefficients[0, 0]
        return np.asarray(coefficients / (abs(coefficients).max() or 1.0))

    return any(
        abs(compute_direction(node) - compute_direction(change(node))).max() > BATCH_TOLERANCE
        for nodes in batches
        for node in each_node(nodes)
    )


def _solve_node(solver: Solver, node: Node) -> Candidates:
    outcome, key = node.outcome[None, :], np.array([node.key], np.uint64)
    arrays = outcome.time, outcome.event, node.weight[None], node.columns[None], key, outcome.entry
    return solve_and_validate(solver, Nodes.of(node.x.T[:, None], *arrays))


def _check_serialization(solver: Solver, batches: list[Nodes]) -> Iterator[str]:
    try:
        rebuilt = replace_solver_options(solver, get_solver_options(solver))
        copy = pickle.loads(cloudpickle.dumps(rebuilt))
    except Exception as error:
        yield f"the solver cannot be rebuilt from its options and sent to a worker: {error!r}"
        return
    for nodes in batches:
        if not _is_close(solve_and_validate(solver, nodes), solve_and_validate(copy, nodes)):
            yield "a copy that is rebuilt from the solver's options gives different results"


def _is_close(expected: Candidates, actual: Candidates, tolerance: float = 0.0) -> bool:
    return all(
        a.shape == b.shape and np.abs(a - b).max() <= tolerance * np.abs(a).max()
        for a, b in zip(vars(expected).values(), vars(actual).values(), strict=True)
    )


CHECKS: dict[str, Callable[[Solver, list[Nodes]], Iterator[str]]] = {
    "answers": lambda solver, batches: iter(()),  # Growth rejects exceptions, bad shapes and NaN.
    "finds_directions": _check_nonzero,
    "repeats": _check_determinism,
    "stands_alone": _check_batch_independence,
    "uses_weights": _check_weight_use,
    "uses_entry": _check_entry_use,
    "survives_copying": _check_serialization,
}
