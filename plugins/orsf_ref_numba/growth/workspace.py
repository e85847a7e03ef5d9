"""All scratch arrays of a block, and the lifetimes of those that share memory."""

from enum import IntEnum, auto
from typing import Annotated, NamedTuple

from orsf_ref.core.argument_checks import MAX_IN_BAG_COUNT
from orsf_ref_numba.batching.queue import Nodes, Queue
from orsf_ref_numba.batching.scratch import CohortInts, Layout
from orsf_ref_numba.growth.columns import ColumnScratch
from orsf_ref_numba.growth.cuts import CutScratch
from orsf_ref_numba.growth.distinct_cuts import DistinctScratch
from orsf_ref_numba.growth.partition import PartitionScratch
from orsf_ref_numba.simd.f64x8 import WIDTH
from orsf_ref_numba.simd.memory import IntPtr
from orsf_ref_numba.survival.batch import Rows
from orsf_ref_numba.survival.causes import CauseScratch
from orsf_ref_numba.survival.cox import CoxScratch
from orsf_ref_numba.survival.curves import CurveScratch
from orsf_ref_numba.survival.intervals import IntervalScratch
from orsf_ref_numba.survival.solvers import Directions
from orsf_ref_numba.survival.split_rules import RuleTerms


class Workspace(NamedTuple):
    """The scratch arrays, in the order of their first use; then those that some outcomes need."""

    nodes: Nodes
    queue: Queue
    outcomes: CohortInts
    sampled_rows: Annotated[IntPtr, lambda d: max(d.n_rows, MAX_IN_BAG_COUNT)]
    in_bag_counts: CohortInts
    lane_bounds: Annotated[IntPtr, lambda _: WIDTH + 1]
    rows: Rows
    columns: ColumnScratch
    cox: CoxScratch
    directions: Directions
    rule: RuleTerms
    cuts: CutScratch
    distinct: DistinctScratch
    partition: PartitionScratch
    stack: Annotated[IntPtr, lambda d: 2 * d.n_rows]
    curves: CurveScratch
    causes: CauseScratch
    intervals: IntervalScratch


class Step(IntEnum):
    """The steps of growth, in order. Those up to `APPLY_SPLITS` are repeated for each batch.

    Those from `PROJECT` to `SCORE_CUTS` are repeated for each candidate direction. An array that
    keeps its value from one repetition to the next is live in all of the repeated steps.
    """

    CREATE_ROOT = auto()
    LOAD_BATCH = auto()
    DRAW_COLUMNS = auto()
    SOLVE = auto()
    DESIGN_EFFECT = auto()
    PREPARE_RULE = auto()
    PROJECT = auto()
    LIST_CUTS = auto()
    DRAW_CUTS = auto()
    SCORE_CUTS = auto()
    APPLY_SPLITS = auto()
    FLATTEN_TREES = auto()


SHARED_BUFFERS = [
    {
        "columns.differences": (Step.DRAW_COLUMNS, Step.DRAW_COLUMNS),
        "cox.terms.update_weight": (Step.SOLVE, Step.DESIGN_EFFECT),
        "rule.pair_score": (Step.PREPARE_RULE, Step.SCORE_CUTS),
    },
    {
        "cox.terms.scatter_weight": (Step.SOLVE, Step.DESIGN_EFFECT),
        "rule.inverse_risk_set": (Step.PREPARE_RULE, Step.SCORE_CUTS),
    },
    {
        "cox.terms.mixture_weight": (Step.SOLVE, Step.DESIGN_EFFECT),
        "rule.variance_factor": (Step.PREPARE_RULE, Step.SCORE_CUTS),
    },
    {
        "cox.terms.risk_set": (Step.SOLVE, Step.DESIGN_EFFECT),
        "rule.event_weight": (Step.PREPARE_RULE, Step.SCORE_CUTS),
    },
    {
        "cox.terms.curvature": (Step.SOLVE, Step.DESIGN_EFFECT),
        "cuts.projection": (Step.PROJECT, Step.APPLY_SPLITS),
    },
    {
        "cox.terms.residual": (Step.SOLVE, Step.DESIGN_EFFECT),
        "rule.observed": (Step.PREPARE_RULE, Step.SCORE_CUTS),
    },
    {
        "rows.row": (Step.LOAD_BATCH, Step.SOLVE),
        "cuts.quantized": (Step.PROJECT, Step.APPLY_SPLITS),
    },
    {
        "in_bag_counts": (Step.CREATE_ROOT, Step.CREATE_ROOT),
        "curves.hazard": (Step.FLATTEN_TREES, Step.FLATTEN_TREES),
    },
    {
        "sampled_rows": (Step.CREATE_ROOT, Step.CREATE_ROOT),
        "partition.right_entries": (Step.APPLY_SPLITS, Step.APPLY_SPLITS),
        "curves.tick": (Step.FLATTEN_TREES, Step.FLATTEN_TREES),
    },
]
"""Arrays that reuse memory which is still in cache, each with its first and last live step."""

LAYOUT = Layout(Workspace, SHARED_BUFFERS)
bind_workspace = LAYOUT.bind
