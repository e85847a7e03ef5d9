"""Evaluate any `PredictionSpec`: as a mean of leaves, by pooling, or given survival to a time."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.utils import gen_batches

from orsf_ref.core.arrays import Floats
from orsf_ref.core.backend import integrate_pooled_hazards
from orsf_ref.core.follow_up import FollowUp
from orsf_ref.core.pooling import PooledRows
from orsf_ref.ensemble.auto_backend import AutoBackend
from orsf_ref.ensemble.conditioning import condition_on_survival
from orsf_ref.ensemble.curve_steps import remove_rounding_error
from orsf_ref.ensemble.paths import Paths
from orsf_ref.ensemble.pooling import convert_integrals, reject_uncovered_periods, select_integrals
from orsf_ref.ensemble.prediction_spec import MORTALITY, PredictionSpec
from orsf_ref.ensemble.predictor import CHUNK_CELLS, Predictor
from orsf_ref.utils.errors import InputError

MAX_DISTINCT_TIMES = 64
"""The number of start times at which the rows that have one of them are predicted together."""

POOLED_TREE_COST, CELLS_PER_TREE_COST = 4, 32
"""The cost of pooling a tree, in trees whose curves are averaged; and the number of hazard
increments that cost as much as averaging one tree."""


@dataclass(frozen=True)
class Evaluator(Predictor):
    """A `Predictor` of every quantity, for each row or, if there are `paths`, for each subject."""

    paths: Paths | None = field(default=None, kw_only=True)

    @property
    def n_results(self) -> int:
        """The number of rows in a result."""
        return len(self.x) if self.paths is None else len(self.paths.first_entry)

    def evaluate(self, spec: PredictionSpec, start: Floats | None = None) -> Floats:
        """Return `spec` as (rows, width). `start` is a `spec.start` for each row."""
        start = self._resolve_start(spec, start)
        if spec.kind == "mortality":
            return self.average_with_correction(spec)
        if follow_up := self.forest.follow_up:
            return self._pool(follow_up, spec, start)[:, max(spec.cause - 1, 0)]
        if start is not None:
            return condition_on_survival(self.evaluate, self._evaluate_at, [spec], start)[0]
        if not (self.forest.causes and self.out_of_bag) or spec.kind == "cumulative_hazard":
            return self.average_with_correction(spec)
        # Each cause has its own out-of-bag correction, so survival is derived from the incidences.
        is_area = spec.kind in ("restricted_mean", "time_lost")
        causes = self.evaluate_causes(replace(spec, kind="time_lost" if is_area else "risk"))
        if spec.cause or spec.kind == "risk":
            return causes[:, spec.cause - 1] if spec.cause else causes.sum(axis=1).clip(max=1.0)
        if is_area:
            return np.asarray(np.maximum(np.array(spec.times) - causes.sum(axis=1), 0.0))
        return remove_rounding_error(1.0 - causes.sum(axis=1))

    def evaluate_causes(self, spec: PredictionSpec, start: Floats | None = None) -> Floats:
        """Return `spec` for every cause, as (rows, causes, width)."""
        start = self._resolve_start(spec, start)
        specs = [replace(spec, cause=index + 1) for index in range(len(self.forest.causes))]
        if spec.kind != "mortality" and (follow_up := self.forest.follow_up):
            return self._pool(follow_up, specs[0], start)
        if start is not None:
            causes = condition_on_survival(self.evaluate, self._evaluate_at, specs, start)
            return np.stack(causes, axis=1)
        if not self.out_of_bag:
            return self.average_causes(spec, [each.cause for each in specs])
        if spec.kind == "mortality":
            return self._correct_causes(spec)
        if spec.kind == "risk":
            incidence, divisor = self._correct_incidences(spec.times)
            return incidence / divisor
        return self._correct_causes(spec) / self._correct_incidences(())[1]

    def _correct_causes(self, spec: PredictionSpec) -> Floats:
        specs = (replace(spec, cause=index + 1) for index in range(len(self.forest.causes)))
        return np.stack(list(map(self.average_with_correction, specs)), axis=1)

    def _correct_incidences(self, times: tuple[float, ...]) -> tuple[Floats, Floats]:
        """Return the corrected incidences at `times`, and each row's divisor of them.

        That is their sum at the end of follow-up, or 1 if that is more. One divisor for all times
        keeps each incidence monotone, and their sum at most 1.
        """
        if not (self.out_of_bag and (baselines := self.out_of_bag.baselines)):
            return self._correct_causes(PredictionSpec("risk", times)), np.ones((1, 1, 1))
        causes = range(1, len(self.forest.causes) + 1)
        last_corrected = np.concatenate([baselines.get_event_times(cause)[-1:] for cause in causes])
        spec = PredictionSpec("risk", (*times, *last_corrected, self.forest.max_time))
        incidence = self._correct_causes(spec)
        divisor = np.maximum(incidence[:, :, -1:].sum(axis=1, keepdims=True), 1.0)
        return incidence[:, :, : len(times)], divisor

    def _evaluate_at(self, spec: PredictionSpec, time: Floats) -> Floats:
        """Return `spec` at each row's own `time`, as (rows, 1). Rows are grouped by time."""
        result, masks = np.full((len(time), 1), np.nan), self.out_of_bag
        for chunk in gen_batches(
            len(time), CHUNK_CELLS // max(self.x.shape[1], MAX_DISTINCT_TIMES) + 1
        ):
            x, (times, index) = self.x[chunk], np.unique_inverse(time[chunk])
            if masks:  # Rows that are in every sample are omitted, so that they are reported once.
                index[masks.n_trees[chunk] == 0] = -1
            all_times = replace(spec, times=tuple(times.tolist()))
            for columns, part in all_times.split_times(MAX_DISTINCT_TIMES):
                if len(rows := np.flatnonzero((columns.start <= index) & (index < columns.stop))):
                    selected = masks and masks.select_rows(chunk.start + rows)
                    values = replace(self, x=x[rows], out_of_bag=selected).evaluate(part)
                    result[chunk][rows, 0] = values[range(len(rows)), index[rows] - columns.start]
        return result

    def _resolve_start(self, spec: PredictionSpec, start: Floats | None) -> Floats | None:
        if start is None and spec.start is not None:
            start = np.full(self.n_results, spec.start)
        if spec.kind == "mortality" and (self.paths or start is not None):
            raise InputError("Mortality has no path and no given_survival_to. Predict a curve.")
        if self.paths is None:
            return start
        first_entry = self.paths.first_entry
        if start is not None and (is_early := start < first_entry).any():
            raise InputError(
                f"must not precede a path's first entry; got {start[is_early][0]:g} for a path "
                f"that begins at {first_entry[is_early][0]:g}.",
                parameter="given_survival_to",
            )
        return first_entry if start is None else start

    def _pool(self, follow_up: FollowUp, spec: PredictionSpec, start: Floats | None) -> Floats:
        """Return the result of `convert_integrals` for the pooled hazards (clause 7.7)."""
        starts, paths = np.zeros(self.n_results) if start is None else start, self.paths
        reject_uncovered_periods(follow_up.uncovered_periods, starts, max(spec.times, default=0.0))
        n_causes = len(self.forest.causes) if spec.cause else 1
        result = self.allocate_result(n_causes * spec.width)[: self.n_results]
        if not spec.width:
            return np.asarray(result.reshape(self.n_results, n_causes, 0))
        table, factor = self.forest.pooling_table, self._compute_baseline_factors()
        index, columns = np.unique_inverse(self.forest.ticks(np.array(spec.times)) + 1)
        integrals, predictor = select_integrals(spec, index), self.select_backend(width=1)
        row_starts, row_stops = starts.astype(np.float64), np.full(len(self.x), np.inf)
        if paths:
            row_starts = np.maximum(starts.repeat(np.diff(paths.offsets)), paths.entry)
            row_stops = paths.stop
        backend, n_trees, n_cells = self.backend, self.forest.n_trees, int(index[-1]) * len(factor)
        if isinstance(backend, AutoBackend):
            backend = backend.select_for_pooling(len(self.x), n_trees, n_cells)

        def pool_chunk(results: slice) -> None:
            rows = paths.get_rows(results) if paths else results
            leaves = predictor.find_forest_leaves(rows)
            pooled = PooledRows(leaves, row_starts[rows], row_stops[rows], factor[:, rows])
            values = integrate_pooled_hazards(backend, table, pooled, integrals)
            if paths:
                values = paths.join_integrals(values, integrals, results)
            values = convert_integrals(values.take(columns, axis=2), starts[results], spec)
            result[results] = values.reshape(len(values), -1)

        width = 4 * max(spec.width * (1 + integrals.n_moments * len(factor)), n_trees)
        cost = POOLED_TREE_COST * n_trees + n_cells // CELLS_PER_TREE_COST
        rows_per_result = math.ceil(len(self.x) / self.n_results)
        self.run_on_chunks(
            pool_chunk, width * rows_per_result, self.n_results, cost * rows_per_result
        )
        if self.out_of_bag:
            result[np.isnan(self.count_trees()[:, 0])] = np.nan
        return np.asarray(result.reshape(self.n_results, n_causes, spec.width))

    def _compute_baseline_factors(self) -> Floats:
        """Return the out-of-bag correction of each row's hazards, as (causes, rows)."""
        causes = range(1, len(self.forest.causes) + 1) or [0]
        if not (masks := self.out_of_bag) or masks.baselines is None:
            return np.ones((len(causes), len(self.x)))
        specs = (MORTALITY.select_cause(cause) for cause in causes)
        baselines = np.hstack(list(map(masks.baselines.compute_values, specs)))
        own = self.average_tree_values(masks, baselines)
        return np.divide(baselines.mean(axis=0), own, np.ones_like(own), where=own > 0).T
