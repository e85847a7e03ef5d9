"""Convert between the protocol's JSON and the core's objects."""

from dataclasses import replace

import numpy as np

from orsf_ref import registry
from orsf_ref.core import Block, Forest, Outcome, Settings, Solver, TreeArrays
from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.core.trees import FLOAT_ARRAYS, LeafRows
from orsf_ref.inputs import EncodedData
from orsf_ref.registry.solver_options import replace_solver_options
from orsf_ref_conformance.schema import Data, Json, LeafArrays, Trees, validate_message


class UnsupportedError(Exception):
    """The program declares that it does not support a request."""


class ProgramError(Exception):
    """The program crashed, timed out, reported an error or violated the protocol."""


class LayoutError(Exception):
    """The program's arrays are not the requested trees in the layout of clause 6.3."""


def read_table(data: Json) -> EncodedData:
    """Return the rows in the `data` of a request."""
    rows = validate_message(Data, data, "data")
    x, time, event, weight = map(np.array, (rows.x, rows.time, rows.event, rows.weight))
    if x.ndim != 2 or not len(x) == len(time) == len(event) == len(weight):
        raise ValueError("x, time, event and weight must have one entry for each row.")
    optional: Json = {}
    for name in "subject", "entry", "cause":
        if (values := getattr(rows, name)) is not None:
            if len(values) != len(x):
                raise ValueError(f"{name} must have one entry for each row.")
            optional[name] = np.array(values)
    outcome = Outcome(time, event, **optional)
    if outcome.entry is not None and not ((outcome.entry >= 0) & (outcome.entry < time)).all():
        raise ValueError("entry must be at least 0, and below time, in every row.")
    if (cause := outcome.cause) is not None:
        if not ((event <= cause) & (cause <= event * rows.n_causes)).all():
            raise ValueError("cause must be from 1 to n_causes for an event, and otherwise 0.")
        outcome = replace(outcome, causes=tuple(range(1, rows.n_causes + 1)))
    return EncodedData(x, outcome, weight)


def read_table_for_cause(request: Json) -> EncodedData:
    """Return the rows of a request, with any other event than its `cause` as censored."""
    table = read_table(request["data"])
    if "cause" not in request:
        return table
    return EncodedData(table.x, table.outcome.select_cause(request["cause"]), table.weight)


def write_table(table: EncodedData) -> Json:
    """Return rows as the `data` of a request."""
    outcome = table.outcome
    arrays = {"x": table.x, "time": outcome.time, "event": outcome.event.astype(int)}
    optional = {"subject": outcome.subject, "entry": outcome.entry, "cause": outcome.cause}
    data = write_arrays({**arrays, "weight": table.weight, **optional})
    return {**data, "n_causes": len(outcome.causes)} if outcome.causes else data


def write_arrays(arrays: Json) -> Json:
    """Return the `arrays` that are not None, as lists."""
    return {name: array.tolist() for name, array in arrays.items() if array is not None}


def read_event_times(data: Json) -> Floats:
    """Return the distinct event times of `data`, which a tree's ticks index."""
    time, event, weight = (np.array(data[name], float) for name in ("time", "event", "weight"))
    return np.unique(time[event * weight > 0])


def read_settings(request: Json) -> Settings:
    """Return the settings of a request."""
    return Settings(**request["settings"])


def read_solver(request: Json) -> Solver:
    """Return the solver that a request names, with its options."""
    options = dict(request["solver"])
    return replace_solver_options(registry.get_solver(options.pop("name")), options)


def read_tree_numbers(request: Json) -> range:
    """Return the numbers of the trees to grow."""
    return range(request["first_tree"], request["first_tree"] + request["n_trees"])


def read_trees(trees: Json) -> TreeArrays:
    """Return the arrays of clause 6.3."""
    arrays: Json = {
        name: np.array(values, float if name in FLOAT_ARRAYS else np.int32)
        for name, values in validate_message(Trees, trees, "trees")
    }
    if not arrays["children"].size:
        arrays["children"] = arrays["children"].reshape(0, 2)
    return TreeArrays(**arrays)


def read_leaf_arrays(trees: Json) -> Json:
    """Return a `Block`'s `leaf_weight`, `incidence` and `leaf_rows`; None for an absent one."""
    lists, arrays = dict(validate_message(LeafArrays, trees, "trees")), {}
    for name in "leaf_weight", "incidence":
        arrays[name] = None if lists[name] is None else np.array(lists[name], float)
    if any(lists[name] is None for name in LeafRows._fields):
        return {**arrays, "leaf_rows": None}
    members = (np.array(lists[name], np.int32) for name in LeafRows._fields)
    return {**arrays, "leaf_rows": LeafRows._make(members)}


def write_trees(block: Block) -> Json:
    """Return the arrays of clause 6.3 as lists."""
    members = block.leaf_rows._asdict() if block.leaf_rows else {}
    leaf_arrays = {"leaf_weight": block.leaf_weight, "incidence": block.incidence, **members}
    return write_arrays({**block.arrays._asdict(), **leaf_arrays})


def read_forest(request: Json) -> Forest:
    """Return the forest of a `predict` request. Its settings and its seed are placeholders."""
    trees, significant = read_trees(request["trees"]), np.zeros(len(request["x"][0]), np.int32)
    leaf_arrays = read_leaf_arrays(request["trees"])
    block = Block(Settings(1, 1), 0, range(len(trees.root)), trees, significant, **leaf_arrays)
    if "data" in request:
        return Forest.of([block], read_table(request["data"]).create_cohort())
    causes = range(1, len(request["trees"].get("incidence") or ()) + 1)
    return Forest((block,), np.array(request["event_times"], float), np.inf, tuple(causes))


def read_rows(request: Json) -> tuple[Floats, Bools | None]:
    """Return the `x` of a `predict` request, and its `use` or None."""
    use = np.array(request["use"], bool) if "use" in request else None
    return np.array(request["x"], float), use


def create_predict_request(forecast: Json, trees: Json) -> Json:
    """Return the `predict` request that completes the request `forecast`, given its `trees`."""
    data, query = forecast["data"], {"op": "predict", "trees": trees}
    query |= {name: forecast[name] for name in ("x", "times", "start") if name in forecast}
    query["event_times"] = read_event_times(data).tolist()
    return {**query, "data": data} if "entry" in data else query
