"""The backend object. Its methods import the compiled code when they are first called."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from orsf_ref.core import Block, Cohort, Settings, Solver, TreeArrays, pooling
from orsf_ref.core import argument_checks as checks
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.node_solver import NodeSolver
from orsf_ref.core.outcome import OUTCOME_KINDS, OutcomeKind
from orsf_ref.core.pooling import Integrals, PooledRows, PoolingTable
from orsf_ref.core.reroute import Perturbation, validate_reroute
from orsf_ref.core.sweep import Grid, validate_sweep
from orsf_ref.core.trees import Curve, MaskedTrees
from orsf_ref.hooks import log_once
from orsf_ref_numba import cache, operations
from orsf_ref_solvers import CphSolver, FastSolver, NetSolver, RandomSolver

TREE_COST: dict[type, int] = {FastSolver: 1, RandomSolver: 1, CphSolver: 4, NetSolver: 12}
"""The solvers that are compiled, with the approximate relative cost of a tree."""

CALLBACK_COST = 2
"""The same for a `node_solver`, if its function is a simple loop."""

CROSS_VALIDATION_COST = 25
"""How many times as much a tree costs when `net` cross-validates."""

BLOCK_WORK = 2**22
"""Rows x columns per node x cost, summed over a block's trees: about a tenth of a second."""

BLOCK_ROWS = 2**17
"""Rows x trees that give a block enough nodes of each size to fill the lanes."""

COMPILE_NOTICE = "compiling the Numba backend, which takes some seconds."


@dataclass(frozen=True)
class NumbaBackend:
    """Splits eight nodes at a time, in compiled loops that release the GIL."""

    name = "numba"
    releases_gil = True
    samples_subjects = True
    supports_paired_samples = True
    outcome_kinds = OUTCOME_KINDS

    @cached_property
    def unavailable(self) -> str | None:
        """What to install, if Numba is missing."""
        if find_spec("numba") is None:
            return (
                "needs Numba: install orsf-ref with its `numba` extra, or run `pip install numba`"
            )
        return None

    def supports(self, solver: Solver) -> bool:
        """Return whether `solver` is a built-in, or a `node_solver` of a `numba.njit` function.

        A subclass of a built-in is not supported: it may override `solve`.
        """
        return type(solver) in TREE_COST or (isinstance(solver, NodeSolver) and solver.is_compiled)

    def block_size(self, cohort: Cohort, settings: Settings, solver: Solver) -> int:
        """Return few enough trees to keep threads evenly busy, and to respond to Ctrl-C."""
        work = (
            len(cohort.time)
            * max(settings.max_features, 8)
            * TREE_COST.get(type(solver), CALLBACK_COST)
        )
        work *= -(-settings.n_cuts * settings.n_attempts // 48) * -(-settings.max_features // 64)
        if isinstance(solver, NetSolver) and solver.selection == "cv":
            work *= CROSS_VALIDATION_COST
        max_size = min(max(BLOCK_ROWS // len(cohort.time), 42), 125)
        return min(max(BLOCK_WORK // work, 1), max_size)

    def grow(
        self, cohort: Cohort, settings: Settings, solver: Solver, seed: int, trees: range
    ) -> Block:
        """Grow the trees with the given numbers."""
        checks.validate_growth(cohort, settings, seed, trees)
        if not self.supports(solver):
            raise TypeError(f"solver must be built in or compiled; got {type(solver).__name__}.")
        self.compile_operation(self.get_growth_operation(solver, cohort.outcome.kinds))
        if isinstance(solver, NodeSolver):
            self.compile_operation("callback")
        from orsf_ref_numba.growth.block import grow_block

        block = grow_block(cohort, settings, solver, seed, trees)
        checks.mark_valid(block.arrays)
        return block

    def find_leaves(self, trees: TreeArrays, x: Floats, use: Bools | None = None) -> Ints:
        """Return the leaf of each row in each tree, as (trees, rows); -1 where not in `use`."""
        checks.validate_routing(trees, x, use)
        self.compile_operation("predict")
        from orsf_ref_numba.prediction.predict import find_leaves

        return find_leaves(trees, x, use)

    def sum_curves(
        self, parts: Iterable[MaskedTrees], curve: Curve, x: Floats, ticks: Ints
    ) -> Floats:
        """Sum each row's curves at ascending ticks, tree after tree, as (rows, ticks)."""
        return self.sum_curve_sets([parts], curve, x, ticks)[0]

    def sum_curve_sets(
        self, part_sets: Sequence[Iterable[MaskedTrees]], curve: Curve, x: Floats, ticks: Ints
    ) -> list[Floats]:
        """Return `sum_curves` of each of `part_sets`, routing the rows through the first only."""
        parts = checks.validate_curve_sets(part_sets, curve, x, ticks)
        self.compile_operation("predict")
        from orsf_ref_numba.prediction.predict import sum_curve_sets

        return sum_curve_sets(parts, len(part_sets), curve, x, ticks)

    def sum_leaf_values(
        self, parts: Iterable[MaskedTrees], tables: Sequence[Floats], x: Floats
    ) -> Floats:
        """Sum tables[part][leaf] over each row's leaves, tree after tree, as (rows, width)."""
        parts = checks.validate_leaf_sum(parts, tables, x)
        self.compile_operation("predict")
        from orsf_ref_numba.prediction.predict import sum_leaf_values

        return sum_leaf_values(parts, tables, x)

    def integrate_pooled_hazards(
        self, table: PoolingTable, rows: PooledRows, integrals: Integrals
    ) -> Floats:
        """Compute what `orsf_ref.core.pooling.integrate_pooled_hazards` does."""
        pooling.validate_pooling(table, rows, integrals)
        if table.cells.indptr.dtype != np.int32:  # The table has over 2^31 entries.
            return pooling.integrate_pooled_hazards(table, rows, integrals)
        self.compile_operation("pool")
        from orsf_ref_numba.prediction.pool import integrate_pooled_hazards

        return integrate_pooled_hazards(table, rows, integrals)

    def reroute(
        self,
        trees: TreeArrays,
        values: Floats,
        x: Floats,
        perturbation: Perturbation,
        total: Floats,
    ) -> None:
        """Sum the values of each row's leaves, and how each variable changes them."""
        validate_reroute(trees, values, x, perturbation, total)
        self.compile_operation("reroute")
        from orsf_ref_numba.prediction.reroute import reroute

        reroute(trees, values, x, perturbation, total)

    def sweep(
        self, part: MaskedTrees, values: Floats, x: Floats, grid: Grid, change: Floats
    ) -> None:
        """Sum the values of each row's leaves at each point of a grid, as differences."""
        validate_sweep(part, values, x, grid, change)
        self.compile_operation("sweep")
        from orsf_ref_numba.prediction.sweep import sweep

        sweep(part, values, x, grid, change)

    def get_growth_operation(self, solver: Solver, kinds: Collection[OutcomeKind]) -> str:
        """Return the operation that grows trees with `solver`, for an outcome of `kinds`."""
        return operations.get_growth_operation(solver, kinds)

    def load_operation(self, operation: str) -> bool:
        """Load `operation` from the cache, and return whether it is there."""
        return operations.load_operation(operation)

    def compile_operation(self, operation: str, notice: str = COMPILE_NOTICE) -> None:
        """Load `operation`, or log `notice` and compile it. A broken Numba raises before that."""
        if not operations.prepare_operation(operation, "load"):
            log_once(notice)
            operations.prepare_operation(operation, "compile")

    def fill_cache(self, on_compile: Callable[[str], object]) -> list[Path]:
        """Compile and store every operation that the cache lacks, and return its directories."""
        for operation, description in operations.OPERATIONS.items():
            if not operations.prepare_operation(operation, "load"):
                on_compile(description)
                operations.prepare_operation(operation, "store")
        return sorted(cache.used_directories)
