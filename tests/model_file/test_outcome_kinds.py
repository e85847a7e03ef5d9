"""Files of forests for competing risks and entry times."""

import datetime
from dataclasses import replace

import numpy as np
import pytest

from orsf_ref import TunedObliqueCompetingRisksForest, load
from orsf_ref.inputs import create_target
from orsf_ref.model_file import ModelFileError
from tests.cohorts import replace_fitted
from tests.model_file import stdlib_reader
from tests.outcome_kinds import DESIGNS, fit_design, simulate_rows

START, END = 1.0, 3.0


def predict_with_stdlib(path, x):
    """Return each row's survival and then its incidences; with entry times, from `START`."""
    model, results = stdlib_reader.read_model(path), []
    for row in x.tolist():
        cells = {f"x{j}": value for j, value in enumerate(row)}
        leaves = list(stdlib_reader.find_leaves(model, cells))
        if model["follow_up"]:
            survival, incidence = stdlib_reader.compute_pooled_curves(model, leaves, START, END)
        else:
            survival = stdlib_reader.compute_mean_curve(model, leaves, "survival", END)
            incidence = [
                stdlib_reader.compute_mean_curve(model, leaves, "incidence", END, cause)
                for cause in range(1, len(model["causes"]) + 1)
            ]
        results.append([survival, *incidence[: len(model["causes"])]])
    return results


def predict_curves(forest, x):
    start = {"given_survival_to": START if forest.forest_.follow_up else None}
    curves = [forest.predict_survival(x, [END], **start)]
    if forest.forest_.causes:
        curves.append(forest.predict_cumulative_incidence(x, [END], **start)[:, :, 0])
    return np.hstack(curves)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
def test_load_saved_forest_predicts_identically_and_as_documented(design, is_weighted, path):
    forest, x, _, _ = fit_design(design, is_weighted)
    forest.save(path)
    content, loaded = path.read_bytes(), load(path)
    assert type(loaded) is type(forest)
    np.testing.assert_array_equal(loaded.predict(x), forest.predict(x))
    np.testing.assert_array_equal(predict_curves(loaded, x), predict_curves(forest, x))
    expected = predict_with_stdlib(path, x[:5])
    np.testing.assert_allclose(predict_curves(loaded, x[:5]), expected, atol=1e-12)
    loaded.save(path)
    assert path.read_bytes() == content


def test_load_tuned_forest_of_several_blocks_predicts_identically(path):
    x, outcome = simulate_rows("competing_intervals", 80)
    candidates = [{"min_split_statistic": 1}, {"n_cuts": 1}]
    forest = TunedObliqueCompetingRisksForest(
        4, candidates=candidates, n_trial_trees=30, backend="numpy", random_state=0
    )
    forest.fit(x, create_target(outcome), groups=outcome.subject).save(path)
    loaded = load(path)
    assert (type(loaded), len(loaded.forest_.blocks)) == (TunedObliqueCompetingRisksForest, 2)
    np.testing.assert_array_equal(predict_curves(loaded, x), predict_curves(forest, x))
    np.testing.assert_allclose(predict_curves(loaded, x[:5]), predict_with_stdlib(path, x[:5]))


def test_load_category_with_a_score_for_each_cause_predicts_as_documented(path):
    forest, x, y, _ = fit_design("competing")
    table = x.astype(object)
    table[:, 0] = [f"site {rank // 3}" for rank in x[:, 0].argsort().argsort()]
    forest.fit(table, y).save(path)
    assert forest.encoding_.columns[0].n_scores == 3
    table[0, 0] = None
    expected = predict_with_stdlib(path, table[:5])
    np.testing.assert_allclose(predict_curves(load(path), table[:5]), expected, atol=1e-12)


@pytest.mark.parametrize("causes", [(1, 2, 10**20), (0.5, 1.0, 2.0), ("1", "death", "größer")])
def test_load_keeps_types_of_cause_labels(causes, path):
    forest = fit_design("competing")[0]
    replace_fitted(forest, trees=replace(forest.forest_, causes=causes))
    forest.save(path)
    assert repr(load(path).forest_.causes) == repr(causes)


def test_save_with_dates_as_cause_labels_raises(path):
    forest = fit_design("competing")[0]
    causes = tuple(datetime.date(2020, 1, day) for day in (1, 2, 3))
    replace_fitted(forest, trees=replace(forest.forest_, causes=causes))
    with pytest.raises(ModelFileError, match=r"the cause datetime\.date.* is not text"):
        forest.save(path)


@pytest.fixture(scope="module")
def pooled_content(tmp_path_factory):
    path = tmp_path_factory.mktemp("pooled") / "model.orsf"
    fit_design("competing_intervals", is_weighted=True)[0].save(path)
    return path.read_bytes()


@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("incidence", 0, np.nan, "does not rise"),
        ("incidence", 0, -0.5, "does not rise"),
        ("incidence", slice(None), 0.0, "do not sum to 1"),
        ("first_member", 0, 1, "first_member does not rise"),
        ("first_member", 1, 0, "first_member does not rise"),
        ("first_member", 1, -(2**31), "first_member does not rise"),
        ("first_member", -1, 2**31 - 1, "first_member does not rise"),
        ("member_row", 0, -1, "a row that does not exist"),
        ("member_row", -1, 10**6, "a row that does not exist"),
        ("member_row", 1, 0, "do not ascend"),
        ("member_count", 0, 0, "in-bag count"),
        ("member_count", 0, 2**31 - 1, "in-bag count"),
        ("follow_up_entry", 0, -1.0, "intervals"),
        ("follow_up_entry", 0, 1e9, "intervals"),
        ("follow_up_time", 0, np.nan, "intervals"),
        ("follow_up_time", -1, np.inf, "intervals"),
        ("follow_up_time", 0, 3.0, "not sorted"),
        ("follow_up_event", 0, 2, "other than 0 and 1"),
        ("follow_up_event", slice(None), 1, "contradicts its event"),
        ("follow_up_cause", 0, 4, "does not exist"),
        ("follow_up_weight", 0, 0.0, "positive"),
        ("follow_up_subject", 0, 2**40, "not numbered"),
        ("event_times", 0, 0.01, "not those of the follow_up"),
    ],
)
def test_load_invalid_array_raises(name, index, value, message, pooled_content, unpack, path):
    file = unpack(pooled_content)
    file.arrays[name][index] = value
    with pytest.raises(ModelFileError, match=message):
        load(file.pack(path))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"causes": [1, 2]}, "incidence.npy is not an array"),
        ({"causes": [1, 2, 2.0]}, "same label"),
        ({"causes": []}, "cannot have 0 causes"),
        ({"estimator": "ObliqueSurvivalForest"}, "cannot have 3 causes"),
        ({"follow_up": None}, "if and only if there is a follow_up"),
        ({"follow_up": {"n_rows": 10**6, "has_subjects": True}}, "too many rows"),
    ],
)
def test_load_inconsistent_document_raises(fields, message, pooled_content, unpack, path):
    file = unpack(pooled_content)
    file.document |= fields
    with pytest.raises(ModelFileError, match=message):
        load(file.pack(path))
