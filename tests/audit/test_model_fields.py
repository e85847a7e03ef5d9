"""The audit detects a change to any field of a model file, unless this module exempts the field.

The fields come from the schema and from the estimators' signatures, so a new one needs a check.
"""

import copy
import json
import warnings
from dataclasses import replace
from functools import cache, reduce
from inspect import signature
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orsf_ref import (
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    TunedObliqueSurvivalForest,
    audit,
    competing_risks_target,
    load,
    survival_target,
)
from orsf_ref.ensemble.fitted_forest import TrainingRecord
from orsf_ref.model_file import ModelFileError, schema
from orsf_ref.model_file.reading import parse_document
from orsf_ref_solvers import CphSolver
from tests.cohorts import replace_fitted
from tests.model_file.conftest import UnpackedModel

VERSION_1_DIRECTORY = Path(__file__).parents[1] / "model_file" / "version_1"

ADJUSTABLE_PARAMETERS = {
    "backend": "reference",
    "check_leaks": False,
    "check_ranges": False,
    "extrapolate": True,
    "missing": "error",
    "n_jobs": 2,
    "unknown_categories": "error",
    "verbose": 1,
}
"""A user may change these after a fit."""

EXEMPT_FIELDS = {
    "written_by",  # No prediction depends on the release,
    "version",  # on the number of a version that only adds members,
    "backend",  # or on the backend, as all grow the same trees.
    *(f"parameters/{name}" for name in ADJUSTABLE_PARAMETERS),
}

ALTERNATIVES = {
    "kind": lambda kind: "unordered" if kind == "ordered" else "ordered",
    "split_rule": lambda rule: "concordance" if rule == "logrank" else "logrank",
    "ties": lambda ties: "breslow" if ties == "efron" else "efron",
    "seed": lambda seed: str(int(seed) + 1),
    "fingerprint": lambda digest: digest[::-1],
    "solver": lambda name: "cph" if name == "fast" else "fast",
    "estimator": lambda name: name[5:] if "Tuned" in name else f"Tuned{name}",
    "max_features": lambda value: 1 if value != 1 else 2,
}
"""Valid values for the fields where the change of `alter_value` would not load."""
REPLACEMENTS_FOR_EMPTY = {
    "limits": [-1e3, 1e3],
    "unused_labels": ["other"],
    "labels": ["other"],
    "scores": [0.5, 1.0],
    "causes": ["other"],
    "max_samples": 0.9,
    "min_split_statistic": 4.5,
    "horizon": 0.5,
    "oob_score": 0.5,
    "fill": 0.5,
    "trials": {"index": {"name": None, "type": "int64", "values": []}, "columns": []},
    "follow_up": {"n_rows": 1, "has_subjects": False},
}


def simulate_table(n_rows=160):
    """Return predictors that use every part of the encoding, and times."""
    rng = np.random.default_rng(0)
    site, is_sick = rng.integers(40, size=n_rows), rng.random(n_rows) < 0.3
    X = pd.DataFrame(
        {
            "age": np.append(1e5, rng.normal(60, 10, n_rows - 1)),
            "laboratory": np.where(is_sick, np.nan, rng.normal(size=n_rows)),
            "site": pd.Categorical([f"site {k}" for k in site]),
            "stage": pd.Categorical(rng.choice(["I", "II"], n_rows), ["II", "I", "III"], True),
            "smokes": rng.random(n_rows) < 0.3,
        }
    )
    return X, rng.exponential(size=n_rows) / (1 + 9 * is_sick) / (1 + 3 * (site % 2))


@cache
def create_case(name):
    """Return a small fitted model, and the arguments of its fit."""
    if name.startswith("version_1/"):
        cohort = json.loads((VERSION_1_DIRECTORY / "cohort.json").read_text())
        with warnings.catch_warnings(action="ignore"):
            model = load(VERSION_1_DIRECTORY / f"{name.removeprefix('version_1/')}.orsf")
        model.set_params(backend="numpy")
        y = survival_target(cohort["time"], cohort["event"])
        return model, (pd.DataFrame(cohort["X"]), y, cohort["weight"])
    (X, time), rows = simulate_table(), np.arange(160)
    y, weight = survival_target(time, rows % 5 > 0), 1 + rows % 3 / 4
    options = {"oob_score": True, "backend": "numpy", "random_state": 1}
    if name == "plain":
        model = ObliqueSurvivalForest(2, solver=CphSolver(max_steps=2), **options)
        arguments = X, y, weight, rows // 2
    elif name == "tuned":
        candidates = [
            {"min_samples_leaf": 15},
            {"min_samples_leaf": 16, "n_cuts": 1},
            {"min_samples_split": 50},
        ]
        model = TunedObliqueSurvivalForest(
            3, candidates=candidates, n_kept=2, n_trial_trees=3, **options
        )
        arguments = X[["age", "laboratory"]][:70], y[:70]
    else:
        cause = np.where(rows % 2, np.where(rows % 3, "death", "relapse"), "none")
        entry = np.where(rows % 2, np.roll(time, 1), 0)
        y = competing_risks_target(entry + time, cause, entry, censored="none")
        model = ObliqueCompetingRisksForest(2, min_split_statistic=2, check_leaks=False, **options)
        arguments = X[["laboratory", "site"]], y, weight, rows // 2
    with warnings.catch_warnings(action="ignore"):  # Few trees leave some rows always in bag.
        return model.fit(*arguments), arguments


def unpack_model(model, directory):
    model.save(directory / "model.orsf")
    return UnpackedModel((directory / "model.orsf").read_bytes())


def iterate_fields(value, path=()):
    """Yield the path of every scalar or empty value. Of a list, only the last few items."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from iterate_fields(item, (*path, key))
    elif isinstance(value, list) and value:
        for index in range(len(value))[-(7 if isinstance(value[0], dict) else 1) :]:
            yield from iterate_fields(value[index], (*path, index))
    elif value != {}:
        yield path


def alter_value(name, value):
    if value is None or value == []:
        return REPLACEMENTS_FOR_EMPTY.get(name, 1)
    if name in ALTERNATIVES:
        return ALTERNATIVES[name](value)
    if isinstance(value, str):
        return f"{value}x"
    if isinstance(value, bool):
        return not value
    return value + 1 if isinstance(value, int) else value * 0.999 - 1e-4


def iterate_altered_files(file):
    """Yield each field's name, with `file` altered in that field until the next is requested."""
    for *parents, key in list(iterate_fields(file.document)):
        field = "/".join(str(part) for part in (*parents, key) if not isinstance(part, int))
        if field not in EXEMPT_FIELDS:
            parent = reduce(lambda value, part: value[part], parents, file.document)
            original = parent[key]
            parent[key] = alter_value(key, original)
            yield "/".join(map(str, [*parents, key]))
            parent[key] = original
    for name, array in list(file.arrays.items()):
        altered, index = array.copy(), np.abs(array).argmax()
        value = altered.flat[index].item()
        altered.flat[index] = 1 - value if array.dtype == np.uint8 else alter_value("", value)
        file.arrays[name] = altered
        yield name
        file.arrays[name] = array


def is_detected(path, arguments):
    """Return whether the file does not load, the data are rejected, or the audit fails."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return not audit(load(path), *arguments).passed
    except ValueError as error:
        messages = "training data", "training column", "Unknown solver", "must be", "exported"
        if isinstance(error, ModelFileError) or any(text in str(error) for text in messages):
            return True
        raise


@pytest.mark.parametrize(
    "name",
    [
        "plain",
        "tuned",
        "pooled",
        "version_1/plain",
        "version_1/release_plain",
        "version_1/release_tuned",
    ],
)
def test_audit_saved_model_passes(name, tmp_path):
    model, arguments = create_case(name)
    assert not is_detected(unpack_model(model, tmp_path).pack(tmp_path / "copy.orsf"), arguments)


@pytest.mark.parametrize("name", ["plain", "tuned", "pooled", "version_1/release_plain"])
def test_audit_with_each_field_altered_fails(name, tmp_path):
    model, arguments = create_case(name)
    file, path = unpack_model(model, tmp_path), tmp_path / "altered.orsf"
    fields = iterate_altered_files(file)
    assert [field for field in fields if not is_detected(file.pack(path), arguments)] == []


def test_audit_of_version_1_with_altered_trial_score_fails():
    model, arguments = create_case("version_1/release_tuned")
    model, trials = copy.copy(model), model.trials_
    replace_fitted(model, trials=trials.assign(oob_ipa=trials["oob_ipa"] + 1e-5))
    assert audit(model, *arguments).faults[0].field == "trials['oob_ipa'][0]"


def test_cases_have_every_field_parameter_and_array(tmp_path):
    names, documents = set(), []
    for model, _ in map(create_case, ["plain", "tuned", "pooled"]):
        file = unpack_model(model, tmp_path)
        assert set(file.document["parameters"]) == set(signature(type(model)).parameters)
        names.update(chain.from_iterable(iterate_fields(file.document)))
        documents.append(file.document)
    fields = {name for record in schema.Record.__subclasses__() for name in record.model_fields}
    assert fields - names == {"notes"}  # tests/cli/test_audit.py alters the stored file options.
    columns = documents[0]["columns"]
    assert all(any(c[name] for c in columns) for name in ("limits", "scores", "has_indicator"))
    every_array = parse_document(json.dumps(documents[2]).encode()).compute_layouts()
    assert {"subject", "incidence", "member_row", "follow_up_subject"} <= set(every_array)


@pytest.mark.parametrize(("name", "value"), ADJUSTABLE_PARAMETERS.items())
def test_audit_with_adjustable_parameter_changed_passes(name, value):
    model, arguments = create_case("plain")
    assert audit(copy.copy(model).set_params(**{name: value}), *arguments).passed


@pytest.mark.parametrize("is_fingerprint_updated", [False, True])
def test_audit_with_altered_imputation_value_names_it(is_fingerprint_updated):
    model, arguments = create_case("plain")
    model, encoding = copy.copy(model), model.encoding_
    centre = encoding.centre + (np.array(encoding.encoded_names) == "laboratory")
    replace_fitted(model, encoding=replace(encoding, centre=centre))
    if is_fingerprint_updated:
        rows = model.encode_data(*arguments[:3]).require_outcomes()
        replace_fitted(model, training=TrainingRecord.of(rows))
    report = audit(model, *arguments)
    assert "The model's centre of column 'laboratory' is incorrect: it is " in str(report)


@pytest.mark.parametrize(("index", "field"), [(1, "parameter n_estimators"), (0, "numbering")])
def test_audit_with_removed_tree_fails(index, field):
    model, arguments = create_case("tuned")
    model, blocks = copy.copy(model), list(model.forest_.blocks)
    del blocks[index]
    replace_fitted(model, trees=replace(model.forest_, blocks=tuple(blocks)))
    if field == "numbering":
        model.set_params(n_estimators=model.forest_.n_trees)
    assert audit(model, *arguments).faults[0].field.startswith(field)


def test_audit_with_other_groups_fails_and_without_groups_says_so():
    model, (X, y, weight, groups) = create_case("plain")
    assert audit(model, X, y, weight, groups[::-1] * 2).unchecked == ()
    assert audit(model, X, y, weight, np.roll(groups, 1)).faults[0].field == "subject of row 1"
    assert "Not checked: whether the stored subjects" in str(audit(model, X, y, weight))


def test_audit_with_same_values_in_other_types_passes_and_lists_what_is_undeclared():
    model, (X, *rest) = create_case("plain")
    report = audit(model, X.astype(object).assign(extra=0).iloc[:, ::-1], *rest)
    assert report.passed
    assert report.unchecked == ("the unused categories of 'stage', which the data do not declare",)


def test_audit_with_label_in_other_case_fails():
    X = pd.DataFrame({"sex": ["male", "female"] * 20})
    y = survival_target(np.arange(40) % 2 * 50 + np.arange(40), np.ones(40, bool))
    model = ObliqueSurvivalForest(1, backend="numpy", check_leaks=False).fit(
        X.replace("male", "mALE"), y
    )
    assert "it is 'mALE', not 'male'" in str(audit(model, X, y))
