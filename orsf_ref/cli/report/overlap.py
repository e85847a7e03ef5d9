"""Test whether a table shares rows with the training data, given only the model.

Each test compares the table with what an independent sample would show. None can prove that a
table is independent: a few shared rows among many others pass.
"""

from typing import NamedTuple, NoReturn, Self

import numpy as np
from scipy import sparse, stats

from orsf_ref.base import BaseForest
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.inputs import EncodedData

SIGNIFICANCE_LEVEL = 1e-6
"""Overlap is reported if an independent sample would be as similar with a lower probability."""

MAX_COLUMNS = 40
RIDGE = 1e-6

LEAF_SIGNIFICANCE_LEVEL = 1e-4
MIN_POWER, SHARED_FRACTION = 0.9, 0.25
"""The leaf test must have `MIN_POWER` against a table with `SHARED_FRACTION` of training rows."""

SENSITIVITY = 0.95
"""The minimum probability that a training row with an event matches its leaves."""

MAX_EVENT_ROWS = 2_000
N_CONTROLS = 30
MAX_CONTROL_RATE = 0.25
"""A row is uninformative, and excluded, if more of its controls match its time."""

_PRECISION_HINT = (
    " If the model was fitted in Python, the last digits may differ: save that frame as Parquet."
)


class LeafTest(NamedTuple):
    """A binomial test of how many rows find their own event time in their leaves.

    A training row's leaf has a step at the row's event time in every tree that sampled the row.
    A row matches if as many trees have such a step. Its controls are the rows of the nearest
    predicted risk: how often their leaves match its time estimates the chance for a new row.
    """

    is_significant: bool
    power: float
    """The probability of a significant result, had `SHARED_FRACTION` of the rows been shared."""

    @classmethod
    def run(cls, forest: BaseForest, table: EncodedData) -> Self:
        """Test up to `MAX_EVENT_ROWS` of the rows with an event."""
        rows = np.flatnonzero(table.outcome.event & (table.weight > 0))
        if len(rows) < 2:
            return cls(is_significant=False, power=0.0)
        rows = np.random.default_rng(0).permutation(rows)[:MAX_EVENT_ROWS]
        predictions = forest.predict_encoded(table.x[rows])
        order = np.argsort(predictions.predict().reshape(len(rows), -1).sum(axis=1), stable=True)
        times = table.outcome.time[rows[order]]
        matches, matches_if_shared = _match_leaves(forest, predictions.apply()[order], times)
        index = np.arange(len(rows))
        is_control = (np.abs(index[:, None] - index) <= N_CONTROLS // 2) & (index[:, None] != index)
        rates = np.array([m.mean(axis=0, where=is_control) for m in (matches, matches_if_shared)])
        is_informative = rates <= MAX_CONTROL_RATE
        n_rows, n_expected = is_informative.sum(axis=1), rates.sum(axis=1, where=is_informative)
        n_matches = matches.diagonal()[is_informative[0]].sum()

        mixture = np.array([1 - SHARED_FRACTION, SHARED_FRACTION])
        match_rate = mixture @ [n_expected[0], SENSITIVITY * n_rows[1]] / len(rows)
        critical_count = _compute_critical_count(round(mixture @ n_rows), mixture @ n_expected)
        return cls(
            is_significant=bool(n_matches > _compute_critical_count(n_rows[0], n_expected[0])),
            power=float(stats.binom.sf(critical_count, len(rows), match_rate)),
        )


def check_overlap(forest: BaseForest, table: EncodedData) -> None:
    """Raise `ValueError` if `table` seems to have training rows, or if no test could tell."""
    x, weight = table.x[:, forest.encoding_.varies], table.weight
    event_times = table.outcome.time[table.outcome.event & (weight > 0)]
    if forest.fitted_forest_.is_exported:
        _reject_untestable("an exported model has no training row's event time")
    leaf_test = LeafTest.run(forest, table)
    if leaf_test.is_significant:
        evidence = "its rows' event times are in their own leaves far more often than by chance"
    elif has_training_event_times(event_times, forest.unique_times_, forest.training_.n_events):
        evidence = "its events fall on the training events' times far more often than by chance"
    elif has_training_means(x, weight, forest.training_.n_rows):
        evidence = "its columns' means are far closer to the training means than by chance"
    elif leaf_test.power < MIN_POWER:
        _reject_untestable("it has too few events, or too many of their times are tied")
    else:
        return
    hint = _PRECISION_HINT if len(x) == forest.training_.n_rows else ""
    raise ValueError(
        "This file is not exactly the training data, but seems to share rows with it: "
        f"{evidence}. Scores would be optimistic. For out-of-bag scores, pass the training "
        "file with its values, weights and order of rows unchanged. If it shares no row, "
        f"pass --held-out.{hint}"
    )


def _reject_untestable(cause: str) -> NoReturn:
    raise ValueError(
        f"This file cannot be tested for rows of the training data: {cause}. Shared rows would "
        "make the scores optimistic. If it shares no row, pass --held-out."
    )


def _compute_critical_count(n_rows: int, n_expected: float) -> int:
    """Return the largest number of matches that is not significant."""
    null_rate = 1.5 * n_expected / max(n_rows, 1) + 0.01  # A margin, as controls differ from rows.
    return int(stats.binom.isf(LEAF_SIGNIFICANCE_LEVEL, n_rows, null_rate))


def _match_leaves(forest: BaseForest, leaves: Ints, times: Floats) -> tuple[Bools, Bools]:
    """Return, at [i, j], whether enough of `leaves[i]`, one per tree, step at `times[j]`.

    The second result is what to expect had row j been a training row, which adds its own steps.
    """
    event_times, subject = forest.unique_times_, forest.fitted_forest_.subject
    n_subjects = forest.training_.n_rows if subject is None else int(subject.max()) + 1
    ticks = forest.forest_.ticks(times).clip(0)
    n_steps, n_common_leaves = np.zeros((2, len(times), len(times)), np.int32)
    n_trees, n_in_bag = 0, 0.0
    for block in forest.forest_.blocks:
        trees, size = block.arrays, len(block.trees)
        leaf = leaves[:, n_trees : n_trees + size] + trees.first_leaf[:-1]
        has_step = _create_indicator(trees.tick, trees.first_step, len(event_times))
        offsets = np.arange(len(times) + 1) * size
        is_in_leaf = _create_indicator(leaf.ravel(), offsets, trees.first_leaf[-1])
        n_steps += (is_in_leaf @ has_step[:, ticks]).toarray()
        n_common_leaves += (is_in_leaf @ is_in_leaf.T).toarray()
        fraction = block.settings.max_samples / n_subjects
        n_in_bag += size * (-np.expm1(-fraction) if block.settings.bootstrap else fraction)
        n_trees += size
    n_steps *= event_times[ticks] == times
    in_bag_fraction = min(n_in_bag / n_trees, 1)
    min_count = max(stats.binom.ppf(1 - SENSITIVITY, n_trees, in_bag_fraction), 1)
    n_added = in_bag_fraction * n_common_leaves * (1 - n_steps / n_trees)
    return n_steps >= min_count, n_steps + n_added >= min_count


def _create_indicator(columns: Ints, offsets: Ints, n_columns: int) -> sparse.csr_array:
    """Return a matrix whose row i is 1 at columns[offsets[i] : offsets[i + 1]]."""
    ones = np.ones(len(columns), np.int32)
    return sparse.csr_array((ones, columns, offsets), shape=(len(offsets) - 1, n_columns))


def has_training_event_times(times: Floats, training_times: Floats, n_training_events: int) -> bool:
    """Return whether too many of the times that occur exactly once are training event times.

    If n1 times occur once and n2 twice, another sample of this size is expected to hold a time of
    the first kind 2 n2 / n1 times (Good and Turing). Adding to n2 errs towards independence.

    >>> has_training_event_times(np.arange(50.0), np.arange(60.0), 60)
    True
    >>> has_training_event_times(np.arange(50.0) + 0.5, np.arange(60.0), 60)
    False
    """
    distinct, counts = np.unique_counts(times)
    singletons = distinct[counts == 1]
    if not len(singletons):
        return False
    n_doubletons = np.count_nonzero(counts == 2) + 3
    rate = 2 * n_doubletons / len(singletons) * n_training_events / len(times)
    probability = -np.expm1(-rate)
    n_matches = np.count_nonzero(np.isin(singletons, training_times))
    is_large = n_matches / len(singletons) >= probability + (1 - probability) / 3
    p_value = stats.binom.sf(n_matches - 1, len(singletons), probability)
    return bool(is_large and p_value < SIGNIFICANCE_LEVEL)


def has_training_means(x: Floats, weight: Floats, n_training_rows: int) -> bool:
    """Return whether the means of the columns, centred on the training means, are too near zero.

    In an independent sample, the means' squared Mahalanobis distance over 1/n + 1/n_training is
    about chi-squared. The quarter of the columns that differ most are excluded, since they may have
    been edited. That favours similarity, so the distance must also be small in absolute terms.
    """
    x = x[:, :MAX_COLUMNS]
    n_rows, mean = np.count_nonzero(weight), weight @ x / weight.sum()
    nearest = np.argsort(np.abs(mean))[: len(mean) - len(mean) // 4]
    if not len(nearest):
        return False
    x, mean = x[:, nearest], mean[nearest]
    # The ridge keeps the distance finite where columns are constant, or outnumber the rows.
    covariance = np.cov(x.T, aweights=weight, ddof=0) + RIDGE * np.eye(len(mean))
    distance = mean @ np.linalg.solve(covariance, mean) / (1 / n_rows + 1 / n_training_rows)
    # Columns that are missing together have equal indicators, which count once.
    rank = np.count_nonzero(np.linalg.eigvalsh(covariance) > 2 * RIDGE)
    return bool(distance < 0.02 * rank and stats.chi2.cdf(distance, rank) < SIGNIFICANCE_LEVEL)
