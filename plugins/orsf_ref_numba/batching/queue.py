"""A block's nodes, and the queue that groups them by size into batches.

A batch takes as long as its largest node, so the sizes in a bucket differ by at most 3 rows, or by
a quarter. It also takes as long as the node with the most columns, so nodes that may draw few have
separate buckets. Small nodes are dequeued first, which completes a subtree while its rows are in
cache. No node's split depends on this order.
"""

from typing import Annotated, NamedTuple

from numba.cpython.unsafe.numbers import leading_zeros

from orsf_ref_numba.batching.scratch import Int32Ptr
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.f64x8 import WIDTH
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr

MAX_LANE_ROWS = 512
"""The size of the largest node that is given a single lane."""

N_BUCKETS = 49
"""Two buckets for each range of sizes up to `MAX_LANE_ROWS`, and `LARGE_BUCKET`."""

LARGE_BUCKET = N_BUCKETS - 1
"""The bucket of the nodes that are a batch each."""

type NodeInts = Annotated[IntPtr, lambda d: 2 * d.n_leaves]


class Nodes(NamedTuple):
    """Every node of a block: the roots, then the others in order of creation."""

    entries: Annotated[IntPtr, lambda d: d.n_entries + d.length]
    """One word per in-bag row of each tree. A node has entries[start : start + size]."""
    start: NodeInts
    size: NodeInts
    key: NodeInts
    max_columns: NodeInts
    n_failed_attempts: NodeInts
    left: NodeInts
    """The left child, or 0 in a leaf. The right child is left + 1."""
    threshold: Annotated[FloatPtr, lambda d: 2 * d.n_leaves]
    first_term: NodeInts
    n_terms: NodeInts
    column: Annotated[Int32Ptr, lambda d: d.n_leaves * d.max_features]
    coefficient: Annotated[FloatPtr, lambda d: d.n_leaves * d.max_features]


class Queue(NamedTuple):
    """The nodes whose next attempt is pending, as one linked list per bucket."""

    head: Annotated[IntPtr, lambda _: N_BUCKETS]
    size: Annotated[IntPtr, lambda _: N_BUCKETS]
    next_node: NodeInts
    batch_nodes: Annotated[IntPtr, lambda _: WIDTH]


@inline_llvm
def add_node(nodes: Nodes, node: int, fields: tuple[int, int, int, int]) -> None:
    """Create `node` as a leaf."""
    start, size, key, max_columns = fields
    nodes.start[node], nodes.size[node], nodes.key[node] = start, size, key
    nodes.max_columns[node], nodes.n_failed_attempts[node], nodes.left[node] = max_columns, 0, 0


@inline_llvm
def enqueue_node(queue: Queue, node: int, size: int, is_wide: bool, max_lane_rows: int) -> None:
    """Add `node` to a bucket of its `size`. It `is_wide` if it may draw many columns."""
    shift = 61 - leading_zeros(size - 1 | 31)
    size_class = (size - 1 >> shift) + 4 * (shift - 2)
    bucket = LARGE_BUCKET if size > max_lane_rows else 2 * size_class + is_wide
    queue.next_node[node], queue.head[bucket] = queue.head[bucket], node
    queue.size[bucket] += 1


@inline_llvm
def find_full_bucket(queue: Queue) -> int:
    """Return the first bucket that can fill all lanes, or -1."""
    for bucket in range(LARGE_BUCKET):
        if queue.size[bucket] >= WIDTH:
            return bucket
    return LARGE_BUCKET if queue.size[LARGE_BUCKET] else -1


@inline_llvm
def dequeue_batch(queue: Queue, bucket: int) -> int:
    """Move nodes to `batch_nodes`, from `bucket` and then from smaller ones. Return their number.

    Unused lanes repeat the first node.
    """
    n_nodes, max_nodes = 0, 1 if bucket == LARGE_BUCKET else WIDTH
    while n_nodes < max_nodes and bucket >= 0:
        if queue.size[bucket] == 0:
            bucket -= 1
            continue
        node = queue.batch_nodes[n_nodes] = queue.head[bucket]
        queue.head[bucket] = queue.next_node[node]
        queue.size[bucket] -= 1
        n_nodes += 1
    for lane in range(n_nodes, WIDTH):
        queue.batch_nodes[lane] = queue.batch_nodes[0]
    return n_nodes
