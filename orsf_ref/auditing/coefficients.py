"""Compare a split's coefficients with its solver's, within the tolerances of clause 8.1."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.auditing.report import Violation
from orsf_ref.core.arrays import Floats
from orsf_ref.core.solver import Solver
from orsf_ref.reference.rows import Node
from orsf_ref.reference.solvers import Solution, compute_path_distance, get_built_in_name, solve
from orsf_ref.reference.tree import Split

SOLVER_CLAUSES = {"fast": "4.1", "cph": "4.2", "random": "4.3", None: "4.6"}

COEFFICIENT_TOLERANCE = 1e-6
"""As a fraction of the largest coefficient, each multiplied by its column's range."""

N_REFITS, WEIGHT_NOISE, NOISE_MARGIN = 8, 1e-15, 10
"""How `is_same_direction` measures the rounding error of a Cox fit."""

GRADIENT_MARGIN = 30
"""`net` may leave a subgradient of at most GRADIENT_MARGIN * sqrt(tolerance)."""


def check_coefficients(
    node: Node, split: Split, solution: Solution, solver: Solver
) -> Iterator[Violation]:
    """Check that the split's direction is one of the solution's candidates."""
    actual, candidates = split.coefficients, solution.coefficients
    if not any(is_same_direction(node, split.columns, actual, c, solver) for c in candidates):
        expected = " or ".join(map(format_values, candidates))
        reason = f"its coefficients are {format_values(actual)}, not {expected}"
        yield Violation(SOLVER_CLAUSES[get_built_in_name(solver)], reason)


def check_net_path(node: Node, split: Split, solver: Solver) -> Iterator[Violation]:
    """Check the optimality conditions, as programs stop at different distances from a minimum."""
    x, options = node.get_columns(split.columns), vars(solver)
    gradient = compute_path_distance(node, x, split.coefficients, options["mixing"])
    if gradient > GRADIENT_MARGIN * options["tolerance"] ** 0.5:
        reason = f"its coefficients leave a gradient of {gradient:.3g} at the nearest penalty"
        yield Violation("4.4", reason)


def is_same_direction(
    node: Node, columns: list[int], actual: Floats, expected: Floats, solver: Solver
) -> bool:
    """Return whether two directions are equal, on the scale of the columns' ranges.

    Widely different weights can make a Cox fit so ill-conditioned that rounding exceeds the
    tolerance. So the fit is repeated with the weights' last digits perturbed, and the directions
    may also differ by a multiple of the largest change that this causes.
    """
    if (np.abs(actual - expected) <= COEFFICIENT_TOLERANCE * np.abs(expected)).all():
        return True  # For any ranges, so the columns need not be read.
    ranges = np.ptp(node.get_columns(columns)[node.risk_sets.ever_at_risk], axis=0)
    error = np.abs((actual - expected) * ranges).max()
    if error <= COEFFICIENT_TOLERANCE * np.abs(expected * ranges).max():
        return True
    if get_built_in_name(solver) not in ("fast", "cph"):
        return False
    noise = np.random.default_rng(0).uniform(
        -WEIGHT_NOISE, WEIGHT_NOISE, (N_REFITS, len(node.rows))
    )
    perturbed = (replace(node, case_weight=weight) for weight in node.case_weight * (1 + noise))
    refits = np.vstack([solve(other, columns, 0, solver).coefficients for other in perturbed])
    return bool(error <= NOISE_MARGIN * np.abs((refits - expected) * ranges).max())


def format_values(values: ArrayLike) -> str:
    """Format numbers on one line, abbreviated if there are more than 12."""
    return np.array2string(np.asarray(values), 1000, precision=10, separator=", ", threshold=12)
