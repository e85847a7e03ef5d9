"""The examples run, the pictures can be drawn again, and the tables of names are true."""

import re
import shutil
import subprocess
from operator import attrgetter

import pytest
import sksurv.metrics
import sksurv.util
from sksurv.ensemble import RandomSurvivalForest

import orsf_ref
import orsf_ref_solvers
from docs.figures.course import FIGURES
from docs.figures.draw import DOCS, PAGES, run_page

README = DOCS.parent / "README.md"


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda p: str(p.relative_to(DOCS.parent)))
def test_page_examples_run_and_draw_its_pictures(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output_directory = tmp_path / "figures"
    output_directory.mkdir()
    run_page(page, output_directory)

    shown = set(re.findall(r"figures/([\w-]+\.png)\)", page.read_text(encoding="utf-8")))
    drawn = {path.name for path in output_directory.iterdir()}
    course = {name for pictures in FIGURES.values() for name in pictures}
    assert drawn <= shown <= drawn | course
    assert shown <= {path.name for path in (DOCS / "figures").iterdir()}


def test_run_page_with_failing_example_reports_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Title\n\n```python\nn = 1\n```\n\n```python\nassert n == 2\n```\n")
    with pytest.raises(AssertionError) as caught:
        run_page(page, tmp_path)
    assert (caught.traceback[-1].path, caught.traceback[-1].lineno + 1) == (page, 8)


def test_run_page_with_different_output_raises(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nprint(1 + 1)\n```\n\n```output\n3\n```\n")
    with pytest.raises(AssertionError, match="prints:\n2"):
        run_page(page, tmp_path)


def read_table_column(guide, number):
    """Return the code in one column of a guide's tables."""
    lines = (DOCS / "guides" / guide).read_text(encoding="utf-8").splitlines()
    cells = [line.split("|")[number + 1] for line in lines if line.startswith("| ")]
    code = re.findall(r"`(.+?)`", "".join(cells))
    assert len(code) > 20
    return code


def find_unknown_names(code, *namespaces):
    """Return the names that none of the namespaces has."""

    def has_attribute(namespace, name):
        try:
            attrgetter(name)(namespace)
        except AttributeError:
            return False
        return True

    names = [text.partition("(")[0] for text in code]
    return [
        name
        for name in names
        if not any(has_attribute(namespace, name) for namespace in namespaces)
    ]


@pytest.fixture(scope="module")
def cohort():
    X, y = orsf_ref.datasets.load_veteran()
    return X[["age", "karno"]], y


@pytest.mark.parametrize("guide", ["from-aorsf.md", "from-scikit-survival.md"])
def test_migration_guide_orsf_ref_names_exist(guide, cohort):
    forest = orsf_ref.ObliqueSurvivalForest(50, oob_score=True, random_state=0).fit(*cohort)
    assert find_unknown_names(read_table_column(guide, 1), forest, orsf_ref, orsf_ref_solvers) == []


def test_migration_guide_scikit_survival_names_exist(cohort):
    forest = RandomSurvivalForest(30, oob_score=True, random_state=0).fit(*cohort)
    namespaces = RandomSurvivalForest, forest, sksurv.metrics, sksurv.util
    code = read_table_column("from-scikit-survival.md", 0)
    assert find_unknown_names(code, *namespaces) == []
    assert set(forest.get_params()) <= set(code)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_migration_guide_aorsf_names_exist():
    script = """
        if (!requireNamespace("aorsf", quietly = TRUE)) quit()
        cat(names(formals(aorsf::orsf)), "\n", getNamespaceExports("aorsf"), ls(baseenv()))
        cat("", names(formals(aorsf::orsf_control_survival)))
        cat("", names(formals(aorsf:::predict.ObliqueForest)))
    """
    result = subprocess.run(
        ["Rscript", "-"], input=script, capture_output=True, text=True, check=True
    )
    if not result.stdout:
        pytest.skip("needs aorsf")
    without_values = re.sub(r"= [^,)]+", "", " ".join(read_table_column("from-aorsf.md", 0)))
    names = set(re.findall(r"\w+", without_values))
    assert names - set(result.stdout.split()) == {"predict"}  # R's own generic.
    assert set(result.stdout.splitlines()[0].split()) - names == {"..."}
