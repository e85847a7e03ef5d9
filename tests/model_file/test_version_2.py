"""Every release must open these files. Never replace one: it represents the files that users keep.

grouped.orsf was written once, from `simulate_cohort`, by
`ObliqueSurvivalForest(8, random_state=0).fit(X, y, weight, groups=np.arange(400) // 2)`.
The others were written from `simulate_design`, with 3 trees and `min_split_statistic=3.0`.
"""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orsf_ref import audit, competing_risks_target, load, survival_target
from tests.model_file import stdlib_reader
from tests.model_file.test_outcome_kinds import predict_curves, predict_with_stdlib

PATH = Path(__file__).with_name("version_2") / "grouped.orsf"


def simulate_cohort(n_rows=400):
    """Return X, y and weights, with informative missingness, an outlier and 40 sites."""
    draw = random.Random(2).random  # This sequence is the same in every version of Python.
    u = np.array([[draw() for _ in range(n_rows)] for _ in range(6)])
    site, is_sick = (40 * u[0]).astype(int), u[1] < 0.3
    X = pd.DataFrame({"age": (40 + 40 * u[2]).round(), "site": [f"site {k}" for k in site]})
    X["laboratory"] = np.where(is_sick, np.nan, (10 * u[3]).round())
    X.loc[0, "age"] = 1e5
    time = np.ceil(1000 * u[4] / (1 + 4 * is_sick) / (1 + 3 * (site % 2)))
    return X, survival_target(time, u[5] < 0.8), 1.0 + np.arange(n_rows) % 3


def simulate_design(design, n_subjects=60):
    """Return x, y and groups. With intervals, a subject has one without an event, then another."""
    draw = random.Random(3).random
    u = np.array([[draw() for _ in range(2 * n_subjects)] for _ in range(5)])
    x, (subject, visit) = u[:3].T.round(2), np.divmod(np.arange(2 * n_subjects), 2)
    time = 1 + np.ceil(50 * u[3] * u[0]) / 10
    cause = np.where(u[4] < 0.2, "censored", np.where(u[4] < u[1], "death", "relapse"))
    entry = groups = None
    if "intervals" in design:
        time, cause = np.where(visit, time, 1.0), np.where(visit, cause, "censored")
        entry, groups = np.where(visit, 1.0, u[3].round(1) / 2), subject
    if "competing" in design:
        return x, competing_risks_target(time, cause, entry, censored="censored"), groups
    return x, survival_target(time, cause != "censored", entry), groups


@pytest.mark.parametrize("design", ["competing", "intervals", "competing_intervals"])
def test_version_2_file_of_outcome_kind_predicts_as_documented_and_passes_audit(design):
    path, (x, y, _) = PATH.with_stem(design), simulate_design(design)
    forest = load(path)
    assert forest.forest_.causes == (("death", "relapse") if "competing" in design else ())
    expected = predict_with_stdlib(path, x[:10])
    np.testing.assert_allclose(predict_curves(forest, x[:10]), expected, atol=1e-13)
    assert audit(forest, x, y).passed


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_version_2_file_predicts_as_documented(backend):
    forest = load(PATH).set_params(backend=backend, unknown_categories="missing")
    age, site, laboratory = forest.encoding_.columns
    assert all([age.limits, site.scores, laboratory.has_indicator])
    X = simulate_cohort()[0][:20].copy()
    X.loc[1, "site"] = None
    model, expected = stdlib_reader.read_model(PATH), []
    for row in X.astype(object).where(X.notna(), None).to_dict("records"):
        leaves = list(stdlib_reader.find_leaves(model, row))
        expected.append([stdlib_reader.compute_mean_curve(model, leaves, "survival", 100)])
    np.testing.assert_allclose(forest.predict_survival(X, [100]), expected, atol=1e-13)


def test_version_2_file_passes_audit():
    assert audit(load(PATH), *simulate_cohort()).passed
