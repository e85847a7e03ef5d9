"""Saving and loading preserves the whole estimator."""

import pickle
import subprocess
import sys
from dataclasses import asdict, astuple, replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from orsf_ref import (
    ObliqueSurvivalForest,
    TunedObliqueSurvivalForest,
    audit,
    load,
    node_solver,
    registry,
    survival_target,
)
from orsf_ref.core import NumpyBackend
from orsf_ref.model_file import ModelFileError
from orsf_ref_solvers import CphSolver, FastSolver
from tests.cohorts import replace_fitted

TIMES = [0, 0.1, 0.5, 1.5]


def save_and_load(forest, path, **options):
    forest.save(path, **options)
    return load(path)


def predict_all(forest, X):
    methods = forest.predict_survival, forest.predict_cumulative_hazard
    results = [forest.predict(X), forest.apply(X), forest.predict_restricted_mean(X, TIMES)]
    return [result.tobytes() for result in results + [method(X, TIMES) for method in methods]]


def get_state(forest):
    """Return every attribute, in a form that distinguishes 1, 1.0 and True."""
    attributes = {**vars(forest), **vars(forest.fitted_forest_)}
    del attributes["fitted_forest_"]
    trees, encoding = attributes.pop("trees"), attributes.pop("encoding")
    if attributes["trials"] is not None:
        attributes["trials"] = attributes["trials"].to_dict(), attributes["trials"].dtypes.to_dict()
    arrays = [trees.event_times, encoding.centre, encoding.scale, encoding.varies]
    arrays += [array for block in trees.blocks for array in (*block.arrays, block.significant)]
    arrays += [block.leaf_weight for block in trees.blocks if block.leaf_weight is not None]
    arrays += astuple(encoding.ranges)
    return (
        repr(sorted(attributes.items())),
        repr([encoding.columns, encoding.has_names, trees.max_time]),
        repr([(block.settings, block.seed, block.trees) for block in trees.blocks]),
        [(array.dtype, array.shape, array.tobytes()) for array in arrays],
    )


@pytest.mark.parametrize(
    "forest",
    [
        ObliqueSurvivalForest(30, backend="numpy", oob_score=True, random_state=2**64 - 1),
        ObliqueSurvivalForest(50, backend="numba", max_features=0.5, n_jobs=-1, random_state=0),
        ObliqueSurvivalForest(3, solver=CphSolver("breslow", 3), extrapolate=True, random_state=0),
        ObliqueSurvivalForest(3, bootstrap=False, max_samples=0.5, split_rule="concordance"),
        ObliqueSurvivalForest(3, min_samples_split=10**6, random_state=0),
        TunedObliqueSurvivalForest(30, random_state=0),
    ],
    ids=["numpy", "numba", "solver object", "subsample", "no splits", "tuned"],
)
def test_round_trip_preserves_state_and_predictions_exactly(forest, cohort, path):
    forest.fit(*cohort)
    for copy in save_and_load(forest, path), pickle.loads(pickle.dumps(load(path))):
        assert type(copy) is type(forest)
        assert get_state(copy) == get_state(forest)
        assert predict_all(copy, cohort[0]) == predict_all(forest, cohort[0])
        assert not copy.forest_.blocks[0].arrays.children.flags.writeable
    first_content = path.read_bytes()
    copy.save(path)
    assert path.read_bytes() == first_content


def test_loaded_forest_supports_out_of_bag_predictions_and_audit(cohort, path):
    forest = ObliqueSurvivalForest(25, solver=FastSolver("breslow"), random_state=0).fit(*cohort)
    copy = save_and_load(forest, path)
    assert (copy.out_of_bag(*cohort).predict() == forest.out_of_bag(*cohort).predict()).all()
    assert audit(
        save_and_load(forest.set_params(n_estimators=2).fit(*cohort), path), *cohort
    ).passed


def test_round_trip_without_column_names_or_steps_preserves_predictions(path):
    X, y = np.arange(40.0).reshape(20, 2), survival_target(np.arange(20.0), np.arange(20) == 9)
    forest = ObliqueSurvivalForest(1, max_samples=1, random_state=0).fit(X, y)
    assert len(forest.forest_.blocks[0].arrays.tick) == 0
    assert predict_all(save_and_load(forest, path), X) == predict_all(forest, X)
    assert not hasattr(load(path), "feature_names_in_")


@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
def test_round_trip_replaces_generator_with_its_seed(generator, cohort, path):
    forest = ObliqueSurvivalForest(np.int64(3), random_state=generator(1)).fit(*cohort)
    refitted = clone(save_and_load(forest, path)).fit(*cohort)
    assert predict_all(refitted, cohort[0]) == predict_all(forest, cohort[0])


def test_round_trip_of_subclass_returns_base_estimator(cohort, path):
    class Subclass(ObliqueSurvivalForest):
        pass

    assert type(save_and_load(Subclass(1).fit(*cohort), path)) is ObliqueSurvivalForest


def test_round_trip_of_trials_preserves_types_missing_values_and_index(cohort, path):
    forest = TunedObliqueSurvivalForest(30, random_state=0).fit(*cohort)
    columns = {"n": [1, 2], "x": [np.nan, -np.inf], "b": [True, False], "s": ["a", "b"]}
    replace_fitted(
        forest, trials=pd.DataFrame({**columns, "o": [None, (1, "a")]}, pd.Index([7, 3], name="i"))
    )
    pd.testing.assert_frame_equal(save_and_load(forest, path).trials_, forest.trials_)


def test_notes_survive_round_trip_and_are_cleared_by_fit(cohort, path):
    forest, notes = ObliqueSurvivalForest(1).fit(*cohort), {"time": "days", "drop": ["id"]}
    assert save_and_load(forest, path).notes_ == {}
    copy = save_and_load(save_and_load(forest, path, notes=notes), path)
    assert copy.notes_ == pickle.loads(pickle.dumps(copy)).notes_ == notes
    assert copy.fit(*cohort).notes_ == {}


@pytest.mark.parametrize("notes", [{"a": np.nan}, {"a": {1, 2}}, "text"])
def test_save_with_non_json_notes_raises(notes, cohort, path):
    with pytest.raises(ModelFileError, match="notes must be a JSON-serializable dict"):
        ObliqueSurvivalForest(1).fit(*cohort).save(path, notes)
    assert not path.exists()


def test_save_unfitted_forest_raises(path):
    with pytest.raises(NotFittedError):
        ObliqueSurvivalForest().save(path)


def test_save_invalid_forest_raises(cohort, path):
    forest = ObliqueSurvivalForest(1, random_state=0).fit(*cohort)
    block = forest.forest_.blocks[0]
    block = replace(block, arrays=block.arrays._replace(column=block.arrays.column + 99))
    replace_fitted(forest, trees=replace(forest.forest_, blocks=(block,)))
    with pytest.raises(ModelFileError, match=r"Cannot save .* a column that does not exist"):
        forest.save(path)


@node_solver
def linked(x, time, event, weight, generator, *, link=np.tanh, bounds=(0, np.inf)):
    return link(generator.normal(size=x.shape[1]))


def test_round_trip_without_plugin_preserves_its_solver(cohort, path, monkeypatch):
    entry = registry.Entry(linked, registry.Owner("a-plugin", "1.0"))
    with monkeypatch.context() as patch:
        patch.setitem(registry.get_registry().solvers.entries, "linked", [entry])
        forest = ObliqueSurvivalForest(2, solver=linked(bounds=(1, 2))).fit(*cohort)
        forest.save(path)
    copy = load(path)
    assert predict_all(copy, cohort[0]) == predict_all(forest, cohort[0])
    with pytest.raises(ValueError, match="Unknown solver 'linked'"):
        copy.fit(*cohort)
    copy.save(path)
    monkeypatch.setitem(registry.get_registry().solvers.entries, "linked", [entry])
    assert load(path).solver == load(path).fitted_solver() == linked(bounds=(1, 2))


def test_load_with_unregistered_solver_needs_it_only_to_fit_or_audit(cohort, path):
    forest = ObliqueSurvivalForest(2, solver=linked, random_state=0).fit(*cohort)
    copy = save_and_load(save_and_load(forest, path), path)
    assert predict_all(copy, cohort[0]) == predict_all(forest, cohort[0])
    assert "linked (link=<" in copy.summary()
    with pytest.raises(ValueError, match="Unknown solver 'linked'"):
        audit(copy, *cohort)
    with pytest.raises(TypeError, match=r"linked.*which a model file cannot hold"):
        clone(copy).fit(*cohort)
    with pytest.raises(ValueError, match="option 'link' was"):
        audit(copy.set_params(solver=linked(link=lambda z: z)), *cohort)
    assert copy.set_params(solver=linked(bounds=())).fitted_solver() == linked
    assert audit(copy, *cohort).faults[0].field == "parameter solver"
    assert audit(copy.set_params(solver=linked), *cohort).passed


def test_load_with_solver_subclass_does_not_substitute_built_in(cohort, path):
    class Subclass(FastSolver):
        pass

    copy = save_and_load(ObliqueSurvivalForest(1, solver=Subclass()).fit(*cohort), path)
    assert copy.solver_.options == asdict(Subclass())
    with pytest.raises(TypeError, match="Subclass, which a model file cannot hold"):
        copy.fit(*cohort)


def test_round_trip_of_backend_object_returns_its_name_or_auto(cohort, path):
    class Gpu(NumpyBackend):
        name = "gpu"

    for backend, parameter in (NumpyBackend(), "numpy"), (Gpu(), "auto"):
        copy = save_and_load(ObliqueSurvivalForest(1, backend=backend).fit(*cohort), path)
        assert (copy.backend, copy.backend_) == (parameter, backend.name)


def test_load_without_numba_predicts_from_numba_forest(path):
    X = np.random.default_rng(0).normal(size=(60, 3))
    forest = ObliqueSurvivalForest(5, backend="numba", check_leaks=False, random_state=0)
    forest.fit(X, survival_target(np.exp(X[:, 0]), np.ones(60, dtype=bool))).save(path)
    code = (
        "import sys; sys.modules['numba'] = None; import orsf_ref;"
        "print(orsf_ref.load(sys.argv[1]).predict([[0.5, 0.0, -1.0]])[0])"
    )
    output = subprocess.check_output([sys.executable, "-c", code, path])
    assert float(output) == pytest.approx(forest.predict([[0.5, 0.0, -1.0]])[0], rel=1e-14)


def test_round_trip_with_groups_keeps_subjects_out_of_bag_together(cohort, path):
    forest = ObliqueSurvivalForest(30, random_state=0).fit(*cohort, groups=np.arange(150) // 3)
    loaded = save_and_load(forest, path)
    is_in_bag = loaded.out_of_bag(*cohort).apply() < 0
    assert np.array_equal(is_in_bag, forest.out_of_bag(*cohort).apply() < 0)
    for rows in np.arange(150).reshape(50, 3):
        assert len(np.unique(is_in_bag[rows[cohort[2][rows] > 0]], axis=0)) <= 1
