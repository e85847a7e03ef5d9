import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from orsf_ref.inputs import Encoding, InputWarning


def create_frame(cells):
    return pd.DataFrame({"v": cells})


def fit_encoding(cells):
    return Encoding.fit_transform(create_frame(cells))[0]


def assert_read_as(encoding, actual, expected):
    assert_array_equal(
        encoding.transform(create_frame(actual)), encoding.transform(create_frame(expected))
    )


@pytest.mark.parametrize(
    ("cells", "kind", "labels"),
    [
        (["1.5", " 2", "", "-3e2"], "numeric", ()),
        (["05", "7", "120"], "numeric", ()),
        (["02134", "10001"], "unordered", ("02134", "10001")),
        (["10", "2", "3+", "3+"], "unordered", ("2", "10", "3+")),
        ([" b", "b ", "a", "  ", "NA"], "unordered", ("NA", "a", "b")),
        ([1, 1.0, "x", "x"], "unordered", (1, "x")),
        (pd.Categorical([3.0, 1.0], [3.0, 2.0, 1.0]), "unordered", (1, 3)),
        (pd.Categorical([1, 3], [3, 2, 1], ordered=True), "ordered", (3, 1)),
        (pd.Categorical(["0"] * 50 + ["3+"]), "unordered", ("0", "3+")),
        ([True, None], "boolean", (False, True)),
        (list("abcdefgh"), "unordered", tuple("abcdefgh")),
    ],
)
def test_encoding_by_cell_type_infers_kind_and_labels(cells, kind, labels):
    assert fit_encoding(cells).columns[0][1:3] == (kind, labels)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*np.linspace(0, 1, 300), "<0.5"], "'<0.5' at position 300"),
        (["0", "?", "1", "1"], r"'\?' at position 1"),
        (["n/a"] * 200 + list(map(str, range(30))), "'n/a' at position 0"),
        (["4", "1,5", "2,25"], "'1,5' at position 1"),
    ],
)
def test_fit_with_text_among_numbers_names_cell(cells, message):
    with pytest.raises(ValueError, match=f"'v' is numeric but holds text.*{message}"):
        fit_encoding(cells)


def test_transform_with_text_among_numbers_names_cell():
    with pytest.raises(ValueError, match="'high' at position 1"):
        fit_encoding([1, 2]).transform(create_frame(["1", "high"]))


@pytest.mark.parametrize(
    "cells",
    [
        pd.date_range("2020", periods=2),
        pd.date_range("2020", periods=2, tz="UTC"),
        pd.period_range("2020", periods=2, freq="M"),
        pd.to_timedelta([1, 2], unit="D"),
        [datetime.date(2020, 1, 1), None],
        ["2020-01-31", "2021-02-01T10:00:00"],
        ["31/01/2020", "1.2.2021", "unknown"],
        ["31JAN2020", "1-Feb-21"],
    ],
)
def test_fit_with_dates_names_column(cells):
    with pytest.raises(ValueError, match=r"'v' holds dates.*convert it to a number"):
        fit_encoding(cells)


@pytest.mark.parametrize("wrap", [list, pd.Categorical])
@pytest.mark.parametrize(("patients", "visits"), [(20, 1), (300, 2)])
@pytest.mark.parametrize("pattern", ["P{}", "{:04}"])
def test_fit_with_identifier_raises(wrap, patients, visits, pattern):
    with pytest.raises(ValueError, match="'v' looks like an identifier"):
        fit_encoding(wrap([pattern.format(i) for i in range(patients)] * visits))


def test_fit_with_many_categories_succeeds_up_to_limit():
    assert len(fit_encoding([f"site {i % 35}" for i in range(50)]).encoded_names) == 34
    with pytest.raises(ValueError, match="limit is 5,000"):
        fit_encoding([f"site {i}" for i in range(5001)] * 3)


def test_fit_with_categories_differing_in_case_keeps_them_distinct():
    with pytest.warns(InputWarning, match="'AA', 'Aa', 'aa'"):
        encoding = fit_encoding(["AA", "Aa", "aa", "Bb"])
    assert encoding.encoded_names == ("v=Aa", "v=Bb", "v=aa")
    assert_read_as(encoding, [" b B"], ["Bb"])
    with pytest.raises(ValueError, match="'aA'"):
        encoding.transform(create_frame(["aA"]))


def test_transform_with_other_cell_type_matches_category():
    doses = fit_encoding(pd.Categorical([1, 2, 3]))
    assert_read_as(doses, [3.0, 2.0, np.nan], [3, 2, 1])
    assert_read_as(doses, ["3", "2.0"], [3, 2])
    assert_read_as(fit_encoding([True, False]), [1, 0], [True, False])
    assert_read_as(fit_encoding([True, False]), ["TRUE", "false"], [True, False])
    assert_read_as(fit_encoding([1.0, 3.0]), [None, pd.NA], [2, 2])
    assert_read_as(fit_encoding(["a", "b", "b"]), [np.nan], ["b"])


def test_transform_with_unknown_categories_warns_up_to_ten_percent():
    encoding = fit_encoding(["F", "M", "M"])
    with pytest.warns(InputWarning, match=r"'v'.*'X'.*missing"):
        assert_read_as(encoding, ["X"] + ["F"] * 9, ["M"] + ["F"] * 9)
    for cells in (["male"] + ["F"] * 8, ["male"]):
        with pytest.raises(ValueError, match=r"'male'.*training categories are 'F', 'M'"):
            encoding.transform(create_frame(cells))


@pytest.mark.parametrize("ordered", [False, True])
def test_transform_with_declared_but_unused_category_imputes_mode(ordered):
    dtype = pd.CategoricalDtype(["a", "b", "c"], ordered)
    encoding = fit_encoding(pd.Series(["a", "c", "c"], dtype=dtype))
    assert_read_as(encoding, pd.Series(["a"], dtype=dtype), ["a"])
    assert_read_as(encoding, pd.Series(["b"], dtype=dtype), ["c"])
    assert_read_as(encoding, pd.Series(["b", "b"]), ["c", "c"])
    with pytest.raises(ValueError, match="not seen in training"):
        assert_read_as(encoding, pd.Series(["d"], dtype="category"), ["c"])
