"""Backends with one bug each, and the clause at which the suite must first detect it.

A mutant replaces one function of `orsf_ref.reference`. The names that are imported here remain the
originals, so a replacement can call the function that it replaces.
"""

import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from unittest.mock import patch

import numpy as np

from orsf_ref.core import Outcome
from orsf_ref.core.trees import CURVE_START
from orsf_ref.reference import ReferenceBackend, forest
from orsf_ref.reference.cox import compute_cox_derivatives, invert_information, standardize_columns
from orsf_ref.reference.draws import (
    ATTEMPT,
    GAMMA,
    MIX_1,
    MIX_2,
    derive_attempt_keys,
    draw,
    sample_integer,
    sample_without_replacement,
)
from orsf_ref.reference.forest import grow_block, sum_curves
from orsf_ref.reference.rows import Node, draw_bootstrap_sample, draw_in_bag_counts, number_subjects
from orsf_ref.reference.solvers import (
    Solution,
    call_solver,
    compute_wald_statistics,
    create_cox_solution,
    solve_cph,
    solve_fast,
    solve_random,
)
from orsf_ref.reference.split import (
    draw_cuts,
    find_admissible_cuts,
    is_eligible,
    is_splittable,
    select_best_cut,
)
from orsf_ref.reference.survival import (
    compute_concordance,
    compute_logrank,
    estimate_curves,
)
from orsf_ref.reference.tree import Split, flatten_trees, grow_tree
from orsf_ref_conformance.server import serve_backend

REFERENCE_MODULES = [m for name, m in sys.modules.items() if name.startswith("orsf_ref.reference.")]

MUTANTS = {}
"""For each name, a clause and a backend class."""

BREAK_TINY_TREES = {"split_limit_is_exclusive", "leaf_limit_is_exclusive"}
"""These also break the trees through which a kernel is tested, so an earlier clause fails first."""


class PatchedBackend(ReferenceBackend):
    """Applies `replacements` only during its own calls, as the audit uses the reference too."""

    name = "mutant"
    replacements = ()

    @contextmanager
    def apply_patches(self):
        with ExitStack() as stack:
            for name, function in dict(self.replacements).items():
                modules = [module for module in REFERENCE_MODULES if hasattr(module, name)]
                assert modules, f"The reference has no function {name}."
                for module in modules:
                    stack.enter_context(patch.object(module, name, function))
            yield

    def grow(self, *arguments):
        with self.apply_patches():
            return forest.grow_block(*arguments)

    def find_leaves(self, *arguments):
        with self.apply_patches():
            return forest.find_leaves(*arguments)

    def sum_curves(self, *arguments):
        with self.apply_patches():
            return forest.sum_curves(*arguments)


def create_backend_class(**replacements):
    return type("Mutant", (PatchedBackend,), {"replacements": replacements})


def serve_mutant(backend, operations=("grow", "predict")):
    """Return the reference's server of `operations`, which runs with the patches of `backend`."""
    server = serve_backend("reference")
    handlers = {name: backend.apply_patches()(server.operations[name]) for name in operations}
    return replace(server, operations=handlers)


def register_mutant(clause, function_name, mutants=MUTANTS):
    """Register a function as an incorrect version of the reference's `function_name`."""

    def register(function):
        mutants[function.__name__] = clause, create_backend_class(**{function_name: function})
        return function

    return register


def register_cox_mutant(clause):
    """Register `function(solve_cox, node, x, **options)` in place of both Cox solvers."""

    def register(function):
        backend_class = create_backend_class(
            solve_fast=partial(function, solve_fast), solve_cph=partial(function, solve_cph)
        )
        MUTANTS[function.__name__] = clause, backend_class
        return function

    return register


def remove_weights(node):
    return replace(node, case_weight=np.ones_like(node.case_weight))


def map_solution(function, solution):
    return Solution.from_direction(function(solution.coefficients[0]), function(solution.wald))


@register_mutant("1.1", "draw")
def signed_shifts(key, counter):
    def shift(z, bits):
        return ((z - 2**64 if z >> 63 else z) >> bits) % 2**64

    z = (key + (counter + 1) * GAMMA) % 2**64
    z = (z ^ shift(z, 30)) * MIX_1 % 2**64
    z = (z ^ shift(z, 27)) * MIX_2 % 2**64
    return z ^ shift(z, 31)


@register_mutant("1.1", "uniform")
def uniform_from_32_bits(key, counter):
    return (draw(key, counter) >> 32) / 2**32


@register_mutant("1.2", "sample_without_replacement")
def shuffle_has_no_fixed_points(size, key):
    elements = list(range(size))
    for step in range(size):
        index = min(step + 1 + sample_integer(size - step - 1, key, step), size - 1)
        elements[step], elements[index] = elements[index], elements[step]
        yield elements[step]


@register_mutant("1.3", "grow_block")
def trees_numbered_within_their_block(cohort, settings, solver, seed, trees):
    return replace(grow_block(cohort, settings, solver, seed, range(len(trees))), trees=trees)


@register_mutant("2.1", "draw_in_bag_counts")
def subjects_numbered_by_last_row(outcome, key, settings):
    if outcome.subject is not None:
        from_last = number_subjects(outcome.subject[::-1])[::-1]
        outcome = replace(outcome, subject=from_last.max() - from_last)
    return draw_in_bag_counts(outcome, key, settings)


@register_mutant("2.2", "draw_in_bag_counts")
def bootstrap_ignores_subjects(outcome, key, settings):
    return draw_in_bag_counts(replace(outcome, subject=None), key, settings)


@register_mutant("2.2", "draw_in_bag_counts")
def only_first_row_of_subject_is_in_bag(outcome, key, settings):
    counts = draw_in_bag_counts(outcome, key, settings)
    if outcome.subject is not None:
        first_rows = np.unique(outcome.subject, return_index=True)[1]
        counts *= np.isin(np.arange(len(counts)), first_rows)
    return counts


@register_mutant("2.3", "draw_in_bag_counts")
def subsample_ignores_subjects(outcome, key, settings):
    subject = outcome.subject if settings.bootstrap else None
    return draw_in_bag_counts(replace(outcome, subject=subject), key, settings)


@register_mutant("2.2", "draw_bootstrap_sample")
def bootstrap_ignores_max_samples(n_rows, size, key):
    return draw_bootstrap_sample(n_rows, n_rows, key)


@register_mutant("2.3", "draw_subsample")
def subsample_is_the_earliest_rows(n_rows, size, key):
    return list(range(size))


@register_cox_mutant("3.1")
def cox_in_float32(solve_cox, node, x, **options):
    return map_solution(lambda v: v.astype(np.float32).astype(float), solve_cox(node, x, **options))


@register_mutant("3.1", "create_cox_solution")
def coefficients_remain_standardised(beta, covariance, scale):
    return create_cox_solution(beta, covariance, np.ones_like(scale))


@register_mutant("3.1", "invert_information")
def information_is_diagonal(node, information):
    return invert_information(node, np.diag(information.diagonal()))


@register_cox_mutant("3.1")
def censorings_precede_tied_events(solve_cox, node, x, **options):
    time, event = node.outcome.time, node.outcome.event
    time = np.where(event, time, np.nextafter(time, -np.inf))
    order = np.lexsort((~event, time))
    outcome = Outcome(time, event)[order]
    shifted = Node(node.x, node.rows[order], outcome, node.count[order], node.case_weight[order])
    return solve_cox(shifted, x[order], **options)


@register_mutant("3.2", "compute_tie_fractions")
def breslow_for_efron(node, ties):
    return np.zeros(node.outcome.event.sum())


@register_cox_mutant("3.3")
def cox_ignores_weights(solve_cox, node, x, **options):
    return solve_cox(remove_weights(node), x, **options)


@register_mutant("3.4", "invert_information")
def earlier_of_dependent_columns_dropped(node, information):
    return invert_information(node, information[::-1, ::-1])[::-1, ::-1]


@register_mutant("3.4", "invert_information")
def pseudo_inverse(node, information):
    return np.linalg.pinv(information, rcond=1e-9)


def compute_hypergeometric_factor(n, k):
    return k * (n - k) / np.maximum(n - 1, 1)


def compute_custom_logrank(node, left, sum_at_risk, compute_factor=compute_hypergeometric_factor):
    b, sum_events = node.count, node.risk_sets.sum_events
    n, k = sum_at_risk(b), sum_events(b)
    p = sum_at_risk(b * left) / np.maximum(n, 1)
    u, v = (sum_events(b * left) - p * k).sum(axis=1), (p * (1 - p)) @ compute_factor(n, k)
    return u**2 / np.where(v > 0, v, np.inf)


@register_mutant("3.5", "compute_logrank")
def variance_ignores_ties(node, left):
    return compute_custom_logrank(node, left, node.risk_sets.sum_at_risk, lambda n, k: k)


@register_mutant("3.5", "compute_logrank")
def risk_set_off_by_one(node, left):
    def sum_at_risk(values):
        return node.risk_sets.sum_at_risk(values) - values[..., node.risk_sets.first_row]

    return compute_custom_logrank(node, left, sum_at_risk)


@register_mutant("3.5", "compute_logrank")
def logrank_sums_in_float32(node, left):
    def sum_at_risk(values):
        return node.risk_sets.sum_at_risk(values.astype(np.float32))

    return compute_custom_logrank(node, left, sum_at_risk)


@register_mutant("3.5", "compute_logrank")
def z_for_chi_square(node, left):
    return np.sqrt(compute_logrank(node, left))


@register_mutant("3.6", "compute_logrank")
def logrank_ignores_weights(node, left):
    return compute_logrank(remove_weights(node), left)


@register_mutant("3.6", "compute_design_effect")
def no_design_effect(node):
    return 1.0


@register_mutant("3.7", "compute_concordance")
def concordance_ignores_weights(node, left):
    return compute_concordance(remove_weights(node), left)


@register_mutant("3.7", "compute_concordance")
def tied_events_are_a_pair(node, left):
    untied = Outcome(np.arange(len(node.rows)), node.outcome.event)
    return compute_concordance(replace(node, outcome=untied), left)


@register_mutant("3.8", "estimate_curves")
def survival_from_the_hazard(node):
    leaf = estimate_curves(node)
    return leaf._replace(survival=np.exp(-leaf.cumulative_hazard))


@register_mutant("3.8", "estimate_curves")
def curves_ignore_weights(node):
    return estimate_curves(remove_weights(node))


@register_mutant("3.9", "compute_leaf_weight")
def leaf_weight_is_one(node):
    return 1.0


@register_mutant("3.9", "compute_leaf_weight")
def leaf_weight_is_the_sum(node):
    return node.weight.sum()


@register_mutant("3.9", "compute_leaf_weight")
def leaf_weight_ignores_in_bag_counts(node):
    return node.case_weight.mean()


@register_mutant("3.9", "compute_leaf_weight")
def leaf_weight_omits_rows_never_at_risk(node):
    rows = slice(node.outcome.event.argmax(), None)
    return node.weight[rows].sum() / node.count[rows].sum()


@register_mutant("5.1", "grow_tree")
def root_size_is_max_samples(root, key, settings, solver):
    if settings.max_samples < settings.min_rows_to_split:
        settings = replace(settings, min_samples_split=2**30)
    return grow_tree(root, key, settings, solver)


@register_cox_mutant("4.1")
def fast_takes_at_most_20_columns(solve_cox, node, x, **options):
    solution = solve_cox(node, x[:, :20], **options)
    return map_solution(lambda values: np.pad(values, (0, x.shape[1] - len(values))), solution)


@register_mutant("4.2", "solve_cph")
def cph_stops_early(node, x, ties, max_steps, tolerance):
    return solve_cph(node, x, ties, max_steps, 1e-3)


@register_mutant("4.2", "solve_cph")
def cph_without_step_halving(node, x, ties, max_steps, tolerance):
    z, scale = standardize_columns(node, x)
    beta = np.zeros(len(scale))
    for _ in range(max_steps):
        derivatives = compute_cox_derivatives(node, z, beta, ties)
        if derivatives.log_likelihood > -np.inf:
            covariance = invert_information(node, derivatives.information)
            beta = beta + covariance @ derivatives.score
    return create_cox_solution(beta, covariance, scale)


@register_mutant("4.3", "solve_random")
def random_is_always_positive(n_columns, key, positive):
    return solve_random(n_columns, key, positive=True)


@register_mutant("4.4", "call_solver")
def net_is_always_the_lasso(node, columns, key, solver):
    return call_solver(node, columns, key, replace(solver, mixing=1.0))


@register_mutant("4.5", "compute_wald_statistics")
def significant_at_five_percent(beta, variance):
    return compute_wald_statistics(beta, variance) * 6.635 / 3.841


@register_mutant("5.1", "is_splittable")
def split_limit_is_exclusive(node, settings):
    return is_splittable(node, replace(settings, min_samples_split=settings.min_samples_split + 1))


@register_mutant("5.1", "is_splittable")
def split_limit_counts_weights(node, settings):
    n_events = np.ceil(node.weight @ node.outcome.event)
    return is_splittable(node, settings) and n_events >= settings.min_events_split


@register_mutant("5.1", "is_splittable")
def split_limit_counts_distinct_rows(node, settings):
    return is_splittable(replace(node, count=np.ones_like(node.count)), settings)


@register_mutant("5.2", "is_eligible")
def columns_must_vary_among_events(node, column):
    return is_eligible(node.select_rows(node.outcome.event), column)


@register_mutant("5.2", "is_eligible")
def columns_may_vary_among_rows_never_at_risk(node, column):
    return np.ptp(node.get_columns([column])) > 0


@register_mutant("5.2", "compute_column_limit")
def no_limit_by_events(node, settings, solver):
    return settings.max_features


@register_mutant("5.3", "draw_columns")
def constant_columns_removed_before_sampling(node, limit, key):
    eligible = [column for column in range(node.x.shape[1]) if is_eligible(node, column)]
    order = sample_without_replacement(node.x.shape[1], key)
    return list(islice((eligible[index] for index in order if index < len(eligible)), limit))


@register_mutant("5.4", "quantize_projections")
def projections_compared_exactly(projection):
    return np.unique_inverse(projection).inverse_indices


@register_mutant("5.4", "quantize_projections")
def absolute_tolerance_for_projections(projection):
    return np.round((projection - projection.min()) * 2**30)


@register_mutant("5.5", "find_admissible_cuts")
def leaf_limit_is_exclusive(node, quantized, settings):
    stricter = replace(settings, min_samples_leaf=settings.min_samples_leaf + 1)
    return find_admissible_cuts(node, quantized, stricter)


@register_mutant("5.5", "find_admissible_cuts")
def min_events_leaf_ignored(node, quantized, settings):
    return find_admissible_cuts(node, quantized, replace(settings, min_events_leaf=0))


@register_mutant("5.5", "find_admissible_cuts")
def min_events_leaf_never_waived(node, quantized, settings):
    admissible = find_admissible_cuts(node, quantized, settings)
    is_waived = settings.min_events_leaf and not np.ptp(quantized[node.outcome.event])
    return admissible[:0] if is_waived else admissible


@register_mutant("5.6", "draw_cuts")
def cuts_sorted_before_sampling(admissible, n_cuts, key):
    return draw_cuts(np.sort(admissible), n_cuts, key)


@register_mutant("5.6", "draw_cuts")
def cuts_drawn_with_replacement(admissible, n_cuts, key):
    if len(admissible) <= n_cuts:
        return draw_cuts(admissible, n_cuts, key)
    return admissible[[sample_integer(len(admissible), key, j) for j in range(n_cuts)]]


@register_mutant("5.7", "select_best_cut")
def minimum_without_tolerance(cuts, min_score):
    best = select_best_cut(cuts, min_score)
    return best if best and best.score >= min_score else None


@register_mutant("5.7", "select_best_cut")
def last_among_equals(cuts, min_score):
    return select_best_cut(cuts[::-1], min_score)


@register_mutant("5.8", "compute_threshold")
def threshold_at_a_row(projection, left):
    return projection[left].max()


@register_mutant("5.8", "compute_threshold")
def threshold_exactly_midway(projection, left):
    return (projection[left].max() + projection[~left].min()) / 2


@register_mutant("6.1", "derive_attempt_keys")
def last_attempt_skipped(node_key, n_attempts):
    return derive_attempt_keys(node_key, max(n_attempts - 1, 1))


@register_mutant("6.1", "derive_attempt_keys")
def attempts_repeat_their_draws(node_key, n_attempts):
    return [draw(node_key, ATTEMPT)] * n_attempts


@register_mutant("6.2", "derive_child_key")
def children_swap_keys(node_key, side):
    return draw(node_key, 1 - side)


@register_cox_mutant("6.2")
def cox_ignores_in_bag_counts(solve_cox, node, x, **options):
    return solve_cox(replace(node, count=np.ones_like(node.count)), x, **options)


@register_mutant("6.3", "flatten_trees")
def right_subtrees_numbered_first(trees, event_times):
    def mirror(nodes):
        if not isinstance(node := next(nodes), Split):
            return [node]
        left, right = mirror(nodes), mirror(nodes)
        return [node, *right, *left]

    arrays = flatten_trees([mirror(iter(tree)) for tree in trees], event_times)
    return arrays._replace(children=arrays.children[:, ::-1])


@register_mutant("7.1", "goes_left")
def less_than_for_at_most(split, x, rows):
    return (x[rows][:, split.columns] * split.coefficients).sum(axis=1) < split.threshold


@register_mutant("7.1", "goes_left")
def routing_in_float32(split, x, rows):
    values = x[rows][:, split.columns].astype(np.float32)
    return (values * split.coefficients).sum(axis=1) <= split.threshold


def get_steps(trees, curve, leaf):
    steps = slice(*trees.first_step[leaf : leaf + 2])
    return trees.tick[steps], np.append(CURVE_START[curve], getattr(trees, curve)[steps])


@register_mutant("7.2", "evaluate_curve")
def curve_read_from_the_next_step(trees, curve, leaf, ticks):
    step_ticks, values = get_steps(trees, curve, leaf)
    return values[np.minimum(step_ticks.searchsorted(ticks) + 1, len(step_ticks))]


@register_mutant("7.2", "evaluate_curve")
def curve_is_left_continuous(trees, curve, leaf, ticks):
    step_ticks, values = get_steps(trees, curve, leaf)
    return values[step_ticks.searchsorted(ticks)]


@register_mutant("7.3", "sum_curves")
def every_tree_counts(parts, curve, x, ticks):
    return sum_curves([(trees, None) for trees, _ in parts], curve, x, ticks)
