"""Means and differences of the results, always over the splits that the learners have in common."""

from collections.abc import Collection, Mapping
from itertools import permutations
from pathlib import Path

import pandas as pd

from paper.learners import LEARNERS
from paper.learners.learner import Learner
from paper.protocol import N_SPLITS
from paper.techniques import TECHNIQUES, Technique

METRICS = {"ipa": "IPA", "cstat": "C"}
SPLIT = ["task", "data", "run"]
SETTING = ["n", "max_correlation"]
EQUIVALENCE_MARGIN = 0.01
"""The paper treats a smaller difference as none."""


def select_successful(results: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have scores."""
    return results[results["status"] == "ok"]


def select_common_splits(results: pd.DataFrame) -> pd.DataFrame:
    """Return the splits that have scores for every learner that succeeded at least once."""
    rows = select_successful(results)
    return rows[rows.groupby(SPLIT)["learner"].transform("size") == rows["learner"].nunique()]


def select_designs(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return two balanced subsets: the learners that ran as often as `fast`, and all learners."""
    run_counts = results["learner"].value_counts()
    complete = results[results["learner"].map(run_counts) >= run_counts.get("fast", 0)]
    subsets = {"every split": complete, "every learner": results}
    return {design: select_common_splits(rows) for design, rows in subsets.items()}


def compute_learner_means(rows: pd.DataFrame, columns: Collection[str] = METRICS) -> pd.DataFrame:
    """Return each learner's mean over the tasks of its mean over the splits."""
    task_means = rows.groupby(["learner", "task"])[list(columns)].mean()
    return task_means.groupby("learner").mean()


def compute_published_means(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the published means over the tasks of `rows`; no means if a task is unpublished."""
    tasks = set(rows["task"])
    published = read_published_prediction(tasks)
    return compute_learner_means(published if set(published["task"]) == tasks else published[:0])


def compute_published_differences(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the published means less those of `fast`, for the other learners by descending IPA."""
    names = compute_learner_means(rows).sort_values("ipa", ascending=False).index.drop("fast")
    published = compute_published_means(rows)
    return (published - published.loc["fast"]).reindex(names)


def compare_tasks(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return by task the means of `fast`, aorsf and the paper, and the paper's standard error."""
    means = select_successful(results).pivot_table(index="task", columns="learner", values=metric)
    table = means.reindex(columns=["fast", "aorsf"])
    paper = read_published_prediction(table.index).query("learner == 'fast'").set_index("task")
    table["published"], table["error"] = paper[metric], paper[f"{metric}_sd"] / N_SPLITS**0.5
    table["z"] = (table["fast"] - table["published"]) / table["error"]
    return table.dropna(subset=["fast", "published"])


def find_reversals(ours: pd.Series[float], published: pd.Series[float]) -> list[tuple[str, str]]:
    """Return the pairs (a, b) with a ahead of b by 0.01 or more in `published`, but behind here.

    >>> find_reversals(pd.Series({"a": 0.1, "b": 0.2}), pd.Series({"a": 0.3, "b": 0.2}))
    [('a', 'b')]
    """
    names = [str(name) for name in published.sort_values(ascending=False).index if name in ours]
    return [
        (a, b)
        for a, b in permutations(names, 2)
        if published[a] - published[b] >= EQUIVALENCE_MARGIN and ours[a] < ours[b]
    ]


def summarize_overall_c(results: pd.DataFrame) -> pd.DataFrame:
    """Return the mean, sem, count and published value of C, by setting and technique."""
    key = [*SETTING, "technique"]
    summary = select_successful(results).groupby(key)["c_overall"].agg(["mean", "sem", "count"])
    published = read_published_importance().set_index(key)["c_overall"]
    return summary.join(published.rename("published")).reset_index()


def compare_with_negation(results: pd.DataFrame) -> pd.DataFrame:
    """Return by technique its C less that of negation on the same data: mean, sem and count."""
    rows, data_key = select_successful(results), [*SETTING, "replication"]
    scores = rows.pivot(index=data_key, columns="technique", values="c_overall")
    differences = scores.sub(scores.get("negation", float("nan")), axis=0)
    return differences.agg(["mean", "sem", "count"]).T


def read_published_prediction(tasks: Collection[str]) -> pd.DataFrame:
    """Return the published figures of `tasks`, under the names of our learners."""
    table = _read_published("prediction.csv", "learner", LEARNERS)
    return table[table["task"].isin(tasks)]


def read_published_importance() -> pd.DataFrame:
    """Return the published figures, under the names of our techniques."""
    return _read_published("importance.csv", "technique", TECHNIQUES)


def _read_published(
    file_name: str, column: str, methods: Mapping[str, Learner | Technique]
) -> pd.DataFrame:
    table = pd.read_csv(Path(__file__).with_name("published") / file_name)
    parts = [
        table[table[column] == method.published_name].assign(**{column: name})
        for name, method in methods.items()
    ]
    return pd.concat(parts, ignore_index=True)
