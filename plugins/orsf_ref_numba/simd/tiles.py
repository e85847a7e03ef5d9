"""Tiles: 32 rows of a matrix, stored column by column, and a label of one byte for each row.

One load from a tile gives eight rows' values of a column, where a gather takes eight loads.
"""

from collections.abc import Sequence
from itertools import batched
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model

from orsf_ref_numba.simd import f64x8, vectors
from orsf_ref_numba.simd.compiler import jit_function, primitive
from orsf_ref_numba.simd.f64x8 import WIDTH, Mask
from orsf_ref_numba.simd.masks import to_booleans
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, add_offset
from orsf_ref_numba.simd.vectors import (
    I64,
    V8F64,
    call_intrinsic,
    concatenate,
    get_address,
    shuffle,
)

TILE_ROWS = 4 * WIDTH
"""The number of rows in a tile."""

_LABELS = ir.VectorType(ir.IntType(8), TILE_ROWS)

_PACKS_BY_HALVES = vectors.HAS_AVX2 and not vectors.HAS_AVX512
"""AVX2 narrows each half of a register separately. That permutes the rows, which is undone once for
a tile, and not for each split."""

type Labels = Any
"""The labels of a tile in a register, in an order that depends on the processor."""


class _LabelsType(types.Type):  # type: ignore[misc]
    pass


_LABELS_TYPE = _LabelsType("Labels")
register_model(_LabelsType)(lambda manager, labels: models.PrimitiveModel(manager, labels, _LABELS))


@jit_function
def fill_tiles(x: FloatPtr, n_columns: int, rows: IntPtr, size: int, tiles: FloatPtr) -> None:
    """Set tiles[i // 32, column, i % 32] = x[rows[i], column], for whole vectors of i."""
    for i in range(0, size, WIDTH):
        starts = f64x8.load_indices(add_offset(rows, i), n_columns)
        tile, column = add_offset(tiles, (i & -TILE_ROWS) * n_columns + (i & TILE_ROWS - 1)), 0
        while column + 4 <= n_columns:
            _transpose(add_offset(x, column), starts, add_offset(tile, column * TILE_ROWS))
            column += 4
        while column < n_columns:
            f64x8.store(tile, column * TILE_ROWS, f64x8.gather(add_offset(x, column), starts))
            column += 1


@primitive(_LABELS_TYPE)
def create_labels(builder: Any) -> Labels:
    """Return the label 0 for each row of a tile."""
    return _LABELS(None)


@primitive(_LABELS_TYPE)
def relabel(builder: Any, labels: Labels, old: int, new: int, *masks: Mask) -> Labels:
    """Replace the label `old` with `new` in the rows of a tile that `masks` selects."""
    matches = builder.icmp_unsigned("==", labels, _broadcast_label(builder, old))
    changes = builder.and_(matches, _pack_masks(builder, masks))
    return builder.select(changes, _broadcast_label(builder, new), labels)


@primitive(types.none)
def store_labels(builder: Any, target: IntPtr, labels: Labels) -> None:
    """Write `labels` to 32 bytes, in the order of the rows."""
    if _PACKS_BY_HALVES:
        order = [row // 4 * 2 + row % 2 + row % 4 // 2 * 16 for row in range(TILE_ROWS)]
        labels = shuffle(builder, labels, labels, order)
    builder.store(labels, builder.bitcast(target, _LABELS.as_pointer()), align=1)


@primitive(types.int64)
def count_label(builder: Any, labels: IntPtr, label: int) -> int:
    """Count the rows of a tile whose label is `label`."""
    current = builder.load(builder.bitcast(labels, _LABELS.as_pointer()), align=1)
    matches = builder.icmp_unsigned("==", current, _broadcast_label(builder, label))
    return vectors.emit_popcount(builder, matches)


@primitive(types.none)
def _transpose(builder: Any, x: FloatPtr, starts: tuple[int, ...], target: FloatPtr) -> None:
    """Set target[j * TILE_ROWS + i] = x[starts[i] + j], for eight rows i and four columns j."""
    row_type = ir.VectorType(ir.DoubleType(), 4)
    rows = [
        builder.load(get_address(builder, x, start, row_type), align=8)
        for start in cgutils.unpack_tuple(builder, starts)
    ]
    a, b, c, d = (concatenate(builder, [rows[i], rows[i + 2]]) for i in (0, 1, 4, 5))
    for odd in 0, 1:  # Interleave neighbouring rows, then collect each column's pairs.
        order = [odd + i + side for i in (0, 2, 4, 6) for side in (0, WIDTH)]
        low, high = shuffle(builder, a, b, order), shuffle(builder, c, d, order)
        for even in 0, 2:
            column = shuffle(builder, low, high, [even + i for i in (0, 1, 4, 5, 8, 9, 12, 13)])
            address = get_address(builder, target, I64((even + odd) * TILE_ROWS), V8F64)
            builder.store(column, address, align=8)


def _pack_masks(builder: Any, masks: Sequence[Any]) -> Any:
    """Return four masks as 32 booleans, in the order of `Labels`."""
    if not _PACKS_BY_HALVES:
        return concatenate(builder, [to_booleans(builder, mask) for mask in masks])
    parts = [shuffle(builder, m, m, range(i, i + 4)) for m in masks for i in (0, 4)]
    for name, bits in ("packssdw", 32), ("packssdw", 32), ("packsswb", 16):
        wide, narrow = (ir.VectorType(ir.IntType(n), 256 // n) for n in (bits, bits // 2))
        pairs = batched((builder.bitcast(part, wide) for part in parts), 2, strict=True)
        parts = [call_intrinsic(builder, f"llvm.x86.avx2.{name}", narrow, *pair) for pair in pairs]
    return builder.icmp_signed("<", parts[0], _LABELS(None))


def _broadcast_label(builder: Any, label: Any) -> Any:
    return vectors.broadcast(builder, builder.trunc(label, _LABELS.element), TILE_ROWS)
