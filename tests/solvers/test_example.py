"""The example plugin's ridge step. test_packaging.py installs it."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from orsf_ref.core import Nodes

SOURCE = Path(__file__).parents[2] / "plugins" / "example" / "orsf_ridge.py"
RidgeSolver = runpy.run_path(str(SOURCE))["RidgeSolver"]


@pytest.mark.parametrize(("penalty", "n_copies"), [(0.0, 1), (0.5, 1), (0.5, 3)])
def test_ridge_solver_with_equal_columns_matches_closed_form(penalty, n_copies):
    # Under Efron's rule U = 13/12 and I = 83/144. There are 4 events, and x has the variance 1/4.
    x = np.tile([[1.0], [1], [1], [0], [0], [0]], n_copies)
    nodes = Nodes.single(x, np.array([1.0, 1, 6, 6, 8, 9]), np.array([1, 0, 1, 1, 0, 1], bool))
    expected = 13 / 12 / (n_copies * 83 / 144 + penalty * 4 / 4)
    np.testing.assert_allclose(RidgeSolver(penalty).solve(nodes).coefficients, expected, 1e-12)
