"""The results of the importance study, as Markdown."""

import pandas as pd

from paper import summaries
from paper.importance import C_COLUMNS
from paper.markdown import format_bullets, format_number, format_signed, format_table
from paper.summaries import SETTING, read_published_importance, select_successful
from paper.techniques import TECHNIQUES


def format_overall(results: pd.DataFrame, techniques: list[str]) -> str:
    """Tabulate the overall C of `techniques`, and the published one, in each setting."""
    lines = []
    for setting, rows in summaries.summarize_overall_c(results).groupby(SETTING):
        line = list(setting)
        for _, row in rows.set_index("technique").reindex(techniques).iterrows():
            line += [_format_estimate(row["mean"], row["sem"]), format_number(row["published"])]
        lines.append(line)
    header = [title for name in techniques for title in (name, "published")]
    return format_table(["n", "Correlation", *header], lines, 0)


def format_differences(results: pd.DataFrame) -> str:
    """Tabulate each technique's C less that of negation on the same data, over all settings."""
    differences = summaries.compare_with_negation(results).reindex(list(TECHNIQUES))
    published = read_published_importance().groupby("technique")["c_overall"].mean()
    lines = []
    for name, difference in differences.iterrows():
        rows = results[results["technique"] == name]
        successful = select_successful(rows)
        library = ", ".join(successful["library"].unique()) or "not run"
        error_counts = rows.loc[rows["status"] != "ok", "status"].value_counts()
        problems = ", ".join(f"{n} {status}" for status, n in error_counts.items()) or "-"
        estimate = f"{format_signed(difference['mean'])} ({format_number(difference['sem'])})"
        published_estimate = format_signed((published - published["negation"]).get(name))
        lines.append([name, library, problems, len(successful), estimate, published_estimate])
    header = ["Technique", "Library", "Problems", "Data sets", "C less negation's", "Published"]
    return format_table(header, lines, 3)


def format_classes(results: pd.DataFrame) -> str:
    """Tabulate C, overall and by class, for each setting and technique."""
    key_columns, lines = [*SETTING, "technique"], []
    published = read_published_importance().set_index(key_columns)["c_overall"]
    for key, rows in select_successful(results).groupby(key_columns):
        estimates = [_format_estimate(rows[name].mean(), rows[name].sem()) for name in C_COLUMNS]
        lines.append([*key, len(rows), format_number(published.get(key)), *estimates])
    titles = [name.removeprefix("c_").replace("_", " ").capitalize() for name in C_COLUMNS]
    return format_table(["n", "Correlation", "Technique", "Runs", "Published", *titles], lines, 3)


def format_seconds(timings: pd.DataFrame) -> str:
    """Tabulate the seconds to fit and measure in each setting, with the paper's in brackets."""
    ours, published = (
        rows.pivot_table(index="technique", columns=SETTING, values="seconds")
        for rows in (select_successful(timings), read_published_importance())
    )
    ours = ours.reindex(list(TECHNIQUES))
    published = published.reindex_like(ours).map(format_number, digits=1)
    cells = ours.map(format_number, digits=2) + " (" + published + ")"
    header = [f"n = {n}, correlation {rho}" for n, rho in ours.columns.to_numpy()]
    return format_table(["Technique", *header], cells.itertuples())


def format_reversals(results: pd.DataFrame, techniques: list[str]) -> str:
    """List the settings in which the order of `techniques` differs from the published order."""
    means, items = summaries.summarize_overall_c(results), []
    for (n, rho), rows in means[means["technique"].isin(techniques)].groupby(SETTING):
        ours, published = (
            ", ".join(rows.sort_values(column, ascending=False)["technique"])
            for column in ("mean", "published")
        )
        if ours != published:
            items.append(f"n = {n}, correlation {rho}: {ours}. Published: {published}.")
    return format_bullets(items)


def _format_estimate(mean: object, standard_error: object) -> str:
    return f"{format_number(mean)} ({format_number(standard_error)})"
