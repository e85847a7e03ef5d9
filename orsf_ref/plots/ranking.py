"""A bar chart of variable importance."""

from typing import Any

import pandas as pd

from orsf_ref.core.options import require_integer
from orsf_ref.plots.figure import PLAIN_TEXT, Axes, format_label, resolve_axes

_AXIS_LABELS: dict[object, str] = {
    "combined": "Combined importance (drop in score)",
    "negation": "Negation importance (drop in score)",
    "permutation": "Permutation importance (drop in score)",
    "anova": "ANOVA importance (fraction of p < 0.01)",
    None: "Importance",
}


def importance(
    values: pd.Series | pd.DataFrame, *, n_variables: int = 20, ax: Axes | None = None
) -> Axes:
    """Draw a bar for the `n_variables` largest values in a result of `orsf_ref.importance`.

    For a table from `rank_variables`, each bar has whiskers of one standard error. Variables
    without a rank follow in grey and by name if there is room for all, and are otherwise omitted.
    """
    require_integer("n_variables", n_variables, 1)
    if isinstance(values, pd.Series):
        top, method = values.nlargest(n_variables), values.name
        title = f"Top {len(top):,} of {len(values):,}" if len(top) < len(values) else ""
        style: dict[str, Any] = {}
    elif isinstance(values, pd.DataFrame) and {"importance", "standard_error", "rank"} <= {*values}:
        is_ranked = values["rank"].notna()
        table = values[is_ranked].sort_values("rank").head(n_variables)
        colours = ["C0"] * len(table)
        if len(values) <= n_variables:
            noise = values[~is_ranked].sort_index(key=lambda names: names.astype(str))
            table, colours = pd.concat([table, noise]), colours + ["0.8"] * len(noise)
        top, method = table["importance"], values.columns.name
        title = f"{is_ranked.sum():,} of {len(values):,} can be distinguished from noise"
        style = {"color": colours or None, "xerr": table["standard_error"], "ecolor": "0.2"}
    else:
        raise TypeError(
            f"Expected a Series or a table from orsf_ref.importance; got {type(values).__name__}."
        )
    ax = resolve_axes(ax, height=1.2 + 0.22 * len(top))
    ax.barh(range(len(top)), top.to_numpy(), height=0.7, **style)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.set_yticks(range(len(top)), [format_label(name) for name in top.index], **PLAIN_TEXT)
    ax.set_ylim(len(top) - 0.4, -0.6)
    ax.set_xlabel(_AXIS_LABELS.get(method, format_label(method)), **PLAIN_TEXT)
    ax.set_title(title, loc="left", fontsize="medium")
    return ax
