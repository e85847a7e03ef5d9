"""The suite detects each mutant, and reports the clause that it violates."""

import re
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from orsf_ref.reference.draws import derive_attempt_keys, derive_tree_key, draw, uniform
from orsf_ref.reference.rows import create_cohort, draw_in_bag_counts, draw_subsample
from orsf_ref.reference.split import draw_cuts, find_admissible_cuts, is_eligible, select_best_cut
from orsf_ref_conformance import messages, server
from orsf_ref_conformance.backend_operations import handle_grow
from orsf_ref_conformance.case import load_stored_cases
from orsf_ref_conformance.client import Client
from orsf_ref_conformance.evaluation import evaluate_case
from orsf_ref_conformance.runner import run_cases
from orsf_ref_conformance.schema import COMPETING_RISKS, DELAYED_ENTRY

from .mutants import (
    BREAK_TINY_TREES,
    MUTANTS,
    create_backend_class,
    leaf_weight_ignores_in_bag_counts,
    serve_mutant,
)
from .outcome_mutants import OUTCOME_MUTANTS

CASES = [case for case in load_stored_cases() if case.request["op"] != "contract"]
CASES = [case for case in CASES if not case.id.startswith("limits/")]
RIGHT_CENSORED_CASES = [c for c in CASES if {COMPETING_RISKS, DELAYED_ENTRY}.isdisjoint(c.features)]
SLOW_CASE = re.compile(r"\d{4}-rows|net-|risk-floor|candidates|large-nodes|audit-|after-")


def find_first_failure(backend, cases):
    with closing(Client(lambda: serve_mutant(backend))) as client:
        client.connect()
        results = (evaluate_case(case, client) for case in cases if case.clause != "8.2")
        return next((result for result in results if result.outcome != "pass"), None)


@pytest.mark.parametrize("name", MUTANTS)
def test_mutant_first_fails_at_its_clause(name):
    clause, backend_class = MUTANTS[name]
    cases = [
        case
        for case in RIGHT_CENSORED_CASES
        if case.clause == clause or not (name in BREAK_TINY_TREES or SLOW_CASE.search(case.id))
    ]
    result = find_first_failure(backend_class(), cases)
    assert (result.outcome, result.clause) == ("fail", clause), result


@pytest.mark.parametrize("name", OUTCOME_MUTANTS)
def test_mutant_of_other_outcome_fails_at_its_clause(name):
    clause, backend_class = OUTCOME_MUTANTS[name]
    result = find_first_failure(backend_class(), [case for case in CASES if case.clause == clause])
    assert result.outcome == "fail", result
    assert result.case not in {case.id for case in RIGHT_CENSORED_CASES}


def draw_with_other_hash(key, counter):
    return draw(key ^ 0x5DEECE66D, counter)


def favour_early_columns(node, limit, key):
    order = sorted(range(node.x.shape[1]), key=lambda j: (j + 1) * uniform(key, j))
    return [column for column in order if is_eligible(node, column)][:limit]


def favour_repeated_projections(node, quantized, settings):
    return quantized[np.isin(quantized, find_admissible_cuts(node, quantized, settings))]


def draw_one_cut_too_few(admissible, n_cuts, key):
    return draw_cuts(admissible, max(n_cuts - 1, 1), key)


def derive_one_attempt_key(node_key, n_attempts):
    return derive_attempt_keys(node_key, 1)


def bootstrap_without_replacement(n_rows, size, key):
    return draw_subsample(n_rows, round(0.632 * n_rows), key)


def split_below_minimum(cuts, min_score):
    return select_best_cut(cuts, min_score * 0.7)


def create_foreign_backend(**replacements):
    """Return a backend with another hash function, so that no draw is the specification's."""
    return create_backend_class(draw=draw_with_other_hash, **replacements)()


def serve_with_counts(backend):
    """Serve a backend as a program that has its own generator, and so reports in-bag counts."""

    def grow(request):
        data, settings = messages.read_table(request["data"]), messages.read_settings(request)
        trees = messages.read_tree_numbers(request)
        cohort = create_cohort(data.x, data.outcome, data.weight)
        counts = np.zeros((len(trees), len(data.x)), int)
        with backend.apply_patches():
            for count, tree in zip(counts, trees, strict=True):
                key = derive_tree_key(int(request["seed"]), tree)
                count[cohort.rows] = draw_in_bag_counts(cohort.outcome, key, settings)
        return {**handle_grow(backend, request), "counts": counts.tolist()}

    program = server.serve_backend(backend)
    return lambda: replace(program, operations={**program.operations, "grow": grow}, draws="own")


def test_correct_program_with_other_generator_passes_only_unkeyed_cases():
    slow = {f"forest/distribution-{name}" for name in ("cph", "random", "net")}
    cases = [case for case in CASES if case.id not in slow and not case.id.startswith("kernels/")]
    report = run_cases(serve_with_counts(create_foreign_backend()), cases)
    assert report.passed, report
    assert not report.keyed
    assert report.left_out == sum(case.keyed for case in cases) > 0
    assert find_first_failure(create_foreign_backend(), CASES).clause == "1.1"


@pytest.mark.parametrize(
    ("replacements", "case_id"),
    [
        ({"draw_columns": favour_early_columns}, "forest/distribution-columns"),
        ({"find_admissible_cuts": favour_repeated_projections}, "forest/distribution-one-cut"),
        ({"draw_cuts": draw_one_cut_too_few}, "forest/distribution-two-cuts"),
        ({"derive_attempt_keys": derive_one_attempt_key}, "forest/distribution-attempts"),
        ({"draw_bootstrap_sample": bootstrap_without_replacement}, "forest/distribution-bootstrap"),
        ({"select_best_cut": split_below_minimum}, "forest/audit-fast"),
        ({"compute_leaf_weight": leaf_weight_ignores_in_bag_counts}, "forest/audit-bootstrap"),
    ],
)
def test_mutant_with_other_generator_fails(replacements, case_id):
    cases = [case for case in CASES if case.id == case_id]
    (result,) = run_cases(serve_with_counts(create_foreign_backend(**replacements)), cases).results
    assert result.outcome == "fail", result
