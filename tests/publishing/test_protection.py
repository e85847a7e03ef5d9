"""The accuracy and privacy of default exports. tests/benchmarks has the full figures."""

import numpy as np
import pytest

from orsf_ref import ObliqueSurvivalForest, datasets, export_model, metrics
from tests.publishing.privacy_audit import compute_membership_auc, compute_reconstruction_errors


@pytest.fixture(scope="module")
def cohorts():
    """Return the exact model, the exported one, and the training and test halves, per cohort."""
    results = {}
    for name in "pbc", "gbsg", "veteran":
        X, y = getattr(datasets, f"load_{name}")()
        folds = np.array_split(np.random.default_rng(0).permutation(len(y)), 2)
        train, test = ((X.iloc[rows], y[rows]) for rows in folds)
        exact = ObliqueSurvivalForest(300, random_state=0, unknown_categories="missing").fit(*train)
        results[name] = exact, export_model(exact, *train, seed=0).model, train, test
    return results


def compute_ipa(model, X, y):
    times = metrics.evaluation_times(y)
    return metrics.index_of_prediction_accuracy(y, model.predict_survival(X, times), times)


def test_export_mean_ipa_loss_is_within_limit(cohorts):
    ipa = [[compute_ipa(model, *test) for model in models] for *models, _, test in cohorts.values()]
    exact, exported = np.mean(ipa, axis=0)
    assert exact - exported <= 0.007


def test_export_mean_membership_auc_is_within_limit(cohorts):
    auc = [
        [compute_membership_auc(model, train, test) for model in models]
        for *models, train, test in cohorts.values()
    ]
    exact, exported = np.mean(auc, axis=0)
    assert exact > 0.85
    assert exported <= 0.62


@pytest.mark.parametrize("name", ["pbc", "gbsg"])
def test_linear_program_recovers_patients_from_exact_model_only(cohorts, name):
    exact, exported, train, _ = cohorts[name]
    error, baseline = compute_reconstruction_errors(exact, *train, patient_count=10)
    assert (error < 0.2 * baseline).all()

    error, baseline = compute_reconstruction_errors(exported, *train, patient_count=10)
    # Any estimate near the means is nearer than they are to some patients, by chance.
    assert (error > 0.5 * baseline).all()
    assert error.mean() > 0.95 * baseline.mean()
