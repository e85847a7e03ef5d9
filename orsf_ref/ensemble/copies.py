"""Detect several rows of one subject, which make out-of-bag results optimistic without `groups`.

Equal times and equal predictors both occur by chance, so each of two tests has its own controls.

Tied events with similar predictors: each event is compared with the other events at its time, and
with equally many events at the nearest other times. Without copies, either set is equally likely to
contain a row that is much more similar than any in the other. Censored rows are ignored, because
predictors such as the date of entry can determine a censoring time.

Equal predictors with similar outcomes: a pattern is a set of rows with equal predictors. The
distances between outcomes within patterns are compared with those after permuting the outcomes
among patterns of similar risk, which preserves most of the predictors' effect.

With entry times, intervals that continue each other are found by `has_consecutive_intervals`, or
because the entries at a time have the predictors of that time's censored exits.
"""

import math

import numpy as np

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.inputs.consecutive import has_consecutive_intervals
from orsf_ref.utils.errors import Hint, InputError

MAX_SAMPLED_ROWS, MAX_SAMPLED_COLUMNS = 200, 64

MIN_FRACTION = 0.1
"""The fraction of events that must have a copy, in excess of chance."""

MIN_RATIO = 5
"""How many times as frequent copies must be as chance predicts."""

MIN_Z_SCORE = 3.0
"""The number of standard errors by which they must exceed chance."""

MIN_MARGIN, MIN_MARGIN_DEVIATIONS = 3.0, 2.0
"""By how much a copy is more similar than any control: in units of `_compute_similarity`, and in
standard deviations of the similarity of random pairs, which is larger with correlated columns."""

MAX_PATTERN_ROWS, PERMUTATION_COUNT = 4000, 40

PATTERNS_PER_STRATUM = 4
"""Below `MIN_RATIO`, because patterns with disjoint ranges of times reach a ratio of about this."""

MIN_EVENT_PATTERNS, MIN_PERMUTATION_Z_SCORE = 5, 4.0
"""The patterns with an event, and the standard deviations from chance, that count as evidence."""

MAX_COMPARED_CELLS = 2**24


def reject_copies(x: Floats, outcome: Outcome, weight: Floats) -> None:
    """Raise `InputError` if `outcome` has no subjects, and rows are evidently copies."""
    if outcome.subject is not None:
        return
    if outcome.entry is not None and _has_consecutive_intervals(x, outcome.entry, outcome, weight):
        finding = (
            "Many rows are consecutive intervals of one subject: they enter when another row "
            "ends, far more often than chance predicts. Out-of-bag results would be "
            "optimistic, because trees are scored on their own subjects."
        )
    elif _has_similar_tied_events(x, outcome, weight) or _has_similar_duplicates(
        x, outcome, weight
    ):
        finding = (
            "Many rows are copies of each other: their predictors and outcomes are "
            "far more similar than chance predicts. Out-of-bag results would be optimistic, "
            "because trees are scored on copies of their own rows."
        )
    else:
        return
    raise InputError(
        f"{finding} To declare that the rows are independent, give each row a distinct subject "
        "label.",
        hint=Hint.PASS_GROUPS,
    )


def _has_consecutive_intervals(x: Floats, entry: Floats, outcome: Outcome, weight: Floats) -> bool:
    entering, leaving = np.flatnonzero(weight > 0), np.flatnonzero((weight > 0) & ~outcome.event)
    return has_consecutive_intervals(outcome[entering]) or _has_similar_successors(
        x, entering, entry[entering], leaving, outcome.time[leaving]
    )


def _has_similar_successors(
    x: Floats, entering: Ints, entry: Floats, leaving: Ints, exit_time: Floats
) -> bool:
    """Return whether rows that enter at a time resemble single rows that leave at that time.

    This finds intervals on a common grid of visits, where dropouts unbalance the counts. The
    controls are the other rows with the same entry time, which belong to other subjects.
    """
    rng = np.random.default_rng(0)
    times, counts = np.unique_counts(entry)
    linked = np.flatnonzero(np.isin(entry, exit_time) & np.isin(entry, times[counts > 1]))
    if len(linked) < max(MIN_FRACTION * len(entry), 2 * MIN_Z_SCORE**2):
        return False
    columns = rng.permutation(x.shape[1])[:MAX_SAMPLED_COLUMNS]
    ranks = _compute_rank_intervals(x[:, columns])
    margin = _compute_margin(ranks, *rng.choice(entering, (2, MAX_SAMPLED_ROWS)))
    differences, n_cells = [], 0
    for index in rng.permutation(linked)[:MAX_SAMPLED_ROWS]:
        row, peers = entering[index], entering[entry == entry[index]]
        sets = leaving[exit_time == entry[index]], peers[peers != row]
        size = min(map(len, sets))
        rows = np.concatenate([rng.choice(rows, size, replace=False) for rows in sets])
        differences.append(_compute_excess_similarity(_compute_similarity(ranks, row[None], rows)))
        n_cells += len(rows) * len(columns)
        if n_cells > MAX_COMPARED_CELLS and len(differences) > MAX_SAMPLED_ROWS // 4:
            break
    return _exceeds_chance(np.array(differences), margin, len(linked) / len(entry))


def _has_similar_duplicates(x: Floats, outcome: Outcome, weight: Floats) -> bool:
    rng = np.random.default_rng(0)
    rows = np.flatnonzero(weight > 0)
    _, pattern, sizes = np.unique(_hash_rows(x)[rows], return_inverse=True, return_counts=True)
    is_duplicate = sizes[pattern] > 1
    if is_duplicate[outcome.event[rows]].sum() < MIN_FRACTION * outcome.event[rows].sum():
        return False
    # The hashes are in random order, so the first patterns are a random sample.
    is_sampled = is_duplicate & (np.cumsum(sizes * (sizes > 1)) <= MAX_PATTERN_ROWS)[pattern]
    rows = rows[is_sampled]
    _, first, pattern = np.unique(pattern[is_sampled], return_index=True, return_inverse=True)
    time, event = outcome.time[rows], outcome.event[rows]
    if len(np.unique(pattern[event])) < MIN_EVENT_PATTERNS:
        return False

    # Censored rows rank from 2 to 3, which is at least the maximum distance from any event.
    rank = np.where(event, 0.0, 2.0)
    for has_status in event, ~event:
        rank[has_status] += _compute_rank_intervals(time[has_status, None]).mean(axis=0)[:, 0]
    columns = rng.permutation(x.shape[1])[:MAX_SAMPLED_COLUMNS]
    stratum = _stratify_by_risk(x[np.ix_(rows[first], columns)], pattern, time, event)[pattern]
    sorted_pattern = pattern[np.argsort(stratum)]
    permutations = (np.argsort(stratum + rng.random(len(rows))) for _ in range(PERMUTATION_COUNT))
    chance = np.array([_sum_distances(sorted_pattern, rank[order]) for order in permutations])
    observed, expected = _sum_distances(pattern, rank), chance.mean(axis=0)
    is_significant = expected - observed > MIN_PERMUTATION_Z_SCORE * chance.std(axis=0)
    return bool(np.all(is_significant & (MIN_RATIO * observed < expected)))


def _hash_rows(x: Floats) -> Ints:
    """Return a hash of each row, without copying the matrix."""
    hashes = np.zeros(len(x), np.uint64)
    for values in x.T:
        hashes ^= np.asarray(values, np.float64).view(np.uint64)
        hashes ^= hashes >> 32
        hashes *= 0x9E3779B97F4A7C15  # The multiplier of Fibonacci hashing.
    return hashes.view(np.int64)


def _stratify_by_risk(pattern_x: Floats, pattern: Ints, time: Floats, event: Bools) -> Ints:
    """Return each pattern's stratum, by a linear regression of the ranks of times on predictors."""
    rank = _compute_rank_intervals(time[:, None]).mean(axis=0)[:, 0]
    expected_rank = np.where(event, rank, (rank + 1) / 2)
    target = np.bincount(pattern, expected_rank) / np.bincount(pattern)
    design = np.c_[np.ones(len(target)), _compute_rank_intervals(pattern_x).mean(axis=0)]
    score = design @ np.linalg.lstsq(design, target)[0]
    return np.asarray(score.argsort().argsort() // PATTERNS_PER_STRATUM)


def _sum_distances(pattern: Ints, rank: Floats) -> Floats:
    """Sum each row's distance, at most 1, to the nearest `rank` in its pattern.

    The sums are over all rows, and over the events. Both must be small, because predictors can
    determine a censoring time.
    """
    key = np.sort(4 * pattern + rank)
    differences = np.diff(key, prepend=-np.inf, append=np.inf).clip(max=1)
    distance = np.minimum(differences[:-1], differences[1:])
    return np.array([distance.sum(), distance[key % 4 < 2].sum()])


def _has_similar_tied_events(x: Floats, outcome: Outcome, weight: Floats) -> bool:
    rng = np.random.default_rng(0)
    # Ties are shuffled, so that the controls are random even if the table is sorted by a predictor.
    rows = rng.permutation(np.flatnonzero(outcome.event & (weight > 0)))
    rows = rows[np.argsort(outcome.time[rows], kind="stable")]
    time = outcome.time[rows]
    start, stop = np.searchsorted(time, time), np.searchsorted(time, time, side="right")
    tied = np.flatnonzero((stop - start > 1) & (stop - start < len(rows)))
    if len(tied) < max(MIN_FRACTION * len(rows), 2 * MIN_Z_SCORE**2):
        return False

    ranks = _compute_rank_intervals(
        x[np.ix_(rows, rng.permutation(x.shape[1])[:MAX_SAMPLED_COLUMNS])]
    )
    random_pairs = rng.integers(len(rows), size=(2, MAX_SAMPLED_ROWS))
    first, second = random_pairs[:, time[random_pairs[0]] != time[random_pairs[1]]]
    margin = _compute_margin(ranks, first, second)
    sample = rng.permutation(tied)[:MAX_SAMPLED_ROWS]
    differences = np.array(
        [_compare_with_controls(ranks, row, start[row], stop[row]) for row in sample]
    )
    return _exceeds_chance(differences, margin, len(tied) / len(rows))


def _compute_margin(ranks: Floats, first: Ints, second: Ints) -> float:
    """Return by how much a copy must be more similar than any control, given random pairs."""
    deviation = _compute_similarity(ranks, first, second).std() if len(first) else 0.0
    return max(MIN_MARGIN, MIN_MARGIN_DEVIATIONS * float(deviation))


def _exceeds_chance(differences: Floats, margin: float, eligible_fraction: float) -> bool:
    """Return whether a sample of the eligible rows has far more copies than similar controls."""
    copy_count, chance_count = int((differences > margin).sum()), int((differences < -margin).sum())
    excess = copy_count - chance_count
    return (
        excess / len(differences) * eligible_fraction >= MIN_FRACTION
        and copy_count >= MIN_RATIO * chance_count
        # Similar rows are counted in pairs, which doubles the variance.
        and excess >= MIN_Z_SCORE * math.sqrt(2 * (copy_count + chance_count))
    )


def _compare_with_controls(ranks: Floats, row: Ints, start: int, stop: int) -> float:
    """Return the excess similarity of `row` to its tie `start:stop`, over the nearest events."""
    other_count = ranks.shape[1] - (stop - start)
    size = min(stop - start - 1, other_count)
    tie = np.arange(start, start + size)
    tie += tie >= row
    first_control = min(max(start - size // 2, 0), other_count - size)
    controls = np.arange(first_control, first_control + size)
    controls[controls >= start] += stop - start
    return _compute_excess_similarity(
        _compute_similarity(ranks, row[None], np.concatenate([tie, controls]))
    )


def _compute_excess_similarity(similarity: Floats) -> float:
    """Return by how much the most similar rows stand out from all others.

    It is positive if they are in the first half, the candidates, and negative if they are controls.
    Strong predictors make all candidates more similar than the controls, but leave no gap.
    """
    best, control_best = similarity.reshape(2, -1).max(axis=1)
    leading = np.sort(similarity[similarity >= min(best, control_best)])
    return float(np.sign(best - control_best) * np.diff(leading).max())


def _compute_rank_intervals(x: Floats) -> Floats:
    """Return the fractions of its column below and up to each value, as (2, rows, columns)."""
    ranks = np.empty((2, *x.shape))
    for column, values in enumerate(x.T):
        _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
        stop = counts.cumsum()
        ranks[:, :, column] = (stop - counts)[index] / len(x), stop[index] / len(x)
    return ranks


def _compute_similarity(ranks: Floats, first: Ints, second: Ints) -> Floats:
    """Sum over the columns -log of the fraction of rows that lie between two rows, inclusive."""
    lower, upper = ranks
    fraction = np.maximum(upper[first], upper[second]) - np.minimum(lower[first], lower[second])
    return np.asarray(-np.log(fraction).sum(axis=1))
