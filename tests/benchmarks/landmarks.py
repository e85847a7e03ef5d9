"""Landmark predictions from time-varying predictors, beside baseline values and rftvc.

    python tests/benchmarks/landmarks.py [--splits 10]

It needs rftvc. Each learner is fitted to half of the subjects. At each landmark it predicts the
other half's survival over a window, from their latest values or, for "baseline", their first. The
table has the mean over landmarks and splits, and our lead over rftvc with its standard error.
"""

import argparse

import numpy as np
import pandas as pd
from timing import print_header, print_row

from orsf_ref import ObliqueSurvivalForest, datasets, metrics, survival_target


def load_pbcseq(seed):
    """Return the intervals, with numeric predictors as rftvc needs; the landmarks; the window."""
    X, y, groups = datasets.load_pbcseq()
    X = X.apply(lambda c: c.cat.codes if isinstance(c.dtype, pd.CategoricalDtype) else c)
    return X.fillna(X.median()).to_numpy(float), y, groups, 365.25 * np.array([1, 2, 4, 6]), 730


def simulate_markers(seed, n_subjects=1000, n_visits=8):
    """Return yearly visits at which six markers take a random step; three affect the hazard."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(size=(n_subjects, n_visits, 6)) * np.r_[1, [0.4] * (n_visits - 1)][:, None]
    x = steps.cumsum(axis=1)
    delay = rng.exponential(12 * np.exp(-0.7 * x[..., 0] + 0.5 * x[..., 1] - 0.6 * (x[..., 2] > 1)))
    dropout = np.minimum(rng.exponential(20, delay.shape), 1)
    has_ended = np.minimum(delay, dropout) < 1
    groups, visit = np.nonzero(has_ended.cumsum(axis=1) - has_ended == 0)
    time, event = (
        values[groups, visit] for values in (np.minimum(delay, dropout), delay < dropout)
    )
    return x[groups, visit], survival_target(visit + time, event, visit), groups, [1, 2, 4, 5], 2


def fit_learners(X, y, groups, seed, **parameters):
    """Return each learner's function of (latest values, first values, landmark, horizon)."""
    import rftvc

    options = {"random_state": seed, "check_ranges": False}
    ours = ObliqueSurvivalForest(**options, **parameters).fit(X, y, groups=groups)
    is_first, is_last = np.diff(groups, prepend=-1) != 0, np.diff(groups, append=-1) != 0
    final = survival_target(y["time"][is_last], y["event"][is_last])
    baseline = ObliqueSurvivalForest(**options).fit(X[is_first], final)
    target = rftvc.make_survival_y(y["time"], y["event"], y["entry"])
    peer = rftvc.SurvivalForestTV(random_state=seed, n_jobs=1).fit(X, target, groups)
    return [
        lambda latest, first, s, t: ours.predict_survival(latest, t, given_survival_to=s),
        lambda latest, first, s, t: baseline.predict_survival(first, t, given_survival_to=s),
        lambda latest, first, s, t: np.exp(
            -np.diff(peer.predict_cumulative_hazard(latest, [s, t]))
        ),
    ]


def score_split(load, seed, **parameters):
    """Return the IPA and the AUC of each learner, as (learners, 2)."""
    X, y, groups, landmarks, window = load(seed)
    _, first_row, subject = np.unique(groups, return_index=True, return_inverse=True)
    is_train = (np.random.default_rng(seed).permutation(len(first_row)) % 2 == 0)[subject]
    learners = fit_learners(X[is_train], y[is_train], subject[is_train], seed, **parameters)
    latest, first, y = X[~is_train], X[first_row[subject]][~is_train], y[~is_train]
    scores = np.empty((len(landmarks), len(learners), 2))
    for i, start in enumerate(landmarks):
        options, end = {"given_survival_to": start, "groups": subject[~is_train]}, start + window
        for j, predict in enumerate(learners):
            survival = predict(latest, first, start, end)
            scores[i, j, 0] = metrics.index_of_prediction_accuracy(y, survival, end, **options)
            scores[i, j, 1] = np.mean(metrics.time_dependent_auc(y, 1 - survival, end, **options))
    return scores.mean(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--splits", type=int, default=10)
    n_splits = parser.parse_args().splits
    print_header("Cohort", "Score", "orsf_ref", "Baseline", "rftvc", "Lead over rftvc")
    for name, load in [("pbcseq", load_pbcseq), ("simulation", simulate_markers)]:
        scores = np.array([score_split(load, seed) for seed in range(n_splits)])
        for score, values in zip(["IPA", "AUC"], scores.transpose(2, 1, 0), strict=True):
            lead = values[0] - values[2]
            error = lead.std(ddof=1) / np.sqrt(n_splits)
            means = (f"{mean:.3f}" for mean in values.mean(axis=1))
            print_row(name, score, *means, f"{lead.mean():+.3f} ± {error:.3f}")


if __name__ == "__main__":
    main()
