"""The rows of one file that a report scores: with a landmark, the patients at risk then."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from orsf_ref.cli.report.assessment import Assessment
from orsf_ref.cli.report.disclosure import Patients
from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.inputs import create_target
from orsf_ref.metrics.landmark import follow_from_landmark


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of `assessment` with their final outcomes, which have no entry times."""

    assessment: Assessment
    landmark: float | None
    indices: Ints
    """The index of each row in the file."""
    outcome: Outcome
    patients: Patients

    @classmethod
    def create(cls, assessment: Assessment, landmark: float | None) -> Self:
        """Select the scored rows that are at risk at `landmark`; for None, all of them."""
        indices, subject = assessment.scored_rows.indices, assessment.scorer.subject
        outcome = assessment.scored_rows.outcome
        outcome = replace(outcome, subject=None if subject is None else subject[indices])
        is_at_risk = np.ones(len(indices), bool)
        if landmark is not None:
            outcome, is_at_risk = follow_from_landmark(outcome, landmark)
        if not is_at_risk.any():
            raise ValueError(
                f"Nobody is at risk at the landmark, --given-survival-to {landmark:g}."
            )
        sample = cls(
            assessment, landmark, indices, replace(outcome, entry=None), assessment.patients
        )
        return sample[is_at_risk]

    def __getitem__(self, rows: Bools) -> Self:
        indices, outcome, patients = self.indices[rows], self.outcome[rows], self.patients[rows]
        return replace(self, indices=indices, outcome=outcome, patients=patients)

    @property
    def name(self) -> str:
        """The role of the file in the study."""
        return "Development" if self.assessment.out_of_bag else "Validation"

    @property
    def weight(self) -> Floats:
        """The case weights."""
        return self.assessment.weight[self.indices]

    @property
    def is_size_safe(self) -> bool:
        """Whether the file's patients who are not in the sample are none, or enough."""
        patients = self.assessment.patients
        return patients.is_safe_count(np.isin(patients.subject, self.patients.subject))

    def get_metric_arguments(self, cause: Hashable) -> dict[str, Any]:
        """Return the outcomes, weights, subjects and `cause`, as a metric takes them."""
        y, subject = create_target(self.outcome), self.outcome.subject
        return {"y": y, "sample_weight": self.weight, "groups": subject, "cause": cause}

    def has_enough_patients(
        self, cause: Hashable, previous: float, horizon: float, rows: Bools | bool = True
    ) -> bool:
        """Return whether the observed risk of `rows`, which can imply counts, has enough patients.

        They must suffice for the events since the horizon `previous`, and for later follow-up.
        """
        time = self.outcome.time
        is_new_case = self._mark_cases(cause, horizon) & (time > previous)
        is_followed = (time > horizon) | ((time == horizon) & ~self.outcome.event)
        return all(self.patients.are_enough(part & rows) for part in (is_new_case, is_followed))

    def mark_scored_events(self, causes: Sequence[Hashable], horizon: float) -> Bools:
        """Mark those of the file's scored rows that end in a case of one of `causes`."""
        is_case = np.any([self._mark_cases(cause, horizon) for cause in causes], axis=0)
        cases = zip(self.patients.subject[is_case], self.outcome.time[is_case], strict=True)
        outcome, subject = self.assessment.scored_rows.outcome, self.assessment.patients.subject
        return np.asarray(pd.MultiIndex.from_arrays([subject, outcome.time]).isin(list(cases)))

    def _mark_cases(self, cause: Hashable, horizon: float) -> Bools:
        return mark_events(self.outcome, cause) & (self.outcome.time <= horizon)


def mark_events(outcome: Outcome, cause: Hashable) -> Bools:
    """Mark the events with the label `cause`, which `outcome` may lack; for None, all events."""
    if cause is None:
        return outcome.event
    if cause not in outcome.causes:
        return np.zeros(len(outcome), bool)
    return outcome.select_cause(outcome.causes.index(cause) + 1).event
