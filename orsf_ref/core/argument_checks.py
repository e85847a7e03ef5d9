"""Validate the arguments of a backend's methods, since compiled loops do not check bounds.

A wrong type or dtype raises `TypeError`. A wrong shape, memory order or value raises `ValueError`.
The contents of a cohort, and of read-only tree arrays, are validated once.
"""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, Ints
from orsf_ref.core.cohort import Cohort, index_event_times
from orsf_ref.core.options import require_choice, require_integer, require_number
from orsf_ref.core.settings import DEFAULT_MIN_STATISTIC, Settings
from orsf_ref.core.tree_validation import find_layout_error, find_tick_error, is_within
from orsf_ref.core.trees import CURVE_START, FLOAT_ARRAYS, MaskedTrees, TreeArrays

MAX_INDEX, MAX_FLOAT = np.iinfo(np.int32).max, float(np.finfo(np.float64).max)

MAX_IN_BAG_COUNT = 500
"""The size of a bootstrap sample may exceed the number of subjects up to this."""


class _ValidTrees(NamedTuple):
    """What is known about the split and leaf arrays of one block."""

    min_columns: int
    """The number of columns that `x` needs."""
    tree_ranges: set[tuple[bytes, bytes]]
    """The valid values of `first_leaf` and `root`, which may select some of the block's trees."""
    references: list[weakref.ref[Any]]
    """Weak references to the arrays, whose callbacks delete this record."""


_valid_trees: dict[tuple[int, ...], _ValidTrees] = {}
_valid_cohorts: weakref.WeakSet[Cohort] = weakref.WeakSet()


def require_instance(name: str, value: object, expected: type) -> None:
    """Require an instance of the class `expected`."""
    if not isinstance(value, expected):
        raise TypeError(f"{name} must be a {expected.__name__}; got {type(value).__name__}.")


def require_array(
    name: str, array: Any, dtype: type, shape: tuple[int | str, ...], *, any_order: bool = False
) -> None:
    """Require an array of `dtype` and `shape`. A string in `shape` names an axis of any length.

    >>> require_array("x", np.zeros(3), np.float64, ("rows", 2))
    Traceback (most recent call last):
    ValueError: x must have the shape (rows, 2); got (3,).
    """
    if type(array) not in (np.ndarray, np.memmap):
        raise TypeError(f"{name} must be a NumPy array; got {type(array).__name__}.")
    if not (issubclass(array.dtype.type, dtype) and array.dtype.isnative):
        raise TypeError(f"{name} must have the dtype {dtype.__name__}; got {array.dtype}.")
    has_shape = array.ndim == len(shape)
    for axis, length in enumerate(shape):
        has_shape = has_shape and (isinstance(length, str) or length == array.shape[axis])
    if not has_shape:
        expected = ", ".join(map(str, shape)) + "," * (len(shape) == 1)
        raise ValueError(f"{name} must have the shape ({expected}); got {array.shape}.")
    if not (any_order or array.flags.c_contiguous):
        raise ValueError(f"{name} must be C-ordered, as np.ascontiguousarray returns it.")


def require_within(name: str, values: Floats | Ints, low: float, high: float) -> None:
    """Require that all `values` lie from `low` to `high`."""
    if not is_within(values, low, high):
        actual = f"{values.min()} to {values.max()}"
        raise ValueError(f"{name} must have values from {low} to {high}; got {actual}.")


def require_ascending(name: str, values: Any, dtype: type) -> None:
    """Require a non-empty vector of `dtype` in ascending order, which may have ties."""
    require_array(name, values, dtype, ("length",), any_order=True)
    if len(values) != 1 and not (len(values) and (values[1:] >= values[:-1]).all()):
        raise ValueError(f"{name} must have at least one value, and be in ascending order.")


def require_output(name: str, array: Floats, shape: tuple[int | str, ...]) -> None:
    """Require a writable, C-ordered array of `shape`."""
    require_array(name, array, np.float64, shape)
    if not array.flags.writeable:
        raise ValueError(f"{name} must be writable.")


def require_rows(x: Floats) -> None:
    """Require a C-ordered matrix with at least one row."""
    require_array("x", x, np.float64, ("rows", "columns"))
    if not len(x):
        raise ValueError("x must have at least one row.")


def require_leaf_values(values: Floats, trees: TreeArrays) -> None:
    """Require a C-ordered matrix with one row for each leaf of `trees`."""
    require_array("values", values, np.float64, (len(trees.first_step) - 1, "width"))


def validate_routing(trees: TreeArrays, x: Floats, use: Bools | None = None) -> None:
    """Validate the arguments of `find_leaves`."""
    require_rows(x)
    _validate_part(trees, x, use)


def validate_curve_sets(
    part_sets: Sequence[Iterable[MaskedTrees]], curve: str, x: Floats, ticks: Ints
) -> Iterator[tuple[MaskedTrees, ...]]:
    """Validate the arguments of `sum_curve_sets`. The result zips the sets, and validates parts."""
    if curve not in CURVE_START:
        raise ValueError(f"curve must be one of {list(CURVE_START)}; got {curve!r}.")
    require_rows(x)
    require_ascending("ticks", ticks, np.signedinteger)

    def iterate_parts() -> Iterator[tuple[MaskedTrees, ...]]:
        for parts in zip(*(_iterate_valid_parts(each, x) for each in part_sets), strict=True):
            for trees, _ in parts[1:]:
                if not np.array_equal(trees.first_leaf, parts[0].trees.first_leaf):
                    raise ValueError("part_sets must have the same first_leaf in each set.")
            yield parts

    return iterate_parts()


def validate_leaf_sum(
    parts: Iterable[MaskedTrees], tables: Sequence[Floats], x: Floats
) -> Iterator[MaskedTrees]:
    """Validate the arguments of `sum_leaf_values`. The result validates each part and its table."""
    require_rows(x)
    if not len(tables):
        raise ValueError("tables must have at least one table.")
    require_array("tables[0]", tables[0], np.float64, ("leaves", "width"), any_order=True)
    if not (width := tables[0].shape[1]):
        raise ValueError("tables[0] must have at least one column.")

    def iterate_parts() -> Iterator[MaskedTrees]:
        n_parts = 0
        for index, part in enumerate(_iterate_valid_parts(parts, x)):
            if (n_parts := index + 1) > len(tables):
                break
            shape = len(part.trees.first_step) - 1, width
            require_array(f"tables[{index}]", tables[index], np.float64, shape, any_order=True)
            yield part
        if n_parts != len(tables):
            raise ValueError(f"tables must have one table for each part; got {len(tables)}.")

    return iterate_parts()


def validate_growth(cohort: Cohort, settings: Settings, seed: int, trees: range) -> None:
    """Validate the arguments of `grow`, other than the solver."""
    require_instance("cohort", cohort, Cohort)
    require_instance("settings", settings, Settings)
    require_instance("trees", trees, range)
    if cohort not in _valid_cohorts:
        _validate_cohort(cohort)
        _valid_cohorts.add(cohort)
    # A larger sample could overflow the bit field of an in-bag count in compiled code.
    max_samples = max(cohort.outcome.n_subjects, MAX_IN_BAG_COUNT if settings.bootstrap else 1)
    require_integer("max_samples", settings.max_samples, 1, max_samples)
    if settings.paired_samples:
        half = (require_integer("subjects", cohort.outcome.n_subjects, 2) + 1) // 2
        require_integer("max_samples", settings.max_samples, half, half)
        require_choice("bootstrap", settings.bootstrap, [False])
    for name in "max_features", "min_samples_leaf", "min_events_split", "n_cuts", "n_attempts":
        require_integer(name, getattr(settings, name), 1)
    for name in "min_samples_split", "min_events_leaf":
        require_integer(name, getattr(settings, name), 0)
    require_choice("split_rule", settings.split_rule, list(DEFAULT_MIN_STATISTIC))
    require_number("min_split_statistic", settings.min_split_statistic, 0.0)
    require_integer("seed", seed, 0, 2**64 - 1)
    if not (trees.step == 1 and 0 <= trees.start < trees.stop < 2**63):
        raise ValueError(f"trees must be a non-empty range from 0 up, with step 1; got {trees}.")


def mark_valid(trees: TreeArrays) -> None:
    """Record that the read-only `trees` are valid, so that their contents are not checked again."""
    key, records = tuple(map(id, trees[2:])), _valid_trees
    if (record := records.get(key)) is None:
        references = [weakref.ref(array, lambda _: records.pop(key, None)) for array in trees[2:]]
        record = records[key] = _ValidTrees(_count_columns(trees), set(), references)
    record.tree_ranges.add((trees.first_leaf.tobytes(), trees.root.tobytes()))


def _iterate_valid_parts(parts: Iterable[MaskedTrees], x: Floats) -> Iterator[MaskedTrees]:
    for part in parts:
        require_instance("each of parts", part, MaskedTrees)
        _validate_part(part.trees, x, part.use)
        yield part


def _validate_part(trees: TreeArrays, x: Floats, use: Bools | None) -> None:
    if (min_columns := _validate_trees(trees)) > x.shape[1]:
        raise ValueError(f"x must have at least {min_columns:,} columns; got {x.shape[1]:,}.")
    if use is not None:
        require_array("use", use, np.bool_, (len(trees.root), len(x)))


def _validate_trees(trees: TreeArrays) -> int:
    """Validate consecutive trees of a block, and return the number of columns that they need."""
    require_instance("trees", trees, TreeArrays)
    require_array("trees.root", trees.root, np.int32, ("trees",))
    require_array("trees.first_leaf", trees.first_leaf, np.int32, (len(trees.root) + 1,))
    record = _valid_trees.get(tuple(map(id, trees[2:])))
    tree_range = trees.first_leaf.tobytes(), trees.root.tobytes()
    if record and tree_range in record.tree_ranges:
        return record.min_columns

    for name in trees._fields[2:]:
        shape = ("splits", 2) if name == "children" else ("length",)
        dtype = np.float64 if name in FLOAT_ARRAYS else np.int32
        require_array(f"trees.{name}", getattr(trees, name), dtype, shape)
    if not len(trees.root):
        raise ValueError("trees must have at least one tree.")
    error = find_layout_error(trees, MAX_INDEX, MAX_INDEX, allow_subset=True)
    if error := error or find_tick_error(trees):
        raise ValueError(f"trees is malformed: {error}.")
    if not any(array.flags.writeable for array in trees[2:]):
        mark_valid(trees)
    return _count_columns(trees)


def _count_columns(trees: TreeArrays) -> int:
    return int(trees.column.max(initial=-1)) + 1


def _validate_cohort(cohort: Cohort) -> None:
    """Check what `Cohort.of` guarantees for finite input, which a constructor call may not."""
    require_array("cohort.x", cohort.x, np.float64, ("rows", "columns"))
    n_rows, time, event = len(cohort.x), cohort.time, cohort.event
    require_array("cohort.time", time, np.number, (n_rows,))
    require_array("cohort.event", event, np.bool_, (n_rows,))
    require_array("cohort.weight", cohort.weight, np.float64, (n_rows,))
    require_array("cohort.tick", cohort.tick, np.int32, (n_rows,))
    if (subject := cohort.outcome.subject) is not None:
        require_array("cohort.outcome.subject", subject, np.signedinteger, (n_rows,))
        if (subject != cohort.outcome.renumber_subjects().subject).any():
            raise ValueError("cohort must number its subjects in the order of their first rows.")
    if (entry := cohort.entry) is not None:
        require_array("cohort.entry", entry, np.number, (n_rows,))
        if not (entry < time).all():
            raise ValueError("cohort.entry must be below cohort.time in every row.")
    if (cause := cohort.outcome.cause) is not None:
        require_array("cohort.outcome.cause", cause, np.signedinteger, (n_rows,))
        require_within("cohort.outcome.cause", cause, 0, len(cohort.outcome.causes))
        is_unsorted = (time[1:] == time[:-1]) & event[1:] & (cause[1:] < cause[:-1])
        if ((cause > 0) != event).any() or is_unsorted.any():
            raise ValueError("cohort must have a cause for each event alone, ascending among ties.")
    if not cohort.x.size or not is_within(cohort.x, -MAX_FLOAT, MAX_FLOAT):
        raise ValueError("cohort.x must have at least one cell, and only finite values.")
    require_within("cohort.weight", cohort.weight, 0, MAX_FLOAT)
    require_ascending("cohort.time", time, np.number)
    if ((time[1:] == time[:-1]) & (event[1:] > event[:-1])).any():
        raise ValueError("cohort must have the events first among rows with equal times.")
    event_times, tick = index_event_times(cohort.outcome)
    if not (np.array_equal(cohort.event_times, event_times) and np.array_equal(cohort.tick, tick)):
        raise ValueError("cohort.event_times and cohort.tick must be those of cohort.outcome.")
