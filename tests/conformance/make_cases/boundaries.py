"""Cases on both sides of each tolerance and guard of the specification."""

import math

from . import exact
from .common import (
    CLOSED,
    EXACT,
    FAST,
    POSITIVE,
    create_case,
    create_core_case,
    create_data,
    create_grow_request,
    generate_data,
    repeat_for_each_outcome,
)
from .forests import NET
from .kernels import create_solve_request, create_step_case, transform_columns
from .splits import (
    create_best_cut_case,
    create_ordered_data,
    create_root_case,
    create_stump_settings,
)

SMALLEST_SIDES = {"min_samples_leaf": 1, "min_events_leaf": 0}


def generate_cases():
    for generate in generate_cox_cases, generate_statistic_cases, generate_cut_cases:
        for case in generate():
            yield from repeat_for_each_outcome(case)
    yield from generate_subject_cases()

    data = generate_data(112, 60, [1000], event_rate=1)
    solver = {**NET, "selection": "cv"}
    request = create_grow_request(data, create_stump_settings(data, n_cuts=1), solver, n_trees=10)
    comment = "With one column, cv's candidates differ only in their cut keys and multipliers."
    yield create_core_case("split/candidates", "5.7", comment, request, ["rows_left"])
    data = create_data([0, 1, 2], [1, 2, 3], [1, 1, 1], [1, 1, 4])
    settings = {"max_samples": 4, "min_samples_split": 4, "min_events_split": 1}
    settings |= {"min_split_statistic": 2.0, **SMALLEST_SIDES}
    request = create_grow_request(data, settings, POSITIVE, n_trees=40)
    comment = "In some roots, every in-bag count times its case weight is 1."
    yield create_core_case("tree/unit-products", "3.6", comment, request, ["n_leaves"])


def generate_cox_cases():
    def create_collinear(step):
        data = generate_data(110, 16, [8, 64], times=10**6, weighted=True)
        data = transform_columns(data, lambda a, b: [a, a + step * b])
        early = {"x": [0, 0], "time": 0.5, "event": 0, "weight": 20}  # It is never at risk.
        return {name: [*values, early[name]] for name, values in data.items()}

    low, high = 1e-6, 1e-3
    while high / low > 1.001:
        step = math.sqrt(low * high)
        is_kept = exact.compute_newton_step(exact.read_rows(create_collinear(step)), "efron")[0][1]
        low, high = (low, step) if is_kept else (step, high)
    for name, step in ("below", low * 0.99), ("above", high * 1.01):
        comment, data = f"A pivot is 2% {name} its bound.", create_collinear(step)
        yield create_step_case(f"kernels/pivot-{name}", "3.4", comment, data, relative=1e-4)

    for name, target in ("below", 0.5e-9), ("above", 2e-9):
        data = create_data([-1, 1 + target, -1, 1, -1, 1], [1, 1, 2, 2, 3, 3], [1] * 6)
        (beta,), _ = exact.compute_newton_step(exact.read_rows(data), "efron")  # s is 1.
        data["x"][1][0] = 1 + target * target / abs(beta)
        (beta,), _ = exact.compute_newton_step(exact.read_rows(data), "efron")
        comment = f"The coefficient is a factor of 2 {name} 1e-9."
        request, expected = (
            create_solve_request(data, FAST),
            {"coefficients": [beta * (name == "above")]},
        )
        yield create_case(
            f"kernels/coefficient-{name}", "3.4", comment, EXACT, request, expected, relative=1e-4
        )


def generate_statistic_cases():
    for name, factor, leaves in ("below", 0.8, 1), ("above", 1.25, 2):
        # f_t is 1 at each of the 4 events, and the mean of p_t is 2.5 / 4 of a light weight.
        weight = [factor * 1.6e-12] * 4 + [1] * 4
        data = create_ordered_data([0] * 4 + [1] * 4, [1] * 4 + [0] * 4, weight)
        comment, expected = f"V is just {name} 1e-12 of the sum of f.", {"n_leaves": [leaves]}
        yield create_root_case(
            f"variance-{name}", "3.5", comment, data, expected, min_split_statistic=1
        )
        data = create_data([0] * 4 + [1], [1] * 5, [1] * 4 + [0], [1] * 4 + [factor * 4e-12])
        settings = {"split_rule": "concordance", "min_split_statistic": 0.9, "min_samples_split": 5}
        comment = f"P is just {name} its bound."
        yield create_root_case(
            f"pairs-{name}", "3.7", comment, data, expected, **settings, **SMALLEST_SIDES
        )

    for size, x in ("large", [0] * 5 + [1] * 5), ("small", [0, 1, 1, 0, 0, 1, 1, 0, 1, 0]):
        data = create_ordered_data(x)
        statistic = float(exact.score_admissible_cuts(exact.read_rows(data))[5])
        assert statistic > 5 if size == "large" else statistic < 0.5
        for name, excess, leaves in ("within", 0.7e-9, 2), ("beyond", 1.4e-9, 1):
            comment = f"A {size} statistic is short of the minimum, just {name} the tolerance."
            settings = {
                "source": EXACT,
                "min_split_statistic": statistic + excess * max(statistic, 1),
            }
            yield create_root_case(
                f"tolerance-{size}-{name}", "5.7", comment, data, {"n_leaves": [leaves]}, **settings
            )


def generate_cut_cases():
    for name, comment, levels, left in [
        ("apart", "10.4 and 10.6 round to different levels.", (10.4, 10.6), 3),
        ("together", "10.6 and 11.4 round to one level.", (10.6, 11.4), 0),
        ("first", "0.4 and 0.6 round to different levels.", (0.4, 0.6), 3),
    ]:
        low, high = (level / 2**30 for level in levels)
        data = create_ordered_data([0, low, low, high, high, 1])
        yield create_root_case(f"levels-round-{name}", "5.4", comment, data, {"rows_left": [left]})
    data = create_data([0, 0, 1, 1, 2, 2, 2], [1, 4, 2, 3, 5, 6, 7], [1] * 4 + [0] * 3)
    comment = "With events at two quantized projections, the minimum applies."
    yield create_best_cut_case("events-two-levels", "5.5", comment, data, other_limits=(2, 0))


def generate_subject_cases():
    fields = {"entry": [0, 0, 0, 0, 0, 1], "subject": [0, 1, 2, 3, 4, 0]}
    data = create_data([0, 0, 0, 1, 1, 1], [1, 2, 3, 4, 5, 6], [0] + [1] * 5, **fields)
    comment = "5 subjects are not twice min_samples_leaf, though each side would have 3."
    settings = {"min_samples_split": 2, "min_samples_leaf": 3}
    yield create_root_case(
        "intervals-twice-leaf", "5.1", comment, data, {"n_leaves": [1]}, **settings
    )

    fields = {"entry": [0, 1, 0, 1], "subject": [0, 0, 1, 1]}
    for name, weight, statistic in ("equal", [1] * 4, 2), ("unequal", [1, 1, 2, 2], 0):
        data = create_data([0, 1, 1, 0], [1, 2, 1, 2], [1, 0, 0, 1], weight, **fields)
        request, expected = (
            {"op": "statistic", "data": data, "rule": "logrank"},
            {"statistic": statistic},
        )
        comment = f"Each subject's N sums to 0, and the weights are {name}."
        yield create_case(f"kernels/no-residuals-{name}", "3.6", comment, CLOSED, request, expected)
