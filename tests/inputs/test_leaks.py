import numpy as np
import pandas as pd
import pytest

from orsf_ref.core import Outcome
from orsf_ref.datasets import load_gbsg, load_pbc, load_veteran
from orsf_ref.inputs.leaks import reject_leaks
from orsf_ref.utils.errors import Hint, InputError

N_ROWS = 600
RNG = np.random.default_rng(0)
EVENT_TIME, CENSORING_TIME = RNG.exponential(2500, N_ROWS), RNG.uniform(0, 4000, N_ROWS)
TIME, EVENT = np.minimum(EVENT_TIME, CENSORING_TIME), EVENT_TIME <= CENSORING_TIME
NOISE, IS_RECORDED = RNG.uniform(1, 4000, N_ROWS), RNG.random(N_ROWS) < 0.5
CAUSE = RNG.choice(["cancer", "stroke", "other"], N_ROWS)

LEAKS = {
    "time": TIME,
    "rounded_months": np.round(TIME / 30.4),
    "whole_years": TIME // 365,
    "negated_time": -TIME,
    "log_time": np.log1p(TIME),
    "noisy_time": TIME + RNG.normal(0, 10, N_ROWS),
    "incomplete_time": np.where(IS_RECORDED, TIME, np.nan),
    "time_as_objects": pd.Series(TIME, dtype=object),
    "alive_at_5_years": (TIME > 1825).astype(int),
    "time_or_zero": np.where(IS_RECORDED, TIME, 0),
    "time_or_median": np.where(IS_RECORDED, TIME, np.median(TIME)),
    "early_event": EVENT & (TIME < 730),
    "late_event": 1.0 * (EVENT & (TIME > 730)),
    "event_with_errors": 1.0 * (EVENT ^ (np.arange(N_ROWS) < 6)),
    "event_or_missing_with_errors": np.where(EVENT ^ (np.arange(N_ROWS) < 6), 1, np.nan),
    "event": EVENT,
    "inverted_event": 2 - EVENT,
    "event_between_codes": np.where(EVENT, 1, 2 * IS_RECORDED),
    "event_as_text": np.where(EVENT, "dead", "alive"),
    "event_as_category": pd.Categorical(np.where(EVENT, 1, 2 * IS_RECORDED)),
    "cause_of_death": np.where(EVENT, CAUSE, None),
    "incomplete_cause": np.where(EVENT & IS_RECORDED, CAUSE, None),
    "incomplete_cause_code": np.where(EVENT & IS_RECORDED, NOISE // 1000 + 1, 0),
    "one_category": np.where(EVENT & IS_RECORDED, "autopsy", CAUSE),
    "age_at_death": np.where(EVENT, NOISE, np.nan),
    "incomplete_age_at_death": np.where(EVENT & IS_RECORDED, NOISE, np.nan),
    "missing_for_events": np.where(EVENT, np.nan, NOISE),
    "time_of_events": np.where(EVENT, TIME, NOISE),
    "time_of_censored": np.where(EVENT, NOISE, TIME),
}


def check_columns(X, time=TIME, event=EVENT, weight=None, subject=None):
    weight = np.ones(len(time)) if weight is None else weight
    reject_leaks(X, Outcome(time, event, subject), weight)


@pytest.mark.parametrize("n_columns", [2, 1000])
@pytest.mark.parametrize("name", LEAKS)
def test_reject_leaks_with_leak_names_column(name, n_columns):
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(N_ROWS, n_columns))).add_prefix("x")
    with pytest.raises(InputError, match=f"Column '{name}'") as caught:
        check_columns(X.assign(**{name: LEAKS[name]}))
    assert caught.value.hint is Hint.ALLOW_LEAKS


@pytest.mark.parametrize("dtype", [bool, float, str])
@pytest.mark.parametrize("load", [load_gbsg, load_pbc])
def test_reject_leaks_with_two_valued_leak_names_kind(load, dtype):
    X, y = load()
    time, event = y["time"], y["event"]
    is_flipped = np.arange(len(y)) == np.flatnonzero(~event)[0]
    for values, message in [
        (event | is_flipped, "had the event, in all but 1 of them"),
        (event & (time < 730), "threshold on the follow-up time"),
        (event & (time < 1825), "threshold on the follow-up time"),
        (time > 1825, "threshold on the follow-up time"),
    ]:
        with pytest.raises(InputError, match=f"'leak' .*{message}"):
            check_columns(X.assign(leak=values.astype(dtype)), time, event)


@pytest.mark.parametrize("load", [load_gbsg, load_pbc])
def test_reject_leaks_with_time_or_zero_names_kind(load):
    X, y = load()
    values = np.where(IS_RECORDED[np.arange(len(y)) % N_ROWS], y["time"], 0)
    with pytest.raises(InputError, match="except in the rows with its most common value"):
        check_columns(X.assign(leak=values), y["time"], y["event"])


@pytest.mark.parametrize("n_events", [4, 5, 12, 100])
def test_reject_leaks_with_any_event_count_finds_time(n_events):
    event = np.arange(100) < n_events
    with pytest.raises(InputError, match="'x0' is a copy"):
        check_columns(TIME[:100, np.newaxis], TIME[:100], event)


def test_reject_leaks_with_five_events_finds_event():
    event = np.arange(100) < 5
    with pytest.raises(InputError, match="which rows had the event"):
        check_columns(1.0 * event[:, np.newaxis], TIME[:100], event)


def test_reject_leaks_with_fixed_follow_up_finds_incomplete_cause():
    time, event = np.minimum(EVENT_TIME, 1500), EVENT_TIME <= 1500
    with pytest.raises(InputError, match="in no censored row"):
        check_columns(np.where(event & IS_RECORDED, CAUSE, None)[:, np.newaxis], time, event)


def test_reject_leaks_with_zero_weights_ignores_their_rows():
    X = np.where(IS_RECORDED, TIME, NOISE)[:, np.newaxis]
    check_columns(X)
    with pytest.raises(InputError, match="follow-up time"):
        check_columns(X, weight=1.0 * IS_RECORDED)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row", [-1, -2, -3])
def test_reject_leaks_with_signalling_nan_treats_it_as_missing(row):
    values = NOISE.copy()
    values.view(np.uint64)[np.lexsort((TIME, ~EVENT))[row]] = 0x7FF00000000007A2  # R's NA.
    check_columns(values[:, np.newaxis])


def test_reject_leaks_with_subjects_counts_each_once():
    subject = np.arange(60) // 10
    time, event = 1.0 + subject, subject % 2 == 0
    check_columns(1.0 * event[:, np.newaxis], time, event, subject=subject)


@pytest.mark.parametrize("mean_time", [0.3, 1, 10, 300])
def test_reject_leaks_with_staggered_entry_accepts_entry_date(mean_time):
    rng = np.random.default_rng(2)
    entry, event_time = rng.uniform(0, 10, 3000), rng.exponential(mean_time, 3000)
    X = pd.DataFrame({"entry": entry, "year": entry // 1, "planned": 10 - entry})
    X = X.assign(is_late=entry > 5, is_last=1.0 * (entry > 9.7))
    X["period"] = pd.Categorical(entry // 3)
    check_columns(X, np.minimum(event_time, 10 - entry), event_time <= 10 - entry)


@pytest.mark.parametrize("is_fixed", [False, True])
@pytest.mark.parametrize("n_rows", [20, 60, 3000])
def test_reject_leaks_with_strong_predictors_accepts_them(n_rows, is_fixed):
    rng = np.random.default_rng(3)
    for _ in range(20):
        X = pd.DataFrame({"marker": rng.normal(size=n_rows), "stage": rng.random(n_rows) < 0.3})
        for log_hazard in 3 * X["marker"], 4.0 * X["stage"] - 1:
            event_time = rng.exponential(np.exp(-log_hazard))
            limit = 1 if is_fixed else rng.uniform(0.2, 2, n_rows)
            check_columns(X, np.minimum(event_time, limit), event_time <= limit)


@pytest.mark.parametrize("n_visits", [4, 10**6])
@pytest.mark.parametrize(("n_rows", "baseline_hazard"), [(100, 1), (600, 0.09), (600, 1)])
def test_reject_leaks_with_hazard_ratio_of_50_accepts_it(n_rows, baseline_hazard, n_visits):
    rng = np.random.default_rng(5)
    for _ in range(100):
        stage = rng.random(n_rows) < 0.5
        event_time = rng.exponential(1 / (baseline_hazard * 50.0**stage))
        time = np.ceil(n_visits * np.minimum(event_time, 1))
        check_columns(1.0 * stage[:, np.newaxis], time, event_time <= 1)


@pytest.mark.parametrize("load", [load_gbsg, load_pbc, load_veteran])
@pytest.mark.parametrize("n_rows", [10, 25, 130])
def test_reject_leaks_with_samples_of_real_data_accepts_them(load, n_rows):
    (X, y), rng = load(), np.random.default_rng(4)
    for _ in range(20):
        rows = rng.permutation(len(y))[:n_rows]
        check_columns(X.iloc[rows], y["time"][rows], y["event"][rows])


def test_reject_leaks_with_earliest_event_alone_in_low_risk_group_passes():
    row = np.arange(400)
    check_columns(((row > 0) & (row < 100))[:, None] * 1.0, np.minimum(row + 1.0, 30), row < 22)


@pytest.mark.parametrize("n_times", [1, 2, 3])
def test_reject_leaks_with_few_times_accepts_tail_of_strong_predictor(n_times):
    rng = np.random.default_rng(6)
    x = rng.normal(size=20_000)
    event_time = rng.exponential(np.exp(-x))
    time = np.ceil(n_times * np.minimum(event_time, 1))
    assert np.count_nonzero(x > x[event_time > 1].max()) > 100
    check_columns(x[:, np.newaxis], time, event_time <= 1)


@pytest.mark.parametrize("recorded_fraction", [0.3, 0.9])
@pytest.mark.parametrize("other_value", [0.0, np.nan])
def test_reject_leaks_with_one_time_rejects_flag_of_some_events(recorded_fraction, other_value):
    is_flagged = EVENT & (np.random.default_rng(2).random(N_ROWS) < recorded_fraction)
    with pytest.raises(InputError, match="in no censored row"):
        check_columns(np.where(is_flagged, 1, other_value)[:, np.newaxis], np.ones(N_ROWS), EVENT)
