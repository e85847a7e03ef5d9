"""One tree of a fitted forest, read from the flat arrays."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from orsf_ref.base import BaseForest
from orsf_ref.core import Block
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.options import require_integer
from orsf_ref.ensemble.prediction_spec import find_cause_number
from orsf_ref.inputs import Encoding
from orsf_ref.perturbation.variables import require_forest
from orsf_ref.reference.pooling import get_leaf_node
from orsf_ref.reference.rows import Node, compute_size
from orsf_ref.reference.split import project
from orsf_ref.reference.survival import Curves
from orsf_ref.reference.tree import Split, get_curves, get_split


@dataclass(frozen=True)
class Rule:
    """A row goes left if its sum of coefficient * value is at most the threshold."""

    columns: list[int]
    names: list[str]
    coefficients: Floats
    threshold: float

    @classmethod
    def from_split(cls, split: Split, encoding: Encoding) -> Self:
        """Restate sum c (x - centre) / scale <= threshold in terms of x itself."""
        columns, coefficients, threshold, _ = split
        per_unit = coefficients / encoding.scale[columns]
        names = [encoding.encoded_names[column] for column in columns]
        return cls(columns, names, per_unit, float(threshold + per_unit @ encoding.centre[columns]))

    def format_terms(self, digits: int = 4) -> list[str]:
        """Format the non-zero terms, each with its sign. A dummy variable is in brackets."""
        return [
            f"{'-' if c < 0 else '+'} {abs(c):.{digits}g} {f'[{name}]' if '=' in name else name}"
            for name, c in zip(self.names, self.coefficients, strict=True)
            if c != 0
        ]

    def format_sum(self) -> str:
        """Format the sum of the terms.

        >>> import numpy as np
        >>> Rule([0, 1], ["age", "sex=m"], np.array([0.03, -0.5]), 1.0).format_sum()
        '0.03 age - 0.5 [sex=m]'
        """
        return " ".join(self.format_terms()).removeprefix("+ ")


class LeafFollowUp(NamedTuple):
    """The size of a leaf with entry times (clause 2.4), and the times that its rows span."""

    subjects: int
    first_entry: float
    last_time: float


@dataclass(frozen=True)
class Tree:
    """A tree. Its nodes are references, as in `TreeArrays`: a split's number, or ~leaf."""

    forest: BaseForest
    block: Block
    index: int
    """The tree's index in its block."""
    leaf_mortality: Floats

    @classmethod
    def of(cls, forest: BaseForest, tree: int, cause: Hashable = None) -> Self:
        """Find the tree of column `tree` of `forest.apply`, with the mortality of `cause`."""
        require_forest(forest)
        index = require_integer("tree", tree, 0, forest.forest_.n_trees - 1)
        blocks, number = forest.forest_.blocks, 0
        while index >= len(blocks[number].trees):
            index, number = index - len(blocks[number].trees), number + 1
        cause_number = find_cause_number(cause, forest.forest_.causes)
        mortality = forest.forest_.get_leaf_mortality(cause_number)[number]
        return cls(forest, blocks[number], index, mortality)

    @property
    def root(self) -> int:
        """The reference to the root."""
        return int(self.block.arrays.root[self.index])

    def get_child(self, split: int, side: str) -> int:
        """Return the child on the side "L" or "R"."""
        return int(self.block.arrays.children[split, "LR".index(side)])

    def iterate_nodes(self, max_depth: int | None = None) -> Iterator[tuple[str, int]]:
        """Yield each node's path and reference, in preorder."""
        stack = [("", self.root)]
        while stack:
            path, node = stack.pop()
            yield path, node
            if node >= 0 and len(path) != max_depth:
                stack += [(path + side, self.get_child(node, side)) for side in "RL"]

    def get_rule(self, split: int) -> Rule:
        """Return a split in the user's units."""
        return Rule.from_split(get_split(self.block.arrays, split), self.forest.encoding_)

    def compute_margin(self, split: int, x: Floats, rows: Ints) -> Floats:
        """Return projection - threshold for some `rows` of the encoded matrix `x`."""
        columns, coefficients, threshold, _ = get_split(self.block.arrays, split)
        return project(x[rows[:, None], columns], coefficients) - threshold

    def get_leaf_number(self, leaf: int) -> int:
        """Return the number that `forest.apply` gives a leaf."""
        return ~leaf - int(self.block.arrays.first_leaf[self.index])

    def get_mortality(self, leaf: int) -> float:
        """Return a leaf's mortality."""
        return float(self.leaf_mortality[~leaf])

    def get_curves(self, leaf: int) -> Curves:
        """Return the times of a leaf's steps, and its survival and cumulative hazard at each."""
        return get_curves(self.block.arrays, ~leaf, self.forest.forest_.event_times)

    def get_incidences(self, leaf: int) -> dict[Hashable, Floats]:
        """Return each cause's incidence at a leaf's steps; nothing without competing risks."""
        if self.block.incidence is None:
            return {}
        steps = slice(*self.block.arrays.first_step[~leaf : ~leaf + 2])
        return dict(zip(self.forest.forest_.causes, self.block.incidence[:, steps], strict=True))

    def get_final_incidences(self, leaf: int) -> dict[Hashable, float]:
        """Return each cause's incidence after a leaf's last step."""
        incidences = self.get_incidences(leaf).items()
        return {cause: float(curve[-1]) if len(curve) else 0.0 for cause, curve in incidences}

    def get_follow_up(self, leaf: int) -> LeafFollowUp | None:
        """Summarize the rows of a leaf, or return None without entry times."""
        if self._cohort is None or self.block.leaf_rows is None:
            return None
        node = get_leaf_node(self._cohort, self.block.leaf_rows, ~leaf)
        entry, time = np.asarray(node.outcome.entry), node.outcome.time
        return LeafFollowUp(int(compute_size(node)), float(entry.min()), float(time.max()))

    @cached_property
    def _cohort(self) -> Node | None:
        if (follow_up := self.forest.forest_.follow_up) is None:
            return None
        n_rows = len(follow_up.weight)
        x, count = np.empty((n_rows, 0)), np.ones(n_rows)
        return Node(x, np.arange(n_rows), follow_up.outcome, count, follow_up.weight)


def format_node(path: str) -> str:
    """Return a node's name for use in a sentence."""
    return f"node {path}" if path else "the root"
