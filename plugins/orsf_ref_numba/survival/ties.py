"""List the rows of a batch that are in a tie, and compute Efron's weights (clauses 3.2 and 3.3).

A *tie* is two or more events at one time. In most cohorts few rows are in one, so the steps that
handle ties loop over a list of those rows.
"""

from typing import Annotated, NamedTuple

from orsf_ref_numba.batching.scratch import MaskPtr, RowMasks, RowVectors, VectorPtr
from orsf_ref_numba.simd import i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import WIDTH, mask_first, splat, where
from orsf_ref_numba.simd.memory import IntPtr, as_bytes


class Ties(NamedTuple):
    """A batch's ties."""

    untied: RowMasks
    """Whether the row is an event, and in no tie."""
    mask: RowMasks
    """Whether the row is in a tie."""
    row: Annotated[IntPtr, lambda d: d.length]
    """The ascending indices i at which some lane of `mask` is true."""
    size: Annotated[IntPtr, lambda _: 1]
    efron_factor: RowVectors
    """For each element of `row`, 1 - j / k in the j-th row of a tie of k."""
    mean_weight: RowVectors
    """For each element of `row`, the mean weight of its tie; 0 in a lane that has none."""


@inline_llvm
def index_ties(length: int, event: MaskPtr, is_tied_with_previous: MaskPtr, ties: Ties) -> None:
    """Fill in the masks of `ties` and list their rows. This works on the bytes that store masks."""
    follows, mask, size = as_bytes(is_tied_with_previous), as_bytes(ties.mask), 0
    for i in range(length):
        mask[i] = follows[i] | follows[i + 1]
        as_bytes(ties.untied)[i] = as_bytes(event)[i] ^ mask[i]
    for start in range(0, length, WIDTH):
        has_tie = (i64x8.load_bytes(mask, start) > 0) & mask_first(length - start)
        size = i64x8.compress_store(ties.row, size, has_tie, i64x8.arange(start))
    ties.size[0] = size


@inline_llvm
def fill_term_weights(
    length: int, event: MaskPtr, weight: VectorPtr, ties: Ties, efron: bool, out: VectorPtr
) -> None:
    """Write the weight d of each event row's term in the likelihood, and 0 in the other rows."""
    for i in range(length):
        out[i] = where(event[i], weight[i], 0.0)
    for e in range(ties.size[0] if efron else 0):
        i = ties.row[e]
        out[i] = where(ties.mask[i], ties.mean_weight[e], out[i])


@inline_llvm
def compute_efron_weights(is_tied_with_previous: MaskPtr, weight: VectorPtr, ties: Ties) -> None:
    """Fill in `efron_factor` and `mean_weight`."""
    remaining = total = splat(0.0)
    for e in range(ties.size[0] - 1, -1, -1):
        i = ties.row[e]
        continues = is_tied_with_previous[i + 1]
        remaining = ties.efron_factor[e] = where(continues, remaining, 0.0) + 1.0
        total = ties.mean_weight[e] = where(continues, total, 0.0) + weight[i]
    for e in range(ties.size[0]):
        i = ties.row[e]
        remaining = where(is_tied_with_previous[i], remaining, ties.efron_factor[e])
        total = where(is_tied_with_previous[i], total, ties.mean_weight[e])
        inverse_size = 1.0 / remaining
        ties.efron_factor[e] = where(
            is_tied_with_previous[i], ties.efron_factor[e] * inverse_size, 1.0
        )
        ties.mean_weight[e] = where(ties.mask[i], total * inverse_size, 0.0)
