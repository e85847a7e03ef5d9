"""Shapley values as linear combinations of the predictions for hybrid rows.

A hybrid has the explained row's values in the columns of a coalition of variables, and those of a
background row elsewhere. A design builds its hybrids, and combines their predictions.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.importance.hybrid_sequences import HybridSequences

CHUNK_CELLS = 2**18
"""The approximate number of cells in the hybrid rows that are predicted at once, or in a result."""

MAX_TASK_PERMUTATIONS = 50
"""The maximum number of permutations whose hybrids are predicted together."""

type Hybrids = Floats | HybridSequences
type Predict = Callable[[Hybrids], Floats]
"""A function of encoded rows that returns a term of the prediction, as (rows, outputs)."""


class Game(NamedTuple):
    """What a design explains."""

    predict: Predict
    n_outputs: int
    background: Floats
    variable: Ints
    """(columns,): the variable that each column belongs to."""
    routes_sequences: bool = False
    """Whether to give `predict` whole `HybridSequences`, and not their rows."""


@dataclass(frozen=True)
class AllCoalitions:
    """Every coalition S of the p variables, with every background row b of weight w_b.

    phi_j = sum over b and S of w_b f(S, b) c / C(p, |S|), where c is 1 / |S| if j is in S, and
    -1 / (p - |S|) otherwise.
    """

    n_variables: int
    weight: Floats

    def __len__(self) -> int:
        return len(self.weight) << self.n_variables

    def list_tasks(self, n_columns: int) -> Iterator[slice]:
        """Yield spans of the hybrids' numbers."""
        yield from gen_batches(len(self), max(CHUNK_CELLS // n_columns // 4, 64))

    def compute_terms(self, game: Game, x: Floats, task: slice) -> Floats:
        """Return a task's terms of the Shapley values of `x`, as (rows, variables, outputs)."""
        p = self.n_variables
        source_row, coalition = np.divmod(np.arange(task.start, task.stop), 2**p)
        is_member = (coalition[:, None] >> np.arange(p)) & 1 == 1
        size = is_member.sum(axis=1, keepdims=True)
        n_coalitions = np.array([math.comb(p, k) for k in range(p + 1)])[size]
        weight = self.weight[source_row, None] / self.weight.sum()
        coefficient = weight / (n_coalitions * np.where(is_member, size, size - p))
        is_member = is_member.take(game.variable, axis=1)
        explained, background = is_member * 1.0, game.background[source_row] * ~is_member
        terms = []
        for rows in gen_batches(len(x), max(CHUNK_CELLS // background.size, 1)):
            hybrids = x[rows, None] * explained
            hybrids += background
            predictions = game.predict(hybrids.reshape(-1, x.shape[1]))
            terms.append(coefficient.T @ predictions.reshape(*hybrids.shape[:2], -1))
        return np.concatenate(terms)


@dataclass(frozen=True)
class SampledPermutations:
    """Permutations of the variables. Each leads from a background row to the explained row.

    phi_j is the mean change in the prediction at the step at which j joins the coalition.

    >>> design = SampledPermutations(np.array([0]), np.array([[1, 0]]))
    >>> game = Game(lambda x: x.prod(axis=1, keepdims=True), 1, np.ones((1, 2)), np.arange(2))
    >>> design.compute_terms(game, np.array([[2.0, 5.0]]), slice(0, 1)).ravel()
    array([5., 4.])
    """

    source_row: Ints
    """(permutations,)"""
    rank: Ints
    """(permutations, variables): the number of variables that precede each variable."""

    def __len__(self) -> int:
        return self.rank.size + len(self.rank)

    def list_tasks(self, n_columns: int) -> Iterator[slice]:
        """Yield spans of the permutations."""
        yield from gen_batches(
            len(self.rank), min(CHUNK_CELLS // n_columns + 1, MAX_TASK_PERMUTATIONS)
        )

    def compute_terms(self, game: Game, x: Floats, task: slice) -> Floats:
        """Return a task's terms of the Shapley values of `x`, as (rows, variables, outputs)."""
        rank, background = self.rank[task], game.background[self.source_row[task]]
        permutation, terms = np.arange(len(rank))[:, None], []
        row_cells = max(background.size, rank.size * game.n_outputs)
        for rows in gen_batches(len(x), max(CHUNK_CELLS // row_cells, 1)):
            predictions = _predict_steps(game, x[rows], background, rank)
            terms.append(np.diff(predictions, axis=2)[:, permutation, rank].sum(axis=1))
        return np.concatenate(terms) / len(self.rank)


def _predict_steps(game: Game, x: Floats, background: Floats, rank: Ints) -> Floats:
    """Return the predictions as (rows, permutations, coalition sizes, outputs).

    The sizes are divided into segments, which advance together. Only a segment's first hybrid is
    built; each later one overwrites the columns of the variable that joins.
    """
    n_sizes, column_rank = rank.shape[1] + 1, rank.take(game.variable, axis=1)
    if game.routes_sequences:
        sums = [game.predict(HybridSequences(row, background, column_rank, n_sizes)) for row in x]
        return np.reshape(sums, (len(x), len(rank), n_sizes, -1))
    length = min(math.ceil(n_sizes * len(x) * background.size / CHUNK_CELLS), n_sizes)
    is_member = column_rank[:, None] < np.arange(0, n_sizes, length)[:, None]
    hybrids = np.where(is_member, x[:, None, None], background[:, None])
    predictions = np.empty((*hybrids.shape[:3], length, game.n_outputs))
    segment, step = np.divmod(column_rank.ravel(), length)
    ends = np.bincount(step, minlength=length).cumsum()
    for index, cells in enumerate(np.split(step.argsort(), ends[:-1])):
        values = game.predict(hybrids.reshape(-1, x.shape[1]))
        predictions[:, :, :, index] = values.reshape(*hybrids.shape[:3], -1)
        permutation, column = np.divmod(cells, x.shape[1])
        hybrids[:, permutation, segment[cells], column] = x[:, column]
    return predictions.reshape(len(x), len(rank), -1, game.n_outputs)[:, :, :n_sizes]


def sample_designs(
    shape: tuple[int, int, int], weight: Floats, risk: Floats, rng: np.random.Generator
) -> list[SampledPermutations]:
    """Return random permutations, as `shape` = (designs, permutations, variables) specifies.

    The background rows of each design, and of all together, are a systematic sample in the order of
    `risk`, with probabilities proportional to `weight`. Several designs have enough rows between
    them to use each twice, with a permutation and its reverse, whose errors partly cancel.
    """
    (n_designs, n_permutations, n_variables), order = shape, risk.argsort(stable=True)
    if is_antithetic := n_designs > 1:
        n_permutations //= 2
    size, cumulative = n_designs * n_permutations, weight[order].cumsum()
    position = cumulative[:-1].searchsorted(
        (np.arange(size) + rng.random()) / size * cumulative[-1]
    )
    source_row = rng.permuted(order[position].reshape(n_permutations, n_designs), axis=1).T
    rank = rng.permuted(np.tile(np.arange(n_variables), (*source_row.shape, 1)), axis=2)
    if is_antithetic:
        source_row, rank = np.tile(source_row, 2), np.hstack([rank, n_variables - 1 - rank])
    return list(map(SampledPermutations, source_row, rank, strict=True))
