"""Count the patients and events, and give the follow-up, where that reveals no small count."""

from collections.abc import Hashable, Sequence

import numpy as np

from orsf_ref import metrics
from orsf_ref.cli.report.describe import SUPPRESSED, format_horizon, format_number
from orsf_ref.cli.report.disclosure import Patients
from orsf_ref.cli.report.sample import Sample, mark_events
from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.inputs import create_target


def describe_outcomes(
    samples: Sequence[Sample], causes: Sequence[Hashable], horizon: float
) -> dict[str, list[str]]:
    """Return unweighted results for each file. `causes` are reported up to `horizon`."""
    sections = zip(*(_describe_file(sample, causes, horizon) for sample in samples), strict=True)
    return {
        name: [file.get(name, SUPPRESSED) for file in section]
        for section in sections
        for column in section
        for name in column
    }


def describe_events(outcome: Outcome, patients: Patients, is_implied: Bools) -> dict[str, str]:
    """Count the events, and those of each common cause.

    `is_implied` marks the events that the calibration tables can count, and so subtract.
    """

    def is_safe(rows: Bools) -> bool:
        return all(map(patients.is_safe_count, (rows, rows & ~is_implied, rows | is_implied)))

    def are_safe(causes: Sequence[Hashable]) -> bool:
        is_shown = np.any([masks[cause] for cause in causes], axis=0)
        return is_safe(is_shown) and (not is_total_safe or is_safe(outcome.event & ~is_shown))

    def format_count(rows: Bools) -> str:
        return f"{rows.sum():,} ({rows.mean():.1%})"

    is_total_safe = is_safe(outcome.event)
    masks = {cause: mark_events(outcome, cause) for cause in outcome.causes}
    shown = [cause for cause, rows in masks.items() if patients.are_enough(rows) and is_safe(rows)]
    shown.sort(key=lambda cause: -masks[cause].sum())
    while shown and not are_safe(shown):
        shown.pop()
    counts = {f"Events: {cause}": format_count(masks[cause]) for cause in masks if cause in shown}
    return {"Events": format_count(outcome.event) if is_total_safe else SUPPRESSED, **counts}


def describe_follow_up(length: Floats, event: Bools, patients: Patients) -> str:
    """Return the reverse Kaplan-Meier median, if enough patients are censored up to it."""
    if not patients.are_enough(~event):
        return SUPPRESSED
    median = metrics.median_follow_up(create_target(Outcome(length, event)))
    if np.isnan(median):
        return "not reached"
    is_safe = all(map(patients.are_enough, (~event & (length <= median), length >= median)))
    return format_number(median) if is_safe else SUPPRESSED


def _describe_file(
    sample: Sample, causes: Sequence[Hashable], horizon: float
) -> list[dict[str, str]]:
    """Return the sizes, the events and the follow-up."""
    assessment = sample.assessment
    outcome, patients = assessment.scored_rows.outcome, assessment.patients
    _, subject, n_rows = np.unique(patients.subject, return_inverse=True, return_counts=True)
    sizes = {"Patients": f"{len(n_rows):,}"} if patients.rows_per_patient == 1 else {}
    if not sizes or patients.are_enough(n_rows[subject] > 1):
        sizes["Rows"] = f"{len(outcome):,}"
    if sample.landmark is not None:
        count = f"{len(np.unique(sample.patients.subject)):,}"
        name = f"At risk at time {format_horizon(sample.landmark)}"
        sizes[name] = count if sample.is_size_safe else SUPPRESSED

    length, last = outcome.time, assessment.mark_intervals("last")
    if outcome.entry is not None:
        length = np.bincount(subject, outcome.time - outcome.entry)[subject]
    is_implied = sample.mark_scored_events(causes, horizon) & outcome.event
    follow_up = describe_follow_up(length[last], outcome.event[last], patients[last])
    events = describe_events(outcome[last], patients[last], is_implied[last])
    return [sizes, events, {"Median follow-up": follow_up}]
