"""Decide whether a node makes another attempt (clause 6.1)."""

from orsf_ref_numba.batching.queue import Nodes, Queue, enqueue_node
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.survival.causes import CauseScratch, draw_cause
from orsf_ref_numba.survival.inputs import CohortData, KernelSettings
from orsf_ref_numba.survival.intervals import SubjectScratch
from orsf_ref_numba.survival.subjects import require_subjects


@inline_llvm
def schedule_attempt(
    data: CohortData,
    node: int,
    settings: KernelSettings,
    nodes: Nodes,
    queue: Queue,
    causes: CauseScratch,
    subjects: SubjectScratch,
) -> None:
    """Enqueue `node` if it has an attempt left that may draw a column."""
    draw_cause(data, node, settings, nodes, causes)
    require_subjects(data, node, settings.min_rows_to_split, nodes, subjects)
    if nodes.max_columns[node] > 0 and nodes.n_failed_attempts[node] < settings.n_attempts:
        is_wide = 3 * nodes.max_columns[node] > 2 * settings.max_features
        enqueue_node(queue, node, nodes.size[node], is_wide, settings.max_lane_rows)
