"""A report shows nothing that rests on fewer than five patients."""

import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from orsf_ref import competing_risks_target, load, plots, survival_target
from orsf_ref.cli.report.describe import describe_predictor, select_grid
from orsf_ref.cli.report.disclosure import Patients
from orsf_ref.cli.report.outcomes import describe_events, describe_follow_up
from orsf_ref.inputs import read_outcome
from tests.cli.helpers import FIT, PREDICTORS, create_cohort, run_command, run_failing, save_csv
from tests.report.test_page import Page

REPORT = ["report", "m.orsf", "cohort.csv", "-o", "a.html", "--backend", "numpy"]


def fit_model(frame, *options):
    run_command("fit", save_csv(frame), *FIT, "--backend", "numpy", *options, "-o", "m.orsf")


def read_all_text():
    """Return the page's source without the encoded images, and all text in the images."""
    source = re.sub(r"base64,[^\"]*", "", Path("a.html").read_text("utf-8"))
    return source + " ".join(text for image in Page("a.html").images for text in image.itertext())


def create_marked_cohort(seed):
    frame = create_cohort(200, seed)
    frame["days"] += 0.137
    frame["dose"] = np.arange(200) % 3 * 10
    frame.loc[:3, "site"], frame.loc[7, "site"] = "Rarecity", "Lonetown"
    frame.loc[20, ["days", "age", "dose"]] = 987654.137, 117.321, 7777
    return frame


@pytest.mark.parametrize("seed", [0, 1], ids=["training", "held out"])
def test_report_with_marker_values_shows_none(seed):
    fit_model(create_marked_cohort(0))
    save_csv(frame := create_marked_cohort(seed))
    with patch.object(plots, "partial_dependence", wraps=plots.partial_dependence) as draw:
        run_command(*REPORT, *["--held-out"] * seed)
    text = read_all_text()
    assert not re.findall(r"Rarecity|Lonetown|987,?654|117\.3|7,?777|\d\.137\b(?<!0\.137)", text)
    assert "Nothing here describes fewer than 5 patients" in text
    assert "New York" in text
    assert "Longest" not in text
    grids = {c.args[0].index.names[0]: c.args[0].index.unique(0) for c in draw.call_args_list}
    assert list(grids["dose"]) == [0, 10, 20]
    assert not grids["age"].isin(frame["age"]).any()
    assert np.sort(frame["age"])[4] <= grids["age"].min()
    assert np.sort(frame["age"])[-5] >= grids["age"].max()


@pytest.mark.parametrize("basis", ["training", "held out", "held out without identifier"])
def test_report_with_repeated_rows_counts_subjects(basis):
    def create_visits(seed):
        frame = create_cohort(150, seed)
        frame.loc[:3, "site"] = "Rarecity"
        return pd.concat([frame] * 3).assign(age=np.random.default_rng(seed).normal(60, 9, 450))

    fit_model(create_visits(0), "--id", "id")
    if basis != "training":
        save_csv(create_visits(1).drop(columns=["id"] * ("without" in basis)))
    run_command(*REPORT, "--effects", 0, *["--held-out"] * (basis != "training"))
    assert "Rarecity" not in read_all_text()
    assert "New York" in read_all_text()


@pytest.mark.parametrize(
    ("counts", "summary", "missing"),
    [
        ({"a": 60, "b": 35, "c": 5}, "a: 60%; b: 35%; c: 5%", "0"),
        ({"a": 60, "b": 36, "c": 4}, "a: 60%; all others: 40%", "0"),
        ({"a": 60, "b": 34, "c": 3, "d": 3}, "a: 60%; b: 34%; all others: 6%", "0"),
        ({"a": 96, "b": 4}, "suppressed", "0"),
        ({"a": 10, "b": 8, None: 2}, "a: 60%; b: 40%", "suppressed"),
        ({"a": 10, "b": 10, None: 5}, "a: 50%; b: 50%", "5"),
        ({"a": 4, None: 96}, "suppressed", "suppressed"),
        ({0.0: 95, 1.0: 5}, "1: 5%", "0"),
        ({0.0: 4, 1.0: 96}, "suppressed", "0"),
        ({0.0: 96, 1.0: 4}, "suppressed", "0"),
        (dict.fromkeys(range(1, 22), 1), "11 (6 to 16)", "0"),
        (dict.fromkeys(range(1, 10), 1), "5 (suppressed to suppressed)", "0"),
        (dict.fromkeys(range(1, 9), 1), "suppressed", "0"),
    ],
)
def test_describe_predictor_suppresses_small_counts_and_complements(counts, summary, missing):
    values = [value for value, count in counts.items() for _ in range(count)]
    column = pd.Series(values, dtype="category" if "a" in counts else float)
    assert describe_predictor(column, Patients(np.arange(len(values))))[1:] == (summary, missing)


@pytest.mark.parametrize(
    ("n_events", "horizon", "expected"),
    [(95, 50, "95 (95.0%)"), (96, 50, "suppressed"), (54, 50, "suppressed")],
)
def test_describe_events_suppresses_events_that_imply_small_count(n_events, horizon, expected):
    y = survival_target(np.arange(1, 101), np.arange(100) < n_events)
    is_implied = y["event"] & (y["time"] <= horizon)
    counts = describe_events(read_outcome(y), Patients(np.arange(100)), is_implied)
    assert counts == {"Events": expected}


@pytest.mark.parametrize(
    ("counts", "n_implied", "expected"),
    [
        ([30, 20, 5], 0, ["Events", "Events: 1", "Events: 2", "Events: 3"]),
        ([30, 20, 4], 0, ["Events", "Events: 1"]),
        ([30, 3, 3], 0, ["Events", "Events: 1"]),
        ([30, 4, 0], 0, ["Events"]),
        ([30, 20, 0], 27, ["Events"]),
        ([30, 4, 0], 30, ["Events: 1"]),
    ],
)
def test_describe_events_with_causes_implies_no_small_count(counts, n_implied, expected):
    cause = np.repeat([1, 2, 3, 0], [*counts, 100 - sum(counts)])
    outcome = read_outcome(competing_risks_target(np.arange(1, 101), cause))
    result = describe_events(outcome, Patients(np.arange(100)), np.arange(100) < n_implied)
    assert [name for name, text in result.items() if text != "suppressed"] == expected


@pytest.mark.parametrize(
    ("n_events", "n_censored", "expected"),
    [(20, 9, "25"), (20, 7, "suppressed"), (20, 4, "suppressed")],
)
def test_describe_follow_up_needs_five_patients_on_each_side(n_events, n_censored, expected):
    # The events come first, so the reverse Kaplan-Meier median is that of the censored times.
    index = np.arange(n_events + n_censored)
    assert describe_follow_up(index + 1.0, index < n_events, Patients(index)) == expected


def test_select_grid_in_small_sample_is_independent_of_extreme_values():
    for extreme in 30.0, 1e6:
        grid = select_grid(pd.Series([*range(1, 15), extreme]), Patients(np.arange(15)))
        assert grid == [6, 7, 8, 9, 10]  # The quantiles with 5 on each side are 5.2 to 10.8.


def test_report_without_censoring_implies_no_small_count_in_calibration():
    frame = create_cohort(200).assign(died=1)
    fit_model(frame)
    times = np.quantile(frame["days"], [0.1, 0.5, 0.93]).round() + 0.5
    with patch.object(plots, "calibration", wraps=plots.calibration) as draw:
        run_command(*REPORT, "--effects", 0, "--times", ",".join(map(str, times)))
    tables = [call.args[0] for call in draw.call_args_list]
    assert len(tables[1]) > 2
    for table, time in zip(tables, times, strict=True):
        n_events = (table["rows"] * table["observed"]).round()
        assert (table["rows"].sum(), n_events.sum()) == (200, (frame["days"] <= time).sum())
        assert min(*n_events, *(table["rows"] - n_events)) >= 5


def test_report_decision_curve_separates_thresholds_by_five_patients():
    fit_model(frame := create_cohort(200).assign(died=1))
    with patch.object(plots, "decision_curve", wraps=plots.decision_curve) as draw:
        run_command(*REPORT, "--effects", 0, "--times", 1500.5, "--no-cox")
    thresholds = draw.call_args.args[0].query("model == 'Forest'")["threshold"]
    y = survival_target(frame["days"], frame["died"])
    risk = load("m.orsf").out_of_bag(frame[PREDICTORS], y).predict_risk(1500.5)[:, 0]
    counts = pd.crosstab(np.digitize(risk, thresholds), frame["days"] < 1500.5)
    assert counts.shape == (len(thresholds) + 1, 2)
    assert len(thresholds) > 2
    assert counts.min(axis=None) >= 5


@pytest.mark.parametrize("ranks", [[3], [85], [40, 43]], ids=["early", "late", "close"])
def test_report_at_horizon_with_few_patients_fails(ranks):
    fit_model(frame := create_cohort().assign(died=1))
    times = ",".join(map(str, np.sort(frame["days"])[ranks] + 0.5))
    assert "has fewer. Change --times" in run_failing(*REPORT, "--times", times)
