"""Average a score over the causes that a model and the scored rows share."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats
from orsf_ref.metrics.cohort import UndefinedMetricError
from orsf_ref.utils.errors import InputError

MAX_UNKNOWN_EVENTS = 10
"""A training fold can lack a rare cause. An unknown cause with more events is a coding error."""

RARE_EVENTS, RARE_FRACTION = 5, 0.1
"""A cause is not scored if it has fewer events than this number, and than this fraction of the
most frequent cause's. Its score is mostly noise, which would dominate the mean."""


def select_scored_causes(
    outcome: Outcome, weight: Floats, model_causes: Sequence[Hashable]
) -> list[Hashable]:
    """Return the `model_causes` with enough events of positive `weight`; [None] without causes."""
    if outcome.cause is None and not model_causes:
        return [None]
    if outcome.cause is None:
        raise InputError(
            f"holds no causes, but the model has {list(model_causes)}. Build it with "
            "competing_risks_target(time, cause).",
            parameter="y",
        )
    counts = np.bincount(outcome.cause[weight > 0], minlength=len(outcome.causes) + 1)[1:]
    event_counts = {label: n for label, n in zip(outcome.causes, counts, strict=True) if n}
    shared = [label for label in model_causes if label in event_counts]
    unknown = [label for label in event_counts if label not in model_causes]
    if unknown and (not shared or max(map(event_counts.__getitem__, unknown)) > MAX_UNKNOWN_EVENTS):
        expected = f"the causes {list(model_causes)}" if model_causes else "one kind of event"
        raise InputError(
            f"holds the causes {unknown}, but the model has {expected}. Code the outcome as in "
            "the training data.",
            parameter="y",
        )
    if not shared:
        raise UndefinedMetricError(
            f"y must hold an event of one of the causes {list(model_causes)}."
        )
    minimum = min(RARE_EVENTS, RARE_FRACTION * max(event_counts[label] for label in shared))
    return [label for label in shared if event_counts[label] >= minimum]


def average_over_causes(score: Callable[[Hashable], Any], causes: Sequence[Hashable]) -> Floats:
    """Return the mean of `score(cause)` over those of `causes` for which it is defined."""
    scores, errors = [], []
    for cause in causes:
        try:
            scores.append(score(cause))
        except UndefinedMetricError as error:
            errors.append(error)
    if not scores:
        raise errors[0]
    return np.asarray(np.mean(scores, axis=0))
