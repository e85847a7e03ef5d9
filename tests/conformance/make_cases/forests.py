"""The tiers of one tree, and of a forest and its predictions."""

from fractions import Fraction

import numpy as np

from orsf_ref.core import Outcome, Settings
from orsf_ref.reference.draws import derive_tree_key
from orsf_ref.reference.rows import draw_in_bag_counts
from orsf_ref_conformance.case import expand_request
from orsf_ref_conformance.distribution import compute_histograms
from orsf_ref_conformance.generated import compute_expected
from orsf_ref_conformance.messages import read_table, read_trees

from . import exact
from .common import (
    BRESLOW,
    CLOSED,
    CORE,
    CPH,
    EXACT,
    FAST,
    INTEGERS,
    POSITIVE,
    RANDOM,
    create_case,
    create_core_case,
    create_data,
    create_grow_request,
    generate_data,
)
from .splits import create_ordered_data, create_stump_settings

COLUMNS = [2, 1000, 4, 1000, 3, 1000]
NET = {"name": "net"}

# The first tree splits at x_0 - 2 x_1 <= 1, and on the right at x_1 <= 0. The second is a leaf.
TWO_TREES = {
    "first_leaf": [0, 3, 4],
    "root": [0, -4],
    "children": [[-1, 1], [-2, -3]],
    "threshold": [1.0, 0.0],
    "first_term": [0, 2, 3],
    "column": [1, 0, 1],
    "coefficient": [-2.0, 1.0, 1.0],
    "first_step": [0, 2, 2, 3, 4],
    "tick": [0, 2, 1, 3],
    "survival": [0.75, 0.375, 0.5, 0.875],
    "cumulative_hazard": [0.25, 0.75, 0.5, 0.125],
}


def generate_cases():
    for generate in (
        generate_sample_cases,
        generate_tree_cases,
        generate_prediction_cases,
        generate_audit_cases,
        generate_distribution_cases,
    ):
        yield from generate()


def generate_sample_cases():
    for name, clause, comment, bootstrap, size in [
        ("bootstrap", "2.2", "As many draws as rows.", True, 30),
        ("small-bootstrap", "2.2", "Fewer draws than rows.", True, 11),
        ("subsample", "2.3", "The rows of lowest priority are sampled.", False, 19),
    ]:
        request = {"op": "sample", "seed": "9", "tree": 4, "rows": 30}
        request |= {"size": size, "bootstrap": bootstrap}
        outcome, settings = (
            Outcome(np.arange(30.0), np.ones(30, bool)),
            Settings(1, size, bootstrap),
        )
        counts = draw_in_bag_counts(outcome, derive_tree_key(9, 4), settings).tolist()
        yield create_case(
            f"tree/{name}", clause, comment, INTEGERS, request, {"counts": counts}, True
        )
    data = create_data([0] * 9, [2, 1, 2, 1, 3, 2, 1, 2, 3], [0, 1, 1, 0, 1, 1, 1, 0, 0])
    data["weight"] = [1, 2, 3, 4, 0, 6, 7, 8, 9]
    comment = "Draws count rows by time, with events first among ties, and then as given."
    yield create_core_case(
        "tree/order-of-rows", "2.1", comment, create_grow_request(data, {}, n_trees=4), ["survival"]
    )


def generate_tree_cases():
    data = generate_data(40, 80, [2, 2, 2, 2, 2, 2])
    for n_attempts in 1, 2, 3:
        settings = create_stump_settings(
            data, max_features=1, min_split_statistic=8.0, n_attempts=n_attempts
        )
        request = create_grow_request(data, settings, POSITIVE, n_trees=24)
        comment = "Few columns pass, and each attempt samples from all columns."
        yield create_core_case(
            f"tree/attempts-{n_attempts}", "6.1", comment, request, ["root_columns"]
        )

    data = create_data(
        [0] * 3 + [1] * 3 + [2] * 3, [1, 2, 3, 4, 6, 8, 5, 7, 9], [1] * 6 + [1, 1, 0]
    )
    statistics, table = exact.score_admissible_cuts(exact.read_rows(data)), exact.read_rows(data)
    assert statistics[3] > statistics[6]
    leaves = [exact.estimate_curves(table[i : i + 3]) for i in (0, 3, 6)]
    expected = {
        "first_leaf": [0, 3, 6],
        "root": [0, 2],
        "children": [[-1, 1], [-2, -3], [-4, 3], [-5, -6]],
        "first_term": [0, 1, 2, 3, 4],
        "column": [0] * 4,
        "first_step": [0, 3, 6, 8, 11, 14, 16],
        "tick": [0, 1, 2, 3, 5, 7, 4, 6] * 2,
        **{
            name: [v for leaf in leaves for v in leaf[name]] * 2
            for name in ("survival", "cumulative_hazard")
        },
    }
    request = create_grow_request(
        data, create_stump_settings(data, min_samples_split=2), POSITIVE, n_trees=2
    )
    comment = "Two equal trees. Each splits off the first group, and then splits the other two."
    yield create_case("tree/arrays", "6.3", comment, EXACT, request, expected)

    unweighted, weighted = (
        generate_data(41, 90, COLUMNS),
        generate_data(42, 90, COLUMNS, times=15, weighted=True),
    )
    no_limits = {"min_samples_split": 2, "min_events_split": 1, "min_samples_leaf": 1}
    no_limits |= {"min_events_leaf": 0, "min_split_statistic": 0.0}
    concordance = {"split_rule": "concordance", "min_split_statistic": 0.5}
    for name, comment, request in [
        ("random", "Each child has its own key.", create_grow_request(unweighted, {}, RANDOM)),
        ("fast", "The defaults.", create_grow_request(unweighted, {})),
        ("cph", "Newton steps to convergence.", create_grow_request(unweighted, {}, CPH)),
        (
            "ties-and-weights",
            "In-bag counts multiply the weights.",
            create_grow_request(weighted, {}),
        ),
        ("breslow", "The other rule for ties.", create_grow_request(weighted, {}, BRESLOW)),
        ("concordance", "The other split rule.", create_grow_request(weighted, concordance)),
        (
            "no-copies",
            "No replacement.",
            create_grow_request(unweighted, {"bootstrap": False, "max_samples": 57}),
        ),
        (
            "down-to-two-rows",
            "No limits.",
            create_grow_request(generate_data(43, 24, COLUMNS), no_limits, RANDOM),
        ),
        (
            "wide",
            "Far more columns than rows.",
            create_grow_request(generate_data(44, 50, [2, 1000] * 150), {}),
        ),
    ]:
        tolerance = {"relative": 1e-6, "absolute": 1e-7} if name == "cph" else {}
        yield create_core_case(
            f"tree/{name}", "6.2", comment, {**request, "n_trees": 2}, **tolerance
        )
    request = create_grow_request(
        generate_data(45, 4000, COLUMNS, times=300), {"min_samples_leaf": 100}
    )
    names = ["children", "column", "coefficient", "threshold", "first_step"]
    yield create_core_case("tree/large-nodes", "6.2", "4,000 rows.", request, names)


def generate_prediction_cases():
    def create_prediction_case(name, clause, comment, x, times, expected, **fields):
        request = {"op": "predict", "trees": TWO_TREES, "event_times": [10, 20, 30, 40]}
        request |= {"x": x, "times": times, **fields}
        return create_case(f"forest/{name}", clause, comment, CLOSED, request, expected)

    one_per_leaf = [[0, 0], [2, -1], [9, 1]]  # One row for each leaf of the first tree.
    comment = "Coefficients go with their own columns."
    yield create_prediction_case(
        "routing", "7.1", comment, one_per_leaf, [10], {"leaves": [[0, 1, 2], [3, 3, 3]]}
    )
    x, comment = [[3, 1], [2, 0], [1 + 2**-40, 0]], "A row on a threshold goes left."
    yield create_prediction_case(
        "on-the-threshold", "7.1", comment, x, [10], {"leaves": [[0, 1, 1], [3, 3, 3]]}
    )
    expected = {
        "survival": [[1, 1, 0.875, 0.875, 0.875, 0.6875, 0.625, 0.625]],
        "cumulative_hazard": [[0, 0, 0.125, 0.125, 0.125, 0.375, 0.4375, 0.4375]],
    }
    comment = "Before, at, between and after the steps."
    yield create_prediction_case(
        "steps", "7.2", comment, one_per_leaf[:1], [0, 9.5, 10, 15, 20, 30, 40, 99], expected
    )
    expected = {"survival": [[1, 0.9375]], "cumulative_hazard": [[0, 0.0625]]}
    yield create_prediction_case(
        "no-steps", "7.2", "A leaf without events.", one_per_leaf[1:2], [30, 40], expected
    )
    expected = {
        "survival": [[0.625], [0.9375], [0.6875]],
        "cumulative_hazard": [[0.4375], [0.0625], [0.3125]],
    }
    yield create_prediction_case(
        "means", "7.3", "Each curve is averaged by itself.", one_per_leaf, [40], expected
    )
    expected = {"leaves": [[0, -1, 2], [-1, 3, 3]], "survival": [[0.375], [0.875], [0.6875]]}
    comment = "Only the trees that count for a row, as out of bag."
    yield create_prediction_case(
        "some-trees", "7.3", comment, one_per_leaf, [40], expected, use=[[1, 0, 1], [0, 1, 1]]
    )
    expected = {"mortality": [(2 + 0.125) / 2, 0.125 / 2, (1.5 + 0.125) / 2]}
    yield create_prediction_case(
        "mortality", "7.4", "The sum runs over all four event times.", one_per_leaf, [10], expected
    )

    data = create_data([0] * 4 + [1] * 4, [1, 2, 3, 5, 4, 6, 7, 8], [1, 1, 1, 1, 1, 0, 1, 0])
    request = create_grow_request(data, create_stump_settings(data), n_trees=3)
    request |= {"op": "forecast", "x": [[0], [1]], "times": [0.5, 3, 4.5, 7]}
    early = [Fraction(n, 12) for n in (3, 7, 13, 13, 25, 25)]  # At the times 1, 2, 3, 4, 5 and 7.
    late = [Fraction(n, 4) for n in (0, 0, 0, 1, 1, 3)]
    expected = {
        "survival": [[1, 0.25, 0.25, 0], [1, 1, 0.75, 0.375]],
        "cumulative_hazard": [[0, early[2], early[3], early[5]], [0, 0, late[3], late[5]]],
    }
    comment = "Every tree separates the two groups, so the forest predicts each group's own {}."
    yield create_case(
        "forest/two-groups", "7.3", comment.format("curves"), CLOSED, request, expected
    )
    expected, comment = {"mortality": [sum(early), sum(late)]}, comment.format("mortality")
    yield create_case("forest/two-groups-mortality", "7.4", comment, CLOSED, request, expected)

    data, names = generate_data(46, 60, COLUMNS), ["n_leaves", "root_columns", "rows_left"]
    for name, first, n_trees in ("whole", 0, 40), ("later-part", 37, 3):
        request = create_grow_request(data, {}, seed="77", first_tree=first, n_trees=n_trees)
        comment = "Trees 37 to 39 are the same in any block."
        yield create_core_case(f"forest/block-{name}", "7.5", comment, request, names)


def generate_audit_cases():
    unweighted, weighted = (
        generate_data(50, 120, COLUMNS),
        generate_data(51, 120, COLUMNS, times=15, weighted=True),
    )
    subsample = {"bootstrap": False, "max_samples": 90}
    concordance = {**subsample, "split_rule": "concordance", "min_split_statistic": 0.5}
    for name, data, settings, solver in [
        ("fast", unweighted, subsample, FAST),
        ("cph", unweighted, subsample, CPH),
        ("random", unweighted, subsample, RANDOM),
        ("net", unweighted, {**subsample, "max_features": 5}, NET),
        ("net-cv", unweighted, {**subsample, "min_samples_leaf": 15}, {**NET, "selection": "cv"}),
        ("concordance", unweighted, concordance, FAST),
        ("weights", weighted, subsample, FAST),
        ("bootstrap", weighted, {}, FAST),
    ]:
        yield create_audit_case(name, create_grow_request(data, settings, solver, n_trees=6))


def generate_distribution_cases():
    data, binary, linear = (
        generate_data(60, 40, COLUMNS[:4]),
        generate_data(40, 80, [2] * 6),
        create_ordered_data(list(range(40))),
    )
    uneven = create_ordered_data([min(i, 12) if i < 30 else i for i in range(40)])
    strict = create_stump_settings(binary, max_features=1, min_split_statistic=8.0, n_attempts=2)
    no_splits = {"min_split_statistic": 1000.0, "n_attempts": 1}
    full_tree = {"min_samples_leaf": 8}
    for name, comment, request in [
        (
            "bootstrap",
            "Trees of one leaf.",
            create_grow_request(data, {**no_splits, "max_features": 1}),
        ),
        (
            "subsample",
            "Trees of one leaf.",
            create_grow_request(
                data, {"min_samples_split": 21, "bootstrap": False, "max_samples": 20}
            ),
        ),
        (
            "columns",
            "One column of four.",
            create_grow_request(data, create_stump_settings(data, max_features=1, n_cuts=1)),
        ),
        (
            "one-cut",
            "Every quantized projection is equally likely.",
            create_grow_request(uneven, create_stump_settings(uneven, n_cuts=1)),
        ),
        (
            "two-cuts",
            "The better of two.",
            create_grow_request(linear, create_stump_settings(linear, n_cuts=2)),
        ),
        ("attempts", "Two attempts, which often fail.", create_grow_request(binary, strict)),
        ("fast", "Whole trees.", create_grow_request(data, full_tree)),
        ("cph", "Whole trees.", create_grow_request(data, full_tree, CPH)),
        ("random", "Whole trees.", create_grow_request(data, full_tree, RANDOM)),
        ("net", "Whole trees.", create_grow_request(data, {**full_tree, "max_features": 3}, NET)),
    ]:
        yield create_distribution_case(name, comment, request)


def create_distribution_case(name, comment, request):
    reference = read_trees(compute_expected({**request, "seed": "1", "n_trees": 4000}))
    table = read_table(expand_request(request)["data"])
    expected = {"distribution": compute_histograms(reference, table)}
    request, source = {**request, "seed": "2", "n_trees": 500}, f"4,000 trees from {CORE}"
    return create_case(f"forest/distribution-{name}", "8.2", comment, source, request, expected)


def create_audit_case(name, request):
    comment, expected = "Every node is recomputed from the rows that reach it.", {"audit": "passed"}
    return create_case(f"forest/audit-{name}", "8.1", comment, "the audit", request, expected)
