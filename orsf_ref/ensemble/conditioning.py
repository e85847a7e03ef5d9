"""Condition the curves of a forest without entry times on survival to a time s."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from orsf_ref.core.arrays import Floats
from orsf_ref.ensemble.prediction_spec import Kind, PredictionSpec
from orsf_ref.utils.errors import InputError


def condition_on_survival(
    evaluate: Callable[[PredictionSpec], Floats],
    evaluate_at_row_times: Callable[[PredictionSpec, Floats], Floats],
    specs: Sequence[PredictionSpec],
    start: Floats,
) -> list[Floats]:
    """Return each of `specs` given survival to each row's `start`, as (rows, times).

    Both functions predict without a condition. For t > s, with F an incidence::

        S(t | s) = S(t) / S(s)        F(t | s) = (F(t) - F(s)) / S(s)        H(t | s) = H(t) - H(s)

    The restricted mean and the time lost are the areas under S(t | s) and F(t | s) from s to t.
    """
    at_start: dict[tuple[Kind, int], Floats] = {}
    has_one_start = start.min() == start.max()

    def evaluate_at_start(kind: Kind, cause: int = 0) -> Floats:
        if (kind, cause) not in at_start:
            spec = PredictionSpec(kind, (float(start[0]),), cause)
            values = evaluate(spec) if has_one_start else evaluate_at_row_times(spec, start)
            at_start[kind, cause] = values
        return at_start[kind, cause]

    def evaluate_change(spec: PredictionSpec) -> Floats:
        """Return `spec` less its value at the start, in one pass over the trees if possible."""
        if not has_one_start:
            return evaluate(spec) - evaluate_at_start(spec.kind, spec.cause)
        values = evaluate(replace(spec, times=(*spec.times, float(start[0]))))
        at_start[spec.kind, spec.cause] = values[:, -1:].copy()
        return values[:, :-1] - values[:, -1:]

    def condition(spec: PredictionSpec) -> Floats:
        if spec.kind == "risk" and not spec.cause:
            return spec.convert_curve(condition(replace(spec, kind="survival")))
        elapsed = np.maximum(np.array(spec.times) - start[:, None], 0.0)
        change: Floats = evaluate_change(spec) * (elapsed > 0)
        change += 0.0  # This turns -0.0 into 0.0.
        if spec.kind == "cumulative_hazard":
            return change
        survival = evaluate_at_start("survival")
        if (is_undefined := survival[:, 0] <= 0).any():
            raise InputError(
                f"must be a time that can be survived, but {is_undefined.sum():,} row(s) have the "
                f"predicted survival 0 at {start[is_undefined][0]:g}.",
                parameter="given_survival_to",
            )
        if spec.kind == "survival":
            return np.asarray(1 + change / survival).clip(0, 1)
        if spec.kind == "time_lost":
            change -= evaluate_at_start("risk", spec.cause) * elapsed
        return np.asarray(np.clip(change / survival, 0, 1 if spec.kind == "risk" else elapsed))

    return [condition(replace(spec, start=None)) for spec in specs]
