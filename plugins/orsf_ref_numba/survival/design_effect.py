"""The design effect of unequal case weights on the log-rank statistic (clause 3.6)."""

from orsf_ref_numba.batching.lanes import sum_by_node
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import Float64x8, maximum, splat, where
from orsf_ref_numba.simd.i32x8 import to_floats
from orsf_ref_numba.survival.batch import Batch, replace_weights
from orsf_ref_numba.survival.interval_terms import fill_risk_terms
from orsf_ref_numba.survival.risk_sets import RiskTerms
from orsf_ref_numba.survival.subjects import get_subjects, sum_by_subject


@inline_llvm
def invert_design_effect(batch: Batch, terms: RiskTerms) -> Float64x8:
    """Return 1 / kappa. This overwrites `terms`."""
    unweighted = _sum_squared_residuals(replace_weights(batch, batch.rows.count_weight), terms)
    weighted = _sum_squared_residuals(batch, terms)
    return where(weighted > 0.0, unweighted / weighted, 0.0)


@jit_function
def _sum_squared_residuals(batch: Batch, terms: RiskTerms) -> Float64x8:
    """Return the sum of b (w M)^2 over the subjects, with M their martingale residuals."""
    fill_risk_terms(batch, batch.rows.weight, terms, False)
    sum_by_subject(batch, terms.residual)
    subjects, total = get_subjects(batch), splat(0.0)
    for i in range(subjects.length):  # A residual is b w M.
        count = to_floats(subjects.rows.in_bag_count[i])
        total += terms.residual[i] * terms.residual[i] / maximum(count, 1.0)
    return sum_by_node(batch.shared, total)
