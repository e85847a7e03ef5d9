import numpy as np
import pytest
from sksurv.datasets import load_gbsg2, load_veterans_lung_cancer

from orsf_ref.datasets import (
    load_gbsg,
    load_mgus2,
    load_pbc,
    load_pbcseq,
    load_rotterdam,
    load_veteran,
)
from orsf_ref.inputs import Encoding


def test_load_pbc_matches_published_counts():
    X, y = load_pbc()
    assert (len(X), len(X.dropna()), X["trt"].notna().sum()) == (418, 276, 312)
    assert y["event"].sum() == 161  # the 25 transplants are censored
    assert y[0].tolist() == (True, 400)
    first = X.loc[0, ["trt", "sex", "ascites", "edema", "stage"]].tolist()
    assert first == ["D-penicillamine", "female", "yes", "despite diuretics", "IV"]
    assert X["edema"].value_counts(sort=False).tolist() == [354, 44, 20]
    assert [name for name in X.select_dtypes("category") if X[name].cat.ordered] == [
        "edema",
        "stage",
    ]


def test_load_veteran_matches_scikit_survival():
    X, y = load_veteran()
    sksurv_X, sksurv_y = load_veterans_lung_cancer()
    assert y.tolist() == sksurv_y.tolist()
    assert X["trt"].tolist() == sksurv_X["Treatment"].tolist()
    assert X["prior"].tolist() == sksurv_X["Prior_therapy"].tolist()
    assert [cell.replace(" ", "") for cell in X["celltype"]] == sksurv_X["Celltype"].tolist()


def test_load_gbsg_matches_scikit_survival():
    X, y = load_gbsg()
    sksurv_X, sksurv_y = load_gbsg2()
    meno = X["meno"].map({"premenopausal": "Pre", "postmenopausal": "Post"})
    actual = zip(y.tolist(), X["age"], X["grade"], X["hormon"], meno, strict=True)
    expected = sksurv_X[["age", "tgrade", "horTh", "menostat"]].to_numpy().T
    assert sorted(actual) == sorted(zip(sksurv_y.tolist(), *expected, strict=True))


def test_load_mgus2_matches_published_counts():
    X, y = load_mgus2()
    assert np.unique_counts(y["cause"]).counts.tolist() == [409, 860, 115]
    assert X["sex"].value_counts(sort=False).to_dict() == {"female": 631, "male": 753}
    assert (y[0].tolist(), y["time"].max()) == ((True, 30, "death"), 424)


def test_load_pbcseq_first_visits_match_pbc():
    X, y, _ = load_pbcseq()
    columns = ["trt", "sex", "ascites"]
    assert (
        X.loc[y["entry"] == 0, columns].reset_index(drop=True).equals(load_pbc()[0][columns][:312])
    )


def test_load_rotterdam_harmonized_has_predictors_of_gbsg():
    (X, y), (gbsg, _) = load_rotterdam(harmonized=True), load_gbsg(harmonized=True)
    assert list(X.dtypes.items()) == list(gbsg.dtypes.items())
    assert y["event"].sum() == 1518 + 152  # Relapses, and deaths during the follow-up for relapse.
    assert X["size"].value_counts(sort=False).tolist() == [1387, 1291, 304]
    assert (gbsg["size"] == "<=20").equals(load_gbsg()[0]["size"] <= 20)
    assert (gbsg["grade"] == "I or II").sum() == 81 + 444
    assert np.isfinite(Encoding.fit_transform(X)[0].transform(gbsg)).all()


@pytest.mark.parametrize(
    "load", [load_pbc, load_veteran, load_gbsg, load_mgus2, load_pbcseq, load_rotterdam]
)
def test_loaded_predictors_encode_and_exclude_identifiers_and_outcome(load):
    X, *_ = load()
    assert not {"id", "pid", "rownames", "time", "rfstime", "status"} & set(X)
    assert np.isfinite(Encoding.fit_transform(X)[1]).all()
