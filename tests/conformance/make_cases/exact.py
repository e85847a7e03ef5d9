"""The specification's definitions, sum by sum, in fractions. Only `fit_breslow` rounds."""

from collections import Counter
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from orsf_ref_conformance.case import expand_request


class Row(NamedTuple):
    x: np.ndarray
    time: float
    event: bool
    w: Fraction
    entry: float
    cause: int
    unit: int
    """What the row counts towards in clauses 2.4 and 3.6: with entry times, its subject."""

    def is_at_risk(self, t):
        return self.entry < t <= self.time


def read_rows(data):
    data = expand_request({"data": data})["data"]
    n_rows = len(data["time"])
    units = data.get("subject", range(n_rows)) if "entry" in data else range(n_rows)
    optional = data.get("entry", [-1] * n_rows), data.get("cause", data["event"]), units
    fields = zip(data["x"], data["time"], data["event"], data["weight"], *optional, strict=True)
    return [
        Row(np.array([Fraction(v) for v in x]), time, bool(event), Fraction(w), *others)
        for x, time, event, w, *others in fields
        if w > 0
    ]


def select_cause(rows, cause):
    """Return `rows` with the other causes censored."""
    return [r._replace(event=r.cause == cause) for r in rows]


def iterate_risk_sets(rows):
    """Yield each event time, its event rows, and the rows at risk."""
    for t in sorted({r.time for r in rows if r.event}):
        at_risk = [r for r in rows if r.is_at_risk(t)]
        yield t, [r for r in at_risk if r.event and r.time == t], at_risk


def sum_weights(rows):
    return sum(r.w for r in rows)


def compute_newton_step(rows, ties):
    """Return the coefficients of one step from 0, and their Wald statistics."""
    score, information = sum(r.w * r.x for r in rows if r.event), 0
    for t, events, at_risk in iterate_risk_sets(rows):
        for index in range(len(events)):
            tie_fraction = Fraction(index, len(events)) if ties == "efron" else 0
            terms = [(r.w * (1 - tie_fraction * (r.event and r.time == t)), r.x) for r in at_risk]
            total = sum(w for w, _ in terms)
            mean = sum(w * x for w, x in terms) / total
            variance = sum(w * np.outer(x - mean, x - mean) for w, x in terms) / total
            score = score - mean * sum_weights(events) / len(events)
            information = information + variance * sum_weights(events) / len(events)

    ever_at_risk = [r for r in rows if any(e.event and r.is_at_risk(e.time) for e in rows)]
    centre = sum(r.w * r.x for r in ever_at_risk) / sum_weights(ever_at_risk)
    column_variance = sum(r.w * (r.x - centre) ** 2 for r in ever_at_risk) / sum_weights(
        ever_at_risk
    )
    min_pivot = column_variance * sum_weights(r for r in rows if r.event) / 10**9
    k = len(score)
    augmented, is_independent = (
        np.hstack([information, np.eye(k, dtype=int).astype(object)]),
        np.zeros(k, int),
    )
    for j in range(
        k
    ):  # Gauss-Jordan elimination, skipping the columns that depend on earlier ones.
        if augmented[j, j] > min_pivot[j]:
            pivot_row = augmented[j] / augmented[j, j]
            augmented = augmented - np.outer(augmented[:, j], pivot_row)
            augmented[j], is_independent[j] = pivot_row, 1
    inverse = augmented[:, k:] * np.outer(is_independent, is_independent).astype(object)
    beta = inverse @ score
    return list(beta), [b**2 / v if v else 0 for b, v in zip(beta, inverse.diagonal(), strict=True)]


def fit_breslow(rows, max_steps=15, tolerance=1e-9):
    """Return clause 4.2 for the first column, in 28 digits, without weights or entry times."""

    ever_at_risk = next(iterate_risk_sets(rows))[2]

    def differentiate(beta):
        likelihood = score = information = 0
        max_risk = max((beta * Decimal(float(r.x[0]))).exp() for r in ever_at_risk)
        for _, events, at_risk in iterate_risk_sets(rows):
            x = [Decimal(float(r.x[0])) for r in at_risk]
            risk = [(beta * value).exp() for value in x]
            if sum(risk) / max_risk < Decimal("1e-200"):
                return Decimal("-inf"), None
            mean = np.dot(risk, x) / sum(risk)
            for event_x in (Decimal(float(r.x[0])) for r in events):
                likelihood += beta * event_x - sum(risk).ln()
                score += event_x - mean
                information += np.dot(risk, [(value - mean) ** 2 for value in x]) / sum(risk)
        return likelihood, score / information

    likelihood, step = differentiate(beta := Decimal(0))
    for _ in range(max_steps):
        trial_likelihood, trial_step = differentiate(beta + step)
        gain = trial_likelihood - likelihood
        if abs(gain) <= Decimal(tolerance) * abs(likelihood):
            return beta + step
        if gain > 0:
            beta, likelihood, step = beta + step, trial_likelihood, trial_step
        else:
            step /= 2
    return beta


def compute_logrank(rows, left):
    u = v = Fraction(0)
    for _, events, at_risk in iterate_risk_sets(rows):
        p, n, d = (
            sum_weights(filter(left, at_risk)) / sum_weights(at_risk),
            len(at_risk),
            len(events),
        )
        u += sum(r.w * (left(r) - p) for r in events)
        v += Fraction(d * (n - d), max(n - 1, 1)) * p * (1 - p)
    unweighted = [r._replace(w=Fraction(1)) for r in rows]
    return (
        u**2 / v / _sum_squared_residuals(rows) * _sum_squared_residuals(unweighted)
        if v
        else Fraction(0)
    )


def _count_expected_events(rows):
    hazard = [
        (t, sum_weights(events) / sum_weights(at_risk))
        for t, events, at_risk in iterate_risk_sets(rows)
    ]
    return [sum(h for t, h in hazard if r.is_at_risk(t)) for r in rows]


def _sum_squared_residuals(rows):
    residuals = Counter()
    for r, expected in zip(rows, _count_expected_events(rows), strict=True):
        residuals[r.unit] += r.w * (r.event - expected)
    return sum(residual**2 for residual in residuals.values())


def compute_concordance(rows, left):
    pairs = [
        (i.w * j.w, Fraction(1 + left(i) - left(j), 2))
        for i in rows
        for j in rows
        if i.event and j.is_at_risk(i.time) and not (j.event and j.time == i.time)
    ]
    c = sum(w * concordant for w, concordant in pairs) / sum(w for w, _ in pairs) if pairs else 0.5
    return max(c, 1 - c)


STATISTICS = {"logrank": compute_logrank, "concordance": compute_concordance}


def estimate_curves(rows):
    result = {"times": [], "survival": [], "cumulative_hazard": []}
    survival, hazard = 1, 0
    for t, events, at_risk in iterate_risk_sets(rows):
        survival *= 1 - sum_weights(events) / sum_weights(at_risk)
        hazard += sum_weights(events) / sum_weights(at_risk)
        for steps, value in zip(result.values(), (t, survival, hazard), strict=True):
            steps.append(value)
    return result


def estimate_incidence(rows, n_causes):
    """Return the Aalen-Johansen estimate of each cause at the event times."""
    result, survival = [[0] for _ in range(n_causes)], 1
    for _, events, at_risk in iterate_risk_sets(rows):
        for cause, steps in enumerate(result, 1):
            hazard = sum_weights(r for r in events if r.cause == cause) / sum_weights(at_risk)
            steps.append(steps[-1] + survival * hazard)
        survival *= 1 - sum_weights(events) / sum_weights(at_risk)
    return [steps[1:] for steps in result]


def predict_pooled(cohort, leaves, times, start=0, n_causes=0):
    """Return one row's prediction. Each of its `leaves` maps indices in `cohort` to counts."""
    alpha = [0] * len(cohort)
    for leaf in leaves:
        size = sum({cohort[index].unit: count for index, count in leaf.items()}.values())
        for index, count in leaf.items():
            alpha[index] += count * cohort[index].w / size
    n_subjects = len({r.unit for r in cohort})
    pooled = [r._replace(w=a + r.w / n_subjects) for r, a in zip(cohort, alpha, strict=True)]
    pooled = [r for r in pooled if r.time > start]
    curves = estimate_curves(pooled)

    def read_steps(initial, steps):
        return [[initial, *steps][sum(t <= time for t in curves["times"])] for time in times]

    def compute_mortality(rows):
        expected = np.dot(alpha, _count_expected_events(cohort))
        total = sum(estimate_curves(cohort)["cumulative_hazard"])
        return expected and np.dot(alpha, [r.event for r in rows]) / expected * total

    result = {
        "survival": read_steps(1, curves["survival"]),
        "cumulative_hazard": read_steps(0, curves["cumulative_hazard"]),
        "mortality": compute_mortality(cohort),
    }
    if n_causes:
        causes = (select_cause(cohort, cause + 1) for cause in range(n_causes))
        result["cause_mortality"] = list(map(compute_mortality, causes))
        result["incidence"] = [read_steps(0, f) for f in estimate_incidence(pooled, n_causes)]
    return result


def score_admissible_cuts(rows, min_rows=1, min_events=0, rule="logrank"):
    """Return the statistic of each admissible cut of the first column, by its rows on the left."""
    result = {}
    for cut in sorted({r.x[0] for r in rows}):
        sides = [r for r in rows if r.x[0] <= cut], [r for r in rows if r.x[0] > cut]
        size = min(len({r.unit for r in side}) for side in sides)
        if size >= min_rows and min(sum(r.event for r in side) for side in sides) >= min_events:
            result[len(sides[0])] = STATISTICS[rule](rows, lambda r, cut=cut: bool(r.x[0] <= cut))
    return result
