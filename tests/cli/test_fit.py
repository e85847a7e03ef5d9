import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from orsf_ref import TunedObliqueSurvivalForest, load
from tests.cli.helpers import (
    FIT,
    create_cohort,
    fit_with_library,
    run_command,
    run_failing,
    save_csv,
)

FRAME = create_cohort()


def build_fit_arguments(frame, *options):
    return "fit", save_csv(frame), *FIT, "-o", "m.orsf", *options


def test_fit_on_csv_prints_import_summary():
    result = run_command(*build_fit_arguments(FRAME))
    lines = [" ".join(line.split()) for line in result.stderr.splitlines()]
    assert result.stdout == ""
    assert "platelets 2 numeric" in lines
    assert "site 1 unordered: 'New York', 'São Paulo', 'Zürich'" in lines
    assert "id excluded: an identifier" in lines
    assert f"event: '1' in {FRAME['died'].sum()} rows" in result.stderr
    assert "Imputed 3 missing value(s)" in result.stderr


def test_fit_with_settings_matches_library():
    weight = np.linspace(0, 2, len(FRAME))
    options = "--weights w --drop a,b --solver cph --solver-option ties=breslow --backend numpy"
    settings = "--max-features 0.5 --min-samples-leaf 7 --no-bootstrap --max-samples 0.8 --n-cuts 2"
    run_command(
        *build_fit_arguments(
            FRAME.assign(w=weight, a=1.5, b="x"), *options.split(), *settings.split()
        )
    )
    expected, X, y = fit_with_library(FRAME, max_features=0.5, min_samples_leaf=7, n_cuts=2)
    expected.set_params(solver="cph", solver__ties="breslow", backend="numpy")
    expected.set_params(bootstrap=False, max_samples=0.8).fit(X, y, weight)
    np.testing.assert_array_equal(load("m.orsf").predict(X), expected.predict(X))


def test_fit_with_tune_saves_tuned_forest():
    run_command(*build_fit_arguments(FRAME, "--tune"))
    assert isinstance(load("m.orsf"), TunedObliqueSurvivalForest)


def test_fit_with_event_value_stores_it(fitted):
    frame = FRAME.assign(died=FRAME["died"].map({0: "alive", 1: "Dead"}))
    assert "--event-value" in run_failing(*build_fit_arguments(frame))
    run_command(*build_fit_arguments(frame, "--event-value", "dead"))
    assert load("m.orsf").training_ == fitted[0].training_
    assert "Out of bag" in run_command("evaluate", "m.orsf", "cohort.csv").stderr
    assert "none of 'dead', 'alive'" in run_failing("evaluate", "m.orsf", save_csv(FRAME))
    result = run_command("evaluate", "m.orsf", "cohort.csv", "--event-value", 1)
    assert f"censored: '0' in {(FRAME['died'] == 0).sum()} rows" in result.stderr


def test_fit_with_none_as_status_reads_censoring(fitted):
    frame = FRAME.assign(died=FRAME["died"].map({0: "None", 1: "relapse"}))
    run_command(*build_fit_arguments(frame, "--event-value", "relapse"))
    assert load("m.orsf").training_ == fitted[0].training_
    unknown = frame.replace("None", "unknown")
    assert "needs an outcome" in run_failing(
        *build_fit_arguments(unknown, "--event-value", "relapse")
    )


def test_fit_with_no_check_leaks_keeps_column():
    arguments = build_fit_arguments(FRAME.assign(marker=FRAME["died"]), "--numeric", "marker")
    assert "pass --no-check-leaks" in run_failing(*arguments)
    run_command(*arguments, "--no-check-leaks")
    assert "marker" in load("m.orsf").encoding_.names


def test_fit_with_global_missing_code_in_times_warns():
    result = run_command(*build_fit_arguments(FRAME, "--missing", FRAME["days"][0]))
    assert "line 2, column 'days' is read as a follow-up time" in result.stderr


def test_missing_codes_after_saving_in_python_still_apply():
    run_command(*build_fit_arguments(FRAME.fillna({"platelets": -99}), "--missing=-99"))
    before = run_command("predict", "m.orsf", "cohort.csv")
    assert "Warning" not in before.stderr
    load("m.orsf").save("m.orsf", notes={"checked": True})
    assert run_command("predict", "m.orsf", "cohort.csv").stdout == before.stdout


def test_fit_with_similar_categories_warns():
    result = run_command(*build_fit_arguments(FRAME.assign(gene=["AA", "Aa", "aa"] * 30)))
    assert "Warning: Column 'gene' has categories that differ only in case" in result.stderr


def test_fit_with_control_character_in_name_escapes_it():
    assert (
        "\a" not in run_command(*build_fit_arguments(FRAME.rename(columns={"age": "a\age"}))).stderr
    )


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({}, "--time day", "no column 'day'. Did you mean 'days'?"),
        ({}, "--time died", "each needs a separate column"),
        ({}, "--drop nothing", "no column 'nothing'"),
        ({}, "--drop age,bili,platelets,site", "No column is left"),
        ({}, "--event-value 2", "'2' is not in column"),
        ({}, "--event age --event-value 2", "not an event column"),
        ({}, "--solver best", "Unknown solver 'best'"),
        ({}, "--solver-option speed=9", "no option 'speed'"),
        ({}, "--solver-option ties=9", "ties"),
        ({}, "--trees 0", "--trees must"),
        ({}, "--trees many", "'many' is not"),
        ({}, "--min-samples-leaf few", "--min-samples-leaf must"),
        ({}, "--tune --n-cuts 3", "--tune"),
        ({}, "--encoding hex", "not a text encoding"),
        ({}, "-o cohort.csv", "also an input"),
        ({}, "-o nowhere/m.orsf", "does not exist"),
        ({"died": FRAME["died"] + 1}, "", "--event-value"),
        ({}, "-o other.csv", "The output is a model"),
        ({}, "--missing=-99,-98", "Repeat the option"),
        ({}, "--missing bili=99,9", "decimals with a point"),
        ({"days": FRAME["days"].mask(FRAME.index == 2, 9999)}, "--missing days=9999", "line 4"),
        (
            {"died": FRAME["died"].mask(FRAME.index == 2, 9)},
            "--event-value 1 --missing 9",
            "line 4",
        ),
        ({"months": (FRAME["days"] / 30).round()}, "", "copy of the follow-up time"),
        ({"status": FRAME["died"].map({0: "Alive", 1: "Dead"})}, "", "which rows had the event"),
        ({"age_at_death": FRAME["age"].where(FRAME["died"] == 1)}, "", "which rows had the event"),
        ({"died": 0}, "", "no event"),
        ({"died": FRAME["died"].mask(FRAME.index == 2)}, "", "empty cell in line 4"),
        ({"censored": 1 - FRAME["died"]}, "--event censored", "marks censoring"),
        ({"days": -FRAME["days"]}, "", "line 2, column 'days': a follow-up time cannot"),
        ({"days": "2020-01-31"}, "", "from two dates"),
        ({"name": [f"Person {n}" for n in range(90)]}, "", "with --drop"),
    ],
)
def test_fit_with_invalid_input_prints_one_line(change, options, cause):
    assert cause in run_failing(*build_fit_arguments(FRAME.assign(**change), *options.split()))
    assert [path.name for path in Path().iterdir()] == ["cohort.csv"]


def test_help_of_every_command_imports_no_numpy():
    code = (
        "import sys; from orsf_ref.cli import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "main(['--help'], standalone_mode=False); assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def repeat_rows(name, labels):
    """Return four rows for each subject, whose predictors are noise."""
    rng = np.random.default_rng(0)
    frame = FRAME.drop(columns="id").assign(bili=rng.normal(size=len(FRAME)), **{name: labels})
    return frame.loc[frame.index.repeat(4)]


@pytest.mark.parametrize(
    ("name", "labels", "options"),
    [
        ("who", range(90), ["--id", "who"]),
        ("patient_id", range(90), []),
        ("patient_id", range(90), ["--drop", "patient_id"]),
        ("case", [f"C-{i}" for i in range(90)], []),
    ],
)
def test_fit_with_repeated_identifier_matches_library_with_groups(name, labels, options):
    frame = repeat_rows(name, labels)
    result = run_command(*build_fit_arguments(frame, *options))
    assert f"Column '{name}' repeats, so the rows are grouped into 90 subjects" in result.stderr
    expected, X, y = fit_with_library(frame)
    expected.fit(X, y, groups=frame[name])
    assert (load("m.orsf").predict(X) == expected.predict(X)).all()


def test_fit_with_no_groups_samples_rows():
    frame = repeat_rows("id", range(90))
    result = run_command(*build_fit_arguments(frame, "--id", "id", "--no-groups"))
    assert "subjects" not in result.stderr


def test_fit_with_empty_identifiers_or_site_identifier_samples_rows():
    frame = FRAME.assign(id=FRAME["id"].mask(FRAME.index < 20), site_id=FRAME.index % 25)
    assert "subjects" not in run_command(*build_fit_arguments(frame, "--id", "id")).stderr
    assert "site_id" in load("m.orsf").encoding_.names
