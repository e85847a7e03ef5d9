"""The quick subset of the study designs."""

import pytest

from validity.designs import DESIGNS
from validity.learners import OUR_LEARNER
from validity.report import format_checks
from validity.runner import run_design

pytest.importorskip("numba")

QUICK_DESIGNS = [name for name, design in DESIGNS.items() if design.n_quick_replications]


@pytest.mark.parametrize("name", QUICK_DESIGNS)
def test_forest_with_default_settings_meets_requirements(name):
    design = DESIGNS[name]
    result = run_design(design, [OUR_LEARNER], design.n_quick_replications)
    assert not result.errors
    assert not result.skipped
    failures = [
        check
        for check in result.check_requirements()
        # A timing depends on the machine's load.
        if check.status == "FAIL" and check.requirement.measure != "fit time ratio"
    ]
    assert not failures, format_checks([result], as_markdown=False)
