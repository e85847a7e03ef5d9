"""Interaction scores: how far two variables' joint effect is from the sum of their main effects."""

from collections.abc import Hashable, Iterable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats
from orsf_ref.effects.axes import Points, create_quantile_axes, get_input_names
from orsf_ref.effects.grid import predict_on_grid
from orsf_ref.ensemble.prediction_spec import Kind
from orsf_ref.perturbation.outputs import list_causes, parse_output
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.perturbation.traversal import Traversal
from orsf_ref.perturbation.variables import Model, Variable, find_variables
from orsf_ref.utils.progress import show_progress

MAX_VARIABLES = 200
QUINTILE_MIDPOINTS = 0.1, 0.3, 0.5, 0.7, 0.9


def interactions(
    forest: Model,
    X: Any,
    variables: Iterable[Variable] | None = None,
    time: float | None = None,
    *,
    kind: Kind | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    y: Any = None,
    sample_weight: ArrayLike | None = None,
    out_of_bag: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Score each pair of the `variables` (by default, all) by their joint partial dependence.

    A numeric variable is fixed at five quantiles, and a categorical one at its categories. There is
    at most one `time`; the other arguments are those of `partial_dependence`.

    Returns
    -------
    DataFrame
        Indexed by the `first` and `second` variable, and by `cause` if there are several, in
        descending order of `score`, the root mean square residual of an additive fit. `greenwell`
        is the score of Greenwell, Boehmke and McCarthy, which aorsf reports. Both have the
        prediction's unit. Additive effects score 0.
    """
    rows = ScoredRows.encode(forest, X, y, sample_weight, out_of_bag)
    spec = parse_output(rows.forest, kind, time, cause, given_survival_to)
    if spec.width > 1:
        raise ValueError(f"time must be a single number; got {spec.width} of them.")
    names, causes = get_input_names(rows), list_causes(spec, rows.forest.forest_)
    indices = range(len(names)) if variables is None else find_variables(names, variables)
    if not 2 <= len(indices) <= MAX_VARIABLES:
        raise ValueError(
            f"Interactions are scored among 2 to {MAX_VARIABLES} variables; got {len(indices):,}. "
            "Select some, as in variables=importance.anova(forest).nlargest(10).index."
        )
    pairs = list(combinations(create_quantile_axes(rows, indices, QUINTILE_MIDPOINTS), 2))
    traversal, scores, keys = Traversal(rows), [], list[tuple[Hashable, ...]]()
    with show_progress("Interactions", len(pairs), progress) as advance:
        for (first, p), (second, q) in pairs:
            grid = Points.from_product([first, second])
            means = np.empty((len(p) * len(q), max(len(causes), 1)))
            for points, _, values in predict_on_grid(traversal, grid, spec, advance):
                means[points] = np.average(values[..., 0], 0, rows.weight)
            for mean in means.T.reshape(-1, len(p), len(q)):
                scores.append(
                    (compute_additive_residual(mean, p, q), compute_greenwell_score(mean))
                )
            pair = first.values.name, second.values.name
            keys += [(*pair, label) for label in causes] or [pair]
    index = pd.MultiIndex.from_tuples(keys, names=["first", "second", "cause"][: len(keys[0])])
    table = pd.DataFrame(scores, index, ["score", "greenwell"])
    return table.sort_values("score", ascending=False, kind="stable")


def compute_additive_residual(f: Floats, p: Floats, q: Floats) -> float:
    """Return the root mean square of f(a, b) - E_b f - E_a f + E f, for probabilities p(a), q(b).

    >>> half = np.array([0.5, 0.5])
    >>> compute_additive_residual(np.array([[1.0, 2], [5, 6]]), half, half)
    0.0
    >>> compute_additive_residual(np.array([[1.0, -1], [-1, 1]]), half, half)
    1.0
    """
    residual = f - (f @ q)[:, None] - p @ f + p @ f @ q
    return float(np.sqrt(p @ residual**2 @ q))


def compute_greenwell_score(f: Floats) -> float:
    """Return the standard deviation over b of that of f(a, b) over a, averaged with the converse.

    The score is from Greenwell, Boehmke and McCarthy (2018). It misses a change of sign alone:

    >>> compute_greenwell_score(np.array([[1.0, -1], [-1, 1]]))
    0.0
    >>> round(compute_greenwell_score(np.array([[0.0, 0], [0, 2]])), 9)
    1.0
    """
    if min(f.shape) == 1:
        return 0.0
    return float(np.mean([f.std(axis, ddof=1).std(ddof=1) for axis in (0, 1)]))
