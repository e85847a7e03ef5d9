"""Section 4: the directions along which a node can be cut. `x` has the shape (rows, columns)."""

from typing import NamedTuple

import numpy as np

from orsf_ref.core import tolerances
from orsf_ref.core.arrays import Floats
from orsf_ref.core.solver import Nodes, Solver
from orsf_ref.core.solver_checks import SolverError, solve_and_validate
from orsf_ref.reference import draws
from orsf_ref.reference.cox import (
    Ties,
    compute_cox_derivatives,
    invert_information,
    standardize_columns,
)
from orsf_ref.reference.rows import Node


class Solution(NamedTuple):
    """A solver's result for one node."""

    coefficients: Floats
    """(candidates, columns), on the scale of `x`."""
    multipliers: Floats
    """(candidates,)"""
    wald: Floats
    """(columns,); 0 if the solver has no Wald statistics."""

    @classmethod
    def from_direction(cls, beta: Floats, wald: Floats | None = None) -> Solution:
        """Return the solution whose only candidate is `beta`."""
        return cls(beta[None], np.ones(1), np.zeros(len(beta)) if wald is None else wald)


def get_built_in_name(solver: Solver) -> str | None:
    """Return the name of a solver that the specification defines, or None for any other."""
    return solver.name if type(solver).__module__.startswith("orsf_ref_solvers.") else None


def solve(node: Node, columns: list[int], key: int, solver: Solver) -> Solution:
    """Return the solution for some columns of a node. A built-in's attributes are its options."""
    if not columns:
        return Solution.from_direction(np.zeros(0))
    match get_built_in_name(solver):
        case "fast":
            return solve_fast(node, node.get_columns(columns), **vars(solver))
        case "cph":
            return solve_cph(node, node.get_columns(columns), **vars(solver))
        case "random":
            return solve_random(len(columns), key, **vars(solver))
        case _:
            return call_solver(node, columns, key, solver)


def solve_fast(node: Node, x: Floats, ties: Ties = "efron") -> Solution:
    """4.1: Take one Newton step from zero: beta = I(0)^-1 U(0)."""
    z, scale = standardize_columns(node, x)
    at_zero = compute_cox_derivatives(node, z, np.zeros(len(scale)), ties)
    covariance = invert_information(node, at_zero.information)
    return create_cox_solution(covariance @ at_zero.score, covariance, scale)


def solve_cph(
    node: Node, x: Floats, ties: Ties = "efron", max_steps: int = 15, tolerance: float = 1e-9
) -> Solution:
    """4.2: Take Newton steps until l converges, and halve any step that lowers l."""
    z, scale = standardize_columns(node, x)
    beta = np.zeros(len(scale))
    current = compute_cox_derivatives(node, z, beta, ties)
    covariance = invert_information(node, current.information)
    step = covariance @ current.score
    for _ in range(max_steps):
        trial = compute_cox_derivatives(node, z, beta + step, ties)
        gain = trial.log_likelihood - current.log_likelihood
        has_converged = abs(gain) <= tolerance * abs(current.log_likelihood)
        if has_converged or gain > 0:
            beta, current = beta + step, trial
            covariance = invert_information(node, current.information)
            step = covariance @ current.score
        else:
            step = step / 2
        if has_converged:
            break
    return create_cox_solution(beta, covariance, scale)


def create_cox_solution(beta: Floats, covariance: Floats, scale: Floats) -> Solution:
    """3.4: Set each beta_j that is only rounding to 0, and return beta on the scale of `x`."""
    beta = beta * (abs(beta) >= tolerances.COEFFICIENT)
    wald = compute_wald_statistics(beta, covariance.diagonal())
    return Solution.from_direction(beta / scale, wald)


def solve_random(n_columns: int, key: int, positive: bool = False) -> Solution:
    """4.3: Draw each coefficient uniformly from [-1, 1), or from [0, 1) if `positive`."""
    u = np.array([draws.uniform(key, j) for j in range(n_columns)])
    return Solution.from_direction(u if positive else 2 * u - 1)


def compute_path_distance(node: Node, x: Floats, coefficients: Floats, mixing: float) -> float:
    """4.4: Return the largest subgradient at `coefficients`, at the penalty where it is smallest.

    The clause defines the elastic-net path by its minima, and leaves the optimiser open. With
    beta standardised over all rows, and g = U / sum v, a minimum for the penalty lambda has::

        g_j = lambda (mixing sign(beta_j) + (1 - mixing) beta_j)    where beta_j is not 0
        |g_j| <= lambda mixing                                      elsewhere
    """
    z, cox_scale = standardize_columns(node, x)
    at_zero = compute_cox_derivatives(node, z, np.zeros_like(coefficients), "breslow")
    at_beta = compute_cox_derivatives(node, z, coefficients * cox_scale, "breslow")
    if at_beta.log_likelihood == -np.inf:
        return np.inf
    fraction, shifted = node.weight / node.weight.sum(), x - x[-1]
    scale = np.sqrt(fraction @ (shifted - fraction @ shifted) ** 2)
    unit = cox_scale / scale / node.weight.sum()
    beta, g = coefficients * scale, at_beta.score * unit
    max_penalty = abs(at_zero.score * unit).max() / mixing
    min_ratio = 1e-2 if len(x) < len(beta) else 1e-4
    penalty = max_penalty * min_ratio ** np.linspace(0, 1, 100)[:, None]
    active = abs(g - penalty * (mixing * np.sign(beta) + (1 - mixing) * beta))
    return float(np.where(beta != 0, active, abs(g) - penalty * mixing).max(axis=1).min())


def compute_wald_statistics(beta: Floats, variance: Floats) -> Floats:
    """4.5: Return beta^2 / variance, or 0 where the variance is 0."""
    return beta**2 / np.where(variance > 0, variance, np.inf)


def call_solver(node: Node, columns: list[int], key: int, solver: Solver) -> Solution:
    """4.6: Pass `net` or a plugin a batch of one node, and validate its result."""
    arrays = node.outcome.time[None], node.outcome.event[None], node.weight[None]
    x = node.get_columns(columns).T[:, None]
    entry = None if node.outcome.entry is None else node.outcome.entry[None]
    batch = Nodes.of(x, *arrays, np.array([columns]), np.array([key], np.uint64), entry)
    try:
        result = solve_and_validate(solver, batch)
    except SolverError as error:
        message = f"Solver {solver.name!r} failed at a node of {len(node.rows)} rows"
        raise SolverError(f"{message}: {error.args[-1]}") from error.__cause__
    return Solution(result.coefficients[:, 0], result.multipliers[:, 0], result.wald[0])
