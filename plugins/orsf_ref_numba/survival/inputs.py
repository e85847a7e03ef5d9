"""The cohort and the settings, in the form that compiled code takes."""

from typing import NamedTuple

from orsf_ref_numba.simd.memory import FloatPtr, IntPtr

FAST, CPH, RANDOM, NET, CALLBACK = range(5)
"""The values of `KernelSettings.solver`."""


class CohortData(NamedTuple):
    """The arrays of the core's `Cohort`."""

    x: FloatPtr
    event: IntPtr
    tick: IntPtr
    weight: FloatPtr
    n_rows: int
    n_columns: int
    weighted: bool
    cause: IntPtr
    """The number of each row's cause. It is None in the code for right-censored outcomes."""
    n_causes: int
    entry_tick: IntPtr
    """The tick of each row's entry time. It and `subject` are None without entry times."""
    subject: IntPtr
    has_subjects: bool
    """Whether a subject may have several rows."""


class KernelSettings(NamedTuple):
    """The core's `Settings`, and the solver's options."""

    max_features: int
    max_samples: int
    min_rows_to_split: int
    min_events_to_split: int
    min_samples_leaf: int
    min_events_leaf: int
    n_cuts: int
    n_attempts: int
    logrank: bool
    min_split_statistic: float
    solver: int
    events_per_column: int
    efron: bool
    max_steps: int
    tolerance: float
    positive: bool
    max_candidates: int
    callback: int
    """The address of the context of a `CALLBACK` solver."""
    max_lane_rows: int
    """A node with at most this many rows is given one lane, and a larger node all eight."""
