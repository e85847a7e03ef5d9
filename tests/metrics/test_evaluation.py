"""evaluate_models and its relatives: known truths, definitions, tables and invalid input."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orsf_ref import metrics
from orsf_ref.inputs import competing_risks_target, survival_target
from tests.metrics import interval_coverage
from tests.metrics.test_definitions import compute_kaplan_meier, make_exact_rows

Y, RISK, _ = interval_coverage.simulate_cohort(np.random.default_rng(0), 200, competing=0.5)
RISKS = {"a": np.outer(RISK, [1, 0.5]), "b": np.outer(RISK.round(1), [1, 0.4])}
TIMES = [1, 0.5]
INTERVAL = ["estimate", "standard_error", "lower", "upper"]


@pytest.mark.parametrize(
    "design", interval_coverage.DESIGNS.values(), ids=interval_coverage.DESIGNS
)
def test_intervals_in_large_cohort_are_narrow_and_contain_true_values(design):
    y, risk, options = interval_coverage.simulate_cohort(np.random.default_rng(1), 20_000, **design)
    limits, curve_value = interval_coverage.compute_intervals(y, risk, options | {"level": 0.9999})
    truth = [*interval_coverage.compute_true_values(**design).values(), curve_value]
    assert np.all((limits[:, 0] <= truth) & (truth <= limits[:, 1]))
    assert np.diff(limits).max() < 0.2


def test_intervals_in_repeated_samples_cover_true_values():
    design = {"competing": 0.5, "weighted": True, "copies": 2}
    coverage = interval_coverage.measure_coverage(design, 500, 100)
    assert coverage.min() >= 0.88
    assert 0.93 <= coverage.mean() <= 0.97


@pytest.mark.parametrize("seed", range(3))
def test_uno_c_with_competing_risks_matches_sum_over_pairs(seed):
    rng = np.random.default_rng(seed)
    time, cause, weight = rng.integers(1, 9, 50), rng.integers(0, 3, 50), rng.uniform(1, 3, 50)
    y, risk = competing_risks_target(time, cause), rng.random(50).round(1)
    rows = make_exact_rows(y, risk, weight)
    G = np.array([float(compute_kaplan_meier(rows, t - 0.5, False)) for t in time])
    is_later = (time > time[:, None]) | ((time == time[:, None]) & (cause != 1))
    control = np.where(is_later, 1 / G[:, None], (cause == 2) / G)
    pairs = np.outer(weight * (cause == 1) * (time <= 6) / G, weight) * control
    score = (np.sign(risk[:, None] - risk) + 1) / 2
    expected = np.average(score, weights=pairs)
    residual = pairs * (score - expected) / pairs.sum()
    error = np.linalg.norm(residual.sum(axis=0) + residual.sum(axis=1))

    options = {"cause": 1, "sample_weight": weight, "metrics": "uno_c"}
    actual = metrics.evaluate_models(y, {"model": risk}, 6, **options).scores.iloc[0]
    assert [actual.estimate, actual.standard_error] == pytest.approx([expected, error], abs=1e-12)


def test_evaluate_concordance_with_intervals_matches_survival_package():
    case = json.loads(Path(__file__).with_name("designs.json").read_text())["intervals"]
    y = competing_risks_target(case["time"], case["cause"], entry=case["entry"])
    risks = {"model": case["risk"], "reversed": np.negative(case["risk"])}
    options = {"cause": 2, "sample_weight": case["weight"], "groups": case["id"]}
    result = metrics.evaluate_concordance(y, risks, **options)
    index, error = case["concordance"]["second"], case["standard_error"]
    np.testing.assert_allclose(result.scores[INTERVAL[:2]], [[index, error], [1 - index, error]])
    np.testing.assert_allclose(result.contrasts[INTERVAL[:2]], [[1 - 2 * index, 2 * error]])


def test_evaluate_models_tables_have_documented_columns_and_point_estimates():
    result = metrics.evaluate_models(Y, RISKS, TIMES, cause=1)
    assert list(result.scores) == ["model", "metric", "time", *INTERVAL]
    assert list(result.contrasts) == ["model", "reference", "metric", "time", *INTERVAL, "p_value"]
    scores = result.scores.query("model == 'b'").groupby("metric")["estimate"].agg(list)
    risk = RISKS["b"]
    assert scores["auc"] == pytest.approx(list(metrics.time_dependent_auc(Y, risk, TIMES, cause=1)))
    assert scores["brier"] == pytest.approx(list(metrics.brier_score(Y, 1 - risk, TIMES, cause=1)))
    assert scores["harrell_c"] == pytest.approx([metrics.concordance_index(Y, risk[:, 0], cause=1)])


def test_evaluate_models_with_subgroups_scores_each_alone_and_marks_undefined_nan():
    labels = np.where(Y["cause"] == 2, "no case", np.array(["x", "w"])[np.arange(200) % 2])
    result = metrics.evaluate_models(Y, RISKS, TIMES, cause=1, subgroups=labels)
    assert result.scores["subgroup"].unique().tolist() == ["no case", "w", "x"]
    assert result.scores.query("subgroup == 'no case'")[INTERVAL].isna().all(axis=None)
    rows = labels == "w"
    alone = metrics.evaluate_models(Y[rows], {m: r[rows] for m, r in RISKS.items()}, TIMES, cause=1)
    for actual, expected in [(result.scores, alone.scores), (result.contrasts, alone.contrasts)]:
        np.testing.assert_allclose(actual.query("subgroup == 'w'")[INTERVAL], expected[INTERVAL])


def test_evaluate_models_with_split_intervals_at_landmark_equals_unsplit_rows():
    rows = np.flatnonzero(Y["time"] > 0.25)
    time, cause = np.r_[np.minimum(Y["time"], 0.25), Y["time"][rows]], Y["cause"]
    cause = np.r_[cause * (Y["time"] <= 0.25), cause[rows]]
    split = competing_risks_target(
        time, cause, entry=np.r_[np.zeros(200), np.full(len(rows), 0.25)]
    )
    subject = np.r_[np.arange(200), rows]
    options = {"cause": 1, "given_survival_to": 0.1}
    actual = metrics.evaluate_models(split, {"a": RISK[subject]}, 1, groups=subject, **options)
    expected = metrics.evaluate_models(Y, {"a": RISK}, 1, **options)
    pd.testing.assert_frame_equal(actual.scores, expected.scores)


def test_evaluate_models_with_degenerate_risks_gives_closed_forms():
    y = survival_target([1, 1, 3, 3, 3, 3], [1, 1, 0, 0, 0, 0])
    risks = {"constant": np.full(6, 0.5), "zero": np.zeros(6), "perfect": y["event"]}
    scores = metrics.evaluate_models(y, risks, 2).scores.set_index(["metric", "model"])["estimate"]
    assert scores["auc"].tolist() == pytest.approx([0.5, 0.5, 1])
    assert scores["ici"][["constant", "zero"]].tolist() == pytest.approx([1 / 6, 1 / 3])
    assert scores["calibration_slope"].isna().all()
    assert np.isnan(scores["observed_expected", "zero"])


@pytest.mark.parametrize("factor", [-3, 0.05, 4])
@pytest.mark.filterwarnings("ignore:.*is lower for the cases")
def test_calibration_slope_with_scaled_log_odds_is_divided_by_factor(factor):
    odds = (RISK / (1 - RISK)) ** factor
    risks = {"true": RISK, "scaled": odds / (1 + odds)}
    slope = metrics.evaluate_models(Y, risks, 1, cause=1, metrics="calibration_slope").scores
    assert slope["estimate"][1] * factor == pytest.approx(slope["estimate"][0], rel=1e-5)


def test_decision_curve_without_censoring_counts_true_and_false_positives():
    y = survival_target([1, 1, 1, 3, 3], [1, 1, 1, 0, 0])
    curve = metrics.decision_curve(y, {"m": [0.8, 0.2, 0.1, 0.3, 0.1]}, 2, thresholds=[0.2, 0.9])
    expected = [(3 - 2 / 4) / 5, (2 - 1 / 4) / 5, (3 - 2 * 9) / 5, 0]
    assert curve.scores["estimate"].tolist() == pytest.approx(expected)
    assert curve.contrasts["reference"].tolist() == ["treat all"] * 2


def test_median_follow_up_with_intervals_adds_up_each_subject():
    y = survival_target([3, 9, 6, 2, 8], [0, 0, 0, 1, 0], entry=[1, 5, 2, 0, 6])
    assert metrics.median_follow_up(y, groups=list("aabcb")) == 6
    assert np.isnan(metrics.median_follow_up(survival_target([1, 2, 3], [0, 1, 1])))
    assert metrics.median_follow_up(survival_target([1, 2, 4, 9], [0, 0, 0, 0])) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risks": RISKS["a"]}, "risks must map the name of each model.*got ndarray"),
        ({"risks": {"cox": 1 - RISKS["a"]}}, r"risks\['cox'\] falls .* survival probabilities"),
        ({"risks": {"cox": 2 * RISKS["a"]}}, r"risks\['cox'\] must contain probabilities"),
        ({"risks": {"cox": RISK}}, r"risks\['cox'\] must have shape \(200, 2\)"),
        ({"times": [9, 0.5]}, "undefined at time 9: no row is followed"),
        ({"cause": None}, "cause must be one of"),
        ({"metrics": ["auc", "c"]}, "metrics must be"),
        ({"level": 95}, "level must be"),
        ({"subgroups": [1, 2]}, "subgroups must have one label for each of the 200 rows"),
        ({"subgroups": [None] + ["a"] * 199}, "subgroups is missing in 1 row"),
    ],
)
def test_evaluate_models_with_invalid_argument_raises(options, message):
    with pytest.raises(ValueError, match=message):
        metrics.evaluate_models(Y, **{"risks": RISKS, "times": TIMES, "cause": 1} | options)


@pytest.mark.parametrize("thresholds", [1, [], [0.1, np.nan], "0.1"])
def test_decision_curve_with_invalid_thresholds_raises(thresholds):
    with pytest.raises(ValueError, match="thresholds must be"):
        metrics.decision_curve(Y, RISKS, TIMES, cause=1, thresholds=thresholds)


MODEL_FUNCTIONS = [metrics.evaluate_models, metrics.calibration_curve, metrics.decision_curve]


@pytest.mark.parametrize("function", MODEL_FUNCTIONS)
def test_model_risks_with_permuted_horizons_raise(function):
    with pytest.raises(ValueError, match=r"risks\['a'\] must have its columns in the order"):
        function(Y, {"a": np.outer(RISK, [0.5, 0.7, 1])}, [0.7, 0.5, 1], cause=1)


@pytest.mark.parametrize("function", MODEL_FUNCTIONS)
def test_model_risks_with_survival_at_one_horizon_warn(function):
    y, risk, _ = interval_coverage.simulate_cohort(np.random.default_rng(0), 1000)
    with pytest.warns(UserWarning, match=r"risks\['b'\] is lower for the cases") as caught:
        function(y, {"a": risk, "b": 1 - risk, "constant": np.full(1000, 0.3)}, 1, cause=1)
    assert len(caught) == 1


@pytest.mark.parametrize("function", [*MODEL_FUNCTIONS, metrics.evaluate_concordance])
@pytest.mark.parametrize("name", ["risks", "sample_weight", "groups"])
def test_model_risks_with_index_in_another_order_raise(function, name):
    risk, times = pd.Series(RISK), () if function is metrics.evaluate_concordance else (1,)
    options = {} if name == "risks" else {name: risk[::-1]}
    risks = {"a": risk} if options else {"a": risk, "b": risk[::-1]}
    with pytest.raises(ValueError, match="same index labels in different orders"):
        function(Y, risks, *times, **options)


def test_evaluate_models_with_subgroups_in_another_order_raises():
    risk = pd.Series(RISK)
    with pytest.raises(ValueError, match="and subgroups have the same index labels"):
        metrics.evaluate_models(Y, {"a": risk}, 1, subgroups=risk[::-1] > 0.3)


def test_evaluate_models_with_incidences_of_all_causes_names_the_argument():
    with pytest.raises(ValueError, match=r"Select one cause"):
        metrics.evaluate_models(Y, {"a": np.zeros((200, 2, 2))}, TIMES, cause=1)
