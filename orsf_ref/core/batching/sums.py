"""Sums over the rows of each node, which is the last axis, computed as products.

`np.sum` has a high cost per node, and `np.cumsum` adds one number at a time. On a short axis, a
product with a vector or a triangular matrix of ones is several times as fast. A long axis is
summed in chunks of `CHUNK_LENGTH`, if its length is a multiple of that.
"""

from functools import cache

import numpy as np

from orsf_ref.core.arrays import Bools, Floats, make_read_only

MAX_UNCHUNKED_LENGTH, CHUNK_LENGTH = 24, 8

MAX_TRIANGLE_COLUMNS = 8
"""Up to this many columns, a dot product for each pair is faster than a matrix product."""


def sum_rows(values: Floats | Bools) -> Floats:
    """Sum along the last axis."""
    return values.astype(np.float64, copy=False) @ np.ones(values.shape[-1])


def find_row_max(values: Floats) -> Floats:
    """Return the maximum of each row of a matrix. On short rows, `np.max` is slower."""
    return values.take(values.argmax(axis=1) + np.arange(0, values.size, values.shape[1]))


def find_row_min(values: Floats) -> Floats:
    """Return the minimum of each row of a matrix."""
    return values.take(values.argmin(axis=1) + np.arange(0, values.size, values.shape[1]))


def dot(x: Floats, weight: Floats) -> Floats:
    """Return sum_i weight_i x_i for each node: (k, nodes, rows) and (nodes, rows) -> (k, nodes)."""
    if x.shape[-1] <= 32:  # Too short to amortize a BLAS call per node.
        return np.asarray(np.einsum("knr,nr->kn", x, weight))
    return np.asarray(np.vecdot(x, weight))


def sum_outer_products(x: Floats, weight: Floats) -> Floats:
    """Return sum_i weight_i x_i x_i' for each node, as (nodes, k, k), for arguments as in `dot`."""
    k, weighted = len(x), weight * x
    if k > MAX_TRIANGLE_COLUMNS:
        return weighted.transpose(1, 0, 2) @ x.transpose(1, 2, 0)
    sums = np.empty((k, k, len(weight)))
    for j in range(k):
        sums[j, : j + 1] = sums[: j + 1, j] = dot(weighted[: j + 1], x[j])
    return sums.transpose(2, 0, 1)


def compute_prefix_sums(values: Floats) -> Floats:
    """Return the sum of each entry and those before it. `values` may be overwritten.

    >>> compute_prefix_sums(np.array([[1.0, 2, 3]]))
    array([[1., 3., 6.]])
    """
    return _compute_running_sums(values, 1)


def compute_suffix_sums(values: Floats) -> Floats:
    """Return the sum of each entry and those after it. `values` may be overwritten.

    >>> compute_suffix_sums(np.array([[1.0, 2, 3]]))
    array([[6., 5., 3.]])
    """
    return _compute_running_sums(values, -1)


def round_up_length(length: int) -> int:
    """Round the length of the last axis up to one whose running sums are matrix products."""
    return length if length <= MAX_UNCHUNKED_LENGTH else length + -length % CHUNK_LENGTH


def _compute_running_sums(values: Floats, step: int) -> Floats:
    """Sum forwards if `step` is 1, and backwards if it is -1."""
    length = values.shape[-1]
    if length <= MAX_UNCHUNKED_LENGTH:
        return values @ _get_triangle(length, step)
    if length % CHUNK_LENGTH:
        return np.cumsum(values[..., ::step], axis=-1)[..., ::step]
    chunks = values.reshape(-1, CHUNK_LENGTH)
    carry = _compute_exclusive_sums(sum_rows(chunks).reshape(-1, length // CHUNK_LENGTH), step)
    chunks[:, ::step][:, 0] += carry.ravel()
    chunks = chunks.reshape(*values.shape[:-2], -1, CHUNK_LENGTH)  # Small products are fastest.
    return (chunks @ _get_triangle(CHUNK_LENGTH, step)).reshape(values.shape)


def _compute_exclusive_sums(totals: Floats, step: int) -> Floats:
    """Return running sums that exclude each entry itself."""
    if totals.shape[1] <= 64:
        return totals @ _get_triangle(totals.shape[1], step, 1)
    sums = np.zeros_like(totals)
    np.cumsum(totals[:, ::step][:, :-1], axis=1, out=sums[:, ::step][:, 1:])
    return sums


@cache
def _get_triangle(size: int, step: int, lag: int = 0) -> Floats:
    lower = np.tri(size, k=-lag)
    return make_read_only(lower if step < 0 else lower.T.copy())
