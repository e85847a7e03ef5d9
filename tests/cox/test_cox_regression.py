import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from orsf_ref import CoxRegression, ObliqueSurvivalForest, competing_risks_target, survival_target
from orsf_ref.estimators import cox_periods
from orsf_ref.inputs import create_target
from tests.outcome_kinds import DESIGNS, simulate_rows

EXPECTED = json.loads(Path(__file__).with_name("expected.json").read_text(encoding="utf-8"))
DATA, TIMES = pd.DataFrame(EXPECTED["data"]), EXPECTED["times"]
X, Y = DATA[["age", "stage"]], survival_target(DATA["time"], DATA["cause"] > 0)


def simulate(row_count, beta, seed=0):
    """Return `x`, `y` and the true risk at time 1 of an exponential model."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, len(beta)))
    hazard = np.exp(x @ beta)
    time, censoring = rng.exponential(1 / hazard), rng.uniform(0, 4, row_count)
    return x, survival_target(np.minimum(time, censoring), time < censoring), 1 - np.exp(-hazard)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("design", ["plain", "weighted", "weighted_entry"])
def test_cox_single_event_equals_coxph(ties, design):
    y = survival_target(Y["time"], Y["event"], DATA["entry"] if "entry" in design else None)
    model = CoxRegression(ties=ties).fit(X, y, DATA["weight"] if "weighted" in design else None)
    expected = EXPECTED[ties][design]
    assert model.penalty_ == 0
    assert model.coefficients_.index.tolist() == ["age", "stage=b", "stage=c"]
    assert_allclose(model.coefficients_, expected["coefficients"], atol=1e-9, rtol=0)
    assert_allclose(model.predict_survival(X[:3], TIMES), expected["survival"], atol=1e-9, rtol=0)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_competing_risks_equals_csc(ties):
    model = CoxRegression(ties=ties).fit(X, competing_risks_target(DATA["time"], DATA["cause"]))
    expected = EXPECTED[ties]["causes"]
    assert_allclose(model.coefficients_[[1, 2]], expected["coefficients"], atol=1e-8, rtol=0)
    for name, start in ("incidence", None), ("conditional", 3.5):
        incidence = model.predict_cumulative_incidence(X[:3], TIMES, given_survival_to=start)
        assert_allclose(incidence.swapaxes(0, 1), expected[name], atol=1e-8, rtol=0)
        risk = model.predict_risk(X[:3], TIMES, cause=2, given_survival_to=start)
        assert_allclose(risk, expected[name][1], atol=1e-8, rtol=0)


def test_cox_fixed_penalty_equals_coxph_ridge():
    assert_allclose(CoxRegression(20).fit(X, Y).coefficients_, EXPECTED["ridge"], atol=1e-9, rtol=0)


@pytest.mark.parametrize("design", DESIGNS)
def test_cox_predictions_are_coherent(design):
    x, outcome = simulate_rows(design, 300)
    model = CoxRegression().fit(x, create_target(outcome), groups=outcome.subject)
    model, grid, start = pickle.loads(pickle.dumps(model)), np.arange(10, 41) / 10, 1
    survival = model.predict_survival(x, grid, given_survival_to=start)
    restricted_mean = model.predict_restricted_mean(x, [4], given_survival_to=start)
    assert_allclose(restricted_mean[:, 0], survival[:, :-1].sum(axis=1) / 10, atol=1e-12)
    if outcome.causes:
        incidence = model.predict_cumulative_incidence(x, grid, given_survival_to=start)
        time_lost = model.predict_time_lost(x, [4], given_survival_to=start)
        assert_allclose(incidence.sum(axis=1) + survival, 1)
        assert_allclose(time_lost.sum(axis=1) + restricted_mean, 3)
        assert (model.predict(x, cause=2) == model.predict(x)[:, 1]).all()
    else:
        hazard = model.predict_cumulative_hazard(x, grid, given_survival_to=start)
        assert_allclose(np.exp(-hazard), survival)
        function = model.predict_survival_function(x[:1], given_survival_to=start)[0]
        assert_allclose(function(grid), survival[0])
    assert model.score(x, create_target(outcome)) > 0.7


def test_cox_constant_column_and_event_at_zero_give_aalen_johansen():
    y = competing_risks_target([0, 1, 2, 3], [1, 2, 0, 1])
    model = CoxRegression().fit(np.ones((4, 1)), y)
    expected = [[0.25, 0.25, 0.75], [0, 0.25, 0.25]]
    assert_allclose(model.predict_cumulative_incidence([[1]], [0, 1, 3])[0], expected)
    assert_allclose(model.predict([[1]]), [[1.25, 0.5]])
    assert_allclose(model.predict_risk([[1]], [1], given_survival_to=0), [[1 / 3]])


@pytest.mark.parametrize(("row_count", "column_count"), [(80, 20), (60, 100)])
def test_cox_few_events_per_column_is_penalized_near_best(row_count, column_count):
    beta = np.full(column_count, column_count**-0.5)
    (new, _, risk), errors = simulate(500, beta), 0
    for seed in range(1, 7):
        x, y, _ = simulate(row_count, beta, seed)
        model = CoxRegression().fit(x, y)
        models = [model, *(CoxRegression(f * column_count).fit(x, y) for f in (0.1, 1, 10))]
        errors += np.array([np.mean((m.predict_risk(new, [1])[:, 0] - risk) ** 2) for m in models])
    assert errors[0] < 1.15 * errors[1:].min()
    assert f"{model.penalty_:.3g}, because of under 10 events per column" in model.summary()


@pytest.mark.parametrize("kind", ["no_events", "first_events", "complete"])
def test_cox_separation_is_penalized(kind):
    x, y, _ = simulate(1000, [0.7, 0])
    x[:, 1] = {
        "no_events": np.isin(np.arange(1000), np.flatnonzero(~y["event"])[:3]),
        "first_events": y["time"] <= np.sort(y["time"])[5],
        "complete": -y["time"].argsort().argsort(),
    }[kind]
    model = CoxRegression(check_leaks=False).fit(x, y)
    assert "because of separation" in model.summary()
    assert np.abs(model.coefficients_).max() < 15
    assert np.isfinite(model.predict_risk(x, [1])).all()
    with pytest.raises(ValueError, match=r"penalty is 0.*separate"):
        CoxRegression(0, check_leaks=False).fit(x, y)


def test_cox_dependent_column_is_not_penalized():
    model = CoxRegression().fit(X.assign(months=12 * X["age"]), Y)
    assert_allclose(
        model.coefficients_, [*EXPECTED["efron"]["plain"]["coefficients"], 0], atol=1e-9
    )
    assert "none" in model.summary()


def test_cox_repeated_rows_with_groups_do_not_reduce_penalty():
    (x, y, _), groups = simulate(60, np.full(8, 0.3)), np.arange(60).repeat(4)
    model = CoxRegression(ties="breslow")
    expected, actual = clone(model).fit(x, y), model.fit(x[groups], y[groups], groups=groups)
    assert actual.penalty_ == pytest.approx(expected.penalty_)
    assert_allclose(actual.predict_risk(x, [1]), expected.predict_risk(x, [1]), atol=1e-6)


def test_cox_missing_values_are_encoded_as_by_forest():
    x, y, _ = simulate(400, [1, 0])
    x[x[:, 0] > 0.5, 0] = np.nan
    forest = ObliqueSurvivalForest(1, backend="numpy").fit(x, y)
    names = tuple(CoxRegression().fit(x, y).coefficients_.index)
    assert names == forest.encoding_.encoded_names == ("x0", "missing(x0)", "x1")


def test_cox_invalid_calls_raise():
    with pytest.raises(NotFittedError):
        CoxRegression().predict_risk(X, [1])
    for penalty in -1, "ridge", np.inf:
        with pytest.raises((ValueError, TypeError), match="penalty"):
            CoxRegression(penalty).fit(X, Y)
    model = CoxRegression().fit(X, survival_target(Y["time"] + 50, Y["event"], DATA["entry"] + 50))
    with pytest.raises(ValueError, match="given_survival_to must be at least 50"):
        model.predict_risk(X, [60])
    with pytest.raises(ValueError, match="longest training follow-up"):
        model.predict_risk(X, [1000], given_survival_to=50)
    with pytest.raises(ValueError, match="one kind of event"):
        model.predict_cumulative_incidence(X, [60])


@pytest.mark.parametrize("cause_count", [1, 2, 3])
@pytest.mark.parametrize("decimals", [2, 9])
@pytest.mark.parametrize("is_conditional", [False, True])
def test_cox_many_rows_equal_sums_over_event_times(cause_count, decimals, is_conditional):
    rng = np.random.default_rng(cause_count)
    x = rng.normal(size=(1_200, 2))
    latent = rng.exponential(np.exp(x @ rng.normal(0, 0.4, (2, cause_count + 1))))
    time, cause = latent.min(axis=1).round(decimals) + 0.01, latent.argmin(axis=1)
    y = competing_risks_target(time, cause) if cause_count > 1 else survival_target(time, cause > 0)
    model = CoxRegression(check_ranges=False).fit(x, y)
    x[:3] *= 40
    start = rng.uniform(0, 0.3, len(x)) if is_conditional else np.zeros(len(x))
    times, event_times = np.array([0.3, 0.31, time.max()]), model.unique_times_

    hazard = np.stack(
        [
            np.outer(fit.compute_hazard_ratios(model.encoding_.transform(x)), fit.baseline_hazard)
            for fit in model.curves_.fits
        ]
    ) * (event_times > start[:, None])
    hazard = hazard / hazard.sum(axis=0).clip(min=1) if cause_count > 1 else -np.expm1(-hazard)
    survival = np.cumulative_prod(1 - hazard.sum(axis=0), axis=1, include_initial=True)
    mass = (hazard * survival[:, :-1]).swapaxes(0, 1)
    delay = times - event_times[:, None]
    time_lost, options = mass @ delay.clip(min=0), {"given_survival_to": start}

    expected_mean = times - start[:, None] - time_lost.sum(axis=1)
    assert_allclose(model.predict_restricted_mean(x, times, **options), expected_mean, 0, 1e-13)
    if cause_count > 1:
        incidence = model.predict_cumulative_incidence(x, times, **options)
        assert_allclose(incidence, mass @ (delay >= 0), 1e-12, 1e-300)
        assert_allclose(model.predict_time_lost(x, times, **options), time_lost, 0, 1e-13)
    if cause_count > 1 and not is_conditional:
        assert_allclose(model.predict(x), mass.cumsum(axis=2).sum(axis=2), 1e-12, 1e-300)
        assert not model.predict_cumulative_incidence(x, [0.001]).any()


@pytest.mark.parametrize("cause_count", [1, 3])
def test_periods_in_several_segments_equal_sums_over_event_times(monkeypatch, cause_count):
    monkeypatch.setattr(cox_periods, "SEGMENT_CELLS", 5_000 * cause_count**2)
    rng = np.random.default_rng(cause_count)
    baseline, ratios = rng.uniform(0, 1e-3, (cause_count, 2_000)), rng.random((5, cause_count))
    times = np.sort(rng.random(2_000))
    periods = cox_periods.Periods(baseline, times, np.array([7]), 1_000, cause_count > 1)
    hazard, mean_times = periods.compute_hazards(ratios, needs_times=True)

    def compute_masses(hazard):
        survival = np.cumulative_prod(1 - hazard.sum(axis=1), axis=1, include_initial=True)
        return hazard * survival[:, None, :-1]

    steps = ratios[:, :, None] * baseline
    expected = compute_masses(steps if cause_count > 1 else -np.expm1(-steps))
    assert len(periods.start) < 100
    for factor, expected_factor in (1.0, 1.0), (mean_times, times):
        sums = np.add.reduceat(expected * expected_factor, periods.start, axis=2)
        assert_allclose(compute_masses(hazard) * factor, sums, 1e-12)


def test_periods_with_many_breaks_are_not_merged():
    baseline, times = np.full((4, 1_000), 1e-4), np.arange(1_000.0)
    periods = cox_periods.Periods(baseline, times, np.arange(0, 1_000, 2), 10_000, True)
    assert periods.start.tolist() == list(range(1_000))
