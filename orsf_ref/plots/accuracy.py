"""Calibration, net benefit and scores of one or several models."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from orsf_ref.metrics import Evaluation
from orsf_ref.metrics.curves import TREAT_ALL
from orsf_ref.plots.figure import (
    PLAIN_TEXT,
    Axes,
    add_legend,
    format_label,
    get_colours,
    label_axes,
    resolve_axes,
)
from orsf_ref.utils.text import format_list

Z_95 = 1.959964

METRIC_LABELS = {
    "auc": "AUC",
    "brier": "Brier score",
    "ipa": "Index of prediction accuracy",
    "harrell_c": "Harrell's C",
    "uno_c": "Uno's C",
    "observed_expected": "Observed / expected risk",
    "calibration_slope": "Calibration slope",
    "ici": "Integrated calibration index",
}


def calibration(
    table: pd.DataFrame | Mapping[Hashable, pd.DataFrame], *, ax: Axes | None = None
) -> Axes:
    """Draw a `metrics.calibration_table`: observed risk, with 95% limits, against predicted.

    To overlay several models, pass a dict of their tables. A group whose follow-up ends in
    censoring before the horizon has no point.
    """
    tables = table if isinstance(table, Mapping) else {None: table}
    if not tables or any(
        not isinstance(t, pd.DataFrame) or t.index.names != ["time", "group"]
        for t in tables.values()
    ):
        raise TypeError("Expected a table from metrics.calibration_table, by time and group.")
    rows = pd.concat([t.reset_index().assign(model=str(name)) for name, t in tables.items()])
    margin = Z_95 * rows["standard_error"]
    rows = rows.assign(
        estimate=rows["observed"],
        lower=(rows["observed"] - margin).clip(0, 1),
        upper=(rows["observed"] + margin).clip(0, 1),
    )
    keys = ["model", "time"] if isinstance(table, Mapping) else ["time"]
    return _draw_calibration(rows, keys, ax, is_smooth=False)


def calibration_curve(curves: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw a `metrics.calibration_curve`: a line and a band for each model and horizon."""
    _require_columns(curves, ["model", "predicted", "estimate"], "calibration_curve")
    return _draw_calibration(curves, ["model", "time"], ax, is_smooth=True)


def decision_curve(curves: Evaluation | pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw a `metrics.decision_curve` at one horizon, with the strategies "treat all" and "none".

    `curves` may also be some rows of its `scores`.
    """
    rows = curves.scores if isinstance(curves, Evaluation) else curves
    _require_columns(rows, ["model", "threshold", "estimate"], "decision_curve")
    if len(times := rows["time"].unique().tolist()) > 1:
        raise ValueError(
            f"curves has the horizons {format_list(times)}, but the plot shows one. Select it, as "
            f"in curves.scores.query('time == {times[0]}')."
        )
    ax, rows = resolve_axes(ax), rows.sort_values("threshold", kind="stable")
    treat_all, models = rows[rows["model"] == TREAT_ALL], rows[rows["model"] != TREAT_ALL]
    lines, labels, _ = _draw_estimates(ax, models, "threshold", ["model"], is_smooth=True)
    if len(treat_all):
        lines += ax.plot(treat_all["threshold"], treat_all["estimate"], "--", color="0.4")
        labels.append(TREAT_ALL)
    lines.append(ax.axhline(0, color="0.4", linestyle=":"))
    top = 1.05 * np.nanmax([0.01, *rows["upper"]])
    ax.set_ylim(-0.2 * top, top)  # Net benefit falls without limit as the threshold nears 1.
    ax.margins(x=0)
    label_axes(ax, "Threshold risk", f"Net benefit at time {format_label(times[0])}")
    add_legend(ax, lines, [*labels, "treat none"], None)
    return ax


def scores_by_time(
    scores: Evaluation | pd.DataFrame, metric: str = "auc", *, ax: Axes | None = None
) -> Axes:
    """Draw one metric of `metrics.evaluate_models`, with its intervals, for each model.

    `scores` may also be some rows of its `scores` or `contrasts`. Each subgroup has its own line.
    With a single horizon, the intervals are drawn one above another.
    """
    rows = scores.scores if isinstance(scores, Evaluation) else scores
    _require_columns(rows, ["model", "metric", "estimate"], "evaluate_models")
    if metric not in (names := rows["metric"].unique().tolist()):
        raise ValueError(f"metric must be one of {format_list(names)}; got {metric!r}.")
    ax, rows = resolve_axes(ax), rows[rows["metric"] == metric].sort_values("time", kind="stable")
    keys = [key for key in ("model", "reference", "subgroup") if key in rows]
    label, is_contrast = METRIC_LABELS.get(metric, metric), "reference" in rows
    label = f"{label}, difference" if is_contrast else label
    if rows["time"].nunique() > 1:
        add_legend(ax, *_draw_estimates(ax, rows, "time", keys, is_smooth=True))
        label_axes(ax, "Time", label)
        draw_reference_line: Callable[..., object] = ax.axhline
    else:
        names = [", ".join(map(format_label, key)) for key in rows[keys].to_numpy(dtype=object)]
        ax.hlines(range(len(rows)), rows["lower"], rows["upper"], color="C0")
        ax.plot(rows["estimate"], range(len(rows)), "o", color="C0")
        ax.set_yticks(range(len(rows)), names, **PLAIN_TEXT)
        ax.set_ylim(len(rows) - 0.5, -0.5)
        time = rows["time"].iloc[0]
        label += "" if metric == "harrell_c" else f" at time {format_label(time)}"
        label_axes(ax, label, ", ".join(keys).capitalize())
        draw_reference_line = ax.axvline
    if is_contrast:
        draw_reference_line(0, color="0.4", linestyle=":")
    return ax


def concordance_by_trees(scores: pd.Series, *, ax: Axes | None = None) -> Axes:
    """Draw a result of `effects.concordance_by_trees`."""
    if not isinstance(scores, pd.Series):
        raise TypeError("Expected a Series from effects.concordance_by_trees.")
    ax = resolve_axes(ax)
    ax.plot(scores.index.to_numpy(), scores.to_numpy(), ".-")
    ax.set_xlim(left=0)
    ax.locator_params("x", integer=True)
    title = str(scores.name or "C")
    label_axes(ax, "Trees", title[0].upper() + title[1:])
    return ax


def _require_columns(table: object, columns: Sequence[str], function_name: str) -> None:
    if not isinstance(table, pd.DataFrame) or table.empty or not set(columns) <= set(table):
        raise TypeError(f"Expected a result of metrics.{function_name}, with at least one row.")


def _draw_calibration(
    rows: pd.DataFrame, keys: list[str], ax: Axes | None, is_smooth: bool
) -> Axes:
    ax = resolve_axes(ax, height=5.0)
    ax.axline((0, 0), slope=1, color="0.6", linestyle="--", linewidth=1)
    add_legend(ax, *_draw_estimates(ax, rows, "predicted", keys, is_smooth))
    limits = 0, min(1.05 * np.nanmax(rows[["predicted", "upper"]]), 1) or 1
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    label_axes(ax, "Predicted risk", "Observed risk")
    return ax


def _draw_estimates(
    ax: Axes, rows: pd.DataFrame, x: str, keys: list[str], is_smooth: bool
) -> tuple[list[Any], list[str], str]:
    """Draw a line with its intervals for each value of `keys`, and return the legend's contents."""
    series = dict(iter(rows.groupby(keys, sort=False)))
    lines = []
    for points, colour in zip(series.values(), get_colours(len(series)), strict=True):
        at, estimate, lower, upper = points[[x, "estimate", "lower", "upper"]].to_numpy().T
        if is_smooth and len(points) > 1:
            ax.fill_between(at, lower, upper, color=colour, alpha=0.15, linewidth=0)
            lines += ax.plot(at, estimate, color=colour)
        else:
            ax.vlines(at, lower, upper, color=colour, linewidth=1, alpha=0.6)
            lines += ax.plot(at, estimate, "o-", color=colour, markersize=4, clip_on=False)
    labels = [", ".join(map(format_label, key)) for key in series]
    return lines, labels, ", ".join(keys).capitalize()
