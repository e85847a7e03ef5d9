"""One cohort, saved in many formats, gives the same forest and predictions as its frame."""

import unicodedata
from compression import bz2, lzma, zstd
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from click.testing import CliRunner

from orsf_ref.cli import main
from orsf_ref.loading import load
from tests.cli.helpers import (
    FIT,
    PREDICTORS,
    create_cohort,
    parse_rows,
    read_predictors,
    run_command,
    run_failing,
    save_csv,
    write_file,
)

FRAME = create_cohort()
TEXT = FRAME.to_csv(index=False, lineterminator="\n")
HEAD, *LINES = TEXT.splitlines()


def write_lines(*parts):
    return write_file("\n".join(parts) + "\n")


def save_with_events(no, yes):
    return save_csv(FRAME.assign(died=FRAME["died"].map({0: no, 1: yes})))


def save_with_thousands(mark, decimal):
    text = FRAME["platelets"].map(lambda n: f"{n:,.0f}".replace(",", mark), na_action="ignore")
    return save_csv(FRAME.assign(platelets=text), sep=";", decimal=decimal)


def save_workbook(frame=FRAME, sheets=("notes", "data")):
    book = openpyxl.Workbook()
    book.active.append(["Exported from the registry"])
    for name in sheets[1:]:
        sheet = book.create_sheet(name)
        sheet.append(["A title"])
        sheet.append([None, *frame.columns])
        for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False):
            sheet.append([None, *row])
        for cell in sheet["E"][2:]:  # openpyxl would write only 16 digits of the age.
            cell.value, cell.data_type = repr(cell.value), "n"
    book.save("book.XLSX")
    return "book.XLSX"


def save_compressed(module, suffix):
    Path(f"cohort.csv.{suffix}").write_bytes(module.compress(TEXT.encode()))
    return f"cohort.csv.{suffix}"


def save_xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    rows = FRAME.astype(object).where(FRAME.notna(), None).itertuples(index=False)
    for i, row in enumerate([FRAME.columns, *rows]):
        for j, value in enumerate(row):
            sheet.write(i, j, value)
    book.save("book.xls")
    return "book.xls"


def save_ods():
    FRAME.to_excel("book.ods", index=False)
    return "book.ods"


def save_parquet(frame=FRAME):
    frame.to_parquet("cohort.parquet", row_group_size=40)
    return "cohort.parquet"


VALID_FILES = {
    "clean": (lambda: save_csv(FRAME), []),
    "tabs": (lambda: save_csv(FRAME, "cohort.tsv", sep="\t"), []),
    "decimal commas": (lambda: save_csv(FRAME, sep=";", decimal=","), []),
    "quoted decimal commas": (lambda: save_csv(FRAME, decimal=","), []),
    "other separator": (lambda: save_csv(FRAME, sep="~"), ["--separator", "~"]),
    "byte-order mark": (lambda: save_csv(FRAME, encoding="utf-8-sig", quoting=1), []),
    "cp1252": (lambda: save_csv(FRAME, encoding="cp1252"), ["--encoding", "cp1252"]),
    "utf-16": (lambda: save_csv(FRAME, encoding="utf-16", sep="\t"), ["--encoding", "utf-16"]),
    "gzip": (lambda: save_csv(FRAME, "cohort.csv.gz"), []),
    **{
        suffix: (lambda module=module, suffix=suffix: save_compressed(module, suffix), [])
        for module, suffix in [(bz2, "bz2"), (lzma, "xz"), (zstd, "zst")]
    },
    "windows": (lambda: save_csv(FRAME, lineterminator="\r\n"), []),
    "old mac": (lambda: save_csv(FRAME, lineterminator="\r"), []),
    "title": (lambda: write_lines('"Our" cohort; days, of 2020', "", HEAD, *LINES), []),
    "empty rows": (
        lambda: write_lines(HEAD, "", *LINES[:4], ",,,,,,", " ", *LINES[4:], ",,,,,,"),
        [],
    ),
    "padded": (lambda: write_file(TEXT.replace(",", "\u00a0 ,  ")), []),
    "trailing separator": (lambda: write_lines(HEAD, *(line + "," for line in LINES)), []),
    "empty column": (lambda: write_lines(*(line + "," for line in [HEAD, *LINES])), []),
    "row numbers": (lambda: write_file(FRAME.to_csv()), []),
    "headers in capitals": (lambda: write_lines(HEAD.upper(), *LINES), []),
    "decomposed accents": (lambda: write_file(unicodedata.normalize("NFD", TEXT)), []),
    **{
        f"missing as {word}": (lambda word=word: save_csv(FRAME, na_rep=word), [])
        for word in ["NA", "n/a", "NULL", ".", "#N/A", "NaN"]
    },
    "missing as a dash": (lambda: save_csv(FRAME, na_rep="-"), ["--missing", "-"]),
    "missing as a code": (lambda: save_csv(FRAME, na_rep="-99.0"), ["--missing", "-99"]),
    "yes and no": (lambda: save_with_events("No", "yes"), []),
    "true and false": (lambda: save_with_events("FALSE", "TRUE"), []),
    "thousands spaces": (lambda: save_with_thousands("\u202f", ","), []),
    "thousands points": (lambda: save_with_thousands(".", ","), ["--decimal", "comma"]),
    "thousands commas": (lambda: save_with_thousands(",", "."), ["--decimal", "point"]),
    "workbook": (save_workbook, []),
    "with macros": (lambda: Path(save_workbook()).rename("book.xlsm"), []),
    "chosen sheet": (lambda: save_workbook(sheets="abc"), ["--sheet", "c"]),
    "xls": (save_xls, []),
    "ods": (save_ods, []),
    "parquet": (save_parquet, []),
    "parquet types": (lambda: save_parquet(FRAME.astype({"died": bool, "site": "category"})), []),
}


@pytest.mark.parametrize("variant", VALID_FILES)
def test_fit_and_predict_on_valid_variant_match_library(variant, forest):
    create_file, options = VALID_FILES[variant]
    file = create_file()
    run_command("fit", file, *FIT, *options, "-o", "again.orsf")
    assert load("again.orsf").training_ == forest.training_

    _, *rows = parse_rows(
        run_command("predict", "model.orsf", file, "--id", "id", "--times", 365, *options)
    )
    assert [row[0] for row in rows] == FRAME["id"].tolist()
    expected = forest.predict_risk(FRAME[PREDICTORS], 365)[:, 0]
    assert [float(row[1]) for row in rows] == expected.tolist()


def replace_cell(column, text, row=6):
    frame = FRAME.astype(object)
    frame.loc[row, column] = text
    return frame


INVALID_FILES = {
    "encoding": (lambda: save_csv(FRAME, encoding="cp1252"), "--encoding cp1252"),
    "non-numeric value": (
        lambda: save_csv(replace_cell("bili", "<0.1")),
        "'<0.1' in line 8, column 'bili'",
    ),
    "error value in a sheet": (
        lambda: save_workbook(replace_cell("bili", "#DIV/0!")),
        "'#DIV/0!' in row 9",
    ),
    "single decimal comma": (
        lambda: save_csv(replace_cell("bili", "1,5")),
        "'1,5' in line 8, column 'bili'",
    ),
    "overflow": (
        lambda: save_csv(replace_cell("bili", "1e999")),
        "line 8, column 'bili': it is infinite",
    ),
    "thousands": (lambda: save_with_thousands(",", "."), "--decimal point or --decimal comma"),
    "long row": (lambda: write_lines(HEAD, LINES[0], LINES[1] + ",", *LINES[2:]), "Line 3,"),
    "short row": (lambda: write_lines(HEAD, *LINES, "Source: registry"), "Line 92,"),
    "totals": (lambda: write_lines(HEAD, *LINES, "Total,9000,1,5000,99,9,"), "row of totals"),
    "open quote": (
        lambda: write_lines(HEAD, LINES[0].replace(",", ',"', 1), *LINES),
        "line 2 has a quote",
    ),
    "duplicate headers": (
        lambda: write_lines(HEAD.replace("id", "age"), *LINES),
        "Columns 1, 4 are all",
    ),
    "header again": (lambda: write_lines(HEAD, *LINES, HEAD, *LINES), "in line 92"),
    "no rows": (lambda: write_lines(HEAD), "no rows"),
    "empty file": (lambda: write_file(""), "empty"),
    "duplicate sheets": (lambda: save_workbook(sheets="abc"), "'b', 'c' all have the required"),
    "no workbook": (lambda: write_file(TEXT, "a.xlsx"), "cannot be read as a workbook"),
    "old workbook": (lambda: write_file(TEXT, "a.xls"), "cannot be read as a workbook"),
    "spss": (lambda: write_file(TEXT, "a.sav"), "cannot be read in SPSS format"),
    "r data": (lambda: write_file(TEXT, "a.rds"), "Save the table as CSV"),
    "compressed stata": (lambda: write_file(TEXT, "a.dta.gz"), "Decompress a.dta.gz first"),
    **{
        f"no {suffix}": (lambda suffix=suffix: write_file(TEXT, f"a.{suffix}"), "be decompressed")
        for suffix in ["bz2", "xz", "zst"]
    },
    **{
        name: (lambda name=name: save_csv(FRAME, encoding=name), f"Pass --encoding {name}.")
        for name in ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]
    },
    "write.table": (
        lambda: write_lines('"days" "died" "age"', '"1" 5 0 "a, b"', '"2" 6 1 "c"'),
        "separated by spaces, as from R's write.table, and its rows start with names",
    ),
    "spaces": (lambda: save_csv(FRAME, sep=" "), "pass --separator ' '"),
    "row names": (lambda: write_lines(HEAD, *(f"r,{line}" for line in LINES)), "row.names = FALSE"),
    "no parquet": (lambda: write_file(TEXT, "a.parquet"), "cannot be read as Parquet"),
    "no gzip": (lambda: write_file(TEXT, "a.csv.gz"), "Not a gzipped file"),
    "durations": (
        lambda: save_parquet(FRAME.assign(age=pd.to_timedelta(np.arange(90), "D"))),
        "row 1, column 'age'",
    ),
}


@pytest.mark.parametrize("variant", INVALID_FILES)
def test_fit_and_predict_on_invalid_variant_name_cause(variant, forest):
    create_file, cause = INVALID_FILES[variant]
    file = create_file()
    assert cause in run_failing("fit", file, *FIT, "-o", "again.orsf")
    assert cause in run_failing("predict", "model.orsf", file)
    assert not Path("again.orsf").exists()


def test_workbook_with_merged_cells_is_rejected(forest):
    book = openpyxl.load_workbook(Path(save_workbook()).rename("merged.xlsx"))
    book["data"].merge_cells("H5:H7")
    book.save("merged.xlsx")
    assert "Rows 5 to 7 are merged" in run_failing("predict", "model.orsf", "merged.xlsx")


def test_workbook_over_size_limits_is_rejected(forest, monkeypatch):
    book = openpyxl.load_workbook(Path(save_workbook()).rename("far.xlsx"))
    book["data"]["CV1000001"] = "in column 100"
    book.save("far.xlsx")
    assert "max 100000000" in run_failing("predict", "model.orsf", "far.xlsx")
    monkeypatch.setattr("orsf_ref.cli.tabular.workbooks.MAX_WORKBOOK_BYTES", 20_000)
    assert Path(save_workbook()).stat().st_size < 20_000
    assert "the limit is 20,000" in run_failing("predict", "model.orsf", save_workbook())


def test_workbook_with_empty_margin_reports_sheet_column_numbers():
    duplicated = FRAME.rename(columns={"id": "age"})
    duplicated.to_excel("a.xlsx", index=False, startrow=2, startcol=3, engine="openpyxl")
    assert "Columns 4, 7 are all" in run_failing("fit", "a.xlsx", *FIT, "-o", "m.orsf")


def test_error_after_multiline_cell_reports_file_line(forest):
    file = write_lines(
        "Title", "", "age,bili,platelets,site", '1,2,3,"New\nYork"', "", "1,x,3,Zürich"
    )
    assert "'x' in line 7, column 'bili'" in run_failing("predict", "model.orsf", file)


@pytest.mark.parametrize("command", ["predict", "evaluate", "importance", "audit"])
def test_command_with_standard_input_matches_file(command, forest):
    expected = run_command(command, "model.orsf", save_csv(FRAME)).stdout
    result = CliRunner().invoke(main, [command, "model.orsf", "-"], input=TEXT.encode())
    assert (result.exit_code, result.stdout) == (0, expected)


def test_fit_with_standard_input_replaces_model(forest):
    arguments = ["fit", "-", *map(str, FIT), "-o", "model.orsf"]
    assert CliRunner().invoke(main, arguments, input=TEXT.encode()).exit_code == 0
    assert load("model.orsf").training_ == forest.training_


@pytest.mark.parametrize("file", ["notes.csv", "notes.parquet"])
def test_repeated_names_when_dropped_or_unused_are_accepted(file, forest):
    write_lines(HEAD + ",note,note", *(line + ",a,b" for line in LINES))
    Path("file.csv").rename("notes.csv")
    notes = pa.array(["a"] * len(FRAME))
    table = pa.table(FRAME).append_column("note", notes).append_column("note", notes)
    pq.write_table(table, "notes.parquet")
    run_command("fit", file, *FIT, "--drop", "note", "-o", "again.orsf")
    assert load("again.orsf").training_ == forest.training_
    expected = run_command("predict", "model.orsf", save_csv(FRAME)).stdout
    assert run_command("predict", "model.orsf", file).stdout == expected


def test_ordered_parquet_column_without_dictionary_page_requires_order():
    order = ["Zürich", "New York", "São Paulo"]
    frame = FRAME.astype({"site": pd.CategoricalDtype(order, ordered=True)})
    assert read_predictors(save_parquet(frame))["site"].cat.categories.tolist() == order
    frame.to_parquet("plain.parquet", use_dictionary=False)
    assert "no dictionary page" in run_failing("fit", "plain.parquet", *FIT, "-o", "m.orsf")
    X = read_predictors("plain.parquet", ordered={"site": order})
    assert X["site"].cat.categories.tolist() == order
    assert "site" not in read_predictors("plain.parquet", drop=["site"])
