"""Every built-in backend and solver passes, through each interface, with no case unsupported."""

import json
import re
import sys
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

from adapters import plain_python
from orsf_ref.cli import main
from orsf_ref_conformance import assert_conforms
from orsf_ref_conformance.case import load_stored_cases
from orsf_ref_conformance.command_line import join_command
from orsf_ref_conformance.generated import generate_case
from orsf_ref_conformance.process import Process
from orsf_ref_conformance.reductions import REDUCTIONS
from orsf_ref_conformance.runner import run_cases
from orsf_ref_conformance.schema import FEATURES, LINEAR_TIME, SOLVER_NAMES
from orsf_ref_conformance.server import serve_backend

CASES = [case for case in load_stored_cases() if case.request["op"] != "contract"]
FAST_CASES = [
    case
    for case in CASES
    if case.clause != "8.2" and re.match(r"(?!limits)|limits/predict-9-|limits/.*-counts", case.id)
]
PAGE_TEXT = (Path(__file__).parents[2] / "docs" / "conformance.md").read_text(encoding="utf-8")


def run_command(directory, *arguments):
    options = ["--generate", "48", "--seed", "1", "--save", str(directory), "--json"]
    invocation = CliRunner().invoke(main, ["conformance", *arguments, *options])
    report = json.loads(invocation.output)
    assert [result for result in report["results"] if result["outcome"] != "pass"] == []
    assert (invocation.exit_code, report["passed"], report["keyed"]) == (0, True, True)
    return report


def test_numba_backend_on_every_case_is_certified_for_everything(tmp_path):
    report = run_command(tmp_path, "--backend", "numba")
    assert report["counts"]["pass"] == len(CASES) + 48
    assert report["certified"] == {"solvers": sorted(SOLVER_NAMES), "features": list(FEATURES)}


def test_numpy_server_on_selected_cases_passes_without_certificate(tmp_path):
    """The expected values of the limits and of the distributions are this backend's own."""
    command = join_command([sys.executable, "-m", "orsf_ref_conformance", "backend", "numpy"])
    report = run_command(
        tmp_path, "--command", command, "--only", "[!flg]*/*", "--only", "forest/[!d]*"
    )
    cases = [case for case in CASES if case.clause != "8.2" and not case.id.startswith("limits/")]
    assert report["counts"]["pass"] == len(cases)
    assert report["certified"] is None


def test_reference_server_on_fast_cases_passes_with_every_operation():
    server, generated = serve_backend("reference"), [generate_case(2, i) for i in range(12)]
    assert set(server.operations) == {"grow", "predict", *REDUCTIONS}
    cases = [case for case in FAST_CASES + generated if "audit" not in case.expected]
    report = run_cases(lambda: server, cases)  # The audit would compare the reference with itself.
    assert report.passed, report
    assert not report.undeclared_features


def test_plain_python_program_without_net_passes_as_documented():
    cases = [*FAST_CASES, *(case for case in CASES if LINEAR_TIME in case.features)]
    report = run_cases(partial(Process, [sys.executable, plain_python.__file__], 60), cases)
    assert report.exit_status == 0, report
    assert "\n".join(str(report).splitlines()[-5:]) in PAGE_TEXT


def test_reference_server_on_documented_requests_gives_documented_responses():
    def parse_rounded(text):
        return json.loads(text, parse_float=lambda number: round(float(number), 12))

    messages = re.search(r'(?s)```json\n(\{"id": 1.*?)```', PAGE_TEXT)[1].split("\n\n")
    assert len(messages) == 4
    for request, expected in zip(messages[::2], messages[1::2], strict=True):
        response = serve_backend("reference").handle_request(json.loads(request))
        assert parse_rounded(json.dumps(response)) == parse_rounded(expected)


@pytest.mark.parametrize("name", ["fast", "cph", "random", "net"])
def test_solver_on_contract_and_its_clause_passes(name):
    assert_conforms(solver=name, only="solvers/*")
