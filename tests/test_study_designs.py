"""Several rows per subject, unequal weights, and few events."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate

from orsf_ref import ObliqueSurvivalForest, effects, importance, metrics, survival_target
from orsf_ref.core import NumpyBackend, Outcome
from orsf_ref.ensemble.copies import reject_copies
from orsf_ref.tuning import TunedObliqueSurvivalForest
from tests.cohorts import simulate
from tests.perturbation.examples import MinimalBackend


def simulate_visits(seed=0, n_patients=100):
    """Return noise with four rows per patient, in random order, that differ in the last column."""
    rng = np.random.default_rng(seed)
    patient = rng.permutation(np.arange(n_patients).repeat(4))
    x = np.c_[rng.integers(40, size=(n_patients, 3))[patient], rng.integers(4, size=len(patient))]
    y = survival_target(rng.integers(1, 60, n_patients), rng.random(n_patients) < 0.6)
    return x, y[patient], patient


def test_fit_with_groups_samples_whole_subjects():
    x, y, patient = simulate_visits()
    weight = (patient >= 20) * 1.0
    forest = ObliqueSurvivalForest(40, bootstrap=False, max_samples=0.5, random_state=0)
    forest.fit(x, y, weight, groups=[f"id{number}" for number in patient])
    is_in_bag = forest.out_of_bag(x, y, weight).apply() < 0
    for tree in is_in_bag.T:
        assert np.unique_counts(patient[tree]).counts.tolist() == [4] * 40


def test_out_of_bag_scores_with_groups_on_noise_are_at_chance():
    scores = []
    for seed in range(12):
        x, y, patient = simulate_visits(seed)
        forest = ObliqueSurvivalForest(50, oob_score=True, random_state=seed)
        scores.append(forest.fit(x, y, groups=patient).oob_score_)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.04)
    assert effects.concordance_by_trees(forest, x, y).iloc[-1] == pytest.approx(scores[-1])
    tuned = TunedObliqueSurvivalForest(10, random_state=0).fit(x, y, groups=patient)
    assert tuned.trials_["oob_ipa"].max() < 0.05


def test_out_of_bag_results_on_copies_without_groups_raise():
    x, y, _ = simulate_visits()
    forest = ObliqueSurvivalForest(30, random_state=0).fit(x, y)
    for compute_result in (
        lambda: ObliqueSurvivalForest(oob_score=True).fit(x, y),
        lambda: TunedObliqueSurvivalForest().fit(x, y),
        lambda: forest.out_of_bag(x, y),
        lambda: importance.negation(forest, x, y),
        lambda: effects.partial_dependence(forest, x, 0, y=y, out_of_bag=True),
    ):
        with pytest.raises(ValueError, match=r"copies.*distinct subject.*groups"):
            compute_result()
    independent = ObliqueSurvivalForest(30, oob_score=True, random_state=0)
    independent.fit(x, y, groups=np.arange(len(x)))
    np.testing.assert_array_equal(independent.predict(x), forest.predict(x))


@pytest.mark.parametrize("n_columns", [1, 3, 12])
@pytest.mark.parametrize("n_levels", [2, 5, 1000])
@pytest.mark.parametrize("effect", [0, 4])
def test_reject_copies_accepts_rows_that_are_equal_by_chance(n_columns, n_levels, effect):
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(600))[:, None] + rng.random((600, n_columns))
    x = np.floor(x / 2 * n_levels) / n_levels
    rank = (rng.gumbel(size=600) - effect * x.sum(axis=1) / x.std()).argsort().argsort()
    for n_times in 1, 2, 5, 50:
        reject_copies(x, Outcome(rank * n_times // 600, rng.random(600) < 0.8), np.ones(600))


def simulate_censoring(rng, time):
    censoring_time = rng.uniform(0, 2, len(time))
    return Outcome(np.minimum(time, censoring_time), time <= censoring_time)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("design", ["offset_times", "yearly_times", "eight_events"])
def test_reject_copies_with_equal_predictors_and_similar_outcomes_raises(design, seed):
    rng = np.random.default_rng(seed)
    if design == "offset_times":
        x = rng.normal(size=(150, 5)).repeat(4, axis=0)
        outcome = simulate_censoring(rng, rng.exponential(size=150))[np.arange(150).repeat(4)]
        outcome = replace(outcome, time=outcome.time + np.tile([0.03, 0.02, 0.01, 0], 150))
    elif design == "yearly_times":
        x = rng.integers([2, 4, 40], size=(200, 3)).repeat(4, axis=0) * 1.0
        time = np.ceil(rng.exponential(4, 200)).repeat(4)
        outcome = Outcome(np.minimum(time, 5), time <= 5)
    else:
        x = rng.normal(size=(100, 5)).repeat(2, axis=0)
        outcome = Outcome(rng.exponential(size=100).repeat(2), np.arange(200) < 16)
    with pytest.raises(ValueError, match="copies"):
        reject_copies(x, outcome, np.ones(len(x)))


@pytest.mark.parametrize("effect", [0, 1, 5])
@pytest.mark.parametrize("design", ["codes", "dummies", "imputed", "factorial", "tiled"])
def test_reject_copies_with_equal_predictors_and_independent_outcomes_passes(design, effect):
    rng = np.random.default_rng(0)
    x = {
        "codes": rng.integers([2, 4, 40], size=(600, 3)),
        "dummies": np.eye(40)[rng.integers(40, size=300)],
        "imputed": rng.normal(size=(400, 3)) * (rng.random((400, 3)) < 0.3),
        "factorial": np.indices([3, 3, 3]).reshape(3, -1).T.repeat(4, axis=0),
        "tiled": np.tile(rng.normal(size=(100, 5)), (3, 1)),
    }[design] * 1.0
    risk = x @ rng.normal(size=x.shape[1])
    time = rng.exponential(np.exp(effect * (risk - risk.mean()) / risk.std()))
    for outcome in (
        simulate_censoring(rng, time),
        Outcome(time, np.ones(len(x), bool)),
        Outcome(np.ceil(time).clip(max=3), time <= 3),
    ):
        reject_copies(x, outcome, np.ones(len(x)))


def test_reject_copies_with_censoring_time_determined_by_predictors_passes():
    rng = np.random.default_rng(0)
    site, time = rng.integers(300, size=1000), rng.exponential(30, 1000)
    censoring_time = rng.uniform(1, 2, 300)[site]
    outcome = Outcome(np.minimum(time, censoring_time), time <= censoring_time)
    reject_copies(site[:, None] * 1.0, outcome, np.ones(1000))


def test_cross_validation_on_copies_without_metadata_routing_names_the_setting():
    x, y, patient = simulate_visits()
    forest = TunedObliqueSurvivalForest(8, n_trial_trees=40, random_state=0)
    arguments = {"cv": GroupKFold(3), "error_score": "raise"}
    with pytest.raises(ValueError, match="enable_metadata_routing=True"):
        cross_validate(forest, x, y, groups=patient, **arguments)
    with config_context(enable_metadata_routing=True):
        cross_validate(forest, x, y, params={"groups": patient}, **arguments)


def test_search_with_metadata_routing_passes_groups_to_fit():
    x, y, patient = simulate_visits()
    forest = ObliqueSurvivalForest(20, oob_score=True, random_state=0)
    search = GridSearchCV(forest, {"n_cuts": [1, 2]}, cv=GroupKFold(2), error_score="raise")
    with config_context(enable_metadata_routing=True):
        search.fit(x, y, groups=patient)
    assert len(set(search.best_estimator_.fitted_forest_.subject)) == 100


def test_fit_with_groups_on_backend_without_subject_sampling_raises():
    x, y, patient = simulate_visits()
    with pytest.raises(ValueError, match="'minimal' samples rows and not subjects"):
        ObliqueSurvivalForest(2, backend=MinimalBackend()).fit(x, y, groups=patient)


def test_fit_on_backend_without_leaf_weights_computes_them():
    class UnweightedBackend(MinimalBackend):
        def grow(self, *arguments):
            return replace(NumpyBackend.grow(*arguments), leaf_weight=None)

    x, y = simulate()
    actual, expected = (
        ObliqueSurvivalForest(5, backend=backend, random_state=0).fit(x, y, 1 + 4 * ~y["event"])
        for backend in (UnweightedBackend(), "numpy")
    )
    np.testing.assert_allclose(actual.predict(x), expected.predict(x), rtol=1e-12)


@pytest.mark.parametrize(
    ("weights", "parameters", "expected"),
    [
        ([7, 0], {}, 3.841),
        ([1, 3], {}, 3.841 * 1.56),  # The design effect is 2 * 10 / 16 = 1.25.
        ([1, 1000], {}, 3.841 * 3),
        ([1, 3], {"min_split_statistic": 3.841}, 3.841),
        ([1, 3], {"split_rule": "concordance"}, 0.5),
    ],
)
def test_fit_with_unequal_weights_raises_only_default_statistic(weights, parameters, expected):
    forest = ObliqueSurvivalForest(2, **parameters).fit(*simulate(100), np.tile(weights, 50))
    assert f">= {expected:g}\n" in forest.summary()


def test_out_of_bag_scores_with_five_events_on_noise_are_at_chance():
    rng, scores = np.random.default_rng(0), []
    y = survival_target(np.minimum(np.arange(1, 101), 6), np.arange(100) < 5)
    for seed in range(150):
        x = rng.normal(size=(100, 5))
        forest = ObliqueSurvivalForest(60, oob_score=True, random_state=seed).fit(x, y)
        risk = forest.out_of_bag(x, y).predict_risk([5])
        scores.append([forest.oob_score_, np.mean(metrics.time_dependent_auc(y, risk, [5]))])
    np.testing.assert_allclose(np.mean(scores, axis=0), 0.5, atol=0.04)


def test_out_of_bag_curves_of_large_cohort_are_unbiased_early_and_monotone():
    rng, scores = np.random.default_rng(0), []
    y = survival_target(np.arange(1, 401), np.arange(400) < 300)
    for seed in range(40):
        x = rng.normal(size=(400, 5))
        out_of_bag = ObliqueSurvivalForest(200, random_state=seed).fit(x, y).out_of_bag(x, y)
        risk = out_of_bag.predict_risk([20, 255, 256, 257, 258, 300])
        assert (np.diff(risk, axis=1) >= 0).all()
        scores.append(metrics.time_dependent_auc(y, risk[:, :1], [20]).item())
    assert np.mean(scores) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("n_rows", [28, 600])
@pytest.mark.parametrize("weights", [[1, 1], [1, 3]])
def test_forest_without_splits_warns_and_scores_exactly_at_chance(n_rows, weights):
    (x, y), weight = simulate(n_rows), np.resize(weights, n_rows)
    forest = ObliqueSurvivalForest(50, min_samples_leaf=n_rows, oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match="No tree has a split"):
        forest.fit(x, y, weight)
    assert forest.oob_score_ == pytest.approx(0.5, abs=1e-15)
    np.testing.assert_allclose(effects.concordance_by_trees(forest, x, y, weight), 0.5, atol=1e-15)
    assert np.ptp(forest.out_of_bag(x, y, weight).predict_risk([0.5])) == 0
