import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import train_test_split

from orsf_ref import competing_risks_target
from orsf_ref.inputs import create_target, read_outcome

TIME = [4.0, 1.0, 3.0, 2.0]
CONTAINERS = [list, tuple, np.array, pd.Series, pd.array, pd.Categorical, pl.Series, pa.array]


@pytest.mark.parametrize("wrap", CONTAINERS)
@pytest.mark.parametrize(
    ("cause", "censored", "expected"),
    [
        ([10, 0, 2, 10], 0, (2, 10)),
        ([10.0, 0.0, 2.0, 10.0], 0, (2, 10)),
        ([1, -1, 0, 1], np.int8(-1), (0, 1)),
        (["relapse", "alive", "death", "relapse "], "alive", ("death", "relapse")),
        (["relapse", "0", "death", "relapse"], 0, ("death", "relapse")),
    ],
)
def test_competing_risks_target_from_any_container_sorts_causes(wrap, cause, censored, expected):
    y = competing_risks_target(TIME, wrap(cause), censored=censored)
    outcome = read_outcome(y)
    assert y.dtype.names == ("event", "time", "cause")
    assert repr(outcome.causes) == repr(expected)
    assert (outcome.cause.tolist(), outcome.time.tolist()) == ([2, 0, 1, 2], TIME)
    assert outcome.event.tolist() == [True, False, True, True]


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical])
def test_competing_risks_target_with_zero_among_text_censors_it(wrap):
    y = competing_risks_target(TIME, wrap(["b", 0, "a", "b"]))
    assert y["cause"].tolist() == ["b", "", "a", "b"]


@pytest.mark.parametrize("cause", [["b", "a", "a", "b"], [1, 0, 0, 1]])
def test_competing_risks_target_with_censored_none_has_only_events(cause):
    y = competing_risks_target(TIME, cause, censored=None)
    assert read_outcome(y).cause.tolist() == [2, 1, 1, 2]


@pytest.mark.parametrize(
    ("cause", "arguments", "message"),
    [
        *((wrap([1, None, 2, 0]), {}, "missing.*position 1") for wrap in CONTAINERS),
        (pd.Series(["a", "", "b", 0], name="why"), {}, "'why' is missing"),
        (np.ma.masked_equal([1, 9, 2, 0], 9), {}, "missing"),
        (["a", "alive", "b", "a"], {}, "'a', 'alive', 'b', but not censored=0.*None"),
        ([1, 0, 2, 1], {"censored": 9}, "but not censored=9"),
        ([1, 0, 2, 1], {"censored": [0, 1]}, "censored must be one label"),
        ([1.5, 0, 2, 1], {}, "integer codes or text"),
        ([1, 0, "death", 1], {}, "mix numbers with text"),
        (["Death", 0, "death", "a"], {}, "one spelling"),
        ([1, 0, 2], {}, "time has 4 rows but cause has 3"),
        (np.ones((4, 2), int), {}, "one value for each row"),
        ([1, 0, 2, 1], {"entry": [0, 0]}, "time has 4 rows but entry has 2"),
        ([1, 0, 2, 1], {"entry": [0, 0, -1, 0]}, "entry column is negative"),
    ],
)
def test_competing_risks_target_with_invalid_input_names_problem(cause, arguments, message):
    with pytest.raises(ValueError, match=message):
        competing_risks_target(TIME, cause, **arguments)


def test_competing_risks_target_with_over_20_causes_states_limit():
    assert len(read_outcome(competing_risks_target(np.ones(21), np.arange(21))).causes) == 20
    with pytest.raises(ValueError, match="21 distinct causes, but the limit is 20"):
        competing_risks_target(np.ones(22), np.arange(22))


def test_competing_risks_target_after_pickling_and_splitting_keeps_fields():
    y = competing_risks_target(TIME, ["b", 0, "a", "b"], entry=[0, 0, 1, 1])
    train, test = train_test_split(pickle.loads(pickle.dumps(y)), test_size=2, shuffle=False)
    assert create_target(read_outcome(test)).tolist() == [(True, 3, "a", 1), (True, 2, "b", 1)]
    assert read_outcome(train).causes == ("b",)
    assert create_target(read_outcome(train[1:])).tolist() == [(False, 1, 0, 0)]


@pytest.mark.parametrize("wrap", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("censored", [None, "", "alive"])
def test_read_outcome_with_frame_reads_columns_by_name(wrap, censored):
    columns = {"entry": [0, 0, 1, 1], "cause": ["b", censored, "a", "b"], "time": TIME}
    outcome = read_outcome(wrap(columns | {"event": [1, 0, 1, 1]}))
    assert (outcome.cause.tolist(), outcome.entry.tolist()) == ([2, 0, 1, 2], [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"cause": [1, 2, 2, 1]}, "disagrees with the event column"),
        ({"cause": [1, 0, 0, 2]}, "disagrees with the event column"),
        ({"cause": [1, 0, None, 2]}, "cause column is missing.*position 2"),
        ({"entry": [0, 0, np.nan, 0]}, "entry column.* is missing"),
        ({"start": [0, 0, 0, 0]}, "'cause' or 'entry'.*'start'"),
    ],
)
def test_read_outcome_with_invalid_columns_raises(columns, message):
    with pytest.raises(ValueError, match=message):
        read_outcome(pd.DataFrame({"time": TIME, "event": [1, 0, 1, 1]} | columns))
