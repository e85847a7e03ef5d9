"""Constructors of cases, and the sources of its expected values."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

from orsf_ref_conformance.case import Case, expand_request, find_features
from orsf_ref_conformance.checksum import summarize_arrays
from orsf_ref_conformance.client import Client
from orsf_ref_conformance.evaluation import evaluate_case
from orsf_ref_conformance.generated import SOURCE as CORE
from orsf_ref_conformance.generated import compute_expected
from orsf_ref_conformance.messages import read_table, read_trees
from orsf_ref_conformance.server import serve_backend
from orsf_ref_conformance.views import VIEWS

CLOSED = "closed form"
EXACT = "exact rational arithmetic"
INTEGERS = "the clauses of section 1, in Python's own integers"

FAST, CPH = {"name": "fast"}, {"name": "cph"}
BRESLOW = {"name": "fast", "ties": "breslow"}
RANDOM, POSITIVE = {"name": "random"}, {"name": "random", "positive": True}


def create_case(
    id, clause, comment, source, request, expected, keyed=False, relative=1e-9, absolute=1e-12
):
    tolerance = {"relative": relative, "absolute": absolute}
    expected = json.loads(json.dumps(expected, default=float))
    features = find_features(expand_request(request))
    return Case(id, clause, comment, source, keyed, tolerance, request, expected, features)


def require_features(case, *features):
    """Return `case` with `features`, which its expected values need, added to its request's."""
    return replace(case, features=tuple(sorted({*case.features, *features})))


def create_data(x, time, event, weight=None, **fields):
    """Return explicit data. `x` is a list of columns, or one column."""
    columns = x if isinstance(x[0], list) else [x]
    data = {"x": list(map(list, zip(*columns, strict=True))), "time": time, "event": event}
    return data | ({} if weight is None else {"weight": weight}) | fields


def create_cause_data(x, time, cause, weight=None, **fields):
    """Return explicit data with competing risks."""
    fields = {"cause": cause, "n_causes": max(cause), **fields}
    return create_data(x, time, [min(c, 1) for c in cause], weight, **fields)


def generate_data(key, n_rows, levels, times=1000, weighted=False, **options):
    """Return the parameters from which the suite generates data."""
    parameters = {"key": key, "rows": n_rows, "levels": levels, "times": times}
    return {"generate": {**parameters, "weighted": weighted, **options}}


def expand_data(data):
    return expand_request({"data": data})["data"]


def create_grow_request(data, settings, solver=FAST, **fields):
    return {"op": "grow", "data": data, "settings": settings, "solver": solver, **fields}


def create_r_case(id, clause, comment, request, **tolerance):
    """Return a case whose expected values come from expected.R."""
    script = Path(__file__).with_name("expected.R")
    text = json.dumps(expand_request(request))
    process = subprocess.run(
        ["Rscript", script], input=text, text=True, stdout=subprocess.PIPE, check=True
    )
    response = json.loads(process.stdout)
    if clause != "4.5":
        response.pop("significant", None)
    return create_case(id, clause, comment, response.pop("source"), request, response, **tolerance)


def round_floats(values):
    return json.loads(json.dumps(values), parse_float=lambda text: float(f"{float(text):.11g}"))


def create_checksum_case(id, clause, comment, request):
    """Return a case with the core's whole response as expected, and large arrays as checksums."""
    expected = compute_expected(request)
    if request["op"] == "solve":
        del expected["significant"]
    expected, keyed = round_floats(summarize_arrays(expected)), request["op"] == "grow"
    tolerance = (
        {"relative": 1e-9} if request["op"] == "predict" else {"relative": 1e-7, "absolute": 1e-9}
    )
    return create_case(id, clause, comment, CORE, request, expected, keyed, **tolerance)


def repeat_for_each_outcome(case):
    """Yield a right-censored `case`, and copies with one cause and with entry at time 0."""
    yield case
    data, request = expand_data(case.request["data"]), case.request
    cause = {"cause": 2} if request["op"] in ("solve", "statistic") else {}
    causes = {"cause": [2 * event for event in data["event"]], "n_causes": 2}
    requests = {"causes": {**request, "data": data | causes, **cause}}
    if min(data["time"]) > 0:
        requests["entry"] = {**request, "data": {**data, "entry": [0] * len(data["time"])}}
    for name, other in requests.items():
        yield require_features(
            replace(case, id=f"{case.id}-{name}", request=other), *find_features(other)
        )


def create_core_case(id, clause, comment, request, names=None, **tolerance):
    """Return a case that depends on section 1, with the core's audited result as expected."""
    audit = create_case(id, clause, comment, CORE, request, {"audit": "passed"})
    result = evaluate_case(audit, Client(lambda: serve_backend("numpy")))
    assert result.outcome == "pass", result
    response, x = compute_expected(request), read_table(expand_data(request["data"])).x
    values = {
        n: VIEWS[n](read_trees(response), x) if n in VIEWS else response[n]
        for n in names or response
    }
    rounded = round_floats(values)
    tolerance = {"relative": 1e-7, "absolute": 1e-9, **tolerance}
    return create_case(
        id, clause, comment, f"{CORE}; audited", request, rounded, keyed=True, **tolerance
    )
