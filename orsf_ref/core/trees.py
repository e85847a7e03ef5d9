"""The flat arrays that hold grown trees. Every backend writes and reads the same ones."""

from typing import Literal, NamedTuple

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints

type Curve = Literal["survival", "cumulative_hazard"]

CURVE_START: dict[Curve, float] = {"survival": 1.0, "cumulative_hazard": 0.0}

FLOAT_ARRAYS = ("threshold", "coefficient", "survival", "cumulative_hazard")
"""The fields of `TreeArrays` that are float64."""


class TreeArrays(NamedTuple):
    """The concatenated arrays of several trees (clause 6.3).

    Splits are numbered in preorder and leaves from left to right, across all trees. A reference to
    a node is a split's number, or ~leaf (that is, -1 - leaf) for a leaf. An array named `first_*`
    has one more entry than it has owners: owner i has first[i] up to, but not including,
    first[i + 1]. Integers are int32, and other numbers are float64.
    """

    first_leaf: Ints
    """(trees + 1,)"""
    root: Ints
    """(trees,): a reference to each tree's root."""
    children: Ints
    """(splits, 2): references to the left and the right child."""
    threshold: Floats
    """(splits,): a row goes left if its sum of coefficient * x[column] is at most this."""
    first_term: Ints
    """(splits + 1,)"""
    column: Ints
    """(terms,): in the order drawn."""
    coefficient: Floats
    """(terms,): may be 0."""
    first_step: Ints
    """(leaves + 1,)"""
    tick: Ints
    """(steps,): the index of each step's time among the forest's event times."""
    survival: Floats
    """(steps,): Kaplan-Meier, from this step on; 1 before a leaf's first step."""
    cumulative_hazard: Floats
    """(steps,): Nelson-Aalen, from this step on; 0 before a leaf's first step."""


class LeafRows(NamedTuple):
    """With entry times, the in-bag rows of each leaf (clause 6.3)."""

    first_member: Ints
    """(leaves + 1,): the offsets of each leaf's members."""
    member_row: Ints
    """(members,): the index of each member in the cohort, ascending within a leaf."""
    member_count: Ints
    """(members,): its in-bag count."""


class MaskedTrees(NamedTuple):
    """Trees, and a mask of the (tree, row) pairs that a prediction uses."""

    trees: TreeArrays
    use: Bools | None = None
    """(trees, rows), C-ordered; None for all."""


def find_ticks(event_times: Floats, times: Floats) -> Ints:
    """Return the index of the last of `event_times` at or before each of `times`, or -1."""
    return np.searchsorted(event_times, times, side="right").astype(np.int32) - 1
