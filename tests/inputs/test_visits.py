import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from orsf_ref import build_intervals
from orsf_ref.datasets import load_pbcseq_visits
from orsf_ref.inputs import InputWarning, read_outcome

NAMES = {"subject": "id", "visit_time": "day", "time": "end"}
VISITS = {
    "id": ["b", "a", "b", "a", "b", "b", "a", "a", "b"],
    "day": [6, 4, -3, 2, -1, 6, 9, 12, 8],
    "end": [10, 9, 10, 9, 10, 10, 9, 9, 10],
    "died": [1, 0, 1, 0, 1, 1, 0, 0, 1],
    "dose": [3.0, 7.0, 1.0, None, np.nan, None, 8.0, 9.0, 4.0],
    "arm": ["y", " ", "x", "z", None, "w", "v", "v", None],
}


@pytest.mark.parametrize("wrap", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_build_intervals_with_unsorted_and_repeated_visits_carries_values_forward_only(wrap):
    X, y, groups = build_intervals(wrap(VISITS), **NAMES, event="died")
    assert type(X) is type(pd.DataFrame() if wrap is dict else wrap(VISITS))
    assert groups.tolist() == ["b", "b", "b", "a", "a"]
    expected = [(0, 6, False), (6, 8, False), (8, 10, True), (2, 4, False), (4, 9, False)]
    assert y[["entry", "time", "event"]].tolist() == expected
    np.testing.assert_array_equal(np.asarray(X["dose"]), [1, 3, 4, np.nan, 7])
    assert np.asarray(X["arm"]).tolist() == ["x", "w", "w", "z", "z"]


def test_build_intervals_on_shuffled_pbcseq_matches_tmerge():
    visits = load_pbcseq_visits().sample(frac=1, random_state=0).sort_values("id", kind="stable")
    X, y, groups = build_intervals(
        visits, subject="id", visit_time="day", time="futime", cause="status", censored="censored"
    )
    assert X.dtypes.equals(visits.dtypes[X.columns])
    assert X.index.equals(pd.RangeIndex(1945))
    actual = X.assign(
        id=groups,
        tstart=y["entry"],
        tstop=y["time"],
        cause=(y["cause"] == "transplant") + 2 * (y["cause"] == "death"),
        ascites=X["ascites"].cat.codes.replace(-1, np.nan),
        stage=X["stage"].cat.codes + 1,
    )
    number = np.arange(1, len(X) + 1)
    for name, expected in json.loads(Path(__file__).with_name("tmerge.json").read_text()).items():
        assert number[actual[name].isna()].sum() == expected["missing"]
        assert (number * actual[name]).sum() == pytest.approx(expected["observed"], rel=1e-13)
    assert read_outcome(y, groups).n_subjects == 312


def test_build_intervals_with_subject_without_earlier_visit_warns_and_drops_it():
    visits = pd.DataFrame(VISITS).query("id == 'b' or day >= 9")
    with pytest.warns(InputWarning, match="1 subject.*'a'"):
        assert set(build_intervals(visits, **NAMES, event="died")[2]) == {"b"}


@pytest.mark.parametrize(
    ("columns", "names", "message"),
    [
        ({"end": [11, 9, 10, 9, 10, 10, 9, 9, 10]}, {}, "Subject 'b' has several values of 'end'"),
        ({"died": [1, 0, 1, 1, 1, 1, 0, 0, 1]}, {}, "Subject 'a' has several values"),
        ({"day": [0] * 8 + [None]}, {}, "'day' is missing"),
        ({"day": [2000] * 9}, {}, "No visit is before the end"),
        ({}, {"event": None}, "either event or cause"),
        ({}, {"cause": "died"}, "either event or cause"),
        ({}, {"time": "stop"}, "'stop'.*visits has 'id'"),
        ({}, {"time": "day"}, "distinct columns"),
    ],
)
def test_build_intervals_with_invalid_input_names_problem(columns, names, message):
    with pytest.raises(ValueError, match=message):
        build_intervals(VISITS | columns, **NAMES | {"event": "died"} | names)
