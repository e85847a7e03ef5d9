"""The time to fit with each solver of docs/writing-a-solver.md, on one thread.

Run: python tests/benchmarks/custom_solvers.py
"""

import io
import re
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from timing import AorsfSession, format_duration, measure_seconds, print_header, print_row
from workloads import load_real_workloads, simulate_skewed

from orsf_ref import ObliqueSurvivalForest

PAGE = Path(__file__).parents[2] / "docs" / "writing-a-solver.md"

BUDGET_SECONDS = 0.25


def load_solvers():
    """Run the page's examples, and return each solver with its backend, by description."""
    names = {"__name__": "__main__"}
    with redirect_stdout(io.StringIO()):
        for code in re.findall(r"(?ms)^```python\n(.*?)^```", PAGE.read_text(encoding="utf-8")):
            exec(code, names)
    return {
        "`fast`": ("fast", "numba"),
        "Compiled function": (names["score"], "numba"),
        "Batched, on NumPy": (names["BatchedScore"](), "numpy"),
        "Function, on NumPy": (names["plain_score"], "numpy"),
    }


def time_fit(solver, backend, workload, n_trees):
    """Return the seconds of a fit, once its code is compiled."""
    forest = ObliqueSurvivalForest(1, solver=solver, backend=backend, n_jobs=1, random_state=0)
    forest.fit(workload.X, workload.y).set_params(n_estimators=n_trees)
    return measure_seconds(partial(forest.fit, workload.X, workload.y), BUDGET_SECONDS)


def main():
    pbc = next(workload for workload in load_real_workloads() if workload.name == "pbc")
    cases = [(pbc, 500), (simulate_skewed(2_000, 20), 50), (simulate_skewed(50_000, 20), 2)]
    rows = {
        name: [time_fit(*arguments, *case) for case in cases]
        for name, arguments in load_solvers().items()
    }
    aorsf, rows["aorsf's built-in solver"] = AorsfSession(), []
    for workload, n_trees in cases:
        aorsf.load(workload)
        seconds = aorsf.measure_seconds(aorsf.format_fit(n_trees), BUDGET_SECONDS)
        rows["aorsf's built-in solver"].append(seconds)
    print_header("Solver", *(f"{len(case.y):,} rows, {n_trees} trees" for case, n_trees in cases))
    for name, row in rows.items():
        pairs = zip(row, rows["`fast`"], strict=True)
        print_row(name, *(f"{format_duration(time)} ({time / fast:.1f}x)" for time, fast in pairs))


if __name__ == "__main__":
    main()
