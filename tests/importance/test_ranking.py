"""Standard errors of importance against the variation between simulated cohorts."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from orsf_ref import ObliqueSurvivalForest, importance, plots, survival_target
from tests.perturbation.examples import get_design


def simulate_and_fit(seed, effect, n_variables, n_rows=200, n_trees=40):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, n_variables))
    time, censoring = rng.exponential(np.exp(-effect * x[:, 0])), rng.exponential(2, n_rows)
    y = survival_target(np.minimum(time, censoring), time <= censoring)
    return ObliqueSurvivalForest(n_trees, random_state=seed).fit(x, y), x, y


def test_rank_variables_standard_error_matches_variation_between_cohorts():
    tables = [
        importance.rank_variables(*simulate_and_fit(seed, 1, 5), method="negation", n_resamples=6)
        for seed in range(20)
    ]
    signal = pd.concat(tables).loc["x0"]
    ratio = np.sqrt((signal["standard_error"] ** 2).mean()) / signal["importance"].std()
    assert 0.7 < ratio < 1.7
    assert (signal["rank"] == 1).all()


def test_rank_variables_many_noise_variables_ranks_only_true_effect():
    forest, x, y = simulate_and_fit(0, 2, 200, n_rows=300, n_trees=300)
    table = importance.rank_variables(forest, x, y)
    assert table["rank"].dropna().to_dict() == {"x0": 1}
    assert table["importance"].to_dict() == importance.combined(forest, x, y).to_dict()
    assert table["importance"].is_monotonic_decreasing
    assert importance.rank_variables(*simulate_and_fit(0, 0, 200))["rank"].count() == 0


def test_rank_variables_repeated_rows_of_subjects_keep_standard_error():
    forest, _, _ = simulate_and_fit(0, 1, 3)
    _, x, y = simulate_and_fit(1, 1, 3)
    rows, options = np.arange(200).repeat(4), {"out_of_bag": False, "method": "negation"}
    single = importance.rank_variables(forest, x, y, **options)
    repeated = importance.rank_variables(forest, x[rows], y[rows], subjects=rows, **options)
    pd.testing.assert_frame_equal(repeated, single)


@pytest.mark.parametrize("scoring", ["concordance_index", "neg_brier_score"])
def test_rank_variables_weighted_competing_intervals_has_finite_errors(scoring):
    example = get_design("competing_intervals", True)
    arguments = example.forest, example.X, example.y, example.weight
    options = {"scoring": scoring, "groups": {"first": 0, "rest": [1, 2]}}
    table = importance.rank_variables(*arguments, method="negation", n_resamples=3, **options)
    assert table["importance"].to_dict() == importance.negation(*arguments, **options).to_dict()
    assert (table["standard_error"] > 0).all()


def test_rank_variables_single_event_has_no_error_and_no_rank():
    forest, x, _ = simulate_and_fit(0, 1, 3)
    y = survival_target(np.arange(1, 201), np.arange(200) == 0)
    table = importance.rank_variables(forest, x, y, out_of_bag=False)
    assert table[["standard_error", "rank"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("ranks", "n_variables", "expected"),
    [([None, 1, None], 3, ["b", "a", "c"]), ([None, 1, None], 2, ["b"]), ([None] * 3, 2, [])],
)
def test_importance_plot_of_table_draws_errors_and_does_not_rank_noise(
    ranks, n_variables, expected
):
    columns = {
        "importance": [3, 2, 1],
        "standard_error": [4, 0.5, 2],
        "rank": pd.array(ranks, "Int64"),
    }
    table = pd.DataFrame(columns, list("cba"))
    ax = plots.importance(table, n_variables=n_variables, ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_yticklabels()] == expected
    assert ax.get_title("left") == f"{table['rank'].count()} of 3 can be distinguished from noise"
    if expected:
        assert ax.collections[0].get_segments()[0][:, 0].tolist() == [1.5, 2.5]
