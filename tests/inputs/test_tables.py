import datetime
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from orsf_ref.inputs import Encoding

fit = Encoding.fit_transform

DATA = {
    "age": [61.5, None, 40.0, 55.0, 70.25],
    "site": ["lung", "colon", None, "breast", "lung"],
    "nodes": [1, 0, 7, None, 2],
    "smokes": [True, None, False, False, True],
}
ROWS = [list(row) for row in zip(*DATA.values(), strict=True)]
PANDAS, POLARS = pd.DataFrame(DATA), pl.DataFrame(DATA)
CONTAINERS = {
    "object": PANDAS.astype(object),
    "nullable": PANDAS.convert_dtypes(),
    "arrow dtypes": PANDAS.convert_dtypes(dtype_backend="pyarrow"),
    "category": PANDAS.astype({"site": pd.CategoricalDtype(["lung", "x", "colon", "breast"])}),
    "sparse column": PANDAS.astype({"age": "Sparse[float]"}),
    "polars": POLARS,
    "polars NaN": POLARS.with_columns(
        pl.col("age").fill_null(np.nan), pl.col("site").fill_null("")
    ),
    "polars types": POLARS.cast({"site": pl.Categorical, "age": pl.Float32, "nodes": pl.UInt64}),
    "polars decimal": POLARS.cast({"age": pl.Decimal(6, 2), "nodes": pl.Int128}),
    "arrow": pa.table(DATA),
    "lists": ROWS,
    "object array": np.array(ROWS, dtype=object),
}


@pytest.mark.parametrize("X", CONTAINERS.values(), ids=CONTAINERS)
def test_fit_with_any_container_gives_same_matrix(X):
    expected, matrix = fit(PANDAS)
    encoding, actual = fit(X)
    assert [column[1:-2] for column in encoding.columns] == [c[1:-2] for c in expected.columns]
    expected = replace(expected, has_names=encoding.has_names)
    assert actual.tobytes() == expected.transform(X).tobytes() == matrix.tobytes()


@pytest.mark.parametrize("dtype", [str, bytes])
def test_fit_with_string_array_matches_list(dtype):
    rows = [[1.5, "a"], [np.nan, "b"], [4, np.nan]]
    assert_array_equal(fit(np.array(rows, dtype=dtype))[1], fit(rows)[1])


def test_fit_with_decimals_or_masked_cells_imputes_mean():
    expected = [[-1], [0], [1]] * np.sqrt([1.5])
    assert fit([[Decimal("0.5")], [None], [Decimal("1.5")]])[1] == pytest.approx(expected)
    assert fit(np.ma.masked_equal([[1], [99], [3]], 99))[1] == pytest.approx(expected)


def test_fit_with_ordered_dtype_keeps_order():
    order, cells = ["low", "mid", "high"], ["high", None, "low", "mid", "mid"]
    pandas = pd.DataFrame({"g": pd.Categorical(cells, order, ordered=True)})
    arrow = pa.table(pandas)
    polars = pl.DataFrame({"g": pl.Series(cells, dtype=pl.Enum(order))})
    for X in (pandas, polars, arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype)):
        encoding, matrix = fit(X)
        assert encoding.columns[0].labels == tuple(order)
        assert np.sign(matrix[:, 0]).tolist() == [1, 0, -1, 0, 0]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_transform_in_chunks_gives_same_matrix(frame, monkeypatch):
    X = np.random.default_rng(0).normal(size=(30, 150))
    encoding, matrix = fit(frame({f"c{j}": X[:, j] for j in range(150)}))
    monkeypatch.setattr("orsf_ref.inputs.matrix._CHUNK_CELLS", 500)
    for order in (range(150), range(149, -1, -1)):
        assert_array_equal(encoding.transform(frame({f"c{j}": X[:, j] for j in order})), matrix)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (sparse.csr_array(np.eye(2)), TypeError, "Sparse"),
        (np.eye(2) * 1j, ValueError, "Complex data not supported"),
        (pd.DataFrame(np.eye(2) * 1j), ValueError, "Complex data not supported"),
        (np.empty((0, 2)), ValueError, r"0 sample\(s\)"),
        (np.empty((9, 0)), ValueError, r"0 feature\(s\) \(shape=\(9, 0\)\) while a minimum of 1"),
        (pd.DataFrame(), ValueError, r"0 sample\(s\)"),
        (np.ones(2), ValueError, "Reshape your data"),
        (pl.Series([1, 2]), ValueError, "Reshape your data"),
        (None, ValueError, "got NoneType"),
        (np.array([[{}, 1]]), TypeError, "argument must be .* string.* number"),
        (pd.DataFrame({"a": [[1]], "b": 1}), TypeError, "'a'.*argument must be"),
        (pl.DataFrame({"a": [[1]], "b": 1}), TypeError, "'a'.*argument must be"),
        (np.ones((2, 2), "M8[ns]"), ValueError, "dates"),
        (pl.DataFrame({"a": [datetime.date(2020, 1, 1)], "b": 1}), ValueError, "'a' holds dates"),
    ],
)
def test_encoding_of_invalid_table_raises(X, error, message):
    with pytest.raises(error, match=message):
        fit(X)
    with pytest.raises(error, match=message):
        fit(pd.DataFrame({"a": [1, 2], "b": [3, 5]}))[0].transform(X)


@pytest.mark.parametrize("n_numbers", [3, 400])
def test_fit_with_any_pandas_block_layout_gives_same_matrix(n_numbers, monkeypatch):
    numbers = np.random.default_rng(0).normal(size=(5, n_numbers)).astype(np.float32)
    joined = pd.concat([pd.DataFrame(numbers).add_prefix("g"), PANDAS], axis=1)
    by_column = pd.concat([column for _, column in joined.items()], axis=1)
    expected = fit(joined.astype(object).to_numpy())[1].tobytes()
    assert fit(joined)[1].tobytes() == fit(by_column)[1].tobytes() == expected
    monkeypatch.delattr(pd.DataFrame, "_iter_column_arrays", raising=False)
    assert fit(by_column)[1].tobytes() == expected
