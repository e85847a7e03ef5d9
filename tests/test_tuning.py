"""The forest that tunes its hyperparameters."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import orsf_ref
from orsf_ref import ObliqueSurvivalForest, TunedObliqueSurvivalForest, metrics, survival_target
from orsf_ref.tuning import default_candidates
from tests.cohorts import simulate

X, Y = simulate()
WEIGHT = np.random.default_rng(1).choice([0.0, 0.5, 1.0, 4.0], len(Y))
TIMES = [0.2, 0.5]
NEVER_SPLITS = {"min_samples_leaf": 1_000}
CANDIDATES = [NEVER_SPLITS, {}, {"n_cuts": 1, "bootstrap": False, "max_samples": 0.5}]


def create_tuned(n_estimators=30, **parameters):
    defaults = {"candidates": CANDIDATES, "n_kept": 2, "n_trial_trees": 40, "random_state": 3}
    return TunedObliqueSurvivalForest(n_estimators, **defaults | parameters)


def create_untuned(n_estimators, **parameters):
    return ObliqueSurvivalForest(n_estimators, random_state=3, **parameters)


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("horizon", [None, 0.4])
def test_trials_each_candidate_scores_out_of_bag_ipa_of_untuned_forest(horizon, weight):
    times = horizon or metrics.evaluation_times(Y, sample_weight=weight, max_times=8)
    expected = []
    for candidate in CANDIDATES:
        forest = create_untuned(40, **candidate).fit(X, Y, weight)
        survival = forest.out_of_bag(X, Y, weight).predict_survival(np.atleast_1d(times))
        expected += [metrics.index_of_prediction_accuracy(Y, survival, times, sample_weight=weight)]
    assert_allclose(create_tuned(horizon=horizon).fit(X, Y, weight).trials_["oob_ipa"], expected)


def test_fit_one_candidate_kept_equals_untuned_forest_of_best():
    forest = create_tuned(candidates=[NEVER_SPLITS, {"n_cuts": 2}], n_kept=1).fit(X, Y)
    assert forest.trials_["kept"].tolist() == [False, True]
    assert_array_equal(forest.predict(X), create_untuned(30, n_cuts=2).fit(X, Y).predict(X))


def test_fit_two_candidates_kept_grow_consecutive_tree_ranges():
    forest = create_tuned().fit(X, Y)
    assert forest.trials_["n_trees"].tolist() == [0, 15, 15]
    first, second = (
        create_untuned(30, **candidate).fit(X, Y).apply(X) for candidate in CANDIDATES[1:]
    )
    assert_array_equal(forest.apply(X), np.hstack([first[:, :15], second[:, 15:]]))


@pytest.mark.parametrize(
    ("n_estimators", "n_kept", "counts"),
    [(7, 2, [4, 3, 0]), (1, 3, [1, 0, 0]), (8, 99, [3, 3, 2])],
)
def test_fit_uneven_tree_count_allocates_remainder_to_best(n_estimators, n_kept, counts):
    forest = create_tuned(n_estimators, n_kept=n_kept).fit(X, Y)
    assert forest.trials_.sort_values("oob_ipa", ascending=False)["n_trees"].tolist() == counts
    assert forest.forest_.n_trees == n_estimators


def test_trials_default_candidates_match_block_settings():
    forest = TunedObliqueSurvivalForest(20, random_state=0).fit(X, Y)
    trials = forest.trials_
    assert len(trials) == len(default_candidates(X.shape[1]))
    assert set(trials.index[trials["kept"]]) == set(trials["oob_ipa"].nlargest(4).index)
    settings = trials.drop(columns=["oob_ipa", "kept", "n_trees"])
    block_settings = [asdict(block.settings) for block in forest.forest_.blocks]
    assert settings[trials["kept"]].to_dict("records") == block_settings
    assert settings.iloc[0].to_dict() == asdict(
        create_untuned(1).fit(X, Y).forest_.blocks[0].settings
    )


def test_fit_weak_signal_outperforms_untuned_forest_on_new_rows():
    (x, y), (new_x, new_y) = simulate(400, seed=1), simulate(3_000, seed=2)
    ipa = [
        metrics.index_of_prediction_accuracy(
            new_y, forest.fit(x, y).predict_survival(new_x, 0.5), 0.5
        )
        for forest in (create_untuned(100), TunedObliqueSurvivalForest(100, random_state=3))
    ]
    assert ipa[1] > ipa[0] + 0.005


def test_fit_zero_weight_rows_equal_omitted_rows():
    is_positive = WEIGHT > 0
    weighted = create_tuned().fit(X, Y, WEIGHT)
    subset = create_tuned().fit(X[is_positive], Y[is_positive], WEIGHT[is_positive])
    pd.testing.assert_frame_equal(weighted.trials_, subset.trials_)
    assert_allclose(weighted.predict(X), subset.predict(X))


@pytest.mark.parametrize("parameters", [{"backend": "numpy"}, {"n_jobs": 2}], ids=str)
def test_fit_other_backend_or_threads_gives_same_forest(parameters):
    expected, actual = (create_tuned(candidates=None, **p).fit(X, Y) for p in ({}, parameters))
    pd.testing.assert_frame_equal(actual.trials_, expected.trials_, rtol=1e-9)
    assert_array_equal(actual.apply(X), expected.apply(X))


@pytest.mark.parametrize(
    ("time", "event"),
    [
        pytest.param([1], [1], id="one row"),
        pytest.param(range(1, 31), [1, 1] + [0] * 28, id="two events"),
        pytest.param([5] * 30, [1, 0] * 15, id="one time"),
        pytest.param([1, 2, 3] * 10, [0, 0, 1] * 10, id="events only at the end"),
    ],
)
def test_fit_without_usable_horizon_warns_and_equals_untuned_forest(time, event):
    x, y = X[: len(time)], survival_target(list(time), event)
    with pytest.warns(UserWarning, match="too few to compare settings"):
        forest = create_tuned(candidates=None).fit(x, y)
    assert forest.trials_["oob_ipa"].isna().all()
    assert forest.trials_["n_trees"].tolist() == [30] + [0] * 9
    assert_array_equal(forest.predict(x), create_untuned(30).fit(x, y).predict(x))


@pytest.mark.parametrize(
    ("time", "event"),
    [
        pytest.param([1, 2, 3, 4], [1, 1, 1, 1], id="four rows"),
        pytest.param([1, 2] * 15, [1, 0] * 15, id="one event time"),
        pytest.param([0, 2] * 15, [1, 0] * 15, id="events at time 0"),
        pytest.param([1, 2, 2] * 10, [1, 1, 0] * 10, id="half of the events at the end"),
    ],
)
def test_fit_three_events_before_last_time_gives_finite_scores(time, event):
    forest = create_tuned(candidates=None, n_trial_trees=64)
    forest.fit(X[: len(time), :1], survival_target(time, event))
    assert np.isfinite(forest.trials_["oob_ipa"]).all()


def test_trials_always_in_bag_rows_are_excluded_from_score():
    with pytest.warns(UserWarning, match="Grow more trees"):
        score = (
            create_tuned(candidates=[{}], n_trial_trees=2, horizon=0.4).fit(X, Y).trials_["oob_ipa"]
        )
    with pytest.warns(UserWarning, match="Grow more trees"):
        survival = create_untuned(2).fit(X, Y).out_of_bag(X, Y).predict_survival([0.4])
    is_always_in_bag = np.isnan(survival[:, 0])
    assert_allclose(
        score,
        metrics.index_of_prediction_accuracy(
            Y[~is_always_in_bag], survival[~is_always_in_bag], 0.4
        ),
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"candidates": {"n_cuts": [1, 2]}}, "list of dicts; got dict.*ParameterGrid"),
        ({"candidates": []}, "from 1 to 10,000 dicts; got 0"),
        ({"candidates": [{}] * 10_001}, "got 10,001"),
        ({"candidates": [{}, "n_cuts"]}, r"candidates\[1\]: a candidate must be a dict"),
        (
            {"candidates": [{"solver": "cph"}]},
            "'solver' cannot be tuned. The tunable parameters are max_f",
        ),
        ({"candidates": [{}, {"n_cuts": 0}]}, r"candidates\[1\]: n_cuts must be"),
        ({"candidates": [{}, {"bootstrap": False}]}, r"candidates\[1\]: every row would be in"),
        ({"n_estimators": 0}, "n_estimators must be"),
        ({"n_kept": 0}, "n_kept must be"),
        ({"n_trial_trees": 1.5}, "n_trial_trees must be"),
        ({"horizon": [1, 2]}, "horizon must be a number"),
        ({"horizon": 0}, "the time of the first event"),
        ({"horizon": Y["time"].max()}, "where follow-up ends"),
    ],
)
def test_fit_invalid_parameter_raises_and_preserves_fitted_state(parameters, message):
    forest = create_tuned().fit(X, Y)
    trees, trials = forest.forest_, forest.trials_
    with pytest.raises(ValueError, match=message):
        forest.set_params(**parameters).fit(X, Y)
    assert forest.forest_ is trees
    assert forest.trials_ is trials


def test_fit_in_cloned_pipeline_uses_parameter_grid_and_solver():
    grid = list(ParameterGrid({"n_cuts": [1, 3], "split_rule": ["logrank", "concordance"]}))
    pipeline = clone(make_pipeline(StandardScaler(), create_tuned(candidates=grid, solver="cph")))
    forest = pipeline.fit(X, Y)[-1]
    assert forest.trials_[["n_cuts", "split_rule"]].to_dict("records") == grid
    assert forest.solver_.name == "cph"
    assert pipeline.score(*simulate(seed=1)) > 0.6


def test_tuned_forest_after_save_and_load_predicts_explains_and_passes_audit(tmp_path):
    forest = create_tuned().fit(X, Y)
    forest.save(tmp_path / "tuned.orsf")
    loaded = orsf_ref.load(tmp_path / "tuned.orsf")
    assert loaded.get_params() == forest.get_params()
    pd.testing.assert_frame_equal(loaded.trials_, forest.trials_)
    assert_array_equal(loaded.predict_risk(X, TIMES), forest.predict_risk(X, TIMES))
    assert orsf_ref.importance.negation(loaded, X, Y).argmax() == 0
    assert loaded.feature_importances_.argmax() == 0
    assert orsf_ref.audit(loaded, X, Y).passed


def test_fit_only_with_verbose_shows_progress(capsys):
    create_tuned().fit(X, Y)
    assert "Tuning" not in capsys.readouterr().err
    create_tuned(verbose=1).fit(X, Y)
    stderr = capsys.readouterr().err
    assert "Tuning: 100%" in stderr
    assert "Growing: 100%" in stderr


def test_tuning_solver_options_keeps_only_the_best_solver():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    y = survival_target(rng.exponential(np.exp(2 * (x[:, 0] - x[:, 1]))), np.ones(300, bool))
    coarse = {"max_features": 2, "min_samples_leaf": 100}  # One split, which needs opposite signs.
    candidates = [{"solver__positive": positive, **coarse} for positive in (True, False)]
    forest = TunedObliqueSurvivalForest(
        40, candidates=candidates, solver="random", oob_score=True, backend="numpy", random_state=0
    ).fit(x, y)
    assert forest.trials_["n_trees"].tolist() == [0, 40]
    assert forest.trials_["solver__positive"].tolist() == ["True", "False"]
    assert forest.solver_.options == {"positive": False}
    assert forest.oob_score_ == pytest.approx(
        metrics.concordance_index(y, forest.out_of_bag(x, y).predict())
    )
    assert "1 of 2 candidate settings" in forest.summary()
