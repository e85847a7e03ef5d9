"""`grow` and `predict` for any Python backend, and the other operations from the NumPy core."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from orsf_ref.core import Backend, Block, Nodes, NumpyBackend, Settings, draws
from orsf_ref.core.arrays import Bools
from orsf_ref.core.batching.subjects import Subjects
from orsf_ref.core.cohort import sample_counts
from orsf_ref.core.curves import leaf_curves, leaf_incidence
from orsf_ref.core.forest import WALD_CRITICAL
from orsf_ref.core.leaf_weights import fill_leaf_weight
from orsf_ref.core.solver_checks import solve_and_validate
from orsf_ref.core.split_rules import concordance, logrank
from orsf_ref.core.tree_validation import find_layout_error
from orsf_ref.ensemble.evaluator import Evaluator
from orsf_ref.ensemble.out_of_bag import OutOfBagMasks
from orsf_ref.ensemble.prediction_spec import MORTALITY, PredictionSpec
from orsf_ref_conformance import messages
from orsf_ref_conformance.messages import UnsupportedError
from orsf_ref_conformance.schema import Json, Operations


def handle_grow(backend: Backend, request: Json) -> Json:
    """Grow one block of trees."""
    solver = messages.read_solver(request)
    if not backend.supports(solver):
        raise UnsupportedError(f"the backend lacks the solver {request['solver']}")
    cohort = messages.read_table(request["data"]).create_cohort()
    settings, trees = messages.read_settings(request), messages.read_tree_numbers(request)
    block = backend.grow(cohort, settings, solver, int(request["seed"]), trees)
    if not find_layout_error(block.arrays, cohort.x.shape[1], len(cohort.event_times)):
        block = fill_leaf_weight(block, cohort)  # The runner reports an invalid layout.
    return {"trees": messages.write_trees(block), "significant": block.significant.tolist()}


class _RequestedMasks(OutOfBagMasks):
    """The `use` of a request, without the library's correction of out-of-bag means."""

    def __init__(self, use: Bools) -> None:
        self._use, self.n_trees, self.baselines = use, use.sum(axis=0), None

    def get_mask(self, block: Block, rows: slice) -> Bools:
        return np.ascontiguousarray(self._use[:, rows])


def handle_predict(backend: Backend, request: Json) -> Json:
    """Predict as a fitted forest does."""
    forest, x, use = messages.read_forest(request), *messages.read_rows(request)
    evaluator = Evaluator(forest, backend, x, 1, None if use is None else _RequestedMasks(use))
    spec = PredictionSpec("survival", tuple(map(float, request["times"])), 0, request.get("start"))
    arrays = {
        "leaves": backend.find_leaves(forest.blocks[0].arrays, x, use),
        "survival": evaluator.evaluate(spec),
        "cumulative_hazard": evaluator.evaluate(replace(spec, kind="cumulative_hazard")),
        "mortality": evaluator.evaluate(MORTALITY)[:, 0],
    }
    if forest.causes:
        arrays["incidence"] = evaluator.evaluate_causes(replace(spec, kind="risk"))
        arrays["cause_mortality"] = evaluator.evaluate_causes(MORTALITY)[:, :, 0]
    return messages.write_arrays(arrays)


def handle_forecast(
    grow: Callable[[Json], Json], predict: Callable[[Json], Json], request: Json
) -> Json:
    """Grow trees, and predict from them."""
    return predict(messages.create_predict_request(request, grow(request)["trees"]))


def _handle_uniform(request: Json) -> Json:
    return {"uniform": draws.uniform(int(request["key"]), np.arange(request["size"])).tolist()}


def _handle_permutation(request: Json) -> Json:
    key = np.array([int(request["key"])], np.uint64)
    sampler = draws.FisherYatesSampler.from_range(request["size"], key)
    return {"cards": sampler.sample(request["size"])[:, 0].tolist()}


def _handle_sample(request: Json) -> Json:
    settings, tree = Settings(1, request["size"], request["bootstrap"]), request["tree"]
    counts = sample_counts(request["rows"], settings, int(request["seed"]), range(tree, tree + 1))
    return {"counts": counts[0].tolist()}


def _handle_curves(request: Json) -> Json:
    cohort = messages.read_table(request["data"]).create_cohort()
    node = Nodes.single(cohort.x, cohort.time, cohort.event, cohort.weight, entry=cohort.entry)
    curves, is_step = leaf_curves(node.weight, node.risk_sets), node.risk_sets.is_first_tied_event
    arrays = {"times": cohort.event_times, **{name: v[is_step] for name, v in vars(curves).items()}}
    if cohort.outcome.causes:
        masks = (
            cohort.outcome.select_cause(i + 1).event for i in range(len(cohort.outcome.causes))
        )
        incidence = (leaf_incidence(node.weight, mask, node.risk_sets, curves) for mask in masks)
        arrays["incidence"] = np.array([values[is_step] for values in incidence])
    return messages.write_arrays(arrays)


def _read_node(request: Json) -> tuple[Nodes, Subjects | None]:
    cohort = messages.read_table_for_cause(request).create_cohort()
    node = Nodes.single(cohort.x, cohort.time, cohort.event, cohort.weight, entry=cohort.entry)
    if cohort.entry is None or cohort.outcome.subject is None:
        return node, None
    return node, Subjects(cohort.outcome.subject[None], np.ones_like(node.weight))


def _handle_statistic(request: Json) -> Json:
    node, subjects = _read_node(request)
    left, count = (node.x == node.x.min()).astype(float), np.ones_like(node.weight)
    rule = partial(logrank, subjects=subjects) if request["rule"] == "logrank" else concordance
    return {"statistic": rule(left, count, node.weight, node.risk_sets).item()}


def _handle_solve(request: Json) -> Json:
    solved = solve_and_validate(messages.read_solver(request), _read_node(request)[0])
    significant = (solved.wald[0] > WALD_CRITICAL).astype(int)
    return {"coefficients": solved.coefficients[0, 0].tolist(), "significant": significant.tolist()}


def bind_backend(backend: Backend) -> Operations:
    """Return `grow` and `predict`, to which all other operations reduce."""
    return {"grow": partial(handle_grow, backend), "predict": partial(handle_predict, backend)}


_REQUIRED = bind_backend(NumpyBackend())

NUMPY_OPERATIONS: Operations = {
    **_REQUIRED,
    "uniform": _handle_uniform,
    "deal": _handle_permutation,
    "sample": _handle_sample,
    "curves": _handle_curves,
    "statistic": _handle_statistic,
    "solve": _handle_solve,
    "forecast": partial(handle_forecast, _REQUIRED["grow"], _REQUIRED["predict"]),
}
