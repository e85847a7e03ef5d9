"""The training rows in time order, and each tree's sample of them (section 2)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from orsf_ref.core import draws
from orsf_ref.core.arrays import Bools, Floats, Ints, make_read_only
from orsf_ref.core.outcome import HasOutcome, Outcome
from orsf_ref.core.settings import Settings


@dataclass(frozen=True, eq=False)
class Cohort(HasOutcome):
    """The training rows in time order (clause 2.1). The arrays are read-only."""

    x: Floats
    """(rows, columns): the encoded predictors."""
    outcome: Outcome
    weight: Floats
    """The case weights: positive, with mean 1."""
    weighted: bool
    """Whether any case weight differs from 1."""
    event_times: Floats
    """The distinct times of events, ascending."""
    tick: Ints
    """For each row, the index of the last of `event_times` that is not after its time, or -1."""

    @classmethod
    def of(
        cls, x: Floats, time: Floats, event: Bools, weight: Floats, subject: Ints | None = None
    ) -> Self:
        """Return `from_outcome` for right-censored times."""
        return cls.from_outcome(x, Outcome(time, event, subject), weight)

    @classmethod
    def from_outcome(cls, x: Floats, outcome: Outcome, weight: Floats) -> Self:
        """Sort the rows, drop those of weight 0, and rescale the weights."""
        order = outcome.sort_rows(weight)
        outcome, weight = outcome[order].renumber_subjects(), weight[order] / weight.max()
        event_times, tick = index_event_times(outcome)
        return cls(
            x=make_read_only(np.ascontiguousarray(x).take(order, axis=0)),
            outcome=outcome.make_read_only(),
            weight=make_read_only(weight / weight.mean()),
            weighted=bool((weight != 1).any()),
            event_times=make_read_only(event_times),
            tick=make_read_only(tick),
        )


def index_event_times(outcome: Outcome) -> tuple[Floats, Ints]:
    """Return `Cohort.event_times` and `Cohort.tick` for an `outcome` whose rows are sorted.

    >>> index_event_times(Outcome(np.array([1.0, 2, 2, 3]), np.array([False, True, True, True])))
    (array([2., 3.]), array([-1,  0,  0,  1], dtype=int32))
    """
    is_first_event = outcome.event.copy()
    is_first_event[1:] &= outcome.time[1:] != outcome.time[:-1]
    return outcome.time[is_first_event], is_first_event.cumsum(dtype=np.int32) - 1


def count_cached_trees(n_rows: int) -> int:
    """Return how many trees' samples of `n_rows` fit in the processor's cache together."""
    return max(2**15 // n_rows, 1)


def sample_counts(
    n_rows: int, settings: Settings, seed: int, trees: range, subject: Ints | None = None
) -> Ints:
    """Return the in-bag count of each row of the cohort in each tree, as (trees, rows).

    With replacement, draw j selects the row sample_integer(n_rows, key, j) (clause 2.2). Without
    replacement, the rows i with the lowest priorities draw(key, i) are selected (clause 2.3).
    If `subject` numbers the subject of each row, subjects are sampled, and rows take their counts.
    With matched halves, an odd tree has the complement of the sample of the tree before it.

    >>> sample_counts(5, Settings(max_features=1, max_samples=3), seed=0, trees=range(2)).sum(1)
    array([3, 3])
    """
    if subject is not None:
        return sample_counts(int(subject.max()) + 1, settings, seed, trees).take(subject, axis=1)
    if len(trees) > (step := count_cached_trees(n_rows)):
        chunks = (trees[start : start + step] for start in range(0, len(trees), step))
        return np.concatenate([sample_counts(n_rows, settings, seed, chunk) for chunk in chunks])
    is_complement = np.asarray(trees)[:, None] % 2 * settings.paired_samples
    key = draws.draw(draws.draw(seed, np.asarray(trees)[:, None] - is_complement), draws.SAMPLE)
    size = settings.max_samples
    if settings.bootstrap:
        row = draws.sample_integer(n_rows, key, np.arange(size))
    else:
        row = np.argpartition(draws.draw(key, np.arange(n_rows)), size - 1)[:, :size]
    cell = row + n_rows * np.arange(len(trees))[:, None]
    counts = np.bincount(cell.ravel(), minlength=len(trees) * n_rows).reshape(-1, n_rows)
    return counts ^ is_complement if settings.paired_samples else counts
