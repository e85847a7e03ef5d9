"""Score the forest beside the Cox model, and say which is better."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from orsf_ref import metrics
from orsf_ref.cli.report.describe import format_horizon
from orsf_ref.cli.report.sample import Sample
from orsf_ref.cli.scores import format_interval
from orsf_ref.core.arrays import Floats
from orsf_ref.plots.accuracy import METRIC_LABELS

FOREST, COX, DIFFERENCE = "Forest", "Cox", "Forest \N{MINUS SIGN} Cox"
HORIZON_METRICS = "auc", "uno_c", "brier", "ipa", "observed_expected", "calibration_slope", "ici"
COMPARED_METRICS = {
    "harrell_c": ("Harrell's C", 1),
    "auc": ("the AUC", 1),
    "brier": ("the Brier score", -1),
}
"""The metrics that decide which model is better: each one's name, and the sign of a gain."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """The predictions of one cause for one file, by the forest and any Cox model."""

    sample: Sample
    cause: Hashable
    times: Sequence[float]
    cox_risk: Floats | None
    """(rows of the file, times)"""

    @cached_property
    def risks(self) -> dict[str, Floats]:
        """Each model's (rows of `sample`, times) risks."""
        sample = self.sample
        forest_risk = sample.assessment.predictions.predict_risk(
            self.times, cause=self.cause, given_survival_to=sample.landmark
        )
        risks = {FOREST: forest_risk, COX: self.cox_risk}
        return {name: risk[sample.indices] for name, risk in risks.items() if risk is not None}

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows of `Evaluation.scores`, with the paired differences as the model DIFFERENCE."""
        scorer = self.sample.assessment.scorer
        ranking = {FOREST: np.nan_to_num(scorer.predictions.predict(cause=self.cause))}
        if self.cox_risk is not None:  # A risk, unlike a mortality, has one scale in all folds.
            ranking = {COX: self.cox_risk[:, -1], **ranking}
        overall = metrics.evaluate_concordance(
            scorer.y, ranking, sample_weight=scorer.weight, cause=self.cause, groups=scorer.subject
        )
        at_horizons = metrics.evaluate_models(
            risks=dict(reversed(self.risks.items())),  # The first model is the reference.
            times=self.times,
            metrics=HORIZON_METRICS,
            **self.sample.get_metric_arguments(self.cause),
        )
        tables = [overall.scores, at_horizons.scores]
        if self.cox_risk is not None:
            tables += [each.contrasts.assign(model=DIFFERENCE) for each in (overall, at_horizons)]
        return pd.concat(tables, ignore_index=True)

    @property
    def columns(self) -> list[str]:
        """The values of `model` in `scores`."""
        return [FOREST] if self.cox_risk is None else [FOREST, COX, DIFFERENCE]

    def format_score(self, model: str, metric: str, time: float | None = None) -> str:
        """Format one score with its interval. Brier scores differ least, so get more digits."""
        rows = self.scores[(self.scores["model"] == model) & (self.scores["metric"] == metric)]
        rows = rows if time is None else rows[rows["time"] == time]
        estimate, lower, upper = rows[["estimate", "lower", "upper"]].iloc[0]
        return format_interval(estimate, lower, upper, "z.4f" if metric == "brier" else "z.3f")


type ScoreRows = list[tuple[str, list[str]]]


def tabulate_scores(comparisons: Sequence[Comparison]) -> dict[float | None, ScoreRows]:
    """Return each metric's label and cells: for the whole follow-up (None), and each horizon."""
    names: dict[float | None, Sequence[str]] = {None: ["harrell_c"]}
    names |= dict.fromkeys(comparisons[0].times, HORIZON_METRICS)
    columns = [(each, model) for each in comparisons for model in each.columns]
    return {
        time: [
            (METRIC_LABELS[name], [c.format_score(model, name, time) for c, model in columns])
            for name in names[time]
        ]
        for time in names
    }


def describe_differences(scores: pd.DataFrame) -> str:
    """Say in which of `COMPARED_METRICS` the interval of the paired difference excludes 0."""
    gains: dict[str, list[str]] = {"forest": [], "Cox model": []}
    rows = scores[(scores["model"] == DIFFERENCE) & scores["metric"].isin(COMPARED_METRICS)]
    for row in rows.to_dict("records"):
        name, sign = COMPARED_METRICS[row["metric"]]
        if row["lower"] > 0 or row["upper"] < 0:
            at_time = "" if np.isnan(row["time"]) else f" at {format_horizon(row['time'])}"
            gains["forest" if sign * row["estimate"] > 0 else "Cox model"].append(name + at_time)
    sentences = [
        f"The {model} is better in {_join_names(names)}." for model, names in gains.items() if names
    ]
    if not sentences:
        return (
            "The Cox model matches the forest: these data show no difference in Harrell's C, the "
            "AUC or the Brier score."
        )
    if sum(map(len, gains.values())) < len(rows):
        sentences.append("In the other comparisons of C, AUC and Brier score, the two match.")
    return " ".join(sentences)


def _join_names(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
