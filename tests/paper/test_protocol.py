import numpy as np
import pandas as pd
import pytest

from orsf_ref import survival_target
from paper.protocol import Split, make_split, preprocess_predictors, score_risks
from paper.r_sample import sample_like_r
from paper.tasks import Task, read_tasks


# Printed by R 4.5 for: set.seed(seed, "L'Ecuyer-CMRG"); sample(n, size)
@pytest.mark.parametrize(
    ("n", "seed", "expected"),
    [(10, 1, [3, 7, 9, 10, 6, 8, 1, 5, 2, 4]), (70_000, 25, [13932, 54172, 33341])],
)
def test_sample_like_r_with_same_seed_matches_r(n, seed, expected):
    assert list(sample_like_r(n, len(expected), seed) + 1) == expected


def test_make_split_first_run_uses_r_sample_and_horizons_between_quartiles():
    time = np.arange(1.0, 11)
    split = make_split(Task("ten", pd.DataFrame({"x": time}), survival_target(time, [1] * 10)), 1)
    assert list(split.y_test["time"]) == [3, 6, 7, 9, 10]
    assert list(split.y_train["time"]) == [1, 2, 4, 5, 8]
    assert list(split.times) == [6, 7]  # The quartiles are 3.25 and 7.75.
    assert list(split.X_test["x"]) == pytest.approx([2 / 7, 5 / 7, 6 / 7, 1, 1])


def test_preprocess_with_missing_values_uses_training_statistics_only():
    categories = pd.CategoricalDtype(["a", "b", "c"])
    train = pd.DataFrame(
        {"x": [2, 4, np.nan, 12], "g": ["b", "b", None, "a"], "one": 1, "no": np.nan}
    )
    test = pd.DataFrame({"x": [-5, np.nan, 99], "g": ["a", None, "c"], "one": [1, 2, 3], "no": 1})
    train, test = preprocess_predictors(
        train.astype({"g": categories}), test.astype({"g": categories})
    )
    assert train.to_dict("list") == {"x": [0, 0.2, 0.4, 1], "g": ["b", "b", "b", "a"]}
    assert test.to_dict("list") == {"x": [0, 0.4, 1], "g": ["a", "b", "b"]}


def test_preprocess_unbalanced_predictor_with_many_values_is_retained():
    table = pd.DataFrame({"ten": [0] * 91 + [*range(1, 10)], "eleven": [0] * 90 + [*range(1, 11)]})
    assert list(preprocess_predictors(table, table)[0]) == ["eleven"]


def test_score_of_four_rows_matches_closed_form():
    # At t = 1 the null risk is 1/4, so its Brier score is 3/16. The model's is 0.5 / 4.
    y, X = survival_target([1, 2, 3, 4], [1, 1, 1, 1]), pd.DataFrame()
    split = Split(1, X, y, X, y, np.array([1.0, 2.0]))
    risk = np.array([[0.5, 1], [0.5, 1], [0, 0], [0, 0]])
    assert score_risks(split, risk) == pytest.approx((1 / 3, (5 / 6 + 1) / 2))
    assert np.isnan(score_risks(split, -risk, is_probability=False).ipa)


def test_read_tasks_with_text_columns_returns_categories(tmp_path):
    (tmp_path / "pbc.csv").write_text("time,status,stage,sex,age\n1,1,s2,f,\n2,0,s1,m,3\n")
    [task] = read_tasks(tmp_path)
    assert task.X["stage"].cat.ordered
    assert not task.X["sex"].cat.ordered
    assert task.X["age"].isna().tolist() == [True, False]
    assert task.y["event"].tolist() == [True, False]


def test_read_tasks_without_valid_csv_raises(tmp_path):
    with pytest.raises(ValueError, match="no CSV file"):
        read_tasks(tmp_path)
    (tmp_path / "mine.csv").write_text("days,status,x\n1,1,0\n")
    with pytest.raises(ValueError, match="mine needs the columns time and status"):
        read_tasks(tmp_path)
