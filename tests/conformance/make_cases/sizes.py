"""The tier of limits: sizes on both sides of each power of two, for each kind of outcome."""

from itertools import count

import numpy as np

from orsf_ref.reference.draws import SAMPLE, draw, sample_integer
from orsf_ref_conformance.generated import compute_expected
from orsf_ref_conformance.schema import LINEAR_TIME

from .common import (
    BRESLOW,
    CPH,
    FAST,
    INTEGERS,
    POSITIVE,
    RANDOM,
    create_case,
    create_checksum_case,
    create_data,
    create_grow_request,
    generate_data,
    repeat_for_each_outcome,
    require_features,
)
from .forests import COLUMNS

SIZES = sorted({2**power + offset for power in range(1, 9) for offset in (-1, 0, 1)})
LARGE = 66_000
"""Above 2^16, and no multiple of 32."""

OUTCOMES = {"": {}, "-causes": {"causes": 2}, "-entry": {"entry": True}}

NO_LIMITS = {"min_samples_split": 2, "min_events_split": 1, "min_samples_leaf": 1}
NO_LIMITS |= {"min_events_leaf": 0, "min_split_statistic": 0.0, "bootstrap": False}

LINEAR_TIME_CASES = {"large-concordance", "large-efron", "large-curve", "large-cox"}
LINEAR_TIME_CASES |= {"large-predict-steps", "large-predict-depth"}
"""The cases that are infeasible with a loop for each sum, or with recursion."""


def create_limit_case(name, suffix, clause, comment, request):
    case = create_checksum_case(f"limits/{name}{suffix}", clause, comment, request)
    return require_features(case, LINEAR_TIME) if name in LINEAR_TIME_CASES else case


def generate_cases():
    for suffix, options in OUTCOMES.items():
        for generate in generate_loop_cases, generate_last_draw_cases, generate_large_cases:
            for name, clause, comment, request in generate(options):
                yield create_limit_case(name, suffix, clause, comment, request)
        for name, comment, request in generate_predictions(options):
            clause = {"": "7.3", "-causes": "7.6", "-entry": "7.7"}[suffix]
            yield create_limit_case(name, suffix, clause, comment, request)
    yield from generate_count_cases()


def create_stump_request(data, n_rows, solver=FAST, n_trees=1, **settings):
    settings = {**NO_LIMITS, "min_samples_split": n_rows, **settings}
    return create_grow_request(data, settings, solver, n_trees=n_trees)


def generate_loop_cases(options):
    """Yield requests in which every loop of growth has each of `SIZES` iterations."""
    sizes = [size for size in SIZES if not options or size % 2]
    for n_rows, n_trees, n_columns in zip(
        sizes, sizes[::-1], np.roll(sizes, 5).tolist(), strict=True
    ):
        is_weighted = n_rows % 4 == 1
        data = generate_data(n_rows, n_rows, [1000], 99, is_weighted, columns=n_columns, **options)
        data["generate"]["event_rate"] = 1 if n_rows < 9 else 0.75
        settings = {
            **NO_LIMITS,
            "min_samples_split": n_rows if n_rows < 30 else n_rows // 4,
            "max_features": n_columns,
        }
        request = create_grow_request(data, settings, RANDOM, n_trees=n_trees)
        comment = f"{n_rows} rows, {n_columns} columns and {n_trees} trees."
        yield f"grow-{n_rows}-rows", "6.2", comment, request
    for n_columns in (size for size in sizes if size <= (33 if options else 65)):
        n_rows = 9 * n_columns + 20 + n_columns // 2
        data = generate_data(n_columns, n_rows, [1000, 3], 99, columns=n_columns, **options)
        if n_columns > 33:  # A direct sum costs events x rows x columns^2, so use few of both.
            n_rows = 3 * n_columns + 2
            data["generate"] |= {"rows": n_rows, "event_rate": 1}
        for solver in [FAST, CPH] if n_columns in (9, 16, 17) else [FAST]:
            request = create_stump_request(data, n_rows, solver, max_features=n_columns)
            yield f"{solver['name']}-{n_columns}-columns", "3.1", "A root's Cox fit.", request
    for name, diagonal in ("left", 1), ("right", -1):
        data = generate_data(90, 300, [2], event_rate=1, diagonal=diagonal, **options)
        request = create_grow_request(data, {**NO_LIMITS, "max_features": 1}, POSITIVE)
        comment = f"Each split removes one row, so the depth on the {name} is over 2^8."
        yield f"grow-deep-{name}", "6.2", comment, request
    data = generate_data(91, 400, COLUMNS, 10**6, True, **options)
    request = create_grow_request(data, {}, seed=str(2**63 + 1), first_tree=2**31 - 4, n_trees=3)
    yield "grow-last-trees", "7.5", "The highest tree numbers, and over 2^8 event times.", request


def generate_last_draw_cases(options):
    """Yield trees that the last cut or attempt decides, or that one more would change."""

    def find_tree(request, setting, size):
        for first_tree in count(0, 200):
            block = {**request, "first_tree": first_tree, "n_trees": 200}
            fewer, more = (
                compute_expected({**block, "settings": {**request["settings"], setting: n}})
                for n in (size - 1, size)
            )
            for tree, (a, b) in enumerate(zip(fewer["root"], more["root"], strict=True)):
                if b >= 0 and (a < 0 or fewer["threshold"][a] != more["threshold"][b]):
                    return first_tree + tree

    for power in (3, 8) if options else range(2, 9):
        n_rows = 2**power + 20
        cuts = create_stump_request(generate_data(92, n_rows, [10**6], **options), n_rows, POSITIVE)
        data = generate_data(93, 160, [2], columns=2**power, **options)
        attempts = create_stump_request(data, 160, POSITIVE, max_features=1, min_split_statistic=14)
        for name, clause, request in ("cuts", "5.6", cuts), ("attempts", "6.1", attempts):
            for size, decisive, comment in [
                (2**power + 1, 2**power + 1, "The last of them decides the split."),
                (2**power - 1, 2**power, "One more would change the tree."),
            ]:
                fields = {"first_tree": find_tree(request, f"n_{name}", decisive)}
                fields["settings"] = {**request["settings"], f"n_{name}": size}
                yield f"grow-{size}-{name}", clause, comment, request | fields


def find_stump_with_large_leaf(data, n_samples, offsets_name):
    """Return a request for one split, with a leaf that spans over 2^16 in `offsets_name`."""
    request = create_stump_request(data, n_samples, max_samples=n_samples, n_cuts=1)
    for request["first_tree"] in count():
        if np.diff(compute_expected(request)[offsets_name]).max() > 2**16:
            return request


def generate_large_cases(options):
    """Yield requests that cross 2^16 in every count, index and offset of growth."""
    one_cause = {"causes": 1} if "causes" in options else {}
    data = generate_data(94, 100_000, [2], 1, event_rate=0.672, **options | one_cause)
    request = {"op": "statistic", "data": data, "rule": "logrank"} | (
        {"cause": 1} if one_cause else {}
    )
    comment = "Over 2^16 tied events, and over 2^31 pairs."
    yield "large-logrank", "3.5", comment, request
    if not options:
        yield "large-concordance", "3.7", comment, {**request, "rule": "concordance"}
        yield "large-efron", "3.2", comment, {"op": "solve", "data": data, "solver": FAST}

    # A program may spend rows x events on a node, so only large-curve has many of both.
    data = generate_data(95, 72_000, [1000], 10**9, True, event_rate=0.99, **options)
    request = create_grow_request(data, {"max_samples": 400, "min_samples_leaf": 20})
    yield "large-times", "6.3", "A small sample from over 2^16 event times.", request
    if "entry" in options:
        data = generate_data(95, 76_000, [1000], 20, True, rows_per_subject=1.02, **options)
        request = find_stump_with_large_leaf(data, 73_990, "first_member")
        yield "large-node", "6.2", "The root and one leaf have over 2^16 rows.", request
    else:
        request = find_stump_with_large_leaf(data, 71_990, "first_step")
        yield "large-curve", "6.2", "The root and one leaf have over 2^16 event times.", request
        data = generate_data(95, 140_000, [8], 20, True, event_rate=0.0002, **options)
        request = create_stump_request(data, 139_990, max_samples=139_990, n_cuts=1)
        yield "large-node", "6.2", "The root has over 2^17 rows, so a leaf has over 2^16.", request

    if "causes" in options:
        data = generate_data(96, 900, COLUMNS, 10, causes=300)
        request = create_stump_request(data, 900, POSITIVE, n_trees=24)
        yield "grow-300", "5.9", "Over 2^8 causes are eligible.", request
    else:
        data = generate_data(97, 3000, [1000] * 3, 3, rows_per_subject=250, **options)
        settings = {**NO_LIMITS, "min_samples_split": 6 if options else 500, "bootstrap": True}
        request = create_grow_request(data, {**settings, "min_split_statistic": 1.0}, RANDOM)
        yield "grow-long-subjects", "2.4", "Some subjects have over 2^8 rows.", request

    data = create_data([[0, 1], [1, 0]], [1, 2], [1, 0])
    data |= {"cause": [2, 0], "n_causes": 2} if "causes" in options else {}
    data |= {"entry": [0, 0]} if "entry" in options else {}
    request = create_stump_request(data, 2, RANDOM, LARGE, max_features=1)
    if not options:
        data = create_data([[1] * 6 + [0] * 4, [0, 1] * 5], [1] * 10, [1] * 6 + [0] * 4)
        request = create_stump_request(data, 10, FAST, LARGE, max_features=2, n_cuts=1)
    yield "large-block", "6.3", "Over 2^16 trees, splits, leaves, terms and steps.", request
    if options:
        return

    data = generate_data(98, LARGE, [8], 6, event_rate=1, columns=9)
    settings = {**NO_LIMITS, "max_features": 1, "n_cuts": 1, "n_attempts": 1}
    request = create_grow_request(data, settings, POSITIVE)
    yield "large-tree", "6.3", "One tree has over 2^16 splits.", request
    request = create_stump_request(generate_data(99, 70_000, [1], 50), 10**6, bootstrap=True)
    yield "large-bootstrap", "2.2", "Over 2^16 draws from as many rows.", request
    data = generate_data(100, 76_000, [1], 50, rows_per_subject=1.1)
    request = create_stump_request(data, 10**6, bootstrap=True)
    yield "large-subjects", "2.2", "Over 2^16 subjects.", request
    data = generate_data(101, 4, [10**6], event_rate=1, columns=LARGE)
    request = create_stump_request(data, 4, RANDOM, max_features=LARGE)
    yield "large-split", "5.3", "A split has over 2^16 columns.", request
    data = generate_data(102, 800, [1000, 2], 8, event_rate=1, columns=257)
    request = create_stump_request(data, 800, BRESLOW, max_features=257)
    yield (
        "large-cox",
        "3.1",
        "Over 2^8 columns, so that the information has over 2^16 entries.",
        request,
    )


def generate_predictions(options):
    def create_request(key, n_leaves=6, **sizes):
        sizes |= {"cohort_rows": n_leaves + 30} if "entry" in options else options
        return {"op": "predict", "generate": {"key": key, "leaves": n_leaves, **sizes}}

    for index, size in enumerate(SIZES):
        n_trees, n_times, n_terms, n_steps, n_leaves = (
            SIZES[index - shift] for shift in (11, 3, 7, 15, 19)
        )
        n_leaves = min(n_leaves, max(300 // n_trees, 3))
        sizes = {"rows": size, "trees": n_trees, "times": n_times, "steps": n_steps}
        sizes |= {"terms": n_terms, "columns": n_terms, "event_times": n_steps}
        comment = f"{size} rows, {n_trees} trees and {n_times} times."
        yield f"predict-{size}-rows", comment, create_request(size, n_leaves, **sizes)
        if size % 4 == 1 and size > 1:
            masked = {**sizes, "used_fraction": 0.37}
            yield f"predict-{size}-rows-masked", comment, create_request(size, n_leaves, **masked)
            masked |= (
                {"weighted": True, "rows_per_subject": 2}
                if "entry" in options
                else {"weighted": True}
            )
            yield f"predict-{size}-rows-weights", comment, create_request(size, n_leaves, **masked)

    for side in "left", "right":
        comment = f"A depth of over 2^8 on the {side}."
        yield f"predict-deep-{side}", comment, create_request(1, 300, shape=side, trees=2)
    few = {
        "trees": 2,
        "rows": 3,
        "times": 2,
        "terms": 1,
        "columns": 1,
        "steps": 2,
        "event_times": 3,
    }
    large = [
        ("rows", 6, {"rows": LARGE, "used_fraction": 0.5}),
        ("trees", 2, {"trees": LARGE, "rows": 2, "used_fraction": 0.999}),
        ("leaves", 80_000, {"trees": 1, "rows": 40, "terms": 3, "columns": 20}),
        ("times", 2, {"times": LARGE, "event_times": 1000, "steps": 20}),
    ]
    if "entry" in options:
        request = create_request(2, 300, count_unit=200, event_times=10**5)
        yield "predict-counts", "In-bag counts and event times over 2^8.", request
        request = create_request(2, 2, **few)
        request["generate"] |= {"cohort_rows": 220_000, "trees": 1, "rows": 9}
        yield "large-predict-members", "Each leaf has over 2^16 members.", request
        large[1][2].pop("used_fraction")
    else:
        large.append(("event-times", 6, {"steps": 8, "event_times": 70_000, "times": 30}))
        large.append(("steps", 2, {"steps": LARGE, "event_times": 70_000, "trees": 1, "rows": 5}))
    if "causes" in options:
        request = {"op": "predict", "generate": {"key": 3, "causes": 300}}
        yield "predict-300", "Over 2^8 causes.", request
    if not options:
        large.append(("terms", 3, {"terms": LARGE, "columns": LARGE, "trees": 1, "rows": 6}))
        large.append(("depth", LARGE, {"shape": "right", "trees": 1, "rows": 6, "columns": 4}))
    for name, n_leaves, sizes in large:
        request = create_request(4, n_leaves, **few | sizes)
        if name == "trees" and "entry" in options:
            request["generate"]["cohort_rows"] = 3
        yield (
            f"large-predict-{name}",
            f"Over 2^16 in the number of {name.replace('-', ' ')}.",
            request,
        )


def generate_count_cases():
    """Yield bootstrap samples that are larger than the cohort."""
    for name, n_rows, size, comment in [
        ("oversized", 30, 90, "max_samples may exceed the number of rows."),
        ("counts", 2, 500, "An in-bag count needs more than 8 bits."),
    ]:
        for tree in count():
            key = draw(draw(9, tree), SAMPLE)
            counts = np.bincount(
                [sample_integer(n_rows, key, j) for j in range(size)], None, n_rows
            )
            if n_rows > 2 or counts.max() > 2**8:
                break
        request = {"op": "sample", "seed": "9", "tree": tree, "rows": n_rows, "size": size}
        request["bootstrap"], expected = True, {"counts": counts.tolist()}
        yield create_case(
            f"limits/sample-{name}", "2.2", comment, INTEGERS, request, expected, True
        )
    data = create_data([0, 1], [1, 2], [1, 1])
    settings = {"max_samples": 500, "min_samples_leaf": 243}
    request = create_grow_request(data, settings, POSITIVE, n_trees=8)
    comment = "The limits on size add in-bag counts of over 2^8."
    for case in repeat_for_each_outcome(
        create_checksum_case("limits/grow-counts", "5.5", comment, request)
    ):
        yield create_checksum_case(case.id, case.clause, comment, case.request)
