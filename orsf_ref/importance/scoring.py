"""Score each variant of a perturbed forest."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.ensemble.prediction_spec import MORTALITY, Kind, PredictionSpec, find_cause_number
from orsf_ref.importance.perturbed_predictions import PerturbedForest
from orsf_ref.metrics import ANY_EVENT, Scorer, concordance_index, scorer
from orsf_ref.metrics.causes import average_over_causes, select_scored_causes
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.predictions import PredictionMethods, Predictions, Start
from orsf_ref.utils.errors import InputError

type ScoreFunction = Callable[..., float]
type Scoring = str | ScoreFunction

CONCORDANCE = scorer("concordance_index")


def resolve_scoring(
    scoring: Scoring, cause: Hashable = None, given_survival_to: float | None = None
) -> ScoreFunction:
    """Return the function that `scoring` names, for `cause` and `given_survival_to` if given."""
    score = scoring if callable(scoring) else scorer(scoring)
    options: dict[str, Any] = {"cause": cause, "given_survival_to": given_survival_to}
    options = {name: value for name, value in options.items() if value is not None}
    for name in options:
        if not isinstance(score, Scorer) or getattr(score, name) is not None:
            raise InputError("must be set in scoring alone, or not at all.", parameter=name)
    return replace(score, **options) if isinstance(score, Scorer) else score


def is_plain_concordance(score: ScoreFunction) -> bool:
    """Return whether `score` is the concordance of one cause's mortality, or of each one's."""
    return (
        isinstance(score, Scorer)
        and replace(score, cause=None) == CONCORDANCE
        and score.cause is not ANY_EVENT
    )


def score_variants(perturbed: PerturbedForest, score: ScoreFunction) -> Floats:
    """Return the score of each variant."""
    rows = perturbed.traversal.rows
    if is_plain_concordance(score):  # One call for all variants is faster than a call for each.

        def score_cause(label: Hashable, spec: PredictionSpec) -> Any:
            mortality = perturbed.average_leaves(spec)[:, :, 0]
            return concordance_index(rows.y, mortality, sample_weight=rows.weight, cause=label)

        return score_mortality_by_cause(rows, getattr(score, "cause", None), score_cause)
    if isinstance(score, Scorer):
        score = partial(score, groups=rows.outcome.subject)
    models = (_ForestVariant(perturbed, index) for index in range(perturbed.n_variants))
    indices = np.arange(len(rows.y))
    return np.array([score(model, indices, rows.y, sample_weight=rows.weight) for model in models])


def score_mortality_by_cause(
    rows: ScoredRows, cause: Hashable, score: Callable[[Hashable, PredictionSpec], Floats]
) -> Floats:
    """Return `score(label, mortality)` for `cause`; for None, its mean where it is defined."""
    causes = rows.data.forest.trees.causes

    def score_cause(label: Hashable) -> Floats:
        return score(label, MORTALITY.select_cause(find_cause_number(label, causes)))

    labels = select_scored_causes(rows.outcome, rows.weight, causes) if cause is None else [cause]
    return average_over_causes(score_cause, labels)


@dataclass(frozen=True)
class _VariantPredictions(Predictions):
    """The forest's own predictions, from the leaves that the rows reach in one variant."""

    perturbed: PerturbedForest = field(kw_only=True)
    index: int = field(kw_only=True)
    leaves: Sequence[Ints] = field(kw_only=True)

    def average_with_correction(self, spec: PredictionSpec) -> Floats:
        if spec.kind == "risk" and not spec.cause:  # Share one traversal with survival.
            return 1 - self.average_with_correction(replace(spec, kind="survival"))
        return self.perturbed.average_leaves(spec)[:, self.index]

    def find_leaves(self, rows: slice) -> list[Ints]:
        return [leaves[:, rows] for leaves in self.leaves]


@dataclass(frozen=True)
class _ForestVariant(PredictionMethods):
    """The model that a scorer receives: the forest with one group perturbed. `X` is row indices."""

    perturbed: PerturbedForest
    index: int

    @property
    def max_time_(self) -> float:
        return self.perturbed.traversal.forest.max_time

    @property
    def causes_(self) -> NDArray[Any]:
        return np.array(self.perturbed.traversal.forest.causes)

    def _predict(
        self, X: Ints, kind: Kind, times: ArrayLike | None, cause: Hashable, start: Start
    ) -> Floats:
        base, rows = self.perturbed.traversal.predictor, self.perturbed.traversal.rows
        is_pooled = not PredictionSpec(kind).is_leaf_mean(base.forest)
        predictions = _VariantPredictions(
            base.forest,
            base.backend,
            base.x,
            base.n_jobs,
            rows.masks,
            base.time_limit,
            perturbed=self.perturbed,
            index=self.index,
            leaves=self.perturbed.find_leaves(self.index) if is_pooled else (),
        )
        if start is not None and np.size(start) > 1:  # One for each of `X`, not for each row.
            start, requested = np.full(len(rows.x), np.min(np.asarray(start)), float), start
            start[X] = requested
        return predictions.predict_kind(kind, times, cause, start)[X]
