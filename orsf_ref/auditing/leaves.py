"""Compare what a leaf stores with the estimates from the rows that reach it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orsf_ref.auditing.coefficients import format_values
from orsf_ref.auditing.report import Violation
from orsf_ref.core.arrays import Floats
from orsf_ref.core.outcome import Outcome
from orsf_ref.core.trees import LeafRows, TreeArrays
from orsf_ref.reference.rows import Node, compute_leaf_weight
from orsf_ref.reference.survival import estimate_curves, estimate_incidence
from orsf_ref.reference.tree import get_curves

CURVE_TOLERANCE, WEIGHT_TOLERANCE = 1e-9, 1e-9


class StoredLeaves(NamedTuple):
    """The arrays of clause 6.3 that describe leaves. The last three are as in `Block`."""

    trees: TreeArrays
    leaf_weight: Floats | None
    incidence: Floats | None
    leaf_rows: LeafRows | None

    def find_shape_error(self, outcome: Outcome) -> str | None:
        """Check that the arrays which `outcome` needs are present, and have the right shapes."""
        n_leaves, rows = int(self.trees.first_leaf[-1]), self.leaf_rows
        shapes = [
            ("leaf_weight", self.leaf_weight, None if self.leaf_weight is None else (n_leaves,)),
            (
                "incidence",
                self.incidence,
                None if outcome.cause is None else (len(outcome.causes), len(self.trees.tick)),
            ),
            (
                "first_member",
                rows.first_member if rows else None,
                None if outcome.entry is None else (n_leaves + 1,),
            ),
        ]
        for name, array, expected in shapes:
            if array is None and expected is not None:
                return f"it has no {name}"
            if array is not None and expected is None:
                return f"it has {name}, which these outcomes do not define"
            if array is not None and array.shape != expected:
                return f"{name} has the shape {array.shape}, not {expected}"
        if rows and not (
            rows.first_member[0] == 0
            and (np.diff(rows.first_member) >= 0).all()
            and rows.member_row.shape == rows.member_count.shape == (rows.first_member[-1],)
        ):
            return "first_member does not rise from 0 to the length of member_row and member_count"
        return None

    def check_leaf(self, leaf: int, node: Node, event_times: Floats) -> Iterator[Violation]:
        """Check the leaf with the number `leaf`. `node.rows` are indices in the cohort."""
        actual, expected = get_curves(self.trees, leaf, event_times), estimate_curves(node)
        if actual.times.tolist() != expected.times.tolist():
            times = f"{format_values(actual.times)}, not at {format_values(expected.times)}"
            yield Violation("3.8", f"it steps at {times}")
            return
        yield from _check_curve("3.8", "survival", actual.survival, expected.survival)
        hazards = actual.cumulative_hazard, expected.cumulative_hazard
        yield from _check_curve("3.8", "cumulative hazard", *hazards)
        if self.leaf_weight is not None:
            weight, expected_weight = float(self.leaf_weight[leaf]), compute_leaf_weight(node)
            if not math.isclose(weight, expected_weight, rel_tol=WEIGHT_TOLERANCE):
                yield Violation("3.9", f"its weight is {weight!r}, not {expected_weight!r}")
        if self.incidence is not None:
            stored = self.incidence[:, slice(*self.trees.first_step[leaf : leaf + 2])]
            curves = zip(node.outcome.causes, stored, estimate_incidence(node), strict=True)
            for label, *pair in curves:
                yield from _check_curve("3.10", f"incidence of cause {label!r}", *pair)
        if self.leaf_rows is not None:
            members = slice(*self.leaf_rows.first_member[leaf : leaf + 2])
            for name, values in ("member_row", node.rows), ("member_count", node.count.astype(int)):
                if not np.array_equal(stored := getattr(self.leaf_rows, name)[members], values):
                    difference = f"{format_values(stored)}, not {format_values(values)}"
                    yield Violation("6.3", f"its {name} is {difference}")


def _check_curve(clause: str, name: str, actual: Floats, expected: Floats) -> Iterator[Violation]:
    if actual.tolist() == expected.tolist():  # For a few steps, this is faster than NumPy.
        return
    if not (np.abs(actual - expected) <= CURVE_TOLERANCE * np.maximum(expected, 1)).all():
        difference = f"{format_values(actual)}, not {format_values(expected)}"
        yield Violation(clause, f"its {name} is {difference}")
