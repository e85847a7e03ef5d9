"""Profile a Numba fit: each step's fraction of the processor cycles.

Run: python tests/benchmarks/steps.py

A profiler cannot attribute time to inlined code. So this compiles a copy of the backend that reads
the cycle counter after each step, and adds the cycles since the last reading to that step.
"""

import ast
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from timing import print_header, print_row
from workloads import simulate_mixed, simulate_skewed

STEPS = {
    "Draw the sample": ["_initialize_workspace", "create_root"],
    "Form a batch": ["dequeue_batch", "load_batch"],
    "Draw columns": ["draw_columns"],
    "Gather their values": ["gather_design"],
    "Risk sets and ties": ["fill_risk_terms"],
    "Score and information": ["compute_derivatives"],
    "Newton step": ["solve_newton_step", "_finalize_fit"],
    "Project": ["project", "quantize_projections"],
    "Find the admissible cuts": ["find_admissible_cuts"],
    "List and draw the cuts": ["find_distinct_cuts", "draw_cuts"],
    "Log-rank statistics": ["prepare_logrank", "logrank", "select_best_cut"],
    "Record and partition": ["apply_splits"],
    "Leaves and arrays": ["flatten_trees"],
}
"""The functions of each step."""

CALLER_FILES = "growth/block.py", "growth/grow.py", "growth/attempt.py", "survival/solvers.py"
CYCLES = np.zeros(len(STEPS) + 2, np.int64)
"""The cycles of each step, then the unattributed cycles, then the last reading."""

COUNTER = """
from llvmlite import ir
from numba.core import cgutils, types
from orsf_ref_numba.simd.compiler import primitive

@primitive(types.none)
def record_cycles(builder, step):
    int64 = ir.IntType(64)
    read = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(int64, []), "llvm.readcyclecounter"
    )
    cycles = builder.inttoptr(int64({address}), int64.as_pointer())
    now, last = builder.call(read, []), builder.gep(cycles, [int64({last})])
    total = builder.gep(cycles, [step])
    builder.store(builder.add(builder.load(total), builder.sub(now, builder.load(last))), total)
    builder.store(now, last)
"""


class CycleCounterInserter(ast.NodeTransformer):
    """Insert `record_cycles(step)` after each statement that calls a step."""

    def visit_Assign(self, statement):
        called = getattr(getattr(statement.value, "func", None), "id", None)
        called = called or getattr(getattr(statement.value, "func", None), "attr", None)
        steps = [i for i, functions in enumerate(STEPS.values()) if called in functions]
        if called == "bind_workspace":
            steps = [len(STEPS)]
        return [statement, *(ast.parse(f"record_cycles({i})").body[0] for i in steps)]

    visit_Expr = visit_AugAssign = visit_Assign


def instrument_backend(directory):
    """Copy the backend to a directory, and insert the counter readings."""
    package = Path(directory, "orsf_ref_numba")
    shutil.copytree(Path(find_spec(package.name).origin).parent, package)
    counter = COUNTER.format(address=CYCLES.ctypes.data, last=len(CYCLES) - 1)
    (package / "counter.py").write_text(counter)
    for name in CALLER_FILES:
        file = package / name
        source = ast.unparse(CycleCounterInserter().visit(ast.parse(file.read_text())))
        file.write_text(f"from orsf_ref_numba.counter import record_cycles\n{source}")


def main():
    from orsf_ref import ObliqueSurvivalForest

    workloads, fractions = (
        [simulate_mixed(700), simulate_skewed(150_000, 12), simulate_skewed(250, 10_000)],
        [],
    )
    with tempfile.TemporaryDirectory() as directory:
        instrument_backend(directory)
        sys.path.insert(0, directory)
        for workload in workloads:
            CYCLES[:] = 0
            ObliqueSurvivalForest(workload.n_trees, backend="numba").fit(workload.X, workload.y)
            fractions.append(CYCLES[:-2] / CYCLES[:-2].sum())
    print_header("Step", *(workload.name for workload in workloads))
    for step, row in zip(STEPS, np.transpose(fractions), strict=True):
        print_row(step, *(f"{fraction:.0%}" for fraction in row))


if __name__ == "__main__":
    main()
