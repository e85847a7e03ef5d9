"""A formula without a saved value is an error if its column is used, and never a missing value."""

import zipfile

import openpyxl
import pandas as pd
import pytest
from odf import opendocument, table

from tests.cli.helpers import FIT, create_cohort, read_predictors, run_failing

FRAME = create_cohort()
UNSAVED = "column 'bili': in row 4, its formula has no saved value"


def save_xlsx(saved_xml=None):
    """Write a formula in E4. `saved_xml` replaces that cell, as another program would save it."""
    FRAME.to_excel("a.xlsx", index=False, engine="openpyxl")
    book = openpyxl.load_workbook("a.xlsx")
    book.active["E4"] = "=1+1"
    book.create_sheet("notes", 0)["D5"] = "=2+2"
    book.save("a.xlsx")
    with zipfile.ZipFile("a.xlsx") as source, zipfile.ZipFile("b.xlsx", "w") as target:
        for name in source.namelist():
            before, start, rest = source.read(name).partition(b'<c r="E4"')
            if start and saved_xml:
                rest = saved_xml.encode() + rest[rest.index(b"</c>") :]
            target.writestr(name, before + start + rest)
    return "b.xlsx"


def save_ods(**attributes):
    """Replace the cell E4."""
    FRAME.to_excel("a.ods", index=False)
    book = opendocument.load("a.ods")
    row = book.getElementsByType(table.TableRow)[3]
    row.insertBefore(table.TableCell(**attributes), row.childNodes[4])
    row.removeChild(row.childNodes[5])
    book.save("a.ods")
    return "a.ods"


@pytest.mark.parametrize(
    "create_file",
    [save_xlsx, lambda: save_xlsx("><f>1+1</f><v>0</v>"), lambda: save_ods(formula="of:=1+1")],
    ids=["openpyxl", "xlsxwriter", "ods"],
)
def test_unsaved_formula_is_rejected_unless_dropped(create_file, forest):
    file = create_file()
    assert UNSAVED in run_failing("fit", file, *FIT, "-o", "m.orsf")
    assert UNSAVED in run_failing("predict", "model.orsf", file)
    assert list(read_predictors(file, drop=["bili"])) == ["age", "platelets", "site"]


def test_saved_formula_gives_its_value():
    assert read_predictors(save_xlsx("><f>1+1</f><v>2</v>"))["bili"][2] == 2
    assert pd.isna(read_predictors(save_xlsx(' t="str"><f>""</f><v></v>'))["bili"][2])
    assert read_predictors(save_ods(formula="of:=1+1", valuetype="float", value=2))["bili"][2] == 2


def test_ods_with_merged_cells_is_rejected():
    file = save_ods(numberrowsspanned=2)
    assert "Rows 4 to 5 are merged" in run_failing("fit", file, *FIT, "-o", "m.orsf")
