"""The time and peak memory of each command, as a whole process: see operations.py."""

import math
import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
from timing import (
    AorsfSession,
    format_cell,
    format_milliseconds,
    format_ratio,
    measure_best_time,
    print_header,
    print_row,
)
from workloads import Workload, derive_design, simulate_mixed

from orsf_ref import survival_target

ORSF = str(Path(sys.executable).with_name("orsf"))
DEPENDENCIES = "click, numba, pandas, pluggy, pyarrow.csv, pydantic.main, sklearn.base, tqdm"

# A process's peak memory starts from its parent's, so a small launcher process runs it.
LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

STANDALONE_COMMANDS = {
    "import the estimator": [sys.executable, "-c", "from orsf_ref import ObliqueSurvivalForest"],
    "orsf --help": [ORSF, "--help"],
    "orsf plugins": [ORSF, "plugins"],
    "orsf demo": [ORSF, "demo"],
    "orsf conformance": [ORSF, "conformance", "--backend=numba"],
}

WRITERS = {
    "csv": partial(pd.DataFrame.to_csv, index=False),
    "csv.gz": partial(pd.DataFrame.to_csv, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "xlsx": partial(pd.DataFrame.to_excel, index=False),
    "dta": partial(pd.DataFrame.to_stata, write_index=False),
    "sav": pyreadstat.write_sav,
}
DESIGN_FILES = {"causes": "competing risks", "intervals": "intervals"}
"""The design of each file's cohort, by the file's stem."""

FIT_OPTIONS = "--time=time --event=event --trees={trees} --seed=0 -o"
FILE_COMMANDS = {
    "orsf fit": f"fit cohort.csv {FIT_OPTIONS} model.orsf",
    "orsf predict": "predict model.orsf cohort.csv --times={time}",
    "orsf evaluate": "evaluate model.orsf cohort.csv",
    "orsf importance": "importance model.orsf cohort.csv --no-standard-errors",
    "orsf importance, standard errors": "importance model.orsf cohort.csv",
    "orsf evaluate --all-metrics": "evaluate model.orsf cohort.csv --times={time} --all-metrics",
    "orsf explain, 10 rows": "explain model.orsf few.csv --background=cohort.csv --times={time}",
    "orsf export": "export model.orsf cohort.csv --trees={few_trees} --seed=0 -o public.orsf",
    "orsf report": "report model.orsf cohort.csv -o report.html",
    "orsf report --validation": "report model.orsf cohort.csv --validation=new.csv -o report.html",
    "orsf fit --tune": f"fit cohort.csv --tune {FIT_OPTIONS} other.orsf",
    "orsf fit --confidence-intervals": "fit cohort.csv --confidence-intervals --time=time "
    "--event=event --trees={paired_trees} --seed=0 -o paired.orsf",
    "orsf predict --interval": "predict paired.orsf cohort.csv --times={time} --interval=0.95",
    "orsf fit --competing-risks": f"fit causes.csv --competing-risks {FIT_OPTIONS} causes.orsf",
    "orsf report, competing risks": "report causes.orsf causes.csv -o report.html",
    "orsf fit --entry": f"fit intervals.csv --entry=entry --id=id {FIT_OPTIONS} intervals.orsf",
    "orsf predict --paths": "predict intervals.orsf intervals.csv --paths --times={time}",
    "orsf report, intervals": "report intervals.orsf intervals.csv -o report.html",
    "orsf fit, a fifth of the trees": "fit cohort.csv --time=time --event=event "
    "--trees={few_trees} --seed=0 -o small.orsf",
    "orsf audit, a fifth of the trees": "audit small.orsf cohort.csv",
    **{
        f"orsf predict, {suffix} file": f"predict model.orsf cohort.{suffix} --times={{time}}"
        for suffix in list(WRITERS)[1:]
    },
}

COMPARED_COMMANDS = "orsf fit", "orsf predict", "orsf importance"
"""These are timed on both backends, and on one core and on two."""

GROWTH_COMMANDS = *COMPARED_COMMANDS, "orsf evaluate", "orsf export", "orsf report"
"""These are also run on large files."""

READ_COHORT = "train <- data.table::fread('cohort.csv', na.strings = '', stringsAsFactors = TRUE)"
AORSF_SCRIPTS = {
    "import the estimator": "",
    "orsf fit": f"{READ_COHORT}; train$status <- train$event; train$event <- NULL; {{fit}}; "
    "saveRDS(fit, 'model.rds', compress = FALSE)",
    "orsf predict": f"{READ_COHORT}; times <- {{time}}; fit <- readRDS('model.rds'); "
    + AorsfSession.format_predict(kind="risk", rows="train"),
    "orsf importance": "orsf_vi_negate(readRDS('model.rds'), n_thread = 1)",
}
"""The equivalent R scripts."""

WIDE_SCRIPT = """
import sys
import pandas as pd
from orsf_ref import ObliqueSurvivalForest, survival_target
X = pd.read_csv("cohort.csv")
y = survival_target(X.pop("time"), X.pop("event"))
ObliqueSurvivalForest(int(sys.argv[1]), random_state=0, backend="numba").fit(X, y)
"""
"""The baseline of `orsf fit` on a wide file, which may take three times as long."""


class CommandRunner:
    """Runs commands in a directory, where it creates the tables and the models that they read."""

    def __init__(self, workload, n_trees, parent):
        self.workload, self.directory = workload, tempfile.mkdtemp(dir=parent)
        self.fields = {
            "trees": n_trees,
            "few_trees": math.ceil(n_trees / 5),
            "paired_trees": max(n_trees // 2 * 2, 20),
            "time": workload.times[15],
        }
        self.measure_cost("orsf fit")

    def create_inputs(self, arguments):
        """Create the missing files that `arguments` name, other than the output."""
        for text in takewhile(lambda argument: argument != "-o", arguments):
            path = Path(self.directory, text.split("=")[-1])
            stem, _, suffix = path.name.partition(".")
            if suffix in WRITERS and not path.exists():
                WRITERS[suffix](self.create_table(stem), str(path))
            elif suffix == "orsf" and not path.exists():
                self.measure_cost(next(k for k, v in FILE_COMMANDS.items() if v.endswith(text)))

    def create_table(self, stem):
        """Return the cohort, one of its `DESIGN_FILES`, a few rows, or a validation cohort."""
        workload = self.workload
        if stem in DESIGN_FILES:
            workload = derive_design(workload, DESIGN_FILES[stem])
        X, y = workload.X, workload.y
        if stem == "new":  # Other subjects, whose times differ from all those of the cohort.
            X, y = workload.new, survival_target(y["time"][::-1] * 0.9991, y["event"][::-1])
        columns = {"time": y["time"], "event": y["cause" if workload.cause else "event"] * 1}
        if workload.groups is not None:
            columns |= {"entry": y["entry"], "id": workload.groups}
        return X.assign(**columns)[: 10 if stem == "few" else None]

    def measure_cost(self, name, backend="numba", threads=1):
        """Return the seconds and the peak memory of a command."""
        if name in STANDALONE_COMMANDS:
            return self.run_command(STANDALONE_COMMANDS[name])
        arguments = FILE_COMMANDS[name].format(**self.fields).split()
        self.create_inputs(arguments)
        return self.run_command([ORSF, *arguments, f"--backend={backend}", f"--jobs={threads}"])

    def measure_seconds(self, name, backend="numba", threads=1):
        return self.measure_cost(name, backend, threads)[0]

    def measure_aorsf_seconds(self, name):
        fit = AorsfSession.format_fit(self.fields["trees"], options="importance = 'anova'")
        script = "library(aorsf); " + AORSF_SCRIPTS[name].format(fit=fit, **self.fields)
        return self.run_command(["Rscript", "-e", script])[0]

    def run_command(self, command):
        arguments = [sys.executable, "-c", LAUNCHER_SCRIPT, *command]
        # An installed package has its bytecode, as the dependencies do.
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        result = subprocess.run(
            arguments, cwd=self.directory, env=env, capture_output=True, text=True
        )
        if result.returncode:
            raise RuntimeError(result.stderr)
        return tuple(map(float, result.stdout.split()))


def benchmark_processes(select_names, scale, directory):
    runner = CommandRunner(simulate_mixed(500), math.ceil(500 * scale), directory)
    if has_aorsf := bool(AorsfSession().version):
        runner.measure_aorsf_seconds("orsf fit")
    print(
        f'On {runner.workload.name}, in ms. "a / b" is on one core and on two. The ratio is of '
        "the first time.\n"
    )
    print_header("Process", "Numba", "NumPy", "aorsf", "Ratio to importing the dependencies")
    import_command = [sys.executable, "-c", f"import {DEPENDENCIES}"]
    baseline = measure_best_time(lambda: runner.run_command(import_command)[0], budget=scale)
    print_row("import the dependencies", format_milliseconds(baseline), "", "", format_ratio(1))
    for name in select_names(FILE_COMMANDS | STANDALONE_COMMANDS):
        budget = scale * (name == "orsf fit")  # Most commands run once.
        numba, numpy = [measure_best_time(partial(runner.measure_seconds, name), budget)], []
        if name in COMPARED_COMMANDS:
            numba.append(runner.measure_seconds(name, threads=2))
            numpy = [runner.measure_seconds(name, "numpy", threads) for threads in (1, 2)]
        aorsf = (
            [runner.measure_aorsf_seconds(name) if has_aorsf else math.nan]
            if name in AORSF_SCRIPTS
            else []
        )
        times = (format_cell(format_milliseconds, pair) for pair in (numba, numpy, aorsf))
        print_row(name, *times, format_ratio(numba[0] / baseline))
    if select_names(["orsf fit"]):
        benchmark_wide_file(scale, directory)


def benchmark_wide_file(scale, directory):
    rng = np.random.default_rng(0)
    column_count, tree_count = math.ceil(20_000 * scale), math.ceil(500 * scale)
    X = pd.DataFrame(rng.normal(size=(100, column_count)).round(4)).add_prefix("gene")
    y = survival_target(rng.exponential(size=100), rng.random(100) < 0.7)
    runner = CommandRunner(Workload("wide", X, y, X), tree_count, directory)
    print(f"\nOn 100 rows of {column_count:,} columns, in ms.\n")
    print_header("Process", "Numba", "Ratio to the script")
    baseline = runner.run_command([sys.executable, "-c", WIDE_SCRIPT, str(tree_count)])[0]
    print_row("pandas and the library", format_milliseconds(baseline), format_ratio(1))
    for name in ("orsf fit", "orsf predict"):
        seconds = runner.measure_seconds(name)
        print_row(name, format_milliseconds(seconds), format_ratio(seconds / baseline))
