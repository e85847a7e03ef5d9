"""Read one value per row from any container, with errors that name the column and the row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orsf_ref.core.arrays import Bools, Floats


def describe_column(role: str, name: object) -> str:
    """Return the subject of an error message about a column, whose `name` may be None."""
    return f"The {role} column" if name in (None, "") else f"The {role} column {name!r}"


def read_labels(column: Any) -> NDArray[Any]:
    """Return `column` as an array. No label changes type, so that distinct labels stay distinct."""
    if len(getattr(column, "shape", ())) <= 1:
        for method in ("to_pylist", "to_list", "tolist"):  # Arrow; pandas and polars; NumPy.
            if hasattr(column, method):
                column = getattr(column, method)()
                break
    if isinstance(column, list | tuple):
        return np.fromiter(column, dtype=object)  # A tuple stays one label.
    return np.asarray(column)


def read_numbers(column: Any, subject: str, hint: str = "") -> Floats:
    """Return a column as a new vector of floats, with NaN where missing."""
    values = np.asarray(column)
    if values.ndim != 1:
        raise ValueError(f"{subject} must have one value for each row; got shape {values.shape}.")
    if values.dtype.kind in "mM":
        raise ValueError(
            f"{subject} holds dates or durations. Give numbers, such as days of follow-up."
        )
    if values.dtype.kind == "c":
        raise ValueError(f"{subject} holds complex numbers. Complex data not supported.")
    if values.dtype.kind not in "biuf":
        import pandas as pd

        values = np.where(pd.isna(values), np.nan, values.astype(object))
    try:
        with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN, which sets that flag.
            numbers = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{subject} must hold numbers: {error}.{hint}") from None
    numbers[np.isnan(numbers)] = np.nan
    if isinstance(column, np.ma.MaskedArray):
        numbers[np.ma.getmaskarray(column)] = np.nan
    return numbers


def read_non_negative(column: Any, subject: str) -> Floats:
    """Return a column as a new vector of finite floats, from 0 up."""
    values = read_numbers(column, subject)
    reject_rows(
        subject, values, missing=np.isnan(values), infinite=np.isinf(values), negative=values < 0
    )
    values += 0.0  # -0.0 becomes 0.0, so that equal data have equal bits.
    return values


def reject_rows(subject: str, values: Floats, **problems: Bools) -> None:
    """Raise an error for the first of the `problems` whose mask selects a row."""
    for problem, rows in problems.items():
        if rows.any():
            raise ValueError(
                f"{subject} is {problem} in {rows.sum():,} row(s), "
                f"first at position {rows.argmax()} ({values[rows][0]:g})."
            )
