"""With entry times, sizes and the design effect count subjects, not rows (clauses 2.4 and 3.6)."""

from orsf_ref.core.tolerances import QUANTIZATION_STEPS
from orsf_ref_numba.batching.lanes import count_nodes, round_to_width
from orsf_ref_numba.batching.queue import Nodes
from orsf_ref_numba.batching.scratch import NarrowVectorPtr, VectorPtr
from orsf_ref_numba.simd import i32x8
from orsf_ref_numba.simd.compiler import inline_llvm, specialize
from orsf_ref_numba.simd.f64x8 import WIDTH, splat
from orsf_ref_numba.simd.i64x8 import Int64x8, get_lane
from orsf_ref_numba.simd.memory import IntPtr, add_offset, as_floats, as_narrow_integers
from orsf_ref_numba.survival.batch import Batch, Rows
from orsf_ref_numba.survival.entries import ROW_MASK, unpack_count
from orsf_ref_numba.survival.inputs import CohortData
from orsf_ref_numba.survival.intervals import IntervalScratch, SubjectScratch


@inline_llvm
def _return_false(batch: Batch) -> bool:
    return False


@specialize("intervals", default=_return_false)
def has_subjects(batch: Batch) -> bool:
    """Return whether a subject may have several rows in `batch`."""
    return batch.intervals.subjects.length[0] > 0


@specialize("entry_tick")
def clear_subjects(data: CohortData, scratch: SubjectScratch) -> None:
    """Initialize `scratch` for a block."""
    scratch.length[0], scratch.next_number[0] = 0, 0
    for subject in range(data.n_rows * data.has_subjects):
        scratch.number[subject] = -1


@specialize("entry_tick")
def require_subjects(
    data: CohortData, node: int, min_size: int, nodes: Nodes, scratch: SubjectScratch
) -> None:
    """Set `max_columns` of `node` to 0 if its subjects' in-bag counts sum to below `min_size`."""
    if not (data.has_subjects and nodes.max_columns[node]):
        return
    entries, size, number = add_offset(nodes.entries, nodes.start[node]), 0, scratch.next_number[0]
    scratch.next_number[0] += 1
    for i in range(nodes.size[node]):
        subject = data.subject[entries[i] & ROW_MASK]
        size += unpack_count(entries[i]) * (scratch.number[subject] < number)
        scratch.number[subject] = number
        if size >= min_size:
            return
    nodes.max_columns[node] = 0


@inline_llvm
def index_subjects(
    data: CohortData, batch: Batch, entries: IntPtr, start: Int64x8, scratch: IntervalScratch
) -> None:
    """Give each subject of each node a cell. The node's entries start at entries[start]."""
    subjects, n_nodes, n_cells = scratch.subjects, count_nodes(batch.shared), 0
    for node in range(n_nodes):
        first = next_number = subjects.next_number[0]
        node_entries = add_offset(entries, get_lane(start, node) - scratch.offset[node])
        for i in range(scratch.offset[node], scratch.offset[node + 1]):
            subject = data.subject[node_entries[i] & ROW_MASK]
            is_new = subjects.number[subject] < first
            number = max(subjects.number[subject], next_number & -is_new)
            subjects.number[subject], next_number = number, next_number + is_new
            subjects.cell[i] = (number - first) * n_nodes + node
        subjects.next_number[0] = next_number
        n_cells = max(n_cells, (next_number - first) * n_nodes)
    subjects.length[0] = round_to_width(n_cells) // WIDTH
    for i in range(subjects.length[0]):
        subjects.in_bag_count[i] = i32x8.splat(0)
    counts = as_narrow_integers(subjects.in_bag_count)
    row_counts = as_narrow_integers(batch.rows.in_bag_count)
    for i in range(scratch.offset[n_nodes]):
        counts[subjects.cell[i]] = row_counts[scratch.cell[i]]


@inline_llvm
def _keep_rows(batch: Batch) -> Batch:
    return batch


@specialize("intervals", default=_keep_rows)
def get_subjects(batch: Batch) -> Batch:
    """Return `batch` with the `length` and the `in_bag_count` of its subjects, not of its rows."""
    subjects, rows = batch.intervals.subjects, batch.rows
    length = subjects.length[0] if has_subjects(batch) else batch.length
    count = subjects.in_bag_count if has_subjects(batch) else rows.in_bag_count
    return Batch(batch.shared, length, *batch[2:-1], Rows(*rows[:-3], count, *rows[-2:]))


@inline_llvm
def find_subject_ranges(batch: Batch, quantized: NarrowVectorPtr) -> None:
    """Set each subject's `minimum` and `maximum` to its range of `quantized`."""
    scratch, subjects = batch.intervals, batch.intervals.subjects
    for i in range(subjects.length[0]):
        subjects.minimum[i], subjects.maximum[i] = i32x8.splat(QUANTIZATION_STEPS), i32x8.splat(0)
    low, high = as_narrow_integers(subjects.minimum), as_narrow_integers(subjects.maximum)
    for i in range(scratch.offset[count_nodes(batch.shared)]):
        y, cell = as_narrow_integers(quantized)[scratch.cell[i]], subjects.cell[i]
        low[cell], high[cell] = min(low[cell], y), max(high[cell], y)


@specialize("intervals")
def sum_by_subject(batch: Batch, values: VectorPtr) -> None:
    """Replace the rows' `values` with their sum for each subject of `get_subjects`."""
    if not has_subjects(batch):
        return
    scratch, sums = batch.intervals, as_floats(values)
    for i in range(batch.length):
        scratch.row_values[i], values[i] = values[i], splat(0.0)
    for i in range(scratch.offset[count_nodes(batch.shared)]):
        sums[scratch.subjects.cell[i]] += as_floats(scratch.row_values)[scratch.cell[i]]
