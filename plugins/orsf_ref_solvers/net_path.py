"""One node's elastic-net Cox path, as clause 4.4 defines it, computed by glmstar.

This module calls the compiled routine behind glmstar's `CoxNet`, because that class spends 1 ms on
data frames around a fit of 0.1 ms. So the `net` extra pins glmstar to one minor version, and a test
compares the two entry points.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from orsf_ref.core import Node
from orsf_ref.core.arrays import Floats
from orsf_ref.core.tolerances import COEFFICIENT

N_PENALTIES = 100
"""The maximum length of a path. Its penalties decrease geometrically from lambda_0."""

MIN_PENALTY_RATIO, MIN_PENALTY_RATIO_IF_WIDE = 1e-4, 1e-2
"""The last penalty divided by the first. The second value applies with fewer rows than columns."""

MIN_VARIANCE = 1e-200
"""A column whose variance is at most this is treated as constant, which prevents overflow."""

_CONTROL = dict.fromkeys(["lmu", "nulldev", "nlp", "jerr", "itrace"], 0) | {
    "fdev": 1e-5,
    "devmax": 0.999,
    "mnlam": 5,
    "eps": 1e-6,
    "big": 9.9e35,
    "exmx": 250.0,
    "pmin": 1e-9,
    "prec": 1e-10,
    "mxit": 100,
    "epsnr": 1e-6,
    "mxitnr": 25,
}
"""Counters that start at 0, and glmnet's defaults."""


@dataclass(frozen=True)
class Path:
    """The solutions at decreasing penalties."""

    penalty: Floats
    """(points,)"""
    coefficients: Floats
    """(points, columns), on the scale of `x`."""


def fit_path(
    node: Node,
    mixing: float,
    tolerance: float,
    size: int | None = None,
    penalty: Floats | None = None,
) -> Path:
    """Return the path, which is the single point 0 if every column's score is 0.

    It may stop once `size` coefficients are non-zero, and stops where glmstar does not converge.
    Unless the `penalty` of each point is given, it also stops when the fit no longer improves.
    """
    coxnet, n_columns = _load_coxnet(), node.x.shape[1]
    empty = Path(np.zeros(1), np.zeros((1, n_columns)))
    if not node.event.any():
        return empty
    fraction = node.weight / node.weight.sum()
    x = node.x - node.x[-1]  # So that a constant column is exactly 0.
    x -= fraction @ x  # glmstar does not centre, and converges slowly on uncentred columns.
    varying = np.flatnonzero(fraction @ x**2 > MIN_VARIANCE)
    n, k = len(x), len(varying)
    if k == 0:
        return empty

    length = N_PENALTIES if penalty is None else len(penalty)
    min_ratio = MIN_PENALTY_RATIO_IF_WIDE if n < n_columns else MIN_PENALTY_RATIO
    packed = np.zeros((k, length), order="F")  # Columns in the order in which they enter.
    fit = coxnet(
        x=x[:, varying],
        no=n,
        ni=k,
        nx=k,
        start=np.zeros(n)
        if node.entry is None
        else node.time.searchsorted(node.entry, "right") + 0.5,
        stop=np.searchsorted(node.time, node.time) + 1.0,  # Ranks, as it rejects time 0.
        status=node.event.astype(np.int32),
        w=fraction,
        g=np.zeros(n),  # Offsets.
        parm=mixing,
        vp=np.ones(k),  # Penalty factors.
        cl=np.outer([-_CONTROL["big"], _CONTROL["big"]], np.ones(k)),  # Bounds.
        ne=k if size is None else size - 1,
        nlam=length,
        flmin=min_ratio if penalty is None else 1.0,
        ulam=np.zeros(1) if penalty is None else penalty.copy(),
        thr=tolerance,
        maxit=int(100_000 * max(1e-7 / tolerance, 1) ** 0.5),  # glmnet's, scaled by tolerance.
        ca=packed,
        ia=np.zeros(k, np.int32),
        nin=np.zeros(length, np.int32),
        a0=np.zeros(length),
        dev=np.zeros(length),
        alm=np.zeros(length),
    )
    n_points = fit["lmu"]
    if fit["jerr"] > 0 or n_points < (2 if penalty is None else 1):
        return empty
    penalties = fit["alm"][:n_points].copy()
    if penalty is None:  # glmstar reports a placeholder for the first penalty.
        penalties[0] = penalties[1] / min_ratio ** (1 / (N_PENALTIES - 1))
        if not penalties[0] * mixing > COEFFICIENT:
            return empty
    entered = fit["ia"][: fit["nin"][:n_points].max()] - 1
    coefficients = np.zeros((n_points, n_columns))
    coefficients[:, varying[entered]] = packed[: len(entered), :n_points].T
    finite = np.logical_and.accumulate(np.isfinite(coefficients).all(axis=1))
    return Path(penalties[finite], coefficients[finite]) if finite[0] else empty


@cache
def _load_coxnet() -> Callable[..., dict[str, Any]]:
    """Import the routine, configured to scale the columns, with Breslow's rule and no strata."""
    try:
        from glmnet._coxnet import coxnet
    except ImportError as error:
        raise ImportError(
            "The net solver needs glmstar on the NumPy backend: install orsf-ref with its `net` "
            "extra. The Numba backend, where it works, has a net solver of its own."
        ) from error
    no_strata, none_excluded = np.zeros(0, np.int32), np.zeros(1, np.int32)
    return partial(
        coxnet, isd=1, efron=False, strata=no_strata, jd=none_excluded, pb=None, **_CONTROL
    )
