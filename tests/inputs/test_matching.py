"""Rows and columns of different arguments are matched by their labels, or rejected."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from orsf_ref import (
    ObliqueSurvivalForest,
    TunedObliqueSurvivalForest,
    datasets,
    effects,
    importance,
    metrics,
    survival_target,
)
from orsf_ref.inputs import Encoding, InputWarning, read_outcome

X, Y = datasets.load_veteran()
OUTCOME = pd.DataFrame(Y)
WEIGHT = pd.Series(np.linspace(1, 2, len(X)))
HALF = pd.Series(0.5, X.index)
NUMBERED = X[["karno", "diagtime", "age"]].set_axis(range(3), axis=1)


def fit(*data):
    return ObliqueSurvivalForest(30, random_state=0).fit(*data)


@pytest.fixture(scope="module")
def forest():
    return fit(X, Y)


@pytest.mark.parametrize(
    "call",
    [
        lambda f: fit(X, OUTCOME[::-1]),
        lambda f: fit(X, Y, WEIGHT[::-1]),
        lambda f: fit(X.to_numpy(), OUTCOME, WEIGHT[::-1]),
        lambda f: TunedObliqueSurvivalForest().fit(X[::-1], OUTCOME),
        lambda f: survival_target(OUTCOME["time"], OUTCOME["event"][::-1]),
        lambda f: f.score(X[::-1], OUTCOME),
        lambda f: f.out_of_bag(X, OUTCOME[::-1]),
        lambda f: importance.negation(f, X, OUTCOME[::-1], out_of_bag=False),
        lambda f: effects.partial_dependence(f, X, "age", sample_weight=WEIGHT[::-1]),
        lambda f: metrics.scorer("neg_brier_score")(f, X[::-1], OUTCOME),
        lambda f: metrics.concordance_index(OUTCOME, HALF[::-1]),
        lambda f: metrics.time_dependent_auc(OUTCOME, HALF[::-1], 90),
        lambda f: metrics.brier_score(Y, HALF[::-1], 90, sample_weight=WEIGHT),
        lambda f: metrics.index_of_prediction_accuracy(OUTCOME, HALF[::-1], 90),
        lambda f: metrics.calibration_table(OUTCOME, HALF[::-1], 90),
    ],
)
def test_call_with_reordered_index_raises(forest, call):
    with pytest.raises(ValueError, match="same index labels in different orders"):
        call(forest)


def test_score_with_different_index_labels_matches_by_position(forest):
    for index in X.index + 1, X.index.astype(str), pd.MultiIndex.from_arrays([X.index, X.trt]):
        assert forest.score(X.set_axis(index), OUTCOME) == forest.score(X, Y)


def test_call_with_different_lengths_names_x_and_y(forest):
    for call in fit, forest.score, forest.out_of_bag:
        with pytest.raises(ValueError, match="X has 100 rows, but y has 137"):
            call(X[:100], Y)


@pytest.mark.parametrize("name", ["censored", "CNSR", "is_alive"])
def test_read_outcome_with_censoring_name_raises(name):
    with pytest.raises(ValueError, match="seems to mark the censored rows"):
        read_outcome(pd.DataFrame({"days": [5, 9], name: [0, 1]}))


@pytest.mark.parametrize(
    "headers", [[0, 1, 2], [2, 0, 1], [2019, 2020, 2021], [0.5, 1.5, 2.5], [(1, 1), (1, 2), (2, 1)]]
)
@pytest.mark.parametrize("order", [[2, 1, 0], [1, 2, 0]])
def test_transform_with_non_text_headers_matches_by_label(headers, order):
    frame = NUMBERED.set_axis(headers, axis=1)
    encoding, matrix = Encoding.fit_transform(frame)
    assert_array_equal(encoding.transform(frame.iloc[:, order]), matrix)
    with pytest.warns(InputWarning, match="feature names") if encoding.has_names else nullcontext():
        assert_array_equal(encoding.transform(frame.to_numpy()), matrix)


def test_transform_with_other_numbered_columns_raises():
    with pytest.raises(ValueError, match=r"missing the training column\(s\) '1'"):
        Encoding.fit_transform(NUMBERED[[1, 2]])[0].transform(NUMBERED[[0, 2]])
    with pytest.raises(ValueError, match="X has 3 features"):
        Encoding.fit_transform(NUMBERED[[0, 1]])[0].transform(NUMBERED)


def test_partial_dependence_with_numbered_variable_selects_by_label():
    numbered = fit(NUMBERED, Y)
    table = effects.partial_dependence(numbered, NUMBERED[[2, 1, 0]], 0)
    assert table.index.tolist() == sorted(set(X.karno))

    frame = NUMBERED.set_axis([1, 2, 3], axis=1)
    from_one = fit(frame, Y)
    assert effects.partial_dependence(from_one, frame, 3).index.name == "3"
    with pytest.raises(ValueError, match=r"ambiguous: pass '1' .* or '2'"):
        effects.partial_dependence(from_one, frame, 1)


def test_category_only_in_zero_weight_rows_is_ignored():
    is_weighted = (X.celltype != "large").to_numpy()
    model = fit(X, Y, is_weighted)
    assert model.score(X, Y, is_weighted) == model.score(X[is_weighted], Y[is_weighted])
    pd.testing.assert_frame_equal(
        effects.partial_dependence(model, X, "age", sample_weight=is_weighted),
        effects.partial_dependence(model, X[is_weighted], "age"),
    )


@pytest.mark.parametrize("row", [X.iloc[0], X.iloc[0].to_dict(), [X.iloc[0][::-1]]])
def test_predict_with_series_or_dict_row_matches_columns_by_name(forest, row):
    assert forest.predict(row).tolist() == forest.predict(X[:1]).tolist()


def test_effects_with_wrong_argument_type_names_it(forest):
    with pytest.raises(TypeError, match="importance must be a Series"):
        effects.summary(forest, X, Y, importance=forest.feature_importances_)
    with pytest.raises(TypeError, match="Expected a forest of orsf_ref; got DataFrame"):
        effects.backward_selection(X, X, Y)
    with pytest.raises(ValueError, match="no variable True"):
        effects.partial_dependence(forest, X, True)
