"""The scikit-learn estimator."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.base import BaseForest
from orsf_ref.core import Backend, Solver
from orsf_ref.core.options import require_choice, require_integer
from orsf_ref.core.settings import SplitRule
from orsf_ref.ensemble.fitting import warn_if_no_splits
from orsf_ref.ensemble.parameters import MAX_TREES, resolve_cohort_settings
from orsf_ref.ensemble.variance import Interval
from orsf_ref.inputs.policy import Missing, UnknownCategories


class ObliqueSurvivalForest(BaseForest):
    """The accelerated oblique random survival forest.

    Each node cuts along a linear combination of a few predictors, and each leaf holds the
    Kaplan-Meier and Nelson-Aalen curves of its rows. Limits on rows and events count bootstrap
    copies, and ignore case weights. A limit on rows may be a fraction of the training rows. With
    entry times, it counts subjects.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    solver : str or Solver
        The method that finds a node's direction: "fast", "cph", "random", "net", a plugin's name
        or an object.
    max_features : "sqrt", "log2", int, float or None
        The number or fraction of encoded columns that a node samples, rounded up; None for all.
    min_samples_split : int or float
        The minimum number of rows to split a node.
    min_events_split : int
        The minimum number of events to split a node.
    min_samples_leaf : int, float or None
        The minimum number of rows in each child. None is 5, and 15 subjects with entry times.
    min_events_leaf : int
        The minimum number of events in each child, unless all of the node's events have the same
        projection.
    n_cuts : int
        The number of cuts that are sampled and scored along a direction.
    n_attempts : int
        The number of times that a node samples columns before it becomes a leaf.
    split_rule : "logrank" or "concordance"
        The statistic that scores a cut.
    min_split_statistic : float or None
        The minimum statistic of a split. None is 3.841 for "logrank", and 0.5 for "concordance".
        Unequal case weights raise the 3.841 by up to a factor of 3; `summary` shows the value.
    bootstrap : bool
        Whether each tree samples its rows with replacement.
    max_samples : int, float or None
        The number or fraction of rows that each tree samples; None for the number of rows. With
        `groups`, it counts subjects.
    confidence_intervals : bool
        Whether trees grow in pairs on complementary halves of the subjects, in place of `bootstrap`
        and `max_samples`. `predict_risk_interval` needs that.
    oob_score : bool
        Whether `fit` sets `oob_score_`, Harrell's C of the out-of-bag mortality.
    extrapolate : bool
        Whether curves hold their last value past the longest training follow-up. If not, a later
        time is an error.
    missing : "impute" or "error"
        Whether a missing predictor value is imputed, or is an error.
    unknown_categories : "auto", "missing" or "error"
        What a category that training lacked means at prediction. "missing" treats it as a missing
        value, and "error" rejects it. "auto" treats it as missing, unless so many rows of the call
        have one that the column is probably coded differently.
    check_leaks : bool
        Whether `fit` rejects a column of `X` that reveals the outcome.
    check_ranges : bool
        Whether prediction rejects a column whose values cannot be the training variable.
    backend : str or Backend
        "auto", "numpy", "numba", "reference", a plugin's name or an object. "auto" is Numba if it
        is already compiled or the work justifies compiling it, and otherwise NumPy. "reference" is
        the specification as plain, slow code, which "auto" never selects.
    n_jobs : int or None
        The number of cores to use; -1 for all. The result does not depend on it.
    random_state : int, numpy generator or None
        The seed. One seed gives one forest: bit for bit on one backend, and up to rounding error
        on another, except with "net".
    verbose : int
        If not 0, show a progress bar.

    Examples
    --------
    >>> from orsf_ref.datasets import load_veteran
    >>> X, y = load_veteran()
    >>> forest = ObliqueSurvivalForest(n_estimators=50, random_state=0).fit(X, y)
    >>> forest.predict_risk(X[:3], times=[30, 180]).shape
    (3, 2)
    """

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        solver: str | Solver = "fast",
        max_features: str | int | float | None = "sqrt",
        min_samples_split: int | float = 10,
        min_events_split: int = 5,
        min_samples_leaf: int | float | None = None,
        min_events_leaf: int = 1,
        n_cuts: int = 5,
        n_attempts: int = 3,
        split_rule: SplitRule = "logrank",
        min_split_statistic: float | None = None,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        confidence_intervals: bool = False,
        oob_score: bool = False,
        extrapolate: bool = False,
        missing: Missing = "impute",
        unknown_categories: UnknownCategories = "auto",
        check_leaks: bool = True,
        check_ranges: bool = True,
        backend: str | Backend = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.solver = solver
        self.max_features = max_features
        self.min_samples_split = min_samples_split
        self.min_events_split = min_events_split
        self.min_samples_leaf = min_samples_leaf
        self.min_events_leaf = min_events_leaf
        self.n_cuts = n_cuts
        self.n_attempts = n_attempts
        self.split_rule = split_rule
        self.min_split_statistic = min_split_statistic
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.confidence_intervals = confidence_intervals
        self.oob_score = oob_score
        self.extrapolate = extrapolate
        self.missing = missing
        self.unknown_categories = unknown_categories
        self.check_leaks = check_leaks
        self.check_ranges = check_ranges
        self.backend = backend
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow the forest. A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array, or pandas or polars frame
            The predictors: numbers, booleans, text or categories, with or without missing values.
        y : structured array
            From `survival_target(time, event)`, which may have entry times, or scikit-survival's.
        sample_weight : array or None
            Case weights. Only their ratios matter, and a row of weight 0 is absent.
        groups : array or None
            The subject of each row, such as a patient identifier, if a subject has several rows.
            Each tree then samples whole subjects, which keeps out-of-bag results unbiased.
        """
        trees = range(require_integer("n_estimators", self.n_estimators, 1, MAX_TREES))
        require_choice("oob_score", self.oob_score, [False, True])
        trainer = self._create_trainer(X, y, sample_weight, groups)
        settings = resolve_cohort_settings(vars(self), trainer.cohort)
        if self.oob_score:
            trainer.reject_copies()
        trainer = trainer.select_backend([(settings, trees)])
        (blocks,) = trainer.grow_blocks([(settings, trees)], progress=bool(self.verbose))
        forest = trainer.build_forest(blocks)
        if self.oob_score:
            forest = replace(forest, oob_score=trainer.score_out_of_bag(forest))
        warn_if_no_splits(forest)
        self.fitted_forest_ = forest
        return self

    def predict_risk_interval(
        self, X: Any, times: ArrayLike, level: float = 0.95, *, cause: Hashable = None
    ) -> Interval:
        """Return the (lower, upper) confidence limits of `predict_risk`, each as (rows, times).

        The interval is for the forest's expected prediction over data sets like the training data.
        It does not include the forest's bias. The forest needs `confidence_intervals=True`.
        """
        return self._encode_on_demand(X).predict_risk_interval(times, level, cause=cause)
