"""Select points of the path, by the rules of `orsf_ref_solvers.net` and `net_cv`."""

import math

from orsf_ref_numba.batching.design import Design
from orsf_ref_numba.batching.lanes import compute_lane_offsets, count_rows, round_to_width
from orsf_ref_numba.simd import f64x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.draws import sample_integer
from orsf_ref_numba.simd.f64x8 import WIDTH, splat, where
from orsf_ref_numba.simd.i64x8 import Int64x8
from orsf_ref_numba.simd.memory import add_offset, as_vectors
from orsf_ref_numba.survival.batch import Batch, replace_weights
from orsf_ref_numba.survival.cox import CoxScratch
from orsf_ref_numba.survival.net import likelihood
from orsf_ref_numba.survival.net.path import follow_path
from orsf_ref_numba.survival.net.scratch import NetScratch
from orsf_ref_numba.survival.solvers import Directions
from orsf_ref_solvers.net_cv import MULTIPLIERS, N_FOLDS


@jit_function
def solve_net(
    node: Batch,
    design: Design,
    key: Int64x8,
    net: NetScratch,
    cox: CoxScratch,
    out: Directions,
) -> int:
    """Fill in `out`, and return the number of candidates."""
    n_columns = design.n_columns
    if n_columns == 0:
        return 0
    size = 0 if net.cross_validate else min(net.size or max(n_columns - 2, 2), n_columns)
    n_points, _ = follow_path(node, design, size, 0, net.path, net, cox)
    if n_points == 1 or not net.cross_validate:
        _store_point(0, n_points - 1, n_columns, net, out)
        return 1

    n_folds = min(count_rows(node.size), N_FOLDS)
    _draw_folds(count_rows(node.size), key, net)
    for fold in range(n_folds):
        _score_fold(node, design, fold, n_points, net, cox)
    within_one_error, best = _select_points(n_folds, n_points, net)
    points = 1, within_one_error, best
    for candidate in range(len(MULTIPLIERS)):
        _store_point(candidate, points[candidate], n_columns, net, out)
        out.multiplier[candidate] = splat(MULTIPLIERS[candidate])
    return len(MULTIPLIERS)


@inline_llvm
def _store_point(
    candidate: int, point: int, n_columns: int, net: NetScratch, out: Directions
) -> None:
    for j in range(n_columns):
        out.beta[candidate * n_columns + j] = splat(net.path[point * round_to_width(n_columns) + j])


@inline_llvm
def _draw_folds(n_rows: int, key: Int64x8, net: NetScratch) -> None:
    for i in range(0, n_rows, WIDTH):
        step = i64x8.arange(i)
        i64x8.store(net.swaps, i, step + sample_integer(i64x8.splat(n_rows) - step, key, step))
    for i in range(n_rows):
        net.fold[i] = i % N_FOLDS
    for i in range(n_rows):
        net.fold[i], net.fold[net.swaps[i]] = net.fold[net.swaps[i]], net.fold[i]


@inline_llvm
def _score_fold(
    node: Batch, design: Design, fold: int, n_points: int, net: NetScratch, cox: CoxScratch
) -> None:
    """Fit the path to the other folds, and fill in the weight and the losses of `fold`."""
    training = replace_weights(node, as_vectors(net.weight))
    first, test_weight = compute_lane_offsets(node.size), splat(0.0)
    for i in range(node.length):
        is_test = i64x8.gather(net.fold, i64x8.where(node.size > i, first + i, 0)) == fold
        training.rows.weight[i] = where(is_test, 0.0, node.rows.weight[i])
        test_weight += where(is_test, node.rows.weight[i], 0.0)
    fold_total = net.fold_weight[fold] = f64x8.reduce_sum(test_weight)
    n_fitted, at_zero = follow_path(training, design, 0, n_points, net.fold_path, net, cox)

    k = round_to_width(design.n_columns)
    bound, weight = likelihood.compute_saturated(node), likelihood.sum_weights(training)
    for point in range(n_points):
        fitted = min(point, n_fitted - 1)
        beta = add_offset(net.fold_path, fitted * k)
        full_deviance = 2 * (bound - likelihood.compute_log_likelihood(node, design, beta, cox))
        training_deviance = at_zero - 2 * weight * net.gain[fitted]
        net.loss[point * N_FOLDS + fold] = (full_deviance - training_deviance) / fold_total


@inline_llvm
def _select_points(n_folds: int, n_points: int, net: NetScratch) -> tuple[int, int]:
    """Return the first point within one standard error of the minimum loss, and the minimiser."""
    best, min_loss = 0, math.inf
    for point in range(n_points):
        mean = _compute_moment(n_folds, point, 0.0, 1, net)
        if mean < min_loss:
            best, min_loss = point, mean
    error = math.sqrt(_compute_moment(n_folds, best, min_loss, 2, net) / (n_folds - 1))
    for point in range(best):
        if _compute_moment(n_folds, point, 0.0, 1, net) <= min_loss + error:
            return point, best
    return best, best


@inline_llvm
def _compute_moment(n_folds: int, point: int, center: float, power: int, net: NetScratch) -> float:
    """Return the weighted mean over folds of (loss - center)^power."""
    total = weight = 0.0
    for fold in range(n_folds):
        total += net.fold_weight[fold] * (net.loss[point * N_FOLDS + fold] - center) ** power
        weight += net.fold_weight[fold]
    return total / weight
