import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

from orsf_ref.datasets import load_pbc
from orsf_ref.inputs import Column, Encoding, InputWarning

fit = Encoding.fit_transform


def test_fit_with_weights_matches_manual_calculation():
    X = pd.DataFrame(
        {
            "age": [10, 20, None, 50],
            "site": ["c", "a", "b", None],
            "grade": pd.Categorical(["lo", "hi", None, "mid"], ["lo", "mid", "hi"], ordered=True),
            "smokes": [True, None, False, False],
        }
    )
    weight = [3, 1, 1, 1]
    encoding, matrix = fit(X, weight)
    assert encoding.columns == (
        Column("age", "numeric", (), 20, 1),
        Column("site", "unordered", ("a", "b", "c"), "c", 1),
        Column("grade", "ordered", ("lo", "mid", "hi"), "lo", 1),
        Column("smokes", "boolean", (False, True), True, 1),
    )
    assert encoding.encoded_names == ("age", "site=b", "site=c", "grade", "smokes")
    assert encoding.source.tolist() == [0, 1, 1, 2, 3]
    raw = [[10, 0, 1, 0, 1], [20, 0, 0, 2, 1], [20, 1, 0, 0, 0], [50, 0, 1, 1, 0]]
    scaler = StandardScaler().fit(raw, sample_weight=weight)
    assert_allclose(matrix, scaler.transform(raw), atol=1e-14)
    assert_allclose(matrix * encoding.scale + encoding.centre, raw, atol=1e-14)


@pytest.mark.parametrize("shape", [(1, 1), (50, 1), (9000, 21), (3, 70_000), (40_000, 70)])
def test_fit_in_any_memory_layout_matches_direct_computation(shape):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(5, 2, shape), rng.lognormal(size=shape[0])
    before = X.copy()
    encoding, matrix = fit(X, weight)
    mean = np.average(X, axis=0, weights=weight)
    deviation = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weight))
    assert_allclose(encoding.centre, mean, atol=1e-12)
    assert_allclose(matrix * deviation, X - mean, atol=1e-11)
    for container in (np.asfortranarray(X), pd.DataFrame(X)):
        for actual in (fit(container, weight)[1], encoding.transform(container)):
            assert actual.flags.c_contiguous
            assert actual.tobytes() == matrix.tobytes()
    assert_array_equal(X, before)


@pytest.mark.parametrize("seed", range(5))
def test_fit_with_zero_weights_equals_fit_without_those_rows(seed):
    rng = np.random.default_rng(seed)
    X = pd.concat([load_pbc()[0]] * 12, ignore_index=True)
    weight = rng.lognormal(size=len(X)) * (rng.random(len(X)) < 0.6)
    is_weighted = weight > 0
    X["site"] = np.where(is_weighted, rng.choice(["b", "c"], len(X)), "a")
    X["note"] = np.where(is_weighted, None, "withdrew")
    X["dose"] = np.where(is_weighted, rng.choice(["1", "2.5"], len(X)), "unknown")
    X.loc[~is_weighted, "age"] = 1e100
    encoding, matrix = fit(X, weight)
    without, rows = fit(X[is_weighted], weight[is_weighted])
    assert encoding.columns == without.columns
    assert matrix[is_weighted].tobytes() == rows.tobytes()
    assert encoding.transform(X, weight).tobytes() == matrix.tobytes()


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e12, 1e200, 1e306])
@pytest.mark.parametrize("weight_unit", [1e-300, 1, 1e300])
def test_fit_in_extreme_units_gives_same_matrix(unit, weight_unit):
    rng = np.random.default_rng(1)
    X, weight = rng.normal(3, 1, (500, 2)), rng.lognormal(size=500)
    X[0, 0] = np.nan
    assert_allclose(fit(X * unit, weight * weight_unit)[1], fit(X, weight)[1], atol=1e-12)


def test_fit_with_large_offset_keeps_variation():
    assert fit(1e15 + np.array([[0.0], [2.0]]))[1].tolist() == [[-1], [1]]


def test_fit_with_duplicate_columns_encodes_them_equally():
    rng = np.random.default_rng(2)
    matrix = fit(np.tile(rng.normal(size=(999, 1)), 37), rng.random(999))[1]
    assert (matrix == matrix[:, :1]).all()


def test_encoding_of_constant_or_empty_column_is_zero():
    X = pd.DataFrame({"c": [0.1, None] + [0.1] * 5, "e": np.nan, "o": None, "t": "a", "b": False})
    encoding, matrix = fit(X, np.arange(1, 8) / 7)
    assert matrix.tobytes() == np.zeros((7, 5)).tobytes()
    assert [column.fill for column in encoding.columns] == [0.1, None, None, "a", False]
    new = pd.DataFrame({"c": [9], "e": [3], "o": ["text"], "t": ["a"], "b": [True]})
    assert encoding.transform(new).tolist() == [[0] * 5]


@pytest.mark.parametrize("dtype", [float, object])
@pytest.mark.parametrize("cells", [[1, np.inf], [np.nan, -np.inf], [5.0, np.inf, -np.inf]])
def test_encoding_with_infinite_value_names_cell(cells, dtype):
    X = pd.DataFrame({"age": 1, "bili": pd.Series(cells, dtype=dtype)})
    with pytest.raises(ValueError, match=r"'bili' is infinite.*position 1"):
        fit(X)
    with pytest.raises(ValueError, match=r"'bili' is infinite.*position 1"):
        fit(X.assign(bili=2))[0].transform(X)


def test_encoding_with_scaling_overflow_raises():
    with pytest.raises(ValueError, match="too large"):
        fit([[0], [1e-100]])[0].transform([[1e300]])
    with pytest.raises(ValueError, match="too large"):
        fit([[-1.7e308], [1.7e308]])


def test_transform_of_frame_or_array_matches_by_name_or_position():
    X = load_pbc()[0]
    encoding, matrix = fit(X)
    shuffled = X.iloc[:, ::-1].assign(id=list(map(str, X.index)), day=pd.Timestamp(0))
    assert_array_equal(encoding.transform(shuffled), matrix)
    with pytest.warns(InputWarning, match="fitted with feature names"):
        assert_array_equal(encoding.transform(X.to_numpy()), matrix)
    assert_array_equal(encoding.transform(X[400:401]), matrix[400:401])
    with pytest.raises(ValueError, match=r"missing.*'age', 'bili'.*'AGE'"):
        encoding.transform(X.drop(columns="bili").rename(columns={"age": "AGE"}))
    with pytest.raises(ValueError, match=r"X has 2 features, but \w+ is expecting 17 features as"):
        encoding.transform(np.ones((1, 2)))
    with pytest.raises(ValueError, match="duplicate column names: 'age'"):
        encoding.transform(X.rename(columns={"bili": "age"}))
    assert encoding.has_names
    assert not fit(pd.DataFrame(np.eye(2)))[0].has_names


def test_encode_column_for_each_column_matches_matrix():
    X = load_pbc()[0].assign(site=np.resize(["a", "b", "c"], 418))
    encoding, matrix = fit(X)
    for index, name in enumerate(X):
        assert_array_equal(encoding.encode_column(index, X[name]), matrix[:, encoding.span(index)])


def test_encoding_after_json_or_pickle_gives_same_matrix():
    X = load_pbc()[0]
    X = X.assign(band=pd.cut(X["age"], 3), dose=pd.Categorical(np.resize([0.5, 1.0], 418)))
    encoding, matrix = fit(X)
    saved = json.loads(json.dumps(encoding.columns, allow_nan=False))
    columns = tuple(Column(name, kind, tuple(labels), *rest) for name, kind, labels, *rest in saved)
    rebuilt = Encoding(columns, True, encoding.centre, encoding.scale, encoding.varies)
    assert_array_equal(rebuilt.transform(X), matrix)
    assert_array_equal(pickle.loads(pickle.dumps(encoding)).transform(X), matrix)


@pytest.mark.parametrize("shape", [(2, 1_000_001), (10**8, 21)])
def test_fit_with_oversized_table_raises_before_reading(shape):
    with pytest.raises(ValueError, match="limits are"):
        fit(np.broadcast_to(1.0, shape))


def test_fit_with_too_many_dummies_raises():
    X = pd.DataFrame({"site": pd.Categorical(np.arange(500_000) % 5000)})
    with pytest.raises(ValueError, match="4,999 columns; the limits are"):
        fit(X)
