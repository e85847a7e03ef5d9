"""The points of a partial dependence: the values at which each variable is fixed."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.stable.v2.typing import IntoDataFrame
from numpy.typing import ArrayLike

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.options import require_integer
from orsf_ref.inputs import Column
from orsf_ref.perturbation.observed import read_variables
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.perturbation.variables import Variable, find_variables
from orsf_ref.utils.text import format_list

type Variables = Variable | Iterable[Variable] | Mapping[Any, ArrayLike | None] | IntoDataFrame

MAX_POINTS = 100_000
"""The maximum number of points, over all variables together."""


class Axis(NamedTuple):
    """The distinct values of one variable."""

    variable: int
    values: pd.Index[Any]
    """In the user's units or categories, under the variable's name."""
    encoded: Floats
    """(values, the variable's encoded columns); no columns for the input of a pipeline."""


class Points(NamedTuple):
    """A list of points, each of which has one value from each axis."""

    axes: Sequence[Axis]
    codes: Ints
    """(axes, points): indices into the axes' values."""

    @classmethod
    def from_product(cls, axes: Sequence[Axis]) -> Self:
        """Return the grid of `axes`, in which the last varies fastest."""
        shape = [len(axis.values) for axis in axes]
        if (size := math.prod(shape)) > MAX_POINTS:
            raise ValueError(f"The grid has {size:,} points; the limit is {MAX_POINTS:,}.")
        periods = size // np.cumprod(shape)
        return cls(axes, np.arange(size) // periods[:, None] % np.array(shape)[:, None])


class _Sample(NamedTuple):
    """A variable's non-missing numbers or category indices in the scored rows."""

    variable: int
    column: Column
    observed: Floats
    weight: Floats


def get_input_names(rows: ScoredRows) -> tuple[str, ...]:
    """Return the names of the variables that can be fixed: the columns of the user's `X`."""
    return rows.pipeline.names if rows.pipeline else rows.names


def create_points(rows: ScoredRows, variables: Variables, n_points: int) -> Points:
    """Return the rows of a table, or the grid of the requested values or the default ones."""
    require_integer("n_points", n_points, 2, MAX_POINTS)
    requested: Any = variables
    if is_table := nw.dependencies.is_into_dataframe(variables):
        requested = nw.from_native(requested, eager_only=True).to_dict(as_series=False)
    indices = find_variables(get_input_names(rows), requested)
    lists = list(requested.values()) if isinstance(requested, Mapping) else [None] * len(indices)
    axes = []
    for values, sample in zip(lists, _read_samples(rows, indices), strict=True):
        if values is None:
            values = _select_default_values(sample.column, sample.observed, sample.weight, n_points)
        axes.append(_create_axis(rows, sample, values))
    if not is_table:
        return Points.from_product(axes)
    return Points(axes, np.array([pd.factorize(np.array(values, object))[0] for values in lists]))


def create_quantile_axes(
    rows: ScoredRows, indices: Sequence[int], probabilities: ArrayLike
) -> Iterator[tuple[Axis, Floats]]:
    """Yield an axis for each variable, and the fraction of the weight at each of its values.

    The values are the distinct weighted quantiles, or the categories that occur in `rows`.
    """
    for sample in _read_samples(rows, indices):
        _, column, observed, weight = sample
        if column.kind == "numeric":
            values, counts = np.unique_counts(_compute_quantiles(observed, weight, probabilities))
            mass = counts.astype(float)
        else:
            mass = np.bincount(observed.astype(int), weight)
            values = np.array(column.labels, dtype=object)[np.flatnonzero(mass)]
        yield _create_axis(rows, sample, values), mass[mass > 0] / mass.sum()


def _read_samples(rows: ScoredRows, indices: Sequence[int]) -> Iterator[_Sample]:
    """Yield each variable's sample. If it has no value, the sample is its training mean."""
    if pipeline := rows.pipeline:
        for index in indices:
            column, values = pipeline.read_variable(index)
            is_observed = ~np.isnan(values := values[rows.indices])
            if not is_observed.any():
                raise ValueError(f"Column {column.name!r} of X has only missing values.")
            yield _Sample(index, column, values[is_observed], rows.weight[is_observed])
        return
    encoding = rows.forest.encoding_
    for index, values in zip(indices, read_variables(rows, indices), strict=True):
        column = encoding.columns[index]._replace(name=rows.names[index])
        if (is_observed := ~np.isnan(values)).any():
            yield _Sample(index, column, values[is_observed], rows.weight[is_observed])
        else:
            yield _Sample(index, column, encoding.centre[encoding.span(index)][:1], np.ones(1))


def _select_default_values(column: Column, observed: Floats, weight: Floats, n_points: int) -> Any:
    if column.kind != "numeric":
        return column.labels
    if len(distinct := np.unique(observed)) <= n_points:
        return distinct
    return np.unique(_compute_quantiles(observed, weight, np.linspace(0.05, 0.95, n_points)))


def _compute_quantiles(values: Floats, weight: Floats, probabilities: ArrayLike) -> Any:
    return np.quantile(values, np.asarray(probabilities), weights=weight, method="inverted_cdf")


def _create_axis(rows: ScoredRows, sample: _Sample, values: Any) -> Axis:
    """Validate and encode the values of one variable. Duplicates are dropped."""
    (index, column, _, _), array = sample, np.atleast_1d(np.asarray(values, dtype=object))
    if array.ndim != 1 or not 0 < len(array) <= MAX_POINTS:
        raise ValueError(f"The values of {column.name!r} must be a list of 1 to {MAX_POINTS:,}.")
    distinct = list(dict.fromkeys(array.tolist()))
    if rows.pipeline:  # Only its transformers know the categories that `X` lacks.
        column = column._replace(labels=tuple(dict.fromkeys([*column.labels, *distinct])))
    parsed = (_parse_numbers if column.kind == "numeric" else _parse_categories)(column, distinct)
    if rows.pipeline:
        return Axis(index, parsed, np.empty((len(parsed), 0)))
    return Axis(index, parsed, rows.forest.encoding_.encode_column(index, parsed))


def _parse_numbers(column: Column, values: list[Any]) -> pd.Index[Any]:
    numbers = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce").to_numpy(float)
    if not np.isfinite(numbers).all():
        raise ValueError(
            f"The values of {column.name!r} must be numbers; got {format_list(values)}."
        )
    index: pd.Index[Any] = pd.Index(numbers, name=column.name)
    return index


def _parse_categories(column: Column, values: list[Any]) -> pd.Index[Any]:
    categories = {category: category for category in column.labels}  # Maps 1 to True, for example.
    if unknown := [value for value in values if value not in categories]:
        raise ValueError(
            f"{column.name!r} has no category {unknown[0]!r}. It has {format_list(column.labels)}."
        )
    matched, is_ordered = [categories[value] for value in values], column.kind == "ordered"
    return pd.CategoricalIndex(matched, list(categories), is_ordered, name=column.name)
