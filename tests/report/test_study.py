"""A report on development and validation data, beside a Cox model."""

from contextlib import chdir
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored

from orsf_ref import datasets, plots, survival_target
from orsf_ref.cli.report.accuracy import DIFFERENCE, describe_differences
from tests.cli.helpers import FIT, OUTCOME, create_cohort, run_command, run_failing, save_csv
from tests.report.test_page import Page

NUMPY = ["--backend", "numpy", "-j", 1]
REPORT = ["report", "m.orsf", "cohort.csv", "-o", "a.html", *NUMPY]
NUMERIC = ["age", "nodes", "pgr", "er", "hormon"]


def load_frame(load_cohort):
    X, y = load_cohort(harmonized=True)
    X = X.assign(hormon=X["hormon"].cat.codes)[NUMERIC]
    return X.assign(days=y["time"], died=y["event"].astype(int)), y


def parse_interval(cell):
    return [float(word.strip("()")) for word in cell.split() if word != "to"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The report on rotterdam and gbsg, and the axes of its effects."""
    axes, draw = {}, plots.partial_dependence

    def record_axes(table, ax):
        axes[table.index.names[0]] = ax
        return draw(table, ax=ax)

    with (
        chdir(tmp_path_factory.mktemp("study")),
        patch.object(plots, "partial_dependence", record_axes),
    ):
        save_csv(load_frame(datasets.load_rotterdam)[0])
        save_csv(load_frame(datasets.load_gbsg)[0], "gbsg.csv")
        settings = "--min-samples-leaf", 100, "--max-samples", 0.3  # Every row is out of bag.
        run_command("fit", "cohort.csv", *FIT, *NUMPY, *settings, "-o", "m.orsf")
        run_command(*REPORT, "--validation", "gbsg.csv", "--times", 1826, "--held-out")
        return Page("a.html"), axes


def test_report_with_validation_describes_both_files(study):
    page, _ = study
    assert page.find_rows("Patients") == [["2,982", "686"]]
    assert page.find_rows("Events") == [["1,670 (56.0%)", "299 (43.6%)"]]
    assert page.find_rows("Median follow-up")[0][1] == "1,645"  # From R's survfit.
    assert page.find_rows("hormon") == [["1: 11%", "0", "1: 36%", "0"]]
    assert page.alternatives.count("Net benefit") == page.alternatives.count("Observed") == 2


def test_report_cox_on_validation_file_matches_scikit_survival(study):
    development, y = load_frame(datasets.load_rotterdam)
    validation, y_test = load_frame(datasets.load_gbsg)
    cox = CoxPHSurvivalAnalysis(ties="efron").fit(development[NUMERIC], y)
    risk = cox.predict(validation[NUMERIC])
    expected = concordance_index_censored(y_test["event"], y_test["time"], risk)[0]
    assert study[0].find_rows("Harrell's C")[0][4].startswith(f"{expected:.3f} (")


@pytest.mark.parametrize("label", ["Harrell's C", "AUC", "Brier score", "Calibration slope"])
def test_report_scores_have_intervals_and_paired_differences(study, label):
    cells = np.reshape([parse_interval(cell) for cell in study[0].find_rows(label)[0]], (2, 3, 3))
    estimate, lower, upper = cells.transpose(2, 1, 0)
    assert ((lower < estimate) & (estimate < upper)).all()
    np.testing.assert_allclose(estimate[0] - estimate[1], estimate[2], atol=0.0015)  # Rounding.


def test_report_two_valued_predictor_has_two_points(study):
    (points,), (curve,) = study[1]["hormon"].lines, study[1]["age"].lines
    assert (len(points.get_xdata()), points.get_linestyle()) == (2, "None")
    assert [label.get_text() for label in study[1]["hormon"].get_xticklabels()] == ["0", "1"]
    assert curve.get_linestyle() == "-"


def test_report_on_noise_cross_validates_cox_and_ranks_nothing():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(250, 20))).add_prefix("x")
    y = survival_target(rng.exponential(size=250), np.ones(250))
    save_csv(frame.assign(days=y["time"], died=1))
    run_command("fit", "cohort.csv", *FIT, *NUMPY, "-o", "m.orsf")
    run_command(*REPORT, "--effects", 0)
    page = Page("a.html")
    _, lower, upper = parse_interval(page.find_rows("Harrell's C")[0][1])
    apparent_concordance = CoxPHSurvivalAnalysis().fit(frame, y).score(frame, y)
    assert lower < 0.5
    assert upper < apparent_concordance
    assert [row[0] for row in page.find_rows("none")] == list(frame.columns)
    assert "Of 20 predictors, none can be distinguished from noise" in page.text


@pytest.mark.parametrize(
    ("auc", "brier", "expected"),
    [
        (0.01, -0.01, "The Cox model matches the forest: "),
        (0.03, -0.03, "The forest is better in the AUC at 5 and the Brier score at 5."),
        (0.01, 0.03, "The Cox model is better in the Brier score at 5. In the other"),
        (0.03, 0.03, "The forest is better in the AUC at 5. The Cox model is better in the Brier"),
    ],
)
def test_describe_differences_names_better_model(auc, brier, expected):
    scores = pd.DataFrame({"metric": ["auc", "brier"], "estimate": [auc, brier], "time": 5.0})
    scores = scores.assign(lower=scores["estimate"] - 0.02, upper=scores["estimate"] + 0.02)
    assert describe_differences(scores.assign(model=DIFFERENCE)).startswith(expected)


@pytest.mark.parametrize(
    ("file", "validation", "expected"),
    [
        ("new.csv", "cohort.csv", "FILE must be the model's training data; new.csv is not"),
        ("cohort.csv", "cohort.csv", "--validation cohort.csv: This file is the training data"),
        ("cohort.csv", "part.csv", "--validation part.csv: This file is not exactly"),
    ],
)
def test_report_with_wrong_pair_of_files_fails(file, validation, expected, forest):
    save_csv(create_cohort(seed=1), "new.csv")
    save_csv(create_cohort()[5:], "part.csv")
    command = "report", "model.orsf", file, "--validation", validation, "-o", "a.html"
    assert expected in run_failing(*command)


def test_report_no_weights_applies_to_validation_file_alone():
    save_csv(create_cohort().assign(w=np.linspace(0, 2, 90)))
    run_command("fit", "cohort.csv", *FIT, *NUMPY, "--weights", "w", "-o", "m.orsf")
    validation = "--validation", save_csv(create_cohort(seed=1), "new.csv"), "--held-out"
    run_command(*REPORT, *OUTCOME, *validation, "--no-weights", "--effects", 0)
    assert Page("a.html").find_rows("Case weights") == [["used in all but this section", "none"]]
