"""Stata, SPSS and SAS files give the forest of the frame that they encode."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyreadstat
import pytest

from orsf_ref.loading import load
from tests.cli.helpers import FIT, create_cohort, read_predictors, run_command, save_csv

FRAME = create_cohort().astype({"platelets": float})
SITES = {1: "Zürich", 2: "São Paulo", 3: "New York"}
CODED = FRAME.assign(site=FRAME["site"].map({label: code for code, label in SITES.items()}))


def save_stata(frame=CODED, labels=SITES):
    """Write the missing values as .a, which has a label."""
    frame = frame.astype({"site": object, "platelets": object})
    pyreadstat.write_dta(
        frame.fillna({"site": "a", "platelets": "a"}),
        "a.dta",
        missing_user_values={"site": ["a"], "platelets": ["a"]},
        variable_value_labels={"site": labels | {"a": "Refused"}},
    )
    return "a.dta"


def save_spss(name="a.sav"):
    """Write the missing values as declared codes, which have labels."""
    pyreadstat.write_sav(
        CODED.fillna({"site": 9, "platelets": -7}),
        name,
        compress=name.endswith(".zsav"),
        missing_ranges={"site": [9], "platelets": [{"lo": -9, "hi": -1}]},
        variable_value_labels={"site": SITES | {9: "Refused"}, "platelets": {-7: "Not done"}},
    )
    return name


def save_sas(name, write):
    write(FRAME, name)
    return name


FILES = {
    "dta": save_stata,
    "sav": save_spss,
    "zsav": lambda: save_spss("a.zsav"),
    "sas7bdat": lambda: save_sas("a.sas7bdat", pyreadstat.write_sas7bdat),
    "xpt": lambda: save_sas("a.xpt", pyreadstat.write_xport),
}


@pytest.mark.parametrize("variant", FILES)
def test_fit_and_predict_on_statistical_file_match_csv(variant, forest):
    file = FILES[variant]()
    assert "Warning" not in run_command("fit", file, *FIT, "-o", "again.orsf").stderr
    assert load("again.orsf").training_ == forest.training_
    expected = run_command("predict", "model.orsf", save_csv(FRAME)).stdout
    assert run_command("predict", "model.orsf", file).stdout == expected


def test_partly_labelled_column_is_numeric_in_fit_and_predict():
    labels = {1: "Lowest", 3: "Highest"}
    with pytest.warns(UserWarning, match="only some have a label"):
        X = read_predictors(save_stata(labels=labels))
    np.testing.assert_array_equal(X["site"], CODED["site"])
    run_command("fit", "a.dta", *FIT, "-o", "m.orsf")
    labelled = CODED[CODED["site"] != 2]
    expected = run_command("predict", "m.orsf", save_csv(labelled)).stdout
    assert run_command("predict", "m.orsf", save_stata(labelled, labels)).stdout == expected


def test_labelled_column_declared_numeric_gives_codes():
    np.testing.assert_array_equal(
        read_predictors(save_spss(), numeric=["site"])["site"], CODED["site"]
    )


def test_sas_file_beside_catalog_gives_labels(monkeypatch):
    pyreadstat.write_sas7bdat(CODED, "a.sas7bdat", variable_format={"site": "SITES8."})
    Path("formats.sas7bcat").touch()  # No Python library writes a catalog.
    catalog = SimpleNamespace(value_labels={"SITES.": SITES})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *args, **kwargs: ({}, catalog))
    assert (
        read_predictors("a.sas7bdat")["site"].dropna().tolist() == FRAME["site"].dropna().tolist()
    )


@pytest.mark.parametrize("value", ["site=9", "site=Refused", "9"])
def test_missing_option_on_labelled_column_matches_code_or_label(value, forest):
    file = save_stata(CODED.fillna({"site": 9}), SITES | {9: "Refused"})
    run_command("fit", file, *FIT, "--missing", value, "-o", "m.orsf")
    assert load("m.orsf").training_ == forest.training_
    expected = run_command("predict", "model.orsf", save_csv(FRAME)).stdout
    assert run_command("predict", "m.orsf", file).stdout == expected
