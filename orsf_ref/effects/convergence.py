"""The concordance index as a function of the number of trees."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats, Ints, divide_or_zero
from orsf_ref.core.options import require_integer
from orsf_ref.ensemble.baseline import rescale_to_baseline
from orsf_ref.ensemble.fitted_forest import has_splits
from orsf_ref.ensemble.prediction_spec import PredictionSpec
from orsf_ref.importance.scoring import score_mortality_by_cause
from orsf_ref.metrics import concordance_index
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.perturbation.traversal import Traversal
from orsf_ref.perturbation.variables import Model
from orsf_ref.utils.progress import show_progress


def concordance_by_trees(
    forest: Model,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    *,
    out_of_bag: bool = True,
    cause: Hashable = None,
    n_points: int = 50,
    progress: bool | None = None,
) -> pd.Series:
    """Return Harrell's C of the mortality from the first k trees, for `n_points` evenly spaced k.

    A row is included if it is out of bag for one of the k trees, and C is NaN until two such rows
    are comparable. The other arguments are those of `importance.negation`.
    """
    require_integer("n_points", n_points, 1)
    rows = ScoredRows.encode(forest, X, y, sample_weight, out_of_bag)
    n_points = min(n_points, n_trees := rows.forest.forest_.n_trees)
    sizes = n_trees * np.arange(1, n_points + 1) // n_points
    name, index = "out-of-bag C" if out_of_bag else "held-out C", pd.Index(sizes, name="trees")
    return pd.Series(score_prefixes(rows, sizes, cause, progress), index, name=name)


def score_prefixes(rows: ScoredRows, sizes: Ints, cause: Hashable, progress: bool | None) -> Floats:
    """Return Harrell's C of the first k trees, for each k in the ascending `sizes`."""
    return score_mortality_by_cause(rows, cause, partial(_score_cause, rows, sizes, progress))


def _score_cause(
    rows: ScoredRows, sizes: Ints, progress: bool | None, cause: Hashable, spec: PredictionSpec
) -> Floats:
    score, scores = partial(concordance_index, rows.y, cause=cause), np.full(len(sizes), np.nan)
    with show_progress("Concordance", len(sizes), progress) as advance:
        for points, mortality, n_trees in _predict_prefixes(Traversal(rows), sizes, spec):
            is_complete = n_trees.all(axis=1)
            if is_complete.any():  # Predictions for the same rows are scored faster together.
                risk = mortality[is_complete].T
                scores[points[is_complete]] = score(risk, sample_weight=rows.weight)
            for k in np.flatnonzero(~is_complete):
                with suppress(ValueError):  # There is no comparable pair.
                    weight = rows.weight * (n_trees[k] > 0)
                    scores[points[k]] = score(mortality[k], sample_weight=weight)
            advance(len(points))
    return scores


def _predict_prefixes(
    traversal: Traversal, sizes: Ints, spec: PredictionSpec
) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Yield indices into `sizes`, with each row's mortality and tree count at those sizes."""
    rows, tables = traversal.rows, traversal.get_leaf_values((spec,))
    baselines = np.ones((traversal.forest.n_trees, 1))
    if rows.out_of_bag and (roots := rows.data.out_of_bag_masks.baselines):
        baselines = roots.compute_values(spec)
    sums, offset = np.zeros((tables[0].shape[1] + 2, len(rows.x))), 0
    for batch in traversal.iterate_batches():
        mask = np.ascontiguousarray(batch.mask)
        leaves = traversal.predictor.backend.find_leaves(batch.trees, rows.x, mask)
        terms = [mask, baselines[offset : offset + len(mask)] * mask]
        terms += [column.take(leaves) * mask for column in tables[batch.block_index].T]
        points = np.flatnonzero((sizes > offset) & (sizes <= offset + len(mask)))
        prefix_sums = []
        for start, stop in pairwise([0, *(sizes[points] - offset), len(mask)]):
            sums = sums + [term[start:stop].sum(axis=0) for term in terms]
            prefix_sums.append(sums)
        n_trees, baseline_sum, total, *weight_sum = np.stack(prefix_sums, axis=1)[:, :-1]
        mortality = divide_or_zero(total, weight_sum[0] if weight_sum else n_trees)
        row_baseline = divide_or_zero(baseline_sum, n_trees)
        mortality = rescale_to_baseline(mortality, spec, row_baseline, baselines)
        # Without splits, the rows differ only by rounding error.
        yield points, mortality * has_splits(traversal.forest), n_trees
        offset += len(mask)
