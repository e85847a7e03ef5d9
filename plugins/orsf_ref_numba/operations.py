"""Load or compile each operation before a job needs it, by running it on four rows.

Every call of an operation has the same argument types, so a job that has started compiles nothing,
and cannot fail because Numba is broken.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy

from orsf_ref.core import Cohort, NumpyBackend, Outcome, Settings, Solver
from orsf_ref.core.outcome import OutcomeKind
from orsf_ref.core.pooling import Integrals, PooledRows, PoolingTable
from orsf_ref.core.reroute import Perturbation
from orsf_ref.core.sweep import Grid
from orsf_ref.core.trees import MaskedTrees
from orsf_ref_numba import cache
from orsf_ref_solvers import FastSolver, NetSolver

OPERATIONS = {
    "predict": "prediction",
    "pool": "prediction with entry times",
    "reroute": "importance",
    "sweep": "partial dependence",
    "grow": "growth with the solvers fast, cph and random",
    "grow_net": "growth with the solver net",
    "grow_competing": "growth for competing risks, with the solvers fast, cph and random",
    "grow_competing_net": "growth for competing risks, with the solver net",
    "grow_entry": "growth for entry times, with the solvers fast, cph and random",
    "grow_entry_net": "growth for entry times, with the solver net",
    "callback": "calls to compiled solvers",
}
"""The operations that are compiled separately, with their descriptions."""

_ready: set[str] = set()

_files_at_miss: dict[str, frozenset[Path]] = {}
"""The cache's files when it lacked an operation. Another process may add the operation later."""

_errors: list[str] = []
"""Why Numba does not work in this process, once that is known."""


def get_growth_operation(solver: Solver, kinds: Collection[OutcomeKind]) -> str:
    """Return the operation that grows trees with `solver`, for an outcome of `kinds`."""
    name = "grow_competing" if "competing_risks" in kinds else "grow"
    if "delayed_entry" in kinds:  # This also serves competing risks with entry times.
        name = "grow_entry"
    return f"{name}_net" if isinstance(solver, NetSolver) else name


def load_operation(operation: str) -> bool:
    """Load `operation` from the cache, and return whether it is there."""
    if operation in _ready:
        return True
    files = cache.list_files()
    if files and files != _files_at_miss.get(operation) and prepare_operation(operation, "load"):
        return True
    _files_at_miss[operation] = files
    return False


def prepare_operation(operation: str, mode: cache.Mode) -> bool:
    """Return whether `operation` is ready to run. Raise `ImportError` if Numba is broken."""
    if operation in _ready:
        return True
    if _errors:
        raise ImportError(_errors[0])
    try:
        with cache.MODE.set(mode):
            _run_example(operation)
    except cache.CacheMissError:
        return False
    except cache.CacheWriteError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        _errors.append(
            f"The backend 'numba' does not work here ({type(error).__name__}: {cause:.300}). "
            "Correct that, or select the backend 'numpy'."
        )
        raise ImportError(_errors[0]) from error
    _ready.add(operation)
    return True


def _run_example(operation: str) -> None:
    if operation == "callback":
        from orsf_ref_numba.callback.solver import compile_shared_functions

        compile_shared_functions()
        return
    x, settings = np.arange(4.0).reshape(4, 1), Settings(max_features=1, max_samples=4)
    outcome = Outcome(np.arange(1.0, 5.0), np.ones(4, bool))
    if operation.startswith("grow_competing"):
        outcome = replace(outcome, cause=np.ones(4, int), causes=(1,))
    elif operation.startswith("grow_entry"):
        outcome = replace(outcome, entry=np.zeros(4))
    cohort = Cohort.from_outcome(x, outcome, np.ones(4))
    if operation.startswith("grow"):
        from orsf_ref_numba.growth.block import grow_block

        solver = NetSolver() if operation.endswith("_net") else FastSolver()
        grow_block(cohort, settings, solver, 0, range(1))
        return
    trees = NumpyBackend().grow(cohort, settings, FastSolver(), 0, range(1)).arrays
    values, total = np.zeros((1, 1)), np.zeros((4, 2, 1))
    if operation == "predict":
        from orsf_ref_numba.prediction.predict import sum_curve_sets

        sum_curve_sets([[MaskedTrees(trees)]], 1, "survival", x, np.zeros(1, np.int32))
    elif operation == "pool":
        from orsf_ref_numba.prediction.pool import integrate_pooled_hazards

        ones, leaves = np.ones((1, 1)), np.zeros((1, 1), np.int32)
        table = PoolingTable(scipy.sparse.csr_array((1, 2)), 1, ones[0], ones[0], ones)
        rows = PooledRows(leaves, ones[0], ones[0], ones)
        integrate_pooled_hazards(table, rows, Integrals(False, 0, leaves[0]))
    elif operation == "reroute":
        from orsf_ref_numba.prediction.reroute import reroute

        perturbation = Perturbation(np.zeros(1, int), 1.0, x, np.zeros((1, 4), int))
        reroute(trees, values, x, perturbation, total)
    else:
        from orsf_ref_numba.prediction.sweep import sweep

        sweep(MaskedTrees(trees), values, x, Grid(0, np.zeros(1)), total)
