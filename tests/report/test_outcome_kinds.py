"""Reports on competing risks, entry times and intervals."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from orsf_ref import load, metrics, plots, survival_target
from tests.cli.helpers import run_command, run_failing
from tests.cli.test_outcome_kinds import INTERVALS, PREDICTORS, build_command, build_fit
from tests.outcome_kinds import simulate_rows
from tests.report.test_disclosure import read_all_text
from tests.report.test_page import Page

SMALL_FOREST = "--trees 20 --seed 1"


def simulate_frame(design, n_subjects=200):
    x, outcome = simulate_rows(design, n_subjects)
    status = outcome.event.astype(int) if outcome.cause is None else outcome.cause
    columns = {"person": outcome.subject, "entry": outcome.entry, "time": outcome.time}
    columns = {name: values for name, values in columns.items() if values is not None}
    return pd.DataFrame(x, columns=PREDICTORS).assign(**columns, status=status)


def test_report_competing_risks_shows_incidences_and_no_rare_cause():
    frame, label = simulate_frame("competing"), "<u>$x^$"
    names = np.array(["censored", label, "death", "death"])[frame["status"]]
    frame["status"] = np.where(frame.index < 4, "Rarecause", names)
    frame.loc[frame["status"] == "censored", "time"] = 6.0  # So an incidence is a proportion.
    run_command(*build_fit(frame, f"{SMALL_FOREST} --competing-risks"))
    with patch.object(plots, "calibration", wraps=plots.calibration) as draw:
        result = run_command(*build_command("report", "-o a.html --times 1.25 --effects 1"))
    page = Page("a.html")
    assert "'Rarecause' is not reported" in result.stderr
    assert "Rarecause" not in read_all_text()
    assert f"Cause: {label}" in page.text
    assert label in "".join(page.images[-2].itertext())
    assert "u" not in page.tags
    # The total and both counts would imply the rare cause's count.
    assert sum(row[0].startswith("Events") for row in page.rows) == 2
    for cause, call in zip([label, "death"], draw.call_args_list, strict=True):
        expected = ((frame["status"] == cause) & (frame["time"] <= 1.25)).sum()
        assert call.args[0]["rows"] @ call.args[0]["observed"] == pytest.approx(expected)
    assert "5 patients" in run_failing(*build_command("report", "-o a.html --cause Rarecause"))
    assert "--cause must be one of" in run_failing(*build_command("report", "-o a.html --cause x"))


def test_report_intervals_counts_patients_and_scores_at_landmark():
    frame = simulate_frame("intervals", 300)
    first, n_rows = frame.groupby("person").first(), frame.groupby("person").size()
    is_rare = frame["person"].isin(n_rows.index[n_rows == 4][:4])
    frame["site"] = np.where(is_rare, "Rarecity", np.array(["A", "B"])[frame["person"] % 2])
    run_command(*build_fit(frame, f"{SMALL_FOREST} {INTERVALS}"))
    run_command(*build_command("report", "-o a.html --times 3.5 --given-survival-to 2 --effects 0"))
    page = Page("a.html")
    assert "Rarecity" not in read_all_text()
    assert page.find_rows("Patients") == [["300"]]
    assert page.find_rows("Rows")[0] == [str(len(frame))]
    assert page.find_rows("Events") == [[f"{(n := frame['status'].sum())} ({n / 300:.1%})"]]
    assert page.find_rows("At risk at time 2") == [[str(len(frame.query("entry <= 2 < time")))]]
    assert page.find_rows("e") == [[f"1: {first['e'].mean():.0%}", "0"]]

    y = survival_target(frame["time"], frame["status"], entry=frame["entry"])
    predictions = load("m.orsf").out_of_bag(frame[[*PREDICTORS, "site"]], y)
    risk = predictions.predict_risk(3.5, given_survival_to=2)
    auc = metrics.time_dependent_auc(y, risk, 3.5, given_survival_to=2, groups=frame["person"])
    forest_cell, _, _ = page.find_rows("AUC")[0]
    assert forest_cell.startswith(f"{auc.item():.3f} (")


@pytest.mark.parametrize("design", ["entry", "competing_intervals"])
def test_report_default_landmark_and_horizon_are_round(design):
    frame = simulate_frame(design)
    frame[["entry", "time"]] += 60.0137
    options = "--entry entry" if design == "entry" else f"{INTERVALS} --competing-risks"
    run_command(*build_fit(frame, f"{SMALL_FOREST} {options}"))
    run_command(
        *build_command("report", f"-o a.html --effects 1 {'--cause 1' * ('competing' in design)}")
    )
    assert "conditional on no event up to time 6" in Page("a.html").text
    assert "cross-validated" in Page("a.html").text
    assert not pd.Series([read_all_text()]).str.contains(r"6\d\.\d1[34]").item()
    command = build_command("report", "-o a.html --given-survival-to 0")
    assert "Nobody is at risk at the landmark" in run_failing(*command)


def test_report_landmark_that_excludes_few_patients_suppresses_sample_size():
    frame = simulate_frame("entry").assign(time=lambda f: f["time"] - f["entry"] + 1)
    frame.loc[:1, "time"] = 0.5
    run_command(*build_fit(frame.drop(columns="entry"), SMALL_FOREST))
    run_command(*build_command("report", "-o a.html --effects 0 --given-survival-to 1"))
    page = Page("a.html")
    assert page.find_rows("At risk at time 1") == [["suppressed"]]
    assert len(page.find_rows("suppressed")) == sum(row[-1].endswith("%") for row in page.rows) > 1
