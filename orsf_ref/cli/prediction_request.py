"""What `orsf predict` computes for each row, and the names of the output's columns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Self

import click
import numpy as np

from orsf_ref.base import BaseForest
from orsf_ref.cli.output import format_time
from orsf_ref.core.arrays import Floats
from orsf_ref.ensemble.prediction_spec import KINDS, PredictionSpec, find_cause_number
from orsf_ref.inputs.times import check_start_times
from orsf_ref.perturbation.outputs import list_causes
from orsf_ref.predictions import Predictions


@dataclass(frozen=True)
class PredictionRequest:
    """A kind of prediction, for some of a model's competing risks or for any event."""

    spec: PredictionSpec
    causes: tuple[Hashable, ...]
    """The labels of the causes that get columns: none, the one of `spec`, or all."""
    level: float | None = field(default=None, kw_only=True)
    """The confidence level of the limits that follow each prediction; None for no limits."""

    @classmethod
    def parse(
        cls,
        forest: BaseForest,
        kind: str | None,
        times: list[float],
        cause: Hashable,
        level: float | None = None,
    ) -> Self:
        """Validate --kind, --times, --cause and --interval."""
        spec_kind = next((name for name in KINDS if name.replace("_", "-") == kind), None)
        spec = PredictionSpec.parse(spec_kind, times or None, forest.time_limit_)
        causes = forest.forest_.causes
        if level is not None and spec.kind not in ("risk", "survival"):
            raise click.UsageError("--interval needs --times, and --kind risk or survival.")
        if level is not None and not forest.forest_.blocks[0].settings.paired_samples:
            raise click.UsageError("--interval needs a model fitted with --confidence-intervals.")
        if cause is not None:
            return cls(spec.select_cause(find_cause_number(cause, causes)), (cause,), level=level)
        if spec.kind == "time_lost" and not causes:
            raise click.UsageError(
                "--kind time-lost needs a model with --competing-risks. Use --kind restricted-mean."
            )
        return cls(spec, list_causes(spec, forest.forest_), level=level)

    def get_column_names(self) -> list[str]:
        """Return a name for each column of `evaluate`."""
        kind = self.spec.kind
        names = [f"{kind}_{format_time(time)}" for time in self.spec.times] or [kind]
        names = [f"{name}_cause_{cause}" for cause in self.causes for name in names] or names
        suffixes = [""] if self.level is None else ["", "_lower", "_upper"]
        return [name + suffix for name in names for suffix in suffixes]

    def evaluate(self, predictions: Predictions, start: float | Floats | None) -> Floats:
        """Return the predictions given survival to `start`, with any limits, as (rows, columns)."""
        values = self._predict(predictions, start)
        if self.level is None:
            return values
        intervals = [
            predictions.predict_risk_interval(self.spec.times, self.level, cause=cause)
            for cause in self.causes or [None]
        ]
        lower, upper = np.concatenate(intervals, axis=2)
        if self.spec.kind == "survival":
            lower, upper = 1 - upper, 1 - lower
        return np.stack([values, lower, upper], axis=2).reshape(len(values), -1)

    def _predict(self, predictions: Predictions, start: float | Floats | None) -> Floats:
        n_rows, limit = predictions.n_results, predictions.time_limit
        starts = None if start is None else check_start_times(start, n_rows, limit)
        if self.causes and not self.spec.cause:
            return predictions.evaluate_causes(self.spec.select_cause(1), starts).reshape(
                n_rows, -1
            )
        return predictions.evaluate(self.spec, starts)
