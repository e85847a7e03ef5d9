"""Replay one node with `orsf_ref.reference`. Its draws depend only on the seed, tree and path."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.base import BaseForest
from orsf_ref.core import Settings, Solver
from orsf_ref.inputs import Encoding
from orsf_ref.inspection.traces import AttemptTrace, NodeResult, NodeTrace
from orsf_ref.inspection.tree import Rule, Tree, format_node
from orsf_ref.reference import draws
from orsf_ref.reference.cox import Ties, compute_cox_derivatives, standardize_columns
from orsf_ref.reference.rows import Node, compute_size, create_cohort, draw_tree_sample
from orsf_ref.reference.split import (
    Attempt,
    Cut,
    censor_other_causes,
    compute_threshold,
    find_eligible_causes,
    project,
)
from orsf_ref.reference.survival import count_events
from orsf_ref.reference.tree import Split, make_attempts


def trace(
    forest: BaseForest,
    X: Any,
    y: Any,
    tree: int = 0,
    node: str = "",
    sample_weight: ArrayLike | None = None,
) -> NodeTrace:
    """Replay the growth of a node: its rows, each attempt, and why it is a split or a leaf.

    `X`, `y` and `sample_weight` are the training data. `node` is a path such as "LR".

    >>> from orsf_ref import ObliqueSurvivalForest, datasets
    >>> X, y = datasets.load_veteran()
    >>> root = trace(ObliqueSurvivalForest(1, random_state=0).fit(X, y), X, y)
    >>> int(root.rows["count"].sum()) == len(X), root.outcome
    (True, 'split')
    """
    view, solver = Tree.of(forest, tree), forest.fitted_solver()
    data, settings = forest.training_table(X, y, sample_weight), view.block.settings
    reference, sample, key = _find_node(
        view, create_cohort(data.x, data.outcome, data.weight), node
    )
    rows, count = _tabulate_rows(sample), sample.count.astype(np.int64)
    result, reason = _explain_leaf(sample, settings, solver)
    attempts = make_attempts(sample, key, settings, solver) if result == "no cut" else []
    if cut := attempts[-1].best_cut if attempts else None:
        n_left, n_right = count @ cut.left, count @ ~cut.left
        result, reason = "split", f"It splits: {n_left:,} rows go left, and {n_right:,} right."
        if sample.outcome.entry is not None:
            reason += " They belong to {:,} and {:,} subjects.".format(*_compute_sizes(sample, cut))
    traces = [_trace_attempt(a, sample, forest.encoding_, settings, solver) for a in attempts]

    if reference < 0:
        curves = pd.DataFrame(view.get_curves(reference)._asdict())
        incidences = view.get_incidences(reference).items()
        curves = curves.assign(**{f"incidence({cause})": curve for cause, curve in incidences})
        curves = curves.set_index("times").rename_axis("time")
        return NodeTrace(tree, node, rows, traces, result, reason, curves, cut is None)
    stored_left = view.compute_margin(reference, sample.x, sample.rows) <= 0
    matches_forest = cut is not None and np.array_equal(cut.left, stored_left)
    return NodeTrace(tree, node, rows, traces, result, reason, None, matches_forest)


def find_split_causes(view: Tree, training_data: tuple[Any, ...] | None) -> dict[str, Hashable]:
    """Replay a tree's splits on the arguments of `fit`, and return each one's cause by its path.

    The result is empty without `training_data`, or without competing risks.
    """
    if training_data is None or not (labels := view.forest.forest_.causes):
        return {}
    data, solver = view.forest.training_table(*training_data), view.forest.fitted_solver()
    cohort, causes = create_cohort(data.x, data.outcome, data.weight), {}
    for path in (path for path, reference in view.iterate_nodes() if reference >= 0):
        _, node, key = _find_node(view, cohort, path)
        attempts = make_attempts(node, key, view.block.settings, solver)
        if attempts and attempts[-1].best_cut and (cause := attempts[-1].cause):
            causes[path] = labels[cause - 1]
    return causes


def _find_node(view: Tree, cohort: Node, path: str) -> tuple[int, Node, int]:
    """Redraw the tree's sample, and follow `path`. Return the node's reference, rows and key."""
    if not isinstance(path, str) or path.strip("LR"):
        raise ValueError(f'node must be a path of L and R, such as "LR", or ""; got {path!r}.')
    reference, key = view.root, draws.derive_tree_key(view.block.seed, view.block.trees[view.index])
    block, number = view.block, view.block.trees[view.index]
    node = cohort.select_rows(draw_tree_sample(cohort.outcome, block.seed, number, block.settings))
    for depth, side in enumerate(path):
        if reference < 0:
            raise ValueError(f"The tree has no node {path}: {format_node(path[:depth])} is a leaf.")
        node = node.select_rows(
            (view.compute_margin(reference, node.x, node.rows) <= 0) == (side == "L")
        )
        reference = view.get_child(reference, side)
        key = draws.derive_child_key(key, draws.LEFT if side == "L" else draws.RIGHT)
    return reference, node, key


def _tabulate_rows(node: Node) -> pd.DataFrame:
    outcome, cause = node.outcome, node.outcome.cause
    columns = {
        "entry": outcome.entry,
        "time": outcome.time,
        "event": outcome.event,
        "cause": None
        if cause is None
        else pd.Categorical.from_codes(cause - 1, pd.Index(outcome.causes)),
        "subject": outcome.subject,
        "count": node.count.astype(np.int64),
        "weight": node.case_weight,
    }
    present = {name: values for name, values in columns.items() if values is not None}
    return pd.DataFrame(present, pd.Index(node.rows, name="row"))


def _compute_sizes(node: Node, cut: Cut) -> list[int]:
    """Return the sizes of the left and the right child (clause 2.4)."""
    return [int(compute_size(node.select_rows(side))) for side in (cut.left, ~cut.left)]


def _explain_leaf(node: Node, settings: Settings, solver: Solver) -> tuple[NodeResult, str]:
    """Return the limit that makes a node a leaf, or else the result if every attempt fails."""
    events, size_unit = count_events(node), "rows" if node.outcome.entry is None else "subjects"
    n_events, n_event_rows, suffix = events.sum(), np.count_nonzero(events), ""
    if (cause := node.outcome.cause) is not None:
        n_events, suffix = np.bincount(cause, events).max(), " of one cause"
        n_event_rows = np.bincount(cause)[find_eligible_causes(node, settings)].max(initial=0)
    limits: list[tuple[NodeResult, str, Any, int]] = [
        ("too few rows", size_unit, compute_size(node), settings.min_rows_to_split),
        ("too few events", f"events{suffix}", n_events, settings.min_events_to_split),
        ("too few events", f"distinct event rows{suffix}", n_event_rows, solver.events_per_column),
    ]
    for result, unit, size, minimum in limits:
        if size < minimum:
            return result, f"It is a leaf: a split needs {minimum:,} {unit}, and it has {size:g}."
    return "no cut", "It is a leaf: no attempt found a cut."


def _trace_attempt(
    attempt: Attempt, node: Node, encoding: Encoding, settings: Settings, solver: Solver
) -> AttemptTrace:
    """Convert an attempt to the user's units."""
    censored, events, label = node, count_events(node), None
    if cause := attempt.cause:
        censored, label = censor_other_causes(node, cause)[0], node.outcome.causes[cause - 1]
        events = events * (node.outcome.cause == cause)
    columns, candidates = attempt.columns, attempt.solution.coefficients
    # The converted threshold 0 is the shift that the change of units adds to a projection.
    rules = [Rule.from_split(Split(columns, beta, 0.0), encoding) for beta in candidates]
    names, shift = rules[0].names, np.array([rule.threshold for rule in rules])
    x = node.get_columns(columns)
    projection = np.column_stack([project(x, beta) for beta in candidates]) + shift

    z, scale = standardize_columns(censored, censored.get_columns(columns))
    centred = z * scale * encoding.scale[columns]
    ties: Ties = getattr(solver, "ties", "efron")
    at_zero = compute_cox_derivatives(censored, centred, np.zeros(len(columns)), ties)

    dtypes = {"direction": int, "threshold": float, "rows_left": int, "events_left": int}
    dtypes |= {"statistic": float, "won": bool}
    cuts = [
        (
            cut.candidate,
            compute_threshold(cut.projection, cut.left) + shift[cut.candidate],
            node.count @ cut.left,
            events @ cut.left,
            cut.score,
            cut is attempt.best_cut,
        )
        for cut in attempt.cuts
    ]
    table = pd.DataFrame(cuts, columns=list(dtypes)).astype(dtypes).rename_axis("cut")
    if node.outcome.entry is not None:
        sizes = np.array([_compute_sizes(node, cut) for cut in attempt.cuts], int).reshape(-1, 2)
        table.insert(3, "subjects_left", sizes[:, 0])
        table.insert(4, "subjects_right", sizes[:, 1])
    return AttemptTrace(
        columns=names,
        score=pd.Series(at_zero.score, names, name="score"),
        information=pd.DataFrame(at_zero.information, names, names),
        coefficients=pd.DataFrame([rule.coefficients for rule in rules], columns=names),
        projection=pd.DataFrame(projection, pd.Index(node.rows, name="row")),
        cuts=table,
        reason=_explain_attempt(attempt, censored, settings, solver),
        cause=label,
    )


def _explain_attempt(attempt: Attempt, node: Node, settings: Settings, solver: Solver) -> str:
    if (n_event_rows := np.count_nonzero(node.outcome.event)) < solver.events_per_column:
        minimum_rows = f"{solver.events_per_column:,} distinct event rows"
        return f"A column needs {minimum_rows}, and this cause has {n_event_rows:,}."
    if not attempt.columns:
        return "No column varies among the rows at risk."
    if not attempt.solution.coefficients.any():
        return "Every coefficient is 0."
    if not attempt.cuts:
        return "No cut leaves both children large enough."
    relation = "reaches" if attempt.best_cut else "is under"
    best_score, minimum = max(cut.score for cut in attempt.cuts), settings.min_split_statistic
    return f"The best {settings.split_rule} statistic, {best_score:.5g}, {relation} {minimum:g}."
