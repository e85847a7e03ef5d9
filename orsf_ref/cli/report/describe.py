"""Summarize the data by those counts, percentages and quartiles that rest on enough patients."""

from typing import Any

import numpy as np
import pandas as pd

from orsf_ref.cli.report.disclosure import Patients
from orsf_ref.core.arrays import Floats

MAX_PREDICTORS = 200
MAX_CATEGORIES = 8
MAX_DISCRETE_VALUES = 10
SUPPRESSED = "suppressed"

_MODEL_SETTINGS = (
    *("Oblique", "Predictors", "Trees", "Leaves per tree", "Solver", "Columns per node"),
    *("Split rule", "Minimum leaf size", "Seed", "Backend", "Tuned"),
)


def describe_predictor(column: pd.Series[Any], patients: Patients) -> tuple[str, str, str]:
    """Return a predictor's name, a summary of its values, and its count of missing values."""
    is_missing = column.isna().to_numpy()
    is_count_safe = patients.is_safe_count(is_missing)
    if not patients.are_enough(~is_missing):
        summary = "" if is_missing.all() else SUPPRESSED
    elif isinstance(column.dtype, pd.CategoricalDtype) or column.dropna().isin([0, 1]).all():
        if is_count_safe:
            summary = _format_percentages(column[~is_missing], patients[~is_missing])
        else:  # Percentages of the observed values would imply their number.
            summary = _format_percentages(column.fillna(column.mode().iloc[0]), patients)
    else:
        summary = _format_quartiles(column.dropna().to_numpy(), patients[~is_missing])
    return str(column.name), summary, f"{is_missing.sum():,}" if is_count_safe else SUPPRESSED


def select_grid(column: pd.Series[Any], patients: Patients) -> list[Any]:
    """Return the values at which to plot an effect: common values, or else round numbers."""
    codes, distinct = column.factorize(sort=True)
    if isinstance(column.dtype, pd.CategoricalDtype) or len(distinct) <= MAX_DISCRETE_VALUES:
        return list(distinct[patients.find_common_codes(codes)])
    values = column.to_numpy()
    quantiles = np.nanquantile(values, np.linspace(0.05, 0.95, 19))
    if not (safe := [q for q in quantiles if patients.is_safe_quantile(values, q)]):
        return []
    is_integer = bool((np.asarray(distinct) % 1 == 0).all())
    return list(list_round_numbers(safe[0], safe[-1], 24, is_integer))


def list_round_numbers(
    lower: float, upper: float, max_count: int, is_integer: bool = False
) -> Floats:
    """Return evenly spaced round numbers from `lower` to `upper`, in at most `max_count` steps.

    >>> list_round_numbers(0.07, 0.52, max_count=6).tolist()
    [0.1, 0.2, 0.3, 0.4, 0.5]
    """
    from matplotlib.ticker import MaxNLocator

    locator = MaxNLocator(max_count, integer=is_integer, steps=[1, 2, 2.5, 5, 10])
    values = np.unique([float(f"{x:.12g}") for x in locator.tick_values(lower, upper)])
    return values[(lower <= values) & (values <= upper)]


def describe_model(summary: str) -> str:
    """Keep the lines of a forest's `summary` that are about its settings, and not its patients."""
    lines = map(str.strip, summary.splitlines())
    return "\n".join(line for line in lines if line.startswith(_MODEL_SETTINGS))


def format_number(value: float) -> str:
    """Format a number with about three significant digits.

    >>> format_number(1826.25), format_number(0.012345), format_number(2.0)
    ('1,826', '0.0123', '2')
    """
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def format_horizon(time: float) -> str:
    """Format a horizon or a landmark with up to six significant digits.

    >>> format_horizon(1826.25), format_horizon(60 / 12.0000001), format_horizon(2e6)
    ('1,826.25', '5', '2,000,000')
    """
    return f"{time:,.0f}" if time >= 1e5 else f"{time:,.6g}"


def _format_percentages(column: pd.Series[Any], patients: Patients) -> str:
    """List the common categories. The others are pooled, with more until the pool is large."""
    codes, labels = column.factorize(sort=True)
    counts = np.bincount(codes)
    shown = sorted(patients.find_common_codes(codes), key=lambda code: -counts[code])
    del shown[MAX_CATEGORIES:]
    while not patients.is_safe_count(np.isin(codes, shown)):
        shown.pop()
    if not shown:
        return SUPPRESSED
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return f"1: {column.mean():.0%}"
    cells = [(labels[code], counts[code]) for code in sorted(shown)]
    if n_pooled := len(codes) - counts[shown].sum():
        cells.append(("all others", n_pooled))
    return "; ".join(f"{label}: {count / len(codes):.0%}" for label, count in cells)


def _format_quartiles(values: Floats, patients: Patients) -> str:
    """Format the median and the quartiles. Four digits are not grouped, since they may be a year.

    >>> _format_quartiles(np.arange(1963.0, 2004), Patients(np.arange(41)))
    '1983 (1973 to 1993)'
    """

    def format_value(value: float) -> str:
        return format_number(value).replace(",", "" if abs(value) < 10_000 else ",")

    lower, median, upper = (
        format_value(quantile) if patients.is_safe_quantile(values, quantile) else SUPPRESSED
        for quantile in np.quantile(values, [0.25, 0.5, 0.75])
    )
    return SUPPRESSED if median == SUPPRESSED else f"{median} ({lower} to {upper})"
