"""The specification and the cases cover each other."""

import re
from pathlib import Path

from orsf_ref import auditing
from orsf_ref_conformance.case import CASES_DIRECTORY, TIERS, load_stored_cases, read_cases
from orsf_ref_conformance.generated import SOURCE

SPECIFICATION = (Path(__file__).parents[2] / "docs" / "specification.md").read_text(
    encoding="utf-8"
)
CLAUSES = re.findall(r"^### (\d+\.\d+) ", SPECIFICATION, flags=re.MULTILINE)


def test_stored_cases_cover_exactly_the_specified_clauses():
    assert {case.clause for case in load_stored_cases()} == set(CLAUSES)


def test_audit_source_cites_only_existing_clauses():
    source = "".join(path.read_text() for path in Path(auditing.__file__).parent.glob("*.py"))
    cited = set(re.findall(r'"(\d\.\d+)"', source))
    assert len(cited) > 15
    assert cited <= set(CLAUSES)


def test_stored_cases_have_unique_ids_and_sources():
    for tier in TIERS:
        cases = read_cases(CASES_DIRECTORY / f"{tier}.json")
        assert len({case.id for case in cases}) == len(cases) > 0
        for case in cases:
            assert re.fullmatch(rf"{tier}/[a-z][a-z0-9-]+", case.id)
            assert all([case.comment, case.source, case.expected])


def test_stored_cases_below_split_tier_are_independent_of_core():
    cases = [case for tier in TIERS[:3] for case in read_cases(CASES_DIRECTORY / f"{tier}.json")]
    assert [case.id for case in cases if SOURCE in case.source] == []
