"""Residuals, target encoding, indicators and leak checks under competing risks and entry times."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from orsf_ref.core import Outcome
from orsf_ref.datasets import load_mgus2, load_pbcseq, load_pbcseq_visits, load_rotterdam
from orsf_ref.inputs import Encoding, read_outcome
from orsf_ref.inputs.leaks import reject_leaks
from orsf_ref.inputs.residuals import compute_martingale_residuals
from tests.outcome_kinds import DESIGNS, simulate_rows


def simulate_opposite_effects(rng, effect, censoring_time=1.5):
    """Return an outcome whose hazard of any event is 1, whatever the `effect` on the cause."""
    time = rng.exponential(size=len(effect))
    event = time <= censoring_time
    cause = event * (1 + (rng.logistic(size=len(effect)) > effect))
    return Outcome(np.minimum(time, censoring_time), event, cause=cause, causes=("a", "b"))


def simulate_ages(rng, n_rows, window):
    """Return a cohort on the age scale, with Gompertz mortality."""
    entry = rng.uniform(40, 100, n_rows)
    age = 90 + 10 * np.log(np.exp((entry - 90) / 10) + rng.exponential(size=n_rows))
    return Outcome(np.minimum(age, entry + window), age <= entry + window, entry=entry)


def check_column(values, outcome):
    reject_leaks(pd.DataFrame({"column": values}), outcome, np.ones(len(outcome)))


@pytest.mark.parametrize("design", DESIGNS)
def test_residuals_of_each_outcome_kind_match_dense_definition(design):
    _, outcome = simulate_rows(design, 80)
    weight = np.random.default_rng(0).integers(4, size=len(outcome)) * 1.0
    entry = np.full(len(outcome), -1) if outcome.entry is None else outcome.entry
    is_at_risk = (entry[:, None] < outcome.time) & (outcome.time <= outcome.time[:, None])
    cause = outcome.event if outcome.cause is None else outcome.cause
    events = cause == np.arange(1, cause.max() + 1)[:, None]
    expected = events - (events * weight / (weight @ is_at_risk).clip(1)) @ is_at_risk.T
    assert_allclose(compute_martingale_residuals(outcome, weight), expected, atol=1e-13)


def test_scores_with_opposite_effects_recover_each_cause():
    rng = np.random.default_rng(0)
    effect, site = rng.normal(0, 2, 40), np.arange(2000) % 40
    outcome = simulate_opposite_effects(rng, effect[site])
    X, weight = pd.DataFrame({"site": [f"s{k:02}" for k in site]}), np.ones(2000)
    X.loc[:4, "site"] = None
    encoding, x = Encoding.fit_transform(X, weight, outcome)
    assert encoding.encoded_names == ("score_1(site)", "score_2(site)")
    assert_allclose(encoding.transform(X), x)
    assert not x[:5].any()
    cross_fitted = encoding.cross_fit(x, X, outcome, weight)
    assert (cross_fitted != x)[5:].all()
    for matrix in x, cross_fitted:
        correlation = np.corrcoef(effect[site], matrix.T)[0, 1:]
        assert (correlation * [1, -1] > 0.8).all()


def test_scores_after_splitting_follow_up_are_unchanged():
    rng = np.random.default_rng(0)
    site, entry, weight = np.arange(400) % 40, rng.random(400), rng.uniform(1, 2, 400)
    time = entry + rng.exponential(np.exp(rng.normal(size=40))[site])
    whole = Outcome(time, rng.random(400) < 0.8, np.arange(400), entry)
    middle, rows = (entry + time)[:150] / 2, np.r_[:400, :150]
    split = Outcome(
        np.r_[time, middle],
        np.r_[whole.event, np.zeros(150, bool)],
        rows,
        np.r_[middle, entry[150:], entry[:150]],
    )
    X, results = pd.DataFrame({"site": pd.Categorical(site)}), []
    for table, weights, outcome in (X, weight, whole), (X.iloc[rows], weight[rows], split):
        encoding, x = Encoding.fit_transform(table, weights, outcome)
        cross_fitted = encoding.cross_fit(x, table, outcome, weights)[:400, 0] * encoding.scale
        results.append(np.r_[encoding.columns[0].scores, cross_fitted])
    assert results[0].std() > 0.1
    assert_allclose(*results, atol=1e-12)


def test_indicator_with_opposite_effects_is_selected():
    rng = np.random.default_rng(0)
    is_missing = rng.random(600) < 0.3
    outcome = simulate_opposite_effects(rng, 2 * is_missing - 1)
    X = np.where(is_missing, np.nan, rng.normal(size=600))[:, None]
    assert Encoding.fit_transform(X, None, outcome)[0].columns[0].has_indicator


def test_indicator_of_late_entry_without_effect_is_not_selected():
    rng = np.random.default_rng(0)
    entry = rng.uniform(0, 5, 600)
    outcome = Outcome(entry + rng.exponential(size=600), np.ones(600, bool), entry=entry)
    X = np.where(entry > 3, np.nan, rng.normal(size=600))[:, None]
    assert not Encoding.fit_transform(X, None, outcome)[0].columns[0].has_indicator


@pytest.mark.parametrize("censoring_time", [1.5, np.inf])
def test_reject_leaks_with_competing_risks_rejects_cause_but_not_strong_predictor(censoring_time):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    outcome = simulate_opposite_effects(rng, 5 * x, censoring_time)
    cause = outcome.cause
    for leak in cause, np.array(["none", "a", "b"])[cause], cause == 2, (cause == 1) * outcome.time:
        with pytest.raises(ValueError, match="part of the outcome"):
            check_column(leak, outcome)
    for predictor in x, x > 0, np.digitize(x, [-1, 0, 1]).astype(str):
        check_column(predictor, outcome)


@pytest.mark.parametrize("window", [0.5, 2, 30])
@pytest.mark.parametrize("n_rows", [500, 5000])
def test_reject_leaks_on_age_scale_rejects_exit_and_duration_but_not_entry(window, n_rows):
    rng = np.random.default_rng(0)
    outcome = simulate_ages(rng, n_rows, window)
    entry, is_recorded = outcome.entry, rng.random(n_rows) < 0.5
    for predictor in (
        entry,
        np.floor(entry),
        2020 - entry + rng.random(n_rows),
        entry > 65,
        np.where(is_recorded, entry, 0),
        np.where(is_recorded, entry, np.nan),
        pd.cut(entry, range(40, 101, 10)).astype(str),
    ):
        check_column(predictor, outcome)
    for leak in outcome.time, outcome.time - entry, outcome.event:
        with pytest.raises(ValueError, match="part of the outcome"):
            check_column(leak, outcome)


def test_reject_leaks_with_intervals_rejects_final_outcome_but_not_visit_time():
    (X, y, groups), visits = load_pbcseq(), load_pbcseq_visits()
    outcome = read_outcome(y, groups)
    X = X.assign(day=visits["day"], visit=visits.groupby("id").cumcount())
    reject_leaks(X, outcome, np.ones(len(y)))
    remaining = visits["futime"] - visits["day"]
    for leak in visits["futime"], visits["status"], remaining, y["event"], y["time"]:
        with pytest.raises(ValueError, match="part of the outcome"):
            check_column(leak, outcome)


def test_reject_leaks_with_treatment_that_all_survivors_start_passes():
    rng = np.random.default_rng(0)
    start, time = rng.uniform(0, 5, 1000), rng.weibull(0.1, 1000) + 1e-9
    rows = np.r_[:1000, np.flatnonzero(start < time)]
    is_treated = np.arange(len(rows)) >= 1000
    stop = np.minimum(time[rows], np.where(is_treated, 5, start[rows]))
    outcome = Outcome(stop, stop == time[rows], entry=is_treated * start[rows])
    check_column(is_treated, replace(outcome, subject=rows))


@pytest.mark.parametrize("load", [load_mgus2, load_rotterdam])
def test_reject_leaks_on_bundled_cohort_passes(load):
    X, y = load()
    reject_leaks(X, read_outcome(y), np.ones(len(y)))
