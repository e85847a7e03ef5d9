import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from orsf_ref import ObliqueSurvivalForest
from orsf_ref.cli import main
from orsf_ref.cli.commands.predict import KINDS
from orsf_ref.datasets import load_pbc
from orsf_ref.ensemble import prediction_spec
from tests.cli.helpers import (
    FIT,
    PREDICTORS,
    create_cohort,
    parse_rows,
    run_command,
    run_failing,
    save_csv,
    write_file,
)

FRAME = create_cohort()
PREDICT = "predict", "model.orsf"


@pytest.fixture
def _use_small_chunks(monkeypatch):
    monkeypatch.setattr("orsf_ref.cli.tabular.rows.get_chunk_size", lambda width: 4)


def parse_numbers(result):
    return np.array(parse_rows(result)[1:], dtype=float)


@pytest.mark.usefixtures("_use_small_chunks")
@pytest.mark.parametrize("kind", ["risk", "survival", "cumulative-hazard", "restricted-mean"])
def test_predict_each_kind_matches_library(kind, forest):
    result = run_command(*PREDICT, "cohort.csv", "--times", "730.5, 365", "--kind", kind)
    name = kind.replace("-", "_")
    assert parse_rows(result)[0] == [f"{name}_730.5", f"{name}_365"]
    expected = getattr(forest, f"predict_{name}")(FRAME[PREDICTORS], [730.5, 365])
    np.testing.assert_array_equal(parse_numbers(result), expected)


def test_predict_kinds_equal_library_kinds():
    assert sorted(kind.replace("-", "_") for kind in KINDS) == sorted(prediction_spec.KINDS)


def test_predict_with_model_from_python_matches_library():
    X, y = load_pbc()
    X = X.assign(old=X["age"] > 50, code=pd.Categorical(X.index % 3 / 2), nothing=np.nan)
    forest = ObliqueSurvivalForest(5, random_state=0).fit(X, y)
    forest.save("model.orsf")
    file = save_csv(X.assign(t=y["time"], e=y["event"]), sep=";", decimal=",")
    np.testing.assert_array_equal(
        parse_numbers(run_command(*PREDICT, file))[:, 0], forest.predict(X)
    )
    assert "--time and --event" in run_failing("audit", "model.orsf", file)
    assert (
        "passed" in run_command("audit", "model.orsf", file, "--time", "t", "--event", "e").stdout
    )


def test_predict_with_unnamed_columns_requires_generated_names(fitted):
    X = FRAME[["age", "bili"]]
    forest = ObliqueSurvivalForest(5, random_state=0).fit(X.to_numpy(), fitted[2])
    forest.save("model.orsf")
    assert "fitted without column names" in run_failing(*PREDICT, save_csv(X))
    actual = parse_numbers(run_command(*PREDICT, save_csv(X.set_axis(["x0", "x1"], axis=1))))
    np.testing.assert_array_equal(actual[:, 0], forest.predict(X.to_numpy()))


def test_predict_on_few_rows_uses_training_types():
    frame = FRAME.assign(site=["01", "1", "2+"] * 30, bili=FRAME["bili"].replace(1.13, -9))
    run_command(
        "fit", save_csv(frame), *FIT, "--id", "id", "--missing", "bili=-9", "-o", "model.orsf"
    )
    frame.loc[0, "bili"] = None
    expected = parse_rows(run_command(*PREDICT, save_csv(frame)))[:3]
    frame.loc[0, "bili"] = -9
    assert parse_rows(run_command(*PREDICT, save_csv(frame[:2]))) == expected
    assert [row[0] for row in expected] == ["id", "00000", "00007"]


def test_predict_with_other_case_and_spaces_matches_categories(forest):
    respelled = FRAME.assign(site=FRAME["site"].str.upper().str.replace(" ", ""))
    assert (
        run_command(*PREDICT, save_csv(respelled, "b.csv")).stdout
        == run_command(*PREDICT, "cohort.csv").stdout
    )


@pytest.mark.usefixtures("_use_small_chunks")
def test_predict_in_chunks_counts_unknown_categories_over_file(forest):
    frame = FRAME.copy()
    frame.loc[80:88, "site"] = "Oslo"
    result = run_command(*PREDICT, save_csv(frame))
    assert "in 9 of 90 row(s): 'Oslo' (line 82)" in result.stderr
    frame.loc[80:88, "site"] = None
    np.testing.assert_array_equal(parse_numbers(result)[:, 0], forest.predict(frame[PREDICTORS]))
    frame.loc[80:89, "site"] = "Oslo"
    assert "over 10%" in run_failing(*PREDICT, save_csv(frame))


@pytest.mark.usefixtures("_use_small_chunks")
def test_predict_in_chunks_infers_decimal_mark_over_file(forest):
    text = "age;bili;platelets;site\n" + "60;1,234;900;Zürich\n" * 9
    assert "--decimal" in run_failing(*PREDICT, write_file(text))
    actual = parse_numbers(run_command(*PREDICT, write_file(text + "60,5;1;900;Zürich\n")))
    row = {"age": 60, "bili": 1.234, "platelets": 900, "site": "Zürich"}
    assert actual[0] == forest.predict(row)
    assert "both a comma" in run_failing(*PREDICT, write_file(text + "60.5;1;900;Zürich\n"))


def test_predict_with_empty_row_follows_policy(forest):
    file = write_file("age,bili,platelets,site\n60,1,900,Zürich\n,,,\n70,,,\n")
    assert "--empty-rows" in run_failing(*PREDICT, file)
    _, first, last = parse_rows(run_command(*PREDICT, file, "--empty-rows", "skip"))
    kept = run_command(*PREDICT, file, "--empty-rows", "keep")
    assert parse_rows(kept)[1:] == [first, [""], last]
    assert "no prediction; the first is line 3" in kept.stderr
    named = write_file("id,age,bili,platelets,site\na,,,,\n")
    assert parse_rows(run_command(*PREDICT, named, "--id", "id"))[1] == ["a", ""]


def test_predict_with_formula_as_identifier_escapes_it(forest):
    ids = ["=1+1", "+x", "-x", "@a", "a;=b", "a\r=b", "-1.5", "007", "NA", 'a,"b"', "1e5"]
    file = save_csv(FRAME[: len(ids)].assign(**{"=id": ids}), quoting=1)
    actual = [row[0] for row in parse_rows(run_command(*PREDICT, file, "--id", "=id"))]
    assert actual == ["'=id", "'=1+1", "'+x", "'-x", "'@a", "a;'=b", "a\n'=b", *ids[6:]]


@pytest.mark.usefixtures("_use_small_chunks")
def test_predict_with_error_in_last_chunk_keeps_existing_output(forest):
    file = save_csv(FRAME.assign(age=[*FRAME["age"][:-1], "old"]))
    write_file("earlier", "out.csv")
    assert "line 91" in run_failing(*PREDICT, file, "-o", "out.csv", "--force")
    assert "line 91" in run_failing(*PREDICT, file)
    assert Path("out.csv").read_text() == "earlier"
    assert len(list(Path().iterdir())) == 3


def test_predict_on_interrupt_exits_130_without_output(forest, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("orsf_ref.ensemble.evaluator.Evaluator.evaluate", interrupt)
    result = CliRunner().invoke(main, [*PREDICT, "cohort.csv", "-o", "out.csv"])
    assert (result.exit_code, result.output) == (130, "Interrupted.\n")
    assert len(list(Path().iterdir())) == 2


def test_predict_on_sigterm_removes_temporary_file(forest):
    code = (
        "import signal; from orsf_ref.cli import main\n"
        "from orsf_ref.ensemble.evaluator import Evaluator\n"
        "Evaluator.evaluate = lambda *_: signal.raise_signal(signal.SIGTERM); main()"
    )
    process = subprocess.run([sys.executable, "-c", code, *PREDICT, "cohort.csv", "-o", "out.csv"])
    assert process.returncode == 128 + signal.SIGTERM
    assert len(list(Path().iterdir())) == 2


def test_predict_with_dash_as_output_writes_stdout(forest):
    assert (
        run_command(*PREDICT, "cohort.csv", "-o", "-").stdout
        == run_command(*PREDICT, "cohort.csv").stdout
    )


def test_predict_to_closed_pipe_prints_nothing(forest):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-c", "from orsf_ref.cli import main; main()", *PREDICT]
    process = subprocess.run(
        [*command, "cohort.csv", "--backend", "numpy"], stdout=write_end, stderr=subprocess.PIPE
    )
    os.close(write_end)
    assert (process.returncode, process.stderr) == (1, b"")


def test_predict_after_follow_up_requires_extrapolate(forest):
    assert "Pass --extrapolate" in run_failing(*PREDICT, "cohort.csv", "--times", "1e9")
    actual = parse_numbers(run_command(*PREDICT, "cohort.csv", "--times", "1e9", "--extrapolate"))
    np.testing.assert_array_equal(actual, forest.predict_risk(FRAME, forest.max_time_))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o link.csv", "also an input"),
        ("-o model.orsf", "also an input"),
        ("-o out.xlsx", "The output is CSV"),
        ("--times 1y", "comma-separated numbers"),
        ("--times 1,095", "'095'"),
        ("--times nan", "must not be NaN"),
        ("--kind risk", "needs --times"),
        ("--id who", "no column 'who'"),
        ("--backend gpu", "Unknown backend"),
    ],
)
def test_predict_with_invalid_option_names_cause(options, cause, forest):
    Path("link.csv").hardlink_to("cohort.csv")
    assert cause in run_failing(*PREDICT, "cohort.csv", *options.split())


def test_predict_with_swapped_or_absent_paths_names_cause(forest):
    assert "Cannot load 'cohort.csv'" in run_failing("predict", "cohort.csv", "model.orsf")
    assert "does not exist" in run_failing(*PREDICT, "absent.csv")
