"""Run the command in this process, on small files in a test's temporary directory."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from orsf_ref import ObliqueSurvivalForest, survival_target
from orsf_ref.cli import main
from orsf_ref.cli.tabular.schema import ColumnOptions, FileFormat, InputSchema
from orsf_ref.cli.tabular.training import read_training_file

PREDICTORS = ["age", "bili", "platelets", "site"]
OUTCOME = ["--time", "days", "--event", "died"]
FIT = [*OUTCOME, "--seed", 1, "--trees", 20, "-j", 1]


def create_cohort(n_rows=90, seed=0):
    """Return a frame with 17-digit numbers, numbers over 1,000, missing values and accents."""
    rng = np.random.default_rng(seed)
    bili = rng.lognormal(size=n_rows).round(2)
    frame = pd.DataFrame(
        {
            "id": [f"{7 * i:05}" for i in range(n_rows)],
            "days": np.ceil(rng.exponential(2000, n_rows) / bili).astype(int),
            "died": (rng.random(n_rows) < 0.7).astype(int),
            "age": rng.normal(60, 10, n_rows),
            "bili": bili,
            "platelets": pd.array(rng.integers(80, 160, n_rows) * 10, dtype="Int64"),
            "site": rng.choice(["Zürich", "São Paulo", "New York"], n_rows),
        }
    )
    frame.loc[[3, 11], "platelets"] = frame.loc[[5], "site"] = None
    return frame


def fit_with_library(frame, weight=None, **settings):
    """Fit the forest that `orsf fit` is expected to fit, directly from `frame`."""
    y = survival_target(frame["days"], frame["died"])
    forest = ObliqueSurvivalForest(20, random_state=1, **settings)
    return forest.fit(frame[PREDICTORS], y, weight), frame[PREDICTORS], y


def save_csv(frame, name="cohort.csv", **options):
    frame.to_csv(name, index=False, **options)
    return name


def write_file(text, name="file.csv"):
    Path(name).write_bytes(text.encode())
    return name


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def run_failing(*arguments):
    """Return the message of a command that must fail with one line, and no output."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code != 0
    assert result.stdout == ""
    *_, line = result.stderr.splitlines()
    assert line.startswith("Error: ")
    assert "Usage" not in result.stderr
    return line


def parse_rows(result):
    return list(csv.reader(io.StringIO(result.stdout, newline="")))


def read_predictors(name, missing=(), file_format=None, **column_options):
    schema = InputSchema("days", "died", missing=tuple(missing))
    return read_training_file(
        Path(name), schema, ColumnOptions(**column_options), file_format or FileFormat()
    ).data.X
