"""The standard error of importance against the true variation, and how much noise is ranked.

Run: python tests/benchmarks/importance_error.py ROWS VARIABLES COHORTS [--trees 500]

The variables are independent and normal. Three have the log hazard ratios 1, 0.5 and 0.25, and the
rest are noise. Each simulated cohort gets a forest with a new seed.
"""

import argparse

import numpy as np
import pandas as pd

from orsf_ref import ObliqueSurvivalForest, importance, survival_target

EFFECTS = 1.0, 0.5, 0.25


def rank_simulated_cohort(n_rows, n_variables, n_trees, method, seed):
    """Return the result of `rank_variables`, with each variable's true effect."""
    rng = np.random.default_rng(seed)
    x, effect = rng.normal(size=(n_rows, n_variables)), np.pad(EFFECTS, (0, n_variables - 3))
    time, censoring = rng.exponential(np.exp(-x @ effect)), rng.exponential(0.7, n_rows)
    y = survival_target(np.minimum(time, censoring), time <= censoring)
    forest = ObliqueSurvivalForest(n_trees, random_state=seed).fit(x, y)
    table = importance.rank_variables(forest, x, y, method=method)
    return table.assign(effect=pd.Series(effect, forest.encoding_.names))


def summarize_effect(table):
    """Compare the estimates for one effect with their mean over the cohorts."""
    deviation, error = table["importance"] - table["importance"].mean(), table["standard_error"]
    return pd.Series(
        {
            "standard error / standard deviation": np.sqrt((error**2).mean()) / deviation.std(),
            "coverage of two standard errors": (deviation.abs() <= 2 * error).mean(),
            "fraction ranked": table["rank"].notna().mean(),
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "rows", "variables", "cohorts":
        parser.add_argument(name, type=int)
    parser.add_argument("--trees", type=int, default=500)
    parser.add_argument("--method", default="combined")
    options = parser.parse_args()
    tables = pd.concat(
        rank_simulated_cohort(options.rows, options.variables, options.trees, options.method, seed)
        for seed in range(options.cohorts)
    )
    print(tables.groupby("effect").apply(summarize_effect).round(6).to_string())


if __name__ == "__main__":
    main()
