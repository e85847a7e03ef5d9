"""One attempt to split each node of a batch (section 5)."""

from dataclasses import dataclass

import numpy as np

from orsf_ref.core import draws
from orsf_ref.core.arrays import Bools, Floats, Ints, Keys, make_read_only
from orsf_ref.core.batching import Batch
from orsf_ref.core.causes import censor_other_causes, draw_causes
from orsf_ref.core.columns import compute_column_limit, draw_columns
from orsf_ref.core.criterion import SurvivalCriterion
from orsf_ref.core.cuts import Cuts, draw_cuts, project, select_best_cut
from orsf_ref.core.settings import Settings
from orsf_ref.core.solver import Nodes, Solver
from orsf_ref.core.solver_checks import Candidates, solve_and_validate


@dataclass(frozen=True)
class Attempt:
    """The intermediate values and the result of one attempt."""

    nodes: Nodes
    """The solver's input."""
    candidates: Candidates
    """The solver's result."""
    projection: Floats
    """(candidates, nodes, rows)"""
    cuts: Cuts
    statistic: Floats
    """(cuts, nodes): the split statistic times the candidate's multiplier."""
    best_index: Ints
    """(nodes,): the index of the cut that splits each node, or -1."""
    is_splittable: Bools
    """(nodes,): False for a node with too few subjects, or too few events of every cause."""
    order: Ints | None
    """(nodes, rows): with competing risks, the index in its node of each row of the attempt."""

    def restore_order(self, mask: Bools, nodes: Ints) -> Bools:
        """Return a mask of the rows of `nodes` in the cohort's order, given it in the attempt's."""
        if self.order is None:
            return mask
        restored = np.empty_like(mask)
        np.put_along_axis(restored, self.order[nodes], mask, axis=1)
        return restored


def derive_attempt_key(node_key: Keys, attempt: Ints | int) -> Keys:
    """Return the key of a node's attempt number `attempt`, counted from 0 (clause 1.3)."""
    return draws.draw(node_key, draws.ATTEMPT + attempt)


def attempt_split(batch: Batch, key: Keys, settings: Settings, solver: Solver) -> Attempt:
    """Try once to split each node of `batch`, given the nodes' attempt keys."""
    order = None
    if batch.outcome.cause is not None:  # Clause 5.9.
        cause = draw_causes(batch, settings.min_events_to_split, key)
        batch, order = censor_other_causes(batch, cause)
    criterion = SurvivalCriterion(batch)
    is_event = criterion.is_event
    is_splittable = is_event.any(axis=1) & criterion.has_enough_subjects(settings)
    column_key, solver_key = draws.draw(key, [[draws.COLUMNS], [draws.SOLVER]])

    # Draw columns that vary in the node (clauses 5.2 and 5.3).
    limit = compute_column_limit(is_event, settings.max_features, solver.events_per_column)
    limit *= is_splittable
    columns = draw_columns(batch.cohort, batch.row, criterion.is_informative, limit, column_key)

    # Solve for a direction, and project the rows on it (section 4 and clause 5.4).
    nodes = Nodes(
        x=make_read_only(batch.gather_columns(columns)),
        outcome=batch.outcome,
        weight=batch.weight,
        columns=make_read_only(columns),
        key=make_read_only(solver_key),
        risk_sets=criterion.risk_sets,
    )
    candidates = solve_and_validate(solver, nodes)
    projection = project(nodes.x, candidates.coefficients)

    # Draw cuts, score them, and select the best (clauses 5.5 to 5.7).
    cuts = draw_cuts(projection, batch.count, is_event, settings, key, criterion.subjects)
    statistic = np.concatenate(
        [criterion.score_cuts(left, settings.split_rule) for left in cuts.iterate_masks()]
    )
    statistic *= candidates.multipliers[cuts.direction]
    best_index = select_best_cut(statistic, cuts.drawn, settings.min_split_statistic)
    return Attempt(nodes, candidates, projection, cuts, statistic, best_index, is_splittable, order)
