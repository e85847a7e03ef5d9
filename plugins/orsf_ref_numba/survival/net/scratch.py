"""The solver's options and its scratch arrays."""

from typing import Any, NamedTuple

import numpy as np

from orsf_ref_numba.batching.lanes import round_to_width
from orsf_ref_numba.simd.f64x8 import WIDTH
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, allocate_aligned
from orsf_ref_solvers import NetSolver
from orsf_ref_solvers.net_cv import N_FOLDS
from orsf_ref_solvers.net_path import N_PENALTIES


class Expansion(NamedTuple):
    """The quadratic that approximates the log-likelihood per unit of weight, around `center`.

    The columns have unit variance. Padding, and every entry of a constant column, is 0.
    """

    center: FloatPtr
    score: FloatPtr
    information: FloatPtr
    beta: FloatPtr
    """The current coefficients."""
    gradient: FloatPtr
    """The quadratic's gradient at `beta`: score - information (beta - center)."""
    active: IntPtr
    """The non-zero coefficients' columns. Their step, `change`, solves `system`."""
    system: FloatPtr
    change: FloatPtr


class NetScratch(NamedTuple):
    """The solver's options, and the arrays that it needs in addition to `CoxScratch`.

    A path has its own number of steps in each node, so each node is a batch of its own. The lanes
    of these arrays hold columns.
    """

    cross_validate: bool
    size: int
    """0 for the default."""
    mixing: float
    tolerance: float
    expansion: Expansion
    trial: FloatPtr
    inverse_scale: FloatPtr
    extent: FloatPtr
    """Each scaled column's range."""
    penalty: FloatPtr
    gain: FloatPtr
    """Each point's log-likelihood minus that at 0, per unit of weight."""
    path: FloatPtr
    """Point i starts at i * padded(columns), and is on the scale of the design."""
    fold_path: FloatPtr
    swaps: IntPtr
    fold: IntPtr
    fold_weight: FloatPtr
    loss: FloatPtr
    """(points, folds)"""
    weight: FloatPtr
    """The weights of the rows outside a fold, as a batch holds them."""


def make_net(solver: NetSolver, length: int, n_columns: int) -> NetScratch:
    """Allocate for batches of up to `length` rows per lane and `n_columns` columns."""
    n, k = length * WIDTH, round_to_width(n_columns)
    return NetScratch(
        cross_validate=bool(solver.selection == "cv"),
        size=int(solver.size or 0),
        mixing=float(solver.mixing),
        tolerance=float(solver.tolerance),
        expansion=Expansion(
            center=_allocate(k),
            score=_allocate(k),
            information=_allocate(k * k),
            beta=_allocate(k),
            gradient=_allocate(k),
            active=_allocate(k, np.int64),
            system=_allocate(k * k),
            change=_allocate(k),
        ),
        trial=_allocate(k),
        inverse_scale=_allocate(k),
        extent=_allocate(k),
        penalty=_allocate(N_PENALTIES),
        gain=_allocate(N_PENALTIES),
        path=_allocate(N_PENALTIES * k),
        fold_path=_allocate(N_PENALTIES * k),
        swaps=_allocate(n, np.int64),
        fold=_allocate(n, np.int64),
        fold_weight=_allocate(N_FOLDS),
        loss=_allocate(N_PENALTIES * N_FOLDS),
        weight=_allocate(n),
    )


def _allocate(size: int, dtype: type = np.float64) -> Any:
    """Return an array, which `to_pointers` converts to the pointer that the field declares."""
    return allocate_aligned(size, dtype)
