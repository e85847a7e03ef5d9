"""Mutation testing of `orsf_ref.reference`, with the conformance suite as the only test.

Run `python -m mutation [PATTERN ...]` in tests/conformance, on Linux or macOS. A pattern such as
'split.*' selects mutants by their ids. It prints each survivor that `equivalent.toml` does not
explain, and then exits with the status 1.

A mutant replaces the code of one function while the reference's server handles a request, so the
audit that the runner applies is not mutated. It is given only the cases that execute its line:
first those that killed other mutants of its function, then those of its clause, then the fastest.
"""

import argparse
import inspect
import multiprocessing
import re
import resource
import shelve
import sys
import time
import tomllib
import warnings
from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import reduce
from importlib import import_module
from itertools import accumulate
from pathlib import Path

from orsf_ref import reference
from orsf_ref_conformance.case import load_stored_cases
from orsf_ref_conformance.client import Client
from orsf_ref_conformance.evaluation import evaluate_case
from orsf_ref_conformance.server import serve_backend

from .operators import enumerate_mutants

DIRECTORY = Path(reference.__file__).parent
EXPLANATIONS = tomllib.loads(Path(__file__).with_name("equivalent.toml").read_text("utf-8"))
MAX_MEMORY_BYTES, MAX_CPU_SECONDS = 4 * 2**30, 5
"""The limits on one case. A mutant that exceeds one is killed."""

SLOW_CASE = re.compile(r"limits/(large-|grow-\d+-rows-|.*-\d\d\d-)")
CASES = {
    case.id: case
    for case in load_stored_cases()
    if case.request["op"] != "contract" and case.clause != "8.2" and not SLOW_CASE.match(case.id)
}
"""Omitting the slow cases can only add survivors."""


def create_client(context):
    with context():
        server = serve_backend("reference")
    handlers = {name: context()(handler) for name, handler in server.operations.items()}
    client = Client(lambda: replace(server, operations=handlers))
    client.connect()
    return client


def measure_coverage(state):
    """Return for each case its seconds, and the lines of the reference that the server ran."""
    monitoring, lines = sys.monitoring, set()

    def record_line(code, line):
        if code.co_filename.startswith(str(DIRECTORY)):
            lines.add(f"{Path(code.co_filename).stem}:{line}")
        return monitoring.DISABLE

    @contextmanager
    def trace_lines():
        monitoring.set_events(monitoring.COVERAGE_ID, monitoring.events.LINE)
        yield
        monitoring.set_events(monitoring.COVERAGE_ID, 0)

    monitoring.use_tool_id(monitoring.COVERAGE_ID, "mutation")
    monitoring.register_callback(monitoring.COVERAGE_ID, monitoring.events.LINE, record_line)
    client = create_client(trace_lines)
    for case in (case for case in CASES.values() if case.id not in state):
        lines.clear()
        monitoring.restart_events()
        start = time.process_time()
        assert (result := evaluate_case(case, client)).outcome == "pass", result
        state[case.id] = time.process_time() - start, set(lines)
    return {case_id: state[case_id] for case_id in CASES}


def get_function(mutant):
    module = import_module(f"{reference.__name__}.{mutant.path.stem}")
    member = reduce(inspect.getattr_static, mutant.function.split("."), module)
    wrapped = (getattr(member, name, None) for name in ("fget", "func", "__func__"))
    return next(filter(None, wrapped), member)


def run_until_failure(mutant, case_ids, current):
    """In a child process, run cases and store the index in `current`; -1 if all of them pass."""
    function, code = get_function(mutant), mutant.compile_function()
    original = function.__code__

    @contextmanager
    def mutate():
        function.__code__ = code
        try:
            yield
        finally:
            function.__code__ = original

    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    client = create_client(mutate)
    for current.value, case_id in enumerate(case_ids):
        limit = int(time.process_time()) + MAX_CPU_SECONDS
        resource.setrlimit(resource.RLIMIT_CPU, (limit, resource.RLIM_INFINITY))
        if evaluate_case(CASES[case_id], client).outcome != "pass":
            return
    current.value = -1


def find_killing_case(mutant, coverage, kills, max_seconds):
    """Return the id of the first case that `mutant` fails, or None. `kills` counts earlier ones."""
    lines = {f"{mutant.path.stem}:{line}" for line in mutant.lines}
    clauses = re.findall(r"^\d+\.\d+", get_function(mutant).__doc__ or "")

    def get_priority(case_id):
        return -kills[case_id], CASES[case_id].clause not in clauses, coverage[case_id][0]

    case_ids = [case_id for case_id in CASES if not lines.isdisjoint(coverage[case_id][1])]
    case_ids = sorted(case_ids or CASES, key=get_priority)
    elapsed = accumulate(coverage[case_id][0] for case_id in case_ids)
    case_ids = case_ids[: 1 + sum(seconds < max_seconds for seconds in elapsed)]
    context = multiprocessing.get_context("fork")
    current = context.RawValue("i", -1)
    child = context.Process(target=run_until_failure, args=(mutant, case_ids, current))
    child.start()
    child.join()
    assert current.value >= 0 or child.exitcode == 0, mutant.id
    return None if current.value < 0 else case_ids[current.value]


def is_explained(mutant):
    patterns = (pattern for entry in EXPLANATIONS["survivors"] for pattern in entry["mutants"])
    return any(
        mutant.id == p or (p.endswith(": *") and mutant.id.startswith(p[:-1])) for p in patterns
    )


def run_mutants(patterns, max_seconds, state):
    """Print each unexplained survivor, and return the number of mutants with each outcome."""
    coverage, totals, kills = measure_coverage(state), Counter(), {}
    for mutant in (m for path in sorted(DIRECTORY.glob("*.py")) for m in enumerate_mutants(path)):
        if not any(fnmatchcase(mutant.id, pattern) for pattern in patterns):
            continue
        if is_explained(mutant):
            totals["explained"] += 1
            continue
        function_kills = kills.setdefault((mutant.path, mutant.function), Counter())
        case_id, seconds = state.get(mutant.id, (None, 0))
        if not case_id and seconds < max_seconds:
            case_id = find_killing_case(mutant, coverage, function_kills, max_seconds)
            state[mutant.id] = case_id, max_seconds
        function_kills[case_id] += 1
        totals["killed" if case_id else "survived"] += 1
        if not case_id:
            print(mutant.id, flush=True)
    return totals


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("patterns", nargs="*", default=["*"])
parser.add_argument("--seconds", type=float, default=60, help="The time limit for each mutant.")
parser.add_argument("--state", help="A file of results, from which an interrupted run resumes.")
options = parser.parse_args()
with shelve.open(options.state) if options.state else nullcontext({}) as state:
    totals = run_mutants(options.patterns, options.seconds, state)
print(", ".join(f"{n} {outcome}" for outcome, n in totals.items()))
sys.exit(totals["survived"] > 0)
