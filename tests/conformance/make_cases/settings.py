"""Trees that a large setting decides, and the scale of weights, for each kind of outcome."""

from itertools import count

from orsf_ref_conformance.generated import compute_expected

from .common import POSITIVE, create_checksum_case, create_grow_request, expand_data, generate_data
from .forests import COLUMNS
from .sizes import OUTCOMES, create_stump_request


def generate_cases():
    for suffix, options in OUTCOMES.items():
        for name, clause, comment, request in generate_requests(options):
            yield create_checksum_case(f"limits/grow-{name}{suffix}", clause, comment, request)


def find_tree_changed_by_cap(request, setting, cap):
    """Return `request` for the first tree that changes if `setting` is reduced to `cap`."""
    for first_tree in count():
        uncapped = request | {"first_tree": first_tree}
        capped = uncapped | {"settings": request["settings"] | {setting: cap}}
        if compute_expected(uncapped)["threshold"] != compute_expected(capped)["threshold"]:
            return uncapped


def generate_requests(options):
    comment = "The setting is at the top of its range, and a cap at {} changes the tree."
    data = generate_data(110, 1200, [10**6], 3, **options)
    request = create_stump_request(data, 1200, POSITIVE, n_cuts=10_000)
    request = find_tree_changed_by_cap(request, "n_cuts", 2**10)
    yield "max-cuts", "5.6", comment.format("2^10"), request

    data = generate_data(93, 160, [2], columns=256, **options)
    settings = {"max_features": 1, "min_split_statistic": 14, "n_attempts": 1000}
    request = create_stump_request(data, 160, POSITIVE, **settings)
    request = find_tree_changed_by_cap(request, "n_attempts", 2**9)
    yield "max-attempts", "6.1", comment.format("2^9"), request

    data = generate_data(111, 2400, [4], 3, event_rate=0.99, **options)
    events_limit = 400 if "causes" in options else 700
    for name, limit in ("min_samples_leaf", 700), ("min_events_leaf", events_limit):
        request = create_stump_request(data, 2400, POSITIVE, 6, n_cuts=1, **{name: limit})
        yield name.replace("_", "-"), "5.5", "A limit of over 2^8 excludes some cuts.", request

    data = expand_data(generate_data(112, 240, COLUMNS, 20, **options))
    data["weight"] = [int(row % 3 == 0) for row in range(240)]
    comment = "Rows of weight 0 do not enter the mean weight, which scales the Wald statistics."
    yield "zero-weights", "2.1", comment, create_grow_request(data, {}, n_trees=8)
