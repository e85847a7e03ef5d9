"""Write a block's nodes to the arrays of clause 6.3."""

from typing import NamedTuple

from orsf_ref.core import TreeArrays
from orsf_ref_numba.growth.workspace import Workspace
from orsf_ref_numba.simd.compiler import inline_llvm, specialize
from orsf_ref_numba.simd.memory import FloatPtr, IntPtr, add_offset
from orsf_ref_numba.survival import curves
from orsf_ref_numba.survival.entries import ROW_MASK, unpack_count
from orsf_ref_numba.survival.inputs import CohortData


class LeafArrays(NamedTuple):
    """The arrays of clause 6.3 that only some blocks have. The others are empty."""

    weight: FloatPtr
    incidence: FloatPtr
    """(steps, causes)"""
    first_member: IntPtr
    member_row: IntPtr
    member_count: IntPtr


@inline_llvm
def flatten_trees(
    data: CohortData, n_trees: int, work: Workspace, out: TreeArrays, leaves: LeafArrays
) -> None:
    """Traverse each tree in preorder, with a stack of (unvisited right child, its parent split)."""
    nodes, stack = work.nodes, work.stack
    leaf = split = term = step = 0
    out.first_leaf[0] = out.first_term[0] = out.first_step[0] = 0
    for tree in range(n_trees):
        node, link, depth = tree, add_offset(out.root, tree), 0
        while True:
            left = nodes.left[node]
            if left:
                first, k = nodes.first_term[node], nodes.n_terms[node]
                for j in range(k):
                    out.column[term + j] = nodes.column[first + j]
                    out.coefficient[term + j] = nodes.coefficient[first + j]
                out.threshold[split], out.first_term[split + 1] = nodes.threshold[node], term + k
                link[0], stack[2 * depth], stack[2 * depth + 1] = split, left + 1, split
                node, link = left, add_offset(out.children, 2 * split)
                split, term, depth = split + 1, term + k, depth + 1
                continue
            entries, size = add_offset(nodes.entries, nodes.start[node]), nodes.size[node]
            n_steps = curves.compute_hazards(data, entries, size, work.curves, work.intervals)
            incidence = add_offset(leaves.incidence, step * data.n_causes)
            curves.leaf_incidence(data, entries, size, n_steps, work.curves.hazard, incidence)
            step = curves.leaf_curves(n_steps, work.curves, out, step)
            _store_members(data, entries, size, leaf, leaves)
            if data.weighted:
                leaves.weight[leaf] = curves.compute_leaf_weight(data, entries, size)
            link[0], out.first_step[leaf + 1] = ~leaf, step
            leaf, depth = leaf + 1, depth - 1
            if depth < 0:
                break
            node, link = stack[2 * depth], add_offset(out.children, 2 * stack[2 * depth + 1] + 1)
        out.first_leaf[tree + 1] = leaf


@specialize("entry_tick")
def _store_members(
    data: CohortData, entries: IntPtr, size: int, leaf: int, leaves: LeafArrays
) -> None:
    """Append entries[:size] to `leaves`, as the rows of `leaf`."""
    leaves.first_member[0] = 0
    first = leaves.first_member[leaf]
    for i in range(size):
        leaves.member_row[first + i] = entries[i] & ROW_MASK
        leaves.member_count[first + i] = unpack_count(entries[i])
    leaves.first_member[leaf + 1] = first + size
