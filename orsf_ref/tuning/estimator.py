"""The scikit-learn estimator that tunes its hyperparameters."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.base import BaseForest
from orsf_ref.core import Backend, Solver
from orsf_ref.core.options import require_choice, require_integer
from orsf_ref.ensemble.fitted_forest import FittedForest
from orsf_ref.ensemble.fitting import Trainer, warn_if_no_splits
from orsf_ref.ensemble.parameters import MAX_TREES
from orsf_ref.estimators.competing_risks import CompetingRisksMethods
from orsf_ref.inputs.policy import Missing, UnknownCategories
from orsf_ref.tuning import trials
from orsf_ref.tuning.candidates import resolve_candidates, tabulate_candidates
from orsf_ref.utils.progress import show_progress


class TunedObliqueSurvivalForest(BaseForest):
    """An oblique random survival forest that tunes its own hyperparameters.

    It grows a small trial forest with each candidate setting, and scores it by the out-of-bag
    index of prediction accuracy (IPA). The best `n_kept` then grow equal parts of the final forest.
    With entry times, where rows share no horizon, the score is the out-of-bag gain in Poisson
    log-likelihood per event, and `trials_` calls it `oob_gain`.

    Parameters
    ----------
    n_estimators : int
        The number of trees in the final forest.
    candidates : list of dict, or None
        Each dict overrides parameters of `ObliqueSurvivalForest` that control a tree's growth, or
        options of the solver, as `solver__<name>`. None is
        `orsf_ref.tuning.default_candidates`.
    n_kept : int
        The number of candidates that grow the final forest.
    n_trial_trees : int
        The number of trees in each trial forest.
    horizon : float or None
        The time at which the trials are scored. None integrates between the quartiles of the
        event times.
    oob_score, extrapolate, missing, unknown_categories, check_leaks, check_ranges
        As for `ObliqueSurvivalForest`.
    solver, backend, n_jobs, random_state, verbose
        As for `ObliqueSurvivalForest`.

    Examples
    --------
    >>> from orsf_ref.datasets import load_veteran
    >>> X, y = load_veteran()
    >>> candidates = [{"min_samples_leaf": 100}, {"min_samples_leaf": 5}]
    >>> forest = TunedObliqueSurvivalForest(50, candidates=candidates, n_kept=1, random_state=0)
    >>> forest.fit(X, y).trials_[["min_samples_leaf", "kept", "n_trees"]].to_numpy().tolist()
    [[100, False, 0], [5, True, 50]]
    """

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        candidates: Sequence[Mapping[str, Any]] | None = None,
        n_kept: int = 4,
        n_trial_trees: int = 64,
        horizon: float | None = None,
        solver: str | Solver = "fast",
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
        self.candidates = candidates
        self.n_kept = n_kept
        self.n_trial_trees = n_trial_trees
        self.horizon = horizon
        self.solver = solver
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
        """Score the candidates, and grow the forest with the best.

        The arguments are those of `ObliqueSurvivalForest.fit`; the scores use the case weights
        too. A fit that fails or is interrupted leaves the estimator unchanged.
        """
        forest = self.tune_and_grow(self._create_trainer(X, y, sample_weight, groups))
        warn_if_no_splits(forest)
        self.fitted_forest_ = forest
        return self

    def tune_and_grow(self, trainer: Trainer) -> FittedForest:
        """Return the forest that `fit` stores. The audit repeats this step.

        :meta private:
        """
        n_trees = require_integer("n_estimators", self.n_estimators, 1, MAX_TREES)
        n_trial_trees = require_integer("n_trial_trees", self.n_trial_trees, 1, MAX_TREES)
        n_kept = require_integer("n_kept", self.n_kept, 1)
        require_choice("oob_score", self.oob_score, [False, True])
        candidates = resolve_candidates(self.candidates, trainer.cohort, trainer.solver)
        all_settings, solvers = [c.settings for c in candidates], [c.solver for c in candidates]
        times = trials.select_horizons(trainer.cohort, self.horizon)
        # One backend grows the trials and the final forest, whose settings are not yet known.
        trial_requests = [(settings, range(n_trial_trees)) for settings in all_settings]
        trainer = trainer.select_backend([*trial_requests, (all_settings[0], range(n_trees))])

        scores = np.full(len(candidates), np.nan)
        if times is None:
            warnings.warn(
                f"Fewer than {trials.MIN_EVENTS} events precede the end of follow-up, which is too "
                "few to compare settings. The first candidate grows the whole forest.",
                stacklevel=3,
            )
            n_kept = 1
        else:
            trials.require_rows_out_of_bag(all_settings, trainer.cohort.outcome.n_subjects)
            trainer.reject_copies()
            trial_scores = trials.score_candidates(trainer, candidates, n_trial_trees, times)
            with show_progress("Tuning", len(scores), bool(self.verbose)) as advance:
                for index, score in enumerate(trial_scores):
                    scores[index] = score
                    advance(1)
        counts = trials.allocate_trees(scores, n_kept, n_trees, solvers)
        trainer = replace(trainer, solver=solvers[counts.argmax()])

        requests = [
            (settings, range(stop - count, stop))
            for settings, count, stop in zip(all_settings, counts, counts.cumsum(), strict=True)
            if count
        ]
        blocks = chain.from_iterable(trainer.grow_blocks(requests, bool(self.verbose)))
        table = tabulate_candidates(candidates)
        table = table.assign(
            **{trials.get_score_name(trainer.cohort): scores}, kept=counts > 0, n_trees=counts
        )
        forest = replace(trainer.build_forest(blocks), trials=table)
        if self.oob_score:
            forest = replace(forest, oob_score=trainer.score_out_of_bag(forest))
        return forest

    @property
    def trials_(self) -> pd.DataFrame:
        """Each candidate's settings, `oob_ipa`, whether it was `kept`, and its final `n_trees`."""
        if (table := self._get_fitted().trials) is None:
            raise AttributeError("The forest has no record of its trials.")
        return table


class TunedObliqueCompetingRisksForest(CompetingRisksMethods, TunedObliqueSurvivalForest):
    """An `ObliqueCompetingRisksForest` that tunes its own hyperparameters.

    The parameters are those of `TunedObliqueSurvivalForest`. A trial's score is the mean over the
    causes that have enough events.
    """
