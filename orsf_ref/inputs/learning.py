"""Learn the description, centre and scale of each column from the training table."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.inputs.cells import parse_numbers
from orsf_ref.inputs.columns import Column, fit_categorical_column
from orsf_ref.inputs.indicators import select_indicators
from orsf_ref.inputs.matrix import (
    allocate_matrix,
    check_size,
    compute_starts,
    copy_levels,
    copy_numbers,
    get_first_fill,
    read_levels,
)
from orsf_ref.inputs.moments import compute_moments
from orsf_ref.inputs.policy import InputPolicy
from orsf_ref.inputs.ranges import ValueRanges
from orsf_ref.inputs.robust import compute_fills, find_limits
from orsf_ref.inputs.scores import fit_effects, needs_scores
from orsf_ref.inputs.tables import Table, get_column_name
from orsf_ref.utils.errors import Hint, InputError


class LearnedColumns(NamedTuple):
    """The result of `learn_columns`."""

    columns: tuple[Column, ...]
    centre: Floats
    deviation: Floats
    ranges: ValueRanges
    matrix: Floats
    """The unscaled training matrix."""


def learn_columns(
    table: Table, weight: Floats, outcome: Outcome | None, policy: InputPolicy
) -> LearnedColumns:
    """Learn from the rows of positive weight."""
    names = tuple(get_column_name(table, j) for j in range(table.shape[1]))
    categories, matrix = _read_table(table, names, weight, outcome)
    starts = compute_starts(len(names), categories)
    if policy.missing == "error":
        reject_missing(matrix, starts, names, weight)

    moments = compute_moments(matrix, weight)
    centre, deviation, n_missing = moments.mean, moments.deviation, moments.n_missing[starts[:-1]]
    if not (is_finite := np.isfinite(deviation) & np.isfinite(centre)).all():
        invalid = int(is_finite.argmin())
        name = _get_source_name(names, starts, invalid)
        reject_infinite(name, int(np.nanargmax(np.abs(matrix[:, invalid]))))

    is_observed = n_missing < np.count_nonzero(weight)
    is_numeric = is_observed.copy()
    is_numeric[list(categories)] = False
    limits = find_limits(matrix, starts[:-1][is_numeric], weight, moments)
    adjusted = {k: matrix[:, k].clip(*pair) for k, pair in limits.items()}
    for j, column in categories.items():
        if column.n_filled:
            adjusted[starts[j]] = np.nan_to_num(matrix[:, starts[j]], nan=get_first_fill(column))
    for k, values in adjusted.items():
        (centre[k],), (deviation[k],), *_ = compute_moments(values[:, np.newaxis], weight)
    for j, column in categories.items():
        centre[starts[j] : starts[j] + column.n_scores] = 0
    incomplete = starts[:-1][is_numeric & (n_missing > 0)]
    centre[incomplete] = compute_fills(matrix, incomplete, weight, centre[incomplete])

    fills = np.where(is_observed, centre[starts[:-1]], np.array(None)).tolist()
    descriptions = zip(names, fills, n_missing.tolist(), starts[:-1].tolist(), strict=True)
    columns = [
        categories.get(j) or Column(name, "numeric", (), fill, n, False, (), limits.get(k))
        for j, (name, fill, n, k) in enumerate(descriptions)
    ]
    patterns = ((j, np.isnan(matrix[:, starts[j]])) for j in np.flatnonzero(n_missing).tolist())
    if outcome is not None and (selected := select_indicators(patterns, outcome, weight)):
        check_size(len(matrix), len(centre) + len(selected))
        ends = starts[1:][selected]
        indicators = np.isnan(matrix[:, starts[selected]]).astype(np.float64, order="C")
        indicator_moments = compute_moments(indicators, weight)
        matrix = np.insert(matrix, ends, indicators, axis=1)
        centre = np.insert(centre, ends, indicator_moments.mean)
        deviation = np.insert(deviation, ends, indicator_moments.deviation)
        for j in selected:
            columns[j] = columns[j]._replace(has_indicator=True)
    ranges = ValueRanges.measure(matrix, weight)
    return LearnedColumns(tuple(columns), centre, deviation, ranges, np.ascontiguousarray(matrix))


def _read_table(
    table: Table, names: Sequence[str], weight: Floats, outcome: Outcome | None
) -> tuple[dict[int, Column], Floats]:
    """Return the categorical columns by index, and the unscaled matrix without indicators."""
    cells = {j: table.read_cells(j, names[j]) for j in np.flatnonzero(~table.is_numeric).tolist()}
    categories: dict[int, Column] = {}
    for j in cells:
        if (column := fit_categorical_column(names[j], cells[j], weight)) is None:
            continue
        if outcome is not None and needs_scores(column, int(np.count_nonzero(weight))):
            effects = fit_effects(read_levels(column, cells[j]), outcome, weight)
            scores = np.concatenate([model.compute_scores() for model in effects])
            column = column._replace(scores=tuple(scores.tolist()))
        categories[j] = column
    starts = compute_starts(len(names), categories)
    matrix = allocate_matrix(table.shape[0], starts)
    numeric = np.flatnonzero(table.is_numeric)
    copy_numbers(matrix, starts[numeric], table, numeric)
    for j in cells:
        if j in categories:
            copy_levels(matrix, starts[j], categories[j], read_levels(categories[j], cells[j]))
        else:
            matrix[:, starts[j]] = parse_numbers(names[j], cells[j], weight)
    matrix *= 1.0  # This makes a signalling NaN, such as R's NA, quiet.
    return categories, matrix


def _get_source_name(names: Sequence[str], starts: Ints, encoded: int) -> str:
    """Return the name of the column of `X` that the column `encoded` belongs to."""
    return names[int(np.searchsorted(starts, encoded, side="right")) - 1]


def reject_missing(
    matrix: Floats, starts: Ints, names: Sequence[str], weight: Floats | None, first_row: int = 0
) -> None:
    """Raise an error if the unscaled `matrix` has NaN in a row of positive weight."""
    is_missing = np.isnan(matrix)
    if weight is not None:
        is_missing[weight == 0] = False
    if is_missing.any():
        row, encoded = divmod(int(is_missing.argmax()), matrix.shape[1])
        name = _get_source_name(names, starts, encoded)
        raise InputError(
            f"Column {name!r} has a missing value at position {first_row + row}.",
            hint=Hint.IMPUTE_MISSING,
        )


def reject_infinite(name: str, row: int) -> NoReturn:
    """Raise the error for an infinite value."""
    raise ValueError(
        f"Column {name!r} is infinite, or too large to scale, at position {row}. "
        "Correct the value, or make it NaN."
    )
