"""The table that a user passes to a pipeline, before its transformers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from orsf_ref.core.arrays import Floats
from orsf_ref.inputs import Column
from orsf_ref.inputs.tables import open_table
from orsf_ref.utils.unwrap import unwrap_model


@dataclass(frozen=True, eq=False)
class PipelineInput:
    """A fitted `model` that has transformers, and its input `X`, a frame or an array."""

    model: Any
    X: Any

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the columns of `X`."""
        table = open_table(self.X)
        return table.names or tuple(f"x{index}" for index in range(table.shape[1]))

    def read_variable(self, index: int) -> tuple[Column, Floats]:
        """Describe a column, and return its numbers or category indices, with NaN where missing."""
        values, name = self._read_column(index), self.names[index]
        if values.dtype.kind in "iuf":
            return Column(name, "numeric", (), None, 0), values.to_numpy(float, na_value=np.nan)
        codes, labels = values.factorize(sort=True)
        categories: list[Any] = labels.tolist()
        column = Column(name, "unordered", tuple(categories), None, 0)
        return column, np.where(codes < 0, np.nan, codes)

    def transform_edited(self, point: Mapping[int, Any]) -> Any:
        """Return what the forest receives when each column in `point` has the value given there."""
        if isinstance(X := self.X, pd.DataFrame):
            X = X.copy()
            for index, value in point.items():
                dtype = None if X.dtypes.iloc[index].kind in "iuf" else X.dtypes.iloc[index]
                X[X.columns[index]] = pd.Series(value, X.index, dtype)
        elif nw.dependencies.is_into_dataframe(X):
            columns = (nw.lit(value).alias(self.names[index]) for index, value in point.items())
            X = nw.from_native(X, eager_only=True).with_columns(columns).to_native()
        else:
            X = np.array(X, float if open_table(X).is_numeric.all() else object)
            X[:, list(point)] = np.array(list(point.values()), object)
        return unwrap_model(self.model, X)[1]

    def _read_column(self, index: int) -> pd.Series[Any]:
        if isinstance(self.X, pd.DataFrame):
            return self.X.iloc[:, index]
        if nw.dependencies.is_into_dataframe(self.X):
            values = nw.from_native(self.X, eager_only=True)[:, index].to_list()
        else:
            values = [row[index] for row in self.X]
        return pd.Series(values)
