"""Event values, rows without an outcome, and follow-up from dates."""

import numpy as np
import pandas as pd
import pytest

from orsf_ref import load, survival_target
from orsf_ref.inputs import read_outcome
from tests.cli.helpers import create_cohort, run_command, run_failing, save_csv

FRAME = create_cohort().drop(columns="id")
FOREST = ["--trees", 10, "--seed", 1, "-j", 1, "--backend", "numpy", "-o", "m.orsf"]
DATES = "--start-date entry --end-date exit --event died"
ENTRY = pd.Timestamp("2001-01-01") + pd.to_timedelta(np.arange(len(FRAME)) * 11, unit="D")


def build_arguments(frame, options="", outcome="--time days --event died"):
    return ["fit", save_csv(frame), *outcome.split(), *options.split(), *FOREST]


def fit_record(*arguments):
    run_command(*build_arguments(*arguments))
    return load("m.orsf").training_


def recode_status(censored, event, third):
    """Return the cohort with `third` in place of its first four censored values."""
    status = FRAME["died"].map({0: censored, 1: event}).astype(object)
    status[FRAME.index[FRAME["died"] == 0][:4]] = third
    return FRAME.assign(died=status)


def format_dates(pattern):
    end = ENTRY + pd.to_timedelta(FRAME["days"].to_numpy() % 5000, unit="D")
    return FRAME.drop(columns="days").assign(
        entry=ENTRY.strftime(pattern), exit=end.strftime(pattern)
    )


@pytest.mark.parametrize(
    "name",
    [
        *("OS_CNSR", "PFS_CENS", "oscens", "still_alive", "isAlive", "survived", "Survivor"),
        *("overall_survival", "surv5", "event_free", "no_event", "censoring", "living"),
    ],
)
def test_event_with_opposite_name_requires_event_value(name, fitted):
    frame, outcome = (
        FRAME.assign(**{name: 1 - FRAME["died"]}).drop(columns="died"),
        f"--time days --event {name}",
    )
    assert "--event-value" in run_failing(*build_arguments(frame, "", outcome))
    assert fit_record(frame, "--event-value 0", outcome) == fitted[0].training_
    with pytest.raises(ValueError, match="seems to mark the censored rows"):
        survival_target(frame["days"], frame[name])
    with pytest.raises(ValueError, match="seems to mark the censored rows"):
        read_outcome(frame[["days", name]])
    assert (survival_target(frame["days"], frame[name] == 0) == fitted[2]).all()


@pytest.mark.parametrize(
    "name",
    ["status", "event", "os_event", "OS", "vital_status", "survival_event", "event_no", "census"],
)
def test_event_with_ordinary_name_is_accepted(name):
    assert survival_target([1, 2], pd.Series([1, 0], name=name))["event"].tolist() == [True, False]


@pytest.mark.parametrize(
    "values", [("Alive", "Dead", "Deceased"), (0, 1, 9), (0, 1, 2), ("Alive", "Dead", "[Unknown]")]
)
def test_third_status_is_rejected_until_declared(values, fitted):
    _, event, third = values
    frame, option = recode_status(*values), f"--event-value {event}"
    assert f"Cannot read '{third}'" in run_failing(*build_arguments(frame, option))
    assert fit_record(frame, f"{option} --censored-value {third}") == fitted[0].training_
    assert "Out of bag" in run_command("evaluate", "m.orsf", "cohort.csv").stderr
    record = fit_record(frame, f"{option} --event-value {third}")
    assert record.n_events == FRAME["died"].sum() + 4


def test_third_status_in_later_file_is_rejected_until_declared():
    fit_record(recode_status("Alive", "Dead", "Alive"), "--event-value Dead")
    arguments = "evaluate", "m.orsf", save_csv(recode_status("Alive", "Dead", "Moved"))
    assert "Cannot read 'Moved'" in run_failing(*arguments)
    assert "Cannot read 'Moved'" in run_failing(*arguments, "--event-value", "Dead")
    assert "Out of bag" in run_command(*arguments, "--censored-value", "Moved").stderr


def test_drop_missing_outcomes_equals_deleting_rows():
    frame = recode_status(0, 1, 9).astype({"days": object})
    frame.loc[frame.index[frame["died"] == 1][:2], "days"] = "[Not Available]"
    expected = fit_record(frame[(frame["died"] != 9) & (frame["days"] != "[Not Available]")])
    assert "--drop-missing-outcomes" in run_failing(*build_arguments(frame, "--missing died=9"))
    result = run_command(*build_arguments(frame, "--missing died=9 --drop-missing-outcomes"))
    assert "Dropped 6 row(s)" in result.stderr
    assert load("m.orsf").training_ == expected
    messages = run_command("evaluate", "m.orsf", "cohort.csv").stderr
    assert "Dropped 6 row(s)" in messages
    assert "Out of bag" in messages
    run_command("audit", "m.orsf", "cohort.csv")


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%m/%d/%y", "%d%b%Y", "%B %d, %Y", "%F 08:30"],
)
def test_follow_up_from_dates_equals_days(pattern):
    expected = fit_record(FRAME.assign(days=FRAME["days"] % 5000))
    assert fit_record(format_dates(pattern), "", DATES) == expected
    assert "Out of bag" in run_command("evaluate", "m.orsf", "cohort.csv").stderr


@pytest.mark.parametrize(("order", "expected"), [("dmy", [29, 60]), ("mdy", [1, 2])])
def test_ambiguous_dates_require_date_order(order, expected):
    exits = np.resize(["01/03/2020", "01/04/2020"], len(FRAME))
    frame = FRAME.drop(columns="days").assign(entry="01/02/2020", exit=exits)
    assert "--date-order" in run_failing(*build_arguments(frame, "", DATES))
    fit_record(frame, f"--date-order {order}", DATES)
    assert load("m.orsf").unique_times_.tolist() == expected
    run_command("audit", "m.orsf", "cohort.csv")


def test_dates_with_times_of_day_give_fractions():
    frame = FRAME.drop(columns="days").assign(entry="2020-01-01 18:00", exit="2020-01-03 6:00 AM")
    fit_record(frame, "", DATES)
    assert load("m.orsf").unique_times_.tolist() == [1.5]


@pytest.mark.parametrize(
    ("cell", "cause"), [("1999-01-01", "before"), ("2020-02-30", "not a date")]
)
def test_invalid_end_date_names_cause(cell, cause):
    frame = format_dates("%F")
    frame.loc[2, "exit"] = cell
    message = run_failing(*build_arguments(frame, "", DATES))
    assert cause in message
    assert "line 4" in message


@pytest.mark.parametrize(
    "dates",
    [ENTRY.strftime("%F"), ENTRY.strftime("%Y%m%d"), (ENTRY - pd.Timestamp("1899-12-30")).days],
)
def test_dates_as_time_are_rejected(dates):
    assert "--start-date" in run_failing(*build_arguments(FRAME.assign(days=dates)))


def test_long_times_declared_numeric_are_accepted():
    fit_record(FRAME.assign(days=40_000 + FRAME["days"] % 5000), "--numeric days")
    run_command("audit", "m.orsf", "cohort.csv")


@pytest.mark.parametrize(
    "other", ["Dead of other cause", "DOD", "non-relapse death", "died_no_relapse", "OtherDeath"]
)
def test_second_status_naming_death_is_rejected_until_declared(other):
    arguments = build_arguments(recode_status(other, "Relapse", other), "--event-value Relapse")
    assert f"Cannot read '{other}'" in run_failing(*arguments)
    run_command(*arguments, "--censored-value", other)


@pytest.mark.parametrize(
    "other",
    [
        *("not dead", "no relapse", "event-free", "alive", "0:ProgressionFree"),
        *("No evidence of recurrence", "no relapse or death", "Alive with relapse"),
    ],
)
def test_second_status_negating_event_is_censoring(other):
    record = fit_record(recode_status(other, "Dead", other), "--event-value Dead")
    assert record.n_events == FRAME["died"].sum()


@pytest.mark.parametrize(
    ("name", "cell", "code"),
    [
        ("exit", "9999-12-31", "9999-12-31"),
        ("exit", "31/12/9999", "9999-12-31"),
        ("entry", "1900-01-01 00:00:00", "1900-01-01"),
    ],
)
def test_placeholder_date_is_rejected_until_declared_missing(name, cell, code):
    frame = format_dates("%F")
    expected = fit_record(frame.drop(index=2), "", DATES)
    frame.loc[2, name] = cell
    message = run_failing(*build_arguments(frame, "", DATES))
    assert f"Cannot read '{cell}'" in message
    assert f"--missing '{name}={code}'" in message
    for value in code, f"{name}={code}":
        assert fit_record(frame, f"--missing {value} --drop-missing-outcomes", DATES) == expected


def test_default_date_near_other_dates_is_accepted():
    frame = FRAME.drop(columns="days").assign(entry="1900-01-01", exit="1901-01-01")
    fit_record(frame, "", DATES)
    assert load("m.orsf").unique_times_.tolist() == [365]


@pytest.mark.parametrize("name", ["status", "event"])
def test_score_on_structured_array_applies_event_value(name):
    frame = FRAME.drop(columns="died").assign(**{name: 1 - FRAME["died"]})
    fit_record(frame, "--event-value 0", f"--time days --event {name}")
    forest, frame = load("m.orsf"), frame[::-1]
    X, y = frame.drop(columns=["days", name]), frame[["days", name]]
    expected = forest.score(X, y)
    assert forest.score(X, y.to_records(index=False)) == expected
    assert forest.score(X, survival_target(y["days"], y[name] == 0)) == expected
    assert forest.score(X, y.assign(**{name: y[name] == 0}).to_records(index=False)) == expected
