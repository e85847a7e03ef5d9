"""Columns that are processed in blocks give what each gives alone."""

import pandas as pd
import pytest

from tests.cli.helpers import (
    FIT,
    create_cohort,
    read_predictors,
    run_command,
    run_failing,
    save_csv,
)

FRAME = create_cohort()


@pytest.mark.parametrize("block_cells", [0, 200, 2**14], ids=["none", "pairs", "one"])
def test_block_size_changes_no_value_or_error(block_cells, forest, monkeypatch):
    expected_frame = read_predictors("cohort.csv")
    expected_output = run_command("predict", "model.orsf", "cohort.csv").stdout
    monkeypatch.setattr("orsf_ref.cli.tabular.chunks.BLOCK_CELLS", block_cells)
    file = save_csv(FRAME, sep=";", decimal=",")
    pd.testing.assert_frame_equal(read_predictors(file), expected_frame, check_exact=True)
    assert run_command("predict", "model.orsf", file).stdout == expected_output
    file = save_csv(FRAME.assign(bili=FRAME["bili"].astype(object).mask(FRAME.index == 6, "<1")))
    assert "'<1' in line 8, column 'bili'" in run_failing("fit", file, *FIT, "-o", "m.orsf")
