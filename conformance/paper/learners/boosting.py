"""Boosted trees, by xgboost."""

from typing import Any

import numpy as np

from orsf_ref.core.arrays import Floats
from paper.learners.learner import Prediction, time_learner
from paper.protocol import Split
from paper.tasks import SurvivalTarget

COX = {"objective": "survival:cox"}
AFT = {
    "objective": "survival:aft",
    "aft_loss_distribution": "normal",
    "aft_loss_distribution_scale": 1.2,
}


def run_cox(split: Split) -> Prediction:
    """Boost the Cox likelihood. The risk is 1 - exp(-H0(t) exp(eta)), with Breslow's H0."""
    import xgboost

    train, test = split.encode_predictors()

    def fit() -> tuple[Any, Floats]:
        matrix = create_cox_matrix(train, split.y_train)
        booster = train_booster(matrix, COX | _get_settings(split, train), 5000, n_folds=2)
        # xgboost predicts the hazard ratio exp(eta), not eta.
        return booster, estimate_baseline(split.y_train, booster.predict(matrix), split.times)

    def predict(model: tuple[Any, Floats]) -> Floats:
        booster, baseline = model
        return -np.expm1(-np.outer(booster.predict(xgboost.DMatrix(test)), baseline))

    return time_learner(xgboost, fit, predict)


def run_aft(split: Split) -> Prediction:
    """Boost an accelerated failure time. The negated time ranks the rows at every horizon."""
    import xgboost

    train, test = split.encode_predictors()
    time, event = split.y_train["time"], split.y_train["event"]

    def fit() -> Any:
        upper_bound = np.where(event, time, np.inf)
        matrix = xgboost.DMatrix(train, label_lower_bound=time, label_upper_bound=upper_bound)
        return train_booster(matrix, AFT | _get_settings(split, train), 5000, n_folds=5)

    return time_learner(xgboost, fit, lambda aft: -aft.predict(xgboost.DMatrix(test)).astype(float))


def create_cox_matrix(x: Floats, y: SurvivalTarget) -> Any:
    """Return xgboost's DMatrix, in which a negative label is a censored time."""
    import xgboost

    return xgboost.DMatrix(x, label=np.where(y["event"], y["time"], -y["time"]))


def train_booster(matrix: Any, settings: dict[str, Any], max_rounds: int, n_folds: int) -> Any:
    """Train for the number of rounds that cross-validation with early stopping selects."""
    import xgboost

    settings = settings | {"nthread": 1}
    losses = xgboost.cv(
        settings, matrix, max_rounds, nfold=n_folds, early_stopping_rounds=25, seed=settings["seed"]
    )
    return xgboost.train(settings, matrix, len(losses))


def estimate_baseline(y: SurvivalTarget, hazard_ratio: Floats, times: Floats) -> Floats:
    """Return Breslow's H0(t): the sum over events up to t of 1 / (the risk set's hazard ratios).

    >>> from orsf_ref import survival_target
    >>> y = survival_target([1, 2, 2], [1, 1, 0])
    >>> estimate_baseline(y, np.array([2.0, 1, 1]), np.array([0, 1, 2]))
    array([0.  , 0.25, 0.75])
    """
    event_times = y["time"][y["event"]]
    risk_set_sums = (y["time"] >= event_times[:, None]) @ hazard_ratio.astype(float)
    return np.asarray((event_times <= times[:, None]) @ (1 / risk_set_sums))


def _get_settings(split: Split, train: Floats) -> dict[str, Any]:
    fraction = min((split.max_features + 0.5) / train.shape[1], 1)  # xgboost rounds the count down.
    tree_settings = {"max_depth": 6, "min_child_weight": 10, "colsample_bynode": fraction}
    return {"eta": 0.01, "seed": split.run, **tree_settings}
