"""The number of trees in which both backends put every row in the same leaf.

Run: python tests/benchmarks/agreement.py [--solver cph] [--data DIRECTORY]
"""

import argparse

from timing import print_header, print_row
from workloads import SHAPES, load_real_workloads, simulate_normal

from orsf_ref import ObliqueSurvivalForest


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--solver", default="fast")
    parser.add_argument("--data", help="a directory of CSV files with the columns time and status")
    options = parser.parse_args()
    print_header("Data", "Trees", "Identical")
    for workload in [
        *(simulate_normal(*shape) for shape in SHAPES),
        *load_real_workloads(options.data),
    ]:
        forest = ObliqueSurvivalForest(workload.n_trees, solver=options.solver, random_state=0)
        numpy, numba = (
            forest.set_params(backend=backend).fit(workload.X, workload.y).apply(workload.X)
            for backend in ("numpy", "numba")
        )
        print_row(workload.name, str(workload.n_trees), str((numpy == numba).all(axis=0).sum()))


if __name__ == "__main__":
    main()
