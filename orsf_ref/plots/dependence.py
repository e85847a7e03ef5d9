"""Partial dependence: a line for a numeric variable, and points for a categorical one."""

import math
from typing import Any

import numpy as np
import pandas as pd

from orsf_ref.plots.figure import (
    PLAIN_TEXT,
    Axes,
    add_legend,
    describe_prediction,
    format_label,
    get_colours,
    label_axes,
    resolve_axes,
)

MAX_CURVES = 200
"""The maximum number of individual curves that are drawn, from evenly spaced rows."""

MAX_TICKS = 30


def partial_dependence(
    table: pd.DataFrame,
    *,
    curves: pd.DataFrame | None = None,
    spread: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw a result of `effects.partial_dependence` along its first variable.

    Each cause, each time and each value of the other variables has its own line. If the table has
    confidence limits, they are drawn as a band.

    Parameters
    ----------
    table
        The partial dependence.
    curves
        The `effects.individual_curves` on the same grid, to draw faintly behind it.
    spread
        Whether to show the range of the middle 95% of the rows' predictions.
    """
    if not isinstance(table, pd.DataFrame) or "mean" not in table:
        raise TypeError("Expected a table from effects.partial_dependence.")
    if curves is not None and not curves.columns.equals(table.index):
        raise ValueError("curves must have the same grid and times as table.")
    ax = resolve_axes(ax)
    x_level, *levels = (table.index.get_level_values(k) for k in range(table.index.nlevels))
    has_one_time = levels and levels[-1].name == "time" and levels[-1].nunique() == 1
    y_label = describe_prediction(
        str(table.columns.name or "prediction"),
        table.attrs.get("cause"),
        table.attrs.get("given_survival_to"),
        levels.pop()[0] if has_one_time else None,
    )
    keys = [", ".join(format_label(level[i], 20) for level in levels) for i in range(len(table))]
    line_index = pd.MultiIndex.from_arrays([keys, *levels]).factorize()[0]
    n_lines, is_numeric = line_index.max() + 1, x_level.dtype.kind in "iuf"
    x = x_level.to_numpy() if is_numeric else _lay_out_categories(ax, x_level, line_index / n_lines)

    lines, names = [], []
    for k, colour in enumerate(get_colours(n_lines)):
        rows = np.flatnonzero(line_index == k)
        rows = rows[np.argsort(x[rows])]
        mean = table["mean"].to_numpy()[rows]
        if curves is not None:
            sample = curves.iloc[:: math.ceil(len(curves) / MAX_CURVES), rows].to_numpy()
            ax.plot(x[rows], sample.T, color=colour, linewidth=0.5, alpha=0.2)
        for prefix in [""] * spread + ["confidence_"] * ("confidence_lower" in table):
            lower, upper = table[[f"{prefix}lower", f"{prefix}upper"]].to_numpy()[rows].T
            if is_numeric:
                ax.fill_between(x[rows], lower, upper, color=colour, alpha=0.15, linewidth=0)
            else:
                ax.vlines(x[rows], lower, upper, color=colour, alpha=0.5)
        style = ".-" if is_numeric else "o"
        lines += ax.plot(x[rows], mean, style, color=colour, linewidth=2, zorder=3)
        names.append(keys[rows[0]])
    label_axes(ax, x_level.name, y_label)
    if levels:
        add_legend(ax, lines, names, ", ".join(format_label(level.name, 20) for level in levels))
    return ax


def _lay_out_categories(ax: Axes, values: pd.Index[Any], offset: Any) -> Any:
    """Label the x axis with the categories, and return each value's x, shifted by its `offset`."""
    codes, categories = values.factorize()
    ticks = range(0, len(categories), math.ceil(len(categories) / MAX_TICKS))
    names = [format_label(categories[k], 22) for k in ticks]
    style = PLAIN_TEXT
    if len(names) * max(map(len, names)) > (48 if offset.any() else 64):  # They would overlap.
        style = style | {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, names, **style)
    ax.set_xlim(-0.5, len(categories) - 0.5)
    return codes + 0.4 * (offset - offset.mean())
