"""Measure how well predictions match censored outcomes."""

from orsf_ref.metrics.auc import time_dependent_auc
from orsf_ref.metrics.brier import brier_score, index_of_prediction_accuracy, integrated_brier_score
from orsf_ref.metrics.calibration import calibration_table
from orsf_ref.metrics.cohort import ANY_EVENT, UndefinedMetricError
from orsf_ref.metrics.concordance import concordance_index
from orsf_ref.metrics.curves import calibration_curve, decision_curve
from orsf_ref.metrics.evaluation import METRIC_NAMES, evaluate_concordance, evaluate_models
from orsf_ref.metrics.follow_up import median_follow_up
from orsf_ref.metrics.horizons import evaluation_times, select_default_times
from orsf_ref.metrics.intervals import Evaluation
from orsf_ref.metrics.landmark import select_default_landmark
from orsf_ref.metrics.scorers import SCORER_NAMES, Scorer, scorer

__all__ = [
    "ANY_EVENT",
    "METRIC_NAMES",
    "SCORER_NAMES",
    "Evaluation",
    "Scorer",
    "UndefinedMetricError",
    "brier_score",
    "calibration_curve",
    "calibration_table",
    "concordance_index",
    "decision_curve",
    "evaluate_concordance",
    "evaluate_models",
    "evaluation_times",
    "index_of_prediction_accuracy",
    "integrated_brier_score",
    "median_follow_up",
    "scorer",
    "select_default_landmark",
    "select_default_times",
    "time_dependent_auc",
]
