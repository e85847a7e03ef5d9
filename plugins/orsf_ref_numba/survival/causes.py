"""With competing risks, draw each attempt's cause, and censor the other causes (clause 5.9).

A node's entries keep the cohort's order and the events of all causes. An attempt reads a copy of
them, in which it sees an outcome with one cause.
"""

from typing import Annotated, NamedTuple

from orsf_ref.core.draws import ATTEMPT, CAUSE
from orsf_ref_numba.batching.queue import Nodes
from orsf_ref_numba.simd import i64x8
from orsf_ref_numba.simd.compiler import inline_llvm, specialize
from orsf_ref_numba.simd.draws import draw, sample_integer
from orsf_ref_numba.simd.f64x8 import WIDTH, mask_first, splat
from orsf_ref_numba.simd.i64x8 import Int64x8, compress_store, gather_indirect, get_lane, load
from orsf_ref_numba.simd.memory import BytePtr, IntPtr, add_offset
from orsf_ref_numba.survival import entries as packing
from orsf_ref_numba.survival.entries import are_tied_events
from orsf_ref_numba.survival.inputs import CohortData, KernelSettings
from orsf_ref_numba.survival.stopping import compute_max_columns

type CauseInts = Annotated[IntPtr, lambda d: d.n_causes + 1]
type EventInts = Annotated[IntPtr, lambda d: d.batch_rows if d.n_causes else 0]


class CauseScratch(NamedTuple):
    """The scratch arrays for drawing causes and censoring the others."""

    drawn: Annotated[IntPtr, lambda d: 2 * d.n_leaves if d.n_causes else 0]
    """The cause of each node's next attempt."""
    n_events: CauseInts
    n_event_rows: CauseInts
    eligible: CauseInts
    entries: Annotated[IntPtr, lambda d: d.batch_rows + d.length if d.n_causes else 0]
    """The copies of a batch's nodes, one after another."""
    cause: EventInts
    """The cause of each row of one node, or 0 if it is censored."""
    boundaries: EventInts
    """The indices in one node at which the drawn cause follows another within a tie."""
    source: EventInts
    """The index that each moved event has in the concatenated nodes."""
    target: EventInts
    """The index that it has in `entries`."""
    n_moved: Annotated[IntPtr, lambda _: 1]
    """The length of `source` and `target`."""


@specialize("cause")
def draw_cause(
    data: CohortData, node: int, settings: KernelSettings, nodes: Nodes, scratch: CauseScratch
) -> None:
    """Set the cause and the `max_columns` of the next attempt of `node`.

    An attempt whose cause has too few event rows for one column is counted as failed.
    """
    if data.n_causes == 1:  # The node already has the `max_columns` of that cause.
        return
    entries, size = add_offset(nodes.entries, nodes.start[node]), nodes.size[node]
    n_eligible = _find_eligible_causes(data, entries, size, settings.min_events_to_split, scratch)
    rows = splat(packing.sum_counts(entries, size))
    nodes.max_columns[node] = 0
    while n_eligible and nodes.n_failed_attempts[node] < settings.n_attempts:
        counter = i64x8.splat(ATTEMPT + nodes.n_failed_attempts[node])
        key = draw(i64x8.splat(nodes.key[node]), counter)
        index = sample_integer(i64x8.splat(n_eligible), key, i64x8.splat(CAUSE))
        cause = scratch.drawn[node] = scratch.eligible[get_lane(index, 0)]
        events, event_rows = splat(scratch.n_events[cause]), splat(scratch.n_event_rows[cause])
        max_columns = get_lane(compute_max_columns(rows, events, event_rows, settings), 0)
        if max_columns:
            nodes.max_columns[node] = max_columns
            return
        nodes.n_failed_attempts[node] += 1


@inline_llvm
def _find_eligible_causes(
    data: CohortData, entries: IntPtr, size: int, min_events: int, scratch: CauseScratch
) -> int:
    """Count each cause's events, list those with `min_events`, and return their number."""
    _gather_causes(data, entries, size, scratch.cause)
    n_eligible = 0
    for cause in range(1, data.n_causes + 1):
        events = event_rows = i64x8.splat(0)
        for i in range(0, size, WIDTH):
            matches = load(scratch.cause, i) == cause
            events += i64x8.where(matches, load(entries, i) >> packing.COUNT_SHIFT, 0)
            event_rows += i64x8.where(matches, 1, 0)
        scratch.n_events[cause] = i64x8.reduce_sum(events)
        scratch.n_event_rows[cause] = i64x8.reduce_sum(event_rows)
        scratch.eligible[n_eligible] = cause
        n_eligible += scratch.n_events[cause] >= min_events
    return n_eligible


@inline_llvm
def _gather_causes(data: CohortData, entries: IntPtr, size: int, out: IntPtr) -> None:
    """Write the causes of entries[:size], and pad them with 0 to a whole vector."""
    for i in range(0, size, WIDTH):
        entry = load(entries, i)
        is_event = (entry & 1 << packing.EVENT_SHIFT > 0) & mask_first(size - i)
        i64x8.store(out, i, i64x8.where(is_event, entry & packing.ROW_MASK, 0))
        cause = gather_indirect(data.cause, add_offset(out, i))
        i64x8.store(out, i, i64x8.where(is_event, cause, 0))


@inline_llvm
def _get_node_entries(
    data: CohortData, nodes: Nodes, batch_nodes: IntPtr, n_nodes: int, scratch: CauseScratch
) -> tuple[IntPtr, Int64x8]:
    return nodes.entries, i64x8.gather(nodes.start, i64x8.load(batch_nodes, 0))


@specialize("cause", default=_get_node_entries)
def select_entries(
    data: CohortData, nodes: Nodes, batch_nodes: IntPtr, n_nodes: int, scratch: CauseScratch
) -> tuple[IntPtr, Int64x8]:
    """Return the entries that the attempts of `batch_nodes` read, and each lane's start in them."""
    start, offset = i64x8.splat(0), 0
    scratch.n_moved[0] = 0
    if data.n_causes == 1:
        return _get_node_entries(data, nodes, batch_nodes, n_nodes, scratch)
    for lane in range(n_nodes):
        node = batch_nodes[lane]
        entries, size = add_offset(nodes.entries, nodes.start[node]), nodes.size[node]
        _censor_other_causes(data, entries, size, scratch.drawn[node], offset, scratch)
        start = i64x8.where(mask_first(n_nodes) & ~mask_first(lane), offset, start)
        offset += size
    return scratch.entries, start


@inline_llvm
def _censor_other_causes(
    data: CohortData, entries: IntPtr, size: int, cause: int, offset: int, scratch: CauseScratch
) -> None:
    """Copy entries[:size] to `offset`, with the events of `cause` alone, first among ties."""
    copy, causes, n_moved = add_offset(scratch.entries, offset), scratch.cause, scratch.n_moved[0]
    _gather_causes(data, entries, size, causes)
    for i in range(0, size, WIDTH):
        kept_bits = i64x8.where(load(causes, i) == cause, -1, ~(1 << packing.EVENT_SHIFT))
        i64x8.store(copy, i, load(entries, i) & kept_bits)

    # Causes ascend within a tie. Find where the events of `cause` follow those of a lower cause.
    boundaries, n_boundaries = scratch.boundaries, 0
    for i in range(1, size * (cause > 1), WIDTH):
        outcomes = load(entries, i) ^ load(entries, i - 1)
        is_tied = outcomes >> packing.TICK_SHIFT & packing.OUTCOME_MASK == 0
        is_first = (load(causes, i) == cause) & (load(causes, i - 1) < cause) & mask_first(size - i)
        n_boundaries = compress_store(boundaries, n_boundaries, is_tied & is_first, i64x8.arange(i))
    for b in range(n_boundaries):  # Swap those two groups.
        first = middle = stop = boundaries[b]
        while first > 0 and are_tied_events(entries[first - 1], entries[middle]):
            first -= 1
        while (
            stop < size
            and causes[stop] == cause
            and are_tied_events(entries[stop], entries[middle])
        ):
            stop += 1
        for i in range(first, stop):
            target = i + (stop - middle if i < middle else first - middle)
            copy[target] = entries[i] ^ (i < middle) << packing.EVENT_SHIFT
            scratch.source[n_moved], scratch.target[n_moved] = offset + i, offset + target
            n_moved += 1
    scratch.n_moved[0] = n_moved


@specialize("cause")
def restore_order(data: CohortData, values: BytePtr, scratch: CauseScratch) -> None:
    """Permute `values` from the order of `select_entries` to the cohort's order."""
    moved = scratch.target
    for e in range(scratch.n_moved[0]):
        moved[e] = values[scratch.target[e]]
    for e in range(scratch.n_moved[0]):
        values[scratch.source[e]] = moved[e]
