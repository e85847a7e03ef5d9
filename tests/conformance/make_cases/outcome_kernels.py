"""Kernels and solvers with competing risks, entry times, and both."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from orsf_ref_conformance.schema import DELAYED_ENTRY, SUBJECTS

from . import exact
from .common import (
    BRESLOW,
    CLOSED,
    CPH,
    EXACT,
    FAST,
    create_case,
    create_cause_data,
    create_data,
    create_r_case,
    expand_data,
    generate_data,
    require_features,
)
from .kernels import SIX, create_solve_request, create_step_case, transform_columns

CONVERGED = {**CPH, "tolerance": 1e-12}

TWO_CAUSES = create_cause_data(
    [0, 1, 0, 1, 0, 1, 0, 1, 0, 1], [0, 2, 2, 2, 3, 5, 5, 7, 8, 9], [1, 1, 2, 0, 2, 1, 0, 2, 1, 0]
)
LATE_ENTRY = create_data(
    [0] * 8, [2, 3, 5, 6, 4, 7, 6, 8], [1, 1, 0, 1, 1, 0, 1, 1], entry=[0, 0, 0, 0, 2, 2, 3, 5]
)
START_STOP = create_data(
    [0, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0, 0, 1],
    [2, 1, 3, 2, 5, 4, 3, 6, 4, 8, 7, 5, 9],
    [1, 0, 1, 0, 1, 0, 0, 1, 0, 0, 1, 0, 1],
    entry=[0, 0, 1, 0, 2, 0, 0, 3, 0, 4, 0, 0, 5],
    subject=[1, 2, 2, 3, 3, 4, 5, 5, 6, 6, 7, 8, 8],
)


def generate_cases():
    yield from generate_closed_form_cases()
    yield from generate_distant_cases()
    for name, options in [
        ("causes", {"causes": 3}),
        ("entry", {"entry": True}),
        ("entry-causes", {"entry": True, "causes": 2}),
    ]:
        for case in generate_r_cases(name, options):
            yield case
            if "entry" in options and case.clause != "4.4":
                yield divide_follow_up(case)


def generate_closed_form_cases():
    first = [Fraction(n, 180) for n in (18, 36, 36, 57, 57, 85)]
    second = [Fraction(n, 180) for n in (0, 18, 39, 39, 67, 67)]
    expected = {"times": [0, 2, 3, 5, 7, 8], "incidence": [first, second]}
    assert exact.estimate_incidence(exact.read_rows(TWO_CAUSES), 2) == [first, second]
    comment, request = "Tied causes, and an event at time 0.", {"op": "curves", "data": TWO_CAUSES}
    yield create_case("kernels/incidence-ten-rows", "3.10", comment, CLOSED, request, expected)
    data = {**TWO_CAUSES, "cause": [c and 2 * c - 1 for c in TWO_CAUSES["cause"]], "n_causes": 4}
    expected = {"incidence": [first, [0] * 6, second, [0] * 6]}
    comment, request = "Two of four causes have no event.", {"op": "curves", "data": data}
    yield create_case("kernels/incidence-absent-cause", "3.10", comment, CLOSED, request, expected)

    expected = {
        "times": [2, 3, 4, 6, 8],
        "survival": [0.75, 0.6, 0.48, 0.24, 0],
        "cumulative_hazard": [0.25, 0.45, 0.65, 1.15, 2.15],
    }
    comment = "A row that enters at an event's time is not at risk for it."
    request = {"op": "curves", "data": LATE_ENTRY}
    yield create_case("kernels/entry-tied-with-event", "3.8", comment, CLOSED, request, expected)
    comment, request = "8 subjects in 13 intervals.", {"op": "curves", "data": START_STOP}
    expected = {"times": [2, 3, 5, 6, 7, 9], "survival": [0.875, 0.75, 0.6, 0.45, 0.3, 0]}
    yield create_case("kernels/start-stop-curves", "3.8", comment, CLOSED, request, expected)
    source, request = "R survival coxph", create_solve_request(START_STOP, FAST)
    expected = {"coefficients": [0.594509570804]}
    yield create_case("kernels/start-stop-step", "3.1", comment, source, request, expected)
    request = {"op": "statistic", "data": START_STOP, "rule": "logrank"}
    expected = {"statistic": 0.340427504234}
    yield create_case("kernels/start-stop-logrank", "3.5", comment, source, request, expected)

    data = create_data([1, 1, 1, 0, 0, 0, 1e9], [*SIX["time"], 5], [*SIX["event"], 0])
    comment = "A row that enters and leaves between two events takes no part, even in the scale."
    data["entry"] = [0] * 6 + [1]
    yield create_step_case("kernels/entry-never-at-risk", "3.1", comment, data)


def generate_distant_cases():
    """Two copies of `SIX` that are never at risk together have the estimates of one copy."""

    def create_two_periods(x_offsets=(0, 0), weights=(1, 1)):
        x = [value + offset for offset in x_offsets for (value,) in SIX["x"]]
        time = [time + start for start in (0, 10) for time in SIX["time"]]
        weight = [weight for weight in weights for _ in range(6)]
        return create_data(x, time, SIX["event"] * 2, weight, entry=[0] * 6 + [10] * 6)

    for name, order in ("later", 1), ("earlier", -1):
        data = create_two_periods(x_offsets=(0, 32)[::order])
        request = create_solve_request(data, {**CONVERGED, "ties": "breslow"})
        comment = f"The {name} rows' linear predictors are 47 higher, so their risks cannot cancel."
        expected = {"coefficients": [math.log((3 + math.sqrt(33)) / 2)]}
        yield create_case(f"solvers/entry-far-{name}", "4.2", comment, CLOSED, request, expected)
        data = create_two_periods(weights=(1, 10**17 / 3)[::order])
        request, expected = (
            {"op": "curves", "data": data},
            exact.estimate_curves(exact.read_rows(data)),
        )
        comment = f"The {name} rows' weights are over 1e16 times as large."
        yield create_case(f"kernels/entry-heavy-{name}", "3.8", comment, EXACT, request, expected)


def generate_r_cases(name, options):
    """Yield a case of each kernel, with heavy ties, and without and with weights."""
    cause = {"cause": 1} if "causes" in options else {}
    for suffix, is_weighted in ("", False), ("-weights", True):
        data = generate_data(70, 60, [2, 8, 16], times=30, weighted=is_weighted, **options)
        binary = transform_columns(data, lambda first, *others: [first])
        rows = exact.read_rows(binary)
        if cause:
            cause = {"cause": int(np.bincount(binary["cause"])[1:].argmax()) + 1}
            rows = exact.select_cause(rows, cause["cause"])
        comment = "Ties and weights." if is_weighted else "Ties."
        requests = [
            (
                "kernels/{}-breslow",
                "3.3" if is_weighted else "3.1",
                create_solve_request(data, BRESLOW),
            ),
            ("kernels/{}-efron", "3.3" if is_weighted else "3.2", create_solve_request(data, FAST)),
            (
                "kernels/{}-concordance",
                "3.7",
                {"op": "statistic", "data": binary, "rule": "concordance"},
            ),
            ("solvers/{}-cph", "4.2", create_solve_request(data, CONVERGED)),
        ]
        logrank = {"op": "statistic", "data": binary, "rule": "logrank", **cause}
        if is_weighted:
            expected = {"statistic": exact.compute_logrank(rows, lambda r: r.x[0] == 0)}
            case_id = f"kernels/{name}-logrank{suffix}"
            yield create_case(case_id, "3.6", comment, EXACT, logrank, expected)
        else:
            requests.append(("kernels/{}-logrank", "3.5", logrank))
        for case_id, clause, request in requests:
            yield create_r_case(case_id.format(name) + suffix, clause, comment, request | cause)
        clause, request = "3.10" if cause else "3.8", {"op": "curves", "data": data}
        yield create_r_case(f"kernels/{name}-curves{suffix}", clause, comment, request)
    request = create_solve_request(data, {"name": "net"}) | cause
    yield create_r_case(
        f"solvers/{name}-net", "4.4", comment, request, relative=1e-3, absolute=1e-3
    )


def divide_follow_up(case):
    """Return `case` with each row divided into up to 3 intervals, and the same expected values."""
    data, rows = expand_data(case.request["data"]), []
    for subject, (entry, time) in enumerate(zip(data["entry"], data["time"], strict=True)):
        inner = {t for t in (entry + 1, time - subject % 4 / 2) if entry < t < time}
        for start, stop in pairwise(sorted({entry, time, *inner})):
            row = {name: values[subject] for name, values in data.items() if name != "n_causes"}
            if stop < time:
                row |= {name: 0 for name in ("event", "cause") if name in row}
            rows.append({**row, "entry": start, "time": stop, "subject": subject})
    divided = data | {name: [row[name] for row in rows] for name in rows[0]}
    case = replace(
        case,
        id=f"{case.id}-divided",
        comment="Dividing follow-up into intervals with unchanged predictors changes nothing.",
        source=f"{case.source}, on the undivided rows",
        request={**case.request, "data": divided},
    )
    return require_features(case, DELAYED_ENTRY, SUBJECTS)
