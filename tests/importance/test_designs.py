"""Importance for competing risks, entry times and intervals, against the forest's predictions."""

from dataclasses import replace

import numpy as np
import pytest

from orsf_ref import ObliqueCompetingRisksForest, competing_risks_target, importance, metrics
from orsf_ref.core import NumpyBackend
from orsf_ref.importance.perturbed_predictions import Permutation
from orsf_ref.predictions import PredictionMethods
from tests.perturbation.examples import DESIGN_OUTPUTS, MinimalBackend, get_design


class FixedModel(PredictionMethods):
    """A model that ignores `X`, and returns the given predictions."""

    def __init__(self, predictions):
        self._predict = lambda _, *arguments: predictions.predict_kind(*arguments)


@pytest.mark.parametrize(("out_of_bag", "is_weighted"), [(False, False), (True, True)])
@pytest.mark.parametrize("name", ["concordance_index", "neg_brier_score"])
@pytest.mark.parametrize(("design", "start"), DESIGN_OUTPUTS)
def test_negation_each_design_matches_negated_rows(design, start, name, out_of_bag, is_weighted):
    example, times = get_design(design, is_weighted), None if name == "concordance_index" else 2.5
    options = {"given_survival_to": start if times or design == "entry" else None}
    options["cause"] = 2 if design == "competing" and start else None
    scorer, base = (
        metrics.scorer(name, times, **options),
        example.predict_edited(example.X, out_of_bag),
    )

    def score(sign):
        model = FixedModel(replace(base, x=base.x * sign))
        return scorer(model, example.X, example.y, example.weight, example.subject)

    actual = importance.negation(
        example.forest,
        example.X,
        example.y,
        example.weight,
        out_of_bag=out_of_bag,
        scoring=metrics.scorer(name, times),
        subjects=None if out_of_bag else example.subject,
        **options,
    )
    expected = [score(1) - score(sign) for sign in 1 - 2 * np.eye(5)]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-11)


def test_permutation_pooled_curves_match_rows_permuted_per_tree():
    example = get_design("entry", False)
    base, (block,) = example.predict_edited(example.X, True), example.forest.forest_.blocks

    class PermutingBackend(MinimalBackend):
        def find_leaves(self, trees, x, use):
            source_rows = Permutation(0).select_source_rows(block.seed, block.trees, use)
            edited = (np.column_stack([x[rows, 0], x[:, 1:]]) for rows in source_rows)
            return np.array(
                [NumpyBackend.find_leaves(trees, z, use)[k] for k, z in enumerate(edited)]
            )

    scorer = metrics.scorer("neg_brier_score", 2.5, given_survival_to=1)
    original, permuted = (
        scorer(FixedModel(predictions), example.X, example.y)
        for predictions in (base, replace(base, backend=PermutingBackend()))
    )
    actual = importance.permutation(example.forest, example.X, example.y, scoring=scorer)
    assert actual["x0"] == pytest.approx(original - permuted, abs=1e-12)
    assert actual["x0"] > 0


def test_importance_opposite_effects_on_two_causes_ranks_predictor_first():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 5))
    # x0 leaves the total hazard unchanged, and x1 affects the first cause alone.
    fraction = 1 / (1 + np.exp(-3 * x[:, 0]))
    times = rng.exponential(
        1 / np.array([np.full(400, 0.3), fraction * np.exp(x[:, 1]), 1 - fraction])
    )
    y = competing_risks_target(times.min(axis=0), times.argmin(axis=0))
    forest = ObliqueCompetingRisksForest(40, backend="numpy", random_state=0).fit(x, y)
    for method in importance.negation, importance.permutation, importance.combined:
        assert list(method(forest, x, y).nlargest(2).index) == ["x0", "x1"]
    assert importance.anova(forest).idxmax() == "x0"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cause": 9}, r"cause must be one of \[1, 2, 3\]; got 9"),
        ({"cause": 1, "scoring": lambda *_, **__: 0.0}, "cause must be set in scoring alone"),
        ({"cause": 1, "scoring": metrics.scorer("neg_brier_score", cause=2)}, "in scoring alone"),
        ({"subjects": np.arange(120)}, "subjects needs out_of_bag=False"),
    ],
)
def test_combined_invalid_design_argument_raises_specific_error(options, message):
    example = get_design("competing", False)
    with pytest.raises(ValueError, match=message):
        importance.combined(example.forest, example.X, example.y, **options)
