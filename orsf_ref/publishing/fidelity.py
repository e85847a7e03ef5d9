"""How closely an exported model reproduces the exact model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from orsf_ref.core.arrays import Floats
from orsf_ref.utils.text import format_list, format_table


@dataclass(frozen=True)
class Fidelity:
    """The two models' risks compared on the training patients, at the median knot."""

    time: float
    """The horizon of the risks, which is near the median event time."""
    mean_difference: float
    """The mean absolute difference in risk."""
    percentile_95_difference: float
    """The 95th percentile of the absolute difference in risk."""
    correlation: float
    """Pearson's correlation of the risks; NaN if either model predicts a constant.

    With competing risks, it is the minimum over the causes, and the differences are of all causes.
    """
    reduced_columns: tuple[str, ...] = ()
    """The names of the columns that lost rare categories."""
    start: float | None = None
    """With entry times, the `given_survival_to` of the risks."""

    @classmethod
    def measure(cls, time: float, exact: Floats, exported: Floats) -> Self:
        """Compare two models' (rows, causes) risks at `time`."""
        difference = np.abs(exact - exported)
        correlations = [
            np.corrcoef(pair)[0, 1] if np.ptp(pair, axis=1).all() else np.nan
            for pair in np.stack([exact.T, exported.T], axis=1)
        ]
        correlation = float(np.min(correlations))
        return cls(
            time, float(difference.mean()), float(np.quantile(difference, 0.95)), correlation
        )

    def __str__(self) -> str:
        lines = {
            "Mean absolute difference": f"{self.mean_difference:.3f}",
            "95th percentile": f"{self.percentile_95_difference:.3f}",
            "Correlation": f"{self.correlation:.3f}",
        }
        title = f"Fidelity to the exact model: the training patients' risks at time {self.time:.4g}"
        if self.start is not None:
            title += f", given survival to {self.start:.4g}"
        text = f"{title}\n{format_table(lines.items())}"
        if self.reduced_columns:
            names = format_list(self.reduced_columns, max_count=len(self.reduced_columns))
            text += f"\nColumns that lost rare categories: {names}."
        return text
