"""The report's plots, as embedded SVG images. A browser runs no script in an image."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from orsf_ref import plots

_STYLE = {
    "svg.fonttype": "none",  # The browser renders the text, so any writing system is displayed.
    "svg.hashsalt": "orsf",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def draw_calibration(groups: pd.DataFrame, curves: pd.DataFrame) -> str:
    """Draw the forest's calibration `groups` as points, over each model's smooth curve."""

    def draw(ax: Any) -> None:
        plots.calibration(groups, ax=ax).lines[-1].set_linestyle("none")
        limit, n_lines = ax.get_xlim()[1], len(ax.lines)
        if len(curves):
            limit = max(limit, plots.calibration_curve(curves, ax=ax).get_xlim()[1])
        ax.set(xlim=(0, limit), ylim=(0, limit))
        names = curves["model"].unique()
        ax.legend(ax.lines[n_lines + 1 :], names, loc="lower right", frameon=False)

    return _render_svg(draw, height=3.6)


def draw_decision_curves(scores: pd.DataFrame) -> str:
    """Draw the net benefit at one horizon."""

    def draw(ax: Any) -> None:
        plots.decision_curve(scores, ax=ax)
        legend = ax.get_legend()
        legend.set_bbox_to_anchor(None)
        legend.set_loc("upper right")

    return _render_svg(draw, height=3.2)


def draw_effects(tables: Sequence[pd.DataFrame]) -> list[str]:
    """Draw tables of partial dependence, all on one scale so that they can be compared."""
    y_limit = 1.08 * max((table["mean"].max() for table in tables), default=1)

    def draw(table: pd.DataFrame, ax: Any) -> None:
        plots.partial_dependence(table, ax=ax).set_ylim(0, y_limit or 1)

    return [_render_svg(partial(draw, table), height=2.9) for table in tables]


def _render_svg(draw: Callable[..., object], height: float) -> str:
    """Return the data URL of a figure that fits a phone's screen. `height` is in inches."""
    from matplotlib import style
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(4.2, height), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
