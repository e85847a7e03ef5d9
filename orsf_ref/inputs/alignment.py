"""Rows match by position, so a pandas index that implies another order is an error."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import narwhals as nw
from narwhals import dependencies


def require_same_order(**arguments: Any) -> None:
    """Reject two pandas objects whose indexes hold the same labels in different orders.

    Indexes with different labels imply no order: one of them may have been reset.
    """
    indexes = {
        name: index for name, value in arguments.items() if (index := _get_index(value)) is not None
    }
    for (first, a), (second, b) in combinations(indexes.items(), 2):
        comparable = len(a) == len(b) and a.nlevels == b.nlevels
        if comparable and not a.equals(b) and a.isin(b).all() and b.isin(a).all():
            raise ValueError(
                f"{first} and {second} have the same index labels in different orders, but rows "
                f"are matched by position. To match them by label, pass "
                f"{second}.loc[{first}.index]. If the positions are right, pass "
                f"{second}.set_axis({first}.index)."
            )


def unwrap_narwhals(value: Any) -> Any:
    """Return the native object inside a narwhals frame or series, and any other value unchanged."""
    return (
        value.to_native() if isinstance(value, nw.DataFrame | nw.LazyFrame | nw.Series) else value
    )


def _get_index(value: Any) -> Any:
    """Return the pandas index of a frame or a Series, or of a dict's first Series; else None."""
    if isinstance(value, Mapping):
        columns = map(unwrap_narwhals, value.values())
        value = next(filter(dependencies.is_pandas_series, columns), None)
    value = unwrap_narwhals(value)
    is_pandas = dependencies.is_pandas_dataframe(value) or dependencies.is_pandas_series(value)
    return value.index if is_pandas else None
