"""Every row's prediction at every point, in chunks of bounded size."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.sweep import Grid
from orsf_ref.core.trees import MaskedTrees
from orsf_ref.effects.axes import Points
from orsf_ref.ensemble.prediction_spec import PredictionSpec
from orsf_ref.perturbation.outputs import evaluate_outputs, expand_causes
from orsf_ref.perturbation.pipelines import PipelineInput
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.perturbation.traversal import MAX_TABULATED_TIMES, Traversal, TreeBatch, split_times
from orsf_ref.utils.progress import ProgressCallback

MAX_CHUNK_CELLS = 2**23
"""The maximum number of predictions in a chunk, unless there are more rows than that."""


def predict_on_grid(
    traversal: Traversal, points: Points, spec: PredictionSpec, advance: ProgressCallback
) -> Iterator[tuple[Ints, slice, Floats]]:
    """Yield chunks of (indices of points, span of times, predictions).

    The predictions are (rows, points, causes, times), for the causes of `expand_causes`, and have
    no out-of-bag correction. The amounts of `advance` sum to 1.
    """
    specs, rows = expand_causes(spec, traversal.forest), traversal.rows
    x, n_points = rows.x, points.codes.shape[1]
    max_times = max(MAX_CHUNK_CELLS // (len(x) * len(specs)), 1)
    if rows.pipeline or not spec.is_leaf_mean(traversal.forest):
        masks = rows.masks and rows.masks.select_rows(slice(None))
        if masks:
            masks.baselines = None
        for index, edited in enumerate(edit_rows(rows, points)):
            predictor = replace(traversal.predictor, x=edited, out_of_bag=masks)
            for span, span_specs in split_times(specs, max_times):
                yield np.array([index]), span, evaluate_outputs(predictor, span_specs)[:, None]
            advance(1 / n_points)
        return
    columns, encoded = _encode_points(rows, points)
    max_times //= max(len(axis.values) for axis in points.axes)
    for span, span_specs in split_times(specs, min(max(max_times, 1), MAX_TABULATED_TIMES)):
        tables, width = traversal.get_leaf_values(span_specs), span_specs[0].width
        max_points = max(MAX_CHUNK_CELLS // (len(x) * len(specs) * width), 1)
        for indices, line, origin in _split_into_lines(columns, encoded, max_points):
            work = len(indices) * width / (n_points * spec.width)
            with _set_columns(x, columns, origin):
                values = _predict_on_line(traversal, tables, line, advance, work)
            yield indices, span, values.reshape(len(x), len(indices), len(specs), width)


def edit_rows(rows: ScoredRows, points: Points) -> Iterator[Floats]:
    """Yield the encoded rows with the values of each point."""
    if rows.pipeline:
        for codes in points.codes.T:
            point = {a.variable: a.values[k] for a, k in zip(points.axes, codes, strict=True)}
            yield _transform_point(rows, rows.pipeline, point)
        return
    x, (columns, encoded) = rows.x.copy(), _encode_points(rows, points)
    for values in encoded:
        x[:, columns] = values
        yield x


def _transform_point(rows: ScoredRows, pipeline: PipelineInput, point: dict[int, object]) -> Floats:
    """Return the encoded rows at a point. A column that it leaves unchanged stays cross-fitted."""
    forest, data = rows.forest, rows.data
    table, policy = pipeline.transform_edited(point), forest.input_policy
    x = forest.encoding_.transform(table, data.weight, replace(policy, check_ranges=False))
    return np.where((x != data.x).any(axis=0), x[rows.indices], rows.x)


def _encode_points(rows: ScoredRows, points: Points) -> tuple[Ints, Floats]:
    """Return the encoded columns of the variables, and their values as (points, columns)."""
    columns = np.r_[*(rows.forest.encoding_.span(axis.variable) for axis in points.axes)]
    return columns, np.hstack([a.encoded[k] for a, k in zip(*points, strict=True)])


@contextmanager
def _set_columns(x: Floats, columns: Ints, values: Floats) -> Iterator[None]:
    """Edit `x` in place for a while, since copying a wide matrix costs more than a traversal."""
    original_values = x[:, columns]
    try:
        x[:, columns] = values
        yield
    finally:
        x[:, columns] = original_values


def _split_into_lines(
    columns: Ints, encoded: Floats, max_points: int
) -> Iterator[tuple[Ints, Grid, Floats]]:
    """Yield (point indices, line, origin): `columns` are set to `origin`, and `line` adds to one.

    That one has the most distinct values, and a line holds points that differ in no other column.
    """
    swept = np.count_nonzero(np.diff(np.sort(encoded, axis=0), axis=0), axis=0).argmax()
    offsets, origins = encoded[:, swept], encoded.copy()
    origins[:, swept] = 0.0
    order = np.lexsort([offsets, *origins.T])
    for line in np.split(order, np.flatnonzero(np.diff(origins[order], axis=0).any(axis=1)) + 1):
        for start in range(0, len(line), max_points):
            indices = line[start : start + max_points]
            yield indices, Grid(int(columns[swept]), offsets[indices]), origins[line[0]]


def _predict_on_line(
    traversal: Traversal, tables: list[Floats], line: Grid, advance: ProgressCallback, work: float
) -> Floats:
    """Return predictions as (rows, points, width). The amounts of `advance` sum to `work`."""
    x = traversal.rows.x
    differences = np.zeros((len(x), len(line.points) + 1, tables[0].shape[1]))

    def sweep_rows(batch: TreeBatch, chunk: slice) -> None:
        trees = MaskedTrees(batch.trees, np.ascontiguousarray(batch.mask[:, chunk]))
        table = tables[batch.block_index]
        traversal.rerouter.sweep(trees, table, x[chunk], line, differences[chunk])

    width = differences[0].size
    for fraction in traversal.run_tasks(lambda batch: partial(sweep_rows, batch), width):
        advance(work * fraction)
    total = np.cumsum(differences, axis=1, out=differences)[:, :-1]
    return traversal.compute_means(total)
