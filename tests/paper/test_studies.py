"""Tiny studies, with our learners only."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from orsf_ref import ObliqueSurvivalForest
from orsf_ref.datasets import load_veteran, simulate_importance
from paper.__main__ import main
from paper.importance import compute_discrimination, open_importance_store
from paper.learners import LEARNERS
from paper.learners.learner import Learner, RunLimits
from paper.prediction import open_prediction_store, run_prediction
from paper.prediction_tables import format_coverage
from paper.protocol import make_split
from paper.tasks import Task
from paper.techniques import TECHNIQUES

FAST = LEARNERS["fast"]


@pytest.fixture
def table():
    X, y = load_veteran()
    return X.assign(time=y["time"], status=y["event"].astype(int))


@pytest.fixture
def store(tmp_path):
    return open_prediction_store(tmp_path / "results" / "prediction.csv")


def run_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_prediction_command_with_csv_task_records_scores(table, store, tmp_path):
    table.to_csv(tmp_path / "mine.csv", index=False)
    names = ["fast", "cph", "random", "default", "tuned"]
    options = [option for name in names for option in ("--learner", name)]
    result = run_command(
        "prediction",
        "--quick",
        "--data",
        tmp_path,
        "--task",
        "mine",
        "--output",
        store.path,
        *options,
    )
    results = store.read_results()
    assert list(zip(results["run"], results["learner"], strict=True)) == [
        (r, n) for r in (1, 2) for n in names
    ]
    assert (results["cstat"] > 0.65).all()
    assert (results["ipa"] > 0).all()
    assert (results["fit_seconds"] > 0).all()
    assert (
        f"| fast | {results.query('learner == @names[0]')['ipa'].mean():.3f} | - |" in result.stdout
    )


def test_timed_forests_in_both_studies_use_numba_backend(monkeypatch, table):
    backends, fit = [], ObliqueSurvivalForest.fit
    monkeypatch.setattr(
        ObliqueSurvivalForest,
        "fit",
        lambda self, *data: backends.append(self.backend) or fit(self, *data),
    )
    FAST.predict(make_split(Task.from_table("a", table), run=1))
    TECHNIQUES["anova"].fit(simulate_importance(50, random_state=0), 1)
    assert set(backends) == {"numba"}


def test_run_prediction_resumes_only_if_data_is_unchanged(table, store):
    runs = []
    learners = {"fast": Learner(lambda split: runs.append(split.run) or FAST.predict(split), None)}
    run_prediction([Task.from_table("a", table)], learners, 1, store)
    run_prediction([Task.from_table("a", table)], learners, 2, store)
    assert runs == [1, 2]
    run_prediction([Task.from_table("a", table.assign(age=-table["age"]))], learners, 1, store)
    assert runs == [1, 2, 1]


def test_run_prediction_with_missing_or_failing_learner_reports_and_retries(table, store):
    learners = {
        "nn-cox": Learner(lambda split: __import__("no_such_library"), None),
        "cph": Learner(lambda split: 1 / 0, None),
        "fast": FAST,
    }
    run_prediction([Task.from_table("a", table)], learners, 1, store)
    assert list(store.read_results()["status"]) == ["missing", "failed", "ok"]
    coverage = format_coverage(store.read_results())
    assert "| nn-cox | - | 1 missing: No module named 'no_such_library' | 0 | 0 |" in coverage
    assert "| cph | - | 1 failed: ZeroDivisionError: division by zero | 0 | 0 |" in coverage
    assert "| net | - | not run | 0 | 0 |" in coverage
    run_prediction([Task.from_table("a", table)], {"cph": FAST}, 1, store)
    assert sorted(store.read_results()["status"]) == ["missing", "ok", "ok"]


def test_run_prediction_with_limits_skips_large_tasks_and_later_splits(table, store):
    slow = Learner(FAST.predict, None, RunLimits(max_splits=1, max_rows=100))
    run_prediction(
        [Task.from_table("all", table), Task.from_table("part", table[:100])],
        {"slow": slow},
        3,
        store,
    )
    assert store.read_results()[["task", "run"]].to_numpy().tolist() == [["part", 1]]


def test_commands_with_invalid_input_report_error_and_write_nothing(tmp_path):
    other = tmp_path / "other.csv"
    other.write_text("a,b\n1,2\n")
    assert "There is no task lung" in run_command("prediction", "--task", "lung").stderr
    assert (
        "does not contain results of this study"
        in run_command("importance", "--output", other).stderr
    )
    assert other.read_text() == "a,b\n1,2\n"


def test_importance_command_on_simulated_data_ranks_main_effects_high(tmp_path):
    names = ["negation", "permutation", "anova"]
    options = [option for name in names for option in ("--technique", name)]
    output = tmp_path / "importance.csv"
    result = run_command(
        "importance", "--quick", "--rows", 400, "--correlation", 0, "--output", output, *options
    )
    results = open_importance_store(output).read_results()
    assert list(results["technique"]) == names
    assert (results["c_main"] > 0.7).all()
    by_class = results.filter(like="c_").drop(columns="c_overall")
    weighted = np.average(by_class, axis=1, weights=[15, 15, 45, 5, 5, 5])
    assert list(results["c_overall"]) == pytest.approx(weighted, abs=1e-4)
    assert "| 400 | 0.0 | anova | 1 | - |" in result.stdout


def test_compute_discrimination_with_ties_counts_half_pairs():
    interactions = [f"interaction_{kind}" for kind in ("main", "nonlinear", "combination")]
    truth = pd.Series(["junk", "junk", "main", "nonlinear", "combination", *interactions])
    actual = compute_discrimination([1, 3, 4, 3, 2, 1, 0, 9], truth)
    assert list(actual.values()) == pytest.approx([3.5 / 6, 1, 0.75, 0.5, 0.25, 0, 1])
