"""Distil a fitted forest into one that holds no patient's data. See docs/publishing.md."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.base import BaseForest
from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.options import require_integer
from orsf_ref.estimators import ObliqueCompetingRisksForest, ObliqueSurvivalForest
from orsf_ref.inputs import Encoding, create_target
from orsf_ref.inputs.matching import MAX_UNKNOWN_PERCENT
from orsf_ref.inputs.policy import InputPolicy
from orsf_ref.inputs.ranges import ValueRanges
from orsf_ref.perturbation.observed import read_columns
from orsf_ref.predictions import Predictions
from orsf_ref.publishing.fidelity import Fidelity
from orsf_ref.publishing.knots import Period, select_periods
from orsf_ref.publishing.outcomes import (
    draw_outcomes,
    draw_outcomes_with_entry,
    find_intervals,
    predict_incidence,
)
from orsf_ref.publishing.predictors import decode_columns, draw_values, find_rare_values
from orsf_ref.publishing.recipe import select_notes
from orsf_ref.utils.errors import InputError
from orsf_ref.utils.privacy import MIN_PATIENTS
from orsf_ref.utils.text import format_list

MAX_ROWS = 20_000
MIN_ROWS = 2_000
MAX_CELLS = 10_000_000
"""A wide table gets fewer synthetic rows, down to `MIN_ROWS`, to stay within this size."""
LEAF_SIZE = 60
CUT_COUNT = 20

_UNCHECKED = InputPolicy("impute", "missing", check_ranges=False)


class ExportResult(NamedTuple):
    """The result of `export_model`."""

    model: ObliqueSurvivalForest
    """With competing risks, an `ObliqueCompetingRisksForest`."""
    fidelity: Fidelity


def export_model(
    forest: BaseForest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    *,
    seed: int | None = None,
    n_estimators: int = 100,
) -> ExportResult:
    """Return a forest that can be published, and its fidelity to `forest`.

    The new forest is fitted to synthetic rows, whose outcomes are drawn from `forest`. This is
    measured protection, not differential privacy.

    Parameters
    ----------
    forest : fitted forest
        The exact model. Its `backend` and `n_jobs` grow the new one.
    X, y, sample_weight
        What was passed to `fit`.
    seed : int or None
        The seed of the synthetic rows; None for a random one. It is not stored. Keep it secret:
        with it, a guess of the training data can be confirmed by exporting again.
    n_estimators : int
        The number of trees of the new forest.

    Raises
    ------
    ValueError
        If the data is not the training data, has under 50 patients or 10 with an event, or has a
        cause that under five patients had.
    """
    rng = np.random.default_rng(None if seed is None else require_integer("seed", seed, 0, 2**128))
    encoded, encoding = forest.encode_data(X, y, sample_weight), forest.encoding_
    X, data = encoded.X, encoded.training_data
    outcome, rows = data.outcome, _select_patient_rows(data.outcome.subject, data.weight, rng)
    if outcome.subject is None:
        outcome = replace(outcome, subject=np.arange(len(outcome)))
    periods = select_periods(outcome[rows if outcome.entry is None else data.weight > 0])
    _reject_rare_causes(outcome[data.weight > 0])
    all_values = np.column_stack(list(read_columns(encoding, X, range(len(encoding.columns)))))
    values = all_values[rows]
    rare_fraction = 0.0
    for j, column in enumerate(encoding.columns):
        if column.labels:
            is_rare = find_rare_values(values[:, j])
            values[is_rare, j], rare_fraction = np.nan, max(rare_fraction, is_rare.mean())

    estimator = ObliqueCompetingRisksForest if outcome.causes else ObliqueSurvivalForest
    student = estimator(
        n_estimators,
        min_samples_leaf=LEAF_SIZE,
        min_samples_split=2 * LEAF_SIZE,
        n_cuts=CUT_COUNT,
        check_leaks=False,
        backend=forest.backend,
        n_jobs=forest.n_jobs,
        random_state=0,  # The file stores this, so it must not be derived from `seed`.
    ).fit(*_draw_cohort(forest, values, outcome[rows].entry, periods, rng))
    _copy_interface(forest, student, all_values[data.weight > 0])
    if forest.unknown_categories == "auto" and 100 * rare_fraction > MAX_UNKNOWN_PERCENT / 2:
        student.set_params(unknown_categories="missing")  # "auto" would reject ordinary samples.

    reduced_columns, weight = [], data.weight.copy()
    for j, (exact, exported) in enumerate(
        zip(encoding.columns, student.encoding_.columns, strict=True)
    ):
        if omitted := [i for i, label in enumerate(exact.labels) if label not in exported.labels]:
            reduced_columns.append(exact.name)
            if exported.rejects_unknown:
                weight[np.isin(all_values[:, j], omitted)] = 0
    rows = rows[weight[rows] > 0]
    period = max(periods, key=lambda period: len(period.knots))
    period = period._replace(knots=period.knots[[0, len(period.knots) // 2]])
    start, time = period.knots.tolist()
    risks = (
        predict_incidence(_predict(m, X, weight), period)[rows, :, 0] for m in (forest, student)
    )
    fidelity = replace(
        Fidelity.measure(time, *risks),
        reduced_columns=tuple(reduced_columns),
        start=None if outcome.entry is None else start,
    )
    return ExportResult(student.set_params(backend="auto", n_jobs=None), fidelity)


def _select_patient_rows(subject: Ints | None, weight: Floats, rng: np.random.Generator) -> Ints:
    """Return one random row of positive weight per patient."""
    if subject is None:
        return np.flatnonzero(weight)
    rows = rng.permutation(np.flatnonzero(weight))
    return rows[np.unique(subject[rows], return_index=True)[1]]


def _reject_rare_causes(outcome: Outcome) -> None:
    """Raise `InputError` if under `MIN_PATIENTS` patients had one of the causes."""
    subject = np.asarray(outcome.subject)
    if rare_causes := [
        label
        for number, label in enumerate(outcome.causes, start=1)
        if len(np.unique_values(subject[outcome.cause == number])) < MIN_PATIENTS
    ]:
        raise InputError(
            f"Fewer than {MIN_PATIENTS} patients had the cause(s) {format_list(rare_causes)}, so "
            "an exported model could identify them. Merge each with another cause, and fit again."
        )


def _draw_cohort(
    forest: BaseForest,
    values: Floats,
    entry: Floats | None,
    periods: list[Period],
    rng: np.random.Generator,
) -> tuple[Any, Any]:
    """Draw `X` and `y`, given one row of `values` and one `entry` per patient."""
    columns = forest.encoding_.columns
    is_categorical = [bool(column.labels) for column in columns]
    if entry is not None:  # The copula keeps the dependence between the predictors and the entry.
        values = np.column_stack([values, find_intervals(periods, entry)])
        is_categorical.append(True)
    row_count = int(np.clip(MAX_CELLS // len(columns), MIN_ROWS, MAX_ROWS))
    synthetic = draw_values(values, is_categorical, row_count, rng)
    X = decode_columns(columns, synthetic)
    exact, periods = _predict(forest, X, None), [period.add_jitter(rng) for period in periods]
    if entry is None:
        return X, create_target(draw_outcomes(exact, periods[0], rng))
    interval = synthetic[:, -1].astype(int)
    return X, create_target(draw_outcomes_with_entry(exact, periods, interval, rng))


def _predict(forest: BaseForest, X: Any, weight: Floats | None) -> Predictions:
    """Return the predictions for `X`, without the input checks."""
    return forest.predict_encoded(forest.encoding_.transform(X, weight, _UNCHECKED))


def _copy_interface(teacher: BaseForest, student: ObliqueSurvivalForest, values: Floats) -> None:
    """Mark `student` as exported, and make it read its input, `values`, as `teacher` does."""
    fitted = student.fitted_forest_
    columns = tuple(
        column._replace(rejects_unknown=column.kind == "ordered")
        for column in fitted.encoding.columns
    )
    encoding = replace(
        fitted.encoding,
        columns=columns,
        has_names=teacher.encoding_.has_names,
        ranges=_adapt_ranges(fitted.encoding, values),
    )
    student.fitted_forest_ = replace(
        fitted,
        encoding=encoding,
        training=replace(fitted.training, fingerprint="0" * 64),
        notes=select_notes(teacher.notes_, fitted.encoding),
        is_exported=True,
    )
    names = "extrapolate", "missing", "unknown_categories", "check_ranges"
    student.set_params(**{name: getattr(teacher, name) for name in names})


def _adapt_ranges(encoding: Encoding, values: Floats) -> ValueRanges | None:
    """Return the synthetic ranges, changed to accept the real `values`, without storing one."""
    if (ranges := encoding.ranges) is None:
        return None
    numeric = {
        encoding.span(j).start: (values[~np.isnan(values[:, j]), j], column.limits)
        for j, column in enumerate(encoding.columns)
        if column.kind == "numeric"
    }
    is_binary = ranges.is_binary.copy()
    for k, (observed, _) in numeric.items():
        is_binary[k] &= np.isin(observed, (ranges.lower[k], ranges.upper[k])).all()
    # The synthetic values lack the tails, so a small positive value is no evidence of an error.
    lower = np.where(is_binary, ranges.lower, np.minimum(ranges.lower, 0))
    ranges = replace(ranges, lower=lower, is_binary=is_binary)
    is_exceeded = np.zeros_like(is_binary)
    for k, (observed, limits) in numeric.items():
        for minimum, maximum in ranges.quiet_bounds[:, k], limits or (-np.inf, np.inf):
            is_exceeded[k] |= ((observed < minimum) | (observed > maximum)).any()
    return ranges.disable_checks(is_exceeded)
