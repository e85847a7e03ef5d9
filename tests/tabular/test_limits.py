"""A small file that expands to gigabytes is rejected before it is loaded."""

import sys
from compression import zstd
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from odf import opendocument, table

from orsf_ref.cli.tabular.limits import EXPANSION_LIMITS
from tests.cli.helpers import FIT, create_cohort, parse_rows, run_command, run_failing, save_csv


def save_sparse_xlsx():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CQ1048576"] = 1
    book.save("far.xlsx")
    return "far.xlsx"


def save_sparse_xls():
    book = xlwt.Workbook()
    for sheet in map(book.add_sheet, "abcdef"):  # The largest sheet of this format takes 0.5 GB.
        sheet.write(0, 0, 1)
        sheet.write(65_535, 255, 1)
    book.save("far.xls")
    return "far.xls"


def save_sparse_ods():
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="a")
    filled = {"valuetype": "float", "value": 1}
    rows = [(1, [filled]), (1_048_574, [{}]), (1, [{"numbercolumnsrepeated": 94}, filled])]
    for count, cells in rows:
        sheet.addElement(row := table.TableRow(numberrowsrepeated=count))
        for attributes in cells:
            row.addElement(table.TableCell(**attributes))
    book.spreadsheet.addElement(sheet)
    book.save("far.ods")
    return "far.ods"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the memory limit.")
@pytest.mark.parametrize("create_file", [save_sparse_xlsx, save_sparse_xls, save_sparse_ods])
def test_workbook_with_distant_cell_is_rejected(create_file):
    assert "needs over 1.0 GB" in run_failing("fit", create_file(), *FIT, "-o", "m.orsf")


def test_parquet_with_too_many_rows_for_its_size_is_rejected():
    ones = np.ones(3_000_000, np.int8)
    pq.write_table(pa.table({"days": ones, "died": ones, "x": ones}), "a.parquet")
    assert "at least 3,000,000 rows" in run_failing("fit", "a.parquet", *FIT, "-o", "m.orsf")


@pytest.mark.parametrize(
    ("line", "count", "cause"),
    [
        (b"1,1,1\n", 3_000_000, "rows; the limit"),
        (b"1," * 999 + b"1\n", 21_000, "cells; the limit"),
        (b"1", 2**26, "has a line of over"),
    ],
    ids=["rows", "cells", "line"],
)
def test_compressed_text_with_extreme_ratio_is_rejected(line, count, cause):
    Path("a.csv.zst").write_bytes(zstd.compress(b"days,died,x\n" + line * count))
    assert cause in run_failing("fit", "a.csv.zst", *FIT, "-o", "m.orsf")


def test_predict_above_limit_of_fit_streams_all_rows(forest, monkeypatch):
    monkeypatch.setitem(EXPANSION_LIMITS, "rows", (50, 0))
    file = save_csv(create_cohort(), "a.csv.gz")
    assert "the limit for that size is 50" in run_failing("fit", file, *FIT, "-o", "m.orsf")
    assert len(parse_rows(run_command("predict", "model.orsf", file))) == 91
