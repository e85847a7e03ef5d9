"""The cases of the features that a program declares: subjects and leaf weights."""

from dataclasses import replace
from fractions import Fraction

from orsf_ref.reference.draws import draw, sample_integer
from orsf_ref_conformance.schema import LEAF_WEIGHTS, SUBJECTS

from . import exact
from .common import (
    CLOSED,
    EXACT,
    POSITIVE,
    create_case,
    create_core_case,
    create_data,
    create_grow_request,
    expand_data,
    generate_data,
    require_features,
)
from .forests import COLUMNS, TWO_TREES
from .splits import create_stump_settings

SEED, N_TREES = 9, 4


def generate_cases():
    for feature, cases in [
        (SUBJECTS, generate_subject_cases()),
        (LEAF_WEIGHTS, generate_leaf_weight_cases()),
    ]:
        yield from (require_features(case, feature) for case in cases)


def sample_rows(data, subjects, size, bootstrap, tree):
    """Return a tree's rows, with repeats. `subjects` has the labels in the order of clause 2.1."""
    key, n_subjects = draw(draw(SEED, tree), 2), len(subjects)
    if bootstrap:
        sample = [sample_integer(n_subjects, key, j) for j in range(size)]
    else:
        sample = sorted(range(n_subjects), key=lambda s: draw(key, s))[:size]
    data = expand_data(data)
    labels = data.get("subject", range(len(data["time"])))
    labels = [label for label, weight in zip(labels, data["weight"], strict=True) if weight > 0]
    rows = list(zip(labels, exact.read_rows(data), strict=True))
    return [row for s in sample for label, row in rows if label == subjects[s]]


def create_leaf_request(data, size, bootstrap=True):
    """Return a request for trees of one leaf, given `data` with one constant column."""
    settings = {"max_samples": size, "bootstrap": bootstrap}
    return create_grow_request(data, settings, seed=str(SEED), n_trees=N_TREES)


def generate_subject_cases():
    def create_sample_case(name, clause, comment, data, subjects, size, bootstrap=True):
        samples = (sample_rows(data, subjects, size, bootstrap, tree) for tree in range(N_TREES))
        survival = [value for rows in samples for value in exact.estimate_curves(rows)["survival"]]
        request, expected = create_leaf_request(data, size, bootstrap), {"survival": survival}
        return create_case(f"tree/{name}", clause, comment, EXACT, request, expected, keyed=True)

    data = create_data([0] * 12, list(range(1, 13)), [1] * 12)
    data["subject"] = [0, 0, 0, 0, 1, 2, 2, 3, 4, 4, 4, 5]
    comment = "Six draws of six subjects. Every row takes its subject's count."
    yield create_sample_case("subjects-bootstrap", "2.2", comment, data, range(6), 6)
    comment = "All rows of the three subjects of lowest priority."
    yield create_sample_case("subjects-subsample", "2.3", comment, data, range(6), 3, False)

    data = create_data(
        [0] * 9,
        [9, 4, 1, 4, 2, 3, 6, 8, 5],
        [1, 0, 1, 1, 1, 1, 1, 1, 1],
        [1, 1, 0, 1, 1, 0, 1, 1, 1],
    )
    data["subject"] = [70, 5, 8, 2_000_000_000, 70, 3, 8, 5, -4]
    subjects = [70, 2_000_000_000, 5, -4, 8]
    comment = "Subjects are numbered by their first rows in the cohort, which has no weight of 0."
    yield create_sample_case("subjects-order", "2.1", comment, data, subjects, 5)

    data = expand_data(generate_data(47, 40, COLUMNS))
    request = create_grow_request(data, {}, n_trees=2)
    comment = "With one row per subject, the trees are those without subjects."
    case = create_core_case("tree/subjects-distinct", "2.1", comment, request)
    yield replace(case, request={**request, "data": {**data, "subject": list(range(40, 0, -1))}})

    data = create_data([0] * 10 + [1] * 10, list(range(1, 21)), [1] * 20)
    settings = create_stump_settings(data, max_samples=2, min_samples_split=20)
    request = create_grow_request({**data, "subject": [0, 1] * 10}, settings, POSITIVE)
    comment = "The minimum sizes count rows, so a sample of two subjects can be split."
    yield create_case("tree/subjects-size", "5.1", comment, CLOSED, request, {"n_leaves": [2]})

    data = expand_data(generate_data(48, 90, COLUMNS))
    data["subject"] = [0 if row % 3 == 0 else row // 4 for row in range(90)]
    request = create_grow_request(data, {}, n_trees=4)
    comment = "One subject has over a third of the rows, so the samples differ in size."
    yield create_core_case("tree/subjects-unequal", "6.2", comment, request)
    comment, expected = "The rows of a subject share one in-bag count.", {"audit": "passed"}
    for name, settings in ("bootstrap", {}), ("subsample", {"bootstrap": False, "max_samples": 15}):
        request = create_grow_request(data, settings, n_trees=6)
        case_id = f"forest/audit-subjects-{name}"
        yield create_case(case_id, "8.1", comment, "the audit", request, expected)


def generate_leaf_weight_cases():
    data = create_data(
        [0] * 4 + [1] * 5, list(range(1, 10)), [1, 1, 1, 1, 1, 0, 1, 0, 0], [1] * 5 + [25, 1, 25, 0]
    )
    request = create_grow_request(data, create_stump_settings(data, min_samples_split=8), POSITIVE)
    comment = "The mean weight is 7. It is 1 in the leaf of cases, and 13 in the other leaf."
    expected = {"leaf_weight": [Fraction(1, 7), Fraction(13, 7)]}
    yield create_case("tree/leaf-weights", "3.9", comment, CLOSED, request, expected)
    request = {**request, "data": {**data, "weight": [3] * 8 + [0]}}
    comment, expected = "Equal case weights are rescaled to 1.", {"leaf_weight": [1, 1]}
    yield create_case("tree/leaf-weights-equal", "3.9", comment, CLOSED, request, expected)

    data = create_data([0] * 6, list(range(1, 7)), [0, 1, 1, 0, 1, 0], [9, 1, 1, 4, 1, 8])
    samples = [sample_rows(data, range(6), 6, True, tree) for tree in range(N_TREES)]
    weights = [exact.sum_weights(rows) / len(rows) / 4 for rows in samples]
    request, comment = create_leaf_request(data, 6), "A row counts as often as it is in the sample."
    expected = {"leaf_weight": weights}
    yield create_case("tree/leaf-weights-counts", "3.9", comment, EXACT, request, expected, True)

    expected, curves = {}, [exact.estimate_curves(rows) for rows in samples]
    for name, start in ("survival", 1), ("cumulative_hazard", 0):
        total = sum(w * [start, *leaf[name]][-1] for w, leaf in zip(weights, curves, strict=True))
        expected[name] = [[total / sum(weights)]]
    request = {**request, "op": "forecast", "x": [[0]], "times": [6]}
    comment = "Trees of one leaf each, whose weights differ with their samples."
    yield create_case("forest/weighted-samples", "7.3", comment, EXACT, request, expected, True)

    # The rows reach the leaves 0, 1 and 2 of the first tree, and the leaf 3 of the second.
    request = {"op": "predict", "trees": {**TWO_TREES, "leaf_weight": [0.25, 0.75, 3.25, 0.75]}}
    request |= {"event_times": [10, 20, 30, 40], "x": [[0, 0], [2, -1], [9, 1]], "times": [5, 40]}
    both_trees = (3.25 * 0.5 + 0.75 * 0.875) / 4
    for name, clause, comment, fields, expected in [
        (
            "means",
            "7.3",
            "Each row divides by the total weight of its own leaves.",
            {},
            {
                "survival": [[1, 0.25 * 0.375 + 0.75 * 0.875], [1, 0.9375], [1, both_trees]],
                "cumulative_hazard": [
                    [0, 0.25 * 0.75 + 0.75 * 0.125],
                    [0, 0.0625],
                    [0, (3.25 * 0.5 + 0.75 * 0.125) / 4],
                ],
            },
        ),
        (
            "some-trees",
            "7.3",
            "The total weight is that of the trees that count for a row.",
            {"use": [[1, 0, 1], [0, 1, 1]]},
            {"survival": [[1, 0.375], [1, 0.875], [1, both_trees]]},
        ),
        (
            "mortality",
            "7.4",
            "Mortality sums the weighted mean of the cumulative hazard.",
            {},
            {"mortality": [0.25 * 2 + 0.75 * 0.125, 0.0625, (3.25 * 1.5 + 0.75 * 0.125) / 4]},
        ),
    ]:
        case_id = f"forest/weighted-{name}"
        yield create_case(case_id, clause, comment, CLOSED, request | fields, expected)

    data = expand_data(generate_data(52, 90, COLUMNS, times=15, weighted=True))
    request = create_grow_request(
        {**data, "subject": [row % 40 for row in range(90)]}, {}, n_trees=6
    )
    comment, expected = "Case weights that differ within a subject.", {"audit": "passed"}
    yield create_case(
        "forest/audit-weighted-subjects", "8.1", comment, "the audit", request, expected
    )
