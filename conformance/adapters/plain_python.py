"""A complete program for the protocol, in Python's standard library alone.

    orsf conformance --command "python conformance/adapters/plain_python.py"

It has no optional feature and no `net` solver, and shares no code with orsf_ref.
"""

import json
import math
import sys
from bisect import bisect_right
from collections import Counter, namedtuple
from itertools import accumulate, groupby, islice

Row = namedtuple("Row", "x time event w b")
ARRAYS = "root children threshold column coefficient tick survival cumulative_hazard"


def draw(key, counter):
    """1.1: Return one output of SplitMix64."""
    z = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def uniform(key, counter):
    """1.1: Return a number in [0, 1)."""
    return (draw(key, counter) >> 11) / 2**53


def shuffle(elements, key):
    """1.2: Yield a permutation of `elements`."""
    elements = list(elements)
    for j in range(len(elements)):
        index = j + int(uniform(key, j) * (len(elements) - j))
        elements[j], elements[index] = elements[index], elements[j]
        yield elements[j]


def sample_rows(cohort, key, settings):
    """2.2, 2.3: Return a tree's rows, with their in-bag counts."""
    n_rows, size = len(cohort), settings["max_samples"]
    if settings["bootstrap"]:
        counts = Counter(int(uniform(key, j) * n_rows) for j in range(size))
    else:
        counts = Counter(sorted(range(n_rows), key=lambda i: draw(key, i))[:size])
    return [cohort[i]._replace(b=counts[i]) for i in sorted(counts)]


def find_ties(rows):
    """Return the range of indices of each D_t. R_t is the rows from its start on."""
    events = (i for i, row in enumerate(rows) if row.event)
    groups = (list(group) for _, group in groupby(events, lambda i: rows[i].time))
    return [range(group[0], group[-1] + 1) for group in groups]


def sum_risk_sets(ties, values):
    """Return the sums of `values` over R_t and over D_t, as a pair for each event time."""
    suffix = list(accumulate(reversed(values)))
    return [(suffix[-1 - tie.start], sum(values[tie.start : tie.stop])) for tie in ties]


def compute_cox_step(rows, z, beta, is_efron):
    """3.1 to 3.4: Return l, the Newton step and its variances; None after an overshoot."""
    ties, v, p = find_ties(rows), [row.b * row.w for row in rows], len(beta)
    eta = [math.sumprod(values, beta) for values in zip(*z, strict=True)]
    maximum, observed = max(eta), [row.b * row.w * row.event for row in rows]
    r = [weight * math.exp(value - maximum) for weight, value in zip(v, eta, strict=True)]
    terms = []  # For each event row: the index of its time, its fraction of D_t, and d.
    for t, (tie, (_, total)) in enumerate(zip(ties, sum_risk_sets(ties, v), strict=True)):
        terms += [(t, is_efron * j / len(tie), total / len(tie)) for j in range(len(tie))]

    def sum_terms(values):
        sums = sum_risk_sets(ties, values)
        return [sums[t][0] - fraction * sums[t][1] for t, fraction, _ in terms]

    if min(s := sum_terms(r)) < 1e-200:
        return None
    d = [term[2] for term in terms]
    rz = [list(map(float.__mul__, r, column, strict=True)) for column in z]
    m = [list(map(float.__truediv__, sum_terms(column), s, strict=True)) for column in rz]
    score = [math.sumprod(observed, z[j]) - math.sumprod(d, m[j]) for j in range(p)]
    matrix = [[0.0] * p + [float(j == k) for k in range(p)] for j in range(p)]
    for j in range(p):
        for k in range(j + 1):
            squares = sum_terms(list(map(float.__mul__, rz[j], z[k], strict=True)))
            covariance = [q / a - b * c for q, a, b, c in zip(squares, s, m[j], m[k], strict=True)]
            matrix[j][k] = matrix[k][j] = math.sumprod(d, covariance)
    is_kept = []
    for j in range(p):  # Gauss-Jordan elimination.
        is_kept.append(matrix[j][j] > 1e-9 * sum(d))
        if is_kept[j]:
            pivot = [value / matrix[j][j] for value in matrix[j]]
            matrix = [[a - row[j] * b for a, b in zip(row, pivot, strict=True)] for row in matrix]
            matrix[j] = pivot
    step = [is_kept[j] * math.sumprod(matrix[j][p:], score) for j in range(p)]
    likelihood = math.sumprod(observed, eta) - math.sumprod(d, [math.log(a) + maximum for a in s])
    return likelihood, step, [is_kept[j] * matrix[j][p + j] for j in range(p)]


def solve(rows, columns, key, solver):
    """4.1 to 4.3, 4.5: Return the coefficients and the Wald statistics for rows ever at risk."""
    if solver["name"] == "random":
        u = [uniform(key, j) for j in range(len(columns))]
        return u if solver.get("positive") else [2 * value - 1 for value in u], [0] * len(u)
    v, z, scales = [row.b * row.w for row in rows], [], []
    for column in columns:
        values = [row.x[column] - rows[-1].x[column] for row in rows]
        mean = math.sumprod(v, values) / sum(v)
        scales.append(math.sqrt(math.sumprod(v, [(a - mean) ** 2 for a in values]) / sum(v)))
        z.append([(a - mean) / scales[-1] for a in values])
    beta, is_efron = [0.0] * len(columns), solver.get("ties", "efron") == "efron"
    likelihood, step, variances = compute_cox_step(rows, z, beta, is_efron)
    if solver["name"] == "fast":
        beta = step
    for _ in range(solver.get("max_steps", 15) if solver["name"] == "cph" else 0):
        candidate = list(map(float.__add__, beta, step, strict=True))
        trial = compute_cox_step(rows, z, candidate, is_efron)
        gain = trial[0] - likelihood if trial else -math.inf
        has_converged = abs(gain) <= solver.get("tolerance", 1e-9) * abs(likelihood)
        if has_converged or gain > 0:
            beta, (likelihood, step, variances) = candidate, trial
        else:
            step = [value / 2 for value in step]
        if has_converged:
            break
    beta = [value if abs(value) >= 1e-9 else 0.0 for value in beta]
    wald = [b**2 / a if a > 0 else 0 for b, a in zip(beta, variances, strict=True)]
    return list(map(float.__truediv__, beta, scales, strict=True)), wald


def sum_squared_residuals(rows, w):
    """3.6: Return the sum of b (w M)^2, with M the martingale residual under the weights b w."""
    ties = find_ties(rows)
    sums = sum_risk_sets(ties, [row.b * weight for row, weight in zip(rows, w, strict=True)])
    hazard, starts = [0, *accumulate(d / n for n, d in sums)], [tie.start for tie in ties]
    residuals = [row.event - hazard[bisect_right(starts, i)] for i, row in enumerate(rows)]
    return sum(row.b * (a * m) ** 2 for row, a, m in zip(rows, w, residuals, strict=True))


def score_cuts(rows, cuts, rule, is_weighted):
    """3.5 to 3.7: Yield the statistic of each of `cuts`, which are lists of g."""
    ties, v = find_ties(rows), [row.b * row.w for row in rows]
    totals, kappa = sum_risk_sets(ties, v), 1
    f = [k * (n - k) / max(n - 1, 1) for n, k in sum_risk_sets(ties, [row.b for row in rows])]
    if is_weighted:
        unweighted = sum_squared_residuals(rows, [1] * len(rows))
        kappa = unweighted and sum_squared_residuals(rows, [row.w for row in rows]) / unweighted
    for left in cuts:
        sums = list(
            zip(
                totals,
                sum_risk_sets(ties, list(map(float.__mul__, v, left, strict=True))),
                strict=True,
            )
        )
        if rule == "logrank":
            score = sum(d_left - d * n_left / n for (n, d), (n_left, d_left) in sums)
            variance = math.sumprod(f, [a / n * (1 - a / n) for (n, _), (a, _) in sums])
            yield score**2 / (kappa * variance) if kappa and variance > 1e-12 * sum(f) else 0
        else:
            pairs = sum(d * (n - d) for n, d in totals)
            excess = sum(d_left * n - d * n_left for (n, d), (n_left, d_left) in sums)
            is_defined = pairs > 1e-12 * sum(v) * sum(d for _, d in totals)
            yield 0.5 + abs(excess) / (2 * pairs) if is_defined else 0.5


def project(x, columns, coefficients):
    """5.4: Add the terms in order."""
    total = 0.0
    for column, coefficient in zip(columns, coefficients, strict=True):
        total += coefficient * x[column]
    return total


def find_admissible_cuts(rows, quantized, settings):
    """5.5: Return the admissible values in the order of their first rows."""
    sizes, events = Counter(), Counter()
    for row, q in zip(rows, quantized, strict=True):
        sizes[q] += row.b
        events[q] += row.b * row.event
    min_events = settings["min_events_leaf"] * (len(+events) > 1)
    size, n_events, size_left, events_left, admissible = sizes.total(), events.total(), 0, 0, set()
    for q in sorted(sizes):
        size_left, events_left = size_left + sizes[q], events_left + events[q]
        has_rows = min(size_left, size - size_left) >= settings["min_samples_leaf"]
        if has_rows and min(events_left, n_events - events_left) >= min_events:
            admissible.add(q)
    return [q for q in sizes if q in admissible]


def attempt_split(rows, key, settings, solver, is_weighted):
    """5.2 to 5.8: Return the columns, coefficients, Wald statistics and threshold, or None."""
    at_risk, limit = rows[find_ties(rows)[0].start :], settings["max_features"]
    if solver["name"] != "random":
        limit = min(limit, sum(row.event for row in rows) // 3)
    order = shuffle(range(len(rows[0].x)), draw(key, 0))
    eligible = (j for j in order if any(row.x[j] != rows[-1].x[j] for row in at_risk))
    if not (columns := list(islice(eligible, limit))):
        return None
    coefficients, wald = solve(at_risk, columns, draw(key, 1), solver)
    y = [project(row.x, columns, coefficients) for row in rows]
    low, spread = min(y), max(y) - min(y) or 1
    quantized = [int((value - low) / spread * 2**30 + 0.5) for value in y]
    admissible = find_admissible_cuts(rows, quantized, settings)
    values = islice(shuffle(admissible, draw(key, 2)), settings["n_cuts"])
    cuts = [[q <= value for q in quantized] for value in values]
    scores = list(score_cuts(rows, cuts, settings["split_rule"], is_weighted))
    best, minimum = max(scores, default=-1), settings["min_split_statistic"]
    if best < minimum - 1e-9 * max(minimum, 1):
        return None
    left = next(g for g, s in zip(cuts, scores, strict=True) if s >= best - 1e-9 * max(best, 1))
    a = max(value for value, g in zip(y, left, strict=True) if g)
    c = min(value for value, g in zip(y, left, strict=True) if not g)
    threshold = a + (0.5 + 2**-24) * (c - a)
    return columns, coefficients, wald, threshold if threshold < c else a


def handle_grow(request):
    """2.1, 5.1, 6.1 to 6.3: Grow trees, and store them in flat arrays."""
    data, settings = request["data"], request["settings"]
    table = zip(data["x"], data["time"], data["event"], data["weight"], strict=True)
    table = sorted((row for row in table if row[3] > 0), key=lambda row: (row[1], -row[2]))
    mean, is_weighted = sum(row[3] for row in table) / len(table), len({r[3] for r in table}) > 1
    cohort = [Row(list(map(float, x)), time, event, w / mean, 1) for x, time, event, w in table]
    event_times = sorted({row.time for row in cohort if row.event})
    min_rows = max(settings["min_samples_split"], 2 * settings["min_samples_leaf"])
    min_events = max(settings["min_events_split"], 2 * settings["min_events_leaf"])
    trees = {name: [] for name in ARRAYS.split()}
    trees |= {"first_leaf": [0], "first_term": [0], "first_step": [0]}
    significant = [0] * len(cohort[0].x)
    for number in range(request["first_tree"], request["first_tree"] + request["n_trees"]):
        key = draw(int(request["seed"]), number)
        stack = [(sample_rows(cohort, draw(key, 2), settings), key, trees["root"])]
        while stack:
            rows, key, references = stack.pop()
            size, n_events = sum(row.b for row in rows), sum(row.b * row.event for row in rows)
            n_attempts = settings["n_attempts"] * (size >= min_rows and n_events >= min_events)
            arguments = settings, request["solver"], is_weighted
            attempts = (
                attempt_split(rows, draw(key, 3 + a), *arguments) for a in range(n_attempts)
            )
            if not (split := next(filter(None, attempts), None)):
                references.append(-len(trees["first_step"]))
                append_leaf(trees, rows, event_times)
                continue
            columns, coefficients, wald, threshold = split
            references.append(len(trees["threshold"]))
            trees["threshold"].append(threshold)
            trees["children"].append(children := [])
            trees["column"] += columns
            trees["coefficient"] += coefficients
            trees["first_term"].append(len(trees["column"]))
            for column, statistic in zip(columns, wald, strict=True):
                significant[column] += statistic > 6.634896601021217
            sides = [], []
            for row in rows:
                sides[project(row.x, columns, coefficients) > threshold].append(row)
            stack += [(sides[side], draw(key, side), children) for side in (1, 0)]
        trees["first_leaf"].append(len(trees["first_step"]) - 1)
    return {"trees": trees, "significant": significant}


def append_leaf(trees, rows, event_times):
    """3.8: Append the curves of `rows` to `trees`."""
    ties = find_ties(rows)
    hazard = [min(d / n, 1.0) for n, d in sum_risk_sets(ties, [row.b * row.w for row in rows])]
    trees["tick"] += [bisect_right(event_times, rows[tie.start].time) - 1 for tie in ties]
    trees["survival"] += accumulate((1 - h for h in hazard), float.__mul__)
    trees["cumulative_hazard"] += accumulate(hazard)
    trees["first_step"].append(len(trees["tick"]))


def handle_predict(request):
    """7.1 to 7.4: Route rows, and average the curves of their leaves."""
    trees, event_times, x = request["trees"], request["event_times"], request["x"]

    def find_leaf(node, row):
        while node >= 0:
            terms = slice(*trees["first_term"][node : node + 2])
            y = project(row, trees["column"][terms], trees["coefficient"][terms])
            node = trees["children"][node][y > trees["threshold"][node]]
        return ~node

    def average_curves(name, initial, leaves, ticks):
        total, leaves = [0.0] * len(ticks), [leaf for leaf in leaves if leaf >= 0]
        for leaf in leaves:
            start, stop = trees["first_step"][leaf : leaf + 2]
            for index, tick in enumerate(ticks):
                step = bisect_right(trees["tick"], tick, start, stop)
                total[index] += trees[name][step - 1] if step > start else initial
        return [value / len(leaves) for value in total]

    use = request.get("use") or [[1] * len(x)] * len(trees["root"])
    leaves = [
        [find_leaf(root, row) if is_used else -1 for row, is_used in zip(x, mask, strict=True)]
        for root, mask in zip(trees["root"], use, strict=True)
    ]
    ticks = [bisect_right(event_times, time) - 1 for time in request["times"]]
    rows, all_ticks = list(zip(*leaves, strict=True)), range(len(event_times))
    return {
        "leaves": leaves,
        "survival": [average_curves("survival", 1, row, ticks) for row in rows],
        "cumulative_hazard": [average_curves("cumulative_hazard", 0, row, ticks) for row in rows],
        "mortality": [sum(average_curves("cumulative_hazard", 0, row, all_ticks)) for row in rows],
    }


def handle_hello(request):
    """Declare the operations and the solvers."""
    declared = {"operations": ["grow", "predict"], "solvers": ["fast", "cph", "random"]}
    return {"protocol": 1, "name": "plain Python", "draws": "keyed", **declared}


if __name__ == "__main__":
    handlers = {"hello": handle_hello, "grow": handle_grow, "predict": handle_predict}
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"id": request["id"], **handlers[request["op"]](request)}), flush=True)
