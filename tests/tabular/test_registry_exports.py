"""Missing-value codes, formatted numbers and free text in a training file."""

import numpy as np
import pandas as pd
import pytest

from orsf_ref.inputs import Encoding, InputWarning
from tests.cli.helpers import read_predictors, save_csv

N = 60


def read_column(cells, name="x", **options):
    frame = pd.DataFrame(
        {"days": 1, "died": 1, "other": 2, name: np.resize(np.array(cells, object), N)}
    )
    return read_predictors(save_csv(frame), **options).get(name)


@pytest.mark.parametrize(
    "token", ["[Not Available]", "[Discrepancy]", "(missing)", ".a", ".Z", "'--"]
)
def test_read_registry_token_gives_missing_value(token):
    np.testing.assert_array_equal(read_column([0, 3, token])[:3], [0, 3, np.nan])
    assert read_column(["m", "f", token]).cat.categories.tolist() == ["f", "m"]


@pytest.mark.parametrize("cells", [[0, 1, 9], [1, 2, 8], [1, 2, 3, 4, 9], [0, 1, 2, 88]])
def test_read_code_beside_levels_raises(cells):
    with pytest.raises(ValueError, match=f"--missing 'x={cells[-1]}'"):
        read_column(cells)
    assert read_column(cells, missing=[f"x={cells[-1]}"]).max() == cells[-2]
    assert read_column(cells, numeric=["x"]).max() == cells[-1]


@pytest.mark.parametrize("cells", [range(10), [-1, 0, 1], [1, 2, 4, 8], [*[0, 1] * 20, 2, 3, 9]])
def test_read_counts_and_doses_gives_numbers(cells):
    assert read_column(list(cells))[: len(cells)].tolist() == list(cells)


@pytest.mark.parametrize(
    "template", ["{}%", "{} mg", "{}kg", "${}", "{} €", "{} mg/m2", "\u2013{}"]
)
def test_read_formatted_numbers_raises(template):
    cells = [template.format(n) for n in (10, 20, 30, 40)]
    with pytest.raises(ValueError, match="line 2, column 'x': it is not a number"):
        read_column(cells)
    with pytest.raises(ValueError, match="is numeric but holds text"):
        Encoding.fit_transform(pd.DataFrame({"x": cells * 5}))
    assert len(read_column(cells, categorical=["x"]).cat.categories) == 4


@pytest.mark.parametrize("text", ["<5", "≥ 9", "[Withheld]"])
def test_read_text_among_few_numbers_raises(text):
    with pytest.raises(ValueError, match="line 5, column 'x': it is not a number"):
        read_column([6, 7, 8, text])


@pytest.mark.parametrize(
    "cells",
    [
        ["<=20", "20-50", ">50"],
        ["<65", ">=65"],
        ["1a", "1b", "2a", "2b", "3a", "3b"],
        ["1st", "2nd", "3rd", "4th"],
        ["1 never", "2 rarely", "3 often", "4 always"],
        ["0:LIVING", "1:DECEASED", "2:LOST", "3:MOVED"],
        ["placebo", "5 mg", "10 mg", "20 mg"],
        [*["Black or African American", "White"] * 29, "Native Hawaiian or Pacific Islander"],
    ],
)
def test_read_labels_gives_categories(cells):
    assert set(read_column(cells)) == set(cells)


def test_read_na_in_factor_alone_gives_missing_value():
    with pytest.warns(InputWarning, match="'NA' is read as missing"):
        assert read_column(["m", "f", "NA"]).isna().sum() == N / 3


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["moved to Leeds", "call her son", *[None] * (N - 2)]),
        ("x", ["Smith", "Jones", "pregnant", "moved abroad", *[None] * (N - 4)]),
        ("Comments", ["Smith", "Jones", *[None] * (N - 2)]),
        ("x", ["sister of the ward nurse", "lives alone on a farm", *["ok"] * (N - 2)]),
        ("x", [f"was seen by Dr {chr(65 + n % 26)}{n}" if n % 4 else None for n in range(N)]),
    ],
)
def test_free_text_is_excluded_or_rejected(name, cells):
    assert read_column(cells, name) is None
    for dtype in "str", "category":
        with pytest.raises(ValueError, match="free text"):
            Encoding.fit_transform(pd.DataFrame({name: cells}, dtype=dtype))


@pytest.mark.parametrize("cells", [["yes"], ["left", "left", "right"]])
def test_read_sparse_categories_gives_categories(cells):
    assert read_column([*cells, *[None] * (N - len(cells))]).count() == len(cells)
