"""Growth and prediction use bounded memory, and chunking changes no result."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from orsf_ref import ObliqueSurvivalForest, survival_target
from orsf_ref.core import cuts
from orsf_ref.ensemble import baseline, out_of_bag, predictor
from orsf_ref.inputs import InputWarning, encoded_rows
from orsf_ref.reference import split
from orsf_ref_numba import NumbaBackend

TIMES = [0.1, 0.5, 1.0]
METHODS = {
    "predict": (),
    "apply": (),
    "predict_risk": (TIMES,),
    "predict_cumulative_hazard": (TIMES,),
    "predict_restricted_mean": (TIMES,),
}


def make_table(n_rows, with_categories=True):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 8))).add_prefix("x")
    X.loc[::7, "x1"] = np.nan
    if with_categories:
        X["site"] = rng.choice(np.array(["a", "b", "c", None]), size=n_rows)
        X["stage"] = pd.Categorical(rng.choice(["I", "II"], size=n_rows), ["I", "II", "unused"])
    time = rng.exponential(size=n_rows) / np.exp(X["x0"].to_numpy())
    return X, survival_target(time, rng.random(n_rows) < 0.7)


def fit_forest(X, y, n_trees=3, **parameters):
    return ObliqueSurvivalForest(n_trees, random_state=0, **parameters).fit(X, y)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    """Scale the bounds down, so that a few thousand rows are a large table."""
    monkeypatch.setattr(encoded_rows, "MAX_EAGER_CELLS", 100)
    monkeypatch.setattr(encoded_rows, "SCAN_ROWS", 1000)
    monkeypatch.setattr(predictor, "CHUNK_ROWS", 1000)


def measure_working_memory(function, *arguments):
    """Return the peak bytes that a call allocates, minus the size of its result."""
    tracemalloc.start()
    try:
        result = function(*arguments)
        return tracemalloc.get_traced_memory()[1] - result.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("frame", [True, False], ids=["frame", "array"])
def test_predict_working_memory_is_independent_of_row_count(backend, method, frame):
    X, y = make_table(22_000, with_categories=frame)
    X = X if frame else X.to_numpy(np.float32)
    function = getattr(fit_forest(X[:300], y[:300], backend=backend), method)
    _, small_peak, large_peak = (
        measure_working_memory(function, X[:n], *METHODS[method]) for n in (10, 2_000, 22_000)
    )
    assert large_peak - small_peak < 4 * 20_000  # Under 4 bytes per additional row.


@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.filterwarnings("ignore:.*out-of-bag predictions are NaN")
def test_predict_allocates_no_rows_by_event_times_array(backend):
    X, y = make_table(4_000)
    forest = fit_forest(X, y, backend=backend, min_samples_leaf=50)
    dense_size = 8 * len(X) * len(forest.unique_times_)

    def predict_out_of_bag(method):
        return getattr(forest.out_of_bag(X, y), method)(*METHODS[method])

    for method, arguments in METHODS.items():
        getattr(forest, method)(X[:1], *arguments)
        assert measure_working_memory(getattr(forest, method), X, *arguments) < dense_size / 30
        assert measure_working_memory(predict_out_of_bag, method) < dense_size / 30


CONTAINERS = {
    "pandas": lambda X: X.set_axis(X.index[::-1]).assign(extra="z").iloc[:, ::-1],
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "objects": lambda X: X.to_numpy(),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("container", CONTAINERS)
def test_predict_in_chunks_matches_unchunked(container):
    X, y = make_table(2_500)
    forest = fit_forest(X[:300], y[:300])
    unchunked, converted = forest.predictions(X), CONTAINERS[container](X)
    assert isinstance(forest._encode_on_demand(converted).x, encoded_rows.EncodedRows)
    for method, arguments in METHODS.items():
        expected = getattr(unchunked, method)(*arguments)
        assert getattr(forest, method)(converted, *arguments).tobytes() == expected.tobytes()


@pytest.mark.parametrize("max_event_times", [0, 200], ids=["uncorrected", "corrected"])
@pytest.mark.parametrize("weight", [None, 1 + np.arange(200) % 3], ids=["unweighted", "weighted"])
def test_predict_with_grouped_horizons_and_trees_matches_ungrouped(
    monkeypatch, max_event_times, weight
):
    monkeypatch.setattr(baseline, "MAX_EVENT_TIMES", max_event_times)
    X, y = make_table(200)
    forest = ObliqueSurvivalForest(30, random_state=0).fit(X, y, weight)
    expected = forest.out_of_bag(X, y, weight).predict_restricted_mean(TIMES)
    monkeypatch.setattr(predictor, "CHUNK_CELLS", 500)
    monkeypatch.setattr(predictor, "MIN_GROUP_TIMES", 2)
    monkeypatch.setattr(out_of_bag, "count_cached_trees", lambda _: 7)
    assert (forest.out_of_bag(X, y, weight).predict_restricted_mean(TIMES) == expected).all()


def test_predict_restricted_mean_traverses_each_tree_once_per_row(monkeypatch):
    monkeypatch.setattr(baseline, "MAX_EVENT_TIMES", -1)  # Uncorrected, as at late times.
    X, y = make_table(200)
    forest = fit_forest(X, y, n_trees=300, backend="numba")
    horizons = np.linspace(0, y["time"].max(), 30)
    starts = np.concatenate([[0], forest.forest_.event_times])
    ends = np.append(starts[1:], np.inf)
    widths = np.clip(horizons, starts[:, None], ends[:, None]) - starts[:, None]
    expected = forest.out_of_bag(X, y).predict_survival(starts) @ widths

    pairs, sum_leaf_values = [], NumbaBackend.sum_leaf_values

    def count_pairs(self, parts, tables, x):
        parts = list(parts)
        pairs.append(len(x) * sum(len(part.trees.root) for part in parts))
        return sum_leaf_values(self, parts, tables, x)

    monkeypatch.setattr(NumbaBackend, "sum_leaf_values", count_pairs)
    monkeypatch.setattr(predictor, "GROUP_LEAVES", 100)
    monkeypatch.setattr(predictor, "CHUNK_CELLS", 30_000)
    actual = forest.out_of_bag(X, y).predict_restricted_mean(horizons)
    np.testing.assert_allclose(actual, expected, rtol=1e-12)
    assert len(pairs) > 1
    assert sum(pairs) == 200 * 300


def test_predict_in_chunks_counts_unknown_categories_over_all_rows():
    X, y = make_table(12_000)
    forest = fit_forest(X[:300], y[:300])
    X.loc[:1198, "site"] = "new"  # All of the first chunk, and with the next row, 10% of the call.
    X.loc[11_999, "site"] = "newer"
    X.loc[5_000, "site"] = " A"  # A known category, up to case and spaces.
    with pytest.warns(InputWarning, match="1,200 of 12,000 row.*'new', 'newer'") as caught:
        mortality = forest.predict(X)
    assert len(caught) == 1
    assert (mortality == forest.predict(X.replace({"site": {"new": None, "newer": None}}))).all()
    X.loc[6_000, "site"] = "new"
    with pytest.raises(ValueError, match=r"1,201 of 12,000 row.*over 10%"):
        forest.predict(X)


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.inf, "'x2' is infinite.* position 1500"), ("?", r"text in 2 row.* position 1500")],
)
def test_predict_in_chunks_reports_position_in_whole_table(value, message):
    X, y = make_table(3_000)
    forest = fit_forest(X[:300], y[:300])
    X["x2"] = X["x2"].astype(np.array(value).dtype if value == np.inf else object)
    X.loc[[1_500, 2_999], "x2"] = value
    with pytest.raises(ValueError, match=message):
        forest.predict(X)
    with pytest.raises(ValueError, match=r"missing the training column.*'site'"):
        forest.predict(X.drop(columns="site"))


def test_predict_with_oversized_output_raises_before_reading_rows():
    X, y = make_table(300, with_categories=False)
    forest = fit_forest(X.to_numpy(), y)
    huge_array = np.broadcast_to(0.0, (10**9, 8))
    for method in forest.predict_survival, forest.predict_restricted_mean:
        with pytest.raises(ValueError, match="1,000,000,000 x 3 numbers; the limit is"):
            method(huge_array, TIMES)
    with pytest.raises(ValueError, match="10,000,000,000 x 1 numbers; the limit is"):
        forest.predict(np.broadcast_to(0.0, (10**10, 8)))


def measure_fit_memory(X, y, **parameters):
    """Return the peak bytes that fitting one shallow tree allocates."""
    parameters |= {"n_trees": 1, "min_samples_split": len(y) // 2}
    return measure_working_memory(lambda: fit_forest(X, y, **parameters).unique_times_)


@pytest.mark.parametrize("backend", ["numpy", "reference"])
@pytest.mark.parametrize("split_rule", ["logrank", "concordance"])
def test_fit_with_many_cuts_allocates_no_cuts_by_rows_array(backend, split_rule):
    X, y = make_table(12_000, with_categories=False)
    parameters = {"n_cuts": 10_000, "split_rule": split_rule, "min_samples_leaf": 2_000}
    # The root has about 7,500 distinct rows and 5,000 admissible cuts: one byte for each pair.
    assert measure_fit_memory(X, y, backend=backend, **parameters) < 7_500 * 5_000


@pytest.mark.parametrize("backend", ["numpy", "reference"])
def test_fit_with_all_columns_per_node_uses_memory_proportional_to_table(backend):
    _, y = make_table(6_000)
    x = np.random.default_rng(1).normal(size=(6_000, 150))
    assert measure_fit_memory(x, y, backend=backend, max_features=150) < 8 * x.nbytes


@pytest.mark.parametrize("ordered", [False, True])
def test_fit_with_many_categories_allocates_no_rows_by_categories_array(ordered):
    X, y = make_table(20_000, with_categories=False)
    X["site"] = pd.Categorical(np.arange(20_000) % 5_000, ordered=ordered)
    assert measure_fit_memory(X, y, backend="numpy") < 20_000 * 5_000 / 2


@pytest.mark.parametrize("backend", ["numpy", "reference"])
def test_fit_with_cuts_in_chunks_matches_unchunked(monkeypatch, backend):
    X, y = make_table(200)
    expected = fit_forest(X, y, backend=backend, n_cuts=30).apply(X)
    monkeypatch.setattr(cuts, "MAX_BATCH_CELLS", 0)
    monkeypatch.setattr(cuts, "MIN_CHUNK_CUTS", 7)
    monkeypatch.setattr(split, "CHUNK_CUTS", 7)
    assert (fit_forest(X, y, backend=backend, n_cuts=30).apply(X) == expected).all()
