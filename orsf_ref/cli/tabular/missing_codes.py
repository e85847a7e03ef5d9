"""Detect a registry's code for an unknown value, such as 9 in a column of 0 and 1."""

from collections.abc import Iterator, Mapping
from itertools import batched

import numpy as np

from orsf_ref.cli.tabular.chunks import CHUNK_CELLS
from orsf_ref.core.arrays import Floats
from orsf_ref.inputs.screening import CATEGORY_SENTINELS, MIN_ROWS

MAX_LEVEL = 5
MIN_LEVEL_ROWS = 5
"""A count has a thin tail, and may reach 9 by chance. A code's highest level is this frequent."""


def find_missing_codes(columns: Mapping[int, Floats]) -> Iterator[tuple[int, int]]:
    """Yield the index and the code of each column of consecutive levels that also holds a code.

    >>> list(find_missing_codes({4: np.array([0.0, 1.0] * 10 + [9.0])}))
    [(4, 9)]
    """
    n_rows = len(next(iter(columns.values()), [0]))
    for indices in batched(sorted(columns), max(CHUNK_CELLS // n_rows, 1), strict=False):
        block = np.array([columns[j] for j in indices])
        is_other = (block < 0) | (block > MAX_LEVEL)
        is_code = np.isin(block, CATEGORY_SENTINELS)
        for k in np.flatnonzero(is_code.any(axis=1) & (is_code == is_other).all(axis=1)).tolist():
            levels, counts = np.unique_counts(block[k, ~is_other[k] & ~np.isnan(block[k])])
            if counts.sum() < MIN_ROWS or len(levels) < 2 or levels[0] not in (0, 1):
                continue
            code = int(max(block[k, is_code[k]], key=abs))
            # Beside three or more levels, 7 and 8 are codes only in the company of 9.
            is_separate = len(levels) == 2 or (counts[-1] >= MIN_LEVEL_ROWS and code not in (7, 8))
            if is_separate and (np.diff(levels) == 1).all():
                yield indices[k], code
