"""Outputs are private where they describe patients, complete, and replace only their own kind."""

import os
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from orsf_ref import load
from tests.cli.helpers import FIT, run_command, run_failing, write_file

pytestmark = pytest.mark.usefixtures("forest")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")

INPUTS = ["model.orsf", "cohort.csv", "--backend", "numpy", "-j", "1"]
COMMANDS = {
    "fit": ["fit", "cohort.csv", *FIT, "--backend", "numpy"],
    "predict": ["predict", *INPUTS],
    "evaluate": ["evaluate", *INPUTS],
    "importance": ["importance", *INPUTS],
    "explain": ["explain", *INPUTS],
    "report": ["report", *INPUTS, "--effects", "0"],
}


def run_in_subprocess(arguments, setup, unbuffered="1", **options):
    code = f"from orsf_ref.cli import main; import resource; {setup}; main()"
    return subprocess.run(
        [sys.executable, "-B", "-c", code, *arguments],
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        stderr=subprocess.PIPE,
        text=True,
        check=False,
        **options,
    )


@posix_only
@pytest.mark.parametrize("name", COMMANDS)
def test_output_when_new_is_owner_only_unless_aggregate(name):
    previous_umask = os.umask(0o002)
    try:
        run_command(*COMMANDS[name], "-o", "output")
    finally:
        os.umask(previous_umask)
    expected = 0o664 if name in ("evaluate", "importance", "report") else 0o600
    assert stat.S_IMODE(Path("output").stat().st_mode) == expected


def test_fit_says_that_model_is_patient_level_data():
    assert "patient-level data" in run_command(*COMMANDS["fit"], "-o", "new.orsf").stderr


def test_output_replaces_only_empty_file_or_same_kind():
    for name, command in COMMANDS.items():
        Path(name).touch()
        run_command(*command, "-o", name)
        run_command(*command, "-o", name)
        expected = Path(name).read_bytes()
        for other in COMMANDS.keys() - {name}:
            assert "--force" in run_failing(*COMMANDS[other], "-o", name)
        assert Path(name).read_bytes() == expected


@pytest.mark.parametrize("name", COMMANDS)
def test_force_replaces_other_file_but_not_input(name):
    run_command(*COMMANDS[name], "-o", write_file("notes", "output"), "--force")
    assert Path("output").read_bytes() != b"notes"
    assert "also an input" in run_failing(*COMMANDS[name], "-o", "cohort.csv", "--force")


def test_output_is_checked_before_input_is_read():
    arguments = [write_file("", "empty.csv"), *FIT, "-o", write_file("notes", "output")]
    assert "not recognised as a model" in run_failing("fit", *arguments)


@pytest.mark.parametrize("kind", ["risk", "survival", "cumulative-hazard", "restricted-mean"])
@pytest.mark.parametrize("options", [[], ["--id", "site"]])
def test_predict_replaces_predictions_of_any_kind(kind, options):
    command = [*COMMANDS["predict"], "-o", "output.csv"]
    run_command(*command, "--kind", kind, "--times", "0.00001,365.25,1000", *options)
    run_command(*command)
    assert Path("output.csv").read_text().startswith("mortality\n")


@pytest.mark.parametrize(
    "text",
    [
        "id,mortality\n1,0\n2,1\n",
        "id,mortality\n1,0.0\n2,1.0\n3,\n",
        "hospital,mortality\nA,0.125\n",
        "id,risk_365\n",
        "id,risk_score\n1,0.1234567890123456\n",
        "id,age,risk_365\n1,61.0,0.1234567890123456\n",
        "id,risk_365,died\n1,0.1234567890123456,1.0\n",
        "id,risk_365,survival_5\n1,0.1234567890123456,1.0\n",
        "id,risk_365\n1,0.1234567890123456\n2,died\n",
        "id,risk_365\n1,0.1234567890123456,0.5\n",
        "\nid\n",
    ],
)
def test_predict_keeps_file_that_only_resembles_predictions(text):
    assert "--force" in run_failing(*COMMANDS["predict"], "-o", write_file(text))
    assert Path("file.csv").read_text() == text


@pytest.mark.parametrize("document", ['{"format": "other"}', "[]", "text"])
def test_save_over_other_file_requires_overwrite(forest, document):
    with zipfile.ZipFile("other", "w") as archive:
        archive.writestr("model.json", document)
    for path in ("other", "cohort.csv"):
        with pytest.raises(ValueError, match="overwrite=True"):
            forest.save(path)
        forest.save(path, overwrite=True)
        load(path)


@posix_only
def test_predict_to_redirected_dev_stdout_appends_without_force():
    with Path(write_file("log\n")).open("a") as file:
        result = run_in_subprocess([*COMMANDS["predict"], "-o", "/dev/stdout"], "pass", stdout=file)
    assert result.returncode == 0
    assert Path("file.csv").read_text().startswith("log\nmortality\n")


@posix_only
@pytest.mark.parametrize("unbuffered", ["1", ""], ids=["unbuffered", "buffered"])
@pytest.mark.parametrize(
    "arguments", [COMMANDS["predict"], ["audit", *INPUTS], ["--help"]], ids=lambda a: a[0]
)
def test_command_with_short_write_to_stdout_fails_with_one_line(arguments, unbuffered):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))"
    with Path("output").open("w") as file:
        result = run_in_subprocess(arguments, limit, unbuffered, stdout=file)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1] == "Error: File too large."


@posix_only
def test_command_with_closed_stdout_fails():
    result = run_in_subprocess(["--version"], "pass", preexec_fn=lambda: os.close(1))
    assert (result.returncode, result.stderr) == (1, "Error: Bad file descriptor.\n")
