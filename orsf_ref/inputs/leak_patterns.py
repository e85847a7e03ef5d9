"""The statistics from which the tests for outcome leakage are built."""

import math

import numpy as np

from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.inputs.moments import arrange_for_reduction

MAX_TIME_CORRELATION = 0.99
MIN_DISTINCT_VALUES = 10

LOG_PATTERN_ODDS = math.log(1e12)
"""The odds against chance that a pattern needs, if a strong predictor could also produce it."""
MAX_HAZARD_RATIO = 50
"""The strongest effect of a two-valued predictor that counts as an explanation of a pattern."""
MAX_MISMATCH_RATE = 0.01
LOG_NEAR_COPY_ODDS = math.log(1e3)
"""The odds against so few mismatches, for such a predictor under the most favourable follow-up."""

MIN_ENTRY_CORRELATION, MAX_PARTIAL_CORRELATION = 0.95, 0.5
"""The rank correlations that describe a proxy of entry: with entry, and with exit given entry."""


def find_suspects(events: Floats, censored: Floats, min_count: float) -> Bools:
    """Return a mask of the columns that may fail a test. The rows of each block are by time."""
    events, censored = arrange_for_reduction(events), arrange_for_reduction(censored)
    is_suspect = _find_trends(events) | _find_trends(mask_mode(events)) | _find_trends(censored)
    if len(censored):
        # A near copy of the event has its maximum in most rows of one block and few of the other.
        maximum = np.fmax.reduce(np.concatenate([events, censored]) * 1.0)
        rates = [(block == maximum).mean(axis=0) for block in (events, censored)]
        is_suspect |= abs(rates[0] - rates[1]) > 0.5
        is_suspect |= find_outside(events, censored).sum(axis=0) >= min_count
        is_suspect |= (events[0] == events[-1]) & (events[0] != censored).all(axis=0)
    return is_suspect


def mask_mode(block: Floats) -> Floats:
    """Return `block` with NaN for the most common value of each column."""
    ordered = np.sort(block.T)
    is_run_start = np.ones(ordered.shape, dtype=bool)
    is_run_start[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    index = np.arange(len(block), dtype=np.int32)
    run_lengths = index - np.maximum.accumulate(is_run_start * index, axis=1)
    modes = ordered[np.arange(len(ordered)), run_lengths.argmax(axis=1)]
    return np.where(block == modes, np.nan, block)


def is_near_copy(is_positive: Bools, n_mismatches: int) -> bool:
    """Return whether `is_positive` differs from the event in fewer rows than a predictor would."""
    if not 0 < n_mismatches <= math.ceil(MAX_MISMATCH_RATE * len(is_positive)):
        return False
    n_positive, n_negative = int(is_positive.sum()), int((~is_positive).sum())
    # This cumulative hazard of the negative rows minimizes the expected number of mismatches.
    hazard = max(math.log(MAX_HAZARD_RATIO * n_positive / n_negative), 0) / (MAX_HAZARD_RATIO - 1)
    expected = n_positive * math.exp(-MAX_HAZARD_RATIO * hazard) - n_negative * math.expm1(-hazard)
    ratio = min(n_mismatches / expected, 1)
    return expected * (1 - ratio + ratio * math.log(ratio)) > LOG_NEAR_COPY_ODDS  # Chernoff bound.


def precedes_others(is_member: Bools, time: Floats) -> bool:
    """Return whether every `time` in `is_member` is less than every other."""
    return bool(time[is_member].max(initial=-np.inf) < time[~is_member].min(initial=np.inf))


def _find_trends(block: Floats) -> Bools:
    """Return a mask of the columns that nearly always rise, or fall, over a quarter of the rows."""
    lag = len(block) // 4 + 1
    n_rises = (block[lag:] > block[:-lag]).sum(axis=0)
    n_falls = (block[lag:] < block[:-lag]).sum(axis=0)
    is_trend: Bools = abs(n_rises - n_falls) >= np.maximum(0.85 * (n_rises + n_falls), 4)
    return is_trend


def find_outside(values: Floats, others: Floats) -> Bools:
    """Return a mask of the `values` outside the range of `others`, or NaN if no other is."""
    others = others * 1.0  # This makes a signalling NaN quiet, so that `fmin` skips it.
    is_inside = (values >= np.fmin.reduce(others)) & (values <= np.fmax.reduce(others))
    is_outside: Bools = ~(is_inside | (np.isnan(values) & np.isnan(others).any(axis=0)))
    return is_outside


def find_direction(values: Floats, time: Floats, min_log_odds: float = LOG_PATTERN_ODDS) -> int:
    """Return 1 or -1 if `values` rise or fall with the sorted `time` beyond chance, or else 0."""
    is_observed = ~np.isnan(values)
    values, time = values[is_observed], time[is_observed]
    rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
    if rises.any() == falls.any() or ((rises | falls) & (time[1:] == time[:-1])).any():
        return 0
    if count_log_orders(np.unique_counts(values).counts.tolist()) < min_log_odds:
        return 0
    return 1 if rises.any() else -1


def count_log_orders(counts: list[int]) -> float:
    """Return the logarithm of the number of distinct orders of values that have these `counts`."""
    return math.lgamma(sum(counts) + 1) - sum(math.lgamma(count + 1) for count in counts)


def correlates_with_time(values: Floats, time: Floats, min_rows: int) -> bool:
    """Return whether at least `min_rows` observed `values` have nearly the ranks of `time`."""
    is_observed = ~np.isnan(values)
    columns = values[is_observed], time[is_observed]
    if (
        is_observed.sum() < min_rows
        or min(len(np.unique(c)) for c in columns) < MIN_DISTINCT_VALUES
    ):
        return False
    return bool(abs(_correlate_ranks(*columns)[0, 1]) > MAX_TIME_CORRELATION)


def is_entry_proxy(values: Floats, entry: Floats, time: Floats) -> bool:
    """Return whether the observed `values` follow `entry`, and tell no more about `time`."""
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[entry[rows].argsort()]
    values, entry, time = values[rows], entry[rows], time[rows]
    if min(len(np.unique(column)) for column in (values, entry)) < 2:
        return False
    if find_direction(values, entry, min_log_odds=0):
        return True
    (_, with_entry, with_time), (*_, between), _ = _correlate_ranks(values, entry, time)
    partial_scale = math.sqrt((1 - with_entry**2) * (1 - between**2))
    is_explained = abs(with_time - with_entry * between) <= MAX_PARTIAL_CORRELATION * partial_scale
    return bool(abs(with_entry) > MIN_ENTRY_CORRELATION and is_explained)


def count_at_risk(entry: Floats, time: Floats, times: Floats) -> Floats:
    """Return the number of rows with entry < t <= time, for each t in `times`."""
    return np.sort(entry).searchsorted(times) - np.sort(time).searchsorted(times) * 1.0


def sum_hazard(exits: Floats, n_at_risk: Floats, start: Floats, stop: Floats | float) -> Floats:
    """Return the Nelson-Aalen hazard of the sorted `exits`, after `start` and before `stop`."""
    hazard: Floats = np.append(0, (1 / n_at_risk).cumsum())
    return (hazard[exits.searchsorted(stop)] - hazard[exits.searchsorted(start, "right")]).clip(0)


def _correlate_ranks(*columns: Floats) -> Floats:
    ranks = []
    for column in columns:
        _, index, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks.append((counts.cumsum() - counts / 2)[index])
    return np.corrcoef(ranks)
