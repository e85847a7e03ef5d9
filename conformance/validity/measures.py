"""What is measured in one replication."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from orsf_ref import effects, importance, metrics
from orsf_ref.core.arrays import Floats
from paper.importance import compute_discrimination
from validity.learners import FitResult, OurForest
from validity.study import Study

type Measures = dict[str, float]
type ForestMeasure = Callable[[OurForest, Study], Measures]
"""A measurement that only our forest supports."""


def measure_predictions(study: Study, result: FitResult) -> Measures:
    """Compare a learner's predictions with the test set, and with its true risks if known."""
    measures = {"fit seconds": result.fit_seconds, "warnings": result.warning_count}
    if study.is_right_censored:  # Otherwise the out-of-bag C is over other causes or times.
        concordance = float(metrics.concordance_index(study.test.y, result.mortality))
        optimism = result.oob_score - concordance
        measures |= {"C": concordance, "out-of-bag C": result.oob_score, "optimism": optimism}
    true_risk, risk = study.test.true_risk, result.risk[:, 0]
    if np.isnan(true_risk).any():
        ipa = metrics.index_of_prediction_accuracy(study.test.y, 1 - result.risk, study.times)
        return measures | {"IPA": ipa}
    error = risk - true_risk
    return measures | {
        "true risk": true_risk.mean(),
        "bias": error.mean(),
        "relative bias": error.mean() / true_risk.mean(),
        "RMSE": np.sqrt(np.mean(error**2)),
        "IPA": compute_expected_ipa(risk, true_risk),
        **{f"bias, {name}": error[mask].mean() for name, mask in study.subgroups.items()},
    }


def compute_expected_ipa(risk: Floats, true_risk: Floats) -> float:
    """Return the IPA at one horizon, from Brier scores in expectation over uncensored outcomes.

    A prediction p of a true risk r has the expected Brier score (p - r)^2 + r (1 - r). The null
    model predicts the mean true risk.

    >>> compute_expected_ipa(np.array([0.25, 0.75]), np.array([0.25, 0.75]))
    0.25
    """
    brier_score = np.mean((risk - true_risk) ** 2 + true_risk * (1 - true_risk))
    return float(1 - brier_score / (true_risk.mean() * (1 - true_risk.mean())))


def compare_with_baseline(measures: Measures, baseline: Measures) -> Measures:
    """Return the losses of accuracy from `baseline`, and the ratio of the fit times."""
    return {
        "IPA loss": baseline["IPA"] - measures["IPA"],
        "C loss": baseline["C"] - measures["C"],
        "fit time ratio": measures["fit seconds"] / baseline["fit seconds"],
    }


def measure_competing_risks(forest: OurForest, study: Study) -> Measures:
    """Return the bias of each cause other than `study.cause`."""
    predictions = forest.predictions(study.test.X)
    return {
        f"bias, cause {cause}": predictions.predict_risk(study.times, cause=cause).mean()
        - risk.mean()
        for cause, risk in study.competing_risks.items()
    }


def measure_convergence(forest: OurForest, study: Study) -> Measures:
    """Return the out-of-bag C of all trees, from `effects.concordance_by_trees`."""
    scores = effects.concordance_by_trees(forest, study.train.X, study.train.y, n_points=1)
    return {"concordance_by_trees": scores.iloc[-1]}


def measure_x0_ranks(forest: OurForest, study: Study) -> Measures:
    """Return the rank of x0 in each default ranking, where 1 is the most important."""
    steps = effects.backward_selection(forest, study.train.X, study.train.y)
    return {
        "rank in summary": _compute_default_importance(forest, study).index.tolist().index("x0")
        + 1,
        "rank in backward_selection": 1 + sum("x0" not in names for names in steps["variables"]),
    }


def measure_site_rank(forest: OurForest, study: Study) -> Measures:
    """Return the rank of the site in `effects.summary`, where 1 is the most important."""
    return {
        "rank of site": _compute_default_importance(forest, study).index.tolist().index("site") + 1
    }


def measure_discrimination(forest: OurForest, study: Study) -> Measures:
    """Return how much better than negation the default ranking separates relevant from junk."""
    assert study.roles is not None
    default, negation = (
        compute_discrimination(values[study.roles.index], study.roles)["c_overall"]
        for values in (
            _compute_default_importance(forest, study),
            importance.negation(forest, study.train.X, study.train.y),
        )
    )
    return {"discrimination minus negation's": default - negation}


def _compute_default_importance(forest: OurForest, study: Study) -> pd.Series[float]:
    """Return every variable's importance in `effects.summary`, from the most important down."""
    X, y = study.train.X, study.train.y
    table = effects.summary(forest, X, y, n_variables=X.shape[1])
    return table["importance"].groupby("variable", sort=False).first()
