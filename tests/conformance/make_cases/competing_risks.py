"""Growth and prediction with competing risks."""

from fractions import Fraction

from orsf_ref.reference.draws import draw, sample_integer
from orsf_ref_conformance.schema import LEAF_WEIGHTS

from . import exact
from .common import (
    CLOSED,
    CPH,
    EXACT,
    FAST,
    POSITIVE,
    RANDOM,
    create_case,
    create_cause_data,
    create_core_case,
    create_grow_request,
    generate_data,
    require_features,
)
from .forests import COLUMNS, NET, TWO_TREES, create_audit_case, create_distribution_case
from .splits import create_root_case, create_stump_settings


def generate_cases():
    yield from generate_split_cases()
    yield from generate_cause_draw_cases()
    yield from generate_tree_cases("causes", causes=3)
    yield from generate_prediction_cases()


def create_ordered_causes(x, cause):
    return create_cause_data(x, list(range(1, len(cause) + 1)), cause)


def generate_split_cases():
    x = [0] * 5 + [1] * 5
    for name, comment, cause, leaves in [
        ("too-few", "Two causes with 4 events each are not 5.", [1, 2] * 4 + [0] * 2, 1),
        ("just-enough", "5 events of one cause are enough.", [2, 1] * 4 + [2, 0], 2),
    ]:
        data, expected = create_ordered_causes(x, cause), {"n_leaves": [leaves]}
        yield create_root_case(f"causes-{name}", "5.1", comment, data, expected, min_events_split=5)
    data = create_ordered_causes(x, [1, 1, 1, 2, 2, 2, 2, 2, 1, 1])
    comment = "No cause has twice min_events_leaf events, though each side has 3 of one."
    yield create_root_case(
        "causes-events-for-two", "5.1", comment, data, {"n_leaves": [1]}, min_events_leaf=3
    )

    cause, varied = [2, 2, 2, 1, 1, 1, 1, 1, 1, 0], [1, 3, 2, 5, 4, 7, 8, 6, 9, 0]
    data = create_ordered_causes([[1, 0] * 2 + [0] * 6, varied], cause)
    comment = "A column that varies only before the cause's first event is skipped."
    expected = {"root_column_set": [[1]]}
    yield create_root_case(
        "causes-columns-early", "5.2", comment, data, expected, min_events_split=6
    )
    data = create_ordered_causes([varied, varied[::-1], x], cause)
    comment, expected = "The cause's 6 events allow fast two columns.", {"root_n_columns": [2]}
    yield create_root_case(
        "causes-columns-per-event", "5.2", comment, data, expected, FAST, min_events_split=6
    )

    data = create_ordered_causes(list(range(12)), [1, 2, 2, 1, 1, 1, 0, 1, 1, 0, 0, 0])
    rows = exact.select_cause(exact.read_rows(data), 1)
    statistics = exact.score_admissible_cuts(rows, 2, 3)
    comment = "Each side needs min_events_leaf events of the attempt's cause."
    expected = {"rows_left": [max(statistics, key=statistics.get)]}
    yield create_root_case(
        "causes-events-leaf", "5.5", comment, data, expected, source=EXACT, min_events_leaf=3
    )

    data = create_cause_data([0] * 8 + [1] * 8, list(range(1, 9)) * 2, [1] * 8 + [2] * 8)
    comment = "The groups have equal hazards of any event, and opposite effects on the causes."
    yield create_root_case(
        "causes-opposite", "5.9", comment, data, {"rows_left": [8]}, min_split_statistic=3.841
    )


def generate_cause_draw_cases():
    x, cause = [0, 0, 0, 3, 3, 3, 1, 2, 1, 2, 1, 2], [1, 1, 1, 3, 3, 3, 2, 0, 0, 0, 0, 0]
    data, n_trees = create_ordered_causes(x, cause), 24
    best = {}
    for number in 1, 3:
        statistics = exact.score_admissible_cuts(exact.select_cause(exact.read_rows(data), number))
        best[number] = max(statistics, key=statistics.get)
    assert best[1] != best[3]
    keys = (draw(draw(0, tree), 3) for tree in range(n_trees))
    expected = {"rows_left": [best[(1, 3)[sample_integer(2, key, 2**32)]] for key in keys]}
    request = create_grow_request(data, create_stump_settings(data), POSITIVE, n_trees=n_trees)
    comment = "The causes 1 and 3 are eligible, and have different best cuts."
    yield create_case("split/causes-draw", "5.9", comment, EXACT, request, expected, keyed=True)
    yield create_distribution_case("causes", comment, request)

    data = generate_data(71, 30, [1000], times=6, causes=3)
    request = create_grow_request(data, create_stump_settings(data, n_cuts=1), POSITIVE, n_trees=24)
    comment = "Cuts are listed with the cause's events first among ties."
    yield create_core_case("split/causes-tie-order", "5.9", comment, request, ["rows_left"])
    data = create_cause_data([0] * 9, [2, 1, 2, 1, 3, 2, 1, 2, 1], [3, 2, 1, 0, 1, 2, 1, 1, 3])
    request, comment = create_grow_request(data, {}, n_trees=4), "Tied events are sorted by cause."
    yield create_core_case("tree/causes-order", "2.1", comment, request, ["incidence"])


def generate_tree_cases(name, **options):
    """Yield whole trees and audits, for the outcome that `options` generate."""
    plain = generate_data(72, 90, COLUMNS, **options)
    tied = generate_data(73, 90, COLUMNS, times=15, weighted=True, **options)
    concordance = {"split_rule": "concordance", "min_split_statistic": 0.5}
    subsample = {"bootstrap": False, "max_samples": 30}
    for suffix, comment, data, settings, solver in [
        ("random", "Each child has its own key.", plain, {"min_split_statistic": 1.0}, RANDOM),
        ("fast", "The defaults.", plain, {}, FAST),
        ("cph", "Newton steps to convergence.", tied, {}, CPH),
        ("weights", "Ties, weights and in-bag counts.", tied, {"min_split_statistic": 1.0}, FAST),
        ("concordance", "The other split rule.", tied, {**concordance, **subsample}, FAST),
    ]:
        request = create_grow_request(data, settings, solver, n_trees=2)
        yield create_core_case(
            f"tree/{name}-{suffix}", "6.2", comment, request, relative=1e-6, absolute=1e-7
        )
        yield create_audit_case(f"{name}-{suffix}", {**request, "seed": "1", "n_trees": 3})
    yield create_audit_case(f"{name}-net", create_grow_request(plain, {}, NET, n_trees=2))


def generate_prediction_cases():
    # The rows reach the leaves 0, 1 and 2 of the first tree, and the leaf 3 of the second.
    trees = {**TWO_TREES, "incidence": [[0.25, 0.25, 0.125, 0], [0, 0.375, 0.375, 0.125]]}
    request = {"op": "predict", "trees": trees, "event_times": [10, 20, 30, 40]}
    request |= {"x": [[0, 0], [2, -1], [9, 1]], "times": [5, 20, 40]}
    leaves = [  # For each leaf and cause, at the four event times.
        [[0.25] * 4, [0, 0, 0.375, 0.375]],
        [[0] * 4, [0] * 4],
        [[0, 0.125, 0.125, 0.125], [0, 0.375, 0.375, 0.375]],
        [[0] * 4, [0, 0, 0, 0.125]],
    ]
    use, weights = [[1, 0, 1], [0, 1, 1]], [0.25, 0.75, 3.25, 0.75]
    for name, comment, fields in [
        ("means", "Each incidence is averaged by itself.", {}),
        ("some-trees", "Only the trees that count for a row.", {"use": use}),
        (
            "weights",
            "Leaves have weights.",
            {"trees": {**trees, "leaf_weight": weights}, "use": use},
        ),
    ]:
        expected = {"incidence": [], "cause_mortality": []}
        for row in range(3):
            used = [
                leaf for leaf, mask in zip((row, 3), use, strict=True) if not fields or mask[row]
            ]
            w = {leaf: weights[leaf] if name == "weights" else 1 for leaf in used}
            curves = [
                [sum(w[i] * leaves[i][c][t] for i in w) / sum(w.values()) for t in range(4)]
                for c in range(2)
            ]
            expected["incidence"].append([[0, curve[1], curve[3]] for curve in curves])
            expected["cause_mortality"].append(list(map(sum, curves)))
        yield create_case(
            f"forest/causes-{name}", "7.6", comment, CLOSED, request | fields, expected
        )

    time, cause = [1, 2, 3, 5, 4, 6, 7, 8], [1, 1, 2, 1, 1, 0, 1, 0]
    data = create_cause_data([0] * 4 + [1] * 4, time, cause, [1, 1, 1, 1, 1, 1, 2, 4])
    request = create_grow_request(data, create_stump_settings(data), POSITIVE, n_trees=3)
    request |= {"op": "forecast", "x": [[0], [1]], "times": [3, 8]}
    late = Fraction(1, 8) + Fraction(7, 8) * Fraction(2, 6)
    expected = {"incidence": [[[0.5, 0.75], [0.25, 0.25]], [[0, late], [0, 0]]]}
    comment = "Every tree separates the two groups, so the forest predicts each group's incidences."
    case = create_case("forest/causes-two-groups", "7.6", comment, CLOSED, request, expected)
    yield require_features(case, LEAF_WEIGHTS)
