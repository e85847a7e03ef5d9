"""Prediction tasks, and reading them from CSV files."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from orsf_ref import survival_target

type SurvivalTarget = NDArray[np.void]

# CSV cannot mark a column as ordinal. These are, and their categories sort in that order.
ORDINAL_COLUMNS = {"pbc": "stage", "gbsg2": "tgrade"}


@dataclass(frozen=True)
class Task:
    """A cohort, whose numeric and categorical predictors may have missing values."""

    name: str
    X: pd.DataFrame
    y: SurvivalTarget

    @classmethod
    def from_table(cls, name: str, table: pd.DataFrame) -> Task:
        """Take the outcome from `time` and `status`. The other columns are the predictors."""
        if not {"time", "status"} <= set(table.columns):
            raise ValueError(f"The task {name} needs the columns time and status.")
        X = table.drop(columns=["time", "status"]).reset_index(drop=True)
        for column in X.select_dtypes(exclude="number"):
            X[column] = pd.Categorical(X[column], ordered=ORDINAL_COLUMNS.get(name) == column)
        return cls(name, X, survival_target(table["time"], table["status"]))

    def compute_fingerprint(self) -> str:
        """Return a short hash of the values, so that results are not resumed on other data."""
        table = self.X.astype(dict.fromkeys(self.X.select_dtypes("number"), np.float32))
        row_hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
        outcome = self.y["time"].astype(np.float32).tobytes() + self.y["event"].tobytes()
        return "x" + hashlib.sha256(row_hashes.tobytes() + outcome).hexdigest()[:7]


def read_tasks(directory: Path | str) -> list[Task]:
    """Read each CSV file in `directory` as a task of that name. Empty cells are missing values."""
    paths = sorted(Path(directory).glob("*.csv"))
    if not paths:
        raise ValueError(f"There is no CSV file in {directory}.")
    return [Task.from_table(path.stem, pd.read_csv(path)) for path in paths]
