"""One attempt to split each node of a batch (section 5)."""

from typing import NamedTuple

from orsf_ref.core.draws import COLUMNS, CUTS, SOLVER
from orsf_ref_numba.batching.design import Design, project
from orsf_ref_numba.batching.scratch import VectorPtr
from orsf_ref_numba.callback.batch import call_solver
from orsf_ref_numba.growth import columns, cuts
from orsf_ref_numba.growth.distinct_cuts import NO_CUT, find_distinct_cuts
from orsf_ref_numba.growth.drawn_cuts import draw_cuts
from orsf_ref_numba.growth.workspace import Workspace
from orsf_ref_numba.simd import i32x8, i64x8
from orsf_ref_numba.simd.compiler import inline_llvm
from orsf_ref_numba.simd.draws import draw
from orsf_ref_numba.simd.f64x8 import Float64x8, splat, where
from orsf_ref_numba.simd.i32x8 import Int32x8
from orsf_ref_numba.simd.i64x8 import Int64x8
from orsf_ref_numba.simd.memory import add_offset
from orsf_ref_numba.survival import interval_rules, solvers, split_rules
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.design_effect import invert_design_effect
from orsf_ref_numba.survival.inputs import CALLBACK, CPH, FAST, CohortData, KernelSettings
from orsf_ref_numba.survival.net.scratch import NetScratch
from orsf_ref_numba.survival.net.selection import solve_net


class Splits(NamedTuple):
    """An attempt's result. The workspace holds the columns and projections that belong to it."""

    cut: Int32x8
    """`NO_CUT` if the attempt failed."""
    n_columns: Int64x8
    beta: VectorPtr


@inline_llvm
def attempt_splits(
    data: CohortData,
    batch: Batch,
    max_columns: Int64x8,
    key: Int64x8,
    binary_columns: int,
    settings: KernelSettings,
    work: Workspace,
    net: NetScratch | None,
) -> Splits:
    """Draw columns, solve for directions, draw cuts along them, and select the best cut."""
    columns_key, solver_key = draw(key, i64x8.splat(COLUMNS)), draw(key, i64x8.splat(SOLVER))
    k = columns.draw_columns(data, batch, max_columns, columns_key, binary_columns, work.columns)
    design = columns.gather_design(data, batch, k, binary_columns, work.columns)

    n_candidates = 1
    if net is not None:  # The type of `net` decides which branch Numba compiles.
        n_candidates = solve_net(batch, design, solver_key, net, work.cox, work.directions)
    elif settings.solver == FAST:
        solvers.solve_fast(batch, design, settings.efron, work.cox, work.directions)
    elif settings.solver == CPH:
        solvers.solve_cph(batch, design, settings, work.cox, work.directions)
    elif settings.solver == CALLBACK:
        keys = i64x8.gather(work.nodes.key, i64x8.load(work.queue.batch_nodes, 0)), solver_key
        drawn = work.columns.drawn
        n_candidates = call_solver(settings.callback, batch, k, drawn, keys, work.directions)
    else:
        solvers.solve_random(design.n_columns, solver_key, settings.positive, work.directions)

    if settings.logrank:
        scale = invert_design_effect(batch, work.cox.terms) if data.weighted else splat(1.0)
        constants = interval_rules.prepare_logrank(batch, data.weighted, work.rule), scale
    else:
        constants = interval_rules.prepare_concordance(batch, work.rule.pair_score), splat(1.0)
    cut, beta = i32x8.splat(NO_CUT), work.directions.beta
    # Each node's best candidate replaces its first, which is repeated to restore the workspace.
    for i in range(n_candidates + (n_candidates > 1)):
        candidate = i if i < n_candidates else 0
        _score_cuts(batch, design, candidate, key, constants, settings, work)
        if i == n_candidates - 1:
            min_score = settings.min_split_statistic
            cut, best_index = cuts.select_best_cut(n_candidates, min_score, work.cuts)
            for other in range(1, n_candidates):
                is_best = i32x8.widen_mask(best_index == other)
                for j in range(design.n_columns):
                    beta[j] = where(is_best, beta[other * design.n_columns + j], beta[j])
    return Splits(cut, k, beta)


@inline_llvm
def _score_cuts(
    batch: Batch,
    design: Design,
    candidate: int,
    key: Int64x8,
    constants: tuple[Float64x8, Float64x8],
    settings: KernelSettings,
    work: Workspace,
) -> None:
    """Draw cuts along `candidate`, and score them with the split rule's prepared `constants`."""
    beta, y = add_offset(work.directions.beta, candidate * design.n_columns), work.cuts.quantized
    minimum, maximum = project(design, batch.length, beta, work.cuts.projection)
    min_event, max_event = cuts.quantize_projections(batch, minimum, maximum, work.cuts)
    low, high = cuts.find_admissible_cuts(batch, y, min_event, max_event, settings)
    low, high = cuts.restrict_to_subjects(batch, y, low, high, settings.min_samples_leaf)
    find_distinct_cuts(batch, y, low, high, work.distinct)

    first, cuts_key = work.cuts.first_cut[candidate], draw(key, i64x8.splat(CUTS + candidate))
    drawn, scores = add_offset(work.cuts.cut, first), add_offset(work.cuts.score, first)
    n_cuts = draw_cuts(batch, work.distinct.values, settings.n_cuts, cuts_key, drawn)
    work.cuts.first_cut[candidate + 1] = first + n_cuts
    for i in range(0, n_cuts, split_rules.CUTS_PER_PASS):
        group, out = add_offset(drawn, i), add_offset(scores, i)
        if settings.logrank:
            interval_rules.logrank(batch, y, group, constants[0], work.rule, out)
        else:
            split_rules.concordance(batch, y, group, constants[0], work.rule, out)
    for i in range(n_cuts):
        scores[i] *= constants[1] * work.directions.multiplier[candidate]
