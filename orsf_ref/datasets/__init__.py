"""Clinical studies from R's survival package (Terry M. Therneau; LGPL 2 or later).

`X` is a pandas frame with R's column names, and `y` the outcome, with time in days unless a loader
says otherwise. The file NOTICE beside the data gives the full credit. `simulate_importance`
simulates a cohort whose relevant variables are known.
"""

from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from orsf_ref.datasets.simulation import simulate_importance
from orsf_ref.inputs import build_intervals, competing_risks_target, survival_target

__all__ = [
    "load_gbsg",
    "load_mgus2",
    "load_pbc",
    "load_pbcseq",
    "load_pbcseq_visits",
    "load_rotterdam",
    "load_veteran",
    "simulate_importance",
]

type Dataset = tuple[pd.DataFrame, NDArray[np.void]]

_NO_YES = {0: "no", 1: "yes"}
_MENOPAUSE = {0: "premenopausal", 1: "postmenopausal"}
_SIZE_CLASSES = ["<=20", "20-50", ">50"]
_HARMONIZED_GRADES = {1: "I or II", 2: "I or II", 3: "III"}
_GRADES = {1: "I", 2: "II", 3: "III"}


def load_pbc() -> Dataset:
    """Load the Mayo Clinic trial in primary biliary cholangitis (Therneau and Grambsch, 2000).

    The event is death; a liver transplant censors. The last 106 patients were followed but not
    randomised, and lack the treatment and many measurements.
    From R's survival package (LGPL 2 or later).

    >>> X, y = load_pbc()
    >>> X.shape, int(y["event"].sum())
    ((418, 17), 161)
    """
    X = _read_pbc_csv("pbc", {1: "D-penicillamine", 2: "placebo"})
    y = survival_target(X.pop("time"), X.pop("status") == 2)
    return X, y


def load_veteran() -> Dataset:
    """Load the Veterans' Administration lung cancer trial (Kalbfleisch and Prentice, 1980).

    The event is death. From R's survival package (LGPL 2 or later).

    >>> X, y = load_veteran()
    >>> X.shape, int(y["event"].sum())
    ((137, 6), 128)
    """
    X = _read_csv("veteran")
    _map_codes(X, "trt", {1: "standard", 2: "test"})
    cells = {"adeno": "adeno", "large": "large", "smallcell": "small cell", "squamous": "squamous"}
    _map_codes(X, "celltype", cells)
    _map_codes(X, "prior", {0: "no", 10: "yes"})
    y = survival_target(X.pop("time"), X.pop("status"))
    return X, y


def load_gbsg(*, harmonized: bool = False) -> Dataset:
    """Load the German Breast Cancer Study Group trial (Royston and Altman, 2013).

    The event is recurrence or death. From R's survival package (LGPL 2 or later).

    The rows are sorted by the predictor `pgr`, so shuffle them before a split: cross-validate with
    `cv=KFold(shuffle=True, random_state=0)`.

    With `harmonized`, the predictors are those of `load_rotterdam(harmonized=True)`.

    >>> X, y = load_gbsg()
    >>> X.shape, int(y["event"].sum())
    ((686, 8), 299)
    """
    X = _read_csv("gbsg")
    _map_codes(X, "meno", _MENOPAUSE)
    _map_codes(X, "grade", _HARMONIZED_GRADES if harmonized else _GRADES, ordered=True)
    _map_codes(X, "hormon", _NO_YES)
    if harmonized:
        X["size"] = pd.cut(X["size"], [0, 20, 50, np.inf], labels=_SIZE_CLASSES)
    y = survival_target(X.pop("rfstime"), X.pop("status"))
    return X, y


def load_rotterdam(*, harmonized: bool = False) -> Dataset:
    """Load the breast cancers of the Rotterdam tumour bank (Royston and Altman, 2013).

    The event is relapse or death. The 43 patients who died after their follow-up for relapse had
    ended are censored at that end. From R's survival package (LGPL 2 or later).

    With `harmonized`, the predictors are those of `load_gbsg(harmonized=True)`, so that a model
    developed on one cohort can be validated on the other. Rotterdam records three classes of size
    and has no grade I, so both get those classes, with grades I and II as one category. Every
    patient in gbsg has positive nodes; select `X["nodes"] > 0` here for the same population.

    >>> X, y = load_rotterdam()
    >>> X.shape, int(y["event"].sum())
    ((2982, 10), 1670)
    """
    X = _read_csv("rotterdam")
    _map_codes(X, "meno", _MENOPAUSE)
    X["size"] = pd.Categorical(X["size"], _SIZE_CLASSES, ordered=True)
    _map_codes(X, "grade", _HARMONIZED_GRADES if harmonized else {2: "II", 3: "III"}, ordered=True)
    for treatment in ("hormon", "chemo"):
        _map_codes(X, treatment, _NO_YES)
    time = X.pop("rtime")
    has_died = (X.pop("death") == 1) & (X.pop("dtime") <= time)
    y = survival_target(time, (X.pop("recur") == 1) | has_died)
    return X.drop(columns=["year", "chemo"] if harmonized else []), y


def load_mgus2() -> Dataset:
    """Load the Mayo Clinic cohort with monoclonal gammopathy (Kyle and others, 2002).

    The causes are "progression" to a plasma cell malignancy, and "death" without it. Time is in
    months. From R's survival package (LGPL 2 or later).

    >>> X, y = load_mgus2()
    >>> X.shape, int((y["cause"] == "progression").sum()), int((y["cause"] == "death").sum())
    ((1384, 6), 115, 860)
    """
    X = _read_csv("mgus2").drop(columns="futime")  # Without progression, it equals ptime.
    _map_codes(X, "sex", {"F": "female", "M": "male"})
    cause = np.select([X.pop("pstat") == 1, X.pop("death") == 1], ["progression", "death"], "none")
    y = competing_risks_target(X.pop("ptime"), cause, censored="none")
    return X, y


def load_pbcseq() -> tuple[pd.DataFrame, NDArray[np.void], NDArray[Any]]:
    """Load the randomised patients of `load_pbc` as intervals between visits: `(X, y, groups)`.

    The event is death; a liver transplant censors. These are the `build_intervals` of
    `load_pbcseq_visits`. From R's survival package (LGPL 2 or later).

    >>> X, y, groups = load_pbcseq()
    >>> X.shape, len(set(groups)), int(y["event"].sum())
    ((1945, 15), 312, 140)
    """
    visits = load_pbcseq_visits()
    visits["status"] = visits["status"] == "death"
    return build_intervals(visits, subject="id", visit_time="day", time="futime", event="status")


def load_pbcseq_visits() -> pd.DataFrame:
    """Load the table of visits behind `load_pbcseq`, with its missing values.

    The patient `id` was seen on `day`, and followed until `futime`, with the `status` "censored",
    "transplant" or "death". `age` is at enrolment. From R's survival package (LGPL 2 or later).

    >>> load_pbcseq_visits().shape
    (1945, 19)
    """
    visits = _read_pbc_csv("pbcseq", {1: "D-penicillamine", 0: "placebo"})
    _map_codes(visits, "status", {0: "censored", 1: "transplant", 2: "death"})
    return visits


def _read_pbc_csv(name: str, treatments: dict[int, str]) -> pd.DataFrame:
    X = _read_csv(name)
    _map_codes(X, "trt", treatments)
    _map_codes(X, "sex", {"f": "female", "m": "male"})
    for sign in ("ascites", "hepato", "spiders"):
        _map_codes(X, sign, _NO_YES)
    edema = {0: "absent", 0.5: "untreated or resolved", 1: "despite diuretics"}
    _map_codes(X, "edema", edema, ordered=True)
    _map_codes(X, "stage", {1: "I", 2: "II", 3: "III", 4: "IV"}, ordered=True)
    return X


def _read_csv(name: str) -> pd.DataFrame:
    with files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def _map_codes(X: pd.DataFrame, name: str, labels: dict[Any, str], ordered: bool = False) -> None:
    """Replace the codes in column `name` with the categories that `labels` maps them to."""
    X[name] = pd.Categorical(
        X[name].map(labels), list(dict.fromkeys(labels.values())), ordered=ordered
    )
