"""The tier of one split. Most cases depend on no draw, so any generator must pass them."""

from fractions import Fraction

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
    expand_data,
    generate_data,
)


def generate_cases():
    for generate in (
        generate_splittable_cases,
        generate_column_cases,
        generate_cut_cases,
        generate_selection_cases,
    ):
        yield from generate()


def create_stump_settings(data, **settings):
    """Return settings under which only the root is splittable, with every row and every cut."""
    data = expand_data(data)
    return {
        "bootstrap": False,
        "max_features": len(data["x"][0]),
        "min_samples_split": len(data["x"]) - 1,
        "min_events_split": 2,
        "min_samples_leaf": 2,
        "min_events_leaf": 1,
        "n_cuts": 50,
        "n_attempts": 1,
        "min_split_statistic": 0.0,
        **settings,
    }


def create_root_case(
    name, clause, comment, data, expected, solver=POSITIVE, source=CLOSED, **settings
):
    request = create_grow_request(data, create_stump_settings(data, **settings), solver)
    return create_case(f"split/{name}", clause, comment, source, request, expected)


def create_ordered_data(x, event=None, weight=None):
    """Return data whose times ascend in the order of the rows."""
    n_rows = len(x[0] if isinstance(x[0], list) else x)
    return create_data(x, list(range(1, n_rows + 1)), event or [1] * n_rows, weight)


def generate_splittable_cases():
    x, event = [0] * 5 + [1] * 5, [1, 1, 1, 0, 0, 1, 1, 0, 0, 0]
    nine = {"min_samples_split": 9}
    ten, light_events = (
        create_ordered_data(x, event),
        create_ordered_data(x, event, [1 if e else 100 for e in event]),
    )
    for name, comment, data, leaves, settings in [
        ("just-enough", "10 rows and 5 events are enough.", ten, 2, {}),
        ("too-few-rows", "10 rows are not 11.", ten, 1, {"min_samples_split": 11}),
        ("too-few-events", "5 events are not 6.", ten, 1, {"min_events_split": 6}),
        (
            "ignores-weights",
            "5 events count as 5, however small their weights.",
            light_events,
            2,
            nine,
        ),
        ("lowest-limit", "A limit may be 1.", ten, 2, {**nine, "min_events_split": 1}),
        (
            "events-for-two",
            "5 events cannot give two children 3 each, waiver or not.",
            create_ordered_data(x, [1] * 5 + [0] * 5),
            1,
            {"min_events_leaf": 3},
        ),
    ]:
        settings = {"min_samples_split": 10, "min_events_split": 5, **settings}
        yield create_root_case(
            f"open-{name}", "5.1", comment, data, {"n_leaves": [leaves]}, **settings
        )
    data = generate_data(30, 10, [1000])
    settings = {"min_samples_leaf": 2, "min_events_split": 7, "min_split_statistic": 0.0}
    request = create_grow_request(data, settings, POSITIVE, n_trees=16)
    comment = "Rows and events are counted by their in-bag counts."
    yield create_core_case("split/open-counts-copies", "5.1", comment, request, ["n_leaves"])


def generate_column_cases():
    varied, event = [1, 3, 2, 5, 4, 7, 8, 6], [0, 1, 1, 1, 1, 0, 0, 0]
    for name, comment, column, expected in [
        ("constant", "A constant column is skipped.", [2] * 8, [1]),
        (
            "early",
            "A column that varies only before the first event is skipped.",
            [1] + [0] * 7,
            [1],
        ),
        (
            "no-events",
            "A column that is constant only among the events is eligible.",
            [0] * 5 + [1] * 3,
            [0, 1],
        ),
    ]:
        data = create_ordered_data([column, varied], event)
        yield create_root_case(
            f"columns-{name}", "5.2", comment, data, {"root_column_set": [expected]}
        )
    data = expand_data(generate_data(31, 12, [1000] * 5))
    eight = {**data, "event": [1] * 8 + [0] * 4}
    for name, comment, solver, n_columns, max_features in [
        ("per-event", "Eight events allow fast two columns.", FAST, 2, 5),
        ("unlimited", "The random solver has no such limit.", POSITIVE, 5, 5),
        ("max-features", "max_features limits the random solver.", POSITIVE, 3, 3),
    ]:
        expected = {"root_n_columns": [n_columns]}
        yield create_root_case(
            f"columns-{name}", "5.2", comment, eight, expected, solver, max_features=max_features
        )
    two = create_ordered_data([1, 2, 3, 4, 5, 6], [1, 0, 0, 1, 0, 0])
    yield create_root_case(
        "columns-none", "5.2", "Two events allow fast none.", two, {"n_leaves": [1]}, FAST
    )
    request = create_grow_request(
        data, create_stump_settings(data, bootstrap=True, min_samples_split=12), n_trees=16
    )
    comment = "The limit counts distinct event rows."
    yield create_core_case(
        "split/columns-count-no-copies", "5.2", comment, request, ["root_n_columns"]
    )

    data = generate_data(32, 12, [1000, 1, 1000, 1000, 1, 1000, 1000, 1, 1000])
    request = create_grow_request(
        data, create_stump_settings(data, max_features=3), POSITIVE, n_trees=16
    )
    comment = "The first three of the shuffle that vary; columns 1, 4 and 7 do not."
    yield create_core_case("split/column-draw", "5.3", comment, request, ["root_columns"])


def create_best_cut_case(
    name, clause, comment, data, min_rows=2, min_events=1, rule="logrank", other_limits=None
):
    """Return a case whose root takes the best admissible cut, which `other_limits` changes."""
    statistics = exact.score_admissible_cuts(exact.read_rows(data), min_rows, min_events, rule)
    best, *others = sorted(statistics, key=statistics.get, reverse=True)
    assert all(statistics[best] > statistics[other] for other in others), name
    if other_limits:
        others = exact.score_admissible_cuts(exact.read_rows(data), *other_limits, rule)
        assert max(others, key=others.get) != best, name
    limits = {"min_samples_leaf": min_rows, "min_events_leaf": min_events, "split_rule": rule}
    return create_root_case(
        name, clause, comment, data, {"rows_left": [best]}, source=EXACT, **limits
    )


def generate_cut_cases():
    for name, comment, x, left in [
        ("equal", "0.1 + 0.2 and 0.3 quantize equally, so no cut is admissible.", 0.1 + 0.2, 0),
        ("distinct", "Values 1e-8 of the range apart quantize differently.", 0.3 + 1e-8, 3),
    ]:
        data = create_ordered_data([0, 0.3, 0.3, x, x, 1])
        yield create_root_case(f"levels-{name}", "5.4", comment, data, {"rows_left": [left]})
    tiny = create_ordered_data([0, 0, 0, 1e-30, 1e-30, 1e-30])
    yield create_root_case(
        "levels-tiny-range",
        "5.4",
        "Quantization is relative to the range.",
        tiny,
        {"rows_left": [3]},
    )

    up, down = create_ordered_data(list(range(12))), create_ordered_data(list(range(12, 0, -1)))
    comment = "The best cut leaves exactly min_samples_leaf rows on the {}."
    yield create_best_cut_case(
        "rows-left", "5.5", comment.format("left"), up, min_rows=5, other_limits=(4, 1)
    )
    yield create_best_cut_case(
        "rows-right", "5.5", comment.format("right"), down, min_rows=5, other_limits=(4, 1)
    )
    comment = "The best cut leaves exactly min_events_leaf events on the {}."
    event = [1] * 6 + [0] * 6
    shuffled = create_data(list(range(12)), [4, 2, 6, 1, 3, 5, *range(7, 13)], event)
    mirror = {**shuffled, "x": shuffled["x"][::-1]}
    yield create_best_cut_case(
        "events-right", "5.5", comment.format("right"), shuffled, 2, 2, other_limits=(2, 0)
    )
    yield create_best_cut_case(
        "events-left", "5.5", comment.format("left"), mirror, 2, 2, other_limits=(2, 0)
    )
    data = create_ordered_data([0] * 6 + [1] * 6, event)
    comment = "All events quantize equally, so a child may have none."
    yield create_root_case("events-waived", "5.5", comment, data, {"rows_left": [6]})
    data = create_ordered_data([0] * 6 + [1] * 6, weight=[1] * 6 + [100] * 6)
    comment = "Six rows count as six, however small their weights."
    yield create_root_case(
        "rows-ignore-weights", "5.5", comment, data, {"rows_left": [6]}, min_samples_leaf=5
    )

    for name, comment, levels in [
        ("cut-draw", "Admissible cuts are listed by their first rows.", 1000),
        (
            "cut-draw-repeats",
            "A quantized projection is listed once, however many rows have it.",
            8,
        ),
    ]:
        data = generate_data(33, 30, [levels])
        request = create_grow_request(
            data, create_stump_settings(data, n_cuts=1), POSITIVE, n_trees=24
        )
        yield create_core_case(f"split/{name}", "5.6", comment, request, ["rows_left"])


def generate_selection_cases():
    data = generate_data(34, 20, [1000], times=30)
    yield create_best_cut_case(
        "best-logrank", "5.7", "The largest log-rank statistic is selected.", data
    )
    yield create_best_cut_case(
        "best-concordance", "5.7", "The largest concordance is selected.", data, rule="concordance"
    )
    yield create_best_cut_case(
        "best-weighted",
        "5.7",
        "The largest weighted statistic is selected.",
        generate_data(35, 20, [1000], 30, weighted=True),
    )
    data = create_ordered_data([0] * 5 + [1] * 5)
    statistic = exact.score_admissible_cuts(exact.read_rows(data))[5]
    for name, comment, excess, leaves in [
        ("reached", "A statistic within 1e-9 of the minimum reaches it.", 1e-11, 2),
        ("missed", "One that is 1e-7 short does not.", 1e-7, 1),
    ]:
        minimum, expected = float(statistic) * (1 + excess), {"n_leaves": [leaves]}
        settings = {"source": EXACT, "min_split_statistic": minimum}
        yield create_root_case(f"minimum-{name}", "5.7", comment, data, expected, **settings)
    data = create_data([0, 0, 1, 1, 2, 2], [1, 2, 5, 6, 1, 2], [1] * 6)
    request = create_grow_request(data, create_stump_settings(data), POSITIVE, n_trees=16)
    comment = "Of two cuts with equal scores, the first drawn is selected."
    yield create_core_case("split/first-among-equals", "5.7", comment, request, ["rows_left"])
    data = generate_data(36, 40, [1000])
    request = create_grow_request(data, create_stump_settings(data, n_cuts=3), POSITIVE, n_trees=24)
    yield create_core_case(
        "split/best-of-three", "5.6", "Three cuts are sampled.", request, ["rows_left"]
    )

    expected = {"cut_points": [1 + 4 * (Fraction(1, 2) + Fraction(1, 2**24))]}
    comment = "The threshold lies just past the middle of 1 and 5."
    yield create_root_case(
        "threshold", "5.8", comment, create_ordered_data([0, 1, 1, 5, 5, 9]), expected
    )
