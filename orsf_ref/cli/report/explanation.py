"""The importance and the effects of the predictors, for one cause."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from orsf_ref.cli.report.describe import select_grid
from orsf_ref.cli.report.sample import Sample
from orsf_ref.effects.dependence import compute_partial_dependence
from orsf_ref.importance.ranking import compute_ranking
from orsf_ref.importance.scoring import resolve_scoring
from orsf_ref.perturbation.outputs import parse_output
from orsf_ref.plots.figure import format_label

MAX_LISTED = 30
N_RESAMPLES = 10
"""Half the library's default, since they take most of a report's time. The ranks allow for it."""


@dataclass(frozen=True)
class Explanation:
    """What a report shows about the predictors."""

    ranking: pd.DataFrame
    """The result of `importance.rank_variables`."""
    listed: pd.DataFrame
    """The rows that are shown: the ranked ones, and if all fit, the others in the file's order."""
    effects: dict[str, pd.DataFrame]
    unplotted: list[str]
    """The predictors whose values are too rare to be plotted."""

    @classmethod
    def compute(
        cls, sample: Sample, cause: Hashable, times: Sequence[float], n_effects: int
    ) -> Self:
        """Rank the predictors on all rows, and average the top `n_effects` over `sample`."""
        rows, X = sample.assessment.scored_rows, sample.assessment.data.X
        score = resolve_scoring("concordance_index", cause)
        ranking = compute_ranking(rows, score=score, n_resamples=N_RESAMPLES)
        names = list(ranking.dropna(subset="rank").index[:MAX_LISTED])
        if len(ranking) <= MAX_LISTED:
            names += [name for name in X.columns if name not in names]

        if sample.landmark is not None:
            rows = replace(rows, row_mask=np.isin(np.arange(len(X)), sample.indices))
        spec = parse_output(rows.forest, "risk", times, cause, sample.landmark)
        listed, effects = ranking.loc[names], {}
        selected = listed.sort_values(["rank", "importance"], ascending=[True, False])[:n_effects]
        names = [name for name in names if name in selected.index]
        for name in names:
            grid = select_grid(X[name].iloc[sample.indices], sample.patients)
            if len(grid) > 1:
                table = compute_partial_dependence(rows, {name: grid}, spec)
                # As categories, two values are drawn without a line through values that nobody has.
                is_two_valued = len(grid) == 2 and X[name].dtype.kind in "iuf"
                effects[name] = table.rename(format_label, level=0) if is_two_valued else table
        unplotted = [name for name in names if name not in effects]
        return cls(ranking, listed, effects, unplotted)
