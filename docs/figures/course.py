"""The course's own pictures. Each takes the variables that its page's examples have left."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from scipy.special import logsumexp

from orsf_ref import plots

type Results = dict[str, Any]

BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"


def draw_penguins(page: Results) -> Figure:
    """Draw the three species, over the regions of the two classification trees."""
    figure = Figure(figsize=(7.4, 3.6), layout="constrained")
    names, colours = np.unique(page["species"]), [ORANGE, BLUE, GREEN]
    flipper, bill = np.meshgrid(np.linspace(168, 235, 500), np.linspace(30, 61, 500))
    trees = {"Axis-based": page["axis_tree"].predict, "Oblique": page["predict_oblique"]}
    axes = figure.subplots(1, 2, sharey=True)
    for ax, (title, predict) in zip(axes, trees.items(), strict=True):
        predicted = predict(np.column_stack([flipper.ravel(), bill.ravel()]))
        region = np.searchsorted(names, predicted.astype(str)).reshape(flipper.shape)
        ax.contourf(
            flipper, bill, region, [-1, 0.5, 1.5, 3], cmap=ListedColormap(colours), alpha=0.15
        )
        for name, colour, marker in zip(names, colours, "o^s", strict=True):
            birds = page["size"][page["species"] == name]
            ax.plot(*birds.T, marker, color=colour, markersize=3, label=name)
        ax.set(title=title, xlabel="Flipper length, mm")
    axes[0].set_ylabel("Bill length, mm")
    axes[1].legend(loc="lower right", frameon=False, handletextpad=0, markerscale=1.8)
    return figure


def draw_oblique(page: Results) -> Figure:
    """Draw the true risk, beside the risk that one tree of each kind predicts."""
    figure = Figure(figsize=(8, 2.85), layout="constrained")
    axes = figure.subplots(1, 3, sharey=True)
    X, line = page["X"][:1000], np.linspace(-1, 1, 200)
    truth = 1 - np.exp(-np.exp(2 * np.add.outer(line, line)))
    image = axes[0].pcolormesh(line, line, truth, cmap="YlOrRd", vmin=0, vmax=1)
    for ax, forest in zip(axes[1:], [page["axis_based"], page["oblique"]], strict=True):
        # Take the leaves' outlines from the library's plot, and colour them by risk.
        (drawn,) = plots.partition(forest, X, ax=Figure().subplots()).collections
        leaves = [np.asarray(path.vertices) for path in drawn.get_paths()]
        risk = forest.predict_risk(np.array([leaf.mean(axis=0) for leaf in leaves]), [1])[:, 0]
        style = {"cmap": image.cmap, "norm": image.norm, "edgecolor": "0.2", "linewidth": 0.7}
        ax.add_collection(PolyCollection(leaves, array=risk, **style))
    for ax, title in zip(axes, ["The truth", "An axis-based tree", "An oblique tree"], strict=True):
        ax.set(title=title, xlabel="$x_1$", xlim=(-1, 1), ylim=(-1, 1))
        ax.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    axes[0].set_ylabel("$x_2$")
    figure.colorbar(image, ax=axes, label="Risk of death by time 1", pad=0.02)
    return figure


def draw_newton(page: Results) -> Figure:
    """Draw the six patients' log partial likelihood, and the first step up it."""
    x, time, event = page["x"], page["time"], page["event"]
    size, treated = np.meshgrid(np.linspace(-0.4, 1.9, 150), np.linspace(-2.6, 0.8, 150))
    eta = np.stack([size, treated], axis=-1) @ x.T
    terms = [eta[..., e] - logsumexp(eta[..., time >= time[e]], -1) for e in np.flatnonzero(event)]

    figure = Figure(figsize=(6, 3.8), layout="constrained")
    ax = figure.subplots()
    heights = [-5, -4.5, -4, -3.5, -3, -2.8, -2.7, -2.65]
    style: dict[str, Any] = {"colors": "0.6", "linewidths": 0.8, "linestyles": "solid"}
    ax.clabel(ax.contour(size, treated, np.sum(terms, axis=0), heights, **style), fontsize=8)
    ax.annotate("", page["beta"], (0, 0), arrowprops={"arrowstyle": "->", "color": ORANGE, "lw": 2})
    points = [("Start", (0, 0), "k"), ("One step", page["beta"], ORANGE)]
    for name, point, colour in [*points, ("Maximum", page["maximum"], BLUE)]:
        ax.plot(*point, "o", color=colour)
        label = ax.annotate(name, point, (8, 2), textcoords="offset points", color=colour)
        label.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 1})
    ax.set(xlabel="Coefficient of tumour size", ylabel="Coefficient of treatment")
    return figure


def draw_average(page: Results) -> Figure:
    """Draw one patient's curve in some trees, and in the whole forest."""
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    ax = figure.subplots()
    years, curves = np.append(0, page["times"]) / 365.25, np.insert(page["by_tree"], 0, 1, axis=1)
    trees = ax.step(years, curves[:30].T, where="post", color="0.75", linewidth=0.7)
    (forest,) = ax.step(years, curves.mean(axis=0), where="post", color=BLUE, linewidth=2.5)
    labels = ["One tree", "The forest"]
    figure.legend([trees[0], forest], labels, loc="outside upper center", ncols=2, frameon=False)
    ax.set(xlabel="Years", ylabel="Survival", xlim=(0, years[-1]))
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def draw_one_step(page: Results) -> Figure:
    """Draw the ranks of a root's rows after one step, against those at convergence."""
    figure = Figure(figsize=(6.4, 3.3), layout="constrained")
    order = np.argsort(page["agreement"])
    roots = {"The median root": order[len(order) // 2], "The worst root": order[0]}
    axes = figure.subplots(1, 2, sharey=True)
    for ax, (title, root) in zip(axes, roots.items(), strict=True):
        fast, converged = page["pairs"][root]
        ax.plot(converged.rank(), fast.rank(), ".", color=BLUE, markersize=4)
        ax.set(title=f"{title}: {page['agreement'][root]:.2f}", xlabel="Rank at convergence")
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("Rank after one step")
    return figure


FIGURES: dict[str, dict[str, Callable[[Results], Figure]]] = {
    "course/splits.md": {"penguins.png": draw_penguins, "oblique.png": draw_oblique},
    "course/newton.md": {"newton.png": draw_newton},
    "course/forest.md": {"average.png": draw_average},
    "course/one-step.md": {"one-step.png": draw_one_step},
}
