"""The public operations that have no equivalent in aorsf, by the kind of outcome.

Each function takes the `catalogue.OperationFactory` of a cohort, and returns the call to time.
"""

from functools import partial
from pathlib import Path

import numba
import numpy as np
import pandas as pd

from orsf_ref import (
    CoxRegression,
    audit,
    build_intervals,
    effects,
    export_model,
    importance,
    load,
    metrics,
    model_selection,
    node_solver,
)


@node_solver
@numba.njit
def compute_score_direction(x, time, event, weight, generator):
    """Return the gradient of the Cox likelihood at 0, ignoring ties."""
    hazard = np.cumsum(weight * event / np.cumsum(weight[::-1])[::-1])
    return (x.T * (weight * (event - hazard))).sum(axis=1)


def prepare_fit(factory, model=None, **parameters):
    model = model or factory.make_estimator(**parameters)
    return partial(model.fit, *factory.data, groups=factory.workload.groups)


def fit_paired_forest(factory):
    n_trees = max(factory.n_trees // 2 * 2, 20)
    return prepare_fit(factory, n_trees=n_trees, confidence_intervals=True)()


def prepare_risk(factory, model=None, **options):
    predict, workload = (model or factory.forest).predict_risk, factory.workload
    return partial(predict, workload.new, workload.times, cause=workload.cause, **options)


def prepare_out_of_bag(factory):
    forest, times, cause = factory.forest, factory.workload.times, factory.workload.cause
    return lambda: forest.out_of_bag(*factory.data).predict_risk(times, cause=cause)


def prepare_paths(factory):
    forest, workload = factory.forest, factory.workload
    arguments = workload.X, workload.y["entry"], workload.groups
    return lambda: forest.path_predictions(*arguments).predict_risk(workload.times)


def prepare_interval_table(factory):
    workload = factory.workload
    outcome = pd.DataFrame(workload.y).groupby(workload.groups).transform("last")
    visits = pd.DataFrame(workload.X).assign(
        id=workload.groups, day=workload.y["entry"], time=outcome["time"], event=outcome["event"]
    )
    return partial(
        build_intervals, visits, subject="id", visit_time="day", time="time", event="event"
    )


def prepare_importance(factory, function=importance.combined):
    return partial(function, factory.forest, *factory.data, progress=False)


def prepare_shap(factory):
    workload = factory.workload
    arguments = factory.forest, workload.new[:10], workload.X, factory.time
    options = {"cause": workload.cause, "exact": False, "progress": False}
    return partial(importance.shap_values, *arguments, **options)


def prepare_dependence(factory, forest=None, **options):
    arguments = forest or factory.forest, factory.workload.X, "x0", factory.time
    options |= {"cause": factory.workload.cause, "n_points": 10, "progress": False}
    return partial(effects.partial_dependence, *arguments, **options)


def prepare_evaluation(factory, function=metrics.evaluate_models):
    """Compare the forest with a model that predicts the square of its risks, at three times."""
    workload = factory.workload
    times, landmark = workload.times[9::10], None if workload.groups is None else workload.times[0]
    options = {"cause": workload.cause, "given_survival_to": landmark}
    risk = factory.forest.predict_risk(workload.X, times, **options)
    risks = {"forest": risk, "square": risk**2}
    return partial(function, workload.y, risks, times, groups=workload.groups, **options)


def prepare_cross_validation(factory):
    arguments = factory.make_estimator(), *factory.data, factory.workload.times
    return partial(model_selection.cross_val_predict_risk, *arguments, cv=3)


def prepare_export(factory):
    n_trees = -(-factory.n_trees // 5)  # The ratio of the defaults.
    return partial(export_model, factory.forest, *factory.data, seed=0, n_estimators=n_trees)


def prepare_audit(factory):
    forest = prepare_fit(factory, n_trees=2)()
    return partial(audit, forest, *factory.data, groups=factory.workload.groups)


def prepare_round_trip(factory):
    forest, path = factory.forest, Path(factory.directory, "round_trip.orsf")
    return lambda: (forest.save(path), load(path))


ANY_OUTCOME = {
    "importance, combined": prepare_importance,
    "importance, SHAP of 10 rows": prepare_shap,
    "metrics, two models with intervals": prepare_evaluation,
    "Cox, fit": lambda s: prepare_fit(s, CoxRegression()),
    "Cox, predict risk": lambda s: prepare_risk(s, prepare_fit(s, CoxRegression())()),
    "export": prepare_export,
}

OTHER_OUTCOMES = {
    "fit": prepare_fit,
    "tune": lambda s: prepare_fit(s, s.make_tuner()),
    "predict risk": prepare_risk,
    "out of bag, risk": prepare_out_of_bag,
    "dependence, all trees": prepare_dependence,
    "audit 2 trees": prepare_audit,
    "save and load": prepare_round_trip,
}
"""`catalogue` has these for one kind of event."""

OPERATIONS_BY_DESIGN = {
    None: {
        "fit, compiled function": lambda s: prepare_fit(s, solver=compute_score_direction),
        "fit, matched halves": lambda s: prepare_fit(s, fit_paired_forest(s)),
        "predict risk, at a landmark": lambda s: prepare_risk(
            s, given_survival_to=s.workload.times[0]
        ),
        "predict risk, confidence intervals": lambda s: partial(
            fit_paired_forest(s).predict_risk_interval, s.workload.new, s.workload.times
        ),
        "dependence, confidence intervals": lambda s: prepare_dependence(
            s, fit_paired_forest(s), level=0.95
        ),
        "importance, standard errors": lambda s: prepare_importance(s, importance.rank_variables),
        "metrics, calibration curves": lambda s: prepare_evaluation(s, metrics.calibration_curve),
        "metrics, decision curves": lambda s: prepare_evaluation(s, metrics.decision_curve),
        "cross-validation, 3 folds": prepare_cross_validation,
        **ANY_OUTCOME,
    },
    "competing risks": OTHER_OUTCOMES | ANY_OUTCOME,
    "entry times": {"fit": prepare_fit, "predict risk": prepare_risk},
    "intervals": {
        "build from visits": prepare_interval_table,
        **OTHER_OUTCOMES,
        "predict paths": prepare_paths,
        **ANY_OUTCOME,
    },
}
"""The keys are those of `workloads.derive_design`, and None for the cohort itself."""
