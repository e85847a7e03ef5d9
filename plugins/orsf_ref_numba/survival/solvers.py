"""The solvers `fast`, `cph` and `random` (clauses 4.1 to 4.3), for a batch."""

import math
from typing import Annotated, NamedTuple

from orsf_ref.core.tolerances import COEFFICIENT
from orsf_ref_numba.batching.design import Design
from orsf_ref_numba.batching.scratch import ColumnVectors, VectorPtr
from orsf_ref_numba.simd import i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.draws import sample_uniform
from orsf_ref_numba.simd.f64x8 import WIDTH, absolute, count_true, mask_first, splat, where
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.cox import CoxScratch
from orsf_ref_numba.survival.inputs import KernelSettings
from orsf_ref_numba.survival.interval_cox import compute_derivatives
from orsf_ref_numba.survival.interval_terms import fill_risk_terms
from orsf_ref_numba.survival.likelihood import compute_log_likelihood, list_events
from orsf_ref_numba.survival.newton import compute_variances, locate_row, solve_newton_step

MAX_CANDIDATES = 3
"""The maximum number of directions that a built-in solver returns."""


class Directions(NamedTuple):
    """A solver's result. Candidate c starts at beta[c * n_columns]."""

    beta: Annotated[VectorPtr, lambda d: d.max_candidates * d.max_features]
    multiplier: Annotated[VectorPtr, lambda d: d.max_candidates]
    wald: ColumnVectors


@inline_llvm
def solve_fast(batch: Batch, design: Design, efron: bool, cox: CoxScratch, out: Directions) -> None:
    """Take one Newton step from zero, where the relative risks are the weights."""
    k = design.n_columns
    fill_risk_terms(batch, batch.rows.weight, cox.terms, efron)
    compute_derivatives(batch, design, batch.rows.weight, cox, True)
    solve_newton_step(k, batch.event_weight, cox.variance, cox.matrix, cox.pivot_column)
    for j in range(k):
        out.beta[j] = cox.matrix[locate_row(k) + j]
    _finalize_fit(k, cox.matrix, cox, out)


@inline_llvm
def solve_cph(
    batch: Batch, design: Design, settings: KernelSettings, cox: CoxScratch, out: Directions
) -> None:
    """Take Newton steps until convergence, and halve those that lower the likelihood."""
    k, likelihood, active = design.n_columns, splat(-math.inf), mask_first(WIDTH)
    for j in range(k):
        out.beta[j] = cox.step[j] = splat(0.0)
    factors = cox.accepted_factors
    list_events(batch, settings.efron, cox.events)
    for iteration in range(settings.max_steps + 1):  # Iteration 0 evaluates beta = 0.
        for j in range(k):
            cox.trial[j] = out.beta[j] + cox.step[j]
        trial = compute_log_likelihood(batch, design, cox, settings.efron, iteration == 0)
        started = mask_first(WIDTH * iteration)
        converged = absolute(trial - likelihood) <= settings.tolerance * absolute(likelihood)
        accepted = active & (converged | (trial > likelihood) | ~started)
        compute_derivatives(batch, design, cox.risk, cox, iteration == 0)
        solve_newton_step(k, batch.event_weight, cox.variance, cox.matrix, cox.pivot_column)
        for j in range(k):
            out.beta[j] = where(accepted, cox.trial[j], out.beta[j])
            cox.step[j] = where(accepted, cox.matrix[locate_row(k) + j], cox.step[j] * 0.5)
        for entry in range(locate_row(k)):
            factors[entry] = where(accepted, cox.matrix[entry], factors[entry])
        likelihood, active = where(accepted, trial, likelihood), active & ~(converged & started)
        if not count_true(active):
            break
    _finalize_fit(k, factors, cox, out)


@inline_llvm
def _finalize_fit(k: int, factors: VectorPtr, cox: CoxScratch, out: Directions) -> None:
    """Set coefficients that are only rounding error to 0, and compute the Wald statistics."""
    compute_variances(k, factors, out.wald, cox.pivot_column)
    for j in range(k):
        beta, variance = out.beta[j], out.wald[j]
        beta = out.beta[j] = where(beta * beta * cox.variance[j] >= COEFFICIENT**2, beta, 0.0)
        out.wald[j] = where(variance > 0.0, beta * beta / variance, 0.0)


@inline_llvm
def solve_random(n_columns: int, key: i64x8.Int64x8, positive: bool, out: Directions) -> None:
    """Draw coefficients uniformly from [-1, 1), or from [0, 1) if `positive`."""
    for j in range(n_columns):
        u = sample_uniform(key, i64x8.splat(j))
        out.beta[j] = u if positive else 2.0 * u - 1.0
