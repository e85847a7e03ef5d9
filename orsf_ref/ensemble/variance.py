"""The sampling variance of a forest's predictions, from trees grown on matched halves.

Trees 2j and 2j + 1 are grown on complementary halves of the subjects. What makes a prediction high
in one half makes it low in the other, while the trees' own randomness is independent. So minus the
covariance within pairs estimates the variance of the forest's expectation over data sets.
"""

from collections.abc import Callable

import numpy as np
import scipy
from sklearn.utils import gen_batches

from orsf_ref.core import Forest
from orsf_ref.core.arrays import Floats, divide_or_zero
from orsf_ref.core.options import require_number
from orsf_ref.ensemble.prediction_spec import PredictionSpec
from orsf_ref.ensemble.predictor import Predictor
from orsf_ref.utils.errors import InputError

MAX_TIMES = 16
"""The maximum number of times whose leaf values are tabulated at once."""

TILE_CELLS = 2**16
"""About how many deviations are processed at once: few enough to stay in the cache."""

type Interval = tuple[Floats, Floats]


def estimate_variance(deviation: Floats) -> Floats:
    """Return the variance of a mean over trees, given each tree's (trees, ...) deviation from it.

    With v minus the covariance within pairs, and s its standard error, the mean of N(v, s^2)
    truncated at 0 keeps the estimate positive. The Monte Carlo variance of the mean is added.

    >>> estimate_variance(np.array([0.1, -0.1, -0.1, 0.1])).round(12)
    np.float64(0.01)
    """
    first, second = deviation[0::2], deviation[1::2]
    n_pairs, (covariance, product_variance) = len(first), _compute_moments(first * second)
    v, s = -covariance, np.sqrt(product_variance / n_pairs)
    inverse_mills_ratio = np.sqrt(2 / np.pi) / scipy.special.erfcx(-divide_or_zero(v, s) / 2**0.5)
    monte_carlo = _compute_moments(first + second)[1] / (4 * n_pairs)
    return np.maximum(v + s * inverse_mills_ratio, 0.0) + monte_carlo  # type: ignore[no-any-return]


def _compute_moments(values: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the unbiased variance along the first axis. `values` is overwritten."""
    mean = values.sum(axis=0) / len(values)
    values -= mean
    return mean, np.square(values, out=values).sum(axis=0) / (len(values) - 1)


def compute_interval(
    estimate: Floats, variance: Floats, level: float, spec: PredictionSpec
) -> Interval:
    """Return the normal interval around `estimate`; for a probability, on the logit scale.

    A probability's variance shrinks towards 0 and 1, so a symmetric interval would be too short
    whenever the estimate errs in that direction.
    """
    half_width = scipy.special.ndtri((1 + level) / 2) * np.sqrt(variance)
    if spec.kind not in ("risk", "survival"):
        return np.maximum(estimate - half_width, 0.0), estimate + half_width
    logit = scipy.special.logit(estimate)
    half_width = divide_or_zero(half_width, estimate * (1 - estimate))
    lower, upper = scipy.special.expit([logit - half_width, logit + half_width])
    return np.minimum(lower, estimate), np.maximum(upper, estimate)


def require_intervals(forest: Forest, level: float, spec: PredictionSpec) -> None:
    """Raise `InputError` unless `forest` has intervals for `spec`, and `level` is a probability."""
    if spec.start is not None:
        raise InputError("cannot be combined with an interval.", parameter="given_survival_to")
    if require_number("level", level, 0.0, 1.0) in (0, 1):
        raise InputError(f"must be between 0 and 1, such as 0.95; got {level}.", parameter="level")
    if not all(block.settings.paired_samples for block in forest.blocks):
        raise InputError(
            "must be True when the forest is fitted, for it to have confidence intervals.",
            parameter="confidence_intervals",
        )


def predict_variance(predictor: Predictor, spec: PredictionSpec) -> Floats:
    """Return the variance of each row's prediction, as (rows, width)."""
    variance: Floats = predictor.allocate_result(spec.width)

    def store(rows: slice, columns: slice, deviation: Floats) -> None:
        variance[rows, columns] = estimate_variance(deviation)

    visit_deviations(predictor, spec, store)
    return variance


def visit_deviations(
    predictor: Predictor, spec: PredictionSpec, visit: Callable[[slice, slice, Floats], None]
) -> None:
    """Call `visit(rows, columns, deviation)` on threads, for tiles that cover the predictions.

    `deviation` is (trees, rows, columns). To first order, a weighted mean m of the leaves' values
    is a plain mean, in which a tree of weight w has the deviation (value - m) w / mean(w).
    """
    forest, predictor = predictor.forest, predictor.select_backend(spec.width)
    blocks = range(len(forest.blocks))
    weights = None if forest.leaf_weights is None else np.concatenate(forest.leaf_weights)

    def visit_times(columns: slice, part: PredictionSpec) -> None:
        table = np.concatenate([part.compute_leaf_values(forest, block) for block in blocks])
        tile_size = TILE_CELLS // (forest.n_trees * part.width) + 1

        def visit_chunk(rows: slice) -> None:
            leaves = predictor.find_forest_leaves(rows)
            for tile in gen_batches(leaves.shape[1], tile_size):
                value = table.take(leaves[:, tile], axis=0)
                if weights is None:
                    value -= value.mean(axis=0)
                else:
                    weight = weights.take(leaves[:, tile, None])
                    weight /= weight.mean(axis=0)
                    value -= (weight * value).mean(axis=0)
                    value *= weight
                visit(slice(rows.start + tile.start, rows.start + tile.stop), columns, value)

        predictor.run_on_chunks(visit_chunk, width=forest.n_trees)

    for columns, part in spec.split_times(MAX_TIMES):
        visit_times(columns, part)
