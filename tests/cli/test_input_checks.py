"""The options for missing values, unknown categories and ranges, and the study designs."""

import numpy as np
import pytest

from orsf_ref import load
from tests.cli.helpers import FIT, create_cohort, parse_rows, run_command, run_failing, save_csv

FRAME = create_cohort()


def fit_frame(frame, *options):
    return run_command("fit", save_csv(frame), *FIT, "-o", "m.orsf", *options)


def create_encoded_cohort(seed):
    """Return a cohort with weights, an outlier, informative missingness and many categories."""
    frame, rng = create_cohort(600, seed).drop(columns="id"), np.random.default_rng(seed + 100)
    laboratory = {f"lab{j}": rng.normal(size=600) for j in range(8)}
    frame = frame.assign(**laboratory, w=rng.uniform(1, 3, 600))
    frame["clinic"] = [f"clinic {code}" for code in rng.integers(40, size=600)]
    frame.loc[frame["bili"] > 1.5, list(laboratory)] = np.nan
    frame.loc[frame["bili"].idxmin(), "lab0"] = 1e5
    return frame


def test_fit_with_no_impute_rejects_missing_values_here_and_in_prediction():
    message = run_failing("fit", save_csv(FRAME), *FIT, "-o", "m.orsf", "--no-impute")
    assert "'platelets' has a missing value" in message
    fit_frame(FRAME.dropna(), "--no-impute")
    assert "without --no-impute" in run_failing("predict", "m.orsf", save_csv(FRAME))


def test_predict_with_unknown_categories_option_overrides_model():
    row = save_csv(FRAME[:1].assign(site="Oslo"), "new.csv")
    fit_frame(FRAME, "--unknown-categories", "missing")
    assert "Warning" not in run_command("predict", "m.orsf", row).stderr
    message = run_failing("predict", "m.orsf", row, "--unknown-categories", "error")
    assert "--unknown-categories missing" in message


def test_predict_with_one_age_in_days_names_column():
    fit_frame(FRAME)
    message = run_failing("predict", "m.orsf", save_csv(FRAME[:1].assign(age=21_000)))
    assert "'age'" in message
    assert "--no-check-ranges" in message
    row = save_csv(FRAME[:1].assign(age=21_000))
    assert run_command("predict", "m.orsf", row, "--no-check-ranges").stdout.count("\n") == 2


def test_fit_with_encoded_columns_describes_them():
    summary = fit_frame(create_encoded_cohort(0), "--weights", "w").stderr
    assert "unordered, 40 categories scored by their outcomes" in summary
    assert "with a missing-value indicator" in summary
    assert "numeric, clipped to" in summary


@pytest.mark.parametrize("command", ["evaluate", "importance", "audit", "report"])
def test_command_with_subjects_weights_and_encoded_columns_is_out_of_bag(command):
    frame = create_encoded_cohort(0).assign(who=np.arange(600) // 2)
    fit_frame(frame, "--weights", "w", "--id", "who")
    assert any(column.scores for column in load("m.orsf").encoding_.columns)
    output = ["-o", "report.html"] if command == "report" else []
    result = run_command(command, "m.orsf", "cohort.csv", *output)
    assert command == "audit" or "Out of bag" in result.stderr
    if command == "importance":
        assert parse_rows(result)[0] == ["predictor", "combined", "basis", "standard_error", "rank"]


def test_evaluate_with_encoded_columns_tells_copy_from_independent_sample():
    frame = create_encoded_cohort(0)
    fit_frame(frame, "--weights", "w")
    copy = frame[::-1].assign(days=frame["days"] + 0.5)
    assert "columns' means" in run_failing("evaluate", "m.orsf", save_csv(copy))
    for seed in range(1, 9):
        run_command("evaluate", "m.orsf", save_csv(create_encoded_cohort(seed)))
