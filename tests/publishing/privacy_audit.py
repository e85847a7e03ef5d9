"""Measure what this project's own models disclose about public cohorts."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from sklearn.metrics import roc_auc_score

MAX_LEAVES = 300
MARGIN = 1e-6


def compute_membership_auc(model, members, others):
    """Return how well the risk near a patient's own event time tells `members` from `others`.

    Each is (X, y). The window extends 1% of the members' range of times to either side.
    """
    half_width, scores = 0.01 * np.ptp(members[1]["time"]), []
    for X, y in members, others:
        if "entry" in y.dtype.names:
            scores.append(compute_window_risks(model, X[y["event"]], y[y["event"]], half_width))
            continue
        times, time = model.unique_times_, y["time"][y["event"]]
        if "cause" in y.dtype.names:
            cause = model.causes_.searchsorted(y["cause"][y["event"]])
            risk = model.predict_cumulative_incidence(X, times)[np.flatnonzero(y["event"]), cause]
        else:
            risk = model.predict_risk(X, times)[y["event"]]
        window = np.searchsorted(times, np.add.outer(time, [-half_width, half_width]))
        scores.append(np.diff(np.take_along_axis(np.insert(risk, 0, 0, 1), window, axis=1))[:, 0])
    return roc_auc_score(np.repeat([1, 0], list(map(len, scores))), np.concatenate(scores))


def compute_window_risks(model, X, y, half_width):
    """Return the risk of each row's own cause near its time, given survival to that window."""
    uncovered_periods, risks = model.forest_.follow_up.uncovered_periods, np.zeros(len(y))
    x = model.encoding_.transform(X)
    for i, time in enumerate(y["time"]):
        start = uncovered_periods[uncovered_periods[:, 1] <= time, 1].max(
            initial=max(time - half_width, 0)
        )
        end = uncovered_periods[uncovered_periods[:, 1] > time, 0].min(
            initial=min(time + half_width, model.max_time_)
        )
        if start < end:
            cause = y["cause"][i] if "cause" in y.dtype.names else None
            predictions = model.predict_encoded(x[[i]])
            risks[i] = predictions.predict_risk([end], cause=cause, given_survival_to=start).item()
    return risks


def collect_constraints(model, tick):
    """Return (A, b) such that A x <= b in the first `MAX_LEAVES` leaves that hold a time."""
    rows, bounds, leaf_count = [], [], 0
    for block in model.forest_.blocks:
        trees = block.arrays
        parents = {child: divmod(i, 2) for i, child in enumerate(trees.children.ravel().tolist())}
        steps = np.flatnonzero(trees.tick == tick)[: MAX_LEAVES - leaf_count]
        leaf_count += len(steps)
        for leaf in np.searchsorted(trees.first_step, steps, side="right") - 1:
            node = ~int(leaf)
            while node in parents:
                node, is_right = parents[node]
                terms = slice(*trees.first_term[node : node + 2])
                row = np.zeros(len(model.encoding_.centre))
                row[trees.column[terms]] = trees.coefficient[terms]
                factor = (-1 if is_right else 1) / np.linalg.norm(row)
                rows.append(factor * row)
                bounds.append(factor * trees.threshold[node] - MARGIN * is_right)
        if leaf_count == MAX_LEAVES:
            break
    return np.array(rows), np.array(bounds)


def reconstruct_row(model, time):
    """Return the encoded row that least violates the splits above the leaves nearest to `time`."""
    matrix, bounds = collect_constraints(model, np.abs(model.unique_times_ - time).argmin())
    row_count, column_count = matrix.shape
    return linprog(
        np.repeat([0, 1], [column_count, row_count]),
        sparse.hstack([matrix, -sparse.eye(row_count)]),
        bounds,
        bounds=[(-10, 10)] * column_count + [(0, None)] * row_count,
    ).x[:column_count]


def compute_reconstruction_errors(model, X, y, patient_count=30):
    """Return the errors of the linear program and of the cohort's means, as (2, patients).

    The patients have an event time of their own, and are spread over the follow-up. An error is the
    root mean square over the encoded columns, in the cohort's standard deviations.
    """
    times, first, counts = np.unique(y["time"][y["event"]], return_index=True, return_counts=True)
    selected = np.flatnonzero(counts == 1)
    selected = selected[np.linspace(0, len(selected) - 1, patient_count).astype(int)]
    x = model.encoding_.transform(X)
    actual, varies = x[y["event"]][first[selected]], x.std(axis=0) > 0
    estimates = np.array([reconstruct_row(model, time) for time in times[selected]])
    errors = np.array([estimates - actual, x.mean(axis=0) - actual])
    return np.sqrt(np.mean((errors[..., varies] / x.std(axis=0)[varies]) ** 2, axis=2))
