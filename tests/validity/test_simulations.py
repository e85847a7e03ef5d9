"""The simulators, compared with their derivations."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from orsf_ref import metrics
from validity.designs import DESIGNS
from validity.runner import simulate_replication
from validity.study import HORIZON

SIMULATED = [name for name in DESIGNS if name != "rotterdam_sites"]
WITH_TRUE_RISK = [name for name in SIMULATED if name != "importance"]


def simulate(name, replication=0):
    return simulate_replication(DESIGNS[name], replication)


@pytest.mark.parametrize("name", SIMULATED)
def test_simulator_same_replication_repeats_data(name):
    first, second, other = (simulate(name, replication).train for replication in (0, 0, 1))
    assert first.X.equals(second.X)
    assert np.array_equal(first.y, second.y)
    assert not first.X.equals(other.X)


@pytest.mark.parametrize("name", WITH_TRUE_RISK)
def test_true_risk_in_each_quartile_matches_uncensored_events(name):
    studies = [simulate(name, replication) for replication in range(3)]
    cohorts = [study.test for study in studies]
    risk = np.concatenate([cohort.true_risk for cohort in cohorts])
    has_event = np.concatenate([cohort.event_time <= studies[0].times[0] for cohort in cohorts])
    for rows in np.array_split(np.argsort(risk, kind="stable"), 4):
        deviation = np.sqrt(np.sum(risk[rows] * (1 - risk[rows])))
        assert has_event[rows].sum() == pytest.approx(risk[rows].sum(), abs=4 * deviation)


@pytest.mark.parametrize("name", ["heavy_ties", "staggered_entry", "heavy_censoring"])
def test_kaplan_meier_with_independent_censoring_matches_true_risk(name):
    test = simulate(name).test
    assert estimate_risk(test.y) == pytest.approx(test.true_risk.mean(), abs=0.025)


def test_kaplan_meier_with_dependent_censoring_underestimates_true_risk():
    test = simulate("dependent_censoring").test
    assert estimate_risk(test.y) < test.true_risk.mean() - 0.02


@pytest.mark.parametrize("name", ["case_cohort", "survey", "inverse_probability"])
def test_kaplan_meier_of_weighted_sample_needs_weights(name):
    study = simulate(name)
    weights, true_risk = study.fit_arguments["sample_weight"], study.test.true_risk.mean()
    assert weights.sum() == pytest.approx(20_000, rel=0.15)
    assert estimate_risk(study.train.y, weights) == pytest.approx(true_risk, rel=0.2)
    assert estimate_risk(study.train.y) > 1.5 * true_risk


def test_case_cohort_weights_and_risk_match_definition():
    study = simulate("case_cohort")
    expected_weights = np.where(study.train.y["event"], 1, 25)
    expected_risk = quad(lambda x: norm.pdf(x) * -np.expm1(-np.exp(0.7 * x) / 40), -9, 9)[0]
    assert np.array_equal(study.fit_arguments["sample_weight"], expected_weights)
    assert study.test.true_risk.mean() == pytest.approx(expected_risk, abs=0.001)


def test_repeated_rows_of_one_group_share_outcome():
    study = simulate("repeated_rows")
    for values in (study.fit_arguments["groups"], study.train.y["time"]):
        assert (values.reshape(-1, 4) == values[::4, None]).all()


def test_few_events_training_set_has_five_events():
    y = simulate("few_events").train.y
    assert (len(y), y["event"].sum()) == (100, 5)


def test_informative_missingness_subgroups_have_stated_risks():
    study = simulate("informative_missingness")
    has_mean, is_missing = study.subgroups["mean value"], study.subgroups["missing"]
    assert (study.test.X["x0"][has_mean] == study.train.X["x0"].mean()).all()
    assert np.array_equal(study.test.X["x0"].isna(), is_missing)
    assert study.test.true_risk[has_mean] == pytest.approx(0.39, abs=0.005)
    assert study.test.true_risk[is_missing] == pytest.approx(0.89, abs=0.005)


def test_outlier_training_set_differs_from_baseline_in_one_value():
    study = simulate("outlier")
    assert study.train.X.compare(study.baseline.train.X)["x0", "self"].tolist() == [1e5]
    assert study.test.X["x0"].isna().mean() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("name", ["null_sites", "site_effect"])
def test_sites_training_set_adds_300_levels_to_baseline(name):
    study = simulate(name)
    assert study.train.X["site"].nunique() == 300
    assert study.train.X.drop(columns="site").equals(study.baseline.train.X)


@pytest.mark.parametrize(
    "name", ["opposite_effects", "rare_cause", "age_scale", "null_treatment", "short_windows"]
)
def test_training_events_match_hazard_of_design(name):
    study = simulate(name)
    x, y = study.train.X, study.train.y
    ratio = np.exp(0.7 * x["x0"] + 0.5 * x["x1"])
    entry = 0 if study.landmark is None else y["entry"]
    duration, gompertz = y["time"] - entry, np.exp(y["time"] / 10 - 6.5) - np.exp(entry / 10 - 6.5)
    hazards = {
        "opposite_effects": [0.3 * np.exp(sign * x["x0"]) * duration for sign in (1, -1)],
        "rare_cause": [0.03 * np.exp(0.7 * x["x2"]) * duration, 0.5 * ratio * duration],
        "age_scale": [0.2 * ratio * gompertz],
        "null_treatment": [0.5 * ratio * duration],
        "short_windows": [0.1 * duration],
    }[name]
    for number, hazard in enumerate(hazards, 1):
        count = np.count_nonzero(y["event" if study.cause is None else "cause"] == number)
        assert count == pytest.approx(hazard.sum(), abs=4 * np.sqrt(hazard.sum()))


def test_short_windows_survival_ratio_is_as_stated():
    assert 1 - simulate("short_windows").test.true_risk == pytest.approx(0.549, abs=0.0005)


def estimate_risk(y, weights=None):
    """Return the Kaplan-Meier risk at the horizon."""
    survival = np.full((len(y), 1), 0.5)
    table = metrics.calibration_table(y, survival, [HORIZON], n_groups=1, sample_weight=weights)
    return table["observed"].item()
