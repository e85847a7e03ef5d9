"""Encode a large table one slice at a time, so that it is never copied in full."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from orsf_ref.core.arrays import Floats
from orsf_ref.inputs.cells import convert_to_labels, parse_numbers
from orsf_ref.inputs.containers import convert_frame
from orsf_ref.inputs.encoding import Encoding
from orsf_ref.inputs.matching import CategoryMatcher
from orsf_ref.inputs.policy import DEFAULT_POLICY, InputPolicy
from orsf_ref.inputs.tables import open_table

MAX_EAGER_CELLS = 2**20
"""The maximum number of encoded cells in a table that is encoded in one call."""

SCAN_ROWS = 2**15


def encode_on_demand(
    encoding: Encoding, X: Any, policy: InputPolicy = DEFAULT_POLICY
) -> Floats | EncodedRows:
    """Return `encoding.transform(X)`, or a lazy equivalent if `X` is a large array or frame."""
    X = convert_frame(X, "X")
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2 and shape[0] * len(encoding.centre) > MAX_EAGER_CELLS:
        if isinstance(X, np.ndarray):
            return EncodedRows(encoding, X.__getitem__, shape[0], policy)
        if nw.dependencies.is_pandas_dataframe(X):
            return EncodedRows(encoding, X.iloc.__getitem__, shape[0], policy)
        if nw.dependencies.is_into_dataframe(X):
            frame = nw.from_native(X, eager_only=True)
            return EncodedRows(encoding, lambda rows: frame[rows].to_native(), shape[0], policy)
    return encoding.transform(X, policy=policy)


class EncodedRows:
    """Slices of the encoded matrix. `get_rows` selects rows of the original table.

    Categories and non-numeric values are validated first, over all rows. So the warnings and errors
    are those of `Encoding.transform`, however the rows are sliced. Ranges are checked once, on
    a fixed random sample of the rows.
    """

    def __init__(
        self,
        encoding: Encoding,
        get_rows: Callable[[Any], Any],
        n_rows: int,
        policy: InputPolicy = DEFAULT_POLICY,
    ) -> None:
        self._encoding, self._get_rows, self._policy = encoding, get_rows, policy
        self.shape = n_rows, len(encoding.centre)
        self._validate_cells()
        encoding.check_names(open_table(get_rows(slice(1))))
        if policy.check_ranges:
            # Evenly spaced rows could coincide with a period in the table, such as its visits.
            n_sampled = min(max(MAX_EAGER_CELLS // self.shape[1], 1), n_rows)
            sample = np.random.default_rng(0).choice(n_rows, n_sampled, replace=False)
            encoding.check_ranges(get_rows(np.sort(sample)))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Floats:
        first_row = rows.indices(len(self))[0]
        return self._encoding.transform_slice(self._get_rows(rows), first_row, self._policy)

    def _validate_cells(self) -> None:
        columns = self._encoding.find_cell_columns(open_table(self._get_rows(slice(1))))
        policy = self._policy.unknown_categories
        matchers = {
            j: CategoryMatcher(c, policy=policy) for j, c in columns.items() if c.kind != "numeric"
        }
        for start in range(0, len(self) if columns else 0, SCAN_ROWS):
            table = open_table(self._get_rows(slice(start, start + SCAN_ROWS)))
            for j, (name, *_) in columns.items():
                cells = table.read_cells(j, name)
                if j in matchers:
                    matchers[j].match(convert_to_labels(name, cells), cells.codes)
                    continue
                with suppress(ValueError):
                    parse_numbers(name, cells, None)
                    continue
                # Raise the same error, with the count and the position in the full column.
                parse_numbers(
                    name, open_table(self._get_rows(slice(None))).read_cells(j, name), None
                )
        for matcher in matchers.values():
            matcher.report_unknown()
