"""R's aorsf, through the protocol, gives the result that docs/conformance.md publishes."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from adapters.audit_aorsf import COMMAND, audit_pbc
from orsf_ref_conformance import check
from orsf_ref_conformance.command_line import join_command

PAGE_TEXT = (Path(__file__).parents[2] / "docs" / "conformance.md").read_text(encoding="utf-8")
PROBE = 'library(jsonlite); library(glmnet); stopifnot(packageVersion("aorsf") == "0.1.6")'


@pytest.fixture(scope="module", autouse=True)
def require_r():
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", PROBE]).returncode:
        pytest.skip("needs Rscript, with aorsf 0.1.6, glmnet and jsonlite")


def test_aorsf_report_matches_documented_counts_and_differences():
    report = check(command=join_command(COMMAND), only="[!l]*/*")
    table = re.search(r"(?ms)^ +pass +fail.*", str(report))[0]
    assert table in PAGE_TEXT
    documented = re.findall(r"`([a-z]+/[a-z0-9*-]+)`", PAGE_TEXT.partition("## aorsf")[2])
    differences = [r.case for r in report.results if r.outcome in ("fail", "error")]
    assert [case for case in differences if not any(map(Path(case).match, documented))] == []


def test_aorsf_forest_on_pbc_violates_mainly_threshold_clause():
    report = audit_pbc(n_trees=50)
    violations = Counter(violation.clause for violation in report.faults)
    assert report.n_splits > 500
    assert violations.pop("5.8") > 0.99 * report.n_splits
    # The others are at or below cuts that separate equal rows.
    assert violations.total() < 0.01 * (report.n_splits + report.n_leaves)
