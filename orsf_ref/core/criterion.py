"""Everything in a tree's growth that depends on the kind of outcome.

Sampling, the selection of columns and cuts, partitioning and traversal see the outcome only
through `SurvivalCriterion`. The solver receives the outcome itself. With competing risks, `causes`
first reduces each attempt to one kind of event.
"""

import numpy as np

from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.core.batching import Batch
from orsf_ref.core.batching.flattening import LeafSteps
from orsf_ref.core.batching.subjects import Subjects
from orsf_ref.core.curves import leaf_curves, leaf_incidence
from orsf_ref.core.outcome import Outcome
from orsf_ref.core.risk_sets import create_risk_sets
from orsf_ref.core.settings import Settings, SplitRule
from orsf_ref.core.split_rules import concordance, logrank


class SurvivalCriterion:
    """The risk sets, stopping counts and cut scores of a batch with one kind of event."""

    def __init__(self, batch: Batch) -> None:
        self._batch, outcome = batch, batch.outcome
        self.risk_sets = create_risk_sets(outcome)
        self.is_event: Bools = self.mark_events(outcome)
        """(nodes, rows): the result of `mark_events`."""
        self.is_informative: Bools = self.risk_sets.ever_at_risk
        """(nodes, rows): the rows among which an eligible column varies (clause 5.2)."""
        self.subjects: Subjects | None = None
        """The units of the limits on size, if they are not rows (clause 2.4)."""
        if outcome.entry is not None and outcome.subject is not None:
            self.subjects = Subjects(outcome.subject, batch.count)

    @staticmethod
    def mark_events(outcome: Outcome) -> Bools:
        """Mark the rows that count towards the limits on events (clauses 5.1, 5.2 and 5.5)."""
        return outcome.event

    def has_enough_subjects(self, settings: Settings) -> Bools | bool:
        """Return whether each node, which has enough rows to be split, has enough subjects."""
        return self.subjects is None or self.subjects.size >= settings.min_rows_to_split

    def score_cuts(self, left: Bools, split_rule: SplitRule) -> Floats:
        """Return the (cuts, nodes) statistics of the (cuts, nodes, rows) cuts `left`."""
        arguments = left.astype(np.float64), self._batch.count, self._batch.weight, self.risk_sets
        return (
            logrank(*arguments, self.subjects)
            if split_rule == "logrank"
            else concordance(*arguments)
        )


def estimate_leaves(batch: Batch) -> LeafSteps:
    """Return each node's curves at its own event times (clauses 3.8 and 3.10)."""
    risk_sets, outcome = create_risk_sets(batch.outcome), batch.outcome
    curves, step = (
        leaf_curves(batch.weight, risk_sets),
        np.flatnonzero(risk_sets.is_first_tied_event),
    )
    incidence = np.empty((len(step), len(outcome.causes)))
    for index in range(len(outcome.causes)):
        is_cause = outcome.select_cause(index + 1).event
        incidence[:, index] = leaf_incidence(batch.weight, is_cause, risk_sets, curves).take(step)
    return LeafSteps(
        leaf=step // batch.row.shape[1],
        tick=batch.cohort.tick[batch.row.take(step)],
        survival=curves.survival.take(step),
        cumulative_hazard=curves.cumulative_hazard.take(step),
        incidence=incidence,
    )
