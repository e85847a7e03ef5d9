"""How well each importance separates relevant from noise variables, in the paper's simulation.

Run: python tests/benchmarks/importance_recovery.py [REPLICATIONS]
"""

import sys

import pandas as pd
from sklearn.metrics import roc_auc_score

from orsf_ref import ObliqueSurvivalForest, datasets, importance


def score_replication(seed):
    """Return each method's C on 1,000 uncorrelated rows."""
    X, y, truth = datasets.simulate_importance(1_000, random_state=seed)
    forest = ObliqueSurvivalForest(random_state=seed).fit(X, y)
    results = (
        importance.negation(forest, X, y),
        importance.permutation(forest, X, y),
        importance.anova(forest),
    )
    return {result.name: roc_auc_score(truth != "junk", result) for result in results}


if __name__ == "__main__":
    scores = pd.DataFrame(map(score_replication, range(int(sys.argv[1]) if sys.argv[1:] else 30)))
    print(scores.agg(["mean", "sem"]).T.round(4))
