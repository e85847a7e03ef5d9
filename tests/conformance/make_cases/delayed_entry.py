"""Growth and prediction with entry times."""

from itertools import pairwise

from . import exact
from .common import (
    CLOSED,
    EXACT,
    POSITIVE,
    create_case,
    create_data,
    create_grow_request,
    expand_data,
    generate_data,
)
from .competing_risks import generate_tree_cases
from .forests import TWO_TREES
from .outcome_kernels import START_STOP
from .splits import create_best_cut_case, create_root_case, create_stump_settings


def generate_cases():
    yield from generate_split_cases()
    yield from generate_tree_cases("entry", entry=True)
    yield from generate_tree_cases("intervals", entry=True, rows_per_subject=2)
    yield from generate_tree_cases("intervals-causes", entry=True, rows_per_subject=1.5, causes=2)
    yield from generate_pooling_cases()


def generate_split_cases():
    # The 8 subjects all have a row with x = 0, and 5 have one with x = 1.
    for name, comment, leaves, settings in [
        ("size-enough", "8 subjects are 8.", 2, {"min_samples_split": 8}),
        ("size-too-small", "8 subjects in 13 rows are not 9.", 1, {"min_samples_split": 9}),
    ]:
        expected = {"n_leaves": [leaves]}
        yield create_root_case(
            f"intervals-{name}", "2.4", comment, START_STOP, expected, **settings
        )
    subject, entry = [0, 1, 2, 3, 4, 5, 0, 0, 1, 2], [0] * 6 + [1, 5, 2, 3]
    time, event = [1, 2, 3, 4, 6, 9, 5, 7, 8, 10], [0, 0, 0, 1, 1, 0, 0, 1, 1, 0]
    for side, x in ("left", [1] * 6 + [0] * 4), ("right", [0] * 6 + [1] * 4):
        data = create_data(x, time, event, entry=entry, subject=subject)
        comment = f"3 of the 6 subjects count on both sides, and so on the {side}."
        settings = {"min_samples_split": 6, "min_samples_leaf": 3}
        yield create_root_case(
            f"intervals-both-sides-{side}", "2.4", comment, data, {"n_leaves": [2]}, **settings
        )
        data = {**data, "x": [*data["x"][:-1], data["x"][0]]}
        comment = f"The 3 rows on the {side} are only 2 subjects."
        yield create_root_case(
            f"intervals-too-few-{side}", "2.4", comment, data, {"n_leaves": [1]}, **settings
        )

    columns = [[0, 0, 1, 0, 0, 0], [1, 3, 2, 5, 4, 7]]
    data = create_data(columns, [1, 2, 4, 5, 6, 7], [1, 1, 0, 1, 1, 0], entry=[0, 0, 2, 0, 0, 0])
    comment = "A column that varies only in a row between two events is skipped."
    yield create_root_case("entry-columns", "5.2", comment, data, {"root_column_set": [[1]]})
    data = generate_data(74, 20, [1000], times=30, entry=True)
    for rule in "logrank", "concordance":
        comment = "The best cut is selected."
        yield create_best_cut_case(f"entry-best-{rule}", "5.7", comment, data, rule=rule)

    x, weight = [1, 0, 1, 0, 1, 0, 0], [1, 1, 1, 0, 1, 1, 1]
    data = create_data(x, [6, 2, 2, 1, 5, 4, 3], [1, 0, 1, 1, 0, 1, 1], weight)
    data["entry"] = [1, 0, 0, 0, 0, 1, 2]
    settings = create_stump_settings(data, min_samples_split=6)
    request = create_grow_request(data, settings, POSITIVE, n_trees=2)
    expected = {"first_member": [0, 3, 6, 9, 12], "member_row": [1, 2, 3, 0, 4, 5] * 2}
    comment = "Members are indices in the cohort, which is sorted and has no weight of 0."
    expected["member_count"] = [1] * 12
    yield create_case("tree/entry-members", "6.3", comment, CLOSED, request, expected)


def generate_pooling_cases():
    """Rows reach the leaves 0, 1 and 2 of the first tree of `TWO_TREES`, and the leaf 3."""
    rows = {
        "x": [[0, 0]] * 9,
        "entry": [0, 0, 0, 10, 12, 15, 20, 32, 25],
        "time": [10, 12, 15, 20, 30, 30, 35, 38, 40],
        "event": [1, 0, 0, 1, 1, 1, 0, 0, 1],
    }
    members = {
        "first_member": [0, 4, 5, 7, 12],
        "member_row": [0, 1, 4, 6, 7, 3, 8, 0, 2, 3, 5, 8],
        "member_count": [1, 2, 2, 1, 1, 3, 1, 2, 1, 1, 1, 2],
    }
    counts = list(zip(members["member_row"], members["member_count"], strict=True))
    leaves = [dict(counts[start:stop]) for start, stop in pairwise(members["first_member"])]
    weights, use = {"weight": [1, 2, 4, 1, 3, 1, 8, 2, 1]}, [[1, 1, 1], [0, 0, 1]]
    subjects = {"subject": [0, 1, 2, 3, 1, 2, 4, 5, 6]}
    causes = {"cause": [2, 0, 0, 1, 1, 2, 0, 0, 1], "n_causes": 2}
    for name, comment, data, fields in [
        ("means", "The leaves' rows are pooled, and their curves are not used.", {}, {}),
        ("some-trees", "The second row's only leaf has nobody at risk.", {}, {"use": use}),
        ("start", "The event at the start is excluded.", {}, {"start": 20}),
        ("weights", "Case weights multiply the in-bag counts.", weights, {}),
        ("subjects", "A subject counts once in a leaf's size, and in m.", subjects, {}),
        ("causes", "Incidences come from the pooled rows.", causes, {}),
        ("everything", "All of these.", weights | subjects | causes, {"use": use, "start": 15}),
    ]:
        data, times = (
            rows | data,
            [t for t in (5, 10, 20, 25, 30, 45) if t >= fields.get("start", 0)],
        )
        trees = TWO_TREES | members
        if "cause" in data:
            trees["incidence"] = [[(1 - s) / 2 for s in TWO_TREES["survival"]]] * 2
        results = [
            exact.predict_pooled(
                exact.read_rows(data),
                [leaves[row], leaves[3]][: 2 if "use" not in fields or use[1][row] else 1],
                times,
                fields.get("start", 0),
                data.get("n_causes", 0),
            )
            for row in range(3)
        ]
        unsorted = {
            k: v if k == "n_causes" else v[6:] + v[:6] for k, v in expand_data(data).items()
        }
        request = {"op": "predict", "trees": trees, "data": unsorted, **fields, "times": times}
        request |= {"event_times": [10, 20, 30, 40], "x": [[0, 0], [2, -1], [9, 1]]}
        for prefix, clause in ("pooled", "7.7"), ("pooled-mortality", "7.8"):
            names = [key for key in results[0] if ("mortality" in key) == (clause == "7.8")]
            expected = {key: [result[key] for result in results] for key in names}
            yield create_case(f"forest/{prefix}-{name}", clause, comment, EXACT, request, expected)

    settings = create_stump_settings(START_STOP, min_samples_split=8)
    request = create_grow_request(START_STOP, settings, POSITIVE, n_trees=3)
    request |= {"op": "forecast", "x": [[0], [1]], "times": [2, 5, 9], "start": 2}
    cohort = exact.read_rows(START_STOP)
    groups = ({i: 1 for i, row in enumerate(cohort) if row.x[0] == x} for x in (0, 1))
    results = [exact.predict_pooled(cohort, [leaf] * 3, [2, 5, 9], 2) for leaf in groups]
    expected = {key: [result[key] for result in results] for key in results[0]}
    comment = "Every tree separates the two doses."
    yield create_case("forest/pooled-two-groups", "7.7", comment, EXACT, request, expected)
