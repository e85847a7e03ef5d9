"""The reference covers the specification, and as a backend agrees with NumPy."""

import inspect
import pkgutil
import re
import tracemalloc
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from orsf_ref import ObliqueSurvivalForest, audit, load, reference
from orsf_ref.cli import main
from orsf_ref.core import Directions, Outcome, SolverError, node_solver
from orsf_ref.reference import risk_sets
from orsf_ref.reference.forest import predict_mortality
from orsf_ref_solvers import CphSolver, FastSolver, NetSolver
from tests.cohorts import simulate

X, Y = simulate(120, 6, n_times=25)
WEIGHT = np.random.default_rng(0).lognormal(size=len(Y)) * (np.arange(len(Y)) % 10 > 0)

SPECIFICATION = (Path(__file__).parents[2] / "docs/specification.md").read_text(encoding="utf-8")
CLAUSES = re.findall(r"^### ([1-7]\.\d+) ", SPECIFICATION, flags=re.MULTILINE)


def get_clauses_by_function():
    names = [module.name for module in pkgutil.iter_modules(reference.__path__)]
    modules = [import_module(f"orsf_ref.reference.{name}") for name in names]
    return {
        name: match[1]
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if (match := re.match(r"(\d\.\d+): ", function.__doc__ or ""))
    }


def fit(backend, weight=None, n_estimators=3, **options):
    forest = ObliqueSurvivalForest(n_estimators, backend=backend, random_state=0, **options)
    return forest.fit(X, Y, weight)


@node_solver
def two_random_candidates(x, time, event, weight, generator):
    return Directions(generator.normal(size=(2, x.shape[1])), multipliers=np.array([0.5, 2.0]))


class ReversedFastSolver(FastSolver):
    """A plugin with a built-in's name, which the reference must call and not replace."""

    def solve(self, nodes):
        directions = super().solve(nodes)
        return Directions(-directions.coefficients, wald=directions.wald)


def test_docstrings_name_every_clause_of_sections_1_to_7():
    assert set(get_clauses_by_function().values()) == set(CLAUSES)


def test_package_table_lists_a_function_for_every_clause():
    clauses, listed = get_clauses_by_function(), []
    rows = re.findall(r"(\d\.\d+)(?:(?:, | - )(\d\.\d+))? +(`.*)", reference.__doc__)
    for first, last, cell in rows:
        row = [clauses[name] for name in re.findall(r"`(\w+)`", cell)]
        assert (row[0], row[-1]) == (first, last or first)
        listed += row
    assert list(dict.fromkeys(listed)) == CLAUSES


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": FastSolver("breslow"), "split_rule": "concordance"},
        {"solver": CphSolver(max_steps=4), "bootstrap": False, "max_samples": 0.7},
        {"solver": "random", "min_samples_leaf": 1, "min_events_leaf": 0, "n_cuts": 50},
        {"solver": "net", "min_samples_leaf": 15},
        {"solver": NetSolver("cv"), "min_samples_leaf": 30, "n_estimators": 1},
        {"solver": two_random_candidates},
        {"solver": ReversedFastSolver()},
        {"min_samples_leaf": 100},
    ],
    ids=["fast", "concordance", "cph", "random", "net", "cv", "plugin", "subclass", "no splits"],
)
def test_backend_with_any_solver_matches_numpy(options, weight):
    actual, expected = fit("reference", weight, **options), fit("numpy", weight, **options)
    assert actual.backend_ == "reference"
    np.testing.assert_array_equal(actual.apply(X), expected.apply(X))
    np.testing.assert_allclose(actual.predict(X), expected.predict(X))
    np.testing.assert_allclose(actual.predict_risk(X, [0, 9]), expected.predict_risk(X, [0, 9]))
    (actual_block,), (expected_block,) = actual.forest_.blocks, expected.forest_.blocks
    np.testing.assert_array_equal(actual_block.significant, expected_block.significant)
    for pair in zip(actual_block.arrays, expected_block.arrays, strict=True):
        assert (pair[0].shape, pair[0].dtype) == (pair[1].shape, pair[1].dtype)
        np.testing.assert_allclose(*pair, rtol=1e-6, atol=1e-9)
    assert audit(actual, X, Y, weight).passed


def test_predict_mortality_on_stored_trees_matches_estimator():
    forest = fit("numpy")
    (block,), x = forest.forest_.blocks, forest.encoding_.transform(X)
    actual = predict_mortality(block.arrays, x, len(forest.forest_.event_times))
    np.testing.assert_allclose(actual, forest.predict(X))


def test_backend_with_failing_plugin_raises_solver_error():
    @node_solver
    def failing(x, time, event, weight, generator):
        raise ZeroDivisionError

    with pytest.raises(SolverError, match=r"'failing' failed at a node of \d+ rows: .*ZeroDiv"):
        fit("reference", solver=failing)


def test_fit_command_with_reference_backend_matches_numpy(tmp_path):
    table = pd.DataFrame(X).add_prefix("x").assign(time=Y["time"], event=Y["event"].astype(int))
    table.to_csv(tmp_path / "data.csv", index=False)
    leaves = []
    for backend in "reference", "numpy":
        model = tmp_path / f"{backend}.orsf"
        arguments = ["fit", str(tmp_path / "data.csv"), "--time", "time", "--event", "event"]
        arguments += ["--trees", "20", "--seed", "1", "--backend", backend, "-o", str(model)]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        leaves.append(load(model).set_params(backend=backend).apply(table.filter(like="x")))
    np.testing.assert_array_equal(*leaves)


def test_kernels_on_large_node_use_linear_memory():
    x, y = simulate(20_000, 3)
    node = reference.create_cohort(x, Outcome(y["time"], y["event"]), np.exp(x[:, 1]))
    with np.errstate(all="raise"):
        tracemalloc.start()
        reference.solve_cph(node, x[node.rows])
        reference.compute_logrank(node, x[node.rows, 0] < 0)
        reference.compute_concordance(node, x[node.rows, 0] < 0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 20 * x.nbytes


@pytest.mark.parametrize("max_cells", [1, 200, 10**6])
def test_interval_risk_sets_in_blocks_match_definition(max_cells, monkeypatch):
    monkeypatch.setattr(risk_sets, "MAX_BLOCK_CELLS", max_cells)
    rng = np.random.default_rng(0)
    time = np.sort(rng.integers(1, 60, 150)) * 1.0
    entry = np.floor(time * rng.random(150))
    sets = risk_sets.IntervalRiskSets(Outcome(time, time % 3 > 0, entry=entry))
    is_at_risk = np.array([(entry < t) & (t <= time) for t in sets.times])
    by_row, by_time = np.exp(rng.normal(0, 20, (2, 150))), rng.random(len(sets.times))
    np.testing.assert_allclose(sets.sum_at_risk(by_row), by_row @ is_at_risk.T, rtol=1e-13)
    np.testing.assert_allclose(sets.sum_while_at_risk(by_time), by_time @ is_at_risk, rtol=1e-13)
