"""Plain functions as solvers."""

import copy
import dataclasses
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from orsf_ref import ObliqueSurvivalForest, node_solver
from orsf_ref.core import Directions, Nodes, each_node
from orsf_ref.datasets import load_pbc
from orsf_ref_solvers import FastSolver

X, y = load_pbc()


@node_solver
def gaussian(x, time, event, weight, generator, *, mean: float = 0.0, candidates: int = 1):
    """Draw normal coefficients."""
    return generator.normal(mean, size=(candidates, x.shape[1]))


def plain(x, time, event, weight, generator, *, mean=0.0):
    return generator.normal(mean, size=x.shape[1])


def fit(solver, n_estimators=4, **parameters):
    forest = ObliqueSurvivalForest(n_estimators, solver=solver, random_state=0, **parameters)
    return forest.fit(X, y)


def create_padded_batch():
    """Return a node of 3 rows and 2 columns, and one of 2 rows and 1 column."""
    return Nodes.of(
        x=np.array([[[1.0, 2, 3], [7, 8, 8]], [[4, 5, 6], [0, 0, 0]]]),
        time=np.array([[1.0, 2, 3], [4, 5, 5]]),
        event=np.array([[True, False, True], [True, True, False]]),
        weight=np.array([[1.0, 2, 1], [3, 1, 0]]),
        columns=np.array([[5, 0], [2, -1]]),
        key=np.array([2**64 - 1, 7], np.uint64),
    )


def test_each_node_on_padded_batch_yields_unpadded_read_only_nodes():
    first, second = each_node(create_padded_batch())
    assert (first.x.tolist(), first.key) == ([[1, 4], [2, 5], [3, 6]], 2**64 - 1)
    arrays = second.x, second.time, second.event, second.weight, second.columns
    assert [a.tolist() for a in arrays] == [[[7], [8]], [4, 5], [True, True], [3, 1], [2]]
    assert not any(array.flags.writeable for array in arrays)


def test_node_solver_generator_is_seeded_with_node_key():
    expected = np.random.default_rng(7).normal(3.0)
    assert gaussian(mean=3.0).solve(create_padded_batch()).coefficients[0, 1].tolist() == [
        expected,
        0,
    ]


def test_solve_with_unequal_candidate_counts_pads_with_zeros():
    @node_solver
    def axes(x, time, event, weight, generator):
        return Directions(np.eye(x.shape[1]), multipliers=time[: x.shape[1]] + 1)

    result = axes.solve(create_padded_batch())
    assert result.coefficients.tolist() == [[[1, 0], [1, 0]], [[0, 1], [0, 0]]]
    assert result.multipliers.tolist() == [[2, 5], [3, 1]]


def test_node_solver_wrapping_fast_solver_grows_same_forest():
    @node_solver(gives_p_values=True, events_per_column=3)
    def fast_per_node(x, time, event, weight, generator):
        result = FastSolver().solve(Nodes.single(x, time, event, weight))
        return Directions(result.coefficients[0], wald=result.wald[0])

    actual, expected = fit(fast_per_node), fit("fast", backend="numpy")
    np.testing.assert_array_equal(actual.apply(X), expected.apply(X))
    counts = [sum(b.significant for b in forest.forest_.blocks) for forest in (actual, expected)]
    assert counts[0].any()
    np.testing.assert_array_equal(*counts)


def test_node_solver_forest_grows_on_numpy_and_predicts_on_numba():
    forest = fit(gaussian)
    assert (forest.backend_, forest.predictions(X).backend.name) == ("numpy", "numba")
    np.testing.assert_allclose(forest.predict(X), fit(gaussian, backend="numpy").predict(X), 1e-12)


def test_node_solver_options_are_typed_frozen_fields():
    fields = [(field.name, field.type, field.default) for field in dataclasses.fields(gaussian)]
    assert fields == [("mean", float, 0.0), ("candidates", int, 1)]
    assert repr(gaussian(candidates=2)) == "gaussian(mean=0.0, candidates=2)"
    assert gaussian.__doc__ == "Draw normal coefficients."
    assert len({gaussian, gaussian(mean=0.0), gaussian(mean=1.0), node_solver(plain)}) == 3
    with pytest.raises(dataclasses.FrozenInstanceError):
        gaussian.mean = 1.0
    with pytest.raises(ValueError, match=r"no option 'sd'\. Its options are: mean, candidates"):
        ObliqueSurvivalForest(solver=gaussian).set_params(solver__sd=1)


@pytest.mark.parametrize("solver", [gaussian, node_solver(plain), node_solver(plain, name="b")])
def test_node_solver_after_copy_or_pickle_equals_original(solver):
    solver = solver(mean=2.0)
    assert copy.deepcopy(solver) == solver
    assert clone(ObliqueSurvivalForest(solver=solver)).solver == solver
    for protocol in range(2, pickle.HIGHEST_PROTOCOL + 1):
        assert pickle.loads(pickle.dumps(solver, protocol)) == solver


def test_grid_search_over_solver_option_selects_best_value():
    @node_solver
    def scaled(x, time, event, weight, generator, *, factor: float = 0.0):
        return factor * (weight * (time - np.average(time, weights=weight))) @ x

    forest = ObliqueSurvivalForest(4, solver=scaled, random_state=0)
    search = GridSearchCV(forest, {"solver__factor": [0.0, 1.0]}, cv=2).fit(X, y)
    assert search.cv_results_["mean_test_score"][0] == 0.5  # Zeros give no split.
    assert search.best_estimator_.solver == scaled(factor=1.0)


SCRIPT = """
import os, pickle
import numpy as np
from sklearn.model_selection import cross_validate
from orsf_ref import ObliqueSurvivalForest, node_solver
from orsf_ref.datasets import load_pbc
from solver_module import gaussian as imported

PARENT_PID = os.getpid()

def plain(x, time, event, weight, generator, *, mean=0.0, in_worker=False):
    assert (os.getpid() != PARENT_PID) == in_worker
    return generator.normal(mean, size=x.shape[1])

@node_solver
def decorated(x, time, event, weight, generator, *, mean=0.0, in_worker=False):
    return plain(x, time, event, weight, generator, mean=mean, in_worker=in_worker)

X, y = load_pbc()
def create_forest(solver, n_jobs):
    return ObliqueSurvivalForest(20, solver=solver(mean=1.0), min_samples_leaf=80,
                                 backend="numpy", n_jobs=n_jobs, random_state=0)

expected = create_forest(decorated, 1).fit(X, y).predict(X)
for solver in decorated(in_worker=True), node_solver(plain)(in_worker=True), imported:
    fitted = create_forest(solver, 2).fit(X, y)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), expected)
    folds = cross_validate(create_forest(solver, 1), X, y, cv=2, n_jobs=2, return_estimator=True)
    assert folds["estimator"][0].solver_ == fitted.solver_
print("same")
"""


def test_node_solver_defined_in_script_is_reproducible_in_worker_processes(tmp_path):
    source = "from orsf_ref import node_solver\n" + inspect.getsource(type(gaussian).function)
    (tmp_path / "solver_module.py").write_text(source)
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path)
    assert output.strip() == b"same"


TYPE_CHECKING_SCRIPT = """
import copy, pickle, threading
from typing import TYPE_CHECKING
import cloudpickle
import numpy as np
from sklearn.base import clone
import orsf_ref
from orsf_ref.datasets import load_veteran

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from absent_package import Scale

UNPICKLABLE_GLOBAL = threading.Lock()

def plain(x: NDArray[np.float64], time, event, weight, generator, *, scale: Scale | None = 1.0):
    return generator.normal(0, scale, size=x.shape[1])

@orsf_ref.node_solver
def decorated(x, time, event, weight, generator: np.absent, *, scale: list[Scale] = 1.0) -> NDArray:
    return generator.normal(0, scale, size=x.shape[1])

X, y = load_veteran()
for solver in orsf_ref.node_solver(plain)(scale=2.0), decorated(scale=2.0):
    assert repr(solver) == solver.name + "(scale=2.0)"
    assert pickle.loads(pickle.dumps(solver)) == copy.deepcopy(solver) == solver
    assert repr(pickle.loads(cloudpickle.dumps(solver))) == repr(solver)
    forest = orsf_ref.ObliqueSurvivalForest(40, solver=solver, min_samples_leaf=40,
                                            backend="numpy", n_jobs=2, random_state=0)
    assert clone(forest).get_params()["solver__scale"] == 2.0
    assert solver.name in repr(forest)
    forest.fit(X, y).save("forest.orsf")
    for restored in orsf_ref.load("forest.orsf"), pickle.loads(pickle.dumps(forest)):
        assert np.allclose(restored.set_params(backend="numpy").predict(X), forest.predict(X))
"""


def test_node_solver_with_type_checking_annotations_fits_pickles_and_saves(tmp_path):
    subprocess.run([sys.executable, "-c", TYPE_CHECKING_SCRIPT], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, time, event: 0, r"must take \(x, time, event, weight, generator\)"),
        (lambda x, t, e, w, g, penalty=1: 0, r"after a bare \*"),
        (lambda x, t, e, w, g, **options: 0, r"after a bare \*"),
        (lambda x, t, e, w, g, *, penalty: 0, "'penalty' of <lambda> needs an immutable default"),
        (lambda x, t, e, w, g, *, grid=[]: 0, "'grid' of <lambda> needs an immutable default"),
        (lambda x, t, e, w, g, *, name="": 0, "'name' of <lambda> needs another name"),
        ("ridge", "requires a function; got 'ridge'"),
    ],
)
def test_node_solver_with_invalid_signature_raises_type_error(function, message):
    with pytest.raises(TypeError, match=message):
        node_solver(function)
