"""The benchmarks run and print complete tables. No timing is asserted."""

import re
import shutil
from importlib import import_module
from importlib.resources import files
from pathlib import Path

import pytest

BENCHMARK_DIRECTORY = Path(__file__).with_name("benchmarks")


@pytest.fixture
def run_benchmark(monkeypatch, capsys):
    """Return a function that runs operations.py without R, and returns its table by rows."""
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "Rscript" else which(name))
    monkeypatch.setattr(import_module("timing"), "MAX_RUNS", 1)
    operations = import_module("operations")

    def run(*arguments):
        operations.main(arguments)
        lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
        header, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
        assert {len(row) for row in rows} == {len(header)}
        return {name: cells for name, *cells in rows}

    return run


def are_ratios(cells):
    return all(re.fullmatch(r"[\d.]+x", cell) for cell in cells)


def test_benchmark_scripts_import_and_have_docstrings(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)
    for script in BENCHMARK_DIRECTORY.glob("*.py"):
        assert import_module(script.stem).__doc__


def test_profiled_functions_are_called_by_numba_backend(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)
    steps, package = import_module("steps"), files("orsf_ref_numba")
    source = "".join(package.joinpath(name).read_text() for name in steps.CALLER_FILES)
    assert set().union(*steps.STEPS.values()) <= set(re.findall(r"(\w+)\(", source))


@pytest.mark.filterwarnings("ignore:.*in every tree's sample")
def test_catalogue_operations_run_on_small_workload(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)
    catalogue, workload = import_module("catalogue"), import_module("workloads").simulate_mixed(180)
    factory = catalogue.OperationFactory(workload, 4, "numpy", 1, tmp_path)
    results = {name: prepare(factory).call() for name, prepare in catalogue.OPERATIONS.items()}
    for design in "", "competing risks: ", "intervals: ":
        assert results[f"{design}audit 2 trees"].passed
    assert len(results["backward selection, 3 fits"]) == 3


def test_growth_benchmark_prints_ratios(run_benchmark):
    rows = run_benchmark("growth", "--scale=0.025", "--only", "predict survival")
    assert are_ratios(rows["predict survival"])


def test_operations_benchmark_leaves_inapplicable_cells_empty(run_benchmark):
    rows = run_benchmark("operations", "--scale=0.01", "--only", "predict leaves", "metrics, AUC")
    assert re.fullmatch(
        r"not measured(,[\d.,]+ / [\d.,]+){2}", ",".join(rows["predict leaves"][:3])
    )
    assert [bool(cell) for cell in rows["metrics, AUC"]] == [False, True, False, False] * 2


def test_inputs_benchmark_with_only_option_selects_rows(run_benchmark):
    rows = run_benchmark("inputs", "--scale=0.01", "--only", "one row")
    assert list(rows) == ["900 x 25, arrays, one row to predict", "Geometric mean", "Worst"]


def test_processes_benchmark_times_command(run_benchmark):
    rows = run_benchmark("processes", "--scale=0.01", "--only=orsf --help")
    assert are_ratios(rows["orsf --help"][-1:])
