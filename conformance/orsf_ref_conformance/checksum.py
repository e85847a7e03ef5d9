"""Checksums, which stand for an array of expected values that is too large to store.

The flattened array is divided into at most `N_SEGMENTS` segments. A checksum is a segment's sum
with pseudo-random whole factors, so it changes if a value changes or moves.
"""

from typing import Any

import numpy as np

from orsf_ref.core import draws
from orsf_ref.core.arrays import Floats
from orsf_ref_conformance.report import Difference
from orsf_ref_conformance.schema import Json

N_SEGMENTS, MAX_STORED_VALUES, MIN_FACTOR = 4, 8, 1000


def summarize_arrays(arrays: Json) -> Json:
    """Replace each array of over `MAX_STORED_VALUES` numbers with its shape and its checksums.

    >>> summarize_arrays({"small": [1, 2], "large": [[0] * 5] * 2})
    {'small': [1, 2], 'large': {'shape': [2, 5], 'checksums': [0, 0, 0, 0]}}
    """

    def summarize(values: Any) -> Any:
        if (array := np.array(values)).size <= MAX_STORED_VALUES:
            return values
        return {"shape": list(array.shape), "checksums": _sum_segments(array).tolist()}

    return {name: summarize(values) for name, values in arrays.items()}


def compare_checksums(
    name: str, expected: Json, actual: Any, absolute: float, relative: float
) -> Difference | None:
    """Return the first difference. Sums of whole numbers must be equal.

    Other sums may differ by the checksum of the values' own tolerances.
    """
    array = np.array(actual, float)
    if list(array.shape) != expected["shape"]:
        return f"the shape of {name}", expected["shape"], list(array.shape)
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0]
        return f"{name}{index.tolist()}", "a finite number", str(array[tuple(index)])
    sums, expected_sums = _sum_segments(array), np.array(expected["checksums"])
    tolerance = (
        _sum_segments(absolute + relative * abs(array)) if expected_sums.dtype.kind == "f" else 0
    )
    bounds = _find_segment_bounds(array.size)
    for i in np.flatnonzero(abs(sums - expected_sums) > tolerance):
        label = f"the checksum of the flattened {name}[{bounds[i]}:{bounds[i + 1]}]"
        return label, expected["checksums"][i], sums[i].item()
    return None


def _find_segment_bounds(size: int) -> list[int]:
    return [size * index // N_SEGMENTS for index in range(N_SEGMENTS + 1)]


def _sum_segments(array: Floats) -> Floats:
    factor = MIN_FACTOR + draws.sample_integer(MIN_FACTOR, 0, np.arange(array.size))
    return np.add.reduceat(array.ravel() * factor, _find_segment_bounds(array.size)[:-1])
