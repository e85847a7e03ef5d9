"""Tables of partial dependence and of individual conditional expectation (ICE)."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orsf_ref.core import Forest
from orsf_ref.core.options import require_integer
from orsf_ref.effects.axes import Points, Variables, create_points, create_quantile_axes
from orsf_ref.effects.grid import predict_on_grid
from orsf_ref.effects.intervals import estimate_dependence_variance
from orsf_ref.ensemble.prediction_spec import Kind, PredictionSpec
from orsf_ref.ensemble.predictor import MAX_OUTPUT
from orsf_ref.ensemble.variance import compute_interval, require_intervals
from orsf_ref.importance.methods import compute_importance
from orsf_ref.importance.scoring import resolve_scoring
from orsf_ref.perturbation.observed import get_row_labels
from orsf_ref.perturbation.outputs import list_causes, parse_output
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.perturbation.traversal import Traversal
from orsf_ref.perturbation.variables import Model, find_variables
from orsf_ref.utils.progress import ProgressCallback, show_progress

QUANTILES = {"lower": 0.025, "median": 0.5, "upper": 0.975}
QUARTILES = 0.25, 0.5, 0.75


def partial_dependence(
    forest: Model,
    X: Any,
    variables: Variables,
    times: ArrayLike | None = None,
    *,
    kind: Kind | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    n_points: int = 20,
    level: float | None = None,
    y: Any = None,
    sample_weight: ArrayLike | None = None,
    out_of_bag: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Return the mean prediction over the rows of `X`, with some variables fixed at each point.

    Parameters
    ----------
    forest
        A fitted forest, or a pipeline or search that ends in one.
    X
        The rows to average over.
    variables
        A column's name or position in `X`, or a list of them; or a mapping from them to their
        values, as in `{"age": [40, 60], "sex": None}`, where None stands for the default values.
        The points are all combinations of the values. Or a data frame, whose rows are the points.
    times
        The horizons.
    kind
        "risk", "survival", "cumulative_hazard", "restricted_mean", "time_lost" or "mortality". The
        default is risk if there are `times`, and otherwise mortality.
    cause
        With competing risks, the label of one cause. By default, risk, time lost and mortality are
        given for every cause.
    given_survival_to
        The time that is known to be survived.
    n_points
        For a numeric variable, the default grid is `n_points` quantiles from 5% to 95%, or all
        distinct values if there are at most `n_points`. A categorical one takes each category.
    level
        A confidence level, such as 0.95, for a forest that was fitted with `confidence_intervals`.
        It adds the limits of the mean: `confidence_lower` and `confidence_upper`.
    y, out_of_bag
        With `out_of_bag=True`, each row is predicted only by the trees for which it is out of
        bag, and `X`, `y` and `sample_weight` must be the arguments of `fit`. The baseline
        correction of `forest.out_of_bag`, which does not depend on the grid, is not applied.
    sample_weight
        Case weights. A row of weight 0 is excluded.
    progress
        Whether to show a progress bar. None shows it for a long job in a terminal or notebook.

    Returns
    -------
    DataFrame
        Indexed by the variables' values, then by `cause` if it holds several, and by `time` unless
        it holds mortality. The columns, which are named after the `kind`, are the weighted `mean`
        and the 2.5%, 50% and 97.5% quantiles over the rows: `lower`, `median` and `upper`. They
        are not confidence limits.

    Examples
    --------
    >>> from orsf_ref import ObliqueSurvivalForest, datasets
    >>> X, y = datasets.load_veteran()
    >>> forest = ObliqueSurvivalForest(50, random_state=0).fit(X, y)
    >>> risk = partial_dependence(forest, X, {"karno": [30, 90]}, times=90)["mean"]
    >>> bool(risk[30, 90] > risk[90, 90])
    True
    """
    rows = ScoredRows.encode(forest, X, y, sample_weight, out_of_bag)
    spec = parse_output(rows.forest, kind, times, cause, given_survival_to)
    return compute_partial_dependence(rows, variables, spec, n_points, progress, level)


def compute_partial_dependence(
    rows: ScoredRows,
    variables: Variables,
    spec: PredictionSpec,
    n_points: int = 20,
    progress: bool | None = None,
    level: float | None = None,
) -> pd.DataFrame:
    """Return the result of `partial_dependence` for rows that are already encoded."""
    points = create_points(rows, variables, n_points)
    traversal = Traversal(rows)
    if level is not None:
        require_intervals(traversal.forest, level, spec)
    with show_progress("Partial dependence", 1, progress) as advance:
        table = _summarize_grid(traversal, points, spec, advance)
        if level is not None:
            variance = estimate_dependence_variance(traversal, points, spec).ravel()
            limits = compute_interval(table["mean"].to_numpy(), variance, level, spec)
            table["confidence_lower"], table["confidence_upper"] = limits
    return table


def individual_curves(
    forest: Model,
    X: Any,
    variables: Variables,
    times: ArrayLike | None = None,
    *,
    kind: Kind | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    n_points: int = 20,
    y: Any = None,
    sample_weight: ArrayLike | None = None,
    out_of_bag: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Return the individual conditional expectation (ICE): each row's prediction on a grid.

    The arguments are those of `partial_dependence`, and that table's index gives the columns here.
    The rows are those of `X`; one that has weight 0, or is never out of bag, is omitted.
    """
    rows = ScoredRows.encode(forest, X, y, sample_weight, out_of_bag)
    spec = parse_output(rows.forest, kind, times, cause, given_survival_to)
    points = create_points(rows, variables, n_points)
    shape = len(rows.x), *_get_shape(points, spec, rows.forest.forest_, len(rows.x))
    curves = np.empty(shape)
    with show_progress("Individual curves", 1, progress) as advance:
        for indices, time_span, values in predict_on_grid(Traversal(rows), points, spec, advance):
            curves[:, indices, :, time_span] = values
    index = get_row_labels(X, len(rows.data.x))[rows.indices]
    columns = _create_index(points, spec, rows.forest.forest_)
    return pd.DataFrame(curves.reshape(len(index), -1), index, columns, copy=False)


def summary(
    forest: Model,
    X: Any,
    y: Any,
    times: ArrayLike | None = None,
    *,
    kind: Kind | None = None,
    cause: Hashable = None,
    given_survival_to: float | None = None,
    n_variables: int = 5,
    importance: pd.Series | None = None,
    sample_weight: ArrayLike | None = None,
    out_of_bag: bool = True,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Return the partial dependence on the most important variables, at quartiles or categories.

    The `n_variables` are ranked by `importance`, or by default by `importance.combined` on the
    same data and `cause`. Like importance, this concerns the columns that the forest receives from
    a pipeline. The other arguments are those of `partial_dependence`.

    Returns
    -------
    DataFrame
        Indexed by `variable`, in descending importance, by `value`, and then by cause and time as
        in `partial_dependence`. The columns are the `importance`, and those of that table.
    """
    require_integer("n_variables", n_variables, 1)
    rows = ScoredRows.encode(forest, X, y, sample_weight, out_of_bag)
    spec = parse_output(rows.forest, kind, times, cause, given_survival_to)
    if importance is None:
        score = resolve_scoring("concordance_index", cause)
        importance = compute_importance(rows, "combined", score, progress=progress)
    if not isinstance(importance, pd.Series):
        raise TypeError(
            "importance must be a Series indexed by variable, such as importance.anova(forest); "
            f"got {type(importance).__name__}."
        )
    top = importance.nlargest(n_variables)
    rows = replace(rows, pipeline=None)
    axes = create_quantile_axes(rows, find_variables(rows.names, top.index), QUARTILES)
    traversal, tables, keys = Traversal(rows), [], []
    with show_progress("Effects", len(top), progress) as advance:
        for (axis, _), value in zip(axes, top, strict=True):
            tables.append(_summarize_grid(traversal, Points.from_product([axis]), spec, advance))
            tables[-1].insert(0, "importance", value)
            # Booleans become text, since pandas would merge True with another variable's 1.
            labels = [str(v) if isinstance(v, bool) else v for v in axis.values.tolist()]
            keys += [(axis.values.name, label) for label in labels]

    names, values = np.array(keys, dtype=object).T
    levels = [pd.Index(names, name="variable"), pd.Index(values, name="value")]
    levels = _cross_with_outputs(levels, spec, traversal.forest)
    # Levels in order of appearance, since numbers and categories cannot be sorted together.
    codes, distinct = zip(*(level.factorize() for level in levels), strict=True)
    index = pd.MultiIndex(distinct, codes, names=[level.name for level in levels])
    return pd.concat(tables, ignore_index=True).set_axis(index)


def _summarize_grid(
    traversal: Traversal, points: Points, spec: PredictionSpec, advance: ProgressCallback
) -> pd.DataFrame:
    """Return the weighted mean and `QUANTILES` of the rows' predictions at each point."""
    columns, forest = pd.Index(["mean", *QUANTILES], name=spec.kind), traversal.forest
    table = np.empty((len(columns), *_get_shape(points, spec, forest, len(columns))))
    weight = traversal.rows.weight if np.ptp(traversal.rows.weight) else None
    for indices, time_span, values in predict_on_grid(traversal, points, spec, advance):
        table[0, indices, :, time_span] = np.average(values, axis=0, weights=weight)
        table[1:, indices, :, time_span] = np.quantile(
            values, list(QUANTILES.values()), axis=0, weights=weight, method="inverted_cdf"
        )
    index = _create_index(points, spec, forest)
    result = pd.DataFrame(table.reshape(len(columns), -1).T, index, columns)
    cause = forest.causes[spec.cause - 1] if spec.cause else None
    result.attrs = {"cause": cause, "given_survival_to": spec.start}
    return result


def _get_shape(
    points: Points, spec: PredictionSpec, forest: Forest, n_values: int
) -> tuple[int, int, int]:
    """Return (points, causes, times). Raise if `n_values` for each exceed `MAX_OUTPUT`."""
    shape = points.codes.shape[1], max(len(list_causes(spec, forest)), 1), spec.width
    if (size := n_values * math.prod(shape)) > MAX_OUTPUT:
        raise ValueError(
            f"The result would hold {size:,} numbers; the limit is {MAX_OUTPUT:,}. "
            "Request fewer values, times or rows."
        )
    return shape


def _create_index(points: Points, spec: PredictionSpec, forest: Forest) -> pd.Index[Any]:
    levels = [axis.values[codes] for axis, codes in zip(*points, strict=True)]
    levels = _cross_with_outputs(levels, spec, forest)
    return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]


def _cross_with_outputs(
    levels: list[pd.Index[Any]], spec: PredictionSpec, forest: Forest
) -> list[pd.Index[Any]]:
    """Repeat each entry of `levels` for each cause and time, and append those as levels."""
    for name, labels in ("cause", list_causes(spec, forest)), ("time", spec.times):
        if labels:
            new_level = pd.Index(labels * len(levels[0]), name=name)
            levels = [*(level.repeat(len(labels)) for level in levels), new_level]
    return levels
