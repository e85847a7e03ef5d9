"""Select a report's landmark, horizons and causes, so that each rests on enough patients.

A default time is a round number, since an observed time would be one patient's.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from orsf_ref.cli.output import format_time
from orsf_ref.cli.report.assessment import Assessment
from orsf_ref.cli.report.describe import list_round_numbers
from orsf_ref.cli.report.disclosure import MIN_PATIENTS
from orsf_ref.cli.report.sample import Sample, mark_events
from orsf_ref.metrics.checks import check_horizons

_REQUIREMENT = (
    f"A report needs, at each horizon, {MIN_PATIENTS} patients with an event since the previous "
    f"horizon and {MIN_PATIENTS} who are still followed."
)


def select_landmark(assessments: Sequence[Assessment], times: Sequence[float]) -> float | None:
    """Return the first round time before `times` with the most rows at risk; None without entry.

    With two files, the smaller of their fractions of rows at risk counts.
    """
    outcomes = [assessment.scored_rows.outcome for assessment in assessments]
    intervals = [(each.entry, each.time) for each in outcomes if each.entry is not None]
    if not any(entry.any() for entry, _ in intervals):
        return None
    first_entry, time = intervals[0][0].min(), intervals[0][1]
    starts = list_round_numbers(first_entry, np.quantile(time, 0.9), max_count=20)
    starts = starts[starts < min(times, default=np.inf)]
    fractions = [[np.mean((entry <= s) & (s < time)) for s in starts] for entry, time in intervals]
    if not (at_risk := np.min(fractions, axis=0)).any():
        raise ValueError(
            "No default landmark has patients at risk. Pass --given-survival-to, or later --times."
        )
    return float(starts[at_risk.argmax()])


def select_horizons(
    samples: Sequence[Sample], times: Sequence[float], causes: Sequence[Hashable]
) -> tuple[list[float], list[Hashable]]:
    """Return the sorted horizons, and those of `causes` that have enough patients at all of them.

    The default is the round number nearest the median event time that suits the most causes.
    """

    def select_causes(horizons: Sequence[float]) -> list[Hashable]:
        periods = list(pairwise([-np.inf, *horizons]))
        return [
            cause
            for cause in causes
            if all(s.has_enough_patients(cause, *period) for s in samples for period in periods)
        ]

    if not times:
        horizons = max(
            ([time] for time in _list_default_horizons(samples, causes)),
            key=lambda candidate: len(select_causes(candidate)),
            default=[np.inf],
        )
        if not select_causes(horizons):
            remedy = "Pass --times, or more rows."
            if samples[0].landmark is not None:
                remedy = f"Pass --times, or a landmark other than {samples[0].landmark:g}."
            raise ValueError(f"{_REQUIREMENT} No default horizon has them. {remedy}")
        return horizons, select_causes(horizons)
    horizons = sorted(check_horizons(times, samples[0].landmark).tolist())
    for count, horizon in enumerate(horizons, 1):
        if not select_causes(horizons[:count]):
            raise ValueError(f"{_REQUIREMENT} {format_time(horizon)} has fewer. Change --times.")
    return horizons, select_causes(horizons)


def _list_default_horizons(
    samples: Sequence[Sample], causes: Sequence[Hashable]
) -> Iterator[float]:
    """Yield quantiles of the event times, from the median out, at two digits after the landmark."""
    start, forest = samples[0].landmark or 0.0, samples[0].assessment.forest
    for outcome in (sample.outcome for sample in samples):
        times = outcome.time[np.any([mark_events(outcome, cause) for cause in causes], axis=0)]
        for percent in sorted(range(25, 80, 5), key=lambda q: abs(q - 50)) if len(times) else ():
            duration = float(f"{np.percentile(times, percent) - start:.2g}")
            if (horizon := float(f"{start + duration:.12g}")) <= forest.max_time_:
                yield horizon
