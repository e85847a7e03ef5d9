"""Validate a model's values. Types and shapes are checked earlier, as the arrays are read."""

import numpy as np

from orsf_ref.core import Block, Forest
from orsf_ref.core.follow_up import FollowUp
from orsf_ref.core.leaf_summaries import get_values_before_steps
from orsf_ref.core.tree_validation import (
    CURVE_ROUNDING,
    find_curve_error,
    find_layout_error,
    is_within,
)
from orsf_ref.core.trees import LeafRows
from orsf_ref.ensemble.fitted_forest import FittedForest
from orsf_ref.inputs import Encoding
from orsf_ref.model_file.errors import require


def check_model(forest: Forest, encoding: Encoding) -> None:
    """Raise `ModelFileError` for a forest or an encoding that no fit can produce."""
    n_columns, times = len(encoding.centre), forest.event_times
    width = sum(column.width for column in encoding.columns)
    require(width == n_columns, f"the columns encode to {width:,} numbers, not {n_columns:,}")
    require(np.isfinite(encoding.centre).all(), "a centre is not finite")
    require(is_within(encoding.scale, 5e-324, np.finfo(float).max), "a scale is not positive")
    if ranges := encoding.ranges:
        bounds = np.array([ranges.lower, ranges.mean, ranges.upper])
        are_ordered = np.isfinite(bounds).all() and (bounds[1:] >= bounds[:-1]).all()
        require(are_ordered, "a column's mean does not lie within a finite range")
        require(min(ranges.n_observed.min(), ranges.n_missing.min()) >= 0, "a count is negative")
    require(is_within(times, 0, forest.max_time), "an event time lies outside the follow-up")
    require((times[1:] > times[:-1]).all(), "the event times do not ascend")
    if forest.follow_up:
        _check_follow_up(forest, forest.follow_up)
    for number, block in enumerate(forest.blocks):
        error = find_layout_error(block.arrays, n_columns, len(times))
        error = error or find_curve_error(block.arrays, len(times))
        error = error or _find_incidence_error(block, len(forest.causes))
        if forest.follow_up and block.leaf_rows:
            error = error or _find_member_error(block, block.leaf_rows, forest.follow_up)
        require(error is None, f"in block {number}, {error}")
        if block.leaf_weight is not None:
            are_positive = is_within(block.leaf_weight, 1e-200, 1e200)
            require(are_positive, f"in block {number}, a leaf's weight is not a positive number")
        n_terms = np.bincount(block.arrays.column, minlength=n_columns)
        require(
            ((block.significant >= 0) & (block.significant <= n_terms)).all(),
            f"in block {number}, a column's count of significant terms is impossible",
        )


def check_subjects(forest: FittedForest) -> None:
    """Raise `ModelFileError` unless the rows' subjects are numbered from 0, and can be sampled."""
    if forest.subject is not None:
        is_valid = is_within(forest.subject, 0, forest.training.n_rows - 1)
        require(is_valid, "a subject's number is out of range")
        sample_size = max(block.settings.max_samples for block in forest.trees.blocks)
        require(sample_size <= len(np.unique(forest.subject)), "max_samples exceeds the subjects")


def _check_follow_up(forest: Forest, follow_up: FollowUp) -> None:
    outcome, n_rows = follow_up.outcome, len(follow_up.weight)
    entry, time, event = np.asarray(outcome.entry), outcome.time, outcome.event
    are_intervals = ((entry >= 0) & (entry < time)).all() and time.max() == forest.max_time
    require(are_intervals, "the follow_up does not consist of intervals from 0 to max_time")
    are_positive = is_within(follow_up.weight, 1e-200, 1e200)
    require(are_positive, "a weight of the follow_up is not a positive number")
    if (cause := outcome.cause) is not None:
        is_valid = is_within(cause, 0, len(forest.causes)) and np.array_equal(cause > 0, event)
        require(is_valid, "a cause of the follow_up does not exist, or contradicts its event")
    require(np.array_equal(outcome.sort_rows(), np.arange(n_rows)), "the follow_up is not sorted")
    times_agree = np.array_equal(np.unique(time[event]), forest.event_times)
    require(times_agree, "the event times are not those of the follow_up")
    if (subject := outcome.subject) is not None:
        is_numbered = np.array_equal(subject, np.asarray(outcome.renumber_subjects().subject))
        require(is_numbered, "the subjects of the follow_up are not numbered in order")


def _find_incidence_error(block: Block, n_causes: int) -> str | None:
    incidence, trees = block.incidence, block.arrays
    if incidence is None:
        return "there is no incidence" if n_causes else None
    if incidence.shape != (shape := (n_causes, len(trees.tick))):
        return f"incidence has the shape {incidence.shape}, not {shape}"
    low, high = -CURVE_ROUNDING, 1 + CURVE_ROUNDING
    for curve in incidence:
        if not is_within(curve, low, high) or not is_within(
            curve - get_values_before_steps(trees, curve, 0.0), low, high
        ):
            return "an incidence does not rise from 0 towards 1"
    # Each curve may be rounded, as in clause 8.1.
    tolerance = (n_causes + 1) * CURVE_ROUNDING
    if not is_within(incidence.sum(axis=0) + trees.survival, 1 - tolerance, 1 + tolerance):
        return "a leaf's incidences and survival do not sum to 1"
    return None


def _find_member_error(block: Block, leaf_rows: LeafRows, follow_up: FollowUp) -> str | None:
    first, row, count = leaf_rows
    if first[0] != 0 or first[-1] != len(row) or (first[1:] <= first[:-1]).any():
        return f"first_member does not rise from 0 to {len(row):,} in steps of at least 1"
    if not is_within(row, 0, len(follow_up.weight) - 1):
        return "a leaf holds a row that does not exist"
    is_ascending = row[1:] > row[:-1]
    is_ascending[first[1:-1] - 1] = True  # The first row of a leaf follows that of another leaf.
    if not is_ascending.all():
        return "a leaf's rows do not ascend"
    max_count = block.settings.max_samples if block.settings.bootstrap else 1
    if not is_within(count, 1, max_count):
        return f"an in-bag count is outside 1 to {max_count:,}"
    return None
