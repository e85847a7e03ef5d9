"""Each kind of prediction, compared with a direct computation from the definitions."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from sksurv.metrics import concordance_index_censored

from orsf_ref import ObliqueSurvivalForest
from orsf_ref.core.cohort import sample_counts
from tests.cohorts import simulate

x, y = simulate(90, n_times=25)
order = np.lexsort((~y["event"], y["time"]))
x, y = x[order], y[order]
weight = np.random.default_rng(0).lognormal(size=90)
GRID = np.arange(y["time"].max() + 1)
N_TREES = 45


@pytest.fixture(scope="module", params=["numpy", "numba"])
def forest(request):
    model = ObliqueSurvivalForest(N_TREES, backend=request.param, oob_score=True, random_state=3)
    return model.fit(x, y, sample_weight=weight)


@pytest.fixture(scope="module")
def counts(forest):
    return sample_counts(90, forest.forest_.blocks[0].settings, 3, range(N_TREES))


@pytest.fixture(scope="module")
def hazards(forest, counts):
    """(trees, rows, GRID): the hazard in each row's leaf at each time."""
    leaves = forest.apply(x).T
    leaf_weight = (leaves[:, :, None] == leaves[:, None, :]) * (counts * weight)[:, None, :]
    at_risk = leaf_weight @ (y["time"][:, None] >= GRID)
    failing = leaf_weight @ ((y["time"][:, None] == GRID) & y["event"][:, None])
    return failing / np.where(at_risk > 0, at_risk, 1)


@pytest.mark.parametrize("out_of_bag", [False, True])
def test_predictions_equal_means_over_trees(forest, counts, hazards, out_of_bag):
    predictions = forest.out_of_bag(x, y, weight) if out_of_bag else forest.predictions(x)
    used = np.broadcast_to(((counts == 0) | (not out_of_bag))[..., None], hazards.shape)
    leaves = forest.apply(x).T
    leaf_counts = (leaves[:, :, None] == leaves[:, None, :]) * counts[:, None, :]
    leaf_weight = (leaf_counts @ weight / leaf_counts.sum(axis=2))[..., None] * used
    survival = np.average(np.cumprod(1 - hazards, axis=2), axis=0, weights=leaf_weight)
    cumulative = np.average(np.cumsum(hazards, axis=2), axis=0, weights=leaf_weight)
    event_times = np.unique(y["time"][y["event"]]).astype(int)
    mortality = cumulative[:, event_times].sum(axis=1)
    if out_of_bag:
        at_risk = (counts * weight) @ (y["time"][:, None] >= GRID)
        failing = (counts * weight) @ ((y["time"][:, None] == GRID) & y["event"][:, None])
        root_hazard = failing / np.where(at_risk > 0, at_risk, 1)

        def rescale(values, root):
            row_root = np.einsum("tr,tk->rk", counts == 0, root) / (counts == 0).sum(0)[:, None]
            ratio = np.divide(values, row_root, np.ones_like(values), where=row_root > 0)
            return ratio * root.mean(axis=0)

        root_mortality = root_hazard.cumsum(axis=1)[:, event_times].sum(axis=1, keepdims=True)
        mortality = rescale(mortality[:, None], root_mortality)[:, 0]
        survival = 1 - rescale(1 - survival, 1 - (1 - root_hazard).cumprod(axis=1))
        cumulative = rescale(cumulative, root_hazard.cumsum(axis=1))
        survival = np.minimum.accumulate(survival.clip(0, 1), axis=1)
        cumulative = np.maximum.accumulate(cumulative.clip(min=0), axis=1)
    times = np.array([7.5, 0, 20, 3, 7.5])
    time_index = times.astype(int)
    area = np.c_[np.zeros(90), survival.cumsum(axis=1)][:, time_index] + survival[:, time_index] * (
        times % 1
    )
    for actual, expected in [
        (predictions.predict_survival(times), survival[:, time_index]),
        (predictions.predict_risk(times), 1 - survival[:, time_index]),
        (predictions.predict_cumulative_hazard(times), cumulative[:, time_index]),
        (predictions.predict_restricted_mean(times), area),
        (predictions.predict(), mortality),
        (predictions.predict_survival_function(return_array=True), survival[:, event_times]),
        (
            [curve(times) for curve in predictions.predict_survival_function()],
            survival[:, time_index],
        ),
        ([curve(0) for curve in predictions.predict_cumulative_hazard_function()], np.zeros(90)),
        (predictions.apply(), np.where(used[..., 0].T, forest.apply(x), -1)),
    ]:
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-12)


def test_score_and_oob_score_equal_harrells_c(forest):
    assert forest.score(x, y) == pytest.approx(
        concordance_index_censored(y["event"], y["time"], forest.predict(x))[0]
    )
    mortality = forest.out_of_bag(x, y, weight).predict()
    time, event = y["time"][:, None], y["event"][:, None]
    pairs = np.outer(weight, weight) * (event & ((time < time.T) | (time == time.T) & ~event.T))
    concordant = (1 + np.sign(mortality[:, None] - mortality)) / 2
    assert forest.oob_score_ == pytest.approx((pairs * concordant).sum() / pairs.sum())


def test_prediction_is_independent_of_other_rows_and_times(forest):
    np.testing.assert_array_equal(forest.predict(x[5:6]), forest.predict(x)[5:6])
    np.testing.assert_array_equal(
        forest.predict_risk(x[5:6], 9), forest.predict_risk(x, GRID)[5:6, 9:10]
    )


@pytest.mark.parametrize("method", ["survival", "risk", "cumulative_hazard", "restricted_mean"])
def test_predict_outside_follow_up_raises(forest, method):
    predict = getattr(forest, f"predict_{method}")
    with pytest.raises(ValueError, match=f"longest training follow-up, {GRID[-1]:g}.*extrapolate"):
        predict(x, [1, GRID[-1] + 0.01])
    for times in -1, np.nan, -np.inf, [[1, 2]], "1", None:
        with pytest.raises(ValueError, match="times"):
            predict(x, times)


def test_predict_with_extrapolate_keeps_last_value():
    forest = ObliqueSurvivalForest(5, extrapolate=True, random_state=0).fit(x, y)
    end = forest.max_time_
    last, later = forest.predict_survival(x, [end, end + 10]).T
    np.testing.assert_array_equal(later, last)
    np.testing.assert_allclose(
        np.diff(forest.predict_restricted_mean(x, [end, end + 10])).ravel(), 10 * last, atol=1e-12
    )
    assert forest.predict_survival_function(x[:1])[0](end + 10) == last[0]


def test_predict_at_infinity_gives_last_value_and_rejects_restricted_mean(forest):
    model = copy(forest).set_params(extrapolate=True)
    for predictions in model.predictions(x), model.out_of_bag(x, y, weight):
        last, infinite = predictions.predict_risk([model.max_time_, np.inf]).T
        np.testing.assert_array_equal(infinite, last)
        with pytest.raises(ValueError, match="times must be finite for a restricted mean"):
            predictions.predict_restricted_mean([1, np.inf])


def test_weighted_predictions_are_monotone_probabilities_on_every_backend(forest, monkeypatch):
    def predict(**parameters):
        model = copy(forest).set_params(**parameters)
        both = model.predictions(x), model.out_of_bag(x, y, weight)
        return np.array([[p.predict_risk(GRID), p.predict_restricted_mean(GRID)] for p in both])

    expected = predict(backend="numpy")
    assert 0 <= expected[:, 0].min() <= expected[:, 0].max() <= 1
    assert (np.diff(expected[:, 0]) >= 0).all()
    monkeypatch.setattr("orsf_ref.ensemble.predictor.MIN_PAIRS_PER_THREAD", 1)
    for backend in "numba", "reference":
        np.testing.assert_array_equal(predict(backend=backend, n_jobs=2), expected)


def test_predictions_with_invalid_arrays_raise(forest):
    predictions = forest.predictions(x)
    tables = [np.full(block.n_leaves.sum(), 3, np.int8) for block in forest.forest_.blocks]
    np.testing.assert_allclose(predictions.mean_of_leaves(tables), 3)
    for invalid in [], [np.ones(3)], tables * 2, [table[:, None] for table in tables]:
        with pytest.raises(ValueError, match="one number for each leaf"):
            predictions.mean_of_leaves(invalid)
    with pytest.raises(TypeError, match="real numbers"):
        predictions.mean_of_leaves([table.astype(str) for table in tables])
    with pytest.raises(ValueError, match="kind"):
        predictions.predict_kind("hazard", [1])
    for invalid in x[:, :2], x[0], x[1:]:
        with pytest.raises(ValueError, match=r"must have the shape \(90, 4\)"):
            replace(forest.out_of_bag(x, y, weight), x=invalid)


def test_out_of_bag_with_other_data_raises(forest):
    for arguments, cause in [
        ((x[1:], y[1:], weight[1:]), "90 rows"),
        ((x, y), "sample_weight"),
        ((x[::-1], y[::-1], weight[::-1]), "order"),
        ((x + np.eye(90, 4) * 1e-6, y, weight), "value"),
    ]:
        with pytest.raises(ValueError, match=f"not the forest's training data.*{cause}"):
            forest.out_of_bag(*arguments)


def test_out_of_bag_for_row_in_every_sample_is_nan():
    forest = ObliqueSurvivalForest(2, random_state=3).fit(x, y)
    is_always_in_bag = sample_counts(90, forest.forest_.blocks[0].settings, 3, range(2)).all(axis=0)
    with pytest.warns(
        UserWarning, match=f"{is_always_in_bag.sum()} rows are in every tree's sample"
    ):
        np.testing.assert_array_equal(np.isnan(forest.out_of_bag(x, y).predict()), is_always_in_bag)
    with pytest.raises(ValueError, match="No row is out of bag"):
        ObliqueSurvivalForest(2, bootstrap=False, oob_score=True).fit(x, y)
