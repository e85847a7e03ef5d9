"""Compute Shapley values for encoded rows, for all causes and times in one pass.

The players are the forest's variables. A coalition's value is the mean prediction over the
background rows, with the explained row's values in the coalition's columns.

Shapley values are linear in the prediction. So if that is a plain mean over the trees, each batch
of trees has its own sample of permutations and background rows, and their errors average out. A
weighted mean is the mean of the batches' weighted means plus a small remainder, which needs only a
small sample. For any other prediction, all trees share one sample.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from orsf_ref.core import Forest
from orsf_ref.core.arrays import Floats, Ints, divide_or_zero
from orsf_ref.core.backend import sum_leaf_values
from orsf_ref.core.options import require_integer
from orsf_ref.core.trees import MaskedTrees
from orsf_ref.ensemble.auto_backend import AutoBackend
from orsf_ref.ensemble.prediction_spec import MORTALITY, PredictionSpec
from orsf_ref.ensemble.weighted_leaves import has_leaf_weights
from orsf_ref.importance.coalitions import (
    CHUNK_CELLS,
    AllCoalitions,
    Game,
    Hybrids,
    Predict,
    SampledPermutations,
    sample_designs,
)
from orsf_ref.importance.hybrid_sequences import HybridSequences, sum_sequence_leaves
from orsf_ref.perturbation.outputs import evaluate_outputs, expand_causes
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.perturbation.traversal import Traversal, slice_trees, split_times
from orsf_ref.utils import parallel
from orsf_ref.utils.progress import ProgressCallback

MAX_EXACT_BY_DEFAULT, MAX_EXACT = 8, 16
"""The maximum number of variables whose coalitions are enumerated by default, and on request."""

EXACT_BACKGROUND = 100
"""The default maximum number of background rows, if the coalitions are enumerated."""

MIN_BATCHES, MAX_BATCHES, BATCH_VARIABLES = 4, 16, 400
"""There are `BATCH_VARIABLES` / variables batches, within these limits.

More batches have less error, but each builds its own hybrids, which is slow if they are wide.
"""

MIN_SEQUENCE_VARIABLES = 50, 300
"""From this many variables, `sum_sequence_leaves` is faster than predicting each hybrid: on the
NumPy backend, and on the Numba backend."""

MIN_WEIGHTED_TREES = 128
"""With fewer trees, a batch's weighted mean is too noisy for the remainder to be small."""

BATCH_STRATA, FOREST_STRATA, REMAINDER_STRATA = 12, 25, 2
"""The number of strata of the background for a batch, an undivided forest and the remainder.

Each stratum gets `n_permutations` permutations.
"""


class Explainer:
    """Holds the sample, so that a row's values do not depend on the other explained rows.

    The arguments are those of `importance.shap_values`.
    """

    def __init__(
        self,
        background: ScoredRows,
        spec: PredictionSpec,
        max_background: int | None = None,
        exact: bool | None = None,
        n_permutations: int = 4,
        random_state: int = 0,
    ) -> None:
        self._traversal, n_variables = Traversal(background), len(background.names)
        self._predictor, forest = self._traversal.predictor, self._traversal.forest
        self._specs = expand_causes(spec, forest)
        if exact is None:
            exact = n_variables <= MAX_EXACT_BY_DEFAULT
        if exact and n_variables > MAX_EXACT:
            raise ValueError(f"exact=True takes up to {MAX_EXACT} variables; got {n_variables:,}.")
        require_integer("n_permutations", n_permutations, 1)
        if max_background is None:
            max_background = EXACT_BACKGROUND if exact else len(background.x)
        require_integer("max_background", max_background, 1)

        rng = np.random.default_rng(require_integer("random_state", random_state, 0, 2**32 - 1))
        sample = rng.permutation(len(background.x))[:max_background]
        self._background, weight = background.x[sample], background.weight[sample]
        reference = replace(self._predictor, x=self._background)
        self.base_values: Floats = np.average(evaluate_outputs(reference, self._specs), 0, weight)
        """The mean prediction for the background, as (causes, times)."""
        self._designs: Sequence[AllCoalitions | SampledPermutations]
        if exact:
            self._n_batches, self._designs = 1, [AllCoalitions(n_variables, weight)]
        else:
            plan = _plan_samples(forest, spec, n_variables)
            risk = reference.evaluate(MORTALITY)[:, 0]
            shapes = [(count, strata * n_permutations, n_variables) for count, strata in plan]
            self._n_batches = shapes[0][0]
            self._designs = [d for each in shapes for d in sample_designs(each, weight, risk, rng)]

    def explain(self, x: Floats, advance: ProgressCallback) -> tuple[Floats, Floats]:
        """Return the predictions for `x`, and the values as (rows, variables, causes, times).

        The amounts of `advance` sum to the number of rows.
        """
        predictions = evaluate_outputs(replace(self._predictor, x=x), self._specs)
        values = np.zeros((len(x), len(self._traversal.rows.names), *self.base_values.shape))
        tasks = [(k, t) for k, d in enumerate(self._designs) for t in d.list_tasks(x.shape[1])]
        n_threads = parallel.count_threads(self._predictor.n_jobs)
        for time_span, specs in split_times(self._specs):
            games = self._create_games(specs, len(x))
            n_rows = max(CHUNK_CELLS // values[0, ..., time_span].size, 1)
            for start in range(0, len(x), n_rows):
                total = values[start : start + n_rows, ..., time_span]
                compute = partial(self._compute_terms, games, x[start : start + n_rows])
                for terms in parallel.map_on_threads(compute, tasks, n_threads):
                    total += terms.reshape(total.shape)
                    advance(total.size / values[0].size / len(tasks))
        # The sampled background rows' mean differs a little from `base_values`.
        residual = (predictions - self.base_values)[:, None] - values.sum(axis=1, keepdims=True)
        magnitude = np.abs(values) + ~values.any(axis=1, keepdims=True)
        values += residual * divide_or_zero(magnitude, magnitude.sum(axis=1, keepdims=True))
        return predictions, values

    def _compute_terms(self, games: list[Game], x: Floats, task: tuple[int, slice]) -> Floats:
        index, span = task
        return self._designs[index].compute_terms(games[index], x, span)

    def _create_games(self, specs: tuple[PredictionSpec, ...], n_rows: int) -> list[Game]:
        """Return a game for each design. Their predictions sum to that of `specs`."""
        predictor, forest = replace(self._predictor, n_jobs=1), self._traversal.forest
        rows, n_outputs = self._traversal.rows, sum(spec.width for spec in specs)
        layout = n_outputs, self._background, rows.forest.encoding_.source

        def evaluate(x: Any) -> Floats:
            return evaluate_outputs(replace(predictor, x=x), specs).reshape(len(x), -1)

        if not specs[0].is_leaf_mean(forest):
            return [Game(evaluate, *layout)]
        tables = self._traversal.get_leaf_values(specs)
        if isinstance(backend := predictor.backend, AutoBackend):
            pair_count = n_rows * len(self._designs[0]) * forest.n_trees
            backend = backend.select_for_prediction(pair_count, tables[0].shape[1])

        bounds: Ints = np.arange(self._n_batches + 1) * forest.n_trees // self._n_batches
        batches = [_select_trees(forest, *span) for span in pairwise(bounds)]

        def sum_batch(parts: dict[int, MaskedTrees], x: Hybrids) -> Floats:
            if isinstance(x, HybridSequences):
                return sum_sequence_leaves([(parts[k].trees, tables[k]) for k in parts], x)
            return sum_leaf_values(backend, parts.values(), [tables[k] for k in parts], x)

        def predict(parts: dict[int, MaskedTrees], x: Hybrids) -> Floats:
            if has_leaf_weights(forest):
                return _divide_by_weight(sum_batch(parts, x)) / len(batches)
            return sum_batch(parts, x) / forest.n_trees

        def predict_remainder(x: Hybrids) -> Floats:
            sums = np.array([sum_batch(parts, x) for parts in batches])
            remainder: Floats = _divide_by_weight(sums.sum(0)) - _divide_by_weight(sums).mean(0)
            return remainder

        is_wide = len(rows.names) >= MIN_SEQUENCE_VARIABLES[backend.name == "numba"]
        terms: list[Predict] = [*(partial(predict, parts) for parts in batches), predict_remainder]
        return [Game(term, *layout, routes_sequences=is_wide) for term in terms]


def _plan_samples(forest: Forest, spec: PredictionSpec, n_variables: int) -> list[tuple[int, int]]:
    """Return the number of designs and their strata: for the batches, then for any remainder."""
    is_weighted = has_leaf_weights(forest)
    if not spec.is_leaf_mean(forest) or (is_weighted and forest.n_trees < MIN_WEIGHTED_TREES):
        return [(1, FOREST_STRATA)]
    count = min(max(BATCH_VARIABLES // n_variables, MIN_BATCHES), MAX_BATCHES, forest.n_trees)
    batches = count, BATCH_STRATA
    return [batches, (1, REMAINDER_STRATA)] if is_weighted else [batches]


def _divide_by_weight(sums: Floats) -> Floats:
    """Return the weighted means, given sums whose last column is the total weight."""
    return sums[..., :-1] / sums[..., -1:]


def _select_trees(forest: Forest, start: int, stop: int) -> dict[int, MaskedTrees]:
    """Return the forest's trees from `start` up to `stop`, by the index of their block."""
    parts = {}
    for index, block in enumerate(forest.blocks):
        if start < len(block.trees) and stop > 0:
            parts[index] = MaskedTrees(slice_trees(block.arrays, max(start, 0), stop))
        start, stop = start - len(block.trees), stop - len(block.trees)
    return parts
