"""Calibration and decision curves, at those points that rest on enough patients."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from orsf_ref import metrics
from orsf_ref.cli.report.accuracy import FOREST, Comparison
from orsf_ref.cli.report.describe import list_round_numbers
from orsf_ref.cli.report.sample import Sample, mark_events
from orsf_ref.core.arrays import Floats
from orsf_ref.metrics.curves import TREAT_ALL

EVENTS_PER_GROUP = 20
MAX_CURVE_POINTS, MAX_THRESHOLDS = 100, 25


@dataclass(frozen=True)
class HorizonRisks:
    """Each model's risks of `cause` by `horizon`, for the rows of `sample`."""

    sample: Sample
    cause: Hashable
    previous: float
    """The report's preceding horizon."""
    horizon: float
    risks: dict[str, Floats]

    @classmethod
    def select(cls, comparison: Comparison, index: int) -> HorizonRisks:
        """Take the horizon at `index`."""
        previous, horizon = [-np.inf, *comparison.times][index : index + 2]
        risks = {name: risk[:, index] for name, risk in comparison.risks.items()}
        return cls(comparison.sample, comparison.cause, previous, horizon, risks)

    def compute_calibration_groups(self) -> pd.DataFrame:
        """Return the forest's calibration table, with quantile groups merged until large enough."""
        sample, risk = self.sample, self.risks[FOREST]
        is_case = mark_events(sample.outcome, self.cause) & (sample.outcome.time <= self.horizon)
        n_groups = min(max(int(is_case.sum()) // EVENTS_PER_GROUP, 3), 10)
        fractions = np.arange(1, n_groups) / n_groups
        quantiles = np.quantile(risk, fractions, weights=sample.weight, method="inverted_cdf")
        group = np.digitize(risk, self._select_boundaries(risk, np.nextafter(quantiles, np.inf)))
        return pd.concat(
            metrics.calibration_table(
                survival=1 - risk[rows],
                times=[self.horizon],
                n_groups=1,
                **sample[rows].get_metric_arguments(self.cause),
            )
            for rows in (group == index for index in range(group.max() + 1))
        )

    def compute_calibration_curves(self) -> pd.DataFrame:
        """Return the smooth curves at the round risks that have enough patients on each side."""
        arguments = self.sample.get_metric_arguments(self.cause)
        curves = metrics.calibration_curve(risks=self.risks, times=[self.horizon], **arguments)
        tables = []
        for model, curve in curves.groupby("model", sort=False):
            at, risk = curve["predicted"].to_numpy(), self.risks[str(model)]
            grid = list_round_numbers(at[0], at[-1], MAX_CURVE_POINTS)
            grid = grid[[self.sample.patients.is_safe_quantile(risk, x) for x in grid]]
            values = {c: np.interp(grid, at, curve[c]) for c in ("estimate", "lower", "upper")}
            tables.append(pd.DataFrame({"predicted": grid, **values}).assign(model=model))
        return pd.concat(tables).assign(time=self.horizon).dropna()

    def compute_decision_curves(self) -> pd.DataFrame:
        """Return the net benefit at round thresholds; no row if no model has two of them."""
        grid = list_round_numbers(0, np.quantile(self.risks[FOREST], 0.99), MAX_THRESHOLDS)
        grid = grid[grid < 1]
        shown = {name: self._select_boundaries(risk, grid) for name, risk in self.risks.items()}
        shown = {name: thresholds for name, thresholds in shown.items() if len(thresholds) > 1}
        if FOREST not in shown:
            return pd.DataFrame()
        shown[TREAT_ALL] = list(grid[grid <= max(map(max, shown.values()))])
        scores = metrics.decision_curve(
            risks=self.risks,
            times=[self.horizon],
            thresholds=shown[TREAT_ALL],
            **self.sample.get_metric_arguments(self.cause),
        ).scores
        return pd.concat(
            scores[(scores["model"] == name) & scores["threshold"].isin(thresholds)]
            for name, thresholds in shown.items()
        )

    def _select_boundaries(self, risk: Floats, candidates: Iterable[float]) -> list[float]:
        """Return the `candidates` that leave enough patients below, between and above them."""
        boundaries, has_enough = [-np.inf], self.sample.has_enough_patients
        for boundary in candidates:
            parts = (boundaries[-1] <= risk) & (risk < boundary), risk >= boundary
            if all(has_enough(self.cause, self.previous, self.horizon, rows) for rows in parts):
                boundaries.append(boundary)
        return boundaries[1:]
