"""The audit of a forest that is given as JSON, with each tree's in-bag counts and no draws."""

import json

import pytest
from click.testing import CliRunner

from orsf_ref.cli import main
from orsf_ref_conformance import audit_json

# Therneau's six rows. Breslow's step is 8/5. The cut has U = 1 and V = 1/4 + 1/4, so it scores 2.
STUMP = {
    "data": {
        "x": [[1], [1], [1], [0], [0], [0]],
        "time": [1, 1, 6, 6, 8, 9],
        "event": [1, 0, 1, 1, 0, 1],
    },
    "settings": {
        "bootstrap": False,
        "min_samples_split": 6,
        "min_events_split": 2,
        "min_samples_leaf": 2,
        "min_split_statistic": 2.0,
    },
    "solver": {"name": "fast", "ties": "breslow"},
    "counts": [[1, 1, 1, 1, 1, 1]],
    "trees": {
        "first_leaf": [0, 2],
        "root": [0],
        "children": [[-1, -2]],
        "threshold": [1.6 * (0.5 + 2**-24)],
        "first_term": [0, 1],
        "column": [0],
        "coefficient": [1.6],
        "first_step": [0, 2, 4],
        "tick": [1, 2, 0, 1],
        "survival": [2 / 3, 0, 2 / 3, 0],
        "cumulative_hazard": [1 / 3, 4 / 3, 1 / 3, 4 / 3],
    },
}
LEAF = {
    **{name: [] for name in STUMP["trees"]},
    "first_leaf": [0, 1],
    "root": [-1],
    "first_term": [0],
    "first_step": [0, 3],
    "tick": [0, 1, 2],
    "survival": [5 / 6, 5 / 12, 0],
    "cumulative_hazard": [1 / 6, 2 / 3, 5 / 3],
}


def replace_field(field, value):
    return {**STUMP, field: STUMP[field] | value if isinstance(value, dict) else value}


def test_audit_json_closed_form_tree_passes():
    report = audit_json(STUMP)
    assert (report.passed, report.n_splits, report.n_leaves) == (True, 1, 2)
    assert "Not checked: whether the draws were fair" in str(report)


def test_audit_json_without_min_statistic_uses_default_of_split_rule():
    settings = {**STUMP["settings"], "split_rule": "concordance"}
    del settings["min_split_statistic"]
    assert audit_json({**STUMP, "settings": settings}).passed


@pytest.mark.parametrize(("count", "clauses"), [(0, []), (1, ["2.1"])])
def test_audit_json_sampled_row_of_weight_0_violates_2_1(count, clauses):
    extra = {"x": [0], "time": 3, "event": 1}
    data = {name: [*values, extra[name]] for name, values in STUMP["data"].items()}
    document = {**STUMP, "data": {**data, "weight": [1] * 6 + [0]}, "counts": [[1] * 6 + [count]]}
    assert [violation.clause for violation in audit_json(document).faults] == clauses


@pytest.mark.parametrize(
    ("field", "value", "clauses"),
    [
        ("solver", {"ties": "efron"}, ["4.1"]),
        ("settings", {"min_split_statistic": 2.001}, ["5.7"]),
        ("settings", {"min_events_split": 5}, ["5.1"]),
        ("settings", {"max_samples": 5}, ["2.3"]),
        ("trees", {"threshold": [0.0]}, ["5.8"]),
        ("trees", {"threshold": [0.8], "survival": [0.5] * 4}, ["5.8", "3.8", "3.8"]),
        ("trees", {"threshold": [2.0]}, ["5.5", "5.7", "5.7", "3.8", "6.1", "3.8"]),
        ("trees", {"root": [7]}, ["6.3"]),
        ("trees", LEAF, ["6.1"]),
    ],
)
def test_audit_json_modified_document_reports_every_violation(field, value, clauses):
    violations = audit_json(replace_field(field, value), go_on=True).faults
    assert [violation.clause for violation in violations] == clauses


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "JSON object"),
        ({"data": {}}, "needs counts, settings, solver, trees"),
        (replace_field("counts", [[1, 1]]), "counts must have the shape"),
        (replace_field("counts", [[0.5] * 6]), "counts must hold whole numbers"),
        (replace_field("data", {"time": [1, 2]}), "one entry for each row"),
        (replace_field("data", {"event": [2] * 6}), "event must hold 0 and 1"),
        (replace_field("data", {"x": [[None]] * 6}), "finite"),
        (replace_field("data", {"weight": [0] * 6}), "an event of positive weight"),
        (replace_field("settings", {"depth": 3}), "depth"),
        (replace_field("settings", {"split_rule": "gini"}), "split_rule must be one of"),
        (replace_field("solver", {"name": "slow"}), "Unknown solver"),
        (replace_field("trees", {"coefficient": [10**400]}), "too large"),
        (replace_field("settings", []), "malformed"),
        ({**STUMP, "trees": {}}, "first_leaf"),
    ],
)
def test_audit_json_malformed_document_raises(document, message):
    with pytest.raises(ValueError, match=message):
        audit_json(document)


@pytest.mark.parametrize(("document", "status"), [(STUMP, 0), (replace_field("trees", LEAF), 1)])
def test_conformance_command_with_forest_file_reports_status(tmp_path, document, status):
    (path := tmp_path / "forest.json").write_text(json.dumps(document))
    result = CliRunner().invoke(main, ["conformance", "--forest", str(path), "--json"])
    assert (result.exit_code, json.loads(result.output)["passed"]) == (status, status == 0)
