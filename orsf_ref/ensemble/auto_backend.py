"""What `backend="auto"` selects: NumPy, until compiling the Numba backend is worth its time.

Each operation is compiled separately, by the ski-rental rule: once the NumPy time of its jobs in
this process, including the next job, reaches the time to compile it. That takes at most about twice
as long as the better choice in hindsight. Times are estimated from a job's size, for one core, so
no choice depends on a clock or on `n_jobs`. The constants are fitted to docs/performance.md.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import Protocol, cast

import numpy as np

from orsf_ref import registry
from orsf_ref.core import Backend, NumpyBackend, Settings, Solver, TreeArrays
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.backend import Rerouter
from orsf_ref.core.outcome import OutcomeKind
from orsf_ref.core.reroute import Perturbation
from orsf_ref.core.sweep import Grid
from orsf_ref.core.trees import MaskedTrees
from orsf_ref.ensemble.growing import TreeRequest
from orsf_ref.hooks import log_once

COMPILE_SECONDS = {
    "grow": 10.0,
    "grow_net": 0.0,
    "grow_competing": 10.0,
    "grow_competing_net": 0.0,
    "grow_entry": 14.0,
    "grow_entry_net": 0.0,
    "predict": 2.0,
    "pool": 1.5,
    "reroute": 1.0,
    "sweep": 1.0,
}
"""The time to compile each operation. That of `net` counts as 0, so it is always compiled: the
backends grow different `net` forests, and a forest must not depend on the state of the cache."""

_numpy_seconds: defaultdict[str, float] = defaultdict(float)
"""The estimated time that this process has spent on each operation in NumPy."""

_numpy_fits: set[Hashable] = set()
"""The fits that NumPy has grown instead of Numba."""


class Accelerator(Backend, Rerouter, Protocol):
    """A backend that compiles each operation. Its methods raise `ImportError` if it is broken."""

    def get_growth_operation(self, solver: Solver, kinds: Collection[OutcomeKind]) -> str:
        """Return the operation that grows trees with `solver`, for an outcome of `kinds`."""

    def load_operation(self, operation: str) -> bool:
        """Load `operation` from the cache, and return whether it is there."""

    def compile_operation(self, operation: str, notice: str) -> None:
        """Log `notice`, compile `operation`, and store it in the cache if that is writable."""


def select_growth_backend(
    solver: Solver,
    requests: Sequence[TreeRequest],
    fit_key: Hashable,
    rows_per_subject: float = 1.0,
    kinds: frozenset[OutcomeKind] = frozenset(),
) -> Backend:
    """Return the backend for all trees of a fit. `fit_key` identifies the data and the seed.

    The backends round coefficients differently. So a fit that NumPy has grown stays on NumPy when
    this process repeats it, and gives the same bits.
    """
    fastest = registry.get_backend("auto", solver, kinds)
    key = fit_key, repr(solver), tuple(requests)
    if isinstance(fastest, NumpyBackend) or key in _numpy_fits:
        return NumpyBackend()
    seconds = sum(
        _estimate_growth(solver, settings, len(trees), rows_per_subject)
        for settings, trees in requests
    )
    operation = cast(Accelerator, fastest).get_growth_operation(solver, kinds)
    selected = _select_backend(fastest, operation, seconds)
    if selected is not fastest:
        _numpy_fits.add(key)
    return selected


def get_prediction_backend(backend: str | Backend) -> Backend:
    """Return the backend that the parameter `backend` selects for a fitted forest."""
    resolved = registry.get_backend(backend)
    if backend == "auto" and not isinstance(resolved, NumpyBackend):
        return AutoBackend(resolved)
    return resolved


class AutoBackend(NumpyBackend):
    """Selects a backend for each job on a fitted forest. Both give the same bits."""

    def __init__(self, accelerator: Backend) -> None:
        self._accelerator = accelerator

    @property
    def name(self) -> str:  # type: ignore[override]
        """The name of the backend that the smallest prediction would use."""
        return _select_backend(self._accelerator, "predict", 0.0).name

    def select_for_prediction(self, pair_count: int, width: int) -> Backend:
        """Return the backend to sum `width` values for each of `pair_count` (tree, row) pairs."""
        seconds = 1e-3 + pair_count * (0.15e-6 + 1e-9 * width)
        return _select_backend(self._accelerator, "predict", seconds)

    def select_for_pooling(self, row_count: int, tree_count: int, width: int) -> Backend:
        """Return the backend to pool the leaves of `row_count` rows into `width` hazards each."""
        seconds = row_count * (0.2e-6 * tree_count + 12e-9 * width)
        return _select_backend(self._accelerator, "pool", seconds)

    def find_leaves(self, trees: TreeArrays, x: Floats, use: Bools | None = None) -> Ints:
        """Do what `Backend.find_leaves` does."""
        return self.select_for_prediction(len(trees.root) * len(x), 1).find_leaves(trees, x, use)

    def reroute(
        self,
        trees: TreeArrays,
        values: Floats,
        x: Floats,
        perturbation: Perturbation,
        total: Floats,
    ) -> None:
        """Do what `Rerouter.reroute` does."""
        seconds = 3e-6 * int(np.count_nonzero(perturbation.source_row >= 0))
        backend = _select_backend(self._accelerator, "reroute", seconds)
        backend.reroute(trees, values, x, perturbation, total)

    def sweep(
        self, part: MaskedTrees, values: Floats, x: Floats, grid: Grid, change: Floats
    ) -> None:
        """Do what `Rerouter.sweep` does."""
        pair_count = len(part.trees.root) * len(x) if part.use is None else int(part.use.sum())
        seconds = pair_count * 0.4e-6 * math.log2(2 + len(grid.points))
        _select_backend(self._accelerator, "sweep", seconds).sweep(part, values, x, grid, change)


def _select_backend(fastest: Backend, operation: str, seconds: float) -> Accelerator | NumpyBackend:
    """Return the backend for a job that takes NumPy `seconds`, ready to run `operation`."""
    accelerator = cast(Accelerator, fastest)
    try:
        if accelerator.load_operation(operation):
            return accelerator
        if _numpy_seconds[operation] + seconds >= COMPILE_SECONDS[operation]:
            accelerator.compile_operation(
                operation,
                "switching to the Numba backend, and compiling it for some seconds. "
                "`orsf compile` does that in advance.",
            )
            return accelerator
    except ImportError as error:
        log_once("using the NumPy backend. %s", error)
    _numpy_seconds[operation] += seconds
    return NumpyBackend()


def _estimate_growth(
    solver: Solver, settings: Settings, tree_count: int, rows_per_subject: float
) -> float:
    """Return the seconds that NumPy takes to grow `tree_count` trees."""
    row_count = settings.max_samples * rows_per_subject
    depth = math.log2(1 + row_count / settings.min_samples_leaf)
    row_microseconds = 0.09 + 0.01 * settings.max_features + 0.002 * settings.n_cuts
    solver_factor = 2.5 if solver.name == "cph" else 1.0
    seconds = 0.02 + 1e-6 * tree_count * row_count * depth * row_microseconds * solver_factor
    if not getattr(solver, "batched", True):  # Python calls such a solver for each attempt.
        seconds += 100e-6 * tree_count * row_count / settings.min_samples_leaf
    return seconds
