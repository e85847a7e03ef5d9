"""Check a backend, a solver or a program in any language against docs/specification.md."""

from orsf_ref_conformance.evaluation import audit_json
from orsf_ref_conformance.report import Report, Result
from orsf_ref_conformance.runner import assert_conforms, check

__all__ = ["Report", "Result", "assert_conforms", "audit_json", "check"]
