"""Indicators, imputation, outliers, signalling NaN and `missing="error"`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from orsf_ref import ObliqueSurvivalForest, effects, importance, plots, survival_target
from orsf_ref.core import Outcome
from orsf_ref.inputs import Encoding, InputWarning
from orsf_ref.inputs.encoded_rows import EncodedRows, encode_on_demand
from orsf_ref.inputs.policy import InputPolicy
from orsf_ref.inputs.ranges import ValueRanges

N_ROWS = 1000
REJECT_MISSING = InputPolicy(missing="error")


def simulate(seed=0):
    """Return noise columns, an outcome, and the rows whose hazard is 2.2 and not 0.5."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(N_ROWS, 3)), columns=["a", "b", "c"])
    is_sick = rng.random(N_ROWS) < 0.3
    time = rng.exponential(1 / np.where(is_sick, 2.2, 0.5))
    return X, Outcome(np.minimum(time, 1.5), time < 1.5), is_sick


def fit_forest(X, outcome, **parameters):
    y = survival_target(outcome.time, outcome.event)
    return ObliqueSurvivalForest(60, random_state=0, backend="numpy", **parameters).fit(X, y), y


@pytest.fixture
def slice_small_tables(monkeypatch):
    monkeypatch.setattr("orsf_ref.inputs.encoded_rows.MAX_EAGER_CELLS", 900)


@pytest.mark.parametrize("is_categorical", [False, True])
def test_indicator_of_informative_pattern_marks_missing_rows(is_categorical):
    X, outcome, is_sick = simulate()
    values = pd.cut(X.a, 3, labels=list("xyz"), ordered=False) if is_categorical else X.a
    X = X.assign(a=values.mask(is_sick), c=X.c.mask(is_sick))
    encoding, x = Encoding.fit_transform(X, None, outcome)
    first = ("a=y", "a=z") if is_categorical else ("a",)
    assert encoding.encoded_names == (*first, "missing(a)", "b", "c")
    indicator = (is_sick - is_sick.mean()) / is_sick.std()
    assert_allclose(x[:, encoding.span(0)][:, -1], indicator)
    assert encoding.transform(X).tobytes() == x.tobytes()
    assert_allclose(encoding.encode_column(0, values[:5])[:, -1], indicator.min())
    assert_array_equal(encoding.transform(X[is_sick][:1]), x[is_sick][:1])


def test_indicator_of_rare_or_random_patterns_is_omitted():
    X, outcome, _ = simulate()
    noise = np.where(np.random.default_rng(1).random((N_ROWS, 300)) < 0.1, np.nan, X[["a"]])
    noise[:, 0] = X.a.mask(outcome.time < np.sort(outcome.time)[9])
    assert Encoding.fit_transform(noise, None, outcome)[1].shape == noise.shape
    noise[:, 0] = X.a.mask(outcome.time < np.sort(outcome.time)[100])
    assert Encoding.fit_transform(noise, None, outcome)[0].source[:3].tolist() == [0, 0, 1]


def test_forest_with_informative_missingness_has_no_peak_at_mean():
    X, outcome, is_sick = simulate()
    X["a"] = X.a.mask(is_sick)
    forest, y = fit_forest(X, outcome)
    X_new = X.assign(a=np.where(is_sick, np.nan, X.a.mean()))
    risk = forest.predict_risk(X_new, [1.0])
    for rows in (is_sick, ~is_sick):
        assert risk[rows].mean() == pytest.approx((outcome.time[rows] <= 1).mean(), abs=0.05)
    assert importance.permutation(forest, X, y).idxmax() == "a"
    actual = effects.partial_dependence(forest, X, {"a": [-1, 1]}, times=[1.0], out_of_bag=False)
    expected = [forest.predict_risk(X.assign(a=value), [1.0]).mean() for value in (-1, 1)]
    assert_allclose(actual.to_numpy()[:, 0], expected)


def test_fill_with_mean_outside_fences_is_weighted_median():
    X = np.array([[1, 2, 3, 4, 5, 6, 900, 1000, np.nan]]).T
    assert Encoding.fit_transform(X)[0].columns[0].fill == 4
    assert Encoding.fit_transform(X, [1, 1, 1, 1, 1, 4, 1, 1, 1])[0].columns[0].fill == 6


@pytest.mark.parametrize("outlier", [1e5, -1e5, 1e200])
@pytest.mark.parametrize("n_missing", [0, 200])
def test_encoding_with_outlier_barely_changes_other_rows(outlier, n_missing):
    X = simulate()[0].to_numpy(copy=True)
    X[1 : 1 + n_missing, 0] = np.nan
    expected = Encoding.fit_transform(X)[1]
    X[0, 0] = outlier
    encoding, x = Encoding.fit_transform(X)
    assert_allclose(x[1:], expected[1:], rtol=0.1, atol=0.02)
    assert np.sign(outlier) * x[0, 0] > np.abs(x[1:, 0]).max()
    assert_array_equal(encoding.transform(X), x)
    with pytest.raises(ValueError, match="infinite"):
        encoding.transform([[np.inf, 0, 0]], policy=InputPolicy(check_ranges=False))


@pytest.mark.parametrize("solver", ["fast", "random"])
def test_negation_with_outlier_ranks_variables_as_without(solver):
    X, _, _ = simulate()
    time = np.random.default_rng(1).exponential(np.exp(-X.a - 0.5 * X.b))
    importances = []
    for table in (X, X.assign(a=[1e5, *X.a[1:]])):
        forest, y = fit_forest(table, Outcome(time, np.ones(N_ROWS, bool)), solver=solver)
        importances.append(importance.negation(forest, table, y)[list(X)])
    assert_allclose(*importances, atol=0.03)


@pytest.mark.parametrize(("fraction", "shape"), [(0.2, 3), (0.1, None), (0.015, None)])
def test_encoding_of_sparse_column_with_outlier_imputes_ordinary_value(fraction, shape):
    rng = np.random.default_rng(0)
    values = rng.gamma(shape, 10, N_ROWS) if shape else 1.0
    X = (values * (rng.random(N_ROWS) < fraction))[:, np.newaxis]
    X[800:] = np.nan
    X[0] = 2 * np.nanmax(X[1:])  # The other values' range, from 0, widened by its length.
    limit, clipped_mean = X[0, 0], np.nanmean(X)
    X[0] = 1e5
    (column,) = Encoding.fit_transform(X)[0].columns
    assert (column.limits[1], column.fill) == pytest.approx((limit, clipped_mean))


def test_transform_in_other_unit_after_training_outlier_names_column():
    X = simulate()[0].assign(a=lambda table: 60 + 10 * table.a)
    encoding = Encoding.fit_transform(X.assign(a=[1e5, *X.a[1:]]))[0]
    encoding.transform(X)
    with pytest.raises(ValueError, match=r"'a'.*outlier"):
        encoding.transform(X[:1].assign(a=21_000))


def test_encoding_of_skewed_or_sparse_columns_has_no_limits():
    rng = np.random.default_rng(0)
    X = np.hstack([rng.lognormal(0, 1.5, (N_ROWS, 50)), rng.poisson(0.005, (N_ROWS, 50))])
    assert not any(column.limits for column in Encoding.fit_transform(X)[0].columns)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.from_numpy])
@pytest.mark.parametrize(("dtype", "bits"), [("8", 0x7FF00000000007A2), ("4", 0x7F8007A2)])
@pytest.mark.parametrize("row", [0, 17, -2, -1])
def test_encoding_with_signalling_nan_equals_quiet_nan(container, dtype, bits, row):
    quiet = simulate()[0].to_numpy("f" + dtype, copy=True)[:37]
    quiet[row, 1] = np.nan
    signalling = quiet.copy()
    signalling.view("u" + dtype)[row, 1] = bits
    expected, x = Encoding.fit_transform(container(quiet))
    encoding, actual = Encoding.fit_transform(container(signalling))
    assert encoding.columns == expected.columns
    assert actual.tobytes() == encoding.transform(container(signalling)).tobytes() == x.tobytes()


@pytest.mark.usefixtures("slice_small_tables")
@pytest.mark.parametrize("name", ["b", "sex"])
def test_missing_error_with_missing_value_names_column(name):
    X = simulate()[0].assign(sex=["f", "m"] * (N_ROWS // 2))
    encoding = Encoding.fit_transform(X, policy=REJECT_MISSING)[0]
    X.loc[700, name] = None
    for encode in (
        lambda: Encoding.fit_transform(X, policy=REJECT_MISSING),
        lambda: encoding.transform(X, policy=REJECT_MISSING),
        lambda: encode_on_demand(encoding, X, REJECT_MISSING)[600:800],
    ):
        with pytest.raises(ValueError, match=f"'{name}' has a missing .* 700.*missing='impute'"):
            encode()
    Encoding.fit_transform(X, X.index != 700, policy=REJECT_MISSING)


@pytest.mark.usefixtures("slice_small_tables")
@pytest.mark.parametrize("n_rows", [1, N_ROWS])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.from_numpy])
def test_ranges_on_any_path_are_checked_once(monkeypatch, container, n_rows):
    X, calls = simulate()[0].to_numpy(), []
    encoding, x = Encoding.fit_transform(container(X))
    monkeypatch.setattr(ValueRanges, "check", lambda *arguments: calls.append(arguments))
    rows = encode_on_demand(encoding, container(X[:n_rows]))
    assert isinstance(rows, EncodedRows) == (n_rows > 1)
    assert_array_equal(np.vstack([rows[:500], rows[500:]] if n_rows > 1 else rows), x[:n_rows])
    encode_on_demand(encoding, container(X[:n_rows]), InputPolicy(check_ranges=False))
    encode_on_demand(replace(encoding, ranges=None), container(X[:n_rows]))
    assert len(calls) == 1


@pytest.mark.usefixtures("slice_small_tables")
def test_sliced_array_for_named_encoding_warns_once():
    X = simulate()[0]
    with pytest.warns(InputWarning, match="fitted with feature names"):
        rows = encode_on_demand(Encoding.fit_transform(X)[0], X.to_numpy())
    assert len(rows[:10]) == 10


def test_effects_and_partition_with_indicator_use_only_the_values():
    X, outcome, is_sick = simulate()
    X = X[["a", "b"]].assign(a=X.a.mask(is_sick))
    forest, _ = fit_forest(X, outcome)
    grid = effects.partial_dependence(forest, X[is_sick][:5], "a").index
    assert grid.tolist() == [forest.encoding_.columns[0].fill]
    assert_allclose(plots.partition(forest, X).lines[0].get_ydata(), X.b)
