"""Reduce each optional operation to `grow` and `predict`, by reading its result from small trees.

A program then needs only those two operations, and the cases test the code that grows its forests.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from orsf_ref.core import Block, TreeArrays, draws, tolerances
from orsf_ref.core.tree_validation import find_layout_error
from orsf_ref.reference.draws import GAMMA, MIX_1, MIX_2, MODULUS
from orsf_ref_conformance import messages
from orsf_ref_conformance.case import Case, count_subjects, expand_request
from orsf_ref_conformance.client import Client
from orsf_ref_conformance.messages import LayoutError, read_event_times
from orsf_ref_conformance.schema import LEAF_WEIGHTS, Json

POSITIVE_SOLVER = {"name": "random", "positive": True}


def read_grown_block(client: Client, request: Json, response: Json) -> Block:
    """Return the trees of a response to `grow`, or raise if their layout is invalid.

    An array of a feature is read only if the request needs it. `significant` is a placeholder.
    """
    trees, data = messages.read_trees(response["trees"]), request["data"]
    if reason := find_layout_error(trees, len(data["x"][0]), len(read_event_times(data))):
        raise LayoutError(reason)
    if len(trees.root) != request["n_trees"]:
        raise LayoutError(f"the program grew {len(trees.root)} trees, not {request['n_trees']}")
    n_leaves, shapes = int(trees.first_leaf[-1]), dict[str, tuple[int, ...]]()
    if "cause" in data:
        shapes["incidence"] = data["n_causes"], len(trees.tick)
    if "entry" in data:
        members = (len(response["trees"]["member_row"]),)
        shapes |= {"first_member": (n_leaves + 1,), "member_row": members, "member_count": members}
    elif LEAF_WEIGHTS in client.features and response["trees"].get("leaf_weight") is not None:
        shapes["leaf_weight"] = (n_leaves,)
    for name, shape in shapes.items():
        if (actual := np.shape(response["trees"][name])) != shape:
            raise LayoutError(f"{name} has the shape {actual}, not {shape}")
    leaf_arrays = messages.read_leaf_arrays({name: response["trees"][name] for name in shapes})
    settings, numbers = messages.read_settings(request), messages.read_tree_numbers(request)
    block = Block(settings, int(request["seed"]), numbers, trees, np.zeros(0, int), **leaf_arrays)
    if LEAF_WEIGHTS in client.features and "entry" not in data and block.leaf_weight is None:
        return replace(block, leaf_weight=np.ones(n_leaves))
    return block


def allow_any_cut(data: Json, **overrides: object) -> Json:
    """Return settings under which the root has every row and column, and accepts any cut.

    With competing risks, only the most frequent cause is eligible.
    """
    weight = np.array(data.get("weight", [1] * len(data["x"])))
    n_events = np.bincount(np.array(data["cause"])[weight > 0])[1:] if "cause" in data else [1]
    return {
        "bootstrap": False,
        "max_features": len(data["x"][0]),
        "min_samples_split": count_subjects(data) if "entry" in data else int((weight > 0).sum()),
        "min_events_split": int(max(n_events)),
        "min_samples_leaf": 1,
        "min_events_leaf": 0,
        "n_attempts": 1,
        "min_split_statistic": 0.0,
        **overrides,
    }


def _grow_trees(client: Client, **fields: object) -> tuple[TreeArrays, Json]:
    request = expand_request({"op": "grow", "solver": POSITIVE_SOLVER, **fields})
    response = client.send_request(request)
    return read_grown_block(client, request, response).arrays, response


def _get_root_terms(trees: TreeArrays) -> slice:
    return slice(0, trees.first_term[1] if len(trees.threshold) else 0)


def invert_draw(output: int, counter: int) -> int:
    """Return the key for which draw(key, counter) is `output`.

    >>> from orsf_ref.reference.draws import draw
    >>> invert_draw(draw(1234567, 3), 3)
    1234567
    """
    z = output ^ output >> 31 ^ output >> 62
    z = z * pow(MIX_2, -1, MODULUS) % MODULUS
    z ^= z >> 27 ^ z >> 54
    z = z * pow(MIX_1, -1, MODULUS) % MODULUS
    z ^= z >> 30 ^ z >> 60
    return (z - (counter + 1) * GAMMA) % MODULUS


def _grow_with_key(client: Client, request: Json, purpose: int) -> TreeArrays:
    """Grow a tree from the seed at which its first attempt's key for `purpose` is the request's."""
    seed = reduce(invert_draw, (purpose, draws.ATTEMPT, 0), int(request["key"]))
    x = [[float(row)] * request["size"] for row in range(4)]
    data = {"x": x, "time": [1, 2, 3, 4], "event": [1, 1, 1, 1]}
    settings = allow_any_cut(data, min_samples_split=3)
    return _grow_trees(client, data=data, settings=settings, seed=str(seed))[0]


def reduce_uniform(client: Client, request: Json, case: Case) -> Json:
    """Read uniform draws from the random solver's coefficients."""
    trees = _grow_with_key(client, request, draws.SOLVER)
    return {"uniform": trees.coefficient[_get_root_terms(trees)].tolist()}


def reduce_permutation(client: Client, request: Json, case: Case) -> Json:
    """Read a permutation from the order of a node's columns."""
    trees = _grow_with_key(client, request, draws.COLUMNS)
    return {"cards": trees.column[_get_root_terms(trees)].tolist()}


def reduce_sample(client: Client, request: Json, case: Case) -> Json:
    """Read a sample from the drops of a survival curve, with each event at a distinct time."""
    n_rows, size = request["rows"], request["size"]
    data = {"x": [[0.0]] * n_rows, "time": list(range(1, n_rows + 1)), "event": [1] * n_rows}
    settings = {"bootstrap": request["bootstrap"], "max_samples": size}
    seed, tree = request["seed"], request["tree"]
    trees, _ = _grow_trees(client, data=data, settings=settings, seed=seed, first_tree=tree)
    drops = -np.diff(trees.survival, prepend=1.0)
    return {"counts": np.bincount(trees.tick, drops * size, n_rows).round(6).tolist()}


def reduce_curves(client: Client, request: Json, case: Case) -> Json:
    """Read the curves of a tree that is one leaf."""
    data = request["data"]
    settings = allow_any_cut(data, min_samples_split=len(data["time"]) + 2)
    trees, response = _grow_trees(client, data=data, settings=settings)
    return {
        "incidence": response["trees"].get("incidence"),
        "times": read_event_times(data)[trees.tick].tolist(),
        "survival": trees.survival.tolist(),
        "cumulative_hazard": trees.cumulative_hazard.tolist(),
    }


def reduce_statistic(client: Client, request: Json, case: Case) -> Json:
    """Find the highest `min_split_statistic` at which a column with two values is still cut."""
    data, expected = request["data"], case.expected["statistic"]

    def is_split(value: float) -> bool:
        minimum = value + tolerances.STATISTIC * max(value, 1.0)
        settings = allow_any_cut(data, split_rule=request["rule"], min_split_statistic=minimum)
        return value < 0 or len(_grow_trees(client, data=data, settings=settings)[0].threshold) > 0

    margin = (case.tolerance["absolute"] + case.tolerance["relative"] * expected) / 2
    low, high = expected - margin, expected + margin
    if not is_split(low) or is_split(high):
        low, high = 0.0, 1.0 if request["rule"] == "concordance" else 16 * (expected + 1)
        while high - low > margin:
            middle = (low + high) / 2
            low, high = (middle, high) if is_split(middle) else (low, middle)
    return {"statistic": (low + high) / 2}


def reduce_solve(client: Client, request: Json, case: Case) -> Json:
    """Read a solver's result from a root, with the columns permuted to be drawn in order."""
    x = np.array(request["data"]["x"])
    source_column = np.arange(x.shape[1])

    def grow_root() -> tuple[TreeArrays, Json]:
        data = {**request["data"], "x": x[:, source_column].tolist()}
        data.pop("subject", None)  # Or a child that keeps every subject could be split too.
        return _grow_trees(
            client, data=data, settings=allow_any_cut(data), solver=request["solver"]
        )

    trees, response = grow_root()
    drawn = trees.column[_get_root_terms(trees)]
    if (np.diff(drawn) < 0).any():
        source_column[drawn] = np.sort(drawn)
        trees, response = grow_root()
    terms, coefficients = _get_root_terms(trees), np.zeros(len(source_column))
    coefficients[source_column[trees.column[terms]]] = trees.coefficient[terms]
    result = {"coefficients": coefficients.tolist()}
    if "significant" in response:
        result["significant"] = np.array(response["significant"])[
            np.argsort(source_column)
        ].tolist()
    return result


def reduce_forecast(client: Client, request: Json, case: Case) -> Json:
    """Grow trees, and request their predictions."""
    fields = {name: value for name, value in request.items() if name not in ("x", "times", "start")}
    block = read_grown_block(client, request, client.send_request({**fields, "op": "grow"}))
    return client.send_request(
        messages.create_predict_request(request, messages.write_trees(block))
    )


REDUCTIONS: dict[str, Callable[[Client, Json, Case], Json]] = {
    "uniform": reduce_uniform,
    "deal": reduce_permutation,
    "sample": reduce_sample,
    "curves": reduce_curves,
    "statistic": reduce_statistic,
    "solve": reduce_solve,
    "forecast": reduce_forecast,
}
