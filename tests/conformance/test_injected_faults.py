"""The suite detects each kind of fault that small inputs hide, for each kind of outcome."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from orsf_ref.core import tolerances
from orsf_ref.reference import cox, draws, forest, rows, solvers, split, survival, tree
from orsf_ref_conformance.case import load_stored_cases
from orsf_ref_conformance.runner import run_cases
from orsf_ref_conformance.schema import COMPETING_RISKS, DELAYED_ENTRY
from orsf_ref_conformance.server import serve_backend

from .mutants import create_backend_class, serve_mutant

CASES = {case.id: case for case in load_stored_cases()}
SUFFIXES = {"": set(), "-causes": {COMPETING_RISKS}, "-entry": {DELAYED_ENTRY}}
SERVER = serve_backend("reference")
FAULTS = []


def inject_fault(case_id, original=None, suffixes=SUFFIXES, operations=("grow", "predict")):
    """Register `fault(original, *arguments)` in place of a function of the reference.

    Without `original`, it replaces the handlers of `operations`.
    """

    def register(fault):
        if original:
            backend_class = create_backend_class(**{original.__name__: partial(fault, original)})
            server = serve_mutant(backend_class(), operations)
        else:
            handlers = {op: partial(fault, SERVER.operations[op]) for op in operations}
            server = replace(SERVER, operations=handlers)
        for suffix in suffixes:
            FAULTS.append(
                pytest.param(server, case_id + suffix, id=f"{fault.__name__}-{case_id}{suffix}")
            )
        return fault

    return register


def map_fields(function, fields, *names):
    return fields | {
        name: function(np.array(fields[name])).tolist() for name in names if name in fields
    }


# Narrow integers and fixed buffers.


@inject_fault("limits/large-predict-leaves", suffixes=[""])
def int16_references(handle, request):
    children = np.array(request["trees"]["children"])
    children = np.where(children < 0, ~(~children % 2**15), children)
    return handle(request | {"trees": request["trees"] | {"children": children.tolist()}})


@inject_fault("limits/grow-last-trees", tree.flatten_trees)
def uint8_time_indices(flatten_trees, *arguments):
    arrays = flatten_trees(*arguments)
    return arrays._replace(tick=arrays.tick % 2**8)


@inject_fault("limits/large-times", tree.flatten_trees, suffixes=[""])
def uint16_time_indices(flatten_trees, *arguments):
    arrays = flatten_trees(*arguments)
    return arrays._replace(tick=arrays.tick % 2**16)


@inject_fault("limits/grow-counts", rows.draw_in_bag_counts)
def uint8_in_bag_counts(draw_in_bag_counts, *arguments):
    return draw_in_bag_counts(*arguments) % 2**8


@inject_fault("limits/predict-counts", suffixes=["-entry"])
def uint8_member_counts(handle, request):
    trees = map_fields(lambda counts: counts % 2**8, request["trees"], "member_count")
    return handle(request | {"trees": trees})


@inject_fault(
    "limits/large-logrank", survival.compute_logrank, suffixes=[""], operations=["statistic"]
)
def int32_logrank_variance(compute_logrank, node, left):
    n, k = node.risk_sets.sum_at_risk(node.count), node.risk_sets.sum_events(node.count)
    product = (k * (n - k)).astype(np.int64)
    return compute_logrank(node, left) * product.sum() / product.astype(np.int32).sum()


@inject_fault("limits/grow-deep-left", tree.grow_tree)
@inject_fault("limits/grow-deep-right", tree.grow_tree)
def growth_stops_at_depth_32(grow_tree, root, key, settings, solver):
    """In these cases, each split removes one row."""
    return grow_tree(root, key, replace(settings, min_samples_split=len(root.rows) - 31), solver)


@inject_fault("limits/predict-deep-left", forest.find_leaves)
@inject_fault("limits/predict-deep-right", forest.find_leaves)
def routing_stops_at_depth_256(find_leaves, trees, x, use=None):
    """In these cases a tree is a chain, so a split's number within it is its depth."""
    children, splits = trees.children.copy(), trees.root + 256
    children[splits] = children[splits].min(axis=1, keepdims=True)
    return find_leaves(trees._replace(children=children), x, use)


# Vector tails and tiles.


def count_without_tail(size):
    return size if size < 8 else size - size % 8


@inject_fault("limits/fast-9-columns", split.project)
@inject_fault("limits/predict-63-rows", split.project)
def terms_in_tail_dropped(project, x, coefficients):
    n_terms = count_without_tail(len(coefficients))
    return project(x[:, :n_terms], coefficients[:n_terms])


@inject_fault("limits/grow-17-rows", split.project)
@inject_fault("limits/predict-17-rows", split.project)
def rows_in_tail_dropped(project, x, coefficients):
    return project(x, coefficients) * (np.arange(len(x)) < count_without_tail(len(x)))


@inject_fault("limits/grow-9-cuts", split.draw_cuts)
def cuts_in_tail_dropped(draw_cuts, admissible, n_cuts, key):
    return draw_cuts(admissible, count_without_tail(n_cuts), key)


@inject_fault("limits/grow-7-cuts", split.draw_cuts)
def cuts_padded_to_full_vector(draw_cuts, admissible, n_cuts, key):
    return draw_cuts(admissible, -(-n_cuts // 8) * 8, key)


# Out-of-bag prediction.


@inject_fault("limits/predict-9-rows-masked")
def mortality_divided_by_all_trees(handle, request):
    return map_fields(
        partial(np.multiply, np.mean(request["use"], axis=0)), handle(request), "mortality"
    )


@inject_fault("limits/predict-9-rows-masked", suffixes=["-causes"])
def cause_mortality_ignores_mask(handle, request):
    unmasked = handle({name: value for name, value in request.items() if name != "use"})
    return handle(request) | {"cause_mortality": unmasked["cause_mortality"]}


# Settings.


@inject_fault("solvers/cph-tolerance", solvers.solve_cph)
def tolerance_ignored(solve_cph, node, x, ties, max_steps, tolerance):
    return solve_cph(node, x, ties, max_steps)


@inject_fault("solvers/cph-17-steps", solvers.solve_cph)
def max_steps_capped(solve_cph, node, x, ties, max_steps, tolerance):
    return solve_cph(node, x, ties, min(max_steps, 16), tolerance)


@inject_fault("solvers/wald-just-below", solvers.compute_wald_statistics, suffixes=[""])
def critical_value_rounded_down(compute_wald_statistics, beta, variance):
    return compute_wald_statistics(beta, variance) * 6.634896601021217 / 6.63


@inject_fault("solvers/wald-just-above", solvers.compute_wald_statistics, suffixes=[""])
def critical_value_rounded_up(compute_wald_statistics, beta, variance):
    return compute_wald_statistics(beta, variance) * 6.634896601021217 / 6.635


@inject_fault("limits/grow-9-attempts", draws.derive_attempt_keys)
def attempts_capped_at_8(derive_attempt_keys, key, n_attempts):
    return derive_attempt_keys(key, min(n_attempts, 8))


@inject_fault("limits/grow-max-attempts", draws.derive_attempt_keys, suffixes=[""])
def attempts_capped_at_512(derive_attempt_keys, key, n_attempts):
    return derive_attempt_keys(key, min(n_attempts, 512))


@inject_fault("limits/grow-max-cuts", split.draw_cuts, suffixes=[""])
def cuts_capped_at_1024(draw_cuts, admissible, n_cuts, key):
    return draw_cuts(admissible, min(n_cuts, 1024), key)


@inject_fault("limits/grow-min-samples-leaf")
@inject_fault("limits/grow-min-events-leaf")
def uint8_leaf_limits(handle, request):
    names = "min_samples_leaf", "min_events_leaf"
    settings = map_fields(lambda size: size % 2**8, request["settings"], *names)
    return handle(request | {"settings": settings})


@inject_fault("limits/grow-counts", rows.draw_bootstrap_sample)
def max_samples_clamped(draw_bootstrap_sample, n_subjects, size, key):
    return draw_bootstrap_sample(n_subjects, min(size, n_subjects), key)


@inject_fault("split/large-min-samples-leaf")
def uint16_setting(handle, request):
    settings = map_fields(lambda size: size % 2**16, request["settings"], "min_samples_leaf")
    return handle(request | {"settings": settings})


# Floating point and state.


@inject_fault("tree/close-times", rows.create_cohort)
def float32_times_in_growth(create_cohort, x, outcome, weight):
    return create_cohort(
        x, replace(outcome, time=outcome.time.astype(np.float32) + 2.0**20), weight
    )


@inject_fault("kernels/curves-close-weights")
def float32_weights(handle, request):
    return handle(request | {"data": map_fields(np.float32, request["data"], "weight")})


@inject_fault("forest/close-times")
def float32_times_in_prediction(handle, request):
    return handle(map_fields(np.float32, request, "times"))


@inject_fault("kernels/cox-large-offsets", cox.standardize_columns)
def one_pass_variance(standardize_columns, node, x):
    z, scale = standardize_columns(node, x)
    one_pass = np.sqrt(abs((x**2).mean(axis=0) - x.mean(axis=0) ** 2)) + 1e-300
    return z * np.minimum(scale / one_pass, 1e100), one_pass


@inject_fault("split/columns-negative-zero", split.is_eligible)
def columns_compared_by_bits(is_eligible, node, column):
    return is_eligible(replace(node, x=node.x.view(np.int64)), column)


@inject_fault("kernels/curves-negative-zero", rows.create_cohort, suffixes=["", "-causes"])
def negative_zero_sorted_first(create_cohort, x, outcome, weight):
    return create_cohort(x, replace(outcome, time=outcome.time - np.signbit(outcome.time)), weight)


LAST_REQUEST = {}


@inject_fault("forest/after-weights", suffixes=[""])
@inject_fault("forest/after-other-causes", suffixes=[""])
@inject_fault("forest/after-entry-weights", suffixes=[""])
@inject_fault("forest/after-cohort-weights", suffixes=[""])
def weights_kept_from_last_request(handle, request):
    data = request["data"]
    if set(data["weight"]) != {1}:
        LAST_REQUEST[len(data["weight"])] = data["weight"]
    weight = LAST_REQUEST.get(len(data["weight"]), data["weight"])
    return handle(request | {"data": data | {"weight": weight}})


# Rules that seldom apply.


@inject_fault("split/equal-weights-light", survival.compute_design_effect)
@inject_fault("split/equal-weights-heavy", survival.compute_design_effect)
def no_design_effect_in_node_of_equal_weights(compute_design_effect, node):
    return compute_design_effect(node) if np.ptp(node.case_weight) else 1.0


@inject_fault("solvers/cph-risk-floor", cox.compute_cox_derivatives)
def no_risk_floor(compute_cox_derivatives, *arguments):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(tolerances, "RISK_FLOOR", 1e-300)
        return compute_cox_derivatives(*arguments)


@inject_fault("split/threshold-adjacent", split.compute_threshold)
def no_threshold_fallback(compute_threshold, projection, left):
    low, high = projection[left].max(), projection[~left].min()
    return low + tolerances.THRESHOLD_FRACTION * (high - low)


@pytest.mark.parametrize(("server", "case_id"), FAULTS)
def test_run_cases_with_injected_fault_fails(server, case_id):
    (result,) = run_cases(lambda: server, [CASES[case_id]]).results
    assert result.outcome == "fail", result


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_stored_cases_exceed_16_bits_in_every_array_and_size(suffix):
    features = SUFFIXES[suffix]
    cases = [
        c for c in CASES.values() if {COMPETING_RISKS, DELAYED_ENTRY} & set(c.features) == features
    ]
    grown = {
        name
        for case in cases
        for name, value in case.expected.items()
        if isinstance(value, dict) and max(value.get("shape", [0])) > 2**16
    }
    arrays = {"-causes": {"incidence"}, "-entry": {"first_member", "member_row", "member_count"}}
    assert grown >= {*tree.TreeArrays._fields, *arrays.get(suffix, ()), "leaves", "mortality"}
    sizes = [case.request.get("generate", {}) for case in cases]
    for name in (
        "rows",
        "trees",
        "leaves",
        "times",
        "cohort_rows" if suffix == "-entry" else "steps",
    ):
        assert max(size.get(name, 0) for size in sizes) > 2**16, name


def test_stored_cases_without_linear_time_have_few_pairs_of_event_and_row():
    for case in CASES.values():
        sizes = case.request.get("data", {}).get("generate")
        if sizes and not case.features and case.request.get("solver", {}).get("name") != "random":
            settings = case.request.get("settings", {})
            n_rows = settings.get("max_samples", sizes["rows"])
            n_events = n_rows * sizes.get("event_rate", 0.75)
            is_unsplit = settings.get("min_samples_split", 0) > n_rows
            if is_unsplit or case.request.get("rule") == "logrank":
                n_events = min(n_events, sizes["times"])  # Tied events share one sum.
            assert n_rows * n_events < 2 * 10**7, case.id


def test_run_cases_with_correct_optional_operation_and_incorrect_grow_fails():
    def grow_with_breslow(request):
        return SERVER.operations["grow"](request | {"solver": {"name": "fast", "ties": "breslow"}})

    server = replace(SERVER, operations=SERVER.operations | {"grow": grow_with_breslow})
    (result,) = run_cases(lambda: server, [CASES["kernels/efron-ties"]]).results
    assert result.outcome == "fail"
    assert "The program's solve passed, but this was read from trees" in result.comment


def test_run_cases_with_incorrect_optional_operation_and_correct_grow_fails():
    operations = SERVER.operations | {"solve": lambda request: {"coefficients": [0, 0, 0]}}
    server = replace(SERVER, operations=operations)
    (result,) = run_cases(lambda: server, [CASES["kernels/efron-ties"]]).results
    assert (result.outcome, result.found) == ("fail", 0)
