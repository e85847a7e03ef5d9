"""The backend interface, and the NumPy backend."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from orsf_ref.core import descend, pooling
from orsf_ref.core.argument_checks import validate_leaf_sum
from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.batching.leaf_tables import add_leaf_values
from orsf_ref.core.cohort import Cohort
from orsf_ref.core.forest import Block
from orsf_ref.core.grow import grow_block
from orsf_ref.core.outcome import OUTCOME_KINDS, OutcomeKind
from orsf_ref.core.reroute import Perturbation, reroute
from orsf_ref.core.settings import Settings
from orsf_ref.core.solver import Solver
from orsf_ref.core.sweep import Grid, sweep
from orsf_ref.core.trees import Curve, MaskedTrees, TreeArrays

DEFAULT_BACKEND_KINDS: tuple[OutcomeKind, ...] = ("right_censored",)


@runtime_checkable
class Backend(Protocol):
    """Grows blocks of trees, and routes rows through them.

    Every backend must grow the same trees from the same seed, and read the trees of any other.
    `x` is a C-ordered (rows, columns) matrix. `use` is a C-ordered (trees, rows) mask of the pairs
    to include, or None for all.

    Four features are optional. `PairedSettings` describes `supports_paired_samples`.
    The attribute `outcome_kinds` lists the outcomes that it grows
    trees for; the default is `DEFAULT_BACKEND_KINDS`. A backend that samples
    `cohort.outcome.subject` (clause 2.1) has the attribute `samples_subjects = True`; any other is
    never given a cohort with subjects. If `grow` omits the leaf weights of a weighted cohort,
    `leaf_weights.fill_leaf_weight` computes them.
    """

    @property
    def name(self) -> str:
        """The name that it is registered under."""

    @property
    def unavailable(self) -> str | None:
        """Why it cannot run here, such as "needs a GPU"; None if it can."""

    @property
    def releases_gil(self) -> bool:
        """Whether threads speed it up. If not, trees grow in parallel in processes."""

    def supports(self, solver: Solver) -> bool:
        """Return whether it can grow trees with `solver`."""

    def block_size(self, cohort: Cohort, settings: Settings, solver: Solver) -> int:
        """Return how many trees to grow in one call."""

    def grow(
        self, cohort: Cohort, settings: Settings, solver: Solver, seed: int, trees: range
    ) -> Block:
        """Grow the trees with the numbers `trees`."""

    def find_leaves(self, trees: TreeArrays, x: Floats, use: Bools | None = None) -> Ints:
        """Return the leaf of each row in each tree, as (trees, rows); -1 where not in `use`."""

    def sum_curves(
        self, parts: Iterable[MaskedTrees], curve: Curve, x: Floats, ticks: Ints
    ) -> Floats:
        """Sum each row's curves at the ascending `ticks` in tree order, as (rows, ticks)."""


@runtime_checkable
class Rerouter(Protocol):
    """Optional methods of a backend, which speed up importance and partial dependence.

    Both methods add to their last argument, which is C-ordered. `values` holds a row for each
    leaf, rounded so that its sums are exact in any order.
    """

    def reroute(
        self,
        trees: TreeArrays,
        values: Floats,
        x: Floats,
        perturbation: Perturbation,
        total: Floats,
    ) -> None:
        """Compute the same sums as `orsf_ref.core.reroute.reroute`."""

    def sweep(
        self, part: MaskedTrees, values: Floats, x: Floats, grid: Grid, change: Floats
    ) -> None:
        """Compute the same sums as `orsf_ref.core.sweep.sweep`."""


def get_rerouter(backend: Backend) -> Rerouter:
    """Return `backend` if it is a `Rerouter`, and otherwise the NumPy backend."""
    return backend if isinstance(backend, Rerouter) else NumpyBackend()


def sum_leaf_values(
    backend: Backend, parts: Iterable[MaskedTrees], tables: Sequence[Floats], x: Floats
) -> Floats:
    """Sum tables[part][leaf] over each row's leaves in tree order, as (rows, width).

    If `backend` has a method of this name, that is called with the last three arguments instead.
    """
    if (method := getattr(backend, "sum_leaf_values", None)) is not None:
        return method(parts, tables, x)  # type: ignore[no-any-return]
    parts = validate_leaf_sum(parts, tables, x)
    total = np.zeros((len(x), tables[0].shape[1]))
    for (trees, use), table in zip(parts, tables, strict=True):
        total = add_leaf_values(total, table, backend.find_leaves(trees, x, use))
    return total


def sum_curve_sets(
    backend: Backend,
    part_sets: Sequence[Iterable[MaskedTrees]],
    curve: Curve,
    x: Floats,
    ticks: Ints,
) -> list[Floats]:
    """Return `backend.sum_curves` of each of `part_sets`, which differ only in their curves.

    If `backend` has a method of this name, that routes the rows once for several sets.
    """
    if len(part_sets) > 1 and (method := getattr(backend, "sum_curve_sets", None)) is not None:
        return method(part_sets, curve, x, ticks)  # type: ignore[no-any-return]
    return [backend.sum_curves(parts, curve, x, ticks) for parts in part_sets]


def integrate_pooled_hazards(
    backend: Backend,
    table: pooling.PoolingTable,
    rows: pooling.PooledRows,
    integrals: pooling.Integrals,
) -> Floats:
    """Call `backend`'s method of this name, or else the function of `orsf_ref.core.pooling`."""
    function = getattr(backend, "integrate_pooled_hazards", pooling.integrate_pooled_hazards)
    return function(table, rows, integrals)


@dataclass(frozen=True)
class NumpyBackend:
    """The vectorised backend, which consists of the functions of the core."""

    name = "numpy"
    unavailable = None
    releases_gil = False
    samples_subjects = True
    supports_paired_samples = True
    outcome_kinds = OUTCOME_KINDS
    grow = staticmethod(grow_block)
    find_leaves = staticmethod(descend.find_leaves)
    sum_curves = staticmethod(descend.sum_curves)
    sum_curve_sets = staticmethod(descend.sum_curve_sets)
    reroute = staticmethod(reroute)
    sweep = staticmethod(sweep)

    def supports(self, solver: Solver) -> bool:
        """Return True: this backend runs any solver."""
        return True

    def block_size(self, cohort: Cohort, settings: Settings, solver: Solver) -> int:
        """Return enough trees to fill the batches; few if `solver.batched` is False."""
        n_rows = 1_000_000 if getattr(solver, "batched", True) else 4_000
        return max(n_rows // len(cohort.time), 1)
