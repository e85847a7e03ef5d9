"""Every operation of the protocol, from the functions of `orsf_ref.reference` alone."""

from functools import partial

import numpy as np

from orsf_ref.core import Block, Cohort, Outcome, Settings
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.forest import WALD_CRITICAL
from orsf_ref.core.trees import CURVE_START, LeafRows, MaskedTrees, find_ticks
from orsf_ref.inputs import EncodedData
from orsf_ref.reference import draws, forest, pooling, rows, solvers, survival
from orsf_ref_conformance import messages
from orsf_ref_conformance.backend_operations import handle_forecast
from orsf_ref_conformance.schema import Json, Operations


def _create_node(table: EncodedData) -> rows.Node:
    return rows.create_cohort(table.x, table.outcome, table.weight)


def _sort_table(data: Json) -> EncodedData:
    node = _create_node(messages.read_table(data))
    return EncodedData(node.x[node.rows], node.outcome, node.case_weight)


def _handle_grow(request: Json) -> Json:
    table = _sort_table(request["data"])
    event_times, is_weighted = messages.read_event_times(request["data"]), np.ptp(table.weight) > 0
    ticks = find_ticks(event_times, table.outcome.time)
    cohort = Cohort(table.x, table.outcome, table.weight, bool(is_weighted), event_times, ticks)
    settings, solver = messages.read_settings(request), messages.read_solver(request)
    numbers = messages.read_tree_numbers(request)
    block = forest.grow_block(cohort, settings, solver, int(request["seed"]), numbers)
    return {"trees": messages.write_trees(block), "significant": block.significant.tolist()}


def _handle_predict(request: Json) -> Json:
    (block,), (x, use) = messages.read_forest(request).blocks, messages.read_rows(request)
    leaves = forest.find_leaves(block.arrays, x, use)
    if block.leaf_rows is None:
        arrays = _average_leaves(request, block, x, use)
    else:
        cohort = _create_node(_sort_table(request["data"]))
        distinct, index = np.unique(leaves.T, axis=0, return_inverse=True)
        results = [_pool_leaves(request, cohort, block.leaf_rows, row) for row in distinct]
        arrays = {name: np.array([r[name] for r in results])[index] for name in results[0]}
    return messages.write_arrays({"leaves": leaves, **arrays})


def _average_leaves(request: Json, block: Block, x: Floats, use: Bools | None) -> Json:
    trees, weight, n_event_times = block.arrays, block.leaf_weight, len(request["event_times"])
    ticks = find_ticks(np.array(request["event_times"]), request["times"])
    arrays: Json = {"mortality": forest.predict_mortality(trees, x, n_event_times, weight, use)}
    for curve in CURVE_START:
        if weight is None:
            total = forest.sum_curves([MaskedTrees(trees, use)], curve, x, ticks)
            arrays[curve] = total / (len(trees.root) if use is None else use.sum(axis=0)[:, None])
        else:
            arrays[curve] = forest.predict_curve(trees, curve, x, ticks, use, weight)
    if block.incidence is not None:
        incidence = forest.predict_incidence(block, x, np.arange(-1, n_event_times), use)
        arrays |= {"incidence": incidence[:, :, ticks + 1], "cause_mortality": incidence.sum(2)}
    return arrays


def _pool_leaves(request: Json, cohort: rows.Node, leaf_rows: LeafRows, leaves: Ints) -> Json:
    arguments = cohort, leaf_rows, leaves[leaves >= 0]
    start = {"start": request["start"]} if "start" in request else {}
    curves, incidence = pooling.predict_pooled_curves(*arguments, **start)
    index = curves.times.searchsorted(request["times"], "right")
    arrays: Json = {"mortality": pooling.predict_pooled_mortality(*arguments)}
    for curve, initial_value in CURVE_START.items():
        arrays[curve] = np.append(initial_value, getattr(curves, curve))[index]
    if causes := range(1, len(incidence) + 1):
        arrays["incidence"] = np.insert(incidence, 0, 0.0, axis=1)[:, index]
        arrays["cause_mortality"] = [
            pooling.predict_pooled_mortality(*arguments, c) for c in causes
        ]
    return arrays


def _handle_uniform(request: Json) -> Json:
    return {"uniform": [draws.uniform(int(request["key"]), j) for j in range(request["size"])]}


def _handle_permutation(request: Json) -> Json:
    return {"cards": list(draws.sample_without_replacement(request["size"], int(request["key"])))}


def _handle_sample(request: Json) -> Json:
    outcome = Outcome(np.zeros(request["rows"]), np.ones(request["rows"], bool))
    key = draws.derive_tree_key(int(request["seed"]), request["tree"])
    settings = Settings(1, request["size"], request["bootstrap"])
    return {"counts": rows.draw_in_bag_counts(outcome, key, settings).tolist()}


def _handle_curves(request: Json) -> Json:
    node = _create_node(messages.read_table(request["data"]))
    incidence = survival.estimate_incidence(node) if node.outcome.causes else None
    curves = survival.estimate_curves(node)._asdict()
    return messages.write_arrays({**curves, "incidence": incidence})


def _handle_statistic(request: Json) -> Json:
    node = _create_node(messages.read_table_for_cause(request))
    x = node.x[node.rows, 0]
    return {
        "statistic": survival.compute_statistic(node, x[None] == x.min(), request["rule"]).item()
    }


def _handle_solve(request: Json) -> Json:
    node, solver = (
        _create_node(messages.read_table_for_cause(request)),
        messages.read_solver(request),
    )
    solution = solvers.solve(node, list(range(node.x.shape[1])), 0, solver)
    significant = (solution.wald > WALD_CRITICAL).astype(int)
    return {"coefficients": solution.coefficients[0].tolist(), "significant": significant.tolist()}


REFERENCE_OPERATIONS: Operations = {
    "grow": _handle_grow,
    "predict": _handle_predict,
    "uniform": _handle_uniform,
    "deal": _handle_permutation,
    "sample": _handle_sample,
    "curves": _handle_curves,
    "statistic": _handle_statistic,
    "solve": _handle_solve,
    "forecast": partial(handle_forecast, _handle_grow, _handle_predict),
}
