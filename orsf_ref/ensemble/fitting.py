"""The steps of every `fit`: encode the data, grow trees, and return a `FittedForest`."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref import registry
from orsf_ref.core import Backend, Block, Cohort, Forest, Outcome, Solver
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.ensemble.auto_backend import get_prediction_backend, select_growth_backend
from orsf_ref.ensemble.copies import reject_copies
from orsf_ref.ensemble.evaluator import Evaluator
from orsf_ref.ensemble.fitted_forest import FittedForest, TrainingRecord, has_splits
from orsf_ref.ensemble.growing import TreeRequest, grow_trees
from orsf_ref.ensemble.out_of_bag import OutOfBagMasks
from orsf_ref.ensemble.parameters import resolve_seed
from orsf_ref.ensemble.prediction_spec import MORTALITY, PredictionSpec
from orsf_ref.inputs import (
    EncodedData,
    Encoding,
    check_outcomes,
    create_target,
    read_outcome,
    require_event,
)
from orsf_ref.inputs.alignment import require_same_order
from orsf_ref.inputs.leaks import reject_leaks
from orsf_ref.inputs.policy import InputPolicy
from orsf_ref.inputs.tables import CachedTable
from orsf_ref.metrics import concordance_index
from orsf_ref.metrics.causes import average_over_causes, select_scored_causes
from orsf_ref.registry.solver_options import SolverRecord
from orsf_ref.utils.errors import PACKAGE_DIRECTORY, Hint, InputError
from orsf_ref.utils.parallel import call_concurrently, count_threads

MIN_THREADED_CELLS = 2**16
"""The size of a matrix whose fingerprint is worth computing on a second thread."""


@dataclass(frozen=True)
class Trainer:
    """The validated arguments of one call of `fit`, from which forests are grown."""

    cohort: Cohort
    encoding: Encoding
    record: TrainingRecord
    subject: Ints | None
    """The subject of each row, in the user's order; None without `groups`."""
    solver: Solver
    backend: Backend
    requested_backend: str | Backend
    seed: int
    n_jobs: int | None
    input_order: Ints | None = None
    """With entry times, the cohort's rows in the user's order, where intervals are adjacent."""

    @classmethod
    def prepare(
        cls,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        *,
        policy: InputPolicy,
        check_leaks: bool,
        has_competing_risks: bool,
        solver: str | Solver,
        backend: str | Backend,
        random_state: object,
        n_jobs: int | None,
    ) -> Self:
        """Look up the solver and the backend, encode `X`, and sort the rows."""
        solver = registry.get_solver(solver)
        table = CachedTable(X)
        outcome, weight = check_outcomes(table, y, sample_weight, groups)
        require_same_order(X=X, y=y, sample_weight=sample_weight, groups=groups)
        _require_estimator_for(outcome, has_competing_risks)
        growth_backend = registry.get_backend(backend, solver, outcome.kinds)
        seed, subject = resolve_seed(random_state), outcome.subject
        encoding, x = Encoding.fit_transform(table, weight, outcome, policy)
        require_event(y, weight)

        def create_cohort() -> Cohort:
            if check_leaks:
                reject_leaks(table, outcome, weight)
            cross_fitted = encoding.cross_fit(x, table, outcome, weight)
            return EncodedData(cross_fitted, outcome, weight).create_cohort()

        create_record = partial(TrainingRecord.of, EncodedData(x, outcome, weight))
        n_threads = count_threads(n_jobs) if x.size >= MIN_THREADED_CELLS else 1
        cohort, record = call_concurrently(create_cohort, create_record, n_threads)
        _require_subject_sampling(growth_backend, cohort)
        order = None if outcome.entry is None else outcome.sort_rows(weight).argsort()
        return cls(
            cohort, encoding, record, subject, solver, growth_backend, backend, seed, n_jobs, order
        )

    @property
    def y(self) -> Any:
        """The outcomes of the cohort's rows, as the metrics take them."""
        return create_target(self.cohort.outcome)

    def reject_copies(self) -> None:
        """Raise `InputError` if out-of-bag scores of the cohort need `groups`."""
        cohort, rows = self.cohort, slice(None) if self.input_order is None else self.input_order
        reject_copies(cohort.x[rows], cohort.outcome[rows], cohort.weight[rows])

    def select_backend(self, requests: Sequence[TreeRequest]) -> Self:
        """Return the trainer for a fit that grows `requests` in all, which "auto" depends on."""
        if self.requested_backend != "auto":
            return self
        outcome = self.cohort.outcome
        subject_hash = None if outcome.subject is None else hash(outcome.subject.tobytes())
        fit_key, rows_per_subject = (
            (self.record, self.seed, subject_hash),
            len(outcome) / outcome.n_subjects,
        )
        backend = select_growth_backend(
            self.solver, requests, fit_key, rows_per_subject, outcome.kinds
        )
        return replace(self, backend=backend)

    def grow_blocks(self, requests: Sequence[TreeRequest], progress: bool) -> list[list[Block]]:
        """Return the blocks of trees for each request."""
        is_paired = any(settings.paired_samples for settings, _ in requests)
        if is_paired and not getattr(self.backend, "supports_paired_samples", False):
            raise InputError(
                f"The backend {self.backend.name!r} does not grow trees on matched halves, which "
                "confidence intervals need.",
                hint=Hint.USE_AUTO_BACKEND,
            )
        return grow_trees(
            self.cohort,
            requests,
            self.solver,
            self.backend,
            self.seed,
            n_jobs=self.n_jobs,
            progress=progress,
        )

    def build_forest(self, blocks: Iterable[Block]) -> FittedForest:
        """Return the fitted forest that consists of `blocks`."""
        trees = Forest.of(blocks, self.cohort)
        solver = SolverRecord.of(self.solver)
        return FittedForest(
            trees, self.encoding, self.record, solver, self.backend.name, subject=self.subject
        )

    def predict_out_of_bag(
        self, forest: FittedForest, spec: PredictionSpec
    ) -> tuple[Floats, Floats]:
        """Return out-of-bag predictions for the cohort's rows, and weights to score them with.

        The predictions are (rows, causes, width); without competing risks there is one cause. A row
        that is in every tree's sample has the prediction 0 and the weight 0.
        """
        cohort, backend = self.cohort, get_prediction_backend(self.requested_backend)
        masks = OutOfBagMasks(forest.trees, cohort.outcome, cohort.weight, not forest.is_version_1)
        evaluator = Evaluator(forest.trees, backend, cohort.x, self.n_jobs, masks)
        has_causes = bool(forest.trees.causes)
        values = (
            evaluator.evaluate_causes(spec) if has_causes else evaluator.evaluate(spec)[:, None]
        )
        return np.nan_to_num(values), cohort.weight * (masks.n_trees > 0)

    def score_out_of_bag(self, forest: FittedForest) -> float:
        """Return the concordance of the out-of-bag mortality, averaged over the causes."""
        mortality, weight = self.predict_out_of_bag(forest, MORTALITY)
        return score_mortality(self.y, mortality[:, :, 0], forest.trees.causes, weight)


def score_mortality(y: Any, mortality: Floats, causes: Sequence[Hashable], weight: Floats) -> float:
    """Return the concordance of `mortality`; with `causes`, its mean over those that `y` has."""
    columns = dict(zip(causes or [None], mortality.reshape(len(weight), -1).T, strict=True))

    def score_cause(cause: Hashable) -> Any:
        return concordance_index(y, columns[cause], cause=cause, sample_weight=weight)

    scored_causes = select_scored_causes(read_outcome(y), weight, causes)
    return float(average_over_causes(score_cause, scored_causes))


def warn_if_no_splits(forest: FittedForest) -> None:
    """Warn if every tree of `forest` is a single leaf."""
    if not has_splits(forest.trees):
        warnings.warn(
            "No tree has a split, so every row gets the same prediction. Either no predictor "
            "reaches min_split_statistic, or there are too few rows or events for "
            "min_samples_leaf, min_samples_split and min_events_split.",
            skip_file_prefixes=(PACKAGE_DIRECTORY,),
        )


def _require_estimator_for(outcome: Outcome, has_competing_risks: bool) -> None:
    if outcome.cause is not None and not has_competing_risks:
        raise InputError(
            f"holds the competing causes {list(outcome.causes)}. Fit an "
            "ObliqueCompetingRisksForest; or for an event of any cause, pass "
            "survival_target(y['time'], y['event']).",
            parameter="y",
        )
    if outcome.cause is None and has_competing_risks:
        raise InputError(
            "holds no causes. Build it with competing_risks_target(time, cause).", parameter="y"
        )


def _require_subject_sampling(backend: Backend, cohort: Cohort) -> None:
    has_repeated_subjects = cohort.outcome.n_subjects < len(cohort.outcome)
    if has_repeated_subjects and not getattr(backend, "samples_subjects", False):
        raise InputError(
            f"The backend {backend.name!r} samples rows and not subjects, so it cannot be used "
            "with groups. Set backend='numpy'."
        )
