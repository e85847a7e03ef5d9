"""New processes with an empty, filled or corrupt cache, or with a broken Numba."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from orsf_ref import ObliqueSurvivalForest
from orsf_ref.cli import main
from orsf_ref.datasets import load_veteran
from orsf_ref_numba import cache

X, y = load_veteran()

SETUP = """
import json, sys
from click.testing import CliRunner
from orsf_ref import ObliqueSurvivalForest, datasets, effects, importance, load
from orsf_ref.cli import main
from orsf_ref.ensemble.auto_backend import COMPILE_SECONDS
X, y = datasets.load_veteran()
FIT = "fit cohort.csv --time days --event died --trees 20 --seed 0 -o model.orsf"
PREDICT = "predict model.orsf cohort.csv --times 90 -o risk.csv"

def run_command(command, exit_code=0):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    sys.stderr.write(result.stderr)
    return result.output

def fit_forest(backend="auto", **parameters):
    return ObliqueSurvivalForest(20, backend=backend, random_state=0, **parameters).fit(X, y)
"""

FIT_AND_PREDICT = """
forest = fit_forest()
risk = forest.predict_risk(X, [90]).tolist()
run_command(FIT)
run_command(PREDICT)
print(json.dumps([forest.backend_, load("model.orsf").backend_, risk]))
"""

FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))\n"

BROKEN_NUMBA = {
    "import": ("import numpy; numpy.__version__ = '99.0'", "Numba needs NumPy"),
    "interpreter": ("import os; os.environ['NUMBA_DISABLE_JIT'] = '1'", "NUMBA_DISABLE_JIT"),
    "removed class": (
        "from numba.core import typed_passes; del typed_passes.NativeLowering",
        "NativeLowering",
    ),
    "changed method": (
        "from numba.core import lowering; lowering.Lower.lower_block = lambda self, a, added: 0",
        "'added'",
    ),
}


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(days=y["time"], died=y["event"]).to_csv("cohort.csv", index=False)


@pytest.fixture(scope="module")
def expected_risk():
    forest = ObliqueSurvivalForest(20, backend="numpy", random_state=0).fit(X, y)
    return forest.predict_risk(X, [90])


@pytest.fixture
def cache_files():
    """Fill the test run's cache, and copy it to the directory that `run_python` uses."""
    result = CliRunner().invoke(main, ["compile"], catch_exceptions=False)
    assert result.exit_code == 0
    for directory in cache.used_directories:
        assert str(directory) in result.stdout
        shutil.copytree(directory, Path("cache", directory.name), dirs_exist_ok=True)
    return list_cache_files()


def list_cache_files():
    return sorted(Path("cache").glob("*/*"))


def run_python(code, **environment):
    """Run `code` after `SETUP`, and return its output and the package's log messages."""
    environment = os.environ | {"NUMBA_CACHE_DIR": "cache"} | environment
    command = [sys.executable, "-c", SETUP + code]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr
    messages = [line for line in result.stderr.splitlines() if line.startswith("orsf_ref:")]
    return result.stdout, messages


def assert_results(output, backend, expected_risk):
    """Check the output of `FIT_AND_PREDICT`."""
    *backends, risk = json.loads(output)
    assert backends == [backend, backend]
    np.testing.assert_array_equal(risk, expected_risk)
    np.testing.assert_allclose(pd.read_csv("risk.csv").filter(like="risk"), expected_risk)


def test_auto_with_empty_cache_runs_small_jobs_without_importing_numba(expected_risk):
    code = """
importance.negation(forest, X, y), effects.partial_dependence(forest, X, X.columns[1])
assert "on the numpy backend" in run_command("demo")
assert not {"numba", "llvmlite"} & sys.modules.keys()
"""
    output, messages = run_python(FIT_AND_PREDICT + code)
    assert_results(output, "numpy", expected_risk)
    assert not messages


def test_auto_with_filled_cache_uses_numba_and_compiles_nothing(cache_files, expected_risk):
    code = """
import pickle, joblib, numpy as np
from sklearn.model_selection import ShuffleSplit, cross_validate
assert "on the numba backend" in run_command("demo")
for solver in "cph", "random", "net":
    assert fit_forest(solver=solver, bootstrap=False, max_samples=0.5).backend_ == "numba"
for model in fit_forest(), load("model.orsf"), pickle.loads(pickle.dumps(forest, protocol=4)):
    model.predict(X[:1]), model.predict_restricted_mean(X, [9, 90]), model.apply(X)
    importance.negation(model, X, y), importance.permutation(model, X, y)
    effects.partial_dependence(model, X, X.columns[1], times=[9, 90])
forest.out_of_bag(X, y).predict_survival_function()
splits = ShuffleSplit(2, random_state=0)
search = cross_validate(forest, X, y, cv=splits, n_jobs=2, return_estimator=True)
assert {estimator.backend_ for estimator in search["estimator"]} == {"numba"}
with joblib.parallel_config("loky"):
    ObliqueSurvivalForest(n_jobs=2).fit(X, y, sample_weight=np.arange(len(y)))
"""
    output, messages = run_python(FIT_AND_PREDICT + code)
    assert_results(output, "numba", expected_risk)
    assert (messages, list_cache_files()) == ([], cache_files)


def test_auto_with_cache_for_other_processor_compiles_nothing(cache_files, expected_risk):
    output, messages = run_python(FIT_AND_PREDICT, NUMBA_CPU_NAME="generic")
    assert_results(output, "numpy", expected_risk)
    assert (messages, list_cache_files()) == ([], cache_files)


@pytest.mark.parametrize(("break_numba", "cause"), BROKEN_NUMBA.values(), ids=BROKEN_NUMBA)
def test_broken_numba_falls_back_under_auto_and_raises_by_name(break_numba, cause, expected_risk):
    code = f"""
{break_numba}
COMPILE_SECONDS.update(predict=0, grow=0)
fit_forest("numpy").set_params(backend="auto").predict(X)  # The quickest operation to compile.
{FIT_AND_PREDICT}
try:
    fit_forest("numba")
    raise AssertionError("No error was raised.")
except ImportError as error:
    assert {cause!r} in str(error)
for command in f"{{FIT}} --backend numba", f"{{PREDICT}} --backend numba", "compile":
    last_line = run_command(command, exit_code=1).splitlines()[-1]
    assert last_line.startswith("Error: The backend 'numba' does not work here"), last_line
"""
    output, messages = run_python(code)
    assert_results(output, "numpy", expected_risk)
    *notices, message = messages
    assert len(notices) == (cause == "'added'")  # Only that fault appears while compiling.
    assert cause in message


@pytest.mark.parametrize("size", [0, 1000], ids=["empty", "truncated"])
def test_auto_with_corrupt_cache_files_runs_on_numpy(size, cache_files, expected_risk):
    for path in cache_files:
        os.truncate(path, size)
    output, (message,) = run_python(FIT_AND_PREDICT)
    assert_results(output, "numpy", expected_risk)
    assert "corrupt cache file" in message


def test_numba_with_corrupt_cache_file_recompiles_it(cache_files, expected_risk):
    paths = [path for path in cache_files if path.name.startswith("sum_curves")]
    for path in paths:
        os.truncate(path, 1000)
    code = 'run_command(f"{FIT} --backend numba"); run_command(f"{PREDICT} --backend numba")'
    output, messages = run_python(code + FIT_AND_PREDICT)
    assert_results(output, "numba", expected_risk)
    assert ["corrupt cache file" in message for message in messages] == [True, False]
    assert max(path.stat().st_size for path in paths if path.exists()) > 1000


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on the size of files")
@pytest.mark.parametrize("backend", ["auto", "numba"])
def test_predict_with_full_cache_disk_succeeds(backend, expected_risk):
    code = f"""
run_command(FIT)
COMPILE_SECONDS.update(predict=0)
{FULL_DISK}
run_command(f"{{PREDICT}} --backend {backend}")
"""
    _, messages = run_python(code)
    np.testing.assert_allclose(pd.read_csv("risk.csv").filter(like="risk"), expected_risk)
    assert ["File too large" in message for message in messages] == [False, True]
    assert not list_cache_files()


def test_compile_with_unwritable_cache_fails_and_names_directory():
    Path("cache").touch()  # Unlike permissions, a file in the directory's path also stops root.
    output, messages = run_python('print(run_command("compile", exit_code=1))')
    assert "Error: Cannot write compiled code to cache" in output
    assert not messages
