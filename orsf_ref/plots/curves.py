"""Predicted curves of survival and of cumulative incidence."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from orsf_ref.core.arrays import Floats
from orsf_ref.ensemble.prediction_spec import Kind
from orsf_ref.perturbation.observed import get_row_labels
from orsf_ref.perturbation.outputs import evaluate_outputs, expand_causes, list_causes, parse_output
from orsf_ref.perturbation.variables import Model, find_forest
from orsf_ref.plots.figure import (
    MAX_LEGEND_ENTRIES,
    Axes,
    add_legend,
    describe_prediction,
    get_colours,
    label_axes,
    resolve_axes,
    select_evenly,
)
from orsf_ref.utils.unwrap import unwrap_model

MAX_CURVES = 5_000
MAX_STEPS = 2_000
"""The maximum number of event times that are drawn, evenly by rank. No screen resolves more."""

CAUSE_STYLES = "-", "--", ":", "-."


def survival_curves(
    forest: Model,
    X: Any,
    *,
    given_survival_to: float | None = None,
    labels: Iterable[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's probability of no event, up to the end of the training follow-up.

    The curves start at 0, or at `given_survival_to`. The legend shows `labels`, or by default the
    index of `X` if that has at most 12 rows.
    """
    ax = _draw_curves(
        _predict_curves(forest, X, "survival", None, given_survival_to), X, labels, ax
    )
    ax.set_ylim(0, 1.02)
    y_label = describe_prediction("probability of no event", None, given_survival_to)
    label_axes(ax, "Time", y_label)
    return ax


def incidence_curves(
    forest: Model,
    X: Any,
    *,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    labels: Iterable[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's cumulative incidence of `cause`; by default, of each in its own line style.

    The other arguments are those of `survival_curves`.
    """
    ax = _draw_curves(_predict_curves(forest, X, "risk", cause, given_survival_to), X, labels, ax)
    ax.set_ylim(bottom=0)
    label_axes(ax, "Time", describe_prediction("cumulative incidence", cause, given_survival_to))
    return ax


class _Curves(NamedTuple):
    times: Floats
    values: Floats
    """(rows, causes, times)"""
    causes: Sequence[Hashable]
    """Their labels, if there are several."""


def _predict_curves(
    model: Model, X: Any, kind: Kind, cause: Hashable, start: float | None
) -> _Curves:
    forest = find_forest(model)
    predictions = forest.predictions(unwrap_model(model, X)[1])
    if (n_rows := len(predictions.x)) > MAX_CURVES:
        raise ValueError(f"X has {n_rows:,} rows; the limit is {MAX_CURVES:,}. Pass a sample.")
    spec = parse_output(forest, kind, forest.max_time_, cause, start)
    event_times = forest.unique_times_[forest.unique_times_ >= (spec.start or 0.0)]
    step_times = event_times[select_evenly(len(event_times), MAX_STEPS)]
    times = np.concatenate([[spec.start or 0.0], step_times, [forest.max_time_]])
    specs = expand_causes(replace(spec, times=tuple(times.tolist())), forest.forest_)
    return _Curves(times, evaluate_outputs(predictions, specs), list_causes(spec, forest.forest_))


def _draw_curves(curves: _Curves, X: Any, labels: Iterable[object] | None, ax: Axes | None) -> Axes:
    """Give each row a colour and each cause a line style. Many rows have their cause's colour."""
    n_rows, n_causes, _ = curves.values.shape
    names = list(get_row_labels(X, n_rows) if labels is None else labels)
    if len(names) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but there are {len(names):,} labels.")
    max_rows = MAX_LEGEND_ENTRIES - len(curves.causes)
    names_rows = labels is not None or (n_rows <= max_rows and (n_rows > 1 or n_causes == 1))
    ax, handles = resolve_axes(ax), []
    styles = zip(curves.values.swapaxes(0, 1), cycle(CAUSE_STYLES), get_colours(n_causes))
    for values, style, cause_colour in styles:
        lines = ax.step(curves.times, values.T, where="post", linestyle=style, color=cause_colour)
        for line, colour in zip(lines, get_colours(n_rows), strict=True):
            if names_rows:
                line.set_color(colour)
            elif n_rows > 1:
                line.set(linewidth=0.7, alpha=max(n_rows**-0.4, 0.05))
        if curves.causes:
            handles += ax.plot([], [], linestyle=style, color="0.3" if names_rows else cause_colour)
    entries: list[object] = [f"Cause: {label}" for label in curves.causes]
    if names_rows:
        shown = select_evenly(n_rows, max(max_rows, 2))
        first_lines = ax.lines[-n_causes * (n_rows + bool(curves.causes)) :]
        handles += [first_lines[k] for k in shown]
        entries += [names[k] for k in shown]
    if handles:
        is_index = labels is None and not curves.causes
        add_legend(ax, handles, entries, "Row" if is_index else None)
    ax.set_xlim(left=curves.times[0])
    return ax
