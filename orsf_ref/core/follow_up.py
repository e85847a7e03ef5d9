"""What a forest with entry times predicts from: the cohort's rows, and those of each leaf."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from orsf_ref.core.arrays import Floats
from orsf_ref.core.outcome import Outcome
from orsf_ref.core.risk_sets import RiskSets, create_risk_sets
from orsf_ref.core.trees import LeafRows


@dataclass(frozen=True, eq=False)
class FollowUp:
    """The outcomes and the case weights of a cohort with entry times, in its order (clause 2.1)."""

    outcome: Outcome
    weight: Floats

    def __reduce__(self) -> tuple[Any, ...]:  # Omit the cached properties.
        return FollowUp, (self.outcome, self.weight)

    @cached_property
    def weight_at_risk(self) -> Floats:
        """The sum of the case weights over the risk set of each event time."""
        risk_sets = self._risk_sets
        return risk_sets.sum_at_risk(self.weight[None])[risk_sets.is_first_tied_event]

    @cached_property
    def expected_events(self) -> Floats:
        """H(time) - H(entry) for each row, with H the cohort's Nelson-Aalen estimate."""
        return self._risk_sets.accumulate_over_times(self._hazard).ravel()

    @cached_property
    def mortality(self) -> float:
        """The cohort's Nelson-Aalen estimate, summed over the event times."""
        return float(self._hazard[self._risk_sets.is_first_tied_event].cumsum().sum())

    @cached_property
    def uncovered_periods(self) -> Floats:
        """(periods, 2): the times before the end of follow-up in which nobody is at risk."""
        entry = np.asarray(self.outcome.entry)
        order = entry.argsort()
        covered_until = np.maximum.accumulate(np.append(0.0, self.outcome.time[order]))[:-1]
        return np.column_stack([covered_until, entry[order]])[covered_until < entry[order]]

    def weight_members(self, leaf_rows: LeafRows) -> Any:
        """Return v / size for the rows of each leaf, as a sparse (leaves, rows) matrix (7.7)."""
        first, row, count = leaf_rows
        shape, size = (len(first) - 1, len(self.weight)), np.add.reduceat(count, first[:-1])
        if (subject := self.outcome.subject) is not None:
            # Summing duplicates gives each subject its number of rows k, and the count k b.
            pairs = scipy.sparse.csr_array((count + 1j, subject.take(row), first.copy()), shape)
            pairs.sum_duplicates()
            size = np.add.reduceat(pairs.data.real / pairs.data.imag, pairs.indptr[:-1])
        weight = count * self.weight.take(row) / size.repeat(np.diff(first))
        return scipy.sparse.csr_array((weight, row, first), shape)

    @cached_property
    def _risk_sets(self) -> RiskSets:
        return create_risk_sets(self.outcome[None, :])

    @cached_property
    def _hazard(self) -> Floats:
        hazard = self._risk_sets.sum_events(self.weight[None])
        hazard[self._risk_sets.is_first_tied_event] /= self.weight_at_risk
        return hazard
