import numpy as np
import pytest

from orsf_ref.datasets import load_gbsg, load_pbc, load_veteran
from orsf_ref.inputs import Encoding, InputWarning
from orsf_ref.inputs.ranges import ValueRanges
from orsf_ref.utils.errors import Hint, InputError

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ["age", "bili", "treated", "sex", "grade", "height"]


def draw_rows(n_rows, seed=1, **changes):
    rng = np.random.default_rng(seed)
    columns = {
        "age": rng.uniform(26, 78, n_rows),
        "bili": rng.lognormal(0, 1.5, n_rows),
        "treated": rng.integers(0, 2, n_rows),
        "sex": rng.integers(1, 3, n_rows),
        "grade": rng.integers(2, 4, n_rows),
        "height": rng.normal(170, 9, n_rows),
    }
    columns |= {name: change(columns[name]) for name, change in changes.items()}
    return np.column_stack(list(columns.values())).astype(float)


RANGES = ValueRanges.measure(draw_rows(300, seed=0), np.ones(300))


def replace_first(value):
    return lambda values: np.r_[value, values[1:]]


def test_measure_with_missing_values_and_weights_rounds_bounds_outwards():
    matrix = np.array([[26.3, 0, np.nan, 7], [78, 1, np.nan, 7], [np.nan, 1, np.nan, 7], [999] * 4])
    ranges = ValueRanges.measure(matrix, np.array([1.0, 2, 3, 0]))
    assert (ranges.lower.tolist(), ranges.upper.tolist()) == ([20, 0, 0, 0], [80, 1, 0, 0])
    assert ranges.mean == pytest.approx([52.15, 2 / 3, 0, 0])
    assert ranges.is_binary.tolist() == [False, True, False, False]
    assert (ranges.n_observed.tolist(), ranges.n_missing.tolist()) == ([2, 3, 0, 3], [1, 0, 3, 0])


@pytest.mark.parametrize(
    ("name", "change", "n_rows", "message"),
    [
        ("age", lambda age: age * 365.25, 1, "another unit"),
        ("age", lambda age: age * 365.25, 50, "another unit"),
        ("age", lambda age: age * 12, 50, "another unit"),
        ("height", lambda height: height / 100, 1, "another unit"),
        ("age", replace_first(-99), 1, "-99, which seems to be a code"),
        ("age", replace_first(999), 50, "999, which seems to be a code"),
        ("bili", replace_first(-9), 50, "-9, which seems to be a code"),
        ("treated", replace_first(99), 1, "99, which seems to be a code"),
        ("treated", lambda code: code + 1, 30, "holds 2 and no 0"),
        ("sex", lambda code: code - 1, 30, "holds 0 and no 2"),
    ],
)
def test_check_with_another_variable_raises(name, change, n_rows, message):
    with pytest.raises(InputError, match=f"Column '{name}'.*{message}") as caught:
        RANGES.check(draw_rows(n_rows, **{name: change}), NAMES, None)
    assert caught.value.hint is Hint.ALLOW_VALUES


@pytest.mark.parametrize(
    ("name", "change", "n_rows", "message"),
    [
        ("treated", replace_first(2), 1, "same coding"),
        ("age", replace_first(20_000), 50, "Check that value"),
        ("age", lambda age: age * np.nan, 10, "missing in every row"),
    ],
)
def test_check_with_ambiguous_values_warns(name, change, n_rows, message):
    with pytest.warns(InputWarning, match=f"'{name}'.*{message}"):
        RANGES.check(draw_rows(n_rows, **{name: change}), NAMES, None)


@pytest.mark.parametrize(
    ("name", "change", "n_rows"),
    [
        ("bili", replace_first(2_000), 1),
        ("age", lambda age: age * np.nan, 3),
        ("age", lambda age: -np.round(age), 200),
        ("age", lambda age: age + 60, 200),
        ("age", lambda age: age * 0, 200),
        ("grade", replace_first(1), 1),
        ("treated", lambda code: code * 0 + 1, 200),
        ("treated", replace_first(0.5), 1),
    ],
)
def test_check_with_plausible_values_is_silent(name, change, n_rows):
    RANGES.check(draw_rows(n_rows, **{name: change}), NAMES, None)


def test_check_with_zero_weight_ignores_row():
    RANGES.check(draw_rows(3, age=replace_first(-99)), NAMES, np.array([0.0, 1, 1]))


@pytest.mark.parametrize("n_rows", [5, 30, 300])
def test_check_with_same_distribution_is_silent(n_rows):
    for seed in range(50):
        ranges = ValueRanges.measure(draw_rows(n_rows, seed), np.ones(n_rows))
        ranges.check(draw_rows(200, seed + 50), NAMES, None)


@pytest.mark.parametrize("load", [load_gbsg, load_pbc, load_veteran])
def test_transform_other_half_of_real_data_is_silent(load):
    X, rng = load()[0], np.random.default_rng(0)
    for _ in range(10):
        training, test = np.array_split(rng.permutation(len(X)), 2)
        encoding, _ = Encoding.fit_transform(X.iloc[training])
        for rows in [test, *test[:20, np.newaxis]]:
            encoding.transform(X.iloc[rows])
