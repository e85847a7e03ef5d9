"""A degenerate node gives finite coefficients or no split. Any warning fails a test."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from orsf_ref import ObliqueSurvivalForest, survival_target
from orsf_ref.inputs.weights import MAX_WEIGHT_RATIO
from orsf_ref_solvers import CphSolver, FastSolver, NetSolver, RandomSolver

N = 60
WEIGHT_RATIO = MAX_WEIGHT_RATIO / 2
ROW = np.arange(N)
NOISE = np.random.default_rng(0).normal(size=(N, 3))


@dataclass
class Case:
    x: np.ndarray = field(default_factory=lambda: NOISE)
    time: np.ndarray = field(default_factory=lambda: ROW + 1.0)
    event: np.ndarray = field(default_factory=lambda: ROW % 4 < 3)
    weight: np.ndarray = field(default_factory=lambda: np.ones(N))


def append_noise(*columns):
    return np.column_stack([*columns, NOISE])


CASES = {
    "a column orders the times": Case(append_noise(ROW)),
    "a group has no events": Case(append_noise(ROW % 4 == 3)),
    "a group fails first": Case(append_noise(ROW < 20)),
    "separation with ties": Case(append_noise(ROW // 10), time=ROW // 10 * 1.0),
    "equal columns": Case(append_noise(NOISE[:, 0], NOISE[:, 0])),
    "a column is a sum of others": Case(append_noise(NOISE.sum(axis=1))),
    "nearly equal columns": Case(append_noise(NOISE[:, 0] + 1e-7 * ROW / N)),
    "more columns than rows": Case(np.random.default_rng(1).normal(size=(N, 70))),
    "two events": Case(event=np.isin(ROW, [5, 30])),
    "three events, at the end": Case(event=ROW >= N - 3),
    "one event, in the last row": Case(event=ROW == N - 1),
    "one time": Case(time=np.zeros(N), event=np.ones(N, bool)),
    "an outlier fails first": Case(append_noise(np.where(ROW == 0, 1e12, NOISE[::-1, 0]))),
    "an outlier fails last": Case(append_noise(np.where(ROW == N - 2, 1e12, -ROW))),
    "an outlier is never at risk": Case(
        append_noise(np.where(ROW == 0, 1e15, -ROW)), event=ROW > 0
    ),
    "risks that overflow": Case(append_noise(10.0 ** -(ROW * 2))),
    "different scales": Case(NOISE * [1e-100, 1, 1e100]),
    "one large weight": Case(weight=np.where(ROW == 10, 1e15, 1)),
    "small event weights": Case(weight=np.where(ROW % 4 < 3, 1e-30, 1)),
    "decreasing weights": Case(append_noise(ROW), weight=10.0**-ROW),
    "increasing weights with ties": Case(append_noise(ROW), time=ROW // 5 * 1.0, weight=10.0**ROW),
    "decreasing weights with ties": Case(append_noise(ROW), time=ROW // 5 * 1.0, weight=40.0**-ROW),
    "weights of every allowed size": Case(weight=np.geomspace(1, WEIGHT_RATIO, N)[ROW * 7 % N]),
    "a few huge weights": Case(weight=np.where(ROW % 7 == 0, 1e300, 1e300 / WEIGHT_RATIO)),
    "subnormal weights": Case(weight=np.where(ROW % 7 == 0, 1e-240, 1e-320)),
}
SOLVERS = {
    "fast": FastSolver(),
    "cph": CphSolver(),
    "cph-unstopped": CphSolver("breslow", max_steps=60, tolerance=0.0),
    "random": RandomSolver(),
    "net": NetSolver(),
}


def test_fit_with_extreme_weight_ratio_raises_value_error():
    case = Case(weight=np.where(ROW % 7 == 0, 1e300, 1e-300))
    with pytest.raises(ValueError, match=r"from 1e-300 to 1e\+300.*at most 1e\+100 times"):
        ObliqueSurvivalForest().fit(case.x, survival_target(case.time, case.event), case.weight)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
@pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)
@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_fit_degenerate_case_gives_finite_forest(backend, solver, case):
    forest = ObliqueSurvivalForest(
        5,
        check_leaks=False,
        solver=solver,
        backend=backend,
        max_features=None,
        min_events_split=1,
        min_samples_leaf=3,
        min_split_statistic=0,
        random_state=0,
    ).fit(case.x, survival_target(case.time, case.event), case.weight)
    for block in forest.forest_.blocks:
        assert all(np.isfinite(array).all() for array in block.arrays)
    survival = forest.predict_survival(case.x, np.unique(case.time)[:5])
    assert ((survival >= 0) & (survival <= 1)).all()


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_fit_degenerate_case_with_net_cv_gives_finite_tree(backend, case):
    limits = {"min_events_split": 1, "min_samples_leaf": 10, "min_split_statistic": 0}
    forest = ObliqueSurvivalForest(
        1,
        check_leaks=False,
        solver=NetSolver("cv"),
        backend=backend,
        max_features=3,
        random_state=0,
        **limits,
    ).fit(case.x, survival_target(case.time, case.event), case.weight)
    assert all(np.isfinite(array).all() for array in forest.forest_.blocks[0].arrays)
