"""Section 5: one attempt to split one node."""

from dataclasses import replace
from itertools import batched, islice
from typing import NamedTuple

import numpy as np

from orsf_ref.core import tolerances
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.settings import Settings
from orsf_ref.core.solver import Solver
from orsf_ref.reference import draws
from orsf_ref.reference.rows import Node, compute_size, count_subjects
from orsf_ref.reference.solvers import Solution, solve
from orsf_ref.reference.survival import compute_statistic, count_events

CHUNK_CUTS = 32
"""The number of cuts that are scored at once, which bounds the memory."""


class Cut(NamedTuple):
    """A partition of a node's rows along one of the solver's candidates."""

    candidate: int
    coefficients: Floats
    projection: Floats
    quantized: Ints
    value: int
    score: float
    """The statistic, times the candidate's multiplier."""

    @property
    def left(self) -> Bools:
        """The rows that the cut sends left."""
        return self.quantized <= self.value


class Attempt(NamedTuple):
    """The result of each step of an attempt. It has failed if `best_cut` is None."""

    columns: list[int]
    solution: Solution
    cuts: list[Cut]
    best_cut: Cut | None
    cause: int | None = None
    """With competing risks, the number of the cause that was drawn."""


def attempt_split(node: Node, key: int, settings: Settings, solver: Solver) -> Attempt:
    """Draw columns, solve for a direction, draw cuts along it, and select the best cut."""
    if node.outcome.cause is not None:
        return attempt_split_for_cause(node, key, settings, solver)
    limit = compute_column_limit(node, settings, solver)
    columns = draw_columns(node, limit, draws.draw(key, draws.COLUMNS))
    solution = solve(node, columns, draws.draw(key, draws.SOLVER), solver)
    cuts = evaluate_cuts(node, columns, solution, key, settings)
    return Attempt(columns, solution, cuts, select_best_cut(cuts, settings.min_split_statistic))


def attempt_split_for_cause(node: Node, key: int, settings: Settings, solver: Solver) -> Attempt:
    """5.9: Draw one of the causes that have enough events, and attempt a split for it alone."""
    cause = draw_cause(node, key, settings)
    censored, order = censor_other_causes(node, cause)
    attempt, restore = attempt_split(censored, key, settings, solver), order.argsort()

    def restore_order(cut: Cut) -> Cut:
        return cut._replace(projection=cut.projection[restore], quantized=cut.quantized[restore])

    cuts = list(map(restore_order, attempt.cuts))
    best_cut = select_best_cut(cuts, settings.min_split_statistic)
    return attempt._replace(cuts=cuts, best_cut=best_cut, cause=cause)


def draw_cause(node: Node, key: int, settings: Settings) -> int:
    """5.9: Draw one of the eligible causes."""
    causes = find_eligible_causes(node, settings)
    return causes[draws.sample_integer(len(causes), key, draws.CAUSE)]


def find_eligible_causes(node: Node, settings: Settings) -> list[int]:
    """5.9: Return the numbers of the causes with enough events to split a node, ascending."""
    n_events = np.bincount(np.asarray(node.outcome.cause, int), count_events(node))
    return np.flatnonzero(n_events >= settings.min_events_to_split).tolist()


def censor_other_causes(node: Node, cause: int) -> tuple[Node, Ints]:
    """5.9: Return the node with the events of `cause` alone, first among ties; and that order."""
    outcome = node.outcome.select_cause(cause)
    order = np.lexsort((~outcome.event, outcome.time))
    return replace(node, outcome=outcome).take_rows(order), order


def evaluate_cuts(
    node: Node, columns: list[int], solution: Solution, attempt_key: int, settings: Settings
) -> list[Cut]:
    """Project the rows on each candidate, draw some of its admissible cuts, and score them."""
    cuts = []
    for index, beta in enumerate(solution.coefficients):
        projection = project(node.get_columns(columns), beta)
        quantized = quantize_projections(projection)
        admissible = find_admissible_cuts(node, quantized, settings)
        drawn = draw_cuts(admissible, settings.n_cuts, draws.draw(attempt_key, draws.CUTS + index))
        for values in batched(drawn.tolist(), CHUNK_CUTS, strict=False):
            masks = quantized <= np.array(values)[:, None]
            scores = (
                compute_statistic(node, masks, settings.split_rule) * solution.multipliers[index]
            )
            for value, score in zip(values, scores.tolist(), strict=True):
                cuts.append(Cut(index, beta, projection, quantized, value, score))
    return cuts


def is_splittable(node: Node, settings: Settings) -> bool:
    """5.1: Return whether a node has enough rows and events to be split, and for two children."""
    min_rows = max(settings.min_samples_split, 2 * settings.min_samples_leaf)
    min_events = max(settings.min_events_split, 2 * settings.min_events_leaf)
    if node.outcome.cause is not None and not find_eligible_causes(node, settings):
        return False
    return bool(compute_size(node) >= min_rows and count_events(node).sum() >= min_events)


def is_eligible(node: Node, column: int) -> bool:
    """5.2: Return whether a column varies among the rows that are ever at risk."""
    values, rows = node.x[:, column], node.rows[node.risk_sets.ever_at_risk]
    first = values[rows[0]]
    return bool(values[rows[-1]] != first or np.count_nonzero(values[rows] != first))


def compute_column_limit(node: Node, settings: Settings, solver: Solver) -> int:
    """5.2: Return `max_features`, or fewer if the solver needs some event rows per column."""
    if not solver.events_per_column:
        return settings.max_features
    n_event_rows = int(np.count_nonzero(count_events(node)))
    return min(settings.max_features, n_event_rows // solver.events_per_column)


def draw_columns(node: Node, limit: int, key: int) -> list[int]:
    """5.3: Sample all columns without replacement, and keep the first `limit` eligible ones."""
    order = draws.sample_without_replacement(node.x.shape[1], key)
    return list(islice((column for column in order if is_eligible(node, column)), limit))


def project(x: Floats, coefficients: Floats) -> Floats:
    """5.4: Return x @ coefficients, added column by column so that equal rows stay equal."""
    projection = np.zeros(len(x))
    for terms in (x * coefficients).T:
        projection += terms
    return projection


def quantize_projections(y: Floats) -> Ints:
    """5.4: Return floor((y - min y) / (max y - min y) 2^30 + 1/2), or 0 if all y are equal."""
    offset = y - y.min()
    steps: Floats = offset / (offset.max() or 1.0) * tolerances.QUANTIZATION_STEPS
    return (steps + 0.5).astype(np.int64)


def find_admissible_cuts(node: Node, quantized: Ints, settings: Settings) -> Ints:
    """5.5: Return the values q for which both sides of `quantized <= q` are large enough.

    They are distinct, and in the order of the first row that has each.
    """
    events = count_events(node)
    has_one_event_value = len(set(quantized[node.outcome.event].tolist())) <= 1
    min_events = 0 if has_one_event_value else settings.min_events_leaf

    def count_smallest_side(order: Ints) -> int:
        """Return the number of rows, taken in `order`, from which a side is large enough."""
        for_size = count_subjects(node, order).cumsum().searchsorted(settings.min_samples_leaf)
        return int(max(for_size, events[order].cumsum().searchsorted(min_events))) + 1

    order = quantized.argsort()
    n_left, n_right = count_smallest_side(order), count_smallest_side(order[::-1])
    if n_left + n_right > len(order):
        return quantized[:0]
    lower, upper = quantized.item(order[n_left - 1]), quantized.item(order[-n_right])
    return np.array([q for q in dict.fromkeys(quantized.tolist()) if lower <= q < upper], np.int64)


def draw_cuts(admissible: Ints, n_cuts: int, key: int) -> Ints:
    """5.6: Sample `n_cuts` admissible values without replacement, or all if there are fewer."""
    return admissible[list(islice(draws.sample_without_replacement(len(admissible), key), n_cuts))]


def is_at_least_with_tolerance(score: float, target: float) -> bool:
    """5.7: Return whether score >= target - 1e-9 max(target, 1)."""
    return score >= target - tolerances.STATISTIC * max(target, 1.0)


def select_best_cut(cuts: list[Cut], min_score: float) -> Cut | None:
    """5.7: Return the first cut with the highest score, or None if that is below `min_score`."""
    best_score = max((cut.score for cut in cuts), default=-np.inf)
    if not is_at_least_with_tolerance(best_score, min_score):
        return None
    return next(cut for cut in cuts if is_at_least_with_tolerance(cut.score, best_score))


def compute_threshold(projection: Floats, left: Bools) -> float:
    """5.8: Return a + (1/2 + 2^-24)(c - a), where a and c are the two sides' nearest values."""
    a, c = float(projection[left].max()), float(projection[~left].min())
    threshold = a + tolerances.THRESHOLD_FRACTION * (c - a)
    return threshold if threshold < c else a
