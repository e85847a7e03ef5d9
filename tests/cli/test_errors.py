"""The library's errors, worded with the command line's options."""

import pytest

from orsf_ref.cli import main
from orsf_ref.cli.group import HINTS, format_error
from orsf_ref.utils.errors import Hint, InputError
from tests.cli.helpers import FIT, create_cohort, run_command, run_failing, save_csv
from tests.plugin_directories import plugins_installed, solver_plugin

FRAME = create_cohort()


def run_failing_fit(frame, *options):
    return run_failing("fit", save_csv(frame), *FIT, "-o", "m.orsf", *options)


@pytest.mark.parametrize("hint", Hint)
def test_format_error_with_any_hint_uses_command_line_wording(hint):
    message = format_error(InputError("Invalid.", hint=hint), main.commands["fit"])
    assert message == f"Invalid. {HINTS[hint]}"
    assert hint.value not in message


def test_hints_name_only_existing_options():
    options = {
        name for command in main.commands.values() for p in command.params for name in p.opts
    }
    words = {word.rstrip(".,") for text in HINTS.values() for word in text.split()}
    assert {word for word in words if word.startswith("--")} <= options


@pytest.mark.parametrize(
    "option",
    [
        "--trees",
        "--seed",
        "--max-features",
        "--max-samples",
        "--min-samples-split",
        "--min-events-split",
        "--min-samples-leaf",
        "--min-events-leaf",
        "--min-split-statistic",
        "--n-cuts",
        "--n-attempts",
        "--split-rule",
    ],
)
def test_fit_with_invalid_parameter_names_option(option):
    assert run_failing_fit(FRAME, option, -1).startswith(f"Error: {option} must")


def test_fit_with_solver_unsupported_by_backend_names_option():
    with plugins_installed(acme=solver_plugin("ones")):
        message = run_failing_fit(FRAME, "--solver", "ones", "--backend", "numba")
    assert "Use --backend auto" in message


def test_fit_with_invalid_solver_option_keeps_its_name():
    options = "--solver", "cph", "--solver-option", "max_steps=0"
    assert run_failing_fit(FRAME, *options).startswith("Error: max_steps must")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"died": 0}, "Use --event-value"),
        ({"name": [f"Person {n}" for n in range(90)]}, "Exclude it with --drop"),
    ],
)
def test_fit_with_invalid_data_names_option(change, expected):
    assert expected in run_failing_fit(FRAME.assign(**change))


@pytest.mark.parametrize(
    ("fit_options", "command", "expected"),
    [
        ("", "predict --times 1e9", "Pass --extrapolate"),
        ("", "predict --times -1", "--times must"),
        ("--no-bootstrap", "evaluate", "smaller --max-samples"),
        ("--solver random", "importance --method anova", "another --method"),
    ],
)
def test_command_with_library_error_names_option(fit_options, command, expected):
    run_command("fit", save_csv(FRAME), *FIT, "-o", "m.orsf", *fit_options.split())
    assert expected in run_failing(*command.split(), "m.orsf", "cohort.csv")


def test_predict_with_unknown_categories_names_missing_option(forest):
    file = save_csv(FRAME.assign(site=[f"site {n}" for n in range(90)]))
    message = run_failing("predict", "model.orsf", file)
    assert "'site 11' (line 13) and more." in message
    assert "--unknown-categories missing" in message


def test_audit_on_other_file_asks_for_training_file(forest):
    file = save_csv(create_cohort(seed=1))
    assert "Pass the file that it was fitted to" in run_failing("audit", "model.orsf", file)
