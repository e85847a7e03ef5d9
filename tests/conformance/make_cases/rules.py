"""Floating point, state between requests, the solvers' options, and rules that seldom apply."""

import math
from dataclasses import replace

from scipy.optimize import brentq
from scipy.stats import chi2

from orsf_ref_conformance.case import expand_request, find_features
from orsf_ref_conformance.reductions import allow_any_cut

from . import exact
from .common import (
    BRESLOW,
    CLOSED,
    CPH,
    EXACT,
    FAST,
    POSITIVE,
    RANDOM,
    create_case,
    create_checksum_case,
    create_data,
    create_grow_request,
    expand_data,
    generate_data,
    repeat_for_each_outcome,
    require_features,
)
from .forests import COLUMNS, TWO_TREES
from .kernels import (
    SIX,
    TIED,
    create_solve_request,
    create_step_case,
    draw_random_root,
    transform_columns,
)
from .splits import create_ordered_data, create_root_case, create_stump_settings


def generate_cases():
    for generate in generate_cph_cases, generate_split_cases, generate_float_cases:
        for case in generate():
            yield from repeat_for_each_outcome(case)
    yield from generate_wald_cases()
    yield from generate_close_time_cases()
    yield from generate_state_cases()


def generate_cph_cases():
    separated = create_ordered_data([1, 1, 1, 0, 0, 0])
    outlier = create_ordered_data([9, 1, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0])
    distant = create_data(
        [400, 1, 1, 1, 0, 0, 0, 0], [0.5, *SIX["time"], 10], [1, *SIX["event"], 1]
    )
    late = create_data([0, 1, 1, 1, 0, 0, 0, -400], [0.5, *SIX["time"], 10], [0, *SIX["event"], 1])
    twice = transform_columns(distant, lambda x: [x, x])
    for name, comment, data, options in [
        ("tolerance", "It converges after two steps.", separated, {"tolerance": 0.09}),
        ("default-steps", "Without a maximum, it takes all 15 steps.", separated, {}),
        ("17-steps", "It takes more steps than the default.", separated, {"max_steps": 17}),
        ("258-steps", "max_steps needs more than 8 bits.", SIX, {"max_steps": 258}),
        ("halved-steps", "A halving counts as a step.", outlier, {"max_steps": 3}),
        ("risk-floor", "The maximum has a risk set below 1e-200.", distant, {"max_steps": 24}),
        ("risk-floor-late", "A row that is never at risk sets no floor.", late, {"max_steps": 24}),
        (
            "risk-floor-dependent",
            "A step overshoots beside a dependent column.",
            twice,
            {"max_steps": 24},
        ),
    ]:
        expected = {"coefficients": [exact.fit_breslow(exact.read_rows(data), **options)]}
        expected["coefficients"] += [0] * (data is twice)
        request = create_solve_request(data, {**CPH, "ties": "breslow", **options})
        source = "clause 4.2, with 28 digits"
        yield create_case(
            f"solvers/cph-{name}", "4.2", comment, source, request, expected, relative=1e-6
        )


def generate_wald_cases():
    def create_rows(last_value):
        return create_ordered_data([*range(11, 0, -1), last_value])

    def compute_excess(last_value, target):
        (wald,) = exact.compute_newton_step(exact.read_rows(create_rows(last_value)), "efron")[1]
        return float(wald) - target

    for name, factor in ("below", 1 - 1e-6), ("above", 1 + 1e-6):
        data = create_rows(brentq(compute_excess, 0, 11, args=(chi2.isf(0.01, 1) * factor,)))
        comment = f"The Wald statistic is just {name} the critical value."
        request, expected = create_solve_request(data, FAST), {"significant": [int(factor > 1)]}
        yield create_case(f"solvers/wald-just-{name}", "4.5", comment, EXACT, request, expected)


def generate_split_cases():
    # The root splits off x = 2. Its left child holds equal weights that are not 1.
    x = [2] * 16 + [0, 0, 1, 0, 0, 1, 1, 1]
    for name, weight, factor, leaves in ("light", 0.5, 0.999, 3), ("heavy", 4, 1.001, 2):
        data = create_ordered_data(x, weight=[1] * 16 + [weight] * 8)
        root, child = (exact.score_admissible_cuts(exact.read_rows(data)[i:]) for i in (0, 16))
        assert root[8] > max(root[4], 2 * child[4])
        comment = "The design effect applies in a node of equal weights, if the cohort's differ."
        settings = {"min_samples_split": 8, "min_split_statistic": float(child[4]) * factor}
        yield create_root_case(
            f"equal-weights-{name}",
            "3.5",
            comment,
            data,
            {"n_leaves": [leaves]},
            source=EXACT,
            **settings,
        )

    (coefficient,), low = draw_random_root(0, 0, 1)[1], 1.0
    while coefficient * math.nextafter(low, 2) != math.nextafter(coefficient * low, 2):
        low += 1 / 16
    data = create_ordered_data([low] * 3 + [math.nextafter(low, 2)] * 3)
    request = create_grow_request(data, create_stump_settings(data), POSITIVE)
    comment = "The two projections are adjacent floats, so the threshold is the lower."
    expected, tolerance = {"threshold": [coefficient * low]}, {"relative": 0, "absolute": 0}
    yield create_case(
        "split/threshold-adjacent", "5.8", comment, CLOSED, request, expected, True, **tolerance
    )

    data = create_ordered_data([0] * 5 + [1] * 5)
    for name in "min_samples_split", "min_events_split", "min_samples_leaf", "min_events_leaf":
        comment, settings = "The limit does not fit in 16 bits.", {name: 2**16 + 2}
        yield create_root_case(
            f"large-{name.replace('_', '-')}", "5.1", comment, data, {"n_leaves": [1]}, **settings
        )


def generate_float_cases():
    data = generate_data(80, 24, [3, 7, 5], times=40)
    data = transform_columns(data, lambda a, b, c: [2**44 + 3 * a, 10**13 + 7 * b, 5 * c - 10**14])
    comment = "A variance computed as the mean square less the squared mean has no correct digit."
    yield create_step_case("kernels/cox-large-offsets", "3.1", comment, data, relative=1e-4)

    data = create_data([0, 1, 0, 1, 0, 1], [0.0, -0.0, 0.0, -0.0, 1, 2], [1, 0, 1, 1, 0, 1])
    comment = "The times 0 and -0 are tied."
    yield create_step_case("kernels/cox-negative-zero", "2.1", comment, data)
    request, expected = {"op": "curves", "data": data}, exact.estimate_curves(exact.read_rows(data))
    yield create_case("kernels/curves-negative-zero", "2.1", comment, EXACT, request, expected)
    data = create_ordered_data([[0.0, -0.0] * 3, [1, 3, 2, 5, 4, 6]])
    comment, expected = "A column of 0 and -0 is constant.", {"root_column_set": [[1]]}
    yield create_root_case("columns-negative-zero", "5.2", comment, data, expected)
    data = create_ordered_data([0.0, 0.0, 0.0, -0.0, -0.0, -0.0, 1, 1])
    comment = "No cut separates 0 from -0."
    yield create_root_case("levels-negative-zero", "5.4", comment, data, {"rows_left": [6]})
    data = create_ordered_data([0] * 4, weight=[1, -0.0, 1, 1])
    request, expected = {"op": "curves", "data": data}, {"times": [1, 3, 4]}
    comment = "A row of weight -0 is absent."
    yield create_case("kernels/weight-negative-zero", "2.1", comment, CLOSED, request, expected)
    data = create_ordered_data([0] * 3, weight=[1 + 2**-25, 1 - 2**-26, 1])
    request, expected = {"op": "curves", "data": data}, exact.estimate_curves(exact.read_rows(data))
    comment = "The weights are equal in 32 bits."
    yield create_case("kernels/curves-close-weights", "2.1", comment, EXACT, request, expected)
    for name, scale in ("tiny", 1e-200), ("huge", 1e200):
        data = {**expand_data(TIED), "weight": [scale * (1 + i % 3 / 7) for i in range(24)]}
        comment = "Weights are rescaled in 64 bits."
        yield create_step_case(f"kernels/cox-{name}-weights", "2.1", comment, data)


def generate_close_time_cases():
    """Yield cases whose times or values a 32-bit float would not distinguish."""
    comment = "The times are 2^40 plus small numbers."
    for name, options in ("", {}), ("-causes", {"causes": 2}), ("-entry", {"entry": True}):
        data = expand_data(generate_data(81, 60, COLUMNS, times=40, **options))
        data |= {
            key: [2**40 + t / 8 for t in data[key]] for key in ("time", "entry") if key in data
        }
        request = create_grow_request(data, {"min_split_statistic": 1.0}, n_trees=2)
        yield create_checksum_case(f"tree/close-times{name}", "2.1", comment, request)
        sizes = {"key": 82, "origin": 2**40, "causes": options.get("causes", 0)}
        request = {"op": "predict", "generate": sizes | {"cohort_rows": 40 * ("entry" in options)}}
        yield create_checksum_case(f"forest/close-times{name}", "7.2", comment, request)
    data = create_data([0] * 3, [1, 2, 3], [1, 1, 1], entry=[0.0, -0.0, math.nextafter(1, 0)])
    request, expected = (
        {"op": "curves", "data": data},
        {"cumulative_hazard": [1 / 3, 5 / 6, 11 / 6]},
    )
    comment = "An entry may be -0, or the float before an event's time."
    yield create_case("kernels/entry-close-times", "3.8", comment, CLOSED, request, expected)

    request = {
        "op": "predict",
        "event_times": [0.0, 1, math.nextafter(1, 2), 4],
        "times": [-0.0, 1],
    }
    trees = {**TWO_TREES, "threshold": [0.1, -0.0], "coefficient": [0.0, 1.0, 1 + 2**-40]}
    request |= {"trees": trees, "x": [[0.1, 5], [math.nextafter(0.1, 1), 0.0], [1, 1e-300]]}
    expected = {"leaves": [[0, 1, 2], [3, 3, 3]], "survival": [[0.875] * 2, [1, 1], [1, 0.75]]}
    comment = "Adjacent floats differ, and 0 equals -0, in thresholds and in times."
    yield create_case("forest/adjacent-floats", "7.1", comment, CLOSED, request, expected)
    trees = {**TWO_TREES, "threshold": [1, 1], "coefficient": [0.0, 1 + 2**-40, 1 - 2**-40]}
    request = {**request, "trees": trees, "x": [[1, 1 + 2**-41]]}
    comment, expected = "Coefficients have 64 bits.", {"leaves": [[1], [3]]}
    yield create_case("forest/close-coefficients", "7.1", comment, CLOSED, request, expected)


def generate_state_cases():
    """Yield cases that follow a request of the same size, which differs in one field."""

    def create_state_case(name, previous, request):
        clause = "7.5" if request["op"] == "grow" else "7.3"
        comment = "Nothing is kept from the previous request, which is nearly the same."
        case = create_checksum_case(f"forest/after-{name}", clause, comment, request)
        features = find_features(expand_request(previous))
        return require_features(replace(case, previous=previous), *features)

    def create_growth(solver=FAST, settings=None, **options):
        data = generate_data(83, 50, **{"levels": COLUMNS, "times": 20, **options})
        return create_grow_request(
            data, settings or {"min_split_statistic": 1.0}, solver, n_trees=2
        )

    def create_prediction(**sizes):
        return {"op": "predict", "generate": {"key": 84, **sizes}}

    for name, previous, options in [
        ("weights", {"weighted": True}, {}),
        ("no-weights", {}, {"weighted": True}),
        ("columns", {"levels": [2, 5, 4, 7, 3, 1000]}, {}),
        ("times", {"times": 1000}, {}),
        ("events", {"event_rate": 0.5}, {}),
        ("settings", {"settings": allow_any_cut({"x": [COLUMNS] * 50})}, {}),
        ("ties", {"solver": BRESLOW}, {}),
        ("positive", {"solver": POSITIVE}, {"solver": RANDOM}),
        ("max-steps", {"solver": {**CPH, "max_steps": 1}}, {"solver": {**CPH, "tolerance": 0.01}}),
        ("subjects", {"rows_per_subject": 2}, {}),
        ("causes", {"causes": 2}, {}),
        ("other-causes", {"causes": 3, "weighted": True}, {"causes": 2}),
        ("entry", {"entry": True}, {}),
        ("entry-weights", {"entry": True, "weighted": True}, {"entry": True}),
    ]:
        yield create_state_case(name, create_growth(**previous), create_growth(**options))
    pooled = {"cohort_rows": 40}
    for name, previous, sizes in [
        ("trees", {"key": 85}, {}),
        ("use", {"used_fraction": 0.4}, {}),
        ("event-times", {"origin": 2}, {}),
        ("leaf-weights", {"weighted": True}, {}),
        ("incidence", {"causes": 2, "key": 85}, {"causes": 2}),
        ("start", {**pooled, "origin": 2}, pooled),
        ("cohort-weights", {**pooled, "weighted": True}, pooled),
    ]:
        yield create_state_case(name, create_prediction(**previous), create_prediction(**sizes))
