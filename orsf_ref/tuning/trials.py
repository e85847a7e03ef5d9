"""Score settings out of bag, and allocate a forest's trees to the best."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import batched, groupby

import numpy as np

from orsf_ref.core import Cohort, Settings
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.options import require_number
from orsf_ref.ensemble.fitted_forest import FittedForest
from orsf_ref.ensemble.fitting import Trainer
from orsf_ref.ensemble.prediction_spec import MORTALITY, PredictionSpec, find_cause_number
from orsf_ref.inputs import survival_target
from orsf_ref.metrics import UndefinedMetricError, evaluation_times, index_of_prediction_accuracy
from orsf_ref.metrics.causes import average_over_causes, select_scored_causes
from orsf_ref.tuning.candidates import Candidate
from orsf_ref.utils import parallel
from orsf_ref.utils.errors import Hint, InputError

MAX_HORIZONS = 8

RATE_SHRINKAGE = 0.01

MIN_EVENTS = 3
"""The minimum number of events that guarantees one between their quartiles."""


def select_horizons(cohort: Cohort, horizon: float | None) -> Floats | None:
    """Return the times at which to score, or None if there are too few events to compare settings.

    The IPA needs rows that have had their event and rows that are followed for longer, so events
    at the last follow-up time are not usable.
    """
    max_time = cohort.time[-1]
    if horizon is not None:
        if cohort.entry is not None:
            raise InputError("must be None for data with entry times.", parameter="horizon")
        horizon = require_number("horizon", horizon, 0)
        if not cohort.event_times[0] <= horizon < max_time:
            raise ValueError(
                f"horizon must be at least {cohort.event_times[0]:g}, the time of the first event, "
                f"and below {max_time:g}, where follow-up ends; got {horizon:g}."
            )
    is_usable = cohort.event & (cohort.time < max_time)
    if is_usable.sum() < MIN_EVENTS:
        return None
    if horizon is not None:
        return np.array([horizon])
    return evaluation_times(survival_target(cohort.time, is_usable), max_times=MAX_HORIZONS)


def require_rows_out_of_bag(candidates: list[Settings], n_subjects: int) -> None:
    """Reject, before any tree is grown, a candidate that leaves no row out of bag."""
    for index, settings in enumerate(candidates):
        if not settings.bootstrap and settings.max_samples == n_subjects:
            raise InputError(
                f"In candidates[{index}]: every row would be in bag, so none could be scored.",
                hint=Hint.LEAVE_ROWS_OUT_OF_BAG,
            )


def score_candidates(
    trainer: Trainer, candidates: list[Candidate], n_trees: int, times: Floats
) -> Iterator[float]:
    """Grow a trial forest with each candidate, and yield its score.

    All trials have the same tree numbers, and so the same bootstrap samples, which reduces the
    variance of their differences. A trial may be too small to divide among the workers, so one
    trial per worker is grown at a time.
    """
    n_workers = parallel.count_workers(trainer.n_jobs, trainer.backend.releases_gil)
    for solver, group in groupby(candidates, lambda candidate: candidate.solver):
        grower = replace(trainer, solver=solver)
        for batch in batched(group, n_workers, strict=False):
            requests = [(settings, range(n_trees)) for settings, _ in batch]
            for blocks in grower.grow_blocks(requests, progress=False):
                yield _score_forest(grower, grower.build_forest(blocks), times)
            del blocks  # Free the trees before the next trials are grown.


def get_score_name(cohort: Cohort) -> str:
    """Return the name of the score that `score_candidates` yields."""
    return "oob_ipa" if cohort.entry is None else "oob_gain"


def _score_forest(trainer: Trainer, forest: FittedForest, times: Floats) -> float:
    """Return the out-of-bag score, averaged over the causes that can be scored by `times`."""
    outcome, follow_up = trainer.cohort.outcome, forest.trees.follow_up
    spec = PredictionSpec("risk" if outcome.causes else "survival", tuple(times))
    values, weight = trainer.predict_out_of_bag(forest, MORTALITY if follow_up else spec)

    def score_cause(cause: Hashable) -> float:
        number = find_cause_number(cause, outcome.causes)
        event = outcome.select_cause(number).event if number else outcome.event
        predicted = values[:, max(number - 1, 0)]
        if follow_up:
            rate = predicted[:, 0] / follow_up.mortality
            return compute_poisson_gain(event, follow_up.expected_events, rate, weight)
        if not number:
            return index_of_prediction_accuracy(trainer.y, predicted, times, sample_weight=weight)
        is_usable = times >= outcome.time[event & (weight > 0)].min()
        if not is_usable.any():
            raise UndefinedMetricError(f"The cause {cause!r} has no event by time {times[-1]:g}.")
        arguments = trainer.y, 1 - predicted[:, is_usable], times[is_usable]
        return index_of_prediction_accuracy(*arguments, cause=cause, sample_weight=weight)

    causes = select_scored_causes(outcome, weight, outcome.causes)
    return float(average_over_causes(score_cause, causes))


def compute_poisson_gain(event: Bools, expected: Floats, rate: Floats, weight: Floats) -> float:
    """Return the log-likelihood of relative hazards `rate` less that of one rate, per event.

    A row adds delta log(rate) - rate * expected. The rates are shrunk by `RATE_SHRINKAGE`, so that
    an event at a predicted rate of 0 has a finite cost.

    >>> event, ones = np.array([True, False]), np.ones(2)
    >>> round(compute_poisson_gain(event, ones, np.array([1.0, 0.0]), ones), 3)  # log(1.99)
    0.688
    """
    n_events = weight @ event
    overall_rate = n_events / (weight @ expected)
    ratio = (1 - RATE_SHRINKAGE) * rate / overall_rate + RATE_SHRINKAGE
    gain = event * np.log(ratio) - (ratio - 1) * overall_rate * expected
    return float(weight @ gain / n_events)


def allocate_trees(
    scores: Floats, n_kept: int, n_trees: int, solvers: Sequence[object] = ()
) -> Ints:
    """Return each candidate's number of trees, assigned round-robin to the `n_kept` best.

    A tie in score goes to the earlier candidate. A forest has one solver, so if `solvers` has each
    candidate's, only those that equal the best candidate's are kept.

    >>> allocate_trees(np.array([0.2, 0.1, 0.3, 0.2]), n_kept=2, n_trees=7)
    array([3, 0, 4, 0])
    """
    order = np.argsort(-scores, kind="stable")
    best = [index for index in order if not solvers or solvers[index] == solvers[order[0]]][:n_kept]
    return np.bincount(np.resize(best, n_trees), minlength=len(scores))
