"""The time and the error of sampled Shapley values, beside shap's permutation explainer.

Run: python tests/benchmarks/shapley_speed.py VARIABLES [--weighted]

Both explain a risk from 500 trees on one thread, against the same 100 background rows. shap's
explainer calls the forest with 4 permutations in both directions. The error is the root mean square
difference from exact values, or with more than 10 variables from a run with 50 times the samples,
relative to the root mean square of those values.
"""

import argparse
import time

import numpy as np
import shap

from orsf_ref import ObliqueSurvivalForest, importance, survival_target

HORIZON = 0.7


def fit_simulated_forest(n_variables, is_weighted):
    """Return a forest on 500 rows, with five main effects and an interaction, and the rows."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, n_variables))
    hazard = np.exp(x[:, :5] @ [0.8, 0.6, 0.4, 0.3, 0.2] + 0.5 * x[:, 0] * x[:, 1])
    event_time, censoring = rng.exponential(1 / hazard), rng.exponential(2, 500)
    y = survival_target(np.minimum(event_time, censoring), event_time <= censoring)
    weight = rng.uniform(1, 3, 500) if is_weighted else None
    return ObliqueSurvivalForest(backend="numba", n_jobs=1, random_state=0).fit(x, y, weight), x


def explain_with_shap(forest, rows, background):
    """Return the values of shap's permutation explainer."""
    explainer = shap.PermutationExplainer(
        lambda x: forest.predict_risk(x, HORIZON)[:, 0], background, seed=0
    )
    return explainer(rows, max_evals=4 * (2 * rows.shape[1] + 1), silent=True).values


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variables", type=int)
    parser.add_argument("--weighted", action="store_true")
    options = parser.parse_args()
    forest, x = fit_simulated_forest(options.variables, options.weighted)
    rows, background = x[-max(300 // options.variables, 2) :], x[:100]

    def explain(rows, **settings):
        return importance.shap_values(forest, rows, background, HORIZON, **settings).values

    expected = explain(rows, exact=options.variables <= 10, n_permutations=200)
    methods = {
        "orsf_ref": explain,
        "shap": lambda rows: explain_with_shap(forest, rows, background),
    }
    for name, method in methods.items():
        method(rows[:1])  # Compile.
        start, values = time.process_time(), method(rows)
        milliseconds = 1000 * (time.process_time() - start) / len(rows)
        error = np.linalg.norm(values - expected) / np.linalg.norm(expected)
        print(f"{name}: {milliseconds:.1f} ms a row, error {error:.1%}")


if __name__ == "__main__":
    main()
