"""A tree as a table, and a row's decision path as sentences."""

from typing import Any

import numpy as np
import pandas as pd

from orsf_ref.base import BaseForest
from orsf_ref.core.options import require_integer
from orsf_ref.inspection.replay import find_split_causes
from orsf_ref.inspection.tree import Tree, format_node


def node_table(
    forest: BaseForest, tree: int = 0, *, training_data: tuple[Any, ...] | None = None
) -> pd.DataFrame:
    """Return a tree's nodes in preorder, indexed by path.

    The columns have two levels. "node" holds the depth, a split's threshold, and a leaf's number
    and mortality; after a weighted fit, also its weight (clause 3.9). "coefficient" holds each
    encoded column that the tree uses, per unit of the user's column, with NaN where a node did not
    draw it. A row goes left if its sum of coefficient * value is at most the threshold.

    With entry times, "node" also holds a leaf's number of `subjects` by in-bag count, and their
    `first_entry` and `last_time`. With competing risks, "incidence" holds each cause's incidence
    after a leaf's last event. Given `training_data`, which is (X, y) or (X, y, sample_weight),
    "node" also holds the `cause` that each split drew.

    >>> from orsf_ref import ObliqueSurvivalForest, datasets
    >>> forest = ObliqueSurvivalForest(1, random_state=0).fit(*datasets.load_veteran())
    >>> node_table(forest)["node"].columns.tolist()
    ['depth', 'threshold', 'leaf', 'mortality']
    """
    view = Tree.of(forest, tree)
    nodes = dict(view.iterate_nodes())
    rules = {path: view.get_rule(node) for path, node in nodes.items() if node >= 0}
    leaves = {path: node for path, node in nodes.items() if node < 0}
    paths = pd.Index(list(nodes), name="path")
    properties = {
        "depth": paths.str.len(),
        "threshold": pd.Series({path: rule.threshold for path, rule in rules.items()}, dtype=float),
        "leaf": pd.Series(
            {p: view.get_leaf_number(leaf) for p, leaf in leaves.items()}, dtype="Int64"
        ),
        "mortality": pd.Series({path: view.get_mortality(leaf) for path, leaf in leaves.items()}),
    }
    if (leaf_weight := view.block.leaf_weight) is not None:
        properties["weight"] = pd.Series({p: leaf_weight[~leaf] for p, leaf in leaves.items()})
    if causes := find_split_causes(view, training_data):
        properties["cause"] = pd.Series(causes, dtype=object)
    nodes_table = pd.DataFrame(properties, paths)
    if forest.forest_.follow_up:
        follow_up = pd.DataFrame(list(map(view.get_follow_up, leaves.values())), list(leaves))
        nodes_table = nodes_table.join(follow_up.astype({"subjects": "Int64"}))
    tables = {"node": nodes_table}
    if forest.forest_.causes:
        incidences = list(map(view.get_final_incidences, leaves.values()))
        tables["incidence"] = pd.DataFrame(incidences, list(leaves)).reindex(paths)
    terms = [dict(zip(rule.columns, rule.coefficients, strict=True)) for rule in rules.values()]
    coefficients = pd.DataFrame(terms, index=list(rules)).reindex(paths).sort_index(axis=1)
    coefficients.columns = [forest.encoding_.encoded_names[int(j)] for j in coefficients.columns]
    return pd.concat({**tables, "coefficient": coefficients}, axis=1)


def row_path(forest: BaseForest, X: Any, tree: int = 0, row: int = 0) -> list[str]:
    """Describe the decision path of the row at position `row` of `X`, in a sentence per node.

    A missing value counts as its imputed value. An ordered category counts as its
    score 0, 1, 2, ...
    """
    X = forest.recode_predictors(X)
    view, x = Tree.of(forest, tree), forest.encoding_.transform(X, policy=forest.input_policy)
    rows = np.array([require_integer("row", row, 0, len(x) - 1)])
    sentences, path, node = [], "", view.root
    while node >= 0:
        rule, margin = view.get_rule(node), view.compute_margin(node, x, rows).item()
        relation, side = ("above", "right") if margin > 0 else ("at most", "left")
        value, threshold = _format_distinctly(rule.threshold + margin, rule.threshold)
        sentences.append(
            f"At {format_node(path)}, {rule.format_sum()} is {value}. "
            f"That is {relation} {threshold}, so the row goes {side}."
        )
        path += side[0].upper()
        node = view.get_child(node, path[-1])
    return [*sentences, f"It ends at {format_node(path)}, {_describe_leaf(view, node)}"]


def _describe_leaf(view: Tree, leaf: int) -> str:
    times, survival, _ = view.get_curves(leaf)
    curve = f"falls to {survival[-1]:.3g} by time {times[-1]:g}" if len(times) else "stays at 1"
    sentences = [
        f"which is leaf {view.get_leaf_number(leaf)}.",
        f"There survival {curve}, and the mortality is {view.get_mortality(leaf):.4g}.",
    ]
    if incidences := view.get_final_incidences(leaf):
        values = ", ".join(f"{value:.3g} for cause {c!r}" for c, value in incidences.items())
        sentences.append(f"The incidences reach {values}.")
    if rows := view.get_follow_up(leaf):
        sentences.append(
            f"It holds {rows.subjects:,} subjects, who were followed between times "
            f"{rows.first_entry:g} and {rows.last_time:g}."
        )
    return " ".join(sentences)


def _format_distinctly(a: float, b: float) -> tuple[str, str]:
    """Format two numbers with 4 significant digits, or with as many as make them differ."""
    digits = next((n for n in range(4, 17) if f"{a:.{n}g}" != f"{b:.{n}g}"), 4)
    return f"{a:.{digits}g}", f"{b:.{digits}g}"
