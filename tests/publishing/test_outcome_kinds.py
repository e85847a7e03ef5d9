"""Exports for competing risks and entry times."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from orsf_ref import (
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    competing_risks_target,
    export_model,
    load,
    survival_target,
)
from orsf_ref.inputs import create_target
from orsf_ref.publishing import export
from tests.cli.helpers import parse_rows, run_command
from tests.outcome_kinds import DESIGNS, simulate_rows
from tests.publishing.privacy_audit import compute_membership_auc


@pytest.fixture(autouse=True)
def _use_small_exports(monkeypatch):
    monkeypatch.setattr(export, "MAX_ROWS", 3000)


def fit_and_export(X, y, groups=None, n_estimators=10):
    estimator = ObliqueCompetingRisksForest if "cause" in y.dtype.names else ObliqueSurvivalForest
    forest = estimator(n_estimators, random_state=0, backend="numpy").fit(X, y, groups=groups)
    return forest, *export_model(forest, X, y, seed=1, n_estimators=5)


def simulate_windows(entry, hazards=(0.1,), follow_up=2):
    """Return `x` and `y` with constant hazards; the first triples where x[:, 0] is 1."""
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(0, 2, len(entry)), rng.normal(size=len(entry))])
    delay = rng.exponential(1 / np.array(hazards), (len(entry), len(hazards)))
    delay[:, 0] /= 3 ** x[:, 0]
    time = entry + delay.min(axis=1).clip(max=follow_up)
    cause = (delay.min(axis=1) < follow_up) * (delay.argmin(axis=1) + 1)
    create = competing_risks_target if len(hazards) > 1 else survival_target
    return x, create(time, cause, entry)


@pytest.mark.parametrize("design", DESIGNS)
def test_export_file_predicts_same_quantities_without_real_times(design, tmp_path):
    x, outcome = simulate_rows(design, 300)
    entry = None if outcome.entry is None else np.pi * outcome.entry  # No time equals a count.
    outcome = replace(outcome, time=np.pi * outcome.time, entry=entry)
    forest, model, fidelity = fit_and_export(x, create_target(outcome), outcome.subject)
    model.save(path := tmp_path / "public.orsf")
    loaded = load(path)
    assert type(loaded) is type(forest)
    assert loaded.forest_.causes == forest.forest_.causes
    assert loaded.fitted_forest_.subject is None

    options = {"times": [fidelity.time], "given_survival_to": fidelity.start}
    method = "predict_cumulative_incidence" if outcome.causes else "predict_risk"
    exact, exported = (getattr(m, method)(x, **options) for m in (forest, loaded))
    assert np.corrcoef(exact.ravel(), exported.ravel())[0, 1] > 0.8
    assert np.abs(exact.mean(axis=0) - exported.mean(axis=0)).max() < 0.05
    if outcome.subject is None:
        assert fidelity.mean_difference == pytest.approx(np.abs(exact - exported).mean(), abs=1e-4)

    with np.load(path) as members:
        assert forest.training_.fingerprint not in members["model.json"].decode()
        arrays = [members[name].ravel() for name in members if name != "model.json"]
    times = np.append(outcome.time, [] if outcome.entry is None else outcome.entry)
    real_values = [*times[times > 0], *x[:, :4].ravel()]
    assert not np.isin(real_values, np.concatenate([*arrays, [loaded.max_time_]])).any()


def test_export_short_windows_and_causes_match_exponential_model_along_path():
    x, y = simulate_windows(np.random.default_rng(1).uniform(50, 60, 4000), hazards=(0.1, 0.1))
    model = fit_and_export(x, y)[1]
    # Each cause's hazard is its events over the time at risk, while the path has that predictor.
    expected, survival = 0, 1
    for rows, start in (y[x[:, 0] == 0], 52), (y[x[:, 0] == 1], 55):
        exposure = rows["time"].clip(start, start + 3) - rows["entry"].clip(start, start + 3)
        events = np.bincount(rows["cause"][(exposure > 0) & (rows["time"] <= start + 3)])[1:]
        risk = 1 - np.exp(-3 * events.sum() / exposure.sum())
        expected, survival = (
            expected + survival * risk * events / events.sum(),
            survival * (1 - risk),
        )
    paths = np.column_stack([np.tile([0, 1], 100), x[:100, 1].repeat(2)])
    predictions = model.path_predictions(paths, np.tile([52, 55], 100), np.arange(100).repeat(2))
    actual = predictions.predict_cumulative_incidence([58]).mean(axis=0)[:, 0]
    assert actual == pytest.approx(expected, abs=0.04)


def test_export_time_with_under_five_patients_at_risk_is_not_spanned():
    x, y = simulate_windows(np.repeat([0.0, 10, 20], [4, 200, 200]))
    y[:4] = [(False, 30, 0)] * 4  # Four patients cover all the time around the two periods.
    forest, model, _ = fit_and_export(x, y)
    assert np.isfinite(forest.predict_risk(x, [25])).all()
    for start in 10, 20:
        risk = model.predict_risk(x[x[:, 0] == 1], [start + 2], given_survival_to=start)
        assert risk.mean() == pytest.approx(1 - np.exp(-0.6), abs=0.1)
    for start, end in (9.9, 11), (11, 12.1), (11, 21):
        with pytest.raises(ValueError, match="given_survival_to"):
            model.predict_risk(x, [end], given_survival_to=start)
    assert model.max_time_ < 22.01


def test_export_without_large_period_raises():
    x, y = simulate_windows(10.0 * (np.arange(200) // 20))
    with pytest.raises(ValueError, match="needs a period with 50 patients"):
        fit_and_export(x, y)


def test_export_intervals_count_as_one_patient():
    x, outcome = simulate_rows("intervals", 49)
    assert len(x) > 50
    with pytest.raises(ValueError, match=r"too small.* 49 patients"):
        fit_and_export(x, create_target(outcome), outcome.subject)

    x, outcome = simulate_rows("intervals", 150)
    is_rare = np.isin(outcome.subject, np.bincount(outcome.subject).argsort()[-4:])
    X = pd.DataFrame({"x": x[:, 0], "site": np.where(is_rare, "rare", np.where(x[:, 4], "A", "B"))})
    model = fit_and_export(X, create_target(outcome), outcome.subject)[1]
    assert is_rare.sum() == 16
    assert model.encoding_.columns[1].labels == ("A", "B")


@pytest.mark.parametrize("patient_count", [4, 5])
def test_export_cause_needs_five_patients(patient_count):
    x, outcome = simulate_rows("competing", 100)
    cause = np.where(outcome.event, "relapse", "none").astype(object)
    cause[:patient_count] = "suicide"
    y, groups = competing_risks_target(outcome.time, cause, censored="none"), np.arange(200) // 2
    if patient_count == 5:
        assert fit_and_export(x[groups], y[groups], groups)[1].causes_[1] == "suicide"
    else:
        with pytest.raises(ValueError, match=r"Fewer than 5 patients.*'suicide'"):
            fit_and_export(x[groups], y[groups], groups)


@pytest.mark.parametrize("design", DESIGNS)
def test_export_membership_auc_is_within_limit(design):
    (x, outcome), (x_other, other) = (simulate_rows(design, 200, seed) for seed in (0, 1))
    members, others = (x, create_target(outcome)), (x_other, create_target(other))
    forest, model, _ = fit_and_export(*members, outcome.subject, n_estimators=30)
    assert compute_membership_auc(forest, members, others) > 0.7
    assert compute_membership_auc(model, members, others) <= 0.62


def test_export_command_keeps_causes_and_entry_column(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, outcome = simulate_rows("competing_intervals", 200)
    status = np.array(["alive", "relapse", "stroke", "sepsis"])[outcome.cause]
    columns = {"id": outcome.subject, "start": outcome.entry, "stop": outcome.time}
    pd.DataFrame({**columns, "status": status, "x": x[:, 0]}).to_csv("cohort.csv", index=False)
    options = [
        "--time",
        "stop",
        "--event",
        "status",
        "--entry",
        "start",
        "--id",
        "id",
        "--competing-risks",
    ]
    options += [f"--event-value={cause}" for cause in ("relapse", "stroke", "sepsis")]
    run_command("fit", "cohort.csv", *options, "--trees", 5, "--backend", "numpy", "-o", "a.orsf")
    result = run_command(
        "export", "a.orsf", "cohort.csv", "--seed", 1, "--trees", 2, "-o", "b.orsf"
    )
    assert "given survival to" in result.stdout
    assert "omits" not in result.stderr
    times = "--times", 3, "--given-survival-to", 1
    exact, exported = (
        run_command("predict", m, "cohort.csv", *times) for m in ("a.orsf", "b.orsf")
    )
    assert parse_rows(exported)[0] == parse_rows(exact)[0]
