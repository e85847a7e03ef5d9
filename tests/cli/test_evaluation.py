"""`orsf evaluate`, `orsf importance` and `orsf audit`."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from orsf_ref import importance, metrics, survival_target
from orsf_ref.cli import main
from tests.cli.helpers import (
    FIT,
    PREDICTORS,
    create_cohort,
    fit_with_library,
    parse_rows,
    run_command,
    run_failing,
    save_csv,
)
from tests.cohorts import replace_fitted

FRAME, NEW = create_cohort(), create_cohort(seed=1)


def parse_column(result, column):
    return [float(row[column]) for row in parse_rows(result)[1:]]


def compute_scores(y, mortality, survival, **weight):
    return [
        metrics.concordance_index(y, mortality, **weight),
        metrics.time_dependent_auc(y, 1 - survival, [500], **weight).item(),
        metrics.brier_score(y, survival, [500], **weight).item(),
        metrics.index_of_prediction_accuracy(y, survival, [500], **weight),
    ]


def test_evaluate_on_weighted_training_file_is_out_of_bag():
    weight = np.linspace(0, 2, len(FRAME))
    run_command("fit", save_csv(FRAME.assign(w=weight)), *FIT, "--weights", "w", "-o", "m.orsf")
    result = run_command("evaluate", "m.orsf", "cohort.csv", "--times", 500)
    forest, X, y = fit_with_library(FRAME, weight)
    predictions = forest.out_of_bag(X, y, weight)
    expected = compute_scores(
        y, predictions.predict(), predictions.predict_survival(500), sample_weight=weight
    )
    assert parse_column(result, 2) == expected
    assert {row[3] for row in parse_rows(result)[1:]} == {"out of bag"}
    assert "--no-weights" in run_failing("evaluate", "m.orsf", save_csv(NEW))
    result = run_command("evaluate", "m.orsf", save_csv(NEW), "--no-weights", "--held-out")
    assert "Held out" in result.stderr


def test_evaluate_on_other_file_is_held_out(forest):
    result = run_command("evaluate", "model.orsf", save_csv(NEW), "--times", 500)
    y = survival_target(NEW["days"], NEW["died"])
    assert parse_column(result, 2) == compute_scores(
        y, forest.predict(NEW), forest.predict_survival(NEW, 500)
    )
    assert "it is assumed that none of its rows" in result.stderr


@pytest.mark.parametrize(
    "frame",
    [FRAME[::-1], FRAME[5:], FRAME.round({"age": 1}), FRAME.assign(days=FRAME["days"] / 7)],
    ids=["reordered", "shortened", "rounded", "in weeks"],
)
def test_commands_on_near_copy_require_held_out_flag(frame, forest):
    file = save_csv(frame)
    for command in ["evaluate"], ["importance"], ["report", "-o", "a.html"]:
        assert "seems to share rows" in run_failing(*command, "model.orsf", file)
    assert "Held out" in run_command("evaluate", "model.orsf", file, "--held-out").stderr


def test_evaluate_on_rounded_training_file_explains_precision(forest):
    assert "last digits" in run_failing(
        "evaluate", "model.orsf", save_csv(FRAME, float_format="%.12g")
    )


def test_evaluate_with_time_declared_missing_fails(forest):
    declared = "--missing", f"days={NEW['days'][0]}"
    assert "line 2, column 'days'" in run_failing(
        "evaluate", "model.orsf", save_csv(NEW), *declared
    )


def test_evaluate_training_file_with_held_out_flag_fails(forest):
    assert "is the training data" in run_failing(
        "evaluate", "model.orsf", "cohort.csv", "--held-out"
    )


@pytest.mark.parametrize("method", ["combined", "negation", "permutation"])
@pytest.mark.parametrize("frame", [FRAME, NEW], ids=["training", "new"])
def test_importance_on_either_basis_matches_library(method, frame, forest):
    result = run_command("importance", "model.orsf", save_csv(frame), "--method", method)
    y = survival_target(frame["days"], frame["died"])
    expected = getattr(importance, method)(forest, frame[PREDICTORS], y, out_of_bag=frame is FRAME)
    assert {row[0]: float(row[1]) for row in parse_rows(result)[1:]} == expected.to_dict()
    assert parse_column(result, 1) == sorted(expected, reverse=True)
    table = importance.rank_variables(
        forest, frame[PREDICTORS], y, method=method, out_of_bag=frame is FRAME
    )
    assert parse_column(result, 3) == table["standard_error"].tolist()
    assert [row[4] for row in parse_rows(result)[1:]] == table["rank"].astype("string").fillna(
        ""
    ).tolist()


def test_importance_with_formula_as_name_escapes_it():
    run_command("fit", save_csv(FRAME.rename(columns={"bili": "=bili"})), *FIT, "-o", "m.orsf")
    assert (
        parse_rows(run_command("importance", "m.orsf", "cohort.csv", "--method", "anova"))[1][0]
        == "'=bili"
    )


def test_audit_passes_only_on_training_file(forest):
    assert run_command("audit", "model.orsf", "cohort.csv").stdout.startswith("Audit passed")
    assert "not the forest's training data" in run_failing("audit", "model.orsf", save_csv(NEW))


def test_audit_with_wrong_solver_exits_with_status_1():
    forest, *_ = fit_with_library(FRAME)
    replace_fitted(
        forest, solver=replace(forest.solver_, name="cph")
    )  # Not the solver that grew it.
    forest.save("m.orsf")
    arguments = ["m.orsf", save_csv(FRAME), "--time", "days", "--event", "died"]
    result = CliRunner().invoke(main, ["audit", *arguments])
    assert (result.exit_code, result.stdout[:12]) == (1, "Audit failed")
