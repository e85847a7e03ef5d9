"""Sums over the risk sets of a batch's nodes with entry times (section 3).

The values are floats, or vectors whose lanes hold up to eight values of one row. A table has a slot
for each event time of each node. A row adds its value at the start of its range of slots, and
subtracts it at the stop, so the sums are the table's prefix sums.

Their rounding error is relative to the node's total weight. So they are used only if
`may_subtract`: no row's weight is a tiny fraction of that total. Any other node is summed again in
a segment tree, whose leaves are its slots. Element j of the tree covers elements 2 j and 2 j + 1,
and a range is the union of at most two elements of each level.
"""

from collections.abc import Callable

from orsf_ref_numba.batching.lanes import count_nodes
from orsf_ref_numba.batching.scratch import VectorPtr
from orsf_ref_numba.simd import f64x8
from orsf_ref_numba.simd.compiler import inline_llvm, jit_function
from orsf_ref_numba.simd.f64x8 import WIDTH, Float64x8
from orsf_ref_numba.simd.memory import FloatPtr, Pointer, add_offset, as_floats
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.intervals import IntervalScratch, RiskSets, get_risk_sets


@inline_llvm
def clear_table[T](scratch: IntervalScratch, table: Pointer[T], zero: T) -> None:
    """Set every slot of `table` to `zero`."""
    for slot in range(scratch.n_slots[0]):
        table[slot] = zero


@inline_llvm
def add_row[T: (float, Float64x8)](
    scratch: IntervalScratch, cell: int, value: T, table: Pointer[T]
) -> None:
    """Add `value` to the range of slots of the row in `cell`."""
    table[scratch.first_slot[cell]] += value
    table[scratch.stop_slot[cell]] -= value


@inline_llvm
def add_rows[T: (float, Float64x8)](
    scratch: IntervalScratch, i: int, values: Pointer[T], table: Pointer[T]
) -> None:
    """Add values[lane] to the range of slots of row `i` of each lane."""
    slots = f64x8.load_indices(add_offset(scratch.first_slot, i * WIDTH), 1)
    for lane in range(WIDTH):
        table[slots[lane]] += values[lane]
    slots = f64x8.load_indices(add_offset(scratch.stop_slot, i * WIDTH), 1)
    for lane in range(WIDTH):
        table[slots[lane]] -= values[lane]


@inline_llvm
def sum_later[S, T: (float, Float64x8)](
    sets: RiskSets,
    scratch: IntervalScratch,
    get_value: Callable[[S, int], T],
    source: S,
    table: Pointer[T],
    zero: T,
) -> Pointer[T]:
    """Return a node's sums over R_t without D_t, in its slots of `table`.

    Each row must have added get_value(source, cell) to `table`.
    """
    later, n = add_offset(table, sets.first_slot), sets.n_times
    if sets.may_subtract:
        total = zero
        for t in range(n):
            total = later[t] = total + later[t]
        return later

    tree = add_offset(table, scratch.n_slots[0])
    for j in range(2 * n):
        tree[j] = zero
    for i in range(sets.size):
        value = get_value(source, sets.cell[i])
        low, high = _locate_leaves(sets, scratch, sets.cell[i])
        while low < high:
            tree[low] += value * float(low & 1)
            tree[high - 1] += value * float(high & 1)
            low, high = low + 1 >> 1, high >> 1
    for j in range(2, 2 * n):
        tree[j] += tree[j >> 1]
    for t in range(n):
        later[t] = tree[n + t]
    return later


@inline_llvm
def _locate_leaves(sets: RiskSets, scratch: IntervalScratch, cell: int) -> tuple[int, int]:
    """Return the range of the row in `cell`, as elements of its node's segment tree."""
    offset = sets.n_times - sets.first_slot
    return scratch.first_slot[cell] + offset, scratch.stop_slot[cell] + offset


@inline_llvm
def sum_events[S, T: (float, Float64x8)](
    sets: RiskSets, t: int, get_value: Callable[[S, int], T], source: S
) -> T:
    """Return the sum of get_value(source, cell) over D_t."""
    total = get_value(source, sets.cell[sets.first_event[t]])
    for i in range(sets.first_event[t] + 1, sets.first_censored[t]):
        total += get_value(source, sets.cell[i])
    return total


@inline_llvm
def get_cell(values: VectorPtr, cell: int) -> float:
    """Return the element of `values` in `cell`."""
    return as_floats(values)[cell]


@jit_function
def sum_later_weights(batch: Batch, weight: VectorPtr) -> FloatPtr:
    """Return a table of each node's `sum_later` of `weight`."""
    scratch, table = batch.intervals, as_floats(batch.intervals.table)
    clear_table(scratch, table, 0.0)
    for i in range(batch.length):
        add_rows(scratch, i, as_floats(add_offset(weight, i)), table)
    for node in range(count_nodes(batch.shared)):
        sum_later(get_risk_sets(scratch, node), scratch, get_cell, weight, table, 0.0)
    return table


@jit_function
def add_while_at_risk(batch: Batch, table: FloatPtr, out: VectorPtr) -> None:
    """Add to each row of `out` the slots of the t for which it is in R_t but not D_t.

    This is the transpose of `sum_later_weights`. It overwrites `table`.
    """
    scratch = batch.intervals
    for node in range(count_nodes(batch.shared)):
        sets, total = get_risk_sets(scratch, node), 0.0
        if not sets.may_subtract:
            _add_from_tree(sets, scratch, table, as_floats(out))
        for slot in range(sets.first_slot, sets.first_slot + sets.n_times + 1):
            table[slot], total = total, total + table[slot] if sets.may_subtract else 0.0
    f64x8.store(table, 0, 0.0)
    for i in range(batch.length):
        first = f64x8.load_indices(add_offset(scratch.first_slot, i * WIDTH), 1)
        stop = f64x8.load_indices(add_offset(scratch.stop_slot, i * WIDTH), 1)
        out[i] += f64x8.gather(table, stop) - f64x8.gather(table, first)


@inline_llvm
def _add_from_tree(
    sets: RiskSets, scratch: IntervalScratch, table: FloatPtr, out: FloatPtr
) -> None:
    """Do what `add_while_at_risk` does for one node, without subtraction."""
    tree, n = add_offset(table, scratch.n_slots[0]), sets.n_times
    for t in range(n):
        tree[n + t] = table[sets.first_slot + t]
    for j in range(n - 1, 0, -1):
        tree[j] = tree[2 * j] + tree[2 * j + 1]
    for i in range(sets.size):
        (low, high), total = _locate_leaves(sets, scratch, sets.cell[i]), 0.0
        while low < high:
            total += tree[low] * float(low & 1) + tree[high - 1] * float(high & 1)
            low, high = low + 1 >> 1, high >> 1
        out[sets.cell[i]] += total
