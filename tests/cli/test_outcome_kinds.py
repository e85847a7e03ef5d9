"""Competing risks, entry times and intervals of follow-up, on the command line.

The exact values are from R's survival package, for one leaf that holds every row.
"""

import io

import numpy as np
import pandas as pd
import pytest

from orsf_ref import (
    ObliqueCompetingRisksForest,
    TunedObliqueCompetingRisksForest,
    competing_risks_target,
    load,
    metrics,
    survival_target,
)
from tests.cli.helpers import run_command, run_failing, save_csv
from tests.outcome_kinds import simulate_rows

TWO_CAUSES = pd.DataFrame(
    {
        "time": [0, 2, 2, 2, 3, 5, 5, 7, 8, 9],
        "status": [1, 1, 2, 0, 2, 1, 0, 2, 1, 0],
        "x": [0, 1] * 5,
    }
)
DELAYED_ENTRY = pd.DataFrame(
    {
        "entry": [0, 0, 0, 0, 2, 2, 3, 5],
        "time": [2, 3, 5, 6, 4, 7, 6, 8],
        "status": [1, 1, 0, 1, 1, 0, 1, 1],
        "x": [0, 1] * 4,
    }
)
START_STOP = pd.DataFrame(
    {
        "person": list("ABBCCDEEFFGHH"),
        "entry": [0, 0, 1, 0, 2, 0, 0, 3, 0, 4, 0, 0, 5],
        "time": [2, 1, 3, 2, 5, 4, 3, 6, 4, 8, 7, 5, 9],
        "status": [1, 0, 1, 0, 1, 0, 0, 1, 0, 0, 1, 0, 1],
        "dose": [0, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0, 0, 1],
    }
)
ONE_LEAF = "--trees 1 --no-bootstrap --max-samples 1.0 --min-samples-leaf 20"
INTERVALS = "--entry entry --id person"
PREDICTORS = list("abcde")

pytestmark = pytest.mark.filterwarnings("ignore:No tree has a split")


def build_fit(frame, options="", outcome="--time time --event status"):
    return ["fit", save_csv(frame), *f"{outcome} {options} --backend numpy -j 1 -o m.orsf".split()]


def build_command(command, options="", name="cohort.csv"):
    return [command, "m.orsf", name, *options.split(), "--backend", "numpy", "-j", 1]


def read_output(command, options="", name="cohort.csv"):
    text = run_command(*build_command(command, options, name)).stdout
    return pd.read_csv(io.StringIO(text))


def simulate_frame(seed=0):
    """Return intervals of 150 subjects, with the causes 1, 2 and 3."""
    x, outcome = simulate_rows("competing_intervals", 150, seed)
    frame = pd.DataFrame(x, columns=PREDICTORS)
    return frame.assign(
        person=outcome.subject, entry=outcome.entry, time=outcome.time, status=outcome.cause
    )


@pytest.fixture
def intervals():
    """The library's forest, a frame and its `y`. m.orsf is the command line's fit to them."""
    frame = simulate_frame()
    run_command(*build_fit(frame, f"{INTERVALS} --competing-risks --trees 15 --seed 1"))
    y = competing_risks_target(frame["time"], frame["status"], frame["entry"])
    forest = ObliqueCompetingRisksForest(15, backend="numpy", random_state=1)
    return forest.fit(frame[PREDICTORS], y, groups=frame["person"]), frame, y


@pytest.mark.parametrize(
    ("labels", "options"),
    [([0, 1, 2], ""), (["Alive", "Death", "Relapse"], ""), (["C", "F", "T"], "--censored-value C")],
)
def test_predict_two_causes_equals_aalen_johansen(labels, options):
    frame = TWO_CAUSES.assign(status=TWO_CAUSES["status"].map(dict(enumerate(labels))))
    run_command(*build_fit(frame, f"--competing-risks {options} {ONE_LEAF}"))
    risk = read_output("predict", "--times 0,1,4,6,9").iloc[0]
    assert list(risk.index) == [f"risk_{t}_cause_{c}" for c in labels[1:] for t in (0, 1, 4, 6, 9)]
    expected = [0.1, 0.1, 0.2, 19 / 60, 17 / 36, 0, 0, 13 / 60, 13 / 60, 67 / 180]
    np.testing.assert_allclose(risk, expected, atol=1e-12)
    time_lost = read_output("predict", "--kind time-lost --times 4").iloc[0]
    np.testing.assert_allclose(time_lost, [0.1 * 2 + 0.2 * 2, 0.1 + 13 / 60])
    one_cause = read_output("predict", f"--times 9 --cause {str(labels[2]).lower()}").iloc[0]
    assert one_cause.to_dict() == {f"risk_9_cause_{labels[2]}": pytest.approx(67 / 180)}


def test_fit_several_event_values_are_one_event():
    run_command(*build_fit(TWO_CAUSES, f"--event-value 1 --event-value 2 {ONE_LEAF}"))
    assert read_output("predict", "--times 9")["risk_9"][0] == pytest.approx(17 / 36 + 67 / 180)


def test_predict_delayed_entry_equals_kaplan_meier():
    run_command(*build_fit(DELAYED_ENTRY, f"--entry entry {ONE_LEAF}"))
    assert list(load("m.orsf").encoding_.names) == ["x"]
    survival = read_output("predict", "--kind survival --times 2,3,4,6").iloc[0]
    np.testing.assert_allclose(survival, [0.75, 0.6, 0.48, 0.24])
    hazard = read_output("predict", "--kind cumulative-hazard --times 2,3,4,6").iloc[0]
    np.testing.assert_allclose(hazard, [0.25, 0.45, 0.65, 1.15])
    given_time = read_output("predict", "--kind survival --times 6 --given-survival-to 3")
    np.testing.assert_allclose(given_time, 0.24 / 0.6)
    given_column = read_output("predict", "--kind survival --times 6 --given-survival-to entry")
    expected = 0.24 / np.array([1, 1, 1, 1, 0.75, 0.75, 0.6, 0.48])
    np.testing.assert_allclose(given_column["survival_6"], expected)


def test_predict_intervals_equals_kaplan_meier():
    assert "8 subjects" in run_command(*build_fit(START_STOP, f"{INTERVALS} {ONE_LEAF}")).stderr
    survival = read_output("predict", "--kind survival --times 2,3,5,7 --paths")
    assert list(survival.pop("person")) == list("ABCDEFGH")
    np.testing.assert_allclose(survival, [[0.875, 0.75, 0.6, 0.3]] * 8)


def test_fit_entry_dates_equal_entry_times():
    origin = pd.Series(pd.date_range("2020-01-20", periods=len(START_STOP)))
    dates = {c: origin + pd.to_timedelta(START_STOP[c], "D") for c in ("entry", "time")}
    outcome = "--start-date origin --end-date time --event status"
    frame = START_STOP.assign(origin=origin, **dates)
    run_command(*build_fit(frame, f"{INTERVALS} {ONE_LEAF}", outcome))
    survival = read_output("predict", "--kind survival --times 2,3,5,7 --paths")
    np.testing.assert_allclose(survival.iloc[:, 1:], [[0.875, 0.75, 0.6, 0.3]] * 8)
    given_entry = read_output("predict", "--kind survival --times 7 --given-survival-to entry")
    np.testing.assert_allclose(given_entry["survival_7"][[0, 4, 12]], [0.3, 0.3 / 0.875, 0.3 / 0.6])


def test_predict_competing_intervals_matches_library(intervals):
    forest, frame, _ = intervals
    X = frame[PREDICTORS]
    np.testing.assert_array_equal(read_output("predict").iloc[:, 1:], forest.predict(X))
    expected = forest.predict_time_lost(X, [4, 5], given_survival_to=frame["entry"])
    actual = read_output("predict", "--kind time-lost --times 4,5 --given-survival-to entry")
    np.testing.assert_allclose(actual.iloc[:, 1:], expected.reshape(len(X), -1), atol=1e-12)

    frame = frame.sample(frac=1, random_state=0)
    paths = forest.path_predictions(frame[PREDICTORS], frame["entry"], frame["person"])
    expected = paths.predict_cumulative_incidence([4], given_survival_to=2)[:, :, 0]
    name = save_csv(frame.assign(landmark=2).drop(columns=["time", "status"]), "new.csv")
    actual = read_output("predict", "--times 4 --paths --given-survival-to landmark", name)
    np.testing.assert_array_equal(actual.pop("person"), frame["person"].unique())
    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_predict_replaces_its_own_output_with_causes(intervals):
    for options in "", "--times 3,4", "--times 3 --kind time-lost", "":
        run_command(*build_command("predict", f"{options} -o out.csv"))
    assert list(pd.read_csv("out.csv"))[:2] == ["person", "mortality_cause_1"]


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([0, 1, 2], "", "--competing-risks"),
        ([0, 1, 2], "--event-value 1", "--competing-risks"),
        ([1, 2, 3], "--competing-risks", "Specify which means censoring"),
        (["C", "D", "T"], "--competing-risks --censored-value X", "value 'X' is not in column"),
        ([0, 1, 9], "--competing-risks", "Cannot read '9'"),
        ([0, 1, 2], "--competing-risks --censored-value 1", "Cannot read '0'"),
        (["Alive", "Dead", "Lost to follow-up"], "--competing-risks", "Cannot read 'Lost to"),
        (["Alive", "Dead", "No relapse"], "--competing-risks", "Cannot read 'No relapse'"),
        ([0, 1, 2], "--competing-risks --event-value 1", "Cannot read '2'"),
        ([0, 1, 1], "--competing-risks", "Omit --competing-risks"),
    ],
)
def test_fit_status_of_unknown_meaning_is_rejected(values, options, expected):
    frame = TWO_CAUSES.assign(status=TWO_CAUSES["status"].map(dict(enumerate(values))))
    assert expected in run_failing(*build_fit(frame, options))


def test_fit_event_values_declare_causes():
    frame = TWO_CAUSES.replace({"status": {2: 9}})
    run_command(*build_fit(frame, f"--competing-risks --event-value 9 --event-value 1 {ONE_LEAF}"))
    assert load("m.orsf").causes_.tolist() == [1, 9]


@pytest.mark.parametrize(
    ("entry", "time"),
    [
        *((name, "time") for name in ("entry", "tstart", "_t0", "EntryTime", "age_at_entry")),
        ("start", "stop"),
        ("time1", "time2"),
        ("age", "age_at_exit"),
    ],
)
def test_fit_undeclared_entry_time_is_rejected(entry, time):
    frame = DELAYED_ENTRY.rename(columns={"entry": entry, "time": time})
    arguments = build_fit(frame, ONE_LEAF, f"--time {time} --event status")
    assert f"--entry {entry!r}" in run_failing(*arguments)
    for options, expected in [
        (["--drop", entry], ["x"]),
        (["--numeric", entry], [entry, "x"]),
        (["--numeric", entry, "--entry", entry], [entry, "x"]),
    ]:
        run_command(*arguments, *options)
        assert list(load("m.orsf").encoding_.names) == expected


@pytest.mark.parametrize(
    ("name", "shift"), [("age_at_entry", 60), ("start_dose", 0), ("stage", 0), ("entry", 300)]
)
def test_fit_predictor_unlike_entry_time_is_accepted(name, shift):
    frame = DELAYED_ENTRY.assign(
        time=DELAYED_ENTRY["time"] * 100, entry=lambda f: f["entry"] + shift
    )
    run_command(*build_fit(frame.rename(columns={"entry": name}), ONE_LEAF))
    assert list(load("m.orsf").encoding_.names) == [name, "x"]


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("entry", 3, "line 4, column 'entry': subject 'B' must enter before its 'time'"),
        ("entry", None, "each row needs an entry time"),
        ("person", None, "needs its subject's identifier"),
    ],
)
def test_fit_invalid_interval_is_rejected(column, value, expected):
    frame = START_STOP.astype(object)
    frame.loc[2, column] = value
    assert expected in run_failing(*build_fit(frame, INTERVALS))


@pytest.mark.parametrize(("row", "column", "value"), [(2, "entry", 0), (1, "status", 1)])
def test_fit_inconsistent_intervals_name_subject(row, column, value):
    frame = START_STOP.copy()
    frame.loc[row, column] = value
    message = run_failing(*build_fit(frame, INTERVALS))
    assert "Subject 'B'" in message
    assert "groups" not in message


def test_fit_age_below_exit_age_is_rejected():
    ages = DELAYED_ENTRY[["entry", "time"]] + 60
    frame = DELAYED_ENTRY.assign(**ages).rename(columns={"entry": "age"})
    assert "--entry 'age'" in run_failing(*build_fit(frame))


def test_evaluate_after_no_groups_accepts_overlapping_rows():
    frame = simulate_frame().drop_duplicates("person").assign(person=lambda f: f["person"] // 2)
    run_command(*build_fit(frame, f"{INTERVALS} --no-groups --competing-risks --trees 15 --seed 1"))
    assert set(read_output("evaluate", "--cause 1")["basis"]) == {"out of bag"}
    assert "Subject '" in run_failing(*build_command("evaluate", "--id person"))


def test_fit_intervals_without_identifier_are_rejected():
    assert "'person' are consecutive intervals" in run_failing(
        *build_fit(START_STOP, "--entry entry")
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--times 3 --cause 7", "--cause must be one of [1, 2, 3]; got '7'"),
        ("--times 3 --cause 1 --kind survival", "--cause cannot be combined"),
        ("--times 3 --given-survival-to=-1", "--given-survival-to must not be"),
        ("--times 3 --given-survival-to 0 --paths", "--given-survival-to must not precede"),
        ("--times 3 --given-survival-to entry --paths", "equal in all the rows of a path"),
        ("--times 3 --given-survival-to entri", "Did you mean 'entry'?"),
        ("--times 3 --paths --entry e", "has the same entry"),
        ("--paths", "--paths needs --times"),
    ],
)
def test_predict_invalid_option_is_named(intervals, options, expected):
    assert expected in run_failing(*build_command("predict", options))


def test_predict_across_time_with_nobody_at_risk_names_option():
    frame = DELAYED_ENTRY.assign(entry=lambda f: f["entry"] + 50, time=lambda f: f["time"] + 50)
    run_command(*build_fit(frame, f"--entry entry {ONE_LEAF}"))
    message = run_failing(*build_command("predict", "--times 56"))
    assert "--given-survival-to must be at least 50" in message


def test_fit_tuned_competing_intervals_keeps_causes_and_subjects():
    frame = simulate_frame().query("person < 40")
    run_command(*build_fit(frame, f"{INTERVALS} --competing-risks --tune --trees 4 --seed 1"))
    model = load("m.orsf")
    assert type(model) is TunedObliqueCompetingRisksForest
    assert model.causes_.tolist() == [1, 2, 3]
    assert model.fitted_forest_.subject.max() + 1 == 40


@pytest.mark.parametrize("is_held_out", [False, True])
def test_evaluate_causes_at_landmark_matches_metrics(intervals, is_held_out):
    forest, frame, y = intervals
    predictions = forest.out_of_bag(frame[PREDICTORS], y)
    if is_held_out:
        frame = simulate_frame(seed=1)
        y = competing_risks_target(frame["time"], frame["status"], frame["entry"])
        predictions = forest.predictions(frame[PREDICTORS])
    options = "--times 3.5 --given-survival-to 2" + " --held-out" * is_held_out
    table = read_output("evaluate", options, save_csv(frame, "new.csv"))
    assert list(table["given_survival_to"]) == [2] * 12
    for cause in 1, 2, 3:
        keywords = {"cause": cause, "given_survival_to": 2, "groups": frame["person"]}
        risk = predictions.predict_risk([3.5], cause=cause, given_survival_to=2)
        expected = [
            metrics.concordance_index(y, predictions.predict(cause=cause), **keywords),
            metrics.time_dependent_auc(y, risk, [3.5], **keywords).item(),
            metrics.brier_score(y, 1 - risk, [3.5], **keywords).item(),
            metrics.index_of_prediction_accuracy(y, 1 - risk, [3.5], **keywords),
        ]
        np.testing.assert_allclose(table["value"][table["cause"] == cause], expected)


def test_evaluate_entry_times_default_landmark_has_most_rows_at_risk(intervals):
    _, frame, _ = intervals
    entry, time = frame["entry"], frame["time"]
    expected = max(sorted(entry), key=lambda s: ((entry <= s) & (s < time)).sum())
    for _ in range(2):
        run_command(*build_command("evaluate", "--cause 2 -o scores.csv"))
    table = pd.read_csv("scores.csv")
    assert list(table["cause"]) == [2] * 4
    np.testing.assert_array_equal(table["given_survival_to"], [np.nan, *[expected] * 3])


def test_evaluate_cause_without_events_is_omitted_with_warning(intervals):
    name = save_csv(simulate_frame(seed=1).replace({"status": {3: 0}}), "new.csv")
    result = run_command(*build_command("evaluate", "--held-out", name))
    assert "The cause 3 is not scored" in result.stderr
    assert set(pd.read_csv(io.StringIO(result.stdout))["cause"]) == {1, 2}


@pytest.mark.parametrize(
    ("edit", "options", "expected"),
    [
        (lambda f: f.replace({"status": {3: 4}}), "--held-out", "none of the causes 1, 2, 3"),
        (lambda f: f.drop(columns="entry"), "--held-out", "no column 'entry'"),
        (lambda f: f.drop(columns="person"), "--held-out", "with --id"),
        (lambda f: f.replace({"person": {0: "A7", 1: "A7"}}), "--held-out", "'A7'"),
        (lambda f: f[:-5], "", "seems to share rows"),
        (lambda f: f, "--event-value 1", "Omit --event-value"),
        (lambda f: f, "--cause 7", "--cause must be one of"),
        (lambda f: f, "--times 1 --given-survival-to 2", "precede --given-survival-to=2"),
        (lambda f: f, "--given-survival-to 99", "at risk at --given-survival-to=99"),
    ],
)
def test_evaluate_invalid_file_or_option_is_named(intervals, edit, options, expected):
    name = save_csv(edit(intervals[1]), "new.csv")
    assert expected in run_failing(*build_command("evaluate", options, name))


def test_evaluate_model_from_python_requires_entry_and_identifier(intervals):
    expected = read_output("evaluate")
    intervals[0].save("m.orsf")
    outcome = "--time time --event status"
    assert "--entry" in run_failing(*build_command("evaluate", outcome))
    pd.testing.assert_frame_equal(read_output("evaluate", f"{outcome} {INTERVALS}"), expected)


@pytest.mark.parametrize("convert", [pd.DataFrame, lambda frame: frame.to_records(index=False)])
@pytest.mark.parametrize("has_causes", [False, True])
def test_loaded_forest_reads_outcome_columns_of_file(convert, has_causes):
    frame = simulate_frame().rename(columns={"entry": "start", "time": "stop"})
    X, times = frame[PREDICTORS], {"time": frame["stop"], "entry": frame["start"]}
    if has_causes:
        frame["status"] = np.array(["alive", "a", "b", "c"])[frame["status"]]
        y = competing_risks_target(cause=frame["status"], censored="alive", **times)
    else:
        frame["status"] = frame["status"].clip(upper=1)
        y = survival_target(event=frame["status"], **times)
    options = "--entry start --id person --trees 15 --seed 1" + " --competing-risks" * has_causes
    run_command(*build_fit(frame, options, "--time stop --event status"))
    forest, raw = load("m.orsf"), convert(frame[["start", "stop", "status"]])
    assert forest.score(X, raw) == forest.score(X, y)
    np.testing.assert_array_equal(
        forest.out_of_bag(X, raw).predict(), forest.out_of_bag(X, y).predict()
    )
