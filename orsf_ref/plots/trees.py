"""One tree: its splits and leaves, and how it partitions the plane of two predictors."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from orsf_ref.base import BaseForest
from orsf_ref.core.arrays import Floats
from orsf_ref.core.options import require_integer
from orsf_ref.inspection.replay import find_split_causes
from orsf_ref.inspection.tree import Rule, Tree
from orsf_ref.plots.figure import (
    PLAIN_TEXT,
    Axes,
    add_legend,
    format_label,
    get_colours,
    label_axes,
    resolve_axes,
)
from orsf_ref.utils.extras import import_extra

MAX_DEPTH = 5
MAX_TERMS = 5
"""The maximum number of terms that are shown for a split."""


def tree(
    forest: BaseForest,
    tree: int = 0,
    *,
    max_depth: int = 3,
    training_data: tuple[Any, ...] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree down to `max_depth`: each split's rule, and each leaf's survival curve.

    A row goes left if the rule holds. Below `max_depth`, the curves of a subtree's leaves are drawn
    together. Each inset spans times from 0 to the longest follow-up, and survival from 0 to 1.

    With competing risks, a leaf shows each cause's incidence instead; and given `training_data`,
    which is (X, y) or (X, y, sample_weight), a split shows the cause that it drew. With entry
    times, a leaf's curves span its follow-up, and its label gives its number of subjects.
    """
    view = Tree.of(forest, tree)
    nodes = dict(view.iterate_nodes(require_integer("max_depth", max_depth, 1, MAX_DEPTH)))
    frontier = [path for path in nodes if path + "L" not in nodes]
    depth = max(map(len, frontier))
    node_x = {path: index + 0.5 for index, path in enumerate(frontier)}
    for path in reversed(nodes):
        if path not in node_x:
            node_x[path] = (node_x[path + "L"] + node_x[path + "R"]) / 2
    ax = resolve_axes(ax, height=1.45 * (depth + 1), width=max(1.35 * len(frontier), 4))
    leaves = {path: node for path, node in view.iterate_nodes() if node < 0}
    split_causes = find_split_causes(view, training_data)
    for path, node in nodes.items():
        x, y = node_x[path], -len(path)
        if path:
            ax.plot([node_x[path[:-1]], x], [y + 1, y + 0.25], color="0.6", linewidth=1, zorder=0)
        if path in frontier:
            subtree = [leaf for leaf_path, leaf in leaves.items() if leaf_path.startswith(path)]
            inset = ax.inset_axes((x - 0.4, y - 0.25, 0.8, 0.5), transform=ax.transData)
            _draw_leaves(inset, view, subtree)
        else:
            box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": "0.4"}
            text = _format_rule(view.get_rule(node))
            if path in split_causes:
                text = f"cause {format_label(split_causes[path], 24)}\n{text}"
            ax.text(x, y, text, size=8, ha="center", va="center", ma="left", bbox=box, **PLAIN_TEXT)
    if causes := forest.forest_.causes:
        add_legend(ax, inset.lines[: len(causes)], causes, "Incidence of")
    ax.set(xlim=(0, len(frontier)), ylim=(-depth - 0.5, 0.45))
    ax.set_axis_off()
    return ax


def partition(
    forest: BaseForest, X: Any, tree: int = 0, *, cause: Hashable = None, ax: Axes | None = None
) -> Axes:
    """Draw how a tree of two numeric predictors partitions their plane, with the rows of `X`.

    Each leaf is a polygon, coloured by its mortality: that of `cause`, or of any event.
    """
    view, encoding = Tree.of(forest, tree, cause), forest.encoding_
    if [column.kind for column in encoding.columns] != ["numeric"] * 2:
        kinds = ", ".join(f"{c.name} ({c.kind})" for c in encoding.columns[:4])
        raise ValueError(
            f"A partition needs a forest of two numeric predictors; this one has "
            f"{len(encoding.columns)}: {kinds}{', ...' * (len(encoding.columns) > 4)}."
        )
    x = encoding.transform(forest.recode_predictors(X), policy=forest.input_policy)
    columns = [encoding.span(j).start for j in range(2)]
    x, scale, centre = x[:, columns], encoding.scale[columns], encoding.centre[columns]
    observed = -encoding.centre / encoding.scale  # Any missing-value indicator is 0.
    (left, bottom), (right, top) = x.min(axis=0) - 0.15, x.max(axis=0) + 0.15
    regions = {"": np.array([[left, bottom], [right, bottom], [right, top], [left, top]])}
    polygons, mortality = [], []
    for path, node in view.iterate_nodes():
        corners = regions.pop(path)
        if node >= 0:
            points = np.tile(observed, (len(corners), 1))
            points[:, columns] = corners
            margin = view.compute_margin(node, points, np.arange(len(corners)))
            regions[path + "L"] = _clip_polygon(corners, margin)
            regions[path + "R"] = _clip_polygon(corners, -margin)
        elif len(corners):
            polygons.append(corners * scale + centre)
            mortality.append(view.get_mortality(node))

    ax = resolve_axes(ax)
    collection = import_extra("matplotlib.collections", "plot").PolyCollection(
        polygons, array=mortality, cmap="YlOrRd", edgecolor="0.3", linewidth=0.7
    )
    ax.add_collection(collection)
    label = "Mortality" if cause is None else f"Mortality of cause {format_label(cause)}"
    ax.figure.colorbar(collection, ax=ax).set_label(label, **PLAIN_TEXT)
    ax.plot(*(x * scale + centre).T, "k.", markersize=2.5, alpha=0.5)
    ax.margins(0)
    label_axes(ax, *encoding.names)
    return ax


def _clip_polygon(corners: Floats, margin: Floats) -> Floats:
    """Return the part of a convex polygon where a linear function, `margin` at `corners`, is <= 0.

    >>> _clip_polygon(np.array([[0.0, 0], [2, 0], [0, 2]]), np.array([-1.0, 1, -1])).tolist()
    [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 2.0]]
    """
    clipped = []
    successors = np.roll(corners, -1, axis=0), np.roll(margin, -1)
    for corner, value, next_corner, next_value in zip(corners, margin, *successors, strict=True):
        if value <= 0:
            clipped.append(corner)
        if (value <= 0) != (next_value <= 0):
            clipped.append(corner + value / (value - next_value) * (next_corner - corner))
    return np.reshape(clipped, (-1, 2))


def _format_rule(rule: Rule) -> str:
    terms = [format_label(term, 30) for term in rule.format_terms(digits=3)]
    if len(terms) > MAX_TERMS:
        terms[MAX_TERMS - 1 :] = [f"+ {len(terms) - MAX_TERMS + 1} more terms"]
    return "\n".join([*terms, f"≤ {rule.threshold:.4g}"])


def _draw_leaves(ax: Axes, view: Tree, leaves: list[int]) -> None:
    max_time, is_single = view.forest.max_time_, len(leaves) == 1
    style: dict[str, Any] = {"linewidth": 1.5} if is_single else {"linewidth": 0.7, "alpha": 0.6}
    for leaf in leaves:
        times, survival, _ = view.get_curves(leaf)
        rows, incidences = view.get_follow_up(leaf), view.get_incidences(leaf)
        start, end = (rows.first_entry, rows.last_time) if rows else (0, max_time)
        curves = [np.append(0, curve) for curve in incidences.values()] or [np.append(1, survival)]
        for heights, colour in zip(curves, get_colours(len(curves)), strict=True):
            ax.step([start, *times, end], [*heights, heights[-1]], where="post", c=colour, **style)
    first, last = view.get_leaf_number(leaves[0]), view.get_leaf_number(leaves[-1])
    label = f"leaf {first}" if is_single else f"leaves {first} to {last}"
    ax.set_xlabel(f"{label}\n{rows.subjects:,} subjects" if is_single and rows else label, size=8)
    ax.set(xticks=[], yticks=[], ylim=(-0.05, 1.05))
    ax.update_datalim([(0, 0), (max_time, 1)])
    ax.margins(x=0)
