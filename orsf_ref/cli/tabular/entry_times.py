"""Detect a training file's entry times and intervals of follow-up, if no option declares them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from orsf_ref.cli.tabular.chunks import Chunk
from orsf_ref.cli.tabular.subjects import read_subjects
from orsf_ref.core.arrays import Floats

MIN_EXIT_AGE, MAX_AGE = 10, 125
"""Times that all lie in this range may be ages in years."""
MIN_CONSECUTIVE_INTERVALS = 3

_ENTRY_WORD = (
    r"entry|enter(ed)?|start|begin|(left)?trunc(ation|ated)?|left|from"
    r"|enroll?(ment|ed)?|recruit(ment|ed)?|inclusion"
)
_TIME_WORD = (
    r"t|time|age|(day|week|month|year|yr)s?|at|of|to|in|on|study|cohort|delayed|risk|fu|fup|follow"
    r"|up|obs|observation|interval|period|episode|spell"
)
_ENTRY_NAME = re.compile(
    rf"({_TIME_WORD})*({_ENTRY_WORD})({_TIME_WORD})*\d?|(t|time)(0|1|in)|age(0|in)"
)
_BASELINE_AGE_NAME = re.compile(r"(baseline|bl)?age(years)?(at)?(baseline|bl|dx|diagnosis|1)?")
_AGE_NAME = re.compile(r"(?i:(?<![a-z])age)|Age|(?i:(exit|stop|end|death|event|attained)age)")


def reject_entry_predictors(X: pd.DataFrame, time_name: str, time: Floats) -> None:
    """Raise an error if a column of `X` is named like an entry time, and never exceeds `time`."""
    is_age_scale = (
        _AGE_NAME.search(time_name) or MIN_EXIT_AGE <= time.min() <= time.max() <= MAX_AGE
    )
    for name in X.columns:
        key = re.sub(r"[\W_]", "", name).lower()
        is_named = _ENTRY_NAME.fullmatch(key) or (
            is_age_scale and _BASELINE_AGE_NAME.fullmatch(key)
        )
        if not is_named or X[name].dtype.kind != "f":
            continue
        # An age in years can be below every follow-up time in days.
        has_other_unit = "age" in key and not is_age_scale and time.max() > MAX_AGE
        if X[name].any() and not (has_other_unit or (X[name] > time).any()):
            raise ValueError(
                f"Column {name!r} seems to hold the time of entry into follow-up: it is named so, "
                f"and never exceeds {time_name!r}. Pass --entry {name!r}, so that each row is at "
                f"risk only after it. Otherwise pass --drop {name!r}; or --numeric {name!r}, if it "
                "is a predictor."
            )


def reject_ungrouped_intervals(table: Chunk, indices: Iterable[int], y: NDArray[np.void]) -> None:
    """Raise an error if the rows with equal values in a column are consecutive intervals."""
    if np.isin(y["entry"], y["time"]).sum() < MIN_CONSECUTIVE_INTERVALS:
        return
    for column in map(table.__getitem__, indices):
        if (subjects := read_subjects(column)) is None:
            continue
        order = np.lexsort((y["entry"], subjects.groups))
        is_same_subject = np.diff(subjects.groups[order]) == 0
        delays = (y["entry"][order[1:]] - y["time"][order[:-1]])[is_same_subject]
        if delays.min() >= 0 and (delays == 0).sum() >= max(
            MIN_CONSECUTIVE_INTERVALS, len(delays) / 2
        ):
            raise ValueError(
                f"Rows with the same value of {column.name!r} are consecutive intervals, so they "
                "seem to belong to one subject. Pass the subject's column to --id; or --no-groups, "
                "if each row is a subject."
            )
