"""The Cox likelihood under Breslow's rule, on scaled columns. Rows may have the weight 0."""

import math

from orsf_ref_numba.batching.design import Design
from orsf_ref_numba.batching.lanes import round_to_width
from orsf_ref_numba.simd import elementary, f64x8
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import WIDTH, get_lane, load, splat, store, where
from orsf_ref_numba.simd.memory import FloatPtr, add_offset
from orsf_ref_numba.survival import likelihood as model
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.cox import CoxScratch
from orsf_ref_numba.survival.interval_cox import compute_derivatives
from orsf_ref_numba.survival.net.scratch import NetScratch
from orsf_ref_numba.survival.newton import locate_row
from orsf_ref_solvers.net_path import MIN_VARIANCE


@inline_llvm
def sum_weights(node: Batch) -> float:
    """Return the sum of the rows' weights."""
    total = splat(0.0)
    for i in range(node.length):
        total += node.rows.weight[i]
    return f64x8.reduce_sum(total)


@inline_llvm
def scale_columns(node: Batch, design: Design, weight: float, net: NetScratch) -> None:
    """Fill in `inverse_scale` and `extent`, given the total `weight`."""
    store(net.inverse_scale, round_to_width(design.n_columns) - WIDTH, 0.0)
    store(net.extent, round_to_width(design.n_columns) - WIDTH, 0.0)
    for j in range(design.n_columns):
        x = add_offset(design.x, j * design.stride)
        total, low, high = splat(0.0), splat(math.inf), splat(-math.inf)
        for i in range(node.length):
            total += x[i] * node.rows.weight[i]
            low = f64x8.minimum(low, where(node.rows.weight[i] > 0.0, x[i], low))
            high = f64x8.maximum(high, where(node.rows.weight[i] > 0.0, x[i], high))
        mean, scatter = f64x8.reduce_sum(total) / weight, splat(0.0)
        for i in range(node.length):
            scatter += (x[i] - mean) * node.rows.weight[i] * (x[i] - mean)
        variance = f64x8.reduce_sum(scatter) / weight
        extent = f64x8.reduce_max(high) - f64x8.reduce_min(low)
        inverse = 1.0 / math.sqrt(variance) if extent > 0 and variance > MIN_VARIANCE else 0.0
        net.inverse_scale[j], net.extent[j] = inverse, extent * inverse


@inline_llvm
def unscale_coefficients(n_columns: int, net: NetScratch, out: FloatPtr) -> None:
    """Write `net.expansion.beta` to `out`, on the scale of the design."""
    for j in range(0, n_columns, WIDTH):
        store(out, j, load(net.expansion.beta, j) * load(net.inverse_scale, j))


@inline_llvm
def compute_log_likelihood(node: Batch, design: Design, beta: FloatPtr, cox: CoxScratch) -> float:
    """Return the log-likelihood at `beta`, on the scale of the design, and fill in `cox.terms`."""
    for j in range(design.n_columns):
        cox.trial[j] = splat(beta[j])
    model.list_events(node, False, cox.events)
    return get_lane(model.compute_log_likelihood(node, design, cox, False, False), 0)


@jit_function
def expand_likelihood(
    node: Batch, design: Design, weight: float, net: NetScratch, cox: CoxScratch
) -> None:
    """Expand the log-likelihood around `net.expansion.beta`, at which `cox.terms` must be."""
    compute_derivatives(node, design, cox.risk, cox, False)
    n, k, q = design.n_columns, round_to_width(design.n_columns), net.expansion
    for i in range(n):
        store(q.information, i * k + k - WIDTH, 0.0)
    for i in range(n):
        factor = net.inverse_scale[i] / weight
        q.center[i] = q.beta[i]
        q.score[i] = q.gradient[i] = get_lane(cox.matrix[locate_row(n) + i], 0) * factor
        for j in range(i + 1):
            entry = get_lane(cox.matrix[locate_row(i) + j], 0) * factor * net.inverse_scale[j]
            q.information[i * k + j] = q.information[j * k + i] = entry


@jit_function
def compute_saturated(node: Batch) -> float:
    """Return the log-likelihood's bound, -sum_t d_t log d_t, with d_t the events' weight at t."""
    rows, tied = node.rows, node.rows.is_tied_with_previous
    terms = d = splat(0.0)
    for i in range(node.length):
        d = where(tied[i], d, 0.0) + where(rows.event[i], rows.weight[i], 0.0)
        terms -= d * elementary.log(where((d > 0.0) & ~tied[i + 1], d, 1.0))
    return f64x8.reduce_sum(terms)
