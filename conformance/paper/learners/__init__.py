"""The 14 learners of the talk, and four more."""

from functools import partial

from orsf_ref import ObliqueSurvivalForest, TunedObliqueSurvivalForest
from orsf_ref_solvers import CphSolver, FastSolver, NetSolver, RandomSolver
from paper.learners import boosting, network
from paper.learners.forests import run_forest, run_paper_forest, run_scikit_survival
from paper.learners.learner import Learner, RunLimits, run_r_learner
from paper.protocol import N_SPLITS

# These sizes exclude nafld, flchain and breast.
SLOW_LIMITS = RunLimits(max_splits=2, max_rows=3000, max_columns=100)
AORSF_LIMITS = RunLimits(N_SPLITS, SLOW_LIMITS.max_rows, SLOW_LIMITS.max_columns)

_run_obliquersf = partial(
    run_paper_forest, NetSolver(selection="cv"), min_split_statistic=0.455, n_attempts=1
)


def _create_r_learner(name: str) -> Learner:
    return Learner(partial(run_r_learner, name), name, SLOW_LIMITS)


LEARNERS = {
    "fast": Learner(partial(run_paper_forest, FastSolver()), "aorsf-fast"),
    "cph": Learner(partial(run_paper_forest, CphSolver(max_steps=20)), "aorsf-cph"),
    "random": Learner(partial(run_paper_forest, RandomSolver(positive=True)), "aorsf-random"),
    "net": Learner(partial(run_paper_forest, NetSolver()), "aorsf-net"),
    "obliqueRSF-net": Learner(_run_obliquersf, "obliqueRSF-net", SLOW_LIMITS),
    "default": Learner(partial(run_forest, ObliqueSurvivalForest()), None),
    "tuned": Learner(partial(run_forest, TunedObliqueSurvivalForest()), None),
    "aorsf": Learner(partial(run_r_learner, "aorsf"), "aorsf-fast", AORSF_LIMITS),
    "scikit-survival": Learner(run_scikit_survival, None, SLOW_LIMITS),
    "rsf-standard": _create_r_learner("rsf-standard"),
    "ranger-extratrees": _create_r_learner("ranger-extratrees"),
    "cif-standard": _create_r_learner("cif-standard"),
    "cif-rotate": _create_r_learner("cif-rotate"),
    "cif-extension": _create_r_learner("cif-extension"),
    "glmnet-cox": _create_r_learner("glmnet-cox"),
    "xgboost-cox": Learner(boosting.run_cox, "xgboost-cox", SLOW_LIMITS),
    "xgboost-aft": Learner(boosting.run_aft, "xgboost-aft", SLOW_LIMITS, gives_probability=False),
    "nn-cox": Learner(network.run_cox_time, "nn-cox", SLOW_LIMITS),
}
