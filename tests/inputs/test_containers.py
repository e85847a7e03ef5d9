"""Every kind of table keeps its column names, as X and as y. The reference is a pandas frame."""

import gc
from functools import cache

import narwhals
import narwhals.stable.v1
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from orsf_ref import ObliqueSurvivalForest, datasets, effects, importance, metrics
from orsf_ref.inputs import check_outcomes, containers, read_outcome
from orsf_ref.inputs.tables import open_table

X, Y = datasets.load_pbc()
X = X[["age", "sex", "bili", "chol", "stage"]]
OUTCOMES = pd.DataFrame(Y)


class ArrowStream:
    """A third-party table that has only the Arrow PyCapsule interface."""

    def __init__(self, source):
        self.source = source

    def __arrow_c_stream__(self, requested_schema=None):
        return self.source.__arrow_c_stream__(requested_schema)


class ArrowArray:
    def __init__(self, batch):
        self.batch = batch

    def __arrow_c_array__(self, requested_schema=None):
        return self.batch.__arrow_c_array__(requested_schema)


def create_reader(frame):
    return pa.table(frame).to_reader(max_chunksize=100)


CONVERTERS = {
    "Table": pa.table,
    "RecordBatch": pa.record_batch,
    "RecordBatchReader": create_reader,
    "stream": lambda frame: ArrowStream(pa.table(frame)),
    "one-shot stream": lambda frame: ArrowStream(create_reader(frame)),
    "array capsule": lambda frame: ArrowArray(pa.record_batch(frame)),
    "narwhals": narwhals.from_native,
    "narwhals v1": lambda frame: narwhals.stable.v1.from_native(pa.table(frame)),
    "polars": lambda frame: pl.from_pandas(frame).cast(
        {"stage": pl.Enum(X["stage"].cat.categories)} if "stage" in frame else {}
    ),
    "dict of Series": lambda frame: dict(frame.items()),
    "dict of Arrow columns": lambda frame: {name: pa.array(frame[name]) for name in frame},
}
ROW_CONVERTERS = {
    "dict of lists": lambda frame: frame.to_dict("list"),
    "dicts": lambda frame: frame.to_dict("records"),
    "named tuples": lambda frame: list(frame.itertuples(index=False)),
    "list of Series": lambda frame: [row for _, row in frame.iterrows()],
}


def compute_results(X, y):
    forest = ObliqueSurvivalForest(20, random_state=0).fit(X, y)
    survival = forest.out_of_bag(X, y).predict_survival([1000])
    return [
        forest.feature_names_in_,
        forest.predict(X),
        forest.score(X, y),
        metrics.brier_score(y, survival, [1000]),
        metrics.scorer("time_dependent_auc")(forest, X, y),
        importance.combined(forest, X, y),
        effects.summary(forest, X, y, n_variables=2),
        effects.individual_curves(forest, X, "age", n_points=2),
        effects.backward_selection(forest, X, y, step=4)["concordance"],
    ]


@cache
def get_expected_results():
    return compute_results(X, Y)


@pytest.fixture(scope="module")
def forest():
    return ObliqueSurvivalForest(20, random_state=0).fit(X, Y)


@pytest.mark.parametrize("kind", CONVERTERS)
def test_public_functions_with_any_table_match_pandas(kind):
    results = compute_results(CONVERTERS[kind](X), CONVERTERS[kind](OUTCOMES))
    for actual, expected in zip(results, get_expected_results(), strict=True):
        assert_array_equal(actual, expected)


@pytest.mark.parametrize("kind", CONVERTERS | ROW_CONVERTERS)
def test_predict_with_reversed_columns_matches_by_name(forest, kind):
    convert = (CONVERTERS | ROW_CONVERTERS)[kind]
    assert_array_equal(forest.predict(convert(X.iloc[:, ::-1])), forest.predict(X))
    assert_array_equal(read_outcome(convert(OUTCOMES)).time, Y["time"])


def test_predict_with_single_row_matches_frame(forest):
    row = X.iloc[0].iloc[::-1]
    for value in row, row.to_dict(), next(X.itertuples(index=False)):
        assert_array_equal(forest.predict(value), forest.predict(X[:1]))


@pytest.mark.parametrize("convert", [pa.table, pa.record_batch, create_reader, pl.from_pandas])
def test_metric_with_table_of_predictions_matches_array(forest, convert):
    survival = forest.predict_survival(X, [500, 1000])
    table = convert(pd.DataFrame(survival, columns=["early", "late"]))
    expected = metrics.brier_score(Y, survival, [500, 1000])
    assert_array_equal(metrics.brier_score(Y, table, [500, 1000]), expected)


def test_open_table_after_stream_is_deleted_releases_its_rows():
    reader = create_reader(X)
    key = id(reader)
    assert open_table(reader).shape == open_table(reader).shape == X.shape
    del reader
    gc.collect()
    assert key not in containers._STREAM_CONTENTS


def test_open_table_with_exhausted_reader_raises():
    reader = create_reader(X)
    reader.read_all()
    with pytest.raises(ValueError, match=r"stream with 0 rows.*pyarrow.table\(X\)"):
        open_table(reader)


@pytest.mark.parametrize("wrap", [lambda frame: frame, narwhals.from_native])
def test_check_outcomes_with_lazy_frame_raises(wrap):
    with pytest.raises(TypeError, match=r"X is a lazy frame.*X.collect\(\)"):
        check_outcomes(wrap(pl.from_pandas(X).lazy()), Y, None)
    with pytest.raises(TypeError, match="y is a lazy frame"):
        check_outcomes(X, wrap(pl.from_pandas(OUTCOMES).lazy()), None)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": [1, 2], "b": [1]}, r"X\['b'\] must be a list or a 1-d array of 2"),
        ({"a": 1, "b": [1, 2]}, r"X\['a'\] must be a list"),
        ({"a": {0: 1}}, r"X\['a'\] must be a list"),
        ({"a": np.eye(2)}, r"X\['a'\] must be a list"),
        ({"a": X["age"], "b": X["age"][::-1]}, "same index labels in different orders"),
        ([{"a": 1, "b": 2}, {"a": 1}], "Rows 0 and 1 of X.*'b'"),
        (pd.Series([1, 2], ["a", "a"]), "duplicate column names"),
        (X["age"], "Reshape your data"),
        ({}, r"0 feature\(s\)"),
        (pa.array([1, 2]), "cannot be read as an Arrow table"),
        (pa.record_batch([[1], [2]], names=["a", "a"]), "(?i)duplicate|unique"),
    ],
)
def test_open_table_with_invalid_container_raises(table, message):
    with pytest.raises(ValueError, match=message):
        open_table(table)


def test_open_table_with_unknown_frame_type_raises():
    class Frame:
        columns = ("a", "b")

        def __array__(self, dtype=None, copy=None):
            return np.eye(2)

    with pytest.raises(TypeError, match="column names cannot be read"):
        open_table(Frame())


@pytest.mark.parametrize("kind", ["narwhals", "dict of Series"])
def test_check_outcomes_with_wrapped_index_in_another_order_raises(kind):
    with pytest.raises(ValueError, match="same index labels in different orders"):
        check_outcomes(CONVERTERS[kind](X), OUTCOMES[::-1], None)
