"""Both fast backends reject invalid arguments before they index an array.

The invalid calls run in a child process, so a segmentation fault fails one test and names its call.
"""

import gc
import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from orsf_ref import registry
from orsf_ref.core import Cohort, NumpyBackend, Outcome, Settings, TreeArrays, argument_checks
from orsf_ref.core.arrays import make_read_only
from orsf_ref.core.backend import sum_leaf_values
from orsf_ref.core.reroute import Perturbation
from orsf_ref.core.sweep import Grid
from orsf_ref.core.trees import MaskedTrees
from orsf_ref_solvers import FastSolver
from tests.cohorts import simulate

X, Y = simulate(60, 4)
COHORT, SETTINGS = Cohort.of(X, Y["time"], Y["event"], np.ones(60)), Settings(4, 60)
TREES = NumpyBackend().grow(COHORT, SETTINGS, FastSolver(), 0, range(3)).arrays
VALUES, USE = np.ones((TREES.first_leaf[-1], 2)), np.ones((3, 60), bool)
PERTURBATION = Perturbation(np.arange(4), -1.0, X, np.tile(np.arange(60), (3, 1)))
GRID = Grid(0, np.arange(3.0))


def create_valid_arguments():
    part = MaskedTrees(TREES, USE)
    growth = {"cohort": COHORT, "settings": SETTINGS, "solver": FastSolver(), "seed": 0}
    inputs = {"values": VALUES, "x": X}
    return {
        "grow": {**growth, "trees": range(2)},
        "find_leaves": {"trees": TREES, "x": X, "use": USE},
        "sum_curves": {"parts": [part], "curve": "survival", "x": X, "ticks": np.arange(3)},
        "sum_leaf_values": {"parts": [part, part], "tables": [VALUES, VALUES], "x": X},
        "reroute": {
            "trees": TREES,
            **inputs,
            "perturbation": PERTURBATION,
            "total": np.zeros((60, 5, 2)),
        },
        "sweep": {"part": part, **inputs, "grid": GRID, "change": np.zeros((60, 4, 2))},
    }


def iterate_invalid_arrays(array, is_ordered=True):
    """Yield `array` with a wrong type, dtype, byte order, rank, last axis and memory order."""
    yield from (None, array.tolist(), array.astype(np.float32), array[None], array[..., :0])
    if array.itemsize > 1:
        yield array.astype(array.dtype.newbyteorder())
    if is_ordered:
        yield array.repeat(2, axis=-1)[..., ::2]


def set_first(array, value):
    result = array.copy()
    result.flat[0] = value
    return make_read_only(result)


def iterate_invalid_trees():
    yield from (tuple(TREES), TREES._replace(root=TREES.root[:0], first_leaf=TREES.first_leaf[:1]))
    for name, array in TREES._asdict().items():
        values = [-(2**30)] if name in ("tick", "column") else [-(2**30), 2**30]
        values = values if array.dtype.kind == "i" else [np.nan]
        invalid = [*iterate_invalid_arrays(array), array[:-1], array.astype(np.int64)]
        invalid += [set_first(array, value) for value in values]
        yield from (TREES._replace(**{name: other}) for other in invalid)
    yield TREES._replace(children=set_first(TREES.children, 0))  # A cycle.
    yield TREES._replace(tick=TREES.tick[::-1].copy())
    yield TREES._replace(root=TREES.root[1:], first_leaf=TREES.first_leaf[:-1])


def iterate_invalid_cohorts():
    yield X
    for name in "x", "weight", "tick":
        array = getattr(COHORT, name)
        invalid = [*iterate_invalid_arrays(array), array[:-1]]
        invalid.append(set_first(array, 2**30 if name == "tick" else np.nan))
        yield from (replace(COHORT, **{name: other}) for other in invalid)
    time, event = COHORT.time, COHORT.event
    yield replace(COHORT, event_times=COHORT.event_times[:-1])
    for outcome in [
        Outcome(time[::-1].copy(), event),
        Outcome(np.ones(60), event),
        Outcome(time, event.astype(int)),
        Outcome(time, event[:-1]),
        Outcome(time, event, np.arange(59)),
        Outcome(time, event, np.arange(60) - 1),
    ]:
        yield replace(COHORT, outcome=outcome)


def list_invalid_values(method):
    """Return, for each parameter of `method`, values that are invalid among its valid arguments."""
    masks = [*list(iterate_invalid_arrays(USE))[1:], USE[:2], USE.T.copy(), USE.view(np.uint8)]
    parts = [MaskedTrees(trees) for trees in iterate_invalid_trees()]
    parts += [TREES, *(MaskedTrees(TREES, mask) for mask in masks)]
    part, tables = MaskedTrees(TREES), [*iterate_invalid_arrays(VALUES, False), VALUES[:-1]]
    perturbations = [
        PERTURBATION._replace(**{name: other})
        for name, value in [("variable", 4), ("source_row", 60), ("source_values", None)]
        for array in [getattr(PERTURBATION, name)]
        for other in (
            *iterate_invalid_arrays(array, False),
            array[:-1],
            *([] if value is None else [set_first(array, value), set_first(array, -2)]),
        )
    ]
    settings = [{name: -1} for name in vars(SETTINGS) if name != "bootstrap"]
    settings += [{"max_samples": 501}, {"max_samples": 0.5}, {"min_samples_leaf": 0}, {"n_cuts": 0}]
    valid = create_valid_arguments()[method]
    invalid = {
        "cohort": iterate_invalid_cohorts(),
        "settings": [None, *(replace(SETTINGS, **change) for change in settings)],
        "seed": [-1, 2**64, 0.5],
        "trees": [[0], range(0), range(-1, 1), range(0, 4, 2)]
        if method == "grow"
        else iterate_invalid_trees(),
        "x": [*iterate_invalid_arrays(X), X[:, :3].copy(), X[:0], X[:-1], np.asfortranarray(X)],
        "use": masks,
        "part": parts,
        "parts": [[part, other] for other in parts],
        "curve": ["tick", None],
        "ticks": [*iterate_invalid_arrays(np.arange(3), False), np.array([1, 0])],
        "tables": [[], [VALUES], [VALUES] * 3, [VALUES, VALUES[:, :1]]]
        + [pair for t in tables for pair in ([t, VALUES], [VALUES, t])],
        "values": [*iterate_invalid_arrays(VALUES), VALUES[:-1], np.asfortranarray(VALUES)],
        "perturbation": [tuple(PERTURBATION), PERTURBATION._replace(sign=None), *perturbations],
        "grid": [tuple(GRID), GRID._replace(column=4), GRID._replace(column=-1)]
        + [Grid(0, p) for p in (*iterate_invalid_arrays(GRID.points, False), -GRID.points)],
    }
    for name in valid.keys() & {"total", "change"}:
        output = valid[name]
        invalid[name] = [*iterate_invalid_arrays(output), make_read_only(output)]
        invalid[name] += [output[:-1], output[:, :-1].copy(), output[..., :1].copy()]
    return {name: list(invalid[name]) for name in valid if name != "solver"}


def report_invalid_calls(backend_name):
    """Print each invalid call before it starts, and then its exception, as lines of JSON."""
    backend = registry.get_backend(backend_name)
    for method, valid in create_valid_arguments().items():
        call = getattr(backend, method, partial(sum_leaf_values, backend))
        call(**valid)
        for name, values in list_invalid_values(method).items():
            for index, value in enumerate(values):
                print(f"{method}, {name}, value {index}", file=sys.stderr, flush=True)
                try:
                    call(**{**valid, name: value})
                    message = "no error"
                except (TypeError, ValueError) as error:
                    message = str(error)
                print(json.dumps([method, name, index, message]))


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_backend_method_with_invalid_argument_raises_before_indexing(backend):
    code = f"import tests.core.test_argument_checks as t; t.report_invalid_calls({backend!r})"
    process = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stderr[-2000:]
    results = [json.loads(line) for line in process.stdout.splitlines()]
    assert len(results) > 800
    unclear = [r for r in results if not any(s in r[-1] for s in (" must ", " is malformed: "))]
    assert unclear == []


def test_find_leaves_with_too_few_columns_names_both_counts():
    with pytest.raises(ValueError, match="x must have at least 4 columns; got 3"):
        NumpyBackend().find_leaves(TREES, X[:, :3].copy())


def test_numba_grow_with_unsupported_solver_raises():
    with pytest.raises(TypeError, match="solver must be built in or compiled; got str"):
        registry.get_backend("numba").grow(COHORT, SETTINGS, "fast", 0, range(1))


@pytest.mark.parametrize(("start", "stop"), [(0, 1), (1, 2), (1, 3)])
def test_find_leaves_with_subset_of_trees_returns_their_leaves(start, stop):
    subset = TREES._replace(
        root=TREES.root[start:stop], first_leaf=TREES.first_leaf[start : stop + 1]
    )
    expected = NumpyBackend().find_leaves(TREES, X)[start:stop]
    np.testing.assert_array_equal(NumpyBackend().find_leaves(subset, X), expected)


def test_validate_routing_with_read_only_trees_checks_contents_once(monkeypatch):
    calls = []
    monkeypatch.setattr(argument_checks, "find_tick_error", calls.append)
    trees = TreeArrays._make(make_read_only(array.copy()) for array in TREES)
    for _ in range(3):
        argument_checks.validate_routing(trees, X)
    assert len(calls) == 1

    key = tuple(map(id, trees[2:]))
    assert key in argument_checks._valid_trees
    del trees, calls[0]
    gc.collect()
    assert key not in argument_checks._valid_trees  # Another array may reuse an id.


def test_validate_routing_after_writable_trees_change_raises():
    trees = TreeArrays._make(array.copy() for array in TREES)
    argument_checks.validate_routing(trees, X)
    trees.children[0, 0] = 10**6
    with pytest.raises(ValueError, match="trees is malformed: a node that does not exist"):
        argument_checks.validate_routing(trees, X)
