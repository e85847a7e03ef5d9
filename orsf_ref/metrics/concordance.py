"""Harrell's concordance index, by counting inversions.

The *time rank* of a row is twice the number of distinct event times that it is known to survive,
plus 1 if it ends in an event. An event is then comparable with exactly the rows of higher rank.
With the rows sorted by ascending risk, a concordant pair is an inversion: a row of higher time
rank that precedes an event.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.metrics.checks import check_risk
from orsf_ref.metrics.cohort import (
    SortedCohort,
    UndefinedMetricError,
    prepare_cohort,
    sum_remaining_rows,
)

type Ranks = NDArray[np.integer[Any]]

BATCH_SIZE = 30_000
"""The approximate number of risk values that are processed at once, so that they stay in cache."""


def concordance_index(
    y: ArrayLike,
    risk: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    groups: ArrayLike | None = None,
) -> Any:
    """Return Harrell's C: the fraction of comparable pairs in which the higher risk fails first.

    Rows i and j are comparable if i has an event and either T_j > T_i or j is
    censored at T_i. Over those pairs::

        C = sum w_i w_j (1[r_i > r_j] + 1[r_i = r_j] / 2) / sum w_i w_j

    A row with a competing event is comparable with every event of `cause`, earlier or later. With
    entry times, j must be at risk at T_i, and the other causes are censored.

    Parameters
    ----------
    y
        The outcomes, as `survival_target` returns them.
    risk
        Scores of shape (rows,), higher for an earlier event; or m such columns, (rows, m).
    sample_weight
        Case weights w, (rows,).
    cause, given_survival_to, groups
        As in `brier_score`, but entry times need no landmark.

    Returns
    -------
    float or array of shape (m,)
        A float for a vector of risks, else one value for each column.

    Examples
    --------
    >>> from orsf_ref.inputs import survival_target
    >>> y = survival_target([1, 2, 3, 4], [1, 0, 1, 1])
    >>> concordance_index(y, [9, 5, 1, 3])
    0.75
    """
    cohort = prepare_cohort(
        y, sample_weight, cause, given_survival_to, groups, accepts_entry=True, risk=risk
    )
    scores = check_risk(risk, cohort)
    rank, index, sign = rank_comparable_rows(cohort)
    rows, weight = cohort.rows[index], cohort.weight[index] * sign
    del cohort, index, sign  # Reusing their memory saves a quarter of the time at 20,000 rows.
    columns = scores.reshape(len(scores), -1).T
    result = _compute_concordance(columns, rows, rank, None if np.ptp(weight) == 0 else weight)
    return float(result[0]) if scores.ndim == 1 else result


def rank_comparable_rows(cohort: SortedCohort) -> tuple[Ranks, Ints, Floats]:
    """Return ascending time ranks, with the index in `cohort` and the sign of each one's row.

    A row that enters late is listed again, censored at its entry and with the sign -1. That
    cancels its pairs with the events up to its entry.
    """
    entry, time, is_case = cohort.outcome.entry, cohort.outcome.time, cohort.is_case
    index, sign = np.arange(len(time)), np.ones(len(time))
    if entry is not None:
        time, is_case = np.append(time, entry), np.append(is_case, np.zeros_like(is_case))
        index, sign = np.tile(index, 2), np.append(sign, -sign)
    elif cohort.outcome.cause is not None:
        time = np.where(cohort.is_competing, cohort.max_time, time)
    outcome = Outcome(time, is_case)
    if entry is not None or cohort.outcome.cause is not None:
        order = outcome.sort_rows(stable=False)
        outcome, index, sign = outcome[order], index[order], sign[order]
    rank = compute_time_ranks(outcome)
    first = int(np.argmax(outcome.event))  # Rows censored before the first event are in no pair.
    has_pairs = outcome.event[first] and rank[first] < rank[-1]
    if entry is not None:  # The last event of a rank is comparable with the rows at risk after it.
        is_last_event = outcome.event[:-1] & (rank[:-1] < rank[1:])
        has_pairs = sum_remaining_rows(sign)[1:-1][is_last_event].any()
    if not has_pairs:
        raise UndefinedMetricError(
            "The concordance index is undefined: y has no comparable pair of rows."
        )
    return rank[first:], index[first:], sign[first:]


def compute_time_ranks(outcome: Outcome) -> Ranks:
    """Return the non-decreasing time ranks of sorted outcomes, in the smallest integer type."""
    is_new_time = np.diff(outcome.time, prepend=-np.inf) > 0
    rank: Ranks = 2 * np.cumsum(is_new_time & outcome.event) - outcome.event
    return rank.astype(np.min_scalar_type(rank[-1]))


def _compute_concordance(columns: Floats, rows: Ints, rank: Ranks, weight: Floats | None) -> Floats:
    """Return C for each of `columns`, (m, rows). A `weight` of None means equal weights."""
    in_time_order = rank[np.newaxis], None if weight is None else weight[np.newaxis]
    # If every risk is the same, every comparable pair is tied.
    comparable = _count_tied_pairs(np.arange(len(rank))[np.newaxis] == 0, *in_time_order)
    offset = _count_inversions(*in_time_order)

    step = max(1, BATCH_SIZE // len(rows))
    scores = [
        _score_pairs(columns[start : start + step].take(rows, axis=1), rank, weight)
        for start in range(0, len(columns), step)
    ]
    return np.clip((np.concatenate(scores) - offset) / comparable, 0, 1)


def _score_pairs(risk: Floats, rank: Ranks, weight: Floats | None) -> Floats:
    """Return concordant pairs + tied pairs / 2 + the offset, for each vector of `risk`."""
    is_new_risk = _mark_run_starts(np.sort(risk, axis=1))
    in_risk_order = _sort_by_risk(risk, is_new_risk, rank, weight)
    tied = 0 if is_new_risk.all() else _count_tied_pairs(is_new_risk, *in_risk_order)
    return _count_inversions(*in_risk_order) + tied / 2


def _mark_run_starts(values: Floats | Ranks) -> Bools:
    """Mark the first of each run of equal values, along each vector of (m, rows)."""
    is_new = np.ones(values.shape, dtype=bool)
    np.not_equal(values[:, 1:], values[:, :-1], out=is_new[:, 1:])
    return is_new


def _sort_by_risk(
    risk: Floats, is_new_risk: Bools, rank: Ranks, weight: Floats | None
) -> tuple[Ranks, Floats | None]:
    """Sort the rows by risk. Equal risks stay in order of time, so that they form no inversion."""
    order = np.argsort(risk, axis=1)
    if not is_new_risk.all():
        run = np.cumsum(is_new_risk, axis=1) * len(rank)
        order = np.sort(run + order, axis=1) - run
    return rank.take(order), None if weight is None else weight.take(order)


def _count_tied_pairs(is_new_risk: Bools, rank: Ranks, weight: Floats | None) -> Floats:
    """Return the weighted number of comparable pairs within runs of equal risk, sorted by rank.

    All arguments have shape (m, rows); `is_new_risk` marks the first row of each run.
    """
    weight = np.ones(rank.shape) if weight is None else weight
    is_new_rank = is_new_risk | _mark_run_starts(rank)
    events_before = np.cumulative_sum(weight * (rank & 1), axis=1, include_initial=True)[:, :-1]
    before_run = np.maximum.accumulate(events_before * is_new_risk, axis=1)
    before_rank = np.maximum.accumulate(events_before * is_new_rank, axis=1)
    return np.asarray(np.sum(weight * (before_rank - before_run), axis=1))


def _count_inversions(rank: Ranks, weight: Floats | None) -> Floats:
    """Return the weighted number of inversions, plus an offset that depends only on the ranks.

    Of two ranks, the higher has a 1 at the first bit in which they differ. So, from the highest
    bit down: count the 1s that precede each event with a 0, then partition stably, 0s first. Rows
    that agree in all higher bits stay adjacent and in their original order, so each inversion is
    counted once. Pairs from two such groups are counted too, but the groups' order depends only
    on the ranks. That offset is the same for every order of the rows, and is the result for
    sorted ranks.

    Both arguments have shape (m, rows): m permutations of the same rows.
    """
    m, n_rows = rank.shape
    starts = n_rows * np.arange(m)[:, np.newaxis]
    total = np.zeros(m)
    for bit in range(int(rank.max()).bit_length() - 1, 0, -1):
        is_one = (rank & (1 << bit)) != 0
        zeros = np.flatnonzero(~is_one).reshape(m, -1)
        ones = np.flatnonzero(is_one).reshape(m, -1)
        ones_before = zeros - starts - np.arange(zeros.shape[1])
        front = rank.take(zeros)
        rank = np.hstack([front, rank.take(ones)])
        if weight is None:
            total += np.einsum("ij,ij->i", front & 1, ones_before)
        else:
            front_weight, back_weight = weight.take(zeros), weight.take(ones)
            weight = np.hstack([front_weight, back_weight])
            prefix_sums = np.cumulative_sum(back_weight, axis=1, include_initial=True)
            weight_before = np.take_along_axis(prefix_sums, ones_before, axis=1)
            total += np.einsum("ij,ij->i", front_weight * (front & 1), weight_before)
    return total
