"""The predictions that an effect or a Shapley value explains: each cause, at each time."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.base import BaseForest
from orsf_ref.core import Forest
from orsf_ref.core.arrays import Floats
from orsf_ref.ensemble.evaluator import Evaluator
from orsf_ref.ensemble.prediction_spec import Kind, PredictionSpec, find_cause_number
from orsf_ref.inputs.times import check_start_times
from orsf_ref.utils.errors import InputError


def parse_output(
    forest: BaseForest,
    kind: Kind | None,
    times: ArrayLike | None,
    cause: Hashable,
    given_survival_to: float | None,
) -> PredictionSpec:
    """Validate a user's choice. If it has no cause, `expand_causes` turns it into all of them."""
    spec = PredictionSpec.parse(kind, times, forest.time_limit_)
    if cause is not None:
        spec = spec.select_cause(find_cause_number(cause, forest.forest_.causes))
    if given_survival_to is None:
        return spec
    if spec.kind == "mortality" or np.size(given_survival_to) != 1:
        raise InputError(
            "must be a single time, and conditions a curve, so it needs times.",
            parameter="given_survival_to",
        )
    (start,) = check_start_times(given_survival_to, 1, forest.time_limit_).tolist()
    return replace(spec, start=start)


def list_causes(spec: PredictionSpec, forest: Forest) -> tuple[Hashable, ...]:
    """Return the labels of all causes if `spec` selects none, and its kind has a value for each."""
    has_causes = spec.kind in ("mortality", "risk", "time_lost")
    return forest.causes if has_causes and not spec.cause else ()


def expand_causes(spec: PredictionSpec, forest: Forest) -> tuple[PredictionSpec, ...]:
    """Return a spec for each of `list_causes`, or `spec` alone if there are none."""
    numbers = range(1, len(list_causes(spec, forest)) + 1) or [spec.cause]
    return tuple(spec.select_cause(number) for number in numbers)


def evaluate_outputs(evaluator: Evaluator, specs: Sequence[PredictionSpec]) -> Floats:
    """Predict a result of `expand_causes`, as (rows, causes, times)."""
    if len(specs) > 1:
        return evaluator.evaluate_causes(specs[0])
    return evaluator.evaluate(specs[0])[:, None]
