"""The grown forest: a sequence of immutable blocks of trees."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from orsf_ref.core import leaf_summaries
from orsf_ref.core.arrays import Bools, Floats, Ints, divide_or_zero, make_read_only
from orsf_ref.core.cohort import Cohort
from orsf_ref.core.follow_up import FollowUp
from orsf_ref.core.pooling import PoolingTable, tabulate_leaves
from orsf_ref.core.settings import Settings
from orsf_ref.core.trees import LeafRows, TreeArrays, find_ticks

WALD_CRITICAL = 6.634896601021217
"""The Wald chi-square above which p < 0.01 (clause 4.5)."""


@dataclass(frozen=True, eq=False)
class Block:
    """Trees that were grown together, with the settings and seed that reproduce their samples."""

    settings: Settings
    seed: int
    trees: range
    """The trees' numbers, from which their keys are derived."""
    arrays: TreeArrays
    significant: Ints
    """(columns,): how many of each column's terms had a Wald statistic above `WALD_CRITICAL`."""

    leaf_weight: Floats | None = None
    """(leaves,): each leaf's mean case weight (clause 3.9); None if they are all 1."""
    incidence: Floats | None = None
    """(causes, steps): with competing risks, each leaf's Aalen-Johansen curves (clause 3.10)."""
    leaf_rows: LeafRows | None = None
    """With entry times, the rows of each leaf. There is then no `leaf_weight`."""

    def __post_init__(self) -> None:
        arrays = TreeArrays._make(map(_convert_array, self.arrays))
        object.__setattr__(self, "arrays", arrays)
        object.__setattr__(self, "significant", _convert_array(self.significant))
        for name in "leaf_weight", "incidence":
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, _convert_array(np.asarray(array, np.float64)))
        if self.leaf_rows is not None:
            leaf_rows = LeafRows._make(map(_convert_array, self.leaf_rows))
            object.__setattr__(self, "leaf_rows", leaf_rows)

    def __reduce__(self) -> tuple[Any, ...]:  # So that a copy is read-only too.
        return Block, _get_field_values(self)

    @property
    def n_leaves(self) -> Ints:
        """(trees,): the number of leaves of each tree."""
        return np.diff(self.arrays.first_leaf)


@dataclass(frozen=True, eq=False)
class Forest:
    """A sequence of blocks. They are never concatenated, which would double the peak memory."""

    blocks: tuple[Block, ...]
    event_times: Floats
    """The distinct times of the training events, ascending."""
    max_time: float
    """The longest training follow-up."""
    causes: tuple[Hashable, ...] = ()
    """With competing risks, the labels of the causes."""
    follow_up: FollowUp | None = None
    """With entry times, the rows that the blocks' `leaf_rows` refer to."""

    @classmethod
    def of(cls, blocks: Iterable[Block], cohort: Cohort) -> Self:
        """Return the forest of `blocks`, which were grown on `cohort`."""
        outcome, max_time = cohort.outcome, float(cohort.time[-1])
        follow_up = None if outcome.entry is None else FollowUp(outcome, cohort.weight)
        return cls(tuple(blocks), cohort.event_times, max_time, outcome.causes, follow_up)

    @cached_property
    def n_trees(self) -> int:
        """The number of trees in all blocks."""
        return sum(len(block.trees) for block in self.blocks)

    @cached_property
    def leaf_mortality(self) -> tuple[Floats, ...]:
        """The mortality of every leaf, block by block (clauses 7.4 and 7.8)."""
        if self.follow_up:
            return self._compare_with_expected(self.follow_up, self.follow_up.outcome.event)
        n_times = len(self.event_times)
        return tuple(leaf_summaries.mortality(block.arrays, n_times) for block in self.blocks)

    @cached_property
    def leaf_weights(self) -> tuple[Floats, ...] | None:
        """The weight of every leaf in a mean, block by block; None if they are all 1.

        With entry times, it is the leaf's expected events divided by its size (clause 7.8).
        """
        if self.follow_up:
            return tuple(matrix @ self.follow_up.expected_events for matrix in self.member_weights)
        if all(block.leaf_weight is None for block in self.blocks):
            return None
        return tuple(
            np.ones(block.arrays.first_leaf[-1]) if block.leaf_weight is None else block.leaf_weight
            for block in self.blocks
        )

    @cached_property
    def member_weights(self) -> tuple[Any, ...]:
        """With entry times, the result of `FollowUp.weight_members` for each block."""
        leaf_rows = (block.leaf_rows for block in self.blocks if block.leaf_rows)
        return tuple(map(self.follow_up.weight_members, leaf_rows)) if self.follow_up else ()

    @cached_property
    def pooling_table(self) -> PoolingTable:
        """With entry times, the table from which curves are predicted (clause 7.7)."""
        if self.follow_up is None:
            raise ValueError("pooling_table needs a forest with entry times.")
        return tabulate_leaves(self.follow_up, self.member_weights, self.event_times, self.n_trees)

    def select_cause(self, cause: int) -> Forest:
        """Return the forest of the cause with the number `cause`; for 0, this forest itself.

        Its leaves hold the incidence F as their cumulative hazard, and 1 - F as their survival. So
        its risk is the incidence, and its mortality that of clause 7.6.
        """
        return self._cause_forests[cause - 1] if cause else self

    def get_leaf_mortality(self, cause: int) -> tuple[Floats, ...]:
        """Return `leaf_mortality` for the cause with the number `cause`, or for all if it is 0."""
        if cause and self.follow_up:
            if cause not in self._pooled_mortality:
                events = self.follow_up.outcome.select_cause(cause).event
                self._pooled_mortality[cause] = self._compare_with_expected(self.follow_up, events)
            return self._pooled_mortality[cause]
        return self.select_cause(cause).leaf_mortality

    @cached_property
    def _pooled_mortality(self) -> dict[int, tuple[Floats, ...]]:
        """The results of `get_leaf_mortality` with entry times, which each block requests."""
        return {}

    @cached_property
    def _cause_forests(self) -> list[Forest]:
        def select(block: Block, index: int) -> Block:
            incidence = np.asarray(block.incidence)[index]
            arrays = block.arrays._replace(survival=1 - incidence, cumulative_hazard=incidence)
            return replace(block, arrays=arrays, incidence=None)

        return [
            replace(self, blocks=tuple(select(block, index) for block in self.blocks), causes=())
            for index in range(len(self.causes))
        ]

    def _compare_with_expected(self, follow_up: FollowUp, event: Bools) -> tuple[Floats, ...]:
        """Return the cohort's mortality times each leaf's ratio of observed to expected events."""
        observed = follow_up.mortality * event
        pairs = zip(self.member_weights, self.leaf_weights or (), strict=True)
        return tuple(divide_or_zero(matrix @ observed, expected) for matrix, expected in pairs)

    def __reduce__(self) -> tuple[Any, ...]:  # Omit the cached properties.
        return Forest, _get_field_values(self)

    def ticks(self, times: Floats) -> Ints:
        """Return the index of the last event time that is not after each time, or -1."""
        return find_ticks(self.event_times, times)


def _get_field_values(instance: Block | Forest) -> tuple[Any, ...]:
    return tuple(getattr(instance, field.name) for field in fields(instance))


def _convert_array(array: Any) -> Any:
    """Return `array` as a read-only, contiguous array of int32 or float64."""
    dtype = np.int32 if array.dtype.kind == "i" else np.float64
    return make_read_only(np.ascontiguousarray(array, dtype))
