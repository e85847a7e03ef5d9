"""The metrics against their definitions, summed over all pairs in exact fractions."""

from fractions import Fraction
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from orsf_ref import metrics
from orsf_ref.inputs import survival_target
from orsf_ref.metrics.concordance import BATCH_SIZE

TIMES = [5.0, 2.0, 3.5]


class Row(NamedTuple):
    time: float
    event: bool
    weight: Fraction
    value: Fraction


def simulate_cohort(seed, n=30, distinct_times=8):
    """Return outcomes, probabilities and weights; the seed also selects the ties and weights."""
    rng = np.random.default_rng(seed)
    time, event = rng.integers(0, distinct_times, n), rng.random(n) < 0.6
    time[:2], event[0] = (1, 7), True
    values = rng.random((n, len(TIMES))).round(1 if seed % 2 else 12)
    weight = [np.ones(n), rng.lognormal(0, 3, n), rng.integers(0, 4, n)][seed % 3]
    weight[:2] = 1
    return survival_target(time, event), values, weight


def make_exact_rows(y, values, weight):
    columns = zip(y["time"], y["event"], weight.tolist(), values.tolist(), strict=True)
    return [Row(t, e, Fraction(w), Fraction(v)) for t, e, w, v in columns if w > 0]


def compute_concordant_fraction(pairs):
    concordant = sum(
        w * Fraction(1 + (i.value > j.value) - (i.value < j.value), 2) for i, j, w in pairs
    )
    return float(concordant / sum(w for _, _, w in pairs))


def compute_kaplan_meier(rows, until, of_events):
    def compute_factor(t):
        failing = sum(r.weight for r in rows if r.time == t and r.event == of_events)
        remaining = sum(r.weight for r in rows if r.time > t)
        if of_events:
            remaining += sum(r.weight for r in rows if r.time == t and not r.event)
        return remaining / (remaining + failing) if failing else 1

    return prod(compute_factor(t) for t in {r.time for r in rows} if t <= until)


def split_cases_and_controls(rows, t):
    """Return each as (row, weight / probability of being uncensored). Times are integers."""
    cases = [r for r in rows if r.event and r.time <= t]
    return (
        [(r, r.weight / compute_kaplan_meier(rows, r.time - 0.5, False)) for r in cases],
        [(r, r.weight / compute_kaplan_meier(rows, t, False)) for r in rows if r.time > t],
    )


def compute_exact_brier(rows, t):
    cases, controls = split_cases_and_controls(rows, t)
    error = sum(w * r.value**2 for r, w in cases) + sum(w * (1 - r.value) ** 2 for r, w in controls)
    return float(error / sum(r.weight for r in rows))


@pytest.mark.parametrize("distinct_times", [3, 8, 1000])
@pytest.mark.parametrize("seed", range(6))
def test_concordance_index_with_ties_and_weights_matches_definition(seed, distinct_times):
    y, risks, weight = simulate_cohort(seed, distinct_times=distinct_times)
    actual = metrics.concordance_index(y, risks, sample_weight=weight)
    for risk, value in zip(risks.T, actual, strict=True):
        rows = make_exact_rows(y, risk, weight)
        pairs = [
            (i, j, i.weight * j.weight)
            for i in rows
            for j in rows
            if i.event and (j.time > i.time or (j.time == i.time and not j.event))
        ]
        assert value == pytest.approx(compute_concordant_fraction(pairs), abs=1e-11)


@pytest.mark.parametrize("n", [127, 128, 129, 32_768, 70_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_concordance_index_across_integer_widths_and_batches_matches_closed_form(n, weighted):
    # Giving the k first events the lowest risks reverses their pairs with all the rest.
    y = survival_target(np.arange(n), np.ones(n))
    weight = 1 + np.arange(n) % 3 * weighted
    shifts = np.arange(BATCH_SIZE // n + 3) % n
    risk = np.column_stack([np.roll(-np.arange(n), k) for k in shifts])
    shifted_weight = np.array([weight[:k].sum() for k in shifts])
    pairs = (weight.sum() ** 2 - weight @ weight) / 2
    expected = 1 - shifted_weight * (weight.sum() - shifted_weight) / pairs
    actual = metrics.concordance_index(y, risk, sample_weight=weight)
    assert actual == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_brier_score_and_auc_at_any_chunk_size_match_definition(seed, monkeypatch):
    monkeypatch.setattr("orsf_ref.metrics.brier.CHUNK_SIZE", 2**seed)
    y, values, weight = simulate_cohort(seed)
    brier = metrics.brier_score(y, values, TIMES, sample_weight=weight)
    auc = metrics.time_dependent_auc(y, values, TIMES, sample_weight=weight)
    assert brier.index.tolist() == auc.index.tolist() == TIMES
    for t, column in zip(TIMES, values.T, strict=True):
        rows = make_exact_rows(y, column, weight)
        cases, controls = split_cases_and_controls(rows, t)
        pairs = [(i, j, v * w) for i, v in cases for j, w in controls]
        assert brier[t] == pytest.approx(compute_exact_brier(rows, t), abs=1e-12)
        assert auc[t] == pytest.approx(compute_concordant_fraction(pairs), abs=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_ibs_and_ipa_with_unsorted_times_and_training_null_match_definition(seed):
    y, survival, weight = simulate_cohort(seed)
    y_train, train_values, train_weight = simulate_cohort(seed + 100)
    train = make_exact_rows(y_train, train_values[:, 0], train_weight)
    null = np.tile([float(compute_kaplan_meier(train, t, True)) for t in TIMES], (len(y), 1))

    def integrate_brier(s):  # steps of width 1.5 start at 2 and at 3.5
        return sum(
            1.5 * compute_exact_brier(make_exact_rows(y, s[:, k], weight), TIMES[k]) for k in (1, 2)
        )

    ibs = metrics.integrated_brier_score(y, survival, TIMES, sample_weight=weight)
    ipa = metrics.index_of_prediction_accuracy(
        y, survival, TIMES, sample_weight=weight, y_train=y_train, train_weight=train_weight
    )
    assert type(ibs) is type(ipa) is float
    assert ibs == pytest.approx(integrate_brier(survival) / 5, rel=1e-12)
    assert ipa == pytest.approx(1 - integrate_brier(survival) / integrate_brier(null), rel=1e-10)


def test_auc_with_one_risk_vector_uses_it_at_every_horizon():
    y, risks, _ = simulate_cohort(1)
    pd.testing.assert_series_equal(
        metrics.time_dependent_auc(y, risks[:, 0], TIMES),
        metrics.time_dependent_auc(y, risks[:, [0, 0, 0]], TIMES),
    )
    constant = metrics.concordance_index(y, np.zeros(len(y)))
    assert (type(constant), constant) == (float, 0.5)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_concordance_index_with_scaled_weights_is_unchanged(scale):
    y, risks, weight = simulate_cohort(2)
    expected = metrics.concordance_index(y, risks, sample_weight=weight)
    actual = metrics.concordance_index(y, risks, sample_weight=weight * scale)
    assert actual == pytest.approx(expected)


def test_calibration_table_on_small_cohort_matches_closed_form():
    y = survival_target([1, 2, 3, 5, 1, 2, 6, 7], [1, 0, 1, 1, 0, 1, 0, 0])
    risk = np.array([0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1])
    table = metrics.calibration_table(y, 1 - np.c_[risk, risk], [5, 3], n_groups=2)
    assert table.index.tolist() == [(5, 1), (5, 2), (3, 1), (3, 2)]
    assert table["rows"].tolist() == [4] * 4
    assert table["events"].tolist() == [1, 3, 1, 2]
    assert table["predicted"].tolist() == pytest.approx([0.25, 0.75] * 2)
    assert table["observed"].tolist() == pytest.approx([1 / 3, 1, 1 / 3, 1 - 3 / 8])
    low, high = 2 / 3 * np.sqrt(1 / 6), 3 / 8 * np.sqrt(1 / 12 + 1 / 2)  # Greenwood's formula
    assert table["standard_error"].tolist() == pytest.approx([low, 0, low, high])


def test_calibration_table_with_ties_merges_groups_and_marks_unobserved_risk_nan():
    y = survival_target([1, 2, 3, 9], [1, 0, 1, 0])
    table = metrics.calibration_table(y, [0.2, 0.2, 0.7, 0.7], 5)
    assert table["rows"].tolist() == [2, 2]
    np.testing.assert_array_equal(table["observed"], [0.5, np.nan])


@pytest.mark.parametrize("seed", [2, 5, 8, 11])
def test_calibration_table_with_integer_weights_matches_repeated_rows(seed):
    y, survival, counts = simulate_cohort(seed)
    weighted = metrics.calibration_table(y, survival, TIMES, sample_weight=counts)
    repeated = metrics.calibration_table(y.repeat(counts), survival.repeat(counts, axis=0), TIMES)
    columns = ["predicted", "observed"]
    pd.testing.assert_frame_equal(weighted[columns], repeated[columns], atol=1e-12, rtol=0)


def test_evaluation_times_between_quartiles_are_thinned_evenly():
    y = survival_target(np.arange(101), np.ones(101))  # quartiles 25 and 75: 51 times
    assert metrics.evaluation_times(y).tolist() == [25 + j * 50 // 29 for j in range(30)]
    assert metrics.evaluation_times(y, max_times=3).tolist() == [25, 50, 75]

    test = survival_target([75, 10, 25, 25, 40, 50, 76], [1, 1, 1, 1, 0, 1, 1])
    assert metrics.evaluation_times(test, y_whole=y).tolist() == [25, 50, 75]
    weight = [1, 1, 1, 1, 1, 0, 1]
    assert metrics.evaluation_times(test, y_whole=y, sample_weight=weight).tolist() == [25, 75]
