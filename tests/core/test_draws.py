"""Samples, columns and cuts are drawn uniformly."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import chisquare

from orsf_ref.core import Cohort, Settings, draws
from orsf_ref.core.cohort import sample_counts
from orsf_ref.core.columns import draw_columns
from orsf_ref.core.cuts import draw_cuts

N = 6000
KEYS = draws.draw(0, np.arange(N))


def assert_uniform(outcomes, support):
    counts = Counter(outcomes)
    assert set(counts) == set(support)
    assert chisquare(list(counts.values())).pvalue > 1e-3


def create_cohort(x):
    """Return a cohort whose rows are those of `x`, in the same order."""
    ones = np.ones(len(x))
    return Cohort.of(x, ones, ones > 0, ones)


def test_draw_any_key_matches_splitmix64_in_python_integers():
    for key, counter in (0, 0), (2**64 - 1, 5), (12345, 2**40):
        z = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        assert draws.draw(key, counter).item() == z ^ z >> 31


def test_sample_counts_without_replacement_is_uniform_over_subsets():
    counts = sample_counts(5, Settings(1, max_samples=2, bootstrap=False), 0, range(N))
    assert_uniform((tuple(np.flatnonzero(row)) for row in counts), combinations(range(5), 2))


def test_sample_counts_with_replacement_has_expected_out_of_bag_rate():
    counts = sample_counts(10, Settings(1, max_samples=10), 0, range(N))
    assert (counts.sum(axis=1) == 10).all()
    assert (counts == 0).mean(axis=0) == pytest.approx(0.9**10, abs=4 * np.sqrt(0.25 / N))


def test_draw_columns_with_constant_columns_is_uniform_over_eligible_ones():
    x = np.zeros((4, 9))
    x[[1, 2, 3, 1], [1, 4, 5, 8]] = 1
    x[0, 0] = 1  # Varies only through a row that is censored before the first event.
    row, at_risk = np.tile(np.arange(4), (N, 1)), np.tile(np.arange(4) > 0, (N, 1))
    columns = draw_columns(create_cohort(x), row, at_risk, np.full(N, 2), KEYS)
    assert_uniform(map(tuple, np.sort(columns)), combinations([1, 4, 5, 8], 2))
    all_eligible = draw_columns(create_cohort(x), row[:1], at_risk[:1], np.array([5]), KEYS[:1])
    assert sorted(all_eligible[0]) == [1, 4, 5, 8]


@pytest.mark.parametrize("n_columns", [1, 64, 65, 128, 129, 300])
def test_draw_columns_without_limit_returns_all_eligible_columns(n_columns):
    rng = np.random.default_rng(n_columns)
    x = rng.integers(rng.choice([1, 2, 3, 50], n_columns), size=(40, n_columns)) * 0.1 - 0.3
    row, at_risk = rng.integers(40, size=(50, 4)), np.arange(4) >= rng.integers(4, size=(50, 1))
    columns = draw_columns(create_cohort(x), row, at_risk, np.full(50, n_columns), KEYS[:50])
    for drawn, rows, counts in zip(columns, row, at_risk, strict=True):
        assert sorted(drawn[drawn >= 0]) == np.ptp(x[rows[counts]], axis=0).nonzero()[0].tolist()


def test_draw_cuts_with_repeated_values_is_uniform_over_distinct_admissible_ones():
    value = np.array([3.0, 0, 2, 2, 2, 2, 5, 1, 4, 6, 2])
    count = np.array([1.0, 1, 1, 1, 1, 1, 1, 2, 1, 3, 1])
    event = ~np.isin(value, [0, 6])  # The right child needs the 5, and the left child the 1.
    settings = Settings(1, 14, min_samples_leaf=3, n_cuts=2)
    tiled = (np.tile(array, (N, 1)) for array in (count, event))
    cuts = draw_cuts(np.tile(value, (1, N, 1)), *tiled, settings, KEYS)
    max_left_value = np.where(np.concatenate([*cuts.iterate_masks()]), value, -1).max(axis=2).T
    assert_uniform(map(tuple, np.sort(max_left_value)), combinations([1, 2, 3, 4], 2))
