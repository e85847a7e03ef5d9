"""Section 2: the cohort, a tree's sample of it, and the rows of a node."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.outcome import Outcome
from orsf_ref.core.settings import Settings
from orsf_ref.reference import draws
from orsf_ref.reference.risk_sets import IntervalRiskSets, RiskSets


@dataclass(frozen=True)
class Node:
    """The rows of one node, in the cohort's order. All fields but `x` have the shape (rows,)."""

    x: Floats
    """(all rows, all columns): the predictors, which every node shares."""
    rows: Ints
    """The index of each row in `x`."""
    outcome: Outcome
    count: Floats
    """b: the in-bag counts."""
    case_weight: Floats
    """w: the case weights."""

    @cached_property
    def weight(self) -> Floats:
        """The weights of all estimates: v = b w."""
        return self.count * self.case_weight

    @cached_property
    def risk_sets(self) -> RiskSets:
        """The risk sets at the node's own event times."""
        return (RiskSets if self.outcome.entry is None else IntervalRiskSets)(self.outcome)

    @cached_property
    def weight_at_risk(self) -> Floats:
        """The sum of v over each R_t."""
        return self.risk_sets.sum_at_risk(self.weight)

    @cached_property
    def weight_of_events(self) -> Floats:
        """The sum of v over each D_t."""
        return self.risk_sets.sum_events(self.weight)

    @cached_property
    def subject(self) -> Ints:
        """The unit that each row counts towards, from 0: with entry times, its subject (2.4)."""
        if self.outcome.entry is None or self.outcome.subject is None:
            return np.arange(len(self.rows))
        return np.unique_inverse(self.outcome.subject).inverse_indices

    def get_columns(self, columns: list[int]) -> Floats:
        """Return the node's values of some predictors, as (rows, columns)."""
        return np.asarray(self.x[self.rows, np.array(columns, dtype=int)[:, None]]).T

    def select_rows(self, multiplicity: Ints | Bools) -> Node:
        """Return the node that holds each row `multiplicity` times: a sample, or a child."""
        kept = multiplicity.nonzero()[0]
        count = (self.count * multiplicity)[kept]
        return Node(self.x, self.rows[kept], self.outcome[kept], count, self.case_weight[kept])

    def take_rows(self, index: Ints) -> Node:
        """Return the node that holds the rows with the indices `index`, in that order."""
        arrays = self.rows[index], self.outcome[index], self.count[index], self.case_weight[index]
        return Node(self.x, *arrays)


def create_cohort(x: Floats, outcome: Outcome, weight: Floats | None = None) -> Node:
    """2.1: Sort the rows of positive `weight` by time, events first; rescale weights to mean 1."""
    weight = np.ones(len(x)) if weight is None else weight
    rows = np.flatnonzero(weight > 0)
    cause = outcome.event if outcome.cause is None else outcome.cause
    rows = rows[np.lexsort((cause[rows], ~outcome.event[rows], outcome.time[rows]))]
    relative = weight[rows] / weight.max()  # Equal weights become exactly 1.
    outcome = outcome[rows]
    if outcome.subject is not None:
        outcome = replace(outcome, subject=number_subjects(outcome.subject))
    return Node(x, rows, outcome, np.ones(len(rows)), relative / relative.mean())


def number_subjects(subject: Ints) -> Ints:
    """2.1: Number the subjects 0, 1, ... in the order of their first rows.

    >>> number_subjects(np.array([7, 2, 7]))
    array([0, 1, 0])
    """
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in subject.tolist()])


def draw_bootstrap_sample(n_subjects: int, size: int, key: int) -> list[int]:
    """2.2: Draw `size` subjects with replacement."""
    return [draws.sample_integer(n_subjects, key, j) for j in range(size)]


def draw_subsample(n_subjects: int, size: int, key: int) -> list[int]:
    """2.3: Return the `size` subjects of lowest priority, where subject s has draw(key, s)."""
    return sorted(range(n_subjects), key=lambda subject: draws.draw(key, subject))[:size]


def draw_in_bag_counts(outcome: Outcome, tree_key: int, settings: Settings) -> Ints:
    """Return b: how often a tree's sample holds each row's subject. `outcome` is the cohort's."""
    draw_sample = draw_bootstrap_sample if settings.bootstrap else draw_subsample
    key = draws.draw(tree_key, draws.SAMPLE)
    sample = draw_sample(outcome.n_subjects, settings.max_samples, key)
    counts = np.bincount(sample, minlength=outcome.n_subjects)
    return counts if outcome.subject is None else counts[outcome.subject]


def draw_tree_sample(outcome: Outcome, seed: int, tree_number: int, settings: Settings) -> Ints:
    """Return a tree's b. With matched halves, an odd tree complements the tree before it."""
    if settings.paired_samples and tree_number % 2:
        return 1 - draw_tree_sample(outcome, seed, tree_number - 1, settings)
    return draw_in_bag_counts(outcome, draws.derive_tree_key(seed, tree_number), settings)


def count_subjects(node: Node, order: Ints) -> Floats:
    """2.4: Return b at each subject's first row in `order`, and 0 at its other rows.

    The sum up to any row is then the size of the rows so far. Without entry times, this is b.
    """
    if node.outcome.entry is None:
        return node.count[order]
    first = np.unique(node.subject[order], return_index=True)[1]
    return np.bincount(first, node.count[order[first]], len(order)).astype(np.float64)


def compute_size(node: Node) -> float:
    """2.4: Return the sum of b over a node's rows; with entry times, over its subjects."""
    return float(count_subjects(node, np.arange(len(node.rows))).sum())


def compute_leaf_weight(node: Node) -> float:
    """3.9: Return a leaf's mean case weight, sum(b w) / sum(b)."""
    return float(node.weight.sum() / node.count.sum())
