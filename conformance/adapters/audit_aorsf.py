"""Audit a forest that aorsf grows on pbc, and count its violations by clause.

Run `python conformance/adapters/audit_aorsf.py`. It needs Rscript, with aorsf and jsonlite.
"""

from contextlib import closing
from pathlib import Path

import numpy as np

from orsf_ref.auditing import AuditReport
from orsf_ref.core import Outcome
from orsf_ref.datasets import load_pbc
from orsf_ref.inputs import EncodedData, Encoding
from orsf_ref.utils.text import format_table
from orsf_ref_conformance import audit_json
from orsf_ref_conformance.case import expand_request
from orsf_ref_conformance.client import Client
from orsf_ref_conformance.messages import write_table
from orsf_ref_conformance.process import Process

COMMAND = ["Rscript", str(Path(__file__).with_name("aorsf.R"))]


def audit_pbc(n_trees: int) -> AuditReport:
    """Grow trees with the defaults, but without replacement, and audit every node."""
    X, y = load_pbc()
    weight = np.ones(len(y))
    _, x = Encoding.fit_transform(X, weight)
    table = EncodedData(x, Outcome(y["time"], y["event"]), weight)
    settings = {"bootstrap": False, "max_samples": round(0.632 * len(y))}
    fields = {"op": "grow", "solver": {"name": "fast"}, "n_trees": n_trees}
    request = expand_request({**fields, "data": write_table(table), "settings": settings})
    with closing(Client(lambda: Process(COMMAND, timeout=120))) as aorsf:
        return audit_json({**request, **aorsf.send_request(request)}, go_on=True)


if __name__ == "__main__":
    report = audit_pbc(500)
    print(f"{report.n_splits:,} splits and {report.n_leaves:,} leaves")
    clauses = sorted({violation.clause for violation in report.faults})
    groups = [[v for v in report.faults if v.clause == clause] for clause in clauses]
    print(format_table([(f"{len(group):,}", str(group[0])) for group in groups], ">"))
