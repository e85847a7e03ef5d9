"""`orsf explain`, and `orsf importance` for competing risks, against the library."""

import io

import numpy as np
import pandas as pd
import pytest

from orsf_ref import competing_risks_target, importance, load
from tests.cli.helpers import FIT, PREDICTORS, create_cohort, run_command, run_failing, save_csv

FRAME = create_cohort()
COMPETING = FRAME.assign(died=FRAME["died"] * (1 + FRAME.index % 2), w=1.0 + FRAME.index % 3)


def read_output(*arguments):
    text = io.StringIO(run_command(*arguments).stdout)
    return pd.read_csv(text, dtype={"id": str})


def fit_competing_risks():
    options = "--competing-risks", "--weights", "w", "-o", "causes.orsf"
    run_command("fit", save_csv(COMPETING, "causes.csv"), *FIT, *options)
    return load("causes.orsf")


def test_explain_with_background_writes_values_that_sum_to_prediction(forest):
    file, X = save_csv(FRAME[4:7], "few.csv"), FRAME[PREDICTORS]
    options = "--background", "cohort.csv", "--times", 900, "--id", "id"
    table = read_output("explain", "model.orsf", file, *options)
    shap_names = [f"shap_risk_900_{name}" for name in PREDICTORS]
    assert list(table) == ["id", "risk_900", "base_risk_900", *shap_names]
    assert list(table["id"]) == list(FRAME["id"][4:7])
    np.testing.assert_allclose(table["risk_900"], forest.predict_risk(X[4:7], 900)[:, 0])
    np.testing.assert_allclose(table["base_risk_900"], forest.predict_risk(X, 900).mean())
    np.testing.assert_allclose(table.iloc[:, 2:].sum(axis=1), table["risk_900"])
    np.testing.assert_allclose(
        table[shap_names], importance.shap_values(forest, X[4:7], X, 900).values
    )


def test_explain_weighted_competing_risks_matches_library_for_each_cause_and_time():
    forest, X = fit_competing_risks(), FRAME[PREDICTORS]
    options = "--times", "500,900", "--given-survival-to", 50, "--permutations", 1, "--seed", 3
    table = read_output("explain", "causes.orsf", "causes.csv", *options)
    expected = importance.shap_values(
        forest,
        X,
        X,
        900,
        cause=1,
        given_survival_to=50,
        sample_weight=COMPETING["w"],
        exact=False,
        n_permutations=1,
        random_state=3,
    )
    np.testing.assert_allclose(
        table.filter(like="shap_risk_900_cause_1_"), expected.values, atol=1e-14
    )
    np.testing.assert_allclose(table["base_risk_900_cause_1"], expected.base_values)
    assert "--no-weights" in run_failing("explain", "causes.orsf", save_csv(FRAME))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["few.csv"], "Name a --background file, such as the training file"),
        (["-"], "Standard input can be read only once"),
        (["cohort.csv", "--given-survival-to", 5], "--given-survival-to needs --times"),
        (["cohort.csv", "--cause", 1], "--cause must be"),
        (["cohort.csv", "--background", "few.csv", "-o", "few.csv", "--force"], "also an input"),
    ],
)
@pytest.mark.usefixtures("forest")
def test_explain_invalid_option_fails_with_specific_error(arguments, message):
    save_csv(FRAME[:3], "few.csv")
    assert message in run_failing("explain", "model.orsf", *arguments)


def test_importance_with_cause_and_no_standard_errors_matches_library():
    forest, y = fit_competing_risks(), competing_risks_target(FRAME["days"], COMPETING["died"])
    command = "importance", "causes.orsf", "causes.csv", "--cause", 2
    table = read_output(*command, "--no-standard-errors").set_index("predictor")
    expected = importance.combined(forest, FRAME[PREDICTORS], y, COMPETING["w"], cause=2)
    assert list(table) == ["combined", "basis"]
    assert table["combined"].to_dict() == pytest.approx(expected.to_dict())
    assert "neither --cause" in run_failing(*command, "--method", "anova")
