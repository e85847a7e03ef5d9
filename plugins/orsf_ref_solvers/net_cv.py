"""Select points of a node's path by cross-validation, as obliqueRSF does (clause 4.4)."""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from orsf_ref.core import Directions, Node, draws
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.risk_sets import create_risk_sets
from orsf_ref.core.tolerances import RISK_FLOOR
from orsf_ref_solvers.net_path import fit_path

N_FOLDS = 5

MULTIPLIERS = (1.0, 1 / 1.5, 1 / 2.0)
"""1 / (1 + u / 2) for candidate u: a larger model needs a higher statistic to be selected."""


def draw_folds(n_rows: int, key: int) -> Ints:
    """Return each row's fold: the labels 0, 1, 2, 3, 4, 0, ... in random order.

    >>> np.bincount(draw_folds(12, key=0))
    array([3, 3, 2, 2, 2])
    """
    folds, keys = np.arange(n_rows) % N_FOLDS, np.array([key], np.uint64)
    return draws.FisherYatesSampler(folds, np.array([n_rows]), keys).sample(n_rows)[:, 0]


def select_candidates(node: Node, mixing: float, tolerance: float) -> Directions:
    """Return the first non-empty model, the one-standard-error model and the best model.

    A fold's loss is the deviance of all rows minus that of the training rows, at the coefficients
    fitted to the training rows, divided by the fold's weight. Means over folds use those weights.
    """
    path, fold = fit_path(node, mixing, tolerance), draw_folds(len(node.time), node.key)
    n_points, weight = len(path.penalty), np.bincount(fold, node.weight)
    if n_points == 1:
        return Directions(path.coefficients)
    loss = np.empty((len(weight), n_points))
    for held_out in range(len(weight)):
        training = _select_rows(node, fold != held_out)
        beta = fit_path(training, mixing, tolerance, penalty=path.penalty).coefficients
        fold_deviance = compute_deviance(node, beta) - compute_deviance(training, beta)
        loss[held_out] = np.pad(fold_deviance, (0, n_points - len(beta)), "edge") / weight[held_out]
    mean = np.average(loss, axis=0, weights=weight)
    best = int(mean.argmin())
    variance = np.average((loss[:, best] - mean[best]) ** 2, weights=weight) / (len(weight) - 1)
    within_one_error = int(np.argmax(mean <= mean[best] + np.sqrt(variance)))
    return Directions(path.coefficients[[1, within_one_error, best]], np.array(MULTIPLIERS))


def compute_deviance(node: Node, beta: Floats) -> Floats:
    """Return the deviance at each row of (points, columns) `beta`.

    The saturated log-likelihood is -sum_t d_t log d_t, with d_t the weight of the events at time t.

    >>> from orsf_ref.core import Outcome
    >>> x, outcome = np.array([[1.0], [0]]), Outcome(np.array([1.0, 2]), np.array([True, True]))
    >>> node = Node(x, outcome, weight=np.ones(2), columns=np.arange(1), key=0)
    >>> np.exp(-compute_deviance(node, np.log([[1.0], [3.0]])) / 2)
    array([0.5 , 0.75])
    """
    eta, observed = beta @ (node.x - node.x[-1]).T, node.weight * node.event
    d = np.bincount(np.searchsorted(node.time, node.time), observed, len(node.time))
    log_risk_set = _compute_log_risk_sets(node, eta + np.log(node.weight))
    return np.asarray(2 * (log_risk_set @ d - eta @ observed - xlogy(d, d).sum()))


def _compute_log_risk_sets(node: Node, log_risk: Floats) -> Floats:
    """Return the log of the sum of the (points, rows) risks over each event's risk set."""
    if node.entry is None:
        return np.asarray(np.logaddexp.accumulate(log_risk[:, ::-1], axis=1)[:, ::-1])
    risk_sets = create_risk_sets(node.outcome[None, :])
    log_risk = np.where(risk_sets.ever_at_risk, log_risk, log_risk.min())
    shift = log_risk.max(axis=1, keepdims=True)
    sums = risk_sets.sum_at_risk(np.exp(log_risk - shift)[:, None])[:, 0]
    return np.asarray(np.log(np.maximum(sums, RISK_FLOOR)) + shift)


def _select_rows(node: Node, rows: Bools) -> Node:
    return replace(node, x=node.x[rows], outcome=node.outcome[rows], weight=node.weight[rows])
