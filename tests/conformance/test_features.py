"""A program is given the cases of the features that it declares, and is spared the others."""

import json
from dataclasses import replace

import pytest

from orsf_ref.core import NumpyBackend
from orsf_ref_conformance import audit_json, check, server
from orsf_ref_conformance.case import FEATURE_BY_FIELD, expand_request, load_stored_cases
from orsf_ref_conformance.generated import generate_case
from orsf_ref_conformance.runner import run_cases
from orsf_ref_conformance.schema import FEATURES, LINEAR_TIME

CASES = [c for c in load_stored_cases() if c.request["op"] != "contract" and c.clause != "8.2"]
CASES = [case for case in CASES if not case.id.startswith("limits/")]
SERVER = server.serve_backend("numpy")


class PlainBackend(NumpyBackend):
    """Has none of the optional features."""

    samples_subjects = False
    outcome_kinds = ("right_censored",)

    def grow(self, cohort, *arguments):
        assert cohort.outcome.subject is None
        return replace(NumpyBackend.grow(cohort, *arguments), leaf_weight=None)


class PlainProgram:
    """Has no features in its handshake, and rejects their fields."""

    def handle_request(self, request):
        text = json.dumps(request)
        assert not any(f'"{name}"' in text for name in (*FEATURE_BY_FIELD, "n_causes", "start"))
        response = SERVER.handle_request(request)
        response.pop("features", None)
        response.pop("solvers", None)
        response.get("trees", {}).pop("leaf_weight", None)
        return response


def run_with_operation(name, handler, case_id):
    required = {op: SERVER.operations[op] for op in ("grow", "predict")}
    program = replace(SERVER, operations={**required, name: handler})
    (result,) = run_cases(lambda: program, [case for case in CASES if case.id == case_id]).results
    return result


def test_run_cases_with_program_without_features_skips_their_cases_and_passes():
    cases = [*CASES, *(generate_case(0, index) for index in range(12))]
    report = run_cases(PlainProgram, cases)
    assert (report.exit_status, report.left_out) == (0, 0), report
    assert len(report.results) == sum(not case.features for case in cases) < len(cases)
    skipped = ", ".join(feature for feature in FEATURES if feature != LINEAR_TIME)
    assert f"undeclared features were skipped: {skipped}." in str(report)


def test_check_with_backend_without_features_computes_leaf_weights_and_passes():
    report = check(backend=PlainBackend(), only=["tree/*", "forest/weighted-*", "forest/audit-*s*"])
    assert report.exit_status == 0, report
    assert report.undeclared_features == ("competing_risks", "delayed_entry", "subjects")
    assert "3.9" in {result.clause for result in report.results}


@pytest.mark.parametrize(
    ("solvers", "exit_status", "undeclared"),
    [(("fast", "random"), 0, ("cph", "net")), (("fast", "cph", "net"), 3, ())],
)
def test_run_cases_with_some_solvers_requires_fast_and_random(solvers, exit_status, undeclared):
    cases = [case for case in CASES if case.id.startswith("solvers/") and not case.features]
    report = run_cases(lambda: replace(SERVER, solvers=solvers), cases)
    assert (report.exit_status, report.undeclared_solvers) == (exit_status, undeclared)
    assert report.certified == (None if exit_status else {"solvers": [*solvers], "features": []})


def test_serve_backend_with_third_party_backend_declares_linear_time_only_by_attribute():
    backend_class = type("ThirdPartyBackend", (NumpyBackend,), {"name": "third-party"})
    assert LINEAR_TIME not in server.serve_backend(backend_class()).features
    backend_class.has_linear_time = True
    assert LINEAR_TIME in server.serve_backend(backend_class()).features


def test_check_with_backend_that_supports_some_solvers_declares_those():
    class BackendWithoutNet(NumpyBackend):
        def supports(self, solver):
            return solver.name != "net"

    report = check(backend=BackendWithoutNet(), only="solvers/*-six-rows")
    assert report.exit_status == 0
    assert server.serve_backend(BackendWithoutNet()).solvers == ("fast", "cph", "random")


@pytest.mark.parametrize(
    ("case_id", "name"), [("tree/causes-fast", "incidence"), ("tree/entry-fast", "member_count")]
)
def test_grow_with_truncated_array_of_feature_fails_at_layout(case_id, name):
    def grow(request):
        response = SERVER.operations["grow"](request)
        response["trees"][name].pop()
        return response

    result = run_with_operation("grow", grow, case_id)
    assert (result.outcome, result.clause) == ("fail", "6.3")
    assert result.detail.startswith(f"{name} has the shape")


@pytest.mark.parametrize("name", ["samples", "means", "some-trees", "mortality"])
def test_predict_that_ignores_leaf_weights_fails(name):
    def predict(request):
        trees = {**request["trees"], "leaf_weight": None}
        return SERVER.operations["predict"]({**request, "trees": trees})

    result = run_with_operation("predict", predict, f"forest/weighted-{name}")
    assert result.outcome == "fail", result


@pytest.mark.parametrize(
    ("leaf_weight", "case_id", "clause"),
    [
        (None, "tree/leaf-weights", "3.9"),
        (None, "forest/audit-weights", "3.9"),
        ([1.0], "tree/leaf-weights", "6.3"),
        ([None, 1.0], "tree/leaf-weights", "3.9"),
    ],
)
def test_grow_with_absent_or_malformed_leaf_weights_fails(leaf_weight, case_id, clause):
    def grow(request):
        response = SERVER.operations["grow"](request)
        return {**response, "trees": {**response["trees"], "leaf_weight": leaf_weight}}

    result = run_with_operation("grow", grow, case_id)
    assert result.outcome == "fail"
    assert f"clause {clause}" in str(result)


@pytest.mark.parametrize(
    ("counts", "leaf_weight", "clauses"),
    [
        ([1, 1, 1], [1.0], []),
        ([1, 1, 1], None, []),
        ([1, 1, 1], [1.1], ["3.9"]),
        ([1, 1, 1], [1.0, 1.0], ["6.3"]),
        ([1, 0, 1], None, ["2.1"]),
        ([2, 2, 1], None, ["2.2"]),
    ],
)
def test_audit_json_with_subjects_and_leaf_weights_reports_clause(counts, leaf_weight, clauses):
    data = {"x": [[0]] * 3, "time": [1, 2, 3], "event": [0, 0, 1], "subject": [7, 7, 2]}
    request = {"data": {**data, "weight": [1, 2, 3]}, "settings": {}, "solver": {"name": "fast"}}
    whole_cohort = expand_request({**request, "settings": {"bootstrap": False}})
    trees = {**SERVER.operations["grow"](whole_cohort)["trees"], "leaf_weight": leaf_weight}
    report = audit_json({**request, "trees": trees, "counts": [counts]})
    assert [violation.clause for violation in report.faults] == clauses
