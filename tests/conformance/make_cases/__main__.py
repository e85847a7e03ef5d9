"""Write the suite's cases: `python -m make_cases`, from tests/conformance.

It needs Rscript, with survival, cmprsk, glmnet and jsonlite. With the names of some modules as
arguments, it replaces or adds their cases, and keeps the others.
"""

import sys
from importlib import import_module

from orsf_ref_conformance.case import CASES_DIRECTORY, TIERS, load_stored_cases, write_cases

MODULES = [
    *("kernels", "splits", "forests", "features"),
    *("outcome_kernels", "competing_risks", "delayed_entry"),
    *("rules", "boundaries", "sizes", "settings"),
]

cases = {case.id: case for case in load_stored_cases()} if sys.argv[1:] else {}
for name in sys.argv[1:] or MODULES:
    cases |= {case.id: case for case in import_module(f".{name}", __package__).generate_cases()}
for tier in TIERS:
    selected = [case for case in cases.values() if case.id.startswith(f"{tier}/")]
    write_cases(CASES_DIRECTORY / f"{tier}.json", selected)
