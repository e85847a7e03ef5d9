"""Invalid intervals, and intervals without their subjects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from orsf_ref import ObliqueSurvivalForest, survival_target
from orsf_ref.core import Outcome
from orsf_ref.datasets import load_pbcseq
from orsf_ref.ensemble.copies import reject_copies
from orsf_ref.inputs import Encoding, read_outcome
from orsf_ref.metrics import brier_score

GROUPS = pd.Series(["ann", "bob", "ann", "bob"])


@pytest.mark.parametrize(
    ("entry", "event", "groups", "message"),
    [
        ([2, 6, 0, 0], [1, 0, 0, 0], GROUPS, r"Subject 'bob' .* at or after its exit: \(6, 6\]"),
        ([2, 7, 0, 0], [1, 0, 0, 0], None, "row at position 1 has its entry at or after"),
        ([2, 1, 0, 0], [1, 0, 0, 0], GROUPS, r"'bob' has overlapping .* \(0, 2\] and \(1, 6\]"),
        ([2, 0, 0, 0], [1, 0, 0, 0], np.array([7, 9, 7, 9]), "Subject 9 has overlapping"),
        ([2 - 1e-15, 2, 0, 0], [1, 0, 0, 0], GROUPS, "'ann' .* differs by a rounding error"),
        ([2, 2 + 1e-15, 0, 0], [1, 0, 0, 0], GROUPS, "'bob' .* differs by a rounding error"),
        ([2, 3, 0, 0], [1, 0, 1, 0], GROUPS, r"'ann' has an event at the end of \(0, 2\]"),
    ],
)
def test_fit_with_invalid_intervals_names_subject(entry, event, groups, message):
    y = survival_target([5, 6, 2, 2], event, entry)
    with pytest.raises(ValueError, match=message):
        ObliqueSurvivalForest(2).fit(np.eye(4), y, groups=groups)


def test_read_outcome_with_unsorted_intervals_and_gap_numbers_subjects():
    y = survival_target([5, 6, 2, 2], [1, 0, 0, 0], [2, 3, 0, 0])
    assert read_outcome(y, GROUPS).subject.tolist() == [0, 1, 0, 1]


def test_reject_copies_on_pbcseq_without_groups_raises():
    X, y, groups = load_pbcseq()
    x, weight = Encoding.fit_transform(X)[1], np.ones(len(y))
    reject_copies(x, read_outcome(y, groups), weight)
    with pytest.raises(ValueError, match=r"consecutive intervals.*groups"):
        reject_copies(x, read_outcome(y), weight)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("design", ["irregular", "grid", "grid_with_dropout"])
def test_reject_copies_with_consecutive_intervals_raises(design, seed):
    rng, shape = np.random.default_rng(seed), (150, 6)
    length = rng.uniform(0.5, 1.5, shape) if design == "irregular" else np.ones(shape)
    time = length.cumsum(axis=1)
    entry = np.c_[np.zeros(150), time[:, :-1]]
    event, is_lost = rng.random(shape) < 0.1, rng.random(shape) < 0.1 * ("dropout" in design)
    is_kept = (event | is_lost).cumsum(axis=1) == (event | is_lost)
    x = np.dstack([rng.normal(size=(150, 1, 3)).repeat(6, axis=1), rng.normal(size=shape), entry])
    outcome = Outcome(time, event, entry=entry)[is_kept]
    with pytest.raises(ValueError, match="consecutive intervals"):
        reject_copies(x[is_kept], outcome, np.ones(len(outcome)))


@pytest.mark.parametrize("resolution", [1e-9, 1 / 365, 1 / 12, 1])
@pytest.mark.parametrize("window", [1, 5, None])
@pytest.mark.parametrize("n_rows", [200, 2000])
def test_reject_copies_with_independent_delayed_entry_passes(resolution, window, n_rows):
    rng = np.random.default_rng(0)
    entry = np.round(rng.uniform(40, 80, n_rows) / resolution)
    x = np.c_[entry, rng.integers(2, size=n_rows), rng.normal(size=(n_rows, 2))]
    delay = rng.exponential(20 * np.exp(x[:, 2]))
    end = rng.uniform(0, 10, n_rows) if window is None else window
    outcome = Outcome(entry + np.ceil(np.minimum(delay, end) / resolution), delay <= end)
    for columns in x, x[:, :2]:
        reject_copies(columns, replace(outcome, entry=entry), np.ones(n_rows))


def test_reject_copies_with_recurrent_events_raises():
    rng = np.random.default_rng(0)
    time = rng.exponential(size=(50, 3)).cumsum(axis=1)
    entry, event = np.c_[np.zeros(50), time[:, :-1]], np.tile([True, True, False], 50)
    outcome = Outcome(time.ravel(), event, entry=entry.ravel())
    with pytest.raises(ValueError, match="consecutive intervals"):
        reject_copies(rng.normal(size=(150, 2)), outcome[outcome.sort_rows()], np.ones(150))


def test_brier_score_with_whole_year_censoring_and_exact_events_needs_no_groups():
    rng = np.random.default_rng(0)
    entry, delay = rng.integers(40, 80, 2000), rng.exponential(20, 2000)
    y = survival_target(entry + delay.clip(max=10), delay < 10, entry)
    score = brier_score(y, np.full(2000, 0.5), 62, given_survival_to=60)
    assert score.item() == pytest.approx(0.25)


def test_fit_with_adjacent_intervals_on_coarse_times_and_no_groups_raises():
    rng = np.random.default_rng(0)
    time = rng.integers(1, 15, (60, 2)).cumsum(axis=1)
    entry = np.c_[np.zeros(60), time[:, :-1]]
    y = survival_target(time.ravel(), np.tile([True, False], 60), entry.ravel())
    forest = ObliqueSurvivalForest(20, oob_score=True, backend="numpy", check_leaks=False)
    with pytest.raises(ValueError, match="consecutive intervals"):
        forest.fit(rng.normal(size=(120, 2)), y)
