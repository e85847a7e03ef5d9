"""Adding the steps of leaves gives the mean of their curves."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from orsf_ref import (
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    competing_risks_target,
    survival_target,
)
from orsf_ref.ensemble.curve_steps import CurveSteps
from tests.cohorts import simulate


@pytest.mark.parametrize(("curve", "start"), [("survival", 1.0), ("cumulative_hazard", 0.0)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_average_equals_weighted_mean_of_last_steps(curve, start, is_weighted):
    rng, (x, y) = np.random.default_rng(0), simulate(120, 3, seed=0)
    weight = rng.uniform(1, 1 + 4 * is_weighted, len(x))
    forest = ObliqueSurvivalForest(6, backend="numpy", random_state=0).fit(x, y, weight).forest_
    (block,), ticks = forest.blocks, np.array([0, 3, 4, 25], np.int32)
    trees = block.arrays
    leaves = rng.integers(-1, trees.first_leaf[-1], (6, 40))

    def read_curve(leaf):
        steps = slice(*trees.first_step[leaf : leaf + 2])
        values = np.append(start, getattr(trees, curve)[steps])
        return values[trees.tick[steps].searchsorted(ticks, "right")]

    def average_curves(used):
        weights = block.leaf_weight[used] if is_weighted else None
        return np.average(list(map(read_curve, used)), axis=0, weights=weights)

    expected = [average_curves(row[row >= 0]) for row in leaves.T]
    assert_allclose(
        CurveSteps.tabulate(forest, curve, ticks).average(leaves, 4), expected, 0, 1e-14
    )


@pytest.mark.parametrize("has_causes", [False, True])
def test_out_of_bag_survival_after_last_death_is_zero_or_substantial(has_causes):
    """Nobody is censored. Each cause has its own correction, so only one cause gives exactly 0."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 3))
    time = np.ceil(3 * rng.exponential(size=60) * np.exp(-x[:, 0])).clip(max=4)
    forest, y = ObliqueSurvivalForest(), survival_target(time, time > 0)
    if has_causes:
        forest, y = (
            ObliqueCompetingRisksForest(),
            competing_risks_target(time, rng.choice([1, 2, 3], 60)),
        )
    forest.set_params(n_estimators=100, backend="numpy", random_state=0).fit(x, y)
    survival = forest.out_of_bag(x, y).predict_survival([4])
    assert ((survival == 0) | (has_causes & (survival > 1e-6))).all()


def test_out_of_bag_start_for_each_row_tabulates_steps_once(monkeypatch):
    x, y = simulate(300, 3, seed=0)
    forest = ObliqueSurvivalForest(30, backend="numpy", random_state=0).fit(x, y)
    tabulate = Mock(wraps=CurveSteps.tabulate)
    monkeypatch.setattr(CurveSteps, "tabulate", tabulate)
    start = np.linspace(0, np.quantile(y["time"], 0.1), len(x))
    forest.out_of_bag(x, y).predict_risk(np.median(y["time"]), given_survival_to=start)
    assert tabulate.call_count == 1
