"""Plugin discovery: valid plugins, broken plugins and name conflicts."""

import pickle
import sys

import numpy as np
import pytest
from sklearn.base import clone

from orsf_ref import ObliqueSurvivalForest, load, registry
from orsf_ref.core import NumpyBackend
from orsf_ref.datasets import load_veteran
from orsf_ref.utils.errors import Hint
from orsf_ref_solvers import FastSolver
from tests.plugin_directories import backend_plugin, plugins_installed, solver_plugin

X, y = load_veteran()
VALID = solver_plugin("ones")
OTHER = solver_plugin("other")

BROKEN = {
    "missing import": ("import a_module_that_is_absent", "No module named"),
    "syntax": ("def (", "SyntaxError"),
    "exit": ("raise SystemExit('no licence')", "no licence"),
    "hook raises": (OTHER.replace("return [solver]", "raise OSError('no disk')"), "no disk"),
    "hook unmarked": (OTHER.replace("@hookimpl", ""), "marked with @hookimpl"),
    "hook misspelt": (OTHER.replace("orsf_solvers", "orsf_solver"), "unknown hook 'orsf_solver'"),
    "hook with arguments": (OTHER.replace("orsf_solvers()", "orsf_solvers(a)"), "orsf_solvers"),
    "plain function": (OTHER.replace("[solver]", "[solver.function]"), "with @node_solver"),
    "class": (OTHER.replace("[solver]", "[type(solver)]"), "not a class"),
    "one invalid of two": (OTHER.replace("[solver]", "[solver, 3]"), "3 is not a Solver"),
    "name": (solver_plugin(7), "must be a string"),
    "limit": (OTHER.replace("(name=", "(events_per_column=-1, name="), "events_per_column"),
    "reserved name": (backend_plugin("auto"), "'auto' is reserved"),
}


def fit_forest(**parameters):
    return ObliqueSurvivalForest(3, random_state=0, **parameters).fit(X, y)


def get_coefficients(forest):
    return set(forest.forest_.blocks[0].arrays.coefficient)


def test_plugin_selected_by_name_accepts_options():
    with plugins_installed(acme=VALID, gpu=backend_plugin("gpu")):
        forest = fit_forest(solver="ones")
        assert (get_coefficients(forest), forest.backend_) == ({1.0}, "numpy")
        assert get_coefficients(forest.set_params(solver__coefficient=2.0).fit(X, y)) == {2.0}
        assert fit_forest(backend="gpu").backend_ == "gpu"
        with pytest.raises(ValueError, match="'numba' cannot run the solver 'ones'") as caught:
            fit_forest(solver="ones", backend="numba")
        assert caught.value.hint is Hint.USE_AUTO_BACKEND


@pytest.mark.parametrize(("source", "reason"), BROKEN.values(), ids=BROKEN)
def test_registry_with_broken_plugin_records_it_and_loads_others(source, reason):
    with plugins_installed(a_valid=VALID, broken=source, z_valid=solver_plugin("twos", 2.0)):
        (failure,) = registry.get_registry().failures
        assert "'broken' of broken 1.2" in str(failure)
        assert reason in failure.reason
        assert {"fast", "ones", "twos"} <= registry.get_registry().solvers.entries.keys()
        with pytest.raises(ValueError, match=r"(?s)Unknown solver 'other'.*'ones'.*broken 1\.2"):
            registry.get_solver("other")


def test_registry_with_partly_uninstalled_plugin_loads_others():
    with plugins_installed(acme=VALID, removed=OTHER) as directory:
        (directory / "removed.py").unlink()
        (directory / "removed-1.2.dist-info" / "METADATA").write_text("")
        assert registry.get_solver("ones").name == "ones"
        assert [failure.plugin for failure in registry.get_registry().failures] == ["removed"]


def test_get_backend_auto_with_broken_numba_plugin_returns_numpy(monkeypatch):
    monkeypatch.setitem(sys.modules, "orsf_ref_numba", None)
    with plugins_installed(third_party=backend_plugin("numba")):
        assert type(registry.get_backend("auto", FastSolver())) is NumpyBackend


@pytest.mark.parametrize("distribution", ["acme", "zeta"])
def test_lookup_with_built_in_name_conflict_warns_and_returns_built_in(distribution):
    source = solver_plugin("fast") + backend_plugin("numpy")
    owners = rf"orsf-ref \S+ and by {distribution} 1\.2"
    with plugins_installed(**{distribution: source}):
        with pytest.warns(UserWarning, match=owners):
            assert registry.get_solver("fast") == FastSolver()
        with pytest.warns(UserWarning, match=owners):
            assert type(registry.get_backend("numpy")) is NumpyBackend


def test_lookup_with_plugin_name_conflict_raises():
    with plugins_installed(acme=VALID, zeta=solver_plugin("ones", 2.0)):
        with pytest.raises(ValueError, match=r"'ones' is registered by acme 1\.2 and by zeta 1\.2"):
            fit_forest(solver="ones")
        assert get_coefficients(fit_forest(solver=sys.modules["zeta"].solver)) == {2.0}


def test_lookup_of_unknown_name_lists_choices():
    with pytest.raises(ValueError, match=r"Unknown solver 'cox'.*'fast', 'cph', 'random', 'net'"):
        fit_forest(solver="cox")
    with pytest.raises(ValueError, match=r"Unknown backend 'gpu'.*'numpy',.* 'numba'"):
        fit_forest(backend="gpu")


@pytest.mark.parametrize("options", [{}, {"solver__coefficient": 2.0}], ids=["name", "object"])
def test_pickle_without_plugin_predicts_and_with_plugin_refits(options, tmp_path):
    with plugins_installed(acme=VALID):
        forest = ObliqueSurvivalForest(3, solver="ones", random_state=0)
        forest.set_params(**options).fit(X, y)
        pickled = pickle.dumps(forest)
        assert pickle.loads(pickled).solver == forest.solver

    unpickled = pickle.loads(pickled)
    assert "acme" not in sys.modules
    np.testing.assert_array_equal(unpickled.predict(X), forest.predict(X))
    assert "ones" in repr(unpickled)
    assert unpickled.summary() == forest.summary()
    with pytest.raises(ValueError, match="Unknown solver 'ones'"):
        clone(unpickled).fit(X, y)

    unpickled.save(tmp_path / "forest.orsf")
    np.testing.assert_array_equal(load(tmp_path / "forest.orsf").predict(X), forest.predict(X))

    pickled_again = pickle.dumps(unpickled)
    with plugins_installed(acme=VALID):
        assert get_coefficients(pickle.loads(pickled_again).fit(X, y)) == get_coefficients(forest)
