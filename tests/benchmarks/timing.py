"""Time a call, in Python or in R, and print Markdown tables."""

import math
import os
import shutil
import subprocess
import tempfile
import time
import weakref
from pathlib import Path

import numpy as np
import pandas as pd

NOT_MEASURED = "not measured"
MAX_RUNS = 20
R_WARM_UP_SECONDS = 15.0
R_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}
"""On a wide table aorsf allocates gigabytes, whose page faults triple the time of a fit. So glibc
keeps that memory, and the time is that of a later run."""

NO_EXTRA_OUTPUT = "importance = 'none', oobag_pred_type = 'none'"


def measure_best_time(measure_run, budget=1.0, warm_up_budget=0.0):
    """Return the minimum time of up to `MAX_RUNS` runs, within about `budget` seconds.

    The first run allocates new pages. So the second and third runs may start within five times the
    budget, or within `warm_up_budget` seconds.
    """
    runs, warm_up_budget = [measure_run()], max(warm_up_budget, 5 * budget)
    while len(runs) < MAX_RUNS and sum(runs) < (warm_up_budget if len(runs) < 3 else budget):
        runs.append(measure_run())
    return min(runs)


def measure_seconds(call, budget=1.0):
    """Time a Python call."""

    def measure_run():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return measure_best_time(measure_run, budget)


class AorsfSession:
    """An R session with aorsf, whose times are NaN if Rscript or aorsf is not installed."""

    SERVER_SCRIPT = """
        suppressMessages(library(aorsf))
        cat(format(packageVersion("aorsf")), "\\n")
        input <- file("stdin", "r")
        while (length(code <- readLines(input, 1))) {
          start <- Sys.time()
          eval(parse(text = code), globalenv())
          cat(as.numeric(Sys.time() - start, units = "secs"), "\\n")
        }
    """

    def __init__(self):
        self.version = ""
        if shutil.which("Rscript"):
            self._r = subprocess.Popen(
                ["Rscript", "-e", self.SERVER_SCRIPT],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | R_ENVIRONMENT,
            )
            weakref.finalize(self, self._r.communicate)  # R exits at end of input.
            self.version = self._r.stdout.readline().strip()

    def run(self, code):
        """Run a line of R, and return its seconds."""
        if not self.version:
            return math.nan
        print(code, file=self._r.stdin, flush=True)
        return float(self._r.stdout.readline())

    def measure_seconds(self, code, budget=1.0):
        """Time a line of R."""
        return measure_best_time(lambda: self.run(code), budget, R_WARM_UP_SECONDS)

    def load(self, workload):
        """Define `train`, `new` and `times`."""
        outcome = {"time": workload.y["time"], "status": workload.y["event"].astype(int)}
        X, new = (
            pd.DataFrame(table).add_prefix("x") if isinstance(table, np.ndarray) else table
            for table in (workload.X, workload.new)
        )
        with tempfile.TemporaryDirectory() as directory:
            for name, table in ("train", X.copy().assign(**outcome)), ("new", new):
                path = Path(directory, name).as_posix()
                table.to_csv(path, index=False)
                options = "na.strings = '', stringsAsFactors = TRUE, data.table = FALSE"
                self.run(f"{name} <- data.table::fread('{path}', {options})")
        for name, column in X.select_dtypes("category").items():
            if column.cat.ordered:
                self.run(
                    f"train${name} <- ordered(train${name}); new${name} <- ordered(new${name})"
                )
        self.run(f"times <- c({', '.join(map(str, workload.times))})")

    @staticmethod
    def format_fit(n_trees, threads=1, options=NO_EXTRA_OUTPUT, train="train"):
        """Return the code that fits `train` and defines `fit`."""
        return (
            f"fit <- orsf({train}, time + status ~ ., n_tree = {n_trees}, n_thread = {threads}, "
            f"na_action = 'impute_meanmode', {options})"
        )

    @staticmethod
    def format_predict(threads=1, kind="surv", rows="new", model="fit"):
        """Return the code that predicts at `times`."""
        horizon = "" if kind in ("mort", "leaf") else "pred_horizon = times, "
        return (
            f"predict({model}, {rows}, {horizon}pred_type = '{kind}', "
            f"n_thread = {threads}, na_action = 'impute_meanmode')"
        )


def format_ratio(value):
    """Format a ratio of speeds."""
    return NOT_MEASURED if math.isnan(value) else f"{value:.{1 if value >= 3 else 2}f}x"


def format_duration(value):
    """Format seconds."""
    return (
        NOT_MEASURED
        if math.isnan(value)
        else f"{value * 1e3:,.{int(value < 0.01) + int(value < 0.001)}f} ms"
    )


def format_milliseconds(value):
    """Format seconds as milliseconds, without the unit."""
    return format_duration(value).removesuffix(" ms")


def format_cell(format, values):
    """Format none, one or several values for one cell."""
    return NOT_MEASURED if np.isnan(values).any() else " / ".join(map(format, values))


def print_row(*cells):
    """Print a row of a Markdown table."""
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*titles):
    """Print the header of a Markdown table."""
    print_row(*titles)
    print_row("---", *["--:"] * (len(titles) - 1))


def compute_geometric_mean(values):
    """Return the geometric mean of each column."""
    return np.exp(np.log(values).mean(axis=0))
