"""`orsf audit` detects a changed file option in the notes, or names it as not checked."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from orsf_ref import load
from orsf_ref.cli import main
from orsf_ref.cli.tabular.schema import InputSchema
from tests.cli.helpers import create_cohort, run_command, save_csv

FRAME = create_cohort().assign(
    id=np.arange(90) // 2,
    died=lambda frame: frame["died"].map({0: "alive", 1: "dead"}),
    w=1 + np.arange(90) % 3,
    other=np.arange(90) % 7 + 1,
    stage=np.resize(["low", "high", "middle", "NA"], 90),
)
OPTIONS = ["--time", "days", "--event", "died", "--event-value", "dead", "--weights", "w"]
OPTIONS += ["--id", "id", "--drop", "other", "--ordered", "stage=NA,low,middle,high,extreme"]
OPTIONS += ["--label", "stage=NA", "--missing", "platelets=800", "--trees", 2, "--backend", "numpy"]

REFUTABLE = {
    "time": ["other", "age"],
    "event": ["other"],
    "weights": ["other", None],
    "identifier": ["other", "site"],
    "event_values": [["alive"], ["dead", "alive"]],
    "censored_values": [["dead"]],
    "missing": [[], ["platelets=800", "Zürich"]],
    "entry": ["other"],
    "competing_risks": [True],
    "no_groups": [True],
}
IRREFUTABLE = {
    "identifier": "absent",
    "event_values": ["dead", "lost"],
    "censored_values": ["alive", "lost"],
    "missing": ["platelets=800", "bili=99"],
    "labels": ["stage=NA", "site=NA"],
    "start_date": "other",
    "end_date": "other",
    "drop_missing_outcomes": True,
    "date_order": "dmy",
    "encoding": "cp1252",
    "separator": ";",
    "sheet": "other",
    "decimal": "point",
    "dialect": "separated by tabs",
}
"""Values that `orsf fit` could have stored for the same model, from a file with the same values."""


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    directory = tmp_path_factory.mktemp("audit")
    file, model = save_csv(FRAME, directory / "cohort.csv"), directory / "model.orsf"
    run_command("fit", file, "-o", model, "--seed", 1, "-j", 1, *OPTIONS)
    return model.read_bytes()


def run_audit(content, *arguments, **options):
    Path("model.orsf").write_bytes(content)
    model = load("model.orsf")
    model.save("model.orsf", notes={"recipe": model.notes_["recipe"] | options})
    return CliRunner().invoke(main, ["audit", "model.orsf", save_csv(FRAME), "-j", "1", *arguments])


def test_audit_cases_cover_every_stored_option():
    assert REFUTABLE.keys() | IRREFUTABLE.keys() == {field.name for field in fields(InputSchema)}


def test_audit_of_unchanged_model_lists_only_what_the_file_cannot_prove(content):
    result = run_audit(content)
    assert result.exit_code == 0, result.output
    assert result.stdout.splitlines()[1:] == [
        "Not checked: the unused categories of 'stage', which the data do not declare.",
        "Not checked: whether orsf fit had the stored options missing=['platelets=800'], "
        "labels=['stage=NA'].",
    ]


@pytest.mark.parametrize(
    ("name", "value"), [(name, value) for name in REFUTABLE for value in REFUTABLE[name]]
)
def test_audit_with_option_that_the_file_refutes_fails(content, name, value):
    result = run_audit(content, **{name: value})
    assert result.exit_code == 1
    assert "Audit failed" in result.stdout or "Error: " in result.stderr


@pytest.mark.parametrize(("name", "value"), IRREFUTABLE.items())
def test_audit_with_option_that_the_file_cannot_refute_names_it(content, name, value):
    assert f"{name}={value!r}" in run_audit(content, **{name: value}).stdout


def test_audit_with_overridden_option_names_the_stored_one(content):
    assert "time='other'" in run_audit(content, "--time", "days", time="other").stdout
