"""The type and the values that `orsf fit` reads from one column."""

import numpy as np
import pandas as pd
import pytest

from orsf_ref.cli.tabular.sources import FileFormat
from orsf_ref.inputs import InputWarning
from tests.cli.helpers import read_predictors, save_csv

N = 40


def read_column(cells, name="x", sep=",", other=(1, 2), **options):
    columns = {"days": [1], "died": [1], "other": other, name: cells}
    frame = pd.DataFrame({k: np.resize(np.array(v, dtype=object), N) for k, v in columns.items()})
    return read_predictors(save_csv(frame, sep=sep), **options).get(name)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234", "2.500"], {}, [1.234, 2.5]),
        (["1,234", "2,5"], {"sep": ";"}, [1.234, 2.5]),
        (["1,234", "0,500"], {"sep": ";"}, [1.234, 0.5]),
        (["1,234", "7"], {"file_format": FileFormat(decimal="point")}, [1234, 7]),
        (["1.234", "7"], {"file_format": FileFormat(decimal="comma")}, [1234, 7]),
        (["+1", "\u22122e3", ".5", "5.", "1'000"], {}, [1, -2000, 0.5, 5, 1000]),
        (["999", "3"], {"missing": ["x=999"]}, [np.nan, 3]),
        (["998", "3"], {"missing": ["other=998"]}, [998, 3]),
        (["20200131", "20200201"], {"numeric": ["x"]}, [20200131, 20200201]),
    ],
)
def test_read_numeric_formats_gives_expected_values(cells, options, expected):
    np.testing.assert_array_equal(read_column(cells, **options)[: len(cells)], expected)


def test_read_random_doubles_round_trips_exactly():
    values = np.random.default_rng(0).integers(0, 0x7FF0 << 48, N).view(np.float64).tolist()
    assert read_column(list(map(repr, values))).tolist() == values


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["1,234", "7"], {}, "'1,234' in line 2, column 'x': its comma may be"),
        (["1.234", "7"], {"sep": ";"}, "its point may be"),
        (["1,234.5"], {}, "thousands are grouped"),
        (
            ["12,34"],
            {"file_format": FileFormat(decimal="point")},
            "not a number with a decimal point",
        ),
        ([*["0.5", "1.2"] * 19, "0.7", "l.1"], {}, "'l.1' in line 41"),
        ([f"{n} mg" for n in range(12)], {}, "'0 mg' in line 2"),
        ([f"{n}%" for n in range(12)], {}, "'0%' in line 2"),
        *(
            ([date], {}, "holds dates")
            for date in ["2020-01-31", "31.01.20", "1/31/2020", "Jan 31, 2020", "31JAN2020"]
        ),
        (["20200131"], {}, "holds dates"),
        (["NA", "EU"], {}, "may be a missing value or a category"),
        (
            ["None", "mild"],
            {"other": [1, "None", *range(12)]},
            "may be a missing value or a category",
        ),
        (["low", "high"], {"ordered": {"x": []}}, "Give their order"),
        (["low", "hihg"], {"ordered": {"x": ["low", "high"]}}, "'hihg' in line 3"),
        (["1"], {"missing": ["y=1"]}, "names no column"),
        (["1"], {"name": ""}, "has no name"),
    ],
)
def test_read_invalid_column_names_cause(cells, options, cause):
    with pytest.raises(ValueError, match=cause):
        read_column(cells, **options)


@pytest.mark.parametrize(
    ("cells", "options", "labels"),
    [
        (["AA", "Aa", "aa"], {}, ["AA", "Aa", "aa"]),
        (["007", "120"], {}, ["007", "120"]),
        (["1", "2", "3+"], {}, ["1", "2", "3+"]),
        (["0,5", "1"], {"categorical": ["other,X"]}, ["0.5", "1"]),
        (["NA", "EU"], {"labels": ["x=NA"]}, ["EU", "NA"]),
        (["NA", "EU"], {"missing": ["NA"]}, ["EU"]),
        (["10", "9"], {"ordered": {"x": []}}, ["9", "10"]),
        (["High", "low"], {"ordered": {"x": ["low", "mid", "high"]}}, ["low", "mid", "high"]),
    ],
)
def test_read_categorical_column_gives_expected_categories(cells, options, labels):
    column = read_column(cells, **options)
    assert column.cat.categories.tolist() == labels
    assert column.cat.ordered == ("ordered" in options)


def test_read_ambiguous_token_uses_default_and_warns():
    with pytest.warns(InputWarning, match="'None' is read as a category"):
        assert read_column(["None", "mild"]).notna().all()
    with pytest.warns(InputWarning, match="'NA' is read as missing"):
        assert read_column(["NA", "mild"], other=[1, "NA"]).isna().sum() == N / 2
    with pytest.warns(InputWarning, match="'none' is read as missing"):
        assert read_column(["none", "1"]).isna().sum() == N / 2


@pytest.mark.parametrize("code", [-9, -99, 999])
def test_read_likely_sentinel_warns(code):
    with pytest.warns(InputWarning, match=f"--missing 'x={code}'"):
        read_column([code, *range(40, 60)])
    assert read_column([code, *range(40, 60)], missing=[str(code)]).isna().sum() == 2
    assert read_column([code, *range(-400, 400, 50)])[0] == code


def test_read_identifier_column_excludes_it():
    scattered = np.arange(N) ** 2
    assert read_column(scattered, "Patient ID") is None
    assert read_column(scattered, "...1") is None
    assert read_column(scattered, "Unnamed: 0.1") is None
    assert read_column([f"P{n}" for n in scattered], "mrn") is None
    assert read_column(np.arange(N)[::-1] + 100, "who") is None
    assert read_column(np.arange(N), "rank", numeric=["rank"]).tolist() == list(range(N))
    with pytest.warns(InputWarning, match="different integer in each row"):
        assert read_column(scattered, "income") is not None
    with pytest.warns(InputWarning, match="'site_id' is a predictor"):
        assert read_column([1, 2], "site_id") is not None


def test_read_ordered_parquet_category_keeps_order(monkeypatch):
    monkeypatch.setattr("orsf_ref.cli.tabular.sources.get_chunk_size", lambda width: 3)
    grade = pd.Categorical(
        ["high"] * 5 + ["low", None, "mid"], ["low", "mid", "high"], ordered=True
    )
    frame = pd.DataFrame({"days": 1, "died": 1, "grade": grade})
    frame.to_parquet("a.parquet", row_group_size=4)
    assert read_predictors("a.parquet")["grade"].cat.codes.tolist() == grade.codes.tolist()
