import numpy as np
import pandas as pd
import pytest

from paper.inference import fit_mixed_model, require_convergence
from paper.summaries import (
    compare_with_negation,
    compute_learner_means,
    find_reversals,
    select_designs,
)


def create_results(*rows):
    table = pd.DataFrame(rows, columns=["task", "run", "learner", "ipa"])
    return table.assign(data="x", cstat=0.5, status=np.where(table["ipa"].isna(), "failed", "ok"))


def test_learner_means_with_incomplete_results_use_common_splits_and_equal_task_weights():
    designs = select_designs(
        create_results(
            *[("a", 1, "fast", 0.1), ("a", 1, "cph", 0.2), ("a", 1, "slow", 0.9)],
            *[("a", 2, "fast", 0.3), ("a", 2, "cph", 0.4)],
            *[("b", 1, "fast", 0.6), ("b", 1, "cph", 0.5)],
            *[("b", 2, "fast", 0.0), ("b", 2, "cph", None), ("b", 2, "slow", 0.0)],
        )
    )
    means = {name: compute_learner_means(rows)["ipa"].to_dict() for name, rows in designs.items()}
    assert means["every split"] == pytest.approx({"fast": 0.4, "cph": 0.4})
    assert means["every learner"] == pytest.approx({"fast": 0.1, "cph": 0.2, "slow": 0.9})


def test_find_reversals_within_equivalence_margin_ignores_pair():
    ours = pd.Series({"a": 0.1, "b": 0.2, "c": 0.3})
    assert find_reversals(ours, pd.Series({"a": 0.505, "b": 0.5, "c": 0.494})) == [("a", "c")]


def test_compare_with_negation_with_missing_replication_uses_paired_data():
    table = pd.DataFrame(
        [(1, "negation", 0.8), (2, "negation", 0.6), (1, "shap", 0.7)],
        columns=["replication", "technique", "c_overall"],
    ).assign(n=1, max_correlation=0, status="ok")
    assert compare_with_negation(table).at["shap", "mean"] == pytest.approx(-0.1)


@pytest.mark.parametrize(
    "diagnostics", [(1.02, 900, 0), (np.nan, 900, 0), (1.0, 399, 0), (1.0, 900, 1)]
)
def test_require_convergence_with_bad_diagnostics_raises(diagnostics):
    with pytest.raises(ValueError, match="not converged"):
        require_convergence(*diagnostics)


def test_mixed_model_with_two_learners_matches_paired_t_interval():
    pytest.importorskip("numpyro")
    rng = np.random.default_rng(0)
    baseline = rng.normal(0.2, 0.1, (10, 1)) + rng.normal(0, 0.03, (10, 10))
    scores = {
        "fast": baseline + rng.normal(0, 0.01, (10, 10)),
        "b": baseline + rng.normal(0.02, 0.01, (10, 10)),
    }
    rows = create_results(
        *[(*ij, name, x[ij]) for name, x in scores.items() for ij in np.ndindex(10, 10)]
    )
    [fit] = fit_mixed_model(rows, "ipa").to_dict("records")
    difference = (scores["b"] - scores["fast"]).ravel()
    half_width = 1.984 * difference.std(ddof=1) / 10
    assert [fit["lower"], fit["upper"]] == pytest.approx(
        difference.mean() + np.array([-half_width, half_width]), abs=3e-4
    )
