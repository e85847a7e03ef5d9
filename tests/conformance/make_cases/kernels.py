"""The tiers of draws, kernels and solvers."""

import math
from fractions import Fraction

from orsf_ref.reference import draws
from orsf_ref_conformance.reductions import allow_any_cut

from . import exact
from .common import (
    BRESLOW,
    CLOSED,
    CPH,
    EXACT,
    FAST,
    INTEGERS,
    POSITIVE,
    RANDOM,
    create_case,
    create_data,
    create_grow_request,
    create_r_case,
    expand_data,
    generate_data,
)

SPLITMIX = [6457827717110365317, 3203168211198807973]
"""The first outputs of SplitMix64 from the seed 1234567."""

# Therneau's first validation set, from R survival's vignette: the smallest with every kind of tie.
SIX = create_data([1, 1, 1, 0, 0, 0], [1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1])
TIED, UNTIED = (
    generate_data(1, 24, [2, 8, 16], times=12),
    generate_data(2, 20, [16, 4], times=10**6),
)
WEIGHTED = generate_data(3, 24, [2, 8, 16], times=12, weighted=True)
FOUR = create_data([[0, 1, 2, 3]] * 3, [1, 2, 3, 4], [1, 1, 1, 1])


def generate_cases():
    for generate in (
        generate_draw_cases,
        generate_cox_cases,
        generate_statistic_cases,
        generate_curve_cases,
        generate_solver_cases,
        generate_contract_cases,
    ):
        yield from generate()


def transform_columns(data, transform):
    data = expand_data(data)
    return {**data, "x": [transform(*x) for x in data["x"]]}


def draw_random_root(seed, tree, size):
    """Return the columns of a root at which all vary, and its solver's uniform draws."""
    attempt = draws.draw(draws.draw(seed, tree), draws.ATTEMPT)
    u = [draws.uniform(draws.draw(attempt, draws.SOLVER), j) for j in range(size)]
    return list(draws.sample_without_replacement(size, draws.draw(attempt, draws.COLUMNS))), u


def create_draw_case(id, clause, comment, request, expected, source=INTEGERS):
    return create_case(id, clause, comment, source, request, expected, True, relative=0, absolute=0)


def generate_draw_cases():
    request = {"op": "uniform", "key": "1234567", "size": 2}
    expected = {"uniform": [(z >> 11) / 2**53 for z in SPLITMIX]}
    comment = "The top 53 bits of SplitMix64's first outputs."
    yield create_draw_case(
        "draws/uniform", "1.1", comment, request, expected, "SplitMix64's test vector"
    )
    for name, key in ("zero", 0), ("largest", 2**64 - 1):
        request = {"op": "uniform", "key": str(key), "size": 8}
        expected = {"uniform": [draws.uniform(key, j) for j in range(8)]}
        comment = "Arithmetic is unsigned, and wraps at 2^64."
        yield create_draw_case(f"draws/uniform-{name}-key", "1.1", comment, request, expected)
    for size in 1, 2, 7, 100:
        request = {"op": "deal", "key": str(size), "size": size}
        expected = {"cards": list(draws.sample_without_replacement(size, size))}
        yield create_draw_case(
            f"draws/deal-{size}", "1.2", "A complete permutation.", request, expected
        )
    for name, seed, tree in ("first-tree", 0, 0), ("large-seed", 2**64 - 3, 999_999):
        columns, u = draw_random_root(seed, tree, 3)
        settings = allow_any_cut(FOUR, min_samples_leaf=2)
        request = create_grow_request(FOUR, settings, POSITIVE, seed=str(seed), first_tree=tree)
        comment = "The seed and the tree's number lead to the keys of the root's first attempt."
        expected = {"column": columns, "coefficient": u}
        yield create_draw_case(f"draws/keys-{name}", "1.3", comment, request, expected)


def create_solve_request(data, solver):
    return {"op": "solve", "data": data, "solver": solver}


def create_step_case(id, clause, comment, data, solver=FAST, **tolerance):
    beta, wald = exact.compute_newton_step(exact.read_rows(data), solver.get("ties", "efron"))
    expected = {"coefficients": beta}
    if clause == "4.5":
        expected["significant"] = [int(w > 6.635) for w in wald]
    return create_case(
        id, clause, comment, EXACT, create_solve_request(data, solver), expected, **tolerance
    )


def generate_cox_cases():
    comment = "At 0 the score is 1, and the information 5/8."
    expected = {"coefficients": [8 / 5]}
    yield create_case(
        "kernels/cox-six-rows", "3.1", comment, CLOSED, create_solve_request(SIX, BRESLOW), expected
    )
    three = create_data([2, 0, 1], [1, 2, 3], [1, 1, 1])
    yield create_step_case(
        "kernels/cox-three-rows", "3.1", "The smallest node that gets a column.", three
    )
    yield create_step_case("kernels/cox-untied", "3.1", "Two columns, and no ties.", UNTIED)
    yield create_step_case(
        "kernels/cox-breslow", "3.1", "Events tied with events and censorings.", TIED, BRESLOW
    )
    offset = transform_columns(UNTIED, lambda a, b: [a + 2**20, b - 2**16])
    comment = "Without centring in the node, the information cancels."
    yield create_step_case("kernels/cox-far-from-zero", "3.1", comment, offset, relative=1e-7)
    scaled = transform_columns(UNTIED, lambda a, b: [a * 2.0**-40, b * 2.0**40])
    comment = "Columns of size 1e-12 and 1e12."
    yield create_step_case("kernels/cox-extreme-scales", "3.1", comment, scaled, absolute=0)
    early = expand_data(UNTIED)
    early = {
        name: [*early[name], new]
        for name, new in {"x": [1e9, -1e9], "time": 0, "event": 0, "weight": 1.0}.items()
    }
    comment = "A row censored before the first event takes no part, not even in the scale."
    yield create_step_case("kernels/cox-early-outlier", "3.1", comment, early)
    large = create_solve_request(generate_data(4, 3000, [2, 1000, 5, 1000], times=200), BRESLOW)
    yield create_r_case("kernels/cox-3000-rows", "3.1", "A large node.", large, relative=1e-8)

    comment = "At 0 the score is 13/12, and the information 83/144."
    expected = {"coefficients": [156 / 83]}
    yield create_case(
        "kernels/efron-six-rows", "3.2", comment, CLOSED, create_solve_request(SIX, FAST), expected
    )
    yield create_step_case("kernels/efron-ties", "3.2", "Several events at most times.", TIED)
    all_tied = create_data([3, 1, 2, 0, 1], [5] * 5, [1, 1, 1, 0, 0])
    yield create_step_case(
        "kernels/efron-one-time", "3.2", "Every row ends at the same time.", all_tied
    )
    large = create_solve_request(generate_data(5, 5000, [2, 1000, 5], times=10), FAST)
    yield create_r_case(
        "kernels/efron-5000-rows", "3.2", "Hundreds of events at once.", large, relative=1e-8
    )

    yield create_step_case(
        "kernels/cox-weights", "3.3", "Weights under Breslow's rule.", WEIGHTED, BRESLOW
    )
    yield create_step_case(
        "kernels/efron-weights", "3.3", "Tied events share their mean weight.", WEIGHTED
    )
    wide = {**expand_data(TIED), "weight": [10.0 ** (i % 7 - 3) for i in range(24)]}
    yield create_step_case(
        "kernels/cox-extreme-weights", "3.3", "From 0.001 to 1000.", wide, relative=1e-7
    )
    large = create_solve_request(
        generate_data(6, 2000, [2, 1000, 5], times=30, weighted=True), FAST
    )
    yield create_r_case(
        "kernels/efron-weights-2000-rows", "3.3", "A large node.", large, relative=1e-8
    )

    untied = generate_data(7, 30, [8, 16, 64], times=10**6)
    for name, comment, transform in [
        ("copy", "The later of two equal columns gets 0.", lambda a, b, c: [a, a, b]),
        ("sum", "A sum of earlier columns gets 0.", lambda a, b, c: [a, b, a - 2 * b, c]),
        ("nearly", "A pivot of 1e-12 is none.", lambda a, b, c: [a, a + c / 2**20, b]),
        ("not-quite", "A pivot of 1e-6 is one.", lambda a, b, c: [a, a + c / 2**10, b]),
    ]:
        data = transform_columns(untied, transform)
        yield create_step_case(
            f"kernels/dependent-{name}", "3.4", comment, data, relative=1e-7, absolute=0
        )
    mirrored = create_data([0.1, 0.7, 0.1, 0.7, 0.1, 0.7], [1, 1, 2, 2, 3, 3], [1, 1, 1, 1, 1, 1])
    comment = "The score is 0 by symmetry, and what rounding leaves of it is no direction."
    yield create_step_case("kernels/coefficient-zero", "3.4", comment, mirrored, absolute=0)


def generate_statistic_cases():
    tolerance = {"relative": 1e-8, "absolute": 1e-8}

    def binarize(data):
        return transform_columns(data, lambda first, *others: [int(first > 0)])

    def create_request(data, rule):
        return {"op": "statistic", "data": data, "rule": rule}

    def create_exact_case(name, clause, comment, data):
        rule = name.partition("-")[0]
        expected = {
            "statistic": exact.STATISTICS[rule](exact.read_rows(data), lambda r: r.x[0] == 0)
        }
        statistic_request = create_request(data, rule)
        return create_case(
            f"kernels/{name}", clause, comment, EXACT, statistic_request, expected, **tolerance
        )

    def create_large_case(name, clause, data):
        statistic_request = create_request(data, name.partition("-")[0])
        return create_r_case(
            f"kernels/{name}", clause, "A large node.", statistic_request, **tolerance
        )

    two, all_tied = (
        create_data([0, 1], [1, 2], [1, 1]),
        create_data([0, 1, 1], [4, 4, 4], [1, 1, 1]),
    )
    cohort = create_data(
        [1, 1, 0, 1, 1, 0, 1, 0, 0, 0],
        list(range(1, 11)),
        [1, 1, 1, 1, 0, 1, 0, 0, 0, 0],
        [1, 1, 1, 1, 50, 1, 50, 50, 50, 50],
    )
    yield create_exact_case("logrank-six-rows", "3.5", "Every kind of tie.", SIX)
    yield create_exact_case(
        "logrank-two-rows", "3.5", "U = 1/2 and V = 1/4; the last term has n = 1.", two
    )
    yield create_exact_case("logrank-ties", "3.5", "Ties shrink the variance.", binarize(TIED))
    yield create_exact_case("logrank-no-variance", "3.5", "All die at once, so V = 0.", all_tied)
    yield create_large_case("logrank-4000-rows", "3.5", generate_data(8, 4000, [2], times=300))
    yield create_exact_case("logrank-weights", "3.6", "Weights from 1/4 to 4.", binarize(WEIGHTED))
    yield create_exact_case(
        "logrank-case-cohort", "3.6", "Each censored row stands for 50.", cohort
    )
    equal = {**binarize(TIED), "weight": [7.0] * 24}
    yield create_exact_case(
        "logrank-equal-weights", "3.6", "Only the weights' ratios matter.", equal
    )
    yield create_exact_case(
        "concordance-six-rows", "3.7", "A censoring outlives an event at its time.", SIX
    )
    mirror = transform_columns(SIX, lambda x: [1 - x])
    yield create_exact_case(
        "concordance-mirror", "3.7", "A cut and its mirror image score alike.", mirror
    )
    yield create_exact_case("concordance-two-rows", "3.7", "One pair.", two)
    yield create_exact_case(
        "concordance-no-pairs", "3.7", "Tied events are no pair, so C = 1/2.", all_tied
    )
    yield create_exact_case(
        "concordance-weights", "3.7", "A pair weighs the product.", binarize(WEIGHTED)
    )
    yield create_large_case(
        "concordance-3000-rows", "3.7", generate_data(9, 3000, [2], times=100, weighted=True)
    )


def generate_curve_cases():
    def create_exact_case(name, comment, data, clause="3.8"):
        request, expected = (
            {"op": "curves", "data": data},
            exact.estimate_curves(exact.read_rows(data)),
        )
        return create_case(f"kernels/curves-{name}", clause, comment, EXACT, request, expected)

    expected = {
        "times": [1, 6, 9],
        "survival": [Fraction(5, 6), Fraction(5, 12), 0],
        "cumulative_hazard": [Fraction(1, 6), Fraction(2, 3), Fraction(5, 3)],
    }
    comment = "The hazards are 1/6, 2/4 and 1/1."
    request = {"op": "curves", "data": SIX}
    yield create_case("kernels/curves-six-rows", "3.8", comment, CLOSED, request, expected)
    yield create_exact_case("two-rows", "An event at time 0.", create_data([0, 1], [0, 3], [1, 0]))
    yield create_exact_case("weights", "Weighted events over the weight at risk.", WEIGHTED)
    close = create_data([0] * 4, [1e-300, 1.0, math.nextafter(1.0, 2), 1e300], [1, 1, 1, 1])
    yield create_exact_case("extreme-times", "Times are tied only if they are equal.", close)
    large = {"op": "curves", "data": generate_data(10, 5000, [2], times=40, weighted=True)}
    yield create_r_case("kernels/curves-5000-rows", "3.8", "A large leaf.", large)
    absent = create_data([0] * 5, [3, 1, 2, 2, 5], [1, 1, 0, 1, 0], [1, 0, 2, 1, 1])
    yield create_exact_case(
        "absent-row", "Rows come in any order; one of weight 0 is absent.", absent, "2.1"
    )


def generate_solver_cases():
    separated = create_data([1, 1, 1, 0, 0, 0], [1, 2, 3, 4, 5, 6], [1] * 6)
    comment = "The likelihood has no maximum, but one step is finite."
    yield create_step_case("solvers/fast-separated", "4.1", comment, separated)
    wide = create_solve_request(generate_data(11, 400, [2, 1000, 3] * 7), FAST)
    yield create_r_case("solvers/fast-21-columns", "4.1", "A wide node.", wide, relative=1e-8)

    breslow, loose = {**CPH, "ties": "breslow"}, {"relative": 1e-6, "absolute": 1e-7}
    expected = {"coefficients": [math.log((3 + math.sqrt(33)) / 2)]}
    comment = "The score is 0 where r^2 - 3 r - 6 is, with r = exp(beta)."
    yield create_case(
        "solvers/cph-six-rows",
        "4.2",
        comment,
        CLOSED,
        create_solve_request(SIX, breslow),
        expected,
        **loose,
    )
    outlier = create_data([9, 1, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0], [2, 1, *range(3, 13)], [1] * 12)
    for name, comment, data in [
        ("efron", "Three columns, with ties.", TIED),
        ("weights", "Weights and ties.", WEIGHTED),
        ("halving", "An outlier makes the first step overshoot.", outlier),
        ("2000-rows", "A large node.", generate_data(12, 2000, [2, 1000, 5], times=100)),
    ]:
        yield create_r_case(
            f"solvers/cph-{name}", "4.2", comment, create_solve_request(data, CPH), **loose
        )
    yield create_step_case(
        "solvers/cph-one-step", "4.2", "It stops at max_steps.", TIED, {**CPH, "max_steps": 1}
    )

    for name, solver, low in ("signed", RANDOM, -1), ("positive", POSITIVE, 0):
        request = create_grow_request(
            FOUR, allow_any_cut(FOUR, min_samples_leaf=2), solver, seed="5"
        )
        expected = {"coefficient": [low + (1 - low) * u for u in draw_random_root(5, 0, 3)[1]]}
        yield create_draw_case(
            f"solvers/random-{name}", "4.3", f"From {low} to 1.", request, expected
        )

    five, net = [2, 1000, 4, 1000, 1000], {"name": "net"}
    for name, comment, data, solver in [
        ("default", "Three of five columns.", generate_data(13, 80, five), net),
        ("two-columns", "Both of two columns.", UNTIED, net),
        (
            "ties-and-weights",
            "Breslow's rule.",
            generate_data(14, 80, five, 12, weighted=True),
            net,
        ),
        (
            "lasso",
            "No ridge, and four columns.",
            generate_data(15, 80, five),
            {**net, "mixing": 1, "size": 4},
        ),
        (
            "wide",
            "Fewer rows than columns.",
            generate_data(16, 10, [1000] * 12),
            {**net, "size": 4},
        ),
        ("1500-rows", "A large node.", generate_data(17, 1500, five, times=100), net),
    ]:
        request = create_solve_request(data, solver)
        yield create_r_case(
            f"solvers/net-{name}", "4.4", comment, request, relative=1e-3, absolute=1e-3
        )

    for key in range(100):  # The first data that distinguish p < 0.01 from p < 0.05.
        data = generate_data(key, 50, [2, 8, 16], times=40)
        wald = exact.compute_newton_step(exact.read_rows(data), "efron")[1]
        if any(3.85 < w < 6.6 for w in wald) and max(wald) > 6.7:
            break
    yield create_step_case(
        "solvers/wald", "4.5", "One p is below 0.01, and one only below 0.05.", data
    )
    comment = "cph takes the variances at its estimate."
    yield create_r_case(
        "solvers/wald-cph", "4.5", comment, create_solve_request(data, CPH), **loose
    )


def generate_contract_cases():
    typical = generate_data(18, 80, [2, 1000, 4, 1000, 3])
    small = {"min_samples_split": 2, "min_events_split": 1, "min_samples_leaf": 1}
    small |= {"min_events_leaf": 0, "min_split_statistic": 0.0, "max_features": 4}
    tiny = generate_data(19, 24, [2, 1000, 4, 3], times=20)
    weighted = generate_data(20, 80, [2, 1000, 4, 1000, 3], times=12, weighted=True)
    causes = generate_data(22, 80, [2, 1000, 4, 1000, 3], times=12, causes=2)
    entry = generate_data(23, 80, [2, 1000, 4, 1000, 3], times=30, weighted=True, entry=True)
    tiny_entry = generate_data(24, 24, [2, 1000, 4, 3], entry=True)
    for name, comment, data, settings in [
        ("answers", "A finite result of the correct shape.", typical, {}),
        (
            "answers:tiny-nodes",
            "Down to two rows, one event, and more columns than rows.",
            tiny,
            small,
        ),
        ("answers:ties-and-weights", "Heavy ties and unequal weights.", weighted, {}),
        (
            "answers:one-time",
            "Every row ends at time 0.",
            {**expand_data(tiny), "time": [0] * 24},
            small,
        ),
        (
            "answers:dependent",
            "Columns that depend on one another.",
            transform_columns(tiny, lambda a, b, c, d: [a, a, b, a + b]),
            small,
        ),
        (
            "answers:extreme-scales",
            "Columns that barely vary, or vary hugely.",
            transform_columns(tiny, lambda a, b, c, d: [3 + a / 2**27, b * 2**20, c, d]),
            small,
        ),
        ("finds_directions", "Not every direction is 0.", generate_data(21, 300, [2, 2]), {}),
        ("repeats", "The same batch gives the same result.", typical, {}),
        ("stands_alone", "Padding and other nodes change nothing.", weighted, {}),
        ("uses_weights", "A weight acts as repeated rows do.", typical, {}),
        ("answers:causes", "One cause's events at a time.", causes, {}),
        ("answers:entry", "Entry times, ties and weights.", entry, {}),
        ("answers:entry-tiny-nodes", "Risk sets of one row.", tiny_entry, small),
        ("stands_alone:entry", "Padding and other nodes change nothing.", entry, {}),
        ("uses_entry", "The direction depends on the entry times.", entry, {}),
        ("survives_copying", "A worker's copy gives the same result.", typical, {}),
    ]:
        request = {"op": "contract", "check": name.partition(":")[0], "data": data}
        request |= {"settings": settings, "n_trees": 4}
        id = "solvers/contract-" + name.replace(":", "-").replace("_", "-")
        yield create_case(id, "4.6", comment, "the clause itself", request, {"fault": "none"})
