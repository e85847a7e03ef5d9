"""Reports, generated cases, and programs that misbehave."""

import json
import shlex
import sys
from dataclasses import replace
from textwrap import dedent

import pytest
from click.testing import CliRunner

from orsf_ref.cli import main
from orsf_ref.core import NumpyBackend
from orsf_ref.reference import ReferenceBackend
from orsf_ref_conformance import assert_conforms, check
from orsf_ref_conformance.case import expand_request, load_stored_cases, read_cases, write_cases
from orsf_ref_conformance.command_line import join_command
from tests.plugin_directories import backend_plugin, plugins_installed

from .mutants import MUTANTS, create_backend_class

HELLO = {"protocol": 1, "name": "stub", "draws": "keyed", "operations": ["deal"]}
PERMUTATION_CASES = ["draws/deal-2", "draws/deal-7", "draws/deal-100"]


def create_program(directory, statement="pass", hello=HELLO):
    """Return the command of a program with stored responses, which runs `statement` for size 7."""
    responses = {
        c.request["size"]: c.expected for c in load_stored_cases() if c.request["op"] == "deal"
    }
    path = directory / "stub program.py"
    path.write_text(
        dedent(f"""
        import json, os, sys, time
        for line in sys.stdin:
            request = json.loads(line)
            response = {hello!r} if request["op"] == "hello" else {responses!r}[request["size"]]
            response["id"] = request["id"]
            if request.get("size") == 7:
                {statement}
            print(json.dumps(response), flush=True)
        """)
    )
    return join_command([sys.executable, "-S", str(path)])


def run_command(*arguments):
    return CliRunner().invoke(main, ["conformance", *arguments])


@pytest.mark.parametrize(
    ("statement", "outcome", "message"),
    [
        (
            "sys.exit('out of memory')",
            "error",
            "status 1; its standard error ends with 'out of memory'",
        ),
        ("os._exit(0)", "error", "without a response"),
        ("time.sleep(600)", "error", "no response within 3 s"),
        ("print('loading...')", "error", "b'loading..."),
        ("os.write(1, bytes([255, 10]))", "error", "not a JSON object"),
        ("print('[' * 100_000)", "error", "not a JSON object"),
        ("print('{}')", "error", "with the id None"),
        ("del response['cards']", "error", "the response lacks 'cards'"),
        ("response['cards'] = None", "error", "the response lacks 'cards'"),
        (r"sys.exit('the cause' + 20 * '\n    at a frame of a long trace')", "error", "the cause"),
        ("response['cards'] = 7", "error", "cards is not a list"),
        ("response['error'] = 'no memory'", "error", "no memory"),
        ("response['unsupported'] = 'too many'", "unsupported", "too many"),
        ("response['cards'].pop()", "fail", "the length of cards"),
        ("response['cards'][3] = float('nan')", "fail", "cards[3]"),
        ("response['cards'][3] = None", "fail", "cards[3]"),
    ],
)
def test_check_with_faulty_response_affects_only_that_case(tmp_path, statement, outcome, message):
    timeout = 3 if "sleep" in statement else 60
    report = check(
        command=create_program(tmp_path, statement), only=PERMUTATION_CASES, timeout=timeout
    )
    assert [result.outcome for result in report.results] == ["pass", outcome, "pass"]
    assert message in report.results[1].detail
    assert (report.passed, report.exit_status) == (False, 3 if outcome == "unsupported" else 1)
    assert json.loads(json.dumps(report.to_json(), allow_nan=False))["counts"][outcome] == 1


@pytest.mark.parametrize("change", [{"protocol": 2}, {"draws": "other"}, {"operations": "all"}])
def test_check_with_invalid_handshake_stops_run(tmp_path, change):
    report = check(command=create_program(tmp_path, hello=HELLO | change))
    (result,) = report.results
    assert (result.case, result.outcome) == ("handshake", "error")
    assert str(report).endswith("FAILED, with no handshake.")
    assert run_command(*shlex.split(result.rerun)[2:]).output.startswith("ERROR handshake")


def test_check_with_null_field_treats_it_as_absent(tmp_path):
    command = create_program(tmp_path, "response.update(error=None, unsupported=None)")
    assert check(command=command, only=PERMUTATION_CASES).passed


def test_rerun_with_custom_timeout_retains_it(tmp_path):
    (result,) = check(
        command=create_program(tmp_path, "time.sleep(9)"), only=PERMUTATION_CASES[1], timeout=0.5
    ).results
    assert "no response within 0.5 s" in run_command(*shlex.split(result.rerun)[2:]).output


def test_result_of_reduced_operation_notes_reduction(tmp_path):
    (reduced,) = check(backend=create_backend_class()(), only=PERMUTATION_CASES[0]).results
    (direct,) = check(command=create_program(tmp_path), only=PERMUTATION_CASES[0]).results
    assert reduced.comment.startswith(f"{direct.comment} The program offers no deal")


def test_report_without_generated_cases_has_no_seed():
    assert check(backend=NumpyBackend(), only=PERMUTATION_CASES[0], generate=1).seed is None


@pytest.mark.parametrize(
    "change",
    [
        {"expected": {}},
        {"tolerance": {}},
        {"request": {}},
        {"request": {"op": "curves", "data": {}}},
    ],
)
def test_check_with_incomplete_case_raises(tmp_path, change):
    write_cases(path := tmp_path / "cases.json", [replace(load_stored_cases()[0], **change)])
    with pytest.raises(ValueError, match="is not a file of cases"):
        check(backend=NumpyBackend(), file=path)


def test_generated_predict_cases_detect_ignored_tree_mask():
    backend = MUTANTS["every_tree_counts"][1]()
    assert check(backend=backend, only="generated/predict-*", generate=12, seed=3).counts["fail"]


def test_command_with_missing_program_reports_error(tmp_path):
    invocation = run_command("--command", str(tmp_path / "absent"))
    assert invocation.exit_code == 1
    assert "cannot be started" in invocation.output


def test_command_without_operations_is_incomplete(tmp_path):
    command = create_program(tmp_path, hello=HELLO | {"operations": []})
    invocation = run_command("--command", command, "--only", "draws/*")
    assert invocation.exit_code == 3
    assert "stub is INCOMPLETE" in invocation.output
    with pytest.raises(AssertionError, match="INCOMPLETE"):
        assert_conforms(command=command, only="draws/*", allow_unsupported=True)


def test_assert_conforms_with_unsupported_cases_requires_opt_in(tmp_path):
    assert_conforms(command=create_program(tmp_path), only="draws/*", allow_unsupported=True)
    with pytest.raises(AssertionError, match="INCOMPLETE"):
        assert_conforms(command=create_program(tmp_path), only="draws/*")


def test_report_of_failure_shows_clause_values_and_rerun_command(tmp_path):
    invocation = run_command(
        "--command", create_program(tmp_path, "response['cards'][0] = 99"), "--only", "1.2"
    )
    assert invocation.exit_code == 1
    failure, _ = invocation.output.split("\n\n")
    heading, *lines = failure.splitlines()
    fields = dict(map(str.strip, line.split(":", 1)) for line in lines)
    first_element = next(c for c in load_stored_cases() if c.id == PERMUTATION_CASES[1]).expected[
        "cards"
    ][0]
    assert heading == "FAIL draws/deal-7 (clause 1.2)"
    assert (fields["expected"], fields["found"]) == (str(first_element), "99")
    rerun = CliRunner().invoke(main, shlex.split(fields["rerun"])[1:])
    assert rerun.output.startswith(failure)


def test_report_with_control_characters_escapes_them(tmp_path):
    report = check(
        command=create_program(tmp_path, "response['unsupported'] = chr(27) + '[2J'"),
        only=PERMUTATION_CASES,
    )
    assert r"\x1b[2J" in str(report)


def test_check_with_printing_and_crashing_backend_continues(monkeypatch):
    body = """
    def grow(self, cohort, *arguments):
        print("growing")
        if cohort.x.shape[1] == 7:
            __import__("os")._exit(9)
        return NumpyBackend.grow(cohort, *arguments)
    """
    with plugins_installed(crashing=backend_plugin("crashing", body)) as directory:
        monkeypatch.setenv("PYTHONPATH", str(directory), prepend=":")
        report = check(backend="crashing", only=PERMUTATION_CASES)
    assert [result.outcome for result in report.results] == ["pass", "error", "pass"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "exactly one of"),
        (["--backend", "numpy", "--solver", "fast"], "exactly one of"),
        (["--backend", "cuda"], "Unknown backend 'cuda'"),
        (["--backend", "numpy", "--only", "9.9"], "No case for a backend matches 9.9"),
        (["--backend", "numpy", "--generate", "-1"], "generate must be"),
        (["--backend", "numpy", "--file", __file__], "is not a file of cases"),
        (["--solver", "net", "--generate", "1"], "generate supports only"),
        (["--forest", __file__, "--only", "5.*"], "--forest runs no cases"),
        (["--command", " "], "command is empty"),
    ],
)
def test_command_with_invalid_options_reports_usage_error(arguments, message):
    invocation = run_command(*arguments)
    assert invocation.exit_code == 2
    assert message in invocation.output


class MemorizingBackend(ReferenceBackend):
    """Correct on the rows of the stored cases, and incorrect on any others."""

    def __init__(self):
        requests = (
            expand_request(case.request)
            for case in load_stored_cases()
            if case.id.startswith("kernels/")
        )
        object.__setattr__(
            self, "stored_times", [sorted(r["data"]["time"]) for r in requests if "data" in r]
        )

    def grow(self, cohort, *arguments):
        is_stored = cohort.time.tolist() in self.stored_times
        return (ReferenceBackend if is_stored else MUTANTS["breslow_for_efron"][1])().grow(
            cohort, *arguments
        )


def test_generated_cases_with_memorizing_backend_fail_and_are_saved_shrunk(tmp_path):
    backend = MemorizingBackend()
    assert check(backend=backend, only="kernels/efron-*").passed
    report = check(backend=backend, only="generated/*", generate=12, seed=3, save=tmp_path)
    failures = [result for result in report.results if result.outcome == "fail"]
    assert len(failures) == len(list(tmp_path.iterdir())) > 0
    assert "seed 3" in str(report)
    for path in tmp_path.iterdir():
        (case,) = read_cases(path)
        assert len(expand_request(case.request)["data"]["time"]) <= 16
        assert any(str(path) in failure.rerun for failure in failures)
        assert check(backend=backend, file=path).exit_status == 1
        assert check(backend=NumpyBackend(), file=path).passed
