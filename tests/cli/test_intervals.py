"""The confidence intervals of `orsf fit`, `orsf evaluate` and `orsf predict`."""

import io

import numpy as np
import pandas as pd
import pytest

from orsf_ref import load, metrics, survival_target
from orsf_ref.metrics.averages import evaluate_averages
from tests.cli.helpers import (
    FIT,
    PREDICTORS,
    create_cohort,
    run_command,
    run_failing,
    save_csv,
)

FRAME = create_cohort()
Y = survival_target(FRAME["days"], FRAME["died"])
LIMITS = ["standard_error", "lower", "upper"]


def fit_model(frame, *options):
    command = "fit", save_csv(frame), *FIT, "--backend", "numpy", *options, "-o", "m.orsf"
    return run_command(*command).stderr


def read_table(*arguments):
    return pd.read_csv(io.StringIO(run_command(*arguments, "--backend", "numpy").stdout))


def test_fit_ends_with_out_of_bag_concordance_and_interval():
    messages = fit_model(FRAME)
    mortality = load("m.orsf").out_of_bag(FRAME[PREDICTORS], Y).predict()
    score = metrics.evaluate_concordance(Y, {"forest": mortality}).scores.iloc[0]
    assert messages.endswith("C  {estimate:.3f} ({lower:.3f} to {upper:.3f})\n".format(**score))


def test_fit_with_rare_cause_gives_it_no_interval():
    frame = FRAME.assign(died=np.where(FRAME.index < 4, 2, FRAME["died"]))
    *_, common, rare = fit_model(frame, "--competing-risks").splitlines()
    assert (" to " in common, rare.endswith("(no interval)")) == (True, True)


def test_fit_without_out_of_bag_rows_saves_model_and_gives_reason():
    messages = fit_model(FRAME, "--no-bootstrap", "--max-samples", "1.0")
    assert "accuracy is undefined. No row is out of bag" in messages.splitlines()[-1]
    assert load("m.orsf").forest_.n_trees == 20


def test_evaluate_all_metrics_matches_evaluate_models(forest):
    table = read_table("evaluate", "model.orsf", "cohort.csv", "--times", 500, "--all-metrics")
    risk = forest.out_of_bag(FRAME[PREDICTORS], Y).predict_risk(500)
    expected = metrics.evaluate_models(Y, {"forest": risk}, 500).scores.query(
        "metric != 'harrell_c'"
    )
    np.testing.assert_allclose(table[["value", *LIMITS]][1:], expected[["estimate", *LIMITS]])
    assert table["lower"][0] < table["value"][0] < table["upper"][0]


def test_evaluate_averages_standard_errors_match_repeated_samples():
    rng, times, tables = np.random.default_rng(0), np.array([0.3, 0.5, 1.0]), []
    for _ in range(200):
        rate = rng.lognormal(size=300)
        time, end = rng.exponential(1 / rate), rng.exponential(3, 300)
        y, risk = (
            survival_target(np.minimum(time, end), time < end),
            -np.expm1(-np.outer(rate, times)),
        )
        tables.append(evaluate_averages(y, risk, times, sample_weight=None))
    assert tables[-1]["estimate"].tolist() == pytest.approx(
        [
            metrics.time_dependent_auc(y, risk, times).mean(),
            metrics.brier_score(y, 1 - risk, times).mean(),
            metrics.index_of_prediction_accuracy(y, 1 - risk, times),
        ]
    )
    scores = pd.concat(tables).groupby("metric")
    # The standard deviation of 200 estimates has a relative error of 5%.
    np.testing.assert_allclose(scores["standard_error"].mean(), scores["estimate"].std(), rtol=0.15)


@pytest.mark.parametrize("cause", [None, 2])
def test_predict_interval_matches_library(cause):
    frame = FRAME.assign(died=FRAME["died"] * (1 + FRAME.index % (cause or 1)))
    fit_model(frame, "--confidence-intervals", *["--competing-risks"] * bool(cause))
    command = "predict", "m.orsf", "cohort.csv", "--times", "300,900", "--interval", 0.9
    table, suffix = read_table(*command), f"_cause_{cause}" if cause else ""
    forest, X = load("m.orsf"), FRAME[PREDICTORS]
    expected = [forest.predict_risk(X, 900, cause=cause)]
    expected += forest.predict_risk_interval(X, 900, 0.9, cause=cause)
    assert list(table)[-3:] == [f"risk_900{suffix}{limit}" for limit in ("", "_lower", "_upper")]
    np.testing.assert_allclose(table.iloc[:, -3:], np.hstack(expected))

    for _ in range(2):  # The second run replaces the first one's output.
        run_command(*command, "--kind", "survival", "-o", "survival.csv")
    lower, upper = forest.predict_risk_interval(X, 900, 0.9)
    survival = pd.read_csv("survival.csv")[["survival_900_lower", "survival_900_upper"]]
    np.testing.assert_allclose(survival, 1 - np.hstack([upper, lower]))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("predict --times 9 --interval 0.95", "fitted with --confidence-intervals"),
        ("predict --times 9 --interval 95", "0<x<1"),
        ("predict --interval 0.95", "--interval needs --times"),
        ("predict --times 9 --interval 0.95 --given-survival-to 1", "cannot be combined"),
        ("evaluate --all-metrics", "--all-metrics needs --times"),
    ],
)
def test_command_with_invalid_interval_option_names_it(arguments, expected, forest):
    assert expected in run_failing(*arguments.split(), "model.orsf", "cohort.csv")


@pytest.mark.parametrize("option", ["--tune", "--trees=21"])
def test_fit_confidence_intervals_with_conflicting_option_fails(option):
    command = "fit", save_csv(FRAME), *FIT, option, "--confidence-intervals", "-o", "m.orsf"
    assert "--confidence-intervals" in run_failing(*command)
