"""A fitted forest in a few lines of text."""

from collections.abc import Iterable

import numpy as np

from orsf_ref.ensemble.fitted_forest import FittedForest
from orsf_ref.utils.text import format_list, format_table


def format_summary(fitted: FittedForest) -> str:
    """Describe the data, the settings and the size of the trees."""
    forest, training, encoding = fitted.trees, fitted.training, fitted.encoding
    settings = [block.settings for block in forest.blocks]
    leaves = np.concatenate([block.n_leaves for block in forest.blocks])
    weighted = ", with case weights" if training.weighted else ""
    lines = {
        "Rows": f"{training.n_rows:,}{weighted}",
        "Events": f"{training.n_events:,}",
        "Longest follow-up": f"{forest.max_time:g}",
        "Predictors": f"{len(encoding.columns):,} ({len(encoding.source):,} once encoded)",
        "Trees": f"{forest.n_trees:,}",
        "Leaves per tree": f"{leaves.mean():,.1f} (from {leaves.min():,} to {leaves.max():,})",
        "Solver": str(fitted.solver),
        "Columns per node": _join_distinct(f"up to {s.max_features}" for s in settings),
        "Split rule": _join_distinct(
            f"{s.split_rule} >= {s.min_split_statistic:g}" for s in settings
        ),
        "Minimum leaf size": _join_distinct(str(s.min_samples_leaf) for s in settings),
        "Seed": _join_distinct(str(block.seed) for block in forest.blocks),
        "Backend": fitted.backend_name,
    }
    if forest.causes:
        lines["Events"] += f", of the causes {format_list(list(forest.causes))}"
    if forest.follow_up:
        lines["Rows"] += f", with entry times, of {forest.follow_up.outcome.n_subjects:,} subjects"
    if settings[0].paired_samples:
        lines["Trees"] += ", on matched halves for confidence intervals"
    if fitted.trials is not None:
        n_kept = np.count_nonzero(fitted.trials["kept"])
        lines["Tuned"] = (
            f"{n_kept:,} of {len(fitted.trials):,} candidate settings, selected out of bag"
        )
    if fitted.oob_score is not None:
        lines["Out-of-bag C"] = f"{fitted.oob_score:.3f}"
    exported = ": an exported model, fitted to synthetic rows" if fitted.is_exported else ""
    kind = "forest for competing risks" if forest.causes else "survival forest"
    return f"Oblique random {kind}{exported}\n{format_table(lines.items())}"


def _join_distinct(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(texts))
