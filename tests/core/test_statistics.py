"""Split rules, projections and curves, against R's survival package and exact arithmetic."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from orsf_ref.core import RiskSets
from orsf_ref.core.curves import leaf_curves
from orsf_ref.core.cuts import project
from orsf_ref.core.split_rules import concordance, logrank

NODES = json.loads(Path(__file__).with_name("expected.json").read_text())


@pytest.fixture(params=range(len(NODES)))
def node(request):
    return NODES[request.param]


def build_arguments(node, weighted=True):
    time, event, b, w, left = (
        np.array([node[k]], float) for k in ["time", "event", "b", "w", "left"]
    )
    return left[None], b, b * w if weighted else b, RiskSets(time, event == 1)


def test_logrank_without_weights_matches_survdiff(node):
    assert logrank(*build_arguments(node, weighted=False)).item() == pytest.approx(
        node["logrank"], 1e-9
    )


def test_logrank_with_weights_matches_definition(node):
    columns = ([Fraction(v) for v in node[k]] for k in ["time", "event", "b", "w", "left"])
    rows = list(zip(*columns, strict=True))
    u = v = 0
    weighted, unweighted = (
        [row[1] for row in rows],
        [row[1] for row in rows],
    )  # Martingale residuals.
    for t in {time for time, event, *_ in rows if event}:
        at_risk = [(b, w, g) for time, _, b, w, g in rows if time >= t]
        events = [(b, w, g) for time, event, b, w, g in rows if time == t and event]
        n, d = (sum(b for b, _, _ in subset) for subset in (at_risk, events))
        n_w, d_w = (sum(b * w for b, w, _ in subset) for subset in (at_risk, events))
        p = sum(b * w * g for b, w, g in at_risk) / n_w
        u += sum(b * w * (g - p) for b, w, g in events)
        v += d * (n - d) / (n - 1) * p * (1 - p) if n > 1 else 0
        for i in range(len(rows) - len(at_risk), len(rows)):
            weighted[i] -= d_w / n_w
            unweighted[i] -= d / n
    v *= sum(b * (w * m) ** 2 for (_, _, b, w, _), m in zip(rows, weighted, strict=True))
    v /= sum(b * m**2 for (_, _, b, _, _), m in zip(rows, unweighted, strict=True))
    assert logrank(*build_arguments(node)).item() == pytest.approx(float(u * u / v), 1e-9)


@pytest.mark.parametrize("design", ["none", "lognormal", "case-cohort"])
def test_logrank_on_null_cuts_has_five_percent_level(design):
    rng = np.random.default_rng(0)
    shape, fraction = (2000, 100), 0.02 if design == "case-cohort" else 0.5
    event = np.arange(100) < 50
    time = np.where(event, np.sort(rng.random(shape)), 2.0)
    w = np.where(event, fraction, 1 - fraction) * rng.lognormal(0, design == "lognormal", shape)
    left = (rng.random((1, *shape)) < 0.4).astype(float)
    risk_sets = RiskSets(time, np.broadcast_to(event, shape))
    assert 0.03 < (logrank(left, np.ones(shape), w, risk_sets) > 3.841).mean() < 0.07


def test_concordance_with_weights_matches_r(node):
    expected = max(node["concordance"], 1 - node["concordance"])
    assert concordance(*build_arguments(node)).item() == pytest.approx(expected, 1e-9)


def test_leaf_curves_with_weights_match_survfit(node):
    _, _, v, risk_sets = build_arguments(node)
    curves = leaf_curves(v, risk_sets)
    for name in "survival", "cumulative_hazard":
        assert getattr(curves, name)[risk_sets.is_first_tied_event] == pytest.approx(
            node[name], 1e-9, 1e-15
        )


@pytest.mark.parametrize("w", [[1, 1, 1, 1], [0.1, 0.7, 1.3, 1.9]])
def test_split_rules_separating_only_rows_never_at_risk_give_null_score(w):
    risk_sets = RiskSets(np.array([[1.0, 2, 3, 4]]), np.array([[False, True, True, True]]))
    left = np.array([[[1.0, 0, 0, 0]], [[0, 1, 1, 1]]])
    b, w = np.array([[1.0, 3, 7, 39]]), np.array([w], float)
    assert logrank(left, b, b * w, risk_sets).ravel().tolist() == [0, 0]
    assert concordance(left, b, b * w, risk_sets).ravel() == pytest.approx(0.5, abs=1e-12)


@pytest.mark.parametrize("n_rows", [1, 7, 60, 64, 600])
@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_risk_set_sums_per_event_match_dense_matrix(n_rows, ties):
    rng = np.random.default_rng(n_rows)
    code = np.sort(rng.integers(8, size=(5, n_rows)))
    time, event = (code // 2).astype(float), code % 2 == 0
    values, hazard = rng.normal(size=(2, 5, n_rows)), rng.random((5, n_rows)) * event
    risk_sets = RiskSets(time, event)
    for t, e, v, h, total, accumulated in zip(
        time,
        event,
        values.swapaxes(0, 1),
        hazard,
        risk_sets.sum_per_event(values, ties).swapaxes(0, 1),
        risk_sets.accumulate_over_events(hazard, ties),
        strict=True,
    ):
        fraction = (t >= t[:, None]).astype(float)
        for i in np.flatnonzero(e & (ties == "efron")):
            tied = e & (t == t[i])
            fraction[i, tied] = 1 - tied[:i].sum() / tied.sum()
        np.testing.assert_allclose(total[:, e], v @ fraction[e].T, atol=1e-12)
        np.testing.assert_allclose(accumulated, h @ fraction, atol=1e-12)


@pytest.mark.parametrize("n_rows", [1, 7, 60, 64, 600])
def test_risk_set_sums_per_time_match_dense_matrix(n_rows):
    rng = np.random.default_rng(n_rows)
    code = np.sort(rng.integers(n_rows + 1, size=(5, n_rows)))
    time, event, weight = (code // 2).astype(float), code % 2 == 0, rng.random(code.shape)
    event[0] = False
    risk_sets = RiskSets(time, event)
    events = risk_sets.sum_events(weight)
    at_risk, cumulative = risk_sets.sum_at_risk(weight), risk_sets.accumulate_over_times(events)
    for i, (t, e, v, is_first) in enumerate(
        zip(time, event, weight, risk_sets.is_first_tied_event, strict=True)
    ):
        times = np.unique(t[e])[:, None]
        np.testing.assert_array_equal(t[is_first], times[:, 0])
        np.testing.assert_array_equal(risk_sets.ever_at_risk[i], (t >= times).any(axis=0))
        np.testing.assert_allclose(at_risk[i, is_first], (t >= times) @ v, rtol=1e-12)
        np.testing.assert_allclose(events[i, is_first], (t == times) @ (v * e), rtol=1e-12)
        np.testing.assert_allclose(cumulative[i], (t[:, None] >= t) @ (v * e), rtol=1e-12)


@pytest.mark.parametrize("n_rows", [2, 7, 33, 9_001])
@pytest.mark.parametrize("n_nodes", [1, 3])
def test_project_equal_rows_returns_equal_projections(n_nodes, n_rows):
    rng = np.random.default_rng(n_rows)
    x, beta = rng.normal(size=(19, n_nodes, 1)), rng.normal(size=(2, n_nodes, 19))
    projection = project(x.repeat(n_rows, axis=2), beta)
    assert (projection == projection[..., :1]).all()
    np.testing.assert_allclose(projection[..., 0], np.vecdot(beta, x[..., 0].T), atol=1e-13)
