"""The prediction study: every learner on the same half splits of every task."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from paper.learners.learner import Learner
from paper.protocol import make_split, score_risks
from paper.result_store import ResultStore, Row
from paper.tasks import Task


def open_prediction_store(path: Path) -> ResultStore:
    """Return the store at `path`. Its column `data` is the task's fingerprint."""
    value_columns = "ipa", "cstat", "fit_seconds", "predict_seconds", "library"
    return ResultStore(path, ("task", "data", "run", "learner"), value_columns)


def run_prediction(
    tasks: Sequence[Task], learners: Mapping[str, Learner], n_splits: int, store: ResultStore
) -> None:
    """Compute the missing results in order of split, so that an interrupted study is balanced."""
    tasks_by_key = {(task.name, task.compute_fingerprint()): task for task in tasks}
    keys = [
        (*task_key, run, name)
        for run in range(1, n_splits + 1)
        for task_key, task in tasks_by_key.items()
        for name, learner in learners.items()
        if learner.limits.includes(task, run)
    ]
    get_split = lru_cache(1)(lambda task_key, run: make_split(tasks_by_key[task_key], run))

    def evaluate_learner(task_name: str, fingerprint: str, run: int, name: str) -> Row:
        split, learner = get_split((task_name, fingerprint), run), learners[name]
        result = learner.predict(split)._asdict()
        return score_risks(split, result.pop("risk"), learner.gives_probability)._asdict() | result

    store.compute_missing(keys, evaluate_learner)
