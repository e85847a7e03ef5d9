import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import train_test_split
from sksurv.util import Surv

from orsf_ref.inputs import check_weights, read_outcome, require_event, survival_target
from orsf_ref.inputs.subjects import number_subjects

TIME, EVENT = [0.0, 5.0, 2.5, 7.0], [True, False, True, False]


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series, pd.array])
@pytest.mark.parametrize("code", [bool, int, float])
def test_survival_target_from_any_container_matches_scikit_survival(wrap, code):
    y = survival_target(wrap(TIME), wrap([code(event) for event in EVENT]))
    expected = Surv.from_arrays(EVENT, TIME)
    assert (y.dtype, y.tolist()) == (expected.dtype, expected.tolist())


def test_survival_target_after_splitter_stays_valid():
    _, test = train_test_split(survival_target(TIME, EVENT), test_size=1, shuffle=False)
    assert test.tolist() == [(False, 7.0)]
    assert not read_outcome(test).event.any()


@pytest.mark.parametrize("series", [lambda name, data: pd.Series(data, name=name), pl.Series])
@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([1, -2], [1, 0], "'days' is negative.*position 1"),
        ([1, None], [1, 0], "'days' is missing"),
        ([1.0, np.inf], [1, 0], "'days' is infinite"),
        (["1", "soon"], [1, 0], "'days' must hold numbers.*soon"),
        (np.array([1, 2], "m8[ms]"), [1, 0], "'days' holds dates or durations"),
        ([1, 2], [1, 2], "'died' must be boolean or 0/1.*event == 2"),
        ([1, 2, 3], [0, 1, 2], "'died'.*0, 1, 2.*competing risk"),
        ([1, 2], [True, None], "'died' is missing"),
        ([1, 2], ["yes", "no"], "'died' must hold numbers.*value that means an event"),
        ([1, 2], [1], "2 rows but event has 1"),
    ],
)
def test_survival_target_with_invalid_values_names_column(series, time, event, message):
    with pytest.raises(ValueError, match=message):
        survival_target(series("days", time), series("died", event))


@pytest.mark.parametrize("time", [pd.array([1, None]), np.ma.array([1, 2], mask=[0, 1])])
def test_survival_target_with_masked_or_na_time_raises(time):
    with pytest.raises(ValueError, match="missing"):
        survival_target(time, [1, 0])


@pytest.mark.parametrize(
    "y",
    [
        Surv.from_arrays(EVENT, TIME, "dead", "days"),
        np.rec.fromarrays([TIME, np.array(EVENT, int)], names="a,b"),
        pd.DataFrame({"days": TIME, "died": np.array(EVENT, int)}),
        pl.DataFrame({"died": EVENT, "days": TIME}),
    ],
)
def test_read_outcome_in_either_field_order_finds_event(y):
    outcome = read_outcome(y)
    assert (outcome.time.tolist(), outcome.event.tolist()) == (TIME, EVENT)
    assert outcome.time.flags.c_contiguous


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed, but the target y is None.*survival_target"),
        (np.arange(4.0), "survival_target"),
        (np.ones((4, 2)), "survival_target"),
        (pd.DataFrame({"a": [0, 1], "b": [1, 1]}), "Cannot infer.*survival_target"),
        (pd.DataFrame({"a": [4, 9], "b": [1, 2]}), "'b'.*event == 2"),
        (np.array([(True, -1.0)], dtype=[("dead", "?"), ("days", "f8")]), "'days' is negative"),
    ],
)
def test_read_outcome_with_invalid_y_raises(y, message):
    with pytest.raises(ValueError, match=message):
        read_outcome(y)


def test_require_event_without_weighted_event_raises():
    with pytest.raises(ValueError, match="'died' holds no event"):
        require_event(pd.DataFrame({"days": [3, 4], "died": [0, 0]}))
    y = survival_target([3, 4], [1, 0])
    require_event(y, np.array([1.0, 0.0]))
    with pytest.raises(ValueError, match="no event in a row whose weight"):
        require_event(y, np.array([0.0, 1.0]))


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        (pd.Series([1, -1], name="w"), "'w' is negative"),
        ([1, None], "missing"),
        ([1, np.inf], "infinite"),
        ([0, 0], "weight.*zero"),
        ([1, 1, 1], "3 values for 2 rows"),
        (np.ones((2, 2)), "one value for each row"),
    ],
)
def test_check_weights_with_invalid_values_raises(weight, message):
    with pytest.raises(ValueError, match=message):
        check_weights(weight, 2)


def test_check_weights_with_array_returns_copy():
    weight = np.array([2.0, 6.0])
    assert not np.shares_memory(check_weights(weight, 2), weight)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wrap", [np.asarray, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize(("dtype", "bits"), [("8", 0x7FF00000000007A2), ("4", 0x7F8007A2)])
@pytest.mark.parametrize("position", [0, 17, 18])
def test_outcome_and_weights_with_signalling_nan_report_missing(wrap, dtype, bits, position):
    values = np.ones(19, f"f{dtype}")
    values.view(f"u{dtype}")[position] = bits  # R's NA.
    column, ones = wrap(values), np.ones(19)
    message = rf"is missing in 1 row\(s\), first at position {position} "
    with pytest.raises(ValueError, match=f"time column {message}"):
        survival_target(column, ones)
    with pytest.raises(ValueError, match=f"event column {message}"):
        survival_target(ones, column)
    with pytest.raises(ValueError, match=f"event column 'died' {message}"):
        read_outcome({"days": np.arange(19.0), "died": column})
    with pytest.raises(ValueError, match=f"sample_weight column {message}"):
        check_weights(column, 19)


@pytest.mark.parametrize(
    "groups",
    [
        *(wrap(["b", "a", "b"]) for wrap in (list, np.array, pd.Categorical, pl.Series, pa.array)),
        pa.chunked_array([["b"], ["a", "b"]]).dictionary_encode(),
        pd.Series([2**62, 2**62 + 1, 2**62]),
        pd.to_datetime(["2020-01-02", "2020-01-01", "2020-01-02"]),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("a", 1)]),
        [("a", 1), ("a", 2), ("a", 1)],
        [1, "1", 1],
    ],
)
def test_number_subjects_with_any_labels_numbers_in_order_of_appearance(groups):
    assert number_subjects(groups, np.zeros((3, 1))).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2], "2 values for 3 rows"),
        *((wrap([1, None, 2]), "missing.*position 1") for wrap in (list, pl.Series, pa.array)),
        (pd.Series([1, np.nan, 2], name="id"), "'id' is missing"),
        (np.ma.masked_equal([1, 0, 2], 0), "missing"),
        (pd.Series([1, 2, 3], [2, 1, 0]), "same index labels in different orders"),
        ("id", "one subject label for each row"),
        (pd.DataFrame({"id": [1, 2, 3]}), "one subject label for each row"),
        ([[1], [2], [3]], "hashable labels"),
    ],
)
def test_number_subjects_with_invalid_groups_raises(groups, message):
    with pytest.raises((ValueError, TypeError), match=message):
        number_subjects(groups, pd.DataFrame({"x": [0, 1, 2]}))
