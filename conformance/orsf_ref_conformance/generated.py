"""Random cases with the core's results as expected values, which a program cannot memorise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from orsf_ref.inputs import EncodedData
from orsf_ref_conformance import messages
from orsf_ref_conformance.backend_operations import NUMPY_OPERATIONS
from orsf_ref_conformance.case import Case, count_subjects, expand_request, find_features
from orsf_ref_conformance.checksum import summarize_arrays
from orsf_ref_conformance.client import Client
from orsf_ref_conformance.evaluation import evaluate_case
from orsf_ref_conformance.report import Result
from orsf_ref_conformance.schema import Json

SOURCE = "orsf_ref's NumPy backend"

CLAUSE_BY_KIND = {
    "trees": "6.2",
    "audit": "8.1",
    "statistic": "3.5",
    "solve": "4.1",
    "predict": "7.3",
    "curves": "3.8",
}
"""The kinds of case, which are generated in rotation, and their clauses."""

OUTCOMES: list[Json] = [
    {},
    {},
    {"rows_per_subject": 3},
    {"causes": 2},
    {"entry": True},
    {},
    {"entry": True, "rows_per_subject": 2},
    {"causes": 3, "entry": True, "rows_per_subject": 2},
]
"""The arguments of `synthetic.generate` that successive rotations add."""

LARGE_PERIOD = 3
"""One of every so many rotations has the sizes of a real fit."""

MAX_TREE_ROWS = 100_000
"""The limit on trees times rows in a large case, which bounds its time."""

SOLVERS: list[Json] = [
    {"name": "fast"},
    {"name": "fast", "ties": "breslow"},
    {"name": "cph"},
    {"name": "random"},
]


def format_case_id(seed: int, index: int) -> str:
    """Return the id of `generate_case(seed, index)`."""
    return f"generated/{list(CLAUSE_BY_KIND)[index % len(CLAUSE_BY_KIND)]}-{seed}-{index}"


def generate_case(seed: int, index: int) -> Case:
    """Return the case at `index` in the sequence that `seed` determines."""
    rng = np.random.default_rng([seed, index])
    rotation, kind_index = divmod(index, len(CLAUSE_BY_KIND))
    kind = list(CLAUSE_BY_KIND)[kind_index]
    outcome, is_large = OUTCOMES[rotation % len(OUTCOMES)], (rotation + 1) % LARGE_PERIOD == 0
    request = _generate_request(kind, rng, outcome, is_large)
    while not _is_reachable(expanded := expand_request(request)):
        request = _generate_request(kind, rng, outcome, is_large)
    expected = {"audit": "passed"} if kind == "audit" else compute_expected(expanded)
    clause = CLAUSE_BY_KIND[kind]
    if kind == "statistic":
        weighted = set(expanded["data"]["weight"]) != {1}
        clause = "3.7" if request["rule"] == "concordance" else "3.6" if weighted else clause
    elif kind == "predict" and "entry" in outcome:
        clause = "7.7"
    return Case(
        id=format_case_id(seed, index),
        clause=clause,
        comment="A random problem.",
        source=SOURCE,
        keyed=kind == "trees",
        tolerance={"relative": 1e-6, "absolute": 1e-7},
        request=request,
        expected=summarize_arrays(expected) if is_large else expected,
        features=find_features(expanded),
    )


def compute_expected(request: Json) -> Json:
    """Return the core's response to `request` as expected values, without `leaf_weight`."""
    response = NUMPY_OPERATIONS[request["op"]](expand_request(request))
    response |= response.pop("trees", {})
    response.pop("leaf_weight", None)
    return response


def shrink_case(case: Case, result: Result, client: Client) -> tuple[Case, Result]:
    """Remove trees and rows from a case for as long as its `result` is a failure."""
    if result.outcome == "fail" and case.request["op"] != "predict":
        for request in filter(_is_reachable, _reduce_request(expand_request(case.request))):
            expected = case.expected if "audit" in case.expected else compute_expected(request)
            smaller = replace(case, request=request, expected=expected)
            if (smaller_result := evaluate_case(smaller, client)).outcome == "fail":
                return shrink_case(smaller, smaller_result, client)
    return case, result


def _reduce_request(request: Json) -> Iterator[Json]:
    """Yield the request with one tree, and then without successively shorter ranges of rows."""
    if request.get("n_trees", 1) > 1:
        for tree in messages.read_tree_numbers(request):
            yield {**request, "first_tree": tree, "n_trees": 1}
    table = messages.read_table(request["data"])
    all_rows = np.arange(len(table.x))
    row_ranges = (rows for n in (2, 4, 8, 16, 32) for rows in np.array_split(all_rows, n))
    for removed_rows in filter(len, row_ranges):
        rows = np.delete(all_rows, removed_rows)
        subset = EncodedData(table.x[rows], table.outcome[rows], table.weight[rows])
        smaller = {**request, "data": messages.write_table(subset)}
        if "settings" in request:
            size = min(request["settings"]["max_samples"], count_subjects(smaller["data"]))
            smaller["settings"] = {**request["settings"], "max_samples": size}
        yield smaller


def _is_reachable(request: Json) -> bool:
    """Return whether `request` can occur in a tree, so that every program must support it."""
    if request["op"] == "predict":
        return True
    table = messages.read_table_for_cause(request)
    outcome = table.outcome
    if not outcome.event.any() or request["op"] in ("grow", "curves"):
        return bool(outcome.event.any())
    if "cause" in request:  # It must be the only cause that `allow_any_cut` leaves eligible.
        n_events = np.bincount(request["data"]["cause"])[1:]
        if (n_events >= outcome.event.sum()).sum() > 1:
            return False
    times, entry = np.unique(outcome.time[outcome.event]), outcome.entry
    n_before = 0 if entry is None else times.searchsorted(entry, "right")
    at_risk = table.x[times.searchsorted(outcome.time, "right") > n_before]
    min_events = 3 * table.x.shape[1] if request["op"] == "solve" else 1
    has_subjects = count_subjects(request["data"]) > 1
    return bool(
        has_subjects and np.ptp(at_risk, axis=0).all() and outcome.event.sum() >= min_events
    )


def _draw_size(rng: np.random.Generator, low: int, high: int) -> int:
    """Return a whole number from `low` to `high`, whose logarithm is about uniform."""
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))


def _generate_request(kind: str, rng: np.random.Generator, outcome: Json, is_large: bool) -> Json:
    key, is_weighted = int(rng.integers(2**53)), bool(rng.integers(2))
    if kind == "predict":
        sizes = _generate_forest_sizes(rng, outcome, is_large)
        return {"op": kind, "generate": {"key": key, "weighted": is_weighted, **sizes}}
    n_rows = _draw_size(rng, 300, 10_000) if is_large else _draw_size(rng, 8, 300)
    n_columns = (
        _draw_size(rng, 5, 30 if kind == "solve" else 100) if is_large else rng.integers(1, 8)
    )
    levels = [2] if kind == "statistic" else rng.choice([2, 3, 1000], n_columns).tolist()
    description = {"key": key, "rows": n_rows, "levels": levels, "weighted": is_weighted}
    description |= {"times": int(rng.choice([10, 100, 10_000])), **outcome}
    request: Json = {"op": kind, "data": {"generate": description}}
    data, rule = expand_request(request)["data"], str(rng.choice(["logrank"] * 2 + ["concordance"]))
    if kind == "curves":
        return request
    if kind in ("statistic", "solve"):
        if "cause" in data:
            request["cause"] = int(np.bincount(data["cause"], minlength=2)[1:].argmax()) + 1
        return request | (
            {"solver": SOLVERS[rng.integers(2)]} if kind == "solve" else {"rule": rule}
        )
    n_subjects = count_subjects(data)
    settings = {
        "max_features": int(rng.integers(1, min(len(levels), 20) + 1)),
        "max_samples": int(rng.integers(max(n_subjects // 2, 1), n_subjects + 1)),
        "bootstrap": bool(rng.integers(2)),
        "min_samples_split": int(rng.integers(2, 16)),
        "min_events_split": int(rng.integers(1, 7)),
        "min_samples_leaf": int(rng.integers(1, 8)),
        "min_events_leaf": int(rng.integers(0, 3)),
        "n_cuts": _draw_size(rng, 1, 20),
        "n_attempts": _draw_size(rng, 1, 12),
        "split_rule": rule,
        "min_split_statistic": rng.uniform(0, 5) if rule == "logrank" else rng.uniform(0.5, 0.6),
    }
    solver, first_tree = SOLVERS[rng.integers(len(SOLVERS))], int(rng.integers(1000))
    max_trees = MAX_TREE_ROWS // n_rows // (10 if kind == "audit" else 1)
    n_trees = _draw_size(rng, 1, max_trees) if is_large else 3
    trees = {"seed": str(key), "first_tree": first_tree, "n_trees": n_trees}
    return {**request, "op": "grow", "settings": settings, "solver": solver, **trees}


def _generate_forest_sizes(rng: np.random.Generator, outcome: Json, is_large: bool) -> Json:
    """Return the fields of a `SyntheticForest`."""
    ranges = {"trees": (30, 500), "leaves": (20, 100), "columns": (10, 100), "terms": (3, 10)}
    ranges |= {"steps": (3, 20), "event_times": (100, 2000), "times": (5, 100)}
    sizes: Json = {
        name: _draw_size(rng, low, high) if is_large else _draw_size(rng, 1, 12)
        for name, (low, high) in ranges.items()
    }
    max_rows = MAX_TREE_ROWS // sizes["trees"] // (10 if "entry" in outcome else 1)
    sizes["rows"] = _draw_size(rng, max_rows // 10, max_rows) if is_large else 10
    sizes["terms"] = min(sizes["terms"], sizes["columns"])
    if "entry" in outcome:
        sizes["cohort_rows"] = 10 * sizes["leaves"]
        sizes["rows_per_subject"] = outcome.get("rows_per_subject", 0)
    return {
        **sizes,
        "used_fraction": (0.37, 1)[rng.integers(2)],
        "causes": outcome.get("causes", 0),
    }
