"""Follow the path of `orsf_ref_solvers.net_path`, by proximal Newton steps.

Each step maximises a penalised quadratic, which costs nothing per row. Only a new quadratic needs
a pass over the rows, and most points of the path need none: the previous quadratic is accurate
enough to show that they have fewer than `size` non-zero coefficients.
"""

import math

from orsf_ref.core.tolerances import COEFFICIENT
from orsf_ref_numba.batching.design import Design
from orsf_ref_numba.batching.lanes import count_rows, round_to_width
from orsf_ref_numba.simd import f64x8
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import WIDTH, load, splat, store
from orsf_ref_numba.simd.memory import FloatPtr, add_offset
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.cox import CoxScratch
from orsf_ref_numba.survival.net import likelihood
from orsf_ref_numba.survival.net.quadratic import maximize_quadratic
from orsf_ref_numba.survival.net.scratch import Expansion, NetScratch
from orsf_ref_solvers.net_path import MIN_PENALTY_RATIO, MIN_PENALTY_RATIO_IF_WIDE, N_PENALTIES

MIN_PROGRESS, LAG, MAX_EXPLAINED = 1e-3, 4, 0.999
"""glmnet ends a Cox path once the last four points have added under a thousandth of the gain in
log-likelihood, or the gain is over 99.9% of what is possible."""

MAX_STEPS = MAX_HALVINGS = 50

MAX_SHIFT = 1.75
"""The largest range of the changes in the linear predictors for which the quadratic's error bounds
hold: for s <= 1.75, the terms of e^s past 1 + s add up to less than s^2."""

MAX_DECREASE = 1e-12
"""A decrease of the objective by at most this is rounding error."""

_DECAY, _DECAY_IF_WIDE = (
    r ** (1 / (N_PENALTIES - 1)) for r in (MIN_PENALTY_RATIO, MIN_PENALTY_RATIO_IF_WIDE)
)


@jit_function
def follow_path(
    node: Batch,
    design: Design,
    size: int,
    n_fixed: int,
    path: FloatPtr,
    net: NetScratch,
    cox: CoxScratch,
) -> tuple[int, float]:
    """Fill in `path` and `net.gain`. Return the number of points, and the deviance at 0.

    If `size` > 0, stop at the first point with that many non-zero coefficients, and solve only the
    last point exactly. If `n_fixed` > 0, use net.penalty[:n_fixed] instead of new penalties.
    """
    n_columns, k, q = design.n_columns, round_to_width(design.n_columns), net.expansion
    weight = likelihood.sum_weights(node)
    likelihood.scale_columns(node, design, weight, net)
    for j in range(k):
        q.beta[j] = q.center[j] = q.score[j] = q.gradient[j] = path[j] = 0.0
    at_zero = at_center = likelihood.compute_log_likelihood(node, design, path, cox) / weight
    likelihood.expand_likelihood(node, design, weight, net, cox)
    max_gain = likelihood.compute_saturated(node) / weight - at_zero
    deviance, net.gain[0] = 2 * weight * max_gain, 0.0
    if not n_fixed and not _set_penalties(node, n_columns, net):
        return 1, deviance

    for point in range(n_fixed or N_PENALTIES):
        lasso, ridge = net.penalty[point] * net.mixing, net.penalty[point] * (1 - net.mixing)
        is_last = False
        for step in range(MAX_STEPS + 1):
            maximize_quadratic(n_columns, lasso, ridge, q)
            increase, distance, max_shift = _measure_step(n_columns, net)
            net.gain[point] = at_center + increase - at_zero
            is_last = not n_fixed and _has_converged(net.gain, point, max_gain)
            can_skip = _can_skip_point(k, point, size, lasso, distance, max_shift, net)
            if (can_skip and not is_last) or distance <= net.tolerance:
                break
            at_center = _move_center(node, design, weight, lasso, ridge, at_center, net, cox)
            if at_center == -math.inf or step == MAX_STEPS:
                net.gain[point] = 0.0  # If this is the first point, it stays at 0.
                return max(point, 1), deviance
        likelihood.unscale_coefficients(n_columns, net, add_offset(path, point * k))
        if is_last or 0 < size <= _count_nonzero(k, q):
            return point + 1, deviance
        if point == N_PENALTIES - 2:
            size = 0  # The next point is the last, so it must be exact.
    return n_fixed or N_PENALTIES, deviance


@inline_llvm
def _set_penalties(node: Batch, n_columns: int, net: NetScratch) -> bool:
    """Decay the penalties from the smallest that gives beta = 0. Return False if all give 0."""
    max_score = 0.0
    for j in range(n_columns):
        max_score = max(max_score, abs(net.expansion.score[j]))
    penalty = max_score / net.mixing
    decay = _DECAY_IF_WIDE if count_rows(node.size) < n_columns else _DECAY
    for point in range(N_PENALTIES):
        net.penalty[point] = penalty
        penalty *= decay
    return max_score > COEFFICIENT


@inline_llvm
def _has_converged(gain: FloatPtr, point: int, max_gain: float) -> bool:
    if point < LAG:
        return False
    progress = gain[point] - gain[point - LAG]
    return progress < MIN_PROGRESS * gain[point] or gain[point] > MAX_EXPLAINED * max_gain


@inline_llvm
def _measure_step(n_columns: int, net: NetScratch) -> tuple[float, float, float]:
    """For d = beta - center, return the quadratic's increase, d' I d, and a bound on range(x d)."""
    q = net.expansion
    increase = distance = max_shift = splat(0.0)
    for j in range(0, n_columns, WIDTH):
        d = load(q.beta, j) - load(q.center, j)
        before, after = load(q.score, j), load(q.gradient, j)
        increase += d * (before + after)
        distance += d * (before - after)
        max_shift += f64x8.absolute(d) * load(net.extent, j)
    return f64x8.reduce_sum(increase) / 2, f64x8.reduce_sum(distance), f64x8.reduce_sum(max_shift)


@inline_llvm
def _count_nonzero(k: int, q: Expansion) -> int:
    count = 0
    for j in range(0, k, WIDTH):
        count += f64x8.count_true(~(load(q.beta, j) == 0.0))
    return count


@inline_llvm
def _can_skip_point(
    k: int, point: int, size: int, lasso: float, distance: float, max_shift: float, net: NetScratch
) -> bool:
    """Return whether the quadratic suffices to show that the path continues past `point`.

    The log-likelihood's third derivatives are central moments within risk sets. So for a small
    `max_shift`, the error of gradient j is at most extent_j * distance, and that of the gain at
    most max_shift * distance / 3. The first must not be able to activate `size` columns, and the
    second must be below this point's progress, or the path might appear to have converged.
    """
    count, q = 0, net.expansion
    for j in range(0, k, WIDTH):
        bound = f64x8.absolute(load(q.gradient, j)) + load(net.extent, j) * distance
        count += f64x8.count_true(~(load(q.beta, j) == 0.0) | (bound >= lasso))
    progress = net.gain[point] - net.gain[max(point - 1, 0)]
    return count < size and max_shift <= MAX_SHIFT and max_shift * distance / 3 < progress


@inline_llvm
def _move_center(
    node: Batch,
    design: Design,
    weight: float,
    lasso: float,
    ridge: float,
    at_center: float,
    net: NetScratch,
    cox: CoxScratch,
) -> float:
    """Expand around `beta`, after step halving. Return the log-likelihood there, or -inf."""
    n_columns, q = design.n_columns, net.expansion
    min_objective = at_center - _compute_penalty(n_columns, q.center, lasso, ridge) - MAX_DECREASE
    for _ in range(MAX_HALVINGS):
        likelihood.unscale_coefficients(n_columns, net, net.trial)
        at_beta = likelihood.compute_log_likelihood(node, design, net.trial, cox) / weight
        if at_beta - _compute_penalty(n_columns, q.beta, lasso, ridge) >= min_objective:
            likelihood.expand_likelihood(node, design, weight, net, cox)
            return at_beta
        for j in range(0, n_columns, WIDTH):
            store(q.beta, j, (load(q.beta, j) + load(q.center, j)) * 0.5)
    return -math.inf


@inline_llvm
def _compute_penalty(n_columns: int, beta: FloatPtr, lasso: float, ridge: float) -> float:
    terms = splat(0.0)
    for j in range(0, n_columns, WIDTH):
        b = load(beta, j)
        terms += f64x8.absolute(b) * lasso + b * b * (ridge / 2)
    return f64x8.reduce_sum(terms)
