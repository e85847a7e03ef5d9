"""Select the few aggregated times at which the exact model's curves are read."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats
from orsf_ref.publishing.aggregation import split_bins, trim_extremes
from orsf_ref.utils.errors import InputError
from orsf_ref.utils.privacy import MIN_PATIENTS

MIN_COHORT_PATIENTS = 50
MIN_COHORT_EVENTS = 10
MIN_KNOTS, MAX_KNOTS = 4, 10
EVENTS_PER_KNOT = 25
"""With fewer, the curves would rise noticeably around single patients' event times."""
MAX_JITTER = 1e-3
"""Each knot moves by a random fraction up to this, since a mean can equal a real time."""


class Period(NamedTuple):
    """A range of time without a gap, which the exported model's curves can span."""

    knots: Floats
    """Ascending: the start, aggregated quantiles of the event times, and the end."""
    bounds: tuple[float, float]
    """The real times between which the exact model is defined. They are not published."""

    def add_jitter(self, rng: np.random.Generator) -> Period:
        """Move the knots at random, by up to `MAX_JITTER` of their distance from the start.

        The start moves earlier, so that a curve can start at an entry time that patients share.
        """
        start, elapsed = self.knots[0], self.knots[1:] - self.knots[0]
        elapsed = np.sort(elapsed * (1 + rng.uniform(0, MAX_JITTER, len(elapsed))))
        earlier = max(start - rng.uniform(0, MAX_JITTER) * elapsed[0], 0.0) if start else 0.0
        return self._replace(knots=np.append(earlier, start + elapsed))


def select_periods(outcome: Outcome) -> list[Period]:
    """Return the periods in ascending order. Raise `InputError` if the cohort is too small.

    `outcome` has subjects, and without entry times it has one row for each.
    """
    if not _is_large_enough(outcome):
        raise InputError(
            f"The cohort is too small to protect: it has {_count_patients(outcome):,} patients, "
            f"{outcome.event.sum():,} with an event. An export needs {MIN_COHORT_PATIENTS}, "
            f"{MIN_COHORT_EVENTS} with an event."
        )
    if outcome.entry is None:
        knots = _select_knots(0.0, outcome.time, outcome.time[outcome.event])
        return [Period(knots, (0.0, outcome.time.max()))]
    if periods := list(_iterate_periods(outcome, outcome.entry)):
        return periods
    raise InputError(
        f"The cohort is too small to protect: an export needs a period with {MIN_COHORT_PATIENTS} "
        f"patients and {MIN_COHORT_EVENTS} events, throughout which {MIN_PATIENTS} are at risk."
    )


def _iterate_periods(outcome: Outcome, entry: Floats) -> Iterator[Period]:
    """Yield the large periods throughout which `MIN_PATIENTS` are at risk."""
    times = np.union1d(entry, outcome.time)
    n_entered, n_exited = (np.sort(t).searchsorted(times, "right") for t in (entry, outcome.time))
    is_covered = n_entered - n_exited >= MIN_PATIENTS  # A patient's intervals do not overlap.
    for start, end in times[np.diff(is_covered, prepend=False)].reshape(-1, 2).tolist():
        rows = np.flatnonzero((entry < end) & (start < outcome.time))
        part = outcome[rows]
        part.event[part.time > end] = False
        if not _is_large_enough(part):
            continue
        subject = np.unique_inverse(np.asarray(part.subject)).inverse_indices
        first_entry, last_exit = np.full((2, subject.max() + 1), [[end], [start]])
        np.minimum.at(first_entry, subject, entry[rows].clip(min=start))
        np.maximum.at(last_exit, subject, part.time.clip(max=end))
        origin = trim_extremes(first_entry)[:MIN_PATIENTS].mean()
        yield Period(_select_knots(origin, last_exit, part.time[part.event]), (start, end))


def _select_knots(origin: float, exit_times: Floats, event_times: Floats) -> Floats:
    """Return `Period.knots`. The end is the mean of the 5th to 9th latest of `exit_times`."""
    end = trim_extremes(exit_times)[-MIN_PATIENTS:].mean()
    if end == 0:
        raise InputError(f"Fewer than {MIN_PATIENTS} patients have a follow-up time above 0.")
    bin_count = int(np.clip(len(event_times) // EVENTS_PER_KNOT, MIN_KNOTS, MAX_KNOTS))
    knots = np.unique(
        [times[-MIN_PATIENTS:].mean() for times in split_bins(event_times, bin_count)]
    )
    return np.array([origin, *knots[(knots > origin) & (knots < end)], end])


def _count_patients(outcome: Outcome) -> int:
    return len(np.unique_values(np.asarray(outcome.subject)))


def _is_large_enough(outcome: Outcome) -> bool:
    n_events = np.count_nonzero(outcome.event)
    return _count_patients(outcome) >= MIN_COHORT_PATIENTS and bool(n_events >= MIN_COHORT_EVENTS)
