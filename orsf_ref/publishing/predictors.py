"""Draw synthetic predictors from a copula with aggregated marginal distributions."""

from typing import Any

import numpy as np
import pandas as pd

from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.inputs import Column
from orsf_ref.publishing.aggregation import split_bins, trim_extremes
from orsf_ref.publishing.copula import draw_copula
from orsf_ref.utils.privacy import MIN_PATIENTS

MAX_QUANTILES = 200
MAX_DISCRETE_VALUES = 20
MIN_DISCRETE_FRACTION = 0.9
"""A numeric column with few values is discrete if its frequent values cover this many patients."""


def find_rare_values(values: Floats) -> Bools:
    """Return where `values` has a value, other than NaN, that occurs under `MIN_PATIENTS` times."""
    distinct, counts = np.unique_counts(values)
    return np.isin(values, distinct[counts < MIN_PATIENTS])


def draw_values(
    values: Floats, is_categorical: list[bool], row_count: int, rng: np.random.Generator
) -> Floats:
    """Draw `row_count` rows like `values`, which has one row per patient and no rare category.

    Missingness is a binary variable of the copula, so columns that are missing together stay so.
    """
    is_missing = np.isnan(values)
    incomplete = np.flatnonzero(is_missing.sum(axis=0) >= MIN_PATIENTS)
    uniform = draw_copula(np.hstack([values, is_missing[:, incomplete]]), row_count, rng)
    synthetic, missingness = np.hsplit(uniform, [values.shape[1]])
    for j in range(values.shape[1]):
        observed = values[~is_missing[:, j], j]
        synthetic[:, j] = _compute_quantiles(observed, synthetic[:, j], is_categorical[j])
    is_observed = missingness < 1 - is_missing[:, incomplete].mean(axis=0)
    synthetic[:, incomplete] = np.where(is_observed, synthetic[:, incomplete], np.nan)
    return synthetic


def decode_columns(columns: tuple[Column, ...], values: Floats) -> pd.DataFrame:
    """Return the table whose numbers and category indices are the first columns of `values`."""
    return pd.DataFrame({c.name: _decode_column(c, values[:, j]) for j, c in enumerate(columns)})


def _compute_quantiles(observed: Floats, probabilities: Floats, is_categorical: bool) -> Floats:
    """Evaluate an aggregated quantile function of `observed`; NaN if it has too few values."""
    frequent = observed[~find_rare_values(observed)]
    has_few_values = len(np.unique(observed)) <= MAX_DISCRETE_VALUES
    is_discrete = has_few_values and len(frequent) >= MIN_DISCRETE_FRACTION * len(observed)
    if (is_categorical or is_discrete) and len(frequent):
        return np.sort(frequent).take((probabilities * len(frequent)).astype(int), mode="clip")
    trimmed = trim_extremes(observed)
    knots = [members.mean() for members in split_bins(trimmed, MAX_QUANTILES)]
    if not knots:
        return np.full(len(probabilities), np.nan)
    centres = (np.arange(len(knots)) + 0.5) / len(knots)
    rank = MIN_PATIENTS - 1 + centres * len(trimmed)
    return np.interp(probabilities, rank / len(observed), knots)


def _decode_column(column: Column, values: Floats) -> Floats | pd.Categorical[Any]:
    """Return numbers unchanged, and indices as a categorical of only the labels that occur."""
    if not column.labels:
        return values
    codes, labels = np.nan_to_num(values, nan=-1).astype(int), pd.Index(column.labels, dtype=object)
    categorical = pd.Categorical.from_codes(codes, labels, ordered=column.kind == "ordered")
    return categorical.remove_unused_categories()
