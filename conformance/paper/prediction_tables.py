"""The results of the prediction study, as Markdown."""

import pandas as pd

from paper import summaries
from paper.learners import LEARNERS
from paper.markdown import format_bullets, format_number, format_signed, format_table
from paper.summaries import METRICS, SPLIT, compute_learner_means, compute_published_means


def describe_extent(rows: pd.DataFrame) -> str:
    """State the numbers of tasks and of splits in `rows`."""
    return f"{rows['task'].nunique()} tasks and {rows.groupby(SPLIT).ngroups} splits in all"


def format_means(rows: pd.DataFrame) -> str:
    """Tabulate each learner's means, and those published for the same tasks."""
    ours = compute_learner_means(rows).sort_values(["ipa", "cstat"], ascending=False)
    sources = ours, compute_published_means(rows).reindex(ours.index)
    lines = [
        [name, *(format_number(means.at[name, metric]) for metric in METRICS for means in sources)]
        for name in ours.index
    ]
    return format_table(["Learner", *_repeat_for_metrics("{}", "Published {}")], lines)


def format_tasks(results: pd.DataFrame) -> str:
    """Tabulate `fast`, aorsf and the paper on each task. A z beyond 2 is bold."""
    lines: dict[object, list[object]] = {}
    for metric in METRICS:
        for task, row in summaries.compare_tasks(results, metric).iterrows():
            z = format_signed(row["z"], 1)
            means = [format_number(row[name]) for name in ("fast", "aorsf", "published")]
            lines.setdefault(task, [task]).extend([*means, f"**{z}**" if abs(row["z"]) > 2 else z])
    header = _repeat_for_metrics("{}: fast", "aorsf", "published", "z")
    return format_table(["Task", *header], lines.values())


def format_posterior(posterior: pd.DataFrame, rows: pd.DataFrame) -> str:
    """Tabulate the posterior differences from `fast`, and those published for the same tasks."""
    published = summaries.compute_published_differences(rows)
    fits = posterior.set_index(["learner", "metric"]).to_dict("index")

    def format_cells(name: str, metric: str) -> list[str]:
        if not (fit := fits.get((name, metric))):
            return ["-"] * 3
        mean, lower, upper = (format_signed(fit[column]) for column in ("mean", "lower", "upper"))
        probability = format_number(fit["equivalent"], 2)
        return [f"{mean} ({lower}, {upper})", probability, format_signed(published[metric][name])]

    lines = [
        [name, *format_cells(name, "ipa"), *format_cells(name, "cstat")] for name in published.index
    ]
    header = _repeat_for_metrics("{} less fast's", "Equivalent", "Published")
    return format_table(["Learner", *header], lines)


def format_reversals(rows: pd.DataFrame) -> str:
    """List the published orders of two learners that do not hold in `rows`."""
    ours = compute_learner_means(rows).drop("aorsf", errors="ignore")
    published, items = compute_published_means(rows), []
    for metric, title in METRICS.items():
        pairs = summaries.find_reversals(ours[metric].dropna(), published[metric].dropna())
        for higher in dict.fromkeys(b for _, b in pairs):
            lower = ", ".join(a for a, b in pairs if b == higher)
            items.append(f"{title}: {higher} is ahead of {lower}.")
    return format_bullets(items)


def format_coverage(results: pd.DataFrame) -> str:
    """Tabulate each learner's library, its errors, and its numbers of tasks and splits."""
    lines = []
    for name in LEARNERS:
        rows = results[results["learner"] == name]
        successful = summaries.select_successful(rows)
        errors = rows[rows["status"] != "ok"].value_counts(["status", "note"]).reset_index()
        notes = "; ".join(f"{n} {status}: {note}" for status, note, n in errors.to_numpy())
        library = ", ".join(successful["library"].unique()) or "-"
        problems = notes or ("-" if len(rows) else "not run")
        lines.append([name, library, problems, successful["task"].nunique(), len(successful)])
    return format_table(["Learner", "Library", "Problems", "Tasks", "Splits in all"], lines, 3)


def format_seconds(timings: pd.DataFrame) -> str:
    """Tabulate the seconds to fit and to predict, summed over tasks, and the published ones."""
    rows, columns = summaries.select_common_splits(timings), ["fit_seconds", "predict_seconds"]
    ours = compute_learner_means(rows, columns) * rows["task"].nunique()
    published = summaries.read_published_prediction(set(rows["task"])).groupby("learner")
    total = ours.sum(axis=1).sort_values()
    lines = [
        [
            name,
            *(format_number(ours.at[name, column], 2) for column in columns),
            format_number(total[name] / total["fast"], 1),
            *(format_number(published[column].sum().get(name), 2) for column in columns),
        ]
        for name in total.index
    ]
    header = ["Fit", "Predict", "Both, over fast's", "Published fit", "Published predict"]
    return format_table(["Learner", *header], lines)


def _repeat_for_metrics(*templates: str) -> list[str]:
    return [template.format(title) for title in METRICS.values() for template in templates]
