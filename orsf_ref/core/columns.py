"""Draw the columns of an attempt (clauses 5.2 and 5.3)."""

import numpy as np

from orsf_ref.core.arrays import Bools, Ints, Keys
from orsf_ref.core.batching.bitsets import VaryingColumns
from orsf_ref.core.batching.sums import sum_rows
from orsf_ref.core.cohort import Cohort
from orsf_ref.core.draws import FisherYatesSampler


def compute_column_limit(is_event: Bools, max_features: int, events_per_column: int) -> Ints:
    """Return the maximum number of columns of each node, given its (nodes, rows) events.

    >>> compute_column_limit(np.ones((1, 7), dtype=bool), max_features=5, events_per_column=3)
    array([2])
    """
    if events_per_column == 0:
        return np.full(len(is_event), max_features)
    return np.minimum(sum_rows(is_event) // events_per_column, max_features).astype(np.int64)


def draw_columns(cohort: Cohort, row: Ints, is_informative: Bools, limit: Ints, key: Keys) -> Ints:
    """Sample columns without replacement, and keep each node's first `limit` eligible ones.

    A column is eligible if it varies among the rows that `is_informative` marks. That and `row`
    are (nodes, rows). The result is (nodes, columns), padded with -1.
    """
    n_columns = cohort.x.shape[1]
    informative_row = np.take_along_axis(row, is_informative.argmax(axis=1, keepdims=True), axis=1)
    eligible = VaryingColumns(cohort, np.where(is_informative, row, informative_row))
    limit = np.minimum(limit, eligible.max_count)
    expected_steps = (limit * n_columns // np.maximum(eligible.max_count, 1)).max()

    sampler = FisherYatesSampler.from_range(n_columns, key)
    columns, n_kept = np.full((len(row), limit.max(initial=1)), -1), np.zeros_like(limit)
    while sampler.step < n_columns and (n_kept < limit).any():
        sample = sampler.sample(min(max(expected_steps, sampler.step), n_columns - sampler.step))
        is_eligible = eligible.contains(sample, is_needed=n_kept < limit)
        rank = n_kept + is_eligible.cumsum(axis=0)
        step, node = np.nonzero(is_eligible & (rank <= limit))
        columns[node, rank[step, node] - 1] = sample[step, node]
        n_kept = rank[-1]
    return columns
