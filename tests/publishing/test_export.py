import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orsf_ref import ObliqueSurvivalForest, TunedObliqueSurvivalForest, audit, export_model, load
from orsf_ref.inputs import InputWarning
from orsf_ref.publishing import export
from tests.cli.helpers import FIT, create_cohort, parse_rows, run_command, run_failing, save_csv
from tests.cohorts import simulate


@pytest.fixture(autouse=True)
def _use_small_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(export, "MAX_ROWS", export.MIN_ROWS)


def fit_and_export(X, y, weight=None, groups=None, seed=1, **parameters):
    forest = ObliqueSurvivalForest(10, random_state=0, backend="numpy", **parameters)
    return export_model(forest.fit(X, y, weight, groups), X, y, weight, seed=seed, n_estimators=5)


def read_document(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def test_export_file_has_no_real_value_or_note():
    x, y = simulate(200)
    x[0, 1], x[:2, 2] = 1e5, np.nan
    X = pd.DataFrame(x, columns=list("abcd")).assign(site=["Quito"] * 4 + ["A", "B"] * 98)
    forest = ObliqueSurvivalForest(30, random_state=0, oob_score=True).fit(X, y)
    forest.notes_ = {"patient": "Jane Doe", "recipe": {"labels": ["site=Quito", "A"]}}
    export_model(forest, X, y, seed=987654321987654321, n_estimators=5).model.save("public.orsf")

    document = read_document("public.orsf")
    for secret in "Quito", "Jane Doe", "987654321987654321", forest.training_.fingerprint:
        assert secret not in json.dumps(document)
    assert document["notes"] == {"recipe": {"labels": ["A"]}}
    assert (document["oob_score"], document["columns"][2]["n_filled"]) == (None, 0)
    assert document["max_time"] < np.sort(y["time"])[-4]
    with np.load("public.orsf") as members:
        assert members["range_upper"].max() < 10
        numbers = np.concatenate([members[n].ravel() for n in members if n != "model.json"])
    real_values = [*y["time"], *x.ravel(), *forest.encoding_.centre[:4]]
    assert not np.isin(real_values, [*numbers, document["max_time"]]).any()


def test_export_tied_times_are_not_stored():
    x, y = simulate(200, n_times=4)
    model = fit_and_export(x, y).model
    assert not np.isin(y["time"], [*model.unique_times_, model.max_time_]).any()


def test_export_seed_determines_predictions_and_no_stored_seed():
    x, y = simulate()
    first, repeated, other = (fit_and_export(x, y, seed=seed).model for seed in (1, 1, 2))
    assert (first.predict(x) == repeated.predict(x)).all()
    assert (first.predict(x) != other.predict(x)).any()
    assert first.get_params() == other.get_params()


def test_export_rare_category_counts_patients_and_predicts_as_missing():
    x, y = simulate(120)
    X = pd.DataFrame({"x": x[:, 0], "site": ["rare"] * 4 + ["five"] * 5 + ["absent"] + ["A"] * 110})
    groups, weight = np.arange(120).repeat(6), np.ones(120)
    X.loc[10:13, "site"], weight[9], weight[:4] = "absent", 0, 10
    model = fit_and_export(X.iloc[groups], y[groups], weight[groups], groups).model
    assert model.encoding_.columns[1].labels == ("A", "five")
    assert model.encoding_.columns[1].unused_labels == ()
    assert model.fitted_forest_.subject is None
    assert not model.training_.weighted
    expected = model.predict(X.assign(site=X["site"].where(X["site"].isin(["A", "five"]))))
    assert (model.predict(X) == expected).all()


def test_export_few_rare_rows_keep_unknown_category_warning():
    x, y = simulate(100)
    X = pd.DataFrame({"x": x[:, 0], "site": ["rare"] + ["A", "B", "C"] * 33})
    model = fit_and_export(X, y).model
    with pytest.warns(InputWarning, match="'rare'"):
        model.predict(X)


def test_export_tuned_forest_keeps_column_types_and_informative_missingness():
    x, y = simulate(600)
    stages = ["low", "middle", "high"]
    X = pd.DataFrame(
        {
            "assay": np.where(x[:, 0] > 0.5, np.nan, x[:, 1]),
            "stage": pd.Categorical.from_codes(np.arange(600) % 3, stages, ordered=True),
            "site": [f"site {i % 40}" for i in range(600)],
            "smokes": x[:, 2] > 0,
            "empty": np.nan,
        }
    )
    candidates = [{"min_samples_leaf": 10}, {"min_samples_leaf": 20}]
    forest = TunedObliqueSurvivalForest(20, candidates=candidates, n_trial_trees=30, random_state=0)
    export_model(forest.fit(X, y), X, y, seed=1, n_estimators=20).model.save("public.orsf")
    model = load("public.orsf")
    assay, stage, site, smokes, empty = model.encoding_.columns
    assert assay.has_indicator
    assert (stage.kind, stage.labels) == ("ordered", tuple(stages))
    assert (len(site.scores), smokes.kind, empty.fill) == (40, "boolean", None)
    assert model.fitted_forest_.trials is None
    risk = model.predict_risk(X, [0.5])[:, 0]
    assert risk[X["assay"].isna()].mean() > risk[X["assay"].notna()].mean() + 0.1


def test_export_wide_table_predicts_without_range_warnings():
    x, y = simulate(80, 400)
    x = (x - x.min(axis=0)) / np.ptp(x, axis=0) + 1e-4
    assert np.isfinite(fit_and_export(x, y).model.predict(x)).all()


def test_export_fidelity_matches_predictions():
    x, y = simulate()
    forest = ObliqueSurvivalForest(10, random_state=0).fit(x, y)
    model, fidelity = export_model(forest, x, y, seed=1, n_estimators=5)
    exact, exported = (m.predict_risk(x, [fidelity.time])[:, 0] for m in (forest, model))
    assert fidelity.mean_difference == pytest.approx(np.abs(exact - exported).mean())
    assert fidelity.correlation == pytest.approx(np.corrcoef(exact, exported)[0, 1])


@pytest.mark.parametrize(("patient_count", "event_count"), [(49, 49), (200, 9)])
def test_export_small_cohort_raises(patient_count, event_count):
    x, y = simulate(patient_count)
    y["event"], groups = np.arange(patient_count) < event_count, np.arange(patient_count).repeat(3)
    with pytest.raises(ValueError, match=f"too small.* {patient_count} patients, {event_count} "):
        fit_and_export(x[groups], y[groups], groups=groups)


@pytest.mark.parametrize("function", [ObliqueSurvivalForest.out_of_bag, audit, export_model])
def test_exported_model_training_data_functions_raise(function):
    x, y = simulate()
    with pytest.raises(ValueError, match="This is an exported model"):
        function(fit_and_export(x, y).model, x, y)


def test_export_stored_missing_code_is_not_a_value():
    x, y = simulate(200)
    X = pd.DataFrame({"a": x[:, 0], "b": np.where(np.arange(200) < 40, np.nan, x[:, 1])})
    forest = ObliqueSurvivalForest(10, random_state=0).fit(X, y)
    forest.notes_ = {"recipe": {"missing": ["-99"]}}
    model = export_model(forest, X.fillna(-99), y, seed=1, n_estimators=5).model
    assert model.encoding_.ranges.lower.min() > -10
    assert (model.predict(X.fillna(-99)) == model.predict(X)).all()


def test_export_command_writes_shareable_model_for_other_commands():
    training, test = save_csv(create_cohort(150)), save_csv(create_cohort(150, 1), "test.csv")
    fit_result = run_command("fit", training, *FIT, "--id", "id", "-o", "exact.orsf")
    assert "orsf export" in fit_result.stderr
    assert "not the forest's training" in run_failing("export", "exact.orsf", test, "-o", "a.orsf")
    umask = os.umask(0o022)
    try:
        result = run_command(
            "export", "exact.orsf", training, "--seed", 1, "--trees", 5, "-o", "public.orsf"
        )
    finally:
        os.umask(umask)
    assert "Mean absolute difference" in result.stdout
    assert "an exported model" in result.stderr
    assert Path("public.orsf").stat().st_mode & 0o777 == 0o644
    assert len(parse_rows(run_command("predict", "public.orsf", test, "--times", 365))) == 151
    assert "held out" in run_command("evaluate", "public.orsf", test, "--held-out").stdout
    assert "--held-out" in run_failing("evaluate", "public.orsf", training)
    run_command("report", "public.orsf", test, "--held-out", "-o", "report.html")
    assert "exported model" in run_failing("audit", "public.orsf", training)


def test_exact_and_exported_models_replace_each_other_only_with_force():
    training = save_csv(create_cohort(150))
    fit, public = ("fit", training, *FIT, "--id", "id", "-o"), Path("public.orsf")
    export_command = "export", "exact.orsf", training, "--trees", 2, "-o"
    for name in "exact.orsf", "other.orsf":
        run_command(*fit, name)
    assert "an exported model" in run_failing(*export_command, "other.orsf")
    run_command(*export_command, public)
    public.chmod(0o644)
    load(public).save(public)
    assert "patient-level" in run_failing(*fit, public)
    with pytest.raises(ValueError, match="patient-level"):
        load("exact.orsf").save(public)
    assert public.stat().st_mode & 0o777 == 0o644
    run_command(*fit, public, "--force")
    assert public.stat().st_mode & 0o777 == 0o600


def test_export_command_omits_nonstandard_status_values_and_missing_codes():
    x, y = simulate(150)
    status = ["Suicide", "Moved to Peru", *np.where(y["event"][2:], "Dead", "Alive")]
    table = pd.DataFrame({"x": ["In prison", *x[1:, 0]], "time": y["time"], "status": status})
    table.to_csv("cohort.csv", index=False)
    options = ["--event-value", "Dead", "--event-value", "Suicide", "--censored-value", "Alive"]
    options += ["--censored-value", "Moved to Peru", "--missing", "x=In prison", "--missing=-99"]
    roles = "--time", "time", "--event", "status"
    run_command("fit", "cohort.csv", *roles, *options, "--trees", 5, "-o", "exact.orsf")
    result = run_command("export", "exact.orsf", "cohort.csv", "--trees", 2, "-o", "public.orsf")
    document = read_document("public.orsf")
    for secret in "Suicide", "Peru", "prison":
        assert secret in result.stderr
        assert secret not in json.dumps(document)
    recipe = document["notes"]["recipe"]
    assert (recipe["event_values"], recipe["missing"]) == (["Dead"], ["-99"])
    evaluate = "evaluate", "public.orsf", "cohort.csv", "--held-out"
    assert "--event-value" in run_failing(*evaluate, "--missing", "x=In prison")
    run_command(*evaluate, *options)


@pytest.mark.parametrize("policy", ["auto", "missing"])
def test_export_rare_ordered_category_is_reported_and_rejected(policy):
    x, y = simulate(124)
    stage = pd.Categorical(["IV"] * 4 + ["I", "II", "III"] * 40, ordered=True)
    X = pd.DataFrame({"x": x[:, 0], "stage": stage})
    model, fidelity = fit_and_export(X, y, unknown_categories=policy)
    assert "lost rare categories: 'stage'" in str(fidelity)
    model.save("public.orsf")
    assert np.isfinite(load("public.orsf").predict(X[4:])).all()
    with pytest.raises(ValueError, match=r"'stage'.*nearest listed category: 'I', 'II'"):
        load("public.orsf").predict(X)
    X.to_csv("new.csv", index=False)
    assert "nearest listed" in run_failing("predict", "public.orsf", "new.csv", "--times", 0.5)


@pytest.mark.filterwarnings("ignore:.*(code|outlier|extreme)")
def test_export_range_check_accepts_each_training_row():
    x, y = simulate(200)
    X = pd.DataFrame(
        {
            "count": [7, 9, 2, 2] + [0, 1] * 98,
            "small_count": [2] * 4 + [1, 1, 1, 0] * 49,
            "dose": [99] * 3 + [10] + [10, 10, 20, 20] * 49,
            "assay": [1e6] * 8 + list(x[8:, 1]),
            "sex": (x[:, 0] > 0).astype(int),
        }
    )
    fit_and_export(X, y).model.save("public.orsf")
    model = load("public.orsf")
    assert model.encoding_.ranges.is_binary.tolist() == [False] * 4 + [True]
    assert model.encoding_.ranges.upper[:3].tolist() == [0, 1, 0]
    for rows in X, *(X[i : i + 1] for i in range(10)):
        assert np.isfinite(model.predict(rows)).all()
    with pytest.raises(ValueError, match="'sex'"):
        model.predict(X.assign(sex=9))
