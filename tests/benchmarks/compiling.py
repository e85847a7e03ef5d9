"""The time to compile, and that of a process that fits pbc with an empty and a filled cache.

Run: python tests/benchmarks/compiling.py [--cache FILLED_DIRECTORY] [--operations]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from time import perf_counter

from timing import format_duration, print_header, print_row

from orsf_ref_numba.operations import OPERATIONS

FIRST_RESULT = """
import sys
from orsf_ref import ObliqueSurvivalForest, datasets
X, y = datasets.load_pbc()
forest = ObliqueSurvivalForest(backend=sys.argv[1], random_state=0).fit(X, y)
forest.predict_risk(X, [365, 1826])
"""

COMPILE = "from orsf_ref.cli import main; main(['compile'])"

COMPILE_OPERATION = """
import sys
from orsf_ref_numba.operations import prepare_operation
prepare_operation(sys.argv[1], "compile")
"""

ROUND_COUNT = 5


def time_process(cache_directory, code, *arguments):
    """Return the seconds that a new interpreter takes to run `code`."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
    start = perf_counter()
    subprocess.check_output([sys.executable, "-c", code, *arguments], env=environment)
    return perf_counter() - start


def benchmark_operations():
    """Print the time of a process that compiles each operation, less that of one that loads it."""
    print_header("Operation", "Compile time")
    for operation, description in OPERATIONS.items():
        with tempfile.TemporaryDirectory() as cache:
            empty, filled = (time_process(cache, COMPILE_OPERATION, operation) for _ in range(2))
        print_row(description, f"{empty - filled:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", help="a directory that `orsf compile` has filled")
    parser.add_argument("--operations", action="store_true", help="compile each operation alone")
    options = parser.parse_args()
    if options.operations:
        benchmark_operations()
        return
    filled = options.cache
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryDirectory() as new:
        if filled is None:
            filled = new
            print(f"`orsf compile` takes {format_duration(time_process(filled, COMPILE))}.\n")
        cases = {
            "numpy": (empty, "numpy"),
            "auto, empty cache (target: at most 1.5x)": (empty, "auto"),
            "auto, filled cache": (filled, "auto"),
        }
        rounds = [
            [time_process(cache, FIRST_RESULT, backend) for cache, backend in cases.values()]
            for _ in range(ROUND_COUNT)
        ]
    best = list(map(min, *rounds, strict=True))
    print_header("Backend", "Process", "Relative to NumPy")
    for name, seconds in zip(cases, best, strict=True):
        print_row(name, format_duration(seconds), f"{seconds / best[0]:.2f}x")


if __name__ == "__main__":
    main()
