"""Mutants that are correct for right-censored data, and incorrect for another outcome."""

from dataclasses import replace

import numpy as np

from orsf_ref.reference.draws import CUTS, sample_integer
from orsf_ref.reference.forest import predict_incidence
from orsf_ref.reference.pooling import (
    compute_row_weights,
    get_leaf_node,
    predict_pooled_curves,
    predict_pooled_mortality,
)
from orsf_ref.reference.risk_sets import IntervalRiskSets, RiskSets
from orsf_ref.reference.rows import create_cohort
from orsf_ref.reference.split import censor_other_causes
from orsf_ref.reference.survival import compute_design_effect, estimate_curves, estimate_incidence
from orsf_ref.reference.tree import flatten_leaf_rows

from .mutants import register_mutant

OUTCOME_MUTANTS = {}


def register(clause, function_name):
    return register_mutant(clause, function_name, OUTCOME_MUTANTS)


@register("3.8", "IntervalRiskSets")
def entry_times_ignored(outcome):
    return RiskSets(outcome)


@register("3.8", "IntervalRiskSets")
def at_risk_at_entry(outcome):
    return IntervalRiskSets(replace(outcome, entry=np.nextafter(outcome.entry, -1)))


@register("4.2", "IntervalRiskSets")
class RiskSetsBySubtraction(IntervalRiskSets):
    def sum_at_risk(self, values):
        not_entered = values @ (self.outcome.entry[:, None] >= self.times)
        return np.maximum(RiskSets.sum_at_risk(self, values) - not_entered, 1e-150)


@register("5.2", "IntervalRiskSets")
class EveryLaterRowIsAtRisk(IntervalRiskSets):
    ever_at_risk = RiskSets.ever_at_risk


@register("2.4", "count_subjects")
def size_counts_intervals(node, order):
    return node.count[order]


@register("3.6", "compute_design_effect")
def design_effect_ignores_subjects(node):
    return compute_design_effect(replace(node, outcome=replace(node.outcome, subject=None)))


@register("3.10", "estimate_incidence")
def incidence_is_one_minus_kaplan_meier(node):
    incidence, times = estimate_incidence(node), node.risk_sets.times
    for cause, values in enumerate(incidence, 1):
        curves = estimate_curves(censor_other_causes(node, cause)[0])
        values[:] = 1 - np.append(1.0, curves.survival)[curves.times.searchsorted(times, "right")]
    return incidence


@register("3.10", "estimate_incidence")
def incidence_ignores_weights(node):
    return estimate_incidence(replace(node, case_weight=np.ones(len(node.rows))))


@register("2.1", "create_cohort")
def tied_causes_unsorted(x, outcome, weight):
    node = create_cohort(x, outcome, weight)
    return node.take_rows(np.lexsort((node.rows, ~node.outcome.event, node.outcome.time)))


@register("5.1", "find_eligible_causes")
def every_cause_with_an_event_is_eligible(node, settings):
    return np.unique(node.outcome.cause[node.outcome.event]).tolist()


@register("5.9", "censor_other_causes")
def split_for_any_event(node, cause):
    outcome = replace(node.outcome, cause=None, causes=())
    return replace(node, outcome=outcome), np.arange(len(node.rows))


@register("5.9", "sample_integer")
def cause_counter_has_32_bits(bound, key, counter):
    return sample_integer(bound, key, counter if counter < 2**32 else CUTS)


@register("6.3", "flatten_leaf_rows")
def members_in_descending_order(leaves):
    return flatten_leaf_rows([leaf.take_rows(np.arange(len(leaf.rows))[::-1]) for leaf in leaves])


@register("7.6", "predict_incidence")
def incidence_ignores_leaf_weights(block, *arguments):
    return predict_incidence(replace(block, leaf_weight=None), *arguments)


@register("7.6", "predict_incidence")
def incidence_ignores_mask(block, x, ticks, use):
    return predict_incidence(block, x, ticks)


@register("7.7", "compute_row_weights")
def pooling_ignores_leaf_sizes(cohort, leaf_rows, leaves):
    nodes = [get_leaf_node(cohort, leaf_rows, leaf) for leaf in leaves]
    return sum(np.bincount(node.rows, node.weight, len(cohort.rows)) for node in nodes)


@register("7.7", "compute_row_weights")
def pooling_averages_over_trees(cohort, leaf_rows, leaves):
    return compute_row_weights(cohort, leaf_rows, leaves) / len(leaves)


@register("7.7", "predict_pooled_curves")
def event_at_start_counts(cohort, leaf_rows, leaves, start=0.0):
    return predict_pooled_curves(cohort, leaf_rows, leaves, np.nextafter(start, -1))


@register("7.8", "predict_pooled_mortality")
def mortality_ignores_cause(cohort, leaf_rows, leaves, cause=None):
    return predict_pooled_mortality(cohort, leaf_rows, leaves)
