"""Project the rows on a direction, draw cuts, and select the best (clauses 5.4 to 5.8)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from orsf_ref.core import draws, tolerances
from orsf_ref.core.arrays import Bools, Floats, Ints, Keys, find_true_cells
from orsf_ref.core.batching.scheduling import MAX_BATCH_CELLS
from orsf_ref.core.batching.sorting import sort_within_nodes
from orsf_ref.core.batching.subjects import Subjects
from orsf_ref.core.batching.sums import find_row_max, find_row_min
from orsf_ref.core.settings import Settings

MIN_CHUNK_CUTS = 16
"""Enough cuts to amortize the sums over the risk sets that each chunk repeats."""


@dataclass(frozen=True)
class Cuts:
    """The cuts that were drawn for a batch of nodes, ordered by candidate."""

    drawn: Bools
    """(cuts, nodes): False where a node had too few admissible cuts."""
    value: Ints
    """(cuts, nodes): the largest quantized projection that each cut sends left."""
    direction: Ints
    """(cuts,): the index of each cut's candidate."""
    quantized: Ints
    """(candidates, nodes, rows): the quantized projections."""

    def iterate_masks(self) -> Iterator[Bools]:
        """Yield the rows that each cut sends left, in chunks of (cuts, nodes, rows)."""
        chunk_size = max(MAX_BATCH_CELLS // self.quantized[0].size, MIN_CHUNK_CUTS)
        for start in range(0, len(self.value), chunk_size):
            chunk = slice(start, start + chunk_size)
            q = self.quantized[self.direction[chunk]] if len(self.quantized) > 1 else self.quantized
            yield q <= self.value[chunk, :, None]

    def compute_mask(self, cut: Ints, node: Ints) -> Bools:
        """Return the rows that cut[i] of node[i] sends left, as (nodes, rows)."""
        return self.quantized[self.direction[cut], node] <= self.value[cut, node, None]


def project(x: Floats, coefficients: Floats) -> Floats:
    """Return y = x' beta as (candidates, nodes, rows), for (candidates, nodes, columns) beta.

    The columns are added in order (clause 5.4). A matrix product may round equal rows differently.
    """
    return np.asarray(np.einsum("unk,knr->unr", coefficients, x))


def quantize_projections(y: Floats) -> Ints:
    """Return floor((y - min y) / (max y - min y) * 2^30 + 1/2) for each node (clause 5.4).

    >>> quantize_projections(np.array([[0.0, 0.1 + 0.2, 0.3, 0.6]])) / 2**30
    array([[0. , 0.5, 0.5, 1. ]])
    """
    low, high = find_row_min(y)[:, None], find_row_max(y)[:, None]
    fraction: Floats = (y - low) / np.where(high > low, high - low, 1.0)
    return (fraction * tolerances.QUANTIZATION_STEPS + 0.5).astype(np.int32)


def find_admissible_cuts(
    q: Ints, count: Floats, is_event: Bools, settings: Settings, subjects: Subjects | None = None
) -> Bools:
    """Mark the first row of each quantized projection `q` whose cut is admissible (clause 5.5).

    All arrays are (nodes, rows). Each side needs `min_samples_leaf` rows and `min_events_leaf`
    events, by in-bag count. The latter does not apply if all of a node's events have the same `q`.
    Otherwise a group without events could never be separated from the last group with events.
    If there are `subjects`, they are counted in place of rows (clause 2.4).

    >>> settings = Settings(max_features=1, max_samples=5, min_samples_leaf=2)
    >>> q, ones = np.array([[3, 1, 1, 4, 2]]), np.ones((1, 5))
    >>> find_admissible_cuts(q, ones, ones > 0, settings)
    array([[False,  True, False, False,  True]])
    """
    order, is_cut = sort_within_nodes(q)
    b = count.astype(np.int32).take(order)
    n_rows = subjects.count_smaller_side(order) if subjects else _count_smaller_side(b)
    n_events = _count_smaller_side(b * is_event.take(order))
    are_events_separable = (is_cut & (n_events > 0)).any(axis=1, keepdims=True)
    has_enough_events = (n_events >= settings.min_events_leaf) | ~are_events_separable
    is_admissible = np.empty(q.size, dtype=bool)
    is_admissible[order] = is_cut & (n_rows >= settings.min_samples_leaf) & has_enough_events
    return is_admissible.reshape(q.shape)


def _count_smaller_side(count: Ints) -> Ints:
    """Return the sum of `count` on the smaller side of a cut after each row."""
    left = count.cumsum(axis=1, dtype=count.dtype)
    return np.asarray(np.minimum(left, left[:, -1:] - left))


def draw_cuts(
    projection: Floats,
    count: Floats,
    is_event: Bools,
    settings: Settings,
    key: Keys,
    subjects: Subjects | None = None,
) -> Cuts:
    """Sample `n_cuts` admissible cuts per candidate, without replacement (clause 5.6)."""
    values, quantized = [], np.array([quantize_projections(y) for y in projection])
    for candidate, q in enumerate(quantized):
        is_admissible = find_admissible_cuts(q, count, is_event, settings, subjects)
        admissible, offsets = find_true_cells(is_admissible)
        n_admissible, cut_key = np.diff(offsets), draws.draw(key, draws.CUTS + candidate)
        sampler = draws.FisherYatesSampler(q.take(admissible), n_admissible, cut_key)
        values.append(sampler.sample(min(settings.n_cuts, max(int(n_admissible.max()), 1))))
    value, direction = np.concatenate(values), np.arange(len(values)).repeat([*map(len, values)])
    return Cuts(value >= 0, value, direction, quantized)


def is_at_least_with_tolerance(score: Floats, target: Floats | float) -> Bools:
    """Return whether `score` is at least `target`, up to rounding error (clause 5.7)."""
    return np.asarray(score >= target - tolerances.STATISTIC * np.maximum(target, 1.0))


def select_best_cut(score: Floats, drawn: Bools, minimum: float) -> Ints:
    """Return each node's first cut of highest score, or -1 if that is below `minimum` (clause 5.7).

    >>> score = np.array([[4.0, 1.0], [5.0, 2.0], [5.0 + 1e-12, 3.0]])
    >>> select_best_cut(score, np.ones((3, 2), dtype=bool), minimum=3.841)
    array([ 1, -1])
    """
    score = np.where(drawn, score, -1.0)
    best_score = score.max(axis=0)
    best_index = is_at_least_with_tolerance(score, best_score).argmax(axis=0)
    return np.where(is_at_least_with_tolerance(best_score, minimum), best_index, -1)


def compute_threshold(projection: Floats, left: Bools) -> Floats:
    """Return the midpoint between the two sides of each cut (clause 5.8)."""
    bound = (left - 0.5) * np.inf  # +inf on the left, -inf on the right: faster than `np.where`.
    a, c = find_row_max(np.minimum(projection, bound)), find_row_min(np.maximum(projection, bound))
    midpoint = a + tolerances.THRESHOLD_FRACTION * (c - a)
    return np.where(midpoint < c, midpoint, a)
