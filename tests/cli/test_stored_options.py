"""The options of `orsf fit` apply to later files, and to tables in Python."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from orsf_ref import load
from orsf_ref.inputs import InputWarning
from tests.cli.helpers import FIT, PREDICTORS, create_cohort, run_command, run_failing, save_csv

FRAME = create_cohort().drop(columns="id").assign(platelets=1000 + 9 * np.arange(90) % 700)
GROUPED = FRAME.assign(platelets=[f"{n:,}".replace(",", ".") for n in FRAME["platelets"]])


def fit_model(name, *options):
    run_command("fit", name, *FIT, "--backend", "numpy", "-o", "m.orsf", *options)
    return load("m.orsf")


def predict_file(name, *options):
    return run_command("predict", "m.orsf", name, "--backend", "numpy", *options).stdout


@pytest.mark.parametrize("separator", [",", ";"])
def test_stored_decimal_mark_reads_each_format(separator):
    fit_model(save_csv(GROUPED, sep=separator, decimal=","), "--decimal", "comma")
    expected = predict_file("cohort.csv", "--decimal", "comma")
    FRAME.to_parquet("new.parquet")
    for name in "cohort.csv", "new.parquet", save_csv(FRAME, "point.csv"):
        assert predict_file(name) == expected
    assert "Out of bag" in run_command("evaluate", "m.orsf", "cohort.csv").stderr


def test_stored_decimal_mark_settles_ambiguity_in_same_dialect_only():
    columns = ["days", "died", "platelets", "site"]
    forest = fit_model(save_csv(GROUPED[columns], sep=";"), "--decimal", "comma")
    expected = predict_file(save_csv(FRAME[columns], "plain.csv"))
    assert predict_file("cohort.csv") == expected
    other = save_csv(GROUPED[columns], "other.csv")
    assert "--decimal" in run_failing("predict", "m.orsf", other)
    assert predict_file(other, "--decimal", "comma") == expected
    with pytest.raises(ValueError, match="may group thousands"):
        forest.predict(GROUPED)
    texts = FRAME.assign(platelets=GROUPED["platelets"] + ",0")
    np.testing.assert_array_equal(forest.predict(texts), forest.predict(FRAME))


def test_loaded_forest_applies_missing_code_with_decimal_comma():
    clean = FRAME.assign(bili=FRAME["bili"].mask(FRAME.index < 9))
    name = save_csv(clean.fillna({"bili": -99}), sep=";", decimal=",")
    forest = fit_model(name, "--decimal", "comma", "--missing=-99")
    texts = pd.read_csv(name, sep=";")
    assert texts["bili"][0] == "-99,0"
    np.testing.assert_array_equal(forest.predict(texts), forest.predict(clean))


def test_stored_encoding_and_separator_apply_only_if_needed():
    name = save_csv(FRAME, sep="~", encoding="cp1252")
    fit_model(name, "--separator", "~", "--encoding", "cp1252")
    assert predict_file(name) == predict_file(save_csv(FRAME, "plain.csv"))
    assert "UTF-8" in run_failing("predict", "m.orsf", name, "--encoding", "utf-8")


def test_stored_sheet_applies_if_several_match():
    with pd.ExcelWriter("book.xlsx") as writer:
        FRAME[:20].to_excel(writer, sheet_name="first", index=False)
        FRAME.to_excel(writer, sheet_name="second", index=False)
    fit_model("book.xlsx", "--sheet", "second")
    assert len(predict_file("book.xlsx").splitlines()) == 91
    assert len(predict_file("book.xlsx", "--sheet", "first").splitlines()) == 21


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, lambda X: X.to_dict("list")])
def test_loaded_forest_applies_missing_codes(convert):
    clean = create_cohort().astype({"platelets": float})
    coded = clean.fillna({"platelets": -99, "site": "ZZ"})
    forest = fit_model(save_csv(coded), "--missing=-99", "--missing", "site=ZZ")
    X = convert(coded[PREDICTORS])
    np.testing.assert_array_equal(forest.predict(X), forest.predict(clean))
    assert forest.training_table(X, coded[["days", "died"]]).x.shape[0] == len(clean)
    assert min(X["platelets"]) == -99


def test_loaded_forest_applies_event_value_to_frame():
    frame = FRAME.assign(died=1 - FRAME["died"])
    forest = fit_model(save_csv(frame), "--event-value", 0)
    expected = forest.score(FRAME, FRAME[["days", "died"]].astype({"died": bool}))
    assert forest.score(frame, frame[["days", "died"]]) == expected > 0.5


def test_stored_label_is_not_missing():
    frame = FRAME.assign(region=["NA", "EU"] * 45)
    forest = fit_model(save_csv(frame), "--label", "NA")
    with pytest.warns(InputWarning, match="keep_default_na"):
        forest.predict(pd.read_csv("cohort.csv"))
    later = save_csv(frame.assign(site="NA"))
    assert "not seen in training" in run_failing("predict", "m.orsf", later)


def test_code_in_binary_column_of_later_file_is_rejected_until_declared():
    fit_model(save_csv(FRAME.assign(smoker=[0, 1] * 45)))
    coded = save_csv(FRAME.assign(smoker=[0, 1, 9] * 30), "coded.csv")
    assert "holds 9, which seems to be a code" in run_failing("predict", "m.orsf", coded)
    clean = save_csv(FRAME.assign(smoker=[0, 1, None] * 30), "clean.csv")
    assert predict_file(coded, "--missing", "smoker=9") == predict_file(clean)
