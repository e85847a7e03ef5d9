"""Jaeger and Pajewski's simulation, whose relevant variables are known."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from orsf_ref.core.arrays import Floats
from orsf_ref.core.options import require_integer, require_number
from orsf_ref.inputs import survival_target

ROLES = {
    "junk": 15,
    "main": 15,
    "nonlinear": 15,
    "combination": 45,
    "interaction_main": 5,
    "interaction_nonlinear": 5,
    "interaction_combination": 5,
}
"""The number of variables with each role, in column order."""

EFFECT_SIZE = 0.75
FOLLOW_UP_TIME = 5.0
MAX_ROWS = 10_000_000


class Simulation(NamedTuple):
    """A simulated cohort, and the true roles of its variables."""

    X: pd.DataFrame
    y: NDArray[np.void]
    truth: pd.Series
    """The role of each column of `X`. All but "junk" affect the hazard."""


def simulate_importance(
    n_rows: int = 1000,
    max_correlation: float = 0.0,
    random_state: int | np.random.Generator | None = None,
) -> Simulation:
    """Simulate 105 normal variables, of which 15 are noise ("junk"), and a Weibull outcome.

    With a the main variables, b the non-linear ones, and u, v, w the interaction partners::

        s_k = sin(pi f_k b_k), for 15 frequencies f from 1/8 to 1/4
        z_k = a sum of 3 combination variables, with weights of +-Uniform(0.5, 0.75)
        eta = 0.75 (sum_{k <= 15} (a_k + s_k + z_k) + sum_{k <= 5} (a_k u_k + s_k v_k + z_k w_k))
        S(t) = exp(-0.1 t^1.5 exp(eta))

    Follow-up ends at t = 5, which censors about 45% of the rows.

    Parameters
    ----------
    n_rows
        The number of rows.
    max_correlation
        Covariances are drawn from Uniform(-max_correlation, max_correlation).
    random_state
        The seed.

    Examples
    --------
    >>> X, y, truth = simulate_importance(200, random_state=0)
    >>> X.shape, truth["main_3"], int((truth != "junk").sum())
    ((200, 105), 'main', 90)
    """
    n_rows = require_integer("n_rows", n_rows, 1, MAX_ROWS)
    max_correlation = require_number("max_correlation", max_correlation, 0, 1)
    rng = np.random.default_rng(random_state)
    roles = {f"{role}_{k + 1}": role for role, size in ROLES.items() for k in range(size)}
    x = _sample_correlated_normals(rng, n_rows, len(roles), max_correlation)

    _, a, b, sources, u, v, w = np.split(x, np.cumsum(list(ROLES.values()))[:-1], axis=1)
    s = np.sin(np.pi * np.linspace(1 / 8, 1 / 4, 15) * b)
    weights = rng.uniform(0.5, 0.75, 45) * rng.choice([-1, 1], 45)
    z = (sources * weights).reshape(n_rows, 15, 3).sum(axis=2)
    interactions = a[:, :5] * u + s[:, :5] * v + z[:, :5] * w
    eta = EFFECT_SIZE * ((a + s + z).sum(axis=1) + interactions.sum(axis=1))
    time = (rng.exponential(size=n_rows) / (0.1 * np.exp(eta))) ** (2 / 3)

    y = survival_target(np.minimum(time, FOLLOW_UP_TIME), time <= FOLLOW_UP_TIME)
    truth = pd.Series(roles, name="role").rename_axis("variable")
    return Simulation(pd.DataFrame(x, columns=list(roles)), y, truth)


def _sample_correlated_normals(
    rng: np.random.Generator, n_rows: int, n_columns: int, max_correlation: float
) -> Floats:
    """Draw a symmetric matrix, then rows whose covariance is the nearest valid one (Higham, 1988).

    That is the matrix with its negative eigenvalues set to 0. Its diagonal is not restored to 1.
    """
    upper = np.triu(rng.uniform(-max_correlation, max_correlation, (n_columns, n_columns)), k=1)
    values, vectors = np.linalg.eigh(np.eye(n_columns) + upper + upper.T)
    # Of all square roots, the symmetric one does not depend on how LAPACK signs the eigenvectors.
    root: Floats = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return rng.normal(size=(n_rows, n_columns)) @ root
