"""The figures of the documentation page."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from orsf_ref.core.arrays import Ints
from paper import summaries
from paper.summaries import EQUIVALENCE_MARGIN, METRICS, SETTING
from paper.techniques import TECHNIQUES

OURS, PUBLISHED, AORSF, BAND = "#0072b2", "#d55e00", "#555555", "#e8e8e8"


def plot_tasks(results: pd.DataFrame) -> Figure:
    """Show how far `fast` and aorsf are from the published mean on each task."""
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), METRICS, strict=True):
        table = summaries.compare_tasks(results, metric)
        rows = _label_rows(axes, list(table.index))
        error = 2 * table["error"]
        axes.barh(rows, 2 * error, left=-error, color=BAND, label="two standard errors")
        axes.axvline(0, color=PUBLISHED, linewidth=1)
        axes.plot(table["aorsf"] - table["published"], rows, "x", color=AORSF, label="aorsf")
        axes.plot(table["fast"] - table["published"], rows, "o", color=OURS, label="fast")
        axes.set_xlabel(f"{METRICS[metric]} less the published mean")
        axes.use_sticky_edges = False
    return _add_legend(figure)


def plot_posterior(posterior: pd.DataFrame, rows: pd.DataFrame) -> Figure:
    """Show the posterior differences from `fast`, and the published ones on the same tasks."""
    published = summaries.compute_published_differences(rows)
    names = list(published.index)
    figure = Figure(figsize=(9, 1.3 + 0.26 * len(names)), layout="constrained")
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), METRICS, strict=True):
        fit = posterior[posterior["metric"] == metric].set_index("learner").reindex(names)
        _label_rows(axes, names)
        axes.axvspan(
            -EQUIVALENCE_MARGIN, EQUIVALENCE_MARGIN, color=BAND, label="equivalent to fast"
        )
        axes.axvline(0, color=AORSF, linewidth=1)
        _plot_intervals(axes, fit, published[metric], "posterior mean, 95% interval")
        axes.set_xlabel(f"{METRICS[metric]} less that of fast")
    return _add_legend(figure)


def plot_importance(results: pd.DataFrame) -> Figure:
    """Show each technique's overall C in each setting, beside the published one."""
    means = summaries.summarize_overall_c(results)
    figure = Figure(figsize=(9, 5.2), layout="constrained")
    grid = figure.subplots(*means[SETTING].nunique(), sharex=True, sharey=True, squeeze=False)
    for axes, ((n, rho), setting) in zip(grid.flat, means.groupby(SETTING), strict=True):
        table = setting.set_index("technique").reindex(list(TECHNIQUES))
        _label_rows(axes, [f"{name} ({runs:.0f})" for name, runs in table["count"].items()])
        table["lower"], table["upper"] = (table["mean"] + z * table["sem"] for z in (-2, 2))
        _plot_intervals(axes, table, table["published"], "mean, two standard errors")
        axes.set_title(f"n = {n}, correlation {rho}", fontsize="medium")
    for axes in grid[-1]:
        axes.set_xlabel("C, relevant against junk")
    return _add_legend(figure)


def _plot_intervals(axes: Axes, table: pd.DataFrame, published: pd.Series, label: str) -> None:
    rows = np.arange(len(table))
    axes.hlines(rows, table["lower"], table["upper"], color=OURS)
    axes.plot(table["mean"], rows, "o", color=OURS, markersize=4, label=label)
    axes.plot(published, rows, "D", color=PUBLISHED, fillstyle="none", label="published")


def _label_rows(axes: Axes, names: list[str]) -> Ints:
    rows = np.arange(len(names))
    axes.set_yticks(rows, names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color=BAND, linewidth=0.5)
    axes.set_axisbelow(True)
    axes.locator_params(axis="x", nbins=6)
    return rows


def _add_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    return figure
