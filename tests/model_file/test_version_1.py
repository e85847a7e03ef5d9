"""Every release must open these files. make_version_1.py computed their expected predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orsf_ref import ObliqueSurvivalForest, TunedObliqueSurvivalForest, load, survival_target

VERSION_1_DIRECTORY = Path(__file__).with_name("version_1")
COHORT, EXPECTED = (
    json.loads((VERSION_1_DIRECTORY / f"{name}.json").read_text())
    for name in ("cohort", "expected")
)


pytestmark = pytest.mark.filterwarnings("ignore:.*Refit it")


@pytest.mark.parametrize("name", ["plain", "tuned"])
@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.filterwarnings("ignore:.*out-of-bag predictions are NaN")
def test_version_1_file_predicts_expected_values(name, backend):
    forest, times = (
        load(VERSION_1_DIRECTORY / f"{name}.orsf").set_params(backend=backend),
        EXPECTED["times"],
    )
    X, y = pd.DataFrame(COHORT["X"]), survival_target(COHORT["time"], COHORT["event"])
    actual = {
        "leaves": forest.apply(X),
        "survival": forest.predict_survival(X, times),
        "cumulative_hazard": forest.predict_cumulative_hazard(X, times),
        "mortality": forest.predict(X),
        "out_of_bag_survival": forest.out_of_bag(X, y, COHORT["weight"]).predict_survival(times),
    }
    for quantity, values in actual.items():
        expected = [row[quantity] for row in EXPECTED[name]]
        np.testing.assert_allclose(values[: len(expected)], expected, rtol=1e-13, err_msg=quantity)


def test_version_1_untuned_file_restores_parameters():
    forest = load(VERSION_1_DIRECTORY / "plain.orsf")
    assert type(forest) is ObliqueSurvivalForest
    assert (forest.random_state, forest.notes_) == (2**63 + 1, {"unit": "days"})
    assert (forest.solver.name, forest.solver.mixing, forest.backend_) == ("net", 0.75, "numba")
    assert forest.fitted_solver() == forest.solver
    assert forest.feature_names_in_.tolist() == list(COHORT["X"])
    assert 0.5 < forest.oob_score_ < 1


def test_version_1_tuned_file_restores_candidates_and_trials():
    forest = load(VERSION_1_DIRECTORY / "tuned.orsf")
    assert type(forest) is TunedObliqueSurvivalForest
    assert forest.candidates == [{"min_samples_leaf": 8}, {"bootstrap": False, "max_samples": 0.5}]
    assert forest.trials_["min_samples_leaf"].tolist() == [8, 5]
    assert {block.settings.bootstrap for block in forest.forest_.blocks} == {True, False}


def test_weighted_version_1_file_asks_for_refit_also_when_saved_again(tmp_path):
    X = pd.DataFrame(COHORT["X"])
    with pytest.warns(UserWarning, match="case weights.*Refit it"):
        original = load(VERSION_1_DIRECTORY / "plain.orsf")
    original.save(tmp_path / "again.orsf")
    with pytest.warns(UserWarning, match="Refit it"):
        again = load(tmp_path / "again.orsf")
    assert np.array_equal(again.predict(X), original.predict(X))
