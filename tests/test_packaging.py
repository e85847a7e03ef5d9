"""The built wheel, in a fresh environment outside the checkout.

The tests share that environment, since filling it takes most of their time.
"""

import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Environment:
    """A home directory, with an active virtual environment in it."""

    home: Path

    def run(self, *command, directory=None):
        """Run a command that must succeed, and return all that it printed."""
        dropped = ("PYTHON", "NUMBA_")
        variables = {
            name: text for name, text in os.environ.items() if not name.startswith(dropped)
        }
        variables["PATH"] = f"{self.home / 'venv' / 'bin'}{os.pathsep}{os.environ['PATH']}"
        if command[0] != "pip":  # pip keeps its downloads.
            variables["XDG_CACHE_HOME"] = str(self.home / "cache")
        process = subprocess.run(
            command, cwd=directory or self.home, env=variables, text=True, capture_output=True
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stderr + process.stdout

    def install(self, requirement):
        self.run("pip", "install", "--no-compile", requirement)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target=wheel",
        f"--directory={directory}",
    ]
    subprocess.run(build, cwd=ROOT, check=True)
    (path,) = directory.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def environment(tmp_path_factory, wheel):
    environment = Environment(tmp_path_factory.mktemp("home"))
    venv.create(environment.home / "venv", with_pip=True, symlinks=True)
    environment.install(wheel)
    return environment


@pytest.fixture(scope="module")
def without_numba(environment):
    """What the commands print before the extra is installed."""
    return {command: environment.run("orsf", command) for command in ("demo", "plugins")}


@pytest.fixture(scope="module")
def with_numba(environment, wheel, without_numba):
    """What two runs of the demo print, where Numba cannot cache in the install directory."""
    environment.install(f"{wheel}[numba]")
    (package,) = environment.home.glob("venv/lib/*/site-packages/orsf_ref_numba")
    # A file at the path of the cache directory stops even root, which permissions would not.
    for directory in {source.parent for source in package.rglob("*.py")}:
        shutil.rmtree(directory / "__pycache__", ignore_errors=True)
        (directory / "__pycache__").touch()
    return [environment.run("orsf", "demo", "--backend", "numba") for _ in range(2)]


def parse_demo_results(demo):
    """Return the demo's out-of-bag C, and its table of risks."""
    return float(re.search(r"Out-of-bag C +(\S+)", demo)[1]), demo[demo.index("Risk of death") :]


def test_wheel_contains_typed_packages_and_data(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    packages = [ROOT / "orsf_ref", *ROOT.glob("*/orsf_ref_*/")]
    sources = {
        path.relative_to(package.parent).as_posix()
        for package in packages
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert names == sources
    assert {f"{package.name}/py.typed" for package in packages} <= names
    assert {"orsf_ref/datasets/pbc.csv", "orsf_ref/datasets/NOTICE"} <= names


def test_demo_without_numba_uses_numpy(without_numba):
    assert "on the numpy backend" in without_numba["demo"]
    assert parse_demo_results(without_numba["demo"])[0] > 0.8
    assert re.search(r"numba +orsf-ref \S+ +unavailable: it needs Numba", without_numba["plugins"])


def test_demo_with_numba_matches_numpy(with_numba, without_numba):
    assert "on the numba backend" in with_numba[0]
    assert parse_demo_results(with_numba[0]) == parse_demo_results(without_numba["demo"])


def test_cache_with_read_only_installation_compiles_once(environment, with_numba):
    first, second = with_numba
    assert "compiling" in first
    assert "compiling" not in second
    assert parse_demo_results(first) == parse_demo_results(second)
    assert not list((environment.home / "venv").rglob("*.nbc"))
    assert list((environment.home / "cache").rglob("*.nbc"))


def test_example_plugin_forest_predicts_after_uninstall(environment, with_numba):
    setup = "import pickle, pathlib, orsf_ref; X, y = orsf_ref.datasets.load_pbc()\n"
    fit = """
forest = orsf_ref.ObliqueSurvivalForest(50, solver="ridge", oob_score=True, random_state=0)
forest.set_params(solver__penalty=0.5).fit(X, y)
assert forest.oob_score_ > 0.8
pathlib.Path("forest.pickle").write_bytes(pickle.dumps(forest))
"""
    load = "forest = pickle.loads(pathlib.Path('forest.pickle').read_bytes())\n"
    show = "print(forest.solver_, forest.predictions(X).backend.name, forest.predict(X).tolist())"

    environment.install(ROOT / "plugins" / "example")
    assert re.search(r"ridge +orsf-ridge 1\.0\.0", environment.run("orsf", "plugins"))
    fitted = environment.run("python", "-c", setup + fit + show)
    assert "ridge (penalty=0.5) numba" in fitted
    environment.run("pip", "uninstall", "--yes", "orsf-ridge")
    assert environment.run("python", "-c", setup + load + show) in fitted


def test_solver_tutorial_runs_as_written(environment, with_numba):
    directory = environment.home / "tutorial"
    directory.mkdir()
    page = (ROOT / "docs" / "writing-a-solver.md").read_text()
    blocks = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page)
    for _, text in blocks:
        if named := re.match(r"# (\S+\.\w+)\n", text):
            (directory / named[1]).write_text(text)

    def join_blocks(language):
        return "".join(text for kind, text in blocks if kind == language)

    shell = environment.run("sh", "-ec", join_blocks("sh"), directory=directory)
    assert re.search(r"score +orsf-score 0\.1\.0", shell)
    assert "Certified solvers: score." in shell
    assert re.search(r"Solver +score\n", shell)
    assert float(re.search(r"Out-of-bag C +(\S+)", shell)[1]) > 0.8

    tuned, p_values, *scores = environment.run(
        "python", "-Werror", "-c", join_blocks("python")
    ).splitlines()
    assert re.fullmatch(r"sparse_score\(keep=[14]\)", tuned)
    assert p_values == "True"
    assert [float(score) > 0.7 for score in scores] == [True, True]
