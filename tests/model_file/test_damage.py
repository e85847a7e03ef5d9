"""A damaged or edited file is rejected, or else loads as a forest that is safe to run."""

import copy
import io
import itertools
import json
import os
import pickle
import tracemalloc
import warnings
import zipfile

import numpy as np
import pytest

from orsf_ref import ObliqueSurvivalForest, TunedObliqueSurvivalForest, load
from orsf_ref.core import TreeArrays
from orsf_ref.core.tree_validation import find_reference_error
from orsf_ref.model_file import ModelFileError
from orsf_ref_solvers import FastSolver
from tests.cohorts import replace_fitted

INT32_MAX, INT32_MIN = 2**31 - 1, -(2**31)


def try_load(path):
    try:
        return load(path)
    except ModelFileError:
        return None


def assert_rejected(path, message):
    with pytest.raises(ModelFileError, match=message) as error:
        load(path)
    assert str(error.value).startswith(f"Cannot load {str(path)!r}: ")


def read_members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_load_truncated_file_raises(content, path):
    ends = [*range(0, len(content), 211), *range(len(content) - 30, len(content))]
    for end in ends:
        path.write_bytes(content[:end])
        assert_rejected(path, "truncated")


def test_load_with_changed_byte_raises_or_reads_same_members(content, path):
    """Only bytes that no reader uses, such as a member's date, may change unnoticed."""
    rng, directory = np.random.default_rng(0), content.index(b"PK\x01\x02")
    indices = [*rng.integers(directory, size=200), *rng.integers(directory, len(content), size=300)]
    rejected_count = 0
    for index in indices:
        changed = bytearray(content)
        changed[index] ^= rng.integers(1, 256)
        path.write_bytes(changed)
        if try_load(path):
            assert read_members(changed) == read_members(content)
        else:
            rejected_count += 1
    assert rejected_count > len(indices) / 2


def test_load_other_file_type_raises(content, path):
    path.write_bytes(pickle.dumps({"a": 1}))
    assert_rejected(path, "not a model file")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("sheet.xml", "")
    assert_rejected(path, "has no model.json")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", bytes(10**6))
    assert_rejected(path, "a compressed zip")
    assert_rejected(os.devnull, "not a regular file")
    with pytest.raises(FileNotFoundError):
        load(path.with_name("absent"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not JSON"),
        (b"\xff", "not JSON"),
        ("[NaN]", "not JSON"),
        ("9" * 5000, "not JSON"),
        ("[" * 100_000, "nested too deeply"),
        ("[]", "not an orsf-ref model"),
        ('{"format": "orsf-ref model", "version": "1"}', "no valid version"),
        ('{"format": "orsf-ref model", "version": 3}', "version 3, .* Upgrade orsf-ref"),
        ('{"format": "orsf-ref model", "version": 1}', "written_by.* Field required"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_load_invalid_document_raises(text, message, content, unpack, path):
    assert_rejected(unpack(content).pack(path, text), message)


def test_load_file_written_by_numpy_succeeds(content, unpack, path):
    load(unpack(content).pack(path)).save(path)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    "change",
    [
        lambda children: children.astype(np.int64),
        lambda children: children.astype(">i4"),
        lambda children: children.astype(object),
        lambda children: children[:-1],
        lambda children: children.ravel(),
        np.asfortranarray,
    ],
)
def test_load_array_with_wrong_type_or_shape_raises(change, content, unpack, path):
    file = unpack(content)
    file.arrays["children"] = change(file.arrays["children"])
    assert_rejected(file.pack(path), "children.npy is not an array of type <i4")


def pack_with_root_header(file, path, header):
    """Write `file` with `header` as the .npy header text of the array `root`."""
    root, text = file.arrays.pop("root"), header.encode()
    prefix = np.lib.format.magic(1, 0) + len(text).to_bytes(2, "little")
    with zipfile.ZipFile(file.pack(path), "a") as archive:
        archive.writestr("root.npy", prefix + text + root.tobytes())
    return path


def test_load_array_header_without_padding_succeeds(content, unpack, path):
    header = "{'descr': '<i4', 'fortran_order': False, 'shape': (4,), }\n"
    load(pack_with_root_header(unpack(content), path, header)).save(path)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    "header",
    [
        "",
        "{'descr': '<i4'",
        "{[]: 0}",
        "dict(descr='<i4', fortran_order=False, shape=(4,))",
        "{'descr': (), 'fortran_order': False, 'shape': (4,)}",
        "{'descr': ('<i4', [('a', '<i4')]), 'fortran_order': False, 'shape': (4,)}",
        "-" * 9000 + "1",
        " " * 20_000,
    ],
    ids=lambda header: header[:20],
)
def test_load_malformed_array_header_raises(header, content, unpack, path):
    assert_rejected(pack_with_root_header(unpack(content), path, header), r"root\.npy (has|is not)")


def test_load_with_overstated_size_raises_before_allocating(content, unpack, path):
    file = unpack(content)
    file.document["blocks"][0]["n_steps"] = INT32_MAX
    del file.arrays["tick"]
    header = {"descr": "<i4", "fortran_order": False, "shape": (INT32_MAX,)}
    np.lib.format.write_array_header_1_0(header_bytes := io.BytesIO(), header)
    for size, message in (128, "tick.npy is not an array"), (128 + 4 * INT32_MAX, "shorter than"):
        with zipfile.ZipFile(file.pack(path), "a") as archive:
            archive.writestr("tick.npy", header_bytes.getvalue())
            archive.getinfo("tick.npy").file_size = size
        tracemalloc.start()
        assert_rejected(path, message)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 10**7


@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("first_leaf", 1, 0, "first_leaf does not rise"),
        ("first_leaf", 1, 1, "each leaf once"),
        ("root", 0, INT32_MAX, "node that does not exist"),
        ("root", 1, 0, "each leaf once"),
        ("children", 0, INT32_MIN, "node that does not exist"),
        ("children", 0, 0, "leads back"),
        ("children", 1, -1, "each leaf once"),
        ("first_term", 1, 0, "first_term does not rise"),
        ("first_term", -1, INT32_MAX, "first_term does not rise"),
        ("first_step", 0, -1, "first_step does not rise"),
        ("first_step", 1, INT32_MIN, "first_step does not rise"),
        ("first_step", slice(1, 9), 0, "ticks do not ascend"),
        ("column", 0, -1, "column that does not exist"),
        ("column", 0, 16, "column that does not exist"),
        ("coefficient", 0, np.inf, "coefficient is not finite"),
        ("threshold", 0, np.nan, "threshold is not finite"),
        ("tick", 0, -1, "time that does not exist"),
        ("tick", -1, 150, "time that does not exist"),
        ("tick", slice(None), 3, "ticks do not ascend"),
        ("survival", 0, 1.1, "survival curve"),
        ("survival", slice(None, None, 2), 0, "survival curve"),
        ("cumulative_hazard", 0, np.nan, "cumulative hazard"),
        ("cumulative_hazard", 0, 1.5, "cumulative hazard"),
        ("significant", 0, INT32_MAX, "significant terms"),
        ("event_times", 1, 0, "do not ascend"),
        ("event_times", -1, 1e9, "outside the follow-up"),
        ("centre", 0, np.nan, "centre is not finite"),
        ("scale", 0, 0, "scale is not positive"),
        ("leaf_weight", 0, 0, "weight is not a positive number"),
        ("leaf_weight", -1, np.nan, "weight is not a positive number"),
        ("varies", 0, 2, "other than 0 and 1"),
    ],
)
def test_load_invalid_array_value_names_the_problem(
    name, index, value, message, content, unpack, path
):
    file = unpack(content)
    file.arrays[name].reshape(-1)[index] = value
    assert_rejected(file.pack(path), message)


def is_preorder(first_leaf, root, children):
    """Return whether a traversal visits the splits 0, 1, ... and the leaves 0, 1, ... in order."""
    n_splits = n_leaves = 0
    for root_node, end in zip(root, first_leaf[1:], strict=True):
        stack = [root_node]
        while stack:
            node = stack.pop()
            if node == ~n_leaves:
                n_leaves += 1
            elif node == n_splits < len(children):
                stack += [children[node][1], children[node][0]]
                n_splits += 1
            else:
                return False
        if n_leaves != end:
            return False
    return True


def is_accepted(first_leaf, root, children):
    arrays = [np.array(values, np.int32) for values in (first_leaf, root, children)]
    return find_reference_error(TreeArrays(*arrays, np.zeros(len(children)), *[None] * 7)) is None


def test_tree_validation_with_two_splits_accepts_only_both_trees():
    structures = itertools.product(range(-3, 2), repeat=5)
    passed = {w for w in structures if is_accepted([0, 3], w[:1], [w[1:3], w[3:]])}
    assert passed == {(0, -1, 1, -2, -3), (0, 1, -3, -1, -2)}


@pytest.mark.parametrize(
    ("first_leaf", "root", "n_forests"), [([0, 4], [0], 5), ([0, 2, 5], [0, 1], 2)]
)
def test_tree_validation_with_three_splits_matches_traversal(first_leaf, root, n_forests):
    """Try every way for 3 splits to use each node once. The valid counts are Catalan numbers."""
    n_passed = 0
    for nodes in itertools.permutations(set(range(-first_leaf[-1], 3)) - set(root)):
        trees = first_leaf, root, [nodes[:2], nodes[2:4], nodes[4:]]
        assert is_accepted(*trees) == is_preorder(*trees)
        n_passed += is_preorder(*trees)
    assert n_passed == n_forests


def assert_predicts_safely(forest, X):
    """Predict on both backends, which must reach the same leaves and give probabilities."""
    leaves = []
    for backend in "numpy", "numba":
        forest.set_params(backend=backend)
        survival = forest.predict_survival(X, [0, forest.max_time_])
        assert ((survival > -1e-8) & (survival < 1 + 1e-8)).all()
        assert np.isfinite(forest.predict(X)).all()
        leaves.append(forest.apply(X))
    assert (leaves[0] == leaves[1]).all()


def test_load_randomly_edited_array_raises_or_predicts_safely(content, cohort, unpack, path):
    rng, file, n_loaded = np.random.default_rng(1), unpack(content), 0
    originals = dict(file.arrays)
    for name, original in [*originals.items()] * 25:
        values = original.copy().reshape(-1)
        i, j = rng.integers(len(values), size=2)
        extremes = [INT32_MAX, INT32_MIN] if values.dtype.kind in "iu" else [np.nan, -np.inf]
        value = rng.choice([values[j], int(values[i]) + 1, int(values[i]) - 1, 0, -1, *extremes])
        values[i] = np.array(value).astype(values.dtype)
        file.arrays = {**originals, name: values.reshape(original.shape)}
        if forest := try_load(file.pack(path)):
            n_loaded += not name.startswith("range_")
            assert_predicts_safely(forest, cohort[0][:30])
    assert 30 < n_loaded < 200


def walk_key_paths(data, path=()):
    """Yield the path to every value. Of a list, only the first three items are visited."""
    yield path
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data))[:3]:
            yield from walk_key_paths(data[key], (*path, key))


def test_load_randomly_edited_document_raises_or_predicts_safely(cohort, unpack, path):
    tuned = TunedObliqueSurvivalForest(25, solver=FastSolver(), random_state=0).fit(*cohort)
    replace_fitted(tuned, trials=tuned.trials_.iloc[:2])
    tuned.save(path)
    rng, file, n_loaded = np.random.default_rng(2), unpack(path.read_bytes()), 0
    values = [None, True, -1, 0, 1, INT32_MAX, 10**400, 0.5, 1e308, "", "os.system", [], [[1]], {}]
    values += [{"float": "nan"}, {"array": [1, 2]}, {"tuple": [[]]}, {"unsaved": "x"}]
    for *key_path, key in list(walk_key_paths(file.document))[1:]:
        for choice in rng.choice(len(values), size=2, replace=False):
            parent = document = copy.deepcopy(file.document)
            for step in key_path:
                parent = parent[step]
            parent[key] = values[choice]
            if forest := try_load(file.pack(path, json.dumps(document))):
                n_loaded += 1
                forest.summary()
                with warnings.catch_warnings(action="ignore"):
                    try:
                        assert np.isfinite(forest.predict(cohort[0][:30])).all()
                    except ValueError as error:  # A changed name or label no longer fits X.
                        assert "column" in str(error).lower()  # noqa: PT017
    assert 30 < n_loaded < 250


@pytest.mark.parametrize(
    ("key_path", "value", "message"),
    [
        (["estimator"], "load", "estimator"),
        (["parameters", "fit"], 1, "has no parameters"),
        (["parameters", "n_jobs"], "all", "n_jobs"),
        (["parameters", "extrapolate"], "no", "extrapolate"),
        (["blocks", 0, "seed"], str(2**64), "more than 64 bits"),
        (["blocks", 0, "n_trees"], 10**7, "too many trees"),
        (["blocks", 0, "settings", "max_samples"], 10**9, "max_samples exceeds"),
        (["blocks", 0, "settings", "max_features"], 10**9, "max_features is too large"),
        (["blocks", 0, "settings", "n_cuts"], 10**9, "n_cuts"),
        (["blocks", 0, "settings", "min_samples_leaf"], 0, "min_samples_leaf"),
        (["columns", 1, "name"], "age", "two columns have the same name"),
        (["columns", 3, "fill"], "IV", "not among the labels"),
        (["columns", 3, "labels"], ["I", "II", "III", "I"], "label is repeated"),
        (["columns", 3, "kind"], "unordered", "encode to 17 numbers, not 16"),
        (["columns", 3, "scores"], [0.1], "scores do not match"),
        (["columns", 0, "limits"], [2.0, 1.0], "limits are not an interval"),
        (["columns", 3, "unused_labels"], ["I"], "label is repeated"),
        (["columns", 8, "has_indicator"], True, "empty column has an indicator"),
        (["parameters", "missing"], "drop", "missing must be one of"),
        (["columns", 4, "labels", 0], 10**400, "too large"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_load_invalid_field_names_the_problem(key_path, value, message, content, unpack, path):
    file = unpack(content)
    parent = file.document
    for step in key_path[:-1]:
        parent = parent[step]
    parent[key_path[-1]] = value
    assert_rejected(file.pack(path), message)


@pytest.mark.parametrize(("number", "message"), [(-1, "out of range"), (0, "exceeds the subjects")])
def test_load_invalid_subjects_names_the_problem(number, message, cohort, unpack, path):
    ObliqueSurvivalForest(2, random_state=0).fit(*cohort, groups=np.arange(150) // 3).save(path)
    file = unpack(path.read_bytes())
    file.arrays["subject"][:] = number
    assert_rejected(file.pack(path), message)
