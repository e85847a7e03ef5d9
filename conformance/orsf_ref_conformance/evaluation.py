"""Send one case to a program, and evaluate its response."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from orsf_ref.auditing import AuditReport, audit_block, audit_trees
from orsf_ref.core import Block
from orsf_ref_conformance import checksum, distribution, messages
from orsf_ref_conformance.case import Case, count_subjects, expand_request
from orsf_ref_conformance.client import Client
from orsf_ref_conformance.messages import LayoutError, ProgramError, UnsupportedError
from orsf_ref_conformance.reductions import REDUCTIONS, read_grown_block
from orsf_ref_conformance.report import Difference, Result
from orsf_ref_conformance.schema import ForeignForest, Json, KeyedResponse, validate_message
from orsf_ref_conformance.views import VIEWS

MAX_AUDITED_LEAVES = 20_000
"""Trees that differ from the expected ones are audited up to this size, to locate the error."""


def evaluate_case(case: Case, client: Client) -> Result:
    """Return the result of one case. An error of the program is a result, not an exception.

    An optional operation is tested twice: as the program offers it, and through `grow`.
    """
    request, operation = expand_request(case.request), case.request["op"]

    def evaluate_route(get_response: Callable[[], Json], note: str = "") -> Result:
        result = Result(case.id, case.clause, "pass", case.comment + note)
        return _evaluate_response(case, request, get_response, client, result)

    def evaluate_reduction(note: str) -> Result:
        return evaluate_route(lambda: REDUCTIONS[operation](client, request, case), note)

    if operation in REDUCTIONS and operation not in client.operations:
        return evaluate_reduction(
            f" The program offers no {operation}, so this was read from trees that it grew."
        )
    direct = evaluate_route(lambda: client.send_request(request))
    if direct.outcome != "pass" or operation not in REDUCTIONS:
        return direct
    reduced = evaluate_reduction(
        f" The program's {operation} passed, but this was read from trees that it grew."
    )
    return direct if reduced.outcome in ("pass", "unsupported") else reduced


def _evaluate_response(
    case: Case, request: Json, get_response: Callable[[], Json], client: Client, result: Result
) -> Result:
    try:
        if case.previous:
            client.send_request(expand_request(case.previous))
        response = get_response()
        if request["op"] == "grow":
            return _check_trees(case, request, response, client, result)
        return _record_difference(result, _find_difference(case, response))
    except UnsupportedError as error:
        return replace(result, outcome="unsupported", detail=str(error))
    except LayoutError as error:
        return replace(result, outcome="fail", clause="6.3", detail=str(error))
    except ProgramError as error:
        return replace(result, outcome="error", detail=str(error))
    except KeyError as name:
        return replace(result, outcome="error", detail=f"the response lacks {name}")
    except (IndexError, OverflowError, TypeError, ValueError) as error:
        return replace(result, outcome="error", detail=f"the response is invalid: {error!s:.300}")


def audit_json(document: Json, *, go_on: bool = False) -> AuditReport:
    """Audit a forest from any program, given as the fields of a `grow` request and its response.

    `document` has the keys `data`, `settings`, `solver`, `trees` and `counts`. If `go_on`, report
    the violations of every node, not only of the first.
    """
    from orsf_ref.ensemble.parameters import resolve_settings  # It imports scikit-learn: slow.

    forest = validate_message(ForeignForest, document, "The forest to audit")
    try:
        request = expand_request(document)
        trees, table = messages.read_trees(forest.trees), messages.read_table(request["data"])
        if not table.weight @ table.outcome.event > 0:
            raise ValueError("The data need an event of positive weight.")
        n_subjects = None if table.outcome.subject is None else count_subjects(request["data"])
        settings = resolve_settings(request["settings"], len(table.x), table.x.shape[1], n_subjects)
        solver = messages.read_solver(request)
    except (AttributeError, LookupError, OverflowError, TypeError) as error:
        raise ValueError(f"The forest to audit is malformed: {error!r}.") from error
    counts, leaf_arrays = np.array(forest.counts, np.int32), messages.read_leaf_arrays(forest.trees)
    return audit_trees(trees, counts, table, settings, solver, **leaf_arrays, report_all=go_on)


def _audit_response(request: Json, response: Json, block: Block, keyed: bool) -> AuditReport:
    if not keyed:
        if "counts" not in response:
            raise UnsupportedError("the program does not report the in-bag counts")
        forest = {**request, "trees": messages.write_trees(block), "counts": response["counts"]}
        return audit_json(forest, go_on=True)
    significant = np.array(validate_message(KeyedResponse, response, "it").significant, np.int32)
    table, solver = messages.read_table(request["data"]), messages.read_solver(request)
    return audit_block(replace(block, significant=significant), table, solver)


def _check_trees(
    case: Case, request: Json, response: Json, client: Client, result: Result
) -> Result:
    block, table = read_grown_block(client, request, response), messages.read_table(request["data"])
    trees, keyed = block.arrays, client.keyed
    if "distribution" in case.expected:
        difference = distribution.compare_features(case.expected["distribution"], trees, table)
        return _record_difference(result, difference)
    if "audit" not in case.expected:
        views = {name: VIEWS[name](trees, table.x) for name in case.expected if name in VIEWS}
        actual = {**response, **messages.write_trees(block), **views}
        result = _record_difference(result, _find_difference(case, actual))
        can_audit = (keyed or "counts" in response) and trees.first_leaf[-1] <= MAX_AUDITED_LEAVES
        if result.outcome == "pass" or not can_audit:
            return result
    if not (violations := _audit_response(request, response, block, keyed).faults):
        return result
    clause_counts = Counter(violation.clause for violation in violations)
    totals = ", ".join(f"{n} at {clause}" for clause, n in sorted(clause_counts.items()))
    suffix = f" Violations in all: {totals}." if len(violations) > 1 else ""
    return replace(result, outcome="fail", audit=f"{violations[0]}{suffix}")


def _record_difference(result: Result, difference: Difference | None) -> Result:
    if difference is None:
        return result
    name, expected, value = difference
    return replace(result, outcome="fail", detail=f"{name} differs", expected=expected, found=value)


def _find_difference(case: Case, actual: Json) -> Difference | None:
    differences = (_compare_values(key, e, actual[key], case) for key, e in case.expected.items())
    return next(filter(None, differences), None)


def _compare_values(name: str, expected: Any, actual: Any, case: Case) -> Difference | None:
    """Return the first difference between strings, numbers or nested lists of them."""
    if isinstance(expected, str):
        return None if actual == expected else (name, expected, str(actual))
    if isinstance(expected, dict):
        return checksum.compare_checksums(
            name, expected, actual, case.tolerance["absolute"], case.tolerance["relative"]
        )
    if isinstance(expected, list):
        if not isinstance(actual, list):
            raise TypeError(f"{name} is not a list")
        if len(actual) != len(expected):
            return f"the length of {name}", len(expected), len(actual)
        pairs = enumerate(zip(expected, actual, strict=True))
        differences = (_compare_values(f"{name}[{i}]", *pair, case) for i, pair in pairs)
        return next(filter(None, differences), None)
    if actual is None or isinstance(actual, str):  # Many programs write NaN as null or a string.
        return name, expected, str(actual)
    tolerance = case.tolerance["absolute"] + case.tolerance["relative"] * abs(expected)
    if abs(actual - expected) <= tolerance:
        return None
    return name, expected, actual if np.isfinite(actual) else str(actual)
