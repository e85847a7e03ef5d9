"""Clauses 7.7 and 7.8: prediction with entry times, for one row.

`cohort` holds every row of the cohort once, and `leaves` is the row's leaf in each tree.
"""

from dataclasses import replace

import numpy as np

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.trees import LeafRows
from orsf_ref.reference.rows import Node, compute_size
from orsf_ref.reference.survival import Curves, estimate_curves, estimate_incidence


def get_leaf_node(cohort: Node, leaf_rows: LeafRows, leaf: int) -> Node:
    """6.3: Read a leaf's rows and their in-bag counts from the flat arrays."""
    members = slice(leaf_rows.first_member[leaf], leaf_rows.first_member[leaf + 1])
    node = cohort.take_rows(leaf_rows.member_row[members])
    return replace(node, count=leaf_rows.member_count[members].astype(np.float64))


def compute_row_weights(cohort: Node, leaf_rows: LeafRows, leaves: Ints) -> Floats:
    """7.7: Return alpha: for each row of the cohort, the sum of v / size over its `leaves`."""
    alpha = np.zeros(len(cohort.x))
    for leaf in leaves:
        node = get_leaf_node(cohort, leaf_rows, leaf)
        alpha[node.rows] += node.weight / compute_size(node)
    return alpha[cohort.rows]


def predict_pooled_curves(
    cohort: Node, leaf_rows: LeafRows, leaves: Ints, start: float = 0.0
) -> tuple[Curves, Floats]:
    """7.7: Return the curves and the incidences of the pooled rows, from `start` on."""
    alpha = compute_row_weights(cohort, leaf_rows, leaves) + cohort.weight / compute_size(cohort)
    pooled = replace(cohort, case_weight=alpha).select_rows(cohort.outcome.time > start)
    return estimate_curves(pooled), estimate_incidence(pooled)


def predict_pooled_mortality(
    cohort: Node, leaf_rows: LeafRows, leaves: Ints, cause: int | None = None
) -> float:
    """7.8: Return the cohort's mortality, times the pooled ratio of observed to expected events."""
    cumulative_hazard = estimate_curves(cohort).cumulative_hazard
    expected = cohort.risk_sets.sum_while_at_risk(np.diff(cumulative_hazard, prepend=0.0))
    observed = (cohort.outcome.select_cause(cause) if cause else cohort.outcome).event
    alpha = compute_row_weights(cohort, leaf_rows, leaves)
    if (total := alpha @ expected) <= 0:
        return 0.0
    return float(cumulative_hazard.sum() * (alpha @ observed) / total)
